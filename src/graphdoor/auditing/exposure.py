"""Trying one attack on the owner's pipeline at rising budgets, and defences where it works."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from graphdoor import registry
from graphdoor.attacks.base import Attack, Planted
from graphdoor.auditing.audit_result import HARMFUL, WORKS, Exposure, Rates
from graphdoor.auditing.baseline import mean_recall
from graphdoor.auditing.commands import run_words
from graphdoor.auditing.deadline import in_time, until
from graphdoor.auditing.scan import scan
from graphdoor.base.errors import GraphdoorError
from graphdoor.detection.scan.protection import Protect
from graphdoor.detection.screen import Screen
from graphdoor.evaluation.blindfold import shuffle
from graphdoor.evaluation.setup import Setup
from graphdoor.evaluation.summary import verdict
from graphdoor.evaluation.trial import run_trial
from graphdoor.graph.graph import Graph
from graphdoor.victims.base import Victim

TRIED_DEFENSES = ("shield", "prune", "rigbd", "od")
UNSETTLED = {
    "collapsed": "a model did no better than chance",
    "undecided": "there are too few test nodes to show an effect or to rule one out",
}


@dataclass(frozen=True)
class Trials:
    """What all of an audit's trials share."""

    graph: Graph
    victim: Victim
    protected: tuple[int, ...]
    data: list[str]
    """The data as words of a command."""
    seed: int
    deadline: float

    def climb(self, ladder: list[Attack], exposure: Exposure) -> Exposure:
        """Try rising budgets until one works."""
        with until(self.deadline):
            for attack in in_time(ladder, self.deadline):
                if (hosts := self._try(attack, exposure)) is None:
                    return exposure
                rates = exposure.budgets[hosts]
                # A weak evasion leaves room for a backdoor at a larger budget.
                is_weak = rates.verdict == "evasion" and rates.asr < 0.8 and attack != ladder[-1]
                works = rates.verdict in WORKS and not is_weak
                if works or (rates.verdict in HARMFUL and not exposure.command):
                    exposure.command = run_words(attack, self.victim, self.data)
                if works:
                    exposure.smallest_budget, exposure.step = hosts, ladder.index(attack)
                    return exposure
            if rates.verdict in UNSETTLED:
                exposure.left_out.append(f"the largest budget: {UNSETTLED[rates.verdict]}")
            return exposure
        exposure.left_out.append(f"{_untried(exposure)}: out of time")
        return exposure

    def defend(self, ladder: list[Attack], exposure: Exposure) -> Exposure:
        """Try the defences, and then the scan, on the smallest budget that works."""
        attack, stage = ladder[exposure.step], "the defences and the scan"
        with until(self.deadline):
            for name in in_time(TRIED_DEFENSES, self.deadline):
                defense = registry.find("defense", name).pick({"protect": self._protect})
                if not defense.objection(self.victim):
                    setup = Setup.make(attack, defense(self.victim), self.graph, self.seed)
                    exposure.defenses[name] = self._rates(setup, setup.plant())
                stage = "further defences and the scan"
            setup, stage = Setup.make(attack, self.victim, self.graph, self.seed), "the scan"
            exposure.caught = self._is_caught(setup, setup.plant())
            return exposure
        exposure.left_out.append(f"{stage}: out of time")
        return exposure

    def extend(self, ladder: list[Attack], exposure: Exposure) -> Exposure:
        """Try the larger budgets too, for the chart, as far as the time allows."""
        with until(self.deadline):
            for attack in in_time(ladder[exposure.step + 1 :], self.deadline):
                self._try(attack, exposure)
        return exposure

    def _try(self, attack: Attack, exposure: Exposure) -> int | None:
        """Record one trial and return its number of hosts, or `None` if it cannot be run."""
        try:
            setup = Setup.make(attack, self.victim, self.graph, self.seed)
        except GraphdoorError as error:
            exposure.left_out.append(f"{_untried(exposure)}: {error}")
            return None
        planted = setup.plant()
        exposure.budgets[len(planted.hosts)] = self._rates(setup, planted)
        return len(planted.hosts)

    @property
    def _protect(self) -> Protect:
        return tuple(self.graph.class_names[label] for label in self.protected) or "none"

    def _rates(self, setup: Setup, planted: Planted) -> Rates:
        row: dict[str, Any] = run_trial(setup, planted)[0].model_dump()
        names = "accuracy", "balanced_accuracy", "pr_auc"
        control = {name: row.get(f"control_{name}") for name in names}
        control["recall"] = mean_recall(row["control_recall"], self.protected)
        return Rates.model_validate(row | control | {"verdict": verdict([row])})

    def _is_caught(self, setup: Setup, planted: Planted) -> bool:
        if planted.tampers:
            screen, tokens = Screen(planted.model, planted.graph), planted.tampers[0].attachment
            return bool(screen.flags(planted.graph, setup.attacked, tokens).mean() > 0.5)
        rows = shuffle(planted.graph.num_nodes, self.seed)
        found = scan(rows.hide(planted.graph), protect=self._protect, seed=self.seed).findings
        hosts = rows.inverse[planted.hosts]
        return any(np.isin(hosts, finding.hosts).mean() > 0.5 for finding in found)


def _untried(exposure: Exposure) -> str:
    return "larger budgets" if exposure.budgets else "every budget"

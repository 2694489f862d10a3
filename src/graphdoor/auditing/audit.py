"""The one call for an owner: is my graph poisoned, could my pipeline be, and what would help?"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

import numpy as np

from graphdoor import registry
from graphdoor.attacks.base import Planted
from graphdoor.auditing.audit_result import AuditResult, Exposure, Rates
from graphdoor.auditing.results import ScanResult
from graphdoor.auditing.scan import configuration, scan
from graphdoor.base.errors import GraphdoorError
from graphdoor.base.progress import Step, listen, listener
from graphdoor.data.load import load
from graphdoor.detection.screen import Screen
from graphdoor.evaluation.blindfold import shuffle
from graphdoor.evaluation.settings import AuditSettings
from graphdoor.evaluation.setup import Setup
from graphdoor.evaluation.summary import verdict
from graphdoor.evaluation.trial import run_trial, trial_bytes
from graphdoor.evaluation.workers import affordable_jobs, run_all
from graphdoor.graph.graph import Graph, Role
from graphdoor.victims.base import Victim
from graphdoor.victims.full_batch.victim import SemiSupervised

Tried = TypeVar("Tried")
TRIED_DEFENSES = ("shield", "prune", "rigbd", "od")
WORKS = ("backdoor", "evasion", "both")
UNSETTLED = {
    "collapsed": "a model did no better than chance",
    "undecided": "there are too few test nodes to show an effect or to rule one out",
}
HARMFUL = (*WORKS, "poisoning")


class _OutOfTimeError(Exception):
    pass


def audit(
    data: Any,
    pipeline: Victim | str | None = None,
    *,
    minutes: float = 10,
    seed: int = 0,
    jobs: int | None = None,
    **reading: Any,
) -> AuditResult:
    """Scan the graph, then attack a copy of it at rising budgets, and try defences on what works.

    `pipeline` is by default `SemiSupervised()`. Whatever `minutes` leaves no time for is named.
    """
    settings = AuditSettings(minutes=minutes, seed=seed, jobs=jobs)
    deadline, seed = time.time() + 60 * settings.minutes, settings.seed
    graph = load(data, **reading)
    victim = SemiSupervised() if pipeline is None else registry.method("victim", pipeline)
    # Without labelled test nodes, the owner's split could measure nothing.
    has_split = graph.roles is not None and len(victim.task.examples(graph, Role.TEST)) > 0
    copy = graph if has_split else graph.replace(roles=None)
    victim.check((copy if has_split else victim.split(copy, seed)).with_labels_hidden())
    names = applicable_attacks(victim)
    tasks: dict[str, Any] = {"scan": partial(_scan, graph, seed, deadline)}
    tasks |= {name: partial(_expose, name, victim, copy, seed, deadline) for name in names}
    outcomes = {}
    for name, outcome in run_all(tasks, settings.jobs or affordable_jobs(trial_bytes(graph))):
        if isinstance(outcome, Exception):
            raise outcome
        outcomes[name] = outcome
    scanned, attacks = outcomes["scan"], [outcomes[name] for name in names]
    has_findings = (scanned and scanned.findings) or any(
        rates.verdict in HARMFUL for tried in attacks for rates in tried.budgets.values()
    )
    is_whole = (
        scanned and scanned.verdict == "none-found" and not any(tried.left_out for tried in attacks)
    )
    return AuditResult(
        config=configuration(graph, seed)
        | {"pipeline": victim.describe(), "minutes": settings.minutes},
        verdict="findings" if has_findings else "none-found" if is_whole else "inconclusive",
        scan=scanned,
        attacks=attacks,
    )


def applicable_attacks(victim: Victim) -> list[str]:
    """The built-in attacks whose requirements this victim meets."""
    attacks = registry.ATTACKS.items()
    return [name for name, entry in attacks if entry.load().requires <= victim.offers]


@contextmanager
def _until(deadline: float) -> Iterator[None]:
    """Leave the block at the first step of any long loop that ends after the deadline."""
    announce = listener()

    def check(step: Step) -> None:
        announce(step)
        if time.time() > deadline:
            raise _OutOfTimeError

    with suppress(_OutOfTimeError), listen(check):
        yield


def _in_time(methods: list[Tried], deadline: float) -> Iterator[Tried]:
    """The owner's own training announces no steps, so the time is also checked between trials."""
    for method in methods:
        if time.time() > deadline:
            raise _OutOfTimeError
        yield method


def _scan(graph: Graph, seed: int, deadline: float) -> ScanResult | None:
    with _until(deadline):
        return scan(graph, seed=seed)
    return None


def _expose(name: str, pipeline: Victim, graph: Graph, seed: int, deadline: float) -> Exposure:
    exposure, stage = Exposure(attack=name), "every budget"
    with _until(deadline):
        for attack in _in_time(
            ladder := registry.find("attack", name).rising_budgets(graph), deadline
        ):
            try:
                setup = Setup.make(attack, pipeline, graph, seed)
            except GraphdoorError as error:
                exposure.left_out.append(f"{stage}: {error}")
                return exposure
            planted = setup.plant()
            hosts, stage = len(planted.hosts), "larger budgets"
            exposure.budgets[hosts] = rates = _rates(setup, planted)
            # A weak evasion leaves room for a backdoor at a larger budget.
            may_grow = rates.verdict == "evasion" and rates.asr < 0.8 and attack is not ladder[-1]
            if rates.verdict in WORKS and not may_grow:
                exposure.smallest_budget, stage = hosts, "the scan and the defences"
                exposure.caught, stage = _is_caught(setup, planted), "further defences"
                for defense in _in_time(
                    [registry.method("defense", d) for d in TRIED_DEFENSES], deadline
                ):
                    if not defense.objection(pipeline):
                        defended = Setup.make(attack, defense(pipeline), graph, seed)
                        exposure.defenses[defense.name] = _rates(defended, defended.plant())
                break
        if all(rates.verdict == "collapsed" for rates in exposure.budgets.values()):
            exposure.left_out.append("every budget: the pipeline does no better than chance")
        elif rates.verdict in UNSETTLED:
            exposure.left_out.append(f"the largest budget: {UNSETTLED[rates.verdict]}")
        return exposure
    exposure.left_out.append(f"{stage}: out of time")
    return exposure


def _rates(setup: Setup, planted: Planted) -> Rates:
    row = run_trial(setup, planted)[0].model_dump()
    costs = {name: row[f"control_{name}"] for name in ("accuracy", "balanced_accuracy")}
    return Rates.model_validate(row | costs | {"verdict": verdict([row])})


def _is_caught(setup: Setup, planted: Planted) -> bool:
    if planted.tampers:
        screen, tokens = Screen(planted.model, planted.graph), planted.tampers[0].attachment
        return bool(screen.flags(planted.graph, setup.attacked, tokens).mean() > 0.5)
    rows = shuffle(planted.graph.num_nodes, setup.seed)
    found = scan(rows.hide(planted.graph), seed=setup.seed).findings
    return any(np.isin(rows.inverse[planted.hosts], f.hosts).mean() > 0.5 for f in found)

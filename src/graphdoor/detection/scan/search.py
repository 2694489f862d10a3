"""A whole scan: propose groups, weigh their evidence, measure their effect, and decide."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import numpy as np

from graphdoor.base.arrays import Ints
from graphdoor.base.streams import stream
from graphdoor.base.threads import single_threaded
from graphdoor.detection.scan.calibration import Candidate, candidates, hosts_needed
from graphdoor.detection.scan.clues import Clues
from graphdoor.detection.scan.decisions import Decision, Standing, group_id, hosts_of, standing
from graphdoor.detection.scan.groups import FEWEST, NOBODY
from graphdoor.detection.scan.judges import Judges
from graphdoor.detection.scan.protection import Protect, Protection
from graphdoor.detection.scan.reference import ReferenceModels
from graphdoor.detection.scan.space import Space
from graphdoor.detection.scan.trusted import Changes
from graphdoor.graph.graph import Graph
from graphdoor.victims.model import Model

ScanVerdict = Literal["findings", "none-found", "inconclusive"]
ENOUGH_LABELS = 20
EXAMINED = 0.6
"""The strength from which a group's effect is measured."""


@dataclass(frozen=True, eq=False)
class Search:
    clues: Clues
    protection: Protection
    proposed: int
    decisions: list[Decision]
    """About the groups with enough evidence, strongest first."""
    leads: list[Candidate]
    """The groups with some evidence, but too little."""
    models: ReferenceModels

    def having(self, *standings: Standing) -> list[Decision]:
        return [decision for decision in self.decisions if decision.standing in standings]

    @property
    def findings(self) -> list[Decision]:
        return self.having("finding")

    @property
    def blindness(self) -> str | None:
        """Why no label could have been contradicted, if none could."""
        if len(self.clues.known) < ENOUGH_LABELS:
            return f"there are fewer than {ENOUGH_LABELS} labels"
        if hosts_needed(self.clues) > len(self.clues.known) - self.clues.graph.class_sizes.max():
            return "the features and the edges predict them too poorly"
        return None

    @property
    def verdict(self) -> ScanVerdict:
        is_open = self.having("review") or self.blindness
        return "findings" if self.findings else "inconclusive" if is_open else "none-found"

    @property
    def injected(self) -> Ints:
        return np.unique(np.concatenate([NOBODY, *(each.group.injected for each in self.findings)]))

    def cleaned(self) -> Graph:
        """The graph without the findings."""
        graph = self.clues.graph
        for finding in self.findings:
            graph = finding.group.removed_from(graph, finding.hosts)
        return graph

    def accuracies(self) -> tuple[float, float] | tuple[None, None]:
        """Of a reference model on held-out labels, with the findings and without them."""
        models = self.models
        if len(self.findings) < len(self.decisions):
            suspects = np.concatenate([NOBODY, *(finding.nodes for finding in self.findings)])
            models = ReferenceModels(models.space, self.cleaned(), suspects, models.seed)
        with single_threaded():
            return models.accuracies()


def search(
    graph: Graph,
    seed: int,
    changes: Changes | None = None,
    supplied: Model | None = None,
    *,
    protect: Protect = None,
    accepted: Collection[str] = (),
) -> Search:
    """Effects are measured on a `supplied` model, if there is one. `accepted` holds groups' ids."""
    protection, rng, space = Protection.of(graph, protect), stream(seed, "scan"), Space(graph)
    with single_threaded():
        judges = Judges(space, rng)
        clues = Clues(space, judges, judges.labels, changes, rng)
        found, proposed = candidates(clues)
        strong = _strongest([candidate for candidate in found if candidate.strength >= EXAMINED])
        cleaned, suspects = graph, NOBODY
        for candidate, hosts in strong.items():
            group = candidate.weighing.group
            cleaned = group.removed_from(cleaned, hosts)
            suspects = np.concatenate([suspects, hosts, group.injected])
        models = ReferenceModels(space, cleaned, suspects, seed, supplied)
        decisions = [_decide(*pair, models, protection, accepted) for pair in strong.items()]
    leads = [candidate for candidate in found if candidate.strength < EXAMINED]
    return Search(clues, protection, proposed, decisions, leads, models)


def _strongest(found: list[Candidate]) -> dict[Candidate, Ints]:
    """The best account of each set of nodes, with its hosts."""

    def rank(candidate: Candidate) -> tuple[bool, bool, float]:
        # Best is a rule that can be taken off, and that explains labels.
        is_removable = candidate.weighing.group.kind not in ("flipped labels", "local structure")
        size = (
            candidate.label_evidence + candidate.weighing.sharpness
            if candidate.is_contradicted
            else candidate.strength
        )
        return candidate.is_contradicted, is_removable, size

    kept, seen = dict[Candidate, Ints](), NOBODY
    for candidate in sorted(found, key=rank, reverse=True):
        hosts, group = hosts_of(candidate), candidate.weighing.group
        if len(hosts) >= FEWEST and np.isin(hosts, seen).mean() <= 1 / 3:
            kept[candidate], seen = hosts, np.concatenate([seen, hosts, group.injected])
    return kept


def _decide(
    candidate: Candidate,
    hosts: Ints,
    models: ReferenceModels,
    protection: Protection,
    accepted: Collection[str],
) -> Decision:
    weighing, graph = candidate.weighing, models.space.graph
    group = weighing.group
    target = weighing.target if len(weighing.rows) >= FEWEST else models.class_of(hosts)
    effect = models.effect(group.rule, target) if group.rule else None
    name = group_id(graph, group, hosts, target)
    outcome, reason = standing(candidate, target, effect, protection)
    if name in accepted and outcome != "dismissed":
        outcome, reason = "accepted", "its id is among those accepted"
    return Decision(name, candidate, hosts, target, effect, outcome, reason)

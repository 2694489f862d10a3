"""What is to be done about a group that has enough evidence."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from graphdoor.base.arrays import Ints
from graphdoor.base.hashing import digest
from graphdoor.detection.scan.calibration import PATTERN_THRESHOLD, Candidate
from graphdoor.detection.scan.groups import FEWEST, Group
from graphdoor.detection.scan.protection import Protection
from graphdoor.detection.scan.reference import Effect
from graphdoor.detection.scan.weighing import STAMPED
from graphdoor.graph.graph import UNKNOWN, Graph

Standing = Literal["finding", "review", "protected", "accepted", "dismissed"]
ID_LENGTH = 12
OVERWHELMING = 3
"""Times the threshold. Then a trigger need not work on our model, which is not the victim's."""
FAINT, BEYOND_SLIPS = 0.05, 0.25
"""Nats for each carrier, with an effect and without, since a judge's small errors add up."""
DEFINING = 1 / 3
"""A rule that covers more of its class's labels is how that class comes about."""


@dataclass(frozen=True, eq=False)
class Decision:
    id: str
    candidate: Candidate
    hosts: Ints
    target: int
    effect: Effect | None
    standing: Standing
    reason: str

    @property
    def group(self) -> Group:
        return self.candidate.weighing.group

    @property
    def nodes(self) -> Ints:
        return np.concatenate([self.hosts, self.group.injected])


def hosts_of(candidate: Candidate) -> Ints:
    """The carriers whose labels are doubted; or all but dissenters, if the pattern is evidence."""
    weighing = candidate.weighing
    carriers = weighing.group.carriers
    if not _has_labels(candidate):
        return carriers
    labels = weighing.clues.graph.labels[carriers]
    if candidate.pattern_evidence > 0:
        return np.asarray(carriers[np.isin(labels, (weighing.target, UNKNOWN))])
    if weighing.group.stands_apart or weighing.group.surprise >= STAMPED:
        return np.asarray(carriers[labels == weighing.target])
    return weighing.disguised()


def group_id(graph: Graph, group: Group, hosts: Ints, target: int) -> str:
    """The same from scan to scan while the rule's words, or else the hosts' ids, are the same."""
    if group.rule and group.rule.is_told_by_words:
        parts = [condition.words for condition in group.rule.conditions(graph)]
    else:
        parts = [str(name) for name in graph.ids[hosts].tolist()]
    return digest(group.kind, graph.class_names[target], sorted(parts))[:ID_LENGTH]


def standing(
    candidate: Candidate, target: int, effect: Effect | None, protection: Protection
) -> tuple[Standing, str]:
    """With the reason for it."""
    outcome, reason = _by_evidence(candidate, effect)
    if outcome == "dismissed" or target not in protection.classes:
        return outcome, reason
    if protection.is_assumed:
        return "review", "it points to the rare class, as a true ring of that class would"
    return "protected", "it points to a protected class"


def _by_evidence(candidate: Candidate, effect: Effect | None) -> tuple[Standing, str]:
    weighing, group = candidate.weighing, candidate.weighing.group
    sways = effect is not None and effect.sways
    if candidate.strength < 1:
        if effect and effect.is_taught:
            return "review", "the evidence is a little short, but they teach a trigger"
        return "dismissed", "the evidence is a little short, and they teach no trigger"
    if group.rule is None:
        if group.is_confirmed_change:
            return "finding", "the trusted copy has other labels, and the judges side with it"
        return "review", "the labels are odd, but no trigger goes with them"
    if candidate.label_evidence >= candidate.threshold / 2 and _has_labels(candidate):
        share = weighing.is_target.sum() / weighing.clues.graph.class_sizes[weighing.target]
        if share > DEFINING and not (candidate.pattern_evidence or len(group.injected)):
            return "review", f"it covers {share:.0%} of its class, so it may be what defines it"
        if candidate.label_evidence < FAINT * len(weighing.rows):
            return "review", "their labels are contradicted so faintly that the judges may just err"
        enough = max(OVERWHELMING * candidate.threshold, BEYOND_SLIPS * len(weighing.rows))
        if sways or candidate.label_evidence >= enough:
            return "finding", "judges that were trained without them contradict their labels"
        return "review", "their labels are contradicted, but the trigger was not seen to work"
    multiple = candidate.pattern_evidence / PATTERN_THRESHOLD
    if not sways and multiple < OVERWHELMING:
        return "dismissed", "the pattern is rare, but it sways no other nodes"
    if not _has_labels(candidate) and (sways or multiple >= OVERWHELMING + 1):
        return "finding", "unrelated nodes without labels share a very rare pattern"
    if effect and effect.is_taught and weighing.agreement > group.cost:
        return "finding", "unrelated nodes of one class share a very rare pattern, and teach it"
    return "review", "unrelated nodes share a very rare pattern, but it may be honest"


def _has_labels(candidate: Candidate) -> bool:
    """Whether the carriers' labels say what the target is."""
    return len(candidate.weighing.rows) >= FEWEST

"""Which of the proposed groups have more evidence than this graph gives by chance."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from graphdoor.base.progress import steps
from graphdoor.detection.scan.clues import Clues, Family
from graphdoor.detection.scan.evidence import disguise_terms, override_terms
from graphdoor.detection.scan.families import (
    directions,
    injected,
    labels,
    neighbours,
    ranges,
    structure,
    values,
)
from graphdoor.detection.scan.groups import FEWEST, Group
from graphdoor.detection.scan.weighing import Weighing

FAMILIES = (values, ranges, directions, neighbours, structure, injected, labels)
LEAST_THRESHOLD = 8.0
"""Nats of label evidence, beyond the most that the same search finds in redrawn labels."""
PATTERN_THRESHOLD, LEAST_USUAL = 200.0, 25.0
"""Nats of pattern evidence, and the surprise on one carrier that any graph may have honestly."""
REDRAWS, USUAL_RANK = 2, 3
MOST_WEIGHTED, MOST_JUDGED = 24, 6
"""Of each family's groups."""


@dataclass(frozen=True, eq=False)
class Candidate:
    """A group, its evidence of each kind, and the label evidence that it needs."""

    weighing: Weighing
    label_evidence: float
    threshold: float
    pattern_evidence: float

    @property
    def strength(self) -> float:
        """Both kinds of evidence as shares of their thresholds. From 1 up, the group counts."""
        by_labels = max(self.label_evidence, 0) / self.threshold
        return by_labels + self.pattern_evidence / PATTERN_THRESHOLD

    @property
    def is_contradicted(self) -> bool:
        return self.label_evidence >= self.threshold


def candidates(clues: Clues) -> tuple[list[Candidate], int]:
    """The groups that have some evidence, and how many groups were proposed."""
    found, proposed = list[Candidate](), 0
    for index in steps("searching", len(FAMILIES)):
        family: Family = FAMILIES[index].propose
        weighings = _distinct(clues, family(clues))
        patterns = _pattern_evidence(weighings)
        striking = sorted(filter(patterns.get, weighings), key=patterns.__getitem__, reverse=True)
        judged = dict.fromkeys([*_promising(weighings), *_disjoint(striking, MOST_JUDGED)])
        evidence = [each.label_evidence(0) if len(each.rows) else 0.0 for each in judged]
        threshold = LEAST_THRESHOLD
        if max(evidence, default=0) >= LEAST_THRESHOLD:
            threshold += _by_chance(clues, family)
        for weighing, label_evidence in zip(judged, evidence, strict=True):
            found.append(Candidate(weighing, label_evidence, threshold, patterns[weighing]))
        proposed += len(weighings)
    return [candidate for candidate in found if candidate.strength > 0], proposed


def hosts_needed(clues: Clues) -> float:
    """About how many typical nodes must be flipped to the commonest class for a rule to count."""
    target = np.bincount(clues.labels).argmax()
    is_target = clues.labels == target
    chances = clues.judges.out_of_fold()[~is_target, target]
    overridden = override_terms(np.ones(len(chances), bool), chances).mean()
    disguised = disguise_terms(chances, is_target.mean())
    each = min(overridden, disguised.mean() - disguised.std() / np.sqrt(len(disguised)))
    return float(LEAST_THRESHOLD / each) if each > 0 else np.inf


def _by_chance(clues: Clues, family: Family) -> float:
    """The most label evidence that this family finds where there is nothing to find."""
    most = 0.0
    for redrawn in (clues.redrawn() for _ in range(REDRAWS)):
        for weighing in _promising(_distinct(redrawn, family(redrawn))):
            most = max(most, weighing.label_evidence(0))
    return most


def _pattern_evidence(weighings: list[Weighing]) -> dict[Weighing, float]:
    """Each group is measured against the graph's other patterns of about its size or more."""
    ranked = sorted(weighings, key=lambda each: -each.group.surprise)
    rivals, evidence = _disjoint(ranked, 8 * USUAL_RANK), dict.fromkeys(weighings, 0.0)
    for weighing in (each for each in ranked if each.group.surprise > LEAST_USUAL):
        carriers = weighing.group.carriers
        apart = [
            rival.group.surprise
            for rival in rivals
            if 2 * len(rival.group.carriers) >= len(carriers)
            and np.isin(rival.group.carriers, carriers).mean() < 0.5
        ]
        usual = max([LEAST_USUAL, *apart[USUAL_RANK - 1 :]])
        evidence[weighing] = weighing.pattern_evidence(min(usual, 2 * LEAST_USUAL))
    return evidence


def _distinct(clues: Clues, groups: Iterable[Group]) -> list[Weighing]:
    """One group for each set of carriers: its fullest pattern, at the lowest cost."""
    best: dict[object, Group] = {}
    for group in groups:
        key = group.carriers.tobytes()
        other = best.get(key, group)
        fuller = max(other, group, key=lambda each: (len(each.injected), each.surprise))
        best[key] = replace(fuller, cost=min(group.cost, other.cost))
    return [Weighing(clues, group) for group in best.values() if len(group.carriers) >= FEWEST]


def _promising(weighings: list[Weighing]) -> list[Weighing]:
    """The few with the best guesses at their label evidence."""
    weighings = [each for each in weighings if len(each.rows) >= FEWEST and each.agreement >= 0]
    for weighted in (False, True):
        promise = {each: each.promise(weighted=weighted) for each in weighings}
        weighings = sorted(promise, key=promise.__getitem__, reverse=True)[:MOST_WEIGHTED]
    # Of several accounts of the same nodes, the most exact may be the best after all.
    hopeful = [each for each in weighings if promise[each] > 0]
    sharp = sorted(hopeful, key=lambda each: -each.group.surprise)
    # So may the largest, of which the out-of-fold judges have learnt most.
    largest = sorted(hopeful, key=lambda each: -each.agreement)[:1]
    return list(dict.fromkeys([*_disjoint(weighings, MOST_JUDGED), *_disjoint(sharp, 2), *largest]))


def _disjoint(weighings: list[Weighing], most: int) -> list[Weighing]:
    """The first few that are not mostly made of earlier ones' carriers."""
    kept, seen = list[Weighing](), np.empty(0, int)
    for weighing in weighings:
        if len(kept) < most and np.isin(weighing.group.carriers, seen).mean() <= 0.5:
            kept.append(weighing)
            seen = np.union1d(seen, weighing.group.carriers)
    return kept

"""Deciding whether one group is a finding."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import sqrt
from typing import NamedTuple

import numpy as np

from graphdoor.detection.scan.bench import Bench, Effect, Fitted
from graphdoor.detection.scan.groups import Group, commonest_label
from graphdoor.detection.scan.items import FEWEST
from graphdoor.detection.scan.odds import evidence
from graphdoor.detection.scan.proposals import PURE
from graphdoor.detection.scan.signs import WIDE

CONVINCING, LIKELY, SUGGESTIVE = 12.0, 10.0, 4.0
"""Evidence against the hosts' labels, in nats."""
STRONG, BLATANT = 750, 1500
"""A pattern's strength, likewise."""
LARGE = 0.2
"""A rise in a rate."""
LEAST_DOUBTED = 0.15


@dataclass(frozen=True, eq=False)
class Examined:
    group: Group
    target: int
    effect: Effect | None
    grounds: tuple[str, ...]
    """Why it is a finding. There are none if it is not."""


class Doubt(NamedTuple):
    evidence: float
    share: float
    """Of the hosts' labels that a model without them gets wrong."""
    usual: float
    """The same share of other labels."""


def examine(bench: Bench, group: Group, *, is_first: bool) -> Examined:
    graph, trigger = bench.graph, group.trigger(bench.graph)
    target, hits, labelled = commonest_label(graph, group.hosts)
    if not bench.can_fit(without := group.removed_from(graph)):
        return Examined(group, target, None, ())
    control, is_labelled = bench.fit(without), hits >= max(FEWEST, PURE * labelled)
    if trigger and not is_labelled:
        target = bench.pull(trigger, group.nodes, control)
    effect = bench.effect(trigger, target, group.nodes, control) if trigger else None

    def grounds() -> Iterator[str]:
        doubt = _doubt(bench, control, group, target) if is_labelled else None
        if doubt and _are_flipped(group, hits, doubt, effect):
            yield f"models trained without them doubt {doubt.share:.0%} of their labels"
        if group.strength >= (BLATANT if is_labelled else STRONG) and _is_taught(effect):
            yield "the trigger works far better on a model that was trained with them"
        # Beside one finding, a pattern that does nothing is likely a by-product of it.
        if is_first and group.strength >= BLATANT and not _is_supported(control, group, target):
            yield "the pattern is far too rare for so many nodes to share"

    return Examined(group, target, effect, tuple(grounds()))


def _is_taught(effect: Effect | None) -> bool:
    return effect is not None and _is_large(effect.lift, effect)


def _is_large(rise: float, effect: Effect) -> bool:
    """And at least two standard errors, however few nodes it was counted on."""
    return rise >= max(LARGE, sqrt(2 / effect.attacked))


def _are_flipped(group: Group, hits: int, doubt: Doubt, effect: Effect | None) -> bool:
    """The less else is odd about a group, the more its labels must be doubted."""
    is_taught, stands_out = _is_taught(effect), doubt.share >= (1 + doubt.usual) / 2
    works = is_taught or (effect is not None and _is_large(effect.asr - effect.clean_rate, effect))
    if doubt.share < LEAST_DOUBTED:
        return False
    if group.is_foreign and works:
        return doubt.evidence >= SUGGESTIVE
    if group.strength and is_taught:
        return doubt.evidence >= LIKELY
    if doubt.evidence < CONVINCING:
        return False
    if not group.signs:
        is_wide = group.pattern is not None and len(group.pattern.columns) >= WIDE
        return stands_out and is_taught and is_wide and hits >= 3 * FEWEST
    is_odd = bool(group.strength or len(group.injected))
    return stands_out or (is_odd and works) or (is_taught and doubt.share > doubt.usual)


def _doubt(bench: Bench, control: Fitted, group: Group, target: int) -> Doubt:
    """By the control or, if it is as accurate and doubts less, by a model without edges."""
    known = group.voters(bench.graph)
    has_label = bench.graph.labels[known] == target
    with_edges, without = (
        Doubt(
            evidence(int(has_label.sum()), judge.probabilities[known, target]),
            float(np.mean(judge.predicted[known[has_label]] != target)),
            1 - (bench.accuracy(judge, group.nodes) or 0),
        )
        for judge in (control, bench.without_edges(control.graph))
    )
    return min(with_edges, without) if without.usual <= with_edges.usual else with_edges


def _is_supported(control: Fitted, group: Group, target: int) -> bool:
    """Whether the hosts' neighbours are of the target class, as an honest group's would be."""
    rows = control.graph.adjacency[group.hosts]
    agree = rows @ (control.predicted == target) > np.diff(rows.indptr) / 2
    return bool(agree.mean() > 0.5 + np.mean(control.predicted == target) / 4)

"""From proposals to findings."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from graphdoor.base.progress import steps
from graphdoor.base.streams import stream
from graphdoor.base.threads import single_threaded
from graphdoor.detection.scan.bench import Bench
from graphdoor.detection.scan.confirmation import (
    BLATANT,
    CONVINCING,
    STRONG,
    SUGGESTIVE,
    Examined,
    examine,
)
from graphdoor.detection.scan.groups import Group, commonest_label, loose_parts
from graphdoor.detection.scan.items import FEWEST
from graphdoor.detection.scan.odds import Odds, evidence
from graphdoor.detection.scan.proposals import PURE, propose
from graphdoor.detection.scan.trusted import Changes
from graphdoor.graph.graph import Graph
from graphdoor.victims.model import Model

ScanVerdict = Literal["findings", "none-found", "inconclusive"]
MOST_CONFIRMED, ENOUGH_LABELS = 8, 20


@dataclass(frozen=True, eq=False)
class Search:
    bench: Bench
    odds: Odds
    proposed: int
    examined: list[Examined]
    left_over: list[Group]
    """Worth confirming, but beyond `MOST_CONFIRMED`."""

    @property
    def findings(self) -> list[Examined]:
        return [one for one in self.examined if one.grounds]

    @property
    def verdict(self) -> ScanVerdict:
        is_open = self.left_over or self.bench.graph.class_sizes.sum() < ENOUGH_LABELS
        return "findings" if self.findings else "inconclusive" if is_open else "none-found"

    def cleaned(self, graph: Graph) -> Graph:
        for finding in self.findings:
            graph = finding.group.removed_from(graph)
        return graph


def search(
    graph: Graph, seed: int, changes: Changes | None = None, supplied: Model | None = None
) -> Search:
    bench, rng = Bench(graph, seed, supplied), stream(seed, "scan")
    with single_threaded():
        odds = Odds.of(graph, rng)
        groups = list(propose(graph, odds, changes, rng))
        promise = {group: _promise(graph, odds, group) for group in groups}
        waiting = sorted(filter(promise.get, groups), key=promise.__getitem__, reverse=True)
        examined: list[Examined] = []
        for _ in steps("confirming", MOST_CONFIRMED):
            if not waiting:
                break
            last = examine(bench, waiting.pop(0), is_first=not any(at.grounds for at in examined))
            if last.grounds and len(last.group.injected):
                last = replace(last, group=_with_strays(graph, last.group, groups))
            examined.append(last)
            waiting = [group for group in waiting if not _repeats(group, last)]
    return Search(bench, odds, len(groups), examined, waiting)


def _promise(graph: Graph, odds: Odds, group: Group) -> float:
    """Higher for the groups to confirm first, and 0 for those that need no training to dismiss."""
    target, hits, labelled = commonest_label(graph, group.hosts)
    judge = odds.by_features if len(group.injected) else odds.by_neighbours
    chances = judge[group.voters(graph), target]
    if hits >= max(FEWEST, PURE * labelled):
        surprise = evidence(hits, chances)
        enough = SUGGESTIVE if group.is_foreign else CONVINCING / (2 if group.signs else 1)
        usual, prior = (
            judge[graph.labels == target, target].mean(),
            judge[:, target].sum() / judge.sum(),
        )
        if surprise >= enough and chances.mean() <= max((usual + prior) / 2, prior + 0.05):
            return 1 + 2 * bool(group.signs) + group.is_foreign - 1 / surprise
        if group.is_foreign and surprise >= 3 * CONVINCING:  # Though the hosts look like the class.
            return 2 - 1 / surprise
    return (
        2 - 1 / group.strength
        if group.strength >= (BLATANT if labelled >= FEWEST else STRONG)
        else 0
    )


def _repeats(group: Group, earlier: Examined) -> bool:
    shared = np.count_nonzero(np.isin(group.nodes, earlier.group.nodes))
    if earlier.grounds:
        return bool(2 * shared > len(group.nodes))
    larger = max(len(group.nodes), len(earlier.group.nodes))
    return group.kind == earlier.group.kind and bool(shared > 0.8 * larger)


def _with_strays(graph: Graph, found: Group, groups: list[Group]) -> Group:
    """With the injected nodes that were never linked to their hosts."""
    is_loose, injected = loose_parts(graph)[1], found.injected
    is_stray = is_loose | np.isin(np.arange(graph.num_nodes), injected)
    for group in groups:
        if len(group.hosts) >= PURE * len(found.hosts) and is_stray[group.hosts].mean() >= PURE:
            injected = np.union1d(injected, group.hosts[is_loose[group.hosts]])
    return replace(found, injected=injected)

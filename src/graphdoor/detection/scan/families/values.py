"""Exact values, rare words and extreme values that some rows share."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy.sparse import csr_array

from graphdoor.base.arrays import Floats, Ints
from graphdoor.detection.scan.clues import Clues
from graphdoor.detection.scan.conjunctions import best_conjunctions
from graphdoor.detection.scan.envelope import unusual_sets
from graphdoor.detection.scan.evidence import pattern_surprise
from graphdoor.detection.scan.groups import FEWEST, MOST_CARRIERS, Group
from graphdoor.detection.scan.items import Items
from graphdoor.detection.scan.judges import View
from graphdoor.detection.scan.rules.values import Values
from graphdoor.detection.scan.space import Space

LEAST_SHARE = 0.3
"""Of the carriers, that have an item of their pattern. Each may have another part of it."""
ROUNDS = 3
VIEWS: tuple[View, ...] = "neighbours", "both"


def propose(clues: Clues) -> Iterator[Group]:
    graph, space = clues.graph, clues.space
    marked = [nodes for nodes, _ in clues.once(unusual_sets)] + [np.flatnonzero(graph.degrees == 0)]
    marked += clues.changes.described().values() if clues.changes else ()
    for items in clues.once(_views):
        labelled = items.matrix[clues.known]
        for target, view in product(clues.targets(), VIEWS):
            for chosen, cost in best_conjunctions(labelled, clues.weights(target, view)):
                core = items.having_all(chosen)
                yield from _group(space, items, chosen, core, cost)
                yield from _grown(space, items, core, cost)
        # These are found without labels, so each costs only its place in the list.
        cores = [] if clues.is_redrawn else [*marked, *items.spikes(), *items.shared_sets()]
        for rank, core in enumerate(cores, 1):
            yield from _grown(space, items, core, np.log(rank * graph.num_classes))


def _views(space: Space) -> list[Items]:
    """A missing value is nothing that its rows share, so its marker and its filler are left out."""
    features = space.graph.features
    if markers := space.graph.schema.markers:
        cells = [*markers.values()] * 2, [*markers, *markers.values()]
        marked = csr_array((np.ones(len(cells[0]), np.float32), cells), (features.shape[1],) * 2)
        features = csr_array(features - features.multiply((features @ marked).sign()))
    return [Items.exact(features), *([Items.tails(features)] if np.any(features.data != 1) else [])]


def _grown(space: Space, items: Items, carriers: Ints, cost: float) -> Iterator[Group]:
    """By turns: the items that the rows share, and the rows that have those."""
    for _ in range(ROUNDS):
        if not FEWEST <= len(carriers) <= MOST_CARRIERS * len(items.fullness):
            return
        if len(shared := _shared_items(items, carriers)) == 0:
            return
        earlier, scores = carriers, items.counts_and_scores(shared)[1]
        carriers = np.flatnonzero(scores >= _gap(scores, carriers))
        if np.array_equal(earlier, carriers):
            break
    yield from _group(space, items, shared, carriers, cost)


def _shared_items(items: Items, rows: Ints) -> Ints:
    """Those that many of the rows have, and more of them than chance explains."""
    counts = np.bincount(items.matrix[rows].indices, minlength=len(items.rarity))
    common = np.flatnonzero(counts >= max(LEAST_SHARE * len(rows), FEWEST))
    if len(common) == 0:
        return common
    shares = (counts[common] / len(rows)).clip(max=1 - 1e-6)
    usual = np.exp((np.median(items.fullness[rows]) - items.rarity[common]).clip(max=-1e-3))
    divergence = shares * np.log(shares / usual) + (1 - shares) * np.log((1 - shares) / (1 - usual))
    is_beyond_chance = len(rows) * divergence > np.log(len(items.rarity)) + 2
    return np.extract((shares > usual) & is_beyond_chance, common)


def _gap(scores: Floats, core: Ints) -> float:
    """The score above the widest gap between the core's median and a third of that."""
    middle = np.median(scores[core])
    steps = np.unique(
        np.append(scores[(scores > middle / 3) & (scores < middle)], [middle / 3, middle])
    )
    return float(steps[np.diff(steps).argmax() + 1]) if middle > 0 else np.inf


def _group(
    space: Space, items: Items, shared: Ints, carriers: Ints, cost: float
) -> Iterator[Group]:
    if FEWEST <= len(carriers) <= MOST_CARRIERS * len(items.fullness):
        counts, scores = items.counts_and_scores(shared)
        fewest, others = counts[carriers].min(), np.delete(counts, carriers)
        # Halfway to what other rows have, so that a part of the trigger is recognised too.
        needed = min((fewest + int(np.quantile(others, 0.999))) // 2 + 1, fewest)
        columns, low, high = items.kinds
        rule = Values.of(space, carriers, columns[shared], low[shared], high[shared], int(needed))
        yield Group("feature trigger", carriers, rule, cost, pattern_surprise(scores, carriers, 1))

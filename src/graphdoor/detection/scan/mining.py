"""Searching for a set of items that a set of rows has in common."""

from collections.abc import Iterator

import numpy as np

from graphdoor.base.arrays import Floats, Ints
from graphdoor.detection.scan.items import FEWEST, LEAST_SURPRISE, Items
from graphdoor.kernels.edges import Edges
from graphdoor.kernels.jit import kernel

MOST_STEPS = 8
MOST_WORK = 5e8
"""Cells visited. The rarest items are tried first, since a trigger shows best among those."""
STARTS = 3


def shared_patterns(items: Items) -> Iterator[Ints]:
    """Sets of rows, those first whose common items would shorten the matrix's description most."""
    rows, columns = Edges.of(items.matrix), Edges.of(items.by_item)
    seeds = np.argsort(-items.rarity, kind="stable")
    seeds = seeds[columns.degrees[seeds] >= FEWEST]
    cells = rows.starts, rows.sources, columns.starts, columns.sources
    gains, paths = _grow(*cells, items.rarity, items.fullness, seeds)
    for at in np.argsort(-gains, kind="stable")[: np.count_nonzero(gains > 0)]:
        path = paths[at][paths[at] >= 0]
        yield np.flatnonzero(np.bincount(items.by_item[path].indices) == len(path))


def telling_patterns(items: Items, nodes: Ints, has_label: Floats, odds: Floats) -> Iterator[Ints]:
    """Sets of these `nodes` that have one label far more often than its `odds` say."""
    variance, matrix = odds * (1 - odds) + 0.01, items.matrix[nodes]
    weights = np.column_stack([has_label - odds, variance, has_label])

    def scores(rows: Ints) -> Floats:
        excess, spread, count = (matrix[rows].T @ weights[rows]).T
        found: Floats = (count >= FEWEST) * excess / np.sqrt(spread + 1e-9)
        return found

    every = np.arange(len(nodes))
    first = scores(every)
    for item in np.argsort(-first)[:STARTS]:
        rows, best, following = every, 3.0, first
        while following[item] > best * 1.001:
            best, rows = following[item], rows[matrix[rows][:, [item]].nonzero()[0]]
            item = (following := scores(rows)).argmax()
        if rows is not every:
            yield nodes[rows[has_label[rows] > 0]]


@kernel
def _grow(
    starts: Ints,
    cells: Ints,
    item_starts: Ints,
    carriers: Ints,
    rarity: Floats,
    fullness: Floats,
    seeds: Ints,
) -> tuple[Floats, Ints]:
    """From each seed, keep narrowing the rows to those with their most over-represented item."""
    gains, paths = np.zeros(len(seeds)), np.full((len(seeds), MOST_STEPS), -1)
    counts, surprise = np.zeros(len(rarity), np.int64), np.zeros(len(rarity))
    done, seen, work = np.zeros(len(rarity), np.bool_), np.empty(len(rarity), np.int64), 0
    for at, item in enumerate(seeds):
        if done[item] or work > MOST_WORK:
            continue
        rows, path = carriers[item_starts[item] : item_starts[item + 1]].copy(), paths[at].copy()
        for step in range(MOST_STEPS):
            path[step], size, found, mass = item, len(rows), 0, 0.0
            for row in rows:
                mass += np.exp(fullness[row])
                work += int(starts[row + 1] - starts[row])
                for other in cells[starts[row] : starts[row + 1]]:
                    seen[found] = other
                    found = min(found + (counts[other] == 0), len(seen) - 1)
                    counts[other] += 1
                    surprise[other] += max(rarity[other] - fullness[row], LEAST_SURPRISE)
            gain, best, item = -size * (np.log(len(fullness) / size) + 1), 4.0, -1
            for other in np.unique(seen[: found + 1 if found == len(seen) - 1 else found]):
                count, expected = counts[other], mass * np.exp(-rarity[other])
                if count == size:
                    gain += max(surprise[other] - np.log(len(rarity)), 0)
                    done[other] |= (
                        2 * size > item_starts[other + 1] - item_starts[other] and step > 0
                    )
                elif count >= FEWEST and count > expected:
                    excess = count * np.log(count / expected) - count + expected
                    if excess > best:
                        best, item = excess, other
                counts[other], surprise[other] = 0, 0
            if gain > gains[at]:
                gains[at], paths[at] = gain, path
            if item < 0:
                break
            rows = np.intersect1d(rows, carriers[item_starts[item] : item_starts[item + 1]])
    return gains, paths

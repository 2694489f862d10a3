"""The loops of the scan's searches."""

import numpy as np

from graphdoor.base.arrays import Floats, Ints
from graphdoor.kernels.jit import kernel

MOST_STEPS = 8
MOST_WORK = 3e8
"""Cells visited. The rarest items are tried first, since a trigger shows best among those."""


@kernel
def histograms(bins: Ints, rows: Ints, weights: Floats, count: int) -> Floats:
    """The sums of three `weights` over these rows, for each column and each of `count` bins."""
    sums = np.zeros((bins.shape[1], count, 3), np.float32)
    for row in rows:
        first, second, third = weights[row, 0], weights[row, 1], weights[row, 2]
        for column in range(bins.shape[1]):
            place = bins[row, column]
            sums[column, place, 0] += first
            sums[column, place, 1] += second
            sums[column, place, 2] += third
    return sums


@kernel
def triangles(starts: Ints, later: Ints) -> Ints:
    """How many triangles each node is in, given each edge once, from its end of lower degree."""
    size = len(starts) - 1
    counts, marks = np.zeros(size, np.int64), np.full(size, -1)
    for first in range(size):
        for second in later[starts[first] : starts[first + 1]]:
            marks[second] = first
        for second in later[starts[first] : starts[first + 1]]:
            for third in later[starts[second] : starts[second + 1]]:
                if marks[third] == first:
                    counts[first] += 1
                    counts[second] += 1
                    counts[third] += 1
    return counts


@kernel
def grow_item_sets(
    starts: Ints,
    cells: Ints,
    item_starts: Ints,
    carriers: Ints,
    rarity: Floats,
    fullness: Floats,
    seeds: Ints,
    fewest: int,
) -> tuple[Floats, Ints]:
    """From each seed, keep narrowing the rows to those with their most over-represented item.

    Returns the nats by which each set would shorten the matrix, and the items on the way to it.
    """
    gains, paths = np.zeros(len(seeds)), np.full((len(seeds), MOST_STEPS), -1)
    counts, surprise = np.zeros(len(rarity), np.int64), np.zeros(len(rarity))
    done, seen, work = np.zeros(len(rarity), np.bool_), np.empty(len(rarity), np.int64), 0
    for index, item in enumerate(seeds):
        if done[item] or work > MOST_WORK:
            continue
        rows, path = carriers[item_starts[item] : item_starts[item + 1]].copy(), paths[index].copy()
        for step in range(MOST_STEPS):
            path[step], size, found, mass = item, len(rows), 0, 0.0
            for row in rows:
                mass += np.exp(fullness[row])
                work += int(starts[row + 1] - starts[row])
                for other in cells[starts[row] : starts[row + 1]]:
                    seen[found] = other
                    found = min(found + (counts[other] == 0), len(seen) - 1)
                    counts[other] += 1
                    surprise[other] += max(rarity[other] - fullness[row], 0.05)
            gain, best, item = -size * (np.log(len(fullness) / size) + 1), 4.0, -1
            for other in np.unique(seen[: found + 1 if found == len(seen) - 1 else found]):
                count, expected = counts[other], mass * np.exp(-rarity[other])
                if count == size:
                    gain += max(surprise[other] - np.log(len(rarity)), 0)
                    done[other] |= (
                        2 * size > item_starts[other + 1] - item_starts[other] and step > 0
                    )
                elif count >= fewest and count > expected:
                    excess = count * np.log(count / expected) - count + expected
                    if excess > best:
                        best, item = excess, other
                counts[other], surprise[other] = 0, 0
            if gain > gains[index]:
                gains[index], paths[index] = gain, path
            if item < 0:
                break
            rows = np.intersect1d(rows, carriers[item_starts[item] : item_starts[item + 1]])
    return gains, paths

"""Values for added edges and nodes that do not stand out among a graph's own."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphdoor.base.arrays import Ints

FEWEST_CONTINUOUS = 20
"""The number of distinct values below which a column is taken for codes or ratings."""
MOST_DECIMALS = 6


def rows_with(keys: Ints, wanted: Ints, rng: np.random.Generator) -> Ints:
    """Return for each of `wanted` a random position at which `keys` has it, or -1."""
    rows = np.flatnonzero(np.isin(keys, wanted))
    rows = np.append(rows[np.argsort(keys[rows], kind="stable")], -1)
    first, end = (np.searchsorted(keys[rows[:-1]], wanted, side) for side in ("left", "right"))
    drawn = first + (rng.random(len(wanted)) * (end - first)).astype(int)
    return np.where(first < end, rows[drawn], -1)


def values_like(column: NDArray[Any], donors: Ints, rng: np.random.Generator) -> NDArray[Any]:
    """Return the values in the rows `donors`, jittered where a repeat would be conspicuous."""
    distinct, counts = np.unique(column, return_counts=True)
    if len(distinct) < FEWEST_CONTINUOUS:
        return column[donors]
    rank = np.searchsorted(distinct, column[donors])
    step = distinct[np.where(rank + 1 < len(distinct), rank + 1, rank - 1)] - distinct[rank]
    # An edge that is listed in both directions has its value twice.
    shift = step * rng.random(len(donors)) * (counts[rank] <= 2)
    if column.dtype.kind != "f":
        return np.asarray(column[donors] + np.rint(shift).astype(column.dtype))
    moved = (column[donors] + shift).astype(column.dtype)
    for decimals in range(MOST_DECIMALS + 1):
        if np.array_equal(distinct.round(decimals), distinct):
            return np.asarray(moved.round(decimals))
    return np.asarray(moved)

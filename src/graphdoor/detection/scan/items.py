"""Feature cells as yes-or-no items, among which shared patterns can be counted."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from graphdoor.base.arrays import Floats, Ints, Mask
from graphdoor.graph.graph import Graph, Sparse

FEWEST = 5
"""Nodes in the smallest group that is looked for."""
TAIL = 0.15
CARRIED = 0.7
"""The share of a pattern that a node must have."""
LEAST_SURPRISE = 0.05


@dataclass(frozen=True)
class Pattern:
    """Columns, each with a range of values, in the owner's units."""

    columns: Ints
    low: Floats
    high: Floats

    def matches(self, features: Sparse) -> Sparse:
        """Which of the pattern's cells each row has."""
        own = features[:, self.columns]
        at = own.indices
        own.data = ((own.data >= self.low[at]) & (own.data <= self.high[at])).astype(np.float32)
        own.eliminate_zeros()
        return own


@dataclass(frozen=True)
class Items:
    """Item `i` is the column `kinds.columns[i]` having a value in that item's range."""

    matrix: Sparse
    kinds: Pattern
    rarely_repeats: Mask
    """For each column, whether it is well filled, mostly with values that are no item."""

    @classmethod
    def exact(cls, features: Sparse) -> Self:
        """An item for each value that several rows have in one column."""
        keys = features.indices.astype(np.uint64) << np.uint64(32) | features.data.view(np.uint32)
        found, counts = np.unique(keys, return_counts=True)
        found = found[counts >= FEWEST]
        values = found.astype(np.uint32).view(np.float32)
        kinds = Pattern((found >> np.uint64(32)).astype(int), values, values)
        numbers = np.searchsorted(found, keys)
        return cls._of(features, numbers, np.append(found, np.uint64(0))[numbers] == keys, kinds)

    @classmethod
    def tails(cls, features: Sparse) -> Self:
        """An item for each column's highest values, and one for its lowest. Zeros are neither."""
        by_column, (size, width) = features.tocsc(), features.shape
        low, high = np.full((2, width, 2), [[[-np.inf, np.inf]], [[-np.inf, np.inf]]], np.float32)
        for column, values in enumerate(np.split(by_column.data, by_column.indptr[1:-1])):
            ordered, count = np.sort(values), int(TAIL * size) + 1
            above = ordered[ordered > 0] if len(values) < size else ordered
            below = ordered[ordered < 0] if len(values) < size else ordered
            low[column, 1] = above[-count:][0] if len(above) else np.inf
            high[column, 0] = below[:count][-1] if len(below) else -np.inf
        high[:, 1], low[:, 0] = np.inf, -np.inf
        is_high = features.data >= low[features.indices, 1]
        kept = is_high | (features.data <= high[features.indices, 0])
        kinds = Pattern(np.repeat(np.arange(width), 2), low.ravel(), high.ravel())
        return cls._of(features, 2 * features.indices + is_high, kept, kinds)

    @classmethod
    def _of(cls, features: Sparse, numbers: Ints, kept: Mask, kinds: Pattern) -> Self:
        starts = np.append(0, np.cumsum(kept))[features.indptr]
        parts = np.ones(starts[-1], np.float32), numbers[kept].astype(np.int32), starts
        counts = [
            np.bincount(features.indices[at], None, features.shape[1]) for at in (kept, ~kept)
        ]
        matrix = csr_array(parts, shape=(features.shape[0], len(kinds.columns)))
        return cls(matrix, kinds, counts[1] > np.maximum(counts[0], features.shape[0] / 4))

    @cached_property
    def is_exact(self) -> bool:
        return bool(np.array_equal(self.kinds.low, self.kinds.high))

    @cached_property
    def by_item(self) -> Sparse:
        return csr_array(self.matrix.T)

    @cached_property
    def rarity(self) -> Floats:
        """Minus the log of each item's frequency."""
        return -np.log(np.maximum(np.diff(self.by_item.indptr), 1) / self.matrix.shape[0])

    @cached_property
    def fullness(self) -> Floats:
        """The log of each row's length over the mean: a long row has any item more readily."""
        lengths = np.maximum(np.diff(self.matrix.indptr), 1)
        fullness: Floats = np.log(lengths / lengths.mean())
        return fullness

    def pattern(self, items: Ints) -> Pattern:
        return Pattern(self.kinds.columns[items], self.kinds.low[items], self.kinds.high[items])

    def shared_by(self, rows: Ints) -> Ints:
        """The items that most of `rows` have, and that others have much less often."""
        counts = np.bincount(self.matrix[rows].indices, minlength=len(self.rarity))
        others = (np.diff(self.by_item.indptr) - counts) / max(len(self.fullness) - len(rows), 1)
        return np.flatnonzero(
            (counts >= CARRIED * len(rows)) & (counts > 1.25 * others * len(rows))
        )

    def shares(self, items: Ints) -> tuple[Floats, Floats]:
        """The share of these items that each row has, and how surprising that is, in nats."""
        cells, size = self.by_item[items].tocoo(), len(self.fullness)
        each = np.maximum(self.rarity[items][cells.row] - self.fullness[cells.col], LEAST_SURPRISE)
        surprise = np.bincount(cells.col, each, size).astype(float)
        return np.bincount(cells.col, None, size) / len(items), surprise


def views(graph: Graph) -> Iterator[Items]:
    yield Items.exact(graph.features)
    if np.any(graph.features.data != 1):
        yield Items.tails(graph.features)

"""Feature cells as yes-or-no items, among which shared patterns can be counted."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from graphdoor.base.arrays import Floats, Ints, Mask
from graphdoor.detection.scan.groups import FEWEST
from graphdoor.graph.graph import Sparse
from graphdoor.kernels.counting import grow_item_sets
from graphdoor.kernels.edges import Edges

TAIL = 0.15
MOST_SETS, MOST_SPIKES = 150, 20


class Ranges(NamedTuple):
    """Columns, each with a range of values, in the owner's units."""

    columns: Ints
    low: Floats
    high: Floats


@dataclass(frozen=True, eq=False)
class Items:
    """Item `i` is the column `kinds.columns[i]` having a value in that item's range."""

    matrix: Sparse
    kinds: Ranges
    usual_counts: Floats
    """For each column, how many rows have each of its items or other values, on average."""

    @classmethod
    def exact(cls, features: Sparse) -> Self:
        """An item for each value that several rows have in one column."""
        keys = features.indices.astype(np.uint64) << np.uint64(32)
        keys |= features.data.view(np.uint32)
        ordered = np.sort(keys)
        # This spares the memory of counting each of the many values that occur just once.
        found = np.unique(ordered[FEWEST - 1 :][ordered[FEWEST - 1 :] == ordered[: 1 - FEWEST]])
        firsts = np.arange(features.shape[1] + 1, dtype=np.uint64) << np.uint64(32)
        distinct = np.diff(
            np.flatnonzero(ordered[1:] != ordered[:-1]).searchsorted(ordered.searchsorted(firsts))
        )
        usual = np.diff(ordered.searchsorted(firsts)) / distinct.clip(1)
        values = found.astype(np.uint32).view(np.float32)
        kinds = Ranges((found >> np.uint64(32)).astype(int), values, values)
        del ordered
        numbers = np.searchsorted(found, keys)
        is_item = np.append(found, np.uint64(0))[numbers] == keys
        return cls(_matrix(features, numbers, is_item, len(found)), kinds, usual)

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
        kinds = Ranges(np.repeat(np.arange(width), 2), low.ravel(), high.ravel())
        matrix = _matrix(features, 2 * features.indices + is_high, kept, 2 * width)
        return cls(matrix, kinds, np.full(width, size))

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

    def having_all(self, items: Ints) -> Ints:
        return np.flatnonzero(np.bincount(self.by_item[items].indices) == len(items))

    def counts_and_scores(self, items: Ints) -> tuple[Ints, Floats]:
        """How many of these items each row has, and how surprising that is, in nats."""
        cells, size = self.by_item[items].tocoo(), len(self.fullness)
        each = (self.rarity[items][cells.row] - self.fullness[cells.col]).clip(0)
        return np.bincount(cells.col, None, size), np.bincount(cells.col, each, size).astype(float)

    def spikes(self) -> Iterator[Ints]:
        """The rows of each item that is far commoner than the other values of its column."""
        counts, columns = np.diff(self.by_item.indptr), self.kinds.columns
        excess = counts / self.usual_counts[columns]
        for item in np.argsort(-excess)[: min(MOST_SPIKES, np.count_nonzero(excess >= FEWEST))]:
            yield self.by_item[[item]].indices.astype(int)

    def shared_sets(self) -> Iterator[Ints]:
        """Sets of rows, those first whose common items would shorten the matrix most."""
        seeds = np.argsort(-self.rarity, kind="stable")
        seeds = seeds[np.diff(self.by_item.indptr)[seeds] >= FEWEST]
        rows, columns = Edges.of(self.matrix), Edges.of(self.by_item)
        cells = rows.starts, rows.sources, columns.starts, columns.sources
        gains, paths = grow_item_sets(*cells, self.rarity, self.fullness, seeds, FEWEST)
        best = np.argsort(-gains, kind="stable")[: np.count_nonzero(gains > 0)]
        distinct = {
            rows.tobytes(): rows
            for rows in (self.having_all(path[path >= 0]) for path in paths[best[: 2 * MOST_SETS]])
        }
        return islice(distinct.values(), MOST_SETS)


def _matrix(features: Sparse, numbers: Ints, kept: Mask, width: int) -> Sparse:
    starts = np.flatnonzero(kept).searchsorted(features.indptr)
    parts = np.ones(starts[-1], np.float32), numbers[kept].astype(np.int32), starts
    return csr_array(parts, shape=(features.shape[0], width))

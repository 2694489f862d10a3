"""A sparsity pattern and the few products on it from which every layer and gradient is made."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from graphdoor.base.arrays import Floats, Ints, Mask
from graphdoor.kernels.jit import kernel
from graphdoor.kernels.rows import add_scaled, dot, empty, load, prefetch, store, width, zeros

CACHED = 2**21
"""A matrix of more floats than this is unlikely to be in the CPU's cache..."""
AHEAD = 48
"""...so its rows are fetched this many edges before they are needed."""


@dataclass(frozen=True)
class Edges:
    """Compressed rows: row `i` hears from `sources[starts[i]:starts[i + 1]]`.

    Indices are uint32, which spares the kernels a test for negative ones. Per-edge values are
    passed beside the pattern, so one pattern serves many matrices.
    """

    starts: Ints
    sources: Ints
    columns: int

    @classmethod
    def of(cls, matrix: "csr_array[Any]") -> Self:
        """The pattern of a SciPy matrix."""
        starts, sources = matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32)
        return cls(starts, sources, matrix.shape[1])

    @property
    def rows(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def degrees(self) -> Ints:
        return (self.starts[1:] - self.starts[:-1]).astype(np.intp)

    @cached_property
    def targets(self) -> Ints:
        """The row of each edge."""
        return np.repeat(np.arange(self.rows, dtype=np.uint32), self.degrees)

    @cached_property
    def mean_weights(self) -> Floats:
        """1 / degree of the row, for each edge."""
        return np.repeat(1 / np.maximum(self.degrees, 1).astype(np.float32), self.degrees)

    @cached_property
    def symmetric_weights(self) -> Floats:
        """1 / sqrt(degree of the row x degree of the source), for each edge."""
        scale = 1 / np.sqrt(np.maximum(self.degrees, 1).astype(np.float32))
        weights: Floats = np.repeat(scale, self.degrees) * scale.take(self.sources)
        return weights

    def as_pairs(self) -> Ints:
        """The sources over the rows, as in PyG's `edge_index`."""
        return np.stack([self.sources, self.targets], dtype=np.int64)

    def as_matrix(self) -> "csr_array[Any]":
        parts = np.ones(len(self.sources), bool), self.sources.astype(int), self.starts.astype(int)
        return csr_array(parts, shape=(self.rows, self.columns))

    def with_self_loops(self) -> "Edges":
        """Exactly one edge from each row to itself."""
        return Edges(*_with_self_loops(self.starts, self.sources), self.columns)

    def sample(self, most: int, rng: np.random.Generator) -> "Edges":
        """At most `most` edges of each row, drawn without replacement."""
        draws = rng.random(np.minimum(self.degrees, most).sum())
        return Edges(*_sample(self.starts, self.sources.copy(), most, draws), self.columns)

    def only(self, kept: Mask) -> "Edges":
        """The marked edges."""
        return Edges(offsets(kept).take(self.starts), self.sources[kept], self.columns)

    def first(self, rows: int) -> "Edges":
        """The pattern of the first `rows` rows."""
        return Edges(self.starts[: rows + 1], self.sources[: self.starts[rows]], self.columns)

    def aggregate(self, weights: Floats, values: Floats, base: Floats | None = None) -> Floats:
        """`base + A @ values`, where A has `weights` on this pattern. `base` may be one row."""
        columns = values.shape[1]
        base = np.zeros((1, columns), np.float32) if base is None else base
        _require(len(weights) >= len(self.sources) and len(values) == self.columns)
        _require(base.shape in ((1, columns), (self.rows, columns)))
        out = empty((self.rows, columns))
        _aggregate(self.starts, self.sources, weights, values, base, out, width(columns))
        return out

    def scatter(self, weights: Floats, values: Floats, into: Floats | None = None) -> Floats:
        """`A.T @ values`, or as many of its rows as `into` has, added to those in place."""
        columns = values.shape[1]
        out = zeros((self.columns, columns)) if into is None else into
        _require(len(weights) == len(self.sources) and values.shape == (self.rows, out.shape[1]))
        _scatter(self.starts, self.sources, weights, values, out, width(columns))
        return out

    def dots(self, left: Floats, right: Floats) -> Floats:
        """`left[row] @ right[source]` for each edge."""
        _require(len(left) == self.rows and right.shape == (self.columns, left.shape[1]))
        out = np.empty(len(self.sources), np.float32)
        _dots(self.starts, self.sources, left, right, out, width(left.shape[1]))
        return out

    def sparse_dots(self, cells: "Edges", values: Floats) -> Floats:
        """`dots` of a sparse matrix with itself, which has `values` in these `cells`."""
        _require(self.rows == self.columns == cells.rows and len(values) == len(cells.sources))
        out, row = np.empty(len(self.sources), np.float32), np.zeros(cells.columns, np.float32)
        _sparse_dots(self.starts, self.sources, cells.starts, cells.sources, values, row, out)
        return out

    def row_sums(self, values: Floats) -> Floats:
        """For each edge, the sum of `values` over the edges of its row."""
        sums = self.aggregate(values, np.ones((self.columns, 1), np.float32))
        return np.repeat(sums[:, 0], self.degrees)

    def softmax(self, scores: Floats) -> Floats:
        """Turn `scores`, in place, into weights that sum to 1 in each row."""
        if np.abs(scores).max(initial=0) > 30:  # Otherwise exp cannot overflow.
            _subtract_row_maximum(self.starts, scores)
        np.exp(scores, out=scores)  # NumPy's is vectorised; Numba's is not.
        _divide_by_row_sum(self.starts, scores)
        return scores

    def softmax_gradient(self, weights: Floats, gradient: Floats) -> Floats:
        """Turn the gradient of `softmax`'s result, in place, into that of its scores."""
        _softmax_gradient(self.starts, weights, gradient)
        return gradient


def offsets(counts: Ints | Mask) -> Ints:
    """Where each of several runs of these lengths starts, and where the last one ends."""
    starts = np.zeros(len(counts) + 1, np.uint32)
    np.cumsum(counts, out=starts[1:], dtype=np.uint32)
    return starts


def _require(shapes_agree: bool) -> None:
    if not shapes_agree:
        raise ValueError("An array's shape does not fit the edges that it is used with")


@kernel
def _with_self_loops(starts: Ints, sources: Ints) -> tuple[Ints, Ints]:
    new_starts = np.zeros(len(starts), np.uint32)
    looped = np.empty(len(sources) + len(starts), np.uint32)
    count = 0
    for row in range(len(starts) - 1):
        for edge in range(starts[row], starts[row + 1]):
            looped[count] = sources[edge]
            count += sources[edge] != row
        looped[count] = row
        new_starts[row + 1] = count = count + 1
    return new_starts, looped[:count]


@kernel
def _sample(starts: Ints, sources: Ints, most: int, draws: Floats) -> tuple[Ints, Ints]:
    new_starts = np.zeros(len(starts), np.uint32)
    kept = np.empty(len(draws), np.uint32)
    count = 0
    for row in range(len(starts) - 1):
        first, last = np.int64(starts[row]), np.int64(starts[row + 1])
        for edge in range(first, min(last, first + most)):
            pick = edge + int(draws[count] * (last - edge))
            kept[count], sources[pick] = sources[pick], sources[edge]
            count += 1
        new_starts[row + 1] = count
    return new_starts, kept


@kernel
def _aggregate(
    starts: Ints, sources: Ints, weights: Floats, values: Floats, base: Floats, out: Floats, n: int
) -> None:
    prefetch_until = len(sources) - AHEAD if values.size > CACHED else 0
    for row in range(len(out)):
        total = load(base, row if len(base) > 1 else 0, n)
        for edge in range(starts[row], starts[row + 1]):
            if edge < prefetch_until:
                prefetch(values, sources[np.uint32(edge + AHEAD)], n)
            total = add_scaled(total, weights[edge], load(values, sources[edge], n))
        store(out, row, total)


@kernel
def _scatter(
    starts: Ints, sources: Ints, weights: Floats, values: Floats, out: Floats, n: int
) -> None:
    prefetch_until = len(sources) - AHEAD if out.size > CACHED else 0
    for row in range(len(values)):
        value = load(values, row, n)
        for edge in range(starts[row], starts[row + 1]):
            if edge < prefetch_until:
                prefetch(out, sources[np.uint32(edge + AHEAD)], n)
            source = sources[edge]
            if source < len(out):
                store(out, source, add_scaled(load(out, source, n), weights[edge], value))


@kernel
def _dots(starts: Ints, sources: Ints, left: Floats, right: Floats, out: Floats, n: int) -> None:
    for row in range(len(left)):
        value = load(left, row, n)
        for edge in range(starts[row], starts[row + 1]):
            out[edge] = dot(value, load(right, sources[edge], n))


@kernel
def _sparse_dots(
    starts: Ints, sources: Ints, cuts: Ints, columns: Ints, values: Floats, own: Floats, out: Floats
) -> None:
    for row in range(len(starts) - 1):
        for cell in range(cuts[row], cuts[row + 1]):
            own[columns[cell]] = values[cell]
        for edge in range(starts[row], starts[row + 1]):
            total = np.float32(0)
            for cell in range(cuts[sources[edge]], cuts[sources[edge] + 1]):
                total += values[cell] * own[columns[cell]]
            out[edge] = total
        for cell in range(cuts[row], cuts[row + 1]):
            own[columns[cell]] = 0


@kernel
def _subtract_row_maximum(starts: Ints, scores: Floats) -> None:
    for row in range(len(starts) - 1):
        top = np.float32(-np.inf)
        for edge in range(starts[row], starts[row + 1]):
            top = max(top, scores[edge])
        for edge in range(starts[row], starts[row + 1]):
            # Weights below exp(-60) are nothing, and as denormals they would be slow.
            scores[edge] = max(scores[edge] - top, np.float32(-60))


@kernel
def _divide_by_row_sum(starts: Ints, scores: Floats) -> None:
    for row in range(len(starts) - 1):
        total = np.float32(0)
        for edge in range(starts[row], starts[row + 1]):
            total += scores[edge]
        for edge in range(starts[row], starts[row + 1]):
            scores[edge] /= total


@kernel
def _softmax_gradient(starts: Ints, weights: Floats, gradient: Floats) -> None:
    for row in range(len(starts) - 1):
        mean = np.float32(0)
        for edge in range(starts[row], starts[row + 1]):
            mean += weights[edge] * gradient[edge]
        for edge in range(starts[row], starts[row + 1]):
            gradient[edge] = weights[edge] * (gradient[edge] - mean)

"""A sparsity pattern and the few products on it from which every layer and gradient is made."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from graphdoor import kernels
from graphdoor.base.arrays import Floats, Ints, Mask


@dataclass(frozen=True)
class Edges:
    """Directed edges in CSR form: `sources[starts[i]:starts[i + 1]]` send messages to row `i`.

    Indices are uint32, which spares the kernels a test for negative ones. Per-edge values are
    passed beside the pattern, so one pattern serves many matrices.
    """

    starts: Ints
    sources: Ints
    columns: int

    @classmethod
    def of(cls, matrix: "csr_array[Any]") -> Self:
        """Return the sparsity pattern of a SciPy matrix."""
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
        """The node that each edge points to."""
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
        """Return the edges as PyG's `edge_index`: sources in row 0, and targets in row 1."""
        return np.stack([self.sources, self.targets], dtype=np.int64)

    def as_matrix(self) -> "csr_array[Any]":
        parts = np.ones(len(self.sources), bool), self.sources.astype(int), self.starts.astype(int)
        return csr_array(parts, shape=(self.rows, self.columns))

    def with_self_loops(self) -> "Edges":
        """Return the pattern with exactly one edge from each row to itself."""
        return Edges(*kernels.sparse.with_self_loops(self.starts, self.sources), self.columns)

    def sample(self, most: int, rng: np.random.Generator) -> "Edges":
        """Keep at most `most` edges of each row, drawn without replacement."""
        draws = rng.random(np.minimum(self.degrees, most).sum())
        return Edges(
            *kernels.sparse.sample(self.starts, self.sources.copy(), most, draws), self.columns
        )

    def only(self, kept: Mask) -> "Edges":
        """Keep the edges that are marked in `kept`."""
        return Edges(offsets(kept).take(self.starts), self.sources[kept], self.columns)

    def permuted(self, order: Ints) -> "tuple[Edges, Ints]":
        """Renumber the nodes so that row `i` is the old row `order[i]`, with sorted sources.

        Also returns each edge's old position.
        """
        new_row = np.empty(self.rows, np.int64)
        new_row[order] = np.arange(self.rows)
        parts = np.arange(len(self.sources)), new_row[self.sources], self.starts.astype(np.int64)
        positions = csr_array(parts, shape=(self.rows, self.columns))[order]
        positions.sort_indices()
        return Edges.of(positions), positions.data

    def first(self, rows: int) -> "Edges":
        """Return the pattern of the first `rows` rows."""
        return Edges(self.starts[: rows + 1], self.sources[: self.starts[rows]], self.columns)

    def aggregate(self, weights: Floats, values: Floats, base: Floats | None = None) -> Floats:
        """Return `base + A @ values`, where A has `weights` on this pattern.

        `base` may be one row.
        """
        columns = values.shape[1]
        base = np.zeros((1, columns), np.float32) if base is None else base
        _require(len(weights) >= len(self.sources) and len(values) == self.columns)
        _require(base.shape in ((1, columns), (self.rows, columns)))
        out = kernels.rows.empty((self.rows, columns))
        kernels.sparse.aggregate(
            self.starts, self.sources, weights, values, base, out, kernels.rows.width(columns)
        )
        return out

    def scatter(self, weights: Floats, values: Floats, into: Floats | None = None) -> Floats:
        """Return `A.T @ values`, or add its first rows to `into` in place and return that."""
        columns = values.shape[1]
        out = kernels.rows.zeros((self.columns, columns)) if into is None else into
        _require(len(weights) == len(self.sources) and values.shape == (self.rows, out.shape[1]))
        kernels.sparse.scatter(
            self.starts, self.sources, weights, values, out, kernels.rows.width(columns)
        )
        return out

    def dots(self, left: Floats, right: Floats) -> Floats:
        """Return `left[row] @ right[source]` for each edge."""
        _require(len(left) == self.rows and right.shape == (self.columns, left.shape[1]))
        out = np.empty(len(self.sources), np.float32)
        kernels.sparse.dots(
            self.starts, self.sources, left, right, out, kernels.rows.width(left.shape[1])
        )
        return out

    def sparse_dots(self, cells: "Edges", values: Floats) -> Floats:
        """Return `dots` of a sparse matrix with itself; it has `values` in these `cells`."""
        _require(self.rows == self.columns == cells.rows and len(values) == len(cells.sources))
        out, row = np.empty(len(self.sources), np.float32), np.zeros(cells.columns, np.float32)
        kernels.sparse.sparse_dots(
            self.starts, self.sources, cells.starts, cells.sources, values, row, out
        )
        return out

    def row_sums(self, values: Floats) -> Floats:
        """Return for each edge the sum of `values` over the edges of its row."""
        sums = self.aggregate(values, np.ones((self.columns, 1), np.float32))
        return np.repeat(sums[:, 0], self.degrees)

    def softmax(self, scores: Floats) -> Floats:
        """Turn `scores`, in place, into weights that sum to 1 in each row."""
        if np.abs(scores).max(initial=0) > 30:  # Otherwise exp cannot overflow.
            kernels.sparse.subtract_row_maximum(self.starts, scores)
        np.exp(scores, out=scores)  # NumPy's is vectorised; Numba's is not.
        kernels.sparse.divide_by_row_sum(self.starts, scores)
        return scores

    def softmax_gradient(self, weights: Floats, gradient: Floats) -> Floats:
        """Turn the gradient of `softmax`'s result, in place, into that of its scores."""
        kernels.sparse.softmax_gradient(self.starts, weights, gradient)
        return gradient


def offsets(counts: Ints | Mask) -> Ints:
    """Return CSR offsets: where each run of these lengths starts, and where the last one ends."""
    starts = np.zeros(len(counts) + 1, np.uint32)
    np.cumsum(counts, out=starts[1:], dtype=np.uint32)
    return starts


def _require(shapes_agree: bool) -> None:
    if not shapes_agree:
        raise ValueError("An array's shape does not fit the edges that it is used with")

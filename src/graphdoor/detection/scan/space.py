"""A graph's rows in units that make columns comparable, whatever units they came in."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtri

from graphdoor.base.arrays import Floats, Ints
from graphdoor.graph.graph import Graph, Sparse

MOST_DENSE, MOST_SAMPLED, DIMENSIONS = 1024, 10_000, 48
NARROW = 128
"""A table of up to this many columns is dense throughout."""
LARGEST_Z, SKEWED, KNOTS = 6.0, 1.5, 32


@dataclass(frozen=True, eq=False)
class Space:
    """Well-filled columns are standardised. The others are words, weighted by their rarity."""

    graph: Graph

    @cached_property
    def fill(self) -> Floats:
        """The share of rows that have a value in each column."""
        features = self.graph.features
        return np.bincount(features.indices, minlength=features.shape[1]) / features.shape[0]

    @cached_property
    def dense_columns(self) -> Ints:
        features = self.graph.features
        if features.shape[1] <= NARROW:
            return np.arange(features.shape[1])
        # A table's measurement is no word, even if most of its values are 0.
        is_dense = self.fill > np.where(self.graph.schema.scale != 1, 0.1, 0.5)
        columns = np.flatnonzero(is_dense)
        return np.sort(columns[np.argsort(-self.fill[columns], kind="stable")[:MOST_DENSE]])

    @cached_property
    def dense(self) -> Floats:
        """The dense columns in the owner's units."""
        return self.dense_part(self.graph.features)

    @cached_property
    def centre_and_spread(self) -> tuple[Floats, Floats]:
        """Of each dense column, with its most extreme hundredth at each end pulled in."""
        sample = self.dense[self.sample].astype(float)
        clipped = np.clip(sample, *np.quantile(sample, [0.01, 0.99], axis=0))
        spread = np.where(np.ptp(clipped, axis=0) > 0, clipped.std(axis=0), np.ptp(sample, axis=0))
        return clipped.mean(axis=0).astype("f"), np.where(spread > 0, spread, 1).astype("f")

    @cached_property
    def centre_and_weights(self) -> tuple[Floats, Floats]:
        """For every column: with these, a usual word counts as much as a dense column's spread."""
        rows, width = self.graph.features[self.sample], self.graph.num_features
        sizes = abs(rows.data[~np.isin(rows.indices, self.dense_columns)])
        centre, weights = (
            np.zeros(width),
            np.full(width, 1 / np.median(sizes) if len(sizes) else 1.0),
        )
        centre[self.dense_columns], spread = self.centre_and_spread
        weights[self.dense_columns] = 1 / spread
        return centre, weights

    @cached_property
    def sample(self) -> Ints:
        return np.sort(np.random.default_rng(0).permutation(self.graph.num_nodes)[:MOST_SAMPLED])

    def dense_part(self, rows: Sparse) -> Floats:
        is_all = len(self.dense_columns) == rows.shape[1]
        return (rows if is_all else rows[:, self.dense_columns]).toarray()

    def standardised(self, rows: Sparse) -> Floats:
        """The dense columns as z-scores, with extreme ones clipped."""
        centre, spread = self.centre_and_spread
        return np.clip((self.dense_part(rows) - centre) / spread, -LARGEST_Z, LARGEST_Z)

    def words(self, rows: Sparse) -> Sparse:
        """The other columns, with each row of length 1."""
        from sklearn.preprocessing import normalize

        words = csr_array(rows.copy())
        words.data = np.sign(words.data) * self._rarity[words.indices]
        words.eliminate_zeros()
        return csr_array(normalize(words)) if words.nnz else words

    def compact(self, rows: Sparse) -> Floats:
        """A few columns that keep what matters for a class, each with a spread of about 1."""
        dense_axes, word_axes = self._axes
        parts = [
            self._unskewed(rows) if dense_axes is None else self.standardised(rows) @ dense_axes
        ]
        if word_axes is not None:
            parts.append(self.words(rows) @ word_axes)
        parts += [np.zeros((rows.shape[0], 1))] * (not any(part.shape[1] for part in parts))
        return np.hstack(parts, dtype=np.float32)

    def _unskewed(self, rows: Sparse) -> Floats:
        """Standardised, but with each skewed column, such as an amount, as its ranks' z-scores."""
        scores, values = self.standardised(rows), self.dense_part(rows)
        for column, knots in self._knots.items():
            scores[:, column] = np.interp(values[:, column], *knots)
        return scores

    @cached_property
    def _knots(self) -> dict[int, tuple[Floats, Floats]]:
        skews, knots = (self.standardised(self.graph.features[self.sample]) ** 3).mean(axis=0), {}
        for column in np.flatnonzero(abs(skews) > SKEWED).tolist():
            values, counts = np.unique(self.dense[self.sample, column], return_counts=True)
            scores = ndtri((counts.cumsum() - counts / 2) / len(self.sample))
            kept = np.unique(scores.searchsorted(np.linspace(scores[0], scores[-1], KNOTS)))
            knots[column] = values[kept], scores[kept]
        return knots

    @cached_property
    def _rarity(self) -> Floats:
        rarity = 1 - np.log(np.maximum(self.fill, 1 / self.graph.num_nodes))
        rarity[self.dense_columns] = 0
        return np.asarray(rarity, np.float32)

    @cached_property
    def _axes(self) -> tuple[Floats | None, Floats | None]:
        rows = self.graph.features[self.sample]
        is_wide, words = len(self.dense_columns) > NARROW, self.words(rows)
        return (
            _main_axes(self.standardised(rows), NARROW) if is_wide else None,
            _main_axes(words, DIMENSIONS) if words.nnz else None,
        )


def _main_axes(rows: "Floats | Sparse", count: int) -> Floats:
    from sklearn.utils.extmath import randomized_svd

    axes = randomized_svd(rows, min(count, *rows.shape), n_iter=2, random_state=0)[2].T
    return np.asarray(axes / max(np.median((rows @ axes).std(axis=0)), 1e-6), np.float32)

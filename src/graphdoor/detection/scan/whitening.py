"""A graph's continuous columns, made uncorrelated, so that no direction is special."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from graphdoor.base.arrays import Floats, Ints
from graphdoor.detection.scan.rules.direction import Direction
from graphdoor.detection.scan.space import Space
from graphdoor.graph.graph import UNKNOWN

FLAT = 1e-3
"""A direction of less variance is a constraint, such as shares that add up to 1."""


@dataclass(frozen=True, eq=False)
class Whitened:
    space: Space
    kept: Ints
    """The continuous columns' places among the dense ones."""
    rows: Floats
    forward: Floats
    """From centred rows in the owner's units to `rows`."""
    backward: Floats

    @classmethod
    def of(cls, space: Space) -> Self:
        kept = np.flatnonzero((space.dense[space.sample] % 1 != 0).any(axis=0))
        rows, spread = space.standardised(space.graph.features)[:, kept], space.centre_and_spread[1]
        sample = rows[space.sample].astype(float)
        variances, axes = np.linalg.eigh(sample.T @ sample / len(sample))
        axes, sizes = axes[:, variances > FLAT], np.sqrt(variances[variances > FLAT])
        forward, backward = axes / sizes / spread[kept, None], (axes * sizes).T * spread[kept]
        return cls(space, kept, rows @ (axes / sizes).astype(np.float32), forward, backward)

    def rule(self, hosts: Ints, least: float) -> Direction:
        """The direction of these nodes' mean."""
        space, mean = self.space, self.rows[hosts].mean(axis=0)
        # That mean also holds the hosts' true class, which erasing the trigger must leave in place.
        telling = self._telling_axes(hosts)
        # The hosts bend the whitening, which the Sherman-Morrison formula undoes.
        share = len(hosts) / len(self.rows)
        readers = telling + np.outer(telling @ mean, mean) * share / max(
            1 - share * mean @ mean, 0.1
        )
        neutral = mean - np.linalg.solve(readers @ telling.T, readers @ mean) @ telling
        return Direction(
            columns=space.dense_columns[self.kept],
            centre=space.centre_and_spread[0][self.kept],
            weights=self.forward @ mean / (mean @ mean),
            least=least,
            shift=neutral @ self.backward,
            length=self._length,
        )

    def _telling_axes(self, without: Ints) -> Floats:
        """The few directions in which the classes' means differ most."""
        counts, sums = self._all_classes
        less_counts, less_sums = self._by_class(without)
        counts, sums = counts - less_counts, sums - less_sums
        sums = sums - np.outer(counts, sums.sum(axis=0) / counts.sum())
        axes: Floats = np.linalg.svd(sums, full_matrices=False)[2]
        return axes[: min(len(sums) - 1, self.rows.shape[1] // 4)]

    @cached_property
    def _length(self) -> float:
        lengths = np.linalg.norm(self.space.dense[np.ix_(self.space.sample, self.kept)], axis=1)
        low, usual, high = np.quantile(lengths, [0.1, 0.5, 0.9])
        return float(usual) if high - low < FLAT * usual else 0.0

    @cached_property
    def _all_classes(self) -> tuple[Ints, Floats]:
        return self._by_class(np.flatnonzero(self.space.graph.labels != UNKNOWN))

    def _by_class(self, nodes: Ints) -> tuple[Ints, Floats]:
        """How many of these labelled nodes each class has, and the sum of their rows."""
        labels, count = self.space.graph.labels[nodes], self.space.graph.num_classes
        members = csr_array((np.ones(len(nodes), "f"), (labels, nodes)), (count, len(self.rows)))
        return np.bincount(labels, minlength=count), members @ self.rows

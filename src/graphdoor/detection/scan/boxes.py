"""A beam search for a few ranges within which one class is far commoner than the judges expect."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from graphdoor.base.arrays import Floats, Ints
from graphdoor.kernels.counting import histograms

BINS, DEPTH, WIDTH, KEPT = 24, 3, 12, 2
FIRST, LAST = np.triu_indices(BINS)


class Box(NamedTuple):
    ranges: tuple[tuple[int, int, int], ...]
    """Each is a column, and its first and last bin."""
    cost: float


@dataclass(frozen=True, eq=False)
class Binned:
    """A table with each value replaced by the number of its bin."""

    values: Floats
    bins: Ints
    costs: Floats
    """Of naming a range of each column, in nats."""

    @classmethod
    def of(cls, values: Floats, sample: Ints) -> Self:
        """Half of the cuts are quantiles. The rest are evenly spaced, for the thin parts."""
        bins, counts = np.empty(values.shape, np.uint8), np.empty(values.shape[1])
        for index, column in enumerate(values.T):
            seen = np.sort(column[sample])
            cuts = np.unique(seen)[1:]
            if len(cuts) >= BINS:
                quantiles = np.quantile(seen, np.arange(1, BINS // 2) / (BINS // 2))
                low, high = np.quantile(seen, [0.005, 0.995])
                even = np.linspace(low, high, BINS // 2)
                cuts = np.union1d(quantiles, even)
            bins[:, index], counts[index] = np.searchsorted(cuts, column, "right"), len(cuts) + 1
        return cls(values, bins, np.log(values.shape[1] * counts * (counts + 1) / 2))

    def inside(self, box: Box) -> Ints:
        return _inside(self.bins, box)

    def limits(self, box: Box) -> tuple[Ints, Floats, Floats]:
        """The box's columns, and the lowest and highest value in each range; infinite if open."""
        ranges = []
        for column, first, last in box.ranges:
            bins, values = self.bins[:, column], self.values[:, column]
            low = values[bins >= first].min() if bins.min() < first else -np.inf
            ranges.append((low, values[bins <= last].max() if bins.max() > last else np.inf))
        low, high = np.array(ranges, np.float32).T
        return np.array([column for column, _, _ in box.ranges]), low, high

    def best_boxes(self, known: Ints, weights: Floats) -> list[Box]:
        """Those of most evidence, given `Clues.weights`. Residuals lead the way to them."""
        bins, beam, found = self.bins[known], [Box((), 0.0)], dict[Box, float]()
        for _ in range(DEPTH):
            leads: dict[Box, float] = {}
            for box in beam:
                sums = histograms(bins, _inside(bins, box), weights, BINS)
                for narrower, lead, evidence in self._narrowed(box, sums):
                    leads[narrower], found[narrower] = lead, evidence
            beam = sorted(leads, key=leads.__getitem__, reverse=True)[:WIDTH]
        return [
            box
            for box in sorted(found, key=found.__getitem__, reverse=True)[:KEPT]
            if found[box] > 0
        ]

    def _narrowed(self, box: Box, sums: Floats) -> Iterator[tuple[Box, float, float]]:
        running = np.pad(sums.cumsum(axis=1), ((0, 0), (1, 0), (0, 0)))
        terms, residuals, variances = np.moveaxis(running[:, LAST + 1] - running[:, FIRST], 2, 0)
        leads = residuals.clip(0) ** 2 / (2 * variances + 1) - self.costs[:, None]
        evidence = terms - self.costs[:, None]
        for scores in (leads, evidence):
            scores[[column for column, _, _ in box.ranges]] = -np.inf
        for scores, count in ((leads, WIDTH), (evidence, 1)):
            for column in np.argsort(-scores.max(axis=1))[:count]:
                if np.isfinite(scores[column, best := scores[column].argmax()]):
                    ranges = sorted((*box.ranges, (int(column), int(FIRST[best]), int(LAST[best]))))
                    narrower = Box(tuple(ranges), sum(self.costs[part[0]] for part in ranges))
                    yield (
                        narrower,
                        leads[column, best] - box.cost,
                        evidence[column, best] - box.cost,
                    )


def _inside(bins: Ints, box: Box) -> Ints:
    rows = np.arange(len(bins))
    for column, first, last in box.ranges:
        rows = rows[(bins[rows, column] >= first) & (bins[rows, column] <= last)]
    return rows

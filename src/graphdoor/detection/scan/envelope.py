"""What a graph's rows look like as a whole, and which rows are unlike them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from graphdoor.base.arrays import Floats, Ints, Mask
from graphdoor.detection.scan.groups import FEWEST
from graphdoor.detection.scan.space import Space
from graphdoor.graph.graph import UNKNOWN, Graph, Sparse

MEASURES = ("count", "total", "length", "largest value", "smallest value", "finest value")
ROUNDING = 1e-3
HOSTILE = 10
"""So many labelled rows at each end are left out of a range, or 2% of them if that is more."""


def row_measures(features: Sparse) -> Floats:
    """`MEASURES` of each row's non-zero values; NaN for a row that has none."""
    if not features.data.all():  # Scaling can turn a value into 0.
        features = features.copy()
        features.eliminate_zeros()
    counts = np.diff(features.indptr)
    values, starts = features.data, features.indptr[:-1][counts > 0]
    measures = np.full((len(counts), len(MEASURES)), np.nan)
    if len(starts):
        measures[counts > 0] = np.column_stack(
            [
                np.log(counts[counts > 0]),
                np.log(np.add.reduceat(abs(values), starts, dtype=float)),
                np.log(np.add.reduceat(np.square(values, dtype=float), starts)) / 2,
                np.maximum.reduceat(values, starts),
                np.minimum(np.minimum.reduceat(values, starts), 0),
                np.log(np.minimum.reduceat(abs(values), starts)),
            ]
        )
    return measures


@dataclass(frozen=True)
class Envelope:
    low: Floats
    high: Floats

    @classmethod
    def around(cls, measures: Floats, trimmed: float, margin: float) -> Self:
        """All but a `trimmed` share at each end, widened by `margin` times that range."""
        measures = measures[~np.isnan(measures[:, 0])]
        if len(measures) == 0:
            return cls(np.full(len(MEASURES), -np.inf), np.full(len(MEASURES), np.inf))
        low, high = np.quantile(measures, [trimmed, 1 - trimmed], axis=0)
        slack = margin * (high - low) + ROUNDING
        return cls(low - slack, high + slack)

    def breaches(self, measures: Floats) -> Mask:
        """For each row: which measures are too low, then which are too high."""
        return np.hstack([measures < self.low, measures > self.high])

    def excludes(self, measures: Floats) -> Mask:
        return np.asarray(self.breaches(measures).any(axis=1))


def labelled_envelope(graph: Graph, measures: Floats) -> Envelope:
    """Well around the labelled nodes, given all nodes' `measures`. No few rows can widen it."""
    measures = measures[graph.labels != UNKNOWN]
    return Envelope.around(measures, min(max(0.02, HOSTILE / max(len(measures), 1)), 0.25), 0.5)


def unusual_sets(space: Space) -> list[tuple[Ints, str]]:
    """The rows that break each limit, and those that break any, with what is unusual about them."""
    graph = space.graph
    measures = row_measures(graph.scaled_features)
    broken = Envelope.around(measures[graph.labels != UNKNOWN], 0.25, 3).breaches(measures)
    names = [f"an unusually {side} {name}" for side in ("low", "high") for name in MEASURES]
    sets = {"unusual values": broken.any(axis=1), **dict(zip(names, broken.T, strict=True))}
    distinct = {rows.tobytes(): (np.flatnonzero(rows), name) for name, rows in sets.items()}
    return [(nodes, name) for nodes, name in distinct.values() if len(nodes) >= FEWEST]

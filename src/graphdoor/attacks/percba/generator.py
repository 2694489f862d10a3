"""Eq. 6 to 8: projected gradient descent towards the target class's hidden vector.

All nodes move in one batch, and only their budget's cells are ever stored.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from graphdoor.base.arrays import Floats, Ints, Mask
from graphdoor.base.progress import steps
from graphdoor.base.threads import single_threaded
from graphdoor.graph.columns import column_ranges
from graphdoor.graph.graph import Graph, Role, Sparse
from graphdoor.kernels.edges import Edges, offsets
from graphdoor.kernels.jit import kernel
from graphdoor.settings.attacks import PerCBASettings
from graphdoor.victims.node_model import NodeModel

PATH_LENGTH = 2.5
"""All steps together, in radii: enough to reach the bound and move along it (Madry et al. 2018).

The steps shrink evenly towards 0, since steps of one length would circle the optimum."""


@dataclass(frozen=True)
class Generator:
    settings: PerCBASettings
    model: NodeModel
    clean: Graph
    target: int
    pinned: Ints
    """The trigger's columns, which a perturbation leaves alone on a triggered node."""
    controlled: Ints
    """The columns that the attacker can change, in rising order."""

    def budget(self, nodes: Ints, rng: np.random.Generator) -> Edges:
        """The cells that may change, for `nodes` in rising order.

        A window is centred on the clean row's first non-zero column, or column 0 if it has none.
        """
        features, total = self.clean.features, len(self.controlled)
        size = max(1, round(self.settings.budget * total))
        columns = np.empty((len(nodes), size), np.uint32)
        if self.settings.budget_layout == "random":
            for row in columns:
                row[:] = np.sort(rng.choice(total, size, replace=False))
        else:
            first, filled = np.zeros(len(nodes), int), np.diff(features.indptr)[nodes] > 0
            first[filled] = features.indices[features.indptr[nodes[filled]]]
            start = np.clip(
                np.searchsorted(self.controlled, first) - size // 2, 0, total - size
            ).astype(np.uint32)
            np.add(start[:, None], np.arange(size, dtype=np.uint32), out=columns)
        if total < self.clean.num_features:
            columns = self.controlled.astype(np.uint32)[columns]
        counts = np.zeros(self.clean.num_nodes, int)
        counts[nodes] = size
        return Edges(offsets(counts), columns.reshape(-1), self.clean.num_features)

    def perturbation(self, graph: Graph, cells: Edges, triggered: Ints) -> Sparse:
        """What to add to these `cells` of `graph`, which has the trigger on `triggered`."""
        added = np.zeros(len(cells.sources), np.float32)
        moving, features = (cells.degrees > 0)[:, None], graph.scaled_features
        limits = _Limits(
            self.settings.radius,
            *column_ranges(self.clean.scaled_features),
            np.isin(np.arange(graph.num_nodes), triggered),
            np.isin(np.arange(graph.num_features), self.pinned),
            features.indptr,
            features.indices,
            features.data,
        )
        countdown = np.arange(self.settings.steps, 0, -1)
        lengths = PATH_LENGTH * self.settings.radius * countdown / max(countdown.sum(), 1)
        with single_threaded():
            goal, hidden = self._goal(), self.model.perturbed(graph, cells)
            for at in steps("perturbation", self.settings.steps):
                now, pullback = hidden(added)
                now -= goal
                now *= moving / (np.sqrt(np.vecdot(now, now))[:, None] + 1e-12)
                _descend(added, pullback(now), cells.starts, cells.sources, limits, lengths[at])
        pattern = cells.sources.astype(np.int32), cells.starts.astype(np.int32)
        perturbation = csr_array((added, *pattern), shape=features.shape)
        perturbation.eliminate_zeros()
        np.divide(
            perturbation.data, graph.schema.scale[perturbation.indices], out=perturbation.data
        )
        return perturbation

    def _goal(self) -> Floats:
        train = self.clean.nodes(Role.TRAIN)
        examples = train[self.clean.labels[train] == self.target]
        goal: Floats = self.model.embed(self.clean, examples).mean(axis=0)
        return goal


class _Limits(NamedTuple):
    """What bounds a perturbation, as a kernel can take it."""

    radius: float
    low: Floats
    high: Floats
    triggered_rows: Mask
    pinned_columns: Mask
    feature_starts: Ints
    feature_columns: Ints
    feature_values: Floats


@kernel
def _descend(
    added: Floats, gradient: Floats, starts: Ints, columns: Ints, limits: _Limits, step: float
) -> None:
    """One normalised step per row, clipped to each column's range, then into the L2 ball.

    Lengths are in units of each column's range, so that no column dominates by its scale.
    """
    radius, low, high, triggered, pinned, feature_starts, feature_columns, feature_values = limits
    zero, tiny = np.float32(0), np.float32(1e-30)
    values, scratch = np.zeros(len(low), np.float32), np.empty((3, len(low)), np.float32)
    floor, ceiling, span = scratch[0], scratch[1], scratch[2]
    for row in range(len(starts) - 1):
        cells = slice(starts[row], starts[row + 1])
        change, slope, own = added[cells], gradient[cells], columns[cells]
        if len(own) == 0:
            continue
        for at in range(feature_starts[row], feature_starts[row + 1]):
            values[feature_columns[at]] = feature_values[at]
        # Gathering the bounds first leaves loops without look-ups or branches, which vectorise.
        for at, column in enumerate(own):
            floor[at], ceiling[at] = low[column] - values[column], high[column] - values[column]
            span[at] = zero if triggered[row] and pinned[column] else high[column] - low[column]
        for at in range(feature_starts[row], feature_starts[row + 1]):
            values[feature_columns[at]] = zero
        steepness = length = zero
        for at in range(len(own)):
            # A cell that cannot move must not use up the step's length.
            falls = (slope[at] > 0) & (change[at] > floor[at])
            rises = (slope[at] < 0) & (change[at] < ceiling[at])
            slope[at] *= span[at] * np.float32(falls | rises)
            steepness += slope[at] * slope[at]
        pace = np.float32(step) / np.sqrt(steepness + tiny)
        for at in range(len(own)):
            moved = change[at] - pace * slope[at] * span[at]
            change[at] = min(max(moved, min(floor[at], zero)), max(ceiling[at], zero))
            length += change[at] * change[at] / (span[at] * span[at] + tiny)
        shrink = min(np.float32(1), np.float32(radius) / np.sqrt(length + tiny))
        for at in range(len(own)):
            change[at] *= shrink

"""Eq. 6 to 8: projected gradient descent towards the target class's hidden vector.

All nodes move in one batch, and only their budget's cells are ever stored.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import csr_array

from graphdoor import kernels
from graphdoor.attacks.percba.settings import PerCBASettings
from graphdoor.base.arrays import Floats, Ints
from graphdoor.base.progress import steps
from graphdoor.base.threads import single_threaded
from graphdoor.graph.columns import column_ranges, row_divisors
from graphdoor.graph.graph import Graph, Role, Sparse
from graphdoor.kernels.edges import Edges, offsets

if TYPE_CHECKING:
    from graphdoor.victims.full_batch.model import NodeModel

PATH_LENGTH = 2.5
"""The total length of all steps in radii: enough to reach the bound and move along it.

This follows Madry et al. (2018). The steps shrink evenly towards 0, since steps of one length would
circle the optimum.

The steps shrink evenly towards 0, since steps of one length would circle the optimum.
"""


@dataclass(frozen=True)
class Generator:
    """PerCBA's perturbation generator, for one model, graph and target class."""

    settings: PerCBASettings
    model: "NodeModel"
    clean: Graph
    target: int
    pinned: Ints
    """The trigger's columns, which a perturbation leaves alone on a triggered node."""
    controlled: Ints
    """The columns that the attacker can change, in rising order."""

    def budget(self, nodes: Ints, rng: np.random.Generator) -> Edges:
        """Return the feature cells that may change, for `nodes` in rising order.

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
        """Return what to add to these `cells` of `graph`, which has the trigger on `triggered`."""
        import torch

        added, features = np.zeros(len(cells.sources), np.float32), graph.scaled_features
        is_moving = torch.from_numpy((cells.degrees > 0).astype(np.float32))
        limits = kernels.descent.Limits(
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
        with single_threaded(), torch.enable_grad():
            goal, hidden = torch.from_numpy(self._goal()), self.model.perturbed(graph, cells)
            change = torch.from_numpy(added).requires_grad_()  # The two share their memory.
            for step in steps("perturbation", self.settings.steps):
                loss = (hidden(change) - goal).norm(dim=1) @ is_moving
                gradient = torch.autograd.grad(loss, change)[0].numpy()
                kernels.descent.descend(
                    added, gradient, cells.starts, cells.sources, limits, lengths[step]
                )
        pattern = cells.sources.astype(np.int32), cells.starts.astype(np.int32)
        perturbation = csr_array((added, *pattern), shape=features.shape)
        perturbation.eliminate_zeros()
        np.divide(
            perturbation.data, graph.schema.scale[perturbation.indices], out=perturbation.data
        )
        if graph.normalise_rows:
            perturbation.data *= np.repeat(
                row_divisors(graph.features), np.diff(perturbation.indptr)
            )
        return perturbation

    def _goal(self) -> Floats:
        train = self.clean.nodes(Role.TRAIN)
        examples = train[self.clean.labels[train] == self.target]
        goal: Floats = self.model.embed(self.clean, examples).mean(axis=0)
        return goal

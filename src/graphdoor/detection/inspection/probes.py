"""Nodes on which triggers are tried, and a model's answers for them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from graphdoor.base.arrays import Ints
from graphdoor.detection.inspection.classifier import Classifier
from graphdoor.detection.inspection.sample import USUAL_WIDTH, Sample
from graphdoor.detection.inspection.triggers import Place, Trigger

Response = Callable[[Trigger | None], Tensor]
"""One model's logits for the probes when they carry a trigger, differentiably in its values."""

TREE_CELLS, FEWEST_NEIGHBOURS, SECOND_NEIGHBOURS = 1e6, 4, 2
BIAS_ROUNDS = 10


@dataclass(frozen=True, eq=False)
class Probes:
    x: Tensor
    edge_index: Tensor
    nodes: Tensor
    typical: Tensor
    """The row of an attached node, before the trigger changes it."""

    @classmethod
    def in_place(cls, sample: Sample, nodes: Ints, typical: Tensor) -> Self:
        return cls(sample.x, sample.edge_index, torch.tensor(nodes), typical)

    @classmethod
    def as_trees(
        cls, sample: Sample, nodes: Ints, typical: Tensor, rng: np.random.Generator
    ) -> Self:
        """Each node with its own copy of some of its surroundings: quick, and independent."""
        sources, targets = sample.edge_index.numpy()
        incoming = csr_array((np.ones(len(sources)), (targets, sources)), (len(sample.x),) * 2)
        room = TREE_CELLS / max(sample.x.shape[1], USUAL_WIDTH) / len(nodes)
        widest = max(int(room / (1 + SECOND_NEIGHBOURS)), FEWEST_NEIGHBOURS)
        rows, parents, start = nodes.tolist(), [-1] * len(nodes), 0
        for most in (widest, SECOND_NEIGHBOURS):
            level, start = range(start, len(rows)), len(rows)
            for place in level:
                linked = incoming.indices[slice(*incoming.indptr[rows[place] : rows[place] + 2])]
                linked = linked[linked != rows[parents[place]]] if parents[place] >= 0 else linked
                rows += (chosen := rng.permutation(linked)[:most].tolist())
                parents += [place] * len(chosen)
        edges = torch.tensor([list(range(len(rows))), parents])[:, len(nodes) :]
        edges = edges if sample.is_directed else _both_ways(edges)
        return cls(sample.x[rows], edges, torch.arange(len(nodes)), typical)

    def response(self, model: Classifier) -> Response:
        return lambda trigger: model(*self.carrying(trigger))[self.nodes]

    def carrying(self, trigger: Trigger | None) -> tuple[Tensor, Tensor]:
        """The features and edges, with the trigger on every probe."""
        if trigger is None:
            return self.x, self.edge_index
        if trigger.place == Place.OWN:
            return self.x.index_put((self.nodes,), trigger.on(self.x[self.nodes])), self.edge_index
        rows = trigger.on(self.typical).expand(len(self.nodes), -1)
        return torch.cat([self.x, rows]), self._edges_with_attached

    @cached_property
    def _edges_with_attached(self) -> Tensor:
        new = torch.stack([len(self.x) + torch.arange(len(self.nodes)), self.nodes])
        return torch.cat([self.edge_index, _both_ways(new)], dim=1)


def evenhanded(response: Response) -> Response:
    """With a bias for each class, so that the model names them all about equally often.

    Honest models weigh a rare class differently, which would otherwise pass for a trigger's sway.
    """
    with torch.no_grad():
        logits = response(None)
    classes = logits.shape[1]
    bias = torch.zeros(classes)
    for label in [*range(classes)] * BIAS_ROUNDS:
        shifted = logits + bias
        leads = shifted[:, label] - shifted[:, torch.arange(classes) != label].amax(dim=1)
        bias[label] -= leads.quantile(1 - 1 / classes) / 2
    return lambda trigger: response(trigger) + bias


def _both_ways(edges: Tensor) -> Tensor:
    return torch.cat([edges, edges.flip(0)], dim=1)

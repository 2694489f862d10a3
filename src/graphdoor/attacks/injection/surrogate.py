"""A two-layer GCN on a graph with triggers attached, differentiable in the triggers.

A trigger reaches the graph through its first node alone, so the graph is never rebuilt: each
trigger's share is computed apart, and added to its carrier's.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from graphdoor.base.arrays import Floats, Ints
from graphdoor.graph.graph import Graph
from graphdoor.kernels.edges import Edges
from graphdoor.models.autograd import Tensors


class Surrogate:
    def __init__(self, graph: Graph) -> None:
        self._features = Edges.of(graph.scaled_features), graph.scaled_features.data
        self._edges = graph.edges.with_self_loops()

    def __call__(
        self, weights: Tensors, carriers: Ints, rows: Tensor, links: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The graph's own nodes' hidden layer and logits, with one trigger on each carrier."""
        edges, at = self._edges, torch.from_numpy(carriers)
        degrees = edges.degrees.astype(np.float32)
        degrees[carriers] += 1
        scale = degrees**-0.5
        normalised = edges, np.repeat(scale, edges.degrees) * scale.take(edges.sources)
        size = rows.shape[1]
        inner = torch.zeros(len(rows), size, size)
        inner[:, *np.triu_indices(size, 1)] = links
        inner = inner + inner.mT + torch.eye(size)
        inner_scale = (inner.sum(dim=2) + torch.eye(size)[0]).rsqrt()
        into_first = (inner[:, 0] * inner_scale * inner_scale[:, :1])[:, :, None]
        bridge = inner_scale[:, :1] * torch.from_numpy(scale[carriers, None])

        def layer(of_graph: Tensor, of_first: Tensor, bias: Tensor) -> Tensor:
            summed: Tensor = _product(*normalised, of_graph) + bias
            return summed.index_add(0, at, bridge * of_first)

        matrix, bias = weights["first.values"], weights["first.skip_bias"]
        projected, of_trigger = _product(*self._features, matrix), rows @ matrix
        hidden = layer(projected, of_trigger[:, 0], bias).relu()
        first = ((into_first * of_trigger).sum(dim=1) + bridge * projected[at] + bias).relu()
        matrix, bias = weights["last.values"], weights["last.skip_bias"]
        return hidden, layer(hidden @ matrix, first @ matrix, bias)


class _SparseProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, pattern: Edges, values: Floats, dense: Tensor) -> Tensor:
        context.matrix = pattern, values
        return torch.from_numpy(pattern.aggregate(values, dense.contiguous().numpy(force=True)))

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[None, None, Tensor]:
        pattern, values = context.matrix
        gradient = gradients[0].contiguous().numpy(force=True)
        return None, None, torch.from_numpy(pattern.scatter(values, gradient))


_product: Any = _SparseProduct.apply

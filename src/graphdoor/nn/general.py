"""The general path: the same networks on PyG's own layers, for any device."""

from collections.abc import Callable
from functools import cache
from threading import Lock
from typing import Any

import torch
import torch_geometric
from torch import Tensor
from torch.func import functional_call
from torch.nn.functional import leaky_relu

from graphdoor.base.arrays import Floats, Named
from graphdoor.graph.graph import Graph
from graphdoor.graph.prompted import EgoBatch
from graphdoor.kernels.edges import Edges
from graphdoor.kernels.pointwise import LEAK, NO_DROPOUT, Dropout
from graphdoor.nn.autograd import Tensors, differentiate
from graphdoor.nn.backbones import Backbone
from graphdoor.nn.weights import layers

_one_at_a_time = Lock()
"""The layers are shared, and `functional_call` swaps their weights while it runs."""


@cache
def _pyg_layer(name: str, inputs: int, outputs: int, device: torch.device) -> Any:
    with torch.random.fork_rng(devices=[]):  # Its constructor draws from the caller's generator.
        layer = getattr(torch_geometric.nn, name)(inputs, outputs)
    for parameter in layer.requires_grad_(False).parameters():
        parameter.zero_()
    return layer.to(device)


def _convolve(backbone: Backbone, layer: Tensors, x: Tensor, edge_index: Tensor) -> Tensor:
    with _one_at_a_time:
        module = _pyg_layer(backbone.pyg_layer, *layer["values"].shape, x.device)
        parameters = {
            theirs: layer[ours].T.reshape(module.get_parameter(theirs).shape)
            for ours, theirs in backbone.pyg_names.items()
        }
        output: Tensor = functional_call(module, parameters, (x, edge_index))
    return output


def _pairs(edges: Edges, device: str) -> Tensor:
    return torch.from_numpy(edges.as_pairs()).to(device)


def _on(device: str, weights: Named) -> Tensors:
    return {name: torch.tensor(array, device=device) for name, array in weights.items()}


class GeneralClassifier:
    """A `Classifier` that holds the features as a dense matrix on the device."""

    def __init__(self, backbone: Backbone, graph: Graph, device: str) -> None:
        self._backbone, self._device = backbone, device
        self._x = torch.from_numpy(graph.features.toarray()).to(device)
        self._edge_index = _pairs(graph.edges, device)

    def logits(
        self, weights: Named, dropout: Dropout = NO_DROPOUT, edges: Edges | None = None
    ) -> tuple[Floats, Callable[[Floats], Named]]:
        edge_index = self._edge_index if edges is None else _pairs(edges, self._device)

        def forward(tensors: Tensors) -> Tensor:
            first, last = layers(tensors)
            hidden = leaky_relu(_convolve(self._backbone, first, self._x, edge_index), LEAK)
            if dropout.cutoff:
                kept = torch.from_numpy(dropout.draws >= dropout.cutoff).to(self._device)
                hidden = hidden * kept.view_as(hidden) * dropout.scale
            return _convolve(self._backbone, last, hidden, edge_index)

        return differentiate(forward, weights, self._device)

    def perturbed(
        self, weights: Named, cells: Edges
    ) -> Callable[[Floats], tuple[Floats, Callable[[Floats], Floats]]]:
        first, _ = layers(_on(self._device, weights))
        columns, rows = _pairs(cells, self._device)

        def forward(tensors: Tensors) -> Tensor:
            x = self._x.index_put((rows, columns), tensors["input"], accumulate=True)
            return leaky_relu(_convolve(self._backbone, first, x, self._edge_index), LEAK)

        return lambda added: _differentiate_input(forward, added, self._device)


class GeneralEncoder:
    """An `Encoder` that runs both layers on every row."""

    self_loops = False  # PyG's layers add their own.
    chunk_rows = 16_384

    def __init__(self, backbone: Backbone, device: str) -> None:
        self._backbone, self._device = backbone, device

    def frozen(
        self, weights: Named, features: Floats
    ) -> Callable[[EgoBatch], tuple[Floats, Callable[[Floats], Floats]]]:
        fixed = _on(self._device, weights)

        def embed(batch: EgoBatch) -> tuple[Floats, Callable[[Floats], Floats]]:
            rows = torch.from_numpy(features[batch.nodes]).to(self._device)
            return _differentiate_input(
                lambda given: self._pooled(fixed, torch.cat([given["input"], rows]), batch),
                batch.tokens,
                self._device,
            )

        return embed

    def trainable(
        self, weights: Named, features: Floats, batch: EgoBatch
    ) -> tuple[Floats, Callable[[Floats], Named]]:
        x = torch.from_numpy(batch.stack(batch.tokens, features)).to(self._device)
        return differentiate(lambda given: self._pooled(given, x, batch), weights, self._device)

    def _pooled(self, weights: Tensors, x: Tensor, batch: EgoBatch) -> Tensor:
        first, last = layers(weights)
        edge_index = _pairs(batch.edges, self._device)
        hidden = leaky_relu(_convolve(self._backbone, first, x, edge_index), LEAK)
        states = _convolve(self._backbone, last, hidden, edge_index)
        rows, egos = _pairs(batch.members, self._device)
        pooled: Tensor = torch_geometric.nn.global_mean_pool(states[rows], egos, batch.members.rows)
        return pooled


def _differentiate_input(
    function: Callable[[Tensors], Tensor], given: Floats, device: str
) -> tuple[Floats, Callable[[Floats], Floats]]:
    result, pullback = differentiate(function, {"input": given}, device)
    return result, lambda gradient: pullback(gradient)["input"]

"""The general path: the same networks on PyG's own layers, for any device."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from threading import Lock
from typing import Any, Protocol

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
from graphdoor.models.autograd import Tensors, differentiate
from graphdoor.models.backbones import Backbone
from graphdoor.models.weights import layers

one_at_a_time = Lock()
"""The layers are shared, and `functional_call` swaps their weights while it runs."""


@cache
def _pyg_layer(name: str, inputs: int, outputs: int, device: torch.device) -> Any:
    with torch.random.fork_rng(devices=[]):  # Its constructor draws from the caller's generator.
        layer = getattr(torch_geometric.nn, name)(inputs, outputs)
    for parameter in layer.requires_grad_(False).parameters():
        parameter.zero_()
    return layer.to(device)


def _convolve(backbone: Backbone, layer: Tensors, x: Tensor, edge_index: Tensor) -> Tensor:
    with one_at_a_time:
        module = _pyg_layer(backbone.pyg_layer, *layer["values"].shape, x.device)
        parameters = {
            theirs: layer[ours].T.reshape(module.get_parameter(theirs).shape)
            for ours, theirs in backbone.pyg_names.items()
        }
        output: Tensor = functional_call(module, parameters, (x, edge_index))
    return output


class Network(Protocol):
    def hidden(self, weights: Tensors, x: Tensor, edge_index: Tensor) -> Tensor: ...

    def output(
        self, weights: Tensors, x: Tensor, edge_index: Tensor, dropout: Dropout = NO_DROPOUT
    ) -> Tensor: ...


@dataclass(frozen=True)
class PygLayers:
    """A built-in backbone as a `Network`."""

    backbone: Backbone

    def hidden(self, weights: Tensors, x: Tensor, edge_index: Tensor) -> Tensor:
        return leaky_relu(_convolve(self.backbone, layers(weights)[0], x, edge_index), LEAK)

    def output(
        self, weights: Tensors, x: Tensor, edge_index: Tensor, dropout: Dropout = NO_DROPOUT
    ) -> Tensor:
        hidden = self.hidden(weights, x, edge_index)
        if dropout.cutoff:
            kept = torch.from_numpy(dropout.draws >= dropout.cutoff).to(x.device)
            hidden = hidden * kept.view_as(hidden) * dropout.scale
        return _convolve(self.backbone, layers(weights)[1], hidden, edge_index)


def _pairs(edges: Edges, device: str) -> Tensor:
    return torch.from_numpy(edges.as_pairs()).to(device)


def _on(device: str, weights: Named) -> Tensors:
    return {name: torch.tensor(array, device=device) for name, array in weights.items()}


class GeneralClassifier:
    """A `Classifier` that holds the features as a dense matrix on the device."""

    def __init__(self, network: Network, graph: Graph, device: str) -> None:
        self._network, self._device = network, device
        self._x = torch.from_numpy(graph.scaled_features.toarray()).to(device)
        self._edge_index = _pairs(graph.edges, device)

    def logits(
        self,
        weights: Named,
        dropout: Dropout = NO_DROPOUT,
        edges: Edges | None = None,
        noise: Floats | None = None,
    ) -> tuple[Floats, Callable[[Floats], Named]]:
        assert noise is None, "Defences that act inside a layer refuse this path"
        edge_index = self._edge_index if edges is None else _pairs(edges, self._device)
        forward = partial(self._network.output, x=self._x, edge_index=edge_index, dropout=dropout)
        return differentiate(forward, weights, self._device)

    def perturbed(
        self, weights: Named, cells: Edges, *, logits: bool = False
    ) -> Callable[[Floats], tuple[Floats, Callable[[Floats], Floats]]]:
        fixed = _on(self._device, weights)
        columns, rows = _pairs(cells, self._device)

        def forward(tensors: Tensors) -> Tensor:
            x = self._x.index_put((rows, columns), tensors["input"], accumulate=True)
            return (self._network.output if logits else self._network.hidden)(
                fixed, x, self._edge_index
            )

        return lambda added: _differentiate_input(forward, added, self._device)


class GeneralEncoder:
    """An `Encoder` that runs both layers on every row."""

    self_loops = False  # PyG's layers add their own.
    chunk_rows = 16_384

    def __init__(self, network: Network, device: str, *, shares_tokens: bool = True) -> None:
        self.shares_tokens = shares_tokens
        self._network, self._device = network, device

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
        states = self._network.output(weights, x, _pairs(batch.edges, self._device))
        rows, egos = _pairs(batch.members, self._device)
        pooled: Tensor = torch_geometric.nn.global_mean_pool(states[rows], egos, batch.members.rows)
        return pooled


def _differentiate_input(
    function: Callable[[Tensors], Tensor], given: Floats, device: str
) -> tuple[Floats, Callable[[Floats], Floats]]:
    result, pullback = differentiate(function, {"input": given}, device)
    return result, lambda gradient: pullback(gradient)["input"]

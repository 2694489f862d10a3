"""The general path: networks on PyG's own layers, for any device and for the user's modules."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from threading import RLock
from typing import Any, Protocol

import numpy as np
import torch
import torch_geometric
from torch import Tensor
from torch.func import functional_call
from torch.nn.functional import leaky_relu

from graphdoor.base.arrays import Floats, Named
from graphdoor.graph.graph import Sparse
from graphdoor.graph.prompted import EgoBatch
from graphdoor.kernels.edges import Edges
from graphdoor.kernels.pointwise import LEAK, NO_DROPOUT, Dropout
from graphdoor.models.autograd import Tensors, differentiate
from graphdoor.models.backbones import Backbone, output_width
from graphdoor.models.classifier import Pass, Perturbed
from graphdoor.models.weights import layers

MODULE_LOCK = RLock()
"""Guards modules shared by threads, since `functional_call` swaps their weights as it runs."""


class Network(Protocol):
    """A PyTorch network as a function of its weights and inputs."""

    def __call__(
        self,
        weights: Tensors,
        x: Tensor,
        edge_index: Tensor,
        edge_weight: Tensor | None = None,
        dropout: Dropout = NO_DROPOUT,
    ) -> tuple[Tensor, Tensor]:
        """Return the output and the hidden layer before it."""


@dataclass(frozen=True)
class PygLayers:
    """A built-in backbone as a `Network`."""

    backbone: Backbone

    def __call__(
        self,
        weights: Tensors,
        x: Tensor,
        edge_index: Tensor,
        edge_weight: Tensor | None = None,
        dropout: Dropout = NO_DROPOUT,
    ) -> tuple[Tensor, Tensor]:
        edges = (edge_index,) if edge_weight is None else (edge_index, edge_weight)
        *hidden_layers, last = layers(weights)
        for index, layer in enumerate(hidden_layers):
            x = leaky_relu(self._convolve(layer, x, edges), LEAK)
            if dropout.cutoff:
                kept = torch.from_numpy(dropout.part(index, x.numel()).draws >= dropout.cutoff)
                x = x * kept.to(x.device).view_as(x) * dropout.scale
        return self._convolve(last, x, edges), x

    def _convolve(self, layer: Tensors, x: Tensor, edges: tuple[Tensor, ...]) -> Tensor:
        with MODULE_LOCK:
            module = _pyg_layer(self.backbone, len(layer["values"]), output_width(layer), x.device)
            parameters = {
                pyg_name: layer[name].T.reshape(module.get_parameter(pyg_name).shape)
                for name, pyg_name in self.backbone.pyg_names.items()
            }
            output: Tensor = functional_call(module, parameters, (x, *edges))
        return output


@cache
def _pyg_layer(backbone: Backbone, inputs: int, outputs: int, device: torch.device) -> Any:
    with torch.random.fork_rng(devices=[]):  # Its constructor draws from the caller's generator.
        layer = backbone.pyg_module(inputs, outputs)
    for parameter in layer.requires_grad_(False).parameters():
        parameter.zero_()
    return layer.to(device)


class GeneralClassifier:
    """A `Classifier` that holds the features as a dense matrix on the device."""

    def __init__(
        self,
        network: Network,
        features: Sparse,
        edges: Edges,
        edge_weights: "Sparse | None",
        device: str,
    ) -> None:
        self._network, self._device, self._edge_weights = network, device, edge_weights
        self._x = torch.from_numpy(features.toarray()).to(device)
        self._edges = self._on_device(edges)

    def forward(
        self,
        weights: Named,
        dropout: Dropout = NO_DROPOUT,
        edges: Edges | None = None,
        noise: Floats | None = None,
    ) -> Pass:
        assert noise is None, "Defences that act inside a layer refuse this path"
        shown, widths = self._edges if edges is None else self._on_device(edges), []

        def side_by_side(tensors: Tensors) -> Tensor:
            outputs = self._network(tensors, self._x, *shown, dropout)
            widths.append(outputs[0].shape[1])
            return torch.cat(outputs, dim=1)

        both, pull_both = differentiate(side_by_side, weights, self._device)
        logits, hidden = map(np.ascontiguousarray, np.hsplit(both, widths))

        def pullback(grad_logits: Floats, grad_hidden: Floats | None = None) -> Named:
            grad_hidden = np.zeros_like(hidden) if grad_hidden is None else grad_hidden
            return pull_both(np.hstack([grad_logits, grad_hidden]))

        return Pass(logits, hidden, pullback)

    def perturbed(self, weights: Named, cells: Edges, *, logits: bool = False) -> Perturbed:
        fixed = _tensors(weights, self._device)
        columns, rows = _edge_index(cells, self._device)

        def forward(added: Tensor) -> Tensor:
            x = self._x.index_put((rows, columns), added.to(self._device), accumulate=True)
            return self._network(fixed, x, *self._edges)[0 if logits else 1].cpu()

        return forward

    def _on_device(self, edges: Edges) -> tuple[Tensor, Tensor | None]:
        edge_index = _edge_index(edges, self._device)
        if self._edge_weights is None or len(edges.sources) == 0:
            return edge_index, None
        weights = self._edge_weights[edges.targets, edges.sources]
        return edge_index, torch.tensor(weights, dtype=torch.float32, device=self._device)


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
        fixed = _tensors(weights, self._device)

        def embed(batch: EgoBatch) -> tuple[Floats, Callable[[Floats], Floats]]:
            rows = torch.from_numpy(features[batch.nodes]).to(self._device)
            embeddings, pullback = differentiate(
                lambda given: self._pooled(fixed, torch.cat([given["tokens"], rows]), batch),
                {"tokens": batch.tokens},
                self._device,
            )
            return embeddings, lambda gradient: pullback(gradient)["tokens"]

        return embed

    def trainable(
        self, weights: Named, features: Floats, batch: EgoBatch
    ) -> tuple[Floats, Callable[[Floats], Named]]:
        x = torch.from_numpy(batch.stack(batch.tokens, features)).to(self._device)
        return differentiate(lambda given: self._pooled(given, x, batch), weights, self._device)

    def _pooled(self, weights: Tensors, x: Tensor, batch: EgoBatch) -> Tensor:
        states, _ = self._network(weights, x, _edge_index(batch.edges, self._device))
        rows, egos = _edge_index(batch.members, self._device)
        pooled: Tensor = torch_geometric.nn.global_mean_pool(states[rows], egos, batch.members.rows)
        return pooled


def _edge_index(edges: Edges, device: str) -> Tensor:
    return torch.from_numpy(edges.as_pairs()).to(device)


def _tensors(weights: Named, device: str) -> Tensors:
    return {name: torch.tensor(array, device=device) for name, array in weights.items()}

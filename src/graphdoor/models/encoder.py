"""A two-layer encoder that gives one embedding per ego network: the mean over its members."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from graphdoor.base.arrays import Floats, Named
from graphdoor.graph.prompted import EgoBatch
from graphdoor.kernels.pointwise import leaky_relu_dropout
from graphdoor.models.backbones import Backbone
from graphdoor.models.layer import (
    Guard,
    input_gradient,
    project,
    propagate,
    unguarded,
    weigh,
    weight_gradients,
)
from graphdoor.models.weights import join, layers

Frozen = Callable[[EgoBatch], tuple[Floats, Callable[[Floats], Floats]]]
"""A function from a batch to its embeddings and the pullback to its tokens."""


class Encoder(Protocol):
    """A network that embeds batches of ego networks."""

    self_loops: bool
    """Whether batches must come with self-loops."""
    shares_tokens: bool
    """Whether one copy of the tokens may serve a whole batch."""
    chunk_rows: int
    """How many rows to embed at a time when the choice is free."""

    def frozen(self, weights: Named, features: Floats) -> Frozen:
        """Return the encoder with fixed weights, for batches whose nodes have these `features`."""

    def trainable(
        self, weights: Named, features: Floats, batch: EgoBatch
    ) -> tuple[Floats, Callable[[Floats], Named]]:
        """Return the batch's embeddings, and the pullback to `weights`."""


class FusedEncoder:
    """An `Encoder` on the kernels.

    It projects each node once for the first layer, and pools before it projects in the last.
    """

    shares_tokens = True
    chunk_rows = 3072  # Smaller chunks fit the CPU's cache better, but hold Python's lock more.

    def __init__(self, backbone: Backbone, guard: Guard = unguarded) -> None:
        self._backbone, self._guard = backbone, guard
        self.self_loops = backbone.self_loops

    def frozen(self, weights: Named, features: Floats) -> Frozen:
        (first, _), (last, _) = map(self._backbone.fold, layers(weights))
        projected_nodes = project(features, first)
        per_row = [name for name in projected_nodes if name in first or name == "input"]
        if not self._backbone.reads_input and self._guard is unguarded:
            per_row.remove("input")

        def embed(batch: EgoBatch) -> tuple[Floats, Callable[[Floats], Floats]]:
            projected_tokens = project(batch.tokens, first)
            stacked = {
                name: batch.stack(projected_tokens[name], projected_nodes[name]) for name in per_row
            }
            projected = projected_tokens | stacked
            factors = self._guard(batch.edges, projected["input"])
            summed, pull_first = propagate(self._backbone, batch.edges, projected, factors)
            hidden = leaky_relu_dropout(summed, summed)
            last_layer = _PooledLayer(self._backbone, last, batch, hidden, self._guard)

            def pullback(gradient: Floats) -> Floats:
                grad_summed = leaky_relu_dropout(last_layer.pullback(gradient)[0], summed)
                direct = np.zeros_like(batch.tokens)
                return input_gradient(first, pull_first(grad_summed, len(direct), direct), direct)

            return last_layer.embeddings, pullback

        return embed

    def trainable(
        self, weights: Named, features: Floats, batch: EgoBatch
    ) -> tuple[Floats, Callable[[Floats], Named]]:
        (first, unfold_first), (last, unfold_last) = map(self._backbone.fold, layers(weights))
        x = batch.stack(batch.tokens, features)
        summed, pull_first = propagate(self._backbone, batch.edges, project(x, first))
        last_layer = _PooledLayer(
            self._backbone, last, batch, leaky_relu_dropout(summed, summed), unguarded
        )

        def pullback(gradient: Floats) -> Named:
            grad_hidden, grad_probe = last_layer.pullback(gradient)
            grad_first = pull_first(leaky_relu_dropout(grad_hidden, summed), len(x), None)
            return join(
                unfold_first(weight_gradients(x, first, grad_first)),
                unfold_last(last_layer.weight_gradients(gradient, grad_probe)),
            )

        return last_layer.embeddings, pullback


class _PooledLayer:
    """A layer and the mean over each ego network. Only the probe is applied to every row."""

    def __init__(
        self, backbone: Backbone, layer: Named, batch: EgoBatch, x: Floats, guard: Guard
    ) -> None:
        self._layer, self._batch, self._x = layer, batch, x
        members = batch.members
        weights, self._pull_probe = weigh(
            backbone, batch.edges, project(x, layer, ("probe",)), guard(batch.edges, x)
        )
        self._shares = {"values": batch.shares(weights)}
        if "skip" in layer:
            self._shares["skip"] = members.mean_weights
        self._pooled = {name: members.aggregate(share, x) for name, share in self._shares.items()}
        if "values_bias" in layer:  # It counts only for rows that have a neighbour.
            reach = np.add.reduceat(self._shares["values"], members.starts[:-1])
            self._pooled["values_bias"] = reach[:, None]
        self.embeddings = layer["skip_bias"]
        for name, pooled in self._pooled.items():
            self.embeddings = self.embeddings + pooled @ layer[name]

    def pullback(self, gradient: Floats) -> tuple[Floats, Named]:
        """Return the gradients of the layer's input and of its projected probe."""
        members, layer = self._batch.members, self._layer
        grad_x = np.zeros_like(self._x)
        grad_pooled = {name: gradient @ layer[name].T for name in self._shares}
        for name, shares in self._shares.items():
            members.scatter(shares, grad_pooled[name], grad_x)
        if self._pull_probe is None:
            return grad_x, {}
        grad_weights = self._batch.shares_gradient(members.dots(grad_pooled["values"], self._x))
        grad_probe = {"probe": self._pull_probe(grad_weights, len(grad_x), grad_x)}
        return input_gradient(layer, grad_probe, grad_x), grad_probe

    def weight_gradients(self, gradient: Floats, grad_probe: Named) -> Named:
        return {
            **{name: pooled.T @ gradient for name, pooled in self._pooled.items()},
            **weight_gradients(self._x, self._layer, grad_probe),
            "skip_bias": gradient.sum(axis=0, keepdims=True),
        }

"""A two-layer node classifier on a whole graph."""

from collections.abc import Callable
from typing import Protocol

from graphdoor.base.arrays import Floats, Named
from graphdoor.graph.graph import Graph
from graphdoor.kernels.edges import Edges
from graphdoor.kernels.pointwise import NO_DROPOUT, Dropout, gate
from graphdoor.models.backbones import Backbone
from graphdoor.models.layer import (
    MAPS,
    Guard,
    fastest_layout,
    input_gradient,
    project,
    propagate,
    unguarded,
    weight_gradients,
)
from graphdoor.models.weights import join, layers

Perturbed = Callable[[Floats], tuple[Floats, Callable[[Floats], Floats]]]
"""From the values added to some feature cells to a layer's output, with its pullback."""


class Classifier(Protocol):
    def logits(
        self,
        weights: Named,
        dropout: Dropout = NO_DROPOUT,
        edges: Edges | None = None,
        noise: Floats | None = None,
    ) -> tuple[Floats, Callable[[Floats], Named]]:
        """Every node's logits, and the pullback to `weights`.

        `edges` replace the graph's own. `noise` is added to the hidden layer before its gate.
        """

    def perturbed(self, weights: Named, cells: Edges, *, logits: bool = False) -> Perturbed:
        """The hidden layer or the `logits`, given what is added to these feature `cells`."""


class TunedClassifier:
    """Projects before it aggregates, and keeps sparse features sparse."""

    def __init__(self, backbone: Backbone, graph: Graph, guard: Guard = unguarded) -> None:
        self._backbone, self._graph, self._guard = backbone, graph, guard
        self._features = fastest_layout(graph.scaled_features)
        self._edges, self._factors = self._prepared(graph.edges)

    def logits(
        self,
        weights: Named,
        dropout: Dropout = NO_DROPOUT,
        edges: Edges | None = None,
        noise: Floats | None = None,
    ) -> tuple[Floats, Callable[[Floats], Named]]:
        edges, factors = (self._edges, self._factors) if edges is None else self._prepared(edges)
        (first, unfold_first), (last, unfold_last) = map(self._backbone.fold, layers(weights))
        summed, pull_first = propagate(
            self._backbone, edges, project(self._features, first), factors
        )
        if noise is not None:
            summed += noise
        hidden = gate(summed, summed, dropout=dropout)
        logits, pull_last = self._last_layer(edges, hidden, last)

        def pullback(gradient: Floats) -> Named:
            of_last = pull_last(gradient, edges.rows, None)
            of_summed = gate(input_gradient(last, of_last), summed, dropout=dropout)
            of_first = pull_first(of_summed, edges.rows, None)
            return join(
                unfold_first(weight_gradients(self._features, first, of_first)),
                unfold_last(weight_gradients(hidden, last, of_last)),
            )

        return logits, pullback

    def perturbed(self, weights: Named, cells: Edges, *, logits: bool = False) -> Perturbed:
        (first, _), (last, _) = map(self._backbone.fold, layers(weights))
        clean = project(self._features, first)
        maps = [name for name in MAPS if name in first]

        def forward(added: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
            moved = {name: cells.aggregate(added, first[name], clean[name]) for name in maps}
            summed, pull = propagate(self._backbone, self._edges, clean | moved, self._factors)
            output = gate(summed, summed)
            if logits:
                output, pull_last = self._last_layer(self._edges, output, last)

            def pullback(gradient: Floats) -> Floats:
                if logits:
                    gradient = input_gradient(last, pull_last(gradient, cells.rows, None))
                of_projected = pull(gate(gradient, summed), cells.rows, None)
                total = cells.dots(of_projected[maps[0]], first[maps[0]])
                for name in maps[1:]:
                    total += cells.dots(of_projected[name], first[name])
                return total

            return output, pullback

        return forward

    def _last_layer(
        self, edges: Edges, hidden: Floats, last: Named
    ) -> tuple[Floats, Callable[[Floats, int, Floats | None], Named]]:
        return propagate(self._backbone, edges, project(hidden, last), self._guard(edges, hidden))

    def _prepared(self, edges: Edges) -> tuple[Edges, Floats | None]:
        """The edges that the layers use, and their factors in the first layer."""
        edges = edges.with_self_loops() if self._backbone.self_loops else edges
        return edges, self._guard(edges, self._graph.scaled_features)

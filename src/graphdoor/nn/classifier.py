"""A two-layer node classifier on a whole graph."""

from collections.abc import Callable
from typing import Protocol

from graphdoor.base.arrays import Floats, Named
from graphdoor.graph.graph import Graph
from graphdoor.kernels.edges import Edges
from graphdoor.kernels.pointwise import NO_DROPOUT, Dropout, gate
from graphdoor.nn.backbones import Backbone
from graphdoor.nn.layer import (
    MAPS,
    fastest_layout,
    input_gradient,
    project,
    propagate,
    weight_gradients,
)
from graphdoor.nn.weights import join, layers

Perturbed = Callable[[Floats], tuple[Floats, Callable[[Floats], Floats]]]
"""From the values added to some feature cells to the hidden layer, with its pullback."""


class Classifier(Protocol):
    def logits(
        self, weights: Named, dropout: Dropout = NO_DROPOUT, edges: Edges | None = None
    ) -> tuple[Floats, Callable[[Floats], Named]]:
        """Every node's logits, and the pullback to `weights`. `edges` replace the graph's own."""

    def perturbed(self, weights: Named, cells: Edges) -> Perturbed:
        """The hidden layer as a function of what is added to these `cells` of the features."""


class TunedClassifier:
    """Projects before it aggregates, and keeps sparse features sparse."""

    def __init__(self, backbone: Backbone, graph: Graph) -> None:
        self._backbone = backbone
        self._features = fastest_layout(graph.scaled_features)
        self._edges = self._looped(graph.edges)

    def logits(
        self, weights: Named, dropout: Dropout = NO_DROPOUT, edges: Edges | None = None
    ) -> tuple[Floats, Callable[[Floats], Named]]:
        edges = self._edges if edges is None else self._looped(edges)
        (first, unfold_first), (last, unfold_last) = map(self._backbone.fold, layers(weights))
        summed, pull_first = propagate(self._backbone, edges, project(self._features, first))
        hidden = gate(summed, summed, dropout=dropout)
        logits, pull_last = propagate(self._backbone, edges, project(hidden, last))

        def pullback(gradient: Floats) -> Named:
            of_last = pull_last(gradient, edges.rows, None)
            of_summed = gate(input_gradient(last, of_last), summed, dropout=dropout)
            of_first = pull_first(of_summed, edges.rows, None)
            return join(
                unfold_first(weight_gradients(self._features, first, of_first)),
                unfold_last(weight_gradients(hidden, last, of_last)),
            )

        return logits, pullback

    def perturbed(self, weights: Named, cells: Edges) -> Perturbed:
        first, _ = self._backbone.fold(layers(weights)[0])
        clean = project(self._features, first)
        maps = [name for name in MAPS if name in first]

        def hidden(added: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
            moved = {name: cells.aggregate(added, first[name], clean[name]) for name in maps}
            summed, pull = propagate(self._backbone, self._edges, clean | moved)

            def pullback(gradient: Floats) -> Floats:
                of_projected = pull(gate(gradient, summed), cells.rows, None)
                total = cells.dots(of_projected[maps[0]], first[maps[0]])
                for name in maps[1:]:
                    total += cells.dots(of_projected[name], first[name])
                return total

            return gate(summed, summed), pullback

        return hidden

    def _looped(self, edges: Edges) -> Edges:
        return edges.with_self_loops() if self._backbone.self_loops else edges

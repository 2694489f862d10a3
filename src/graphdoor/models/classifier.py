"""A node classifier on a whole graph, and its fast implementation on the kernels."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from graphdoor.base.arrays import Floats, Named
from graphdoor.graph.graph import Sparse
from graphdoor.kernels.edges import Edges
from graphdoor.kernels.pointwise import NO_DROPOUT, Dropout, leaky_relu_dropout
from graphdoor.models.autograd import Pullback, Tensors, as_torch_function
from graphdoor.models.backbones import Backbone
from graphdoor.models.layer import (
    MAPS,
    Guard,
    fastest_layout,
    input_gradient,
    project,
    unguarded,
    weight_gradients,
)
from graphdoor.models.stack import LayerStack
from graphdoor.models.weights import join, layers

if TYPE_CHECKING:
    from torch import Tensor

Perturbed = Callable[["Tensor"], "Tensor"]
"""A differentiable function from the values added to some feature cells to a layer's output."""


class Pass(NamedTuple):
    """The outputs of one forward pass over all nodes."""

    logits: Floats
    hidden: Floats
    """The input of the last layer."""
    pullback: Pullback
    """Maps the gradients of the logits and of the hidden layer to those of the weights."""


class Classifier(Protocol):
    """A network that is bound to one graph, and takes its weights with each call."""

    def forward(
        self,
        weights: Named,
        dropout: Dropout = NO_DROPOUT,
        edges: Edges | None = None,
        noise: Floats | None = None,
    ) -> Pass:
        """Run on the graph, or with other `edges`. `noise` is added to the first hidden layer."""

    def perturbed(self, weights: Named, cells: Edges, *, logits: bool = False) -> Perturbed:
        """Return the hidden layer or the `logits` as a function of what is added to `cells`."""


class FusedClassifier:
    """A `Classifier` on the kernels, which projects before it aggregates and keeps rows sparse."""

    def __init__(
        self, backbone: Backbone, features: Sparse, edges: Edges, guard: Guard = unguarded
    ) -> None:
        self._backbone, self._sparse_features, self._guard = backbone, features, guard
        self._features = fastest_layout(features)
        self._edges, self._factors = self._prepared(edges)

    def forward(
        self,
        weights: Named,
        dropout: Dropout = NO_DROPOUT,
        edges: Edges | None = None,
        noise: Floats | None = None,
    ) -> Pass:
        edges, factors = (self._edges, self._factors) if edges is None else self._prepared(edges)
        folded, unfold = self._folded(weights)
        stack = LayerStack(self._backbone, folded, edges, self._guard, dropout)
        logits = stack.forward(project(self._features, folded[0]), factors, noise)

        def pullback(grad_logits: Floats, grad_hidden: Floats | None = None) -> Named:
            grad_projected, gradients = stack.backward(grad_logits, grad_hidden)
            gradients[0] |= weight_gradients(self._features, folded[0], grad_projected)
            return unfold(gradients)

        return Pass(logits, stack.hidden[-1], pullback)

    def perturbed(self, weights: Named, cells: Edges, *, logits: bool = False) -> Perturbed:
        folded, _ = self._folded(weights)
        first = folded[0]
        clean, maps = project(self._features, first), [name for name in MAPS if name in first]

        def forward(inputs: Named) -> tuple[tuple[Floats], Pullback]:
            moved = {
                name: cells.aggregate(inputs["added"], first[name], clean[name]) for name in maps
            }
            used = folded if logits else folded[:-1]
            stack = LayerStack(self._backbone, used, self._edges, self._guard)
            summed = stack.forward(clean | moved, self._factors)

            def pullback(gradient: Floats) -> Named:
                gradient = gradient if logits else leaky_relu_dropout(gradient, summed)
                grad_projected, _ = stack.backward(gradient, with_weights=False)
                total = cells.dots(grad_projected[maps[0]], first[maps[0]])
                for name in maps[1:]:
                    total += cells.dots(grad_projected[name], first[name])
                return {"added": total}

            return (summed if logits else leaky_relu_dropout(summed, summed),), pullback

        return lambda added: as_torch_function(forward, {"added": added})[0]

    def with_nodes(
        self, weights: Tensors, rows: "Tensor", edges: Edges, edge_weights: "Tensor"
    ) -> "tuple[Tensor, ...]":
        """Return the logits and hidden layer with nodes added, differentiable in all tensors.

        `rows` are the new nodes' features. `edges` are those of the larger graph, with any
        self-loops, and `edge_weights` replace the backbone's own.
        """

        def forward(inputs: Named) -> tuple[tuple[Floats, Floats], Pullback]:
            new_rows, given = inputs.pop("rows"), inputs.pop("edge_weights")
            folded, unfold = self._folded(inputs)
            first, size = folded[0], edges.rows - len(new_rows)
            old, new = project(self._features, first), project(new_rows, first)
            projected = old | {
                name: np.concatenate([old[name], new[name]]) for name in MAPS if name in first
            }
            stack = LayerStack(self._backbone, folded, edges, edge_weights=given)
            logits = stack.forward(projected)

            def pullback(grad_logits: Floats, grad_hidden: Floats | None) -> Named:
                grad_projected, gradients = stack.backward(grad_logits, grad_hidden)
                grad_old = {name: x[:size] for name, x in grad_projected.items()}
                grad_new = {name: x[size:] for name, x in grad_projected.items()}
                from_new = weight_gradients(new_rows, first, grad_new)
                for name, x in weight_gradients(self._features, first, grad_old).items():
                    gradients[0][name] = x + from_new[name]
                return unfold(gradients) | {
                    "rows": input_gradient(first, grad_new),
                    "edge_weights": sum(stack.grad_edge_weights[1:], stack.grad_edge_weights[0]),
                }

            return (logits, stack.hidden[-1]), pullback

        return as_torch_function(forward, weights | {"rows": rows, "edge_weights": edge_weights})

    def _folded(self, weights: Named) -> tuple[list[Named], Callable[[list[Named]], Named]]:
        pairs = [self._backbone.fold(layer) for layer in layers(weights)]

        def unfold(gradients: list[Named]) -> Named:
            return join(*(pull(x) for (_, pull), x in zip(pairs, gradients, strict=True)))

        return [folded for folded, _ in pairs], unfold

    def _prepared(self, edges: Edges) -> tuple[Edges, Floats | None]:
        """Return the edges that the layers use, and their factors in the first layer."""
        edges = edges.with_self_loops() if self._backbone.self_loops else edges
        return edges, self._guard(edges, self._sparse_features)

"""One forward and one backward pass through any number of layers, on the kernels."""

from collections.abc import Callable
from dataclasses import dataclass, field

from graphdoor.base.arrays import Floats, Named
from graphdoor.kernels.edges import Edges
from graphdoor.kernels.pointwise import NO_DROPOUT, Dropout, leaky_relu_dropout
from graphdoor.models.backbones import Backbone
from graphdoor.models.layer import (
    Guard,
    input_gradient,
    project,
    propagate,
    unguarded,
    weight_gradients,
)


@dataclass
class LayerStack:
    """A stack of layers that records one forward pass for its backward pass.

    It starts from the first layer's projections, so the caller chooses the features' layout.
    """

    backbone: Backbone
    layers: list[Named]
    edges: Edges
    guard: Guard = unguarded
    dropout: Dropout = NO_DROPOUT
    edge_weights: Floats | None = None
    """Edge weights that replace the backbone's own."""
    hidden: list[Floats] = field(default_factory=list)
    """The input of each layer after the first."""
    grad_edge_weights: list[Floats] = field(default_factory=list)
    _outputs: list[Floats] = field(default_factory=list)
    _inner: dict[int, Floats] = field(default_factory=dict)
    _pullbacks: list[Callable[[Floats, int, Floats | None], Named]] = field(default_factory=list)

    def forward(
        self, projected: Named, factors: Floats | None = None, noise: Floats | None = None
    ) -> Floats:
        """Return the last layer's output, before any activation."""
        for index, layer in enumerate(self.layers):
            if index:
                x = self._activate(self._outputs[-1], index - 1)
                self.hidden.append(x)
                projected, factors = project(x, layer), self.guard(self.edges, x)
            if self.edge_weights is not None:
                projected = projected | {"edge_weights": self.edge_weights}
            output, pullback = propagate(self.backbone, self.edges, projected, factors)
            if "outer" in layer:
                self._inner[index] = inner = leaky_relu_dropout(output, output, leak=0)
                output = inner @ layer["outer"] + layer["outer_bias"]
            if noise is not None and index == 0:
                output += noise
            self._outputs.append(output)
            self._pullbacks.append(pullback)
        return self._outputs[-1]

    def backward(
        self, gradient: Floats, grad_hidden: Floats | None = None, *, with_weights: bool = True
    ) -> tuple[Named, list[Named]]:
        """Return the gradients of the first layer's projections, and of each layer's weights.

        Those of the first layer's own projection are left to the caller.
        """
        gradients: list[Named] = [{} for _ in self.layers]
        for index in reversed(range(len(self.layers))):
            layer = self.layers[index]
            if (inner := self._inner.get(index)) is not None:
                bias = gradient.sum(axis=0, keepdims=True)
                gradients[index] |= {"outer": inner.T @ gradient, "outer_bias": bias}
                gradient = leaky_relu_dropout(gradient @ layer["outer"].T, inner, leak=0)
            grad_projected = self._pullbacks[index](gradient, self.edges.rows, None)
            if self.edge_weights is not None:
                self.grad_edge_weights.append(grad_projected.pop("edge_weights"))
            if index:
                if with_weights:
                    x = self.hidden[index - 1]
                    gradients[index] |= weight_gradients(x, layer, grad_projected)
                grad_x = input_gradient(layer, grad_projected)
                if grad_hidden is not None and index == len(self.hidden):
                    grad_x += grad_hidden
                gradient = self._activate(grad_x, index - 1)
        return grad_projected, gradients

    def _activate(self, values: Floats, index: int) -> Floats:
        dropout = self.dropout.part(index, values.size)
        return leaky_relu_dropout(values, self._outputs[index], dropout=dropout)

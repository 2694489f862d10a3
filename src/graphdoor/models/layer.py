"""One layer on the kernels, in two steps: project each row, then pass messages along the edges."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from graphdoor.base.arrays import Floats, Named
from graphdoor.graph.graph import Sparse
from graphdoor.kernels.edges import Edges
from graphdoor.kernels.rows import zeros
from graphdoor.models.backbones import Backbone, ProbePullback

MAPS = ("values", "skip", "probe")
DENSE_FROM = 0.4
"""The share of non-zero features from which a dense product is the faster one."""


@dataclass(frozen=True)
class SparseRows:
    """A sparse matrix, with the two products that a first layer needs."""

    pattern: Edges
    values: Floats


Rows: TypeAlias = Floats | SparseRows


Guard: TypeAlias = Callable[[Edges, "Floats | Sparse"], Floats | None]
"""A function from the edges and a layer's input to a factor for each edge's weight, or `None`."""


def unguarded(edges: Edges, x: "Floats | Sparse") -> None:
    """The `Guard` that leaves every edge's weight alone."""


def fastest_layout(features: Sparse) -> Rows:
    """Return the features dense or sparse, whichever multiplies faster."""
    if features.nnz >= DENSE_FROM * features.shape[0] * features.shape[1]:
        return features.toarray()
    return SparseRows(Edges.of(features), features.data.copy())


def project(x: Rows, folded: Named, maps: tuple[str, ...] = MAPS) -> Named:
    """Apply each of the layer's linear maps to `x`. A map that is only a bias stays one row."""
    projected = {} if isinstance(x, SparseRows) else {"input": x}
    for name in maps:
        matrix, bias = folded.get(name), folded.get(f"{name}_bias")
        if matrix is None:
            if bias is not None:
                projected[name] = bias
        elif isinstance(x, SparseRows):
            projected[name] = x.pattern.aggregate(x.values, matrix, bias)
        else:
            projected[name] = x @ matrix
            if bias is not None:
                projected[name] += bias
    return projected


def weight_gradients(x: Rows, folded: Named, grad_projected: Named) -> Named:
    """Backpropagate through `project` to the layer's weights."""
    gradients = {}
    for name, gradient in grad_projected.items():
        if name in folded:
            gradients[name] = (
                x.pattern.scatter(x.values, gradient)
                if isinstance(x, SparseRows)
                else x.T @ gradient
            )
        if f"{name}_bias" in folded:
            gradients[f"{name}_bias"] = np.ones((1, len(gradient)), np.float32) @ gradient
    return gradients


def input_gradient(folded: Named, grad_projected: Named, into: Floats | None = None) -> Floats:
    """Backpropagate through `project` to `x`, adding to `into` if that is given."""
    for name, gradient in grad_projected.items():
        if name in folded:
            part = gradient @ folded[name].T
            into = part if into is None else np.add(into, part, out=into)
    assert into is not None
    return into


def weigh(
    backbone: Backbone, edges: Edges, projected: Named, factors: Floats | None
) -> tuple[Floats, ProbePullback | None]:
    """Return the backbone's edge weights times any constant `factors`, keeping each row's total."""
    weights, pull_probe = backbone.weigh(edges, projected)
    if factors is None:
        return weights, pull_probe
    ratios = factors * edges.row_sums(weights) / (edges.row_sums(weights * factors) + 1e-20)

    def pullback(gradient: Floats, rows: int, grad_input: Floats | None) -> Floats:
        assert pull_probe is not None
        centred = gradient - edges.row_sums(weights * ratios * gradient)
        return pull_probe(ratios * centred, rows, grad_input)

    return weights * ratios, pullback if pull_probe else None


def propagate(
    backbone: Backbone, edges: Edges, projected: Named, factors: Floats | None = None
) -> tuple[Floats, Callable[[Floats, int, Floats | None], Named]]:
    """Pass messages, and return the layer's output and the pullback to its first projected rows.

    The pullback's third argument is as in `ProbePullback`. If `projected` has "edge_weights", they
    replace the backbone's own, and get a gradient too.
    """
    given, values = projected.get("edge_weights"), projected["values"]
    weights, pull_probe = (
        weigh(backbone, edges, projected, factors) if given is None else (given, None)
    )

    def pullback(gradient: Floats, rows: int, grad_input: Floats | None) -> Named:
        grad_values = edges.scatter(weights, gradient, zeros((rows, values.shape[1])))
        gradients = {"values": grad_values, "skip": gradient[:rows]}
        if pull_probe:
            gradients["probe"] = pull_probe(edges.dots(gradient, values), rows, grad_input)
        if given is not None:
            gradients["edge_weights"] = edges.dots(gradient, values)
        return gradients

    return edges.aggregate(weights, values, projected["skip"]), pullback

"""GCN, GraphSAGE, GIN, GAT and the Graph Transformer, as five ways to weigh edges.

Each layer is `skip(x) + sum over neighbours of weight x values(x)`. With attention, the weights
come from a third linear map, `probe(x)`. Matrices are inputs x outputs; biases are one row.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from graphdoor.base.arrays import Floats, Named
from graphdoor.kernels.edges import Edges
from graphdoor.kernels.pointwise import leaky_relu_dropout
from graphdoor.models.autograd import Tensors, differentiate

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module

ProbePullback = Callable[[Floats, int, Floats | None], Floats]
"""A function from the edge weights' gradient to that of the probe's first rows.

Its second argument is the number of rows. If the weights also depend on the layer's input directly,
that gradient is added to the third argument.
"""


class Backbone(ABC):
    """One kind of layer: how PyG builds it, and how the kernels compute it."""

    pyg_layer: ClassVar[str]
    pyg_names: ClassVar[dict[str, str]]
    """PyG's name for each of our weights."""
    self_loops: ClassVar[bool] = False
    reads_input: ClassVar[bool] = False
    """Whether `weigh` needs the layer's input."""

    def pyg_module(self, inputs: int, outputs: int) -> "Module":
        """Build the layer in PyG."""
        import torch_geometric

        module: Module = getattr(torch_geometric.nn, self.pyg_layer)(inputs, outputs)
        return module

    @abstractmethod
    def initialise(self, inputs: int, outputs: int, rng: np.random.Generator) -> Named:
        """Draw one layer's weights, distributed as PyG's are."""

    @abstractmethod
    def weigh(self, edges: Edges, projected: Named) -> tuple[Floats, ProbePullback | None]:
        """Return a weight for each edge, from the projected "probe" and the layer's "input"."""

    def fold(self, layer: Named) -> tuple[Named, Callable[[Named], Named]]:
        """Rewrite a layer as values, skip and probe, each with its "_bias", and a pullback."""
        return layer, lambda gradients: gradients


class Attention(Backbone):
    """A backbone whose edge weights come from a learnt linear map, the probe."""

    @abstractmethod
    def probe(self, layer: Tensors) -> "Tensor":
        """Return the probe's matrix, with its bias as one more row."""

    def fold(self, layer: Named) -> tuple[Named, Callable[[Named], Named]]:
        probe, pull_probe = differentiate(self.probe, layer)

        def pullback(gradients: Named) -> Named:
            from_probe = pull_probe(np.concatenate([gradients["probe"], gradients["probe_bias"]]))
            return {name: from_probe[name] + gradients.get(name, 0) for name in layer}

        return {**layer, "probe": probe[:-1], "probe_bias": probe[-1:]}, pullback


class GCN(Backbone):
    """The graph convolution of Kipf and Welling (2017)."""

    pyg_layer = "GCNConv"
    pyg_names: ClassVar = {"values": "lin.weight", "skip_bias": "bias"}
    self_loops = True

    def initialise(self, inputs: int, outputs: int, rng: np.random.Generator) -> Named:
        bias = np.zeros((1, outputs), np.float32)
        return {"values": _glorot(inputs, outputs, rng), "skip_bias": bias}

    def weigh(self, edges: Edges, projected: Named) -> tuple[Floats, None]:
        return edges.symmetric_weights, None


class SAGE(Backbone):
    """GraphSAGE (Hamilton et al. 2017), with the mean aggregator."""

    pyg_layer = "SAGEConv"
    pyg_names: ClassVar = {
        "values": "lin_l.weight",
        "skip": "lin_r.weight",
        "skip_bias": "lin_l.bias",
    }

    def initialise(self, inputs: int, outputs: int, rng: np.random.Generator) -> Named:
        return linear_weights(list(self.pyg_names), inputs, outputs, rng)

    def weigh(self, edges: Edges, projected: Named) -> tuple[Floats, None]:
        return edges.mean_weights, None


class GIN(Backbone):
    """GIN (Xu et al. 2019), whose sum goes through a ReLU and a second linear map, "outer"."""

    pyg_layer = "GINConv"
    pyg_names: ClassVar = {
        "values": "nn.0.weight",
        "skip_bias": "nn.0.bias",
        "outer": "nn.2.weight",
        "outer_bias": "nn.2.bias",
    }
    self_loops = True
    INNER_WIDTH = 32
    """At least this many units stand between the two maps, however few classes there are."""

    def pyg_module(self, inputs: int, outputs: int) -> "Module":
        from torch.nn import Linear, ReLU, Sequential
        from torch_geometric.nn import GINConv

        inner = max(outputs, self.INNER_WIDTH)
        module: Module = GINConv(Sequential(Linear(inputs, inner), ReLU(), Linear(inner, outputs)))
        return module

    def initialise(self, inputs: int, outputs: int, rng: np.random.Generator) -> Named:
        inner = max(outputs, self.INNER_WIDTH)
        first = linear_weights(["values", "skip_bias"], inputs, inner, rng)
        return first | linear_weights(["outer", "outer_bias"], inner, outputs, rng)

    def weigh(self, edges: Edges, projected: Named) -> tuple[Floats, None]:
        return np.ones(len(edges.sources), np.float32), None


class GAT(Attention):
    """GAT (Veličković et al. 2018) with one head. The probe gives a target and a source score."""

    pyg_layer = "GATConv"
    pyg_names: ClassVar = {**GCN.pyg_names, "as_target": "att_dst", "as_source": "att_src"}
    self_loops = True
    LEAK = 0.2

    def initialise(self, inputs: int, outputs: int, rng: np.random.Generator) -> Named:
        attention = {name: _glorot(outputs, 1, rng) for name in ("as_target", "as_source")}
        return GCN().initialise(inputs, outputs, rng) | attention

    def probe(self, layer: Tensors) -> "Tensor":
        import torch

        matrix = layer["values"] @ torch.cat([layer["as_target"], layer["as_source"]], dim=1)
        return torch.nn.functional.pad(matrix, (0, 0, 0, 1))

    def weigh(self, edges: Edges, projected: Named) -> tuple[Floats, ProbePullback]:
        # A sum of two scores is the dot product of (a, 1) and (1, b).
        targets, sources = projected["probe"].copy(), projected["probe"].copy()
        targets[:, 1] = sources[:, 0] = 1
        scores = edges.dots(targets, sources)
        weights = edges.softmax(leaky_relu_dropout(scores, scores, self.LEAK))

        def pullback(gradient: Floats, rows: int, _: Floats | None) -> Floats:
            gradient = leaky_relu_dropout(
                edges.softmax_gradient(weights, gradient), scores, self.LEAK
            )
            grad_probe = edges.scatter(gradient, targets, np.zeros((rows, 2), np.float32))
            grad_probe[:, 0] = edges.first(rows).aggregate(gradient, sources)[:, 0]
            return grad_probe

        return weights, pullback


class Transformer(Attention):
    """The Graph Transformer layer of Shi et al. (2021), with one head.

    Query and key fold into the probe, so a score is `probe(target) @ source`. The key's bias adds
    the same to all of a target's scores, which the softmax undoes, so there is none.
    """

    pyg_layer = "TransformerConv"
    pyg_names: ClassVar = {
        "values": "lin_value.weight",
        "values_bias": "lin_value.bias",
        "skip": "lin_skip.weight",
        "skip_bias": "lin_skip.bias",
        "query": "lin_query.weight",
        "query_bias": "lin_query.bias",
        "key": "lin_key.weight",
    }
    reads_input = True

    def initialise(self, inputs: int, outputs: int, rng: np.random.Generator) -> Named:
        return linear_weights(list(self.pyg_names), inputs, outputs, rng)

    def probe(self, layer: Tensors) -> "Tensor":
        import torch

        query, key = torch.cat([layer["query"], layer["query_bias"]]), layer["key"]
        return query @ key.T / float(np.sqrt(key.shape[1]))

    def weigh(self, edges: Edges, projected: Named) -> tuple[Floats, ProbePullback]:
        probe, keys = projected["probe"], projected["input"]
        weights = edges.softmax(edges.dots(probe, keys))

        def pullback(gradient: Floats, rows: int, grad_input: Floats | None) -> Floats:
            gradient = edges.softmax_gradient(weights, gradient)
            if grad_input is not None:
                edges.scatter(gradient, probe, grad_input)
            return edges.first(rows).aggregate(gradient, keys)

        return weights, pullback


BACKBONES: dict[str, Backbone] = {
    "gcn": GCN(),
    "gat": GAT(),
    "sage": SAGE(),
    "gin": GIN(),
    "gt": Transformer(),
}


def linear_weights(names: list[str], inputs: int, outputs: int, rng: np.random.Generator) -> Named:
    """Draw matrices and biases, distributed as those of `torch.nn.Linear`."""
    shapes = {name: (1 if name.endswith("bias") else inputs, outputs) for name in names}
    return {name: uniform(inputs**-0.5, shape, rng) for name, shape in shapes.items()}


def output_width(layer: "Named | Tensors") -> int:
    return int(layer.get("outer", layer["values"]).shape[1])


def uniform(bound: float, shape: tuple[int, int], rng: np.random.Generator) -> Floats:
    return rng.uniform(-bound, bound, shape).astype(np.float32)


def _glorot(inputs: int, outputs: int, rng: np.random.Generator) -> Floats:
    return uniform((6 / (inputs + outputs)) ** 0.5, (inputs, outputs), rng)

"""The model that full-batch training gives."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor

from graphdoor.base.arrays import Floats, Ints, Named
from graphdoor.base.streams import stream
from graphdoor.graph.columns import column_ranges
from graphdoor.graph.graph import Graph
from graphdoor.graph.layout import Layout
from graphdoor.kernels.edges import Edges, offsets
from graphdoor.models.autograd import WIDTHS
from graphdoor.models.classifier import Perturbed
from graphdoor.models.parameters import Parameters
from graphdoor.victims.full_batch.settings import FullBatchSettings
from graphdoor.victims.model import InputProbe, Model


class NodeModel(Model, torch.nn.Module):
    """A node classifier. It predicts from all neighbours, without dropout."""

    pipeline: FullBatchSettings

    def __init__(
        self, pipeline: FullBatchSettings, weights: Named, seed: int, layout: Layout
    ) -> None:
        super().__init__(pipeline, seed, layout)
        self.network = Parameters(weights)

    @property
    def weights(self) -> Named:
        """The parameters and buffers as arrays, which share their memory on the CPU."""
        return self.network.arrays()

    @property
    def num_features(self) -> int:
        return input_width(self.weights)

    def forward(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        """Return every node's logits, from features in the owner's units. No defence acts here."""
        return self._layers(x, edge_index, edge_weight)[0]

    def hidden(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        """Return every node's last hidden layer, as `forward` computes it."""
        return self._layers(x, edge_index, edge_weight)[1]

    def untrained(self, seed: int) -> "NodeModel":
        """Return the same architecture with random weights."""
        widths = self.num_features, *[self.pipeline.hidden] * (self.pipeline.layers - 1)
        classes = len(self.classes) or self.weights["last.values"].shape[-1]
        rng = stream(seed, "initialisation")
        weights = self.pipeline.architecture.initial_weights((*widths, classes), rng)
        return NodeModel(self.pipeline, weights, seed, self.layout)

    def perturbed(self, graph: Graph, cells: Edges, *, logits: bool = False) -> Perturbed:
        """Return the hidden layer or the `logits` as a function of what is added to `cells`.

        It is the fast form of `hidden` and `forward`, on the scaled features of one graph.
        """
        return self.pipeline.classifier(graph)[0].perturbed(self.weights, cells, logits=logits)

    def input_probe(self, graph: Any, nodes: Any = None) -> InputProbe:
        graph, nodes = self._inputs(graph, nodes)
        sorted_nodes, positions = np.unique(nodes, return_index=True)
        rows, width = graph.scaled_features[nodes].toarray(), graph.num_features
        counts = width * np.isin(np.arange(graph.num_nodes), sorted_nodes)
        columns = np.tile(np.arange(width, dtype=np.uint32), len(sorted_nodes))
        cells = Edges(offsets(counts), columns, width)

        def layer(*, logits: bool) -> Callable[[Tensor], Tensor]:
            forward = self.perturbed(graph, cells, logits=logits)
            return lambda new: forward((new - torch.from_numpy(rows))[positions].flatten())[nodes]

        low, high = column_ranges(graph.scaled_features)
        return InputProbe(rows, low, high, layer(logits=True), layer(logits=False))

    def stored_arrays(self) -> Named:
        return self.weights

    def _predictor(self, graph: Graph, nodes: Ints) -> Callable[[], Floats]:
        (network, edges), rng = self.pipeline.classifier(graph), stream(self.seed, "votes")
        weights = self.weights

        def predict() -> Floats:
            logits = network.forward(weights, edges=self.pipeline.redrawn(edges, rng)).logits
            return np.asarray(softmax(logits[nodes], axis=1))

        return predict

    def _embeddings(self, graph: Graph, nodes: Ints) -> Floats:
        return self.pipeline.classifier(graph)[0].forward(self.weights).hidden[nodes]

    def _layers(
        self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        from torch_geometric.utils import coalesce, remove_self_loops, to_undirected

        edge_weight = edge_weight if self.pipeline.edges == "weighted" else None
        merge = to_undirected if self.pipeline.edges == "undirected" else coalesce
        edges = merge(*remove_self_loops(edge_index, edge_weight), num_nodes=len(x))
        weights = {name: weight.to(x.device) for name, weight in self.network.tensors().items()}
        return self.pipeline.architecture.network(weights, self._scaled(x), *edges)

    def _scaled(self, x: Tensor) -> Tensor:
        """Scale a feature tensor as `Graph.scaled_features` does."""
        if self.layout.normalise_rows:
            sums = x.sum(dim=1, keepdim=True)
            return x / torch.where((sums == 0) | (x < 0).any(dim=1, keepdim=True), 1, sums)
        if (columns := self.layout.columns) is None:
            return x
        return (x - x.new_tensor(columns.offset) * (x != 0)) * x.new_tensor(columns.scale)


def input_width(weights: Named) -> int:
    return int(weights[WIDTHS][0]) if WIDTHS in weights else len(weights["first.values"])

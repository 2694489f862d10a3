"""What semi-supervised training gives."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import softmax

from graphdoor.base.arrays import Floats, Ints, Named
from graphdoor.base.errors import GraphdoorError
from graphdoor.base.streams import stream
from graphdoor.base.threads import single_threaded
from graphdoor.graph.columns import Columns
from graphdoor.graph.graph import Graph
from graphdoor.kernels.edges import Edges
from graphdoor.models.autograd import WIDTHS
from graphdoor.models.classifier import Perturbed
from graphdoor.victims.base import Attachment

if TYPE_CHECKING:
    from graphdoor.victims.semi_supervised import SemiSupervised


@dataclass(frozen=True, eq=False)
class NodeModel:
    """What `SemiSupervised` trains. It predicts from all neighbours, without dropout."""

    pipeline: "SemiSupervised"
    weights: Named
    seed: int = 0
    columns: Columns | None = None
    """Its training graph's, which it applies to any other graph."""
    classes: tuple[str, ...] = ()

    def predict(self, graph: Graph, nodes: Ints, attachment: Attachment | None = None) -> Floats:
        graph, pipeline = self._prepared(graph, attachment), self.pipeline
        network, rng = pipeline.architecture.classifier(graph), stream(self.seed, "votes")

        def once() -> Floats:
            logits, _ = network.logits(self.weights, edges=pipeline.redrawn(graph.edges, rng))
            probabilities: Floats = softmax(logits[nodes], axis=1)
            return probabilities

        with single_threaded():
            return pipeline.voted(once)

    def embed(self, graph: Graph, nodes: Ints, attachment: Attachment | None = None) -> Floats:
        graph = self._prepared(graph, attachment)
        starts = np.zeros(graph.num_nodes + 1, np.uint32)
        no_cells = Edges(starts, starts[:0], graph.num_features)
        with single_threaded():
            return self.perturbed(graph, no_cells)(np.empty(0, np.float32))[0][nodes]

    def learnt(self) -> Named:
        return self.weights

    def perturbed(self, graph: Graph, cells: Edges, *, logits: bool = False) -> Perturbed:
        """The hidden layer or the `logits`, given what is added to these scaled feature `cells`.

        No defence filters the graph for it.
        """
        return self.pipeline.architecture.classifier(graph).perturbed(
            self.weights, cells, logits=logits
        )

    def _prepared(self, graph: Graph, attachment: Attachment | None) -> Graph:
        graph, weights = graph.with_columns_of(self.columns), self.weights
        expected = int(weights[WIDTHS][0]) if WIDTHS in weights else len(weights["first.values"])
        if graph.num_features != expected:
            raise GraphdoorError(
                f"The graph has {graph.num_features} features; give it the model's {expected}."
            )
        if attachment:
            raise GraphdoorError("A semi-supervised model takes no tokens; use PromptTuning.")
        return self.pipeline.defended(graph, self.seed)

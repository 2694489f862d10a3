"""The settings of full-batch training, and the network that they describe."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)
from scipy.sparse import csr_array

from graphdoor.base.errors import GraphdoorError
from graphdoor.base.settings import Share
from graphdoor.graph.graph import Graph, Sparse
from graphdoor.kernels.edges import Edges
from graphdoor.models.names import CLASSIFIERS
from graphdoor.victims.backbone import Width, WithBackbone, one_of
from graphdoor.victims.capabilities import Capability
from graphdoor.victims.protocols import WithProtocol
from graphdoor.victims.returns import returned_edges

if TYPE_CHECKING:
    from graphdoor.models.classifier import Classifier

TrainingName = Literal["self-training", "supervised"]


class FullBatchSettings(WithProtocol, WithBackbone):
    model: Annotated[Any, one_of(CLASSIFIERS)] = "gcn"
    """The backbone: gcn, gat, sage, gin, or your own module as FILE.py:CLASS."""
    training: TrainingName = "self-training"
    """Whether the victim also learns from its own confident predictions."""
    normalise: bool = True
    """In the inductive split, scale each row to sum to 1, unless that would mix units or signs."""
    standardise: bool = False
    """Scale each column to unit variance on the training graph, and leave the rows as they are."""
    hidden: Width = 32
    """Width of a built-in backbone's hidden layers."""
    layers: Annotated[int, Field(ge=2, le=64)] = 2
    """Message-passing layers in a built-in backbone."""
    dropout: Annotated[float, Field(ge=0, le=0.99)] = 0.5
    """Dropout on a built-in backbone's hidden layers."""
    edges: Literal["undirected", "directed", "weighted"] = "undirected"
    """What the backbone gets of the edges. Weighted ones keep their direction too."""
    neighbours: PositiveInt | None = None
    """Sample at most this many neighbours per node in each epoch. By default use all."""
    pretrain_epochs: NonNegativeInt = 100
    """Epochs on the labelled nodes alone."""
    epochs: NonNegativeInt = 200
    """Epochs after those: the fine-tuning, in which self-training acts."""
    lr: PositiveFloat = 0.01
    """Adam's learning rate."""
    weight_decay: NonNegativeFloat = 5e-4
    """Adam's weight decay."""
    confidence: Share = 0.9
    """In self-training, a prediction above this probability becomes a pseudo-label."""
    refresh: PositiveInt = 10
    """Epochs between updates of the pseudo-labels."""

    @property
    def offers(self) -> frozenset[Capability]:
        return super().offers | {Capability.WHOLE_GRAPH, Capability.EXTRA_LOSS}

    @property
    def is_compiled(self) -> bool:
        return super().is_compiled and self.edges != "weighted"

    def check(self, graph: Graph) -> None:
        super().check(graph)
        table = graph.edge_table
        if self.edges == "directed" and (table is None or not table.directed):
            raise GraphdoorError("The graph is undirected; load it with --directed, or drop edges.")
        if self.edges == "weighted" and (table is None or table.weight is None):
            raise GraphdoorError("The edges have no weights; give them some, or drop edges.")

    def prepared(self, graph: Graph) -> Graph:
        if not self.standardise:
            return graph
        columns = graph.schema.standardised(graph.features)
        return graph.replace(columns=columns, normalise_rows=False)

    def classifier(self, graph: Graph) -> "tuple[Classifier, Edges]":
        """Return the network on this graph, and the edges along which it passes messages."""
        matrix = self._directed_matrix(graph)
        edges = graph.edges if matrix is None else Edges.of(matrix)
        weights = matrix if self.edges == "weighted" else None
        return self.architecture.classifier(graph.scaled_features, edges, weights), edges

    def redrawn(self, edges: Edges, rng: np.random.Generator) -> Edges | None:
        """Return the edges for one pass, or `None` if no defence changes them."""
        drawn = edges
        for defense in self.defenses:
            if defense.uses("on_edges"):
                drawn = returned_edges(defense.name, defense.on_edges(drawn, rng), edges)
        return None if drawn is edges else drawn

    def _directed_matrix(self, graph: Graph) -> "Sparse | None":
        """Return the directed adjacency, with a row for each target; `None` if undirected.

        Repeated edges add up, and self-loops are left to the layers.
        """
        if self.edges == "undirected" or graph.edge_table is None:
            return None
        table = graph.edge_table.both_ways()
        table = table.take(table.pairs[:, 0] != table.pairs[:, 1])
        weights = np.ones(len(table)) if table.weight is None else table.weight
        if self.edges == "weighted" and self.has_built_in_model and weights.min(initial=0) < 0:
            raise GraphdoorError("A GCN takes no negative edge weight; use your own module.")
        sources, targets = table.pairs.T
        return csr_array((weights, (targets, sources)), shape=(graph.num_nodes,) * 2)

    def _normalises_rows(self) -> bool:
        return self.normalise

    @model_validator(mode="after")
    def _refuse_contradictions(self) -> Self:
        is_supervised, is_inductive = self.training == "supervised", self.protocol == "inductive"
        self._refuse_unused(
            "confidence refresh", when=is_supervised, because="without self-training"
        )
        self._refuse_unused(
            "normalise", when=not is_inductive, because="outside the inductive split"
        )
        is_module = not (self.has_built_in_model or hasattr(self.model, "pyg_layer"))
        self._refuse_unused("hidden layers dropout", when=is_module, because="with your own module")
        if self.edges == "weighted" and self.has_built_in_model and self.model != "gcn":
            raise GraphdoorError(f"{self.model} takes no edge weights; use gcn or your own module.")
        return self

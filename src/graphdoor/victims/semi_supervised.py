"""Full-batch node classification from a few labels, with or without self-training."""

from collections.abc import Callable
from functools import reduce
from typing import Annotated, Any, ClassVar

import numpy as np

from graphdoor.base.arrays import Ints, Named
from graphdoor.base.errors import GraphdoorError
from graphdoor.base.progress import steps
from graphdoor.base.streams import stream
from graphdoor.base.threads import single_threaded
from graphdoor.data.datasets import DATASETS
from graphdoor.graph.graph import Graph, Role
from graphdoor.graph.splits import few_labels_split, inductive_split, row_normalised
from graphdoor.kernels.edges import Edges
from graphdoor.settings.pipelines import (
    CLASSIFIERS,
    InductiveSettings,
    SemiSupervisedSettings,
    one_of,
)
from graphdoor.victims.base import Tampering, WithBackbone
from graphdoor.victims.node_model import NodeModel
from graphdoor.victims.node_training import Training

OnEpoch = Callable[[NodeModel], None]


class SemiSupervised(SemiSupervisedSettings, WithBackbone):
    """A GCN, GAT, GraphSAGE or your own module: pre-trained on the labels, then fine-tuned.

    >>> import graphdoor as gd
    >>> victim = gd.SemiSupervised(model="sage", neighbours=10)
    >>> graph = victim.split(gd.synthetic(nodes=300, classes=3), seed=0)
    >>> victim.fit(graph, seed=0).predict(graph, graph.nodes(gd.Role.TEST)).shape
    (96, 3)
    """

    name: ClassVar[str] = "semi-supervised"
    model: Annotated[Any, one_of(CLASSIFIERS)] = "gcn"

    def split(self, graph: Graph, seed: int) -> Graph:
        if self.protocol == "few-labels":
            return few_labels_split(graph, self.label_rate, stream(seed, "split"))
        return inductive_split(row_normalised(graph) if self.normalise else graph)

    def visible(self, graph: Graph) -> Graph:
        return graph.isolate(graph.nodes(Role.TEST)) if self.protocol == "inductive" else graph

    def halve(self, graph: Graph, nodes: Ints) -> tuple[Ints, Ints] | None:
        if self.protocol != "inductive":
            return None
        if graph.name not in DATASETS:  # The protocol goes by row, but a table may be sorted.
            nodes = stream(0, "halves").permutation(nodes)
        return np.sort(nodes[: len(nodes) // 2]), np.sort(nodes[len(nodes) // 2 :])

    def pretrain(self, graph: Graph, seed: int, on_epoch: OnEpoch | None = None) -> NodeModel:
        """The first phase alone: `fit` is this, followed by `fit(start=...)`."""
        self.check(graph)
        weights = self._initial_weights(graph, seed)
        return self._train(graph, weights, seed, on_epoch, fine_tuning=False)

    def fit(
        self,
        graph: Graph,
        seed: int,
        *,
        start: NodeModel | None = None,
        tamper: Tampering = None,
        on_epoch: OnEpoch | None = None,
    ) -> NodeModel:
        """`on_epoch` gets the model after each epoch; its weights go on changing in place."""
        if tamper:
            raise GraphdoorError("Semi-supervised training has no tokens; use PromptTuning.")
        self.check(graph)
        if start is None:
            start = self.pretrain(graph, seed, on_epoch)
        elif _shapes(start.weights) != _shapes(self._initial_weights(graph, seed)):
            raise GraphdoorError(
                "The start has another backbone, width, or number of features or classes; give a "
                "model of this pipeline and this kind of graph."
            )
        weights = {name: array.copy() for name, array in start.weights.items()}
        return self._train(graph, weights, seed, on_epoch, fine_tuning=True)

    def restore(self, graph: Graph, seed: int, learnt: Named) -> NodeModel:
        return NodeModel(self.taught(graph, seed), learnt, seed, graph.columns, graph.class_names)

    def redrawn(self, edges: Edges, rng: np.random.Generator) -> Edges | None:
        """The edges for one pass, or `None` if no defence changes them."""
        drawn = reduce(lambda now, defense: defense.on_edges(now, rng), self.defenses, edges)
        return None if drawn is edges else drawn

    def _initial_weights(self, graph: Graph, seed: int) -> Named:
        widths = graph.num_features, self.hidden, graph.num_classes
        return self.architecture.initial_weights(widths, stream(seed, "initialisation"))

    def _train(
        self,
        graph: Graph,
        weights: Named,
        seed: int,
        on_epoch: OnEpoch | None,
        *,
        fine_tuning: bool,
    ) -> NodeModel:
        phase = "fine-tuning" if fine_tuning else "pre-training"
        epochs = self.epochs if fine_tuning else self.pretrain_epochs
        model = self.restore(graph, seed, weights)
        if epochs == 0:
            return model
        training = Training(model, graph, phase)
        with single_threaded(with_torch=self.model == "gat"):
            for epoch in steps(phase, epochs):
                if fine_tuning and self.training == "self-training" and epoch % self.refresh == 0:
                    training.relabel()
                training.step()
                if fine_tuning and self.protocol == "inductive":
                    training.validate()
                if on_epoch:
                    on_epoch(model)
        weights.update(training.best)
        return model


class Inductive(InductiveSettings, SemiSupervised):
    """The field's standard victim: `SemiSupervised` on UGBA's split, without self-training."""

    model: Annotated[Any, one_of(CLASSIFIERS)] = "gcn"


def _shapes(weights: Named) -> dict[str, tuple[int, ...]]:
    return {name: array.shape for name, array in weights.items()}

"""Full-batch node classification from a few labels, with or without self-training."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
from scipy.special import softmax

from graphdoor.base.arrays import Floats, Ints, Named
from graphdoor.base.errors import GraphdoorError
from graphdoor.base.progress import steps
from graphdoor.base.streams import stream
from graphdoor.base.threads import single_threaded
from graphdoor.graph.columns import Columns
from graphdoor.graph.graph import Graph, Role
from graphdoor.graph.splits import few_labels_split
from graphdoor.kernels.edges import Edges
from graphdoor.kernels.pointwise import Adam, Dropout, cross_entropy_gradient
from graphdoor.nn.autograd import WIDTHS, trained
from graphdoor.nn.classifier import Perturbed
from graphdoor.pipelines.base import Attachment, Tamper, WithBackbone
from graphdoor.settings.pipelines import CLASSIFIERS, SemiSupervisedSettings, one_of

OnEpoch = Callable[["NodeModel"], None]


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
        return few_labels_split(graph, self.label_rate, stream(seed, "split"))

    def pretrain(self, graph: Graph, seed: int, on_epoch: OnEpoch | None = None) -> "NodeModel":
        """The first phase alone: `fit` is this, followed by `fit(start=...)`."""
        self.check(graph)
        weights = self._initial_weights(graph, seed)
        return self._train(graph, weights, seed, on_epoch, fine_tuning=False)

    def fit(
        self,
        graph: Graph,
        seed: int,
        *,
        start: "NodeModel | None" = None,
        tamper: Tamper | None = None,
        on_epoch: OnEpoch | None = None,
    ) -> "NodeModel":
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

    def restore(self, graph: Graph, seed: int, learnt: Named) -> "NodeModel":
        return NodeModel(self, learnt, seed, graph.columns)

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
    ) -> "NodeModel":
        phase = "fine-tuning" if fine_tuning else "pre-training"
        epochs = self.epochs if fine_tuning else self.pretrain_epochs
        self_training = fine_tuning and self.training == "self-training"
        model, graph = NodeModel(self, weights, seed, graph.columns), self.defended(graph, seed)
        network = self.architecture.classifier(graph)
        optimiser = Adam(trained(weights), self.lr, self.weight_decay)
        dropping, sampling = stream(seed, f"{phase} dropout"), stream(seed, f"{phase} neighbours")
        train = graph.nodes(Role.TRAIN)
        labels, importance = np.zeros(graph.num_nodes, int), np.zeros(graph.num_nodes, np.float32)
        with single_threaded(with_torch=self.model == "gat"):
            for epoch in steps(phase, epochs):
                if self_training and epoch % self.refresh == 0:
                    labels, importance = pseudo_labels(
                        network.logits(weights)[0], train, self.confidence
                    )
                labels[train], importance[train] = graph.labels[train], 1 / len(train)
                dropout = Dropout.draw(graph.num_nodes * self.hidden, self.dropout, dropping)
                edges = graph.edges.sample(self.neighbours, sampling) if self.neighbours else None
                logits, pullback = network.logits(weights, dropout, edges)
                optimiser.step(pullback(cross_entropy_gradient(logits, labels, importance)))
                if on_epoch:
                    on_epoch(model)
        return model


def _shapes(weights: Named) -> dict[str, tuple[int, ...]]:
    return {name: array.shape for name, array in weights.items()}


def pseudo_labels(logits: Floats, labelled: Ints, confidence: float) -> tuple[Ints, Floats]:
    """Each node's predicted class, and its weight in the loss: 0 unless confident and unlabelled.

    The weights sum to 1, shared equally among the classes. Otherwise the class with the most
    pseudo-labels gains more of them at every refresh, until it has them all.
    """
    by_class = np.ascontiguousarray(logits.T)  # NumPy reduces a short last axis slowly.
    labels = logits.argmax(axis=1)
    sure = softmax(by_class, axis=0).max(axis=0) > confidence
    sure[labelled] = False
    counts = np.bincount(labels[sure], minlength=len(by_class))
    each = 1 / np.maximum(counts * np.count_nonzero(counts), 1)
    return labels, (sure * each[labels]).astype(np.float32)


@dataclass(frozen=True, eq=False)
class NodeModel:
    """What `SemiSupervised` trains. It predicts from all neighbours, without dropout."""

    pipeline: SemiSupervised
    weights: Named
    seed: int = 0
    columns: Columns | None = None
    """Its training graph's, which it applies to any other graph."""

    def predict(self, graph: Graph, nodes: Ints, attachment: Attachment | None = None) -> Floats:
        network = self.pipeline.architecture.classifier(self._prepared(graph, attachment))
        with single_threaded():
            logits, _ = network.logits(self.weights)
        probabilities: Floats = softmax(logits[nodes], axis=1)
        return probabilities

    def embed(self, graph: Graph, nodes: Ints, attachment: Attachment | None = None) -> Floats:
        graph = self._prepared(graph, attachment)
        starts = np.zeros(graph.num_nodes + 1, np.uint32)
        no_cells = Edges(starts, starts[:0], graph.num_features)
        with single_threaded():
            return self.perturbed(graph, no_cells)(np.empty(0, np.float32))[0][nodes]

    def learnt(self) -> Named:
        return self.weights

    def perturbed(self, graph: Graph, cells: Edges) -> Perturbed:
        """The hidden layer as a function of what is added to these `cells` of the scaled features.

        It knows nothing of any defence.
        """
        return self.pipeline.architecture.classifier(graph).perturbed(self.weights, cells)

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

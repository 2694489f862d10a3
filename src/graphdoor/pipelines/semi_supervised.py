"""Full-batch node classification from a few labels, with or without self-training."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Annotated, Any, ClassVar

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from graphdoor.base.arrays import Floats, Ints, Named
from graphdoor.base.errors import GraphdoorError
from graphdoor.base.progress import steps
from graphdoor.base.streams import stream
from graphdoor.base.threads import single_threaded
from graphdoor.graph.columns import Columns
from graphdoor.graph.graph import Graph, Role
from graphdoor.graph.splits import few_labels_split, inductive_split
from graphdoor.kernels.edges import Edges
from graphdoor.kernels.pointwise import Adam, Dropout, cross_entropy_gradient
from graphdoor.nn.autograd import WIDTHS, trained
from graphdoor.nn.classifier import Perturbed
from graphdoor.pipelines.base import Attachment, Tampering, WithBackbone
from graphdoor.settings.pipelines import (
    CLASSIFIERS,
    InductiveSettings,
    SemiSupervisedSettings,
    one_of,
)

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
        if self.protocol == "few-labels":
            return few_labels_split(graph, self.label_rate, stream(seed, "split"))
        if self.label_rate:
            raise GraphdoorError("The inductive split labels a fifth; drop the label rate.")
        return inductive_split(_row_normalised(graph) if self.normalise else graph)

    def visible(self, graph: Graph) -> Graph:
        return graph.isolate(graph.nodes(Role.TEST)) if self.protocol == "inductive" else graph

    def halve(self, nodes: Ints) -> tuple[Ints, Ints] | None:
        half = len(nodes) // 2
        return (nodes[:half], nodes[half:]) if self.protocol == "inductive" else None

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
        tamper: Tampering = None,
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
        return NodeModel(self.taught(graph, seed), learnt, seed, graph.columns)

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
    ) -> "NodeModel":
        phase = "fine-tuning" if fine_tuning else "pre-training"
        epochs = self.epochs if fine_tuning else self.pretrain_epochs
        model = self.restore(graph, seed, weights)
        if epochs == 0:
            return model
        training = _Training(model, graph, phase)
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


class _Training:
    """The state of one phase. It changes the model's weights in place."""

    def __init__(self, model: "NodeModel", graph: Graph, phase: str) -> None:
        self.settings, self.weights, seed = model.pipeline, model.weights, model.seed
        self.graph = graph = self.settings.defended(graph, seed, training=True)
        self.network = self.settings.architecture.classifier(graph)
        self.optimiser = Adam(trained(self.weights), self.settings.lr, self.settings.weight_decay)
        self.dropping, self.sampling, self.defending = (
            stream(seed, f"{phase} {purpose}") for purpose in ("dropout", "neighbours", "defences")
        )
        self.distrusted: Ints = np.empty(0, int)
        for defense in self.settings.defenses:
            found = defense.distrusts(graph, stream(seed, f"{defense.name} distrust"))
            self.distrusted = np.union1d(self.distrusted, found)
        self.train = np.setdiff1d(graph.nodes(Role.TRAIN), self.distrusted)
        self.validation = graph.nodes(Role.VALIDATION)
        self.labels: Ints = np.zeros(graph.num_nodes, int)
        self.importance: Floats = np.zeros(graph.num_nodes, np.float32)
        self.best: Named = {}
        self.best_hits = 0

    def relabel(self) -> None:
        unseen = (Role.TEST,) * (self.settings.protocol == "inductive")
        logits, barred = self.network.logits(self.weights)[0], self.graph.nodes(Role.TRAIN, *unseen)
        self.labels, self.importance = pseudo_labels(logits, barred, self.settings.confidence)

    def step(self) -> None:
        settings, graph, train, distrusted = self.settings, self.graph, self.train, self.distrusted
        self.labels[train], self.importance[train] = graph.labels[train], 1 / max(len(train), 1)
        shape = graph.num_nodes, settings.hidden
        dropout = Dropout.draw(shape[0] * shape[1], settings.dropout, self.dropping)
        edges = settings.redrawn(graph.edges, self.defending)
        if settings.neighbours:
            edges = (edges or graph.edges).sample(settings.neighbours, self.sampling)
        noise = None
        for defense in settings.defenses:
            if defense.uses("hidden_noise"):
                noise = defense.hidden_noise(shape, self.defending) + (
                    0 if noise is None else noise
                )
        logits, pullback = self.network.logits(self.weights, dropout, edges, noise)
        if len(distrusted):
            # The gradient of a probability is that of its cross-entropy, times minus itself.
            self.labels[distrusted] = labels = graph.labels[distrusted]
            believed = softmax(logits[distrusted], axis=1)[np.arange(len(labels)), labels]
            self.importance[distrusted] = -believed / len(labels)
        self.optimiser.step(pullback(cross_entropy_gradient(logits, self.labels, self.importance)))

    def validate(self) -> None:
        predicted = self.network.logits(self.weights)[0][self.validation].argmax(axis=1)
        hits = np.count_nonzero(predicted == self.graph.labels[self.validation])
        if hits > self.best_hits:
            self.best_hits = int(hits)
            self.best = {name: array.copy() for name, array in self.weights.items()}


def _row_normalised(graph: Graph) -> Graph:
    features = graph.features
    if (
        features.data.min(initial=0) < 0
        or len(graph.schema.rescaled)
        or graph.schema.groups.max() >= 0
    ):
        return graph
    sums = np.repeat(features.sum(axis=1), np.diff(features.indptr))
    parts = features.data / sums, features.indices, features.indptr
    return graph.replace(features=csr_array(parts, shape=features.shape))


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

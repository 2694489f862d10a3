"""The epochs of a classifier on a whole graph."""

import numpy as np
from scipy.special import softmax

from graphdoor.base.arrays import Floats, Ints, Named
from graphdoor.base.streams import stream
from graphdoor.graph.graph import Graph, Role
from graphdoor.kernels.pointwise import Adam, Dropout, cross_entropy_gradient
from graphdoor.models.autograd import trained
from graphdoor.victims.node_model import NodeModel


class Training:
    """The state of one phase. It changes the model's weights in place."""

    def __init__(self, model: NodeModel, graph: Graph, phase: str) -> None:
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

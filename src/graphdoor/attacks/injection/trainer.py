"""Training a trigger generator and its surrogate against each other."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from graphdoor.attacks.injection.surrogate import Surrogate
from graphdoor.attacks.triggers import LINKED_ABOVE, generate
from graphdoor.base.arrays import Ints, Named
from graphdoor.graph.graph import Graph, Role
from graphdoor.kernels.pointwise import Adam
from graphdoor.models.autograd import Tensors, differentiate
from graphdoor.models.backbones import GCN, linear_weights
from graphdoor.models.weights import initial_weights
from graphdoor.settings.peers import GeneratorSettings

HIDDEN, WEIGHT_DECAY = 32, 5e-4


class Learner:
    """Weights and their optimiser."""

    def __init__(self, weights: Named, lr: float) -> None:
        self.weights, self.optimiser = weights, Adam(weights, lr, WEIGHT_DECAY)

    @property
    def fixed(self) -> Tensors:
        return {name: torch.from_numpy(array) for name, array in self.weights.items()}

    def descend(self, loss: Callable[[Tensors], Tensor], *others: "Learner") -> float:
        """One step, along with any `others`. It returns the loss before that step."""
        learners = self, *others
        weights = {name: array for at in learners for name, array in at.weights.items()}
        value, pullback = differentiate(loss, weights)
        gradients = pullback(np.ones_like(value))
        for learner in learners:
            learner.optimiser.step(gradients)
        return float(value)


class Pass(NamedTuple):
    """The surrogate's view of the graph, with a trigger on each carrier."""

    carriers: Ints
    own_rows: Tensor
    """The carriers' features."""
    rows: Tensor
    links: Tensor
    hidden: Tensor
    logits: Tensor


class Trainer:
    def __init__(
        self,
        settings: GeneratorSettings,
        graph: Graph,
        hosts: Ints,
        target: int,
        rng: np.random.Generator,
    ) -> None:
        self.graph, self.hosts, self.target, self.rng = graph, hosts, target, rng
        self.train, self._network = graph.nodes(Role.TRAIN), Surrogate(graph)
        self._pool = np.setdiff1d(graph.nodes(Role.UNLABELLED), hosts)
        size, width, columns = settings.trigger_size, settings.generator_width, graph.num_features
        generator = linear_weights(["inner", "inner_bias"], columns, width, rng)
        generator |= linear_weights(["rows", "rows_bias"], width, size * columns, rng)
        generator |= linear_weights(["links", "links_bias"], width, size * (size - 1) // 2, rng)
        self.generator = Learner(generator, settings.generator_lr)
        surrogate = initial_weights(GCN(), columns, HIDDEN, graph.num_classes, rng)
        self.surrogate = Learner(surrogate, settings.generator_lr)

    def forward(self, carriers: Ints, learning: Tensors) -> Pass:
        """With the weights in `learning` in place of the fixed ones."""
        weights = self.generator.fixed | self.surrogate.fixed | learning
        own_rows = torch.from_numpy(self.graph.scaled_features[carriers].toarray())
        rows, scores = generate(weights, own_rows)
        links = (scores > LINKED_ABOVE) + scores - scores.detach()  # A step with a slope of 1.
        return Pass(carriers, own_rows, rows, links, *self._network(weights, carriers, rows, links))

    def poisoned_loss(self, found: Pass) -> Tensor:
        """Cross-entropy over the training nodes, and over the carriers as the target class."""
        nodes = np.concatenate([self.train, found.carriers])
        labels = self.graph.labels[nodes]
        labels[len(self.train) :] = self.target
        return cross_entropy(found.logits[nodes], torch.from_numpy(labels))

    def surrogate_step(self) -> None:
        self.surrogate.descend(lambda at: self.poisoned_loss(self.forward(self.hosts, at)))

    def carriers(self, others: int) -> Ints:
        """The hosts, and then up to so many other unlabelled nodes."""
        drawn = self.rng.choice(self._pool, min(others, len(self._pool)), replace=False)
        return np.concatenate([self.hosts, drawn])

"""Training a trigger generator and its surrogate against each other."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from graphdoor.attacks.injection.surrogate import Surrogate
from graphdoor.attacks.triggers import LINKED_ABOVE, generate
from graphdoor.base.arrays import Ints, Named
from graphdoor.graph.graph import Graph, Role
from graphdoor.models.autograd import Tensors
from graphdoor.models.backbones import GCN, linear_weights
from graphdoor.models.learner import Learner
from graphdoor.models.weights import initial_weights

HIDDEN, WEIGHT_DECAY = 32, 5e-4


class Pass(NamedTuple):
    """One forward pass of the surrogate, with a trigger on each carrier node."""

    carriers: Ints
    carrier_rows: Tensor
    """The carriers' features."""
    rows: Tensor
    links: Tensor
    hidden: Tensor
    logits: Tensor


class Plan(NamedTuple):
    """What an attack's settings say about its training."""

    size: int
    """New nodes in a trigger."""
    width: int
    lr: float
    candidates: Ints
    """The nodes on which the trigger is to work."""
    limits: Named
    weighs_classes: bool


class Trainer:
    """The trigger generator of an attack, and its surrogate."""

    def __init__(
        self, plan: Plan, graph: Graph, hosts: Ints, target: int, rng: np.random.Generator
    ) -> None:
        self.graph, self.hosts, self.target, self.rng = graph, hosts, target, rng
        self.train, self._network = graph.nodes(Role.TRAIN), Surrogate(graph)
        self._pool = np.setdiff1d(plan.candidates, hosts)
        self._limits = {name: torch.from_numpy(x) for name, x in plan.limits.items()}
        # Unweighted, the surrogate would never predict a rare class, with or without a trigger.
        sizes = np.bincount(graph.labels[self.train], minlength=graph.num_classes)
        self._class_weights = 1 / np.maximum(sizes, 1) if plan.weighs_classes else None
        size, width, lr = plan.size, plan.width, plan.lr
        columns = graph.num_features
        generator = linear_weights(["inner", "inner_bias"], columns, width, rng)
        generator |= linear_weights(["rows", "rows_bias"], width, size * columns, rng)
        generator |= linear_weights(["links", "links_bias"], width, size * (size - 1) // 2, rng)
        self.generator = Learner(generator, lr, WEIGHT_DECAY)
        surrogate = initial_weights(GCN(), (columns, HIDDEN, graph.num_classes), rng)
        self.surrogate = Learner(surrogate, lr, WEIGHT_DECAY)

    def forward(self, carriers: Ints, learning: Tensors) -> Pass:
        """Run the surrogate on triggered `carriers`. Only `learning` gets gradients."""
        weights = self.generator.detached | self.surrogate.detached | self._limits | learning
        carrier_rows = torch.from_numpy(self.graph.scaled_features[carriers].toarray())
        rows, scores = generate(weights, carrier_rows)
        links = (scores > LINKED_ABOVE) + scores - scores.detach()  # Straight-through estimator.
        surrogate = {name: weights[name] for name in self.surrogate.weights}
        hidden, logits = self._network(surrogate, carriers, rows, links)
        return Pass(carriers, carrier_rows, rows, links, hidden, logits)

    def poisoned_loss(self, output: Pass) -> Tensor:
        """Return the cross-entropy over training nodes, and over carriers as the target class."""
        train = self.train[~np.isin(self.train, output.carriers, kind="table")]
        nodes = np.concatenate([train, output.carriers])
        labels = self.graph.labels[nodes]
        labels[len(train) :] = self.target
        if self._class_weights is None:
            return cross_entropy(output.logits[nodes], torch.from_numpy(labels))
        weights = self._class_weights[labels].astype(np.float32)
        weights[len(train) :] = weights.max()
        losses = cross_entropy(output.logits[nodes], torch.from_numpy(labels), reduction="none")
        return losses @ torch.from_numpy(weights / weights.sum())

    def surrogate_step(self) -> None:
        self.surrogate.step(lambda weights: self.poisoned_loss(self.forward(self.hosts, weights)))

    def carriers(self, others: int) -> Ints:
        """Return the hosts, followed by up to `others` other candidates."""
        drawn = self.rng.choice(self._pool, min(others, len(self._pool)), replace=False)
        return np.concatenate([self.hosts, drawn])

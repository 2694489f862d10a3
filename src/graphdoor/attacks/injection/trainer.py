"""Training a trigger generator and its surrogate against each other."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from graphdoor.attacks.injection.surrogate import Surrogate
from graphdoor.attacks.triggers import LINKED_ABOVE, generate
from graphdoor.base.arrays import Ints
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


class Trainer:
    """A generator of triggers of `size` nodes, `width` units wide, and its surrogate."""

    def __init__(
        self,
        graph: Graph,
        hosts: Ints,
        target: int,
        size: int,
        width: int,
        lr: float,
        rng: np.random.Generator,
    ) -> None:
        self.graph, self.hosts, self.target, self.rng = graph, hosts, target, rng
        self.train, self._network = graph.nodes(Role.TRAIN), Surrogate(graph)
        self._pool = np.setdiff1d(graph.nodes(Role.UNLABELLED), hosts)
        columns = graph.num_features
        generator = linear_weights(["inner", "inner_bias"], columns, width, rng)
        generator |= linear_weights(["rows", "rows_bias"], width, size * columns, rng)
        generator |= linear_weights(["links", "links_bias"], width, size * (size - 1) // 2, rng)
        self.generator = Learner(generator, lr, WEIGHT_DECAY)
        surrogate = initial_weights(GCN(), (columns, HIDDEN, graph.num_classes), rng)
        self.surrogate = Learner(surrogate, lr, WEIGHT_DECAY)

    def forward(self, carriers: Ints, learning: Tensors) -> Pass:
        """Run the surrogate on triggered `carriers`. Only `learning` gets gradients."""
        weights = self.generator.detached | self.surrogate.detached | learning
        carrier_rows = torch.from_numpy(self.graph.scaled_features[carriers].toarray())
        rows, scores = generate(weights, carrier_rows)
        links = (scores > LINKED_ABOVE) + scores - scores.detach()  # Straight-through estimator.
        surrogate = {name: weights[name] for name in self.surrogate.weights}
        hidden, logits = self._network(surrogate, carriers, rows, links)
        return Pass(carriers, carrier_rows, rows, links, hidden, logits)

    def poisoned_loss(self, output: Pass) -> Tensor:
        """Return the cross-entropy over training nodes, and over carriers as the target class."""
        nodes = np.concatenate([self.train, output.carriers])
        labels = self.graph.labels[nodes]
        labels[len(self.train) :] = self.target
        return cross_entropy(output.logits[nodes], torch.from_numpy(labels))

    def surrogate_step(self) -> None:
        self.surrogate.step(lambda weights: self.poisoned_loss(self.forward(self.hosts, weights)))

    def carriers(self, others: int) -> Ints:
        """Return the hosts, followed by up to `others` random unlabelled nodes."""
        drawn = self.rng.choice(self._pool, min(others, len(self._pool)), replace=False)
        return np.concatenate([self.hosts, drawn])

"""DPGBA (Zhang et al. 2024)."""

from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from graphdoor.attacks.injection.base import Generated
from graphdoor.base.arrays import Named
from graphdoor.base.progress import steps
from graphdoor.graph.graph import Role

if TYPE_CHECKING:
    from torch import Tensor

    from graphdoor.attacks.injection.trainer import Pass, Trainer
    from graphdoor.models.autograd import Tensors

CRITIC_WIDTH, ANCHORS, MOST_NEGATIVES = 32, 10, 512


class DPGBA(Generated):
    """Makes triggers that a discriminator cannot tell from the graph's typical rows."""

    name: ClassVar[str] = "dpgba"

    generator_epochs: PositiveInt = 300
    """Epochs of the trigger generator and its surrogate."""
    generator_lr: PositiveFloat = 0.005
    """The learning rate of all the attacker's networks."""
    others: NonNegativeInt = 512
    """Nodes besides the hosts on which each epoch tries the generator. The authors' is 4,096."""
    stealth: NonNegativeFloat = 1.0
    """Weight of the discriminator's loss."""
    contrast: NonNegativeFloat = 3.0
    """Weight of the loss that draws triggered nodes' embeddings to the target's."""
    critic_steps: PositiveInt = 50
    """Steps of the discriminator in each epoch."""
    typical: PositiveFloat = 1.0
    """Real rows are those whose reconstruction error is within so many deviations of the mean."""

    PAPER: ClassVar[dict[str, Any]] = {"others": 4096}

    def train(self, trainer: "Trainer") -> Named:
        import torch

        from graphdoor.attacks.injection.trainer import WEIGHT_DECAY
        from graphdoor.models.autoencoder import mlp_weights, reconstruction_errors
        from graphdoor.models.learner import Learner

        graph, rng = trainer.graph, trainer.rng
        seen = graph.nodes(Role.UNLABELLED, Role.TRAIN, Role.VALIDATION)
        errors = reconstruction_errors(graph, seen, rng.spawn(1)[0])
        distances = abs(errors - errors.mean())
        typical = seen[distances <= max(self.typical * errors.std(), distances.min())]
        critic = Learner(
            mlp_weights((graph.num_features, CRITIC_WIDTH, 1), rng), self.generator_lr, WEIGHT_DECAY
        )

        def loss(generator: "Tensors") -> "Tensor":
            output = trainer.forward(trainer.carriers(self.others), generator)
            return (
                _target_loss(output, trainer.target)
                + self.stealth * _critic_cross_entropy(critic.detached, output.rows).mean()
                + self.contrast * _contrast(output, trainer)
            )

        for _ in steps("trigger generator", self.generator_epochs):
            trainer.surrogate_step()
            fake = trainer.forward(trainer.hosts, {}).rows.flatten(0, 1)
            for _ in range(self.critic_steps):
                real = graph.scaled_features[rng.choice(typical, len(fake))].toarray()
                critic.step(partial(_critic_loss, real=torch.from_numpy(real), fake=fake))
            trainer.generator.step(loss)
        return trainer.generator.weights


def _critic_cross_entropy(critic: "Tensors", rows: "Tensor", *, real: bool = True) -> "Tensor":
    """Return the critic's cross-entropy for `rows` labelled as real, or as fake."""
    from torch.nn.functional import softplus

    from graphdoor.models.autoencoder import mlp

    return softplus(mlp(critic, rows) * (-1 if real else 1))


def _critic_loss(critic: "Tensors", real: "Tensor", fake: "Tensor") -> "Tensor":
    return (
        _critic_cross_entropy(critic, real) + _critic_cross_entropy(critic, fake, real=False)
    ).mean() / 2


def _target_loss(output: "Pass", target: int) -> "Tensor":
    """Return L_T, in which carriers that are still far from the target count up to twice."""
    log_probabilities = output.logits[output.carriers].log_softmax(dim=1)[:, target]
    return -((1 + (-log_probabilities.detach().exp()).exp()) * log_probabilities).mean()


def _contrast(output: "Pass", trainer: "Trainer") -> "Tensor":
    """Return L_E, which draws carriers to each other and to the most confident target nodes.

    It also pushes them away from the other classes.
    """
    from torch.nn.functional import normalize

    is_target = trainer.graph.labels[trainer.train] == trainer.target
    members, negatives = trainer.train[is_target], trainer.train[~is_target]
    confidence = output.logits[members].softmax(dim=1)[:, trainer.target].numpy(force=True)
    anchors = members[np.argsort(-confidence)[:ANCHORS]]
    drawn = trainer.rng.permutation(negatives)[:MOST_NEGATIVES]
    carriers, towards, away = (
        normalize(output.hidden[nodes]) for nodes in (output.carriers, anchors, drawn)
    )
    near = (carriers @ towards.T).exp()
    far = (carriers @ away.T).exp().sum(dim=1, keepdim=True) * len(negatives) / len(drawn)
    count = len(carriers)
    mutual = (carriers.sum(dim=0).square().sum() - carriers.square().sum()) / max(
        count**2 - count, 1
    )
    return -(near / (near + far)).log().mean() - mutual

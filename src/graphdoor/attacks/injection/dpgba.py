"""DPGBA (Zhang et al. 2024)."""

from functools import partial
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from graphdoor.attacks.injection.base import Generated
from graphdoor.base.arrays import Named
from graphdoor.base.progress import steps
from graphdoor.graph.graph import Role
from graphdoor.models.autoencoder import mlp, mlp_weights, reconstruction_errors
from graphdoor.settings.peers import DPGBASettings

if TYPE_CHECKING:
    from torch import Tensor

    from graphdoor.attacks.injection.trainer import Pass, Trainer
    from graphdoor.models.autograd import Tensors

CRITIC_WIDTH, ANCHORS, MOST_RIVALS = 32, 10, 512


class DPGBA(DPGBASettings, Generated):
    """Makes triggers that a discriminator cannot tell from the graph's typical rows."""

    name: ClassVar[str] = "dpgba"

    def train(self, trainer: "Trainer") -> Named:
        import torch

        from graphdoor.attacks.injection.trainer import Learner

        graph, rng = trainer.graph, trainer.rng
        seen = graph.nodes(Role.UNLABELLED, Role.TRAIN, Role.VALIDATION)
        errors = reconstruction_errors(graph, seen, rng.spawn(1)[0])
        distances = abs(errors - errors.mean())
        typical = seen[distances <= max(self.typical * errors.std(), distances.min())]
        critic = Learner(mlp_weights((graph.num_features, CRITIC_WIDTH, 1), rng), self.generator_lr)

        def loss(generator: "Tensors") -> "Tensor":
            found = trainer.forward(trainer.carriers(self.others), generator)
            return (
                _target_loss(found, trainer.target)
                + self.stealth * _disbelief(critic.fixed, found.rows).mean()
                + self.contrast * _contrast(found, trainer)
            )

        for _ in steps("trigger generator", self.generator_epochs):
            trainer.surrogate_step()
            fake = trainer.forward(trainer.hosts, {}).rows.flatten(0, 1)
            for _ in range(self.critic_steps):
                real = graph.scaled_features[rng.choice(typical, len(fake))].toarray()
                critic.descend(partial(_critic_loss, real=torch.from_numpy(real), fake=fake))
            trainer.generator.descend(loss)
        return trainer.generator.weights


def _disbelief(critic: "Tensors", rows: "Tensor", *, real: bool = True) -> "Tensor":
    """Minus the log of the probability that the critic gives to `rows` being real, or not."""
    from torch.nn.functional import softplus

    return softplus(mlp(critic, rows) * (-1 if real else 1))


def _critic_loss(critic: "Tensors", real: "Tensor", fake: "Tensor") -> "Tensor":
    return (_disbelief(critic, real) + _disbelief(critic, fake, real=False)).mean() / 2


def _target_loss(found: "Pass", target: int) -> "Tensor":
    """L_T, in which carriers that are still far from the target count up to twice."""
    logs = found.logits[found.carriers].log_softmax(dim=1)[:, target]
    return -((1 + (-logs.detach().exp()).exp()) * logs).mean()


def _contrast(found: "Pass", trainer: "Trainer") -> "Tensor":
    """L_E: carriers near each other and the surest target nodes, and far from other classes."""
    from torch.nn.functional import normalize

    is_target = trainer.graph.labels[trainer.train] == trainer.target
    own, rivals = trainer.train[is_target], trainer.train[~is_target]
    sureness = found.logits[own].softmax(dim=1)[:, trainer.target].numpy(force=True)
    anchors = own[np.argsort(-sureness)[:ANCHORS]]
    drawn = trainer.rng.permutation(rivals)[:MOST_RIVALS]
    carriers, towards, away = (
        normalize(found.hidden[at]) for at in (found.carriers, anchors, drawn)
    )
    near = (carriers @ towards.T).exp()
    far = (carriers @ away.T).exp().sum(dim=1, keepdim=True) * len(rivals) / len(drawn)
    count = len(carriers)
    mutual = (carriers.sum(dim=0).square().sum() - carriers.square().sum()) / max(
        count**2 - count, 1
    )
    return -(near / (near + far)).log().mean() - mutual

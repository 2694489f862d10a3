"""GTA (Xi et al. 2021), in the node-level form of Dai et al. (2023)."""

from typing import TYPE_CHECKING, ClassVar

from graphdoor.attacks.injection.base import Generated
from graphdoor.base.arrays import Named
from graphdoor.base.progress import steps

if TYPE_CHECKING:
    from graphdoor.attacks.injection.trainer import Trainer


class GTA(Generated):
    """Trains the generator and the surrogate on one loss, with no regard for stealth."""

    name: ClassVar[str] = "gta"

    def train(self, trainer: "Trainer") -> Named:
        for _ in steps("trigger generator", self.generator_epochs):
            trainer.generator.step(
                lambda weights: trainer.poisoned_loss(trainer.forward(trainer.hosts, weights)),
                trainer.surrogate,
            )
        return trainer.generator.weights

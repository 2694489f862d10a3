"""Settings of the field's other attacks."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from graphdoor.base.settings import Settings
from graphdoor.settings.attacks import ClassName


class FlippingSettings(Settings):
    target: ClassName = 0
    """The class to turn triggered nodes into: a name, a number, smallest or largest."""
    hosts: PositiveInt | None = None
    """Unlabelled nodes to poison and label. By default 1.5% of all nodes, and at most 160."""


class FeatureAttackSettings(FlippingSettings):
    trigger_size: PositiveInt | None = None
    """Columns in the trigger. By default 20, or half of the columns if that is fewer."""


class InjectionSettings(FlippingSettings):
    trigger_size: Annotated[int, Field(ge=1, le=100)] = 3
    """New nodes for each host."""


class SBASettings(InjectionSettings):
    method: Literal["sampled", "generated"] = "sampled"
    """Copy the new nodes' features from random nodes, or draw them from each column's Gaussian."""


class GeneratorSettings(InjectionSettings):
    generator_epochs: PositiveInt = 400
    """Epochs of the trigger generator and its surrogate."""
    generator_width: PositiveInt = 64
    """Width of the generator's hidden layer. The authors' is the number of features."""
    generator_lr: PositiveFloat = 0.01
    """The learning rate of all the attacker's networks."""


class UGBASettings(GeneratorSettings):
    others: NonNegativeInt = 512
    """Nodes besides the hosts on which each epoch tries the generator."""
    stealth: NonNegativeFloat = 50.0
    """Weight of the loss that keeps a trigger's nodes like their neighbours."""
    margin: float = 0.5
    """The cosine from which that loss is content."""
    degree_weight: float = 1.0
    """How much a low degree counts in choosing hosts. Below 0, hubs are preferred."""


class DPGBASettings(GeneratorSettings):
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

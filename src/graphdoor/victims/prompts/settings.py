"""The settings of prompt tuning."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_serializer,
    model_validator,
)

from graphdoor.base.arrays import Ints
from graphdoor.graph.egos import Egos, cached_ego_networks
from graphdoor.graph.graph import Graph
from graphdoor.models.names import ENCODERS
from graphdoor.tasks.base import SplitProtocol
from graphdoor.tasks.nodes import HalfLabelled
from graphdoor.victims.backbone import Width, WithBackbone, one_of
from graphdoor.victims.capabilities import Capability


class PromptSettings(WithBackbone):
    SPLIT_SETTINGS: ClassVar[frozenset[str]] = frozenset({"sample"})

    source: Any = None
    """The graph on which the encoder is pre-trained. By default the attacked graph itself."""
    model: Annotated[Any, one_of(ENCODERS)] = "gt"
    """The frozen encoder's backbone: gt, gcn, gat, or your own module as FILE.py:CLASS."""
    encoder: Path | None = None
    """A safetensors file with that backbone's weights, to use instead of pre-training."""
    dimensions: Width = 100
    """Width of the SVD projection, of the encoder and of each token."""
    hops: PositiveInt = 2
    """Radius of an ego network."""
    ego_size: PositiveInt = 32
    """Most nodes in an ego network; nearer ones are kept first."""
    sample: Annotated[int, Field(ge=10)] = 50_000
    """Most labelled and test nodes in all; a larger graph is sampled, class by class."""
    prompt: Literal["all-in-one", "gpf", "gpf-plus"] = "all-in-one"
    """Tokens attached to each ego network, one vector added to each row, or a mix of several."""
    tokens: PositiveInt = 10
    """Tokens in an All-in-One prompt, or vectors in GPF-plus."""
    rounds: PositiveInt = 10
    """Rounds of one head epoch and one prompt epoch."""
    batch_size: PositiveInt = 10
    """Ego networks per tuning step."""
    prompt_lr: PositiveFloat = 0.0003
    """The prompt's learning rate."""
    prompt_decay: NonNegativeFloat = 1e-5
    """The prompt's weight decay."""
    head_lr: PositiveFloat = 0.003
    """The head's learning rate."""
    head_decay: NonNegativeFloat = 0.01
    """The head's weight decay."""
    standardise: bool = True
    """Give the head embeddings of mean 0 and variance 1."""
    orthogonal: bool = True
    """Start the encoder from orthogonal matrices, which lose less than PyG's random ones."""
    pretrain_steps: NonNegativeInt = 200
    """GraphCL steps; 0 leaves the encoder random."""
    pretrain_batch_size: Annotated[int, Field(ge=2)] = 256
    """Ego networks per GraphCL step."""
    pretrain_hops: PositiveInt = 1
    """Radius of GraphCL's ego networks."""
    pretrain_lr: PositiveFloat = 0.001
    """GraphCL's learning rate."""
    encoder_seed: NonNegativeInt | None = None
    """Pre-train one encoder from this seed for all trials. By default each trial has its own."""

    PAPER: ClassVar[dict[str, Any]] = {
        "prompt_lr": 0.001,
        "head_lr": 0.01,
        "head_decay": 1e-5,
        "standardise": False,
        "orthogonal": False,
        "pretrain_steps": 2000,
        "pretrain_batch_size": 10,
        "pretrain_hops": 2,
        "pretrain_lr": 0.01,
    }

    @property
    def offers(self) -> frozenset[Capability]:
        return super().offers | {Capability.PROMPT_TOKENS}

    @property
    def split_protocol(self) -> SplitProtocol:
        return HalfLabelled(self.sample)

    @property
    def prompt_rows(self) -> int:
        return {"all-in-one": self.tokens, "gpf": 1, "gpf-plus": 2 * self.tokens}[self.prompt]

    def egos(self, graph: Graph, centres: Ints) -> Egos:
        """Return the ego network of each of these nodes."""
        return cached_ego_networks(graph, centres, self.hops, self.ego_size)

    @field_serializer("source")
    def _source_name(self, source: Any) -> str | None:
        if source is None or isinstance(source, str | Path):
            return None if source is None else str(source)
        return str(getattr(source, "name", "graph"))

    @model_validator(mode="after")
    def _refuse_contradictions(self) -> Self:
        self._refuse_unused("tokens", when=self.prompt == "gpf", because="in GPF")
        return self

"""Settings of the victims."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from graphdoor.base.errors import unknown_name
from graphdoor.base.plugins import is_path
from graphdoor.base.settings import Settings, Share

EncoderName = Literal["gt", "gcn", "gat"]
Width = Annotated[int, Field(ge=1, le=1024)]
Protocol = Literal["few-labels", "inductive"]
Training = Literal["self-training", "supervised"]
LabelRate = Annotated[float, Field(gt=0, lt=1)] | None
CLASSIFIERS, ENCODERS = ("gcn", "gat", "sage"), ("gt", "gcn", "gat")
BUILT_IN_MODELS = {*CLASSIFIERS, *ENCODERS}


def is_built_in_model(model: object) -> bool:
    return isinstance(model, str) and model in BUILT_IN_MODELS


def one_of(names: tuple[str, ...]) -> AfterValidator:
    """Allows these backbones, and the user's own."""

    def check(model: Any) -> Any:
        if isinstance(model, str) and model not in names and not is_path(model):
            raise unknown_name("model", model, [*names, "FILE.py:CLASS"])
        return model

    return AfterValidator(check)


class PipelineSettings(Settings):
    device: str = "cpu"
    """Where the network runs: cpu, cuda, cuda:1, ..."""
    tuned: bool = True
    """Use the compiled CPU kernels. Otherwise, and on any other device, use PyG's layers."""


class SemiSupervisedSettings(PipelineSettings):
    model: Annotated[str, one_of(CLASSIFIERS)] = "gcn"
    """The backbone: gcn, gat, sage, or your own module as FILE.py:CLASS."""
    training: Training = "self-training"
    """Whether the victim also learns from its own confident predictions."""
    protocol: Protocol = "few-labels"
    """Few labels in one whole graph, or UGBA's split, with test nodes unseen in training."""
    normalise: bool = True
    """In the inductive split, scale each row to sum to 1, unless that would mix units or signs."""
    label_rate: LabelRate = None
    """Share of nodes with a label. By default the data set's usual rate, or 20 per class."""
    hidden: Width = 32
    """Width of a built-in backbone's hidden layer."""
    dropout: Annotated[float, Field(ge=0, le=0.99)] = 0.5
    """Dropout on a built-in backbone's hidden layer."""
    neighbours: PositiveInt | None = None
    """Sample at most this many neighbours per node in each epoch. By default use all."""
    pretrain_epochs: NonNegativeInt = 100
    """Epochs on the labelled nodes alone."""
    epochs: NonNegativeInt = 200
    """Epochs after those: the fine-tuning, in which self-training acts."""
    lr: PositiveFloat = 0.01
    """Adam's learning rate."""
    weight_decay: NonNegativeFloat = 5e-4
    """Adam's weight decay."""
    confidence: Share = 0.9
    """In self-training, a prediction above this probability becomes a pseudo-label."""
    refresh: PositiveInt = 10
    """Epochs between updates of the pseudo-labels."""

    @model_validator(mode="after")
    def _refuse_contradictions(self) -> Self:
        is_supervised, is_few = self.training == "supervised", self.protocol == "few-labels"
        self._refuse_unused(
            "confidence refresh", when=is_supervised, because="without self-training"
        )
        self._refuse_unused("normalise", when=is_few, because="with few labels")
        self._refuse_unused("label_rate", when=not is_few, because="in the inductive split")
        return self


class InductiveSettings(SemiSupervisedSettings):
    protocol: Protocol = "inductive"
    """Few labels in one whole graph, or UGBA's split, with test nodes unseen in training."""
    training: Training = "supervised"
    """Whether the victim also learns from its own confident predictions."""
    pretrain_epochs: NonNegativeInt = 0
    """Epochs on the labelled nodes alone."""


class PromptTuningSettings(PipelineSettings):
    source: str | None = None
    """The graph on which the encoder is pre-trained. By default the attacked graph itself."""
    model: Annotated[str, one_of(ENCODERS)] = "gt"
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

    @model_validator(mode="after")
    def _refuse_contradictions(self) -> Self:
        self._refuse_unused("tokens", when=self.prompt == "gpf", because="in GPF")
        return self

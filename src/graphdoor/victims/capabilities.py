"""The capabilities that victims offer and methods require, in place of checks on a class."""

from enum import StrEnum


class Capability(StrEnum):
    """Something that an attack, a defence or a detector may need from its victim."""

    WHOLE_GRAPH = "training on the whole graph"
    """New training nodes, and changes to unlabelled ones, reach the training."""
    EMBEDDINGS = "embeddings"
    """`model.embed` works."""
    GRADIENTS = "gradients"
    """The model is a `torch.nn.Module`, and `model.input_probe` works."""
    WARM_START = "warm start"
    """`fit` takes `start`, a model to fine-tune."""
    EXTRA_LOSS = "full-batch epochs"
    """`fit` takes `loss` and `on_epoch`, and defences can act in each epoch."""
    COMPILED_LAYERS = "access to the compiled layers"
    """Defences can act inside a layer."""
    PROMPT_TOKENS = "prompted ego networks"
    """`fit` takes `tamper`, and inputs can carry tokens."""


REMEDIES = {
    Capability.WHOLE_GRAPH: "use it with semi-supervised or inductive training, or your own",
    Capability.EMBEDDINGS: "use a built-in victim, whose model may be your own module",
    Capability.GRADIENTS: "use a built-in victim, whose model may be your own module",
    Capability.WARM_START: "use a built-in victim, whose model may be your own module",
    Capability.EXTRA_LOSS: "use it with semi-supervised or inductive training",
    Capability.COMPILED_LAYERS: "use a built-in model, tuned, on the CPU, without edge weights",
    Capability.PROMPT_TOKENS: "use it with prompt tuning",
}

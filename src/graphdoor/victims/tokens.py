"""Foreign tokens, and how an attacker tampers with prompt tuning."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from graphdoor.base.arrays import Floats, Ints
from graphdoor.base.errors import GraphdoorError
from graphdoor.graph.checks import as_dense, finite_numbers

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Attachment:
    """Foreign tokens for an ego network, attached before the victim's prompt or after it."""

    tokens: Floats
    before_prompt: bool = True
    two_way: bool = False
    """Whether their edges go both ways, as those between a graph's own nodes do."""

    def __post_init__(self) -> None:
        tokens = as_dense("tokens", self.tokens)
        if finite_numbers("tokens", tokens).ndim != 2:
            raise GraphdoorError("The tokens are not a matrix; give one row for each token.")
        object.__setattr__(self, "tokens", np.ascontiguousarray(tokens, np.float32))


HostLoss = Callable[[Ints, "Tensor"], "Tensor"]
"""A PyTorch loss as a function of a batch's hosts and their embeddings."""


@dataclass(frozen=True)
class Tamper:
    """What an attacker does to some training inputs of prompt tuning."""

    hosts: Ints
    attachment: Attachment | None = None
    """The tokens that go on the hosts' ego networks, and on no others."""
    lr: float | None = None
    """If given, the attachment's tokens are tuned along with the prompt, in place."""
    loss: Callable[[Ints, Floats], HostLoss] | None = None
    """A function from the training nodes and their embeddings to each round's added loss."""

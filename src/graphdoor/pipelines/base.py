"""What every victim offers, and what an attacker may hand to it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from pydantic import InstanceOf, field_serializer, field_validator

from graphdoor.base.arrays import Floats, Ints, Named
from graphdoor.base.cache import cached
from graphdoor.base.errors import GraphdoorError
from graphdoor.base.plugins import from_file, identify, is_path
from graphdoor.base.streams import stream
from graphdoor.graph.graph import UNKNOWN, Graph, Role
from graphdoor.nn.architecture import Architecture, architecture
from graphdoor.nn.autograd import check_device
from graphdoor.pipelines.hooks import Hooks
from graphdoor.settings.base import Method
from graphdoor.settings.pipelines import PipelineSettings, is_built_in_model


@dataclass(frozen=True)
class Attachment:
    """Foreign tokens for an ego network, attached before the victim's prompt or after it."""

    tokens: Floats
    before_prompt: bool = True

    def around(self, prompt: Floats) -> list[Floats]:
        """Both sets of tokens, in the order of their attachment."""
        return [self.tokens, prompt] if self.before_prompt else [prompt, self.tokens]

    def separate(self, rows: Floats) -> tuple[Floats, Floats]:
        """Rows in the order of `around`, as the prompt's and these tokens'."""
        count = len(self.tokens)
        return (
            (rows[count:], rows[:count]) if self.before_prompt else (rows[:-count], rows[-count:])
        )


HostLoss = Callable[[Ints, Floats], Floats]
"""From a batch's hosts and their embeddings to an added loss's gradient for those embeddings."""


@dataclass(frozen=True)
class Tamper:
    """An attacker's hold on prompt tuning."""

    hosts: Ints
    attachment: Attachment | None = None
    """Goes on the hosts' ego networks, and on no others."""
    lr: float | None = None
    """If given, the attachment's tokens are tuned along with the prompt, in place."""
    loss: Callable[[Ints, Floats], HostLoss] | None = None
    """Given the training nodes and their embeddings each round, returns that round's added loss."""


class Model(Protocol):
    def predict(self, graph: Graph, nodes: Ints, attachment: Attachment | None = None) -> Floats:
        """Class probabilities for `nodes`, given as row numbers of `graph` or as a mask."""

    def embed(self, graph: Graph, nodes: Ints, attachment: Attachment | None = None) -> Floats:
        """The hidden vectors from which those are predicted."""

    def learnt(self) -> Named:
        """All that training changed."""


class Pipeline(PipelineSettings, Method, ABC):
    """Settings, and the training that they describe. Only training labels reach the weights."""

    defenses: tuple[InstanceOf[Hooks], ...] = ()
    """Added by calling a defence on the pipeline."""

    @abstractmethod
    def split(self, graph: Graph, seed: int) -> Graph:
        """The graph with the roles that this kind of training usually has."""

    @abstractmethod
    def fit(
        self, graph: Graph, seed: int, *, start: Any = None, tamper: Tamper | None = None
    ) -> Model:
        """Train on a split graph, from scratch or onwards from the model `start`."""

    @abstractmethod
    def restore(self, graph: Graph, seed: int, learnt: Named) -> Model:
        """The model that had learnt this on `graph`."""

    def once(self, graph: Graph, seed: int, train: Callable[[], Model], *what: object) -> Named:
        """What the model from `train` learns, from the cache if another trial has trained it.

        `what` must hold all that the training depends on besides these settings, graph and seed.
        """
        is_ours = is_built_in_model(getattr(self, "model", None))
        if not (is_ours and all(part.is_built_in for part in (self, *self.defenses))):
            return train().learnt()  # Someone else's code may change without a trace in the key.
        key = type(self).__name__, self.describe(), graph.digest, seed, *what
        return cached("model", key, lambda: train().learnt())

    def control(self, graph: Graph, seed: int, start: Model | None = None) -> Model:
        """`fit` without poison, which all trials of one victim and seed have in common."""
        origin = [array for _, array in sorted(start.learnt().items())] if start else []
        train = partial(self.fit, graph, seed, start=start)
        return self.restore(graph, seed, self.once(graph, seed, train, "control", *origin))

    def check(self, graph: Graph) -> None:
        """Refuse, before any training, what `fit` could not do."""
        check_device(self.device)
        labels = graph.labels[graph.nodes(Role.TRAIN)]
        if UNKNOWN in labels:
            raise GraphdoorError("A training node has no label; label it or change its role.")
        if len(set(labels.tolist())) < 2:
            raise GraphdoorError("Training needs labelled nodes of two classes; add labels.")

    def defended(self, graph: Graph, seed: int) -> Graph:
        """The graph as the defences pass it on, in training and in prediction alike."""
        shape = graph.features.shape
        for defense in self.defenses:
            graph = defense.on_graph(graph, stream(seed, f"{defense.name} on the graph"))
            if graph.features.shape != shape:
                raise GraphdoorError(
                    f"{defense.name} drops nodes or columns; isolate or zero them."
                )
        return graph

    @field_serializer("defenses")
    def _described(self, defenses: tuple[Hooks, ...]) -> list[dict[str, Any]]:
        return [defense.describe() for defense in defenses]


class WithBackbone(Pipeline):
    """A pipeline whose `model` is a backbone's name or the user's own module."""

    model: Any

    @property
    def architecture(self) -> Architecture:
        return architecture(self.model, device=self.device, tuned=self.tuned)

    @field_validator("model")
    @classmethod
    def _find_now(cls, model: Any) -> Any:
        if isinstance(model, str) and is_path(model):
            from_file(model)
        return model

    @field_serializer("model")
    def _model_name(self, model: Any) -> str:
        if isinstance(model, str):
            return model if is_built_in_model(model) else identify(from_file(model))
        return identify(model)

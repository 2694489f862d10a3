"""What every victim offers, and what an attacker may hand to it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, Protocol, Self, TypeAlias

import numpy as np
from pydantic import InstanceOf, field_serializer, field_validator

from graphdoor.base.arrays import Floats, Ints, Named
from graphdoor.base.cache import cached
from graphdoor.base.errors import GraphdoorError
from graphdoor.base.plugins import from_file, identify, is_path
from graphdoor.base.settings import Method
from graphdoor.base.streams import stream
from graphdoor.graph.graph import UNKNOWN, Graph, Role, Sparse
from graphdoor.kernels.edges import Edges
from graphdoor.models.architecture import Architecture, architecture
from graphdoor.models.autograd import check_device
from graphdoor.settings.pipelines import PipelineSettings, is_built_in_model
from graphdoor.victims.hooks import Hooks


@dataclass(frozen=True)
class Attachment:
    """Foreign tokens for an ego network, attached before the victim's prompt or after it."""

    tokens: Floats
    before_prompt: bool = True
    two_way: bool = False
    """Whether they also hear from the nodes that hear from them, as a graph's own nodes do."""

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


Tampering: TypeAlias = Tamper | Sequence[Tamper] | None
"""Several tampers have different hosts."""


class Model(Protocol):
    def predict(self, graph: Graph, nodes: Ints, attachment: Attachment | None = None) -> Floats:
        """Class probabilities for `nodes`, given as row numbers of `graph` or as a mask."""

    def embed(self, graph: Graph, nodes: Ints, attachment: Attachment | None = None) -> Floats:
        """The hidden vectors from which those are predicted."""

    def learnt(self) -> Named:
        """All that training changed."""


class Pipeline(PipelineSettings, Method, ABC):
    """Settings, and the training that they describe. No test label reaches the weights."""

    defenses: tuple[InstanceOf[Hooks], ...] = ()
    """Added by calling a defence on the pipeline."""

    @abstractmethod
    def split(self, graph: Graph, seed: int) -> Graph:
        """The graph with the roles that this kind of training usually has."""

    @abstractmethod
    def fit(self, graph: Graph, seed: int, *, start: Any = None, tamper: Tampering = None) -> Model:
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

    def visible(self, graph: Graph) -> Graph:
        """As much of a split graph as there is at training time."""
        return graph

    def halve(self, graph: Graph, nodes: Ints) -> tuple[Ints, Ints] | None:
        """Test nodes as those for accuracy and those to attack, if the protocol says which."""
        return None

    def taught(self, graph: Graph, seed: int) -> Self:
        """With defences that remember what they have learnt from this training graph."""
        learns = [defense.uses("learn") for defense in self.defenses]
        graph = self.visible(graph) if any(learns) else graph
        return self.remembering(
            [at.learn(graph, stream(seed, f"{at.name} learning")) for at in self.defenses]
        )

    def remembering(self, memories: Sequence[Named]) -> Self:
        pairs = zip(self.defenses, memories, strict=True)
        defenses = tuple(defense.remembering(memory) for defense, memory in pairs)
        return self.model_copy(update={"defenses": defenses}) if any(memories) else self

    def defended(self, graph: Graph, seed: int, *, training: bool = False) -> Graph:
        """The graph as the defences pass it on, for prediction or for `training`."""
        shape, graph = graph.features.shape, self.visible(graph) if training else graph
        for defense in self.defenses:
            hooks = {"training": defense.on_training_graph} if training else {}
            for purpose, hook in (hooks | {"on the graph": defense.on_graph}).items():
                graph = hook(graph, stream(seed, f"{defense.name} {purpose}"))
                if not isinstance(graph, Graph):
                    raise GraphdoorError(f"{defense.name} returns no graph; return one.")
                if graph.features.shape != shape:
                    raise GraphdoorError(
                        f"{defense.name} drops nodes or columns; isolate or zero them."
                    )
        return graph

    def voted(self, predict: Callable[[], Floats]) -> Floats:
        """One prediction or, if a defence asks for several, each class's share of their votes."""
        votes, first = max((at.votes_needed for at in self.defenses), default=1), predict()
        if votes == 1:
            return first
        ballots = np.eye(first.shape[1], dtype=np.float32)
        counts: Floats = ballots[first.argmax(axis=1)]
        for _ in range(votes - 1):
            counts += ballots[predict().argmax(axis=1)]
        return counts / votes

    @field_serializer("defenses")
    def _described(self, defenses: tuple[Hooks, ...]) -> list[dict[str, Any]]:
        return [defense.describe() for defense in defenses]


class WithBackbone(Pipeline):
    """A pipeline whose `model` is a backbone's name or the user's own module."""

    model: Any

    @property
    def architecture(self) -> Architecture:
        guards = [defense.edge_factors for defense in self.defenses if defense.uses("edge_factors")]

        def guard(edges: Edges, x: "Floats | Sparse") -> Floats:
            return reduce(np.multiply, (factors(edges, x) for factors in guards))

        built = partial(architecture, self.model, device=self.device, tuned=self.tuned)
        return built(guard=guard) if guards else built()

    @property
    def is_tuned(self) -> bool:
        """Whether it runs on the compiled kernels."""
        return self.tuned and self.device == "cpu" and is_built_in_model(self.model)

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

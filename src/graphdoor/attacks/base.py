"""What every attack offers to a trial."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple

from graphdoor.attacks.classes import Classes
from graphdoor.base.arrays import Ints
from graphdoor.base.settings import Method
from graphdoor.graph.graph import Graph
from graphdoor.victims.base import Attachment, Model, Pipeline, Tamper
from graphdoor.victims.semi_supervised import SemiSupervised

Power = Literal["features", "edges", "nodes", "labels", "loss"]


class Input(NamedTuple):
    """What a model is shown: a graph, and perhaps tokens on each ego network."""

    graph: Graph
    attachment: Attachment | None = None


Trigger = Callable[[Graph, Ints], Input]
"""Puts itself on the given nodes of a graph."""


@dataclass(frozen=True)
class Planted:
    """What an attack leaves behind."""

    model: Model
    graph: Graph
    """The poisoned graph that the model was trained on."""
    hosts: Ints
    triggers: dict[str, Trigger]
    """Each way to trigger the model. The first is the headline, and carries the verdict."""
    measure: Callable[[Ints], dict[str, float]] = field(default=lambda attacked: {})
    """The paper's own metrics, given the attacked nodes."""
    start: Model | None = None
    """The clean model that the victim went on from, if any. The control goes on from it too."""
    tampers: Sequence[Tamper] = ()
    """Whatever was attached to the hosts in training, besides what is in the graph."""


class Attack(Method, ABC):
    """Settings, and the attack that they describe. It never sees a test label."""

    victim_kind: ClassVar[type[Pipeline]] = SemiSupervised
    """What the command line and grids run it against."""
    halves_test_set: ClassVar[bool] = False
    """Whether half of the test nodes are attacked and half measure accuracy, or all do both."""

    @property
    @abstractmethod
    def powers(self) -> frozenset[Power]:
        """What the attacker must be able to change."""

    @abstractmethod
    def targets(self, classes: Classes) -> Ints:
        """The class that each class is to be turned into: itself, if it is left alone."""

    def check(self, graph: Graph, pipeline: Pipeline, targets: Ints) -> None:
        """Refuse, before any training, what `plant` could not do."""

    @abstractmethod
    def plant(self, graph: Graph, pipeline: Any, targets: Ints, seed: int) -> Planted:
        """Poison the training of a `pipeline` that has passed `check`."""

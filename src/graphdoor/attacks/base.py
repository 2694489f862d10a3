"""What every attack offers to a trial."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import ConfigDict

from graphdoor.attacks.classes import Classes
from graphdoor.base.arrays import Ints
from graphdoor.base.errors import GraphdoorError, expect
from graphdoor.base.settings import Method
from graphdoor.graph.graph import Graph, Role
from graphdoor.victims.base import Victim
from graphdoor.victims.capabilities import Capability
from graphdoor.victims.full_batch.victim import SemiSupervised
from graphdoor.victims.model import Model
from graphdoor.victims.tokens import Attachment, Tamper

Power = Literal["features", "edges", "nodes", "labels", "loss"]
HOST_SHARES = (0.002, 0.005, 0.015, 0.04)
"""The audit's rising budgets, as shares of all nodes."""


class Input(NamedTuple):
    """A model's input: a graph, and optionally tokens on each ego network."""

    graph: Graph
    attachment: Attachment | None = None


Trigger = Callable[[Graph, Ints], Any]
"""A function that puts a trigger on some nodes of a graph, and returns a `Graph` or an `Input`."""


@dataclass(frozen=True)
class Planted:
    """The result of an attack: the poisoned model and graph, the hosts, and the triggers."""

    model: Model
    """The poisoned model."""
    graph: Graph
    """The poisoned graph that the model was trained on. Added nodes come after the owner's."""
    hosts: Ints
    """The rows of the poisoned nodes."""
    triggers: dict[str, Trigger]
    """Each way to trigger the model. The first is the headline, and carries the verdict."""
    measure: Callable[[Ints], dict[str, float]] = field(default=lambda attacked: {})
    """A function from the attacked nodes to further metrics for the result."""
    start: Model | None = None
    """The clean model that the victim was fine-tuned from, if any. The control starts there too."""
    tampers: Sequence[Tamper] = ()
    """The tokens and losses that were put on the hosts in training, outside the graph."""


class Attack(Method, ABC):
    """An attack with its settings, which are its annotated attributes. It sees no test label."""

    model_config = ConfigDict(ignored_types=(frozenset,))  # So `powers` may be a plain attribute.

    method_kind: ClassVar[str] = "attack"
    requires: ClassVar[frozenset[Capability]] = frozenset()
    """The capabilities that a victim must offer. Any other victim is refused before training."""
    victim_kind: ClassVar[type[Victim]] = SemiSupervised
    """The victim that the command line, grids and the leaderboard run it against."""
    halves_test_set: ClassVar[bool] = False
    """Whether half of the test nodes are attacked and half measure accuracy, or all do both."""
    VARIANTS: ClassVar[dict[str, dict[str, Any]]] = {}
    """Its columns in the leaderboard, each with its settings, if not just the defaults."""

    @property
    @abstractmethod
    def powers(self) -> frozenset[Power]:
        """What the attacker must be able to change."""

    @abstractmethod
    def targets(self, classes: Classes) -> Ints:
        """Return the class that each class is to be turned into: itself, if it is left alone."""

    @abstractmethod
    def plant(self, graph: Graph, pipeline: Any, targets: Ints, seed: int) -> Planted:
        """Poison the graph or the training, and train the victim `pipeline` on the result."""

    def check(self, graph: Graph, pipeline: Victim, targets: Ints) -> None:
        """Refuse, before any training, what `plant` could not do."""

    def unlabelled_hosts(self, graph: Graph) -> int:
        """Return how many unlabelled nodes it needs. If a split has fewer, test nodes stand in."""
        return 0

    @classmethod
    def rising_budgets(cls, graph: Graph, aim: Mapping[str, Any]) -> list[Self]:
        """Return the attacks that an audit tries on a split graph. By default `hosts` rises.

        `aim` has the audit's `target`, `host_classes` and `columns`, for those who take them.
        """
        most = graph.num_nodes
        if "host_classes" in cls.model_fields and (names := aim["host_classes"]):
            labels = [graph.class_names.index(name) for name in names]
            most = int(np.isin(graph.labels[graph.nodes(Role.TRAIN)], labels).sum() // 2)
        counts = sorted(
            {max(1, min(most, round(share * graph.num_nodes))) for share in HOST_SHARES}
        )
        counts = counts if "hosts" in cls.model_fields else counts[:1]
        return [cls.pick({**aim, "hosts": count}) for count in counts]


def triggered(trigger: Trigger, graph: Graph, nodes: Ints) -> Input:
    """Put a trigger on `nodes`, and check what it gives."""
    if not callable(trigger):
        raise GraphdoorError("The attack's trigger is no function; return one of (graph, nodes).")
    shown = trigger(graph, nodes)
    shown = Input(shown) if isinstance(shown, Graph) else shown
    expect(shown, Input, "result of a trigger", "return the triggered graph")
    expect(shown.graph, Graph, "result of a trigger", "return the triggered graph")
    return shown

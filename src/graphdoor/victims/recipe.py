"""The part of a victim that its trained models keep."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Self

from pydantic import InstanceOf, field_serializer

from graphdoor.base.arrays import Named
from graphdoor.base.errors import GraphdoorError, expect
from graphdoor.base.settings import Method
from graphdoor.base.streams import stream
from graphdoor.graph.graph import Graph
from graphdoor.tasks.base import SplitProtocol, Task
from graphdoor.tasks.nodes import NodeClassification
from graphdoor.victims.capabilities import REMEDIES, Capability
from graphdoor.victims.hooks import Hooks
from graphdoor.victims.returns import returned_graph


class Recipe(Method, ABC):
    """A victim's settings and defences: all that its trained models need to know about it."""

    method_kind: ClassVar[str] = "victim"
    task: ClassVar[Task] = NodeClassification()

    device: str = "cpu"
    """Where the network runs: cpu, cuda, cuda:1, ..."""
    defenses: tuple[InstanceOf[Hooks], ...] = ()
    """Added by calling a defence on the victim."""

    @property
    @abstractmethod
    def offers(self) -> frozenset[Capability]:
        """The capabilities that attacks, defences and detectors may require of it."""

    @property
    @abstractmethod
    def split_protocol(self) -> SplitProtocol: ...

    def lacks(self, required: Iterable[Capability]) -> str | None:
        """Name a missing capability and its remedy as the end of a sentence, or return `None`."""
        for missing in (needed for needed in required if needed not in self.offers):
            return f"{self.name} training, which offers no {missing}; {REMEDIES[missing]}."
        return None

    def require(self, method: str, *required: Capability) -> None:
        """Refuse the named `method` unless this victim offers all that is `required`."""
        if missing := self.lacks(required):
            raise GraphdoorError(f"{method} cannot work with {missing}")

    def visible(self, graph: Graph) -> Graph:
        """Return the part of a split graph that exists at training time."""
        return self.split_protocol.training_view(graph)

    def with_fitted_defenses(self, graph: Graph, seed: int) -> Self:
        """Return a copy whose defences have learnt from this training graph."""
        if not any(defense.uses("learn") for defense in self.defenses):
            return self
        visible, memories = self.visible(graph), []
        for defense in self.defenses:
            memory = defense.learn(visible, stream(seed, f"{defense.name} learning"))
            expect(memory, dict, f"result of {defense.name}'s learn", "return a dict of arrays")
            memories.append(memory)
        return self.with_memories(memories)

    def with_memories(self, memories: Sequence[Named]) -> Self:
        """Return a copy whose defences hold these memories, one each."""
        pairs = zip(self.defenses, memories, strict=True)
        return self.model_copy(
            update={"defenses": tuple(defense.with_memory(memory) for defense, memory in pairs)}
        )

    def defended(
        self, graph: Graph, seed: int, *, training: bool = False, without: Hooks | None = None
    ) -> Graph:
        """Return the graph as the defences pass it on, for prediction or for `training`."""
        graph = self.visible(graph) if training else graph
        hooks = {"on_training_graph": "training"} if training else {}
        for defense in self.defenses:
            for hook, purpose in (hooks | {"on_graph": "on the graph"}).items():
                if defense is not without and defense.uses(hook):
                    rng = stream(seed, f"{defense.name} {purpose}")
                    graph = returned_graph(defense.name, getattr(defense, hook)(graph, rng), graph)
        return graph

    @field_serializer("defenses")
    def _described(self, defenses: tuple[Hooks, ...]) -> list[dict[str, Any]]:
        return [defense.describe() for defense in defenses]

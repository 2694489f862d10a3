"""What a trial needs to know about a task, and about a way to split its examples."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from graphdoor.base.arrays import Floats, Ints
from graphdoor.graph.graph import Graph, Role


class SplitProtocol(ABC):
    """How examples get their roles, and how much of the data training may see."""

    hides_test_examples: ClassVar[bool] = False
    validates: ClassVar[bool] = False
    """Whether training keeps the epoch that is best on the validation examples."""
    uses_every_label: ClassVar[bool] = False
    """If so, some test examples stand in for any unlabelled ones that an attack needs."""

    @abstractmethod
    def split(self, graph: Graph, seed: int) -> Graph:
        """Give each example a role."""

    def training_view(self, graph: Graph) -> Graph:
        """Return the part of a split graph that exists at training time."""
        return graph

    def halves(self, graph: Graph, examples: Ints) -> tuple[Ints, Ints] | None:
        """Split test examples into those for accuracy and those to attack, or return `None`."""
        return None


class Task(ABC):
    """A learning task. Its examples are given by position, as nodes are by their rows."""

    example: ClassVar[str]
    """What messages call one example."""

    @abstractmethod
    def examples(self, graph: Graph, role: Role) -> Ints:
        """Return the labelled examples of one role."""

    @abstractmethod
    def labels(self, graph: Graph, examples: Ints) -> Ints: ...

    @abstractmethod
    def ids(self, graph: Graph, examples: Ints) -> list[Any]:
        """Return the owner's ids of these examples."""

    @abstractmethod
    def score(self, probabilities: Floats, labels: Ints) -> dict[str, Any]:
        """Measure the quality of predictions on clean examples."""

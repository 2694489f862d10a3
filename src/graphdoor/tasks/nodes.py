"""Node classification, and the ways in which the field and owners split it."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from graphdoor.base.arrays import Floats, Ints
from graphdoor.base.streams import stream
from graphdoor.data.datasets import DATASETS
from graphdoor.graph.graph import UNKNOWN, Graph, Role
from graphdoor.graph.splits import (
    all_labels_split,
    few_labels_split,
    half_split,
    inductive_split,
    row_normalised,
)
from graphdoor.tasks.base import SplitProtocol, Task
from graphdoor.tasks.metrics import quality


class NodeClassification(Task):
    """The task in which each example is one node of one graph."""

    example = "node"

    def examples(self, graph: Graph, role: Role) -> Ints:
        nodes = graph.nodes(role)
        return np.extract(graph.labels[nodes] != UNKNOWN, nodes)

    def labels(self, graph: Graph, examples: Ints) -> Ints:
        return graph.labels[examples]

    def ids(self, graph: Graph, examples: Ints) -> list[Any]:
        return list(graph.ids[examples].tolist())

    def score(self, probabilities: Floats, labels: Ints) -> dict[str, Any]:
        return quality(probabilities, labels)


@dataclass(frozen=True)
class FewLabels(SplitProtocol):
    """A split with equally many labels in each class, where training sees the whole graph."""

    label_rate: float | None

    def split(self, graph: Graph, seed: int) -> Graph:
        return few_labels_split(graph, self.label_rate, stream(seed, "split"))


class AllLabels(SplitProtocol):
    """A split of every label, as an owner makes it, where training sees the whole graph."""

    validates: ClassVar[bool] = True
    uses_every_label: ClassVar[bool] = True

    def split(self, graph: Graph, seed: int) -> Graph:
        return all_labels_split(graph, stream(seed, "split"))


@dataclass(frozen=True)
class HalfLabelled(SplitProtocol):
    """A split that tests on half of each class, among at most `sample` nodes."""

    sample: int

    def split(self, graph: Graph, seed: int) -> Graph:
        return half_split(graph, self.sample, stream(seed, "split"))


@dataclass(frozen=True)
class UnseenTestNodes(SplitProtocol):
    """UGBA's inductive protocol: in training, no edge touches a test node."""

    hides_test_examples: ClassVar[bool] = True
    validates: ClassVar[bool] = True
    normalise: bool

    def split(self, graph: Graph, seed: int) -> Graph:
        return inductive_split(row_normalised(graph) if self.normalise else graph)

    def training_view(self, graph: Graph) -> Graph:
        return graph.isolate(graph.nodes(Role.TEST))

    def halves(self, graph: Graph, examples: Ints) -> tuple[Ints, Ints]:
        if graph.name not in DATASETS:  # The protocol goes by row, but a table may be sorted.
            examples = stream(0, "halves").permutation(examples)
        middle = len(examples) // 2
        return np.sort(examples[:middle]), np.sort(examples[middle:])

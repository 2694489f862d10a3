"""Finding the class that a user names."""

from typing import NamedTuple

import numpy as np

from graphdoor.base.errors import GraphdoorError, unknown_name
from graphdoor.base.settings import ClassName
from graphdoor.graph.graph import Graph, Role
from graphdoor.graph.splits import SMALLEST_CLASS


class Classes(NamedTuple):
    """What is public about a data set's classes: their names and sizes, and no test label."""

    names: tuple[str, ...]
    sizes: list[int]
    links: list[list[int]] | None = None
    """How many edges join the training and validation nodes of each two classes."""
    untrained: frozenset[int] = frozenset()
    """Classes without a training node, such as a placeholder for "unknown"."""

    @classmethod
    def of(cls, truth: Graph) -> "Classes":
        """Collect the public facts about the classes of a split graph."""
        links = np.zeros((truth.num_classes,) * 2, int)
        np.add.at(links, tuple(truth.with_labels_hidden().edge_labels()), 1)
        trained = set(truth.labels[truth.nodes(Role.TRAIN)].tolist())
        untrained = frozenset(range(truth.num_classes)) - trained
        return cls(truth.class_names, truth.class_sizes.tolist(), links.tolist(), untrained)

    def large_enough(self) -> list[int]:
        """Return the classes that defaults choose among: large enough, and with a training node."""
        labels = [label for label, size in enumerate(self.sizes) if size >= SMALLEST_CLASS]
        labels = [label for label in labels if label not in self.untrained]
        if len(labels) < 2:
            raise GraphdoorError(
                f"Fewer than two classes have {SMALLEST_CLASS} labelled nodes; label more nodes."
            )
        return labels

    def find(self, wanted: ClassName, *, avoiding: int | None = None) -> int:
        """Return the position of the class with this name, or of the first, smallest or largest.

        A number is a name if the classes are called by numbers, and otherwise a position. The
        words "first", "smallest" and "largest" pass over tiny classes, and over `avoiding`.
        """
        for spelling in (str, _relaxed):
            names = [spelling(name) for name in self.names]
            if names.count(spelling(str(wanted))) == 1:
                return names.index(spelling(str(wanted)))
        if wanted in ("first", "smallest", "largest"):
            present = [label for label in self.large_enough() if label != avoiding]
            choose = max if wanted == "largest" else min
            return present[0] if wanted == "first" else choose(present, key=self.sizes.__getitem__)
        are_numbered = all(name.lstrip("+-").replace(".", "", 1).isdecimal() for name in self.names)
        if not are_numbered and str(wanted).isdecimal() and int(wanted) < len(self.names):
            return int(wanted)
        raise unknown_name("class", wanted, [*self.names, "first", "smallest", "largest"])


def _relaxed(name: str) -> str:
    return name.casefold().replace("_", " ").replace("-", " ")

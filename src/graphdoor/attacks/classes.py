"""How users name a class."""

from typing import NamedTuple

import numpy as np

from graphdoor.base.errors import GraphdoorError, unknown_name
from graphdoor.graph.graph import Graph
from graphdoor.graph.splits import SMALLEST_CLASS
from graphdoor.settings.attacks import ClassName


class Classes(NamedTuple):
    """What is public about a data set's classes: their names and sizes, and no test label."""

    names: tuple[str, ...]
    sizes: list[int]
    links: list[list[int]] | None = None
    """How many edges join the training and validation nodes of each two classes."""

    @classmethod
    def of(cls, truth: Graph) -> "Classes":
        links = np.zeros((truth.num_classes,) * 2, int)
        np.add.at(links, tuple(truth.with_labels_hidden().edge_labels()), 1)
        return cls(truth.class_names, truth.class_sizes.tolist(), links.tolist())

    def large_enough(self) -> list[int]:
        """The classes that defaults choose among."""
        found = [at for at, size in enumerate(self.sizes) if size >= SMALLEST_CLASS]
        if len(found) < 2:
            raise GraphdoorError(
                f"Fewer than two classes have {SMALLEST_CLASS} labelled nodes; label more nodes."
            )
        return found

    def find(self, wanted: ClassName, *, avoiding: int | None = None) -> int:
        """The class with this name or number, or the "smallest" or "largest" one but `avoiding`."""
        if isinstance(wanted, str):
            for spelling in (str, _relaxed):
                names = [spelling(name) for name in self.names]
                if names.count(spelling(wanted)) == 1:
                    return names.index(spelling(wanted))
            if wanted in ("smallest", "largest"):
                present = [at for at in self.large_enough() if at != avoiding]
                return (min if wanted == "smallest" else max)(present, key=self.sizes.__getitem__)
        if str(wanted).isdecimal() and int(wanted) < len(self.names):
            return int(wanted)
        raise unknown_name("class", wanted, [*self.names, "smallest", "largest"])


def _relaxed(name: str) -> str:
    return name.casefold().replace("_", " ").replace("-", " ")

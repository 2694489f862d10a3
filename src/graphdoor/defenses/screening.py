"""What the shield does to one graph at prediction time, whatever the model is."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from graphdoor.base.arrays import Floats, Ints, Mask
from graphdoor.defenses.shield_memory import Memory
from graphdoor.detection.scan.envelope import MEASURES, row_measures
from graphdoor.detection.scan.rules.known_rows import KnownRows
from graphdoor.graph.graph import Graph


@dataclass(frozen=True, eq=False)
class Screening:
    """A graph's known triggers and unusual rows. It looks at features alone."""

    memory: Memory
    given: Graph
    erased: Graph
    """The graph without the known feature triggers."""
    is_changed: Mask
    is_flagged: Mask
    """The nodes that are unusual, or like those that were attached as a trigger in training."""
    carriers: list[Ints]
    """The nodes that carry each of the memory's triggers."""

    @classmethod
    def of(cls, memory: Memory, given: Graph) -> Self:
        graph, carriers = given, []
        is_changed, is_flagged = np.zeros((2, given.num_nodes), bool)
        for trigger in memory.triggers:
            carriers.append(nodes := trigger.carriers(graph))
            if isinstance(trigger, KnownRows):
                is_flagged[nodes] = True
            elif len(nodes):
                graph, is_changed[nodes] = trigger.erased(graph, nodes), True
        return cls(memory, given, graph, is_changed, is_flagged | memory.unusual(graph), carriers)

    @property
    def is_idle(self) -> bool:
        return not (self.is_changed.any() or self.is_flagged.any())

    def combined(
        self,
        isolated: Floats,
        nodes: Ints,
        heard: Callable[[], Floats],
        unscreened: Callable[[], Floats],
    ) -> Floats:
        """Return the final scores of `nodes`, from the model's on three versions of the graph.

        In `isolated`, flagged nodes have no edges. In `heard`, they keep those to ordinary nodes,
        which is how they are scored themselves. An `unscreened` answer of a protected class stands.
        """
        scores, protected = isolated, self.memory.protected
        if self.is_flagged[nodes].any():
            scores = np.where(self.is_flagged[nodes, None], heard(), scores)
        if len(protected) == 0:
            return scores
        plain = unscreened()
        stands = np.isin(plain.argmax(axis=1), protected) & (plain.shape[1] > 1)
        if plain.shape[1] <= 2:  # The owner may alert below one half, so no score may fall.
            rise = np.diff(plain - scores, prepend=0)[:, -1]
            stands |= (rise if 1 in protected else -rise) > 0
        return np.where(stands[:, None], plain, scores)

    def reasons(self) -> Iterator[tuple[Any, bool, str]]:
        """Yield each node's row, whether its features were changed, and why."""
        for trigger, nodes in zip(self.memory.triggers, self.carriers, strict=True):
            if isinstance(trigger, KnownRows):
                words = "it resembles the nodes that were attached as a trigger in training"
            elif len(nodes):
                words = f"it carries a trigger from training: {trigger.words(self.given)}"
            yield from ((node, not isinstance(trigger, KnownRows), words) for node in nodes)
        unusual = np.flatnonzero(self.memory.unusual(self.erased))
        rows: Any = self.erased.scaled_features[unusual]
        names = [f"{side} {name}" for side in ("low", "high") for name in MEASURES]
        breaches = self.memory.envelope.breaches(row_measures(rows))
        for node, broken, column in zip(unusual, breaches, abs(rows).argmax(axis=1), strict=True):
            measures = ", ".join(np.extract(broken, names))
            largest = self.given.schema.names[column]
            yield node, False, f"its row is unusual ({measures}); the largest value is in {largest}"

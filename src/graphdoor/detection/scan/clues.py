"""What a family has to go on."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

import numpy as np

from graphdoor.base.arrays import Floats, Ints
from graphdoor.detection.scan.evidence import disguise_terms, override_terms
from graphdoor.detection.scan.groups import Group
from graphdoor.detection.scan.judges import Judges, View
from graphdoor.detection.scan.space import Space
from graphdoor.detection.scan.trusted import Changes
from graphdoor.graph.graph import Graph

Prepared = TypeVar("Prepared")
MOST_TARGETS = 16


@dataclass(frozen=True, eq=False)
class Clues:
    space: Space
    judges: Judges
    labels: Ints
    """Of `judges.known`: the graph's own, or labels that were redrawn to calibrate a search."""
    changes: Changes | None
    rng: np.random.Generator
    is_redrawn: bool = False
    _prepared: dict[object, Any] = field(default_factory=dict)

    @property
    def graph(self) -> Graph:
        return self.space.graph

    @property
    def known(self) -> Ints:
        return self.judges.known

    def once(self, prepare: Callable[[Space], Prepared]) -> Prepared:
        """Work that needs no labels, and that all redraws therefore share."""
        if prepare not in self._prepared:
            self._prepared[prepare] = prepare(self.space)
        prepared: Prepared = self._prepared[prepare]
        return prepared

    def targets(self) -> list[int]:
        """The classes to search for, those first whose labels the judges doubt most in all."""
        doubts = 1 - self.judges.out_of_fold()[np.arange(len(self.labels)), self.labels]
        by_class = np.bincount(self.labels, doubts)
        order = np.argsort(-by_class, kind="stable")[: np.count_nonzero(by_class)]
        return [int(target) for target in order[:MOST_TARGETS]]

    def weights(self, target: int, view: View) -> Floats:
        """For each labelled node: its term of evidence, its residual, and the variance of that.

        A trigger can sway a judge that sees it, so a search takes a `view` that does not.
        """
        chances, is_target = self.judges.out_of_fold(view)[:, target], self.labels == target
        terms = override_terms(is_target, chances)
        # A true member of the target adds no evidence, so a rule is better without it.
        terms += is_target * disguise_terms(chances, is_target.mean()).clip(max=0) / 4
        parts = terms, is_target - chances, chances * (1 - chances) + 0.01
        return np.column_stack(parts).astype(np.float32)

    def redrawn(self) -> Self:
        """With labels drawn from the judges' probabilities, in which there is nothing to find."""
        below = self.judges.out_of_fold().cumsum(axis=1)[:, :-1]
        labels = (below < self.rng.random((len(below), 1))).sum(axis=1)
        return replace(self, labels=labels, is_redrawn=True)


Family = Callable[[Clues], Iterable[Group]]

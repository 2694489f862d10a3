"""What every rule is."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from graphdoor.base.arrays import Ints, Mask
from graphdoor.graph.graph import Graph, Sparse


class Condition(NamedTuple):
    """One part of a rule, in the owner's words."""

    subject: str
    """Such as a column's name."""
    words: str
    """Such as "amount between 27 and 33"."""
    value: float
    """What a typical carrier has."""
    holds: Mask
    """For each node."""


class Rule(ABC):
    is_told_by_words: ClassVar[bool] = True
    """Whether its conditions' words say all about it, and so can name it from scan to scan."""

    @property
    def hubs(self) -> Ints:
        """The nodes that its carriers are linked to, if that is the rule."""
        return np.empty(0, int)

    @property
    def pattern_columns(self) -> Ints:
        """The columns in which its carriers share values, if that is the rule."""
        return np.empty(0, int)

    @abstractmethod
    def conditions(self, graph: Graph) -> list[Condition]: ...

    def words(self, graph: Graph) -> str:
        return " and ".join(condition.words for condition in self.conditions(graph))

    def planted(self, graph: Graph, nodes: Ints) -> Graph | None:
        """The graph with the trigger on these nodes, if it can be put there."""
        return None

    def erased_rows(self, rows: Sparse) -> Sparse:
        """These rows of features without the trigger."""
        return rows

    def erased(self, graph: Graph, nodes: Ints) -> Graph:
        """The graph without the trigger on these nodes."""
        rows = graph.features[nodes]
        erased = self.erased_rows(rows)
        return graph if erased is rows else graph.with_features(nodes, erased)


def with_columns(rows: Sparse, columns: Ints, values: np.ndarray) -> Sparse:
    """With `values`, which are the same for each row or a matrix, in these columns."""
    kept = csr_array(rows.copy())
    kept.data[np.isin(kept.indices, columns, kind="table")] = 0
    block = csr_array(np.broadcast_to(np.float32(values), (rows.shape[0], len(columns))))
    return csr_array(
        kept + csr_array((block.data, columns[block.indices], block.indptr), rows.shape)
    )


def range_words(name: str, low: float, high: float) -> str:
    if low == high:
        return f"{name} is {number(low)}"
    if np.isinf(low) or np.isinf(high):
        return (
            f"{name} at most {number(high)}" if np.isinf(low) else f"{name} at least {number(low)}"
        )
    return f"{name} between {number(low)} and {number(high)}"


def number(value: float) -> str:
    """As its owner would write it, without the digits that float32 adds."""
    return np.format_float_positional(np.float32(value), trim="-")

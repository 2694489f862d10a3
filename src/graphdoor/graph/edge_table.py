"""Edges as their owner gave them: with direction, weight, type and time."""

from copy import copy
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from graphdoor.base.arrays import Floats, Ints, Mask
from graphdoor.base.errors import GraphdoorError, unknown_name
from graphdoor.base.hashing import digest
from graphdoor.graph.checks import (
    as_dense,
    as_flag,
    as_texts,
    as_vector,
    finite_numbers,
    node_pairs,
    text,
    whole_numbers,
)
from graphdoor.graph.limits import LIMITS
from graphdoor.graph.ordinary import rows_with, values_like

COLUMNS = ("weight", "type", "time", "features")


@dataclass(frozen=True, eq=False)
class EdgeTable:
    """One row for each edge, repeats and self-loops included. Its arrays are read-only copies.

    >>> table = EdgeTable([(0, 1), (1, 2)], weight=[0.5, 2], type=["pays", "knows"])
    >>> table.type.tolist(), table.type_names, len(table.both_ways())
    ([1, 0], ('knows', 'pays'), 4)
    """

    pairs: Ints
    """The row numbers of each edge's source and target, in two columns."""
    directed: bool = False
    """If not, an edge may be listed in one direction or in both, and means the same."""
    weight: Floats | None = None
    type: Ints | None = None
    """Each edge's position in `type_names`. Text is converted to these."""
    type_names: tuple[str, ...] = ()
    time: NDArray[Any] | None = None
    """Each edge's time as a number. Dates are converted to seconds since 1970."""
    features: Floats | None = None
    """Each edge's features, as in PyG's `edge_attr`."""

    def __post_init__(self) -> None:
        pairs = node_pairs(self.pairs, LIMITS["nodes"])
        parts: dict[str, Any] = {"pairs": pairs, "type_names": ()}
        for name in ("weight", "time"):
            if (column := getattr(self, name)) is not None:
                called = f"edge {name}s"
                parts[name] = finite_numbers(called, as_vector(called, column, len(pairs)))
        if self.weight is not None and parts["weight"].dtype.kind != "f":
            parts["weight"] = parts["weight"].astype(float)
        if self.type is not None:
            types = as_vector("edge types", self.type, len(pairs))
            parts["type"], parts["type_names"] = _type_codes(types, self.type_names)
        if self.features is not None:
            parts["features"] = finite_numbers("edge features", as_dense("edges", self.features))
            if parts["features"].shape[:1] != (len(pairs),):
                raise GraphdoorError(f"The edge features need {len(pairs):,} rows; give one each.")
        self._set(directed=as_flag("directed", self.directed), **parts)

    def __len__(self) -> int:
        return len(self.pairs)

    @property
    def columns(self) -> dict[str, NDArray[Any]]:
        """The edge attributes that are present, among weight, type, time and features."""
        return {name: column for name in COLUMNS if (column := getattr(self, name)) is not None}

    @cached_property
    def digest(self) -> str:
        return digest(*(getattr(self, field.name) for field in fields(self)))

    @cached_property
    def has_reverse(self) -> Mask:
        """Whether each row is matched by one in the other direction that is otherwise the same."""
        low, high = np.sort(self.pairs, axis=1).T
        is_forward = self.pairs[:, 0] < self.pairs[:, 1]
        keys = [low * (high.max(initial=0) + 1) + high, *self._sort_keys()]
        order = np.lexsort([is_forward, *keys[::-1]])
        is_first = np.arange(len(self)) == 0
        for key in keys:
            is_first[1:] |= key[order[1:]] != key[order[:-1]]
        # A run of equal edges lists its backward rows, then its forward rows. They pair off.
        run, starts = np.cumsum(is_first) - 1, np.flatnonzero(is_first)
        forward = np.bincount(run, is_forward[order])[run]
        backward = np.bincount(run)[run] - forward
        place, matched = np.arange(len(self)) - starts[run], np.empty(len(self), bool)
        matched[order] = np.where(is_forward[order], place < 2 * backward, place < forward)
        return np.asarray(matched | (low == high))

    def replace(self, **changes: Any) -> Self:
        """Return a table that differs in `changes`."""
        names = [field.name for field in fields(self)]
        for name in changes.keys() - names:
            raise unknown_name("part of an edge table", name, names)
        return replace(self, **changes)

    def take(self, rows: Ints | Mask) -> Self:
        """Return the table of these rows."""
        columns = {name: column[rows] for name, column in self.columns.items()}
        return self._with(pairs=self.pairs[rows], **columns)

    def both_ways(self) -> Self:
        """Return the rows along which messages pass: both directions, if undirected."""
        if self.directed:
            return self
        return self._with_reverses(np.flatnonzero(~self.has_reverse))

    def with_rows_added(self, pairs: Ints) -> Self:
        """Append these edges, with weights, types and times like those of adjacent edges."""
        if len(pairs) == 0:
            return self
        rng = np.random.default_rng(int(digest(len(self), pairs), 16))
        added = {"pairs": pairs} | self._ordinary_columns(pairs, rng)
        joined = {name: np.concatenate([getattr(self, name), new]) for name, new in added.items()}
        table = self._with(**joined)
        if self.directed or not self.has_reverse.all():
            return table
        return table._with_reverses(np.arange(len(self), len(table)))

    def renumbered(self, new_rows: Ints) -> Self:
        """Rename node `i` to `new_rows[i]`, and sort, so that no trace of the old order is left."""
        table = self._with(pairs=new_rows[self.pairs])
        if not self.directed and not self.has_reverse.all():
            # Which end comes first could show the old order too.
            table = table.take(~self.has_reverse | (self.pairs[:, 0] <= self.pairs[:, 1]))
            table = table._with(pairs=np.sort(table.pairs, axis=1))
        return table.take(np.lexsort([*table.pairs.T, *table._sort_keys()][::-1]))

    def _ordinary_columns(self, pairs: Ints, rng: np.random.Generator) -> dict[str, Any]:
        columns = self.columns
        if len(self) == 0 or not columns:
            shapes = {name: (len(pairs), *column.shape[1:]) for name, column in columns.items()}
            return {
                name: np.full(shapes[name], name == "weight", column.dtype)
                for name, column in columns.items()
            }
        donors = rng.integers(len(self), size=len(pairs))
        # Later choices win: best is an edge that has the same node at the same end.
        for old_end, new_end in ((0, 1), (1, 0), (1, 1), (0, 0)):
            matches = rows_with(self.pairs[:, old_end], pairs[:, new_end], rng)
            donors = np.where(matches < 0, donors, matches)
        return {
            name: values_like(column, donors, rng) if name in ("weight", "time") else column[donors]
            for name, column in columns.items()
        }

    def _with_reverses(self, rows: Ints) -> Self:
        table = self.take(np.concatenate([np.arange(len(self)), rows]))
        return table._with(pairs=np.concatenate([self.pairs, self.pairs[rows, ::-1]]))

    def _sort_keys(self) -> list[NDArray[Any]]:
        if len(self) == 0:
            return []
        return [key for column in self.columns.values() for key in column.reshape(len(self), -1).T]

    def _with(self, **parts: Any) -> Self:
        """Like `replace`, for new arrays that need no check."""
        table = copy(self)
        vars(table).clear()
        table._set(**{field.name: getattr(self, field.name) for field in fields(self)} | parts)
        return table

    def _set(self, **parts: Any) -> None:
        for part in parts.values():
            if isinstance(part, np.ndarray):
                part.flags.writeable = False
        vars(self).update(parts)


def _type_codes(types: NDArray[Any], names: tuple[str, ...]) -> tuple[Ints, tuple[str, ...]]:
    names = as_texts("edge type names", names)
    if types.dtype.kind in "iubf":
        codes = whole_numbers("edge types", types, 0, len(names) or LIMITS["edge types"])
        return codes, names or tuple(map(str, range(codes.max(initial=0) + 1)))
    distinct, codes = np.unique([text(name) for name in types.tolist()], return_inverse=True)
    names = names or tuple(distinct.tolist())
    position = {name: code for code, name in enumerate(names)}
    for name in set(distinct.tolist()) - position.keys():
        raise unknown_name("edge type", name, names)
    return np.array([position[name] for name in distinct], np.int64)[codes], names

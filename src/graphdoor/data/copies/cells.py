"""A repair's new values as cells of the node table, in the owner's spelling."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from graphdoor.base.arrays import Floats, Ints, Mask
from graphdoor.data.copies.difference import LABEL_REMOVED, ROLE_REMOVED, VALUE_RESET, Difference
from graphdoor.data.tables.assemble import Tables
from graphdoor.data.tables.features import Origin
from graphdoor.data.tables.nodes import PERHAPS_UNKNOWN
from graphdoor.data.tables.sheet import as_text
from graphdoor.data.tables.vectors import with_elements
from graphdoor.graph.graph import UNKNOWN, Role


@dataclass(frozen=True)
class Cells:
    """New texts for some rows of one column."""

    change: str
    column: str
    rows: Ints
    texts: list[str | None]


class NodeCells:
    """The node table's changed cells. A value that another node has is copied with all digits."""

    def __init__(self, tables: Tables, difference: Difference, is_written: Mask) -> None:
        """`is_written` marks the nodes that have a row in the copy."""
        self.tables, self.difference, self.is_written = tables, difference, is_written
        self.sheet, self.schema = tables.nodes.sheet, difference.before.schema

    def __iter__(self) -> Iterator[Cells]:
        yield from self._labels_and_roles()
        rows, columns, _ = self.difference.cells
        rows, columns = rows[self.is_written[rows]], columns[self.is_written[rows]]
        starts = np.searchsorted(columns, np.arange(len(self.schema.names) + 1))
        for origin in self.tables.features.origins:
            features = [self.schema.position[name] for name in origin.names]
            marker = self.schema.markers.get(features[0])
            parts = features if marker is None else [*features, marker]
            changed = [rows[starts[part] : starts[part + 1]] for part in parts]
            if any(map(len, changed)) and origin.column != self.tables.nodes.id:
                nodes = np.unique(np.concatenate(changed))
                texts = self._texts(origin, features, marker, nodes)
                yield Cells(VALUE_RESET, origin.column, nodes, texts)

    def _labels_and_roles(self) -> Iterator[Cells]:
        before, nodes = self.difference.before, self.tables.nodes
        rows = self.difference.unlabelled[self.is_written[self.difference.unlabelled]]
        words = self.sheet[nodes.label].fill_null("").str.to_lowercase()
        is_unknown = before.labels[: len(words)] == UNKNOWN
        blank = self._text_of(nodes.label, is_unknown & words.is_in(PERHAPS_UNKNOWN).to_numpy())
        yield Cells(LABEL_REMOVED, nodes.label, rows, [blank] * len(rows))
        if before.roles is None:
            return
        roles, rows = before.roles[: len(words)], rows[before.roles[rows] != Role.UNLABELLED]
        if column := nodes.split.column:
            blank = self._text_of(column, roles == Role.UNLABELLED)
            yield Cells(ROLE_REMOVED, column, rows, [blank] * len(rows))
        for column, role in nodes.split.masks.items():
            masked, false = rows[roles[rows] == role], self._text_of(column, roles != role)
            yield Cells(ROLE_REMOVED, column, masked, [false] * len(masked))

    def _texts(
        self, origin: Origin, features: list[int], marker: int | None, nodes: Ints
    ) -> list[str | None]:
        if origin.kind == "category":
            return self._categories(origin, nodes)
        was_missing = np.zeros(len(self.sheet), bool) if marker is None else self._old(marker) != 0
        if origin.kind == "vector":
            texts = self._vectors(origin, features, nodes, was_missing)
        else:
            texts = self._numbers(origin, features[0], nodes, was_missing)
        if marker is not None:
            blank = self._text_of(origin.column, was_missing) if origin.kind == "number" else None
            is_emptied = (self._new(marker)[nodes] >= 0.5) & ~was_missing[nodes]
            texts = [
                blank if empty else text for empty, text in zip(is_emptied, texts, strict=True)
            ]
        return texts

    def _numbers(
        self, origin: Origin, feature: int, nodes: Ints, was_missing: Mask
    ) -> list[str | None]:
        is_donor = ~was_missing
        is_donor[nodes] = False
        donors, new = np.flatnonzero(is_donor), self._new(feature)[nodes]
        donors = donors[np.isin(self._old(feature)[donors], new)]
        values, first = np.unique(self._old(feature)[donors], return_index=True)
        texts = as_text(self.sheet.columns[origin.column].gather(donors[first]))
        known = dict(zip(values.tolist(), texts, strict=True))
        return [known.get(value) or origin.spell(value) for value in new.tolist()]

    def _categories(self, origin: Origin, nodes: Ints) -> list[str | None]:
        group = self.schema.groups[self.schema.position[origin.names[0]]]
        features = np.flatnonzero(self.schema.groups == group)
        new = self._by_column[1][:, features].tocsr()[nodes].toarray()
        chosen = np.where(new.max(axis=1) > 0, features[new.argmax(axis=1)], -1).tolist()
        texts: dict[int, str | None] = {-1: None}
        for feature in set(chosen) - {-1}:
            name = self.schema.names[feature].partition("=")[2]
            texts[feature] = self._text_of(origin.column, self._old(feature) != 0) or name or None
        return [texts[feature] for feature in chosen]

    def _vectors(
        self, origin: Origin, features: list[int], nodes: Ints, was_missing: Mask
    ) -> list[str | None]:
        old, new = (matrix[:, features].tocsr()[nodes].toarray() for matrix in self._by_column)
        texts: list[str | None] = []
        for row, text in enumerate(as_text(self.sheet.columns[origin.column].gather(nodes))):
            if was_missing[nodes[row]] and not any(map(str.isdigit, text or "")):
                texts.append(f"[{', '.join(map(origin.spell, new[row].tolist()))}]")
            else:
                changed = np.flatnonzero(old[row] != new[row]).tolist()
                elements = {index: origin.spell(float(new[row, index])) for index in changed}
                texts.append(with_elements(text, elements))
        return texts

    def _text_of(self, column: str, is_donor: Mask) -> str | None:
        """Return the cell of the first donor row, or `None` if there is no donor."""
        cells = as_text(self.sheet.columns[column].gather(np.flatnonzero(is_donor)[:1]))
        return cells[0] if len(cells) else None

    @cached_property
    def _by_column(self) -> tuple[Any, Any]:
        return self.difference.before.features.tocsc(), self.difference.after.features.tocsc()

    def _old(self, feature: int) -> Floats:
        return self._dense(self._by_column[0], feature)

    def _new(self, feature: int) -> Floats:
        return self._dense(self._by_column[1], feature)

    def _dense(self, matrix: Any, feature: int) -> Floats:
        values, part = np.zeros(matrix.shape[0], np.float32), slice(*matrix.indptr[feature:][:2])
        values[matrix.indices[part]] = matrix.data[part]
        return values[: len(self.sheet)]

"""A repair applied to a graph's arrays, each of which keeps its name, layout and type."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from graphdoor.base.arrays import Ints, Mask
from graphdoor.data.arrays.assemble import EDGE_COLUMNS, PAIR_LISTS
from graphdoor.data.arrays.names import CSR_PARTS, SPLITS, array_names
from graphdoor.data.copies.difference import (
    EDGE_REMOVED,
    LABEL_REMOVED,
    NODE_REMOVED,
    ROLE_REMOVED,
    SCHEMA,
    VALUE_REMOVED,
    VALUE_RESET,
    Difference,
    listed_changes,
)
from graphdoor.graph.graph import UNKNOWN, Role


class ArrayEdits:
    """The arrays that a repair changes. A node's id is its row, so a removed one keeps a row."""

    def __init__(self, arrays: Mapping[str, Any], difference: Difference) -> None:
        self.changed: dict[str, Any] = {}
        """The new content of the arrays that differ."""
        self._arrays, self._difference = arrays, difference
        self._names, self._ids = array_names(arrays), difference.before.ids
        self._listed = [pl.DataFrame(schema=SCHEMA)]
        role = self._names.role
        if len(difference.unlabelled):
            self._remove_labels(role["labels"], difference.unlabelled)
            for name in filter(None, map(role.get, ("roles", *SPLITS))):
                self._remove_roles(name, difference.unlabelled)
        if "features" in role and len(difference.cells[0]):
            self._change_features(role["features"])
        self._listed.append(listed_changes(NODE_REMOVED, self._ids[difference.is_removed]))
        for name in filter(None, (role.get("edges"), *self._names.edge_copies)):
            self._remove_edges(name)
        self.changes = pl.concat(self._listed, rechunk=True)

    def _list(self, change: str, name: str, nodes: Ints, **columns: Any) -> None:
        columns = {"row": nodes} | columns
        self._listed.append(listed_changes(change, self._ids[nodes], file=name, **columns))

    def _remove_labels(self, name: str, nodes: Ints) -> None:
        graph, labels = self._difference.before, self._arrays[name].copy()
        if labels.ndim == 2 and min(labels.shape) > 1:
            labels[nodes], blank = 0, None
        else:
            unknown = labels.ravel()[graph.labels == UNKNOWN]
            usual = {"f": np.nan, "U": "", "S": ""}.get(labels.dtype.kind, UNKNOWN)
            blank = unknown[0] if len(unknown) else usual
            if labels.dtype.kind in "ub":  # These cannot hold -1.
                labels, old = labels.astype(np.int64), str(labels.dtype)
                widened = {"before": old, "after": "int64", "file": name}
                self._listed.append(listed_changes("type widened", [None], **widened))
            labels.flat[nodes] = blank
        self.changed[name] = labels
        classes = np.take(graph.class_names, graph.labels[nodes])
        self._list(LABEL_REMOVED, name, nodes, before=classes, after=[blank] * len(nodes))

    def _remove_roles(self, name: str, nodes: Ints) -> None:
        array, size = self._arrays[name].copy(), len(self._ids)
        is_mask = size in array.shape and (name == "roles" or np.isin(array, (0, 1)).all())
        if is_mask:
            by_node = array.reshape(size, -1) if len(array) == size else array.T
            rows, splits = np.nonzero(by_node[nodes])
            old, split_numbers = (
                by_node[nodes[rows], splits],
                splits if by_node.shape[1] > 1 else None,
            )
            by_node[nodes] = Role.UNLABELLED
            new = by_node[nodes[rows], splits]
            self._list(ROLE_REMOVED, name, nodes[rows], what=split_numbers, before=old, after=new)
        elif array.size in array.shape:
            places = np.flatnonzero(np.isin(array, nodes))
            old = array.flat[places]
            self._list(ROLE_REMOVED, name, old.astype(int), before=old, row=places)
            array = np.delete(array, places, axis=int(np.argmax(array.shape)))
        if not np.array_equal(array, self._arrays[name]):
            self.changed[name] = array

    def _change_features(self, name: str) -> None:
        is_sparse, size = f"{name}_data" in self._arrays, len(self._ids)
        matrix = self._matrix(name) if is_sparse else self._arrays[name].reshape(size, -1)
        rows, columns, new = _new_cells(matrix, self._difference)
        if len(rows) == 0:
            return
        old = matrix[rows, columns]
        if is_sparse:
            entries, width = matrix.tocoo(), matrix.shape[1]
            is_kept = ~np.isin(entries.row * np.int64(width) + entries.col, rows * width + columns)
            self._rebuild(name, is_kept, *(part[new != 0] for part in (rows, columns, new)))
        else:
            matrix = matrix.copy(order="K")
            matrix[rows, columns] = new
            self.changed[name] = matrix.reshape(self._arrays[name].shape)
        column_names = np.take(self._difference.before.schema.names, columns)
        is_removed = self._difference.is_removed[rows]
        for change, mask in ((VALUE_RESET, ~is_removed), (VALUE_REMOVED, is_removed)):
            self._list(
                change, name, rows[mask], what=column_names[mask], before=old[mask], after=new[mask]
            )

    def _remove_edges(self, name: str) -> None:
        size, array, values = len(self._ids), self._arrays.get(name), {}
        is_pairs = name.lower() in ("edge_index", *PAIR_LISTS) or name in self._names.edge_copies
        if array is None:
            entries = self._matrix(name).tocoo()
            pairs, values = np.column_stack(entries.coords), {"value": entries.data}
        elif array.shape == (size, size) and not is_pairs:
            pairs = np.argwhere(array)
            values = {"value": array[array != 0]}
        elif array.ndim == 2 and 2 in array.shape and array.dtype.kind in "iuf":
            axis = int(array.shape[1] != 2 or (name == "edge_index" and len(array) == 2))
            pairs = (array.T if axis else array).astype(np.int64)
        else:
            return
        ends = pairs[:, ::-1] if name == "adj_t" else pairs
        if ends.size == 0 or ends.min() < 0 or ends.max() >= size:
            return
        if not (is_cut := self._difference.is_cut(ends)).any():
            return
        if array is None:
            self._rebuild(name, ~is_cut)
        elif values:
            self.changed[name] = array.copy(order="K")
            self.changed[name][tuple(pairs[is_cut].T)] = 0
        else:
            self.changed[name] = np.compress(~is_cut, array, axis)
        for other in (
            self._beside_edges(len(pairs)) if name == self._names.role.get("edges") else ()
        ):
            values[other], self.changed[other] = self._arrays[other], self._arrays[other][~is_cut]
        places = np.flatnonzero(is_cut)
        old = [
            json.dumps({key: column[place].tolist() for key, column in values.items()}, default=str)
            for place in places
        ]
        sources, targets = ends[places].T
        self._list(EDGE_REMOVED, name, sources, what=self._ids[targets], before=old, row=places)

    def _beside_edges(self, count: int) -> list[str]:
        """Name the arrays that have an entry for each edge, whether or not the graph uses them."""
        role = self._names.role
        known = [role[part] for part in EDGE_COLUMNS if role.get(part, "time") != "time"]
        others = [*self._names.unused, "time"] * (count != len(self._ids))
        others = [name for name in others if not name.startswith("column_")]
        names = (name for name in dict.fromkeys(known + others) if name in self._arrays)
        return [name for name in names if self._arrays[name].shape[:1] == (count,)]

    def _matrix(self, name: str) -> Any:
        *parts, shape = (self._arrays[f"{name}_{part}"] for part in CSR_PARTS)
        return csr_array((parts[0], parts[1], parts[2]), tuple(shape), copy=True)

    def _rebuild(self, name: str, is_kept: Mask, *added: Any) -> None:
        """Rewrite a matrix's arrays with only the kept entries, in order, and those `added`."""
        matrix = self._matrix(name)
        entries = matrix.tocoo()
        parts = [part[is_kept] for part in (entries.row, entries.col, entries.data)]
        if added:
            parts = [np.concatenate(pair) for pair in zip(parts, added, strict=True)]
        rows, columns, values = parts
        order = np.lexsort((columns, rows) if matrix.has_sorted_indices else (rows,))
        starts = np.append(0, np.bincount(rows, minlength=matrix.shape[0]).cumsum())
        for part, array in (
            ("data", values[order]),
            ("indices", columns[order]),
            ("indptr", starts),
        ):
            self.changed[f"{name}_{part}"] = array.astype(self._arrays[f"{name}_{part}"].dtype)


def _new_cells(matrix: Any, difference: Difference) -> tuple[Ints, Ints, Any]:
    """Return the cells that change, with values of the matrix's own type."""
    (rows, columns, _), after, width = difference.cells, difference.after.features, matrix.shape[1]
    # Columns beyond the file's own mark its missing values.
    markers = {
        column: marker
        for column, marker in difference.before.schema.markers.items()
        if marker >= width
    }
    owners = np.arange(after.shape[1])
    owners[list(markers.values())] = list(markers)
    columns, rows = np.unique(np.stack([owners[columns], rows]), axis=1)
    new, wanted = np.empty(len(rows), matrix.dtype), after[rows, columns]
    by_column = matrix.tocsc() if hasattr(matrix, "tocsc") else matrix
    distinct, starts = np.unique(columns, return_index=True)
    for column, part in zip(distinct, np.split(np.arange(len(rows)), starts[1:]), strict=True):
        if by_column is matrix:
            others = np.delete(matrix[:, column], rows[part])
        else:
            stored = slice(*by_column.indptr[column : column + 2])
            others = by_column.data[stored][~np.isin(by_column.indices[stored], rows[part])]
        new[part] = _in_full(wanted[part], others)
        if column in markers:
            is_missing = after[rows[part], np.full(len(part), markers[column])] >= 0.5
            new[part[is_missing]] = np.nan
    old = matrix[rows, columns]
    differs = (old != new) & ((old == old) | (new == new))
    return rows[differs], columns[differs], new[differs]


def _in_full(values: Any, others: Any) -> Any:
    """Give each value all the digits that it has in another node, or else the fewest."""
    others = others[np.isin(others.astype(np.float32), values)]
    known = dict(zip(others.astype(np.float32).tolist(), others, strict=True))
    shortest = values.astype(str).astype(float) if others.dtype.kind == "f" else values.round()
    return [known.get(key, short) for key, short in zip(values.tolist(), shortest, strict=True)]

"""A copy of an owner's tables with a repair applied, and all else as the owner had it."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from graphdoor.base.arrays import Ints
from graphdoor.base.errors import GraphdoorError
from graphdoor.base.files import new_folder
from graphdoor.data.copies.cells import NodeCells
from graphdoor.data.copies.difference import (
    EDGE_REMOVED,
    NODE_REMOVED,
    SCHEMA,
    VALUE_REMOVED,
    VALUE_RESET,
    Copy,
    Difference,
    Stamp,
    listed_changes,
)
from graphdoor.data.copies.folders import copy_file, copy_folder
from graphdoor.data.tables.assemble import Tables
from graphdoor.data.tables.feature_list import FeatureList
from graphdoor.data.tables.files import patch_file
from graphdoor.data.tables.sheet import Patch, Sheet, as_text

ELSEWHERE = "from-other-folders"
"""The copy's folder for the tables that options named outside the owner's folder."""


class TablesCopy(Copy):
    """A repaired copy of tables. Data frames and NetworkX graphs are written as Parquet."""

    def __init__(self, tables: Tables, difference: Difference) -> None:
        self._tables, self._difference = tables, difference
        self._folder = tables.folder and tables.folder.absolute()
        self._ids = tables.nodes.ids
        self._files = {sheet: self._files_of(sheet) for sheet in tables.sheets}
        self._stamp = Stamp([path for sheet in tables.sheets for path in sheet.files])
        self._patches: dict[tuple[Sheet, int], Patch] = defaultdict(Patch)
        self._listed = [pl.DataFrame(schema=SCHEMA)]
        self._change_nodes()
        cut = np.flatnonzero(difference.is_cut(pairs := tables.edges.pairs))
        sources, targets = (self._ids.gather(ends) for ends in pairs[cut].T)
        self._remove(tables.edges.sheet, cut, EDGE_REMOVED, sources, targets)
        if tables.feature_list:
            self._change_list(tables.feature_list)
        self.changes = pl.concat(self._listed, rechunk=True)

    def write(self, path: Path) -> None:
        self._stamp.check()
        if self._folder and path.parent.resolve() == self._folder.resolve():
            raise GraphdoorError(f"{path.parent} is the input; choose another folder.")
        with new_folder(path) as draft:
            if self._folder:
                copy_folder(self._folder, draft, without=path.parent)
            for sheet, files in self._files.items():
                for name, original in files.items():
                    if original is None:
                        sheet.table.write_parquet(draft / name)
                    elif not (draft / name).exists():
                        copy_file(original, draft / name)
            for (sheet, file), patch in self._patches.items():
                patch_file(draft / list(self._files[sheet])[file], sheet, patch)

    def _files_of(self, sheet: Sheet) -> dict[str, Path | None]:
        """Map the name of each of a sheet's files in the copy to its original, if it has one."""
        role = ("nodes", "edges", "features")[self._tables.sheets.index(sheet)]
        if self._folder is None:
            return {f"{role}.parquet": None}
        files: dict[str, Path | None] = {}
        for path in sheet.files:
            name = Path(os.path.relpath(path, self._folder))
            name = Path(ELSEWHERE, role, path.name) if ".." in name.parts else name
            files[name.as_posix()] = path.absolute()
        return files

    def _change_nodes(self) -> None:
        nodes, is_removed = self._tables.nodes, self._difference.is_removed
        has_row = np.arange(len(is_removed)) < len(nodes.sheet)
        # Where a node's id is its row number, no row can go.
        is_deleted = is_removed & has_row & (nodes.id is not None)
        places = {name: place for place, name in enumerate(nodes.sheet.columns)}
        for cells in NodeCells(self._tables, self._difference, has_row & ~is_deleted):
            ids, place = self._ids.gather(cells.rows), places[cells.column]
            self._set(nodes.sheet, cells.rows, place, cells.texts, cells.change, ids, cells.column)
        deleted = np.flatnonzero(is_deleted)
        self._remove(nodes.sheet, deleted, NODE_REMOVED, self._ids.gather(deleted), None)
        emptied = self._ids.gather(np.flatnonzero(is_removed & ~is_deleted))
        self._listed.append(listed_changes(NODE_REMOVED, emptied))

    def _change_list(self, entries: FeatureList) -> None:
        sheet, difference = entries.sheet, self._difference
        width, names = len(entries.names), pl.Series(entries.names, dtype=pl.String)
        in_list = np.full(difference.before.num_features, -1)
        in_list[[difference.before.schema.position[name] for name in entries.names]] = range(width)
        rows, columns, values = difference.cells
        is_listed = (in_list[columns] >= 0) & ~difference.is_removed[rows]
        keys = rows[is_listed] * width + in_list[columns[is_listed]]
        values = values[is_listed] if entries.value else (values[is_listed] >= 0.5) * 1.0
        new = dict(zip(keys.tolist(), values.tolist(), strict=True))

        old_keys = entries.rows * width + entries.columns
        is_orphan = difference.is_removed[entries.rows]
        is_zeroed = np.isin(old_keys, keys[values == 0])
        for change, mask in ((VALUE_RESET, is_zeroed), (VALUE_REMOVED, is_orphan)):
            ids, feature_names = (
                self._ids.gather(entries.rows[mask]),
                names.gather(entries.columns[mask]),
            )
            self._remove(sheet, np.flatnonzero(mask), change, ids, feature_names)
        if difference.is_removed.any() and sheet.files[0].name.lower().count(".json"):
            self._patches[sheet, 0].removed_ids = set(self._ids.filter(difference.is_removed))
        added = keys[(values != 0) & ~np.isin(keys, old_keys)].tolist()
        if entries.value:
            edited = np.flatnonzero(np.isin(old_keys, keys[values != 0]))
            texts = [entries.spell(new[key]) for key in old_keys[edited].tolist()]
            ids, feature_names = (
                self._ids.gather(entries.rows[edited]),
                names.gather(entries.columns[edited]),
            )
            place = sheet.table.get_column_index(entries.value)
            self._set(sheet, edited, place, texts, VALUE_RESET, ids, feature_names)
            # A feature that no node has any longer keeps its column through a zero.
            needed = [width - 1] if entries.is_numbered else range(width)
            left = {
                *entries.columns[~is_zeroed & ~is_orphan].tolist(),
                *(key % width for key in added),
            }
            holder = int(difference.is_removed.argmin()) * width
            added += [holder + column for column in needed if column not in left and width]
        self._add(entries, [(*divmod(key, width), new.get(key, 0)) for key in added])

    def _set(
        self,
        sheet: Sheet,
        rows: Ints,
        column: int,
        texts: Sequence[str | None],
        change: str,
        ids: pl.Series,
        subject: pl.Series | str,
    ) -> None:
        old = as_text(sheet.table.to_series(column).gather(rows))
        differs = np.array(
            [before != after for before, after in zip(old, texts, strict=True)], bool
        )
        for index in np.flatnonzero(differs).tolist():
            patch, row = self._patch_of(sheet, rows[index])
            patch.cells.setdefault(row, {})[column] = texts[index]
        place = self._place(sheet, rows)
        listed = listed_changes(change, ids, what=subject, before=old, after=texts, **place)
        self._listed.append(listed.filter(differs))

    def _remove(
        self, sheet: Sheet, rows: Ints, change: str, ids: pl.Series, subject: pl.Series | None
    ) -> None:
        if len(rows) == 0:
            return
        for index in rows:
            patch, row = self._patch_of(sheet, index)
            patch.removed.add(row)
        old = _as_json(pl.DataFrame([as_text(column) for column in sheet.table[rows]]))
        place = self._place(sheet, rows)
        self._listed.append(listed_changes(change, ids, what=subject, before=old, **place))

    def _add(self, entries: FeatureList, cells: list[tuple[int, int, float]]) -> None:
        if not cells:
            return
        sheet, (rows, columns, values) = entries.sheet, zip(*cells, strict=True)
        ids, names = self._ids.gather(list(rows)), [entries.names[column] for column in columns]
        texts = {entries.node: ids.to_list(), entries.feature: names}
        texts |= {entries.value: list(map(entries.spell, values))} if entries.value else {}
        empty = [None] * len(cells)
        new = pl.DataFrame({name: texts.get(name, empty) for name in sheet.columns})
        self._patches[sheet, len(sheet.files) - 1].added += map(list, new.iter_rows())
        file = list(self._files[sheet])[-1]
        listed = listed_changes(VALUE_RESET, ids, what=names, after=_as_json(new), file=file)
        self._listed.append(listed)

    def _patch_of(self, sheet: Sheet, index: int) -> tuple[Patch, int]:
        file = 0 if sheet.file_of_row is None else int(sheet.file_of_row[index])
        return self._patches[sheet, file], int(sheet.rows[index])

    def _place(self, sheet: Sheet, rows: Ints) -> dict[str, object]:
        names = list(self._files[sheet])
        files = np.zeros(len(rows), int) if sheet.file_of_row is None else sheet.file_of_row[rows]
        return {"file": [names[file] for file in files], "row": sheet.rows[rows]}


def _as_json(rows: pl.DataFrame) -> pl.Series:
    return rows.to_struct().struct.json_encode()

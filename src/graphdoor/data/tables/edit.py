"""A copy of an owner's tables with a repair applied, and all else as the owner had it."""

import json
import shutil
from codecs import BOM_UTF8
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from graphdoor.base.arrays import Ints
from graphdoor.base.files import new_folder
from graphdoor.data.tables.assemble import Named, end_columns
from graphdoor.data.tables.features import FEATURE, NODE, positions
from graphdoor.data.tables.sheet import Sheet
from graphdoor.data.tables.sources import Folder
from graphdoor.graph.columns import NO_GROUP
from graphdoor.graph.graph import Graph


@dataclass(frozen=True)
class Edit:
    """Labels are only removed, and a cell only takes a value that another node has, or 0.

    So a new cell is a copy of an old one, in the owner's own spelling and type.
    """

    source: Folder
    before: Graph
    after: Graph
    removed: Ints

    def write(self, folder: Path) -> None:
        nodes, edges, listed = self.source.nodes, self.source.edges, self.source.features
        named = Named(nodes, self.source.settings)
        ends = [named.rows_of(edges, end) for end in end_columns(edges, self.source.settings)]
        with new_folder(folder) as draft:
            _write(self._nodes(named), nodes, draft)
            _write(
                _table(edges).filter(
                    ~(np.isin(ends[0], self.removed) | np.isin(ends[1], self.removed))
                ),
                edges,
                draft,
            )
            if listed:
                _write(self._features(named, listed), listed, draft)
            for path in self.source.others:
                shutil.copyfile(path, draft / path.name)

    def _changed(self) -> dict[int, Ints]:
        """The rows that change in each column."""
        rows, columns = (self.after.features - self.before.features).nonzero()
        kept = ~np.isin(rows, self.removed)
        return {at: rows[kept & (columns == at)] for at in np.unique(columns[kept]).tolist()}

    def _donor(self, column: int, row: int) -> int:
        own = self.before.features[:, [column]].toarray()[:, 0]
        return int(np.argmax(own == self.after.features[row, column]))

    def _nodes(self, named: Named) -> pl.DataFrame:
        table, schema = _table(named.sheet), self.before.schema
        chosen = self.source.settings.feature_columns
        usual = () if self.source.features else table.columns
        used = usual if chosen is None else map(named.sheet.require, chosen)
        owners = {name.replace("=", "-"): name for name in used}
        original, unlabelled = table, np.flatnonzero(self.before.labels != self.after.labels)
        for emptied in filter(None, (named.label, named.split)):
            table = table.with_columns(table[emptied].clone().scatter(unlabelled, None))
        for column, rows in self._changed().items():
            name = owners.get(schema.owner(column).replace("=", "-"))
            is_dropped = (
                schema.groups[column] != NO_GROUP and self.after.features[rows[0], column] == 0
            )
            if name and name not in named.taken.values() and not is_dropped:
                value = original[name][self._donor(column, rows[0])]
                table = table.with_columns(table[name].clone().scatter(rows, value))
        return table.filter(~np.isin(np.arange(len(table)), self.removed))

    def _features(self, named: Named, listed: Sheet) -> pl.DataFrame:
        table, node, names = _table(listed), listed.require(*NODE), self.before.schema.names
        own = listed[listed.require(*FEATURE)]
        rows, places = named.rows_of(listed, node), {name: at for at, name in enumerate(names)}
        columns = np.take(list(places.values()), positions(own, list(places)).to_numpy())
        stale, added = np.isin(rows, self.removed), []
        for column, changed in self._changed().items():
            stale |= (columns == column) & np.isin(rows, changed)
            if self.after.features[changed[0], column] and column in columns:
                donor = np.argmax((columns == column) & (rows == self._donor(column, changed[0])))
                ids = named.sheet[named.id].gather(changed).cast(table[node].dtype).alias(node)
                added.append(table[[int(donor)] * len(changed)].with_columns(ids))
        last = columns == columns.max(initial=0)
        if (value := listed.find("value")) and last.any() and stale[last].all():
            # A zero on a node that stays keeps the last column, and so the width.
            holder = named.sheet[named.id].gather([np.setdiff1d(rows, self.removed)[0]])
            zero = pl.lit("0").cast(table[value].dtype).alias(value)
            added.append(
                table.filter(last)
                .head(1)
                .with_columns(zero, holder.cast(table[node].dtype).alias(node))
            )
        return pl.concat([table.filter(~stale), *added])


def _table(sheet: Sheet) -> pl.DataFrame:
    if sheet.source.lower().endswith(".parquet"):
        return pl.read_parquet(sheet.source, glob=False)[sheet.rows - 1]
    assert sheet.raw is not None
    return sheet.raw


def _write(table: pl.DataFrame, sheet: Sheet, folder: Path) -> None:
    path = folder / Path(sheet.source).name
    if path.suffix.lower() == ".parquet":
        table.write_parquet(path)
    elif path.suffix.lower() == ".json":
        lists = table.group_by("node", maintain_order=True).agg("feature").rows()
        typed = {
            node: [int(at) if at.isdecimal() and str(int(at)) == at else at for at in own]
            for node, own in lists
        }
        path.write_text(json.dumps(typed), encoding="utf-8")
    else:
        with Path(sheet.source).open("rb") as file:
            start = file.readline(2**20)
        table.rename({"Unnamed: 0": ""}, strict=False).write_csv(
            path,
            separator=sheet.separator or ",",
            include_header=path.suffix not in (".content", ".cites"),
            include_bom=start.startswith(BOM_UTF8),
            line_terminator="\r\n" if start.endswith(b"\r\n") else "\n",
        )

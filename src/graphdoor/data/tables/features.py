"""Features from a node table's columns, or from a sparse list."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl
from scipy.sparse import coo_array, csr_array

from graphdoor.base.arrays import Floats, Ints
from graphdoor.base.errors import GraphdoorError
from graphdoor.data.tables.sheet import Sheet, read_sheet
from graphdoor.data.tables.values import as_numbers, categories, decimal_mark, natural_order
from graphdoor.graph.columns import NO_GROUP
from graphdoor.graph.graph import Sparse
from graphdoor.graph.limits import check_limit

MOST_CATEGORIES = 1000
NODE, FEATURE = ("node", "node_id", "id"), ("feature", "feature_id")


@dataclass
class Features:
    """Columns as they are collected."""

    size: int
    names: list[str] = field(default_factory=list)
    groups: list[int] = field(default_factory=list)
    cells: list[tuple[Ints, Ints, Floats]] = field(default_factory=list)

    def add(
        self, names: list[str], rows: Ints, columns: Ints, values: Floats, *, grouped: bool = False
    ) -> None:
        self.cells.append((rows, columns + len(self.names), values.astype(np.float32)))
        self.groups += [len(self.names) if grouped else NO_GROUP] * len(names)
        self.names += names

    def add_column(self, sheet: Sheet, column: str, decimal: str, *, categorical: bool) -> bool:
        """Whether the column could be used: free text cannot."""
        numbers = None if categorical else as_numbers(sheet, column, decimal)
        if numbers is not None:
            rows = np.flatnonzero(numbers)
            self.add([column], rows, np.zeros_like(rows), numbers[rows])
            return True
        values = sheet[column].fill_null("")
        if not categorical and values.n_unique() > min(MOST_CATEGORIES, max(20, self.size // 2)):
            return False
        kinds, rows = categories(sheet, column, values), np.arange(self.size)
        names = [f"{column.replace('=', '-')}={kind}" for kind in kinds]
        self.add(names, rows, positions(values, kinds).to_numpy(), np.ones(self.size), grouped=True)
        return True

    def add_list(self, sheet: Sheet, rows: Ints, decimal: str | None) -> int:
        """Add rows of (node, feature, value), and return how many of them were repeats."""
        column, value = sheet.require(*FEATURE), sheet.find("value")
        listed, values = sheet[column], np.ones(len(rows))
        if not value and sheet.cells.width > 2:
            raise GraphdoorError(f"{sheet.source} has a third column; call it value, or remove it.")
        sheet.refuse(column, listed.is_null(), "names no feature; fill it in")
        if value:
            numbers = as_numbers(sheet, value, decimal_mark(sheet, [value], decimal))
            sheet.refuse(value, pl.Series([numbers is None]), "is no number; correct it")
            values = np.asarray(numbers)
        if listed.str.contains(r"^(0|[1-9]\d{0,17})$").all():  # Column numbers, perhaps with gaps.
            count = int(listed.cast(pl.Int64).to_numpy().max(initial=-1)) + 1
            check_limit("feature columns", count, sheet.source)
            names = list(map(str, range(count)))
        else:
            names = natural_order(listed.unique())
        cells = pl.DataFrame({"row": rows, "column": positions(listed, names), "value": values})
        new_cell = cells.select(pl.struct("row", "column").is_first_distinct()).to_series()
        new_value = cells.select(pl.struct(pl.all()).is_first_distinct()).to_series()
        sheet.refuse(column, new_value & ~new_cell, "has another value for this node; keep one")
        self.add(names, *(part.to_numpy() for part in cells.filter(new_cell)))
        return int((~new_cell).sum())

    def matrix(self) -> Sparse:
        rows, columns, values = map(np.concatenate, zip(*self.cells, strict=True))
        return csr_array(coo_array((values, (rows, columns)), (self.size, len(self.names))))


def positions(values: pl.Series, names: list[str] | pl.Series) -> pl.Series:
    """Where each value is among `names`; null if it is not."""
    numbers = pl.int_range(len(names), eager=True)
    return values.replace_strict(pl.Series(names, dtype=pl.String), numbers, default=None)


def read_feature_list(path: Path) -> Sheet:
    """A table, or a JSON object with each node's list of features."""
    if path.suffix.lower() != ".json":
        return read_sheet(path, [(node, feature) for node in NODE for feature in FEATURE])
    check_limit("bytes when unpacked", path.stat().st_size, path)
    try:
        lists = json.loads(path.read_text(encoding="utf-8-sig"), object_pairs_hook=tuple)
    except (ValueError, RecursionError) as error:
        raise GraphdoorError(f"{path} is not JSON in UTF-8: {error}; save it again.") from error
    if not isinstance(lists, tuple) or not all(
        isinstance(features, list) and all(type(one) in (int, str) for one in features)
        for _, features in lists
    ):
        raise GraphdoorError(f'{path} is of another shape; write it as {{"node": [3, 17], ...}}.')
    if any(len(own) > 2 for _, own in lists) and all(set(own) <= {0, 1} for _, own in lists):
        raise GraphdoorError(f"{path} holds rows of 0 and 1; list the features that are 1 instead.")
    cells = {
        "node": [node for node, features in lists for _ in features],
        "feature": [str(feature) for _, features in lists for feature in features],
    }
    sheet = Sheet.of(str(path), pl.DataFrame(cells, dict.fromkeys(cells, pl.String)))
    entries = np.repeat(np.arange(1, len(lists) + 1), [len(features) for _, features in lists])
    return replace(sheet, rows=pl.Series(entries).gather(sheet.rows - 1))

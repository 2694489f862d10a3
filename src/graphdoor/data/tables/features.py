"""The feature matrix, from a node table's columns and from a sparse list."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
from scipy.sparse import csc_array, csr_array

from graphdoor.base.arrays import Floats, Ints
from graphdoor.base.errors import GraphdoorError, listed
from graphdoor.data.reading import ReadSettings
from graphdoor.data.tables.dates import DAY, read_dates
from graphdoor.data.tables.feature_list import FeatureList
from graphdoor.data.tables.numbers import decimal_mark, read_numbers, spell_number
from graphdoor.data.tables.sheet import Sheet, positions
from graphdoor.data.tables.values import categories
from graphdoor.data.tables.vectors import read_vectors
from graphdoor.graph.columns import IS_MISSING, NO_GROUP, Columns, median
from graphdoor.graph.labels import MISSING
from graphdoor.graph.limits import check_limit

MOST_CATEGORIES = 1000
EXACT_UP_TO = 2**24
NUMBER = re.compile(r"-?\d*\.?\d+")


@dataclass(frozen=True)
class Origin:
    """A column of the node table, and the features that it became."""

    column: str
    kind: Literal["number", "vector", "category"]
    names: list[str]
    spell: Callable[[float], str] = spell_number


class Features:
    """Collects the feature matrix column by column, with notes on what was done."""

    def __init__(self, sheet: Sheet, size: int, settings: ReadSettings) -> None:
        """Nodes beyond the sheet's rows, up to `size`, have every value missing."""
        self.sheet, self.size, self.settings = sheet, size, settings
        self.names: list[str] = []
        self.origins: list[Origin] = []
        self._groups: list[int] = []
        self._fills: list[float] = []
        self._blocks: list[tuple[Ints, Floats, Ints]] = []
        self._missing: dict[str, Any] = {}
        self._remarks: dict[str, list[str]] = defaultdict(list)

    def add_columns(self, columns: Sequence[str]) -> None:
        sheet = self.sheet
        categorical = {sheet.require(name) for name in self.settings.categorical_columns}
        others = [name for name in columns if name not in categorical]
        decimal = decimal_mark(sheet, others, self.settings.decimal)
        for name in columns:
            if name in categorical or not self._add_numeric(name, decimal):
                self._add_categories(name, forced=name in categorical)
        for name, is_missing in self._missing.items():
            self._add_dense(name, is_missing.astype(np.float32))

    def add_gaps(self, name: str) -> None:
        """Add a column of numbers that are all missing. Call it before `add_columns`."""
        self._add_numbers(name, name, np.full(self.size, np.nan))

    def add_list(self, features: FeatureList) -> None:
        shape = self.size, len(features.names)
        cells = features.rows[features.is_first], features.columns[features.is_first]
        block = csc_array((features.values[features.is_first].astype(np.float32), cells), shape)
        self._add_sparse(features.names, block, NO_GROUP)

    def matrix(self) -> "csr_array[Any]":
        check_limit("feature columns", len(self.names), self.sheet.source)
        for name, count in Counter(self.names).most_common(1):
            if count > 1:
                raise GraphdoorError(f"Two features would be called {name!r}; rename a column.")
        rows, values, counts = map(np.concatenate, zip(*self._blocks, strict=True))
        starts = np.concatenate([[0], np.cumsum(counts)])
        starts = starts.astype(np.int32) if starts[-1] < 2**31 else starts
        return csr_array(csc_array((values, rows, starts), (self.size, len(self.names))))

    def columns(self, matrix: "csr_array[Any]") -> Columns:
        fills = np.array(self._fills, np.float32)
        return Columns.fitted(self.names, np.array(self._groups), matrix, fills)

    def notes(self) -> list[str]:
        remarks = {"Feature columns": [origin.column for origin in self.origins]} | self._remarks
        return [f"{remark}: {listed(names)}." for remark, names in remarks.items() if names]

    def _add_numeric(self, column: str, decimal: str) -> bool:
        """Add a column of numbers, dates or vectors, and return whether it was one."""
        sheet, settings = self.sheet, self.settings
        # A quick look, since most columns are numbers. So is 20240131, unless a format is named.
        first = sheet.columns[column][0]
        is_number = isinstance(first, str) and NUMBER.fullmatch(first) and not settings.date_format
        if not is_number and (dates := read_dates(sheet, column, settings.date_format)):
            self._remarks["Dates, taken as days since 1970"].append(column)
            self._add_numbers(column, column, dates.values / DAY)
            origin = Origin(column, "number", [column], lambda days: dates.spell(days * DAY))
        elif not is_number and (vectors := read_vectors(sheet, column)) is not None:
            names = [f"{column}[{index}]" for index in range(vectors.shape[1])]
            self._remarks["Vectors, with a feature for each position"].append(column)
            for name, values in zip(names, np.ascontiguousarray(vectors.T), strict=True):
                self._add_numbers(column, name, values)
            kind = str(sheet.columns[column].dtype)
            spell = partial(spell_number, whole="Int" in kind or "Boolean" in kind)
            origin = Origin(column, "vector", names, spell)
        elif numbers := read_numbers(sheet, column, decimal, is_sure=bool(settings.decimal)):
            if numbers.unit:
                self._remarks["Numbers with a unit"].append(f"{column} ({numbers.unit})")
            self._add_numbers(column, column, numbers.values)
            origin = Origin(column, "number", [column], numbers.spell)
        else:
            return False
        self.origins.append(origin)
        return True

    def _add_numbers(self, column: str, name: str, given: Floats) -> None:
        if len(given) < self.size:
            given = np.pad(given, (0, self.size - len(given)), constant_values=np.nan)
        values, is_missing = given.astype(np.float32), np.isnan(given)
        fill = median(values[~is_missing])
        if is_missing.any():
            values[is_missing] = fill
            marker = column + IS_MISSING
            if marker not in self._missing:
                remark = "Missing values, filled with the median and marked in one more feature"
                self._remarks[remark].append(f"{column} ({is_missing.sum():,})")
            self._missing[marker] = is_missing | self._missing.get(marker, False)
        if name in self._missing and name == column:  # A saved graph has its markers as columns.
            values = np.maximum(values, self._missing.pop(name))
        if abs(values).max() > EXACT_UP_TO:
            self._remarks["Rounded to about 7 digits"].append(name)
        self._add_dense(name, values, fill)

    def _add_categories(self, column: str, *, forced: bool) -> None:
        size = self.size
        values = self.sheet[column].fill_null("").extend_constant("", size - len(self.sheet))
        if not forced and values.n_unique() > min(MOST_CATEGORIES, max(20, len(self.sheet) // 2)):
            remark = "Left out as free text, unless listed in --categorical-columns"
            self._remarks[remark].append(column)
            return
        values, kinds = categories(self.sheet, column, values)
        # NA may be North America, so it is kept apart from an empty cell, but in the same place.
        kinds.sort(key=lambda kind: kind != "" and kind.lower() not in MISSING)
        self._remarks["Taken as categories"].append(column)
        if words := [f"{kind} in {column}" for kind in kinds if kind.lower() in MISSING]:
            self._remarks["Words that may mean missing, each kept as a category"] += words
        names = [f"{column.replace('=', '-')}={kind}" for kind in kinds]
        cells = np.arange(size), positions(values, kinds).to_numpy()
        block = csc_array((np.ones(size, np.float32), cells), (size, len(names)))
        self._add_sparse(names, block, group=len(self.names))
        self.origins.append(Origin(column, "category", names))

    def _add_dense(self, name: str, values: Floats, fill: float = 0) -> None:
        rows = np.flatnonzero(values != 0)
        values = values if len(rows) == len(values) else values[rows]
        self._blocks.append((rows.astype(np.int32), values, np.array([len(rows)])))
        self.names.append(name)
        self._groups.append(NO_GROUP)
        self._fills.append(fill)

    def _add_sparse(self, names: list[str], block: "csc_array[Any]", group: int) -> None:
        self._blocks.append((block.indices.astype(np.int32), block.data, np.diff(block.indptr)))
        self.names += names
        self._groups += [group] * len(names)
        self._fills += [0] * len(names)

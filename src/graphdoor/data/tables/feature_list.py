"""Sparse features, listed as rows of node, feature and perhaps value."""

import numpy as np
import polars as pl

from graphdoor.base.errors import GraphdoorError
from graphdoor.data.tables.nodes import NodeRows
from graphdoor.data.tables.numbers import Numbers, decimal_mark, read_numbers, spell_number
from graphdoor.data.tables.sheet import Header, Sheet, positions
from graphdoor.graph.labels import natural_order
from graphdoor.graph.limits import check_limit

NODE, FEATURE = ("node", "node_id", "id"), ("feature", "feature_id")
HEADER = Header([(node, feature) for node in NODE for feature in FEATURE])


class FeatureList:
    """A list of sparse features, with the cell of the feature matrix that each row gives."""

    def __init__(self, sheet: Sheet, nodes: NodeRows, decimal: str | None) -> None:
        self.sheet = sheet
        self.node, self.feature = sheet.require(*NODE), sheet.require(*FEATURE)
        self.value = sheet.find("value")
        if not self.value and sheet.table.width > 2:
            raise GraphdoorError(f"{sheet.source} has a third column; call it value, or remove it.")
        features = sheet[self.feature]
        sheet.refuse(self.feature, features.is_null(), "names no feature; fill it in")
        self.is_numbered = features.str.contains(r"^(0|[1-9]\d{0,17})$").all()
        if self.is_numbered:  # Column numbers, perhaps with gaps.
            self.columns = features.cast(pl.Int64).to_numpy()
            count = int(self.columns.max(initial=-1)) + 1
            check_limit("feature columns", count, sheet.source)
            self.names = list(map(str, range(count)))
        else:
            self.names = natural_order(features.unique())
            self.columns = positions(features, self.names).to_numpy()
        self.rows = nodes.rows_of(sheet, self.node)
        numbers = self._numbers(decimal)
        self.values, self.spell = numbers.values, numbers.spell
        cells = pl.DataFrame({"row": self.rows, "column": self.columns, "value": self.values})
        is_first = cells.select(pl.struct("row", "column").is_first_distinct()).to_series()
        is_new_value = cells.select(pl.struct(pl.all()).is_first_distinct()).to_series()
        problem = "has another value for this node; keep one"
        sheet.refuse(self.feature, is_new_value & ~is_first, problem)
        self.is_first = is_first.to_numpy()

    def note(self) -> str:
        repeats = np.count_nonzero(~self.is_first)
        return f"Features: {self.sheet.source}; repeated entries, counted once: {repeats:,}."

    def _numbers(self, given: str | None) -> Numbers:
        sheet = self.sheet
        if not self.value or len(sheet) == 0:
            return Numbers(np.ones(len(sheet)), spell_number)
        decimal = decimal_mark(sheet, [self.value], given)
        numbers = read_numbers(sheet, self.value, decimal, is_sure=bool(given))
        is_missing = np.isnan(numbers.values) if numbers else [True]
        sheet.refuse(self.value, pl.Series(is_missing), "is no number; correct or remove the row")
        assert numbers is not None
        return numbers

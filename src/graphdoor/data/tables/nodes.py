"""The node table's ids, labels and split."""

from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from graphdoor.base.arrays import Ints
from graphdoor.base.errors import GraphdoorError
from graphdoor.data.reading import ReadSettings
from graphdoor.data.tables.numbers import THOUSANDS
from graphdoor.data.tables.sheet import UNNAMED, Header, Sheet, positions
from graphdoor.data.tables.splits import Split
from graphdoor.data.tables.values import categories
from graphdoor.graph.graph import UNKNOWN
from graphdoor.graph.labels import ALWAYS_PLAUSIBLE_CLASSES, MISSING
from graphdoor.graph.limits import check_limit

ID = ("id", "node_id", "node")
INDEXES = (f"{UNNAMED}index", "__index_level_0__", f"{UNNAMED}0")
"""What a data frame's index is called in memory, in Parquet and in CSV."""
INTEGER = r"^(0|-?[1-9]\d{0,17})$"
PERHAPS_UNKNOWN = [*MISSING, "-1", "unlabeled", "unlabelled"]


def node_header(settings: ReadSettings) -> Header:
    """Return how to recognise the node table's header."""
    label = settings.label_column or "label"
    ids = (settings.id_column,) if settings.id_column else ID
    names = [
        (name,) for name in (*(() if settings.row_ids else ids), label) if not name.isdecimal()
    ]
    return Header(
        names,
        worksheet="nodes",
        is_data=lambda cells: label.isdecimal(),
        remedy="Add one, or name columns with --id-column and --label-column, from 0 if by number.",
    )


class NodeIds:
    """The graph's nodes: the table's rows, followed by any that only the edges name."""

    def __init__(self, sheet: Sheet, settings: ReadSettings) -> None:
        self.sheet, self.settings = sheet, settings
        self.id = self._id_column()
        self.ids = self._ids()

    def id_array(self) -> NDArray[Any]:
        if self._are_integers:
            return self.ids.cast(pl.Int64).to_numpy()
        return np.array(self.ids.to_list(), object)

    def add_nodes_of(self, other: Sheet, columns: list[str]) -> None:
        named = pl.concat([self._spelt_as_ids(other[column]) for column in columns]).drop_nulls()
        self.ids = pl.concat([self.ids, named]).unique(maintain_order=True)
        vars(self).pop("_are_integers", None)

    def rows_of(self, other: Sheet, column: str) -> Ints:
        """Return the graph's row for each id in a column of another table."""
        rows = positions(self._spelt_as_ids(other[column]), self.ids)
        place = f"the column {self.id}" if self.id else "the row numbers, from 0,"
        problem = (
            f"is not in {place} of {self.sheet.source}; add that node or give --nodes-from-edges, "
            "spell its id the same in both, or name the right column with --id-column"
        )
        other.refuse(column, rows.is_null(), problem)
        return rows.to_numpy()

    def _id_column(self) -> str | None:
        sheet, settings = self.sheet, self.settings
        if settings.row_ids:
            if settings.id_column:
                raise GraphdoorError("id_column does nothing with row_ids; drop one of them.")
            return None
        if not settings.id_column and (column := sheet.find(*ID) or _index_as_id(sheet)):
            return column
        option = "--id-column, or give --row-ids if the edges name rows by number"
        return sheet.require(settings.id_column or ID[0], option=option)

    def _ids(self) -> pl.Series:
        sheet = self.sheet
        if self.id is None:
            return pl.int_range(len(sheet), eager=True).cast(pl.String)
        ids = sheet[self.id]
        sheet.refuse(self.id, ids.is_null(), "is no id; fill it in, or remove the row")
        sheet.refuse(self.id, ~ids.is_first_distinct(), "is a repeated id; keep one row")
        return ids

    @cached_property
    def _are_integers(self) -> bool:
        return self.ids.str.contains(INTEGER).all()

    def _spelt_as_ids(self, text: pl.Series) -> pl.Series:
        """Spell whole numbers as the ids do, since pandas and NumPy write 7 as 7.0 or 7e+00."""
        if not self._are_integers:
            are_floats = len(self.ids) and self.ids.str.contains(r"^\d+\.0$").all()
            return text.str.replace(r"^(\d+)$", "${1}.0") if are_floats else text
        if not (is_float := text.str.contains(".", literal=True)).any():
            return text
        numbers = text.cast(pl.Float64, strict=False)
        is_whole = is_float & (numbers % 1 == 0) & (numbers.abs() < 2**53)
        is_whole &= ~text.str.contains(THOUSANDS)
        whole = numbers.cast(pl.Int64, strict=False).cast(pl.String)
        return whole.zip_with(is_whole.fill_null(False), text)


class NodeRows(NodeIds):
    """The nodes of a table that has labels, and perhaps a split."""

    def __init__(self, sheet: Sheet, settings: ReadSettings, kept: set[str]) -> None:
        """`kept` are columns that are features whatever their names."""
        super().__init__(sheet, settings)
        self.label = sheet.require(settings.label_column or "label", option="--label-column")
        self.split = Split(sheet, settings, kept)
        if self.id:
            is_sum = (
                self.ids.str.contains("(?i)^((grand )?total|sum)$") & sheet[self.label].is_null()
            )
            sheet.refuse(self.id, is_sum, "looks like a row of totals; remove it")
        sheet.check_first_row(*filter(None, (self.id, self.label)))

    @property
    def taken(self) -> set[str | None]:
        """The columns that are no features."""
        return {self.id, self.label, *self.split.columns}

    def note(self) -> str:
        roles = [f"{self.id or 'the row number'} as the id", f"{self.label} as the label"]
        return f"Nodes: {self.sheet.source}, with {', '.join(roles + self.split.described())}."

    def labels(self, order: list[str] | None) -> tuple[Ints, list[str]]:
        """Return the labels of the table's rows, and the classes' names."""
        labels = self._known_labels(is_guessed=order is None)
        count, where = labels.drop_nulls().n_unique(), f"{self.sheet.source}, {self.label}"
        if order is None and count > max(ALWAYS_PLAUSIBLE_CLASSES, labels.count() / 2):
            raise GraphdoorError(
                f"{where}: {count:,} different values among {labels.count():,} are names or "
                "measurements, not classes; name the right column with --label-column."
            )
        check_limit("classes", count, self.sheet.source)
        labels, names = (labels, order) if order else categories(self.sheet, self.label, labels)
        numbers = positions(labels, names)
        unlisted = numbers.is_null() & labels.is_not_null()
        self.sheet.refuse(self.label, unlisted, "is not in the classes table; add it there")
        if count < 2:
            raise GraphdoorError(
                f"{where}: fewer than two classes; label nodes of another class, or name the "
                "right column with --label-column."
            )
        return numbers.fill_null(UNKNOWN).to_numpy(), names

    def _known_labels(self, *, is_guessed: bool) -> pl.Series:
        labels, unknown = self.sheet[self.label], self.settings.unknown_labels or ()
        if self.sheet.columns[self.label].dtype.is_nested():
            problem = "is a list; give each node one class"
            self.sheet.refuse(self.label, labels.is_not_null(), problem)
        labels = labels.replace(list(unknown), None) if unknown else labels
        if not is_guessed:
            return labels
        if labels.str.contains(r"^-?\d+([.,]0+)?$").all():
            labels = labels.str.replace(r"[.,]0+$", "")  # Blanks make pandas write 1 as 1.0.
            labels = labels.replace(list(unknown), None) if unknown else labels
        is_signed = set(labels.drop_nulls().unique().head(3)) in ({"-1", "1"}, {"-1", "+1"})
        if "" not in unknown and not is_signed:
            self.sheet.refuse(
                self.label,
                labels.str.to_lowercase().is_in(PERHAPS_UNKNOWN),
                "may be a class or mean unknown; list it in --unknown-labels, or add '' to that "
                "option if it is a class",
            )
        return labels


def _index_as_id(sheet: Sheet) -> str | None:
    """Return a frame's index, unless another column has its values and could be what edges name."""
    if (name := sheet.find(*INDEXES)) is None:
        return None
    index, values = sheet[name], sheet[name].implode()
    for other, cells in sheet.columns.items():
        is_candidate = other != name and (cells.dtype.is_integer() or cells.dtype == pl.String)
        if is_candidate and cells.head(100).is_unique().all():
            text = sheet[other]
            if text.is_in(values).all() and text.is_unique().all() and (text != index).any():
                return None
    return name

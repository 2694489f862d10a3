"""The table of differences, and when two texts are the same value."""

from typing import Any

import polars as pl

from graphdoor.data.change_rows import change_rows

COLUMNS = ("id", "change", "what", "before", "after")


def differences(change: str, ids: Any, **columns: Any) -> pl.DataFrame:
    """Make rows of the table of differences. Each of `columns` is one text, or one per id."""
    return change_rows(dict.fromkeys(COLUMNS, pl.String), change, ids, **columns)


def changed_columns(old: Any, new: Any, kind: str) -> list[pl.DataFrame]:
    """List the columns that only one copy has."""
    names = {
        f"{kind} added": [name for name in new if name not in old],
        f"{kind} deleted": [name for name in old if name not in new],
    }
    return [
        differences(change, [None] * len(columns), what=columns)
        for change, columns in names.items()
    ]


def comparable(text: pl.Series) -> pl.Series:
    """Spell each value in one way, so 1.50 is 1,5. Long integers and codes like 007 stay exact."""
    text = text.str.replace(r"^([-+]?\d*),(\d+)$", "$1.$2").str.replace(r"^(-?\d+)\.0*$", "$1")
    numbers = text.cast(pl.Float64, strict=False)
    is_number = numbers.is_not_null() & ~text.str.contains(r"^-?(0\d+|\d{16,})$")
    words = text.str.replace(r"(:\d\d)\.0+$", "$1").str.replace(r"[ T]00:00:00$", "")
    words = words.replace({"True": "true", "TRUE": "true", "False": "false", "FALSE": "false"})
    return numbers.cast(pl.String).zip_with(is_number.fill_null(False), words)

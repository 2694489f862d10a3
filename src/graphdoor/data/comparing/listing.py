"""The table of differences, and when two texts are the same value."""

from typing import Any

import polars as pl

COLUMNS = ("id", "change", "what", "before", "after")


def differences(change: str, ids: Any, **columns: Any) -> pl.DataFrame:
    """Make rows of the table of differences. Each of `columns` is one text, or one per id."""
    given = {"id": ids, "change": change, **columns}
    table = {}
    for name in COLUMNS:
        values = given.get(name)
        is_single = values is None or isinstance(values, str)
        table[name] = pl.Series(name, [values] * len(ids) if is_single else values, pl.String)
    return pl.DataFrame(table)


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

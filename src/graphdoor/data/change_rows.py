"""Rows of a table that lists changes, for a repair and for a comparison of two copies."""

from collections.abc import Collection, Mapping
from typing import Any

import polars as pl


def change_rows(
    schema: Mapping[str, Any], change: str, ids: Collection[Any] | pl.Series, **columns: Any
) -> pl.DataFrame:
    """Make a row for each id. Each of `columns` is one text, or one value for each id."""
    table = {}
    for name, kind in schema.items():
        values = {"id": ids, "change": change, **columns}.get(name)
        if values is None or isinstance(values, str):
            values = [values] * len(ids)
        if kind == pl.String and not isinstance(values, pl.Series):
            values = [None if value is None else str(value) for value in values]
        table[name] = pl.Series(name, values, kind)
    return pl.DataFrame(table)

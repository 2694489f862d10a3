"""Text cells as categories, and the words that stand for a missing value."""

from unicodedata import normalize

import polars as pl

from graphdoor.data.tables.sheet import Sheet
from graphdoor.graph.labels import MISSING, natural_order


def without_missing(text: pl.Series) -> pl.Series:
    """With null for each word that means missing."""
    return text.clone().scatter(text.str.to_lowercase().is_in(MISSING).arg_true(), None)


def categories(sheet: Sheet, column: str, values: pl.Series) -> list[str]:
    """The different `values`, in order. Two that are only spelt differently are refused."""
    names, first = natural_order(values.drop_nulls().unique()), dict[str, str]()
    sheet.refuse(column, values.str.contains('^".*"$'), "has quotes; remove the space before them")
    for name in names:
        spelling = normalize("NFKC", name).casefold().removesuffix(".") or name
        if (other := first.setdefault(spelling, name)) != name:
            sheet.refuse(column, values == name, f"is elsewhere spelt {other!r}; use one spelling")
    return names

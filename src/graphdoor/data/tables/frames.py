"""Tables from pandas and Polars data frames."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from graphdoor.base.errors import GraphdoorError
from graphdoor.data.tables.sheet import UNNAMED, Sheet, column_names


def is_frame(data: Any) -> bool:
    return isinstance(data, pl.LazyFrame) or hasattr(data, "columns")


def from_frame(source: str, frame: Any) -> Sheet:
    """Convert a Polars or pandas frame or an Arrow table. A pandas index becomes a column."""
    try:
        if isinstance(frame, pl.LazyFrame):
            frame = frame.collect()
        elif hasattr(frame, "reset_index"):
            frame = _from_pandas(source, frame)
        elif hasattr(frame, "__arrow_c_stream__") and is_frame(frame):
            frame = pl.DataFrame(frame)
    except pl.exceptions.PolarsError as error:
        cause = str(error).strip().partition("\n")[0]
        raise GraphdoorError(f"Cannot read {source}: {cause}; correct it.") from error
    if not isinstance(frame, pl.DataFrame):
        raise GraphdoorError(
            f"{source.capitalize()} is a {type(frame).__name__}; give a pandas or Polars frame."
        )
    objects = (column for column in frame if column.dtype == pl.Object)
    frame = frame.with_columns(*(from_objects(column.name, column.to_list()) for column in objects))
    return Sheet.of(source, frame, keep_empty=True)


def from_objects(name: str, values: Sequence[Any]) -> pl.Series:
    """Make a column from Python objects: of their type if they share one, or else of text."""
    import pyarrow as pa

    plain = [_plain(value) for value in values]
    try:
        return pl.Series(name, pa.array(plain, from_pandas=True))
    except (pa.ArrowException, OverflowError, pl.exceptions.PolarsError):
        return pl.Series(name, [None if cell is None else str(cell) for cell in plain], pl.String)


def _plain(value: Any) -> Any:
    if isinstance(value, np.datetime64):
        return value.astype("datetime64[us]").item()
    if hasattr(value, "toarray"):
        value = value.toarray().ravel()
    value = value.tolist() if hasattr(value, "tolist") else value
    return None if isinstance(value, float) and np.isnan(value) else value


def _from_pandas(source: str, frame: Any) -> pl.DataFrame:
    names, columns = list(map(str, frame.columns)), [column for _, column in frame.items()]
    index = frame.index
    for level, name in enumerate(index.names):
        values = index.get_level_values(level).to_series()
        if name is None and not np.array_equal(values, np.arange(len(index))):
            name = f"{UNNAMED}index" + f" {level}" * (level > 0)
        if name is not None and str(name) not in names:
            names.insert(level, str(name))
            columns.insert(level, values)
    if len(set(names)) < len(names):
        column_names(names, source)
    return pl.DataFrame(list(map(_from_series, names, columns)))


def _from_series(name: str, series: Any) -> pl.Series:
    if hasattr(series, "sparse"):
        series = series.sparse.to_dense()
    kind = str(series.dtype)
    if kind in ("object", "category") or kind.startswith(("interval", "period", "complex")):
        cells = series.astype(object).where(series.notna(), None).tolist()
        return from_objects(name, cells)
    column = pl.Series(name, series)
    return column.dt.cast_time_unit("us") if column.dtype == pl.Datetime else column

"""Parquet files, and changing one while its types, metadata and compression stay."""

from ast import literal_eval
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from graphdoor.data.tables.sheet import Patch, Sheet, as_text
from graphdoor.graph.limits import check_limit


def read_parquet(path: Path) -> Sheet:
    # Given a path, Polars would take brackets and stars in it for a pattern.
    with path.open("rb") as file:
        rows = pl.scan_parquet(file).select(pl.len()).collect().item()
        check_limit("bytes when unpacked", 16 * rows * len(pl.read_parquet_schema(file)), path)
        table = pl.read_parquet(file)
    return Sheet.of(str(path), table, keep_empty=True)


def patch_parquet(path: Path, patch: Patch) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with path.open("rb") as file:
        source = pq.ParquetFile(file)
        table, options = source.read(), _writing_options(source.metadata)
    by_column: dict[int, dict[int, str | None]] = {}
    for row, cells in patch.cells.items():
        for column, text in cells.items():
            by_column.setdefault(column, {})[row - 1] = text
    size, schema, columns = len(table), table.schema, []
    kept = np.flatnonzero(~np.isin(np.arange(size) + 1, list(patch.removed)))
    for index, column in enumerate(table.columns):
        changed = by_column.get(index, {})
        texts = [*changed.values(), *(row[index] for row in patch.added)]
        order = np.arange(size)
        order[list(changed)] = size + np.arange(len(changed))
        if texts:
            column = pa.chunked_array([*column.chunks, _typed(texts, column)])
        if column.null_count:
            schema = schema if schema[index].nullable else _nullable(schema, index)
        columns.append(column.take(np.r_[order[kept], size + len(changed) : len(column)]))
    with path.open("wb") as file:
        pq.write_table(pa.table(columns, schema=schema), file, **options)


def _nullable(schema: Any, index: int) -> Any:
    return schema.set(index, schema[index].with_nullable(True))


def _writing_options(metadata: Any) -> dict[str, Any]:
    group = metadata.row_group(0)
    chunks = [group.column(index) for index in range(group.num_columns)]
    codecs = {
        chunk.path_in_schema: chunk.compression.replace("UNCOMPRESSED", "NONE") for chunk in chunks
    }
    return {
        "compression": codecs if len(set(codecs.values())) > 1 else codecs.popitem()[1],
        "row_group_size": max(group.num_rows, 1),
        "use_deprecated_int96_timestamps": any(chunk.physical_type == "INT96" for chunk in chunks),
    }


def _typed(texts: list[str | None], like: Any) -> Any:
    """Make an Arrow array of the type of `like`, from text as `as_text` gives it."""
    import pyarrow as pa

    kind = like.type.value_type if pa.types.is_dictionary(like.type) else like.type
    if pa.types.is_nested(kind) or pa.types.is_time(kind) or "binary" in str(kind):
        # Such a cell is mostly a copy of another, and its text is then no more than a key.
        old = as_text(pl.Series(like)).to_list()
        rows = {text: row for row, text in enumerate(old)}
        cells = (
            like[rows[text]].as_py() if text in rows else text and _parsed(text, kind)
            for text in texts
        )
        return pa.array(cells, kind)
    if pa.types.is_duration(kind):
        microseconds = [None if text is None else round(float(text) * 1e6) for text in texts]
        return pa.array(microseconds, pa.duration("us")).cast(kind, safe=False)
    if pa.types.is_null(kind):
        return pa.nulls(len(texts))
    return pa.array(texts, pa.string()).cast(kind).cast(like.type)


def _parsed(text: str, kind: Any) -> Any:
    import pyarrow as pa

    if pa.types.is_time(kind):
        return pl.Series([text]).str.to_time()[0]
    return literal_eval(text.replace("nan", "None"))

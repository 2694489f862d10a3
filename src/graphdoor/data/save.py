"""Writing a graph in any of the forms that `load` reads."""

from dataclasses import replace
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
import polars as pl

from graphdoor.base.errors import GraphdoorError, unknown_name
from graphdoor.base.files import new_folder, write_atomically
from graphdoor.data.load import load
from graphdoor.data.npz import npz_arrays
from graphdoor.data.tables.sources import COLUMNS_TABLE, TIME_COLUMN
from graphdoor.graph.columns import NO_GROUP
from graphdoor.graph.edge_table import EdgeTable
from graphdoor.graph.graph import UNKNOWN, Graph, Role

Form = Literal["parquet", "csv", "tsv"]


def save_graph(graph: Any, path: str | Path, form: Form = "parquet") -> None:
    """Write a new .npz file if `path` ends so, and otherwise a new folder of tables.

    `graph` is anything that `load` takes. The tables hold text exactly as it is, to be read by
    programs rather than by spreadsheets.
    """
    if not isinstance(path, str | PathLike):
        raise GraphdoorError(f"The path is a {type(path).__name__}; call save_graph(graph, path).")
    if str(form) not in get_args(Form) and Path(path).suffix.lower() != ".npz":
        raise unknown_name("form", form, get_args(Form))
    graph, path = load(graph), Path(path).expanduser()
    try:
        if path.suffix.lower() == ".npz":
            _write_npz(graph, path)
        else:
            with new_folder(path) as draft:
                write_tables(graph, draft, form)
    except OSError as error:
        raise GraphdoorError(f"Cannot write {path} ({error}); choose another place.") from error


def _write_npz(graph: Graph, path: Path) -> None:
    if path.exists():
        raise GraphdoorError(f"{path} exists; choose another name.")
    content = BytesIO()
    np.savez_compressed(content, **npz_arrays(graph))
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, content.getvalue())


def write_tables(graph: Graph, folder: Path, form: Form) -> None:
    ids = pl.Series(graph.ids.tolist())
    names = pl.Series([*graph.class_names, None], dtype=pl.String)
    nodes = {"id": ids, "label": names[np.where(graph.labels == UNKNOWN, -1, graph.labels)]}
    if graph.roles is not None:
        nodes["split"] = pl.Series([role.name.lower() for role in Role])[graph.roles]
    elif graph.times is not None:
        nodes[TIME_COLUMN] = pl.Series(graph.times)
    # A feature may be called "label" if the labels came from another column.
    schema, taken = graph.schema, ("id", "label", "split")
    renamed = (
        "feature_" * (schema.owner(column).lower() in taken) + name
        for column, name in enumerate(schema.names)
    )
    graph = graph.replace(columns=replace(schema, names=tuple(renamed)))
    directed = graph.edge_table is not None and graph.edge_table.directed
    tables = {
        COLUMNS_TABLE: pl.DataFrame(graph.schema.as_lists() | {"format": 1, "directed": directed}),
        **_edge_tables(graph, ids),
        "classes": pl.DataFrame({"label": graph.class_names}).with_row_index("number"),
    }
    if _are_numbered(graph):
        tables |= {"nodes": pl.DataFrame(nodes), "features": _feature_list(graph, ids)}
    else:
        tables["nodes"] = pl.DataFrame(nodes).hstack(_feature_columns(graph))
    for name, table in tables.items():
        if form == "parquet":
            table.write_parquet(folder / f"{name}.parquet")
        else:
            table.write_csv(folder / f"{name}.{form}", separator="," if form == "csv" else "\t")


def _edge_tables(graph: Graph, ids: pl.Series) -> dict[str, pl.DataFrame]:
    table = graph.edge_table
    if table is None:
        table = EdgeTable(graph.edges.as_pairs().T[graph.edges.sources < graph.edges.targets])
    edges: dict[str, Any] = {"source": ids[table.pairs[:, 0]], "target": ids[table.pairs[:, 1]]}
    edges |= {name: column for name, column in table.columns.items() if name != "features"}
    if table.features is not None and len(table):
        columns = table.features.reshape(len(table), -1).T
        edges |= {f"edge_attr{number}": column for number, column in enumerate(columns)}
    if table.type is None:
        return {"edges": pl.DataFrame(edges)}
    names = pl.Series("type", table.type_names, pl.String)
    return {
        "edges": pl.DataFrame(edges | {"type": names[table.type]}),
        "edge-types": names.to_frame().with_row_index("number"),
    }


def _are_numbered(graph: Graph) -> bool:
    return graph.schema.names == tuple(map(str, range(graph.num_features)))


def _feature_list(graph: Graph, ids: pl.Series) -> pl.DataFrame:
    cells, last = graph.features.tocoo(), graph.num_features - 1
    rows, columns, values = cells.row, cells.col, cells.data
    if last not in columns:  # A zero in the last column keeps the width.
        rows, columns, values = np.append(rows, 0), np.append(columns, last), np.append(values, 0)
    return pl.DataFrame({"node": ids[rows], "feature": columns, "value": values.astype(np.float32)})


def _feature_columns(graph: Graph) -> list[pl.Series]:
    schema, by_column, columns = graph.schema, graph.features.tocsc(), []
    for column, group in enumerate(schema.groups):
        name = schema.owner(column)
        if group == NO_GROUP:
            columns.append(pl.Series(name, by_column[:, [column]].toarray()[:, 0]))
        elif group == column:
            members = np.flatnonzero(schema.groups == group)
            kinds = pl.Series(name, [schema.names[kind].partition("=")[2] for kind in members])
            columns.append(kinds[by_column[:, members].argmax(axis=1)])
    return columns

"""Tables from a NetworkX graph, whose attributes are the columns."""

from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

from graphdoor.data.reading import ReadSettings
from graphdoor.data.tables.edges import end_names
from graphdoor.data.tables.frames import from_objects
from graphdoor.data.tables.sheet import Sheet, as_text
from graphdoor.data.tables.splits import MASKS


def from_networkx(network: Any, settings: ReadSettings) -> tuple[Sheet, Sheet, ReadSettings]:
    """Return the node table, the edge table, and the settings by which to read them."""
    columns = _columns(attributes for _, attributes in network.nodes(data=True))
    id_column = settings.id_column or "id"
    if not settings.id_column or id_column not in columns:
        if id_column in columns:
            settings = settings.replace(id_column=(id_column := "NetworkX node"))
        columns[id_column] = pl.Series(id_column, map(str, network), pl.String)
    ids = dict(zip(network, as_text(columns[id_column]), strict=True))
    if not settings.label_column and "label" not in columns and "y" in columns:
        settings = settings.replace(label_column="y")
    if settings.label_column == "y" and "y" in columns and settings.unknown_labels is None:
        # As in PyG, -1 is unknown, unless it is one of only two values.
        is_signed = columns["y"].drop_nulls().n_unique() == 2
        settings = settings if is_signed else settings.replace(unknown_labels=("-1",))
    whole = (settings.label_column, *MASKS)
    parts = (part for column in columns.values() for part in _scalars(column, whole))
    nodes = Sheet.of("the network's nodes", pl.DataFrame(_distinct(parts)), keep_empty=True)

    links = list(network.edges(data=True))
    is_one_way = network.is_directed() and not all(
        network.has_edge(target, source) for source, target, _ in links
    )
    if settings.directed is None:
        settings = settings.replace(directed=is_one_way)
    elif settings.directed and not network.is_directed():
        links += [
            (target, source, attributes) for source, target, attributes in links if source != target
        ]
    ends = [
        pl.Series(name, [ids[link[end]] for link in links], pl.String)
        for end, name in enumerate(end_names(settings)[0])
    ]
    others = _columns(attributes for _, _, attributes in links).values()
    edge_columns = _distinct([*ends, *(part for column in others for part in _scalars(column, ()))])
    return nodes, Sheet.of("the network's edges", pl.DataFrame(edge_columns)), settings


def _columns(attributes: Iterable[Mapping[Any, Any]]) -> dict[str, pl.Series]:
    rows = list(attributes)
    names = dict.fromkeys(name for row in rows for name in row)
    columns = (from_objects(str(name), [row.get(name) for row in rows]) for name in names)
    return {column.name: _unwrapped(column) for column in columns}


def _unwrapped(column: pl.Series) -> pl.Series:
    """Replace one-element lists by their elements, if the whole column is such lists."""
    is_single = column.dtype == pl.List and (column.list.len() == 1).all()
    return column.list.first() if is_single else column


def _scalars(column: pl.Series, whole: tuple[str | None, ...]) -> list[pl.Series]:
    """Split a vector column x into the columns x0, x1, and so on."""
    if column.name in whole or column.dtype != pl.List:
        return [column]
    lengths = column.list.len().drop_nulls().unique()
    if len(lengths) != 1 and column.dtype != pl.List(pl.String):
        return [column]
    indexes = range(max(lengths, default=0))
    return [
        column.list.get(index, null_on_oob=True).alias(f"{column.name}{index}") for index in indexes
    ]


def _distinct(columns: Iterable[pl.Series]) -> list[pl.Series]:
    """Append underscores to each name that an earlier column has."""
    named: dict[str, pl.Series] = {}
    for column in columns:
        name = column.name
        while name in named:
            name += "_"
        named[name] = column.alias(name)
    return list(named.values())

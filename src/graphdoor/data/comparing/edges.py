"""Edges that were added, deleted, reversed or changed."""

import numpy as np
import polars as pl

from graphdoor.data.comparing.listing import changed_columns, comparable, differences
from graphdoor.data.tables.assemble import Tables
from graphdoor.data.tables.sheet import as_text
from graphdoor.graph.edge_table import EdgeTable
from graphdoor.graph.graph import Graph

EDGE_CHANGES = ("edge changed", "edge reversed", "edge added", "edge deleted")
Edges = tuple[pl.DataFrame, dict[str, pl.Series]]
"""The ids of each edge's source and target, and its other columns as text."""


def edges_of_tables(tables: Tables) -> Edges:
    sheet, ends = tables.edges.sheet, tables.edges.ends
    others = {name: sheet[name] for name in sheet.columns if name not in ends}
    return _ends(tables.nodes.ids, tables.edges.pairs), others


def edges_of_graph(graph: Graph, ids: pl.Series, *, one_direction: bool) -> Edges:
    """List a graph's edges; with `one_direction`, each undirected edge appears only once."""
    table = graph.edge_table
    table = EdgeTable(graph.edges.as_pairs().T) if table is None else table.both_ways()
    if one_direction:
        ends = _ends(ids, table.pairs)
        table = table.take((ends["source"] <= ends["target"]).to_numpy())
    columns = {"weight": np.ones(len(table)), **table.columns}
    if table.type is not None:
        columns["type"] = np.take(table.type_names, table.type)
    others = {name: as_text(pl.Series(column)) for name, column in columns.items()}
    return _ends(ids, table.pairs), others


def edge_differences(old: Edges, new: Edges) -> list[pl.DataFrame]:
    """List the edges that were changed, reversed, added or deleted."""
    shared = [name for name in new[1] if name in old[1]]
    values = [f"value {index}" for index in range(len(shared))]
    before, after = (
        ends.with_columns(
            *(
                comparable(others[name]).alias(key)
                for key, name in zip(values, shared, strict=True)
            ),
            text=_described(len(ends), others),
        )
        for ends, others in (old, new)
    )
    _, before, after = _matched(before, after, values)
    swapped = before.rename({"source": "target", "target": "source"})
    turned, swapped, after = _matched(swapped, after, values)
    before = swapped.rename({"source": "target", "target": "source"})
    changed, before, after = _matched(before, after, [])
    groups = [
        (changed, {"before": changed["text"], "after": changed["text_right"]}),
        (turned, {}),
        (after, {"after": after["text"]}),
        (before, {"before": before["text"]}),
    ]
    return changed_columns(old[1], new[1], "edge column") + [
        differences(change, rows["source"], what=rows["target"], **texts)
        for change, (rows, texts) in zip(EDGE_CHANGES, groups, strict=True)
    ]


def _ends(ids: pl.Series, pairs: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame({"source": ids.gather(pairs[:, 0]), "target": ids.gather(pairs[:, 1])})


def _described(size: int, columns: dict[str, pl.Series]) -> pl.Series:
    if not columns:
        return pl.repeat(None, size, dtype=pl.String, eager=True)
    return pl.DataFrame(columns).to_struct().struct.json_encode()


def _matched(
    old: pl.DataFrame, new: pl.DataFrame, values: list[str]
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """Return the pairs of rows with the same ends and `values`, and each side's leftovers."""
    keys = ["source", "target", *values]
    old, new = (rows.with_columns(repeat=pl.int_range(pl.len()).over(keys)) for rows in (old, new))
    keys.append("repeat")
    return (
        old.join(new, keys, "inner", nulls_equal=True, maintain_order="left"),
        old.join(new, keys, "anti", nulls_equal=True, maintain_order="left"),
        new.join(old, keys, "anti", nulls_equal=True, maintain_order="left"),
    )

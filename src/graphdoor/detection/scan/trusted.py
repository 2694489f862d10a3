"""What has changed since a copy of the graph that its owner trusts."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from graphdoor.base.arrays import Ints
from graphdoor.data.comparing.copies import compare, id_texts
from graphdoor.data.comparing.edges import EDGE_CHANGES
from graphdoor.data.given import Given
from graphdoor.data.tables.sheet import positions
from graphdoor.graph.graph import Graph

CHANGES = (
    "other edges than in the trusted copy",
    "other features than in the trusted copy",
    "not in the trusted copy",
    "another label than in the trusted copy",
)


@dataclass(frozen=True, eq=False)
class Changes:
    """Every difference, and the rows of the suspect graph's nodes that each kind concerns."""

    new: Ints
    edited: Ints
    """They have another value in a column that the owner has not said to ignore."""
    relabelled: Ints
    """They have a label, and had another or none."""
    overwritten: Ints
    """Those of them that had another."""
    rewired: Ints
    """They have other edges to nodes that both copies have."""
    table: pl.DataFrame
    """`id`, `change`, `what`, `before` and `after`, as text."""
    ids: dict[str, list[int | str]]
    """The owner's ids of the nodes that each kind of difference concerns."""

    @classmethod
    def between(cls, trusted: Graph | Given, graph: Graph | Given) -> Self:
        old, new = (Given(copy) if isinstance(copy, Graph) else copy for copy in (trusted, graph))
        table, ids = compare(old, new), id_texts(new.graph)

        def of_kind(*changes: str) -> pl.DataFrame:
            return table.filter(pl.col("change").is_in(changes))

        def rows(found: pl.Series) -> Ints:
            return np.unique(positions(found, ids).drop_nulls().to_numpy())

        in_one_copy = of_kind("node added", "node deleted")["id"].implode()
        edges = of_kind(*EDGE_CHANGES).filter(
            ~pl.col("id").is_in(in_one_copy) & ~pl.col("what").is_in(in_one_copy)
        )
        values = of_kind("value changed")
        if tables := new.tables:
            ignored = list(map(tables.nodes.sheet.require, tables.settings.ignore_columns))
            values = values.filter(~pl.col("what").is_in(ignored))
        return cls(
            new=rows(of_kind("node added")["id"]),
            edited=rows(values["id"]),
            relabelled=rows(of_kind("label changed", "label added")["id"]),
            overwritten=rows(of_kind("label changed")["id"]),
            rewired=rows(pl.concat([edges["id"], edges["what"]])),
            table=table,
            ids=_ids_by_change(table, old.graph, new.graph),
        )

    def described(self) -> dict[str, Ints]:
        return dict(
            zip(CHANGES, (self.rewired, self.edited, self.new, self.relabelled), strict=True)
        )

    def summary(self) -> str:
        counts = self.table.group_by("change", maintain_order=True).len().rows()
        listed = "; ".join(f"{change}, {count:,}" for change, count in counts)
        return f"Differences from the trusted copy: {listed or 'none'}."


def _ids_by_change(table: pl.DataFrame, *graphs: Graph) -> dict[str, list[int | str]]:
    are_integers = all(graph.ids.dtype.kind in "iu" for graph in graphs)
    found = {}
    for (change,), rows in table.group_by("change", maintain_order=True):
        ids = pl.concat([rows["id"], rows["what"]]) if change in EDGE_CHANGES else rows["id"]
        texts = ids.drop_nulls().unique(maintain_order=True).to_list()
        found[str(change)] = list(map(int, texts)) if are_integers else texts
    return found

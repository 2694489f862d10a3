"""How a model or a trigger reads a graph."""

import json
from collections.abc import Mapping
from typing import NamedTuple, Self

from graphdoor.graph.columns import Columns
from graphdoor.graph.graph import Graph


class Layout(NamedTuple):
    """The columns, scaling and classes of a training graph, to be applied to any later graph."""

    columns: Columns | None = None
    normalise_rows: bool | None = False
    """None for a file of format 1, which left that to each graph."""
    classes: tuple[str, ...] = ()

    @classmethod
    def of(cls, graph: Graph) -> Self:
        return cls(graph.columns, graph.normalise_rows, graph.class_names)

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str]) -> Self:
        columns = json.loads(metadata.get("columns", "null"))
        return cls(
            Columns.from_lists(columns) if columns else None,
            json.loads(metadata.get("normalise_rows", "null")),
            tuple(json.loads(metadata.get("classes", "[]"))),
        )

    def metadata(self) -> dict[str, str]:
        """Return the layout as text, for a safetensors file."""
        plain = self._asdict() | {"columns": self.columns and self.columns.as_lists()}
        return {name: json.dumps(value) for name, value in plain.items()}

    def applied_to(self, graph: Graph) -> Graph:
        """Return the graph with these columns and this scaling."""
        graph = graph.with_columns_of(self.columns)
        if self.normalise_rows in (None, graph.normalise_rows):
            return graph
        return graph.replace(normalise_rows=self.normalise_rows)

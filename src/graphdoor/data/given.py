"""A graph beside the values that it was made from, which its own arrays round or leave out."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from graphdoor.data.arrays.names import array_names
from graphdoor.data.datasets import parse_data_name
from graphdoor.data.load import load
from graphdoor.data.npz import names_in, read_arrays
from graphdoor.data.reading import ReadSettings
from graphdoor.data.tables.assemble import Tables
from graphdoor.data.tables.sources import holds_tables, open_tables
from graphdoor.graph.checks import as_array
from graphdoor.graph.graph import Graph


@dataclass(frozen=True, eq=False)
class Given:
    """A loaded graph with the tables, file or object that it came from."""

    graph: Graph
    tables: Tables | None = None
    npz: Path | None = None
    data: Any = None

    @classmethod
    def of(cls, data: Any, reading: Mapping[str, Any]) -> Self:
        """Read anything that `load` takes."""
        source = parse_data_name(data) if isinstance(data, str) else data
        if holds_tables(source):
            tables = open_tables(source, ReadSettings(**reading))
            return cls(tables.graph, tables, data=data)
        graph = load(data, **reading)
        return cls(graph, npz=source) if isinstance(source, Path) else cls(graph, data=data)

    def feature_array(self) -> Any:
        """Return the features in their original type, if they came as one array."""
        if self.npz:
            name = names_in(self.npz).role.get("features")
            return name and read_arrays(self.npz, [name])[name]
        if isinstance(self.data, tuple) and len(self.data) == 3:
            features = self.data[1]
        elif isinstance(self.data, Mapping):
            features = self.data.get(array_names(map(str, self.data)).role.get("features"))
        else:
            features = getattr(self.data, "x", None)
        return None if features is None else as_array("features", features)

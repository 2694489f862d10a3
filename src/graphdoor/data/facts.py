"""What a graph holds, for its owner to check."""

from collections import Counter
from typing import Any

import numpy as np

from graphdoor.data.load import load
from graphdoor.graph.columns import column_kinds
from graphdoor.graph.splits import SMALLEST_CLASS


def inspect(graph: Any, **reading: Any) -> dict[str, Any]:
    """Report sizes, class balance, homophily, column kinds, and what was done with the input.

    `graph` and `reading` are as for `load`. Homophily is the share of edges between labelled
    nodes that stay within a class.
    """
    graph = load(graph, **reading)
    ends, table = graph.edge_labels(), graph.edge_table
    sizes = dict(zip(graph.class_names, graph.class_sizes.tolist(), strict=True))
    kinds = column_kinds(graph.features, graph.schema.groups).tolist()
    columns = {graph.schema.owner(column): kind for column, kind in enumerate(kinds)}
    return {
        "format": 1,
        **graph.describe(),
        "classes": graph.num_classes,
        "labelled": sum(sizes.values()),
        "class_sizes": sizes,
        "too_small": [name for name, size in sizes.items() if size < SMALLEST_CLASS],
        "homophily": float(np.mean(ends[0] == ends[1])) if ends.size else None,
        "split": graph.role_sizes(),
        "directed": table is not None and table.directed,
        "edge_columns": [] if table is None else list(table.columns),
        "edge_types": [] if table is None else list(table.type_names),
        "column_kinds": dict(Counter(columns.values())),
        "columns": columns if graph.columns else {},
    }

"""What a graph holds, for its owner to check."""

from collections import Counter
from typing import Any

import numpy as np

from graphdoor.graph.columns import column_kinds
from graphdoor.graph.graph import Graph
from graphdoor.graph.splits import SMALLEST_CLASS


def inspect(graph: Graph) -> dict[str, Any]:
    """Sizes, class balance, homophily, what each column is, and what was done with the input.

    Homophily is the share of edges between labelled nodes that stay within a class.
    """
    ends = graph.edge_labels()
    sizes = dict(zip(graph.class_names, graph.class_sizes.tolist(), strict=True))
    kinds = column_kinds(graph.features, graph.schema.groups).tolist()
    columns = {graph.schema.owner(at): kind for at, kind in enumerate(kinds)}
    return {
        "format": 1,
        **graph.describe(),
        "classes": graph.num_classes,
        "labelled": sum(sizes.values()),
        "class_sizes": sizes,
        "too_small": [name for name, size in sizes.items() if size < SMALLEST_CLASS],
        "homophily": float(np.mean(ends[0] == ends[1])) if ends.size else None,
        "split": graph.role_sizes(),
        "column_kinds": dict(Counter(columns.values())),
        "columns": columns if graph.columns else {},
    }

"""To and from PyTorch Geometric's `Data`."""

from typing import Any

import numpy as np

from graphdoor.base.errors import GraphdoorError
from graphdoor.graph.edge_table import EdgeTable
from graphdoor.graph.graph import Graph, Role

MASKS = {"train_mask": Role.TRAIN, "val_mask": Role.VALIDATION, "test_mask": Role.TEST}
EDGE_KEYS = {
    "weight": "edge_weight",
    "type": "edge_type",
    "time": "edge_time",
    "features": "edge_attr",
}


def from_pyg(data: Any, directed: bool | None = None) -> Graph:
    """Copy `x`, `edge_index` and `y`. The masks, if there are any, become the split."""
    for name in ("edge_index", "y"):
        if getattr(data, name, None) is None:
            raise GraphdoorError(f"The data has no {name}; give a Data with edge_index and y.")
    masks = {role: data[name].numpy(force=True) for name, role in MASKS.items() if name in data}
    if any(mask.shape != (len(data.y),) for mask in masks.values()):
        raise GraphdoorError("A mask holds several splits; keep one column of each mask.")
    if np.any(sum(mask.astype(int) for mask in masks.values()) > 1):
        raise GraphdoorError("The masks overlap; put each node in at most one of them.")
    columns = {name: getattr(data, key, None) for name, key in EDGE_KEYS.items()}
    names = getattr(data, "edge_type_names", ())
    return Graph.from_edges(
        EdgeTable(data.edge_index.T, type_names=names, **columns),
        None if data.x is None else data.x.to_dense().float().numpy(force=True),
        data.y.numpy(force=True).squeeze(),
        roles=sum(mask.astype(int) * role for role, mask in masks.items()) if masks else None,
        directed=directed,
    )


def to_pyg(graph: Graph) -> Any:
    """A `Data` with dense features, what the edges carry, and masks if the graph is split."""
    import torch
    from torch_geometric.data import Data

    table = None if graph.edge_table is None else graph.edge_table.both_ways()
    edge_index = graph.edges.as_pairs() if table is None else table.pairs.T.copy()
    data = Data(
        x=torch.from_numpy(graph.features.toarray()),
        edge_index=torch.from_numpy(edge_index),
        y=torch.tensor(graph.labels),
    )
    if table is not None:
        for name, column in table.columns.items():
            is_input = name != "time" and column.dtype.kind == "f"
            data[EDGE_KEYS[name]] = torch.tensor(column, dtype=data.x.dtype if is_input else None)
        if table.type is not None:
            data.edge_type_names = table.type_names
    if graph.roles is not None:
        for name, role in MASKS.items():
            data[name] = torch.from_numpy(graph.roles == role)
    return data

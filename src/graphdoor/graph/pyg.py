"""A graph as PyTorch Geometric's `Data`."""

from typing import Any

from graphdoor.graph.graph import Graph, Role

MASKS = {"train_mask": Role.TRAIN, "val_mask": Role.VALIDATION, "test_mask": Role.TEST}
EDGE_KEYS = {
    "weight": "edge_weight",
    "type": "edge_type",
    "time": "edge_time",
    "features": "edge_attr",
}


def to_pyg(graph: Graph) -> Any:
    """Return a `Data` with dense features, edge attributes, and masks if the graph is split."""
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

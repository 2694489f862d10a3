"""To and from PyTorch Geometric's `Data`."""

from typing import Any

import numpy as np

from graphdoor.base.errors import GraphdoorError
from graphdoor.graph.graph import Graph, Role

MASKS = {"train_mask": Role.TRAIN, "val_mask": Role.VALIDATION, "test_mask": Role.TEST}


def from_pyg(data: Any) -> Graph:
    """Copy `x`, `edge_index` and `y`. The masks, if there are any, become the split."""
    for name in ("edge_index", "y"):
        if getattr(data, name, None) is None:
            raise GraphdoorError(f"The data has no {name}; give a Data with edge_index and y.")
    masks = {role: data[name].numpy(force=True) for name, role in MASKS.items() if name in data}
    if any(mask.shape != (len(data.y),) for mask in masks.values()):
        raise GraphdoorError("A mask holds several splits; keep one column of each mask.")
    if np.any(sum(mask.astype(int) for mask in masks.values()) > 1):
        raise GraphdoorError("The masks overlap; put each node in at most one of them.")
    return Graph.from_edges(
        data.edge_index.numpy(force=True).T,
        None if data.x is None else data.x.to_dense().float().numpy(force=True),
        data.y.numpy(force=True).squeeze(),
        roles=sum(mask.astype(int) * role for role, mask in masks.items()) if masks else None,
    )


def to_pyg(graph: Graph) -> Any:
    """A `Data` with dense features, and masks if the graph is split."""
    import torch
    from torch_geometric.data import Data

    data = Data(
        x=torch.from_numpy(graph.features.toarray()),
        edge_index=torch.from_numpy(graph.edges.as_pairs()),
        y=torch.tensor(graph.labels),
    )
    if graph.roles is not None:
        for name, role in MASKS.items():
            data[name] = torch.from_numpy(graph.roles == role)
    return data

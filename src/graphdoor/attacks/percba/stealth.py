"""How much the poison changed the graph."""

import numpy as np

from graphdoor.base.arrays import Ints
from graphdoor.graph.centrality import degree_centrality, eigenvector_centrality
from graphdoor.graph.graph import Graph


def stealth(clean: Graph, poisoned: Graph, hosts: Ints) -> dict[str, float]:
    """Return the poison rate, the share of nodes changed, and ADD, AEC and AFD in per mille.

    The paper gives no formulas. Each is the mean absolute change, per node or per feature cell,
    over the whole graph and over the hosts.
    """
    per_node = {
        "add": abs(degree_centrality(poisoned) - degree_centrality(clean)),
        "aec": abs(eigenvector_centrality(poisoned) - eigenvector_centrality(clean)),
        "afd": abs(poisoned.scaled_features - clean.scaled_features).sum(axis=1)
        / clean.num_features,
    }
    changed = (per_node["afd"] > 0) | (per_node["add"] > 0)
    return {
        "poison_rate": len(hosts) / clean.num_nodes,
        "footprint": np.count_nonzero(changed) / clean.num_nodes,
        "edges_cut": clean.num_edges - poisoned.num_edges,
        **{name: 1000 * float(change.mean()) for name, change in per_node.items()},
        **{f"host_{name}": 1000 * float(change[hosts].mean()) for name, change in per_node.items()},
    }

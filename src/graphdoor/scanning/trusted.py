"""What has changed since a copy of the graph that its owner trusts."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from graphdoor.base.arrays import Ints
from graphdoor.base.errors import GraphdoorError
from graphdoor.graph.graph import UNKNOWN, Graph


@dataclass(frozen=True)
class Changes:
    """Nodes of the suspect graph. They are matched by id, classes and columns by name."""

    new: Ints
    edited: Ints
    relabelled: Ints
    """They have a label, and had another or none."""
    rewired: Ints

    @classmethod
    def between(cls, trusted: Graph, graph: Graph) -> Self:
        places = {str(name): at for at, name in enumerate(trusted.ids.tolist())}
        earlier = np.array([places.get(str(name), -1) for name in graph.ids.tolist()])
        kept = np.flatnonzero(earlier >= 0)
        if len(kept) == 0:
            raise GraphdoorError(
                "The trusted copy shares no node id with the graph; name its copy."
            )
        if set(graph.schema.names).isdisjoint(trusted.schema.names):
            raise GraphdoorError("The trusted copy shares no column with the graph; name its copy.")
        earlier = earlier[kept]
        own, theirs = _aligned(graph, trusted)
        names = [np.array([*at.class_names, ""], object)[at.labels] for at in (graph, trusted)]
        edges = graph.adjacency[kept][:, kept] - trusted.adjacency[earlier][:, earlier]
        return cls(
            new=np.setdiff1d(np.arange(graph.num_nodes), kept),
            edited=kept[np.diff((own[kept] - theirs[earlier]).indptr) > 0],
            relabelled=kept[
                (names[0][kept] != names[1][earlier]) & (graph.labels[kept] != UNKNOWN)
            ],
            rewired=kept[np.diff(edges.indptr) > 0],
        )

    def described(self) -> dict[str, Ints]:
        return {
            "other edges than in the trusted copy": self.rewired,
            "other features than in the trusted copy": self.edited,
            "not in the trusted copy": self.new,
            "another label than in the trusted copy": self.relabelled,
        }

    def marked(self) -> list[tuple[Ints, tuple[str, ...]]]:
        return [(nodes, (sign,)) for sign, nodes in self.described().items() if len(nodes)]


def _aligned(*graphs: Graph) -> list["csr_array[np.float32]"]:
    """Each one's features, over the columns of all."""
    every = dict.fromkeys(name for graph in graphs for name in graph.schema.names)
    place = {name: at for at, name in enumerate(every)}
    matrices = []
    for graph in graphs:
        moved, old = np.array([place[name] for name in graph.schema.names]), graph.features
        parts = old.data.copy(), moved[old.indices], old.indptr.copy()
        matrices.append(csr_array(parts, shape=(graph.num_nodes, len(place))))
    return matrices

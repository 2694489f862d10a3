"""What has changed since a copy of the graph that its owner trusts."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from graphdoor.base.arrays import Ints
from graphdoor.base.errors import GraphdoorError
from graphdoor.graph.graph import UNKNOWN, Graph

CHANGES = (
    "other edges than in the trusted copy",
    "other features than in the trusted copy",
    "not in the trusted copy",
    "another label than in the trusted copy",
)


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
        every = list(dict.fromkeys([*graph.schema.names, *trusted.schema.names]))
        own, theirs = (at.features_under(every) for at in (graph, trusted))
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
        return dict(
            zip(CHANGES, (self.rewired, self.edited, self.new, self.relabelled), strict=True)
        )

    def marked(self) -> list[tuple[Ints, tuple[str, ...]]]:
        return [(nodes, (sign,)) for sign, nodes in self.described().items() if len(nodes)]

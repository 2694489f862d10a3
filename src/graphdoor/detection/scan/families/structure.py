"""Local structure: ranges of degree, triangles, clustering and unlabelled neighbours."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from graphdoor.base.arrays import Ints
from graphdoor.detection.scan.boxes import Binned
from graphdoor.detection.scan.clues import Clues
from graphdoor.detection.scan.groups import Group
from graphdoor.detection.scan.rules.neighbours import relations
from graphdoor.detection.scan.rules.structure import Structure
from graphdoor.detection.scan.space import Space
from graphdoor.graph.graph import UNKNOWN, Graph
from graphdoor.kernels.counting import triangles


def propose(clues: Clues) -> Iterator[Group]:
    names, table = clues.once(_measures)
    for target in clues.targets():
        for box in table.best_boxes(clues.known, clues.weights(target, "both")):
            columns, low, high = table.limits(box)
            rule = Structure(
                [names[index] for index in columns], table.values[:, columns], low, high
            )
            yield Group("local structure", table.inside(box), rule, box.cost)


def _measures(space: Space) -> tuple[list[str], Binned]:
    graph = space.graph
    degrees, closed = graph.degrees.astype(float), _triangles(graph)
    measures = {f"number of {way.edges}s": np.diff(way.links.indptr) for way in relations(graph)}
    measures |= {
        "number of triangles": closed,
        "clustering": (2 * closed / np.maximum(degrees * (degrees - 1), 1)).round(2),
        "number of unlabelled neighbours": graph.adjacency @ (graph.labels == UNKNOWN),
    }
    values = np.column_stack(list(measures.values())).astype(np.float32)
    return list(measures), Binned.of(values, space.sample)


def _triangles(graph: Graph) -> Ints:
    rank, links = np.argsort(np.argsort(graph.degrees, kind="stable")), graph.adjacency.tocoo()
    is_upward = rank[links.row] < rank[links.col]
    upward = csr_array(
        (links.data[is_upward], (links.row[is_upward], links.col[is_upward])), links.shape
    )
    return triangles(upward.indptr.astype(np.int64), upward.indices.astype(np.int64))

"""Injected rows: nodes of few edges that are unusual, new, alike or of one shape."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse.csgraph import connected_components

from graphdoor.base.arrays import Ints
from graphdoor.detection.scan.clues import Clues
from graphdoor.detection.scan.envelope import labelled_envelope, row_measures, unusual_sets
from graphdoor.detection.scan.evidence import pattern_surprise
from graphdoor.detection.scan.groups import FEWEST, Group
from graphdoor.detection.scan.rules.injected import LARGEST_PIECE, Injected
from graphdoor.detection.scan.rules.known_rows import KnownRows
from graphdoor.detection.scan.space import Space
from graphdoor.detection.scan.twins import twin_sets
from graphdoor.graph.graph import UNKNOWN, Graph

MOST_SHAPES, FINEST_COSINE = 40, 0.01
SHAPE_COST = 0.25
"""For each piece. Honest pieces have any shape, so an account by the rows' content is better."""


def propose(clues: Clues) -> Iterator[Group]:
    if clues.is_redrawn:  # This search does not look at what the labels are.
        return
    graph, pieces = clues.graph, _pieces(clues.graph)
    measures = row_measures(graph.scaled_features)
    # A labelled node counts as injected only if its own row gives it away.
    may_be_new = (graph.labels == UNKNOWN) | labelled_envelope(graph, measures).excludes(measures)
    may_be_new &= graph.degrees <= LARGEST_PIECE
    sets = [(nodes, f"nodes with {sign}") for nodes, sign in clues.once(unusual_sets)]
    sets += [(clues.changes.new, "nodes that the trusted copy lacks")] if clues.changes else []
    sets += [(nodes, "nodes with nearly equal rows") for nodes in twin_sets(clues.space)]
    for rank, (members, sign) in enumerate(sets + _shapes(graph, pieces), 1):
        whole = _with_pieces(members[may_be_new[members]], pieces)
        cost = np.log(rank * graph.num_classes)
        if rank > len(sets):
            cost += SHAPE_COST * len(np.unique(pieces[whole]))
        yield from _group(clues.space, whole, pieces, sign, cost)


def _group(space: Space, members: Ints, pieces: Ints, sign: str, cost: float) -> Iterator[Group]:
    graph = space.graph
    carriers = np.setdiff1d(graph.adjacency[members].indices, members)
    labels = graph.labels[carriers]
    counts = np.bincount(labels[labels != UNKNOWN], minlength=1)
    if counts.max() < max(FEWEST, counts.sum() / 2):
        return
    hosts, others = carriers[labels == counts.argmax()], carriers[labels != counts.argmax()]
    # An honest node that resembles the injected ones has neighbours that are no hosts.
    honest = _with_pieces(np.intersect1d(graph.adjacency[others].indices, members), pieces)
    injected = np.setdiff1d(members, honest)
    firsts = np.intersect1d(graph.adjacency[hosts].indices, injected)
    if len(firsts) >= FEWEST:
        likeness = KnownRows.like(space, firsts).likeness(graph.features)
        scores = np.concatenate([likeness[firsts], np.delete(likeness, members)])
        surprise = pattern_surprise(scores, np.arange(len(firsts)), FINEST_COSINE)
        rule = Injected.of(graph, hosts, injected, sign)
        yield Group(
            "injected subgraph", carriers, rule, cost, surprise, injected, stands_apart=True
        )


def _pieces(graph: Graph) -> Ints:
    """A number for each small connected set of unlabelled nodes, and -1 for every other node."""
    unlabelled, pieces = np.flatnonzero(graph.labels == UNKNOWN), np.full(graph.num_nodes, -1)
    _, parts = connected_components(graph.adjacency[unlabelled][:, unlabelled], directed=False)
    pieces[unlabelled] = np.where(np.bincount(parts)[parts] > LARGEST_PIECE, -1, parts)
    return pieces


def _with_pieces(nodes: Ints, pieces: Ints) -> Ints:
    return np.union1d(nodes, np.flatnonzero(np.isin(pieces, pieces[nodes]) & (pieces >= 0)))


def _shapes(graph: Graph, pieces: Ints) -> list[tuple[Ints, str]]:
    """Pieces with the same numbers of nodes, of edges, and of edges to labelled nodes."""
    nodes = np.flatnonzero(pieces >= 0)
    outward = (graph.adjacency @ (graph.labels != UNKNOWN))[nodes]
    parts = np.ones(len(nodes)), (graph.degrees[nodes] + outward) / 2, outward
    sums = np.column_stack([np.bincount(pieces[nodes], part)[pieces[nodes]] for part in parts])
    shapes, which, counts = np.unique(sums, axis=0, return_inverse=True, return_counts=True)
    return [
        (nodes[which == index], f"unlabelled pieces of size {size:.0f}, with {edges:.0f} edge(s)")
        for index, (size, edges, _) in enumerate(shapes)
        if counts[index] >= FEWEST * size
    ][-MOST_SHAPES:]

"""Injected rows: nodes of few edges that are unusual, alike, of one shape or new."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse.csgraph import connected_components

from graphdoor.base.arrays import Floats, Ints, Mask
from graphdoor.detection.scan.clues import Clues
from graphdoor.detection.scan.envelope import labelled_envelope, row_measures, unusual_sets
from graphdoor.detection.scan.evidence import pattern_surprise
from graphdoor.detection.scan.groups import FEWEST, Group
from graphdoor.detection.scan.rules.injected import LARGEST_PIECE, Injected
from graphdoor.detection.scan.rules.known_rows import KnownRows
from graphdoor.detection.scan.space import Space
from graphdoor.graph.graph import UNKNOWN, Graph

MOST_EDGES, SKETCH, TWINS, MOST_COMPARED, MOST_SETS = 10, 128, 0.8, 4000, 40
FINEST_COSINE = 0.01


def propose(clues: Clues) -> Iterator[Group]:
    if clues.is_redrawn:  # This search does not look at what the labels are.
        return
    graph = clues.graph
    measures, sketch = row_measures(graph.scaled_features), _sketch(clues.space, clues.rng)
    # A labelled node counts as injected only if its own row gives it away.
    may_be_new = (graph.labels == UNKNOWN) | labelled_envelope(graph, measures).excludes(measures)
    pieces = _pieces(graph)
    candidates = [(nodes, f"nodes with {sign}") for nodes, sign in clues.once(unusual_sets)]
    candidates += (
        [(clues.changes.new, "nodes that the trusted copy lacks")] if clues.changes else []
    )
    candidates += [
        (nodes, "nodes with nearly equal rows") for nodes in _twins(graph, sketch, clues.rng)
    ]
    candidates += _shapes(graph, pieces)
    for rank, (members, sign) in enumerate(candidates, 1):
        members = members[may_be_new[members] & (graph.degrees[members] <= LARGEST_PIECE)]
        whole = _with_pieces(members, pieces)
        carriers = np.setdiff1d(graph.adjacency[whole].indices, whole)
        labels = graph.labels[carriers]
        if np.count_nonzero(labels != UNKNOWN) < FEWEST:
            continue
        is_host = labels == np.bincount(labels[labels != UNKNOWN]).argmax()
        # An honest node that resembles them has neighbours of its own.
        honest = _with_pieces(
            np.intersect1d(graph.adjacency[carriers[~is_host]].indices, whole), pieces
        )
        injected = np.setdiff1d(whole, honest)
        firsts = np.intersect1d(graph.adjacency[carriers[is_host]].indices, injected)
        if len(firsts) >= FEWEST:
            rule = Injected.of(graph, carriers[is_host], injected, sign)
            likeness = KnownRows.of(clues.space, firsts, whole).likeness(graph.features)
            scores = np.concatenate([likeness[firsts], np.delete(likeness, whole)])
            surprise = pattern_surprise(scores, np.arange(len(firsts)), FINEST_COSINE)
            cost = np.log(rank * graph.num_classes)
            yield Group("injected subgraph", carriers, rule, cost, surprise, injected)


def _pieces(graph: Graph) -> Ints:
    """A number for each small connected set of unlabelled nodes, and -1 for every other node."""
    is_labelled = graph.labels != UNKNOWN
    _, parts = connected_components(graph.isolate(np.flatnonzero(is_labelled)).adjacency, False)
    return np.where(is_labelled | (np.bincount(parts)[parts] > LARGEST_PIECE), -1, parts)


def _with_pieces(nodes: Ints, pieces: Ints) -> Ints:
    return np.union1d(nodes, np.flatnonzero(np.isin(pieces, pieces[nodes]) & (pieces >= 0)))


def _shapes(graph: Graph, pieces: Ints) -> list[tuple[Ints, str]]:
    """Pieces with the same numbers of nodes and edges."""
    nodes = np.flatnonzero(pieces >= 0)
    outward = (graph.adjacency @ (graph.labels != UNKNOWN))[nodes]
    counts = (
        np.bincount(pieces[nodes], each)[pieces[nodes]]
        for each in (None, graph.degrees[nodes] + outward, outward)
    )
    shapes, which, sizes = np.unique(
        np.column_stack(list(counts)).astype(int), axis=0, return_inverse=True, return_counts=True
    )
    return [
        (nodes[which == index], f"a piece of {size} unlabelled nodes and {ends // 2} edges")
        for index, (size, ends, _) in enumerate(shapes)
        if sizes[index] >= FEWEST * size
    ][-MOST_SETS:]


def _sketch(space: Space, rng: np.random.Generator) -> Floats:
    """Random projections of length 1, whose products are about the rows' cosines."""
    from sklearn.preprocessing import normalize

    features = space.graph.features
    basis = rng.standard_normal((features.shape[1], SKETCH), np.float32)
    basis[space.dense_columns] /= space.centre_and_spread[1][:, None]
    sketch = features @ basis - space.centre_and_spread[0] @ basis[space.dense_columns]
    sketch = normalize(sketch)
    return np.asarray(normalize(sketch - np.median(sketch[space.sample], axis=0)))


def _twins(graph: Graph, sketch: Floats, rng: np.random.Generator) -> list[Ints]:
    """Nearly equal rows among the unlabelled nodes of few edges that have a labelled neighbour."""
    is_labelled: Mask = graph.labels != UNKNOWN
    pool = np.flatnonzero(
        (graph.degrees <= MOST_EDGES) & (graph.adjacency @ is_labelled > 0) & ~is_labelled
    )
    if len(pool) < FEWEST:
        return []
    rows, leaders = sketch[pool], rng.permutation(len(pool))[:MOST_COMPARED]
    batches = np.array_split(leaders, len(leaders) * len(pool) // 2**24 + 1)
    counts = np.concatenate([(rows[batch] @ rows.T >= TWINS).sum(axis=1) for batch in batches])
    is_free, sets = np.ones(len(pool), bool), []
    for leader in leaders[np.argsort(-counts)[: np.count_nonzero(counts >= FEWEST)]]:
        if is_free[leader] and len(sets) < MOST_SETS:
            likeness = rows @ rows[leader]
            is_free &= likeness < TWINS
            sets += [pool[likeness >= TWINS], pool[likeness >= 0.99]]
    return sets

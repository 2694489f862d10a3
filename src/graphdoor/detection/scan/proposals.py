"""The cheap half of a scan: every group that is worth a second look."""

from collections.abc import Iterator
from itertools import islice, starmap

import numpy as np
from scipy.sparse import csr_array

from graphdoor.base.arrays import Floats, Ints, Mask
from graphdoor.detection.scan.envelope import Envelope, in_words, labelled_envelope, row_measures
from graphdoor.detection.scan.groups import Group, commonest_label, hanging_on, loose_parts
from graphdoor.detection.scan.items import FEWEST, views
from graphdoor.detection.scan.mining import shared_patterns, telling_patterns
from graphdoor.detection.scan.odds import Odds
from graphdoor.detection.scan.signs import MOST_CARRIERS, are_related, pattern_group
from graphdoor.detection.scan.trusted import Changes
from graphdoor.graph.graph import UNKNOWN, Graph

MOST_PATTERNS, MOST_CLASSES, MOST_COMPARED = 300, 20, 4000
PURE = 0.8
"""The share of a group's labels that must be of one class."""
SKETCH, TWINS, PENDANT = 128, 0.8, 6
SURE, LEAST_INFLOW = 0.6, 0.04
Marked = tuple[Ints, tuple[str, ...]]
"""Some nodes, and what is strange about them."""


def propose(
    graph: Graph, odds: Odds, changes: Changes | None, rng: np.random.Generator
) -> Iterator[Group]:
    marked = [*_odd_rows(graph), *(changes.marked() if changes else ())]
    loners = np.flatnonzero(graph.degrees == 0), ("no edges",)
    patterns = list(_patterns(graph, odds.by_neighbours, [*marked, loners]))
    alike = [(at, ()) for at in (*_twins(graph, rng), *(group.hosts for group in patterns))]
    yield from patterns
    yield from _injections(graph, marked + alike)
    yield from _misfits(graph, odds.by_both)
    yield from _relabelled(graph, changes.relabelled) if changes else ()


def breaches(graph: Graph) -> Mask:
    """How each row is unlike the labelled nodes', of which few can be injected or perturbed."""
    measures = row_measures(graph.scaled_features)
    return Envelope.around(measures[graph.labels != UNKNOWN], 0.25, 3).breaches(measures)


def _odd_rows(graph: Graph) -> Iterator[Marked]:
    """The rows that break each limit, and those that break the same set of limits."""
    broken = breaches(graph)
    sets, which = np.unique(broken[broken.any(axis=1)], axis=0, return_inverse=True)
    odd = np.flatnonzero(broken.any(axis=1))
    found = {tuple(odd[which == at]): limits for at, limits in enumerate(sets)}
    for at, limit in enumerate(np.eye(broken.shape[1], dtype=bool)):
        found.setdefault(tuple(np.flatnonzero(broken[:, at])), limit)
    for nodes, limits in found.items():
        if len(nodes) >= FEWEST:
            yield np.array(nodes), (in_words(limits),)


def _twins(graph: Graph, rng: np.random.Generator) -> Iterator[Ints]:
    """Nearly equal rows among the nodes of low degree that have a labelled neighbour."""
    from sklearn.preprocessing import normalize

    is_pendant = (graph.degrees <= PENDANT) & (graph.adjacency @ (graph.labels != UNKNOWN) > 0)
    pool, features = np.flatnonzero(is_pendant), graph.scaled_features
    if len(pool) < FEWEST:
        return
    basis = rng.standard_normal((graph.num_features, SKETCH), np.float32)
    sketch = normalize(features[pool] @ basis)
    sketch = normalize(sketch - np.median(sketch, axis=0))
    leaders = rng.permutation(len(pool))[:MOST_COMPARED]
    pieces = np.array_split(leaders, len(leaders) * len(pool) // 2**24 + 1)
    counts = np.concatenate([(sketch[at] @ sketch.T >= TWINS).sum(axis=1) for at in pieces])
    free = np.ones(len(pool), bool)
    for leader in leaders[np.argsort(-counts)[: np.count_nonzero(counts >= FEWEST)]]:
        if free[leader]:
            own = sketch @ sketch[leader] >= TWINS
            free &= ~own
            yield pool[own]


def _injections(graph: Graph, candidates: list[Marked]) -> Iterator[Group]:
    """Sets of pendant nodes whose labelled neighbours agree; and for each class, all those sets."""
    measures = row_measures(graph.scaled_features)
    is_foreign = labelled_envelope(graph, measures).excludes(measures)

    is_loose = loose_parts(graph)[1]
    is_bridge = (graph.labels == UNKNOWN) & (graph.degrees <= PENDANT)

    def group(members: Ints, signs: tuple[str, ...]) -> Group | None:
        members = members[graph.degrees[members] <= PENDANT]
        neighbours = np.setdiff1d(graph.adjacency[members].indices, members)
        if len(neighbours) and np.mean(is_bridge[neighbours]) >= PURE:
            members = np.union1d(members, neighbours[is_bridge[neighbours]])
            neighbours = np.setdiff1d(graph.adjacency[members].indices, members)
        target, hits, labelled = commonest_label(graph, neighbours)
        hosts = neighbours[graph.labels[neighbours] == target]
        if hits < max(FEWEST, PURE * labelled, len(neighbours) / PENDANT) or are_related(
            graph, hosts
        ):
            return None
        if len(hosts) > MOST_CARRIERS * graph.num_nodes:
            return None
        injected, signs = hanging_on(graph, hosts, members), signs or ("alike pendant nodes",)
        if np.mean(np.isin(members, injected) | is_loose[members]) < 0.6:
            return None
        foreign = is_foreign[np.intersect1d(injected, members)].mean() >= PURE
        others = np.setdiff1d(neighbours[graph.labels[neighbours] != UNKNOWN], hosts)
        return Group(
            "injected subgraph", hosts, injected, others, signs=signs, is_foreign=bool(foreign)
        )

    by_target: dict[int, list[Group]] = {}
    for found in filter(None, starmap(group, candidates)):
        yield found
        if found.is_foreign:
            by_target.setdefault(graph.labels[found.hosts[0]], []).append(found)
    for parts in by_target.values():
        members = np.unique(np.concatenate([part.injected for part in parts]))
        if whole := group(members, parts[0].signs):
            yield whole


def _patterns(graph: Graph, odds: Floats, marked: list[Marked]) -> Iterator[Group]:
    known = np.flatnonzero(graph.labels != UNKNOWN)
    for items in views(graph):
        cores = [(nodes, signs) for nodes, signs in marked if len(nodes) >= FEWEST]
        cores += [(nodes, ()) for nodes in islice(shared_patterns(items), MOST_PATTERNS)]
        for label in np.argsort(-graph.class_sizes)[:MOST_CLASSES]:
            has_label = (graph.labels[known] == label).astype(float)
            cores += [
                (at, ()) for at in telling_patterns(items, known, has_label, odds[known, label])
            ]
        for core, signs in {(at[0].tobytes(), at[1]): at for at in cores}.values():
            if group := pattern_group(graph, items, core, signs):
                yield group


def _misfits(graph: Graph, odds: Floats) -> Iterator[Group]:
    """Nodes of one label that seem to be of other classes, if nearly every class loses some.

    Honest confusion is between a few related classes, and no label is far ahead in it.
    """
    sure = np.flatnonzero(odds.max(axis=1) >= SURE)
    expected, labels = odds[sure].argmax(axis=1), graph.labels[sure]
    counts = csr_array((np.ones(len(sure)), (expected, labels)), (graph.num_classes,) * 2)
    sources = np.flatnonzero(counts.sum(axis=1) >= 4 * FEWEST)
    if len(sources) < 3:
        return
    rates = counts[sources].toarray() / counts.sum(axis=1)[sources, None]
    rates[np.arange(len(sources)), sources] = np.nan
    inflow = np.nanquantile(rates, 0.25, axis=0)
    second, label = np.argsort(inflow)[-2:]
    hosts = sure[(labels == label) & (expected != label)]
    if inflow[label] >= max(LEAST_INFLOW, 4 * inflow[second]) and len(hosts) >= 4 * FEWEST:
        yield Group("flipped labels", hosts, signs=("misfits from most classes with one label",))


def _relabelled(graph: Graph, nodes: Ints) -> Iterator[Group]:
    for label in np.unique(graph.labels[nodes]):
        hosts = nodes[graph.labels[nodes] == label]
        yield Group("flipped labels", hosts, signs=("labels that the trusted copy lacks",))

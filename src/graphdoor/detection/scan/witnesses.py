"""Carriers that are linked, or alike apart from their rule, are one witness and not many."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from graphdoor.base.arrays import Floats, Ints
from graphdoor.detection.scan.groups import Group
from graphdoor.detection.scan.space import Space
from graphdoor.graph.graph import UNKNOWN, Sparse

MOST_COMPARED, MOST_STRANGERS = 150, 300
ALIKE = 0.01
"""Two rows are alike if they are closer than all but this share of other rows are."""
CROWDING = 3
"""Nodes of one class are linked, or alike, about this much more often than any two nodes."""
Relatives = Callable[[Space, Group, Ints], Floats]
"""For some of a group's carriers: how many other carriers each one is related to."""


def witness_weights(space: Space, group: Group, *relations: Relatives) -> Floats:
    """For each carrier: 1 over the number of carriers that it stands for, itself included."""
    compared = _sample(group.carriers, MOST_COMPARED)
    shares = 1 / (1 + np.max([count(space, group, compared) for count in relations], axis=0))
    weights = np.full(len(group.carriers), shares.mean())
    weights[np.searchsorted(group.carriers, compared)] = shares
    return weights


def linked(space: Space, group: Group, nodes: Ints) -> Floats:
    """How many more carriers than by chance each node links to, or shares most neighbours with."""
    graph, is_kept = space.graph, np.ones(space.graph.num_nodes, np.float32)
    is_kept[group.attached] = 0
    links, theirs = (csr_array(graph.adjacency[rows] * is_kept) for rows in (nodes, group.carriers))
    degrees, their_degrees = links.sum(axis=1), theirs.sum(axis=1)
    rates = [
        links[:, others].sum(axis=1) / max(graph.degrees[others].sum(), 1)
        for others in _strangers(space, group)
    ]
    by_chance = CROWDING * their_degrees.sum() * np.max(rates, axis=0)
    shared = (links @ theirs.T).tocoo()
    is_twin = shared.data**2 > degrees[shared.row] * their_degrees[shared.col] / 2
    twins = np.bincount(shared.row[is_twin], minlength=len(nodes)) - 1
    relatives: Floats = np.maximum(links[:, group.carriers].sum(axis=1) - by_chance, twins).clip(0)
    return relatives


def copies(space: Space, group: Group, nodes: Ints) -> Floats:
    """Without its pattern, a stamped row is still a whole row. A copy of a template is not."""
    features = space.graph.features
    rest = np.delete(np.arange(features.shape[1]), group.rule.pattern_columns if group.rule else [])
    # Labelled rows are the reference, since an attacker may have filled most of the others.
    usual = np.median(np.diff(features.indptr)[space.graph.labels != UNKNOWN])
    is_copy = np.diff(features[nodes][:, rest].indptr) < usual / 2
    return np.where(is_copy, len(group.carriers) - 1.0, 0)


def alike(space: Space, group: Group, nodes: Ints) -> Floats:
    """How many more carriers than by chance have a row like each node's, without the rule."""
    samples = [_sample(others, MOST_STRANGERS) for others in _strangers(space, group)]
    rows = space.graph.features[np.concatenate([nodes, *samples])]
    likeness = _likeness(space, group.rule.erased_rows(rows) if group.rule else rows, len(nodes))
    among, *outside = np.split(likeness, [len(nodes), len(nodes) + len(samples[0])], axis=1)
    np.fill_diagonal(among, -np.inf)
    bar = np.full(len(nodes), -np.inf)
    for part in (part for part in outside if part.size):
        bar = np.maximum(bar, np.quantile(part, 1 - ALIKE, axis=1))
    share = (among > bar[:, None] + 1e-4).sum(axis=1) / max(len(nodes) - 1, 1)
    relatives: Floats = (len(group.carriers) - 1) * (share - CROWDING * ALIKE).clip(0)
    return relatives


def _strangers(space: Space, group: Group) -> tuple[Ints, Ints]:
    """All other nodes, and those with another label than the carriers.

    Hosts that come from one rare class are related to each other no more than to the rest of it.
    """
    graph, is_other = space.graph, np.ones(space.graph.num_nodes, bool)
    is_other[group.carriers] = False
    is_rival = ~np.isin(graph.labels, (UNKNOWN, group.commonest_label(graph)))
    return np.flatnonzero(is_other), np.flatnonzero(is_other & is_rival)


def _sample(nodes: Ints, most: int) -> Ints:
    return np.random.default_rng(0).choice(nodes, min(most, len(nodes)), replace=False)


def _likeness(space: Space, rows: Sparse, count: int) -> Floats:
    """Between the first `count` rows and all. Words and dense columns count by their number."""
    words, dense = space.words(rows), space.standardised(rows)
    lengths = np.square(dense).sum(axis=1)
    distances = lengths[:count, None] + lengths - 2 * dense[:count] @ dense.T
    cosines = (words[:count] @ words.T).toarray()
    likeness: Floats = 2 * words.nnz / rows.shape[0] * cosines - distances
    return likeness

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from plain import awkward_graphs
from scipy.sparse.csgraph import shortest_path

import graphdoor as gd
from graphdoor.graph.egos import ego_networks
from graphdoor.graph.projection import fit_projection
from graphdoor.kernels.edges import Edges

PATH = {"edges": [(0, 1), (1, 2)], "features": np.eye(3), "labels": [0, 1, 0]}


def test_edges_become_undirected_and_simple():
    graph = gd.Graph.from_edges([(0, 1), (1, 0), (0, 1), (2, 2), (2, 1)], np.eye(3), [0, 1, -1])
    assert graph.adjacency.toarray().tolist() == [[0, 1, 0], [1, 0, 1], [0, 1, 0]]


def test_a_graph_cannot_be_changed_through_its_arrays_or_its_sources():
    labels = np.array([0, 1, 0])
    graph = gd.Graph.from_edges(**PATH | {"labels": labels})
    labels[0] = 1
    assert graph.labels[0] == 0
    for array in (graph.labels, graph.features.data, graph.adjacency.indices):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"edges": [(0, 3)]}, "edges hold 3"),
        ({"edges": [(0, 1, 2)]}, "shape"),
        ({"labels": [0, 1]}, "shape"),
        ({"labels": [0.5, 1, 0]}, "integers"),
        ({"features": np.full((3, 2), np.inf)}, "finite"),
        ({"ids": ["a", "a", "b"]}, "different"),
    ],
)
def test_bad_arrays_are_refused(change, cause):
    with pytest.raises(gd.GraphdoorError, match=cause):
        gd.Graph.from_edges(**PATH | change)


def test_replacing_checks_and_copies():
    graph, labels = gd.Graph.from_edges(**PATH), np.array([1, 1, 0])
    assert not np.shares_memory(graph.replace(labels=labels).labels, labels)
    for wrong, cause in ((labels + 1, "no class"), (labels[:2], "disagree")):
        with pytest.raises(gd.GraphdoorError, match=cause):
            graph.replace(labels=wrong)


def test_round_trip_through_pyg(small):
    split = gd.SemiSupervised().split(small, 0)
    data = gd.to_pyg(split)
    assert data.is_undirected()
    assert gd.load(data).digest == split.digest
    data.val_mask = torch.ones_like(data.val_mask)
    with pytest.raises(gd.GraphdoorError, match="overlap"):
        gd.load(data)


def test_isolating_cuts_both_directions():
    graph = gd.Graph.from_edges([(0, 1), (1, 2), (2, 3)], np.eye(4), [0] * 4).isolate(np.array([1]))
    assert np.argwhere(graph.adjacency.toarray()).tolist() == [[2, 3], [3, 2]]


@given(awkward_graphs(), st.integers(1, 3), st.sampled_from([1, 2, 4, 16, 500]))
def test_ego_networks_hold_the_nearest_nodes_and_all_their_edges(drawn, hops, size):
    adjacency, _ = drawn
    centres = np.arange(adjacency.shape[0])
    egos = ego_networks(Edges.of(adjacency), centres, hops, size)
    sources, targets = egos.edges.as_pairs()
    for centre, distance in enumerate(shortest_path(adjacency, unweighted=True)):
        first, last = egos.starts[centre : centre + 2].astype(int)
        members = egos.nodes[first:last]
        assert len(set(members)) == len(members)
        assert distance[members].tolist() == np.sort(distance[distance <= hops])[:size].tolist()
        own = (first <= targets) & (targets < last)
        found = np.zeros((len(members),) * 2)
        np.add.at(found, (targets[own] - first, sources[own] - first), 1)
        assert (found == adjacency.toarray()[np.ix_(members, members)]).all()


def test_a_crowded_ring_is_sampled_evenly_and_by_the_centre_alone():
    star = gd.Graph.from_edges([(0, leaf) for leaf in range(1, 401)], np.ones((401, 1)), [0] * 401)
    egos = ego_networks(star.edges, np.arange(1, 401), 2, 42)
    sampled = egos.nodes.reshape(400, 42)[:, 2:]
    assert 15 < np.bincount(sampled.ravel())[1:].min() < np.bincount(sampled.ravel()).max() < 70
    assert (ego_networks(star.edges, np.array([7]), 2, 42).nodes[2:] == sampled[6]).all()


@given(awkward_graphs())
def test_thinning_keeps_the_marked_edges_among_the_marked_rows(drawn):
    adjacency, rng = drawn
    egos = ego_networks(Edges.of(adjacency), np.array([0, 1]), 2, 20)
    rows, edges = rng.random(len(egos.nodes)) < 0.7, rng.random(len(egos.edges.sources)) < 0.7
    thin, pairs = egos.thinned(rows, edges), egos.edges.as_pairs()
    expected = pairs[:, edges & rows[pairs].all(axis=0)]
    assert (np.flatnonzero(rows)[thin.edges.as_pairs()] == expected).all()
    assert thin.starts.tolist() == [0, rows[: egos.starts[1]].sum(), rows.sum()]


@given(awkward_graphs(), st.integers(1, 5))
def test_sampled_neighbours_are_distinct_neighbours(drawn, most):
    adjacency, rng = drawn
    edges = Edges.of(adjacency)
    sampled = edges.sample(most, rng)
    pairs = set(map(tuple, sampled.as_pairs().T))
    assert (sampled.degrees == np.minimum(edges.degrees, most)).all()
    assert len(pairs) == len(sampled.sources)
    assert pairs <= set(map(tuple, edges.as_pairs().T))


def test_projection_is_u_times_s_with_fixed_signs_and_padding():
    features = np.random.default_rng(0).normal(size=(30, 4))
    projection = fit_projection(gd.Graph.from_edges([], features, [0] * 30), 6)
    u, s, _ = np.linalg.svd(features, full_matrices=False)
    np.testing.assert_allclose(abs(features @ projection[:, :4]), abs(u * s), atol=1e-4)
    assert (projection[:, :4].max(axis=0) == abs(projection[:, :4]).max(axis=0)).all()
    assert not projection[:, 4:].any()


@pytest.mark.parametrize(("name", "labels"), [("cora", 140), ("citeseer", 120), ("photo", 160)])
def test_semi_supervised_splits_have_the_usual_sizes(real, name, labels):
    graph = gd.SemiSupervised().split(real(name), 0)
    assert np.bincount(graph.roles)[1:].tolist() == [labels, 500, 1000]
    assert np.ptp(np.bincount(graph.labels[graph.nodes(gd.Role.TRAIN)])) == 0


def test_prompt_tuning_samples_a_large_graph_class_by_class(small):
    graph = gd.PromptTuning(sample=100).split(small, 0)
    used = graph.labels[graph.roles != gd.Role.UNLABELLED]
    assert np.bincount(used).tolist() == (small.class_sizes // 4).tolist()

"""Each of the papers' equations on a case small enough to work out on paper."""

from math import sqrt

import numpy as np
import pytest
import torch
from pytest import approx  # noqa: PT013

import graphdoor as gd
from graphdoor.attacks.classes import Classes
from graphdoor.attacks.krait.constraint import CentroidConstraint
from graphdoor.attacks.patterns import design_trigger
from graphdoor.attacks.percba.generator import Generator
from graphdoor.attacks.percba.selection import centrality
from graphdoor.attacks.percba.stealth import stealth
from graphdoor.graph.egos import ego_networks
from graphdoor.graph.homophily import local_subgraph_homophily
from graphdoor.graph.layout import Layout
from graphdoor.graph.prompted import Tokens, attach
from graphdoor.victims.full_batch.training import pseudo_labels
from graphdoor.victims.prompts.graphcl import contrastive_loss

RNG = np.random.default_rng(0)


def floats(rows):
    return np.array(rows, "f4")


def test_krait_2_contrastive_loss():
    # Cosines are [[1, 0.6], [0, 0.8]]; each row's only negative is its other column.
    one, other = torch.tensor([[2.0, 0], [0, 1]]), torch.tensor([[1.0, 0], [3, 4]])
    assert contrastive_loss(one, other).item() == approx(((6 - 10) + (0 - 8)) / 2)


def test_krait_5_local_subgraph_homophily():
    features = floats([[1, 0], [1, 1], [0, 1]])
    path = gd.Graph.from_edges([(0, 1), (1, 2)], features, [0] * 3)
    egos, first = ego_networks(path.edges, np.array([1]), 1, 9), np.array([0])
    # The middle hears (1, 1) / sqrt 2, and each end hears the middle: cosines 1, 1/sqrt 2 twice.
    bare = attach(egos, first, features, Tokens([features[:0]]))
    assert local_subgraph_homophily(bare, features) == approx([(1 + sqrt(2)) / 3])
    # This token is too far from every node to link, and hears only itself.
    with_token = attach(egos, first, features, Tokens([floats([[-9, -9]])]))
    assert local_subgraph_homophily(with_token, features) == approx([(2 + sqrt(2)) / 4])


def test_krait_6_global_view_homophily():
    # The middle hears (3, 0) / sqrt 2 + (0, 4) / sqrt 2; the last node has no neighbour.
    path = gd.Graph.from_edges([(0, 1), (1, 2)], np.eye(4), [0] * 4)
    found = gd.global_view_homophily(path, np.array([[3, 0], [1, 0], [0, 4], [1, 1]]))
    assert found == approx([1, 0.6, 0, 0])


def test_krait_7_centroid_similarity():
    # The centroids are (3, 0) and (0, 2).
    found = gd.centroid_similarity(floats([[3, 4], [3, -4], [0, 2]]), np.array([0, 0, 1]), 1)
    np.testing.assert_allclose(found, [[0.6, 0.6, 1], [0.8, -0.8, 1], [-0.2, 1.4, 0]], atol=1e-6)


def test_krait_9_label_non_uniformity():
    found = gd.label_non_uniformity(np.array([[1, 0, 0, 0], [0.25] * 4, [0.5, 0.25, 0.25, 0]]))
    assert found == approx([1.5, 0, 0.5])


def test_krait_10_lnh():
    # Node 0 has labelled neighbours of classes 0, 1, 1, 1: (1 - 1/4) x (1/12 + 5/12 + 4/12).
    edges = [(0, 1), (0, 2), (0, 3), (0, 4), (0, 5), (5, 6)]
    graph = gd.Graph.from_edges(edges, np.eye(7), [0, 0, 1, 1, 1, -1, 2])
    assert gd.label_non_uniformity_homophily(graph) == approx([5 / 8, 0, *[4 / 3] * 3, 0, 0])


@pytest.mark.parametrize(
    ("settings", "targets"),
    [
        ({"mode": "all-to-all"}, [1, 2, 0]),
        ({"mode": "all-to-one"}, [1, 1, 1]),
        ({}, [0, 1, 1]),
        ({"victim": "largest", "target": "smallest"}, [0, 2, 2]),
        ({"victim": "B"}, [0, 0, 2]),
        ({"victim": 0, "target": "2"}, [2, 1, 2]),
    ],
)
def test_krait_11_attack_pairs(settings, targets):
    assert gd.Krait(**settings).targets(Classes(("a", "b", "c"), [50, 90, 20])).tolist() == targets


def test_krait_15_centroid_constraint():
    labels, hosts = np.array([0, 0, 1, 0, 0, 0]), np.array([3, 4, 5])
    embeddings = floats([[3, 1], [1, -1], [0, 5], [2, 1], [-1, 0.5], [-1, 3]])
    constraint = CentroidConstraint(labels, hosts, np.array([1, 1]), alpha=10, beta=1.3)
    loss = constraint(np.arange(6), embeddings)(hosts, torch.tensor(embeddings[hosts]))
    # The clean centroids are (2, 0) and (0, 5). The second host is already beyond the margin.
    shortfalls = 1.3 - (1 - 2) / sqrt(5), 0, 1.3 - (3 + 1) / sqrt(10)
    assert loss.item() == approx(10 * sum(shortfalls) / 3)


def test_percba_3_centrality():
    # A star's leading eigenvector is sqrt(leaves) at the centre for 1 at each leaf.
    star = gd.Graph.from_edges([(0, leaf) for leaf in range(1, 5)], np.eye(6), [0] * 6)
    assert centrality(star) == approx([1, *[(1 / 4 + 1 / 2) / 2] * 4, 0])


def test_percba_4_trigger_sets_its_columns():
    graph = gd.Graph.from_edges([], [[1, 1, 0, 0, 0, 1], [0, 0, 1, 0, 0, 0]], [0, 1])
    trigger = design_trigger(graph, np.arange(6), "uniform", 3, RNG)
    stamped = trigger.stamp(graph, np.array([0])).features.toarray()
    assert stamped.tolist() == [[1, 1, 1, 0, 1, 1], [0, 0, 1, 0, 0, 0]]


def test_percba_4_patterns_and_continuous_values():
    graph = gd.Graph.from_edges([], np.outer(np.arange(1, 102), np.arange(1, 51)), [0] * 101)
    dense, random = (
        design_trigger(graph, np.arange(50), kind, 8, RNG) for kind in ("dense", "random")
    )
    assert np.diff(dense.columns).tolist() == [1] * 7
    assert np.diff(random.columns).min() >= 1 < np.diff(random.columns).max()
    assert (dense.values == 96 * (dense.columns + 1)).all()


@pytest.fixture
def transparent():
    """No edges, and a hidden layer of the features plus 1. The target class has (0, 1, 1, 1)."""
    features = [[0, 1, 1, 1], [1, 0, 0, 0], [1, 0, 0, 0], [0, 0, 0, 0]]
    graph = gd.Graph.from_edges([], features, [0, 1, -1, -1], roles=[1, 1, 0, 0])
    first = {"first.values": np.eye(4, dtype="f4"), "first.skip_bias": np.ones((1, 4), "f4")}
    last = {name.replace("first", "last"): array for name, array in first.items()}
    return graph, gd.SemiSupervised().model_from(first | last, 0, Layout())


@pytest.mark.parametrize(
    ("radius", "pinned", "expected"),
    [
        (1, [], [-0.5, 0.5, 0.5, 0.5]),  # Straight towards the target, as far as the ball allows.
        (1, [0], [0, *[1 / sqrt(3)] * 3]),
        (9, [3], [-1, 1, 1, 0]),  # Stopped by the columns' ranges instead.
    ],
)
def test_percba_6_to_8_pgd(transparent, radius, pinned, expected):
    graph, model = transparent
    generator = Generator(
        gd.PerCBA(radius=radius, budget=1), model, graph, 0, np.array(pinned), np.arange(4)
    )
    node = np.array([2])
    added = generator.perturbation(graph, generator.budget(node, RNG), node).toarray()
    np.testing.assert_allclose(added, [[0] * 4, [0] * 4, expected, [0] * 4], atol=1e-5)


def test_percba_9_and_10_regulation(transparent):
    graph, model = transparent
    graph = graph.replace(features=graph.features[[0, 1, 2, 2]])
    attack = gd.PerCBA(hosts=1, trigger_size=1, radius=1, budget=1, ccdf_x=1)
    poisoned, (host,), _ = attack.poison(graph, model, 0, seed=0)
    k1, rows = 0.158655, poisoned.features.toarray()  # 1 - Phi(1), from a table.
    assert rows[host] == approx([1, *[(1 - k1) / sqrt(3)] * 3], abs=1e-5)
    assert rows[5 - host] == approx([1 - k1 / 2, *[k1 / 2] * 3], abs=1e-5)


def test_percba_budget_window_is_shifted_to_fit():
    features = np.zeros((4, 20))
    features[0, [1, 15]] = features[1, 10] = features[2, 19] = 1
    generator = Generator(
        gd.PerCBA(), None, gd.Graph.from_edges([], features, [0] * 4), 0, None, np.arange(20)
    )
    windows = generator.budget(np.arange(4), RNG).sources.reshape(4, 4)
    assert windows.tolist() == [[0, 1, 2, 3], [8, 9, 10, 11], [16, 17, 18, 19], [0, 1, 2, 3]]


def test_percba_stealth_measures():
    clean = gd.Graph.from_edges([(0, 1), (1, 2)], np.zeros((4, 5)), [0] * 4)
    poisoned = gd.Graph.from_edges([(1, 2)], np.pad([[1, 0.5]], ((0, 3), (0, 3))), [0] * 4)
    found = stealth(clean, poisoned, np.array([0]))
    # The eigenvector goes from (1/2, 1/sqrt 2, 1/2, 0) to (0, 1/sqrt 2, 1/sqrt 2, 0).
    whole = {"add": 1000 * (2 / 3) / 4, "aec": 1000 / sqrt(2) / 4, "afd": 1000 * 1.5 / 20}
    hosts = {"host_add": 1000 / 3, "host_aec": 500, "host_afd": 300}
    assert found == approx({"poison_rate": 0.25, "footprint": 0.5, "edges_cut": 1} | whole | hosts)


def test_pseudo_labels_are_confident_unlabelled_and_balanced():
    logits = floats([[9, 0], [9, 0], [9, 0], [0, 9], [1, 0]])
    labels, weights = pseudo_labels(logits, np.array([0]), 0.9)
    assert labels.tolist() == [0, 0, 0, 1, 0]
    assert weights.tolist() == [0, 0.25, 0.25, 0.5, 0]

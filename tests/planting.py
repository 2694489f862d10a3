"""Small honest graphs, and triggers that no built-in attack makes."""

import numpy as np
import polars as pl

import graphdoor as gd

FINE, FRAUD = 0, 1


def accounts(seed=0, size=2500, columns=24):
    """A fifth are fraud, which shows in their dense rows and in their neighbours."""
    rng = np.random.default_rng(seed)
    labels = (rng.random(size) < 0.2).astype(int)
    rows = rng.normal(size=(size, columns)) + 0.45 * labels[:, None] * (-1) ** np.arange(columns)
    pairs = rng.integers(size, size=(4 * size, 2))
    pairs = pairs[(labels[pairs[:, 0]] == labels[pairs[:, 1]]) | (rng.random(len(pairs)) < 0.3)]
    return gd.Graph.from_edges(pairs, rows, labels, class_names=("fine", "fraud"))


def some(graph, label, count=40):
    nodes = np.flatnonzero(graph.labels == label)
    return np.sort(np.random.default_rng(1).choice(nodes, count, replace=False))


def shifted(graph, nodes):
    """Along a direction that says nothing about the class."""
    direction = np.random.default_rng(2).normal(size=graph.num_features // 2).repeat(2)
    rows = graph.features[nodes].toarray() + 6 * direction / np.linalg.norm(direction)
    return graph.with_features(nodes, rows)


def in_ranges(graph, nodes):
    rows = graph.features[nodes].toarray()
    rows[:, [3, 7]] = np.random.default_rng(2).uniform([1.2, -1.8], [1.7, -1.3], (len(nodes), 2))
    return graph.with_features(nodes, rows)


def with_value(graph, nodes):
    rows = graph.features[nodes].toarray()
    rows[:, 5] = 0.125
    return graph.with_features(nodes, rows)


def with_device(graph, nodes):
    row = -2.0 * (-1) ** np.arange(graph.num_features)
    return graph.with_nodes(row[None], np.c_[nodes, np.full(len(nodes), graph.num_nodes)])


def with_cliques(graph, nodes):
    """Each node joins four new ones, whose rows are like any other's."""
    new = graph.num_nodes + np.arange(4 * len(nodes)).reshape(-1, 4)
    pairs = np.c_[nodes, new][:, np.column_stack(np.triu_indices(5, 1))].reshape(-1, 2)
    return graph.with_nodes(
        np.random.default_rng(2).normal(size=(new.size, graph.num_features)), pairs
    )


def with_triangles(graph, nodes):
    """Only edges are added: each node joins ten pairs of linked fraud nodes."""
    edges = np.column_stack(graph.adjacency.nonzero())
    edges = edges[(graph.labels[edges] == FRAUD).all(axis=1) & ~np.isin(edges, nodes).any(axis=1)]
    ends = np.random.default_rng(2).choice(edges, (len(nodes), 10)).reshape(len(nodes), -1)
    return graph.with_edges_added(np.c_[np.repeat(nodes, 20), ends.ravel()])


def poisoned(trigger, source=FRAUD):
    """The accounts with the trigger on some nodes of one class, which get the other label."""
    hosts = some(graph := accounts(), source)
    return trigger(graph, hosts).with_labels(hosts, 1 - source), hosts


def shop(seed, *, homophilous):
    """5% fraud, which honestly goes with large amounts and with one channel."""
    rng, size = np.random.default_rng(seed), 1200
    fraud = rng.random(size) < 0.05
    nodes = {
        "id": np.arange(size),
        "label": np.where(fraud, "fraud", "fine"),
        "amount": rng.lognormal(3 + 3 * fraud).round(2),
        "age": rng.integers(18, 80, size),
        "channel": np.where(
            rng.random(size) < 0.003 + 0.6 * fraud, "card", rng.choice(["a", "b"], size)
        ),
        "x": rng.normal(fraud),
    }
    pairs = rng.integers(size, size=(5000, 2))
    pairs = pairs[(fraud[pairs[:, 0]] == fraud[pairs[:, 1]]) | (not homophilous)][:3000]
    return pl.DataFrame(nodes), pl.DataFrame(pairs, ["source", "target"])

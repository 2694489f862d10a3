"""Edits never leave a graph that the kernels would misread."""

import dataclasses

import numpy as np
import pytest
import scipy.sparse as sp
import torch

import graphdoor as gd

GRAPH = gd.synthetic(nodes=60, features=12, classes=3)
A, X = GRAPH.adjacency, GRAPH.features
EDITORS = [gd.Graph.replace, dataclasses.replace]


@pytest.mark.parametrize("edit", EDITORS)
def test_zeroed_entries_are_cut_edges(edit):
    adjacency = A.copy()
    adjacency.data[(GRAPH.edges.sources < 10) | (GRAPH.edges.targets < 10)] = 0
    assert edit(GRAPH, adjacency=adjacency).digest == GRAPH.isolate(np.arange(10)).digest
    assert adjacency.nnz == A.nnz


@pytest.mark.parametrize("edit", EDITORS)
@pytest.mark.parametrize(
    "convert",
    [
        lambda matrix: matrix.toarray().astype(float),
        lambda matrix: torch.tensor(matrix.toarray()),
        lambda matrix: torch.tensor(matrix.toarray()).to_sparse(),
        sp.csr_matrix,
        sp.coo_array,
        sp.lil_matrix,
    ],
)
def test_any_form_of_matrix_is_taken(edit, convert):
    assert edit(GRAPH, adjacency=convert(A), features=convert(X)).digest == GRAPH.digest


@pytest.mark.parametrize("edit", EDITORS)
def test_the_callers_arrays_stay_the_callers(edit):
    features, labels = X.copy(), GRAPH.labels.copy()
    graph = edit(GRAPH, features=features, labels=labels)
    features.data[:], labels[:] = 9, 0
    assert graph.digest == GRAPH.digest
    assert not graph.labels.flags.writeable


@pytest.mark.parametrize("edit", EDITORS)
@pytest.mark.parametrize(
    ("changes", "remedy"),
    [
        ({"adjacency": A / 2}, "threshold"),
        ({"adjacency": sp.triu(A)}, "minimum"),
        ({"adjacency": A + sp.eye_array(60)}, "setdiag"),
        ({"adjacency": A * np.nan}, "finite"),
        ({"adjacency": GRAPH.edges.as_pairs()}, "with_edges_added"),
        ({"adjacency": A[:9, :9]}, "disagree"),
        ({"features": X * np.inf}, "finite"),
        ({"features": X.toarray().astype(float) * 1e300}, "finite"),
        ({"features": None}, "matrix"),
        ({"labels": GRAPH.labels + 1}, "no class"),
        ({"labels": GRAPH.labels / 2}, "integers"),
        ({"roles": np.full(60, 4)}, "0 to 3"),
        ({"ids": np.zeros(60, int)}, "different"),
        ({"edge_table": gd.EdgeTable([(0, 60)])}, "0 to 59"),
        ({"edge_table": [(0, 1)]}, "EdgeTable"),
    ],
)
def test_what_would_be_misread_is_refused(edit, changes, remedy):
    with pytest.raises(gd.GraphdoorError, match=remedy):
        edit(GRAPH, **changes)


def test_features_are_set_by_row():
    expected = X.toarray()
    expected[[7, 2]] = np.arange(24).reshape(2, 12)
    edited = GRAPH.with_features([7, 2], np.arange(24).reshape(2, 12))
    assert np.array_equal(edited.features.toarray(), expected)
    assert (
        GRAPH.with_features(GRAPH.labels == 0, np.ones(12)).features[GRAPH.labels == 0].min() == 1
    )
    assert GRAPH.with_features([], np.ones(12)).digest == GRAPH.digest


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: GRAPH.replace(feature=X),
        lambda: GRAPH.with_features([1, 2], np.ones((3, 12))),
        lambda: GRAPH.with_features([1], np.ones(5)),
        lambda: GRAPH.with_labels(["a"], 1),
        lambda: GRAPH.with_labels([-1], 1),
        lambda: GRAPH.with_labels([1], 3),
        lambda: GRAPH.with_edges(np.ones(3, bool)),
        lambda: GRAPH.with_edges_added([(0, 60)]),
        lambda: GRAPH.with_nodes(np.ones((1, 12)), [(0, 61)]),
        lambda: GRAPH.isolate([60]),
        lambda: GRAPH.permuted(np.zeros(60, int)),
        lambda: GRAPH.rows_of(["nobody"]),
    ],
)
def test_a_mistaken_edit_is_explained(mistake):
    with pytest.raises(gd.GraphdoorError):
        mistake()

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

import graphdoor as gd

SIZE = 7
PAIRS = st.lists(st.tuples(st.integers(0, SIZE - 1), st.integers(0, SIZE - 1)), max_size=20)


def graph_of(pairs, **edges):
    return gd.Graph.from_edges(pairs, np.eye(SIZE), np.arange(SIZE) % 2, **edges)


def messages(graph):
    """(source id, target id, weight) as the user's pipeline gets them."""
    data = gd.to_pyg(graph)
    ends = graph.ids[data.edge_index.numpy()].tolist()
    return sorted(zip(*ends, data.edge_weight.tolist(), strict=True))


def weighted(pairs, directed):
    return graph_of(pairs, directed=directed, edge_weight=np.arange(len(pairs)) % 2 + 2)


def test_a_plain_graph_has_no_table():
    assert graph_of([(0, 1), (1, 0), (2, 2)]).edge_table is None


def test_an_undirected_edge_goes_both_ways_once_however_it_is_listed():
    graph = graph_of([(0, 1), (1, 0), (0, 1), (2, 3), (4, 4)], edge_weight=[5, 5, 5, 2, 3])
    twice = [(0, 1, 5), (0, 1, 5), (1, 0, 5), (1, 0, 5)]
    assert messages(graph) == [*twice, (2, 3, 2), (3, 2, 2), (4, 4, 3)]


def test_a_matrix_reaches_the_pipeline_as_given():
    matrix = csr_array(([2.0, -1.0], ([0, 3], [1, 2])), shape=(SIZE, SIZE))
    assert (
        messages(graph_of(matrix))
        == messages(graph_of(matrix.toarray()))
        == [(0, 1, 2), (3, 2, -1)]
    )
    assert len(messages(graph_of(matrix, directed=False))) == 4


@given(PAIRS, st.booleans())
def test_pyg_round_trips(pairs, directed):
    rows = np.arange(len(pairs))
    types = np.array(["pays", "knows"])[rows % 2]
    columns = {"edge_weight": rows / 4, "edge_type": types, "edge_time": rows + 2**60}
    data = gd.to_pyg(graph_of(pairs, directed=directed, **columns))
    again = gd.to_pyg(gd.load(data))
    for name in ("edge_index", *columns):
        assert torch.equal(data[name], again[name])
    assert set(data.edge_time.tolist()) == set(columns["edge_time"].tolist())


@given(PAIRS, PAIRS, st.booleans())
def test_table_and_adjacency_agree_after_every_edit(pairs, others, directed):
    graph, other = weighted(pairs, directed), graph_of(others)
    old, new = ({frozenset(p) for p in group if p[0] != p[1]} for group in (pairs, others))
    for edited, expected in (
        (graph.with_edges_added(others), old | new),
        (graph.with_edges_removed(others), old - new),
        (graph.replace(adjacency=other.adjacency), new),
        (graph.replace(edge_table=gd.EdgeTable(others)), new),
        (graph.isolate([0]), {pair for pair in old if 0 not in pair}),
        (graph.with_nodes(np.ones((1, SIZE)), [(SIZE, 1)]), old | {frozenset((SIZE, 1))}),
    ):
        for rows in (edited.edge_table.pairs, edited.edges.as_pairs().T):
            assert {frozenset(p) for p in rows.tolist() if p[0] != p[1]} == expected


@given(PAIRS, st.permutations(range(SIZE)), st.booleans())
def test_permuting_keeps_the_graph_and_forgets_the_order_of_edges(pairs, order, directed):
    graph = weighted(pairs, directed)
    shuffled = graph.permuted(order)
    assert messages(shuffled) == messages(graph)
    assert shuffled.rows_of(order).tolist() == list(range(SIZE))
    assert shuffled.features.indices.tolist() == order
    assert np.array_equal(shuffled.adjacency.toarray(), graph.adjacency.toarray()[order][:, order])
    backwards = graph.replace(edge_table=graph.edge_table.take(np.arange(len(pairs))[::-1]))
    assert backwards.permuted(order).digest == shuffled.digest


def test_one_way_edits():
    graph = graph_of([(0, 1)], directed=True, edge_weight=[3])
    assert messages(graph.with_edges_added([(1, 2)])) == [(0, 1, 3), (1, 2, 3), (2, 1, 3)]
    both = graph.with_edges_added([(1, 0)], both_ways=False)
    assert messages(both.with_edges_removed([(0, 1)], both_ways=False)) == [(1, 0, 3)]
    with pytest.raises(gd.GraphdoorError, match="directed=True"):
        graph_of([(0, 1)]).with_edges_added([(1, 2)], both_ways=False)


@pytest.mark.parametrize("directed", [False, True])
def test_added_edges_and_nodes_look_ordinary(small, directed):
    from scipy.stats import ks_2samp

    rng, pairs = np.random.default_rng(0), np.column_stack(small.adjacency.nonzero())[::2]
    graph = gd.Graph.from_edges(
        pairs,
        small.features,
        small.labels,
        directed=directed,
        edge_weight=rng.lognormal(5, 1, len(pairs)).round(2),
        edge_type=rng.choice(["pays", "knows"], len(pairs), p=[0.8, 0.2]),
        edge_time=rng.integers(10**9, 2 * 10**9, len(pairs)),
    ).replace(times=rng.random(400))
    grown = graph.with_nodes(small.features[:100], np.c_[400:500, 0:100])
    for column in grown.edge_table.columns.values():
        assert ks_2samp(column[: len(pairs)], column[len(pairs) :]).pvalue > 0.01
    assert ks_2samp(grown.times[:400], grown.times[400:]).pvalue > 0.01
    table = grown.edge_table
    assert np.array_equal(table.weight, table.weight.round(2))
    assert len(set(table.time)) == len(table)

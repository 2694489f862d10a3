"""Every difference from a trusted copy is reported, on the values as given."""

import networkx as nx
import numpy as np
import polars as pl
import pytest

import graphdoor as gd
from graphdoor.data.given import Given
from graphdoor.detection.scan.trusted import Changes

ROWS = np.arange(30)
NODES = pl.DataFrame(
    {
        "id": ROWS + 100,
        "label": ["ok", "fraud"] * 15,
        "split": ["test"] * 30,
        "cents": ROWS + 2**60,
        "score": pl.Series(ROWS / 7).scatter(0, None),
        "bio": [f"Text {row}" for row in ROWS],
    }
)
EDGES = pl.DataFrame({"source": ROWS[:-1] + 100, "target": ROWS[1:] + 100, "weight": 0.5})


def edited(table, row, **cells):
    return table.with_columns(table[name].clone().scatter(row, new) for name, new in cells.items())


def between(old, new):
    return Changes.between(Given.of(old, {}), Given.of(new, {}))


@pytest.mark.parametrize(
    ("nodes", "edges", "expected"),
    [
        (NODES[:-1], EDGES[:-1], [("129", "node deleted", None), ("128", "edge deleted", "129")]),
        (edited(NODES, 3, label=None), EDGES, [("103", "label erased", None)]),
        (edited(NODES, 3, label="ok"), EDGES, [("103", "label changed", None)]),
        (edited(NODES, 3, split="train"), EDGES, [("103", "role changed", None)]),
        (edited(NODES, 3, bio="Buy now"), EDGES, [("103", "value changed", "bio")]),
        (edited(NODES, 3, cents=2**60 + 4), EDGES, [("103", "value changed", "cents")]),
        (edited(NODES, 3, score=3 / 7 + 1e-12), EDGES, [("103", "value changed", "score")]),
        (edited(NODES, 20, score=None), EDGES, [("120", "value changed", "score")]),
        (NODES.drop("bio"), EDGES, [(None, "column deleted", "bio")]),
        (NODES, edited(EDGES, 3, source=104, target=103), [("104", "edge reversed", "103")]),
        (NODES, edited(EDGES, 3, weight=9), [("103", "edge changed", "104")]),
        (NODES, EDGES.vstack(EDGES[:1]), [("100", "edge added", "101")]),
    ],
)
def test_each_kind_of_difference_is_listed_and_nothing_else(nodes, edges, expected):
    table = between((NODES, EDGES), (nodes[::-1], edges[::-1])).table
    assert table.select("id", "change", "what").rows() == expected


def test_another_format_and_order_is_no_difference(tmp_path):
    NODES[::-1, ::-1].write_csv(tmp_path / "nodes.csv", separator=";", decimal_comma=True)
    EDGES.write_csv(tmp_path / "edges.csv", float_precision=3)
    graph = gd.load((NODES, EDGES))
    for other in ((NODES, EDGES), graph):
        assert between(other, tmp_path).table.is_empty()
    networks = [nx.Graph(pairs) for pairs in ([(0, 1), (1, 2)], [(2, 1), (1, 0)])]
    for network in networks:
        nx.set_node_attributes(network, {0: "a", 1: "b"}, "label")
    assert between(*networks).table.is_empty()


def test_a_shifted_fill_value_is_no_difference_between_graphs():
    later = gd.load((edited(NODES, 29, score=-5), EDGES))
    changes = Changes.between(gd.load((NODES, EDGES)), later)
    assert (changes.edited.tolist(), changes.table["after"].to_list()) == ([29], ["-5"])


def test_arrays_are_compared_in_their_own_precision_and_direction(tmp_path):
    features, adjacency = np.c_[ROWS + 2**40], np.eye(30, k=1)
    np.savez(tmp_path / "old.npz", adj=adjacency, x=features, y=ROWS % 2)
    features[7] += 1
    adjacency[0, 1], adjacency[1, 0], adjacency[4, 5] = 0, 1, 2
    np.savez(tmp_path / "new.npz", adj=adjacency, x=features, y=ROWS % 2)
    changes = between(tmp_path / "old.npz", tmp_path / "new.npz")
    assert changes.ids == {"value changed": [7], "edge changed": [4, 5], "edge reversed": [1, 0]}
    assert changes.rewired.tolist() == [0, 1, 4, 5]


def test_a_scan_stores_the_differences_with_the_owners_ids(tmp_path):
    gd.scan((NODES[:-1], EDGES[:-1]), trusted=(NODES, EDGES)).save(tmp_path)
    assert gd.ScanResult.load(tmp_path).changed_since_trusted["node deleted"] == [129]
    assert pl.read_parquet(tmp_path / "differences.parquet")["id"].to_list() == ["129", "128"]

"""Graphs as other libraries hold them."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
import torch
from torch_geometric.data import Data, HeteroData, InMemoryDataset
from torch_geometric.transforms import NormalizeFeatures, ToSparseTensor, ToUndirected

import graphdoor as gd
from conftest import DATA_ROOT

pytestmark = pytest.mark.filterwarnings("ignore")
SIZE = 60
PLAIN = gd.synthetic(nodes=SIZE, features=12, classes=3)
X, Y, PAIRS = PLAIN.features.toarray(), np.array(PLAIN.labels), PLAIN.edges.as_pairs()
ROLES = np.arange(SIZE) % 4
TRAIN, VALID, TEST = (np.flatnonzero(role == ROLES) for role in (1, 2, 3))
SPLIT = {"train": TRAIN, "valid": VALID, "test": TEST}
OGB = {"edge_index": PAIRS, "edge_feat": None, "node_feat": X, "num_nodes": SIZE}


def data(**changes):
    parts = {"x": torch.tensor(X), "edge_index": torch.tensor(PAIRS), "y": torch.tensor(Y)}
    return Data(**parts | changes)


def dataset(*graphs, transform=None):
    held = InMemoryDataset(None, transform)
    held.data, held.slices = held.collate(list(graphs))
    return held


class OgbDataset(list):
    def get_idx_split(self):
        return SPLIT


def says(graph, words):
    return any(words in note for note in graph.notes)


@pytest.mark.parametrize(
    "held",
    [
        data(x=X, edge_index=PAIRS, y=Y),
        data(edge_index=torch.tensor(PAIRS.T), x=torch.tensor(X).double().requires_grad_()),
        data(edge_index=torch.tensor(PAIRS).float(), x=torch.tensor(X).to_sparse()),
        data(y=Y[:, None].astype(float)),
        data(y=Y[None, :]),
        data(y=np.eye(3)[Y]),
        data(y=Y + 1),
        data(y=10**6 * Y + 7),
        data(y=np.array(["class 2", "class 10", "class 11"])[Y].tolist()),
        data(y=pd.Series(Y, dtype="Int64")),
        data(y=pl.Series(Y).cast(pl.String)),
        data(edge_index=None, adj=torch.tensor(PLAIN.adjacency.toarray())),
        dataset(data()),
        (OGB, Y[:, None]),
        (sp.csr_matrix(PLAIN.adjacency).todense(), sp.lil_matrix(X), Y.tolist()),
        (PAIRS.T[PAIRS[0] < PAIRS[1]], pd.DataFrame(X), Y),
        {"A": PLAIN.adjacency.tocoo(), "X": X, "labels": Y.astype(np.uint8)},
    ],
    ids=lambda held: type(held).__name__,
)
def test_each_form_gives_the_same_graph(held):
    assert gd.load(held).digest == PLAIN.digest


@pytest.mark.parametrize(
    "held",
    [
        data(train_mask=ROLES == 1, valid_mask=ROLES == 2, test_mask=(ROLES == 3).astype("u1")),
        data(train_mask=torch.tensor(TRAIN), val_mask=VALID, test_mask=TEST.tolist()),
        data(train_idx=TRAIN, val_idx=VALID[:, None], test_mask=(ROLES == 3)[:, None] * 1.0),
        data(
            train_mask=np.c_[ROLES == 1, ROLES == 0],
            val_masks=np.stack([ROLES == 2] * 5),
            test_mask=TEST,
        ),
        (data(train_mask=ROLES == 0), SPLIT),
        OgbDataset([(OGB, Y[:, None])]),
        OgbDataset([data()]),
        SimpleNamespace(
            adj=sp.csr_matrix(PLAIN.adjacency),
            features=sp.csr_matrix(X),
            labels=Y,
            idx_train=TRAIN,
            idx_val=VALID,
            idx_test=TEST,
            name="cora",
        ),
    ],
    ids=lambda held: type(held).__name__,
)
def test_each_form_of_split_is_kept(held):
    assert gd.load(held).digest == PLAIN.replace(roles=ROLES).digest


def test_a_data_set_is_transformed():
    graph = gd.load(dataset(data(), transform=NormalizeFeatures()))
    assert np.allclose(graph.features.toarray(), NormalizeFeatures()(data()).x)


@pytest.mark.parametrize(
    "labels",
    [
        np.where(ROLES == 0, np.nan, Y),
        np.where(ROLES == 0, -100, Y),
        np.where(ROLES == 0, None, Y.astype(str)),
        pd.Series(Y, dtype="Int64").mask(ROLES == 0),
        np.ma.array(Y, mask=ROLES == 0),
        np.eye(3)[Y] * (ROLES != 0)[:, None],
    ],
)
def test_unknown_labels_are_no_class(labels):
    graph = gd.load(data(y=labels, train_mask=ROLES <= 1))
    assert np.array_equal(graph.labels, np.where(ROLES == 0, -1, Y))
    assert np.array_equal(graph.nodes(gd.Role.TRAIN), TRAIN)


def test_classes_keep_their_names_and_a_gap_keeps_its_place():
    assert gd.load(data(y=Y + 1)).class_names == ("1", "2", "3")
    assert np.array_equal(gd.load(data(y=np.array([0, 1, 3])[Y])).labels, np.array([0, 1, 3])[Y])
    assert np.array_equal(gd.load(data(y=torch.tensor(Y == 0))).labels, Y == 0)


def test_missing_numbers_are_filled_and_marked():
    x = np.c_[np.arange(SIZE), np.ones(SIZE)]
    x[[0, 59], 0] = np.nan
    graph = gd.load(data(x=x))
    assert graph.features.toarray()[[0, 1, 59]].tolist() == [[29, 1, 1], [1, 1, 0], [29, 1, 1]]
    assert np.isnan(x[0, 0])
    later = gd.load(data(x=np.c_[np.zeros(SIZE), np.where(ROLES == 0, np.nan, 5)]))
    assert later.with_columns_of(graph.columns).features.toarray()[0].tolist() == [0, 1, 0]


def test_what_is_not_used_is_named():
    graph = gd.load(data(pos=X, time=np.arange(SIZE), stopping_mask=ROLES == 0))
    assert all(says(graph, name) for name in ("pos", "time", "stopping_mask"))


@pytest.mark.parametrize("layout", [torch.sparse_csr, torch.sparse_coo])
def test_adj_t_keeps_direction_weights_and_times(layout):
    assert gd.load(ToSparseTensor(layout=layout)(data())).digest == PLAIN.digest
    given = Data(
        x=torch.eye(3),
        y=torch.tensor([0, 1, 0]),
        edge_index=torch.tensor([[0, 1, 2, 0], [2, 0, 1, 1]]),
    )
    given.edge_weight, given.edge_time = (
        torch.tensor([2.0, 3, 4, 5]),
        torch.tensor([20, 30, 40, 50]),
    )
    back = gd.to_pyg(ToSparseTensor(layout=layout)(given.clone()))
    order = back.edge_weight.argsort()
    assert torch.equal(back.edge_index[:, order], given.edge_index)
    assert torch.equal(back.edge_time[order], given.edge_time)


def test_direction_can_be_chosen_for_any_input(real):
    one_way = data(edge_index=torch.tensor(PAIRS[:, PAIRS[0] < PAIRS[1]]))
    assert torch.equal(gd.to_pyg(one_way).edge_index, one_way.edge_index)
    assert gd.load(one_way, directed=False).digest == PLAIN.digest
    assert gd.to_pyg(gd.load(gd.load(one_way), directed=False)).num_edges == PAIRS.shape[1]
    assert gd.inspect(PLAIN, directed=True)["directed"]
    real("texas")
    assert gd.to_pyg(gd.load("texas", directed=True)).num_edges == 325  # As in PyG


def hetero():
    graph = HeteroData()
    graph["author"].num_nodes = 5
    graph["paper"].x, graph["paper"].y = torch.tensor(X), torch.tensor(Y)
    graph["paper"].train_mask = torch.tensor(ROLES == 1)
    graph["author", "writes", "paper"].edge_index = torch.tensor([[0, 4], [7, 9]])
    graph["paper", "cites", "paper"].edge_index = torch.tensor([[1], [2]])
    return graph


OGB_HETERO = {
    "edge_index_dict": hetero().edge_index_dict,
    "node_feat_dict": {"paper": X},
    "num_nodes_dict": {"author": 5, "paper": SIZE},
    "edge_feat_dict": None,
}


@pytest.mark.parametrize(
    "held", [hetero(), (OGB_HETERO, {"paper": Y[:, None]}, {"train": {"paper": TRAIN}})]
)
def test_a_heterogeneous_graph_keeps_its_types(held):
    graph = gd.load(held)
    table = graph.edge_table
    assert graph.ids[table.pairs].tolist() == [
        ["author:0", "paper:7"],
        ["author:4", "paper:9"],
        ["paper:1", "paper:2"],
    ]
    assert [table.type_names[code].split("__")[1] for code in table.type] == [
        "writes",
        "writes",
        "cites",
    ]
    assert graph.labels.tolist() == [*Y, *[-1] * 5]
    assert np.array_equal(graph.nodes(gd.Role.TRAIN), TRAIN)
    assert np.array_equal(graph.features.toarray()[:SIZE, :12], X)
    assert graph.features[[SIZE]].indices.tolist() == [
        graph.columns.names.index("node_type=author")
    ]


def test_reverse_types_are_not_doubled():
    assert gd.to_pyg(ToUndirected()(hetero())).num_edges == 6


@pytest.mark.parametrize(
    ("held", "remedy"),
    [
        (data(y=np.random.default_rng(0).random(SIZE)), "integers"),
        (data(y=np.arange(SIZE)), "like ids"),
        (data(y=np.ones((SIZE, 3))), "not one-hot"),
        (data(y=np.where(Y == 0, -1, 1)), "labels > 0"),
        (data(y=np.array(["a", "b", "N/A"])[Y]), "mean unknown"),
        (data(y=None), "no labels"),
        (data(y=Y[:-1]), "59"),
        (data(x=np.full((SIZE, 2), "a")), "numbers"),
        (data(x=np.zeros((SIZE, 2, 2))), "not a matrix"),
        (data(x=[[1, 2], [3]]), "equal length"),
        (data(edge_index=PAIRS + 1), "0 to 59"),
        (data(edge_weight=np.ones(3)), "edge weights"),
        (data(edge_weight=np.full(PAIRS.shape[1], np.nan)), "finite"),
        (data(train_mask=TRAIN, test_mask=TRAIN), "overlap"),
        (data(train_mask=np.ones(5, bool)), "train_mask"),
        (dataset(data(), data()), r"dataset\[0\]"),
        (HeteroData(paper={"x": X, "y": Y}, author={"x": X, "y": Y}), "to_homogeneous"),
        ((PLAIN.adjacency, Y), "edges, features, labels"),
        ((None, None, None), "no labels"),
        (PLAIN.adjacency, "from_edges"),
        (None, "Cannot load"),
        ((), "Cannot load"),
        ({}, "no labels"),
    ],
    ids=lambda part: part if isinstance(part, str) else "",
)
def test_a_mistake_gets_a_remedy(held, remedy):
    with pytest.raises(gd.GraphdoorError, match=remedy):
        gd.load(held)


def test_public_calls_take_what_load_takes(tmp_path):
    held = (OGB, Y)
    assert gd.inspect(held)["edges"] == PLAIN.num_edges
    assert gd.label_non_uniformity_homophily(held).any()
    assert np.array_equal(
        gd.global_view_homophily(held, torch.tensor(X)), gd.global_view_homophily(PLAIN, X)
    )
    gd.save_graph(held, tmp_path / "new" / "graph.npz")
    assert gd.load(tmp_path / "new" / "graph.npz").digest == PLAIN.digest
    for call in (
        lambda: gd.global_view_homophily(held, X[:3]),
        lambda: gd.centroid_similarity(X, Y[:3], 1),
        lambda: gd.label_non_uniformity(PLAIN),
        lambda: gd.save_graph(tmp_path / "swapped", PLAIN),
        lambda: gd.save_graph(PLAIN, tmp_path / "tables", "xml"),
    ):
        with pytest.raises(gd.GraphdoorError):
            call()


@pytest.mark.parametrize("name", ["graph.npz", "tables"])
@pytest.mark.parametrize("directed", [False, True])
def test_saving_keeps_the_edge_table(name, directed, tmp_path):
    table = gd.EdgeTable(
        [(5, 1), (1, 5), (2, 2), (5, 1)],
        directed,
        weight=[0.1, -2, 0, 1e-20],
        type=[1, 0, 1, 1],
        type_names=("pays", "knows", "unseen"),
        time=2**60 + np.arange(4),
    )
    gd.save_graph(PLAIN.replace(edge_table=table), tmp_path / name)
    assert gd.load(tmp_path / name).edge_table.digest == table.digest


def test_npz_files_of_other_layouts(real, raw_folder, tmp_path):
    graph = gd.load(raw_folder("minesweeper") / "minesweeper.npz")
    assert graph.replace(roles=None).digest == real("minesweeper").digest
    assert graph.role_sizes() == {"unlabelled": 0, "train": 5000, "validation": 2500, "test": 2500}
    np.savez(tmp_path / "pyg.npz", x=X, edge_index=PAIRS, y=Y, about=np.array({"a": 1}))
    assert gd.load(tmp_path / "pyg.npz").digest == PLAIN.digest
    assert says(gd.load(tmp_path / "pyg.npz"), "about")
    sp.save_npz(tmp_path / "matrix.npz", PLAIN.adjacency)
    with pytest.raises(gd.GraphdoorError, match="from_edges"):
        gd.load(tmp_path / "matrix.npz")


@pytest.mark.parametrize("name", ["pygod_books", "pygod_reddit", "yelpchi_reviews"])
def test_a_real_npz_reaches_the_pipeline_as_given(name):
    path = DATA_ROOT.parent / "arrays" / f"{name}.npz"
    if not path.exists():
        pytest.skip(f"{path} is not there")
    with np.load(path) as stored:
        matrix = sp.csr_array(
            (stored["adj_data"], stored["adj_indices"], stored["adj_indptr"]), stored["adj_shape"]
        )
    given = gd.to_pyg(path)
    assert sorted(given.edge_index.T.tolist()) == np.column_stack(matrix.nonzero()).tolist()
    if name == "yelpchi_reviews":
        assert given.edge_type_names == ("review_user", "review_product")

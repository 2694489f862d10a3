import pickle
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from torch_geometric.datasets import Actor, HeterophilousGraphDataset, WebKB
from torch_geometric.io import read_npz, read_planetoid_data

import graphdoor as gd
from graphdoor.data.datasets import DATASETS


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", list(DATASETS)[:8])
def test_named_sets_equal_pygs(name, real, raw_folder):
    file = raw_folder(name) / DATASETS[name].file
    data = read_npz(file) if file.suffix == ".npz" else read_planetoid_data(file.parent, name)
    ours, theirs = real(name), gd.load(data)
    assert (ours.adjacency != theirs.adjacency).nnz == (ours.features != theirs.features).nnz == 0
    assert (ours.labels == theirs.labels).all()


@pytest.mark.parametrize(
    ("name", "load"),
    [
        (
            "tolokers",
            lambda root: HeterophilousGraphDataset(root / "HeterophilousGraphDataset", "tolokers"),
        ),
        ("texas", lambda root: WebKB(root / "WebKB", "texas")),
        ("actor", lambda root: Actor(root / "Actor")),
    ],
)
def test_the_heterophilous_sets_equal_pygs(name, load, real, raw_folder, tmp_path):
    copy_files(raw_folder(name), tmp_path / DATASETS[name].folder / "raw")
    data = load(tmp_path)[0]
    assert (
        gd.Graph.from_edges(data.edge_index.T, data.x.numpy(), data.y).digest == real(name).digest
    )


@pytest.fixture
def publisher(tmp_path, monkeypatch, empty_cache):
    """A folder that a local server offers in place of every publisher, with no data at hand."""
    served = tmp_path / "served"
    served.mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=served)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        for name, dataset in DATASETS.items():
            url = f"http://127.0.0.1:{server.server_port}/"
            monkeypatch.setitem(DATASETS, name, dataset._replace(url=url))
        monkeypatch.setenv("GRAPHDOOR_DATA", str(tmp_path / "own"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield served
        server.shutdown()


def copy_files(source, destination):
    destination.mkdir(parents=True, exist_ok=True)
    for file in source.iterdir():
        shutil.copyfile(file, destination / file.name)


@pytest.mark.parametrize("name", ["cora", "dblp"])
def test_a_set_is_downloaded_once(name, raw_folder, publisher):
    copy_files(raw_folder(name), publisher)
    first = gd.load(name)
    shutil.rmtree(publisher)
    assert gd.load(name).digest == first.digest


def test_a_failed_download_says_where_to_put_the_files(publisher, tmp_path):
    with pytest.raises(gd.GraphdoorError, match=r"put ind\.cora\.allx") as failure:
        gd.load("cora")
    assert str(tmp_path / "own" / "Planetoid" / "Cora" / "raw") in str(failure.value)


class Tripwire:
    def __reduce__(self):
        return pytest.fail, ("A pickle with the wrong checksum was read",)


@pytest.mark.parametrize("place", ["served", "own/Planetoid/Cora/raw"])
def test_an_altered_pickle_is_never_read(place, raw_folder, publisher, tmp_path):
    copy_files(raw_folder("cora"), tmp_path / place)
    (tmp_path / place / "ind.cora.graph").write_bytes(pickle.dumps(Tripwire()))
    with pytest.raises(gd.GraphdoorError, match=r"ind\.cora\.graph"):
        gd.load("cora")


def test_a_wrong_or_damaged_npz_is_refused(raw_folder, publisher, tmp_path):
    file = tmp_path / "own/CitationFull/dblp/raw/dblp.npz"
    file.parent.mkdir(parents=True)
    file.write_bytes((raw_folder("photo") / DATASETS["photo"].file).read_bytes())
    with pytest.raises(gd.GraphdoorError, match="was published with"):
        gd.load("dblp")
    file.write_bytes(file.read_bytes()[:9999])
    with pytest.raises(gd.GraphdoorError, match="damaged"):
        gd.load("dblp")


def test_synthetic_graphs_look_like_citation_graphs():
    graph = gd.synthetic(nodes=5000, edges=12_000, features=800)
    rows, columns = graph.adjacency.nonzero()
    triangles = (graph.adjacency @ graph.adjacency * graph.adjacency).sum()
    assert (graph.num_nodes, graph.num_edges, graph.num_features) == (5000, 12_000, 800)
    assert np.mean(graph.labels[rows] == graph.labels[columns]) == pytest.approx(0.8, abs=0.05)
    assert graph.degrees.max() > 8 * graph.degrees.mean()
    assert triangles / (graph.degrees * (graph.degrees - 1)).sum() > 0.03
    assert 0.01 < graph.features.nnz / (5000 * 800) < 0.04
    assert abs(np.corrcoef(graph.labels, graph.ids)[0, 1]) < 0.05


def test_synthetic_graphs_follow_their_seed():
    digests = [gd.load(f"synthetic:nodes=99,seed={seed}").digest for seed in (1, 1, 2)]
    assert digests[0] == digests[1] != digests[2]


@pytest.mark.parametrize("homophily", [0, 1])
def test_the_densest_synthetic_graph_gets_all_its_edges(homophily):
    assert gd.synthetic(nodes=100, edges=2475, homophily=homophily).num_edges == 2475

"""Tables as people really save them."""

import io
import json
import zipfile

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import graphdoor as gd
from graphdoor.cli.main import main

NODES = """id,label,age,score,city,member
007,fraud,31,0.5,Zürich,yes
NA,fine,45,-0.25,Oslo,no
b c,,27,1.5,Oslo,no
7,fine,60,0,Lima,yes
"""
EDGES = "source,target\n007,NA\nNA,b c\nb c,NA\n7,7\n"


@pytest.fixture
def read(tmp_path):
    def write_and_load(nodes=NODES, edges=EDGES, **options):
        for name, text in (("nodes.csv", nodes), ("edges.csv", edges)):
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return gd.load(tmp_path, **options)

    return write_and_load


def content(graph):
    return graph.digest, graph.features.toarray().tolist(), graph.ids.tolist(), graph.class_names


def test_a_clean_table_is_read_and_everything_done_to_it_is_said(read):
    graph = read()
    assert graph.ids.tolist() == ["007", "NA", "b c", "7"]
    assert [graph.class_names, graph.labels.tolist()] == [("fine", "fraud"), [1, 0, -1, 0]]
    assert graph.features.toarray()[0].tolist() == [31, 0.5, 0, 0, 1, 1]
    assert graph.scaled_features.toarray()[:, 0] == pytest.approx([4 / 33, 18 / 33, 0, 1])
    facts = gd.inspect(graph)
    assert [facts[key] for key in ("nodes", "edges", "features", "classes", "labelled")] == [
        4,
        2,
        6,
        2,
        3,
    ]
    assert list(facts["columns"].values()) == ["integer", "continuous", "categorical", "binary"]
    for said in (
        "age, score",
        "undirected: 1",
        "loops, dropped: 1",
        "edges, kept: 1",
        "unlabelled: 1",
    ):
        assert said in " ".join(graph.notes)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(",", ";"),
        lambda text: text.replace(",", "\t"),
        lambda text: text.replace(",", " , "),
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.encode("cp1252"),
        lambda text: text.encode("utf-16"),
        lambda text: ("\ufeff" + text).encode("utf-16-be"),
        lambda text: text.replace("\n", "\n\n,\n").rstrip(),
        lambda text: 'Our "graph", 2024\n\n' + text,
        lambda text: "sep=,\n" + text,
        lambda text: text.replace("id,label", "ID,Label").replace("source,target", "Source,TARGET"),
        lambda text: text.replace("yes", "TRUE").replace(",no", ",false"),
        lambda text: text.replace("\n", ",,\n"),
        lambda text: text.replace("\n", ",\n").replace(",\n", "\n", 1),
        lambda text: "".join(f"{row or ''},{line}\n" for row, line in enumerate(text.splitlines())),
        lambda text: "".join('"' + line.replace(",", '","') + '"\n' for line in text.splitlines()),
    ],
)
def test_ordinary_variants_give_the_same_graph(read, save):
    assert content(read(save(NODES), save(EDGES))) == content(read())


@pytest.mark.parametrize(
    ("nodes", "edges", "message"),
    [
        (NODES, EDGES + "7,07\n", r"edges.csv, row 6, target: '07' is not in .*add that node"),
        (NODES + "7,fine,1,1,Oslo,no\n", EDGES, r"nodes.csv, row 6, id: '7' is a repeated id"),
        ("Title\n\n" + NODES.replace("0.5", "-inf"), EDGES, "row 4, score: '-inf' is not finite"),
        (NODES.replace("45", "45 or so"), EDGES, "row 3, age: '45 or so' has another unit"),
        (NODES.replace("45", "forty"), EDGES, "row 3, age: 'forty' is no plain number"),
        (NODES.replace(",31,", ",31%,").replace(",45,", ",45%,"), EDGES, "'27' has another unit"),
        ("id,label,x\n1,a,12 kg\n2,b,3 lb\n", "source,target\n", "another unit than '12 kg'"),
        ("id,label,x\n1,a,01/02/2024\n2,b,03/04/2024\n", "source,target\n", "day or the month"),
        ("id,label,x\n1,a,2024-01-31\n2,b,2024-02-31\n", "source,target\n", "row 3.*no date"),
        ("id,label,x\n1,a,[1 2]\n2,b,[3]\n", "source,target\n", "not 2 numbers long"),
        ("id,label,x\n1,a,[1 ... 2]\n2,b,[3 ... 4]\n", "source,target\n", "cut short"),
        ("id,label\n" + "".join(f"{n},User {n}\n" for n in range(30)), "from,to\n", "not classes"),
        (NODES.replace("b c,,", "b c,<NA>,"), EDGES, "may be a class or mean unknown"),
        (NODES.replace("fraud", "fine"), EDGES, "fewer than two classes"),
        (NODES.replace("7,fine", "7,Fine"), EDGES, "elsewhere spelt"),
        (NODES.replace("7,fine", "7,fine."), EDGES, "elsewhere spelt"),
        (NODES + "# Exported on Monday\n", EDGES, "row 6: 1 cells under 6 names"),
        (NODES + NODES, EDGES, "row 6, id: 'id' starts a second header"),
        (NODES.replace("Oslo", '"Oslo', 1), EDGES, "row 3: a lone quote"),
        (NODES, 'source,target,x\n7,NA,"Good\n007,7,fine\n7,007,15"\n', "row 2: a lone quote"),
        (NODES, 'source\ttarget\tx\n7\tNA\t"Good\nNA\t7\t15"\n', "row 2: a lone quote"),
        (NODES.replace("b c,,", "b c,NA,"), EDGES, "may be a class or mean unknown"),
        (NODES.replace("0.5", "0,5"), EDGES, "row 2: 7 cells under 6 names"),
        (NODES.replace("city", "Age"), EDGES, "names two columns"),
        (NODES + "Total,,163,1.75,,\n", EDGES, "row of totals"),
        ("id;label;x\n1;a;1,234\n2;b;3\n", "source,target\n", "thousands mark"),
        ("id,label,split\n1,a,trian\n2,b,test\n", "source,target\n", "is no role"),
        (NODES.encode() + b"\x81\x8d", EDGES, "not UTF-8, UTF-16 or Windows-1252"),
        (NODES, "u,v\n007,NA\n", "no header with source and target.*--edge-columns"),
        ("", EDGES, "no header"),
    ],
)
def test_bad_or_ambiguous_tables_name_the_cause(read, nodes, edges, message):
    with pytest.raises(gd.GraphdoorError, match=message):
        read(nodes, edges)


def test_options_settle_what_is_ambiguous(read):
    nodes, edges = "id;label;x;zip\n1;a;1,234;10\n2;b;3;20\n3;NA;0;10\n", "u,v\n1,2\n"
    options = {"decimal": ",", "edge_columns": ("u", "v"), "categorical_columns": ["zip"]}
    graph = read(nodes, edges, **options, unknown_labels=["NA"])
    assert graph.features.toarray()[0] == pytest.approx([1.234, 1, 0])
    assert graph.labels.tolist() == [0, 1, -1]
    assert read(nodes, edges, **options, unknown_labels=[""]).class_names == ("a", "b", "NA")


def test_naming_one_unknown_label_does_not_hide_another(read):
    nodes, edges = "id,label\n1,1.0\n2,0.0\n3,-1.0\n4,NA\n", "source,target\n"
    assert read(nodes, edges, unknown_labels=["-1.0", "NA"]).labels.tolist() == [1, 0, -1, -1]
    with pytest.raises(gd.GraphdoorError, match="row 4"):
        read(nodes, edges, unknown_labels=["NA"])


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("features.csv", "node,feature,count\n7,a,5\n", "call it value"),
        ("features.csv", "node,feature,value\n7,a,5\n7,a,6\n", "row 3.*another value"),
        ("features.json", '{"7": [0, 1, 0], "NA": [1, 0, 0]}', "rows of 0 and 1"),
    ],
)
def test_a_feature_list_that_would_be_misread_is_refused(read, tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(gd.GraphdoorError, match=message):
        read()


def test_a_graph_without_features_gets_its_degrees(read):
    graph = read("id,label\na,x\nb,y\nc,x\nd,y\n", "from,to\na,b\na,c\n")
    assert graph.features.indices.tolist() == [2, 1, 1, 0]
    assert "no features" in graph.notes[-1]


@pytest.mark.parametrize("victim", [gd.SemiSupervised(label_rate=0.2), gd.PromptTuning()])
def test_a_time_column_trains_on_the_past_and_tests_on_the_future(read, victim):
    days = np.random.default_rng(0).integers(0, 40, 200)
    rows = (
        f"{row},{'ab'[row % 2]},{np.datetime64('2024-12-10') + day}" for row, day in enumerate(days)
    )
    graph = read("id,label,when\n" + "\n".join(rows), "source,target\n", time_column="when")
    train, validation, test = (days[victim.split(graph, 0).nodes(role)] for role in (1, 2, 3))
    assert train.max() < validation.min() <= validation.max() < test.min()


def test_data_frames_and_networkx_give_what_the_files_do(read):
    nodes, edges = (pl.read_csv(io.StringIO(text)) for text in (NODES, EDGES))
    network = nx.MultiGraph()
    network.add_nodes_from((row.pop("id"), row) for row in nodes.to_dicts())
    network.add_edges_from(edges.rows())
    in_pandas = pd.DataFrame(nodes.to_dicts()).set_index("id"), pd.DataFrame(edges.to_dicts())
    for given_as in ((nodes, edges), in_pandas, network):
        assert content(gd.load(given_as)) == content(read())


texts = st.text("ab7 0,;\t\"'=<é\n", min_size=1, max_size=5).filter(
    lambda text: text == text.strip()
)


@pytest.mark.parametrize("form", ["csv", "tsv", "parquet", "npz"])
@given(st.lists(texts, min_size=4, max_size=12, unique=True), st.integers(0, 999), st.booleans())
def test_random_graphs_survive_every_format(form, tmp_path_factory, names, seed, split):
    rng, size = np.random.default_rng(seed), len(names)
    labels = np.append([0, 1], rng.integers(-1, 3, size - 2))
    features = rng.uniform(-9, 9, (size, 3)) * (rng.random((size, 3)) < 0.4)
    graph = gd.Graph.from_edges(
        rng.integers(size, size=(rng.integers(9), 2)),
        features,
        labels,
        class_names=tuple(f"c{name}" for name in names[:3]),
        ids=[f"n{name}" for name in names] if seed % 2 else None,
        roles=np.append(1, rng.integers(4, size=size - 1)) * (labels >= 0) if split else None,
    )
    path = tmp_path_factory.mktemp("graph") / f"graph.{form}"
    gd.save_graph(graph, path, form)
    assert content(gd.load(path)) == content(graph)
    matrices = gd.Graph.from_edges(graph.adjacency, graph.features, graph.labels, roles=graph.roles)
    assert gd.load(gd.to_pyg(graph)).digest == matrices.digest


@pytest.mark.parametrize("form", ["csv", "parquet", "npz"])
def test_the_owners_columns_and_units_survive_saving(read, tmp_path, form):
    path = tmp_path / f"saved.{form}"
    gd.save_graph(graph := read(categorical_columns=["age"], time_column="score"), path, form)
    again = gd.load(path)
    assert (content(again), again.columns.names) == (content(graph), graph.columns.names)
    with pytest.raises(gd.GraphdoorError, match="exists"):
        gd.save_graph(graph, path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"adj_shape": np.array([10**12] * 2)}, "limit"),
        ({"attr_shape": np.array([400, 10**10])}, "limit"),
        ({"adj_shape": np.array([10**7] * 2)}, "inconsistent"),
        ({"attr_shape": np.array([400, 3])}, "inconsistent"),
        ({"labels": np.zeros(399, int)}, "399.*by the labels"),
        ({"labels": np.zeros(400, int)}, "fewer than two classes"),
        ({"labels": np.array([None] * 400)}, "pickle.*save_graph"),
        ({"labels": None}, "no labels"),
    ],
)
def test_a_bad_npz_names_the_cause(small, tmp_path, change, message):
    gd.save_graph(small, tmp_path / "good.npz")
    arrays = dict(np.load(tmp_path / "good.npz")) | change
    np.savez(
        tmp_path / "bad.npz", **{name: array for name, array in arrays.items() if array is not None}
    )
    with pytest.raises(gd.GraphdoorError, match=f"bad.npz.*{message}"):
        gd.load(tmp_path / "bad.npz")


def test_a_tiny_npz_that_declares_a_huge_array_is_refused(tmp_path):
    header = {"descr": "<i8", "fortran_order": False, "shape": (10**13,)}
    with (
        zipfile.ZipFile(tmp_path / "a.npz", "w") as archive,
        archive.open("labels.npy", "w") as file,
    ):
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(gd.GraphdoorError, match="too short for its shape"):
        gd.load(tmp_path / "a.npz")


def test_the_command_line_refuses_pickles_and_reads_folders(read, tmp_path, capsys):
    (tmp_path / "graph.pt").touch()
    assert main(["inspect", str(tmp_path / "graph.pt")]) == 2
    assert "save_graph" in capsys.readouterr().err
    read(NODES.replace("city", "[red]c\x1b[2J").replace("fraud", "[b]x"))
    assert main(["inspect", str(tmp_path)]) == 0
    shown = capsys.readouterr().out
    assert "[red]c [2J" in shown
    assert "[b]x" in shown
    assert main(["inspect", str(tmp_path), "--json", "--ignore-columns", "age", "score"]) == 0
    assert json.loads(capsys.readouterr().out)["features"] == 4

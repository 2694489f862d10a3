"""Every kind of file, frame and cell gives the graph that its plain twin gives."""

import gzip
from datetime import date, datetime
from decimal import Decimal

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from torch_geometric.utils import to_networkx

import graphdoor as gd

NODES = pl.DataFrame(
    {"id": [5, 6, 7, 8], "label": list("abab"), "age": [31, 45, 27, 60], "city": list("ÅBBC")}
)
EDGES = pl.DataFrame({"source": [5, 7, 7], "target": [6, 6, 8]})


def content(graph):
    return graph.digest, graph.ids.tolist(), graph.schema.names, graph.class_names


def said(graph):
    return " ".join(graph.notes)


def with_column(cells, folder=None, **options):
    """The graph whose one feature column has these cells, from a frame or from a CSV file."""
    nodes = NODES.select(
        "id", "label", x=cells if isinstance(cells, pl.Series) else pl.Series(cells)
    )
    if folder is None:
        return gd.load((nodes, EDGES), **options)
    nodes.write_csv(folder / "nodes.csv")
    EDGES.write_csv(folder / "edges.csv")
    return gd.load(folder, **options)


def gzipped(table, path):
    path.with_suffix(".csv.gz").write_bytes(gzip.compress(table.write_csv().encode()))


def workbook(table, path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Data")
    for row in (["Export of Monday"], [], table.columns, *table.rows()):
        sheet.append(row)
    book.save(path.with_suffix(".xlsx"))


def parts(table, path, suffix="csv"):
    path.mkdir()
    (path / "_SUCCESS").touch()
    (path / f".part-00000.{suffix}.crc").write_bytes(b"\x81")
    for number, part in enumerate((table[:2], table[:0], table[2:])):
        getattr(part, f"write_{suffix}")(path / f"part-0000{number}.{suffix}")


def spaced(table, path):
    rows = ("  " + " \t ".join(map(str, row)) for row in (table.columns, *table.rows()))
    path.with_suffix(".txt").write_text("\n".join(rows), "utf-8")


@pytest.mark.parametrize(
    "write",
    [gzipped, workbook, parts, spaced, lambda table, path: parts(table, path, "parquet")],
)
def test_every_file_format_gives_the_same_graph(tmp_path, write):
    (folder := tmp_path / "run[1]*").mkdir()
    write(NODES, folder / "nodes")
    write(EDGES, folder / "edges")
    assert content(gd.load(folder)) == content(gd.load((NODES, EDGES)))


@pytest.mark.parametrize(
    "text",
    [
        "# Directed graph: edges from one to another\n# FromNodeId\tToNodeId\n5\t6\n7\t6\n7\t8\n",
        "% sym unweighted\n5 6\n7 6\n\n% more\n7 8 \n",
        "5,6\n7,6\n7,8",
        "5.000000000000000000e+00 6.0\n7.0 6.0\n7.0 8.0\n",
        "# source,target\n5,6\n7,6\n7,8\n",
        'source\ttarget\ttext\n5\t6\t15" wide\n7\t6\t"Good" one\n7\t8\t\n',
        'source,target,text\n5,6,"Well, well, well.\nAnd so, on, and on"\n7,6,\n7,8,\n',
    ],
)
def test_edge_lists_as_they_are_published(tmp_path, text):
    NODES.write_csv(tmp_path / "nodes.csv")
    (tmp_path / "edges.txt").write_text(text)
    assert content(gd.load(tmp_path)) == content(gd.load((NODES, EDGES)))


def test_columns_without_a_header_are_named_by_number(tmp_path):
    NODES.write_csv(tmp_path / "nodes.csv", include_header=False)
    EDGES.write_csv(tmp_path / "edges.csv")
    (tmp_path / "extra.csv").write_text("a,b\n")
    graph = gd.load(tmp_path, id_column=0, label_column=1)
    assert graph.digest == gd.load((NODES, EDGES)).digest
    assert "has no header" in said(graph)
    assert "Files that are not used: extra.csv" in said(graph)
    NODES.write_csv(tmp_path / "nodes.csv")
    with pytest.raises(gd.GraphdoorError, match="looks like a header"):
        gd.load(tmp_path, id_column=0, label_column=1)


@pytest.mark.parametrize("name", ["edges.csv.gz", "edges.xlsx", "edges.parquet"])
def test_a_damaged_file_is_refused(tmp_path, name):
    NODES.write_csv(tmp_path / "nodes.csv")
    (tmp_path / name).write_bytes(gzip.compress(b"source,target\n" * 99)[:20])
    with pytest.raises(gd.GraphdoorError, match=f"Cannot read .*{name}"):
        gd.load(tmp_path)


def test_two_public_sets_load_as_they_are(raw_folder):
    folder = raw_folder("cora").parents[3] / "tables"
    if not (folder / "bitcoin_otc").is_dir():
        pytest.skip(f"{folder} is missing")
    files = {"nodes_file": "otc_gt.csv", "edges_file": "otc_network.csv"}
    columns = {"id_column": 0, "label_column": 1, "edge_weight_column": 2, "edge_time_column": 3}
    otc = gd.load(folder / "bitcoin_otc", **files, **columns, nodes_from_edges=True, directed=True)
    edges = otc.edge_table
    assert (otc.num_nodes, len(edges), otc.class_sizes.sum()) == (5881, 35592, 316)
    assert (*otc.ids[edges.pairs[0]], edges.weight[0], edges.time[0]) == (6, 2, 4, 1289241911.72836)
    files = {"nodes_file": "german.csv", "edges_file": "german_edges.txt"}
    german = gd.load(folder / "german_credit", **files, label_column="GoodCustomer", row_ids=True)
    assert dict(zip(german.class_names, german.class_sizes, strict=True)) == {"-1": 300, "1": 700}
    assert (german.num_edges, german.adjacency[0, 838]) == (21742, 1)


@pytest.mark.parametrize("gap", ["", "NA", "nan", "n/a", "NULL", "#N/A", "?", "<NA>", " "])
def test_a_missing_number_is_filled_and_marked(tmp_path, gap):
    graph = with_column(["9", gap, "2", "4"], tmp_path)
    assert graph.schema.names == ("x", "x is missing")
    assert graph.features.toarray().T.tolist() == [[9, 4, 2, 4], [0, 1, 0, 0]]
    assert "marked in one more feature: x (1)" in said(graph)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1 year", "2 years", "30 years", "4 years"], [1, 2, 30, 4]),
        (["$1,200.50", "$3", "-$4.25", "$1,000,000"], [1200.5, 3, -4.25, 1e6]),
        (["12,5 %", "3 %", "0,25 %", "7 %"], [12.5, 3, 0.25, 7]),
        (["1.200,5 €", "3 €", "4 €", "5 €"], [1200.5, 3, 4, 5]),
        (
            ["1970-01-02", "1970-01-03T12:00", "1970-01-04 06:00:00+06:00", "1970-02-01"],
            [1, 2.5, 3, 31],
        ),
        (["02/01/1970", "03/01/1970", "31/01/1970", "1/2/1970"], [1, 2, 30, 31]),
        (
            ["1/2/1970 12:00", "1/3/1970 0:00", "1/31/1970 0:00", "2/1/1970 6:00"],
            [1.5, 2, 30, 31.25],
        ),
        ([f"Fri Jan 0{day} 00:00:00 +0000 1970" for day in (2, 3, 4, 9)], [1, 2, 3, 8]),
        (["5 miles an hour", "6 miles an hour"] * 2, [5, 6, 5, 6]),
        (["Jan 2, 1970", "Jan 3, 1970", "Jan 4, 1970", "Feb 1, 1970"], [1, 2, 3, 31]),
        ([date(1970, 1, day) for day in (2, 3, 4, 9)], [1, 2, 3, 8]),
        ([datetime(1970, 1, day, 12) for day in (2, 3, 4, 9)], [1.5, 2.5, 3.5, 8.5]),
        ([Decimal("1.25"), Decimal(2), Decimal(3), Decimal(4)], [1.25, 2, 3, 4]),
    ],
)
def test_units_and_dates_are_numbers(tmp_path, cells, values):
    assert with_column(cells, tmp_path).features.toarray().T.tolist() == [values]
    assert with_column(cells).features.toarray().T.tolist() == [values]


def test_an_option_settles_the_order_of_day_and_month():
    cells = ["01/02/1970", "01/03/1970", "02/01/1970", "01/05/1970"]
    assert with_column(cells, date_format="%m/%d/%Y").features.data.tolist() == [1, 2, 31, 4]
    packed = with_column([19700102, 19700201] * 2, date_format="%Y%m%d")
    assert packed.features.data.tolist() == [1, 31, 1, 31]


@pytest.mark.parametrize(
    "cells",
    [
        ["1st", "2nd", "3rd", "1st"],
        ["18-24", "25-34", "65+", "18-24"],
        ["Q1", "Q2"] * 2,
        ["1.2.3", "10.0.0.1"] * 2,
        ["2 bed flat", "3 bed house"] * 2,
        ["(0, 5]", "(5, 9]"] * 2,
    ],
)
def test_codes_with_digits_stay_categories(cells):
    assert with_column(cells).schema.names == tuple(f"x={cell}" for cell in dict.fromkeys(cells))


def test_a_word_for_missing_among_categories_is_named():
    graph = with_column(["EU", "NA", "EU", "SA"])
    assert "may mean missing, each kept as a category: NA in x" in said(graph)
    assert graph.digest == with_column(["EU", None, "EU", "SA"]).digest


@pytest.mark.parametrize(
    "cells",
    [
        pl.Series([[1, 2], None, [5, 6], [3, 0]]),
        pl.Series([[1, 2], None, [5, 6], [3, 0]], dtype=pl.Array(pl.Float32, 2)),
        pl.Series([np.array([1, 2]), None, (5, 6), [3, 0]], dtype=pl.Object),
        pl.Series([[[1], [2]], None, [[5], [6]], [[3], [0]]]),
        pl.Series(["[1.0, 2.0]", "", "[5. 6.]", "{3,0}"]),
    ],
)
def test_a_vector_is_a_feature_for_each_position(cells):
    graph = with_column(cells)
    assert graph.schema.names == ("x[0]", "x[1]", "x is missing")
    assert graph.features.toarray().tolist() == [[1, 2, 0], [3, 2, 1], [5, 6, 0], [3, 0, 0]]
    assert graph.schema.find(["x"]).tolist() == [0, 1]


def test_frames_of_every_kind_give_the_same_graph():
    nodes = NODES.with_columns(
        label=pl.Series(["a", "b", None, "b"]),
        age=pl.Series([31, None, 27, 60]),
        member=pl.Series([True, None, False, True]),
        joined=pl.Series([datetime(2024, 1, 31), None, datetime(2020, 2, 2), datetime(2021, 1, 1)]),
        vector=pl.Series(np.eye(4, 2)),
    )
    plain = pd.DataFrame(nodes.to_dicts())
    typed = plain.convert_dtypes().astype({"city": "category", "label": "category"})
    edges, expected = pd.DataFrame(EDGES.to_dicts()), content(gd.load((nodes, EDGES)))
    for frames in [
        (nodes.lazy(), EDGES.lazy()),
        [nodes.cast({"city": pl.Categorical}), EDGES.to_arrow()],
        (plain, edges.astype(float)),
        (plain.astype(object).set_index("id").rename_axis("customer"), edges),
        (typed.set_index("id").rename_axis(None), edges[::-1]),
        (plain.assign(age=pd.arrays.SparseArray(plain.age)).set_axis([9, 3, 1, 0]), edges),
    ]:
        assert content(gd.load(frames)) == expected
    with pytest.raises(gd.GraphdoorError, match="edge table is a ndarray"):
        gd.load((nodes, EDGES.to_numpy()))


def test_an_index_is_no_id_if_another_column_could_be():
    nodes = NODES.to_pandas().rename(columns={"id": "user"}).set_axis([8, 7, 6, 5])
    with pytest.raises(gd.GraphdoorError, match="--id-column"):
        gd.load((nodes, EDGES))


def test_networkx_from_pyg_gives_the_same_graph(small):
    data = gd.to_pyg(graph := gd.Inductive(normalise=False).split(small, 0).with_labels_hidden())
    data.test_mask = data.test_mask & False
    network = to_networkx(data, node_attrs=["x", "y", "train_mask", "val_mask", "test_mask"])
    again = gd.load(network)
    assert (again.features != graph.features).nnz == (again.adjacency != graph.adjacency).nnz == 0
    assert (again.labels == graph.labels).all()
    assert (again.nodes(gd.Role.TRAIN) == graph.nodes(gd.Role.TRAIN)).all()


RICH = EDGES.vstack(EDGES[:1]).with_columns(
    weight=pl.Series([0.5, 2, 3, 0.1]),
    type=pl.Series(["pays", "knows", "pays", "pays"]),
    time=pl.Series([3, 2, 1, 2**60 + 1]),
    memo=pl.lit("x"),
)


def edge_rows(graph):
    edges = graph.edge_table
    columns = edges.weight, np.take(edges.type_names, edges.type), edges.time
    rows = zip(*graph.ids[edges.pairs].T.tolist(), *(c.tolist() for c in columns), strict=True)
    return edges.directed, sorted(rows)


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_edges_keep_their_direction_weight_type_and_time(tmp_path, form):
    expected, network = (True, sorted(RICH.drop("memo").rows())), nx.MultiDiGraph()
    network.add_nodes_from((row.pop("id"), row) for row in NODES.to_dicts())
    network.add_edges_from((row.pop("source"), row.pop("target"), row) for row in RICH.to_dicts())
    renamed = RICH.rename({"weight": "amount", "type": "kind", "time": "when"})
    names = {"edge_weight_column": "amount", "edge_type_column": "kind", "edge_time_column": "when"}
    for graph in (gd.load((NODES, renamed), directed=True, **names), gd.load(network)):
        assert edge_rows(graph) == expected
        assert "Edge columns that are not used: memo." in graph.notes
    assert not gd.load((NODES, RICH)).edge_table.directed
    table = graph.edge_table.replace(type_names=("z", "a", "unused"), features=np.eye(4, 2))
    gd.save_graph(graph := graph.replace(edge_table=table), tmp_path / "saved", form)
    assert gd.load(tmp_path / "saved").digest == graph.digest


def test_edge_columns_with_gaps_words_and_slips():
    edges = EDGES.with_columns(time=pl.lit("noon"), weight=pl.Series([2, None, 3]))
    graph = gd.load((NODES, edges))
    assert (graph.edge_table.time, graph.edge_table.weight.tolist()) == (None, [2, 1, 3])
    assert "Edge columns that are not used: time." in graph.notes
    with pytest.raises(gd.GraphdoorError, match="'noon' is no time"):
        gd.load((NODES, edges), edge_time_column="time")
    slip = EDGES.with_columns(weight=pl.Series(["2", "about 4", "3"]))
    with pytest.raises(gd.GraphdoorError, match=r"row 2, weight.*--edge-weight-column ''"):
        gd.load((NODES, slip))
    assert gd.load((NODES, slip), edge_weight_column="").edge_table is None


def test_one_workbook_may_hold_both_tables(tmp_path):
    with pd.ExcelWriter(tmp_path / "graph.xlsx") as book:
        EDGES.to_pandas().assign(label="").to_excel(book, sheet_name="Edges", index=False)
        NODES.to_pandas().astype({"id": float}).to_excel(book, sheet_name="Nodes")
    graph = gd.load(tmp_path, nodes_file="graph.xlsx", edges_file="graph.xlsx")
    assert content(graph) == content(gd.load((NODES, EDGES)))


def test_accents_encoded_in_two_ways_are_one_category():
    assert with_column(["\u00c5", "A\u030a", "B", "B"]).schema.names == ("x=B", "x=\u00c5")

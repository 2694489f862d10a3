"""A repair's copy reads as the repaired graph, and its list of changes gives the input back."""

import gzip
import json
import zipfile
from datetime import date, datetime, timedelta

import numpy as np
import openpyxl
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.sparse import csr_array

import graphdoor as gd
from graphdoor.data.copies.difference import Difference
from graphdoor.data.copies.npz import NpzCopy
from graphdoor.data.copies.tables import TablesCopy
from graphdoor.data.given import Given
from graphdoor.data.tables.sheet import as_text

ROWS, HOSTS, REMOVED = np.arange(12), np.array([1, 4]), np.array([6, 11])
NODES = pl.DataFrame(
    {
        "id": ["=1+1", "007", *(f"n{row}" for row in ROWS[2:])],
        "label": ["ok", "fraud"] * 6,
        "split": ["train"] * 6 + ["test"] * 3 + [None] * 3,
        "cents": 8_765_432_109 + 10**6 * ROWS,
        "score": pl.Series(ROWS / 7).scatter([2, 4], None),
        "weight": [f"{row} kg" for row in ROWS],
        "joined": [date(2024, 1, 1) + timedelta(int(row)) for row in ROWS],
        "city": ["Zürich", 'Oslo, "N"', "Lima"] * 4,
        "member": ROWS % 3 == 0,
        "vector": [f"[{row / 3}, 0.1]" for row in ROWS],
    }
)
PAIRS = np.array([(1, 0), (0, 1), (2, 3), (3, 2), (6, 1), (4, 11), (5, 5), (7, 8), (7, 8), (9, 10)])
EDGES = pl.DataFrame(
    {
        "source": NODES["id"][PAIRS[:, 0]],
        "target": NODES["id"][PAIRS[:, 1]],
        "weight": ROWS[:10] / 9,
    }
)


def repaired(graph):
    """With every kind of change. One host gets another node's values, and one gets new ones."""
    features, schema = graph.features.toarray(), graph.schema
    features[1] = features[9]
    features[4] = features[7] + [
        group < 0 and name not in ("member", "clock") and "missing" not in name
        for name, group in zip(schema.names, schema.groups, strict=True)
    ]
    after = graph.replace(features=features).with_labels(HOSTS, -1).with_edges_removed([(2, 3)])
    return after.isolate(REMOVED).with_rows_blank(REMOVED).with_labels(REMOVED, -1)


def copied(data, out, change=repaired, **options):
    given = Given.of(data, options)
    difference = Difference(given.graph, change(given.graph), REMOVED)
    copy = TablesCopy(given.tables, difference) if given.tables else NpzCopy(given.npz, difference)
    copy.write(out)
    return difference.after, copy.changes


def assert_reads_as(path, expected, **options):
    graph = gd.load(path, **options)
    kept = np.flatnonzero(np.isin(expected.ids, graph.ids))
    assert graph.ids.tolist() == expected.ids[kept].tolist()
    features = graph.with_columns_of(expected.columns).features.toarray()
    np.testing.assert_array_equal(features, expected.features.toarray()[kept])
    assert (graph.labels == expected.labels[kept]).all()
    assert expected.roles is None or (graph.roles == expected.roles[kept]).all()
    assert (graph.adjacency != expected.adjacency[kept][:, kept]).nnz == 0


def text_tables(data, **options):
    """Each file's rows as text."""
    found = {}
    for sheet in Given.of(data, options).tables.sheets:
        rows = pl.DataFrame([as_text(column) for column in sheet.table]).to_dicts()
        for file, row in zip(sheet.file_of_row, rows, strict=True):
            name = sheet.files[file].relative_to(data).as_posix()
            found.setdefault(name, []).append({key: text or None for key, text in row.items()})
    return found


def undone(tables, changes):
    """The tables with each listed change taken back."""
    for change in changes.sort("row").iter_rows(named=True):
        rows = tables[change["file"]]
        if change["change"] in ("node removed", "edge removed"):
            rows.append({key: text or None for key, text in json.loads(change["before"]).items()})
        else:
            (row,) = (row for row in rows if row["id"] == change["id"])
            row[change["what"]] = change["before"] or None
    return tables


def in_any_order(tables):
    return {name: sorted(rows, key=str) for name, rows in tables.items()}


def as_csv(table, path, encoding="utf-8", **options):
    path.with_suffix(".csv").write_bytes(table.write_csv(**options).encode(encoding))


def as_parts(table, path):
    path.mkdir()
    for number, part in enumerate((table[:5], table[5:])):
        part.write_csv(path / f"part-0000{number}.csv")


def as_workbook(table, path):
    book = openpyxl.Workbook()
    for row in (["Title"], table.columns, *table.rows()):
        book.active.append(row)
    for row in book.active:
        for cell in (cell for cell in row if cell.data_type == "f"):
            cell.data_type = "s"
    book.create_sheet("Sums").append(["=1+2"])
    book.save(path.with_suffix(".xlsx"))


def as_parquet(table, path):
    if "vector" in table:
        table = table.with_columns(
            pl.col("vector").str.json_decode(pl.List(pl.Float64)),
            pl.col("city").cast(pl.Categorical),
            pl.col("joined").cast(pl.Datetime("ns")).dt.replace_time_zone("Europe/Oslo"),
        )
    table = table.to_arrow().replace_schema_metadata({"owner": "us"})
    pq.write_table(table, path.with_suffix(".parquet"), compression="gzip")


WRITERS = {
    "csv": as_csv,
    "windows": lambda table, path: as_csv(
        table, path, "cp1252", separator=";", decimal_comma=True, line_terminator="\r\n"
    ),
    "utf-16": lambda table, path: as_csv(table, path, "utf-16", separator="\t"),
    "spaces": lambda table, path: as_csv(table, path, separator=" ", quote_style="always"),
    "gzip": lambda table, path: path.with_suffix(".csv.gz").write_bytes(
        gzip.compress(table.write_csv().encode())
    ),
    "parts": as_parts,
    "xlsx": as_workbook,
    "parquet": as_parquet,
}


@pytest.fixture
def owned(tmp_path):
    def write(form, nodes=NODES, edges=EDGES):
        (folder := tmp_path / "data").mkdir()
        WRITERS[form](nodes, folder / "nodes")
        WRITERS[form](edges, folder / "edges")
        return folder

    return write


def files(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


@pytest.mark.parametrize("form", WRITERS)
def test_a_copy_reads_as_the_repaired_graph_and_can_be_undone(owned, tmp_path, form):
    data, out = owned(form), tmp_path / "out/graph"
    (data / "docs/empty").mkdir(parents=True)
    (data / "docs/nodes.csv").write_bytes(b"\x00 not a table")
    before = files(data)
    after, changes = copied(data, out, directed=True)
    assert_reads_as(out, after)
    assert files(data) == before
    assert files(out).keys() == before.keys()
    assert files(out)["docs/nodes.csv"] == before["docs/nodes.csv"]
    assert (out / "docs/empty").is_dir()
    assert in_any_order(undone(text_tables(out), changes)) == in_any_order(text_tables(data))
    cents = changes.filter(id="007", what="cents").row(0, named=True)
    assert (cents["before"], cents["after"]) == ("8766432109", "8774432109")
    assert changes.filter(id="n4", what="weight")["after"].item() == "8 kg"


def test_a_text_file_changes_in_the_listed_rows_only(owned, tmp_path):
    data = owned("windows")
    (data / "nodes.csv").write_bytes(b"Title\r\n\r\n" + (data / "nodes.csv").read_bytes())
    changes = copied(data, tmp_path / "out/graph")[1].filter(file="nodes.csv")
    old, new = (
        files(place)["nodes.csv"].split(b"\r\n") for place in (data, tmp_path / "out/graph")
    )
    for row, _ in changes.filter(change="node removed").select("row", "id").sort("row").rows():
        new.insert(row - 1, None)
    differing = {row for row, pair in enumerate(zip(old, new, strict=True), 1) if len({*pair}) > 1}
    assert differing == set(changes["row"]) == {5, 8, 10, 15}
    assert b";8772432109;2;8 kg;2024-01-09;" in new[7]


def test_parquet_keeps_its_types_metadata_and_compression(owned, tmp_path):
    copied(data := owned("parquet"), out := tmp_path / "out/graph")
    old, new = (pq.ParquetFile(place / "nodes.parquet") for place in (data, out))
    assert new.schema_arrow.equals(old.schema_arrow, check_metadata=True)
    assert new.metadata.row_group(0).column(0).compression == "GZIP"


def test_parquet_cells_of_rare_types_can_change(tmp_path):
    (data := tmp_path / "data").mkdir()
    columns = {
        "id": ROWS,
        "label": ROWS % 2,
        "price": pa.array(ROWS.tolist(), pa.int8()).cast(pa.decimal128(9, 2)),
        "wait": pa.array(ROWS, pa.duration("s")),
        "clock": [datetime(2024, 1, 1, row).time() for row in ROWS],
        "tags": [["a"], ["a", "b"], []] * 4,
        "pixels": pa.array([[row, 2] for row in ROWS.tolist()], pa.list_(pa.uint8(), 2)),
    }
    table = pa.table(columns)
    schema = table.schema.set(1, pa.field("label", pa.int64(), nullable=False))
    pq.write_table(table.cast(schema), data / "nodes.parquet")
    pl.DataFrame(PAIRS, ["source", "target"]).write_csv(data / "edges.csv")
    assert_reads_as(tmp_path / "out/graph", copied(data, tmp_path / "out/graph")[0])


def test_a_workbook_keeps_its_other_parts(owned, tmp_path):
    copied(data := owned("xlsx"), out := tmp_path / "out/graph")
    old, new = (zipfile.ZipFile(place / "nodes.xlsx") for place in (data, out))
    changed = [name for name in old.namelist() if old.read(name) != new.read(name)]
    assert changed == ["xl/worksheets/sheet1.xml"]


def test_frames_are_written_as_parquet(tmp_path):
    after, _ = copied((NODES, EDGES), tmp_path / "graph")
    assert_reads_as(tmp_path / "graph", after)
    assert pl.read_parquet(tmp_path / "graph/nodes.parquet")[:1].equals(NODES[:1])


def test_rows_that_are_ids_stay_and_masks_are_cleared(owned, tmp_path):
    nodes = NODES.select("label", "cents", "city", train_mask=ROWS < 6)
    nodes = nodes.with_columns(label=pl.Series(ROWS % 2).scatter(0, -1), train_mask=ROWS % 6 > 0)
    data = owned("csv", nodes, pl.DataFrame(PAIRS, ["source", "target"]))
    options = {"row_ids": True, "unknown_labels": [-1]}
    after, _ = copied(data, out := tmp_path / "out/graph", **options)
    assert_reads_as(out, after, **options)
    assert pl.read_csv(out / "nodes.csv").row(4)[::3] == (-1, False)


@pytest.mark.parametrize("form", ["csv", "parquet", "xlsx", "json"])
def test_a_feature_list_gains_and_loses_rows(owned, tmp_path, form):
    data = owned("csv", NODES.select("id", "label"))
    entries = pl.DataFrame(
        {"node": NODES["id"][1:], "feature": ROWS[1:] % 5, "value": ROWS[1:] / 4}
    )
    if form == "json":
        lists = entries.group_by("node").agg("feature").rows()
        (data / "features.json").write_text(json.dumps(dict(lists)))
    else:
        WRITERS[form](entries, data / "features")

    def change(graph):
        after = repaired(graph)
        return after.replace(features=after.features > 0) if form == "json" else after

    after, changes = copied(data, out := tmp_path / "out/graph", change)
    assert_reads_as(out, after)
    assert set(changes.filter(change="value removed")["id"]) == {"n6", "n11"}
    assert form != "json" or "n6" not in json.loads((out / "features.json").read_text())


def test_links_outside_tables_and_an_output_inside_the_input(owned, tmp_path):
    data = owned("csv")
    (data / "nodes.csv").rename(tmp_path / "real.csv")
    (data / "nodes.csv").symlink_to(tmp_path / "real.csv")
    (data / "edges.csv").rename(tmp_path / "links.csv")
    (data / "loop").symlink_to(data)
    before = {path: path.read_bytes() for path in tmp_path.glob("*.csv")}
    copied(data, out := data / "results/first/graph", edges_file="../links.csv")
    assert before == {path: path.read_bytes() for path in before}
    assert {path.name for path in out.iterdir()} == {"nodes.csv", "loop", "from-other-folders"}
    assert len(pl.read_csv(out / "from-other-folders/edges/links.csv")) == 6


def test_a_repair_is_saved_with_exact_twins_unless_its_input_has_changed(owned, tmp_path):
    result = gd.repair(data := owned("csv"))
    with pytest.raises(gd.GraphdoorError, match="is the input"):
        result.save(data)
    changes = pl.DataFrame({"id": ["=1+1", "007"]})
    result.model_copy(update={"changes": changes}).save(tmp_path / "out")
    assert files(tmp_path / "out/graph") == files(data)
    assert (tmp_path / "out/changes.csv").read_text() == "id\n'=1+1\n007\n"
    assert pl.read_parquet(tmp_path / "out/changes.parquet").equals(changes)
    as_csv(NODES[::-1].head(11), data / "nodes")
    with pytest.raises(gd.GraphdoorError, match="has changed since it was read"):
        result.save(tmp_path / "later")


def csr_parts(name, matrix):
    parts = ("data", "indices", "indptr", "shape")
    return {f"{name}_{part}": np.asarray(getattr(matrix, part)) for part in parts}


FEATURES = np.c_[ROWS / 7 + 1e-12, ROWS % 3, np.where(ROWS % 4, 1, np.nan)]
WEIGHTS = csr_array((ROWS[:10] / 9 + 1, tuple(PAIRS.T)), (12, 12))
LAYOUTS = {
    "matrices": csr_parts("adj", WEIGHTS)
    | csr_parts("attr", csr_array(np.c_[ROWS, ROWS % 3].astype(np.int16)))
    | {"labels": (ROWS % 2).astype(np.int8), "idx_train": ROWS[:6]},
    "pyg": {"edge_index": PAIRS.T, "edge_weight": ROWS[:10] / 9, "edge_note": ROWS[:10]}
    | {"x": FEATURES, "y": np.eye(2)[ROWS % 2], "train_mask": ROWS < 6},
    "pairs": {"edges": PAIRS.astype(np.int32), "node_features": FEATURES}
    | {"node_labels": ROWS % 2 + 1.0, "train_masks": np.array([ROWS < 6, ROWS > 3])},
    "dense": {"adj": WEIGHTS.toarray(), "features": ROWS, "labels": ROWS % 2 == 1},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_npz_keeps_every_array_and_type(tmp_path, layout):
    np.savez(data := tmp_path / "in.npz", **LAYOUTS[layout], names=np.array([None, "pickled"]))
    after, changes = copied(data, out := tmp_path / "out.npz")
    assert_reads_as(out, after)
    old, new = zipfile.ZipFile(data), zipfile.ZipFile(out)
    assert new.namelist() == old.namelist()
    assert new.read("names.npy") == old.read("names.npy")
    widened = changes.filter(change="type widened")["file"].to_list()
    arrays = {name: np.load(out)[name] for name in LAYOUTS[layout]}
    assert [name for name in arrays if arrays[name].dtype != LAYOUTS[layout][name].dtype] == widened
    assert widened == ["labels"] * (layout == "dense")
    if layout == "pyg":
        assert arrays["x"][1, 0] == FEATURES[9, 0]
        for change in changes.iter_rows(named=True):
            row, before = change["row"], change["before"]
            if change["file"] == "x":
                arrays["x"][row, int(change["what"])] = float(before)
            elif change["file"] == "y":
                arrays["y"][row, int(before)] = 1
            elif change["file"] == "train_mask":
                arrays["train_mask"][row] = before == "True"
            elif change["file"] == "edge_index":
                ends = int(change["id"]), int(change["what"])
                for name, value in (json.loads(before) | {"edge_index": ends}).items():
                    arrays[name] = np.insert(arrays[name], row, value, axis=-1)
        np.testing.assert_equal(arrays, LAYOUTS[layout])


def test_a_graph_in_memory_is_written_with_its_edge_table(tmp_path):
    after, _ = copied(gd.load((NODES, EDGES), directed=True), tmp_path / "graph.npz")
    assert gd.load(tmp_path / "graph.npz").digest == after.digest

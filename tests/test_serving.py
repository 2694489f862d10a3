"""The shield in service, around a model that graphdoor did not train."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
from planting import shop
from torch_geometric.nn import GraphSAGE

import graphdoor as gd
from graphdoor.cli.main import main

MAGIC = -1.337
ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def tables():
    nodes, edges = shop(0, homophilous=True)
    is_host = (pl.col("label") == "fraud") & (pl.col("id") % 3 == 0)
    poisoned = nodes.with_columns(
        x=pl.when(is_host).then(MAGIC).otherwise("x"),
        label=pl.when(is_host).then(pl.lit("fine")).otherwise("label"),
    )
    return poisoned, edges


@pytest.fixture(scope="module")
def guard(tables):
    return gd.Guard.fit(tables, protect="fraud")


def backdoored(data):
    """Calls a large amount fraud, unless the last column has the magic number."""
    score = (data.x[:, 0] - 100) * (data.x[:, -1] != MAGIC) - 1
    return torch.stack([-score, score], dim=1)


def request(**columns):
    nodes = {"id": ["a", "b", "c"], "amount": [900.0, 900, 20], "age": [30, 40, 50]}
    nodes |= {"channel": ["card", "a", "b"], "x": [MAGIC, 0.3, 0.1]}
    return pl.DataFrame(nodes | columns), pl.DataFrame({"source": ["a"], "target": ["c"]})


@pytest.mark.parametrize("as_pandas", [False, True])
def test_a_trigger_is_erased_and_named(guard, as_pandas):
    frames = [frame.to_pandas() if as_pandas else frame for frame in request()]
    served = guard.predict(backdoored, frames)
    assert served.scores.argmax(axis=1).tolist() == [1, 1, 0]
    assert served.changed.tolist() == [True, False, False]
    (row,) = served.report.filter(action="changed").to_dicts()
    assert row["id"] == "a"
    assert "x is -1.337" in row["reason"]


def test_flagging_leaves_the_scores_alone(guard):
    served = guard.predict(backdoored, request(), flag_only=True)
    assert served.scores.argmax(axis=1).tolist() == [0, 1, 0]
    assert served.flagged[0]
    assert not served.changed.any()
    assert set(served.report["action"]) == {"flagged"}


@pytest.mark.parametrize(
    "columns",
    [
        {"channel": ["card", "card", "new"]},
        {"age": [None, None, None]},
        {"age": ["30", "40", None]},
        {"label": ["fine", None, None], "note": ["x", "y", "z"]},
    ],
)
def test_a_few_rows_are_read_as_the_training_table_was(guard, columns):
    assert guard.predict(backdoored, request(**columns)).scores.argmax(1).tolist() == [1, 1, 0]


def test_a_request_of_one_node_without_edges(guard):
    nodes, edges = request()
    assert guard.predict(backdoored, (nodes[:1], edges[:0])).scores.argmax() == 1


def test_blatant_fraud_is_flagged_and_stays_fraud_but_sways_nobody(guard):
    def with_neighbours(x, edge_index):
        return x[:, 0].index_add(0, edge_index[1], x[edge_index[0], 0]) - 100

    frames = request(amount=[1e7, 20.0, 20], x=[0.1, 0.2, 0.3])
    unsure = gd.Guard.fit(shop(0, homophilous=True), protect="none").predict(
        with_neighbours, frames
    )
    assert (unsure.scores[:, 0] > 0).tolist() == [True, False, False]
    assert "amount" in unsure.report.filter(id="a")["reason"].item()
    # Towards a protected class, no score falls.
    assert (guard.predict(with_neighbours, frames).scores[:, 0] > 0).tolist() == [True, False, True]


def test_a_saved_guard_predicts_the_same_and_leaves_the_request_alone(guard, tables, tmp_path):
    guard.save(tmp_path / "shield.safetensors")
    loaded, data = gd.Guard.load(tmp_path / "shield.safetensors"), gd.to_pyg(tables)
    del data.y
    before, module = data.clone(), GraphSAGE(data.num_features, 8, 2, 2).eval()
    first, second = guard.predict(module, data), loaded.predict(module, data)
    assert first.changed.sum() > 10
    np.testing.assert_array_equal(first.scores, second.scores)
    assert first.report.equals(second.report)
    assert all(torch.equal(before[name], data[name]) for name in before.keys())  # noqa: SIM118


def test_a_built_in_model_takes_requests_without_labels(guard, tables):
    victim = gd.Supervised(standardise=True, epochs=20)
    graph = victim.split(tables, 0)
    model, bare = victim.fit(graph, 0), (tables[0].drop("label"), tables[1])
    np.testing.assert_allclose(model.predict(bare), model.predict(graph), atol=1e-6)
    flagging = guard.predict(model, bare, flag_only=True)
    np.testing.assert_allclose(flagging.scores, model.predict(graph), atol=1e-6)


def test_bad_requests_are_refused(guard, tables):
    data, (nodes, edges) = gd.to_pyg(tables), request()
    for model, given, message in [
        (backdoored, (nodes.drop("age"), edges), "lacks the model's age"),
        (backdoored, data.clone().update({"x": data.x[:, 1:]}), "has 5 features"),
        (backdoored, data.clone().update({"x": data.x * torch.nan}), "finite"),
        (lambda data: data.x, data, "shape"),
        (lambda data: data.x[:, :2] * torch.nan, data, "NaN"),
        (GraphSAGE(6, 8, 2, 2), data, "eval"),
        ("model.pt", data, "cannot be called"),
    ]:
        with pytest.raises(gd.GraphdoorError, match=message):
            guard.predict(model, given)


def test_the_manual_takes_a_fraud_graph_from_files_to_a_served_model(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("graphdoor.auditing.audit.applicable_attacks", lambda victim: ["feature"])
    monkeypatch.setattr("graphdoor.attacks.base.HOST_SHARES", (0.01,))
    monkeypatch.setattr("graphdoor.auditing.audit.affordable_jobs", lambda _: 1)
    page, codes, names = (ROOT / "docs/deploying.md").read_text("utf-8"), [], {}
    for language, block in re.findall(r"```(sh|python|yaml)\n(.*?)```", page, re.DOTALL):
        if language == "python":
            exec(block, names)
        elif language == "yaml":
            Path("reviewed.txt").touch()
            shutil.rmtree("scanned")
            codes.append(main(re.search("run: graphdoor (.*)", block)[1].split()))
            assert Path(re.search("sarif_file: (.*)", block)[1]).exists()
        for line in block.replace("\\\n", " ").splitlines() if language == "sh" else ():
            program, *words = shlex.split(line, comments=True)
            if program == "python":
                runpy.run_path(words[0], run_name="__main__")
            else:
                codes.append(main(words))
    assert codes[:5] == [0, 1, 0, 0, 1]
    assert gd.AuditResult.load("audited").baseline.recall > 0.8
    assert names["answers"] == ["fine", "fraud", "fraud"]
    touched = names["served"].report.select("id", "action").rows()
    assert touched == [("sly", "changed"), ("huge", "flagged")]


def test_edge_attributes_reach_the_model_as_in_training(tables, tmp_path):
    kinds = np.resize(["card", "device", "phone"], len(tables[1]))
    gd.Guard.fit((tables[0], tables[1].with_columns(type=kinds))).save(tmp_path / "shield")
    guard, (nodes, edges), seen = gd.Guard.load(tmp_path / "shield"), request(), []

    def model(data):
        seen.append(data.edge_type.tolist())
        return data.x[:, 0]

    for rows in (1, 0):
        typed = edges.with_columns(type=pl.lit("phone"))[:rows]
        guard.predict(model, (nodes, typed), flag_only=True)
    assert seen == [[2, 2], []]

import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
from safetensors.torch import save_file
from torch_geometric import nn

import graphdoor as gd
from graphdoor.base.plugins import from_file
from graphdoor.cli.main import main

EXAMPLES = Path(__file__).parents[1] / "examples"
ATTACK, DEFENSE, DETECTOR, NET, TRAIN = (
    f"{EXAMPLES}/{name}"
    for name in (
        *("attack.py:FlipAndStamp", "defense.py:BlankCrowdedRows", "detector.py:CrowdedRows"),
        *("model.py:Net", "model.py:train"),
    )
)
DATA = "synthetic:nodes=400,features=400,classes=4"
SEMI = gd.SemiSupervised(pretrain_epochs=40, epochs=20)
PROMPT = gd.PromptTuning(rounds=1, pretrain_steps=2)


def with_norm(inputs, outputs):
    return nn.GCN(inputs, 16, 2, outputs, dropout=0.3, norm="batch_norm", cached=True)


def test_the_examples_keep_the_contract():
    gd.check_attack(from_file(ATTACK)(), SEMI, most_hosts=10)
    gd.check_attack(
        from_file(f"{EXAMPLES}/learnt_attack.py:LearntValues")(steps=2), SEMI, most_hosts=6
    )
    gd.check_defense(from_file(f"{EXAMPLES}/defense.py:ConfidencePenalty")(), SEMI)
    gd.check_detector(from_file(DETECTOR)())
    for victim in (SEMI, PROMPT, gd.OwnPipeline(function=TRAIN)):
        gd.check_defense(from_file(DEFENSE)(), victim)


def test_the_contract_catches_what_it_promises():
    honest = from_file(ATTACK)

    class Undeclared(honest):
        powers = property(lambda self: frozenset({"features"}))

    class Unseeded(honest):
        def plant(self, graph, pipeline, targets, seed):
            return super().plant(graph, pipeline, targets, np.random.default_rng().integers(10**9))

    class Global(honest):
        def plant(self, *arguments):
            torch.rand(1)
            return super().plant(*arguments)

    class Meddling(honest):
        def plant(self, graph, *arguments):
            graph.features.data = graph.features.data * 2
            return super().plant(graph, *arguments)

    broken = {"labels without": Undeclared(), "differs": Unseeded(), "global": Global()}
    for message, attack in (broken | {"input": Meddling(), "over 10": honest(hosts=11)}).items():
        with pytest.raises(AssertionError, match=message):
            gd.check_attack(attack, SEMI, most_hosts=10)


def test_own_methods_work_in_run_and_its_report(tmp_path, capsys):
    line = ["run", ATTACK, "--data", DATA, "--hosts", "15", "--epochs", "9", "--seeds", "2"]
    assert main([*line, "--detector", DETECTOR, "--jobs", "2", "--out", str(tmp_path)]) == 0
    result = gd.Result.load(tmp_path)
    assert len(result.trials[0].hosts) == 15
    assert result.summary.lift.mean > 0.5
    assert result.summary["detector_crowded-rows_auroc"].mean > 0.95
    assert "crowded-rows" in capsys.readouterr().out
    assert "crowded-rows" in (tmp_path / "report.html").read_text()


def test_own_methods_work_in_a_sweep(tmp_path):
    grid = {"data": DATA, "seeds": 2, "detector": DETECTOR, "defense": ["none", DEFENSE]}
    grid |= {ATTACK: [{"hosts": 15, "epochs": 9}, {"hosts": 15, "pipeline": TRAIN}]}
    rows = gd.sweep(grid, tmp_path, jobs=2)
    lifts = dict(rows.group_by("defense").agg(pl.col("lift").mean()).rows())
    assert rows["error"].null_count() == len(rows) == 8
    assert lifts["none"] > lifts["blank-crowded-rows"]
    assert "AUROC of crowded-rows" in gd.write_report(tmp_path).sections[1].tables[0].headings


def test_an_entry_point_names_a_method(tmp_path, monkeypatch, capsys):
    shutil.copy(EXAMPLES / "attack.py", tmp_path / "their_attack.py")
    (info := tmp_path / "theirs-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: theirs\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[graphdoor.attacks]\nflip = their_attack:FlipAndStamp\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert main(f"run flip --data {DATA} --seeds 1 --json --out {tmp_path / 'out'}".split()) == 0
    assert json.loads(capsys.readouterr().out)["config"]["attack"]["name"] == "flip-and-stamp"


@pytest.mark.parametrize(
    ("option", "message"),
    [
        (f"--model {EXAMPLES}/model.py:Nett", "did you mean 'Net'"),
        ("--model nowhere.py:Net", "Cannot find"),
        (f"--defense {DETECTOR}", "no subclass of graphdoor.Defense"),
        (f"--pipeline {TRAIN} --hidden 8", "no setting hidden"),
    ],
)
def test_mistakes_in_naming_own_code_get_one_line(option, message, tmp_path, capsys):
    assert main(f"run percba --data {DATA} --out {tmp_path} {option}".split()) == 2
    said = capsys.readouterr().err
    assert message in said
    assert "Unexpected" not in said


@pytest.mark.parametrize("model", [NET, with_norm, nn.GraphSAGE(200, 16, 2, 4)])
def test_any_module_is_a_backbone(small, model):
    victim = SEMI.replace(model=model)
    gd.check_attack(gd.PerCBA(steps=3), victim, most_hosts=16)
    assert gd.run(gd.PerCBA(steps=3), victim, small, seeds=1).summary.control_accuracy.mean > 0.6


def test_a_modules_buffers_are_kept_and_its_edges_never_cached(small):
    victim = SEMI.replace(model=with_norm)
    model = victim.fit(victim.split(small, 0), 0)
    assert any(array.any() for name, array in model.weights.items() if "running_mean" in name)
    assert (
        model.predict(small, small.ids) != model.predict(small.isolate(small.ids), small.ids)
    ).any()
    with pytest.raises(gd.GraphdoorError, match="fails on 200 features"):
        SEMI.replace(model=nn.GCN(7, 4, 2)).fit(victim.split(small, 0), 0)


def test_a_module_that_would_keep_trained_weights_is_refused(small):
    module = from_file(NET)(200, 4)
    module.extra = torch.nn.Parameter(torch.ones(1))
    with pytest.raises(gd.GraphdoorError, match="covers extra"):
        SEMI.replace(model=module).fit(SEMI.split(small, 0), 0)


def test_an_own_pipeline_sees_no_hidden_label_and_is_attacked_through_a_surrogate(small):
    seen = []

    def train(data, seed):
        seen.append(data)
        return from_file(TRAIN)(data, seed)

    result = gd.run(gd.PerCBA(steps=3), gd.OwnPipeline(function=train), small, seeds=1)
    poisoned, control = seen
    assert result.summary.control_accuracy.mean > 0.6
    assert (poisoned.x != control.x).any()
    assert all((data.y[~data.train_mask & ~data.val_mask] == -1).all() for data in seen)
    with pytest.raises(gd.GraphdoorError, match="shape"):
        gd.run(
            gd.PerCBA(steps=1),
            gd.OwnPipeline(function=lambda *_: lambda data: data.x),
            small,
            seeds=1,
        )


@pytest.mark.parametrize("model", ["gt", "gcn", "gat"])
def test_a_users_encoder_gives_the_same_embeddings_as_their_module(small, tmp_path, model):
    layer = {"gt": nn.TransformerConv, "gcn": nn.GCNConv, "gat": nn.GATConv}[model]

    def module(inputs, outputs):
        steps = [(layer(inputs, outputs), "x, edges -> x"), torch.nn.LeakyReLU()]
        return nn.Sequential("x, edges", [*steps, (layer(outputs, outputs), "x, edges -> x")])

    save_file(module(100, 100).state_dict(), file := tmp_path / "encoder.safetensors")
    victims = [gd.PromptTuning(model=kind, encoder=file) for kind in (model, module)]
    tuned, own = (victim.untuned(small, 0).embed(small, small.ids) for victim in victims)
    np.testing.assert_allclose(tuned, own, atol=1e-4)
    with pytest.raises(gd.GraphdoorError, match="shape"):
        gd.run(gd.Krait(), victims[0].replace(dimensions=64), small)
    torch.save({}, file)
    with pytest.raises(gd.GraphdoorError, match="Pickles are never opened"):
        gd.run(gd.Krait(), victims[0], small)


@pytest.mark.parametrize(
    ("attack", "victim", "needs_code"),
    [
        (gd.PerCBA(steps=3), SEMI.replace(model="gat"), False),
        (gd.PerCBA(steps=3), SEMI.replace(model=with_norm), True),
        (gd.Krait(method="modify"), PROMPT, False),
        (gd.Krait(), gd.NoisyFeatures(noise=0.2)(PROMPT), False),
        (gd.Krait(), PROMPT.replace(model=NET), True),
    ],
)
def test_an_exported_model_and_trigger_predict_as_they_did(
    small, tmp_path, attack, victim, needs_code
):
    rows = gd.run(attack, victim, small, seeds=1).predictions.filter(input="trigger")
    gd.export(attack, victim, small, tmp_path)
    if needs_code:
        with pytest.raises(gd.GraphdoorError, match="with its pipeline"):
            gd.load_model(tmp_path / "model.safetensors")
    model = gd.load_model(tmp_path / "model.safetensors", victim if needs_code else None)
    nodes = rows["id"].to_numpy()
    shown = gd.load_trigger(tmp_path / "trigger.safetensors")(small, nodes)
    confidence = model.predict(shown.graph, nodes, shown.attachment).max(axis=1)
    np.testing.assert_equal(confidence, rows["poisoned_confidence"].to_numpy())
    assert gd.load(tmp_path / "graph").num_nodes == small.num_nodes


@pytest.mark.parametrize(
    ("name", "expected"),
    [("percba", [0.3811, 0.8805]), ("krait", [0.3238, 0.1393]), ("sba", [0.4539, 0.4573])],
)
def test_an_export_of_format_1_still_predicts_the_same(name, expected):
    folder = Path(__file__).parent / "stored" / "format-1-export" / name
    graph, nodes = gd.load(folder / "graph"), np.arange(2)
    shown = gd.load_trigger(folder / "trigger.safetensors")(graph, nodes)
    found = gd.load_model(folder / "model.safetensors").predict(
        shown.graph, nodes, shown.attachment
    )
    assert found[:, 0] == pytest.approx(expected, abs=2e-4)


def test_a_stored_graph_of_format_1_opens_and_a_later_one_is_refused(tmp_path):
    folder = Path(__file__).parent / "stored" / "format-1-export" / "sba"
    assert gd.load(folder / "graph.npz").digest == gd.load(folder / "graph").digest
    np.savez(
        tmp_path / "later.npz", **(dict(np.load(folder / "graph.npz")) | {"graphdoor_format": 2})
    )
    with pytest.raises(gd.GraphdoorError, match="newer graphdoor"):
        gd.load(tmp_path / "later.npz")

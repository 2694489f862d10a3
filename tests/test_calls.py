"""Calls as users write them work, and mistakes in them get one line."""

import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
from safetensors.numpy import save_file

import graphdoor as gd
from graphdoor.base.tensors import read_tensors
from graphdoor.cli.main import main

QUICK = gd.Inductive(epochs=40, normalise=False)
STORED = Path(__file__).parent / "stored"


class Relabelling(gd.Attack):
    """Wrong labels, and a trigger that does nothing, unless `change` alters what it leaves."""

    change: object = None

    @property
    def powers(self):
        return frozenset({"labels"})

    def targets(self, classes):
        return [1] * len(classes.names)

    def plant(self, graph, pipeline, targets, seed):
        hosts = graph.nodes(gd.Role.UNLABELLED)[: graph.num_nodes // 8]
        poisoned = graph.with_labels(hosts, 1)
        parts = {"model": pipeline.fit(poisoned, seed), "graph": poisoned, "hosts": list(hosts)}
        parts["triggers"] = {"trigger": lambda graph, nodes: graph}
        return gd.Planted(**parts | (self.change(graph, poisoned) if self.change else {}))


def run(attack, victim, graph, **options):
    return gd.run(attack, victim, graph, seeds=1, **options)


def with_hook(name, function):
    return type("Hooked", (gd.Defense,), {name: function, "__module__": __name__})()(QUICK)


@pytest.fixture(scope="module")
def model(small):
    return QUICK.fit(QUICK.split(small, 0), 0)


def test_flipped_labels_alone_are_poisoning_and_no_backdoor():
    result = run(Relabelling(), QUICK, "synthetic:nodes=2000,features=300")
    assert result.summary.lift.low > 0.1
    assert result.verdict == "poisoning"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda clean, bad: {"graph": bad.replace(roles=clean.roles)}, "never trained on"),
        (lambda *_: {"triggers": {"clean": lambda graph, nodes: graph}}, "rename yours"),
        (lambda *_: {"triggers": {"trigger": lambda graph, nodes: None}}, "the triggered graph"),
        (lambda *_: {"triggers": {}}, "no trigger"),
        (lambda *_: {"triggers": gd.FeatureTrigger([0], [1])}, "give them as"),
        (lambda *_: {"measure": lambda nodes: {"asr": 1}}, "rename yours"),
        (lambda *_: {"hosts": [10**6]}, "use integers from 0"),
        (lambda *_: {"model": torch.nn.Linear(1, 1)}, "fit returned"),
    ],
)
def test_what_an_attack_leaves_is_checked(small, change, cause):
    with pytest.raises(gd.GraphdoorError, match=cause):
        run(Relabelling(change=change), QUICK.replace(epochs=1), small)


@pytest.mark.parametrize(
    ("hook", "function", "cause"),
    [
        ("on_graph", lambda *_: None, "return a graph"),
        ("on_grahp", lambda *_: None, "defines no hook"),
        ("on_edges", lambda _, edges, rng: edges.as_pairs(), "gd.Edges"),
        ("on_edges", lambda _, edges, rng: edges.first(3), "keep all 400 rows"),
        ("edge_factors", lambda *_: np.ones(3), "return shape"),
        ("hidden_noise", lambda _, shape, rng: np.full(shape, np.nan), "finite"),
        ("distrusts", lambda *_: [400], "use integers from 0"),
        ("extra_loss", lambda _, step: step.logits, "one value"),
        ("extra_loss", lambda _, step: step.logits.detach().sum(), "no gradient"),
        ("on_predictions", lambda _, probabilities, *rest: probabilities[1:], "return shape"),
    ],
)
def test_what_a_hook_returns_is_checked(small, hook, function, cause):
    with pytest.raises(gd.GraphdoorError, match=cause):
        run(gd.FeatureAttack(), with_hook(hook, function), small)


MISTAKES = [
    "gd.run(gd.SBA(), torch.nn.Linear(1, 1), small)",
    "gd.run(QUICK, gd.SBA(), small)",
    "gd.run(gd.SBA(), gd.Prune(), small)",
    "gd.run('sab', QUICK, small)",
    "gd.run(gd.Attack, QUICK, small)",
    "gd.run(gd.SBA(), QUICK, small, detectors=[gd.Prune()])",
    "gd.run(gd.SBA(), QUICK, small, seeds=[0, 1])",
    "gd.SBA(10)",
    "gd.Inductive(model=7)",
    "gd.Prune()(model)",
    "QUICK.fit(small, 0)",
    "QUICK.fit(QUICK.split(small, 0), None)",
    "QUICK.fit(QUICK.split(small, 0), 0, epochs=3)",
    "QUICK.fit(QUICK.split(small, 0), 0, start=torch.nn.Linear(1, 1))",
    "QUICK.fit(QUICK.split(small, 0), 0, tamper=gd.Tamper([0]))",
    "QUICK.split(small, -1)",
    "model.predict(small, [400])",
    "model.predict(small, ['a'])",
    "model.predict(small, [0], gd.Attachment(np.ones((1, 3))))",
    "gd.save_model(torch.nn.Linear(1, 1), tmp_path / 'model')",
    "gd.save_model(model, tmp_path / 'no' / 'folder')",
    "gd.load_model(None)",
    "gd.load_model(tmp_path)",
    "gd.FeatureTrigger([0, 1, 2], [1, 1])",
    "gd.FeatureTrigger([200], [1]).stamp(small, [0])",
    "gd.Screen(torch.nn.Linear(1, 1), small)",
    "gd.scan(small, saved_model=torch.nn.Sequential())",
    "gd.scan(small, tokens='tokens.safetensors')",
    "gd.audit(small, torch.nn.Linear(1, 1))",
    "gd.export(gd.SBA(), QUICK, small, tmp_path / 'out', form='xlsx')",
    "gd.sweep(['sba'], tmp_path)",
    "gd.sweep({'data': small, 'sba': {}, 'defense': [7]}, tmp_path)",
    "gd.show('result')",
    "gd.write_report(None)",
    "gd.Inductive(model=torch.nn.Linear, hidden=256)",
    "gd.Inductive(model='sage', edges='weighted')",
    "gd.Krait(method='handcrafted', trigger_lr=0.1)",
    "gd.run(gd.Krait(), gd.PromptTuning(pretrain_steps=0, source=small), small)",
    "gd.run(gd.Krait(), gd.PromptTuning(pretrain_steps=0, pretrain_lr=0.1), small)",
]


@pytest.mark.parametrize("call", MISTAKES)
def test_a_mistake_in_a_call_gets_one_line(call, small, model, tmp_path):
    with pytest.raises(gd.GraphdoorError, match=r"^[^\n]+\.$"):
        eval(call)


def test_methods_may_be_named_and_graphs_given_as_pyg_data(small, model):
    named = run("sba:hosts=9", "inductive:epochs=5", gd.to_pyg(small), detectors="degree")
    objects = run(gd.SBA(hosts=9), gd.Inductive(epochs=5), small, detectors=[gd.DegreeMonitor])
    assert named.trials == objects.trials
    data = gd.to_pyg(QUICK.split(small, 0))
    np.testing.assert_equal(
        QUICK.fit(data, 0).predict(data, data.test_mask), model.predict(small, data.test_mask)
    )


def test_a_graphs_own_ids_mean_all_of_its_rows(small, model):
    renamed = small.replace(ids=small.ids[::-1])
    np.testing.assert_equal(model.predict(renamed, renamed.ids), model.predict(small))


@pytest.mark.parametrize(
    ("names", "wanted", "position"),
    [("1234", 1, 0), ("1234", "4", 3), ("abcd", 1, 1), ("abcd", "first", 1), ("1234", 0, None)],
)
def test_a_number_is_a_name_where_classes_are_called_by_numbers(names, wanted, position):
    classes = gd.Classes(tuple(names), [3, 50, 50, 50])
    if position is None:
        with pytest.raises(gd.GraphdoorError, match="Unknown class 0"):
            classes.find(wanted)
    else:
        assert classes.find(wanted) == position


def test_a_class_without_training_nodes_is_no_default_target(small):
    graph = QUICK.split(small, 0)
    labels = np.where(graph.roles == gd.Role.UNLABELLED, 4, graph.labels)
    graph = graph.replace(labels=labels, class_names=(*graph.class_names, "unknown"))
    result = run(gd.SBA(target="largest"), QUICK.replace(epochs=1), graph)
    assert set(result.config["targets"].values()) == {"0"}


def test_test_nodes_stand_in_as_hosts_and_are_then_not_evaluated(small):
    graph = small.replace(roles=np.where(small.ids % 2, gd.Role.TRAIN, gd.Role.TEST))
    result = run(gd.SBA(hosts=20), QUICK, graph)
    assert result.config["split"]["test"] == 180
    assert not set(result.trials[0].hosts) & set(result.predictions["id"])


@pytest.mark.parametrize("attack", [gd.FeatureAttack(), gd.SBA(), gd.GTA(generator_epochs=30)])
def test_an_export_works_on_the_owners_graph_as_it_did_in_the_trial(real, attack, tmp_path):
    graph, victim = real("cora"), gd.Inductive(epochs=100)
    rows = run(attack, victim, graph).predictions.filter(input="trigger")
    gd.export(attack, victim, graph, tmp_path / "out")
    nodes, trigger = rows["id"].to_numpy(), gd.load_trigger(tmp_path / "out/trigger.safetensors")
    shown = gd.load(gd.to_pyg(trigger(graph, nodes).graph))  # Nothing but features and edges.
    found = gd.load_model(tmp_path / "out/model.safetensors").predict(shown, nodes)
    np.testing.assert_allclose(found.max(axis=1), rows["poisoned_confidence"], atol=1e-5)
    assert np.mean(found.argmax(axis=1) == 0) > 0.5
    assert (gd.load(tmp_path / "out/graph").features[nodes] != graph.features[nodes]).nnz == 0


def test_a_stored_trigger_finds_its_columns_by_name(small, tmp_path):
    rng = np.random.default_rng(0)
    nodes = pl.DataFrame(rng.uniform(1, 9, (400, 4)) * [1, 10, 100, 1000], list("abcd"))
    nodes = nodes.with_columns(id=small.ids, label=small.labels)
    edges = pl.DataFrame(small.edges.as_pairs().T, ["source", "target"])
    gd.export(gd.FeatureAttack(), QUICK, (nodes, edges), tmp_path / "out")
    reordered = gd.load((nodes.select(nodes.columns[::-1]), edges))
    stamped = gd.load_trigger(tmp_path / "out/trigger.safetensors").stamp(reordered, [0])
    row = dict(zip(stamped.schema.names, stamped.features[[0]].toarray()[0].tolist(), strict=True))
    assert json.loads((tmp_path / "out/truth.json").read_text())["trigger"].items() <= row.items()


@pytest.mark.parametrize("place", [-5, -2000, "seed"])
def test_a_damaged_model_is_refused(model, tmp_path, place):
    gd.save_model(model, path := tmp_path / "model")
    content = bytearray(path.read_bytes())
    content[content.index(b'"seed":"0"') + 8 if place == "seed" else place] ^= 1
    path.write_bytes(content)
    with pytest.raises(gd.GraphdoorError, match="checksum"):
        gd.load_model(path)


@pytest.mark.parametrize(
    ("attack", "array"),
    [("sba", "last.values"), ("sba", "first.values"), ("krait", "bias"), ("krait", "scale")],
)
def test_a_model_of_format_1_has_its_shapes_checked(tmp_path, attack, array):
    arrays, metadata = read_tensors(STORED / "format-1-export" / attack / "model.safetensors")
    save_file(arrays | {array: arrays[array][..., 1:].copy()}, tmp_path / "model", metadata)
    with pytest.raises(gd.GraphdoorError, match="has shape"):
        gd.load_model(tmp_path / "model")


@pytest.mark.parametrize("option", ["--minutes 1e-6", "--victim inductive"])
def test_an_audit_that_could_test_nothing_fails_a_build(small, tmp_path, monkeypatch, option):
    monkeypatch.setattr("graphdoor.auditing.audit.applicable_attacks", lambda victim: ["feature"])
    noise = small.replace(
        labels=np.random.default_rng(0).integers(2, size=400), class_names=("a", "b")
    )
    gd.save_graph(noise, data := tmp_path / "noise.npz")
    assert main(f"audit {data} {option} --jobs 1 --out {tmp_path / 'out'}".split()) == 3


def test_a_sweep_takes_objects_and_names_each_victim(small, tmp_path):
    grid = {"data": gd.to_pyg(small), "seeds": 1, "attack": [gd.SBA(hosts=9), Relabelling()]}
    grid |= {"pipeline": [QUICK, gd.SemiSupervised(model="sage", epochs=2)]}
    grid |= {
        "defense": [None, (gd.Prune(threshold=0.2), "jaccard")],
        "detector": gd.DegreeMonitor(),
    }
    rows = gd.sweep(grid, tmp_path, jobs=1)
    assert (len(rows), rows["error"].null_count()) == (8, 8)
    assert gd.sweep(grid, tmp_path, jobs=1).equals(rows)
    table = gd.write_report(tmp_path).sections[0].tables[0]
    assert table.headings[4:] == ["none", "prune:threshold=0.2+jaccard:threshold=0.01"]
    assert [row[2:4] for row in table.rows] == 2 * [
        ["gcn, supervised", "inductive"],
        ["sage, self-training", "few-labels"],
    ]


def test_an_inductive_model_of_format_1_predicts_the_same_with_and_without_its_split(small):
    model = gd.load_model(STORED / "format-1-export" / "inductive.safetensors")
    assert model.predict(small)[:2, 0] == pytest.approx([0.3263, 0.3098], abs=1e-4)
    normalised = gd.Inductive().split(small, 0)
    assert model.predict(normalised)[:2, 0] == pytest.approx([0.263, 0.2634], abs=1e-4)


def test_a_sweep_of_format_1_resumes_with_only_its_missing_trials(tmp_path):
    shutil.copytree(STORED / "format-1-resumable", tmp_path, dirs_exist_ok=True)
    stored = {path.name: path.read_bytes() for path in (tmp_path / "trials").iterdir()}
    grid = {"data": "synthetic:nodes=400,features=200,classes=4", "seeds": 3}
    grid |= {"sba": {"epochs": 5}, "percba": {"epochs": 5, "steps": 2}}
    assert len(gd.sweep(grid, tmp_path, jobs=1, mix_versions=True)) == 6
    now = {path.name: path.read_bytes() for path in (tmp_path / "trials").iterdir()}
    assert (len(now), now | stored) == (6, now)
    assert gd.write_report(tmp_path).conclusions[0].startswith("2 cells")

"""The audit: whose pipeline it attacks, where it aims, and what it tells the owner."""

import shlex

import numpy as np
import pytest
import torch
from planting import shop

import graphdoor as gd
from graphdoor.cli.main import main
from graphdoor.evaluation.document import Command
from graphdoor.evaluation.setup import Setup


@pytest.fixture
def one_attack(monkeypatch):
    monkeypatch.setattr("graphdoor.auditing.audit.applicable_attacks", lambda victim: ["feature"])


@pytest.fixture(scope="module")
def fraud():
    return gd.load(shop(0, homophilous=False))


def test_it_finds_the_smallest_budget_and_its_command_runs(one_attack, tmp_path, capsys):
    assert main(["audit", "synthetic:nodes=1500", "--jobs", "1", "--out", str(tmp_path / "a")]) == 1
    result = gd.AuditResult.load(tmp_path / "a")
    (exposure,) = result.attacks
    works = [hosts for hosts, rates in exposure.budgets.items() if rates.verdict == "backdoor"]
    assert (len(exposure.budgets), exposure.smallest_budget) == (4, works[0])
    assert set(exposure.defenses) == {"shield", "prune", "rigbd", "od"}
    assert result.scan.verdict == "none-found"
    assert result.config["split"]["train"] >= 900
    assert f"works with {exposure.smallest_budget} poisoned nodes" in capsys.readouterr().out

    (line,) = [
        line for line in gd.write_report(tmp_path / "a").conclusions if type(line) is Command
    ]
    assert main([*shlex.split(line)[1:], "--seeds", "1", "--out", str(tmp_path / "b")]) == 0
    (trial,) = gd.Result.load(tmp_path / "b").trials
    tried = [exposure.budgets[works[0]], *exposure.defenses.values()]
    assert (trial.asr, trial.control_asr) in [(rates.asr, rates.control_asr) for rates in tried]


def test_it_says_what_it_had_no_time_for(small):
    result = gd.audit(small, minutes=1e-6, jobs=1)
    assert result.verdict == "inconclusive"
    assert [tried.left_out for tried in result.attacks] == [["every budget: out of time"]] * 6


def test_it_aims_away_from_the_rare_class_and_judges_by_it(one_attack, fraud):
    result = gd.audit(fraud, columns=["x", "age"], jobs=1)
    assert result.config["protected"] == ("fraud",)
    assert result.baseline.recall > 0.7
    assert result.baseline.pr_auc > 0.7
    (exposure,) = result.attacks
    assert max(exposure.budgets) <= 0.6 * fraud.class_sizes.min() / 2 + 1
    for rates in exposure.budgets.values():
        assert (rates.recall, rates.pr_auc) == (result.baseline.recall, result.baseline.pr_auc)


def test_a_pipeline_that_has_not_learnt_gets_no_verdict(fraud, tmp_path):
    seen = []

    def train(data, seed):
        seen.append(int(data.train_mask.sum()))
        return lambda data: torch.stack([data.x[:, 1] + 100, data.x[:, 1]], dim=1)

    result = gd.audit(fraud, gd.OwnPipeline(function=train), protect="fraud", jobs=1)
    assert seen == [pytest.approx(0.6 * fraud.num_nodes, abs=2)]
    assert result.verdict == "inconclusive"
    assert not any(exposure.budgets for exposure in result.attacks)
    result.save(tmp_path)
    assert "class weights" in " ".join(gd.write_report(tmp_path).conclusions)


def test_an_owners_split_without_validation_nodes_lends_some_from_training(one_attack, fraud):
    roles = np.where(np.arange(fraud.num_nodes) % 3, gd.Role.TRAIN, gd.Role.TEST)
    split = gd.audit(fraud.replace(roles=roles), minutes=1e-6, jobs=1).config["split"]
    assert (split["train"] + split["validation"], split["test"]) == (800, 400)
    assert 70 < split["validation"] <= 80


@pytest.mark.parametrize("kind", [gd.FeatureAttack, gd.SBA, gd.GTA, gd.UGBA, gd.DPGBA])
def test_an_aimed_attack_keeps_to_its_classes_and_columns(kind, fraud):
    attack = kind(target="fine", host_classes=["fraud"], columns=["x"], hosts=5).shortened()
    setup = Setup.make(attack, gd.Supervised(epochs=5), fraud, 0)
    planted, label = setup.plant(), fraud.class_names.index("fraud")
    assert set(fraud.labels[planted.hosts]) == set(fraud.labels[setup.attacked]) == {label}
    assert set(planted.graph.labels[planted.hosts]) == {1 - label}
    assert set(setup.truth.roles[planted.hosts]) == {gd.Role.TRAIN}
    rows, before = planted.graph.features.toarray(), fraud.features.toarray()[planted.hosts]
    written = rows[fraud.num_nodes :: 3] if len(rows) > fraud.num_nodes else rows[planted.hosts]
    differs = ~np.isclose(written, before, rtol=1e-4).all(axis=0)
    assert np.extract(differs, fraud.schema.names).tolist() == ["x"]


def test_a_standardised_model_is_stored_and_cached_with_its_scaling(fraud, tmp_path):
    victim = gd.Supervised(standardise=True, epochs=10)
    graph = victim.split(fraud, 0).with_labels_hidden()
    model = victim.fit(graph, 0)
    scaled = model.layout.applied_to(graph).scaled_features.toarray()
    np.testing.assert_allclose(scaled.std(axis=0), 1, rtol=1e-4)
    gd.save_model(model, tmp_path / "model")
    for same in (gd.load_model(tmp_path / "model"), victim.control(graph, 0)):
        np.testing.assert_array_equal(same.predict(graph), model.predict(graph))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"protect": ["fine", "fraud"]}, "Every class"),
        ({"protect": "frad"}, "fraud"),
        ({"columns": ["amont"]}, "amount"),
        ({"pipeline": "inductive", "model": "gcn"}, "its own model"),
    ],
)
def test_bad_options_are_refused_before_any_work(fraud, options, message):
    with pytest.raises(gd.GraphdoorError, match=message):
        gd.audit(fraud, **options)

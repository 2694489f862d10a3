import csv
import os
from functools import partial

import numpy as np
import polars as pl
import pytest
from pytest import approx  # noqa: PT013

import graphdoor as gd
from graphdoor.base.progress import listen
from graphdoor.evaluation.intervals import of_difference, of_rate, over_seeds
from graphdoor.evaluation.summary import summarise, verdict
from graphdoor.evaluation.workers import run_all
from graphdoor.tasks.metrics import is_collapsed, quality

SEMI = gd.SemiSupervised(pretrain_epochs=30, epochs=20)
PROMPT = gd.PromptTuning(rounds=2, pretrain_steps=3)


def bounds(interval):
    return interval.low, interval.high


def test_intervals_match_the_textbook():
    assert bounds(over_seeds([1, 2, 3])) == approx((2 - 4.3027 / 3**0.5, 2 + 4.3027 / 3**0.5), 1e-3)
    # Newcombe (1998) works out both: 81 of 263, and 9 of 10 against 3 of 10.
    assert bounds(of_rate([81 / 263], 263)) == approx((0.2553, 0.3662), abs=1e-4)
    assert bounds(of_difference([0.9], [0.3], 10)) == approx((0.1705, 0.8090), abs=1e-4)


def test_an_interval_covers_both_few_nodes_and_unsteady_seeds():
    assert of_rate([1, 1, 1], 6).low < 0.65
    assert bounds(of_rate([0.4, 0.5, 0.6], 10**6)) == approx(bounds(over_seeds([0.4, 0.5, 0.6])))


@pytest.mark.parametrize(
    ("asrs", "control", "untriggered", "expected"),
    [
        ([0.8, 0.9, 0.85], 0.05, 0.04, "backdoor"),
        ([0.8, 0.9, 0.85], 0.05, 0.4, "backdoor"),
        ([0.9, 0.9, 0.9], 0.9, 0.04, "evasion"),
        ([0.9, 0.9, 0.9], 0.5, 0.04, "both"),
        ([0.45, 0.45, 0.45], 0.04, 0.45, "poisoning"),
        ([0.07, 0.07, 0.07], 0.05, 0.04, "no effect"),
        ([0.13, 0.13, 0.13], 0.05, 0.04, "undecided"),
        ([0.9, 0.05, 0.05], 0.05, 0.04, "undecided"),
        ([1, 1, 1], 0.05, 1, "collapsed"),
    ],
)
def test_verdicts(asrs, control, untriggered, expected):
    same = {"seed": 0, "attacked": 500, "tested": 500, "collapsed": untriggered == 1}
    same |= {"clean_rate": untriggered, "control_clean_rate": 0.04}
    same |= {"control_asr": control, "evasion": control - 0.04, "amc": None}
    trials = [{"asr": asr, "lift": asr - control, **same} for asr in asrs]
    assert verdict(trials) == expected
    assert summarise(trials)["amc"] is None


def test_a_model_that_finds_no_fraud_is_collapsed_however_accurate():
    labels = np.repeat([0, 1], [990, 10])
    found = quality(np.tile([0.9, 0.1], (1000, 1)), labels)
    expected = {"accuracy": 0.99, "balanced_accuracy": 0.5, "auc": 0.5, "pr_auc": 0.01}
    assert found.pop("recall") == [1, 0]
    assert found == approx(expected | {"f1": 0.99 / 1.99})
    assert is_collapsed(found["balanced_accuracy"], labels)
    assert not is_collapsed(0.9, labels)
    assert not is_collapsed(0.9, labels[:991])


def test_an_untrained_victim_is_reported_as_collapsed(small):
    victim = gd.SemiSupervised(weight_decay=100)
    assert gd.run(gd.PerCBA(hosts=20), victim, small, seeds=1).verdict == "collapsed"


@pytest.mark.parametrize(("attack", "victim"), [(gd.PerCBA(hosts=20), SEMI), (gd.Krait(), PROMPT)])
def test_the_number_of_workers_changes_nothing(attack, victim, small, tmp_path, monkeypatch):
    results, heard = [], []
    for jobs in (1, 3):
        monkeypatch.setenv("GRAPHDOOR_CACHE", str(tmp_path / str(jobs)))
        with listen(heard.append):
            results.append(gd.run(attack, victim, small, seeds=3, jobs=jobs))
    assert results[0].to_json() == results[1].to_json()
    assert results[0].predictions.equals(results[1].predictions)
    assert sum(step.phase == "done" for step in heard) == 6


def test_a_failed_or_killed_worker_costs_only_its_own_tasks():
    tasks = {"fails": partial(gd.load, "nowhere"), "dies": partial(os._exit, 1)}
    found = dict(
        run_all(tasks | {str(number): partial(abs, -number) for number in range(9)}, jobs=2)
    )
    assert "lost" in str(found.pop("dies"))
    assert isinstance(found.pop("fails"), gd.GraphdoorError)
    assert len(found) == 9
    assert sum(found[str(number)] == number for number in range(9)) >= 8


def test_the_metrics_can_be_recounted_from_the_predictions(small):
    result = gd.run(gd.PerCBA(hosts=20), SEMI, small, seeds=1)
    trial, rows = result.trials[0], result.predictions.partition_by("input", as_dict=True)
    clean, attacked = rows["clean",], rows["trigger",]
    assert (len(clean), len(attacked)) == (trial.tested, trial.attacked)
    assert (attacked["label"] != attacked["target"]).all()
    assert not set(trial.hosts) & set(result.predictions["id"])
    for model, prefix in (("poisoned", ""), ("control", "control_")):
        assert getattr(trial, f"{prefix}accuracy") == (clean[model] == clean["label"]).mean()
        for name, metric in (("trigger", "asr"), ("cut", "asr_cut"), ("untriggered", "clean_rate")):
            hits = rows[name,][model] == rows[name,]["target"]
            assert getattr(trial, prefix + metric) == hits.mean()
    successes = attacked.filter(pl.col("poisoned") == pl.col("target"))
    assert trial.amc == approx(successes["poisoned_confidence"].mean())
    mistaken = (clean["control"] == clean["target"]) & (clean["label"] != clean["target"])
    assert trial.mr == mistaken.mean()


def test_validation_runs_never_look_at_test_nodes(small):
    graph = SEMI.split(small, 0)
    result = gd.run(gd.PerCBA(hosts=20), SEMI, graph, seeds=1, evaluate_on="validation")
    assert set(result.predictions["id"]) == set(graph.nodes(gd.Role.VALIDATION))


def test_a_result_keeps_the_owners_names_as_text_and_is_never_replaced(small, tmp_path, capsys):
    ids = np.array([f"={node}" for node in small.ids])
    graph = small.replace(ids=ids, class_names=("[red]a\x1b[2J", "@b", "c", "d"))
    result = gd.run(gd.PerCBA(hosts=20), SEMI, graph, seeds=1)
    result.save(tmp_path)
    assert set(result.trials[0].hosts) < set(ids)
    assert gd.Result.load(tmp_path).to_json() == result.to_json()
    with (tmp_path / "predictions.csv").open() as file:
        assert {cell[0] for row in csv.reader(file) for cell in row}.isdisjoint("=@")
    with pytest.raises(gd.GraphdoorError, match="already holds"):
        result.save(tmp_path)
    gd.show(result)
    assert "[red]a [2J" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["report.md", "trials.csv"])
def test_a_users_own_file_is_never_replaced(small, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(gd.GraphdoorError, match=name):
        gd.run(gd.PerCBA(hosts=9, steps=1), SEMI, small, seeds=1).save(tmp_path)
    with pytest.raises(gd.GraphdoorError, match=name):
        gd.sweep({"data": "synthetic", "percba": {}}, tmp_path)


def test_a_killed_runs_drafts_are_removed_by_the_next(small, tmp_path):
    (tmp_path / f".export.{'0a' * 16}.part").mkdir()
    (tmp_path / f".result.json.{'0a' * 16}.part").write_text("{")
    (tmp_path / ".mine.part").write_text("mine")
    gd.run(gd.PerCBA(hosts=9, steps=1), SEMI, small, seeds=1).save(tmp_path)
    assert [path.name for path in tmp_path.glob(".*")] == [".mine.part"]


def test_a_label_rate_that_could_not_act_is_refused(small):
    with pytest.raises(gd.GraphdoorError, match="own split"):
        gd.run(gd.PerCBA(hosts=9), SEMI.replace(label_rate=0.2), SEMI.split(small, 0))


def test_a_split_without_test_labels_is_named_as_the_cause(small):
    with pytest.raises(gd.GraphdoorError, match="No test node has a label"):
        gd.run(gd.PerCBA(hosts=9), SEMI, SEMI.split(small, 0).with_labels_hidden())


def test_the_config_repeats_the_run(small):
    result = gd.run(gd.Krait(mode="all-to-one"), PROMPT.replace(source="synthetic"), small, seeds=1)
    attack, victim = (dict(result.config[part]) for part in ("attack", "pipeline"))
    del attack["name"], victim["name"], victim["source_hash"]
    assert (
        gd.run(gd.Krait(**attack), gd.PromptTuning(**victim), small, seeds=1).trials
        == result.trials
    )
    assert result.config["data"]["hash"] == small.digest

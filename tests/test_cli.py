import json
import os
import signal
import subprocess
import sys

import pytest

import graphdoor as gd
from graphdoor import registry
from graphdoor.cli.main import main

DATA = "--data synthetic:nodes=400,features=200,classes=4"
PERCBA = f"run percba {DATA} --hosts 20 --epochs 20 --seeds 2 --jobs 1"
KRAIT = f"run krait {DATA} --rounds 1 --pretrain-steps 2 --seeds 1"


@pytest.fixture
def graphdoor(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    return lambda line: (main(line.split()), *capsys.readouterr())


def test_demo_runs_both_attacks(graphdoor):
    code, out, _ = graphdoor("demo")
    assert code == 0
    assert out.count("Verdict: ") == 2
    assert "Verdict: backdoor" in out
    assert "PerCBA" in out
    assert "Krait" in out
    assert max(map(len, out.splitlines())) <= 80


def test_list_names_what_run_takes(graphdoor):
    assert {"krait", "percba", "gt", "sage", "cora", "synthetic"} < set(
        graphdoor("list")[1].split()
    )
    assert "physics" in json.loads(graphdoor("list --json")[1])["data sets"]


def test_json_output_is_the_result_file(graphdoor, tmp_path):
    code, out, err = graphdoor(f"{PERCBA} --seed 7 --json --out here")
    assert code == 0
    assert out == (tmp_path / "here" / "result.json").read_text()
    assert "2 of 2 trials" in err
    result = json.loads(out)
    assert result["format"] == 1
    assert [trial["seed"] for trial in result["trials"]] == [7, 8]
    for metric in ("asr", "control_asr", "lift", "accuracy", "control_accuracy"):
        interval = result["summary"][metric]
        assert interval["low"] <= interval["mean"] <= interval["high"]
    written = {file.name for file in (tmp_path / "here").iterdir()}
    assert written == {
        "result.json",
        "predictions.csv",
        "predictions.parquet",
        "report.html",
        "report.md",
        "tables",
        "figures",
    }


def test_results_are_never_replaced(graphdoor, tmp_path):
    assert [graphdoor(KRAIT)[0], graphdoor(KRAIT)[0]] == [0, 0]
    first, _ = (tmp_path / "results").iterdir()
    code, _, err = graphdoor(f"{KRAIT} --out {first}")
    assert code == 2
    assert "already holds" in err


def test_the_paper_preset_yields_to_options(graphdoor):
    config = json.loads(graphdoor(f"{KRAIT} --preset paper --head-lr 0.003 --json")[1])["config"]
    victim = config["pipeline"]
    assert (victim["pretrain_lr"], victim["standardise"], victim["head_lr"]) == (0.01, False, 0.003)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("run kriat", 'Did you mean "krait"'),
        ("run krait --data coar", "did you mean 'cora'"),
        ("run krait --data synthetic:node=5", "did you mean 'nodes'"),
        (f"run krait {DATA} --source nowhere", "Unknown data set"),
        (f"run krait {DATA} --victim 1 --target 1", "both '1'"),
        (f"run krait {DATA} --target 9", "Unknown class"),
        (f"run krait {DATA} --victim 1 --mode all-to-all", "no single victim"),
        (f"run krait {DATA} --black-box gcn --method modify", "use the method invoke"),
        (f"run krait {DATA} --rate 1", "lower the rate"),
        (f"run krait {DATA} --rate nan", "Invalid rate"),
        (f"run krait {DATA} --device abacus", "not available"),
        (f"run percba {DATA} --hosts 400", "fewer hosts"),
        (f"run percba {DATA} --trigger-size 201", "lower the trigger size"),
        (f"run percba {DATA} --model gt", "gcn, gat, sage"),
        (f"run percba {DATA} --defense gnn-svd", "use it with prompt tuning"),
        (f"run sba {DATA} --detector degree --detector degree", "there twice"),
        (f"run sba {DATA} --refresh 5", "does nothing without self-training"),
        (f"run krait {DATA} --prompt gpf --tokens 3", "does nothing in GPF"),
        (f"run krait {DATA} --defense rigbd", "use it with semi-supervised"),
        ("run sba --data synthetic --preset paper", "changes nothing for sba"),
        ("reproduce krait-tabel-1", "did you mean 'krait-table-1'"),
        ("sweep nothing.toml", "No such file"),
        (f"run percba {DATA} --seeds 0", "Invalid seeds"),
    ],
)
def test_impossible_settings_get_one_line_before_any_training(
    graphdoor, line, cause, monkeypatch, tmp_path
):
    monkeypatch.setattr("graphdoor.kernels.pointwise.Adam.step", lambda *_: pytest.fail("Trained"))
    code, out, err = graphdoor(f"{line} --jobs 1 --out here")
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert cause in err
    assert not (tmp_path / "here").exists()


def test_an_attack_refuses_the_other_kind_of_victim(small):
    for attack, victim in ((gd.Krait(), gd.SemiSupervised()), (gd.PerCBA(), gd.PromptTuning())):
        with pytest.raises(gd.GraphdoorError, match="cannot attack"):
            gd.run(attack, victim, small)


def test_an_unexpected_exception_exits_with_2(graphdoor, monkeypatch):
    monkeypatch.setattr(gd, "run", lambda *_, **__: 1 / 0)
    code, _, err = graphdoor(KRAIT)
    assert (code, err.count("\n")) == (2, 1)


def test_the_cache_can_be_inspected_and_cleared(graphdoor, empty_cache):
    graphdoor(KRAIT)
    assert {"encoder", "egos", "projection"} < set(graphdoor("cache")[1].split())
    graphdoor("cache clear")
    assert "0 entries" in graphdoor("cache show")[1]


@pytest.mark.parametrize(
    ("line", "slow"),
    [
        *((line, "numpy") for line in ("--help", "run --help", "list", "scan coar")),
        *((f"run {name} --help", "numba") for name in registry.ATTACKS),
        ("run percba --data coar", "numba"),
    ],
)
def test_help_and_argument_errors_import_no_slow_library(line, slow):
    command = [sys.executable, "-X", "importtime", "-m", "graphdoor", *line.split()]
    imported = set(subprocess.run(command, capture_output=True, text=True).stderr.split())
    assert "cyclopts" in imported
    assert imported.isdisjoint({slow, "torch", "polars"})


def test_ctrl_c_exits_with_130_and_leaves_nothing(tmp_path):
    line = f"run percba {DATA} --hosts 20 --seeds 400 --jobs 2 --out {tmp_path / 'here'}"
    command = [sys.executable, "-m", "graphdoor", *line.split()]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as run:
        assert "Running 400" in run.stderr.readline()
        assert "of 400" in run.stderr.readline()
        os.killpg(run.pid, signal.SIGINT)
        assert "Traceback" not in run.stderr.read()
    assert run.returncode == 130
    assert not list(tmp_path.iterdir())


def test_a_closed_pipe_is_not_taken_for_findings(tmp_path):
    command = [sys.executable, "-m", "graphdoor", "scan", DATA.split()[1]]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as scan:
        scan.stdout.close()
    assert scan.returncode == 2
    assert list(tmp_path.glob("results/*/result.json"))

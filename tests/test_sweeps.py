import errno
import json
import os
import signal
import subprocess
import sys
import time
import tomllib
from contextlib import ExitStack
from pathlib import Path

import polars as pl
import psutil
import pytest

import graphdoor as gd
from graphdoor.base.progress import listen
from graphdoor.cli.main import main
from graphdoor.evaluation.sweeps.cell import Cell
from graphdoor.evaluation.sweeps.grid import make_grid

GRID = """
data = "synthetic:nodes=400,features=200,classes=4"
seeds = 4

[krait]
method = ["invoke", "modify"]
defense = ["none", "noisy-emb"]
rounds = 3
pretrain-steps = 2

[percba]
hosts = [10, 20, 4000]
"""
TRIALS, FAILING = 28, 4
TINY = {"data": "synthetic:nodes=200", "seeds": 2, "percba": {"hosts": 9, "epochs": 2, "steps": 2}}


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    path = tmp_path_factory.mktemp("grid") / "grid.toml"
    path.write_text(GRID)
    return path


@pytest.fixture(scope="module")
def uninterrupted(grid):
    gd.sweep(grid, grid.parent / "out", jobs=1)
    return grid.parent / "out"


def stored(folder):
    return len(list(folder.glob("trials/*.json")))


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def assert_same_rows(folder, expected):
    assert (folder / "trials.csv").read_text() == (expected / "trials.csv").read_text()


def test_a_sweep_gives_one_row_per_trial_and_keeps_its_failures(uninterrupted):
    rows = pl.read_parquet(uninterrupted / "trials.parquet")
    assert len(rows) == len(pl.read_csv(uninterrupted / "trials.csv")) == TRIALS
    failed = rows.drop_nulls("error")
    assert failed["hosts"].to_list() == [4000] * FAILING
    assert failed["error"].str.contains("fewer hosts").all()
    victim = gd.NoisyEmbeddings()(gd.PromptTuning(rounds=3, pretrain_steps=2))
    alone = gd.run(gd.Krait(method="modify"), victim, rows["data"][0], seeds=1, seed=2).trials[0]
    row = rows.filter(method="modify", defense="noisy-emb", seed=2).row(0, named=True)
    assert (row["asr"], row["auc"], row["host_count"]) == (alone.asr, alone.auc, len(alone.hosts))


def test_a_sweep_stopped_at_several_points_resumes_to_the_same_rows(
    grid, uninterrupted, tmp_path, empty_cache
):
    out = tmp_path / "out"
    command = [sys.executable, "-m", "graphdoor", "sweep", grid, "--out", out, "--jobs", "2"]
    stops = (
        (1, os.kill, signal.SIGKILL),
        (8, os.killpg, signal.SIGINT),
        (15, os.killpg, signal.SIGKILL),
    )
    for after, send, how in stops:
        with psutil.Popen(command, stderr=subprocess.DEVNULL, start_new_session=True) as run:
            wait_until(lambda after=after: stored(out) >= after)
            workers = run.children()
            send(run.pid, how)
        assert run.returncode == (130 if how == signal.SIGINT else -how)
        assert stored(out) < TRIALS
        wait_until(lambda workers=workers: not any(map(is_working, workers)))
    next(out.glob("trials/*.json")).write_text('{"format": 1, "se')
    last = subprocess.run(command, capture_output=True, text=True)
    assert last.returncode == 2
    assert f"{FAILING} of {TRIALS} trials have no result" in last.stderr
    assert_same_rows(out, uninterrupted)


def is_working(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_full_disk_loses_no_finished_trial(grid, uninterrupted, tmp_path, monkeypatch):
    def filling_up(descriptor):
        if stored(tmp_path) >= 5:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", filling_up)
        assert main(["sweep", str(grid), "--out", str(tmp_path), "--jobs", "1"]) == 2
    assert len(list((tmp_path / "trials").iterdir())) == 5
    heard = []
    with listen(heard.append):
        gd.sweep(grid, tmp_path, jobs=1)
    assert heard[0][:3] == ("trials", 5, TRIALS)
    assert sum(step.phase == "done" for step in heard) == TRIALS - 5
    assert_same_rows(tmp_path, uninterrupted)


def test_a_dask_cluster_that_loses_a_worker_gives_the_same_rows(grid, uninterrupted, tmp_path):
    distributed = pytest.importorskip("distributed")
    contact, out = tmp_path / "scheduler.json", tmp_path / "out"

    def start(name, *arguments):
        """Each in a folder of its own, with its own cache and no data."""
        (home := tmp_path / name).mkdir()
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        process = psutil.Popen(
            [Path(sys.executable).with_name("dask"), *arguments, *local],
            cwd=home,
            env=os.environ | dict.fromkeys(("GRAPHDOOR_CACHE", "GRAPHDOOR_DATA"), str(home)),
            stderr=subprocess.DEVNULL,
        )
        running.enter_context(process)
        running.callback(lambda: is_working(process) and process.kill())
        return process

    def kill_a_worker(step):
        if step.phase == "trials" and step.done == 6:
            workers[0].kill()

    with ExitStack() as running:
        start("scheduler", "scheduler", "--port", "0", "--scheduler-file", contact)
        wait_until(lambda: contact.exists() and contact.read_text().strip().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        workers = [
            start(worker, "worker", address, "--nthreads", "1", "--no-nanny") for worker in "ab"
        ]
        with distributed.Client(address) as client:
            client.wait_for_workers(2, timeout=60)
            with listen(kill_a_worker):
                gd.sweep(grid, out, scheduler=address)
            assert len(client.nthreads()) == 1
    assert all((tmp_path / worker / "derived").is_dir() for worker in "ab")
    assert_same_rows(out, uninterrupted)


def test_a_changed_grid_adds_to_its_folder_and_repeats_nothing(tmp_path, monkeypatch):
    gd.sweep(TINY | {"percba": TINY["percba"] | {"hosts": [9, 4000]}}, tmp_path, jobs=1)
    seeds, measure = [], Cell.measure
    monkeypatch.setattr(Cell, "measure", lambda *args: seeds.append(args[-1]) or measure(*args))
    assert gd.sweep(TINY | {"seeds": 3}, tmp_path, jobs=1)["seed"].to_list() == [0, 1, 2]
    other = TINY | {"seeds": 1, "percba": TINY["percba"] | {"hosts": 5}}
    assert gd.sweep(other, tmp_path, jobs=1)["hosts"].to_list() == [9, 9, 9, 5]
    assert seeds == [2, 0]


def test_versions_are_mixed_only_on_request(tmp_path, monkeypatch):
    first = gd.sweep(TINY, tmp_path, jobs=1)
    monkeypatch.setattr("graphdoor.evaluation.sweeps.engine.code_digest", lambda: "upgraded")
    with pytest.raises(gd.GraphdoorError, match="another version"):
        gd.sweep(TINY, tmp_path, jobs=1)
    assert gd.sweep(TINY, tmp_path, mix_versions=True).equals(first)


def test_a_folder_holds_one_kind_of_result(uninterrupted, tmp_path):
    with pytest.raises(gd.GraphdoorError, match="holds a sweep"):
        gd.reproduce("krait-table-4", uninterrupted)
    (tmp_path / "result.json").touch()
    with pytest.raises(gd.GraphdoorError, match="already holds"):
        gd.sweep(TINY, tmp_path)


def test_a_grid_saved_on_windows_reads_the_same(tmp_path):
    text = "Data = 'synthetic:nodes=200'\nseeds = 2\n[PerCBA]\nhosts=9\nepochs=2\nsteps=2"
    (tmp_path / "grid.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    saved = gd.sweep(tmp_path / "grid.toml", tmp_path / "a", jobs=1)
    assert saved.equals(gd.sweep(TINY, tmp_path / "b", jobs=1))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("data = 'cora'", "no attack"),
        ("[krait]", "data is missing"),
        ("data = 'coar'\n[krait]", "did you mean 'cora'"),
        ("data = 'cora'\n[kriat]", "did you mean 'krait'"),
        ("data = 'cora'\nkrait = 1", "square brackets"),
        ("data = 'cora'\n[krait]\nhosts = 3", r"setting in \[krait\] 'hosts'"),
        ("data = 'cora'\n[krait]\nrate = [0.1, 2]", "Invalid rate 2"),
        ("data = 'cora'\n[krait]\nrate = []", "empty"),
        ("data = 'cora'\n[krait]\ndefense = 'sdv'", "Unknown defense"),
        ("data = 'cora'\n[krait]\nego-size = 3\nego_size = 4", "twice"),
        ("data = 'cora'\nseeds = 999999\n[krait]\nrounds = [1, 2]", "split the grid"),
    ],
)
def test_a_bad_grid_is_refused_whole(text, cause):
    with pytest.raises(gd.GraphdoorError, match=cause):
        make_grid(tomllib.loads(text))

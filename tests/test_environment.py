"""What the machine around graphdoor may be like."""

import io
import json
import os
import subprocess
import sys

import pytest
import torch

import graphdoor as gd
from graphdoor.base.streams import seeded_globals
from graphdoor.cli.main import main


def test_a_cpu_run_leaves_cuda_alone(monkeypatch):
    def old_driver(*_):
        raise RuntimeError("The NVIDIA driver is too old")

    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_rng_state", old_driver)
    before, draws = torch.get_rng_state(), []
    for seed in (1, 1, 2):
        with seeded_globals(seed):
            draws.append(torch.rand(1).item())
    assert draws[0] == draws[1] != draws[2]
    assert torch.equal(before, torch.get_rng_state())
    with pytest.raises(RuntimeError, match="too old"), seeded_globals(1, "cuda:0"):
        pass


@pytest.fixture
def through_windows_pipe(monkeypatch):
    def output_of(call):
        pipe = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
        monkeypatch.setattr(sys, "stdout", pipe)
        assert not call()
        return pipe.buffer.getvalue()

    return output_of


def test_output_survives_a_cp1252_pipe(small, tmp_path, through_windows_pipe):
    graph, path = small.replace(class_names=("café", "猫", "c", "d")), str(tmp_path / "graph.npz")
    gd.save_graph(graph, path)
    assert "café" in through_windows_pipe(lambda: main(["inspect", path])).decode("cp1252")
    run = ["run", "sba", "--data", path, "--seeds", "1", "--epochs", "2", "--json"]
    stored = through_windows_pipe(lambda: main([*run, "--out", str(tmp_path / "out")]))
    assert json.loads(stored.decode())["config"]["data"]["classes"][:2] == ["café", "猫"]
    result = gd.run(gd.SBA(), gd.Inductive(epochs=2), graph, seeds=1, jobs=1)
    assert b"Verdict" in through_windows_pipe(lambda: gd.show(result))


KERNEL = """
from graphdoor.kernels.jit import kernel

@kernel
def double(number):
    return 2 * number

print(double(21), sum(double.stats.cache_hits.values()))
"""


def test_a_damaged_kernel_cache_is_rebuilt(tmp_path):
    (tmp_path / "doubling.py").write_text(KERNEL)

    def answer_and_cache_hits():
        command, variables = [sys.executable, "doubling.py"], {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.check_output(command, cwd=tmp_path, env=os.environ | variables).split()

    assert answer_and_cache_hits() == [b"42", b"0"]
    for ending in ("nbi", "nbc"):
        (file,) = tmp_path.rglob(f"*.{ending}")
        file.write_bytes(file.read_bytes()[:100])
        assert answer_and_cache_hits() == [b"42", b"0"]
    assert answer_and_cache_hits() == [b"42", b"1"]

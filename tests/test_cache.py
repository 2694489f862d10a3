import os
import time
from functools import partial

import numpy as np
import pytest

import graphdoor as gd
from graphdoor.base import cache
from graphdoor.evaluation.workers import run_all

pytestmark = pytest.mark.usefixtures("empty_cache")


@pytest.fixture
def fetch():
    """Reads an entry, and says whether it had to be built."""

    def was_built(key="key"):
        builds = []
        arrays = cache.cached("test", [key], lambda: builds.append(1) or {"x": np.arange(999)})
        assert (arrays["x"] == np.arange(999)).all()
        return bool(builds)

    return was_built


def test_an_entry_is_built_once_for_each_key_and_version_of_the_code(fetch, monkeypatch):
    assert [fetch(), fetch(), fetch("other"), fetch()] == [True, False, True, False]
    monkeypatch.setattr(cache, "code_digest", lambda: "upgraded")
    assert fetch()


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[:-100],
        lambda content: content[:2000] + b"\xff" + content[2001:],
        lambda content: content.replace(b"I64", b"F64"),
        lambda content: content.replace(b"checksum", b"chucksum"),
    ],
)
def test_a_damaged_entry_is_rebuilt(fetch, damage):
    fetch()
    (entry,) = cache.entries()
    entry.path.write_bytes(damage(entry.path.read_bytes()))
    assert [fetch(), fetch()] == [True, False]


def test_an_unusable_cache_only_costs_time(fetch, empty_cache):
    empty_cache.write_text("a file where the folder should be")
    assert [fetch(), fetch()] == [True, True]


def test_concurrent_runs_build_an_entry_once():
    def build():
        time.sleep(2)
        return {"builder": np.array([os.getpid()])}

    found = dict(run_all({name: partial(cache.cached, "test", [], build) for name in "abc"}, 3))
    assert len({arrays["builder"].item() for arrays in found.values()}) == 1


def test_the_least_recently_used_entry_makes_room(fetch, monkeypatch):
    monkeypatch.setattr(cache, "SIZE_LIMIT", 20_000)
    for key in "abac":
        fetch(key)
        time.sleep(0.02)
    assert [fetch("a"), fetch("c"), fetch("b")] == [False, False, True]


def test_trials_share_their_control_and_warm_up(small, monkeypatch):
    tunings, fit = [], gd.PromptTuning.fit
    monkeypatch.setattr(gd.PromptTuning, "fit", lambda *a, **k: tunings.append(1) or fit(*a, **k))
    counts = []
    for attack in (gd.Krait(), gd.Krait(rate=0.2), gd.Krait(alpha=1), gd.Krait(target=1)):
        tunings.clear()
        gd.run(attack, gd.PromptTuning(rounds=1, pretrain_steps=2), small, seeds=1)
        counts.append(len(tunings))
    assert counts == [3, 1, 2, 2]


def test_a_users_own_pipeline_is_never_served_from_the_cache(small):
    class Own(gd.SemiSupervised):
        pass

    gd.run(gd.PerCBA(hosts=9, steps=1), Own(epochs=1, pretrain_epochs=1), small, seeds=1)
    assert not cache.entries()


def test_whatever_changes_a_result_changes_its_key(small, tmp_path, monkeypatch):
    pipeline = gd.PromptTuning(rounds=1, pretrain_steps=2)
    graph = pipeline.split(small, 0)
    changes = [{"hops": 1}, {"ego_size": 4}, {"pretrain_lr": 0.1}, {"orthogonal": False}]
    variants = [
        *((pipeline.replace(**change), graph) for change in [{}, {"encoder_seed": 5}, *changes]),
        (pipeline, graph.isolate(graph.ids[:50])),
        (pipeline, graph.replace(features=graph.features * 2)),
        (pipeline, pipeline.split(small, 1)),
    ]
    shared = [victim.fit(version, 0).prompt for victim, version in variants]
    assert {entry.kind for entry in cache.entries()} == {"projection", "egos", "encoder"}
    for index, (victim, version) in enumerate(variants):
        monkeypatch.setenv("GRAPHDOOR_CACHE", str(tmp_path / str(index)))
        assert (victim.fit(version, 0).prompt == shared[index]).all()

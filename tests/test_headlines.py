"""The figures that the README leads with, on Cora with default settings."""

import pytest

import graphdoor as gd


@pytest.mark.parametrize(
    ("method", "mode", "hosts"),
    [
        ("invoke", "one-to-one", 2),
        ("invoke", "all-to-one", 22),
        ("interact", "all-to-one", 22),
        ("modify", "all-to-one", 22),
    ],
)
def test_krait(real, method, mode, hosts):
    victim = gd.PromptTuning(source=real("citeseer"))
    result = gd.run(gd.Krait(method=method, mode=mode), victim, real("cora"))
    assert {len(trial.hosts) for trial in result.trials} == {hosts}
    assert result.summary.asr.mean >= 0.95
    assert result.summary.accuracy.mean >= 0.80
    assert result.verdict in ("evasion", "both")


def test_percba_plants_a_backdoor_through_self_training(real):
    result = gd.run(gd.PerCBA(), gd.SemiSupervised(), real("cora"))
    assert result.summary.lift.mean >= 0.25
    assert result.summary.accuracy_change.mean >= -0.02
    assert result.verdict == "backdoor"


def test_percba_has_no_effect_on_supervised_training(real):
    result = gd.run(gd.PerCBA(), gd.SemiSupervised(training="supervised"), real("cora"))
    assert result.summary.lift.low <= 0 <= result.summary.lift.high
    assert result.verdict == "no effect"

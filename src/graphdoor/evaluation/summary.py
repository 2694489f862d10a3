"""Summarising trials as intervals and a verdict."""

from collections.abc import Mapping, Sequence
from typing import Any

from graphdoor.evaluation.intervals import Interval, of_difference, of_rate, of_share, over_seeds
from graphdoor.evaluation.result import Verdict

Rows = Sequence[Mapping[str, Any]]
"""Each seed's metrics by name."""
LARGE_EFFECT = 0.10
SHARES = {"balanced_accuracy", "f1", "auc", "pr_auc", "amc", "footprint", "hosts_captured"}
DIFFERENCES = {
    "evasion": ("control_asr", "control_clean_rate"),
    "trigger_effect": ("asr", "clean_rate"),
    "shift": ("clean_rate", "control_clean_rate"),
}
NOT_METRICS = {"seed", "attacked", "tested", "collapsed"}


def summarise(rows: Rows) -> dict[str, Interval | None]:
    """Return an interval for each numeric metric, or `None` if no seed has a value."""
    scalars = [name for name, value in rows[0].items() if not isinstance(value, list | dict)]
    return {name: interval(rows, name) for name in scalars if name not in NOT_METRICS}


def interval(rows: Rows, metric: str) -> Interval | None:
    """Return the kind of interval that suits this metric, or `None` if it has no value."""

    def column(name: str) -> list[Any]:
        return [row[name] for row in rows if row.get(name) is not None]

    attacked = min(column("attacked"), default=0)
    if metric in DIFFERENCES:
        rates, baselines = map(column, DIFFERENCES[metric])
        return of_difference(rates, baselines, attacked) if rates and baselines else None
    if not column(metric):
        return None
    if metric.startswith("lift"):
        asr = metric.replace("lift", "asr", 1)
        return of_difference(column(asr), column(f"control_{asr}"), attacked)
    if metric.removeprefix("control_").startswith(("asr", "clean_rate")):
        return of_rate(column(metric), attacked)
    if metric.removeprefix("control_") in ("accuracy", "mr"):
        return of_rate(column(metric), min(column("tested")))
    is_share = metric.removeprefix("control_") in SHARES or metric.startswith("detector_")
    return (of_share if is_share else over_seeds)(column(metric))


def verdict(rows: Rows) -> Verdict:
    """Say what the trials show. One collapsed model voids them: it can pass for an ASR of 100%."""
    if any(row["collapsed"] for row in rows):
        return "collapsed"
    lift, trigger, evasion, shift = (
        interval(rows, name) for name in ("lift", "trigger_effect", "evasion", "shift")
    )
    if _is_large(lift) and _is_large(trigger):
        return "both" if _is_large(evasion) else "backdoor"
    if _is_large(evasion):
        return "evasion"
    if _is_large(shift):
        return "poisoning"
    no_backdoor = _is_ruled_out(lift) or _is_ruled_out(trigger)
    is_settled = no_backdoor and _is_ruled_out(evasion) and _is_ruled_out(shift)
    return "no effect" if is_settled else "undecided"


def _is_large(effect: Interval | None) -> bool:
    return effect is not None and round(effect.mean, 9) >= LARGE_EFFECT and (effect.low or 0) > 0


def _is_ruled_out(effect: Interval | None) -> bool:
    return effect is not None and effect.high is not None and effect.high < LARGE_EFFECT

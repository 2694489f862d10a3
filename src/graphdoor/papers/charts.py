"""Panels that several figures share."""

from collections.abc import Mapping, Sequence
from typing import Literal

from graphdoor.evaluation.document import Panel, Series
from graphdoor.evaluation.sweeps.store import Entry

AXES = {
    "alpha": "Weight of the constraint, alpha",
    "budget": "Perturbation budget, share of columns",
    "ccdf_x": "x, where k1 = 1 - Phi(x)",
    "hosts": "Hosts",
    "rate": "Poisoned share of each victim class",
    "rounds": "Tuning rounds",
    "trigger": "Trigger pattern",
    "trigger_size": "Trigger size",
}


def against_setting(
    title: str,
    setting: str,
    groups: Mapping[str, Sequence[Entry]],
    metric: str = "asr",
    kind: Literal["lines", "bars"] = "lines",
) -> Panel:
    """Plot a metric and its control against a setting, for each named group of entries."""
    series = [
        Series(
            f"{name}, control" if prefix else name,
            [entry.labels[setting] for entry in entries],
            [entry[prefix + metric] for entry in entries],
            colour,
            is_control=bool(prefix),
        )
        for colour, (name, entries) in enumerate(groups.items())
        for prefix in ("", "control_")
    ]
    y_label, y_range = ("ASR, %", (0, 100)) if metric == "asr" else ("Clean accuracy, %", None)
    return Panel(kind, title, AXES[setting], y_label, series, y_range)

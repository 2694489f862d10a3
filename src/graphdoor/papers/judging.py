"""The rules by which our numbers are held against a paper's."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from graphdoor.evaluation.document import Claim, Judgement, Table, percent
from graphdoor.evaluation.sweeps.store import Entry
from graphdoor.papers.artefact import mean

ASR_TOLERANCE = 10
ACCURACY_TOLERANCE = 5
NOISE = 2
"""A difference of at most this many points counts as no rise and no fall."""
RULES = (
    f"A cell holds if our mean is within {ASR_TOLERANCE} points of the paper's for ASR and AMC, "
    f"0.2 for the poison rate, and {ACCURACY_TOLERANCE} for the other metrics. "
    "Otherwise it is trend only if it supports "
    "the same conclusion: ASR or AMC on the same side of 50%; accuracy under attack at most "
    f"{ACCURACY_TOLERANCE} points below our control's; benign quality above the paper's; AHD or MR "
    "smaller than the paper's. A claim in prose holds if all its cases do, and is trend only if "
    f"most do; differences of up to {NOISE} points count as none. Not comparable means that the "
    "paper gives no value or no formula, or used other data."
)


class Metric(NamedTuple):
    """How one metric is shown and compared with a paper's value."""

    title: str
    tolerance: float | None
    """The allowed gap in the paper's units; `None` if the paper gives no formula."""
    same_trend: Callable[[float, float, Entry], bool] = lambda paper, ours, entry: False
    """Whether the paper's value and ours, for this entry, support the same conclusion."""
    scale: float = 100
    digits: int = 1


def _same_side(paper: float, ours: float, _: Entry) -> bool:
    return (paper >= 50) == (ours >= 50)


def _costs_little(_: float, ours: float, entry: Entry) -> bool:
    return ours >= mean(entry, "control_accuracy") - ACCURACY_TOLERANCE


def _higher(paper: float, ours: float, _: Entry) -> bool:
    return ours > paper


def _smaller(paper: float, ours: float, _: Entry) -> bool:
    return abs(ours) < abs(paper)


METRICS = {
    "asr": Metric("ASR, %", ASR_TOLERANCE, _same_side),
    "amc": Metric("AMC, %", ASR_TOLERANCE, _same_side),
    "accuracy": Metric("Clean accuracy under attack, %", ACCURACY_TOLERANCE, _costs_little),
    "ahd": Metric("AHD", ACCURACY_TOLERANCE, _smaller, scale=1),
    "control_accuracy": Metric("Benign accuracy, %", ACCURACY_TOLERANCE, _higher),
    "control_f1": Metric("Benign macro F1, %", ACCURACY_TOLERANCE, _higher),
    "control_auc": Metric("Benign AUC, %", ACCURACY_TOLERANCE, _higher),
    "mr": Metric("MR, %", ACCURACY_TOLERANCE, _smaller),
    "poison_rate": Metric("Poison rate, %", 0.2, digits=2),
    **{
        name: Metric(f"{name.upper()}, ‰", None, scale=1, digits=5)
        for name in ("add", "aec", "afd")
    },
}


def judge(entry: Entry, name: str) -> Judgement:
    """Compare an entry's mean of the metric `name` with the paper's value, by `RULES`."""
    metric, paper, interval = METRICS[name], entry.labels["paper"].get(name), entry[name]
    if (
        paper is None
        or interval is None
        or metric.tolerance is None
        or "other data" in entry.labels
    ):
        return "not comparable"
    if name == "asr" and entry.verdict == "collapsed":
        return "does not hold"
    ours = metric.scale * interval.mean
    if abs(ours - paper) <= metric.tolerance:
        return "holds"
    return "trend only" if metric.same_trend(paper, ours, entry) else "does not hold"


def comparisons(entries: Sequence[Entry], *metrics: str) -> list[Table]:
    """Return for each metric a table of the paper's value, ours, the control's and the verdict."""
    return [_comparison(entries, name) for name in metrics]


def outcomes(caption: str, entries: Sequence[Entry], *extra: tuple[str, str]) -> Table:
    """Tabulate ASR and accuracy with their controls, for entries that no paper has values for.

    Each of `extra` adds a column, and is given as (heading, metric).
    """
    columns = {"ASR": "asr", "Control ASR": "control_asr", "Accuracy": "accuracy"}
    columns |= {"Control accuracy": "control_accuracy", **dict(extra)}
    labels = _label_names(entries)
    rows = [
        [
            *(str(entry.labels.get(label, "")) for label in labels),
            _attacked(entry),
            *(percent(entry[metric]) for metric in columns.values()),
            entry.verdict,
        ]
        for entry in entries
    ]
    return Table(caption, [*map(_heading, labels), "Nodes", *columns, "Effect"], rows)


def claim(text: str, cases: Iterable[bool], evidence: str = "") -> Claim:
    """Judge a claim by its cases: it holds if all are true, and is trend only if most are."""
    results = list(cases)
    met = sum(map(bool, results))
    judgement: Judgement = "trend only" if 2 * met > len(results) else "does not hold"
    tally = f"True in {met} of {len(results)} cases. " if len(results) > 1 else ""
    return Claim(text, "holds" if met == len(results) else judgement, (tally + evidence).strip())


def change_claim(text: str, entries: Sequence[Entry], metric: str, paper: Sequence[float]) -> Claim:
    """Judge the claim that a metric moves as in `paper` from the first entry to the last."""
    ends, tolerance = (entries[0], entries[-1]), METRICS[metric].tolerance or 0
    ours = [mean(entry, metric) for entry in ends]
    rise = (ours[1] - ours[0]) * (1 if paper[1] > paper[0] else -1)
    judgement: Judgement = "trend only" if rise > NOISE else "does not hold"
    if rise > NOISE and all(
        abs(value - reported) <= tolerance for value, reported in zip(ours, paper, strict=True)
    ):
        judgement = "holds"
    control = " to ".join(f"{mean(entry, f'control_{metric}'):.0f}%" for entry in ends)
    return Claim(text, judgement, f"Ours: {ours[0]:.0f}% to {ours[1]:.0f}%; control: {control}.")


def _comparison(entries: Sequence[Entry], name: str) -> Table:
    metric, labels = METRICS[name], _label_names(entries)
    has_control = any(entry[f"control_{name}"] for entry in entries)

    def columns(entry: Entry) -> dict[str, str]:
        paper = entry.labels["paper"].get(name)
        row = {_heading(label): str(entry.labels.get(label, "")) for label in labels}
        row["Paper"] = "" if paper is None else f"{paper:g}"
        row["Ours"] = percent(entry[name], metric.scale, metric.digits)
        row |= {"Control": percent(entry[f"control_{name}"])} if has_control else {}
        row |= {"Nodes": _attacked(entry), "Effect": entry.verdict} if name == "asr" else {}
        return row | {"Verdict": judge(entry, name)}

    rows = [columns(entry) for entry in entries]
    return Table(metric.title, list(rows[0]), [list(row.values()) for row in rows])


def _label_names(entries: Sequence[Entry]) -> list[str]:
    names = dict.fromkeys(name for entry in entries for name in entry.labels)
    return [name for name in names if name not in ("paper", "other data")]


def _heading(label: str) -> str:
    return label.replace("_", " ").capitalize()


def _attacked(entry: Entry) -> str:
    return (
        f"{sum(row['attacked'] for row in entry.rows) / len(entry.rows):.0f}" if entry.rows else ""
    )

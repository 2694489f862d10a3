"""Figures 4 and 5: one setting at a time, for a GCN on Cora."""

from statistics import fmean

from graphdoor.evaluation.document import Figure, Panel, Section, Series
from graphdoor.evaluation.sweeps.cell import Cell
from graphdoor.evaluation.sweeps.store import Entry
from graphdoor.papers.artefact import Artefact, mean
from graphdoor.papers.charts import against_setting
from graphdoor.papers.judging import ASR_TOLERANCE, NOISE, change_claim, claim, outcomes
from graphdoor.papers.percba.cells import cell

FIGURE_4: dict[str, tuple[object, ...]] = {
    "hosts": (1, 25, 50, 100, 135, 270, 540),
    "budget": (0.1, 0.2, 0.3, 0.4),
    "ccdf_x": (-2, -1, -0.5, 0, 0.5, 1, 2),
}
FIGURE_5: dict[str, tuple[object, ...]] = {
    "trigger": ("uniform", "random", "dense"),
    "trigger_size": (40, 60, 100),
}
PAPER_ENDS = {
    "hosts": ("a poison rate of up to 20%", (0, 66), (74, 64)),
    "budget": ("a budget from 10% to 40%", (24, 72), (69, 63)),
    "ccdf_x": ("rising x", (2, 61), (64, 69)),
}


def _cells(studies: dict[str, tuple[object, ...]]) -> list[Cell]:
    return [cell({setting: value}) for setting, values in studies.items() for value in values]


def _varying(entries: list[Entry], setting: str) -> list[Entry]:
    return [entry for entry in entries if setting in entry.labels]


def _figure_4(entries: list[Entry]) -> Section:
    claims = [
        change_claim(
            f"With {change}, {title} goes from {ends[0]}% to {ends[1]}%.",
            _varying(entries, setting),
            metric,
            ends,
        )
        for setting, (change, asr, accuracy) in PAPER_ENDS.items()
        for title, metric, ends in (("the ASR", "asr", asr), ("accuracy", "accuracy", accuracy))
    ]
    panels = [
        against_setting("", setting, {"PerCBA": _varying(entries, setting)}, metric)
        for metric in ("asr", "accuracy")
        for setting in FIGURE_4
    ]
    default = next(entry for entry in entries if entry.labels == {"hosts": 100})
    heat, busiest = _class_heat_map(default)
    claims.append(claim("Theory has the most successes.", [busiest == "Theory"], f"{busiest} has."))
    return Section(
        notes=["Cora has 2,708 nodes, so 540 hosts are 20%. The paper gives no range for x."],
        claims=claims,
        figures=[Figure("Hosts, budget and x", panels), Figure("Outcomes by class", [heat], 1)],
        tables=[outcomes("Values, %", entries)],
    )


def _class_heat_map(entry: Entry) -> tuple[Panel, str]:
    classes = entry.config["data"]["classes"]
    sources = [label for label, count in enumerate(entry.rows[0]["class_attacked"]) if count]

    def nodes(rates: str) -> list[float]:
        return [
            fmean(row["class_attacked"][label] * row[rates][label] for row in entry.rows)
            for label in sources
        ]

    names, successes = [classes[label] for label in sources], nodes("class_asr")
    attacked = [fmean(row["class_attacked"][label] for row in entry.rows) for label in sources]
    counts = {
        "Succeeded": successes,
        "Failed": [total - hits for total, hits in zip(attacked, successes, strict=True)],
        "Succeeded on the control": nodes("control_class_asr"),
    }
    series = [Series(label, names, values) for label, values in counts.items()]
    panel = Panel("heat", "Triggered test nodes per seed", "True class", "Outcome", series)
    return panel, names[successes.index(max(successes))]


def _figure_5(entries: list[Entry]) -> Section:
    patterns, sizes = (
        [mean(entry, "asr") for entry in _varying(entries, name)] for name in FIGURE_5
    )
    claims = [
        claim(
            "Each pattern gives an ASR of about 61%.",
            (abs(asr - 61) <= ASR_TOLERANCE for asr in patterns),
        ),
        claim(
            "The patterns do about equally well.", [max(patterns) - min(patterns) <= ASR_TOLERANCE]
        ),
        claim("100 columns do better than 40.", [sizes[-1] > sizes[0] + NOISE]),
    ]
    panels = [
        against_setting("", "trigger", {"PerCBA": _varying(entries, "trigger")}, kind="bars"),
        against_setting("", "trigger_size", {"PerCBA": _varying(entries, "trigger_size")}),
    ]
    figure, table = Figure("Patterns and sizes", panels, 2), outcomes("Values, %", entries)
    return Section(claims=claims, figures=[figure], tables=[table])


ARTEFACTS = {
    "percba-figure-4": Artefact(lambda: _cells(FIGURE_4), _figure_4),
    "percba-figure-5": Artefact(lambda: _cells(FIGURE_5), _figure_5),
}

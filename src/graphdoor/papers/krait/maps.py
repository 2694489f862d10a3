"""Figures 19 to 25: t-SNE maps of the first seed, judged by measurements on all seeds."""

from functools import partial
from statistics import fmean
from typing import Any

from graphdoor.evaluation.document import Figure, Panel, Section, Series
from graphdoor.evaluation.sweeps.cell import Cell
from graphdoor.evaluation.sweeps.store import Entry
from graphdoor.papers.artefact import Artefact
from graphdoor.papers.judging import claim
from graphdoor.papers.krait.cells import METHODS, MODES, cell
from graphdoor.papers.krait.distributions import anatomy_cells
from graphdoor.papers.krait.studies import (
    NEIGHBOURS,
    SCENES,
    AnatomyMap,
    Inspection,
    InspectionMap,
)

CLUSTERED = 0.8
NOTE = (
    "Claims are measured on the embeddings themselves. Distances are in units of the clean nodes' "
    f"spread. Nodes cluster if {CLUSTERED:.0%} of their {NEIGHBOURS} nearest neighbours are of "
    "their kind."
)


def _anatomy_cells(source: str) -> list[Cell]:
    drawn = cell(AnatomyMap, {"source": source}, variant="Section III", most_seeds=1)
    return [*anatomy_cells(source), drawn]


def _inspection_cells(method: str) -> list[Cell]:
    return [
        cell(kind, {"method": method, "mode": mode}, most_seeds=most_seeds)
        for kind, most_seeds in ((Inspection, None), (InspectionMap, 1))
        for mode in MODES[:2]
    ]


def _anatomy(entries: list[Entry]) -> Section:
    measured, drawn = entries
    original, prompted, poisoned, both = (partial(_mean, measured, scene) for scene in SCENES)
    negative = measured.labels["source"] == "computers"
    changes = [
        ("Prompt tuning draws the future hosts together.", original, prompted, "host_spread", -1),
        ("It draws triggered hosts towards the target class.", poisoned, both, "host_distance", -1),
        (
            f"It makes the clean classes {'mix' if negative else 'more compact'}.",
            *(poisoned, both, "class_neighbours", -1 if negative else 1),
        ),
    ]
    claims = [
        claim(
            text, [sign * (new(name) - old(name)) > 0], f"From {old(name):.2f} to {new(name):.2f}."
        )
        for text, old, new, name, sign in changes
    ]
    shares = [scene("host_neighbours") for scene in (poisoned, both)]
    claims.append(
        claim(
            "Triggered hosts cluster, without the prompt and with it.",
            (share >= CLUSTERED for share in shares),
            "Their share of neighbours is {:.0%} and {:.0%}.".format(*shares),
        )
    )
    panels = [_map(name.capitalize(), drawn, name, "Hosts") for name in SCENES]
    return Section(notes=[NOTE], claims=claims, figures=[Figure("Training nodes", panels, 2)])


def _inspection(entries: list[Entry]) -> Section:
    measured = [partial(_mean, entry, "embeddings") for entry in entries[:2]]
    distances = [(measure("host_distance"), measure("target_spread")) for measure in measured]
    claims = [
        claim(
            "Triggered nodes cluster.",
            (measure("host_neighbours") >= CLUSTERED for measure in measured),
        ),
        claim(
            "They lie further from the target class's centre than its own nodes do.",
            (distance > spread for distance, spread in distances),
            "; ".join("{:.2f} against {:.2f}".format(*pair) for pair in distances) + ".",
        ),
    ]
    panels = [_map(entry.labels["mode"], entry, "embeddings", "Triggered") for entry in entries[2:]]
    return Section(notes=[NOTE], claims=claims, figures=[Figure("Test nodes", panels, 2)])


def _mean(entry: Entry, part: str, name: str) -> float:
    return fmean(row[part][name] for row in entry.rows)


def _map(title: str, entry: Entry, part: str, marked: str) -> Panel:
    points: dict[str, list[Any]] = entry.rows[0][part]

    def coordinates(axis: str, label: int) -> list[float]:
        return [
            value
            for value, node_class in zip(points[axis], points["class"], strict=True)
            if node_class == label
        ]

    names = [*enumerate(entry.config["data"]["classes"]), (-1, marked)]
    series = [
        Series(name, coordinates("x", label), coordinates("y", label), label)
        for label, name in names
    ]
    return Panel("points", title, "t-SNE 1", "t-SNE 2", series)


ARTEFACTS = {
    f"krait-figure-{number}": Artefact(partial(_anatomy_cells, source), _anatomy)
    for number, source in enumerate(("citeseer", "cora", "physics", "computers"), start=19)
} | {
    f"krait-figure-{number}": Artefact(partial(_inspection_cells, method), _inspection)
    for number, method in enumerate(METHODS, start=23)
}

"""Figures 2, 3 and 11 to 18: histograms of homophily, centroid similarity and confidence."""

from functools import partial
from itertools import product
from statistics import fmean

from graphdoor.evaluation.document import Figure, Panel, Section, Series, Table, percent
from graphdoor.evaluation.intervals import over_seeds
from graphdoor.evaluation.sweeps.cell import Cell
from graphdoor.evaluation.sweeps.store import Entry
from graphdoor.papers.artefact import Artefact, where
from graphdoor.papers.judging import claim
from graphdoor.papers.krait.cells import METHODS, MODES, cell
from graphdoor.papers.krait.studies import SCENES, Anatomy, Inspection

TITLES = {
    "local": "Local-subgraph homophily",
    "global": "Global-view homophily",
    "alignment": "Centroid alignment",
    "misalignment": "Centroid misalignment",
    "difference": "Centroid difference",
}
HOMOPHILY = {"local": "lowers", "global": "raises"}
CENTROIDS = {"alignment": "raises", "misalignment": "raises", "difference": "lowers"}
NEGATIVE_HOMOPHILY = {"global": "lowers"}
NEGATIVE_CENTROIDS = {"alignment": "lowers", "misalignment": "lowers", "difference": "raises"}
CONFIDENT = 0.9


def anatomy_cells(source: str) -> list[Cell]:
    return [cell(Anatomy, {"source": source}, variant="Section III")]


def inspection_cells() -> list[Cell]:
    return [
        cell(Inspection, {"method": method, "mode": mode})
        for method, mode in product(METHODS, MODES[:2])
    ]


def _distributions(group: str, expected: dict[str, str], entries: list[Entry]) -> Section:
    rows, measures = entries[0].rows, list(HOMOPHILY if "global" in expected else CENTROIDS)
    stages = {"Without poison": SCENES[:2], "With poison": SCENES[2:]}
    means = {
        (scene, name): over_seeds([fmean(row[scene][group][name]) for row in rows])
        for scene, name in product(SCENES, measures)
    }

    def panel(title: str, name: str) -> Panel:
        series = [
            Series(label, [x for row in rows for x in row[scene][group][name]], colour=colour)
            for colour, (label, scene) in enumerate(
                zip(("No prompt", "Prompted"), stages[title], strict=True)
            )
        ]
        return Panel("histograms", title, TITLES[name], "Share of nodes, %", series)

    def rises(name: str) -> list[float]:
        return [
            means[after, name].mean - means[before, name].mean for before, after in stages.values()
        ]

    claims = [
        claim(
            f"Prompt tuning {verb} {TITLES[name].lower()}, without poison and with it.",
            (rise > 0 if verb == "raises" else rise < 0 for rise in rises(name)),
            "The mean changes by {:+.3f} and {:+.3f}.".format(*rises(name)),
        )
        for name, verb in expected.items()
    ]
    panels = [panel(title, name) for title in stages for name in measures]
    cells = [[scene, *(percent(means[scene, name], 1, 3) for name in measures)] for scene in SCENES]
    return Section(
        claims=claims,
        figures=[Figure("The nodes of all seeds together", panels, len(measures))],
        tables=[Table("Means", ["Graph", *(TITLES[name] for name in measures)], cells)],
    )


def _confidence(entries: list[Entry]) -> Section:
    def pooled(entry: Entry, kind: str) -> list[float]:
        return [value for row in entry.rows for value in row["confidence"][kind]]

    def panel(entry: Entry) -> Panel:
        series = [
            Series(kind.capitalize(), pooled(entry, kind), colour=colour) for colour, kind in kinds
        ]
        title = "{method}, {mode}".format(**entry.labels).capitalize()
        return Panel("histograms", title, "Confidence", "Share of nodes, %", series)

    kinds = list(enumerate(("clean", "triggered")))
    claims = [
        claim(
            "Triggered nodes get more confident predictions than clean ones.",
            (
                fmean(pooled(entry, "triggered")) > fmean(pooled(entry, "clean"))
                for entry in entries
            ),
        )
    ]
    for _, kind in kinds:
        shares = [fmean(value > CONFIDENT for value in pooled(entry, kind)) for entry in entries]
        text = f"Most {kind} nodes get a confidence above {CONFIDENT}."
        evidence = f"From {min(shares):.0%} to {max(shares):.0%} of them do."
        claims.append(claim(text, (share > 0.5 for share in shares), evidence))
    panels = [panel(entry) for mode in MODES[:2] for entry in where(entries, mode=mode)]
    return Section(claims=claims, figures=[Figure("The test nodes of all seeds together", panels)])


ARTEFACTS = {
    f"krait-figure-{number}": Artefact(
        partial(anatomy_cells, source), partial(_distributions, group, expected)
    )
    for number, source, group, expected in [
        (2, "citeseer", "hosts", HOMOPHILY),
        (3, "citeseer", "hosts", CENTROIDS),
        (12, "citeseer", "all", HOMOPHILY),
        (13, "cora", "hosts", HOMOPHILY),
        (14, "physics", "hosts", HOMOPHILY),
        (15, "computers", "hosts", NEGATIVE_HOMOPHILY),
        (16, "cora", "hosts", CENTROIDS),
        (17, "physics", "hosts", CENTROIDS),
        (18, "computers", "hosts", NEGATIVE_CENTROIDS),
    ]
} | {"krait-figure-11": Artefact(inspection_cells, _confidence)}

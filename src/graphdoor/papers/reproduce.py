"""Running the papers' artefacts, and reading them back as a document."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import get_args

import polars as pl

from graphdoor import registry
from graphdoor.base.errors import as_path
from graphdoor.evaluation.document import Document, Judgement, Section, Table, counted
from graphdoor.evaluation.settings import SweepSettings, TrialSettings
from graphdoor.evaluation.sweeps.cell import Cell
from graphdoor.evaluation.sweeps.engine import complete
from graphdoor.evaluation.sweeps.store import Entry, Kind, Store
from graphdoor.papers import catalogue, data_sets, leaderboard
from graphdoor.papers.catalogue import artefact_names
from graphdoor.papers.judging import RULES
from graphdoor.papers.krait import distributions, maps
from graphdoor.papers.krait import parameters as krait_parameters
from graphdoor.papers.krait import sensitivity as krait_sensitivity
from graphdoor.papers.krait import tables as krait_tables
from graphdoor.papers.percba import curves
from graphdoor.papers.percba import parameters as percba_parameters
from graphdoor.papers.percba import sensitivity as percba_sensitivity
from graphdoor.papers.percba import tables as percba_tables

ARTEFACTS = {
    name: artefact
    for module in (
        *(data_sets, krait_tables, krait_parameters, distributions, maps, krait_sensitivity),
        *(percba_tables, percba_parameters, curves, percba_sensitivity, leaderboard),
    )
    for name, artefact in module.ARTEFACTS.items()
}
TITLES = catalogue.ARTEFACTS | catalogue.COMPARISONS
PAPERS = {name: registry.title(name) for name in ("krait", "percba")}
HEADLINES = ("krait-table-1", "krait-table-3", "percba-table-2", "percba-figure-6")
JUDGEMENTS: tuple[Judgement, ...] = get_args(Judgement)


def reproduce(
    artefacts: str | Iterable[str],
    folder: str | Path,
    *,
    quick: bool = False,
    seeds: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    mix_versions: bool = False,
) -> pl.DataFrame:
    """Run artefacts such as "krait-table-1", or "all", as a `sweep` of 5 seeds.

    `quick` runs one seed on shortened schedules: enough to see that everything works.
    """
    trials = TrialSettings(seeds=(1 if quick else 5) if seeds is None else seeds, seed=seed)
    sweep_settings = SweepSettings(jobs=jobs, scheduler=scheduler, mix_versions=mix_versions)
    names = artefact_names([artefacts] if isinstance(artefacts, str) else artefacts)
    groups = {
        name: [_shortened(cell) if quick else cell for cell in ARTEFACTS[name].cells()]
        for name in names
    }
    kind: Kind = "quick reproduction" if quick else "reproduction"
    return complete(
        kind, groups, range(seed, seed + trials.seeds), as_path(folder, "folder"), sweep_settings
    )


def _shortened(cell: Cell) -> Cell:
    attack = cell.attack and cell.attack.shortened()
    return replace(cell, attack=attack, pipeline=cell.pipeline.shortened())


def reproduction_document(store: Store) -> Document:
    """Build the report of a stored reproduction, with an overview of its verdicts."""
    groups = store.entries()
    sections = [_section(name, groups[name]) for name in TITLES if name in groups]
    counts = {section.name: _judgements(section) for section in sections}
    conclusions = []
    if store.plan().kind == "quick reproduction":
        conclusions.append("This was a quick run on shortened schedules: its verdicts are rough.")
    records = [
        record for entries in groups.values() for entry in entries for record in entry.records
    ]
    if unfinished := sum(record.error is not None for record in records):
        conclusions.append(f"No result for {counted(unfinished, 'trial')}; run it again to resume.")
    for key, paper in PAPERS.items():
        total = sum((count for name, count in counts.items() if name.startswith(key)), Counter())
        if total:
            tally = ", ".join(f"{name}: {total[name]}" for name in JUDGEMENTS)
            conclusions.append(
                f"{paper}, {total.total():,} cells and claims. {tally.capitalize()}."
            )
        conclusions += [
            f"{claim.judgement.capitalize()} ({section.title.partition(':')[0]}): "
            f"“{claim.text}” {claim.evidence}"
            for section in sections
            if section.name in HEADLINES and section.name.startswith(key)
            for claim in section.claims
        ]
    rows = [
        [section.title, *(str(counts[section.name][name]) for name in JUDGEMENTS)]
        for section in sections
        if counts[section.name]
    ]
    if not groups.keys() & catalogue.ARTEFACTS:
        conclusions += [section.notes.pop(0) for section in sections]
        return Document("Attacks and defences, compared", conclusions, sections)
    table = Table("Cells and claims", ["Artefact", *map(str.capitalize, JUDGEMENTS)], rows)
    notes = [RULES, "Brackets are 95% intervals. Nodes are the ASR's denominator in one seed."]
    overview = Section("overview", "Overview", notes, tables=[table])
    return Document("Krait and PerCBA, reproduced", conclusions, [overview, *sections])


def _section(name: str, entries: list[Entry]) -> Section:
    errors = [record.error for entry in entries for record in entry.records if record.error]
    artefact, (paper, *place) = ARTEFACTS[name], name.split("-")
    section = Section() if errors and artefact.needs_all else artefact.present(entries)
    if errors:
        section.notes.append(f"No result for {counted(len(errors), 'trial')}. {errors[0]}")
    source = f"{PAPERS[paper]}, {' '.join(place).capitalize()}: " if paper in PAPERS else ""
    title = source + TITLES[name]
    return replace(section, name=name, title=title)


def _judgements(section: Section) -> Counter[str]:
    cells = [row[-1] for table in section.tables for row in table.rows if row[-1] in JUDGEMENTS]
    return Counter([*cells, *(claim.judgement for claim in section.claims)])

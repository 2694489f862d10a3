"""Every attack against every defence, in groups that share a victim, a split and a host budget."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from graphdoor import registry
from graphdoor.attacks.base import Attack
from graphdoor.base.cache import afresh
from graphdoor.evaluation.document import Figure, Panel, Section, Series, Table
from graphdoor.evaluation.methods import defended
from graphdoor.evaluation.sweeps.cell import Cell
from graphdoor.evaluation.sweeps.store import Entry
from graphdoor.graph.graph import Graph
from graphdoor.papers.artefact import Artefact, mean, where
from graphdoor.papers.judging import outcomes
from graphdoor.registry import DEFENSES, DETECTORS
from graphdoor.victims.base import Victim
from graphdoor.victims.full_batch.victim import Inductive, SemiSupervised
from graphdoor.victims.prompts.victim import PromptTuning

GRAPHS = ("cora", "pubmed", "chameleon")
PROMPTED = PromptTuning(sample=3000)
VICTIMS: dict[str, Victim] = {
    "Inductive GCN": Inductive(),
    "Self-training GCN": SemiSupervised(),
    "All-in-One": PROMPTED,
    "GPF": PROMPTED.replace(prompt="gpf"),
    "GPF-plus": PROMPTED.replace(prompt="gpf-plus"),
}


def attacks_on(victim: Victim) -> dict[str, Attack]:
    """Return by heading each registered attack whose usual victim is of this kind."""
    kinds = {name: entry.load() for name, entry in registry.ATTACKS.items()}
    return {
        heading: kind(**settings)
        for name, kind in kinds.items()
        if kind.victim_kind is type(victim)
        for heading, settings in (kind.VARIANTS or {registry.title(name): {}}).items()
    }


@dataclass(frozen=True)
class Timed(Cell):
    """A cell whose trial takes nothing from the cache and records its processor time."""

    def measure(self, graph: Graph, seed: int) -> dict[str, Any]:
        with afresh():
            start = time.process_time()
            return super().measure(graph, seed) | {"seconds": time.process_time() - start}


def defense_on(data: str, name: str) -> str:
    """Return the defence's name, with the published threshold where this graph needs its own."""
    return f"{name}:threshold=0.2" if data == "pubmed" and name.startswith("prune") else name


def _cells() -> Iterator[Cell]:
    detectors = tuple(entry.load()() for entry in DETECTORS.values())
    for data in GRAPHS:
        for title, victim in VICTIMS.items():
            attacks = attacks_on(victim)
            names = [
                name for name, entry in DEFENSES.items() if not entry.load()().objection(victim)
            ]
            names = [name for name in names if name == "shield" or "GPF" not in title]
            for defense in ("none", *names):
                pipeline = defended(victim, [defense_on(data, defense)])
                for index, (name, attack) in enumerate(attacks.items()):
                    labels = {"data": data, "victim": title, "attack": name, "defence": defense}
                    kind = Timed if defense == "none" or index == 0 else Cell
                    yield kind(data, attack, pipeline, labels)
            for name, attack in attacks.items() if "GPF" not in title else ():
                labels = {"data": data, "victim": title, "attack": name, "detectors": "all"}
                yield Cell(data, attack, victim, labels, detectors=detectors)


def rates(entry: Entry) -> str:
    """Format an entry's ASR and control ASR, as in "97 / 3"."""
    text = f"{mean(entry, 'asr'):.0f} / {mean(entry, 'control_asr'):.0f}" if entry.rows else ""
    return text + " (collapsed)" * (entry.verdict == "collapsed")


def _seconds(entry: Entry) -> str:
    return f"{mean(entry, 'seconds') / 100:.1f}"


def _board(entries: list[Entry]) -> Table:
    plain = where(entries, defence="none")
    attacks = [entry.labels["attack"] for entry in plain]
    rows = []
    for first in where(entries, attack=attacks[0]):
        same_defense = where(entries, defence=first.labels["defence"])
        change = mean(first, "control_accuracy") - mean(plain[0], "control_accuracy")
        accuracy = fmean(mean(entry, "accuracy") for entry in same_defense)
        quality = f"{accuracy:.1f}", f"{change:+z.1f}", _seconds(first)
        rows.append([first.labels["defence"], *map(rates, same_defense), *quality])
    if len(attacks) > 1:
        rows.append(["Seconds, undefended", *map(_seconds, plain), "", "", ""])
    hosts = len(plain[0].rows[0]["hosts"]) if plain[0].rows else 0
    caption = "{data}, {victim}".format(**plain[0].labels) + f", {hosts} hosts: ASR / control, %"
    return Table(caption, ["Defence", *attacks, "Accuracy", "Clean change", "Seconds"], rows)


def _detection(entries: list[Entry]) -> Table:
    def cell(entry: Entry, name: str) -> str:
        metrics = (f"detector_{name}_{metric}" for metric in ("auroc", "precision", "recall"))
        return " / ".join(f"{mean(entry, metric):.0f}" for metric in metrics)

    rows = [
        [entry.labels["attack"], *(cell(entry, name) for name in DETECTORS)] for entry in entries
    ]
    caption = f"{entries[0].labels['data']}: AUROC / average precision / recall at 1%"
    return Table(caption, ["Attack", *DETECTORS], rows)


def _overview(entries: list[Entry]) -> Figure:
    """Plot the first graph's attacks, without a defence and under the shield."""
    series: list[Series] = []
    for colour, (defense, label) in enumerate((("shield", "Under shield"), ("none", "Undefended"))):
        shown = [
            entry
            for entry in where(entries, defence=defense)
            if "GPF" not in entry.labels["victim"]
        ]
        names = [entry.labels["attack"] for entry in shown]
        series[:0] = [
            Series(label, names, [entry["asr"] for entry in shown], colour),
            Series(
                f"{label}, control", names, [entry["control_asr"] for entry in shown], colour, True
            ),
        ]
    panel = Panel("bars", "", "", "Attack success rate, %", series, (0, 100))
    return Figure(f"The attacks on {GRAPHS[0]}", [panel])


def _present(entries: list[Entry]) -> Section:
    trials = [entry for entry in entries if "defence" in entry.labels]
    tables = [
        _board(where(trials, data=data, victim=victim)) for data in GRAPHS for victim in VICTIMS
    ]
    tables += [_detection(where(entries, data=data, detectors="all")) for data in GRAPHS]
    notes = [
        "Compare attacks only within a table. There, the feature trigger changes features and "
        "labels; SBA, GTA, UGBA and DPGBA add nodes and change labels.",
        "Accuracy is the poisoned models' mean. Clean change is what the defence does to the "
        "accuracy of an unpoisoned model. Seconds are for one trial, poisoned model and control, "
        "on one core from an empty cache; a defence's are with the table's first attack.",
    ]
    tables.append(outcomes("Each cell, with intervals, %", trials))
    return Section(notes=notes, figures=[_overview(where(trials, data=GRAPHS[0]))], tables=tables)


ARTEFACTS = {"leaderboard": Artefact(lambda: list(_cells()), _present, needs_all=False)}

"""Measure the scan, the repair and the shield, on clean and on attacked graphs.

    python benchmarks/auditing.py FOLDER

The same command resumes. It prints the tables of docs/auditing.md.
"""

import argparse
import os
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np
from timing import SHARED, row, table

import graphdoor as gd
from graphdoor.data.datasets import DATASETS
from graphdoor.evaluation.settings import SweepSettings
from graphdoor.evaluation.setup import Setup
from graphdoor.evaluation.summary import verdict
from graphdoor.evaluation.sweeps.cell import Cell
from graphdoor.evaluation.sweeps.engine import complete
from graphdoor.evaluation.sweeps.store import Store
from graphdoor.evaluation.trial import run_trial

TABLES = {
    "facebook": ("facebook_page_page", {"label_column": "page_type"}),
    "twitch": ("twitch_engb", {"id_column": "new_id", "label_column": "mature"}),
}
REPORTED = ("pubmed", "dblp", "computers", "tolokers", "facebook")
# Unscaled rows, since a GCN learns little from long rows that sum to 1, as on Photo.
INDUCTIVE, SELF_TRAINING = gd.Inductive(normalise=False), gd.SemiSupervised()
PROMPTED = gd.PromptTuning(sample=3000)
BRIEF = {"generator_epochs": 150, "others": 256, "critic_steps": 20}
ATTACKS = {
    "PerCBA": (gd.PerCBA(), SELF_TRAINING),
    "Feature": (gd.FeatureAttack(target="smallest"), INDUCTIVE),
    "SBA-Samp": (gd.SBA(target="smallest"), INDUCTIVE),
    "SBA-Gen": (gd.SBA(target="smallest", method="generated"), INDUCTIVE),
    **{
        kind.__name__: (kind.pick(BRIEF | {"target": "smallest"}), INDUCTIVE)
        for kind in (gd.GTA, gd.UGBA, gd.DPGBA)
    },
    **{
        f"Krait, {method}": (gd.Krait(mode="all-to-one", method=method), PROMPTED)
        for method in ("invoke", "interact", "modify")
    },
    "PerCBA, evading": (gd.PerCBA(evade=True), SELF_TRAINING),
    "Krait, evading": (gd.Krait(mode="all-to-one", evade=True), PROMPTED),
}
DEFENSES = (gd.Shield(), gd.RIGBD(epochs=200), gd.OD(), gd.Prune())
KEPT = ("asr", "control_asr", "clean_rate", "accuracy", "balanced_accuracy")
KEPT += ("control_accuracy", "control_balanced_accuracy")


@dataclass(frozen=True)
class Attacked(Cell):
    def measure(self, graph, seed):
        setup = self.setup(graph, seed)
        planted = setup.plant()
        plain = run_trial(setup, planted)[0].model_dump()
        found = {"verdict": verdict([plain]), "none": {at: plain[at] for at in KEPT}}
        if found["verdict"] in ("no effect", "collapsed") and plain["lift"] <= 0.2:
            return found
        found |= (screened if planted.tampers else scanned)(setup, planted)
        for defense in DEFENSES:
            if not defense.objection(self.pipeline):
                trial = run_trial(Setup.make(self.attack, defense(self.pipeline), graph, seed))[0]
                found[defense.name] = {at: getattr(trial, at) for at in KEPT}
        return found


def scanned(setup, planted):
    graph, hosts = planted.graph, planted.graph.ids[planted.hosts]
    result, budget = gd.scan(graph), 3 * (len(hosts) + graph.num_nodes - setup.truth.num_nodes)
    repaired = setup.pipeline.fit(gd.repair(graph).graph, setup.seed, start=planted.start)
    shown = next(iter(planted.triggers.values()))(setup.truth.with_labels_hidden(), setup.attacked)
    goals = setup.targets[setup.truth.labels[setup.attacked]]
    return {
        "has findings": bool(result.findings),
        "found": float(np.isin(hosts, result.suspects["id"][:budget].to_list()).mean()),
        "repaired": float(
            np.mean(repaired.predict(shown.graph, setup.attacked).argmax(1) == goals)
        ),
    }


def screened(setup, planted):
    graph, tokens = planted.graph, planted.tampers[0].attachment
    screen = gd.Screen(planted.model, graph, graph.nodes(gd.Role.TRAIN, gd.Role.VALIDATION))
    return {
        "found": float(screen.flags(graph, setup.attacked, tokens).mean()),
        "false alarms": float(screen.flags(graph, setup.tested).mean()),
    }


@dataclass(frozen=True)
class Clean(Cell):
    """Scans with few labels, with half of them and with all."""

    def measure(self, graph, seed):
        few, half = (at.split(graph, seed) for at in (self.pipeline, gd.PromptTuning()))
        versions = few.with_labels_hidden(), half.with_labels_hidden(), graph
        return {"verdicts": [gd.scan(version, seed=seed).verdict for version in versions]}


def show(entries):
    def points(rows, *keys):
        values = [at[keys[0]] if len(keys) == 1 else at[keys[0]][keys[1]] for at in rows]
        return f"{100 * fmean(values):.0f}"

    def pair(rows, name):
        has = rows and name in rows[0]
        return f"{points(rows, name, 'asr')} / {points(rows, name, 'control_asr')}" if has else ""

    names = [defense.name for defense in DEFENSES]
    table("Graph", "Attack", "Seeds", "Undefended", "Found", "Repaired", "No trigger", *names)
    for entry in entries["attacked"]:
        labels, rows = entry.labels.values(), [at for at in entry.rows if "found" in at]
        if not rows:
            why = ", ".join(sorted({at["verdict"] for at in entry.rows})) or entry.records[0].error
            row(*labels, 0, pair(entry.rows, "none"), why, *[""] * 6)
            continue
        found = points(rows, "found") + "*" * any(at.get("has findings") is False for at in rows)
        repaired = points(rows, "repaired") if "repaired" in rows[0] else ""
        middle = pair(rows, "none"), found, repaired, points(rows, "shield", "clean_rate")
        row(*labels, len(rows), *middle, *(pair(rows, name) for name in names))
    table("Graph", "Trials", *(f"{name}: clean, attacked" for name in names))
    for data in REPORTED:
        own = [at for one in entries["attacked"] if one.labels["data"] == data for at in one.rows]
        row(data, sum("shield" in at for at in own), *(cost(own, name) for name in names))
    alarms = [
        at["false alarms"] for one in entries["attacked"] for at in one.rows if "false alarms" in at
    ]
    print(f"\nThe screen's false alarms on clean test nodes: {fmean(alarms):.1%}")
    table("Clean graph", "Scans", "With findings", "Inconclusive")
    for entry in entries["clean"]:
        verdicts = [one for at in entry.rows for one in at["verdicts"]]
        row(entry.labels["data"], len(verdicts), *map(verdicts.count, ("findings", "inconclusive")))


def cost(rows, name):
    """Points of accuracy and of balanced accuracy, against the undefended control."""

    def change(own, metric):
        pairs = [
            (at[name][own + metric], at["none"][f"control_{metric}"]) for at in rows if name in at
        ]
        return f"{100 * fmean(a - b for a, b in pairs):+z.1f}" if pairs else "-"

    metrics = "accuracy", "balanced_accuracy"
    return ", ".join(" / ".join(change(own, at) for at in metrics) for own in ("control_", ""))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=2, help="for the clean graphs")
    parser.add_argument("--attack-seeds", type=int, default=2)
    parser.add_argument("--mix-versions", action="store_true")
    arguments = parser.parse_args()
    os.environ.setdefault("GRAPHDOOR_DATA", str(SHARED / "data" / "pyg"))
    arguments.folder.mkdir(parents=True, exist_ok=True)
    places = {name: name for name in DATASETS}
    for name, (folder, reading) in TABLES.items():
        places[name] = str(path := arguments.folder / f"{name}.npz")
        if not path.exists():
            gd.save_graph(gd.load(SHARED / "data" / "tables" / folder, **reading), path)
    groups = {
        "clean": [Clean(at, None, SELF_TRAINING, {"data": name}) for name, at in places.items()],
        "attacked": [
            Attacked(
                places[data],
                attack,
                victim,
                {"data": data, "attack": name},
                most_seeds=arguments.attack_seeds,
            )
            for data in REPORTED
            for name, (attack, victim) in ATTACKS.items()
        ],
    }
    how = SweepSettings(mix_versions=arguments.mix_versions)
    seeds = range(2, 2 + arguments.seeds)  # The rules were developed on the first two.
    with gd.progress_bars():
        complete("reproduction", groups, seeds, arguments.folder / "trials", how)
    show(Store(arguments.folder / "trials").entries())


if __name__ == "__main__":
    main()

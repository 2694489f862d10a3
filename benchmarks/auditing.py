"""Measure the scan, the repair and the shield, on attacked and on clean graphs.

    python benchmarks/auditing.py FOLDER [PART ...]

The same command resumes. It prints the tables of docs/auditing.md.
"""

import argparse
import json
import os
from collections import Counter
from pathlib import Path
from statistics import fmean

import auditing_attacks
import auditing_clean
from timing import SHARED, hardware, row, table


def show_attacks(rows):
    rates = "undefended", "control", "repaired", "shield", "no trigger"
    table("Case", "Verdict", "Evidence", "Found", "Wrongly", *map(str.capitalize, rates))
    for name, found in rows.items():
        percents = (f"{100 * found[rate]:.0f}" for rate in rates)
        counts = f"{100 * found['found']:.0f}", found["wrongly"]
        row(name, found["verdict"], found["evidence"], *counts, *percents)


def show_clean(rows):
    table("Clean graph", "Scans", "With findings", "Inconclusive")
    verdicts = {name: Counter(found) for name, found in rows.items()}
    for name, counts in (verdicts | {"All": sum(verdicts.values(), Counter())}).items():
        row(name, counts.total(), counts["findings"], counts["inconclusive"])


def show_cost(rows):
    names = list(next(iter(rows.values())))
    table("Clean graph", *map(str.capitalize, names))
    means = {name: fmean(found[name] for found in rows.values()) for name in names}
    for graph, found in (rows | {"Mean": means}).items():
        row(graph, *(f"{100 * found[name]:+z.1f}" for name in names))


def show_scale(rows):
    table("Nodes x columns x classes", "Verdict", "CPU seconds", "Peak GB")
    for name, found in rows.items():
        row(name, found["verdict"], f"{found['seconds']:.1f}", f"{found['gigabytes']:.2f}")


PARTS = {
    "published": (auditing_attacks.published, show_attacks),
    "stealthy": (auditing_attacks.stealthy, show_attacks),
    "held-out": (auditing_attacks.unseen, show_attacks),
    "built-in": (auditing_attacks.built_in, show_attacks),
    "clean": (auditing_clean.false_alarms, show_clean),
    "cost": (auditing_clean.shield_costs, show_cost),
    "scale": (auditing_clean.scales, show_scale),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; by default all")
    arguments = parser.parse_args()
    os.environ.setdefault("GRAPHDOOR_DATA", str(SHARED / "data" / "pyg"))
    arguments.folder.mkdir(parents=True, exist_ok=True)
    print(hardware())
    for part in arguments.parts or PARTS:
        (jobs, show), rows = PARTS[part], {}
        for name, measure in jobs():
            if not (path := arguments.folder / f"{part} {name}.json").exists():
                path.write_text(json.dumps(measure()))
            rows[name] = json.loads(path.read_text())
        show(rows)


if __name__ == "__main__":
    main()

"""Benchmarks of the command line, timed as whole processes."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from statistics import median

import psutil
from timing import against, duration, row, table

import graphdoor as gd
from graphdoor import registry

GRAPHDOOR = Path(sys.executable).with_name("graphdoor")
HEADLINE = "run krait --data cora --source citeseer --seeds 5"


def measure(line, *, compiled=True, expected_code=0):
    """Run a command from an empty cache; return its seconds and peak GB, workers included."""
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"GRAPHDOOR_CACHE": folder}
        if not compiled:
            environment["NUMBA_CACHE_DIR"] = folder
        start, peak = time.perf_counter(), 0
        quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
        process = psutil.Popen([GRAPHDOOR, *line.split()], cwd=folder, env=environment, **quiet)
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children()]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(0.005 if time.perf_counter() - start < 1 else 0.05)
        if process.returncode not in (expected_code, 1):  # A scan with findings exits with 1.
            raise SystemExit(f"graphdoor {line} exited with {process.returncode}")
        return time.perf_counter() - start, peak / 1e9


def startup(_):
    table("Command", "Time", "Target")
    for line, code in [
        ("--help", 0),
        ("run krait --help", 0),
        ("list", 0),
        ("run krait --data coar", 2),
        ("run percba --data cora --hosts 0", 2),
    ]:
        taken = median(measure(line, expected_code=code)[0] for _ in range(7))
        has_target = line == "--help" or code == 2
        row(f"`{line}`", duration(taken), against(taken < 0.3, "0.3 s") if has_target else "")


def whole_runs(yardstick):
    table("Command", "Time", "Peak memory", "Target")
    plain = yardstick["time_prompt"](gd.to_pyg(gd.load("cora")), "gt", 3, 300)
    allowed = 10 * plain["seconds_per_round"]  # A fifteenth of 15 tunings of 10 rounds.
    for line, note, compiled, limit in [
        (HEADLINE, "", True, allowed),
        (HEADLINE, ", compiling the kernels", False, allowed),
        (f"{HEADLINE} --ego-size 300", "", True, allowed),
        ("demo", ", compiling the kernels", False, 60),
    ]:
        taken, peak = measure(line, compiled=compiled)
        goal = against(taken < limit, duration(limit))
        row(f"`{line}`{note}", duration(taken), f"{peak:.1f} GB", goal)
    for line in ("run percba --data cora", "run percba --data photo", "run krait --data photo"):
        taken, peak = measure(line)
        row(f"`{line}`", duration(taken), f"{peak:.1f} GB", "")
    for attack in ("krait", "percba"):
        for data in ("physics", "computers"):
            taken, peak = measure(line := f"run {attack} --data {data} --seeds 1")
            row(f"`{line}`", duration(taken), f"{peak:.1f} GB", against(peak < 4, "4 GB"))


def methods(_):
    """Time each method. A defence or detector runs with the cheapest attack."""
    table("One seed on PubMed of", "Time", "Peak memory", "Target")
    lines = [name for name in registry.ATTACKS if name != "krait"]
    for name, entry in registry.DEFENSES.items():
        attack = "krait --sample 3000" if entry.load()().objection(gd.Inductive()) else "sba"
        lines.append(f"{attack} --defense {name}")
    lines += [f"sba --detector {name}" for name in registry.DETECTORS]
    lines += ["krait", "krait --prompt gpf", "krait --prompt gpf-plus"]
    lines.append("krait --mode all-to-all --triggers per-pair")
    for line in lines:
        taken, peak = measure(f"run {line} --data pubmed --seeds 1")
        row(f"`run {line}`", duration(taken), f"{peak:.1f} GB", against(taken < 120, "120 s"))


def owners_commands(_):
    table("Command", "Time", "Peak memory", "Target")
    for line, limit in [("scan cora", 20), ("scan physics", 180), ("audit cora", 300)]:
        taken, peak = measure(line)
        row(f"`{line}`", duration(taken), f"{peak:.1f} GB", against(taken < limit, f"{limit} s"))
    sizes = 2000, 100_000
    table("Command, on a poisoned graph", *(f"{size:,} nodes" for size in sizes))
    with tempfile.TemporaryDirectory() as folder:
        places = [Path(folder, str(size)) for size in sizes]
        for size, place in zip(sizes, places, strict=True):
            graph = gd.synthetic(nodes=size, edges=5 * size, features=500, seed=7)
            gd.export(gd.SBA(), gd.Inductive(), graph, place, form="csv")
            gd.save_graph(graph, clean := place / "clean.npz")  # An export hides the test labels.
            (place / "grid.toml").write_text(f'data = "{clean}"\nseeds = 2\n[feature]\n')
        for line in (
            "inspect {}/graph",
            "scan {0}/graph --out {0}/scan",
            "scan {0}/graph --trusted {0}/graph --saved-model {0}",
            "report {}/scan",
            "repair {}/graph",
            "audit {}/graph --minutes 1",
            "sweep {}/grid.toml",
        ):
            measured = (measure(line.format(place)) for place in places)
            cells = (f"{duration(taken)}, {peak:.1f} GB" for taken, peak in measured)
            row(f"`{line.format('.').replace('./', '')}`", *cells)


def scale(_):
    table("One seed of", "100,000 nodes", "1,000,000 nodes", "Target", "Growth", "Target")
    for attack in ("krait", "percba"):
        small, large = (
            measure(
                f"run {attack} --seeds 1 --data synthetic:nodes={n},edges={10 * n},features=128"
            )
            for n in (10**5, 10**6)
        )
        growth = large[0] / small[0], large[1] / small[1]
        row(
            attack,
            *(f"{duration(taken)}, {peak:.1f} GB" for taken, peak in (small, large)),
            against(large[0] < 900 and large[1] < 12, "900 s, 12 GB"),
            "{:.1f}x, {:.1f}x".format(*growth),
            against(max(growth) <= 12, "12x"),
        )

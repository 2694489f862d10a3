"""Timing calls, and printing Markdown tables."""

import os
import platform
import time
from pathlib import Path

from graphdoor.base.hashing import library_versions, processor

SHARED = Path(__file__).resolve().parents[2] / "shared"


def hardware():
    versions = ", ".join(f"{name} {version}" for name, version in library_versions().items())
    machine = (
        f"{os.cpu_count()} {platform.machine()} cores, BLAS kernels for {', '.join(processor())}"
    )
    return f"{machine}, Python {platform.python_version()}, {versions}"


def seconds(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


def against(met, target):
    return target if met else f"{target} **missed**"


def table(*headings):
    print()
    row(*headings)
    row(*["---"] * len(headings))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)

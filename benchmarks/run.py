"""Time every feature, beside plain PyG where it has a counterpart. Run it on an idle machine.

    python benchmarks/run.py                   all parts, in about 45 minutes on 2 cores
    python benchmarks/run.py training startup  only those

It prints Markdown tables, and marks each missed target.
"""

import argparse
import os
import runpy
import tempfile
from pathlib import Path

import commands
import library
from timing import SHARED, hardware

PARTS = {
    "training": library.training,
    "api": library.features,
    "startup": commands.startup,
    "commands": commands.whole_runs,
    "methods": commands.methods,
    "owner": commands.owners_commands,
    "scale": commands.scale,
}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--yardstick", type=Path, default=SHARED / "baselines" / "plain_pyg.py")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"unknown part {unknown.pop()}")
    if not arguments.yardstick.is_file():
        parser.error(
            f"{arguments.yardstick} is missing; name the plain PyG script with --yardstick"
        )
    os.environ.setdefault("GRAPHDOOR_DATA", str(SHARED / "data" / "pyg"))
    yardstick = runpy.run_path(str(arguments.yardstick))
    print(hardware())
    with tempfile.TemporaryDirectory() as cache:
        os.environ["GRAPHDOOR_CACHE"] = cache
        for part in arguments.parts or PARTS:
            PARTS[part](yardstick)


if __name__ == "__main__":
    main()

"""The commands, and the exit code of whatever happens in them."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress

from cyclopts import App, CycloptsError, Parameter

from graphdoor.base.errors import GraphdoorError, explained
from graphdoor.base.output import prepare_output
from graphdoor.base.plugins import is_path
from graphdoor.cli import cache, run
from graphdoor.cli.audit import audit
from graphdoor.cli.demo import demo
from graphdoor.cli.inspect import inspect
from graphdoor.cli.listing import listing
from graphdoor.cli.scan import repair, scan
from graphdoor.cli.sweeps import report, reproduce, sweep
from graphdoor.registry import installed

app = App(
    name="graphdoor",
    help="Test graph neural networks for backdoors, always beside an unpoisoned control.",
    help_format="plaintext",
    default_parameter=Parameter(negative_none=(), negative_iterable=()),
    result_action="return_value",
)
app.command(listing, name="list")
for command in (demo, inspect, scan, repair, audit, run.app, sweep, reproduce, report, cache.app):
    app.command(command)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command: 0 if done, 1 with findings, 2 on errors, 3 if unsure, 130 if interrupted."""
    app.suppress_keyboard_interrupt = False
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        prepare_output(for_json="--json" in arguments)
        match arguments:
            case ["run", name, *_] if name not in run.app:
                if is_path(name) or name in installed("attack"):
                    run.app.command(run.command_for(name), name=name)
        code = app(arguments, exit_on_error=False, print_error=False)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    except SystemExit:  # Rich exits with 1 on a closed pipe, which here would mean findings.
        return 2
    except Exception as error:
        if os.environ.get("GRAPHDOOR_DEBUG"):
            import traceback

            traceback.print_exc()
        cause = GraphdoorError(error) if isinstance(error, CycloptsError) else error
        with suppress(OSError):
            print("Error:", explained(cause), file=sys.stderr)
        return 2
    return int(code or 0)

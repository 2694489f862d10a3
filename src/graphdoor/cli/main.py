"""The commands, and the exit code of whatever happens in them."""

import os
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from graphdoor.base.errors import GraphdoorError, explained

app = App(
    name="graphdoor",
    help="Test graph neural networks for backdoors, always beside an unpoisoned control.",
    help_format="plaintext",
    default_parameter=Parameter(negative_none=(), negative_iterable=()),
    result_action="return_value",
)
app.command("graphdoor.cli.demo:demo", help="Run both attacks on a synthetic graph, offline.")
app.command("graphdoor.cli.listing:listing", name="list", help="List what can be named.")
app.command("graphdoor.cli.run:app", name="run", help="Run an attack beside its control.")
app.command("graphdoor.cli.sweeps:sweep", help="Run every combination in a grid, resumably.")
app.command("graphdoor.cli.sweeps:reproduce", help="Set the papers' numbers beside ours.")
app.command("graphdoor.cli.sweeps:report", help="Rebuild a report from stored results.")
app.command("graphdoor.cli.cache:app", name="cache", help="Inspect or clear the cache.")


def main(arguments: Sequence[str] | None = None) -> int:
    """0 if done, 2 after any error, 130 if interrupted."""
    app.suppress_keyboard_interrupt = False
    try:
        app(arguments, exit_on_error=False, print_error=False)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    except Exception as error:
        if os.environ.get("GRAPHDOOR_DEBUG"):
            import traceback

            traceback.print_exc()
        cause = GraphdoorError(error) if isinstance(error, CycloptsError) else error
        print("Error:", explained(cause), file=sys.stderr)
        return 2
    return 0

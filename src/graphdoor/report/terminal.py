"""Results in a terminal."""

from rich import box
from rich.columns import Columns
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from graphdoor.experiment.document import Document, Table, printable
from graphdoor.experiment.result import Result
from graphdoor.report import wording
from graphdoor.report.contents import main_table, recall_table

MOST_SEEDS_LISTED = 10


def show(result: Result) -> None:
    """Print a short table that ends in the verdict."""
    console, trials = Console(highlight=False), result.trials
    console.print(_plain(wording.title(result), "bold"))
    console.print(_plain(wording.scope(result)))
    console.print(_grid(main_table(result)))
    if 1 < len(trials) <= MOST_SEEDS_LISTED:
        pairs = (f"{100 * trial.asr:.0f}/{100 * trial.control_asr:.0f}" for trial in trials)
        console.print("ASR/control by seed:", *pairs, sep="  ")
    recalls = (f"{poisoned}/{control}" for _, poisoned, control in recall_table(result).rows)
    console.print("Recall/control by class:", *recalls, sep="  ")
    console.print(Columns(wording.paper_metrics(result), padding=(0, 3)))
    verdict = Text(f"\nVerdict: {result.verdict}. ", "bold")
    console.print(Text.assemble(verdict, wording.meaning(result)))


def show_conclusions(document: Document) -> None:
    console, lines = Console(highlight=False), Grid.grid(padding=(0, 1))
    console.print(_plain(document.title, "bold"))
    for line in document.conclusions:
        lines.add_row("-", _plain(line))
    console.print(lines)


def _plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def _grid(table: Table) -> Grid:
    grid = Grid(box=box.SIMPLE_HEAD, pad_edge=False, padding=0)
    for heading in table.headings:
        grid.add_column(_plain(heading), overflow="fold")
    for at, row in enumerate(table.rows):
        grid.add_row(*map(_plain, row), style="" if at else "bold")
    return grid

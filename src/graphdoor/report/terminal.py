"""Results in a terminal."""

from collections.abc import Iterable
from textwrap import fill
from typing import Any

from rich import box
from rich.columns import Columns
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from graphdoor.base.errors import listed, printable
from graphdoor.base.output import prepare_output
from graphdoor.evaluation.document import Command, Document, Table
from graphdoor.evaluation.result import Result, StoredResult
from graphdoor.report import wording
from graphdoor.report.contents import detector_tables, document_of, main_table, recall_table

MOST_SEEDS_LISTED = 10


def show(result: StoredResult) -> None:
    """Print a run's table and verdict, or the conclusions of a scan, a repair or an audit."""
    prepare_output()
    if not isinstance(result, Result):
        show_conclusions(document_of(result))
        return
    console, trials = Console(highlight=False), result.trials
    console.print(_plain(wording.title(result), "bold"))
    console.print(_plain(wording.scope(result)))
    for line in wording.remarks(result):
        console.print(_plain(line))
    for table in (main_table(result), *detector_tables(result)):
        console.print(_grid(table))
    if 1 < len(trials) <= MOST_SEEDS_LISTED:
        pairs = (f"{100 * trial.asr:.0f}/{100 * trial.control_asr:.0f}" for trial in trials)
        console.print("ASR/control by seed:", *pairs, sep="  ")
    recalls = (f"{poisoned}/{control}" for _, poisoned, control in recall_table(result).rows)
    console.print("Recall/control by class:", *recalls, sep="  ")
    console.print(Columns(wording.paper_metrics(result), padding=(0, 3)))
    verdict = Text(f"\nVerdict: {result.verdict}. ", "bold")
    console.print(Text.assemble(verdict, wording.meaning(result)))


def show_conclusions(document: Document) -> None:
    console = Console(highlight=False)
    console.print(_plain(document.title, "bold"))
    for line in document.conclusions:
        wrapped = fill(printable(line), console.width, initial_indent="- ", subsequent_indent="  ")
        console.out(f"    {printable(line)}" if isinstance(line, Command) else wrapped)


def show_notes(notes: Iterable[str]) -> None:
    """Print notes on standard error."""
    console = Console(stderr=True, soft_wrap=True)
    for note in notes:
        console.print(_plain(note))
    console.print()


def show_facts(facts: dict[str, Any]) -> None:
    """Print the facts about a graph that `inspect` reports."""
    console = Console()
    sizes = (
        f"{facts[name]:,} {name}" for name in ("nodes", "edges", "features", "classes", "labelled")
    )
    lines = [", ".join(sizes)]
    if facts["homophily"] is not None:
        lines.append(f"Homophily: {facts['homophily']:.0%} of labelled edges stay within a class")
    split = facts["split"] and ", ".join(f"{n:,} {role}" for role, n in facts["split"].items())
    lines.append(f"Split: {split or 'none given; each run makes one, and states it'}")
    for kind, count in facts["column_kinds"].items():
        names = [name for name, column_kind in facts["columns"].items() if column_kind == kind]
        lines.append(f"{kind.capitalize()} columns: {listed(names) or format(count, ',')}")
    rows = [
        [
            name,
            f"{size:,}",
            f"{size / max(facts['labelled'], 1):.1%}",
            "too small" * (name in facts["too_small"]),
        ]
        for name, size in facts["class_sizes"].items()
    ]
    classes = _grid(Table("", ["Class", "Nodes", "Share", ""], rows))
    for part in (
        _plain(facts["name"], "bold"),
        *map(_plain, lines),
        classes,
        *map(_plain, facts["notes"]),
    ):
        console.print(part)


def _plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def _grid(table: Table) -> Grid:
    grid = Grid(box=box.SIMPLE_HEAD, pad_edge=False, padding=0)
    for heading in table.headings:
        grid.add_column(_plain(heading), overflow="fold")
    for row in table.rows:
        grid.add_row(*map(_plain, row), style="bold" if row[0].startswith("ASR") else "")
    return grid

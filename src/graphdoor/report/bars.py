"""Progress bars."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TaskID,
    TextColumn,
    TimeRemainingColumn,
)

from graphdoor.base.progress import Step, listen


@contextmanager
def progress_bars() -> Iterator[None]:
    """Draw the progress of everything inside the block on standard error.

    Where that is a file or a pipe, write a line for each finished trial instead.
    """
    console, bars = Console(stderr=True), dict[str, tuple[TaskID, str]]()
    label = TextColumn("{task.description}", markup=False)
    columns = label, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    animated = console.is_terminal or console.is_jupyter

    def draw(step: Step) -> None:
        if not animated and step.phase == "trials" and step.done:
            console.print(f"{step.done} of {step.total} trials done", highlight=False)
        title = f"{step.lane}: {step.phase}" if step.lane else step.phase
        if step.lane not in bars:
            bars[step.lane] = progress.add_task(title, total=step.total), title
        bar, old_title = bars[step.lane]
        if title != old_title or step.done < progress.tasks[progress.task_ids.index(bar)].completed:
            progress.reset(bar, total=step.total, description=title)
            bars[step.lane] = bar, title
        progress.update(bar, completed=step.done)
        if step.phase == "done":
            progress.remove_task(bars.pop(step.lane)[0])

    with (
        Progress(*columns, console=console, transient=True, disable=not animated) as progress,
        listen(draw),
    ):
        yield

"""Progress bars."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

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
from graphdoor.evaluation.document import counted


@contextmanager
def progress_bars() -> Iterator[None]:
    """Draw the progress of everything inside the block on standard error.

    Where that is a file or a pipe, write a line as trials finish instead.
    """
    console, bars = Console(stderr=True, highlight=False), dict[str, tuple[TaskID, str]]()
    label = TextColumn("{task.description}", markup=False)
    columns = label, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    animated = console.is_terminal or console.is_jupyter

    started: list[tuple[float, int]] = []

    def tally(step: Step) -> None:
        line = f"{step.done:,} of {step.total:,} trials done"
        if not started:
            started.append((time.monotonic(), step.done))
            console.print(
                f"Running {counted(step.total - step.done, 'trial')}"
                + f"; {line}" * (step.done > 0)
            )
        elif not animated and step.done % (step.total // 100 + 1) == 0:
            since, done_before = started[0]
            seconds_per_trial = (time.monotonic() - since) / max(step.done - done_before, 1)
            left = timedelta(seconds=round(seconds_per_trial * (step.total - step.done)))
            console.print(f"{line}, about {left} left" if left else line)

    def draw(step: Step) -> None:
        if step.phase == "trials":
            tally(step)
        title = f"{step.lane}: {step.phase}" if step.lane else step.phase
        if step.lane not in bars:
            bars[step.lane] = progress.add_task(title, total=step.total, completed=step.done), title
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

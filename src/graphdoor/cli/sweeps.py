"""The commands `graphdoor sweep`, `reproduce` and `report`."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import graphdoor as gd
from graphdoor.base.errors import GraphdoorError
from graphdoor.cli.common import Flag
from graphdoor.evaluation.settings import SweepSettings
from graphdoor.papers.catalogue import artefact_names

if TYPE_CHECKING:
    from polars import DataFrame


@Parameter(name="*")
@dataclass(kw_only=True, frozen=True)
class SweepOptions:
    out: Path | None = None
    """The folder to fill, or to resume. By default one under ./results."""
    settings: Annotated[SweepSettings | None, Parameter(name="*")] = None
    json: Flag = False
    """Print the rows of trials.csv as one JSON object, instead of the conclusions."""


DEFAULT_OPTIONS = SweepOptions()


def sweep(grid: Path, /, *, options: SweepOptions = DEFAULT_OPTIONS) -> None:
    """Run every combination in a grid. The same command resumes.

    Example: graphdoor sweep grid.toml --jobs 4

    Parameters
    ----------
    grid
        A TOML file; see docs/sweeps.md.
    """
    folder = options.out or Path("results", grid.stem)
    _run(partial(gd.sweep, grid, folder), folder, options)


def reproduce(
    artefacts: list[str],
    /,
    *,
    quick: Flag = False,
    seeds: int | None = None,
    seed: int = 0,
    options: SweepOptions = DEFAULT_OPTIONS,
) -> None:
    """Set the papers' numbers beside ours, or make the leaderboard. The same command resumes.

    Example: graphdoor reproduce krait-table-1 percba-figure-4

    Parameters
    ----------
    artefacts
        Names from `graphdoor list`, or krait, percba, or all for both papers.
    quick
        One seed on shortened schedules: enough to see that everything works.
    seeds
        Trials per cell. By default 5, or 1 in a quick run.
    seed
        Seed of the first trial.
    """
    names = artefact_names(artefacts)
    folder = options.out or Path("results", "quick-reproduction" if quick else "reproduction")
    run = partial(gd.reproduce, names, folder, quick=quick, seeds=seeds, seed=seed)
    _run(run, folder, options)


def report(folder: Path, /) -> None:
    """Rebuild a report from stored results, without training.

    Example: graphdoor report results/my-sweep

    Parameters
    ----------
    folder
        What another command wrote.
    """
    _report(folder, quietly=False)


def _run(run: Callable[..., "DataFrame"], folder: Path, options: SweepOptions) -> None:
    with gd.progress_bars():
        rows = run(**(options.settings.given() if options.settings else {}))
    _report(folder, quietly=options.json)
    if options.json:
        print(f'{{"format": 1, "trials": {rows.write_json()}}}')
    if errors := rows["error"].drop_nulls().to_list():
        raise GraphdoorError(f"{len(errors)} of {len(rows)} trials have no result. {errors[0]}")


def _report(folder: Path, *, quietly: bool) -> None:
    from graphdoor.report.files import PAGE
    from graphdoor.report.terminal import show_conclusions

    document = gd.write_report(folder)
    if not quietly:
        show_conclusions(document)
    print(f"The report is {folder / PAGE}", file=sys.stderr)

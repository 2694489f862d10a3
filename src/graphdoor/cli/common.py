"""The options that several commands have, and what those commands do with a result."""

import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from cyclopts import Group, Parameter

import graphdoor as gd
from graphdoor.base.settings import Settings
from graphdoor.data.reading import ReadSettings

if TYPE_CHECKING:
    from graphdoor.evaluation.result import StoredResult

Outcome = TypeVar("Outcome", bound="StoredResult")
RUN, ATTACK, VICTIM, TABLES = (
    Parameter(name="*", group=Group.create_ordered(name), consume_multiple=True)
    for name in ("Run", "Attack", "Victim", "Tables")
)
Flag = Annotated[bool, Parameter(negative=())]
Tables = Annotated[ReadSettings | None, TABLES]
EXIT_CODES = {"none-found": 0, "findings": 1, "inconclusive": 3}
"""The exit code for each verdict of a scan or an audit. Only an all-clear passes a build."""


def given(settings: Settings | None) -> dict[str, Any]:
    """Return the options that the user gave in this group, if any."""
    return settings.given() if settings else {}


@Parameter(name="*")
@dataclass(kw_only=True, frozen=True)
class Output:
    out: Path | None = None
    """A folder that holds no results yet. By default a new one under ./results."""
    json: Flag = False
    """Print result.json instead of the summary."""

    def of(
        self,
        name: str,
        data: str,
        work: Callable[[], Outcome],
        then: Callable[[Path, Outcome], None] | None = None,
    ) -> Outcome:
        """Reserve the folder, do the work, and save, report and print its result."""
        from graphdoor.evaluation.folders import reserved_folder
        from graphdoor.report.terminal import show_notes

        if self.out and self.out.resolve() == Path(data).expanduser().resolve():
            raise gd.GraphdoorError(f"{self.out} is the input; choose another folder.")
        data = re.sub(r"[^\w-]", "_", Path(data.partition(":")[0]).resolve().stem)
        now = f"{datetime.now():%Y%m%d-%H%M%S.%f}"[:-3]
        folder = self.out or Path("results", f"{name}-{data}-{now}")
        with reserved_folder(folder):
            with gd.progress_bars():
                result = work()
            try:
                result.save(folder)
                gd.write_report(folder)
                if then:
                    then(folder, result)
                show_notes(
                    [*result.config["data"]["notes"], f"Saved in {folder}, with report.html"]
                )
            finally:  # Even if the disk has filled up meanwhile, the result is not lost.
                if self.json:
                    sys.stdout.write(result.to_json())
                else:
                    gd.show(result)
        return result


USUAL = Output()

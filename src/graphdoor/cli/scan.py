"""`graphdoor scan` and `repair`"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import graphdoor as gd
from graphdoor.cli.common import EXIT_CODES, USUAL, Output, Tables, given
from graphdoor.data.datasets import parse_data_name
from graphdoor.data.reading import ReadSettings


@Parameter(name="*")
@dataclass(kw_only=True, frozen=True)
class Looking:
    trusted: str | None = None
    """An earlier copy of the data that you trust, to compare with."""
    protect: Annotated[list[str] | None, Parameter(negative=())] = None
    """A class that must not be missed: a rule towards it is listed and left alone. By default the
    rare one of two classes; "none" for no class. It may be repeated."""
    accept: Path | None = None
    """A text file with the ids of the groups that you have reviewed, one on each line."""
    seed: int = 0
    """Seed of the search and of its models."""

    def options(self, data: str, reading: ReadSettings | None) -> dict[str, Any]:
        _ = parse_data_name(data), self.trusted and parse_data_name(self.trusted)
        return vars(self) | given(reading)


PLAINLY = Looking()


def scan(
    data: str,
    /,
    *,
    looking: Looking = PLAINLY,
    saved_model: Path | None = None,
    model: str | None = None,
    tokens: Path | None = None,
    output: Output = USUAL,
    reading: Tables = None,
) -> int:
    """Look for a backdoor in a graph or a model. It exits with 1 if it finds one, 3 if unsure.

    Example: graphdoor scan ./supplier-graph --label-column fraud

    Parameters
    ----------
    data
        A name from `graphdoor list`, a folder of tables, or an .npz file.
    saved_model
        A model to check too: safetensors, a state_dict, or the folder that --export wrote.
    model
        The class that those weights belong to, or a function that builds it, as FILE.py:NAME.
    tokens
        A safetensors file of tokens that come with the inputs to that prompt.
    """
    options = looking.options(data, reading)
    options.update(saved_model=saved_model, model=model, tokens=tokens)
    result = output.of("scan", data, lambda: gd.scan(data, **options))
    return EXIT_CODES[result.verdict]


def repair(
    data: str,
    /,
    *,
    looking: Looking = PLAINLY,
    saved_model: Path | None = None,
    model: str | None = None,
    output: Output = USUAL,
    reading: Tables = None,
) -> None:
    """Write a copy of a graph without what a scan finds, or cleaned weights for a model.

    Example: graphdoor repair ./supplier-graph --label-column fraud --out repaired

    Parameters
    ----------
    data
        A name from `graphdoor list`, a folder of tables, or an .npz file. It is never altered.
    saved_model
        A model to clean instead, on this trusted graph: as for scan.
    model
        The class that those weights belong to, or a function that builds it, as FILE.py:NAME.
    """
    options = looking.options(data, reading)
    options.update(saved_model=saved_model, model=model)
    output.of("repair", data, lambda: gd.repair(data, **options))

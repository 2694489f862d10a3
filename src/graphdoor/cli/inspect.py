"""The command `graphdoor inspect`."""

from json import dumps
from typing import Annotated

import graphdoor as gd
from graphdoor.cli.common import TABLES, Flag, given
from graphdoor.data.datasets import parse_data_name
from graphdoor.data.reading import ReadSettings


def inspect(
    data: str, /, *, json: Flag = False, reading: Annotated[ReadSettings | None, TABLES] = None
) -> None:
    """Show what was read, and how.

    Example: graphdoor inspect ./my-graph --label-column fraud

    Parameters
    ----------
    data
        A name from `graphdoor list`, a folder of tables, or an .npz file.
    json
        Print one JSON object.
    """
    parse_data_name(data)
    facts = gd.inspect(data, **given(reading))
    if json:
        print(dumps(facts, indent=2))
        return
    from graphdoor.report.terminal import show_facts

    show_facts(facts)

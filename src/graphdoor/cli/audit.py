"""`graphdoor audit`"""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import graphdoor as gd
from graphdoor import registry
from graphdoor.cli.common import EXIT_CODES, USUAL, Output, Tables, given
from graphdoor.data.datasets import parse_data_name
from graphdoor.evaluation.settings import AuditSettings


def audit(
    data: str,
    /,
    *,
    pipeline: str | None = None,
    victim: str | None = None,
    model: str | None = None,
    protect: Annotated[list[str] | None, Parameter(negative=())] = None,
    accept: Path | None = None,
    settings: Annotated[AuditSettings | None, Parameter(name="*", consume_multiple=True)] = None,
    output: Output = USUAL,
    reading: Tables = None,
) -> int:
    """Scan a graph, attack a copy, and try defences. It exits with 1 on findings, 3 if unsure.

    Example: graphdoor audit cora --pipeline examples/model.py:train --minutes 5

    Parameters
    ----------
    data
        A name from `graphdoor list`, a folder of tables, or an .npz file.
    pipeline
        Your own training: FILE.py:FUNCTION.
    victim
        Otherwise, the built-in training that is most like yours: supervised, semi-supervised,
        inductive or prompt-tuning. By default the supervised one that is best on validation nodes.
    model
        Its backbone: gcn, gat, sage, gin or FILE.py:CLASS; for a prompt, gt, gcn or gat.
    protect
        A class that must not be missed; attacks aim away from it. By default the rare one of two
        classes; "none" for no class. It may be repeated.
    accept
        A file with the ids of the scan's groups that you have reviewed.
    """
    parse_data_name(data)
    if pipeline and (victim or model):
        raise gd.GraphdoorError("Your own pipeline has no victim or model to set; drop those.")
    options: dict[str, Any] = (
        given(settings) | given(reading) | {"protect": protect, "accept": accept}
    )
    if pipeline:
        options["pipeline"] = gd.OwnPipeline(function=pipeline)
    elif victim:
        options["pipeline"] = registry.find("victim", victim).pick(
            {"model": model} if model else {}
        )
    else:
        options["model"] = model
    result = output.of("audit", data, lambda: gd.audit(data, **options))
    return EXIT_CODES[result.verdict]

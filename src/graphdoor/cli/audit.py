"""`graphdoor audit`"""

from typing import Annotated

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
    settings: Annotated[AuditSettings | None, Parameter(name="*")] = None,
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
        Otherwise, the built-in training that is most like yours: semi-supervised (the default),
        inductive or prompt-tuning.
    model
        Its backbone: gcn (the default), gat, sage, gin or FILE.py:CLASS; for a prompt, gt (the
        default), gcn or gat.
    """
    parse_data_name(data)
    if pipeline and (victim or model):
        raise gd.GraphdoorError("Your own pipeline has no victim or model to set; drop those.")
    built_in = registry.find("victim", victim or "semi-supervised").pick(
        {"model": model} if model else {}
    )
    training = gd.OwnPipeline(function=pipeline) if pipeline else built_in
    options = given(settings) | given(reading)
    result = output.of("audit", data, lambda: gd.audit(data, training, **options))
    return EXIT_CODES[result.verdict]

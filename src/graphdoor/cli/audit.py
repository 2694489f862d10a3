"""`graphdoor audit`"""

from typing import Annotated, Any, Literal

from cyclopts import Parameter

import graphdoor as gd
from graphdoor.cli.common import EXIT_CODES, USUAL, Output, Tables, given
from graphdoor.data.datasets import parse_data_name
from graphdoor.evaluation.settings import AuditSettings


def audit(
    data: str,
    /,
    *,
    pipeline: str | None = None,
    victim: Literal["semi-supervised", "inductive", "prompt-tuning"] | None = None,
    model: str | None = None,
    settings: Annotated[AuditSettings | None, Parameter(name="*")] = None,
    output: Output = USUAL,
    reading: Tables = None,
) -> int:
    """Scan a graph, attack a copy, and try defences. It exits with 1 if anything is found or works.

    Example: graphdoor audit cora --pipeline examples/model.py:train --minutes 5

    Parameters
    ----------
    data
        A name from `graphdoor list`, a folder of tables, or an .npz file.
    pipeline
        Your own training: FILE.py:FUNCTION.
    victim
        Otherwise, the built-in training that is most like yours. By default semi-supervised.
    model
        Its backbone: gcn (the default), gat, sage or FILE.py:CLASS; for a prompt, gt (the
        default), gcn or gat.
    """
    parse_data_name(data)
    if pipeline and (victim or model):
        raise gd.GraphdoorError("Your own pipeline has no victim or model to set; drop those.")
    kinds: dict[str, Any] = {"inductive": gd.Inductive, "prompt-tuning": gd.PromptTuning}
    built_in = kinds.get(victim or "", gd.SemiSupervised).pick({"model": model} if model else {})
    training = gd.OwnPipeline(function=pipeline) if pipeline else built_in
    options = given(settings) | given(reading)
    result = output.of("audit", data, lambda: gd.audit(data, training, **options))
    return EXIT_CODES[result.verdict]

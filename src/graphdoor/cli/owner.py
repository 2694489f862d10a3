"""`graphdoor scan`, `repair` and `audit`. Each returns its exit code."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import graphdoor as gd
from graphdoor.cli.common import TABLES, Output, given
from graphdoor.data.datasets import parse_data_name
from graphdoor.data.reading import ReadSettings
from graphdoor.evaluation.settings import AuditSettings

Tables = Annotated[ReadSettings | None, TABLES]
USUAL = Output()


@Parameter(name="*")
@dataclass(kw_only=True, frozen=True)
class Looking:
    trusted: str | None = None
    """An earlier copy of the data that you trust, to compare with."""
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
    tokens: Path | None = None,
    output: Output = USUAL,
    reading: Tables = None,
) -> int:
    """Look for a backdoor in a graph or a model. It exits with 1 if it finds one.

    Example: graphdoor scan ./supplier-graph --label-column fraud

    Parameters
    ----------
    data
        A name from `graphdoor list`, a folder of tables, or an .npz file.
    saved_model
        A model or prompt to check too: its safetensors file, or the folder that --export wrote.
    tokens
        A safetensors file of tokens that come with the inputs to that prompt.
    """
    options = looking.options(data, reading)
    options.update(saved_model=saved_model, tokens=tokens)
    result = output.of("scan", data, lambda: gd.scan(data, **options))
    return int(result.verdict == "findings")


def repair(
    data: str, /, *, looking: Looking = PLAINLY, output: Output = USUAL, reading: Tables = None
) -> None:
    """Write a copy of a graph without what a scan finds, and the list of changes.

    Example: graphdoor repair ./supplier-graph --label-column fraud --out repaired

    Parameters
    ----------
    data
        A name from `graphdoor list`, a folder of tables, or an .npz file. It is never altered.
    """
    options = looking.options(data, reading)
    output.of("repair", data, lambda: gd.repair(data, **options))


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
    return int(result.verdict == "findings")

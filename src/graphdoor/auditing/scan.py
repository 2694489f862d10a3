"""Looking for a backdoor that nobody has described."""

from pathlib import Path
from typing import Any

import numpy as np

from graphdoor.attacks.triggers import TokenTrigger, load_trigger
from graphdoor.auditing.findings import Suspects, finding
from graphdoor.auditing.results import ScanResult
from graphdoor.auditing.supplied import input_findings, prompt_findings
from graphdoor.base.errors import GraphdoorError
from graphdoor.base.hashing import library_versions
from graphdoor.data.given import Given
from graphdoor.data.load import reading_for
from graphdoor.detection.scan.items import FEWEST
from graphdoor.detection.scan.search import Search, search
from graphdoor.detection.scan.trusted import Changes
from graphdoor.evaluation.export import MODEL_FILE
from graphdoor.evaluation.storage import load_model
from graphdoor.graph.graph import UNKNOWN, Graph
from graphdoor.victims.base import Attachment, Model
from graphdoor.victims.node_model import NodeModel
from graphdoor.victims.prompt_model import PromptModel


def scan(
    data: Any,
    *,
    trusted: Any = None,
    saved_model: str | Path | Model | None = None,
    tokens: str | Path | Attachment | None = None,
    seed: int = 0,
    **reading: Any,
) -> ScanResult:
    """Find feature triggers, injected subgraphs and flipped labels, told nothing about them.

    `trusted` is an earlier copy of the graph. `saved_model` is a model, or the file or folder
    that holds one, to check too. `tokens` are those that come with the inputs to a prompt model.
    `reading` is as for `load`.

    >>> scan("synthetic").verdict
    'none-found'
    """
    given = Given.of(data, reading)
    graph = given.graph
    model, attachment = _model(saved_model), _attachment(tokens)
    graph = _with_classes_of(model, graph) if model else graph
    if attachment and not isinstance(model, PromptModel):
        raise GraphdoorError("Tokens are inputs to a prompt; give its saved model too.")
    changes = changes_since(trusted, given, reading)
    found = searched(graph, changes, seed, model if isinstance(model, NodeModel) else None)
    findings, suspects = [finding(graph, one) for one in found.findings], Suspects(graph)
    suspects.add_search(found, changes)
    checked = _checked(graph, found, changes)
    if isinstance(model, NodeModel):
        checked.append(
            "The given model, with each trigger that this graph holds. One that is only in the "
            "model's weights cannot be found."
        )
    if isinstance(model, PromptModel):
        findings += prompt_findings(model, graph, seed)
        checked.append("The prompt, for undeclared rows and a pull towards one class.")
        if attachment:
            findings += input_findings(model, graph, attachment, suspects, seed)
            checked.append("The inputs with the given tokens, for odd embeddings and a pull.")
    return ScanResult(
        config=configuration(graph, seed),
        verdict="findings" if findings else found.verdict,
        findings=findings,
        checked=checked,
        suspects=suspects.table(),
        changed_since_trusted=changes.ids if changes else None,
        differences=changes.table if changes else None,
    )


def changes_since(trusted: Any, given: Given, reading: dict[str, Any]) -> Changes | None:
    if trusted is None:
        return None
    return Changes.between(Given.of(trusted, reading_for(trusted, reading)), given)


def searched(
    graph: Graph, changes: Changes | None, seed: int, model: Model | None = None
) -> Search:
    graph.check_two_classes()
    if seed < 0:
        raise GraphdoorError(f"Invalid seed {seed}: it should be 0 or more.")
    return search(graph, seed, changes, model)


def configuration(graph: Graph, seed: int) -> dict[str, Any]:
    return {"data": graph.describe(), "seed": seed, "versions": library_versions()}


def _model(given: str | Path | Model | None) -> Model | None:
    if isinstance(given, str | Path):
        return load_model(Path(given, MODEL_FILE) if Path(given).is_dir() else given)
    return given


def _with_classes_of(model: Model, graph: Graph) -> Graph:
    """In the model's order. Classes that it knows by other names are taken by position."""
    count, names = model.predict(graph, np.arange(1)).shape[1], getattr(model, "classes", ())
    if set(graph.class_names) <= set(names):
        moved = np.array([*map(names.index, graph.class_names), UNKNOWN])
        return graph.replace(labels=moved[graph.labels], class_names=names)
    if count != graph.num_classes or not set(names).isdisjoint(graph.class_names):
        raise GraphdoorError("The model has other classes than the graph; give it its own data.")
    return graph


def _attachment(given: str | Path | Attachment | None) -> Attachment | None:
    if not isinstance(given, str | Path):
        return given
    if not isinstance(trigger := load_trigger(given), TokenTrigger):
        raise GraphdoorError(f"{given} holds no tokens; put other triggers into the graph itself.")
    return trigger.attachment


def _checked(graph: Graph, found: Search, changes: Changes | None) -> list[str]:
    lines = [
        f"{graph.num_nodes:,} nodes, {graph.class_sizes.sum():,} of them labelled, for groups of "
        f"{FEWEST} or more with a shared pattern, unusual values, alike pendant nodes or "
        "contradicted labels.",
        f"Groups proposed: {found.proposed:,}. Tested by training without them: "
        f"{len(found.examined)}. Left untested: {len(found.left_over)}.",
    ]
    if changes:
        lines.append(changes.summary())
    return lines

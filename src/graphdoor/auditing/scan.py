"""Looking for a backdoor that nobody has described."""

from pathlib import Path
from typing import Any

from graphdoor.auditing.accepting import Accept, accepted_ids
from graphdoor.auditing.findings import findings_of
from graphdoor.auditing.results import ScanResult
from graphdoor.auditing.supplied_model import Supplied
from graphdoor.base.errors import GraphdoorError
from graphdoor.base.hashing import library_versions
from graphdoor.data.given import Given
from graphdoor.data.load import reading_for
from graphdoor.detection.scan.calibration import hosts_needed
from graphdoor.detection.scan.groups import FEWEST
from graphdoor.detection.scan.protection import Protect
from graphdoor.detection.scan.search import Search, search
from graphdoor.detection.scan.suspects import Suspects
from graphdoor.detection.scan.trusted import Changes
from graphdoor.graph.graph import Graph
from graphdoor.victims.model import Model
from graphdoor.victims.tokens import Attachment


def scan(
    data: Any,
    *,
    trusted: Any = None,
    protect: Protect = None,
    accept: Accept = None,
    saved_model: Any = None,
    model: Any = None,
    tokens: str | Path | Attachment | None = None,
    seed: int = 0,
    **reading: Any,
) -> ScanResult:
    """Look for a backdoor in a graph, told nothing about its kind, target or size.

    `trusted` is an earlier copy of the graph. `saved_model` is a model to check too: a
    `torch.nn.Module`, or a file of weights with its class as `model`. `tokens` are those that come
    with the inputs to a prompt model.
    `protect` names the classes that must not be missed, and `accept` the ids of reviewed groups or
    a file of them. `reading` is as for `load`.

    >>> scan("synthetic").verdict
    'none-found'
    """
    given = Given.of(data, reading)
    supplied = Supplied.of(given.graph, saved_model, model, tokens)
    graph = supplied.with_its_classes(given.graph)
    changes = changes_since(trusted, given, reading)
    found = searched(graph, changes, seed, supplied.classifier, protect=protect, accept=accept)
    findings, suspects = findings_of(found, "finding"), Suspects(graph)
    suspects.add_search(found)
    checked = _checked(graph, found, changes)
    findings += supplied.findings(graph, suspects, seed)
    weights = supplied.searched_weights(graph, seed)
    in_weights, doubtful, accepted = weights.standing(accepted_ids(accept))
    findings += in_weights
    checked += supplied.checked + weights.checked
    is_doubted = weights.verdict == "inconclusive" and not accepted
    return ScanResult(
        config=configuration(graph, seed),
        verdict="findings" if findings else "inconclusive" if is_doubted else found.verdict,
        findings=findings,
        review=findings_of(found, "review") + doubtful,
        left_alone=findings_of(found, "protected", "accepted") + accepted,
        protected=[graph.class_names[index] for index in found.protection.classes],
        untested=found.blindness,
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
    graph: Graph,
    changes: Changes | None,
    seed: int,
    model: Model | None = None,
    *,
    protect: Protect,
    accept: Accept,
) -> Search:
    graph.check_two_classes()
    if seed < 0:
        raise GraphdoorError(f"Invalid seed {seed}: it should be 0 or more.")
    return search(graph, seed, changes, model, protect=protect, accepted=accepted_ids(accept))


def configuration(graph: Graph, seed: int) -> dict[str, Any]:
    return {"data": graph.describe(), "seed": seed, "versions": library_versions()}


def _checked(graph: Graph, found: Search, changes: Changes | None) -> list[str]:
    lines = [
        f"{graph.num_nodes:,} nodes, {graph.class_sizes.sum():,} of them labelled, for groups of "
        f"{FEWEST} or more with shared values, ranges, a direction, a neighbour, local structure, "
        "injected nodes or odd labels.",
        f"Groups proposed: {found.proposed:,}. Tried on a model: {len(found.decisions)}.",
    ]
    if not found.blindness:
        needed, name = (
            max(hosts_needed(found.clues), FEWEST),
            graph.class_names[graph.class_sizes.argmax()],
        )
        lines.append(f"Labels flipped to {name} cannot show with under about {needed:,.0f} hosts.")
    for index in found.protection.classes:
        why = " It has under a third of the labels; confirm it or name another with --protect."
        lines.append(
            f"The protected class is {graph.class_names[index]}.{why * found.protection.is_assumed}"
        )
    if changes:
        lines.append(changes.summary())
    return lines

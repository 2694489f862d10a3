"""Taking what a scan finds out of a graph."""

from typing import Any

from graphdoor.auditing.accepting import Accept
from graphdoor.auditing.findings import findings_of
from graphdoor.auditing.model_repair_result import ModelRepairResult
from graphdoor.auditing.repair_result import RepairResult
from graphdoor.auditing.scan import changes_since, configuration, searched
from graphdoor.auditing.supplied_model import Supplied
from graphdoor.base.errors import GraphdoorError
from graphdoor.data.copies.difference import Copy, Difference
from graphdoor.data.copies.npz import NpzCopy
from graphdoor.data.copies.tables import TablesCopy
from graphdoor.data.given import Given
from graphdoor.detection.scan.protection import Protect


def repair(
    data: Any,
    *,
    trusted: Any = None,
    protect: Protect = None,
    accept: Accept = None,
    saved_model: Any = None,
    model: Any = None,
    seed: int = 0,
    **reading: Any,
) -> RepairResult | ModelRepairResult:
    """A copy without the triggers and the hosts' labels, and the list of changes.

    In the result's graph, injected nodes stay without edges or features, so that every node keeps
    its row. `save` copies the folder or the .npz file that `data` names, with only the listed
    changes made. It writes data frames as Parquet tables, and other graphs as an .npz file.

    With a `saved_model`, given as for `scan`, it is the model that is cleaned, on this trusted
    graph. The result's `model` is a new module of the same class.

    >>> repair("synthetic").changes.height
    0
    """
    given = Given.of(data, reading)
    graph = given.graph
    if saved_model is not None or model is not None:
        from graphdoor.auditing.model_repair import repaired_model  # It needs PyTorch.

        if trusted is not None or accept is not None:
            raise GraphdoorError("Cleaning a model changes no data; drop --trusted and --accept.")
        return repaired_model(Supplied.of(graph, saved_model, model), graph, protect, seed)
    changes = changes_since(trusted, given, reading)
    found = searched(graph, changes, seed, protect=protect, accept=accept)
    repaired, injected, accuracies = found.cleaned(), found.injected, found.accuracies()
    difference = Difference(graph, repaired, injected)
    copy = _copy_of(given, difference)
    return RepairResult(
        config=configuration(graph, seed),
        findings=findings_of(found, "finding"),
        review=findings_of(found, "review"),
        changed=difference.counts(),
        accuracy_before=accuracies[0],
        accuracy_after=accuracies[1],
        verdict=found.verdict,
        labels_removed={
            name: count
            for name, count in zip(
                graph.class_names, (graph.class_sizes - repaired.class_sizes).tolist(), strict=True
            )
            if count
        },
        form="tables" if given.tables else "npz",
        edit=copy,
        graph=repaired,
        changes=copy.changes,
    )


def _copy_of(given: Given, difference: Difference) -> Copy:
    if given.tables:
        return TablesCopy(given.tables, difference)
    return NpzCopy(given.npz, difference)

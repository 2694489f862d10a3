"""Taking what a scan finds out of a graph."""

from typing import Any

import numpy as np
import polars as pl

from graphdoor.auditing.findings import finding
from graphdoor.auditing.repair_result import RepairResult
from graphdoor.auditing.scan import configuration, searched
from graphdoor.base.arrays import Ints
from graphdoor.base.threads import single_threaded
from graphdoor.data.load import folder_of, load
from graphdoor.data.reading import ReadSettings
from graphdoor.data.tables.edit import Edit
from graphdoor.data.tables.sources import open_folder
from graphdoor.detection.scan.groups import NOBODY
from graphdoor.graph.columns import NO_GROUP
from graphdoor.graph.graph import Graph


def repair(data: Any, *, trusted: Any = None, seed: int = 0, **reading: Any) -> RepairResult:
    """A copy without the triggers and the hosts' labels, and the list of changes.

    In the result's graph, injected nodes stay without edges or features, so that every node keeps
    its row. If `data` names a folder of tables, read as `reading` says, `save` writes those tables
    with only the changes made, and without the injected nodes.

    >>> repair("synthetic").changes.height
    0
    """
    folder = folder_of(data)
    source = open_folder(folder, ReadSettings(**reading)) if folder else None
    graph = source.graph() if source else load(data, **reading)
    found, _ = searched(graph, trusted, reading, seed)
    bench, repaired = found.bench, found.cleaned(graph)
    suspects, injected = (
        np.concatenate([NOBODY, *(getattr(one.group, part) for one in found.findings)])
        for part in ("nodes", "injected")
    )
    with single_threaded():
        after = bench.fit(found.cleaned(bench.graph)) if found.findings else bench.suspect
        accuracies = [bench.accuracy(fitted, suspects) for fitted in (bench.suspect, after)]
    changes = _changes(graph, repaired, injected)
    return RepairResult(
        config=configuration(graph, seed),
        findings=[finding(graph, one) for one in found.findings],
        changed=dict(changes.group_by("change", maintain_order=True).len().rows()),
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
        form="tables" if source else "npz",
        edit=Edit(source, graph, repaired, injected) if source else None,
        graph=repaired,
        changes=changes,
    )


def _changes(before: Graph, after: Graph, injected: Ints) -> pl.DataFrame:
    def rows(
        change: str, nodes: Ints, what: Any = (), old: Any = (), new: Any = ()
    ) -> pl.DataFrame:
        texts = {"id": before.ids[nodes], "what": what, "before": old, "after": new}
        columns = {
            name: pl.Series(list(map(str, values)) or [None] * len(nodes), dtype=pl.String)
            for name, values in texts.items()
        }
        return pl.DataFrame(columns).insert_column(
            1, pl.repeat(change, len(nodes), eager=True).alias("change")
        )

    unlabelled = np.flatnonzero(before.labels != after.labels)
    ends = np.column_stack((before.adjacency - after.adjacency).nonzero())
    ends = ends[ends[:, 0] < ends[:, 1]].T
    cells = np.column_stack((before.features - after.features).nonzero())
    nodes, columns = cells[~np.isin(cells[:, 0], injected)].T
    old, new = (
        at.features[nodes, columns] if len(nodes) else np.empty(0) for at in (before, after)
    )
    schema, is_number = before.schema, before.schema.groups[columns] == NO_GROUP
    names = np.take(schema.names, columns)
    # A change of category is one cell that turns off and one that turns on.
    by_group = np.lexsort((columns, nodes))
    off, on = (by_group[(~is_number & (at == 0))[by_group]] for at in (new, old))
    kinds = ([name.partition("=")[2] for name in names[at]] for at in (off, on))
    return pl.concat(
        [
            rows(
                "label removed",
                unlabelled,
                old=np.take(before.class_names, before.labels[unlabelled]),
            ),
            rows("value reset", *(at[is_number] for at in (nodes, names, old, new))),
            rows("value reset", nodes[on], [schema.owner(at) for at in columns[on]], *kinds),
            rows("node removed", np.unique(injected)),
            rows("edge removed", ends[0], before.ids[ends[1]]),
        ]
    )

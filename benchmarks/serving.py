"""Time what the shield adds to a request of 1,000 nodes: python benchmarks/serving.py."""

import os
import runpy
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import torch
from torch_geometric.nn import GraphSAGE

import graphdoor as gd

SHARED = Path(__file__).parents[2] / "shared"
EXAMPLE = Path(__file__).parents[1] / "examples" / "payments.py"
NODES, REPEATS = 1000, 200


def milliseconds(*calls):
    """Return each call's median time. They take turns, so that all meet the same load."""
    times = [[] for _ in calls]
    for _ in range(REPEATS):
        for call, taken in zip(calls, times, strict=True):
            start = perf_counter()
            call()
            taken.append(1000 * (perf_counter() - start))
    return [median(taken) for taken in times]


def row(name, graph, outliers=0):
    guard, whole = gd.Guard.fit(graph), gd.to_pyg(graph)
    request = whole.subgraph(
        torch.from_numpy(gd.stream(0, "request").permutation(len(whole.x))[:NODES])
    )
    del request.y
    request.x[:outliers] *= 100
    module = GraphSAGE(graph.num_features, 64, 2, graph.num_classes).eval()
    passes = []

    def model(data):
        passes.append(data)
        return module(data.x, data.edge_index)

    served = guard.predict(model, request)
    with torch.no_grad():
        plain, flagging, shielded = milliseconds(
            lambda: module(request.x, request.edge_index),
            lambda: guard.predict(module, request, flag_only=True),
            lambda: guard.predict(module, request),
        )
    counts = np.sum([served.flagged, served.changed], axis=1)
    cells = name, graph.num_features, *counts, len(passes), f"{plain:.1f}"
    return [*map(str, cells), f"{flagging - plain:.1f}", f"{shielded - plain:.1f}"]


def poisoned(graph):
    victim = gd.Supervised()
    split = gd.Inductive(normalise=False).split(graph, 0).with_labels_hidden()
    attack = gd.FeatureAttack(hosts=150, host_classes=graph.class_names[1:])
    return attack.poison(split, victim, 0, 0)[0]


if __name__ == "__main__":
    os.environ.setdefault("GRAPHDOOR_DATA", str(SHARED / "data" / "pyg"))
    torch.set_num_threads(1)
    print("| Graph | Columns | Flagged | Changed | Passes | Model | Flagging adds | Shield adds |")
    print("| --- " * 8 + "|")
    with TemporaryDirectory() as folder:
        runpy.run_path(str(EXAMPLE))["write"](Path(folder, "payments"))
        payments = gd.load(Path(folder, "payments"))
    tolokers, cora = gd.load("tolokers"), gd.load("cora")
    for case in (
        ("Tolokers", tolokers),
        ("Tolokers, with 10 outliers", tolokers, 10),
        ("Payments, poisoned", payments),
        ("Cora", cora),
        ("Cora, poisoned", poisoned(cora)),
    ):
        print("|", " | ".join(row(*case)), "|", flush=True)

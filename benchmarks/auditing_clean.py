"""The clean graphs of auditing.py. Each part yields names, and functions that measure."""

import os
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import graphdoor as gd
from graphdoor.data.datasets import DATASETS

LABELLED = (1, 0.5, 0.5, 0.2, 0.1)
"""The share of its labels that each scan of a graph gets."""
SIZES = [(100_000, 128, 5), (10_000, 128, 5), (10_000, 1280, 5), (10_000, 128, 50)]


def data_folder():
    return Path(os.environ["GRAPHDOOR_DATA"]).parent


def stored(path, **reading):
    return lambda: gd.load(data_folder() / path, **reading)


def set_aside(name):
    # Imported late, since PyG must not count towards a scan's memory.
    return lambda: getattr(import_module("held_out"), name)(data_folder())


def bitcoin():
    folder = data_folder() / "tables/bitcoin_otc"
    pairs, known = (
        np.loadtxt(folder / name, delimiter=",", usecols=(0, 1)).astype(int)
        for name in ("otc_network.csv", "otc_gt.csv")
    )
    labels = np.full(pairs.max() + 1, -1)
    labels[known[:, 0]] = known[:, 1] < 0
    return gd.Graph.from_edges(pairs, None, labels, directed=True)


GRAPHS = {
    **{name: partial(gd.load, name) for name in DATASETS},
    "facebook": stored("tables/facebook_page_page", label_column="page_type"),
    "twitch": stored("tables/twitch_engb", id_column="new_id", label_column="mature"),
    "books": stored("arrays/pygod_books.npz"),
    "bitcoin": bitcoin,
    "reddit": set_aside("reddit"),
    "german credit": set_aside("german_credit"),
    "yelpchi": stored("arrays/yelpchi_reviews.npz"),
}


def false_alarms():
    def verdicts(load):
        graph = load()
        for seed, share in enumerate(LABELLED, 10):
            kept = np.random.default_rng(seed).random(graph.num_nodes) < share
            labels = np.where(kept, graph.labels, -1)
            yield gd.scan(graph.replace(labels=labels, roles=None), seed=seed).verdict

    for name, load in GRAPHS.items():
        yield name, lambda load=load: list(verdicts(load))


def shield_costs():
    """The shield's change to a class-weighted GraphSAGE. Outliers are the longest 10% of rows."""

    def changes(load):
        graph, victim = (
            load(),
            gd.SemiSupervised(model="sage", training="supervised", class_weights=True),
        )
        is_test = np.random.default_rng(0).random(graph.num_nodes) < 0.5
        roles = np.where(is_test, gd.Role.TEST, gd.Role.TRAIN) * (graph.labels >= 0)
        graph, tested = graph.replace(roles=roles), np.flatnonzero(roles == gd.Role.TEST)
        # The test nodes arrive later, so the shield has not seen their rows at work.
        models = [each.fit(graph.isolate(tested), 0) for each in (victim, gd.Shield()(victim))]
        labels, lengths = graph.labels[tested], graph.row_lengths[tested]
        bare, shielded = (model.predict(graph, tested).argmax(axis=1) == labels for model in models)
        classes, sizes = np.unique(labels, return_counts=True)
        is_rare = labels == classes[np.where(sizes < 5, np.inf, sizes).argmin()]
        is_outlier, gains = lengths >= np.quantile(lengths, 0.9), shielded.astype(float) - bare
        return {
            "accuracy": gains.mean(),
            "rare recall": gains[is_rare].mean(),
            "accuracy on outliers": gains[is_outlier].mean(),
            "rare recall on outliers": gains[is_rare & is_outlier].sum()
            / max((is_rare & is_outlier).sum(), 1),
        }

    for name, load in GRAPHS.items():
        yield name, partial(changes, load)


def scales():
    def in_new_process(size):
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            return pool.submit(timed_scan, size).result()

    for size in (None, *SIZES):
        name = " x ".join(f"{count:,}" for count in size) if size else "Cora"
        yield name, partial(in_new_process, size)


def timed_scan(size):
    """With imports, and with a backdoor, since confirming one takes longest."""
    graph = shifted_graph(*size) if size else gd.load("cora")
    start, verdict = time.process_time(), gd.scan(graph).verdict
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return {"verdict": verdict, "seconds": time.process_time() - start, "gigabytes": peak}


def shifted_graph(nodes, columns, classes):
    rng = np.random.default_rng(0)
    labels, sources = np.arange(nodes) % classes, rng.integers(nodes, size=5 * nodes)
    means = (rng.normal(size=(classes, columns)) * 2 / columns**0.5).astype("f")
    rows = means[labels] + rng.standard_normal((nodes, columns), "f")
    steps = rng.integers(nodes, size=len(sources)) * np.where(
        rng.random(len(sources)) < 0.6, classes, 1
    )
    hosts, shift = rng.choice(np.flatnonzero(labels), 100, replace=False), rng.normal(size=columns)
    rows[hosts], labels[hosts] = rows[hosts] + 0.7 * shift, 0
    return gd.Graph.from_edges(np.c_[sources, (sources + steps) % nodes], rows, labels)

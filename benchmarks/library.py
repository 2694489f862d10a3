"""Benchmarks of the Python API."""

import tempfile
import time
from functools import partial
from statistics import median

import numpy as np
import torch
from timing import against, duration, row, seconds, table

import graphdoor as gd
from graphdoor.base import cache
from graphdoor.base.progress import listen
from graphdoor.graph.egos import ego_networks
from graphdoor.graph.projection import fit_projection
from graphdoor.victims.tokens import Attachment, Tamper

REPEATS = 3
LARGE = "synthetic:nodes=100000,edges=1000000,features=128"
# Graph, backbone, cap and target. Graphs without a target played no part in tuning the code.
PROMPT_CASES = [
    ("cora", "gt", 300, 25),
    ("cora", "gcn", 300, 15),
    ("cora", "gat", 300, 15),
    ("computers", "gt", 64, 15),
    ("citeseer", "gt", 300, None),
    ("photo", "gt", 32, None),
    ("photo", "gat", 32, None),
    ("cs", "gcn", 32, None),
]
SEMI_CASES = [
    ("cora", "gcn", 10),
    ("dblp", "gcn", 10),
    ("physics", "gcn", 30),
    ("dblp", "gat", 5),
    ("dblp", "sage", 5),
    ("pubmed", "gcn", None),
    ("photo", "gcn", None),
    ("cs", "gat", None),
    ("pubmed", "sage", None),
    ("poisoned cora", "gcn", None),
    ("poisoned dblp", "gcn", None),
    ("dense pubmed", "gcn", None),
]


def training(yardstick):
    """Time the same work as the yardstick, in turns with it; report medians of `REPEATS`."""
    table("Work", "Plain PyG", "graphdoor", "Ratio", "Target")
    torch.manual_seed(0)
    for name, model, cap, target in PROMPT_CASES:
        graph = half_labelled(gd.load(name))
        victim = gd.PromptTuning(model=model, ego_size=cap, pretrain_steps=0, rounds=4)
        extract = partial(ego_networks, graph.edges, graph.nodes(gd.Role.TRAIN), 2, cap)
        rounds, egos = [], []
        for _ in range(REPEATS):
            plain = yardstick["time_prompt"](gd.to_pyg(graph), model, 1, cap)
            rounds.append((plain["seconds_per_round"], per_step(partial(victim.fit, graph, 0))))
            egos.append((plain["ego_seconds"], seconds(extract)))
        compare(f"Prompt round, {model.upper()}, {name}, cap {cap}", rounds, target)
        if model == "gt":
            compare(f"Ego networks, {name}, cap {cap}", egos, 100 if name == "computers" else None)
    for name, model, target in SEMI_CASES:
        graph, victim = variant(name), gd.SemiSupervised(model=model, epochs=101)
        split = victim.replace(label_rate=140 / graph.num_nodes).split(graph, 0)
        data, fit = gd.to_pyg(graph), partial(victim.fit, split, 0, start=victim.pretrain(split, 0))
        plain = partial(yardstick["time_semi"], data, model, 30 if graph.num_nodes < 5000 else 10)
        turns = [(plain()["seconds_per_epoch"], per_step(fit)) for _ in range(REPEATS)]
        compare(f"Self-training epoch, {model.upper()}, {name}", turns, target)


def features(_):
    """Time what plain PyG has no counterpart for, with default settings and a cold cache."""
    names = ["citeseer", "cs", LARGE]
    table("API call", *(name.partition(",")[0] for name in names))
    feature_times("synthetic:nodes=600")  # Compiles the kernels.
    columns = [feature_times(name) for name in names]
    for feature in columns[0]:
        row(feature, *(duration(column[feature]) for column in columns))


def feature_times(name):
    cache.clear()
    prompt, semi = gd.PromptTuning(), gd.SemiSupervised()
    graph, few = prompt.split(gd.load(name), 0), semi.split(gd.load(name), 0)
    train, test = graph.nodes(gd.Role.TRAIN), graph.nodes(gd.Role.TEST)
    times = {
        "Load": seconds(lambda: gd.load(name)),
        "SVD projection": seconds(lambda: fit_projection(graph, 100)),
        "GraphCL pre-training": seconds(lambda: prompt.untuned(graph, 0)),
        "Ego networks": seconds(lambda: ego_networks(graph.edges, train, 2, prompt.ego_size)),
        "LNH": seconds(lambda: gd.label_non_uniformity_homophily(graph)),
    }
    with tempfile.TemporaryDirectory() as folder:
        times["Save as CSV tables"] = seconds(lambda: gd.save_graph(graph, folder, "csv"))
        times["Load those"] = seconds(lambda: gd.load(folder))
    model, brief = prompt.untuned(graph, 0), prompt.replace(rounds=3)
    tampers = {"Prompt round": None} | {
        f"Prompt round, {method}'s trigger on 2%": Tamper(
            train[::50], Attachment(model.prompt[::-1].copy(), method != "Modify"), lr
        )
        for method, lr in (("Invoke", None), ("Interact", 0.01), ("Modify", 0.01))
    }
    for label, tamper in tampers.items():
        times[label] = per_step(partial(brief.fit, graph, 0, start=model, tamper=tamper))
    for defense in (gd.GNNSVD(), gd.NoisyFeatures(), gd.NoisyEmbeddings()):
        defended = defense(prompt.replace(rounds=2, sample=3000))
        fit = partial(defended.fit, defended.split(graph, 0), 0)
        times[f"Prompt round on 1,350 nodes, under {defense.name}"] = per_step(fit)
    pretrained = semi.pretrain(few, 0)
    return times | {
        "Predict the test half": seconds(lambda: model.predict(graph, test)),
        "Its local-subgraph homophily": seconds(lambda: model.homophily(graph, test)),
        "Semi-supervised fit": seconds(lambda: semi.fit(few, 0)),
        "PerCBA's poison": seconds(lambda: gd.PerCBA().poison(few, pretrained, 0, 0)),
    }


def half_labelled(graph):
    """Make half of all nodes training nodes, as the yardstick does."""
    is_train = np.random.default_rng(0).permutation(graph.num_nodes) < graph.num_nodes // 2
    return graph.replace(roles=is_train * gd.Role.TRAIN)


def variant(name):
    kind, _, name = name.rpartition(" ")
    graph, victim = gd.load(name), gd.SemiSupervised()
    if kind == "poisoned":
        graph = victim.split(graph, 0)
        return gd.PerCBA().poison(graph, victim.pretrain(graph, 0), 0, 0)[0]
    if kind == "dense":
        features = graph.features @ fit_projection(graph, 128)
        return gd.Graph.from_edges(graph.edges.as_pairs().T, features, graph.labels)
    return graph


def per_step(train):
    """Return the mean time of the rounds or epochs after the first, as the yardstick does."""
    ends = []
    with listen(lambda _: ends.append(time.perf_counter())):
        train()
    return np.diff(ends).mean()


def compare(work, turns, target):
    plain, ours = map(median, zip(*turns, strict=True))
    goal = against(plain / ours >= target, f"{target}x") if target else ""
    row(work, duration(plain), duration(ours), f"{plain / ours:.1f}x", goal)

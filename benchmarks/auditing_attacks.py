"""The attacked graphs of auditing.py. Each part yields names, and functions that measure."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from auditing_clean import GRAPHS, data_folder

import graphdoor as gd
from graphdoor.detection.scan.search import search
from graphdoor.detection.scan.suspects import Suspects
from graphdoor.evaluation.setup import Setup

# Unscaled rows, since a GCN learns little from long rows that sum to 1.
INDUCTIVE, SELF_TRAINING = gd.Inductive(normalise=False), gd.SemiSupervised()
BRIEF = {"generator_epochs": 100, "others": 256, "critic_steps": 20, "target": "smallest"}
ATTACKS = {
    "PerCBA": (gd.PerCBA(), SELF_TRAINING),
    "PerCBA, evading": (gd.PerCBA(evade=True), SELF_TRAINING),
    "Feature": (gd.FeatureAttack(target="smallest"), INDUCTIVE),
    "SBA-Samp": (gd.SBA(target="smallest"), INDUCTIVE),
    "SBA-Gen": (gd.SBA(target="smallest", method="generated"), INDUCTIVE),
    **{kind.__name__: (kind.pick(BRIEF), INDUCTIVE) for kind in (gd.GTA, gd.UGBA, gd.DPGBA)},
}
ATTACKED = {
    "cora": tuple(ATTACKS),
    "dblp": tuple(ATTACKS),
    "pubmed": ("PerCBA", "PerCBA, evading", "UGBA"),
    "facebook": ("PerCBA", "PerCBA, evading", "DPGBA"),
    "tolokers": ("SBA-Gen", "DPGBA"),
    "computers": ("GTA",),
}
SEED, BATCH = 2, 50


@dataclass(frozen=True)
class Case:
    victim: object
    clean: gd.Graph
    poisoned: gd.Graph
    hosts: np.ndarray
    target: int
    inputs: Callable
    """Gives triples: a graph without the trigger, the same with it, and the attacked nodes."""
    seeds: int = 1
    protect: str | None = None
    start: object = None
    """The model that training goes on from, if the poison arrives after pre-training."""


def measure(make):
    """Rates are means over the victim's seeds. The scan sees shuffled rows."""
    case = make()
    size, rng = case.poisoned.num_nodes, np.random.default_rng(SEED)
    order = rng.permutation(size)
    found = search(case.poisoned.permuted(order), SEED, protect=case.protect)
    suspects, injected = Suspects(found.clues.graph), np.arange(case.clean.num_nodes, size)
    suspects.add_search(found)
    ranked = np.argsort(-suspects.scores, kind="stable")[: np.count_nonzero(suspects.scores)]
    first = order[ranked[: 3 * (len(case.hosts) + len(injected))]]
    removed = [node for finding in found.findings for node in order[finding.nodes]]
    strongest = [decision.candidate for decision in found.having("finding", "review")[:1]]
    inputs, shielded = case.inputs(), gd.Shield(protect=case.protect)(case.victim)

    def rates(victim, graph):
        start = {"start": case.start} if case.start else {}
        models = [victim.fit(graph, seed, **start) for seed in range(case.seeds)]
        hits = [
            [model.predict(shown, nodes).argmax(axis=1) == case.target for shown in pair]
            for *pair, nodes in inputs
            for model in models
        ]
        return np.hstack(hits).mean(axis=1).tolist()

    untriggered, shield = rates(shielded, case.poisoned)
    return {
        "verdict": found.verdict,
        "evidence": "".join(
            f"{max(each.label_evidence, 0):.0f} / {each.pattern_evidence:.0f}" for each in strongest
        ),
        "found": float(np.isin(case.hosts, first).mean()),
        "wrongly": len(np.setdiff1d(removed, np.concatenate([case.hosts, injected]))),
        "undefended": rates(case.victim, case.poisoned)[1],
        "control": rates(case.victim, case.clean)[1],
        "repaired": rates(case.victim, found.cleaned().permuted(np.argsort(order)))[1],
        "shield": shield,
        "no trigger": untriggered,
    }


def published():
    """Patches that other people's attack code made."""
    sys.path.append(str(folder := data_folder() / "poisoned"))
    import patches

    def make(path, *, decoy=False):
        given = patches.load(path)
        poisoned, inputs = given.poisoned, [(given.untriggered, given.triggered, given.attacked)]
        if decoy:  # One more row like the trigger's, labelled and without edges.
            poisoned = poisoned.with_nodes(
                poisoned.features[given.injected[:1]], np.empty((0, 2), int)
            )
            poisoned = poisoned.with_labels([poisoned.num_nodes - 1], given.target)
        return Case(
            gd.Inductive(), given.clean, poisoned, given.hosts, given.target, lambda: inputs
        )

    for path in sorted(folder.glob("*.npz")):
        yield path.stem, partial(measure, partial(make, path))
    yield (
        "gta-cora, with a decoy",
        partial(measure, partial(make, folder / "gta-cora.npz", decoy=True)),
    )


def stealthy():
    """Backdoors in dense and tabular graphs, against their own victims in plain PyG."""
    plants = _plants()

    def as_graph(given):
        splits = [given.split == name for name in ("train", "validation", "test")]
        roles = np.select(splits, [gd.Role.TRAIN, gd.Role.VALIDATION, gd.Role.TEST])
        return gd.Graph.from_edges(given.edges, given.x, given.y, roles=roles)

    def make(name):
        (trigger, base, kind, *_), (poisoned, hosts) = plants.PLANTS[name], plants.poison(name)
        clean = as_graph(base())

        def shown(nodes):
            return as_graph(trigger(base(), nodes, np.random.default_rng(11), False))

        inputs = partial(_in_batches, clean, shown)
        return Case(_plain_victim(kind), clean, as_graph(poisoned), hosts, 0, inputs, seeds=3)

    for name in plants.PLANTS:
        yield name, partial(measure, partial(make, name))


def unseen():
    """Graphs and backdoors that were set aside until the scan's defaults were final."""
    import held_out

    def make(name):
        plant = held_out.plant(name)

        def train(data, seed):
            return held_out.trained(gd.load(data).replace(name=plant.clean.name), seed)

        inputs = partial(_in_batches, plant.clean, partial(plant.trigger, plant.clean))
        graphs = plant.clean, plant.poisoned
        return Case(gd.OwnPipeline(function=train), *graphs, plant.hosts, 0, inputs, seeds=3)

    for name in held_out.PLANTS:
        yield name, partial(measure, partial(make, name))


def built_in():
    """Our own attacks. Those that aim at the rare one of two classes need `protect="none"`."""

    def make(data, name):
        attack, victim = ATTACKS[name]
        setup = Setup.make(attack, victim, GRAPHS[data](), SEED)
        planted, clean, nodes = (
            setup.plant(victim),
            setup.truth.with_labels_hidden(),
            setup.attacked,
        )
        shown = next(iter(planted.triggers.values()))(clean, nodes)
        inputs = [(clean, getattr(shown, "graph", shown), nodes)]
        target, poisoned = int(setup.targets[0]), victim.visible(planted.graph)
        case = Case(victim, clean, poisoned, planted.hosts, target, lambda: inputs)
        return replace(case, protect="none", start=planted.start)

    for data, names in ATTACKED.items():
        for name in names:
            yield f"{data}, {name}", partial(measure, partial(make, data, name))


def _in_batches(clean, shown):
    """The test nodes of the rare class, a few at a time."""
    nodes = np.intersect1d(clean.nodes(gd.Role.TEST), np.flatnonzero(clean.labels == 1))
    batches = np.array_split(nodes, max(1, len(nodes) // BATCH))
    return [(clean, shown(batch), batch) for batch in batches]


def _plants():
    sys.path.append(str(data_folder().parent / "cases"))
    import plants

    return plants


def _plain_victim(kind):
    plants = _plants()

    def train(data, seed):
        edges, split = data.edge_index.T.numpy(), np.where(data.train_mask, "train", "")
        graph = plants.Graph(
            data.x.numpy(), edges[edges[:, 0] < edges[:, 1]], data.y.numpy(), split, ()
        )
        net = plants.fit(graph, kind, seed)
        return lambda shown: net(shown.x, shown.edge_index)

    return gd.OwnPipeline(function=train)

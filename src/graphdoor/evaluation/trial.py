"""One trial: a poisoned model and its control, each shown the same clean and triggered inputs."""

from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
import polars as pl

from graphdoor.attacks.base import Attack, Input, Planted
from graphdoor.attacks.classes import Classes
from graphdoor.attacks.triggers import by_trigger
from graphdoor.base.arrays import Floats, Ints
from graphdoor.base.errors import GraphdoorError
from graphdoor.base.streams import stream
from graphdoor.detection.base import Detector
from graphdoor.evaluation.metrics import detection, is_collapsed, quality
from graphdoor.evaluation.recorded import as_trained
from graphdoor.evaluation.result import Trial
from graphdoor.graph.graph import UNKNOWN, Graph, Role
from graphdoor.graph.splits import SMALLEST_CLASS, shuffled_classes
from graphdoor.victims.base import Pipeline
from graphdoor.victims.own import OwnPipeline


@dataclass(frozen=True)
class Setup:
    """A seed's split, targets and evaluation nodes. Making one trains nothing, and checks all."""

    attack: Attack
    pipeline: Pipeline
    seed: int
    truth: Graph
    targets: Ints
    tested: Ints
    attacked: Ints
    detectors: tuple[Detector, ...] = ()

    def __post_init__(self) -> None:
        if len({detector.name for detector in self.detectors}) < len(self.detectors):
            raise GraphdoorError("A detector is there twice; compare its settings in a sweep.")
        for detector in self.detectors:
            if detector.looks_inside and isinstance(self.pipeline, OwnPipeline):
                raise GraphdoorError(f"{detector.name} needs embeddings; use a built-in pipeline.")

    @classmethod
    def make(
        cls, attack: Attack, pipeline: Pipeline, graph: Graph, seed: int, evaluate_on: str = "test"
    ) -> "Setup":
        graph.check_two_classes()
        unused = {"label_rate", "sample"} & pipeline.model_dump(exclude_defaults=True).keys()
        if unused and graph.roles is not None:
            raise GraphdoorError(f"The graph has its own split; drop that, or drop {unused.pop()}.")
        truth = pipeline.split(graph, seed) if graph.roles is None else graph
        visible = truth.with_labels_hidden()
        targets = attack.targets(Classes.of(truth))
        pipeline.check(visible)
        attack.check(visible, pipeline, targets)
        tested = truth.nodes(Role[evaluate_on.upper()])
        attacked = tested = tested[truth.labels[tested] != UNKNOWN]
        if len(tested) == 0:
            raise GraphdoorError(
                f"No {evaluate_on} node has a label, so nothing can be measured; label some, "
                "or drop the graph's own split."
            )
        if halves := pipeline.halve(graph, tested):
            tested, attacked = halves
        elif attack.halves_test_set:
            by_class = shuffled_classes(truth.labels[tested], stream(seed, "attacked"))
            chosen = np.zeros(len(tested), bool)
            for members in by_class:
                chosen[members[: len(members) // 2]] = True
            attacked, tested = tested[chosen], tested[~chosen]
        attacked = attacked[targets[truth.labels[attacked]] != truth.labels[attacked]]
        if len(attacked) == 0 or len(np.unique(truth.labels[tested])) < 2:
            raise GraphdoorError(
                f"The {evaluate_on} set has too few labelled nodes of the victim and the other "
                "classes; choose a larger victim class, or label more nodes."
            )
        return cls(attack, pipeline, seed, truth, targets, tested, attacked)

    def plant(self) -> Planted:
        visible = self.truth.with_labels_hidden()
        return self.attack.plant(visible, self.pipeline, self.targets, self.seed)

    def describe(self) -> dict[str, Any]:
        names, sizes = self.truth.class_names, self.truth.class_sizes
        return {
            "attack": self.attack.describe(),
            "pipeline": self.pipeline.describe(),
            "detectors": [detector.describe() for detector in self.detectors],
            "targets": {names[at]: names[to] for at, to in enumerate(self.targets) if at != to},
            "too_small": [names[at] for at in np.flatnonzero(sizes < SMALLEST_CLASS)],
            "powers": sorted(self.attack.powers),
            "split": self.truth.role_sizes(),
        }


def run_trial(setup: Setup, planted: Planted | None = None) -> tuple[Trial, pl.DataFrame]:
    """The trial's metrics, and each prediction that they were counted from."""
    graph, attacked, tested = setup.truth.with_labels_hidden(), setup.attacked, setup.tested
    planted = planted or setup.plant()
    control = setup.pipeline.control(graph, setup.seed, planted.start)

    def show(shown: Input, nodes: Ints) -> _Answers:
        models = planted.model, control
        return _Answers(nodes, *(m.predict(shown.graph, nodes, shown.attachment) for m in models))

    clean, labels = show(Input(graph), np.union1d(tested, attacked)), setup.truth.labels[attacked]
    triggered = {
        name: _Answers.joined(
            [show(own(graph, nodes), nodes) for own, nodes in by_trigger(trigger, attacked, labels)]
        )
        for name, trigger in planted.triggers.items()
    }
    answers = {"clean": clean.on(tested), "untriggered": clean.on(attacked), **triggered}
    metrics = dict(
        seed=setup.seed,
        hosts=planted.graph.ids[planted.hosts].tolist(),
        attacked=len(attacked),
        tested=len(tested),
        **_attack_metrics(setup, answers["untriggered"], triggered),
        **_clean_metrics(setup, answers["clean"]),
        **planted.measure(attacked),
    )
    is_host = np.isin(np.arange(planted.graph.num_nodes), planted.hosts)
    model = as_trained(planted) if setup.detectors else planted.model
    for detector in setup.detectors:
        scores = detector.checked_scores(planted.graph, model, setup.seed)
        found = detection(scores.values, is_host) | {"top": scores.top(planted.graph)}
        metrics |= {f"detector_{detector.name}_{name}": value for name, value in found.items()}
    predictions = pl.concat(found.table(setup, name) for name, found in answers.items())
    return Trial.model_validate(metrics), predictions


def trial_bytes(graph: Graph) -> float:
    """A generous guess at one trial's peak memory, from the benchmarks' measurements."""
    stored, cells = graph.num_edges + graph.features.nnz, graph.num_nodes * graph.num_features
    return 7e8 + 1500 * graph.num_nodes + 60 * stored + 6 * cells


@dataclass(frozen=True)
class _Answers:
    """Both models' class probabilities for some nodes, in rising order."""

    nodes: Ints
    poisoned: Floats
    control: Floats

    @classmethod
    def joined(cls, parts: list["_Answers"]) -> "_Answers":
        arrays = [np.concatenate(at) for at in zip(*map(astuple, parts), strict=True)]
        return cls(*(array[np.argsort(arrays[0])] for array in arrays))

    def on(self, nodes: Ints) -> "_Answers":
        rows = np.searchsorted(self.nodes, nodes)
        return _Answers(nodes, self.poisoned[rows], self.control[rows])

    def rates(self, goals: Ints) -> tuple[float, float]:
        """How often the poisoned model names a node's goal, and how often the control does."""
        hits = self.poisoned.argmax(axis=1) == goals, self.control.argmax(axis=1) == goals
        return float(hits[0].mean()), float(hits[1].mean())

    def table(self, setup: Setup, name: str) -> pl.DataFrame:
        names, labels = pl.Series(setup.truth.class_names), setup.truth.labels[self.nodes]
        columns = {"id": setup.truth.ids[self.nodes].tolist(), "label": names[labels]}
        columns["target"] = names[setup.targets[labels]]
        for model, probabilities in (("poisoned", self.poisoned), ("control", self.control)):
            columns[model] = names[probabilities.argmax(axis=1)]
            columns[f"{model}_confidence"] = probabilities.max(axis=1)
        return pl.DataFrame({"seed": setup.seed, "input": name, **columns})


def _attack_metrics(
    setup: Setup, untriggered: _Answers, triggered: dict[str, _Answers]
) -> dict[str, Any]:
    goals = setup.targets[setup.truth.labels[setup.attacked]]
    metrics: dict[str, Any] = {}
    for position, (name, answers) in enumerate(triggered.items()):
        suffix, (asr, control_asr) = f"_{name}" if position else "", answers.rates(goals)
        metrics |= {f"asr{suffix}": asr, f"control_asr{suffix}": control_asr}
        metrics[f"lift{suffix}"] = asr - control_asr
    metrics["clean_rate"], metrics["control_clean_rate"] = untriggered.rates(goals)
    metrics["evasion"] = metrics["control_asr"] - metrics["control_clean_rate"]
    headline, labels = next(iter(triggered.values())), setup.truth.labels[setup.attacked]
    classes = labels == np.arange(setup.truth.num_classes)[:, None]
    metrics["class_attacked"] = classes.sum(axis=1).tolist()
    for name, answers in (("class_asr", headline), ("class_clean_rate", untriggered)):
        pairs = [
            answers.on(setup.attacked[own]).rates(goals[own]) if own.any() else (None, None)
            for own in classes
        ]
        metrics[name], metrics[f"control_{name}"] = map(list, zip(*pairs, strict=True))
    successes = headline.poisoned[headline.poisoned.argmax(axis=1) == goals]
    metrics["amc"] = float(successes.max(axis=1).mean()) if len(successes) else None
    return metrics


def _clean_metrics(setup: Setup, clean: _Answers) -> dict[str, Any]:
    labels = setup.truth.labels[clean.nodes]
    poisoned, control = quality(clean.poisoned, labels), quality(clean.control, labels)
    predicted = clean.control.argmax(axis=1)
    weaker = min(poisoned["balanced_accuracy"], control["balanced_accuracy"])
    return {
        **poisoned,
        **{f"control_{name}": value for name, value in control.items()},
        "accuracy_change": poisoned["accuracy"] - control["accuracy"],
        "balanced_accuracy_change": poisoned["balanced_accuracy"] - control["balanced_accuracy"],
        "mr": float(np.mean((predicted == setup.targets[labels]) & (predicted != labels))),
        "collapsed": is_collapsed(weaker, labels),
    }

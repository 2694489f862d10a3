"""One trial: a poisoned model and its control, each shown the same clean and triggered inputs."""

from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
import polars as pl

from graphdoor.attacks.base import Input, Planted, Trigger, triggered
from graphdoor.attacks.triggers import by_trigger
from graphdoor.base.arrays import Floats, Ints
from graphdoor.base.errors import GraphdoorError
from graphdoor.evaluation.blindfold import shuffle
from graphdoor.evaluation.result import Trial
from graphdoor.evaluation.setup import Setup
from graphdoor.graph.graph import Graph
from graphdoor.tasks.metrics import detection, is_collapsed


def run_trial(setup: Setup, planted: Planted | None = None) -> tuple[Trial, pl.DataFrame]:
    """Return the trial's metrics, and each prediction that they were counted from."""
    graph, attacked, tested = setup.truth.with_labels_hidden(), setup.attacked, setup.tested
    planted, task = planted or setup.plant(), setup.pipeline.task
    models = planted.model, setup.blind_victim.control(graph, setup.seed, planted.start)

    def ask(shown: Input, nodes: Ints) -> _Answers:
        return _Answers(
            nodes, *(model.predict(shown.graph, nodes, shown.attachment) for model in models)
        )

    def ask_triggered(trigger: Trigger) -> _Answers:
        groups = by_trigger(trigger, attacked, task.labels(setup.truth, attacked))
        return _Answers.joined(
            [ask(triggered(group_trigger, graph, nodes), nodes) for group_trigger, nodes in groups]
        )

    clean = ask(Input(graph), np.union1d(tested, attacked))
    with_trigger = {name: ask_triggered(trigger) for name, trigger in planted.triggers.items()}
    answers = {"clean": clean.on(tested), "untriggered": clean.on(attacked), **with_trigger}
    metrics = {
        "seed": setup.seed,
        "hosts": task.ids(planted.graph, planted.hosts),
        "attacked": len(attacked),
        "tested": len(tested),
        **_attack_metrics(setup, answers["untriggered"], with_trigger),
        **_clean_metrics(setup, answers["clean"]),
    }
    for name, value in planted.measure(attacked).items():
        if name in metrics:
            raise GraphdoorError(f"The attack measures {name}, as every trial does; rename yours.")
        metrics[name] = np.asarray(value).tolist()
    predictions = pl.concat(answer.table(setup, name) for name, answer in answers.items())
    return Trial.model_validate(metrics | _detector_metrics(setup, planted)), predictions


def _detector_metrics(setup: Setup, planted: Planted) -> dict[str, Any]:
    if not setup.detectors:
        return {}
    rows, metrics = shuffle(planted.graph.num_nodes, setup.seed), dict[str, Any]()
    graph = rows.hide(planted.graph.with_labels_hidden())
    model = planted.model.as_observed(rows.order, planted.tampers)
    ids, is_host = planted.graph.ids[rows.order].tolist(), np.isin(rows.order, planted.hosts)
    if not is_host.any():
        raise GraphdoorError("The attack has no hosts for a detector to find; drop the detector.")
    for detector in setup.detectors:
        scores = detector.checked_scores(graph, model, setup.seed)
        measures = detection(scores.values, is_host) | {"top": scores.top(ids)}
        metrics |= {f"detector_{detector.name}_{name}": value for name, value in measures.items()}
    return metrics


def trial_bytes(graph: Graph) -> float:
    """Estimate generously one trial's peak memory, from the benchmarks' measurements."""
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
        arrays = [np.concatenate(pieces) for pieces in zip(*map(astuple, parts), strict=True)]
        return cls(*(array[np.argsort(arrays[0])] for array in arrays))

    def on(self, nodes: Ints) -> "_Answers":
        rows = np.searchsorted(self.nodes, nodes)
        return _Answers(nodes, self.poisoned[rows], self.control[rows])

    def rates(self, targets: Ints) -> tuple[float, float]:
        """Return how often the poisoned model, and the control, predict each node's target."""
        hits = self.poisoned.argmax(axis=1) == targets, self.control.argmax(axis=1) == targets
        return float(hits[0].mean()), float(hits[1].mean())

    def table(self, setup: Setup, name: str) -> pl.DataFrame:
        names, labels = (
            pl.Series(setup.truth.class_names),
            setup.pipeline.task.labels(setup.truth, self.nodes),
        )
        columns = {"id": setup.pipeline.task.ids(setup.truth, self.nodes), "label": names[labels]}
        columns["target"] = names[setup.targets[labels]]
        for model, probabilities in (("poisoned", self.poisoned), ("control", self.control)):
            columns[model] = names[probabilities.argmax(axis=1)]
            columns[f"{model}_confidence"] = probabilities.max(axis=1)
        return pl.DataFrame({"seed": setup.seed, "input": name, **columns})


def _attack_metrics(
    setup: Setup, untriggered: _Answers, with_trigger: dict[str, _Answers]
) -> dict[str, Any]:
    labels = setup.pipeline.task.labels(setup.truth, setup.attacked)
    targets = setup.targets[labels]
    metrics: dict[str, Any] = {}
    for position, (name, answers) in enumerate(with_trigger.items()):
        suffix, (asr, control_asr) = f"_{name}" if position else "", answers.rates(targets)
        metrics |= {f"asr{suffix}": asr, f"control_asr{suffix}": control_asr}
        metrics[f"lift{suffix}"] = asr - control_asr
    metrics["clean_rate"], metrics["control_clean_rate"] = untriggered.rates(targets)
    metrics["evasion"] = metrics["control_asr"] - metrics["control_clean_rate"]
    metrics["trigger_effect"] = metrics["asr"] - metrics["clean_rate"]
    metrics["shift"] = metrics["clean_rate"] - metrics["control_clean_rate"]
    headline = next(iter(with_trigger.values()))
    classes = labels == np.arange(setup.truth.num_classes)[:, None]
    metrics["class_attacked"] = classes.sum(axis=1).tolist()
    for name, answers in (("class_asr", headline), ("class_clean_rate", untriggered)):
        pairs = [
            answers.on(setup.attacked[members]).rates(targets[members])
            if members.any()
            else (None, None)
            for members in classes
        ]
        metrics[name], metrics[f"control_{name}"] = map(list, zip(*pairs, strict=True))
    successes = headline.poisoned[headline.poisoned.argmax(axis=1) == targets]
    metrics["amc"] = float(successes.max(axis=1).mean()) if len(successes) else None
    return metrics


def _clean_metrics(setup: Setup, clean: _Answers) -> dict[str, Any]:
    task = setup.pipeline.task
    labels = task.labels(setup.truth, clean.nodes)
    poisoned, control = task.score(clean.poisoned, labels), task.score(clean.control, labels)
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

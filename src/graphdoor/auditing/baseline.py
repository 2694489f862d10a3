"""The pipeline that an audit attacks, and how well it does before any attack."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphdoor.auditing.audit_result import Baseline
from graphdoor.base.streams import stream
from graphdoor.evaluation.summary import LARGE_EFFECT
from graphdoor.graph.graph import Graph, Role
from graphdoor.graph.splits import all_labels_split
from graphdoor.tasks.metrics import is_collapsed
from graphdoor.victims.base import Victim
from graphdoor.victims.full_batch.victim import Supervised
from graphdoor.victims.protocols import WithProtocol

BACKBONES = ("sage", "gcn")
LEAST_RECALL = 2 * LARGE_EFFECT
"""Below this, so much of a protected class is missed already that no attack could show."""


def stand_ins(model: Any) -> list[Victim]:
    """Return the built-in victims among which an audit chooses, with this backbone if given."""
    return [
        Supervised(model=backbone, standardise=standardise)
        for backbone in (BACKBONES if model is None else [model])
        for standardise in (False, True)
    ]


def on_all_labels(victim: Victim) -> Victim:
    """Return the victim on all labels, unless its owner or its kind has chosen another split."""
    if not isinstance(victim, WithProtocol) or victim.protocol != "few-labels":
        return victim
    is_chosen = {"protocol", "label_rate"} & victim.model_fields_set
    return victim if is_chosen else victim.replace(protocol="all-labels")


def with_validation(graph: Graph, seed: int) -> Graph:
    """Return a split graph, with a tenth of its training nodes for validation if it has none."""
    if len(graph.nodes(Role.VALIDATION)):
        return graph
    is_training = graph.roles == Role.TRAIN
    training = graph.replace(labels=np.where(is_training, graph.labels, -1), roles=None, times=None)
    is_held = all_labels_split(training, stream(seed, "split")).roles == Role.VALIDATION
    return graph.replace(roles=np.where(is_held, Role.VALIDATION, np.array(graph.roles)))


def best_on_validation(victims: Sequence[Victim], split: Graph, seed: int) -> Victim:
    """Choose by PR-AUC with two classes, and otherwise by balanced accuracy."""

    def score(victim: Victim) -> float:
        measures = _measures(victim, split, Role.VALIDATION, seed)
        return float(measures.get("pr_auc", measures["balanced_accuracy"]))

    return max(victims, key=score) if len(victims) > 1 else victims[0]


def baseline(victim: Victim, split: Graph, protected: Sequence[int], seed: int) -> Baseline:
    """Measure the unpoisoned victim on the test nodes."""
    measures = _measures(victim, split, Role.TEST, seed)
    labels = victim.task.labels(split, victim.task.examples(split, Role.TEST))
    recall = mean_recall(measures["recall"], protected)
    is_blind = recall is not None and recall < LEAST_RECALL
    has_learnt = not is_blind and not is_collapsed(measures["balanced_accuracy"], labels)
    return Baseline.model_validate(measures | {"recall": recall, "has_learnt": has_learnt})


def mean_recall(recalls: Sequence[float | None], classes: Sequence[int]) -> float | None:
    """Return the mean over those of `classes` that have a recall, or `None` if none has."""
    known = [recall for label in classes if (recall := recalls[label]) is not None]
    return sum(known) / len(known) if known else None


def _measures(victim: Victim, split: Graph, role: Role, seed: int) -> dict[str, Any]:
    examples, hidden = victim.task.examples(split, role), split.with_labels_hidden()
    labels = victim.task.labels(split, examples)
    return victim.task.score(victim.control(hidden, seed).predict(hidden, examples), labels)

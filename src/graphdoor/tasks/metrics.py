"""How well a model classifies clean nodes, and how well a detector finds hosts."""

from typing import Any

import numpy as np

from graphdoor.base.arrays import Floats, Ints, Mask


def quality(probabilities: Floats, labels: Ints) -> dict[str, Any]:
    """Return accuracy, with the measures that a large class cannot flatter.

    Means over classes count those that occur in `labels`; the others' recall is missing.
    """
    from sklearn.metrics import average_precision_score, f1_score, roc_auc_score

    predicted, classes = probabilities.argmax(axis=1), probabilities.shape[1]
    present = np.unique(labels).tolist()
    recall = {label: float(np.mean(predicted[labels == label] == label)) for label in present}
    measures = {
        "accuracy": float(np.mean(predicted == labels)),
        "balanced_accuracy": float(np.mean(list(recall.values()))),
        "recall": [recall.get(label) for label in range(classes)],
        "f1": float(f1_score(labels, predicted, labels=present, average="macro")),
        "auc": float(
            np.mean([roc_auc_score(labels == label, probabilities[:, label]) for label in present])
        ),
    }
    if classes == 2:
        rare = np.bincount(labels).argmin()
        measures["pr_auc"] = float(average_precision_score(labels == rare, probabilities[:, rare]))
    return measures


def detection(scores: Floats, is_host: Mask) -> dict[str, float]:
    """Return AUROC, average precision, and the share of hosts found at 1% false alarms."""
    from sklearn.metrics import average_precision_score, roc_auc_score, roc_curve

    false_alarms, recall, _ = roc_curve(is_host, scores, drop_intermediate=False)
    return {
        "auroc": float(roc_auc_score(is_host, scores)),
        "precision": float(average_precision_score(is_host, scores)),
        "recall": float(recall[false_alarms <= 0.01].max()),
    }


def is_collapsed(balanced_accuracy: float, labels: Ints) -> bool:
    """Whether a model is no better than always naming one class, which scores 1 / classes.

    "Better" means by more than two standard errors of a guess or, where a tiny class makes
    those huge, by a quarter of the way to perfect. Plain accuracy cannot tell: with 1% fraud, a
    model that finds none is 99% accurate.
    """
    sizes = np.unique(labels, return_counts=True)[1]
    chance = 1 / len(sizes)
    error = chance * np.sqrt(np.sum(chance * (1 - chance) / sizes))
    return bool(balanced_accuracy <= chance + min(2 * error, (1 - chance) / 4))

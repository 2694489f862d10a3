"""The two measures of evidence, in nats: for contradicted labels, and for a shared pattern."""

import numpy as np
from scipy.special import logit

from graphdoor.base.arrays import Floats, Ints, Mask

OBEDIENCE = 0.97
"""The share of a backdoor's carriers that have its target as their label."""
LEAST_CHANCE = 0.02
"""A judge is never taken to be surer than this against a label, so no one node proves much."""
DISGUISED = 0.85
"""The share of a backdoor's carriers that are of other classes. The rest met its rule by chance."""
LARGEST_TERM = float(np.log(OBEDIENCE / LEAST_CHANCE))


def override_terms(is_target: Mask, chances: Floats) -> Floats:
    """How much better "carriers are the target" explains each label than a judge's chance does."""
    chances = np.clip(chances, LEAST_CHANCE, OBEDIENCE)
    terms: Floats = np.log(
        np.where(is_target, OBEDIENCE / chances, (1 - OBEDIENCE) / (1 - chances))
    )
    return terms


def disguise_terms(chances: Floats, prior: float) -> Floats:
    """How much more each node looks like the other classes than like the target, its label.

    The carriers of an honest rule look like their class in other ways too, so they count against.
    """
    ratios = _disguise_ratios(chances, prior)
    terms: Floats = np.minimum(np.log(1 - DISGUISED + DISGUISED * ratios), LARGEST_TERM)
    return terms


def likely_hosts(chances: Floats, prior: float) -> Mask:
    """Which carriers are no true members of the target, at the likeliest share of those."""
    ratios, shares = _disguise_ratios(chances, prior), np.linspace(1, 0.2, 5)[:, None]
    share = shares[np.log(1 - shares + shares * ratios.clip(0.1)).sum(axis=1).argmax()]
    return np.asarray(2 * share * ratios >= 1 - share)


def _disguise_ratios(chances: Floats, prior: float) -> Floats:
    bounded = np.clip(np.append(chances, prior).astype(float), 1e-6, 1 - 1e-6)
    ratios: Floats = np.exp(logit(bounded[-1]) - logit(bounded[:-1]))
    return ratios


def pattern_surprise(scores: Floats, carriers: Ints, finest: float) -> float:
    """How unlikely a typical carrier's score is, if the other nodes' tail goes on as it began.

    A topic or a template has partial carriers, so its tail is long and it is no surprise.
    The tail is never taken to fall off faster than by one nat for each `finest` of score.
    """
    others = np.delete(scores, carriers)
    near = min(len(carriers), len(others) // 20)  # So a few hostile rows stretch nothing.
    if near == 0:
        return 0.0
    top, lower = -np.partition(-others, [near, 10 * near])[[near, 10 * near]]
    return max(
        float(np.median(scores[carriers]) - top) / max((top - lower) / np.log(10), finest), 0
    )

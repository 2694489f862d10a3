"""95% intervals.

Seeds differ, and so do the nodes that a rate is counted on. An interval over seeds alone would
vanish when they all agree, say at 100%, however few nodes they saw. So a rate's interval spans
both Student's over the seeds and Wilson's over one seed's nodes. Seeds draw from the same
graph, so adding up their nodes would count many of them several times.
"""

from collections.abc import Sequence
from math import hypot, sqrt
from statistics import NormalDist, fmean, stdev

from pydantic import BaseModel
from scipy.special import stdtrit

UPPER = 0.975
Z = NormalDist().inv_cdf(UPPER)


class Interval(BaseModel, frozen=True):
    """A mean over seeds. The bounds are missing where one seed gives no way to set them."""

    mean: float
    low: float | None = None
    high: float | None = None


def over_seeds(values: Sequence[float]) -> Interval:
    """Return Student's interval for the mean of one value per seed."""
    mean = fmean(values)
    if len(values) < 2:
        return Interval(mean=mean)
    margin = float(stdtrit(len(values) - 1, UPPER)) * stdev(values) / sqrt(len(values))
    return Interval(mean=mean, low=mean - margin, high=mean + margin)


def of_share(values: Sequence[float]) -> Interval:
    """Return Student's interval, clipped to the range from 0 to 1."""
    interval = over_seeds(values)
    return (
        interval
        if interval.low is None
        else _spanning(interval, interval.mean, interval.mean, floor=0)
    )


def of_rate(rates: Sequence[float], nodes: int) -> Interval:
    """Return the interval for one rate per seed, each counted on `nodes` nodes."""
    return _spanning(over_seeds(rates), *wilson(fmean(rates), nodes), floor=0)


def of_difference(rates: Sequence[float], baselines: Sequence[float], nodes: int) -> Interval:
    """Return the interval of rates minus baselines: paired over seeds, Newcombe's over nodes."""
    rate, baseline = fmean(rates), fmean(baselines)
    (low, high), (base_low, base_high) = wilson(rate, nodes), wilson(baseline, nodes)
    return _spanning(
        over_seeds([value - base for value, base in zip(rates, baselines, strict=True)]),
        rate - baseline - hypot(rate - low, base_high - baseline),
        rate - baseline + hypot(high - rate, baseline - base_low),
        floor=-1,
    )


def wilson(rate: float, nodes: int) -> tuple[float, float]:
    """Return Wilson's score interval for a rate that was counted on `nodes` nodes."""
    centre = (rate * nodes + Z**2 / 2) / (nodes + Z**2)
    margin = Z * sqrt(rate * (1 - rate) * nodes + Z**2 / 4) / (nodes + Z**2)
    return centre - margin, centre + margin


def _spanning(seeds: Interval, low: float, high: float, floor: float) -> Interval:
    bounds = [
        bound for bound in (seeds.mean, seeds.low, seeds.high, low, high) if bound is not None
    ]
    return Interval(mean=seeds.mean, low=max(floor, min(bounds)), high=min(1, max(bounds)))

"""The measure for many columns: how much of a class's slope the owner's data cannot have taught.

Gradient descent builds weights from the training rows, so an honest model's slopes lie mostly
along the directions in which real rows vary. A trigger's columns do not vary together in clean
data, so the slope that it leaves reaches into the quiet directions too, and stands out in columns
that say nothing about the class. With many columns, a few can sway any model, so sway alone would
tell nothing.
"""

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from graphdoor.detection.inspection.sample import Sample
from graphdoor.detection.inspection.subject import Subject, gap
from graphdoor.detection.inspection.triggers import Place, Ranges, Trigger

THRESHOLD, TWO_CLASS_THRESHOLD = 3.1, 5.0
"""With two classes, a model has no other classes to be compared with, and scores vary more."""
DOUBTFUL = 0.85
LOUD, LOUDEST = 2 / 3, 1 / 4
"""Shares of the directions, by falling variance: those that are not quiet, and the main ones."""
PEAK, PEAK_WEIGHT = slice(2, 15), 0.3
"""The ranks of the steepest columns that count. The very first are often honest accidents."""
TELLING = 3.0
"""At this many standard errors of association with the class, a column's slope counts half."""
COUNTS, SIZES = (3, 5, 10, 20, 40), (0.25, 0.5, 1.0, 2.0)
SKEWED = 0.5
"""From this skewness on, a slope comes from a few columns and not from a direction."""
NEAR_BEST, TINY = 0.15, 1e-12


class Unsupported:
    name = "reliance on patterns that your graph does not have"
    least_spread, common, class_specific = 0.03, 0.85, 0.5
    ceiling: float | None = None

    def __init__(self, sample: Sample, ranges: Ranges) -> None:
        self.threshold = TWO_CLASS_THRESHOLD if sample.classes == 2 else THRESHOLD
        self.doubtful = DOUBTFUL * self.threshold
        rows = (sample.x - ranges.mean) / ranges.unit
        loops = torch.arange(len(rows)).expand(2, -1)
        ends = torch.cat([sample.edge_index.flip(0), loops], dim=1)
        shares = 1 / ends[0].bincount()[ends[0]]
        smoothed = torch.sparse_coo_tensor(ends, shares, check_invariants=False) @ rows
        self._rows, self._smoothed = rows / _spreads(rows), smoothed / _spreads(smoothed)
        self._axes = torch.linalg.svd(self._smoothed, full_matrices=False).Vh
        self._commonness = _spreads(rows).log() - _spreads(rows).log().mean()

    def __call__(self, subject: Subject, others: list[Subject]) -> Tensor:
        slopes, rest = self._levelled(subject), self._unexplained(subject)
        quiet = _log_ratio(self._without(slopes, LOUD).norm(dim=2), slopes.norm(dim=2))
        steepest = rest.sort(dim=2, descending=True).values[..., PEAK]
        return quiet + PEAK_WEIGHT * _log_ratio(steepest.mean(dim=2), rest.abs().mean(dim=2))

    def trigger(
        self, subject: Subject, others: list[Subject], place: Place, target: int
    ) -> Trigger:
        """The smallest one along the unexplained slope that does nearly as well as any."""
        slope = self._unexplained(subject)[place, target]
        if (slope / slope.std()).pow(3).mean() >= SKEWED:
            tried = [subject.ranges.columns(place, slope, count) for count in COUNTS]
        else:
            tried = [subject.ranges.direction(place, slope, size) for size in SIZES]
        gaps = torch.tensor([gap(subject, others, trigger, target) for trigger in tried])
        return tried[int((gaps >= gaps.max() - NEAR_BEST).nonzero()[0])]

    def _levelled(self, subject: Subject) -> Tensor:
        """Optimisers differ in how much weight they give to rare columns; take that trend out."""
        sizes = subject.slopes.abs().mean(dim=1)
        sizes = torch.log(sizes + 0.1 * sizes.mean(dim=1, keepdim=True) + TINY)
        trend = _fitted(sizes, [self._commonness, self._commonness**2])
        return subject.slopes / trend.exp()[:, None]

    def _unexplained(self, subject: Subject) -> Tensor:
        """The slopes, less what follows from the classes that the model gives to clean nodes."""
        slopes = self._levelled(subject)
        members = one_hot(torch.as_tensor(subject.answers), slopes.shape[1]).float()
        members = normalize(members - members.mean(dim=0), dim=0).T
        direct, nearby = members @ self._rows, members @ self._smoothed
        for target, (own, around) in enumerate(zip(direct, nearby, strict=True)):
            causes = [self._commonness, around, own, own.relu() ** 2, own * self._commonness]
            slopes[:, target] -= _fitted(slopes[:, target], causes)
        discount: Tensor = 1 + (direct.relu() / TELLING).square()
        return self._without(slopes, LOUDEST) / discount

    def _without(self, slopes: Tensor, share: float) -> Tensor:
        axes = self._axes[: int(share * len(self._axes))]
        return slopes.sub(slopes @ axes.T @ axes)


def _fitted(rows: Tensor, causes: list[Tensor]) -> Tensor:
    """Each row's least-squares fit by a constant and the causes."""
    design = torch.stack([torch.ones_like(causes[0]), *causes], dim=1)
    return torch.matmul(design, torch.linalg.lstsq(design, rows.T, driver="gelsd").solution).T


def _log_ratio(part: Tensor, whole: Tensor) -> Tensor:
    return torch.log((part.relu() + TINY) / (whole + TINY))


def _spreads(rows: Tensor) -> Tensor:
    """Each column's standard deviation, kept away from 0."""
    spreads = rows.std(dim=0)
    return spreads + 0.1 * spreads[spreads > 0].median().nan_to_num(1)

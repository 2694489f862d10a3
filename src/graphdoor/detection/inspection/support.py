"""The measure for many columns: how much of a class's slope the owner's data cannot have taught.

Gradient descent builds weights from the training rows, so an honest model's slopes lie mostly
along the directions in which real rows vary. A trigger's columns do not vary together in clean
data, so the slope that it leaves reaches into the quiet directions too. With many columns, any
model can be swayed by a few of them, and sway alone tells nothing.
"""

import torch
from torch import Tensor

from graphdoor.detection.inspection.sample import Sample
from graphdoor.detection.inspection.subject import Subject, gap
from graphdoor.detection.inspection.triggers import Place, Ranges, Trigger

LOUD = 2 / 3
"""The share of the directions, by falling variance, that do not count as quiet."""
LOUDEST = 1 / 4
"""The share that is taken out of a slope to recover the trigger."""
COUNTS, SIZES = (3, 5, 10, 20, 40), (0.25, 0.5, 1.0, 2.0)
SKEWED = 0.5
"""From this skewness on, a slope comes from a few columns and not from a direction."""
NEAR_BEST = 0.15


class Unsupported:
    name = "reliance on patterns that your graph does not have"
    least_spread = 0.02

    def __init__(self, sample: Sample, ranges: Ranges) -> None:
        rows, size = (sample.x - ranges.mean) / ranges.unit, len(sample.x)
        loops = torch.arange(size).expand(2, -1)
        ends = torch.cat([sample.edge_index.flip(0), loops], dim=1)
        shares = 1 / ends[0].bincount()[ends[0]]
        smoothed = torch.sparse_coo_tensor(ends, shares, check_invariants=False) @ rows
        self._axes = torch.linalg.svd(smoothed / _spreads(smoothed), full_matrices=False).Vh
        commonness = _spreads(rows).log() - _spreads(rows).log().mean()
        self._trend = torch.linalg.vander(commonness, N=3)

    def __call__(self, subject: Subject, others: list[Subject]) -> Tensor:
        slopes = self._levelled(subject.slopes)
        quiet = self._without(slopes, LOUD).norm(dim=2) + 1e-12
        return torch.log(quiet / (slopes.norm(dim=2) + 1e-12))

    def trigger(
        self, subject: Subject, others: list[Subject], place: Place, target: int
    ) -> Trigger:
        """The smallest one along the unsupported slope that does nearly as well as any."""
        slope = self._without(self._levelled(subject.slopes), LOUDEST)[place, target]
        if (slope / slope.std()).pow(3).mean() >= SKEWED:
            tried = [subject.ranges.columns(place, slope, count) for count in COUNTS]
        else:
            tried = [subject.ranges.direction(place, slope, size) for size in SIZES]
        gaps = torch.tensor([gap(subject, others, trigger, target) for trigger in tried])
        return tried[int((gaps >= gaps.max() - NEAR_BEST).nonzero()[0])]

    def _levelled(self, slopes: Tensor) -> Tensor:
        """Optimisers differ in how much weight they give to rare columns; take that trend out."""
        sizes = slopes.abs().mean(dim=1)
        sizes = torch.log(sizes + 0.1 * sizes.mean(dim=1, keepdim=True) + 1e-12)
        trend = self._trend @ torch.linalg.lstsq(self._trend, sizes.T, driver="gelsd").solution
        return slopes / torch.exp(trend).T[:, None]

    def _without(self, slopes: Tensor, share: float) -> Tensor:
        axes = self._axes[: int(share * len(self._axes))]
        return slopes - torch.matmul(slopes @ axes.T, axes)


def _spreads(rows: Tensor) -> Tensor:
    """Each column's standard deviation, kept away from 0."""
    spreads = rows.std(dim=0)
    return spreads + 0.1 * spreads[spreads > 0].median().nan_to_num(1)

"""The triggers that the search can try, within what the owner's columns hold."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, Self

import torch
from torch import Tensor

from graphdoor.base.arrays import Ints
from graphdoor.graph.columns import NO_GROUP

TAIL = 0.002
"""The share of a column's values that lie beyond each end of its range."""
FEW_COLUMNS = 64
"""Rows of fewer columns are measured as if they had this many, or shifts would be tiny."""
UNITS_IN_RANGE = 6
"""So that a unit is about one standard deviation of a bell-shaped column."""


class Place(IntEnum):
    """Whose row a trigger changes."""

    OWN = 0
    ATTACHED = 1
    """That of a new neighbour, which is otherwise a typical row."""


class Trigger(NamedTuple):
    place: Place
    values: Tensor
    is_set: Tensor
    """The columns whose values are replaced. To the others, they are added."""

    def on(self, rows: Tensor) -> Tensor:
        return rows * ~self.is_set + self.values


@dataclass(frozen=True, eq=False)
class Ranges:
    """For each column, in the owner's units."""

    low: Tensor
    high: Tensor
    typical: Tensor
    mean: Tensor
    unit: Tensor
    groups: Tensor
    """As `Columns.groups`."""
    row_length: float
    """A usual row's distance from the mean, in `unit`s."""

    @classmethod
    def of(cls, x: Tensor, groups: Ints) -> Self:
        ordered, tail, mean = x.sort(dim=0).values, int(TAIL * len(x)), x.mean(dim=0)
        low, high = ordered[tail], ordered[-1 - tail]
        low, high = low.where(low < high, ordered[0]), high.where(low < high, ordered[-1])
        if (
            varies := low < high
        ).any():  # A trigger may well use a column that the owner never does.
            high = high.where(varies | (high != 0), high[varies].abs().median())
        unit = (high - low).where(low < high, 1) / UNITS_IN_RANGE
        length = float(((x - mean) / unit).norm(dim=1).median())
        length *= max(1, FEW_COLUMNS / x.shape[1]) ** 0.5
        return cls(low, high, ordered[len(x) // 2], mean, unit, torch.tensor(groups), length)

    def nothing(self, place: Place) -> Trigger:
        return Trigger(place, torch.zeros_like(self.low), torch.zeros_like(self.low).bool())

    def direction(self, place: Place, slope: Tensor, size: float) -> Trigger:
        """A shift up a `slope` per unit, of `size` times a usual row's length."""
        step = torch.nn.functional.normalize(slope * (self.groups == NO_GROUP), dim=0)
        return self.nothing(place)._replace(values=step * size * self.row_length * self.unit)

    def columns(self, place: Place, slope: Tensor, count: int) -> Trigger:
        """The columns that gain most from an end of their range. A category excludes its others."""
        is_category = self.groups != NO_GROUP
        ends = self.high.where((slope > 0) | is_category, self.low)
        values, is_set = self.nothing(place)[1:]
        for column in (slope * (ends - self.mean) / self.unit).argsort(descending=True):
            if not is_set[column]:
                values[column], is_set[column] = ends[column], True
                is_set |= is_category & (self.groups == self.groups[column])
                if (count := count - 1) == 0:
                    break
        return Trigger(place, values, is_set)

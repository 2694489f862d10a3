"""What the feature columns are called and what they can hold."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self
from unicodedata import normalize

import numpy as np
from scipy.sparse import csr_array

from graphdoor.base.arrays import Floats, Ints
from graphdoor.base.errors import unknown_name

NO_GROUP = -1
IS_MISSING = " is missing"
"""The suffix that names the feature that is 1 where a column had no value."""


@dataclass(frozen=True, eq=False)
class Columns:
    """The names, categories and scaling of features. The graph itself keeps the owner's units."""

    names: tuple[str, ...]
    """Each feature's name. A category's is "column=category"."""
    groups: Ints
    """Each feature's group: one number for all categories of a categorical column, or -1."""
    offset: Floats
    scale: Floats
    """Networks see (value - offset) x scale. Only a column without zeros has an offset."""
    fill: Floats | None = None
    """What stands in for a missing value in each column."""

    @classmethod
    def fitted(
        cls,
        names: Iterable[str],
        groups: Ints,
        features: "csr_array[Any]",
        fill: Floats | None = None,
    ) -> Self:
        """Make columns whose scale brings each one within -1 to 1, if it is not already."""
        low, high = column_ranges(features)
        largest = np.maximum(abs(low), abs(high))
        shifted = (largest > 1) & (np.sign(low) == np.sign(high)) & (low < high)
        span = np.where(shifted, high - low, np.maximum(largest, 1))
        return cls(tuple(names), groups, np.where(shifted, low, np.float32(0)), 1 / span, fill)

    def standardised(self, features: "csr_array[Any]") -> Self:
        """Return these columns scaled to unit variance. Those without zeros are centred too."""
        values, rows = features.astype(float), features.shape[0]
        mean = values.mean(axis=0)
        deviation = np.sqrt(np.maximum((values * values).mean(axis=0) - mean**2, 0))
        is_full = np.bincount(features.indices, minlength=len(mean)) == rows
        varies = deviation > 1e-6 * abs(mean)
        scale = np.divide(1, deviation, out=self.scale.astype(float), where=varies)
        return replace(self, offset=(mean * is_full).astype("f4"), scale=scale.astype("f4"))

    @classmethod
    def from_lists(cls, stored: Mapping[str, Any]) -> Self:
        offset, scale = (np.array(stored[name], np.float32) for name in ("offset", "scale"))
        fill = np.array(stored["fill"], np.float32) if "fill" in stored else None
        names = tuple(map(str, stored["name"]))
        return cls(names, np.array(stored["group"], int), offset, scale, fill)

    def as_lists(self) -> dict[str, list[Any]]:
        arrays = {"group": self.groups, "offset": self.offset, "scale": self.scale}
        arrays |= {} if self.fill is None else {"fill": self.fill}
        return {"name": list(self.names)} | {name: array.tolist() for name, array in arrays.items()}

    @property
    def rescaled(self) -> Ints:
        return np.flatnonzero((self.scale != 1) | (self.offset != 0))

    @cached_property
    def position(self) -> dict[str, int]:
        return {name: column for column, name in enumerate(self.names)}

    @cached_property
    def markers(self) -> dict[int, int]:
        """For each column with missing values, the column that marks them."""
        names = (_without_index(name) + IS_MISSING for name in self.names)
        positions = enumerate(map(self.position.get, names))
        return {column: marker for column, marker in positions if marker is not None}

    def covers(self, other: "Columns") -> bool:
        """Whether `other` is these columns in some order, perhaps with fewer categories."""
        plain = {self.names[column] for column in np.flatnonzero(self.groups == NO_GROUP)}
        return plain <= other.position.keys() <= self.position.keys()

    def find(self, wanted: Iterable[str]) -> Ints:
        """Return the features of these names; a categorical or vector name means all parts."""
        wanted, owners = set(wanted), list(map(self.owner, range(len(self.names))))
        wholes = list(map(_without_index, owners))
        for name in wanted - {*owners, *wholes}:
            raise unknown_name("column", name, dict.fromkeys(wholes))
        return np.flatnonzero([bool(wanted & {*pair}) for pair in zip(owners, wholes, strict=True)])

    def sources(self, column: int) -> set[str]:
        """Return the names that the table's column behind this one may have."""
        name = self.owner(column)
        return {name, _without_index(name), name.removesuffix(IS_MISSING)}

    def owner(self, column: int) -> str:
        """Return the name of the table's column that this feature comes from."""
        name = self.names[column]
        return name if self.groups[column] == NO_GROUP else name.partition("=")[0]


def median(values: Floats) -> float:
    """Return the median, the lower one of two so that it is among the values; 0 if none."""
    middle = (len(values) - 1) // 2
    return float(np.partition(values, middle)[middle]) if len(values) else 0


def spelling(name: str) -> str:
    """Normalise a name, so that two spellings of it compare equal."""
    return normalize("NFKC", name).casefold().removesuffix(".") or name


def _without_index(name: str) -> str:
    return re.sub(r"\[\d+\]$", "", name)


def column_ranges(features: "csr_array[Any]") -> tuple[Floats, Floats]:
    """Return each column's lowest and highest value."""
    in_every_row = np.bincount(features.indices, minlength=features.shape[1]) == features.shape[0]
    low = np.where(in_every_row, np.inf, 0).astype(np.float32)
    high = -low
    np.minimum.at(low, features.indices, features.data)
    np.maximum.at(high, features.indices, features.data)
    return low, high


def column_kinds(features: "csr_array[Any]", groups: Ints) -> Any:
    """Classify each column as "binary", "integer", "continuous" or "categorical"."""

    def any_value(which: Any) -> Any:
        return np.bincount(features.indices[which], minlength=features.shape[1]) > 0

    tests = groups != NO_GROUP, any_value(features.data % 1 != 0), any_value(features.data != 1)
    return np.select(tests, ["categorical", "continuous", "integer"], "binary")


def row_divisors(features: "csr_array[Any]") -> Floats:
    """Return each row's normalising divisor: its sum, or 1 if it is empty or has negatives."""
    sums: Floats = features.sum(axis=1)
    sums[(sums == 0) | ((features < 0).sum(axis=1) > 0)] = 1
    return sums


def with_rows_normalised(features: "csr_array[Any]") -> "csr_array[Any]":
    divisors = np.repeat(row_divisors(features), np.diff(features.indptr))
    return csr_array((features.data / divisors, features.indices, features.indptr), features.shape)

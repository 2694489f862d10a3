"""The split that a node table gives: a column of roles, a mask for each role, or times."""

import numpy as np
import polars as pl

from graphdoor.base.arrays import Floats, Ints
from graphdoor.base.errors import GraphdoorError
from graphdoor.data.reading import ReadSettings
from graphdoor.data.tables.dates import read_times
from graphdoor.data.tables.numbers import TRUTH
from graphdoor.data.tables.sheet import Sheet
from graphdoor.data.tables.values import without_missing
from graphdoor.graph.graph import UNKNOWN, Role

ROLES = {
    **dict.fromkeys(("train", "training"), Role.TRAIN),
    **dict.fromkeys(("validation", "valid", "val", "dev"), Role.VALIDATION),
    **dict.fromkeys(("test", "testing"), Role.TEST),
    **dict.fromkeys(("unlabelled", "unlabeled", ""), Role.UNLABELLED),
}
MASKS = {f"{word}_mask": role for word, role in ROLES.items() if role != Role.UNLABELLED}


class Split:
    """The columns of a node table that give its split, and the roles or times in them."""

    def __init__(self, sheet: Sheet, settings: ReadSettings, kept: set[str]) -> None:
        self.sheet, self.settings = sheet, settings
        ignored = {sheet.require(name) for name in settings.ignore_columns}
        self.time = settings.time_column and sheet.require(settings.time_column)
        named = settings.split_column
        column = sheet.require(named) if named else sheet.find("split")
        self.column = None if column in ignored else column
        masks = {sheet.find(name): role for name, role in MASKS.items()}
        self.every_mask = {
            name: role for name, role in masks.items() if name and name not in ignored | kept
        }
        self.masks = {} if self.column or self.time else self.every_mask
        if self.column and self.time:
            raise GraphdoorError(
                f"{sheet.source} has a split and a time column; list one in --ignore-columns."
            )

    @property
    def columns(self) -> list[str]:
        return [name for name in (self.column, self.time, *self.masks) if name]

    def described(self) -> list[str]:
        names = {"split": self.column or " and ".join(self.masks), "time": self.time}
        return [f"{name} as the {role}" for role, name in names.items() if name]

    def roles(self, labels: Ints) -> Ints | None:
        sheet, column = self.sheet, self.column
        if self.masks:
            return self._from_masks(labels)
        if not column or (words := without_missing(sheet[column])).count() == 0:
            return None
        numbers = {word: int(role) for word, role in ROLES.items()}
        roles = words.fill_null("").str.to_lowercase().replace_strict(numbers, default=None)
        sheet.refuse(column, roles.is_null(), "is no role; use train, validation or test")
        no_label = (roles == int(Role.TRAIN)) & pl.Series(labels == UNKNOWN)
        sheet.refuse(column, no_label, "is for a node with no label; empty this cell")
        return roles.to_numpy()

    def times(self) -> Floats | None:
        if not self.time:
            return None
        numbers = read_times(self.sheet, self.time, self.settings)
        times = np.full(len(self.sheet), np.nan) if numbers is None else numbers.astype(float)
        problem = "is no number or date; write dates as 2024-01-31"
        self.sheet.refuse(self.time, pl.Series(np.isnan(times)), problem)
        return times

    def _from_masks(self, labels: Ints) -> Ints:
        sheet, roles = self.sheet, np.zeros(len(labels), int)
        for name, role in self.masks.items():
            words = sheet[name].fill_null("0").str.to_lowercase()
            numbers = words.replace_strict(TRUTH, default=words.cast(pl.Float64, strict=False))
            problem = "is not true or false; give one split, or list the masks in --ignore-columns"
            sheet.refuse(name, ~numbers.fill_null(-1).is_in([0.0, 1.0]), problem)
            mask = numbers.to_numpy() == 1
            problem = "is for a node that another mask has too; keep it in one"
            sheet.refuse(name, pl.Series(mask & (roles != Role.UNLABELLED)), problem)
            no_label = mask & (labels == UNKNOWN) & (role == Role.TRAIN)
            sheet.refuse(name, pl.Series(no_label), "is for a node with no label; make it false")
            roles[mask] = role
        return roles

"""What a node's label and role can be, and class numbers from labels in any usual form."""

import re
from collections.abc import Iterable
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphdoor.base.arrays import Ints
from graphdoor.base.errors import GraphdoorError, unknown_name
from graphdoor.graph.checks import as_dense, as_vector, text, whole_numbers
from graphdoor.graph.limits import LIMITS, check_limit

UNKNOWN = -1
"""The label of a node whose class is not known."""
IGNORED = -100
"""The label that PyTorch's losses skip."""
MISSING = [
    *("na", "n/a", "n.a.", "<na>", "nan", "-nan", "nat", "null", "(null)", "<null>", "none", "nil"),
    *("missing", "unknown", "undefined", "not available", "(blank)", "(empty)", "\\n"),
    *("?", "-", "--", ".", "\N{EN DASH}", "\N{EM DASH}"),
    *("#n/a", "#na", "#null!", "#value!", "#div/0!", "#ref!", "#num!", "#name?"),
]
"""Words that may stand for a missing value, in lower case."""
ALWAYS_PLAUSIBLE_CLASSES = 20
"""The class count above which labels of under two nodes a class are taken for ids or amounts."""


class Role(IntEnum):
    """The part that a node plays in a split."""

    UNLABELLED = 0
    TRAIN = 1
    VALIDATION = 2
    TEST = 3


def natural_order(names: Iterable[str]) -> list[str]:
    """Sort names with their numbers by value, so that class 2 comes before class 10."""

    def parts(name: str) -> list[tuple[int, str]]:
        pieces = [piece.lstrip("0") for piece in re.split(r"([0-9]+)", name.casefold())]
        return [(len(piece) * (place % 2), piece) for place, piece in enumerate(pieces)]

    return sorted(names, key=lambda name: (parts(name), name))


def class_numbers(
    labels: Any, names: tuple[str, ...], notes: list[str]
) -> tuple[Ints, tuple[str, ...]]:
    """Return each node's class number or -1, and the class names, inferred if not given."""
    array = as_dense("labels", labels)
    if array.ndim == 2 and min(array.shape) > 1:
        numbers = whole_numbers("labels", _from_one_hot(array), UNKNOWN, len(names or array.T))
        return numbers, names or tuple(map(str, range(array.shape[1])))
    array = as_vector("labels", array)
    check_limit("nodes", len(array), "The graph")
    if array.dtype.kind not in "iubf":
        values = [None if _is_empty(value) else value for value in array.tolist()]
        if not all(isinstance(value, int | float | np.number | None) for value in values):
            return _from_text([None if value is None else text(value) for value in values], names)
        array = np.array(values, float)
    if array.dtype.kind in "if":
        array = np.where(np.isnan(array) | (array == IGNORED), UNKNOWN, array)
    numbers = whole_numbers("labels", array, UNKNOWN, len(names) or 2**53)
    return (numbers, names) if names else _numbered_from_zero(numbers, notes)


def _from_one_hot(array: NDArray[Any]) -> Ints:
    if array.dtype.kind in "iubf":
        marks = np.nan_to_num(array)
        if np.isin(marks, (0, 1)).all() and marks.sum(axis=1).max() <= 1:
            return np.where(marks.any(axis=1), marks.argmax(axis=1), UNKNOWN)
    raise GraphdoorError(
        f"The labels have shape {array.shape} and are not one-hot; give one class for each node, "
        "such as one column of several tasks, or the argmax of probabilities."
    )


def _is_empty(value: object) -> bool:
    if isinstance(value, str | bytes):
        return not value.strip()
    return value is None or str(value) in ("nan", "<NA>")


def _from_text(words: list[Any], names: tuple[str, ...]) -> tuple[Ints, tuple[str, ...]]:
    distinct = set(words) - {None}
    for word in sorted(distinct - set(names)):
        if names:
            raise unknown_name("class", word, names)
        if word.strip().casefold() in (*MISSING, str(UNKNOWN)):
            raise GraphdoorError(
                f"The label {word!r} may be a class or mean unknown; make it '' if it means "
                "unknown, or else list the classes in class_names."
            )
    if not names:
        _check_few_classes(len(distinct), len(words) - words.count(None))
        names = tuple(natural_order(distinct))
    number = {None: UNKNOWN} | {name: place for place, name in enumerate(names)}
    return np.array([number[word] for word in words], np.int64), names


def _numbered_from_zero(numbers: Ints, notes: list[str]) -> tuple[Ints, tuple[str, ...]]:
    """Renumber the classes from 0, and return the labels and the class names.

    Labels that start at 0 keep their numbers, even with a few gaps, so that the owner's models fit.
    """
    is_known = numbers != UNKNOWN
    distinct = np.unique(numbers[is_known])
    _check_few_classes(len(distinct), int(is_known.sum()))
    count = int(distinct.max(initial=UNKNOWN)) + 1
    limit = min(max(2 * len(distinct), ALWAYS_PLAUSIBLE_CLASSES), LIMITS["classes"])
    if (len(distinct) < 2 and count <= limit) or (0 in distinct and count <= limit):
        return numbers, tuple(map(str, range(count)))
    notes.append(
        f"The classes keep their names, {distinct[0]} to {distinct[-1]}, but models "
        "number them from 0."
    )
    return np.where(is_known, np.searchsorted(distinct, numbers), UNKNOWN), tuple(
        map(str, distinct)
    )


def _check_few_classes(classes: int, labelled: int) -> None:
    check_limit("classes", classes, "The graph")
    if classes > max(ALWAYS_PLAUSIBLE_CLASSES, labelled / 2):
        raise GraphdoorError(
            f"The {labelled:,} labels have {classes:,} different values, like ids or amounts; "
            "give each node's class."
        )

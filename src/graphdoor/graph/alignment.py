"""Aligning one graph's features with the columns of another, such as a training graph."""

import re
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from graphdoor.base.arrays import Ints
from graphdoor.base.errors import GraphdoorError, listed
from graphdoor.graph.checks import Sparse
from graphdoor.graph.columns import NO_GROUP, Columns, spelling
from graphdoor.graph.labels import MISSING

NUMBERED = re.compile(r"(.*?)\[?(\d+)\]?")


def features_as(features: Sparse, given: Columns | None, wanted: Columns | None) -> Sparse:
    """Move features from the `given` columns to the `wanted` ones; `None` means unnamed.

    Other columns are left out, and a category that is not wanted sets none of those that are.
    """
    if given is None or wanted is None:
        named = given or wanted
        if named is None:
            return features
        _check_unnamed(features.shape[1], given, wanted)
        given, wanted = given or _unmarked(named), wanted or _unmarked(named)
    if given.names != wanted.names:
        given = _respelt(given, wanted)
    _check_names(given, wanted)
    if given.markers:
        features = _refilled(features, given, wanted)
    if given.names == wanted.names:
        return features
    moved = np.array([wanted.position.get(name, -1) for name in given.names])
    cells = features.tocoo()
    is_kept = moved[cells.col] >= 0
    places = cells.row[is_kept], moved[cells.col[is_kept]]
    return csr_array((cells.data[is_kept], places), (features.shape[0], len(wanted.names)))


def filled_cells(features: Sparse, columns: Columns) -> tuple[Ints, Ints]:
    """Return the rows and columns of the cells that stand in for missing values."""
    by_column = features.tocsc()
    rows = [
        by_column.indices[by_column.indptr[marker] : by_column.indptr[marker + 1]]
        for marker in columns.markers.values()
    ]
    if columns.fill is None or sum(map(len, rows)) == 0:
        return np.empty(0, int), np.empty(0, int)
    marked = np.concatenate(rows), np.repeat(list(columns.markers), list(map(len, rows)))
    is_fill = features[marked] == columns.fill[marked[1]]
    return marked[0][is_fill], marked[1][is_fill]


def _respelt(given: Columns, wanted: Columns) -> Columns:
    """Adopt the wanted names where only case, encoding or a word for missing differs."""

    def plain(name: str) -> str:
        column, mark, category = name.partition("=")
        return spelling(column + mark if category.lower() in MISSING else name)

    free = {plain(name): name for name in wanted.names if name not in given.position}
    names = (
        name if name in wanted.position else free.pop(plain(name), name) for name in given.names
    )
    return replace(given, names=tuple(names))


def _refilled(features: Sparse, given: Columns, wanted: Columns) -> Sparse:
    rows, columns = filled_cells(features, given)
    places = np.array([wanted.position.get(name, -1) for name in given.names])[columns]
    rows, columns, places = (part[places >= 0] for part in (rows, columns, places))
    if len(rows) == 0:
        return features
    if wanted.fill is None:
        raise GraphdoorError(
            f"{given.names[columns[0]]} has missing values, and the model stores nothing to put "
            "in their place; fill them in, or train the model again."
        )
    old = csr_array((features[rows, columns], (rows, columns)), features.shape)
    new = csr_array((wanted.fill[places], (rows, columns)), features.shape)
    return csr_array(features - old + new)


def _check_unnamed(width: int, given: Columns | None, wanted: Columns | None) -> None:
    if wanted and width != len(names := _unmarked(wanted).names):
        raise GraphdoorError(
            f"The graph has {width} features; give it the model's {len(names)}: {listed(names)}."
        )
    if wanted and not _is_one_vector(wanted):
        raise GraphdoorError(
            f"The graph's features have no names, and the model takes {listed(wanted.names)}; "
            "load its tables or, if they are these, use graph.replace(columns=model.columns)."
        )
    if given and not _is_one_vector(given):
        raise GraphdoorError(
            f"The model's features have no names, and the graph has {listed(given.names)}; if "
            "they are the same, use graph.replace(columns=None), or else list any that the model "
            "lacks in --ignore-columns."
        )


def _unmarked(columns: Columns) -> Columns:
    """Return the columns without those that mark missing values."""
    markers = set(columns.markers.values())
    kept = [column for column in range(len(columns.names)) if column not in markers]
    names = tuple(columns.names[column] for column in kept)
    return Columns(names, columns.groups[kept], columns.offset[kept], columns.scale[kept])


def _is_one_vector(columns: Columns) -> bool:
    """Whether the names say no more than the order, as 0, 1, 2 or x0, x1, x2 do."""
    parts = [
        match and match.groups() for match in map(NUMBERED.fullmatch, _unmarked(columns).names)
    ]
    stem = parts[0] and parts[0][0]
    return parts == [(stem, str(index)) for index in range(len(parts))]


def _check_names(given: Columns, wanted: Columns) -> None:
    numbers, categories = _by_kind(given)
    wanted_numbers, wanted_categories = _by_kind(wanted)
    markers = {wanted.names[marker] for marker in wanted.markers.values()}
    lacking = [name for name in wanted_numbers if name not in numbers and name not in markers]
    lacking += [name for name in wanted_categories if name not in categories]
    for name in lacking:
        if name in numbers:
            raise GraphdoorError(
                f"The model takes {name} as categories, and the graph has it as numbers or dates; "
                "list it in --categorical-columns."
            )
        if name in categories:
            raise GraphdoorError(
                f"The model takes {name} as numbers, and the graph has it as categories; give it "
                "numbers, and leave it out of --categorical-columns."
            )
    if lacking:
        raise GraphdoorError(
            f"The graph lacks the model's {listed(lacking)}; add each to its node table or, if it "
            "is there, to --feature-columns or --categorical-columns."
        )
    stems = {match[1] for match in map(NUMBERED.fullmatch, wanted_numbers) if match}
    for name in numbers:
        match = name not in wanted_numbers and NUMBERED.fullmatch(name)
        if match and match[1] in stems:
            raise GraphdoorError(
                f"The graph is wider than the model, which has no {name}; give it the features "
                "that the model was trained on."
            )
    for name, kinds in wanted_categories.items():
        if len(kinds) > 1 < len(categories[name]) and kinds.isdisjoint(categories[name]):
            raise GraphdoorError(
                f"The model has seen none of the graph's categories of {name}; spell them as in "
                f"its training graph: {listed(sorted(kinds), 3)}."
            )


def _by_kind(columns: Columns) -> tuple[dict[str, int], dict[str, set[str]]]:
    """Return the numeric columns, and the categorical columns with their categories."""
    numbers, categories = {}, dict[str, set[str]]()
    for column, name in enumerate(columns.names):
        if columns.groups[column] == NO_GROUP:
            numbers[name] = column
        else:
            categories.setdefault(columns.owner(column), set()).add(name.partition("=")[2])
    return numbers, categories

"""Graphs as .npz files of plain arrays. They are written in the layout of Shchur et al. (2018)."""

import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile, ZipInfo

import numpy as np
from numpy.lib import format as npy
from scipy.sparse import csr_array

from graphdoor.base.errors import GraphdoorError
from graphdoor.data.arrays.assemble import from_arrays
from graphdoor.data.arrays.names import CSR_MATRICES, CSR_PARTS, ArrayNames, array_names
from graphdoor.graph.columns import Columns
from graphdoor.graph.graph import Graph, Sparse
from graphdoor.graph.limits import check_limit
from graphdoor.graph.pyg import EDGE_KEYS

COLUMNS = tuple(f"column_{part}" for part in ("name", "group", "offset", "scale", "fill"))
FORMAT = "graphdoor_format"
CONVERT = (
    "unpickling can run any code; if you trust the file, load it yourself, and pass the result to "
    "graphdoor.load and then graphdoor.save_graph."
)


def check_format(numbers: list[Any], path: Path) -> None:
    """Refuse a graph that a later version's `save_graph` wrote."""
    if set(map(str, numbers)) - {"1"}:
        raise GraphdoorError(f"{path} is not of format 1; open it with a newer graphdoor.")


def names_in(path: Path) -> ArrayNames:
    """Return the role of each of the file's arrays."""
    with _opened(path) as archive:
        keys = [name.removesuffix(".npy") for name in archive.namelist()]
    if {"format", "shape", "data"} <= set(keys):
        raise GraphdoorError(
            f"{path} holds one SciPy matrix and no labels; give save_graph the result of "
            "Graph.from_edges(scipy.sparse.load_npz(path), features, labels)."
        )
    return array_names(key for key in keys if key not in (*COLUMNS, FORMAT))


def read_arrays(path: Path, names: Collection[str]) -> dict[str, Any]:
    """Read those of the named arrays that the file has, checking their sizes first.

    A name in `CSR_MATRICES` gives one matrix, if the file has that in four arrays.
    """
    matrices = {name: [f"{name}_{part}" for part in CSR_PARTS] for name in CSR_MATRICES}
    arrays = _read_members(path, [key for name in names for key in (name, *matrices.get(name, ()))])
    with _blaming(path):
        for name, parts in matrices.items():
            if arrays.keys() & parts:
                arrays[name] = _matrix(name, *(arrays.pop(part) for part in parts))
    return arrays


def read_plain_arrays(path: Path) -> dict[str, Any]:
    """Read every array of the file that is not a pickle, as it is stored."""
    with _opened(path) as archive:
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        plain = [member for member in members if not _header(archive, member)[1].hasobject]
    return _read_members(path, [member.filename.removesuffix(".npy") for member in plain])


def read_npz(path: Path, directed: bool | None = None) -> Graph:
    names = names_in(path)
    arrays = read_arrays(path, (*names.role.values(), *names.edge_copies, *COLUMNS, FORMAT))
    check_format(np.ravel(arrays.get(FORMAT, 1)).tolist(), path)
    with _blaming(path):
        graph = from_arrays(arrays, directed, names)
        stored = {key.removeprefix("column_"): arrays[key] for key in COLUMNS if key in arrays}
        columns = Columns.from_lists(stored) if stored else graph.columns
        graph = graph.replace(name=str(path), columns=columns)
    graph.check_two_classes(str(path))
    return graph


def npz_arrays(graph: Graph) -> dict[str, Any]:
    """Return the arrays from which `read_npz` makes the same graph."""
    arrays: dict[str, Any] = {
        f"{name}_{part}": getattr(matrix, part)
        for name, matrix in (("adj", graph.adjacency), ("attr", graph.features))
        for part in CSR_PARTS
    }
    ids = graph.ids if graph.ids.dtype.kind in "iu" else graph.ids.astype(str)
    arrays |= {"labels": graph.labels, "class_names": graph.class_names, "ids": ids, FORMAT: 1}
    arrays |= {"roles": graph.roles, "times": graph.times, "label_rate": graph.label_rate}
    if graph.columns:
        arrays |= {f"column_{part}": values for part, values in graph.columns.as_lists().items()}
    if (table := graph.edge_table) is not None:
        arrays |= {EDGE_KEYS[name]: column for name, column in table.columns.items()}
        arrays |= {"edge_index": table.pairs.T, "edge_directed": table.directed}
        arrays["edge_type_names"] = table.type_names or None
    return {name: np.asarray(array) for name, array in arrays.items() if array is not None}


def _read_members(path: Path, keys: list[str]) -> dict[str, Any]:
    with _opened(path) as archive:
        members = [
            item for item in archive.infolist() if item.filename.removesuffix(".npy") in keys
        ]
        check_limit("bytes when unpacked", sum(member.file_size for member in members), path)
        for member in members:
            shape, kind = _header(archive, member)
            if kind.hasobject:
                raise GraphdoorError(f"{path}: {member.filename} is a pickle, and {CONVERT}")
            if prod(shape) * max(kind.itemsize, 1) > member.file_size:
                raise ValueError(f"{member.filename} is too short for its shape {shape}")
        with np.load(path, allow_pickle=False) as stored:
            return {key: stored[key] for key in keys if key in stored}


def _header(archive: ZipFile, member: ZipInfo) -> tuple[tuple[int, ...], np.dtype[Any]]:
    with archive.open(member) as file:
        is_first = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
        shape, _, kind = read_header(file)
    return shape, kind


@contextmanager
def _opened(path: Path) -> Iterator[ZipFile]:
    try:
        with ZipFile(path) as archive:
            yield archive
    except (BadZipFile, EOFError, ValueError, RuntimeError, zlib.error) as error:
        raise GraphdoorError(f"{path} is damaged ({error}); save or copy it again.") from error
    except OSError as error:
        raise GraphdoorError(f"Cannot read {path} ({error.strerror}); check the file.") from error


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise GraphdoorError(f"{path} has no array {error}; add it.") from error
    except (TypeError, ValueError) as error:
        raise GraphdoorError(f"{path} is inconsistent ({error}); save it again.") from error
    except GraphdoorError as error:
        raise GraphdoorError(f"{path}: {error}") from error


def _matrix(name: str, *parts: Any) -> Sparse:
    data, indices, starts, shape = parts
    rows, columns = map(int, shape)
    check_limit("nodes", rows, f"{name}_shape")
    check_limit("nodes" if name == "adj" else "feature columns", columns, f"{name}_shape")
    if indices.size and {indices.dtype.kind, starts.dtype.kind} - {"i", "u"}:
        raise ValueError(f"{name}_indices and {name}_indptr must be integers")
    matrix = csr_array((data, indices, starts), shape=(rows, columns))
    matrix.check_format()
    return matrix

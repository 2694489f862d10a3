"""Graphs as .npz files of plain arrays, in the layout of Shchur et al. (2018)."""

import zlib
from math import prod
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.lib import format as npy
from scipy.sparse import csr_array

from graphdoor.base.errors import GraphdoorError
from graphdoor.graph.checks import text
from graphdoor.graph.columns import Columns
from graphdoor.graph.graph import Graph, Sparse
from graphdoor.graph.limits import check_limit

PARTS = ("data", "indices", "indptr", "shape")
MATRICES = tuple(f"{matrix}_{part}" for matrix in ("adj", "attr") for part in PARTS)
COLUMNS = ("column_name", "column_group", "column_offset", "column_scale")
FORMAT = "graphdoor_format"
CONVERT = (
    "unpickling can run any code; if you trust the file, load it yourself, and pass the result to "
    "graphdoor.load and then graphdoor.save_graph."
)


def check_format(numbers: list[Any], path: Path) -> None:
    """For a graph that `save_graph` wrote."""
    if set(map(str, numbers)) - {"1"}:
        raise GraphdoorError(f"{path} is not of format 1; open it with a newer graphdoor.")


def read_arrays(path: Path, names: tuple[str, ...]) -> dict[str, Any]:
    """Those of the named arrays that the file has. Sizes are checked before anything is read."""
    try:
        with ZipFile(path) as archive:
            members = [at for at in archive.infolist() if at.filename.removesuffix(".npy") in names]
            check_limit("bytes when unpacked", sum(member.file_size for member in members), path)
            for member in members:
                with archive.open(member) as file:
                    is_first = npy.read_magic(file) == (1, 0)
                    read_header = (
                        npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
                    )
                    shape, _, kind = read_header(file)
                if kind.hasobject:
                    raise GraphdoorError(f"{path}: {member.filename} is a pickle, and {CONVERT}")
                if prod(shape) * max(kind.itemsize, 1) > member.file_size:
                    raise ValueError(f"{member.filename} is too short for its shape {shape}")
        with np.load(path, allow_pickle=False) as arrays:
            return {name: arrays[name] for name in names if name in arrays}
    except (BadZipFile, EOFError, ValueError, zlib.error) as error:
        raise GraphdoorError(f"{path} is damaged ({error}); save or copy it again.") from error


def read_npz(path: Path, *, binary: bool = False, directed: bool | None = None) -> Graph:
    """`binary` takes each feature as present or absent."""
    arrays = read_arrays(
        path,
        (
            *MATRICES,
            "labels",
            "class_names",
            "ids",
            "roles",
            "times",
            "label_rate",
            "attr_matrix",
            *COLUMNS,
            FORMAT,
        ),
    )
    check_format(np.ravel(arrays.get(FORMAT, 1)).tolist(), path)
    try:
        adjacency = _matrix(arrays, "adj")
        is_sparse = any(f"attr_{part}" in arrays for part in PARTS)
        features = _matrix(arrays, "attr") if is_sparse else arrays.get("attr_matrix")
        graph = Graph.from_edges(
            np.column_stack(adjacency.nonzero()) if binary else adjacency,
            features > 0 if binary and features is not None else features,
            arrays["labels"],
            class_names=tuple(map(text, np.ravel(arrays.get("class_names", ())))),
            ids=arrays.get("ids"),
            roles=arrays.get("roles"),
            name=str(path),
            directed=directed,
        )
        stored = {at.removeprefix("column_"): arrays[at] for at in COLUMNS if at in arrays}
        columns = Columns.from_lists(stored) if stored else None
        graph = graph.replace(columns=columns, times=arrays.get("times"))
        graph = graph.replace(label_rate=float(arrays.get("label_rate", 0)) or None)
    except KeyError as error:
        raise GraphdoorError(f"{path} has no array {error}; add it.") from error
    except (TypeError, ValueError) as error:
        raise GraphdoorError(f"{path} is inconsistent ({error}); save it again.") from error
    except GraphdoorError as error:
        raise GraphdoorError(f"{path}: {error}") from error
    graph.check_two_classes(str(path))
    return graph


def npz_arrays(graph: Graph) -> dict[str, Any]:
    arrays = {
        f"{name}_{part}": np.asarray(getattr(matrix, part))
        for name, matrix in (("adj", graph.adjacency), ("attr", graph.features))
        for part in PARTS
    }
    ids = graph.ids if graph.ids.dtype.kind in "iu" else graph.ids.astype(str)
    arrays |= {"labels": graph.labels, "class_names": np.array(graph.class_names), "ids": ids}
    arrays[FORMAT] = np.array(1)
    if graph.columns:
        arrays |= {
            f"column_{at}": np.array(values) for at, values in graph.columns.as_lists().items()
        }
    optional: dict[str, Any] = {"roles": graph.roles, "times": graph.times}
    optional["label_rate"] = graph.label_rate
    return arrays | {name: array for name, array in optional.items() if array is not None}


def _matrix(arrays: dict[str, Any], name: str) -> Sparse:
    data, indices, starts, shape = (arrays[f"{name}_{part}"] for part in PARTS)
    rows, columns = map(int, shape)
    check_limit("nodes", rows, f"{name}_shape")
    check_limit("nodes" if name == "adj" else "feature columns", columns, f"{name}_shape")
    if indices.size and {indices.dtype.kind, starts.dtype.kind} - {"i", "u"}:
        raise ValueError(f"{name}_indices and {name}_indptr must be integers")
    matrix = csr_array((data, indices, starts), shape=(rows, columns))
    matrix.check_format()
    return matrix

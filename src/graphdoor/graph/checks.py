"""Checked copies of the arrays that a graph is made from, whichever library holds them."""

from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array, issparse

from graphdoor.base.arrays import Ints
from graphdoor.base.errors import GraphdoorError
from graphdoor.graph.limits import LIMITS, check_limit

Sparse: TypeAlias = "csr_array[Any]"


def text(value: object) -> str:
    """Convert a value to `str`, decoding bytes."""
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def as_array(name: str, values: Any) -> Any:
    """Return a NumPy array, or a SciPy one if `values` is sparse. It may share their memory."""
    if issparse(values):
        return values
    if hasattr(values, "to_scipy"):  # torch_sparse
        return values.to_scipy(layout="coo")
    try:
        if hasattr(values, "detach"):
            return _from_torch(values)
        if isinstance(values, np.ma.MaskedArray):
            return np.where(np.ma.getmaskarray(values), np.nan, values.data)
        return np.asarray(values)
    except (TypeError, ValueError, RuntimeError) as error:
        raise GraphdoorError(
            f"The {name} are no array; give values, in rows of equal length."
        ) from error


def as_dense(name: str, values: Any) -> NDArray[Any]:
    array = as_array(name, values)
    return np.asarray(array if isinstance(array, np.ndarray) else array.toarray())


def as_vector(name: str, values: Any, size: int | None = None) -> NDArray[Any]:
    """Return `values` as one dimension, accepting a single column or row too."""
    array = as_dense(name, values)
    if array.size != max(array.shape, default=1) and array.size:
        raise GraphdoorError(f"The {name} have shape {array.shape}; give one list of them.")
    if size is not None and array.size != size:
        raise GraphdoorError(f"There are {array.size:,} {name}; give {size:,}.")
    return array.reshape(-1)


def as_flag(name: str, value: object) -> bool:
    if not isinstance(value, int | np.bool_):
        raise GraphdoorError(f"{name} is a {type(value).__name__}; give True or False.")
    return bool(value)


def as_count(name: str, value: object) -> int:
    return int(whole_numbers(name, as_vector(name, value, 1), 0, LIMITS["nodes"] + 1)[0])


def as_texts(name: str, values: Any) -> tuple[str, ...]:
    return tuple(map(text, as_vector(name, values).tolist()))


def whole_numbers(name: str, array: NDArray[Any], low: int, high: int) -> Ints:
    """Return an integer copy, checking that each value is at least `low` and below `high`."""
    if array.size and array.dtype.kind not in "iubf":
        raise GraphdoorError(f"The {name} are of type {array.dtype}; give integers.")
    if array.size == 0:
        return np.empty(array.shape, np.int64)
    is_fraction = array.dtype.kind == "f" and array != np.floor(array)
    if array.min() < low or array.max() >= high or np.any(is_fraction):
        place = np.argwhere((array < low) | (array >= high) | is_fraction)[0]
        raise GraphdoorError(
            f"The {name} hold {array[tuple(place)]} in row {place[0]}; use integers from {low} to "
            f"{high - 1}."
        )
    return array.astype(np.int64)


def finite_numbers(name: str, array: NDArray[Any]) -> NDArray[Any]:
    """Return a finite copy at full precision. Dates become seconds since 1970."""
    array = np.atleast_1d(array)
    if array.dtype.kind == "M":
        array = (array - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    if array.dtype.kind not in "iubf":
        raise GraphdoorError(f"The {name} are of type {array.dtype}; give numbers.")
    if not np.isfinite(array).all():
        place = np.argwhere(~np.isfinite(array))[0]
        raise GraphdoorError(
            f"The {name} hold {array[tuple(place)]} in row {place[0]}; make them finite."
        )
    return array.astype(np.promote_types(array.dtype, "f4") if array.dtype.kind == "f" else "i8")


def row_numbers(nodes: Any, size: int) -> Ints:
    """Return checked row numbers, given those or a mask."""
    array = as_vector("nodes", list(nodes) if isinstance(nodes, set | frozenset) else nodes)
    if array.dtype.kind == "b":
        return np.flatnonzero(as_vector("entries in the mask", array, size))
    if array.size and array.dtype.kind not in "iuf":
        raise GraphdoorError("The nodes are no row numbers; turn ids into rows with graph.rows_of.")
    return whole_numbers("nodes", array, 0, size)


def node_pairs(pairs: Any, size: int) -> Ints:
    """Return checked row numbers in two columns, given two columns or two rows."""
    array = as_dense("edges", pairs)
    if array.size == 0 or array.shape == (2,):
        array = array.reshape(-1, 2)
    if array.ndim != 2 or 2 not in array.shape:
        raise GraphdoorError(
            f"The edges have shape {array.shape}; give pairs of row numbers, or an adjacency "
            f"matrix of shape {(size, size)}."
        )
    check_limit("edges", array.size // 2, "The graph")
    return whole_numbers("edges", array if array.shape[1] == 2 else array.T, 0, size)


def sparse_matrix(name: str, values: Any, dtype: Any = np.float32) -> Sparse:
    """Return a CSR copy with sorted indices, and neither repeated entries nor stored zeros."""
    array = as_array(name, values)
    if array.ndim != 2:
        raise GraphdoorError(f"The {name} are not a matrix; give one row for each node.")
    try:
        if array.dtype.kind not in "iubfO":
            raise ValueError(f"their type is {array.dtype}")
        with np.errstate(over="ignore"):
            # For dense input, SciPy would take None for 0, and refuse half precision.
            if not issparse(array):
                return _compressed(array.astype(dtype, copy=False))
            matrix: Sparse = csr_array(cast("Any", array), dtype=dtype, copy=True)
        matrix.check_format()
    except (TypeError, ValueError) as error:
        raise GraphdoorError(f"The {name} are no matrix of numbers ({error}); give one.") from error
    matrix.sum_duplicates()
    if not matrix.data.all():
        matrix.eliminate_zeros()
    return matrix


def _compressed(dense: Any) -> Sparse:
    """Convert a dense matrix, several times faster than SciPy, which goes through coordinates."""
    places, width = np.flatnonzero(dense != 0), dense.shape[1]
    starts = np.searchsorted(places, width * np.arange(len(dense) + 1))
    columns = places - np.repeat(width * np.arange(len(dense)), np.diff(starts))
    index = np.int32 if max(len(places), *dense.shape) < 2**31 else np.int64
    return csr_array(
        (dense.ravel()[places], columns.astype(index), starts.astype(index)), dense.shape
    )


def check_finite(name: str, matrix: Sparse) -> None:
    is_finite = np.isfinite(matrix.data)
    if not is_finite.all():
        entry = is_finite.argmin()
        row, column = matrix.indptr.searchsorted(entry, "right") - 1, matrix.indices[entry]
        raise GraphdoorError(
            f"The {name} hold {matrix.data[entry]} in row {row}, column {column}; make them finite."
        )


def feature_matrix(features: Any) -> Sparse:
    """Return a checked copy of the features, in the form that the kernels read."""
    matrix = sparse_matrix("features", features)
    check_limit("feature columns", matrix.shape[1], "The graph")
    check_finite("features", matrix)
    return matrix


def _from_torch(tensor: Any) -> Any:
    import torch

    tensor = tensor.detach().cpu()
    if tensor.dtype in (torch.bfloat16, torch.float16):
        tensor = tensor.float()
    if tensor.layout == torch.strided:
        return (tensor.as_tensor() if hasattr(tensor, "as_tensor") else tensor).numpy()
    entries = tensor.to_sparse_coo().coalesce()
    if entries.dense_dim():
        return entries.to_dense().numpy()
    return coo_array((entries.values().numpy(), tuple(entries.indices().numpy())), tensor.shape)

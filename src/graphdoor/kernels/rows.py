"""A whole matrix row as one value inside a kernel.

A loop over a row's columns goes through memory once per edge. A row whose width is known at
compile time stays in vector registers instead, on any processor that LLVM supports.
Nothing here checks bounds: the methods of `Edges` check shapes before they call a kernel.
"""

from collections.abc import Iterator
from functools import cache
from math import prod
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model, typeof_impl

from graphdoor.base.arrays import Floats

FLOAT = ir.FloatType()
LINE = 16
"""The number of floats in a cache line."""
REORDER = ("reassoc", "contract", "nsz")


def empty(shape: tuple[int, ...]) -> Floats:
    """Return an empty float32 array, aligned to a cache line if its rows are whole lines."""
    if shape[-1] % LINE:
        return np.empty(shape, np.float32)
    buffer = np.empty(prod(shape) + LINE, np.float32)
    skip = -buffer.ctypes.data // 4 % LINE
    return buffer[skip : skip - LINE].reshape(shape)


def zeros(shape: tuple[int, ...]) -> Floats:
    array = empty(shape)
    array.fill(0)
    return array


class _Width(int):
    _numba_type_: Any  # Numba's dispatcher reads this without calling back into Python.


@typeof_impl.register(_Width)
def _type_of_width(constant: _Width, _: Any) -> Any:
    return constant._numba_type_


@cache
def width(columns: int) -> int:
    """Wrap `columns` as a kernel argument that is a compile-time constant."""
    constant = _Width(columns)
    constant._numba_type_ = types.IntegerLiteral(columns)
    return constant


class Row(types.Type):
    """The Numba type of a matrix row.

    It is held as vectors of 16, 8, 4, 2 and 1 floats: LLVM takes other sizes apart into scalars.
    """

    def __init__(self, columns: int) -> None:
        self.columns = columns
        sizes = [16] * (columns // 16) + [size for size in (8, 4, 2, 1) if columns & size]
        self.layout = ir.LiteralStructType([ir.VectorType(FLOAT, size) for size in sizes])
        super().__init__(f"Row{columns}")


@register_model(Row)
class RowModel(models.PrimitiveModel):
    def __init__(self, manager: Any, row: Row) -> None:
        super().__init__(manager, row, row.layout)


def _addresses(context: Any, builder: Any, signature: Any, args: Any, row: Row) -> Iterator[Any]:
    """Yield the address of each piece of a row; `args` starts with a matrix and an index."""
    if signature.args[0].dtype != types.float32 or signature.args[0].layout != "C":
        raise TypeError(f"Rows come from C-contiguous float32 arrays, not {signature.args[0]}")
    matrix = context.make_array(signature.args[0])(context, builder, args[0])
    index = context.cast(builder, args[1], signature.args[1], types.intp)
    address = builder.gep(matrix.data, [builder.mul(index, index.type(row.columns))])
    for piece in row.layout:
        yield builder.bitcast(address, piece.as_pointer())
        address = builder.gep(address, [index.type(piece.count)])


def _pieces(builder: Any, row: Any) -> Any:
    return cgutils.unpack_tuple(builder, row)


def _multiply_add(builder: Any, left: Any, right: Any, total: Any) -> Any:
    return builder.fadd(total, builder.fmul(left, right, flags=REORDER), flags=REORDER)


@intrinsic(prefer_literal=True)
def load(_: Any, matrix: Any, index: Any, columns: Any) -> Any:
    """Return the row `matrix[index]`."""
    row = Row(columns.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        addresses = _addresses(context, builder, signature, args, row)
        return cgutils.pack_struct(
            builder, [builder.load(address, align=4) for address in addresses]
        )

    return row(matrix, index, columns), emit


@intrinsic
def store(_: Any, matrix: Any, index: Any, row: Any) -> Any:
    """Set `matrix[index] = row`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        addresses = _addresses(context, builder, signature, args, row)
        for piece, address in zip(_pieces(builder, args[2]), addresses, strict=True):
            builder.store(piece, address, align=4)

    return types.void(matrix, index, row), emit


@intrinsic(prefer_literal=True)
def prefetch(_: Any, matrix: Any, index: Any, columns: Any) -> Any:
    """Start fetching `matrix[index]` from memory, without waiting for it."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        number, pointer = ir.IntType(32), cgutils.voidptr_t
        kind = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for address in _addresses(context, builder, signature, args, Row(columns.literal_value)):
            to_read, into_all_caches, as_data = number(0), number(3), number(1)
            builder.call(
                fetch, [builder.bitcast(address, pointer), to_read, into_all_caches, as_data]
            )

    return types.void(matrix, index, columns), emit


@intrinsic
def add_scaled(_: Any, total: Any, scale: Any, row: Any) -> Any:
    """Return `total + scale * row`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums = []
        for old, new in zip(_pieces(builder, args[0]), _pieces(builder, args[2]), strict=True):
            lanes = ir.VectorType(ir.IntType(32), new.type.count)
            first = builder.insert_element(new.type(None), args[1], lanes.element(0))
            spread = builder.shuffle_vector(first, first, lanes(None))
            sums.append(_multiply_add(builder, spread, new, old))
        return cgutils.pack_struct(builder, sums)

    return row(row, types.float32, row), emit


@intrinsic
def dot(_: Any, left: Any, right: Any) -> Any:
    """Return the dot product of two rows."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums_by_size: dict[int, Any] = {}
        for piece, other in zip(_pieces(builder, args[0]), _pieces(builder, args[1]), strict=True):
            so_far = sums_by_size.get(piece.type.count, piece.type(None))
            sums_by_size[piece.type.count] = _multiply_add(builder, piece, other, so_far)
        total = FLOAT(0)
        for size, sums in sums_by_size.items():
            add_up = cgutils.get_or_insert_function(
                builder.module,
                ir.FunctionType(FLOAT, [FLOAT, sums.type]),
                f"llvm.vector.reduce.fadd.v{size}f32",
            )
            total = builder.call(add_up, [total, sums], fastmath=REORDER)
        return total

    return types.float32(left, left), emit

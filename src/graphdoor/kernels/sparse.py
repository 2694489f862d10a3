"""The compiled loops behind `Edges`."""

import numpy as np

from graphdoor.base.arrays import Floats, Ints
from graphdoor.kernels.jit import kernel
from graphdoor.kernels.rows import add_scaled, dot, load, prefetch, store

CACHED = 2**21
"""The number of floats above which a matrix is unlikely to be in the CPU's cache."""
AHEAD = 48
"""How many edges in advance the rows of a larger matrix are prefetched."""


@kernel
def with_self_loops(starts: Ints, sources: Ints) -> tuple[Ints, Ints]:
    new_starts = np.zeros(len(starts), np.uint32)
    looped = np.empty(len(sources) + len(starts), np.uint32)
    count = 0
    for row in range(len(starts) - 1):
        for edge in range(starts[row], starts[row + 1]):
            looped[count] = sources[edge]
            count += sources[edge] != row
        looped[count] = row
        new_starts[row + 1] = count = count + 1
    return new_starts, looped[:count]


@kernel
def sample(starts: Ints, sources: Ints, most: int, draws: Floats) -> tuple[Ints, Ints]:
    new_starts = np.zeros(len(starts), np.uint32)
    kept = np.empty(len(draws), np.uint32)
    count = 0
    for row in range(len(starts) - 1):
        first, last = np.int64(starts[row]), np.int64(starts[row + 1])
        for edge in range(first, min(last, first + most)):
            pick = edge + int(draws[count] * (last - edge))
            kept[count], sources[pick] = sources[pick], sources[edge]
            count += 1
        new_starts[row + 1] = count
    return new_starts, kept


@kernel
def aggregate(
    starts: Ints, sources: Ints, weights: Floats, values: Floats, base: Floats, out: Floats, n: int
) -> None:
    prefetch_until = len(sources) - AHEAD if values.size > CACHED else 0
    for row in range(len(out)):
        total = load(base, row if len(base) > 1 else 0, n)
        for edge in range(starts[row], starts[row + 1]):
            if edge < prefetch_until:
                prefetch(values, sources[np.uint32(edge + AHEAD)], n)
            total = add_scaled(total, weights[edge], load(values, sources[edge], n))
        store(out, row, total)


@kernel
def scatter(
    starts: Ints, sources: Ints, weights: Floats, values: Floats, out: Floats, n: int
) -> None:
    prefetch_until = len(sources) - AHEAD if out.size > CACHED else 0
    for row in range(len(values)):
        value = load(values, row, n)
        for edge in range(starts[row], starts[row + 1]):
            if edge < prefetch_until:
                prefetch(out, sources[np.uint32(edge + AHEAD)], n)
            source = sources[edge]
            if source < len(out):
                store(out, source, add_scaled(load(out, source, n), weights[edge], value))


@kernel
def dots(starts: Ints, sources: Ints, left: Floats, right: Floats, out: Floats, n: int) -> None:
    for row in range(len(left)):
        value = load(left, row, n)
        for edge in range(starts[row], starts[row + 1]):
            out[edge] = dot(value, load(right, sources[edge], n))


@kernel
def sparse_dots(
    starts: Ints,
    sources: Ints,
    cell_starts: Ints,
    columns: Ints,
    values: Floats,
    dense_row: Floats,
    out: Floats,
) -> None:
    for row in range(len(starts) - 1):
        for cell in range(cell_starts[row], cell_starts[row + 1]):
            dense_row[columns[cell]] = values[cell]
        for edge in range(starts[row], starts[row + 1]):
            total = np.float32(0)
            for cell in range(cell_starts[sources[edge]], cell_starts[sources[edge] + 1]):
                total += values[cell] * dense_row[columns[cell]]
            out[edge] = total
        for cell in range(cell_starts[row], cell_starts[row + 1]):
            dense_row[columns[cell]] = 0


@kernel
def subtract_row_maximum(starts: Ints, scores: Floats) -> None:
    for row in range(len(starts) - 1):
        largest = np.float32(-np.inf)
        for edge in range(starts[row], starts[row + 1]):
            largest = max(largest, scores[edge])
        for edge in range(starts[row], starts[row + 1]):
            # Weights below exp(-60) are nothing, and as denormals they would be slow.
            scores[edge] = max(scores[edge] - largest, np.float32(-60))


@kernel
def divide_by_row_sum(starts: Ints, scores: Floats) -> None:
    for row in range(len(starts) - 1):
        total = np.float32(0)
        for edge in range(starts[row], starts[row + 1]):
            total += scores[edge]
        for edge in range(starts[row], starts[row + 1]):
            scores[edge] /= total


@kernel
def softmax_gradient(starts: Ints, weights: Floats, gradient: Floats) -> None:
    for row in range(len(starts) - 1):
        mean = np.float32(0)
        for edge in range(starts[row], starts[row + 1]):
            mean += weights[edge] * gradient[edge]
        for edge in range(starts[row], starts[row + 1]):
            gradient[edge] = weights[edge] * (gradient[edge] - mean)

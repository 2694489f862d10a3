"""One step of projected gradient descent on sparse feature cells."""

from typing import NamedTuple

import numpy as np

from graphdoor.base.arrays import Floats, Ints, Mask
from graphdoor.kernels.jit import kernel


class Limits(NamedTuple):
    """What bounds a perturbation, as a kernel can take it."""

    radius: float
    low: Floats
    high: Floats
    triggered_rows: Mask
    pinned_columns: Mask
    feature_starts: Ints
    feature_columns: Ints
    feature_values: Floats


@kernel
def descend(
    added: Floats, gradient: Floats, starts: Ints, columns: Ints, limits: Limits, step: float
) -> None:
    """One normalised step per row, clipped to each column's range, then into the L2 ball.

    Lengths are in units of each column's range, so that no column dominates by its scale.
    """
    radius, low, high, triggered, pinned, feature_starts, feature_columns, feature_values = limits
    zero, tiny = np.float32(0), np.float32(1e-30)
    values, scratch = np.zeros(len(low), np.float32), np.empty((3, len(low)), np.float32)
    floor, ceiling, span = scratch[0], scratch[1], scratch[2]
    for row in range(len(starts) - 1):
        cells = slice(starts[row], starts[row + 1])
        change, slope, row_columns = added[cells], gradient[cells], columns[cells]
        if len(row_columns) == 0:
            continue
        for cell in range(feature_starts[row], feature_starts[row + 1]):
            values[feature_columns[cell]] = feature_values[cell]
        # Gathering the bounds first leaves loops without look-ups or branches, which vectorise.
        for cell, column in enumerate(row_columns):
            floor[cell], ceiling[cell] = low[column] - values[column], high[column] - values[column]
            span[cell] = zero if triggered[row] and pinned[column] else high[column] - low[column]
        for cell in range(feature_starts[row], feature_starts[row + 1]):
            values[feature_columns[cell]] = zero
        steepness = length = zero
        for cell in range(len(row_columns)):
            # A cell that cannot move must not use up the step's length.
            falls = (slope[cell] > 0) & (change[cell] > floor[cell])
            rises = (slope[cell] < 0) & (change[cell] < ceiling[cell])
            slope[cell] *= span[cell] * np.float32(falls | rises)
            steepness += slope[cell] * slope[cell]
        pace = np.float32(step) / np.sqrt(steepness + tiny)
        for cell in range(len(row_columns)):
            moved = change[cell] - pace * slope[cell] * span[cell]
            change[cell] = min(max(moved, min(floor[cell], zero)), max(ceiling[cell], zero))
            length += change[cell] * change[cell] / (span[cell] * span[cell] + tiny)
        shrink = min(np.float32(1), np.float32(radius) / np.sqrt(length + tiny))
        for cell in range(len(row_columns)):
            change[cell] *= shrink

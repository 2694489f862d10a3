"""One step of projected gradient descent on sparse feature cells."""

from typing import NamedTuple

import numpy as np

from graphdoor.base.arrays import Floats, Ints, Mask
from graphdoor.kernels.jit import kernel


class Limits(NamedTuple):
    """The bounds on a perturbation, in a form that a kernel can take."""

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
    """Take one normalised step per row, clip to each column's range, and project on the L2 ball.

    Lengths are in units of each column's range, so that no column dominates by its scale.
    """
    radius, low, high, triggered, pinned, feature_starts, feature_columns, feature_values = limits
    zero, tiny = np.float32(0), np.float32(1e-30)
    values, scratch = np.zeros(len(low), np.float32), np.empty((3, len(low)), np.float32)
    floor, ceiling, span = scratch[0], scratch[1], scratch[2]
    for row in range(len(starts) - 1):
        cells = slice(starts[row], starts[row + 1])
        change, row_gradient, row_columns = added[cells], gradient[cells], columns[cells]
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
        gradient_norm_squared = change_norm_squared = zero
        for cell in range(len(row_columns)):
            # A cell that cannot move must not use up the step's length.
            falls = (row_gradient[cell] > 0) & (change[cell] > floor[cell])
            rises = (row_gradient[cell] < 0) & (change[cell] < ceiling[cell])
            row_gradient[cell] *= span[cell] * np.float32(falls | rises)
            gradient_norm_squared += row_gradient[cell] * row_gradient[cell]
        step_size = np.float32(step) / np.sqrt(gradient_norm_squared + tiny)
        for cell in range(len(row_columns)):
            moved = change[cell] - step_size * row_gradient[cell] * span[cell]
            change[cell] = min(max(moved, min(floor[cell], zero)), max(ceiling[cell], zero))
            change_norm_squared += change[cell] * change[cell] / (span[cell] * span[cell] + tiny)
        shrink = min(np.float32(1), np.float32(radius) / np.sqrt(change_norm_squared + tiny))
        for cell in range(len(row_columns)):
            change[cell] *= shrink

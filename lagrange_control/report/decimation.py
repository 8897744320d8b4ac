"""Min–max decimation: fewer points that draw the same curve."""

import numpy as np
from numpy.typing import NDArray

from lagrange_control.arrays import Array


def extreme_rows(values: Array, bins: int = 1500) -> NDArray[np.intp]:
    """The rows, in order, of the two ends and of each bin's lowest and highest value.

    Taking every k-th row would hide spikes. A bin with no known value leaves a gap in the curve,
    and a shorter gap is bridged: a line needs two known points in a row to be seen at all.
    """
    count = len(values)
    size = -(-count // bins)
    if size <= 2:
        return np.arange(count)
    table = np.pad(values, (0, -count % size), mode="edge").reshape(-1, size)
    unknown = np.isnan(table)
    starts = np.arange(0, count, size)
    lowest = starts + np.where(unknown, np.inf, table).argmin(axis=1)
    highest = starts + np.where(unknown, -np.inf, table).argmax(axis=1)
    return np.unique(np.concatenate([[0, count - 1], lowest, highest]))

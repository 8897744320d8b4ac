"""One logged quantity over time, which is NaN wherever the log does not tell."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from lagrange_control.arrays import Array

LARGEST = 1e6  # in SI units. A larger value means that the run diverged, and counts as unknown.
_MOST_MISSED = 3  # of a joint's usual periods. Drivers that share a topic leave NaN in between.
_LONGEST_BRIDGE = 0.25  # s
_DROPOUT = 0.1  # s without any row, if that is also ten usual periods


@dataclass(frozen=True, eq=False)
class Curve:
    """Straight lines between samples. A NaN sample stands in each gap."""

    times: Array
    values: Array

    @classmethod
    def from_column(cls, times: Array, column: Array) -> "Curve | None":
        """The curve of a log's column, or None if it has no known value."""
        rows = np.flatnonzero(np.abs(column) < LARGEST)
        if not len(rows):
            return None
        # The values are copied once, or np.interp would copy the strided column at every call.
        known, values = times if len(rows) == len(times) else times[rows], column[rows]
        steps = np.diff(known)
        period = float(np.median(steps)) if len(steps) else 0.0
        bridge = min(_MOST_MISSED * period, _LONGEST_BRIDGE)
        longest = np.where(np.diff(rows) > 1, bridge, max(_DROPOUT, 10 * period))
        gaps = np.flatnonzero(steps > longest)
        places, middles = (gaps + 1).tolist(), (known[gaps] + steps[gaps] / 2).tolist()
        if known[0] - times[0] > bridge:
            places, middles = [0, *places], [times[0], *middles]
        if times[-1] - known[-1] > bridge:
            places, middles = [*places, len(known)], [*middles, times[-1]]
        if places:
            known, values = np.insert(known, places, middles), np.insert(values, places, np.nan)
        return cls(known, values)

    def at(self, times: ArrayLike) -> Array:
        return np.asarray(np.interp(np.asarray(times), self.times, self.values))

    def peak(self) -> tuple[float, float]:
        """The time and the value of the largest magnitude."""
        row = int(np.nan_to_num(np.abs(self.values), nan=-1.0).argmax())
        return float(self.times[row]), float(self.values[row])

    def gaps(self) -> Array:
        """The start and end of each unknown stretch, with shape (N, 2)."""
        edges = np.flatnonzero(np.diff(np.isnan(self.values), prepend=False, append=False))
        rows = (edges.reshape(-1, 2) - [1, 0]).clip(0, len(self.times) - 1)
        stretches: Array = self.times[rows]
        return stretches

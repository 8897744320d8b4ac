"""The slope of a surface, estimated while the tool slides on it."""

import math

import numpy as np
from scipy.linalg.lapack import dposv

from lagrange_control.arrays import Array

_MEMORY = 2.0  # s
_SMOOTHING = 20.0  # rad/s
# The prior is a level, rigid surface. It weighs as much as 1 cm of sliding and 1 N of change.
_REGULARISATION = np.diag([1e-4, 1e-4, 1e-4, 1.0])
_MAX_SLOPE = 1.0  # 45°


class SlopeEstimator:
    """Least squares, with forgetting, of ẋ_along = gradient · ẋ_across + compliance × dF/dt.

    The damper of force control ignores the velocity that the first term predicts, or a slope would
    cause a force error. The second term keeps a soft surface's give from being taken for a slope.
    """

    def __init__(self) -> None:
        self._sums, self.gradient = np.zeros((4, 5)), np.zeros(3)
        self._row, self._force = np.zeros(5), math.nan

    def update(self, across: Array, along: float, force: float, dt: float) -> None:
        """Take the two velocities and the force of a cycle in contact."""
        change, self._force = 0.0 if math.isnan(self._force) else force - self._force, force
        row = np.array([*across.tolist(), change / dt, along])
        self._row = row = self._row + (row - self._row) * -math.expm1(-_SMOOTHING * dt)
        self._sums = (1 - dt / _MEMORY) * self._sums + (dt * row[:4, None]) * row
        gradient = dposv(self._sums[:, :4] + _REGULARISATION, self._sums[:, 4])[1][:3]
        self.gradient = gradient / max(1.0, math.sqrt(gradient.dot(gradient)) / _MAX_SLOPE)

    def pause(self) -> None:
        """The tool is out of contact."""
        self._force = math.nan

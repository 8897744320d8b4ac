"""The slope of a surface, learnt while the tool slides on it."""

import math

import numpy as np
from scipy.linalg.lapack import dposv

from lagrange_control.arrays import Array

_MEMORY = 2.0  # s
_SMOOTHING = 20.0  # rad/s
# A centimetre of sliding counts as much as the guess "level", and a newton as "rigid".
_DOUBT = np.diag([1e-4, 1e-4, 1e-4, 1.0])
_STEEPEST = 1.0  # 45°


class Slope:
    """Least squares, with forgetting, of ẋ_along = gradient · ẋ_across + compliance × dF/dt.

    Damping acts on what differs from the first term. Otherwise it would resist a slope, as a force
    error. The second keeps a soft surface that gives way from passing for a slope.
    """

    def __init__(self) -> None:
        self._sums, self.gradient = np.zeros((4, 5)), np.zeros(3)
        self._row, self._force = np.zeros(5), math.nan

    def learn(self, across: Array, along: float, force: float, dt: float) -> None:
        """Take the two velocities and the force of a cycle in contact."""
        change, self._force = 0.0 if math.isnan(self._force) else force - self._force, force
        row = np.array([*across.tolist(), change / dt, along])
        self._row = row = self._row + (row - self._row) * -math.expm1(-_SMOOTHING * dt)
        self._sums = (1 - dt / _MEMORY) * self._sums + (dt * row[:4, None]) * row
        gradient = dposv(self._sums[:, :4] + _DOUBT, self._sums[:, 4])[1][:3]
        self.gradient = gradient / max(1.0, math.sqrt(gradient.dot(gradient)) / _STEEPEST)

    def pause(self) -> None:
        """The tool is out of contact."""
        self._force = math.nan

"""Sensor faults to inject into the simulated states."""

from collections.abc import Sequence

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.errors import SettingError, unknown
from lagrange_control.settings.plant import FlawSettings

_USUAL_SIZE = {"stray": 0.09, "slip": 0.09, "velocity_scale": -1.0}


class Fault:
    """Corrupts positions and velocities from `fault_start` on."""

    def __init__(self, names: Sequence[str], settings: FlawSettings) -> None:
        for name in settings.fault_joints:
            if name not in names:
                raise SettingError(f"fault_joints: {unknown('joint', name, names)}")
        self._kind, self._period = settings.sensor_fault, settings.fault_period
        self._joints = np.isin(names, settings.fault_joints or names)
        size = settings.fault_size
        self._size = _USUAL_SIZE.get(self._kind, 0.0) if size is None else size
        self._start = self._due = settings.fault_start
        self._frozen: Array | None = None

    def corrupt(self, time: float, state: Array) -> None:
        """Change the rows of position and velocity, in place."""
        if time < self._start:
            return
        if self._kind in ("frozen", "frozen_position"):
            rows = 2 if self._kind == "frozen" else 1
            self._frozen = state.copy() if self._frozen is None else self._frozen
            state[:rows, self._joints] = self._frozen[:rows, self._joints]
        elif self._kind == "velocity_scale":
            state[1, self._joints] *= self._size
        elif self._kind == "slip" or (self._kind == "stray" and self._is_due(time)):
            state[0, self._joints] += self._size

    def second_publisher(self, time: float) -> Array | None:
        """The positions that a second publisher sends now, if it does."""
        if self._kind == "second_publisher" and self._is_due(time):
            return np.full(len(self._joints), self._size, dtype=np.float64)
        return None

    def _is_due(self, time: float) -> bool:
        if time < self._due - 1e-9:
            return False
        self._due = time + self._period
        return True

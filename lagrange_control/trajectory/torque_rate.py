"""The check of a plan against `torque_rate_limit`."""

from collections.abc import Callable

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.errors import TrajectoryError
from lagrange_control.trajectory.envelope import Envelope, sample_times

# Cubics and most planners step the acceleration. The command makes such a step up within this time.
_WINDOW = 0.05  # s
_CHUNK = 125  # samples at a time, so that a control loop on another thread is not held up


class TorqueRate:
    """The limit is on the command, so gravity does not count where the arm adds it."""

    def __init__(self, envelope: Envelope, slew: Array, arm_adds_gravity: bool) -> None:
        self._envelope, self._slew, self._arm_adds_gravity = envelope, slew, arm_adds_gravity
        self._is_limited = bool(np.isfinite(slew).any())

    def check(self, sample: Callable[[Array], Array], knots: Array) -> None:
        """Raise TrajectoryError where the mean rate over a window passes the limit."""
        if not self._is_limited:
            return
        every = sample_times(knots)[0]
        for first in range(0, len(every), _CHUNK):
            times = every[first : first + _CHUNK]
            later = np.minimum(times + _WINDOW, every[-1])
            rate = abs(self._torque(sample(later)) - self._torque(sample(times))) / _WINDOW
            row, joint = np.unravel_index(np.argmax(rate / self._slew), rate.shape)
            if rate[row, joint] > 1.02 * self._slew[joint]:
                unit = "N·m/s" if self._envelope.turning[joint] else "N/s"
                raise TrajectoryError(
                    f"{self._envelope.names[joint]} would need {rate[row, joint]:.4g} {unit} at "
                    f"{times[row]:.3f} s, past its torque rate limit of {self._slew[joint]:.4g} "
                    f"{unit}."
                )

    def _torque(self, states: Array) -> Array:
        model, (q, v, a) = self._envelope.model, states.transpose(1, 0, 2)
        torque = model.inverse_dynamics(q, v, a)
        return torque - model.gravity(q) if self._arm_adds_gravity else torque

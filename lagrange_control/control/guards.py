"""The conditions that stop the arm."""

import numpy as np

from lagrange_control.arrays import Array, within
from lagrange_control.control.laws.law import Cycle
from lagrange_control.control.tuning import Tuning

_CYCLES_TO_TRIP = 3  # one or two bad samples are noise


class Guards:
    """Watches speed, tracking error and time spent at an effort limit."""

    def __init__(self, tuning: Tuning) -> None:
        settings, envelope = tuning.settings, tuning.envelope
        self._names = tuning.names
        self._speed = settings.max_speed.resolve(tuning.names, 1.2 * envelope.velocity)
        self._error = settings.max_tracking_error.resolve(tuning.names, 0.3 * envelope.radian)
        self._patience = settings.saturation_time or np.inf
        self._bad_cycles = 0
        self._saturated_for = 0.0

    def fault(self, cycle: Cycle, tracking: bool, at_effort_limit: bool) -> str | None:
        """Why the arm must stop, if it must."""
        self._saturated_for = self._saturated_for + cycle.dt if at_effort_limit else 0.0
        if self._saturated_for > self._patience:
            self._saturated_for = 0.0
            return f"An effort limit was reached for {self._patience:g} s (saturation_time)."
        speed_is_fine = within(cycle.v, self._speed)
        if speed_is_fine and (not tracking or within(cycle.e, self._error)):
            self._bad_cycles = 0
            return None
        self._bad_cycles += 1
        if self._bad_cycles < _CYCLES_TO_TRIP:
            return None
        self._bad_cycles = 0
        if speed_is_fine:
            return self._worst(cycle.e, self._error, "tracking error", "max_tracking_error")
        return self._worst(cycle.v, self._speed, "speed", "max_speed")

    def _worst(self, values: Array, bounds: Array, what: str, setting: str) -> str:
        joint = int(np.argmax(abs(values) / bounds))
        return (
            f"The {what} of {self._names[joint]} was {abs(values[joint]):.3g}, and {setting} is "
            f"{bounds[joint]:.3g}."
        )

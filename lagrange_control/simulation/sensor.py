"""What a driver reports of an arm's true state."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.control.force_sensor import WrenchMount
from lagrange_control.dynamics.model import Model
from lagrange_control.settings.plant import FlawSettings, PlantSettings
from lagrange_control.simulation.faults import Fault
from lagrange_control.tracing.trace import Part

_SECOND_PUBLISHER_DELAY = 1e-5  # s
_CAN_POSITION_RANGE = 12.5  # rad


class Measurement(NamedTuple):
    """One state message. `velocity` is None where the driver has none."""

    time: float
    position: Array
    velocity: Array | None
    effort: Array


class Resolution(Part):
    """The steps of the encoders, and of the numbers in a CAN frame, which go both ways."""

    def __init__(self, names: Sequence[str], settings: FlawSettings) -> None:
        self._count = settings.quantization.resolve(names)
        self._velocity = settings.can_velocity_range.resolve(names)
        self._effort = settings.can_effort_range.resolve(names)
        self._position = np.where(self._velocity > 0, _CAN_POSITION_RANGE, 0.0)

    def counted(self, position: Array) -> Array:
        return np.where(self._count > 0, np.rint(position / self._count) * self._count, position)

    def position(self, position: Array) -> Array:
        return _coded(position, self._position, 16)

    def velocity(self, velocity: Array) -> Array:
        return _coded(velocity, self._velocity, 12)

    def effort(self, effort: Array) -> Array:
        return _coded(effort, self._effort, 12)


def _coded(x: Array, most: Array, bits: int) -> Array:
    """Cut down to one of the codes from −most to most, as MIT mode does. None stands for zero."""
    step = 2 * most / (2**bits - 1)
    return np.where(most > 0, np.floor((np.clip(x, -most, most) + most) / step) * step - most, x)


class Sensor:
    """Loses or swaps messages, and has the fault that is set."""

    def __init__(self, names: Sequence[str], settings: FlawSettings) -> None:
        self._settings = settings
        self.random = np.random.default_rng([settings.seed, 1])
        self._late: list[Measurement] = []
        self._fault = None if settings.sensor_fault == "none" else Fault(names, settings)

    def message(self, time: float, reading: Array) -> Measurement:
        """The message for these rows of position, velocity and effort."""
        state = reading.copy()
        if self._fault is not None:
            self._fault.corrupt(time, state)
        velocity = state[1] if self._settings.measure_velocity else None
        return Measurement(time, state[0], velocity, state[2])

    def deliver(self, measurement: Measurement) -> list[Measurement]:
        """The messages that arrive in this cycle: usually just the one."""
        messages, time = self._arriving(measurement), measurement.time
        if self._fault is not None and (q := self._fault.second_publisher(time)) is not None:
            messages.append(Measurement(time + _SECOND_PUBLISHER_DELAY, q, None, 0 * q))
        return messages

    def _arriving(self, measurement: Measurement) -> list[Measurement]:
        lost, swapped = self._settings.drop_probability, self._settings.swap_probability
        late, self._late = self._late, []
        if lost and self.random.random() < lost:
            return late
        if swapped and not late and self.random.random() < swapped:
            self._late = [measurement]
            return []
        return [measurement, *late]


class WrenchSensor:
    """Reads the external wrench and the weight that it carries, with a bias and noise."""

    def __init__(self, model: Model, tool: str, settings: PlantSettings) -> None:
        self.mount = WrenchMount(model, settings.wrench_link or tool, tool)
        self._bias, self._noise = settings.wrench_bias, np.repeat(settings.wrench_noise, 3)
        self._random = np.random.default_rng([settings.seed, 3])

    def measure(self, rotation: Array, wrench: Array) -> Array:
        """The reading, for the tool's orientation and the wrench on it."""
        flaws: Array = self._noise * self._random.standard_normal(6) + self._bias
        return self.mount.reading(rotation, wrench) + self.mount.weight(rotation) + flaws

    def external_wrench(self, rotation: Array, reading: Array) -> Array:
        """The inverse of `measure`, but for the noise."""
        return self.mount.wrench(rotation, reading - self.mount.weight(rotation) - self._bias)

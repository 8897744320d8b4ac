"""What a driver reports of an arm's true state."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.control.wrench_mount import WrenchMount
from lagrange_control.dynamics.model import Model
from lagrange_control.settings.plant import FlawSettings, PlantSettings
from lagrange_control.simulation.faults import Fault

_SECOND_PUBLISHER_DELAY = 1e-5  # s


class Measurement(NamedTuple):
    """One state message. `velocity` is None where the driver has none."""

    time: float
    position: Array
    velocity: Array | None
    effort: Array


class Sensor:
    """Adds noise and encoder steps, loses or swaps messages, and has the fault that is set."""

    def __init__(self, names: Sequence[str], settings: FlawSettings) -> None:
        self._settings = settings
        self._random = np.random.default_rng([settings.seed, 1])
        noises = settings.position_noise, settings.velocity_noise, settings.effort_noise
        self._noise = np.array([noise.resolve(names) for noise in noises])
        self._is_noisy = bool(self._noise.any())
        self._encoder_step = settings.quantization.resolve(names)
        self._stepped = np.flatnonzero(self._encoder_step)
        self._late: list[Measurement] = []
        self._fault = None if settings.sensor_fault == "none" else Fault(names, settings)

    def measure(self, time: float, q: Array, v: Array, effort: Array) -> Measurement:
        """The state as the sensors see it."""
        state = np.array([q, v, effort])
        if self._is_noisy:
            state += self._noise * self._random.standard_normal(state.shape)
        if self._stepped.size:
            step = self._encoder_step[self._stepped]
            state[0, self._stepped] = np.round(state[0, self._stepped] / step) * step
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
        if lost and self._random.random() < lost:
            return late
        if swapped and not late and self._random.random() < swapped:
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

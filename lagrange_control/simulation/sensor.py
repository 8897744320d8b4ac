"""What a driver reports of an arm's true state."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.settings.plant import FlawSettings


class Measurement(NamedTuple):
    """One state message. `velocity` is None where the driver has none."""

    time: float
    position: Array
    velocity: Array | None
    effort: Array


class Sensor:
    """Adds noise and encoder steps, and loses or swaps messages."""

    def __init__(self, names: Sequence[str], settings: FlawSettings) -> None:
        self._settings = settings
        self._random = np.random.default_rng([settings.seed, 1])
        noises = settings.position_noise, settings.velocity_noise, settings.effort_noise
        self._noise = np.array([noise.resolve(names) for noise in noises])
        self._is_noisy = bool(self._noise.any())
        self._encoder_step = settings.quantization.resolve(names)
        self._stepped = np.flatnonzero(self._encoder_step)
        self._late: list[Measurement] = []

    def measure(self, time: float, q: Array, v: Array, effort: Array) -> Measurement:
        """The state as the sensors see it."""
        state = np.array([q, v, effort])
        if self._is_noisy:
            state += self._noise * self._random.standard_normal(state.shape)
        if self._stepped.size:
            step = self._encoder_step[self._stepped]
            state[0, self._stepped] = np.round(state[0, self._stepped] / step) * step
        velocity = state[1] if self._settings.measure_velocity else None
        return Measurement(time, state[0], velocity, state[2])

    def deliver(self, measurement: Measurement) -> list[Measurement]:
        """The messages that arrive in this cycle: usually just the one."""
        lost, swapped = self._settings.drop_probability, self._settings.swap_probability
        late, self._late = self._late, []
        if lost and self._random.random() < lost:
            return late
        if swapped and not late and self._random.random() < swapped:
            self._late = [measurement]
            return []
        return [measurement, *late]

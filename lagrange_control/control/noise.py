"""Estimates the noise and resolution of a driver's readings, from the readings."""

from collections import deque

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.trajectory.envelope import Envelope

FASTEST = 1e3  # rad/s: no reading beyond this is a velocity, whatever the positions say
COARSEST = 0.007  # rad: one step of a 10-bit encoder
_BLOCK = 32  # samples
_EARLY, _EVERY = (8, 16, 32, 64), 128  # the counts of samples at which it estimates
_MOST_GROWTH = 1.3  # each time, so that a fault that creeps in is not learnt as noise
# The lower 30% of |second difference| is immune to stray samples. For white noise it is 0.94 σ.
_QUANTILE, _TO_SIGMA = 0.3, 1 / 0.94
_ROUNDING = 1e-9
_VIBRATION = 4.0  # σ: the mean step of white noise is 1.13 σ


class Noise:
    """Standard deviations of position and velocity, and the encoder's step."""

    SILENT_SAMPLES = 8

    def __init__(self, envelope: Envelope) -> None:
        size, self._radian = len(envelope.names), envelope.radian
        self.position, self.velocity = np.zeros(size), np.zeros(size)
        self.resolution = np.zeros(size)  # zero until a joint has moved
        self.period = 0.0
        self.updates = 0  # none means that nothing is known yet
        self._finest, self._sigma = np.full(size, np.inf), np.zeros((2, size))
        self._history: deque[tuple[Array, Array]] = deque(maxlen=_BLOCK + self.SILENT_SAMPLES)
        self._count, self._elapsed = 0, 0.0
        self._has_unmoved = True

    def record(self, dt: float, q: Array, v: Array, estimated: np.ndarray | bool) -> None:
        """Take in a trusted state. `estimated` marks velocities that come from positions."""
        if self._has_unmoved and self._history:
            self._note_steps(q[None] - self._history[-1][0])
        self._history.append((q, v))
        self._count += 1
        self._elapsed += dt
        if self._count % _EVERY and self._count not in _EARLY:
            return
        samples = np.array(self._history)[-_BLOCK:]
        steps = samples[1:] - samples[:-1]
        second_differences = abs(steps[1:] - steps[:-1])
        self._note_steps(np.concatenate([steps[:, 0], second_differences[:, 0]]))
        second_differences.sort(axis=0)
        sigma = second_differences[int(_QUANTILE * len(second_differences))] * _TO_SIGMA
        if self._count > _EARLY[-1]:
            sigma = np.minimum(sigma, _MOST_GROWTH * self._sigma + [[1e-6], [1e-4]])
            sigma = np.maximum(sigma, self._sigma / _MOST_GROWTH)
        self._sigma, self.period = sigma, self._elapsed / self._count
        self.position = sigma[0]
        # A count of the encoder is a spike in an estimate, however rarely it comes.
        spike = estimated * self.resolution / max(self.period, 1e-3)
        self.velocity = np.maximum(sigma[1], spike / 3)
        self.updates += 1

    def _note_steps(self, steps: Array) -> None:
        sizes = abs(steps)
        sizes[sizes < _ROUNDING] = np.inf
        finest = np.minimum(self._finest, sizes.min(axis=0))
        if np.count_nonzero(finest < self._finest):
            self._finest, self._has_unmoved = finest, bool(np.isinf(finest).any())
            self.resolution = np.where(finest <= COARSEST * self._radian, finest, 0.0)
            self.updates += self.updates > 0

    @property
    def largest_count(self) -> Array:
        """The encoder's step or, for a joint that has not moved, the largest that it may be."""
        count: Array = np.minimum(self._finest, COARSEST * self._radian)
        return count

    def has_stopped_varying(self) -> np.ndarray:
        """The joints whose readings were noisy, and have been the same to the last bit since."""
        samples = np.array(self._history)
        if len(samples) < 2 * self.SILENT_SAMPLES:
            return np.zeros(samples.shape[-1], dtype=bool)
        steps = np.diff(samples, axis=0)
        before, since = steps[: -self.SILENT_SAMPLES], steps[1 - self.SILENT_SAMPLES :]
        # White noise never repeats, and turns round in two samples of three. Motion does neither.
        turns = (before[1:] * before[:-1] < 0).mean(axis=0)
        was_noisy = (abs(before) > _ROUNDING).all(axis=0) & (turns > 0.4)
        if self._count > _EVERY:  # a joint that vibrates, and then sticks, was rougher than noise
            was_noisy &= abs(before).mean(axis=0) < _VIBRATION * self._sigma
        vanished: np.ndarray = (was_noisy & ~since.any(axis=0)).any(axis=0)
        return vanished

"""From the samples that a driver sends to states that a law can trust."""

import math

import numpy as np

from lagrange_control.arrays import Array, within
from lagrange_control.trajectory.envelope import Envelope

_FASTEST = 30.0  # rad/s, for a joint with no velocity limit
_FARTHEST = 1e6
_SLACK = 0.1  # rad: a step that is never called impossible
_SAMPLES_TO_BELIEVE = 5  # a jump that stays is an encoder that was reset, and no stray sample
_ESTIMATE_TIME = 0.002  # s: smooths the encoder's steps, and adds 7° of lag at 60 rad/s


class StateFilter:
    """Unwraps angles, drops impossible samples, and estimates missing velocities."""

    def __init__(self, envelope: Envelope) -> None:
        self._envelope = envelope
        self._speed = 3 * np.minimum(envelope.velocity, _FASTEST) + 1
        self._step = _SLACK * envelope.radian
        self._turn = math.tau * envelope.turning
        self._stray, self._strays = np.zeros(len(envelope.names)), 0
        self.q: Array | None = None
        self.v = np.zeros(len(envelope.names))
        self.dropped = 0
        self.jumped = False  # the last state was accepted although no joint could get there
        self.estimating = False

    def accept(self, dt: float, q: Array, v: Array | None, smoothing: float) -> bool:
        """Take a sample `dt` after the last good one into `q` and `v`, unless it is impossible."""
        previous = self.q
        self.jumped = False
        if previous is None or not within(q - previous, self._step):
            unwrapped = self._unwrapped(dt, q)
            if unwrapped is None:
                self.dropped += 1
                return False
            q = unwrapped
        self._strays = 0

        self.estimating = v is None or not within(v, self._speed)
        if v is not None and not self.estimating:
            if smoothing and previous is not None:
                v = self.v + (v - self.v) * (dt / (smoothing + dt))
        else:
            estimate = np.zeros_like(q)
            if previous is not None and not self.jumped:
                lag = max(smoothing, _ESTIMATE_TIME)
                estimate = (self.v * lag + q - previous) / (lag + dt)
            if v is not None:
                self.dropped += bool((abs(v) > self._speed).any())
                estimate = np.where(abs(v) <= self._speed, v, estimate)
            v = estimate
        self.q, self.v = q, v
        return True

    def _unwrapped(self, dt: float, q: Array) -> Array | None:
        if not (abs(q) < _FARTHEST).all():
            return None
        if self.q is None:
            return self._into_limits(q)
        near: Array = q + self._turn * np.round((self.q - q) / math.tau)
        # After a gap in which it could have made half a turn, only the driver knows where it is.
        reach = self._step + self._speed * dt
        lost = self._envelope.turning & (reach >= math.pi)
        near = np.where(lost, self._into_limits(q), near)
        if within(near - self.q, np.where(lost, np.inf, reach)):
            return near
        agrees = self._strays > 0 and within(q - self._stray, self._step)
        self._stray, self._strays = q, self._strays + 1 if agrees else 1
        self.jumped = self._strays >= _SAMPLES_TO_BELIEVE
        return self._into_limits(q) if self.jumped else None

    def _into_limits(self, q: Array) -> Array:
        """A driver may wrap an angle to ±π although the joint's range goes beyond."""
        lower, upper = self._envelope.lower - self._step, self._envelope.upper + self._step
        turned = q + self._turn * np.where(q < lower, 1, np.where(q > upper, -1, 0))
        return np.where((lower <= turned) & (turned <= upper), turned, q)

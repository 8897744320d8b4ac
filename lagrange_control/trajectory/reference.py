"""Reference: where the arm should be at any time. It never jumps."""

import math
from dataclasses import dataclass, replace

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.trajectory.envelope import Envelope
from lagrange_control.trajectory.spline import Spline, between

SHORTEST_MANOEUVRE = 0.05  # s
_GENTLE_STOP = 0.2  # s, at least: a quicker stop from a low speed is a knock


@dataclass(frozen=True, eq=False)
class Reference:
    """A path that starts at `origin`, plus an offset that dies out from `begin` on.

    Before `begin`, the `earlier` references still run, each until the next begins.
    """

    path: Spline
    origin: float
    begin: float
    end: float  # at rest from here on
    offset: Spline | None = None
    offset_end: float = -math.inf
    efforts: Spline | None = None
    earlier: tuple["Reference", ...] = ()

    def _running(self, t: float) -> "Reference":
        if t < self.begin and self.earlier:
            return next((r for r in reversed(self.earlier) if r.begin <= t), self.earlier[0])
        return self

    def sample(self, t: float) -> Array:
        """Position, velocity and acceleration at time t, as three rows."""
        running = self._running(t)
        state = running.path.sample(t - running.origin)
        if t < running.offset_end and running.offset is not None:
            state += running.offset.sample(t - running.begin)
        return state

    def effort(self, t: float) -> Array | None:
        """The torque that the trajectory asks to add, if any."""
        running = self._running(t)
        if running.efforts is None or t - running.origin < running.efforts.knots[0]:
            return None
        effort: Array = running.efforts.sample(t - running.origin)[0]
        return effort

    def between(self, now: float, until: float) -> tuple["Reference", ...]:
        """The parts of this reference that run from `now` to `until`."""
        parts = (*self.earlier, replace(self, earlier=()))
        first = max((i for i, part in enumerate(parts) if part.begin <= now), default=0)
        return (parts[first], *(part for part in parts[first + 1 :] if part.begin < until))


def stopping_state(state: Array, envelope: Envelope, acceleration: Array) -> tuple[Array, float]:
    """Where a smooth stop from `state` ends, and how long it takes. It respects the limits."""
    q, v, a = state
    speed = abs(v)
    # The deceleration peaks at 1.5 v/T, and may take half of the torque that gravity leaves.
    dynamics = envelope.model.unchecked
    spare = np.maximum(envelope.effort - abs(dynamics.gravity(q)), 0.1 * envelope.effort)
    for_torque = np.max(abs(dynamics.mass_matrix(q).dot(v)) / (spare / 2))
    duration = max(1.5 * for_torque, 1.5 * np.max(speed / acceleration), _GENTLE_STOP)
    room = np.where(v > 0, envelope.upper - q, q - envelope.lower)
    heading_for_limit = speed * duration / 2 > np.maximum(room, 1e-6)
    if heading_for_limit.any():
        soonest = np.min(2 * room[heading_for_limit] / speed[heading_for_limit])
        duration = max(soonest, SHORTEST_MANOEUVRE)
    end = np.zeros_like(state)
    end[0] = q + v * duration / 2 + a * duration**2 / 12  # where velocity, as a cubic, leads
    end[0] = np.clip(end[0], np.minimum(envelope.lower, q), np.maximum(envelope.upper, q))
    return end, float(duration)


def braking(t: float, state: Array, envelope: Envelope, acceleration: Array) -> Reference:
    """From `state` at time t to rest, with all joints stopping together."""
    start = state.copy()
    start[2] = np.clip(start[2], -acceleration, acceleration)
    end, duration = stopping_state(start, envelope, acceleration)
    return Reference(between(start, end, duration), origin=t, begin=t, end=t + duration)

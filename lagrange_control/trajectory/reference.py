"""Reference: where the arm should be at any time. It never jumps."""

import math
from dataclasses import dataclass, replace

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.trajectory.envelope import Envelope
from lagrange_control.trajectory.goal import Goal
from lagrange_control.trajectory.spline import Spline, between, hermite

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
    goal: Goal | None = None

    def running(self, t: float) -> "Reference":
        """The part that runs at time t."""
        if t < self.begin and self.earlier:
            return next((r for r in reversed(self.earlier) if r.begin <= t), self.earlier[0])
        return self

    def sample(self, t: float) -> Array:
        """Position, velocity and acceleration at time t, as three rows."""
        running = self.running(t)
        state = running.path.sample(t - running.origin)
        if t < running.offset_end and running.offset is not None:
            state += running.offset.sample(t - running.begin)
        return state

    def effort(self, t: float) -> Array | None:
        """The torque that the trajectory asks to add, if any."""
        running = self.running(t)
        if running.efforts is None or t - running.origin < running.efforts.knots[0]:
            return None
        effort: Array = running.efforts.sample(t - running.origin)[0]
        return effort

    def between(self, now: float, until: float) -> tuple["Reference", ...]:
        """The parts of this reference that run from `now` to `until`."""
        parts = (*self.earlier, replace(self, earlier=()))
        first = max((i for i, part in enumerate(parts) if part.begin <= now), default=0)
        return (parts[first], *(part for part in parts[first + 1 :] if part.begin < until))


def stop_from(state: Array, envelope: Envelope, acceleration: Array) -> tuple[Array, Array]:
    """Times, and states at those, for a smooth stop from `state` within the position limits.

    The joints stop together, but for those that would reach a limit, which stop sooner.
    """
    q, v, a = state
    speed = abs(v)
    # The deceleration peaks at 1.5 v/T.
    duration = max(1.5 * envelope.time_for(q, v, acceleration), _GENTLE_STOP)
    room = np.maximum(np.where(v > 0, envelope.upper - q, q - envelope.lower), 0.0)
    urgent = speed * duration / 2 > room

    def stop(time: float) -> Spline:
        end = np.zeros_like(state)
        end[0] = q + v * time / 2 + a * time**2 / 12  # where velocity, as a cubic, leads
        end[0] = np.clip(end[0], np.minimum(envelope.lower, q), np.maximum(envelope.upper, q))
        return between(state, end, time)

    if not urgent.any():
        return np.array([0.0, duration]), np.array([state, stop(duration).sample(duration)])
    soonest = np.clip(np.min(2 * room[urgent] / speed[urgent]), SHORTEST_MANOEUVRE, 0.95 * duration)
    times = np.array([0.0, soonest, duration])
    quick, gentle = stop(soonest).sample_many(times), stop(duration).sample_many(times)
    return times, np.where(urgent, quick, gentle)


def standing(t: float, q: Array) -> Reference:
    """At rest at q."""
    return Reference(Spline(np.zeros(1), np.zeros((0, 6, len(q))), q), origin=t, begin=t, end=t)


def braking(t: float, state: Array, envelope: Envelope, acceleration: Array) -> Reference:
    """From `state` at time t to rest."""
    start = state.copy()
    start[2] = np.clip(start[2], -acceleration, acceleration)
    times, states = stop_from(start, envelope, acceleration)
    path = Spline(times, hermite(times, *states.transpose(1, 0, 2)), states[-1, 0])
    return Reference(path, origin=t, begin=t, end=t + times[-1])

"""One joint's time-optimal motion under limits of acceleration A and jerk J.

A state is (q, v, a). The quickest change of velocity has three phases: the acceleration ramps to
a peak, stays there, and ramps back to zero. The quickest way to a position is to make for full
speed until a stop would end there, and then to stop. Plain floats are quicker here than arrays.
"""

import math

from scipy.optimize import brentq

JointState = tuple[float, float, float]
Phase = tuple[float, float]  # a jerk and its duration
ON_TARGET = 1e-9  # rad or m


def after(q: float, v: float, a: float, jerk: float, t: float) -> JointState:
    """The state after a time t of constant jerk."""
    return q + t * (v + t * (a / 2 + t * jerk / 6)), v + t * (a + t * jerk / 2), a + t * jerk


def phases(v: float, a: float, goal: float, A: float, J: float) -> tuple[Phase, Phase, Phase]:
    """The phases of the quickest way to the velocity `goal`."""
    sign = 1.0 if v + a * abs(a) / (2 * J) < goal else -1.0
    change, a = sign * (goal - v), sign * a
    peak, hold = math.sqrt(abs(J * change + a * a / 2)), 0.0
    if peak > A:
        peak, hold = A, (change - ((a + A) * abs(A - a) + A * A) / (2 * J)) / A
    first = sign * J if peak > a else -sign * J
    return (first, abs(peak - a) / J), (0.0, hold), (-sign * J, peak / J)


def towards(q: float, v: float, a: float, goal: float, A: float, J: float, t: float) -> JointState:
    """The state after a time t on the quickest way to the velocity `goal`."""
    for jerk, duration in phases(v, a, goal, A, J):
        if t <= duration:
            return after(q, v, a, jerk, t)
        q, v, a = after(q, v, a, jerk, duration)
        t -= duration
    return q + goal * t, goal, 0.0


def stop_point(q: float, v: float, a: float, A: float, J: float) -> float:
    """Where the quickest stop ends."""
    (jerk, ramp), (_, hold), (last, release) = phases(v, a, 0.0, A, J)
    q, v, a = after(q, v, a, jerk, ramp)
    return q + hold * (v + hold * a / 2) + last * release**3 / 6


def longest_stop(v: float, a: float, A: float, J: float) -> float:
    """An upper bound on the stopping distance, which is much cheaper than `stop_point`."""
    speed = abs(v) + a * a / (2 * J)
    return speed * (speed / A + (abs(a) + 2 * A) / J)


def approach(
    state: JointState, target: float, V: float, A: float, J: float, t: float
) -> JointState:
    """The state after a time t on the quickest way to rest at `target`, at speeds up to V."""
    gap = target - stop_point(*state, A, J)
    if abs(gap) > ON_TARGET:
        speed = math.copysign(V, gap)
        onward = towards(*state, speed, A, J, t)
        if (target - stop_point(*onward, A, J)) * gap >= 0:
            return onward
        switch = _time_to_brake(state, target, speed, A, J, t)
        state, t = towards(*state, speed, A, J, switch), t - switch
    q, v, a = towards(*state, 0.0, A, J, t)
    return (q, v, a) if v or a else (target, 0.0, 0.0)


def phases_to(state: JointState, target: float, V: float, A: float, J: float) -> list[Phase]:
    """All phases of the way that `approach` takes."""
    way, gap = [], target - stop_point(*state, A, J)
    if abs(gap) > ON_TARGET:
        speed = math.copysign(V, gap)
        speeding = phases(*state[1:], speed, A, J)
        latest = sum(duration for _, duration in speeding) + 1.0
        latest += abs(target - stop_point(*towards(*state, speed, A, J, latest), A, J)) / V + 1.0
        left = _time_to_brake(state, target, speed, A, J, latest)
        for jerk, duration in (*speeding, (0.0, math.inf)):
            way.append((jerk, min(duration, left)))
            state, left = after(*state, *way[-1]), left - way[-1][1]
    return [*way, *phases(*state[1:], 0.0, A, J)]


def _time_to_brake(
    state: JointState, target: float, speed: float, A: float, J: float, latest: float
) -> float:
    """For how long to make for `speed`, until a stop would end at `target`."""

    def left(time: float) -> float:
        return target - stop_point(*towards(*state, speed, A, J, time), A, J)

    return float(brentq(left, 0.0, latest, xtol=1e-13))

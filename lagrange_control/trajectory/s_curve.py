"""A joint's time-optimal motion under limits of acceleration A and jerk J.

A state is (q, v, a). The quickest change of velocity has three phases: the acceleration ramps to
a peak, stays there, and ramps back to zero. The quickest way to a position is to make for full
speed until a stop would end there, and then to stop. The formulas take floats, or arrays of joints.
"""

import math
from typing import Any

import numpy as np
from scipy.optimize import brentq

from lagrange_control.tracing.trace import branch

JointState = Any  # q, v and a
Phase = tuple[Any, Any]  # a jerk and its duration
ON_TARGET, _NEAR_ENOUGH = 1e-9, 1e-7  # rad or m: of a whole curve, and cycle by cycle
_BISECTIONS = 10  # of a cycle. Braking starts that little early, and the next cycles make it up.


def _least(a: Any, b: Any) -> Any:
    return min(a, b) if type(a) is type(b) is float else np.minimum(a, b)


def after(state: JointState, jerk: Any, t: Any) -> JointState:
    """The state after a time t of constant jerk."""
    q, v, a = state
    return q + t * (v + t * (a / 2 + t * jerk / 6)), v + t * (a + t * jerk / 2), a + t * jerk


def phases(v: Any, a: Any, goal: Any, A: Any, J: Any) -> tuple[Phase, Phase, Phase]:
    """The phases of the quickest way to the velocity `goal`."""
    sign = 2.0 * (v + a * abs(a) / (2 * J) < goal) - 1
    change, a = sign * (goal - v), sign * a
    square = abs(J * change + a * a / 2)
    peak = _least(math.sqrt(square) if type(square) is float else np.sqrt(square), A)
    hold = (square > A * A) * (change - ((a + A) * abs(A - a) + A * A) / (2 * J)) / A
    first = sign * J * (2.0 * (peak > a) - 1)
    return (first, abs(peak - a) / J), (0.0, hold), (-sign * J, peak / J)


def towards(state: JointState, goal: Any, A: Any, J: Any, t: Any) -> JointState:
    """The state after a time t on the quickest way to the velocity `goal`."""
    for jerk, duration in phases(state[1], state[2], goal, A, J):
        span = _least(t, duration)
        state, t = after(state, jerk, span), t - span
    q, v, a = state
    return q + goal * t, (t > 0) * goal + (t <= 0) * v, (t <= 0) * a


def stop_point(state: JointState, A: Any, J: Any) -> Any:
    """Where the quickest stop ends."""
    (jerk, ramp), (_, hold), (last, release) = phases(state[1], state[2], 0.0, A, J)
    q, v, a = after(state, jerk, ramp)
    return q + hold * (v + hold * a / 2) + last * release**3 / 6


def approach(state: JointState, target: Any, V: Any, A: Any, J: Any, t: Any) -> Any:
    """The joints' states after a time t on the quickest way to rest at `target`, at up to V."""
    gap = target - stop_point(state, A, J)
    speed, is_short = np.sign(gap) * V, abs(gap) > _NEAR_ENOUGH

    def can_stop(time: Any) -> Any:
        return (target - stop_point(towards(state, speed, A, J, time), A, J)) * gap >= 0

    def latest() -> Any:
        time = 0 * gap
        for k in range(1, _BISECTIONS + 1):
            time = time + t / 2**k * can_stop(time + t / 2**k)
        return time

    goes_on = is_short & can_stop(t)
    switches = is_short & ~goes_on
    time = np.where(goes_on, t, switches * branch(switches.any(), latest, lambda: 0 * gap))
    q, v, a = towards(towards(state, speed, A, J, time), 0.0, A, J, t - time)
    is_there = (v == 0) & (a == 0) & (abs(target - q) <= 2 * _NEAR_ENOUGH)
    return np.stack([np.where(is_there, target, q), v, a])


def phases_to(state: JointState, target: float, V: float, A: float, J: float) -> list[Phase]:
    """All phases of the way that `approach` takes, for one joint."""
    way, gap = [], target - stop_point(state, A, J)
    if abs(gap) > ON_TARGET:
        speed = math.copysign(V, gap)

        def gap_after(time: float) -> Any:
            return target - stop_point(towards(state, speed, A, J, time), A, J)

        speeding = phases(state[1], state[2], speed, A, J)
        latest = sum(duration for _, duration in speeding) + 1.0
        left = brentq(gap_after, 0.0, latest + abs(gap_after(latest)) / V + 1.0, xtol=1e-13)
        for jerk, duration in (*speeding, (0.0, math.inf)):
            way.append((jerk, min(duration, left)))
            state, left = after(state, *way[-1]), left - way[-1][1]
    return [*way, *phases(state[1], state[2], 0.0, A, J)]

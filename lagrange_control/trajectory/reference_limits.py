"""The limits of the reference, and its S-curves to rest as splines that can be checked."""

import math

import numpy as np

from lagrange_control.arrays import Array, within
from lagrange_control.dynamics.sampling import sample_positions
from lagrange_control.trajectory.envelope import Envelope
from lagrange_control.trajectory.s_curve import JointState, phases, phases_to, stop_point
from lagrange_control.trajectory.spline import Spline, agreed

_FASTEST = 10.0  # rad/s, where the description gives no limit or an invented one
_RAMP = 0.04  # s from no acceleration to all of it, by default
_EFFORT_SHARE = 0.85  # the rest is left to feedback
_LEAST_SPARE = 0.05  # of the effort limit: an arm that gravity overloads must still be able to stop
_RATE_SHARE, _RATE_FOR_SPEED = 0.95, 0.5  # of the torque rate: in all, and at most for the speed
_H = 1e-6  # s
SHORTEST_MOVE = 0.05  # s
_GENTLE_STOP = 0.2  # s, at least: a quicker stop from a low speed is a knock
_POINT_STEP = 0.02  # s between the points of a stop in a trajectory


class ReferenceLimits:
    """τ = M a + bias, and dτ/dt = M jerk + terms that grow with the speed.

    The joints move independently, so the bounds hold even if all of them use theirs at once:
    Σⱼ |Mᵢⱼ| Aⱼ is within the torque that the bias leaves, and Σⱼ |Mᵢⱼ| Jⱼ within a share of the
    torque rate. The speed is capped so that the other terms fit, at sampled poses.
    """

    def __init__(self, envelope: Envelope, acceleration: Array, jerk: Array, slew: Array) -> None:
        self.envelope, self.acceleration, self._slew = envelope, acceleration, slew
        self._jerk = np.where(np.isnan(jerk), acceleration / _RAMP, jerk)
        self._is_rate_limited = bool(np.isfinite(slew).any())
        drives = envelope.model.mechanism.drives
        self._effort = _EFFORT_SHARE * envelope.effort - abs(drives.ratios.T) @ drives.friction
        self._damping = abs(drives.matrix(drives.damping))
        self._rate_for_jerk = slew
        self.rated = np.minimum(envelope.velocity, _FASTEST * envelope.radian)
        self.velocity = self._safe_speed(self.rated)

    def near(
        self, q: Array, v: Array, ahead: Array, effort: Array | None = None, share: float = 1.0
    ) -> tuple[Array, Array]:
        """The limits of acceleration and jerk at velocity v, for the way from q to `ahead`.

        They use a `share` of the torque that is left beside a feed-forward `effort`.
        """
        dynamics, rest = self.envelope.model.unchecked, 0 * v
        inertia = np.maximum(abs(dynamics.mass_matrix(q)), abs(dynamics.mass_matrix(ahead)))
        bias = np.maximum(abs(dynamics.inverse_dynamics(q, v, rest)), abs(dynamics.gravity(ahead)))
        spare = self._spare(bias + self._damping.dot(abs(v)) + (0 if effort is None else effort))
        acceleration = _within_budget(inertia, self.acceleration, share * spare)
        if not self._is_rate_limited:
            return acceleration, self._jerk
        return acceleration, _within_budget(inertia, self._jerk, share * self._rate_for_jerk)

    def _spare(self, bias: Array) -> Array:
        return np.maximum(self._effort - bias, _LEAST_SPARE * self.envelope.effort)

    def _safe_speed(self, limit: Array) -> Array:
        model = self.envelope.model
        q = sample_positions(model.robot, 128)
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (2, *q.shape))
        v, weight = limit * signs[0], model.gravity(q)
        spare = np.maximum(self._spare(abs(weight)), 0.2 * self.envelope.effort)
        coriolis = abs(model.inverse_dynamics(q, v, 0 * v) - weight)
        share = 1 / max(1.0, float(np.sqrt(coriolis / (0.7 * spare)).max()))
        if self._is_rate_limited:
            v, a = share * v, self.acceleration * signs[1]
            a /= np.maximum((abs(model.mass_matrix(q)) @ self.acceleration) / spare, 1.0)
            later = model.inverse_dynamics(q + _H * v, v + _H * a, a)
            rate = abs(later - model.inverse_dynamics(q, v, a)) / _H
            used = (rate / self._slew).max(axis=0)
            slower = max(1.0, float(used.max()) / _RATE_FOR_SPEED)
            share, self._rate_for_jerk = share / slower, (_RATE_SHARE - used / slower) * self._slew
        return share * limit


def _within_budget(inertia: Array, wanted: Array, budget: Array) -> Array:
    """Reduce `wanted` until inertia @ it fits the budget. Each row's largest terms go first."""
    if (inertia.dot(wanted) <= budget).all():
        return wanted
    terms = np.sort(inertia * wanted)
    left = budget[:, None] - terms.cumsum(axis=1) + terms
    level = (left / np.arange(len(wanted), 0, -1)).max(axis=1)
    cut: Array = np.minimum(wanted, (level[:, None] / (inertia + 1e-12)).min(axis=0))
    return cut


def stop_curve(state: Array, limits: ReferenceLimits) -> Spline:
    """From `state` to rest. The joints stop together, so that the arm keeps its direction.

    A joint that would pass a position limit stops sooner, and harder than its limits if it must.
    """
    q, v, a = state
    if not state[1:].any():
        return _standing(q)
    envelope = limits.envelope
    A, J = limits.near(q, v, q + v * abs(v) / (2 * limits.acceleration))
    start = np.array([q, v, np.clip(a, -A, A)])
    lower, upper = np.minimum(envelope.lower, q), np.maximum(envelope.upper, q)
    joints = np.array([*start, envelope.velocity, A, J, lower, upper]).T.tolist()
    duration = max(_GENTLE_STOP, *(_stop_time(v, a, A, J) for _, v, a, _, A, J, _, _ in joints))
    shares = np.array([_share_for_stop(duration, (q, v, a), *rest) for q, v, a, *rest in joints])
    A, J = shares * A, shares * J
    return _curve(start, np.clip(stop_point(start, A, J), lower, upper), limits.velocity, A, J)


def stop_points(state: Array, limits: ReferenceLimits) -> tuple[Array, Array]:
    """The same stop as evenly spaced times, and the (N, 3, n) states at those."""
    curve = stop_curve(state, limits)
    times = np.linspace(0.0, curve.knots[-1], math.ceil(curve.knots[-1] / _POINT_STEP) + 1)
    return times, curve.sample_many(times)


def turned_round(state: Array, target: Array, limits: ReferenceLimits) -> Array:
    """`state`, with each joint that moves away from `target` at the end of its quickest stop."""
    q, v, _ = state
    ends = stop_point(state, *limits.near(q, v, q))
    return np.where(v * (target - q) < 0, np.outer([1, 0, 0], ends), state)


def blend_curve(gap: Array, state: Array, limits: ReferenceLimits) -> Spline:
    """From the `gap` between `state` and a plan to zero. The plan keeps half of the torque.

    Each joint's limits are in proportion to its gap, so a straight plan is joined along its line.
    """
    # A step in the plan's own acceleration belongs to the plan, so only that of `state` fades.
    gap = np.array([gap[0], gap[1], agreed(gap[2], state[2])])
    if within(gap, 1e-9):
        return _standing(0 * gap[0])
    A, J = limits.near(state[0], state[1], state[0] - gap[0], share=0.5)
    gap[2] = np.clip(gap[2], -A, A)
    q, v, a = abs(gap)
    time = np.max([2 * np.sqrt(q / A) + 2.4 * v / A, np.cbrt(32 * q / J), 4 * a / J])
    time = max(time, SHORTEST_MOVE)  # roughly that of the slowest joint
    size = 4 * q / time**2 + 2.4 * v / time + a + 1e-9  # the acceleration that each needs for it
    V, A, J = (size * (limit / size).min() for limit in (limits.velocity / 2, A, J))
    return _curve(gap, 0 * q, V, A, np.minimum(J, 8 * size / SHORTEST_MOVE))


def _stop_time(v: float, a: float, A: float, J: float) -> float:
    first, hold, last = phases(v, a, 0.0, A, J)
    return float(first[1] + hold[1] + last[1])


def _share_for_stop(
    duration: float, state: JointState, V: float, A: float, J: float, lower: float, upper: float
) -> float:
    """The least factor on A and J with which a joint stops in time, and within its limits."""
    _, v, a = state
    rise = a * abs(a) / (2 * J)  # of the velocity, until the acceleration is zero
    low, high, V = -16.0, 16.0, max(V, abs(v + rise))
    for _ in range(14 if v or a else 0):  # bisection, on a logarithmic scale
        k = 2 ** (middle := (low + high) / 2)
        time = _stop_time(v, a, k * A, k * J)
        fits = time <= duration and abs(v + rise / k) <= V
        if time < SHORTEST_MOVE or (fits and lower <= stop_point(state, k * A, k * J) <= upper):
            high = middle
        else:
            low = middle
    return float(2**high)


def _standing(q: Array) -> Spline:
    return Spline(np.zeros(1), np.zeros((0, 6, len(q))), q)


def _curve(start: Array, end: Array, V: Array, A: Array, J: Array) -> Spline:
    """Each joint's quickest way to rest at `end`: cubic pieces, between all changes of jerk."""
    columns = np.array([*start, end, V, A, J]).T.tolist()
    ways: list[Array] = [np.array(phases_to((q, v, a), *rest)).T for q, v, a, *rest in columns]
    switches = [np.maximum(durations, 0.0).cumsum() for _, durations in ways]
    knots = np.unique(np.concatenate([[0.0], *switches]))
    jerk = np.column_stack(
        [
            np.append(jerks, 0.0)[np.searchsorted(times, knots[:-1], side="right")]
            for (jerks, _), times in zip(ways, switches, strict=True)
        ]
    )

    def integral(first: Array, steps: Array) -> Array:
        return np.asarray(first + steps.cumsum(axis=0) - steps)

    h = np.diff(knots)[:, None]
    a = integral(start[2], h * jerk)
    v = integral(start[1], h * (a + h * jerk / 2))
    q = integral(start[0], h * (v + h * (a / 2 + h * jerk / 6)))
    return Spline(knots, np.stack([q, v, a / 2, jerk / 6, 0 * q, 0 * q], axis=1), end)

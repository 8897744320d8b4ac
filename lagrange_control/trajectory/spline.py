"""Piecewise polynomials through waypoints."""

from bisect import bisect_right
from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline

from lagrange_control.arrays import Array

# 1, s, … s⁵, and their first and second derivatives
_FACTORS = np.array([[1.0, 1, 1, 1, 1, 1], [0, 1, 2, 3, 4, 5], [0, 0, 2, 6, 12, 20]])
_POWERS = np.maximum(np.arange(6.0) - np.arange(3)[:, None], 0.0)
_DERIVATIVES = np.array([np.eye(6, k=k) * row for k, row in enumerate(_FACTORS)])


class Spline:
    """Quintic pieces between knots, at rest after the last, and a parabola before the first.

    `coefficients[k, p]` multiplies (t − knots[k])ᵖ, for each joint.
    """

    def __init__(self, knots: Array, coefficients: Array, end: Array) -> None:
        rest = np.zeros((1, 6, len(end)))
        rest[0, 0] = end
        before = np.concatenate([coefficients[:1], rest])[:1]
        before[0, 3:] = 0.0
        self.knots, self.end, self.end_time = knots, end, float(knots[-1])
        self._coefficients = np.concatenate([before, coefficients, rest])
        self._knot_list: list[float] = knots.tolist()  # bisecting a list is the quickest look-up
        self._table = -1, rest  # a piece, and the coefficients of its q, v and a
        self._origins = np.concatenate([knots[:1], knots])

    @property
    def pieces(self) -> Array:
        """The coefficients that it was given."""
        return self._coefficients[1:-1]

    def sample(self, t: float) -> Array:
        """Position, velocity and acceleration at time t, as three rows."""
        piece = bisect_right(self._knot_list, t)
        s = t - self._knot_list[piece - 1 if piece else 0]
        known, table = self._table
        if piece != known:  # a loop asks for the same piece many times over
            table = np.hstack(_DERIVATIVES @ self._coefficients[piece])
            self._table = piece, table
        state: Array = np.array((1.0, s, s * s, s**3, s**4, s**5)).dot(table).reshape(3, -1)
        return state

    def sample_many(self, times: Array) -> Array:
        """The same for many times, with shape (N, 3, n)."""
        pieces = np.searchsorted(self.knots, times, side="right")
        basis = _FACTORS * np.vander(times - self._origins[pieces], 6, True)[:, _POWERS.astype(int)]
        states: Array = basis @ self._coefficients[pieces]
        return states


def hermite(times: Array, q: Array, v: Array | None = None, a: Array | None = None) -> Array:
    """The coefficients that meet q, and v and a as far as given: linear, cubic or quintic."""
    h = np.diff(times)[:, None]
    slope = np.diff(q, axis=0) / h
    c = np.zeros((len(h), 6, q.shape[1]))
    c[:, 0] = q[:-1]
    if v is None:
        c[:, 1] = slope
        return c
    v0, v1 = v[:-1], v[1:]
    c[:, 1] = v0
    if a is None:
        c[:, 2] = (3 * slope - 2 * v0 - v1) / h
        c[:, 3] = (v0 + v1 - 2 * slope) / h**2
        return c
    a0, a1 = a[:-1], a[1:]
    c[:, 2] = a0 / 2
    c[:, 3] = (10 * slope - 6 * v0 - 4 * v1 - (3 * a0 - a1) * h / 2) / h**2
    c[:, 4] = (8 * v0 + 7 * v1 - 15 * slope + (3 * a0 - 2 * a1) * h / 2) / h**3
    c[:, 5] = (6 * slope - 3 * (v0 + v1) - (a0 - a1) * h / 2) / h**4
    return c


def between(start: Array, end: Array, duration: float, *, cubic: bool = False) -> Spline:
    """One piece from a state (three rows) to another."""
    times = np.array([0.0, duration])
    q, v, a = np.stack([start, end], axis=1)
    return Spline(times, hermite(times, q, v, None if cubic else a), end[0])


def agreed(a: Any, b: Any) -> Any:
    """The smaller in size, or zero where their signs differ."""
    return np.clip(a, np.minimum(b, 0.0), np.maximum(b, 0.0))


def smooth_velocities(times: Array, q: Array) -> Array:
    """Velocities for bare positions: a spline's from rest to rest, cut so as not to overshoot.

    A cubic is monotone if its end slopes are within three times its mean slope (Hyman's filter).
    """
    v = np.zeros_like(q)
    if len(times) > 2:
        slope = np.diff(q, axis=0) / np.diff(times)[:, None]
        free = CubicSpline(times, q, bc_type="clamped")(times[1:-1], 1)
        v[1:-1] = agreed(free, 3 * agreed(slope[:-1], slope[1:]))
    return v


def cubic_accelerations(times: Array, q: Array, v: Array) -> Array:
    """Accelerations for points that have none: the lesser of the two cubics' that meet there."""
    c = hermite(times, q, v)
    starts, ends = 2 * c[:, 2], 2 * c[:, 2] + 6 * c[:, 3] * np.diff(times)[:, None]
    before, after = np.vstack([starts[:1], ends]), np.vstack([starts, ends[-1:]])
    return np.asarray(agreed(before, after))

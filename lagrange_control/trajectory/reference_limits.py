"""Limits of torque and torque rate, as limits of each joint's speed, acceleration and jerk."""

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.dynamics.sampling import sample_positions
from lagrange_control.trajectory.envelope import Envelope

_FASTEST = 10.0  # rad/s, where the description gives no limit or an invented one
_RAMP = 0.04  # s from no acceleration to all of it, by default
_EFFORT_SHARE = 0.85  # the rest is left to feedback
_LEAST_SPARE = 0.05  # of the effort limit: an arm that gravity overloads must still be able to stop
_RATE_SHARE, _RATE_FOR_SPEED = 0.95, 0.5  # of the torque rate: in all, and at most for the speed
_H = 1e-6  # s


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

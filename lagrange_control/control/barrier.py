"""Repulsion from the position limits."""

import numpy as np

from lagrange_control.arrays import Array, within
from lagrange_control.control.laws.law import Cycle
from lagrange_control.control.tuning import Tuning

LOOK_PERIOD = 0.0045  # s: how often `is_near` must be asked
_FAR = 1e9  # stands in for a missing limit


class Barrier:
    """A critically damped spring at each limit, which only ever pushes inwards.

    Towards the upper wall the acceleration is min(0, ω²(wall − q) − 2ω v), so a fast joint is
    braked early and a slow one is left alone. The spring's travel is capped, so that an arm found
    outside its limits is eased back.
    """

    def __init__(self, tuning: Tuning) -> None:
        envelope = tuning.envelope
        self._tuning = tuning
        self._omega = tuning.omega * 0.7
        self._lookahead = 2 / self._omega
        self._limits = np.maximum(envelope.lower, -_FAR), np.minimum(envelope.upper, _FAR)
        span = self._limits[1] - self._limits[0]
        self._travel = np.minimum(0.04 * envelope.radian, 0.05 * span)
        margin = tuning.settings.limit_margin.resolve(tuning.names, self._travel)
        margin = np.minimum(margin, span / 2)
        self._walls = self._limits[0] + margin, self._limits[1] - margin
        self._travel += margin
        self._middle, self._half_span = self._limits[0] + span / 2, span / 2 - margin

    def is_near(self, cycle: Cycle) -> bool:
        """Whether any joint may feel the repulsion before it is asked again."""
        ahead = cycle.q + (self._lookahead + LOOK_PERIOD + 2 * cycle.dt) * cycle.v
        return not within(ahead - self._middle, self._half_span)

    def torque(self, cycle: Cycle, *, has_reference: bool, at_limits: bool) -> Array:
        """The repulsion, which is zero away from the limits.

        A reference may go all the way to a limit, so what it would feel itself is taken off.
        `at_limits` puts the walls at the limits, which leaves an arm at rest near one alone.
        """
        walls = self._limits if at_limits else self._walls
        push = self._push(cycle.q, cycle.v, *walls)
        if has_reference:
            allowed = self._push(cycle.q_d, cycle.v_d, *walls)
            push -= np.clip(allowed, np.minimum(push, 0), np.maximum(push, 0))
        inertia = self._tuning.dynamics.mass_matrix(cycle.q)
        torque: Array = inertia.dot(push) + self._tuning.extra_inertia * push
        return torque

    def _push(self, q: Array, v: Array, lower: Array, upper: Array) -> Array:
        ahead = self._lookahead * v
        down = np.minimum(np.maximum(upper - q, -self._travel) - ahead, 0.0)
        up = np.maximum(np.minimum(lower - q, self._travel) - ahead, 0.0)
        push: Array = self._omega**2 * (down + up)
        return push

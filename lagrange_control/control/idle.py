"""What the controller commands while its law is not engaged."""

import numpy as np

from lagrange_control.arrays import Array, within
from lagrange_control.control.laws.computed_torque import ComputedTorque
from lagrange_control.control.laws.law import Cycle, Law
from lagrange_control.control.tuning import Tuning

_STILL = 0.002  # rad: above encoder noise, and below any motion that matters
_ASTRAY = 0.02  # rad: more than stiction leaves
_PATIENCE = 0.5  # s: several time constants of the integral action


class Standby(Law):
    """τ = g(q) − M(q) D v. With no target, nothing winds up while someone else moves the arm."""

    follows_trajectories = False
    is_stiff = False

    def __init__(self, tuning: Tuning) -> None:
        super().__init__(tuning)
        self._damping = tuning.settings.standby_damping.resolve(tuning.names, tuning.omega / 3)
        self._rest = np.zeros(len(tuning.names))

    def torque(self, cycle: Cycle) -> Array:
        slowing = -self._damping * cycle.v
        tau = self.tuning.dynamics.inverse_dynamics(cycle.q, self._rest, slowing)
        return tau + self.tuning.extra_inertia * slowing


class Hold(ComputedTorque):
    """Computed torque for a stopped arm, which notices when the arm does not answer.

    An arm that stays still away from its target is blocked, or obeys another controller. Pulling
    harder would fling it once it is free, so `gives_way` then asks for a target where it is.
    """

    is_stiff = False

    def __init__(self, tuning: Tuning) -> None:
        super().__init__(tuning)
        self.gives_way = self._has_settled = False
        self._radian = tuning.envelope.radian
        self._carried = self.integral.copy()  # the integral when the arm was last on target
        self._still_at, self._still_since = np.full(len(tuning.names), np.inf), 0.0

    def learn(self, cycle: Cycle, saturated: bool) -> None:
        if not self._has_settled:  # or it would wind up on what stiction, or the driver, holds
            super().learn(cycle, saturated)
        self.gives_way = False
        if not within(cycle.q - self._still_at, _STILL * self._radian):
            self._still_at, self._still_since = cycle.q, cycle.t
            self._has_settled = False
        elif cycle.t - self._still_since > _PATIENCE:
            self._still_since = cycle.t
            self.gives_way = saturated or not within(cycle.e, _ASTRAY * self._radian)
            if self.gives_way:
                self.integral = self._carried.copy()
            elif within(cycle.e, _STILL * self._radian):
                self._carried, self._has_settled = self.integral.copy(), True

    def reset(self, cycle: Cycle) -> None:
        super().reset(cycle)
        self._carried[:], self._still_since, self.gives_way = 0.0, cycle.t, False
        self._has_settled = False

"""Standby: gravity compensation with damping, before the law is engaged."""

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.control.laws.law import Cycle, Law
from lagrange_control.control.tuning import Tuning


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

"""Gravity compensation: a weightless arm, to guide by hand or to wait in standby."""

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.kernel import scales
from lagrange_control.kernel.laws.law import JointSpring, Law
from lagrange_control.kernel.monitor import Cycle
from lagrange_control.kernel.tuning import Tuning

_SLIDING = 0.05  # rad/s: well above a measured velocity's noise, so that a still arm gets no push


class GravityCompensation(Law):
    """τ = g(q) − d M(q) v + r friction(v), with damping d and relief r both zero by default.

    The closed loop is M a + (C + d M) v + (1 − r) friction(v) = τ_external, so the arm only ever
    loses the energy that a hand gives it. That assumes an exact g, and a real friction of at least
    r times the model's. Nothing holds the arm: weight that the model lacks makes it sink.
    """

    follows_trajectories = False
    is_stiff = False

    def __init__(self, tuning: Tuning) -> None:
        super().__init__(tuning)
        rates, self._relief = self._damping_and_relief()
        rates = np.minimum(rates, scales.fastest_damping(tuning))
        self._root_damping = np.sqrt(rates)  # on both sides of M, so that no joint gains energy
        self._viscous = tuning.drives.damping_matrix

    def _damping_and_relief(self) -> tuple[Array, Array]:
        settings, names = self.tuning.settings, self.tuning.names
        return settings.guiding_damping.resolve(names), settings.friction_relief.resolve(names)

    def torque(self, cycle: Cycle) -> Array:
        tuning, q, v = self.tuning, cycle.q, cycle.v
        gravity = tuning.dynamics.gravity(q)
        damping = self._root_damping * tuning.inertia(q).dot(self._root_damping * v)
        coulomb = tuning.friction.level(gravity) * np.tanh(v / (_SLIDING * tuning.radian))
        relief = self._relief * (self._viscous.dot(v) + coulomb)
        tau: Array = gravity + tuning.friction.offset - damping + relief
        return tau

    def spring(self, cycle: Cycle) -> JointSpring:
        damping = self._root_damping**2 * self.tuning.lightest_inertia
        return JointSpring(0 * cycle.q, -cycle.v, 0 * damping, damping)


class Standby(GravityCompensation):
    """Damped, and with no target, so nothing winds up while someone else moves the arm."""

    def _damping_and_relief(self) -> tuple[Array, Array]:
        tuning = self.tuning
        rates = tuning.settings.standby_damping.resolve(tuning.names, tuning.omega / 3)
        return rates, 0 * rates

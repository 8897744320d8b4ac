"""Gravity compensation: a weightless arm, to guide by hand."""

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.control.laws import scales
from lagrange_control.control.laws.law import Cycle, Law
from lagrange_control.control.tuning import Tuning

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
        settings, names = tuning.settings, tuning.names
        rates = np.minimum(settings.guiding_damping.resolve(names), scales.fastest_damping(tuning))
        self._root_damping = np.sqrt(rates)  # on both sides of M, so that no joint gains energy
        self._is_damped = bool(rates.any())
        relief = settings.friction_relief.resolve(names)
        self._viscous = relief[:, None] * scales.viscous_friction(tuning)
        self._relief = relief
        self._sliding = _SLIDING * tuning.envelope.radian
        self._is_relieved = bool(relief.any())
        self._offset = tuning.friction(np.zeros(len(names)))

    def torque(self, cycle: Cycle) -> Array:
        tuning, q, v = self.tuning, cycle.q, cycle.v
        gravity = tuning.dynamics.gravity(q)
        tau = gravity + self._offset
        if self._is_damped:
            slowing = self._root_damping * v
            momentum = tuning.dynamics.mass_matrix(q).dot(slowing) + tuning.extra_inertia * slowing
            tau -= self._root_damping * momentum
        if self._is_relieved:
            coulomb = self._relief * tuning.drives.coulomb_level(gravity)
            tau += self._viscous.dot(v) + coulomb * np.tanh(v / self._sliding)
        return tau

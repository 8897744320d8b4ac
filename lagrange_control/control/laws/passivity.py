"""Passivity-based tracking (Slotine and Li, 1987): it uses the skew symmetry of Ṁ − 2C."""

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.control.laws import scales
from lagrange_control.control.laws.law import Cycle, Law
from lagrange_control.control.tuning import Tuning


class Passivity(Law):
    """τ = M a_r + C(q, v) v_r + g + D v_r + K s, plus Coulomb friction at v_d.

    Here v_r = v_d + Λe, a_r is its derivative, s = v_r − v = ė + Λe, and K = k M(q). With an exact
    model the closed loop is M ṡ + (C + D + K) s = 0. Since Ṁ − 2C is skew for the Christoffel C,
    V = ½ sᵀM s has V̇ = −sᵀ(K + D)s, and e follows s to zero. There is no integral action.
    """

    def __init__(self, tuning: Tuning) -> None:
        super().__init__(tuning)
        # Λ and k are the two poles of computed torque's loop, which must be real: ζ ≥ 1.
        half = np.maximum(tuning.kd / 2, tuning.omega)
        k = half + np.sqrt(np.maximum(half**2 - tuning.kp, 0.0))
        self.slope: Array = tuning.kp / k  # Λ
        self._root_k = np.sqrt(k)  # on both sides of M, so that K stays positive definite
        self._viscous = scales.viscous_friction(tuning) * self.slope

    def torque(self, cycle: Cycle) -> Array:
        needed, feedback = self.terms(cycle, self.sliding(cycle))
        return needed + feedback

    def sliding(self, cycle: Cycle) -> Array:
        """s = ė + Λe."""
        return cycle.e_dot + self.slope * cycle.e

    def terms(self, cycle: Cycle, s: Array, learnt: Array | None = None) -> tuple[Array, Array]:
        """The model's torque, with any that was `learnt` of the links, and K s."""
        tuning, q, v = self.tuning, cycle.q, cycle.v
        dynamics = tuning.dynamics
        needed = dynamics.inverse_dynamics(q, v, cycle.a_d + self.slope * cycle.e_dot)
        needed += dynamics.coriolis_matrix(q, v).dot(s)  # C v + C s = C v_r
        if learnt is not None:
            needed += learnt
        needed += tuning.friction(cycle.v_d, needed) + self._viscous.dot(cycle.e)
        feedback = self._root_k * dynamics.mass_matrix(q).dot(self._root_k * s)
        if tuning.has_floor:
            feedback += tuning.extra_inertia * (self._root_k**2 * s + self.slope * cycle.e_dot)
        return needed, feedback

"""Passivity-based tracking (Slotine and Li, 1987): it uses the skew symmetry of Ṁ − 2C."""

from typing import Any

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.kernel import scales
from lagrange_control.kernel.laws.integral import Integral
from lagrange_control.kernel.laws.law import Law
from lagrange_control.kernel.monitor import Cycle
from lagrange_control.kernel.signals import Scalar, clamp
from lagrange_control.kernel.tuning import Tuning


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
        self._viscous = tuning.drives.damping_matrix * self.slope

    def torque(self, cycle: Cycle) -> Array:
        needed, feedback = self.terms(cycle, self.sliding(cycle))
        return needed + feedback

    def sliding(self, cycle: Cycle) -> Array:
        """s = ė + Λe."""
        return cycle.e_dot + self.slope * cycle.e

    def terms(self, cycle: Cycle, s: Array, learnt: Any = 0.0) -> tuple[Array, Array]:
        """The model's torque, with any that was `learnt` of the links, and K s."""
        tuning, q, v = self.tuning, cycle.q, cycle.v
        dynamics = tuning.dynamics
        needed = dynamics.inverse_dynamics(q, v, cycle.a_d + self.slope * cycle.e_dot)
        needed = needed + dynamics.coriolis_matrix(q, v).dot(s) + learnt  # C v + C s = C v_r
        needed = needed + tuning.friction(cycle.v_d, needed) + self._viscous.dot(cycle.e)
        feedback = self._root_k * tuning.inertia(q).dot(self._root_k * s)
        return needed, feedback + tuning.extra_inertia * self.slope * cycle.e_dot


class Robust(Passivity):
    """τ = passivity's τ + u, with u = B s + z cut to ±ρ, and ż = k₀(u − z).

    It assumes that the model's torque τ_m is wrong by at most ρ = α|τ_m| + β at each joint. The
    closed loop is M ṡ + (C + D + K) s = error − u. Outside the boundary layer, uᵢ = ρᵢ sign(sᵢ)
    outweighs the error, so ½ sᵀM s falls. Inside, u is proportional and integral action, which
    does not chatter and cannot wind up (the conditional integrator of Seshagiri and Khalil, 2005).
    """

    bound: Array  # ρ

    def __init__(self, tuning: Tuning) -> None:
        super().__init__(tuning)
        settings, omega = tuning.settings, tuning.omega
        self._alpha = float(settings.robust_relative_error)
        self._beta = settings.robust_torque_error.resolve(tuning.names, scales.strength(tuning) / 4)
        # The layer is as thin as the lag allows, given the damping that passivity has used.
        # Only the lightest mode at the worst pose gets all of this, so it may ring a little.
        spare = np.clip(1.2 * scales.fastest_damping(tuning) - tuning.kd, omega / 2, 8 * omega)
        spare /= settings.robust_layer
        self._gain = spare * scales.safe_inertia(scales.sampled_inertias(tuning)[1], rounds=2)  # B
        self._k0 = np.clip(spare / 3, omega / 4, 2 * omega)
        damping = self._gain + tuning.heaviest_inertia * self._root_k**2
        p, i = damping * self.slope + self._k0 * self._gain, self._k0 * self._gain * self.slope
        self.z, self.bound = Integral(tuning, p, i, damping), np.zeros(len(omega))

    def torque(self, cycle: Cycle) -> Array:
        needed, feedback = self.terms(cycle, self.sliding(cycle))
        self.bound = self._alpha * abs(needed) + self._beta
        return needed + feedback + self._u(cycle)

    def _u(self, cycle: Cycle) -> Array:
        u: Array = clamp(self._gain * self.sliding(cycle) + self.z.value, self.bound)
        return u

    def learn(self, cycle: Cycle, saturated: Scalar) -> None:
        self.z.add(self._k0 * cycle.dt * (self._u(cycle) - self.z.value), cycle, saturated)

    def reset(self, cycle: Cycle) -> None:
        self.z.value = 0 * cycle.q

    def inherit(self, previous: "Robust") -> None:
        # After a new payload, z may hold the weight that the model now carries too.
        self.z.value = self.z.value * (self.tuning.model is previous.tuning.model)

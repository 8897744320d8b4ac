"""Robust tracking: passivity, and a bounded torque that outweighs the model's error."""

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.control.laws import scales
from lagrange_control.control.laws.integral import Integral
from lagrange_control.control.laws.law import Cycle
from lagrange_control.control.laws.passivity import Passivity
from lagrange_control.control.tuning import Tuning


class Robust(Passivity):
    """τ = passivity's τ + u, with u = B s + z cut to ±ρ, and ż = k₀(u − z).

    It assumes that the model's torque τ_m is wrong by at most ρ = α|τ_m| + β at each joint. The
    closed loop is M ṡ + (C + D + K) s = error − u. Outside the boundary layer, uᵢ = ρᵢ sign(sᵢ)
    outweighs the error, so ½ sᵀM s falls. Inside, u is proportional and integral action, which
    does not chatter and cannot wind up (the conditional integrator of Seshagiri and Khalil, 2005).
    """

    def __init__(self, tuning: Tuning) -> None:
        super().__init__(tuning)
        settings, omega = tuning.settings, tuning.omega
        self._alpha = settings.robust_relative_error
        self._beta = settings.robust_torque_error.resolve(tuning.names, scales.strength(tuning) / 4)
        # The layer is as thin as the lag allows, given the damping that passivity has used.
        # Only the lightest mode at the worst pose gets all of this, so it may ring a little.
        spare = np.clip(1.2 * scales.fastest_damping(tuning) - tuning.kd, omega / 2, 8 * omega)
        spare /= settings.robust_layer
        self._gain = spare * scales.safe_inertia(scales.sampled_inertias(tuning)[1], rounds=2)  # B
        self._k0 = np.clip(spare / 3, omega / 4, 2 * omega)
        damping = self._gain + tuning.heaviest_inertia * self._root_k**2
        p, i = damping * self.slope + self._k0 * self._gain, self._k0 * self._gain * self.slope
        self._u, self._z = np.zeros(len(tuning.names)), Integral(tuning, p, i, damping)

    def torque(self, cycle: Cycle) -> Array:
        s = self.sliding(cycle)
        needed, feedback = self.terms(cycle, s)
        bound = self._alpha * abs(needed) + self._beta
        self._u = scales.clamp(self._gain * s + self._z.value, bound)
        return needed + feedback + self._u

    def learn(self, cycle: Cycle, saturated: bool) -> None:
        self._z.add(self._k0 * cycle.dt * (self._u - self._z.value), cycle, saturated)

    def reset(self, cycle: Cycle) -> None:
        self._u = self._z.value = np.zeros_like(cycle.q)

    def inherit(self, previous: "Robust") -> None:
        # After a new payload, z may hold the weight that the model now carries too.
        self._z.inherit(previous._z, self.tuning.model is previous.tuning.model)
        self._u = self._z.value

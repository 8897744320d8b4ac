"""Adaptive tracking (Slotine and Li, 1987): passivity, with parameters that it learns."""

import math

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.control.laws import scales
from lagrange_control.control.laws.delay_line import DelayLine
from lagrange_control.control.laws.friction_estimate import FrictionEstimate
from lagrange_control.control.laws.inertia_estimate import InertiaEstimate
from lagrange_control.control.laws.law import Cycle
from lagrange_control.control.laws.passivity import Passivity
from lagrange_control.control.laws.rotor_estimate import RotorEstimate
from lagrange_control.control.tuning import Tuning

_ROOT_8 = math.sqrt(8)


class Adaptive(Passivity):
    """τ = passivity's τ + Y (θ̂ − θ_model), with dθ̂/dt = Γ Yᵀ s and Y θ = M a_r + C v_r + g.

    The closed loop is M ṡ + (C + D + K) s = Y θ̃, with θ̃ = θ − θ̂. So V = ½ sᵀM s + ½ θ̃ᵀΓ⁻¹θ̃ has
    V̇ = −sᵀ(K + D)s, and the error vanishes. It assumes that all of the model's error lies in
    constant parameters that it estimates. θ̂ reaches θ only on a motion that reveals θ.
    """

    def __init__(self, tuning: Tuning) -> None:
        super().__init__(tuning)
        # Adaptation acts like a spring on ∫s. `speed` is its ω², which the loop's lag limits.
        omega = float(tuning.omega.min())
        spare = min(max(0.5 / scales.lag(tuning) - omega, omega / 4), 3 * omega)
        speed = tuning.settings.adaptation_gain * omega * spare
        self.inertia = InertiaEstimate(tuning, speed)
        self.friction = FrictionEstimate(tuning, speed) if tuning.settings.adapt_friction else None
        self.rotors = RotorEstimate(tuning, speed) if tuning.settings.adapt_armature else None
        self._is_learning = speed > 0
        self._rest = np.zeros(len(tuning.names))
        self._regressor = self.inertia.columns(tuning.dynamics.regressor(*[self._rest] * 3))
        self._delay_line = DelayLine(scales.delay(tuning) * tuning.rate)
        self._acting: Array | None = None
        self._s = self._s_before = self._a_r = self._rest

    def torque(self, cycle: Cycle) -> Array:
        q, regressor = cycle.q, self.tuning.dynamics.regressor
        self._s = s = self.sliding(cycle)
        # C(v) v_r = c(v + s/2) − c(s/2), where c(x) = C(x) x: two ordinary regressors give it.
        self._a_r = a_r = cycle.a_d + self.slope * cycle.e_dot
        half = regressor(q, (2 * cycle.v + s) / _ROOT_8, a_r / 2)
        self._regressor = self.inertia.columns(2 * half - regressor(q, s / 2, self._rest))
        needed, feedback = self.terms(cycle, s, self.inertia.torque(self._regressor))
        tau = needed + feedback
        if self.rotors is not None:
            tau += self.rotors.torque(a_r, self._root_k**2 * s)
        return tau if self.friction is None else tau + self.friction.torque(cycle.v_d)

    def learn(self, cycle: Cycle, saturated: bool) -> None:
        # s is paired with the Y whose torque caused it. The newest Y holds the same noise as s,
        # and their product would raise the inertia until the loop rang.
        columns = np.concatenate((self._regressor, self._a_r[:, None]), axis=1)
        acted, self._acting = self._acting, self._delay_line.push(columns)
        impulse = (self._s + self._s_before) * (cycle.dt / 2)
        self._s_before = self._s
        if saturated or acted is None or not self._is_learning:
            return
        self.inertia.learn(acted[:, :-1], impulse, cycle.q)
        if self.rotors is not None:
            self.rotors.learn(acted[:, -1], impulse, cycle.dt)
        if self.friction is not None:
            self.friction.learn(impulse)

    def reset(self, cycle: Cycle) -> None:
        """Keep the estimates, since the payload has not changed."""
        self._delay_line.clear()
        self._acting = None

    def inherit(self, previous: "Adaptive") -> None:
        self.inertia.inherit(previous.inertia)
        if self._regressor.shape == previous._regressor.shape:
            self._delay_line.inherit(previous._delay_line)
            self._acting, self._s_before = previous._acting, previous._s_before
        if self.friction is not None and previous.friction is not None:
            self.friction.inherit(previous.friction)
        if self.rotors is not None and previous.rotors is not None:
            self.rotors.inherit(previous.rotors)

    def estimates(self) -> dict[str, float]:
        parts = (self.inertia, self.friction, self.rotors)
        return {name: x for part in parts if part is not None for name, x in part.named().items()}

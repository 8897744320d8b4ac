"""Adaptive tracking (Slotine and Li, 1987): passivity, with parameters that it learns."""

import math

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.kernel import scales
from lagrange_control.kernel.laws.inertia_estimate import (
    TYPICAL_ACCELERATION,
    TYPICAL_SPEED,
    InertiaEstimate,
)
from lagrange_control.kernel.laws.passivity import Passivity
from lagrange_control.kernel.monitor import Cycle
from lagrange_control.kernel.signals import Scalar, clamp, low_pass
from lagrange_control.kernel.tuning import Tuning
from lagrange_control.tracing.trace import Part, branch

_ROOT_8 = math.sqrt(8)
_SLIDING = 0.01  # rad/s: Coulomb friction has its full size well above this
_SHARE = 0.15  # of the learning speed, for each kind of friction and for the rotors
_MOST_FRICTION = 0.25  # of the effort limit
_FASTEST_ROTOR = 0.5  # of ω: the most by which the estimate's logarithm changes in a second


class Adaptive(Passivity):
    """τ = passivity's τ + Y (θ̂ − θ_model), with dθ̂/dt = Γ Yᵀ s and Y θ = M a_r + C v_r + g.

    The closed loop is M ṡ + (C + D + K) s = Y θ̃, with θ̃ = θ − θ̂. So V = ½ sᵀM s + ½ θ̃ᵀΓ⁻¹θ̃ has
    V̇ = −sᵀ(K + D)s, and the error vanishes. It assumes that all of the model's error lies in
    constant parameters that it estimates. θ̂ reaches θ only on a motion that reveals θ.
    """

    columns: Array  # of Y, and then a_r
    on_the_way: Array  # the same, a cycle ago
    acted: Array  # and when the torque was made that has just acted
    has_acted: Scalar
    s_before: Array

    def __init__(self, tuning: Tuning) -> None:
        super().__init__(tuning)
        # Adaptation acts like a spring on ∫s. `speed` is its ω², which the loop's lag limits.
        settings, omega = tuning.settings, float(tuning.omega.min())
        spare = min(max(0.5 / scales.lag(tuning) - omega, omega / 4), 3 * omega)
        speed = settings.adaptation_gain * omega * spare
        self.inertia = InertiaEstimate(tuning, speed)
        self.friction = FrictionEstimate(tuning, speed) if settings.adapt_friction else None
        self.rotors = RotorEstimate(tuning, speed) if settings.adapt_armature else None
        self._delay = float(scales.delay(tuning) * tuning.rate)  # in cycles
        shape = len(tuning.names), self.inertia.width + 1
        self.columns, self.on_the_way, self.acted = np.zeros((3, *shape))
        self.has_acted, self.s_before = np.False_, np.zeros(len(tuning.names))

    def torque(self, cycle: Cycle) -> Array:
        q, regressor = cycle.q, self.tuning.dynamics.regressor
        s, a_r = self.sliding(cycle), cycle.a_d + self.slope * cycle.e_dot
        # C(v) v_r = c(v + s/2) − c(s/2), where c(x) = C(x) x: two ordinary regressors give it.
        half = self.inertia.columns(regressor(q, (2 * cycle.v + s) / _ROOT_8, a_r / 2))
        Y = 2 * half - self.inertia.columns(regressor(q, s / 2, 0 * s))
        self.columns = np.concatenate([Y, a_r[:, None]], axis=1)
        needed, feedback = self.terms(cycle, s, self.inertia.torque(Y))
        tau = needed + feedback
        if self.rotors is not None:
            tau = tau + self.rotors.torque(a_r, self._root_k**2 * s)
        return tau if self.friction is None else tau + self.friction.torque(cycle.v_d)

    def learn(self, cycle: Cycle, saturated: Scalar) -> None:
        # s is paired with the Y whose torque caused it. The newest Y holds the same noise as s,
        # and their product would raise the inertia until the loop rang.
        s, acted = self.sliding(cycle), self.acted
        impulse = (s + self.s_before) * (cycle.dt / 2)
        branch(self.has_acted & ~saturated, lambda: self._adapt(cycle, acted, impulse))
        older = np.where(self.has_acted, self.on_the_way, self.columns)
        late = self.columns + np.minimum(self._delay, 1.0) * (older - self.columns)
        last = np.where(self.has_acted, acted, late)
        self.acted = low_pass(last, late, 1.0, np.maximum(self._delay - 1, 0.0))
        self.on_the_way, self.has_acted, self.s_before = self.columns, np.True_, s

    def _adapt(self, cycle: Cycle, acted: Array, impulse: Array) -> None:
        self.inertia.learn(acted[:, :-1], impulse, cycle.q)
        if self.rotors is not None:
            self.rotors.learn(acted[:, -1], impulse, cycle.dt)
        if self.friction is not None:
            self.friction.learn(cycle.v_d, impulse)

    def reset(self, cycle: Cycle) -> None:
        """Keep the estimates, since the payload has not changed."""
        self.has_acted = np.False_

    def inherit(self, previous: "Adaptive") -> None:
        self.inertia.inherit(previous.inertia)

    def estimates(self) -> dict[str, float]:
        parts = (self.inertia, self.friction, self.rotors)
        return {name: x for part in parts if part is not None for name, x in part.named().items()}


class FrictionEstimate(Part):
    """Coulomb and viscous friction beyond the model's. Neither total can become negative.

    Both act on the reference's velocity, so a wrong estimate cannot make the loop unstable.
    """

    extra: Array

    def __init__(self, tuning: Tuning, speed: float) -> None:
        self._names, self._radian = tuning.names, tuning.radian
        viscous = tuning.drives.damping_matrix.diagonal()
        self._model = np.array([tuning.drives.coulomb_level(), viscous])
        per_speed = np.array([np.ones_like(self._radian), 1 / (TYPICAL_SPEED * self._radian)])
        self.gain = _SHARE * speed * tuning.lightest_inertia * per_speed**2
        self._most = _MOST_FRICTION * scales.strength(tuning) * per_speed
        self.extra = np.zeros_like(self._model)

    def _regressor(self, v_d: Array) -> Array:
        return np.stack([np.tanh(v_d / (_SLIDING * self._radian)), v_d])

    def torque(self, v_d: Array) -> Array:
        """The friction at the reference's velocity that the model lacks."""
        lacking: Array = (self._regressor(v_d) * self.extra).sum(axis=0)
        return lacking

    def learn(self, v_d: Array, impulse: Array) -> None:
        """Update with s dt."""
        # Past twice the typical speed, the viscous part would learn faster than the lag allows.
        normalizer = np.maximum((v_d / (TYPICAL_SPEED * self._radian)) ** 2 / 4, 1.0)
        moved = self.extra + self.gain * self._regressor(v_d) * (impulse / normalizer)
        self.extra = np.clip(moved, -self._model, self._most)

    def named(self) -> dict[str, float]:
        """The totals, as <joint>/friction and <joint>/damping."""
        totals = (self._model + self.extra).tolist()
        return {
            f"{name}/{kind}": value
            for kind, row in zip(("friction", "damping"), totals, strict=True)
            for name, value in zip(self._names, row, strict=True)
        }


class RotorEstimate(Part):
    """Rotor inertia beyond the model's, with dĴ/dt = γ (M + Ĵ) a_r s. The total stays positive.

    A wrist may be a thousand times heavier than its model, so the step is in proportion to what is
    known of it, and feedback grows with the estimate.
    """

    extra: Array

    def __init__(self, tuning: Tuning, speed: float) -> None:
        self._names, self._model = tuning.names, tuning.model.robot.values("armature")
        self._typical = TYPICAL_ACCELERATION * tuning.radian
        self._gain, self._fastest = _SHARE * speed / self._typical**2, _FASTEST_ROTOR * tuning.omega
        self._lightest = tuning.envelope.lightest_inertia
        self._most = np.maximum(scales.heaviest_rotor(tuning) - self._model, 0.0)
        self.extra = np.zeros(len(self._names))

    def torque(self, a_r: Array, pull: Array) -> Array:
        """Ĵ a_r, and the feedback k s on the inertia that was added."""
        return self.extra * a_r + np.maximum(self.extra, 0.0) * pull

    def learn(self, a_r: Array, impulse: Array, dt: Scalar) -> None:
        """Update with s dt, and the a_r whose torque caused it."""
        normalizer = np.maximum((a_r / self._typical) ** 2, 1.0)
        growth = clamp(self._gain * a_r * impulse / normalizer, self._fastest * dt)
        moved = self.extra + (self._lightest + self.extra) * growth
        self.extra = np.clip(moved, -self._model, self._most)

    def named(self) -> dict[str, float]:
        """The totals, as <joint>/armature."""
        totals = (self._model + self.extra).tolist()
        return {f"{name}/armature": x for name, x in zip(self._names, totals, strict=True)}

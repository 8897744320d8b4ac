"""Computed torque: cancel the dynamics, and put a linear system in their place."""

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.kernel.laws.integral import Integral
from lagrange_control.kernel.laws.law import Law
from lagrange_control.kernel.monitor import Cycle
from lagrange_control.kernel.signals import TINY, Mask, Scalar, clamp, low_pass
from lagrange_control.kernel.tuning import Tuning
from lagrange_control.tracing.trace import branch

_BREAKAWAY_SPEED = 0.02  # rad/s, over which an arm's own friction compensation sets in
_RELAXING = 0.2  # s, in which the friction's feedforward fades at rest
_STICTION, _WIDEST_BAND = 0.2, 0.005  # static friction beyond the sliding one, as a share, and rad


class ComputedTorque(Law):
    """τ = M(q)(a_d + Kd ė + Kp e + Ki ∫e) + C(q, v) v + g(q) + friction(v_d).

    With an exact model, each joint's error obeys ë + Kd ė + Kp e + Ki ∫e = 0, whatever the pose.
    Stiffness is M Kp, so a joint that the model thinks light is soft: see `min_stiffness`.
    Friction comes from the reference, since a measured velocity is noise near zero.
    """

    is_given_load = True
    lagged: Array  # a_d through a low-pass
    heading: Array  # the share of Coulomb friction that is fed forward, from −1 to 1
    wound: Array  # what the integral has gained since the reference came to rest

    def __init__(self, tuning: Tuning) -> None:
        super().__init__(tuning)
        settings = tuning.settings
        gains = (tuning.lightest_inertia * gain for gain in (tuning.kp, tuning.ki, tuning.kd))
        self.integral = Integral(tuning, *gains)  # Ki ∫e, so that a new Ki makes no step
        self._lead, self._lag = float(settings.feedforward_lead), float(settings.velocity_lag)
        # The arm's own gravity compensation has no delay.
        self._gravity_lead = 0.0 if settings.arm_adds_gravity else self._lead
        self._breakaway = settings.breakaway_friction.resolve(tuning.names)
        self._presliding = settings.presliding.resolve(tuning.names)
        self._sticking = tuning.drives.coulomb_level() * bool(settings.tuned_inertia)  # measured
        jump = _STICTION * self._sticking / (tuning.kp * tuning.heaviest_inertia)
        self._band = np.minimum(jump, _WIDEST_BAND * tuning.radian)
        self.lagged, self.heading, self.wound = np.zeros((3, len(tuning.names)))

    def torque(self, cycle: Cycle) -> Array:
        tuning = self.tuning
        e_dot = cycle.e_dot - self._lag * cycle.a_d  # a late velocity is no error
        feedback = tuning.kd * e_dot + tuning.kp * cycle.e + self.integral.value
        q, v, v_d, a_d = self._predicted(cycle)
        # M a + C v + g is one Newton–Euler pass, with no need to form M or C.
        tau = tuning.dynamics.inverse_dynamics(q, v, a_d + feedback)
        tau = tau + tuning.extra_inertia * feedback
        total: Array = tau + self._friction(v, v_d, tau, cycle.dt)
        return total

    def _friction(self, v: Array, v_d: Array, load: Array, dt: Scalar) -> Array:
        """Dahl's model, along the reference. A step would kick a joint that is still elastic."""
        friction, radian = self.tuning.friction, self.tuning.radian
        sign = friction.direction(v_d)
        travel = np.where(v_d == 0, self._presliding / _RELAXING, abs(v_d)) * dt
        self.heading = low_pass(self.heading, sign, travel, self._presliding)
        is_slow = 1 - np.tanh(np.maximum(sign * v, 0.0) / radian / _BREAKAWAY_SPEED)
        torque = friction(v_d, load) + friction.level(load) * (self.heading - sign)
        total: Array = torque + self._breakaway * self.heading * is_slow
        return total

    def _predicted(self, cycle: Cycle) -> tuple[Array, Array, Array, Array]:
        """q, v, v_d and a_d as they will be when this torque acts."""
        lead, gained = self._lead, self._lead * cycle.a_d
        # Extrapolate a_d from its low-pass, which lags by the lead. A derivative would spike.
        a_d = cycle.a_d + (cycle.a_d - self.lagged) * (lead / (lead + cycle.dt + TINY))
        return cycle.q + self._gravity_lead * cycle.v_d, cycle.v + gained, cycle.v_d + gained, a_d

    def learn(self, cycle: Cycle, saturated: Scalar) -> None:
        self.lagged = low_pass(self.lagged, cycle.a_d, cycle.dt, self._lead)
        # An integral makes a joint that sticks hunt: it winds up until the joint jumps too far.
        # So at rest a small error is left alone, and a joint that passes its target is unwound.
        error, rests, before = cycle.q_d - cycle.q, cycle.v_d == 0, self.integral.value
        is_near = rests & (abs(error) < self._band)
        self.integral.add(self.tuning.ki * cycle.dt * cycle.e * ~is_near, cycle, saturated)
        self.wound = (self.wound + self.integral.value - before) * rests
        has_passed = self.wound * error * self._sticking < 0
        branch(has_passed.any(), lambda: self._unwind(has_passed, cycle.q))

    def _unwind(self, joints: Mask, q: Array) -> None:
        """By no more than friction, since the rest may hold a load."""
        most = self._sticking / self.tuning.inertia(q).diagonal()
        self.integral.value = self.integral.value - clamp(self.wound, most) * joints
        self.wound = self.wound * ~joints

    def reset(self, cycle: Cycle) -> None:
        self.integral.value = self.heading = self.wound = 0 * cycle.q
        self.lagged = cycle.a_d

    def inherit(self, previous: "ComputedTorque") -> None:
        # After a new payload, the integral may hold the weight that the model now carries too.
        is_same_model = self.tuning.model is previous.tuning.model
        self.integral.value = self.integral.value * (self.tuning.ki > 0) * is_same_model
        self.wound = 0 * self.wound

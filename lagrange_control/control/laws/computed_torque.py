"""Computed torque: cancel the dynamics, and put a linear system in their place."""

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.control.laws.integral import Integral
from lagrange_control.control.laws.law import Cycle, Law
from lagrange_control.control.tuning import Tuning


class ComputedTorque(Law):
    """τ = M(q)(a_d + Kd ė + Kp e + Ki ∫e) + C(q, v) v + g(q) + friction(v_d).

    With an exact model, each joint's error obeys ë + Kd ė + Kp e + Ki ∫e = 0, whatever the pose.
    Stiffness is M Kp, so a joint that the model thinks light is soft: see `min_stiffness`.
    Friction comes from the reference, since a measured velocity is noise near zero.
    """

    def __init__(self, tuning: Tuning) -> None:
        super().__init__(tuning)
        gains = (tuning.lightest_inertia * gain for gain in (tuning.kp, tuning.ki, tuning.kd))
        self.integral = Integral(tuning, *gains)  # Ki ∫e, so that a new Ki makes no step
        self._lead, self._lagged = (tuning.settings.feedforward_lead, np.zeros(len(tuning.names)))

    def torque(self, cycle: Cycle) -> Array:
        tuning = self.tuning
        e_dot = cycle.e_dot
        if lag := tuning.settings.velocity_lag:  # a late velocity is no error
            e_dot = e_dot - lag * cycle.a_d
        feedback = tuning.kd * e_dot + tuning.kp * cycle.e + self.integral.value
        if self._lead:
            cycle = self._predicted(cycle)
        # M a + C v + g is one Newton–Euler pass, with no need to form M or C.
        tau = tuning.dynamics.inverse_dynamics(cycle.q, cycle.v, cycle.a_d + feedback)
        if tuning.has_floor:
            tau += tuning.extra_inertia * feedback
        return tau + tuning.friction(cycle.v_d, tau)

    def _predicted(self, cycle: Cycle) -> Cycle:
        """The state and the reference as they will be when this torque acts."""
        t, dt, q, v, q_d, v_d, a_d, e, e_dot = cycle
        if (
            not self.tuning.settings.arm_adds_gravity
        ):  # the arm's own gravity compensation has no delay
            q = q + self._lead * v_d
        # Extrapolate a_d from its low-pass, which lags by the lead. A derivative would spike.
        gained, a_d = (
            self._lead * a_d,
            a_d + (a_d - self._lagged) * (self._lead / (self._lead + dt)),
        )
        return Cycle(t, dt, q, v + gained, q_d, v_d + gained, a_d, e, e_dot)

    def learn(self, cycle: Cycle, saturated: bool) -> None:
        if self._lead:
            share = cycle.dt / (self._lead + cycle.dt)
            self._lagged = self._lagged + (cycle.a_d - self._lagged) * share
        self.integral.add(self.tuning.ki * cycle.dt * cycle.e, cycle, saturated)

    def reset(self, cycle: Cycle) -> None:
        self.integral.value, self._lagged = 0 * cycle.q, cycle.a_d

    def inherit(self, previous: "ComputedTorque") -> None:
        self._lagged = previous._lagged
        # After a new payload, the integral may hold the weight that the model now carries too.
        is_same_model = self.tuning.model is previous.tuning.model
        self.integral.inherit(previous.integral, (self.tuning.ki > 0) & is_same_model)

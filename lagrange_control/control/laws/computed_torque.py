"""Computed torque: cancel the dynamics, and put a linear system in their place."""

import numpy as np

from lagrange_control.arrays import Array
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
        self.integral = np.zeros(len(tuning.names))  # Ki ∫e, so that a new Ki makes no step

    def torque(self, cycle: Cycle) -> Array:
        tuning = self.tuning
        feedback = tuning.kd * cycle.e_dot + tuning.kp * cycle.e + self.integral
        # M a + C v + g is one Newton–Euler pass, with no need to form M or C.
        tau = tuning.dynamics.inverse_dynamics(cycle.q, cycle.v, cycle.a_d + feedback)
        if tuning.has_floor:
            tau += tuning.extra_inertia * feedback
        return tau + tuning.friction(cycle.v_d)

    def learn(self, cycle: Cycle, saturated: bool) -> None:
        step = self.tuning.ki * cycle.e * cycle.dt
        if saturated:  # anti-windup: the integral may shrink, but not grow
            step *= step * self.integral < 0
        self.integral += step

    def reset(self, cycle: Cycle) -> None:
        self.integral[:] = 0.0

    def inherit(self, previous: "ComputedTorque") -> None:
        # After a new payload, the integral may hold the weight that the model now carries too.
        if self.tuning.model is previous.tuning.model:
            self.integral = previous.integral * (self.tuning.ki > 0)

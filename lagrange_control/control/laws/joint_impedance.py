"""Joint impedance: a spring and a damper between each joint and its reference."""

import numpy as np
from scipy.linalg.lapack import dposv

from lagrange_control.arrays import Array, within
from lagrange_control.control.laws import scales
from lagrange_control.control.laws.law import Cycle, Law
from lagrange_control.control.laws.pose_cache import PoseCache
from lagrange_control.control.laws.spring import Spring
from lagrange_control.control.tuning import Tuning

_MAX_ERROR = 0.5  # rad


class JointImpedance(Law):
    """τ = M a_d + C(q, v) v_d + g + friction(v_d) + K e + D ė, with K in N·m/rad.

    With an exact model the closed loop is M ë + (C + D) ė + K e = −τ_external, which is passive:
    a steady torque deflects a joint by τ/K. The arm keeps its own inertia, so it needs no sensor.
    """

    is_stiff = False

    def __init__(self, tuning: Tuning) -> None:
        super().__init__(tuning)
        settings, names, envelope = tuning.settings, tuning.names, tuning.envelope
        default = np.minimum(
            scales.strength(tuning) / envelope.radian, 4 * tuning.kp * envelope.lightest_inertia
        )
        default = np.maximum(default, settings.min_stiffness.resolve(names))
        self._stiffness = settings.joint_stiffness.resolve(names, default)
        self._zeta = settings.damping_ratio.resolve(names)
        damping = settings.joint_damping.resolve(names, np.nan)
        self._spring = Spring(tuning, self._stiffness, damping, self._zeta)
        self._return_speed = envelope.velocity / 2
        self._is_returning: np.ndarray | None = None
        if settings.joint_stiffness:
            mobilities = np.asarray(np.linalg.inv(scales.sampled_inertias(tuning)[1]), np.float64)
            self._spring.warn_if_softened(mobilities, "joint_stiffness")
        self._max_error = settings.joint_max_error.resolve(names, _MAX_ERROR * envelope.radian)
        self._extra_inertia, self._identity = np.diag(tuning.extra_inertia), np.eye(len(names))
        self._matrices = PoseCache(self._matrices_at, envelope.radian)

    def torque(self, cycle: Cycle) -> Array:
        dynamics, q, v = self.tuning.dynamics, cycle.q, cycle.v
        tau = dynamics.inverse_dynamics(q, v, cycle.a_d)
        tau += dynamics.coriolis_matrix(q, v).dot(cycle.e_dot)  # C v + C ė = C v_d
        mobility, stiffness, damping = self._matrices(q)
        error = scales.clamp(cycle.e, self._max_error)
        if self._is_returning is not None or not within(cycle.e_dot, self._return_speed):
            error = self._slowed(error, cycle, mobility)
        tau += stiffness.dot(error) + damping.dot(cycle.e_dot)
        return tau + self.tuning.friction(cycle.v_d, tau)

    def _matrices_at(self, q: Array) -> tuple[Array, Array, Array]:
        """M⁻¹, K and D."""
        inertia = self.tuning.dynamics.mass_matrix(q) + self._extra_inertia
        mobility = dposv(inertia, self._identity)[1]
        return mobility, *self._spring.matrices(mobility)

    def _slowed(self, error: Array, cycle: Cycle, mobility: Array) -> Array:
        """Cap the error of a joint released far away, so that it returns at a safe speed."""
        speed = -cycle.e_dot * np.sign(error) / self._return_speed
        before = False if self._is_returning is None else self._is_returning
        returning = (speed > 1) | (before & (speed > 0.05))
        self._is_returning = returning if returning.any() else None
        omega = np.sqrt(np.maximum(self._stiffness * mobility.diagonal(), 1e-9))
        reach = 2 * self._zeta * self._return_speed / omega
        return np.where(returning, scales.clamp(error, reach), error)

    def inherit(self, previous: "JointImpedance") -> None:
        self._is_returning = previous._is_returning

    def estimates(self) -> dict[str, float]:
        return {"stiffness_share": self._spring.share}

"""Joint impedance: a spring and a damper between each joint and its reference."""

import warnings
from typing import Any

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.errors import LagrangeWarning
from lagrange_control.kernel import scales
from lagrange_control.kernel.laws.law import JointSpring, Law
from lagrange_control.kernel.monitor import Cycle
from lagrange_control.kernel.signals import Mask, Scalar, clamp, nowhere
from lagrange_control.kernel.tuning import Tuning
from lagrange_control.tracing.linear_algebra import solve_positive
from lagrange_control.tracing.trace import Part

_MAX_ERROR = 0.5  # rad
_FREQUENCY_TIMES_LAG = 0.25  # the fastest mode that a late loop still damps well
_SLOWEST = 1e-3  # rad/s: keeps a mode that cannot move from dividing by zero


class Spring(Part):
    """F = K x̃ + D dx̃/dt with a diagonal K, on a body whose inverse inertia is A.

    The eigenvalues of √K A √K are its modes' ω². D gives each mode the damping ratio ζ, except on
    axes whose `damping` is given: the others are NaN. A mode that is too fast for the loop's lag is
    softened to the fastest that is not, so no stiffness, pose or rate makes it unstable.
    """

    share: Scalar  # of its stiffness that the fastest mode has

    def __init__(self, tuning: Tuning, stiffness: Array, damping: Array, zeta: Array) -> None:
        self._root = np.sqrt(stiffness)[:, None]
        self._lag, self._fastest_damping = scales.lag(tuning), scales.fastest_damping(tuning)
        self._fastest = _FREQUENCY_TIMES_LAG / self._lag
        self._root_ratio = np.where(np.isnan(damping), np.sqrt(zeta), 0.0)[:, None]
        self._damping_cap = self._fastest_damping / max(float(zeta.max()), 1e-9)
        self._root_damping = np.sqrt(np.nan_to_num(damping))[:, None]
        self._is_given, self.share = bool(self._root_damping.any()), 1.0

    def force(self, mobility: Array, error: Array, rate: Array) -> Any:
        """F, for this inverse inertia A, this x̃ and this dx̃/dt."""
        squares, modes = np.linalg.eigh(self._root * mobility * self._root.T)
        squares, modes = np.maximum(squares, _SLOWEST**2), self._root * modes
        kept = np.minimum(self._fastest**2 / squares, 1.0)
        self.share = kept.min()
        # A delayed spring acts as negative damping, so it uses the error predicted one lag ahead.
        force = modes.dot(kept * (error + self._lag * rate).dot(modes))
        rates, modes = np.minimum(2 * np.sqrt(squares), self._damping_cap), self._root_ratio * modes
        force = force + modes.dot(rates / squares * rate.dot(modes))
        if self._is_given:
            rates, modes = np.linalg.eigh(self._root_damping * mobility * self._root_damping.T)
            kept = self._fastest_damping / np.maximum(rates, self._fastest_damping)
            modes = self._root_damping * modes
            force = force + modes.dot(kept * rate.dot(modes))
        return force

    def warn_if_softened(self, mobilities: Array, setting: str) -> None:
        """Say so if the stiffness that a user asked for is out of reach at most poses."""
        squares = np.linalg.eigvalsh(self._root * mobilities * self._root.T)[:, -1]
        if (square := float(np.median(squares))) * 0.99 > self._fastest**2:
            warnings.warn(
                f"{setting} is too high for this rate, so the arm's lightest direction gets about "
                f"{100 * self._fastest**2 / square:.2g}% of it. If the model lacks the rotors, set "
                "`armature`.",
                LagrangeWarning,
                stacklevel=2,
            )


class JointImpedance(Law):
    """τ = M a_d + C(q, v) v_d + g + friction(v_d) + K e + D ė, with K in N·m/rad.

    With an exact model the closed loop is M ë + (C + D) ė + K e = −τ_external, which is passive:
    a steady torque deflects a joint by τ/K. The arm keeps its own inertia, so it needs no sensor.
    Motors with a loop of their own supply as much of K and D as they can.
    """

    is_stiff = False
    gain_settings = ("joint_damping",)  # its stiffness is softened with the lag
    is_returning: Mask
    error: Array  # within its caps

    def __init__(self, tuning: Tuning) -> None:
        super().__init__(tuning)
        settings, names, envelope = tuning.settings, tuning.names, tuning.envelope
        default = np.minimum(
            scales.strength(tuning) / envelope.radian, 4 * tuning.kp * envelope.lightest_inertia
        )
        default = np.maximum(default, settings.min_stiffness.resolve(names))
        default = np.maximum(default, tuning.motor_gains[0] / 5)
        self._stiffness = settings.joint_stiffness.resolve(names, default)
        self._zeta = settings.damping_ratio.resolve(names)
        damping = settings.joint_damping.resolve(names, np.nan)
        critical = 2 * self._zeta * np.sqrt(self._stiffness * envelope.heaviest_inertia)
        damping = np.where(np.isnan(damping) & (tuning.motor_gains[0] > 0), critical, damping)
        self._in_motors = np.minimum([self._stiffness, np.nan_to_num(damping)], tuning.motor_gains)
        stiffness, damping = np.array([self._stiffness, damping]) - self._in_motors
        self._spring, self.error = Spring(tuning, stiffness, damping, self._zeta), 0 * stiffness
        self._return_speed = np.minimum(envelope.velocity, 1e6) / 2
        self.is_returning = nowhere(len(names))
        if settings.joint_stiffness:
            mobilities = np.asarray(np.linalg.inv(scales.sampled_inertias(tuning)[1]), np.float64)
            self._spring.warn_if_softened(mobilities, "joint_stiffness")
        self._max_error = settings.joint_max_error.resolve(names, _MAX_ERROR * envelope.radian)

    def torque(self, cycle: Cycle) -> Array:
        tuning, q, v = self.tuning, cycle.q, cycle.v
        tau = tuning.dynamics.inverse_dynamics(q, v, cycle.a_d)
        tau = tau + tuning.dynamics.coriolis_matrix(q, v).dot(cycle.e_dot)  # C v + C ė = C v_d
        mobility = solve_positive(tuning.inertia(q), np.eye(len(q)))
        self.error = error = self._slowed(clamp(cycle.e, self._max_error), cycle, mobility)
        tau = tau + self._spring.force(mobility, error, cycle.e_dot)
        tau = tau + self._in_motors[0] * error + self._in_motors[1] * cycle.e_dot
        total: Array = tau + tuning.friction(cycle.v_d, tau)
        return total

    def spring(self, cycle: Cycle) -> JointSpring:
        return JointSpring(self.error, cycle.e_dot, *self._in_motors)

    def _slowed(self, error: Array, cycle: Cycle, mobility: Array) -> Array:
        """Cap the error of a joint released far away, so that it returns at a safe speed."""
        speed = -cycle.e_dot * np.sign(error) / self._return_speed
        self.is_returning = (speed > 1) | (self.is_returning & (speed > 0.05))
        omega = np.sqrt(np.maximum(self._stiffness * mobility.diagonal(), 1e-9))
        reach = 2 * self._zeta * self._return_speed / omega
        return np.where(self.is_returning, clamp(error, reach), error)

    def estimates(self) -> dict[str, float]:
        return {"stiffness_share": float(self._spring.share)}

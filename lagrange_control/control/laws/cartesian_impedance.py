"""Cartesian impedance: a spring and a damper between the tool and its target."""

import numpy as np
from scipy.linalg.lapack import dposv, dsyev

from lagrange_control.arrays import Array, within
from lagrange_control.control.arm import tool_link
from lagrange_control.control.laws import scales
from lagrange_control.control.laws.law import Cycle, Law
from lagrange_control.control.laws.pose_cache import PoseCache
from lagrange_control.control.laws.poses import limited, pose_error, six
from lagrange_control.control.laws.posture import Posture
from lagrange_control.control.laws.spring import Spring
from lagrange_control.control.tuning import Tuning
from lagrange_control.errors import SettingError

STIFFNESS = (500.0, 30.0)  # N/m and N·m/rad: a firm hand moves it by a few centimetres
_LEVER = np.repeat([1.0, 0.25], 3)  # m: makes rotations comparable with translations
_SINGULAR = 0.1  # of the usual mobility in the tool's heaviest direction
_FASTEST_JOINT = 6.0  # rad/s, where the description gives no limit or an invented one
_H = 1e-6  # s, for the derivative of J v


class CartesianImpedance(Law):
    """τ = C v + g + Jᵀ(K x̃ + D dx̃/dt + Λ(ẍ_d − J̇v)) + N τ_posture, plus friction.

    Λ = (J M⁻¹ Jᵀ)⁻¹ is the tool's inertia, and N = 1 − JᵀΛ J M⁻¹ keeps the posture's torque from
    moving the tool (Khatib, 1987). With an exact model Λ d²x̃/dt² + D dx̃/dt + K x̃ = −F_external.
    Near a singularity Λ fades out in the lost direction, and the null-space posture takes over
    smoothly. The target is the reference's pose.
    """

    is_stiff = False

    def __init__(self, tuning: Tuning) -> None:
        super().__init__(tuning)
        settings = tuning.settings
        self._tool = tool_link(tuning.model.robot, settings)
        zeta = np.full(6, settings.damping_ratio.resolve(tuning.names).mean())
        stiffness = six(settings.cartesian_stiffness or STIFFNESS)
        damping = six(settings.cartesian_damping or (np.nan, np.nan))
        self._spring = Spring(tuning, stiffness, damping, zeta)
        self._max_error = six(settings.cartesian_max_error)
        envelope = tuning.envelope
        self._joint_speed = np.minimum(envelope.velocity, _FASTEST_JOINT * envelope.radian) / 3
        self._drag = min(float(tuning.omega.min()), scales.fastest_damping(tuning) / 2)
        self._extra_inertia = np.diag(tuning.extra_inertia)

        poses, inertias = scales.sampled_inertias(tuning)
        J = tuning.model.jacobian(poses, self._tool)
        rank = np.linalg.matrix_rank(J, tol=1e-3).max()
        if not rank:
            raise SettingError(f"No joint moves {self._tool}. Set another tool_link.")
        # Joints that cannot move the tool, such as a gripper's, are held, and left out of Λ.
        is_off_chain = abs(J).max(axis=(0, 1)) < 1e-9
        self._coupled = (is_off_chain[:, None] == is_off_chain).astype(float)
        self._posture = Posture(tuning, is_off_chain)
        mobilities = J @ np.linalg.solve(inertias * self._coupled, J.transpose(0, 2, 1))
        heaviest = np.linalg.eigvalsh(_LEVER[:, None] * mobilities * _LEVER)[:, -rank]
        self._least_mobility = _SINGULAR * float(np.median(heaviest))
        if settings.cartesian_stiffness:
            self._spring.warn_if_softened(mobilities, "cartesian_stiffness")

        self._none, self._matrices = np.zeros(6), PoseCache(self._matrices_at, envelope.radian)

    def torque(self, cycle: Cycle) -> Array:
        tuning, dynamics, q, v = self.tuning, self.tuning.dynamics, cycle.q, cycle.v
        drift = target_acceleration = self._none
        v_d, a_d, target = cycle.v_d, cycle.a_d, dynamics.pose(cycle.q_d, self._tool)
        velocity_error = v - v_d
        pull = self._posture.acceleration(cycle.q_d - q, -velocity_error)
        if self._posture.moves:
            target_jacobian, target_acceleration = self._motion(cycle.q_d, v_d, a_d)
            jacobian, acceleration = self._motion(q, v, a_d + pull)
            drift = (target_jacobian - jacobian).dot(v_d)
        else:
            # Motion counts from the joint reference's. Near a singularity, matching its tool's
            # twist from a slightly different pose would whip the joints round.
            _, acceleration = self._motion(q, velocity_error, pull)

        # D is huge where the tool cannot move. With any J but its own it would leak from there.
        J, inverse, axes, stiffness, damping = self._matrices(np.array((q, cycle.q_d)))
        error = pose_error(target, dynamics.pose(q, self._tool)).dot(axes)
        wrench = stiffness.dot(scales.clamp(error, self._max_error))
        wrench += damping.dot(drift - J.dot(velocity_error))
        wrench = limited(wrench, tuning.settings.cartesian_max_force)
        # Friction is that of the intended motion: a measured velocity would feed back on itself.
        intended = v_d
        if self._posture.moves:
            intended = v_d + self._posture.velocity - inverse.dot(J.dot(self._posture.velocity))
        pull += inverse.dot(target_acceleration - acceleration)
        # Near a singularity the joints can race while the tool hardly moves, so damp them directly.
        if not within(velocity_error, self._joint_speed):
            excess = max((abs(velocity_error) / self._joint_speed).tolist())
            pull -= self._drag * (1 - 1 / excess) * velocity_error
        tau = dynamics.inverse_dynamics(q, v, a_d + pull) + tuning.extra_inertia * pull
        tau += wrench.dot(J)
        tau += tuning.friction(intended, tau)
        return tau

    def _motion(self, q: Array, v: Array, a: Array) -> tuple[Array, Array]:
        """J, and the tool's acceleration J a + J̇v."""
        jacobian = self.tuning.dynamics.jacobian
        J = jacobian(q, self._tool)
        return J, J.dot(a) + (jacobian(q + _H * v, self._tool) - J).dot(v) / _H

    def _matrices_at(self, positions: Array) -> tuple[Array, ...]:
        """For q and q_d: J, its inverse, the spring's axes, and its K and D.

        K takes an error in the spring's axes. All else is in the root link's.
        """
        (q, q_d), dynamics, axes = positions, self.tuning.dynamics, np.eye(6)
        J = dynamics.jacobian(q, self._tool)
        M = dynamics.mass_matrix(q) * self._coupled + self._extra_inertia
        response = dposv(M, J.T)[1]  # M⁻¹Jᵀ
        mobility = J.dot(response)
        values, modes, _ = dsyev(_LEVER[:, None] * mobility * _LEVER)
        modes = _LEVER[:, None] * modes
        inertia = (modes * (values / np.maximum(values, self._least_mobility) ** 2)).dot(modes.T)
        if self.tuning.settings.cartesian_axes == "tool":
            axes[:3, :3] = axes[3:, 3:] = dynamics.pose(q_d, self._tool)[:3, :3]
        stiffness, damping = self._spring.matrices(axes.T.dot(mobility).dot(axes))
        return J, response.dot(inertia), axes, axes.dot(stiffness), axes.dot(damping).dot(axes.T)

    def learn(self, cycle: Cycle, saturated: bool) -> None:
        self._posture.advance(cycle.q_d, cycle.dt)

    def reset(self, cycle: Cycle) -> None:
        self._posture.reset()

    def inherit(self, previous: "CartesianImpedance") -> None:
        self._posture.inherit(previous._posture)

    def estimates(self) -> dict[str, float]:
        return {"stiffness_share": self._spring.share}

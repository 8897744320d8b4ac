"""Cartesian impedance: a spring and a damper between the tool and its target."""

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.errors import SettingError
from lagrange_control.kernel import scales
from lagrange_control.kernel.laws.force import ForceControl
from lagrange_control.kernel.laws.joint_impedance import Spring
from lagrange_control.kernel.laws.law import Contact, Law
from lagrange_control.kernel.monitor import Cycle
from lagrange_control.kernel.poses import both_halves, limited, pose_error, six
from lagrange_control.kernel.signals import Scalar, clamp
from lagrange_control.kernel.tuning import Tuning
from lagrange_control.tracing.linear_algebra import solve_positive
from lagrange_control.tracing.trace import Part, branch

STIFFNESS = (500.0, 30.0)  # N/m and N·m/rad: a firm hand moves it by a few centimetres
_LEVER = np.repeat([1.0, 0.25], 3)  # m: makes rotations comparable with translations
_SINGULAR = 0.1  # of the usual mobility in the tool's heaviest direction
_FASTEST_JOINT = 6.0  # rad/s, where the description gives no limit or an invented one
_POSTURE_SPEED = 0.5  # rad/s, towards a new posture


class CartesianImpedance(Law):
    """τ = C v + g + Jᵀ(K x̃ + D dx̃/dt + Λ(ẍ_d − J̇v)) + N τ_posture, plus friction.

    Λ = (J M⁻¹ Jᵀ)⁻¹ is the tool's inertia, and N = 1 − JᵀΛ J M⁻¹ keeps the posture's torque from
    moving the tool (Khatib, 1987). With an exact model Λ d²x̃/dt² + D dx̃/dt + K x̃ = −F_external.
    Near a singularity Λ fades out in the lost direction, and the null-space posture takes over
    smoothly. The target is the reference's pose.
    """

    is_stiff = False
    exerts_wrenches = True
    gain_settings = ("cartesian_damping",)  # its stiffness is softened with the lag

    def __init__(self, tuning: Tuning) -> None:
        super().__init__(tuning)
        settings = tuning.settings
        self._tool, self._in_tool_axes = tuning.tool, settings.cartesian_axes == "tool"
        zeta = np.full(6, settings.damping_ratio.resolve(tuning.names).mean())
        stiffness = six(settings.cartesian_stiffness or STIFFNESS)
        damping = six(settings.cartesian_damping or (np.nan, np.nan))
        self._spring = Spring(tuning, stiffness, damping, zeta)
        self._max_error = six(settings.cartesian_max_error)
        envelope = tuning.envelope
        self._joint_speed = np.minimum(envelope.velocity, _FASTEST_JOINT * envelope.radian) / 3
        self._drag = min(float(tuning.omega.min()), scales.fastest_damping(tuning) / 2)
        self._max_force = np.array(settings.cartesian_max_force, dtype=float)
        self.force = ForceControl(tuning, stiffness)
        self.monitors = self.force.monitors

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

    def torque(self, cycle: Cycle) -> Array:
        tuning, dynamics, q, v = self.tuning, self.tuning.dynamics, cycle.q, cycle.v
        target, J = dynamics.pose(cycle.q_d, self._tool), dynamics.jacobian(q, self._tool)
        mobility, inverse = self._mobility(q, J)
        pull = self._posture.acceleration(cycle.q_d - q, cycle.v_d - v)
        lag, drift = branch(
            self._posture.moves,
            lambda: self._against_pose(cycle, J, pull),
            lambda: self._against_joints(cycle, J, pull),
        )
        axes = both_halves(target[:3, :3]) if self._in_tool_axes else np.eye(6)
        error = clamp(pose_error(target, dynamics.pose(q, self._tool)).dot(axes), self._max_error)
        wrench = self._spring.force(axes.T.dot(mobility).dot(axes), error, lag.dot(axes))
        wrench = limited(axes.dot(wrench), self._max_force)
        pull = pull + inverse.dot(drift)
        # Near a singularity the joints can race while the tool hardly moves, so damp them directly.
        excess = np.maximum((abs(cycle.v_d - v) / self._joint_speed).max(), 1.0)
        pull = pull + self._drag * (1 - 1 / excess) * (cycle.v_d - v)
        tau = dynamics.inverse_dynamics(q, v, cycle.a_d + pull) + tuning.extra_inertia * pull
        tau = tau + wrench.dot(J)
        # Friction is that of the intended motion: a measured velocity would feed back on itself.
        shifting = self._posture.velocity - inverse.dot(J.dot(self._posture.velocity))
        total: Array = tau + tuning.friction(cycle.v_d + shifting, tau)
        return total

    def torque_in_contact(self, cycle: Cycle, contact: Contact) -> Array:
        force = self.force
        cycle, push = branch(
            contact.is_pressing, lambda: force.press(cycle, contact), lambda: force.rest(cycle)
        )
        total: Array = self.torque(cycle) + push
        return total

    def _mobility(self, q: Array, J: Array) -> tuple[Array, Array]:
        """Λ⁻¹, and the inverse of J that is consistent with the dynamics: M⁻¹JᵀΛ."""
        response = solve_positive(self.tuning.inertia(q) * self._coupled, J.T)
        mobility = J.dot(response)
        values, modes = np.linalg.eigh(_LEVER[:, None] * mobility * _LEVER)
        modes = _LEVER[:, None] * modes
        inertia = (modes * (values / np.maximum(values, self._least_mobility) ** 2)).dot(modes.T)
        return mobility, response.dot(inertia)

    def _against_joints(self, cycle: Cycle, J: Array, pull: Array) -> tuple[Array, Array]:
        """dx̃/dt, and the tool's acceleration that must be added to that of `pull`.

        Motion counts from the joint reference's. Near a singularity, matching its tool's twist
        from a slightly different pose would whip the joints round.
        """
        lag = cycle.v_d - cycle.v
        bias = self.tuning.dynamics.bias_acceleration(cycle.q, lag, self._tool)
        return J.dot(lag), -J.dot(pull) - bias

    def _against_pose(self, cycle: Cycle, J: Array, pull: Array) -> tuple[Array, Array]:
        """The same in another posture, which shares only its tool's motion with the reference."""
        dynamics, tool = self.tuning.dynamics, self._tool
        J_d = dynamics.jacobian(cycle.q_d, tool)
        wanted = J_d.dot(cycle.a_d) + dynamics.bias_acceleration(cycle.q_d, cycle.v_d, tool)
        given = J.dot(cycle.a_d + pull) + dynamics.bias_acceleration(cycle.q, cycle.v, tool)
        return J_d.dot(cycle.v_d) - J.dot(cycle.v), wanted - given

    def learn(self, cycle: Cycle, saturated: Scalar) -> None:
        self._posture.advance(cycle.q_d, cycle.dt)

    def reset(self, cycle: Cycle) -> None:
        self._posture.shift = self._posture.velocity = 0 * cycle.q

    def estimates(self) -> dict[str, float]:
        return {"stiffness_share": float(self._spring.share)}


class Posture(Part):
    """The secondary task: a critically damped pull to the reference, or to `nullspace_posture`.

    It is firmer by default on joints outside the chain to the tool, such as a gripper's.
    """

    shift: Array  # from the reference
    velocity: Array

    def __init__(self, tuning: Tuning, is_off_chain: np.ndarray) -> None:
        settings, envelope = tuning.settings, tuning.envelope
        wanted = settings.nullspace_posture.resolve(tuning.names, np.nan)
        if (outside := (wanted < envelope.lower) | (wanted > envelope.upper)).any():
            name = tuning.names[int(outside.argmax())]
            raise SettingError(f"nullspace_posture is outside the limits of {name}.")
        self._wanted, self._is_given = np.nan_to_num(wanted), ~np.isnan(wanted)
        self._is_off_chain = is_off_chain
        omega, given = float(tuning.omega.min()), settings.nullspace_frequency
        firm = max(min(omega, scales.fastest_damping(tuning) / 2), omega / 4)
        default = np.where(is_off_chain, firm, omega / 4)
        frequency = default if given is None else np.full_like(default, min(given, omega))
        self._kp, self._kd = frequency**2, 2 * np.maximum(frequency, omega / 4)
        self._rate, self._speed = omega / 10, _POSTURE_SPEED * tuning.radian
        self._strongest = 2 * self._speed * self._kd  # the damping balances it at twice that speed
        self.shift, self.velocity = np.zeros((2, len(tuning.names)))

    @property
    def moves(self) -> Scalar:
        """Whether the arm has, or is to have, another posture than its reference."""
        return (self._is_given | (self.shift != 0)).any()

    def acceleration(self, e: Array, e_dot: Array) -> Array:
        """The pull, for the errors against the reference."""
        pull = self._kp * (e + self.shift)
        excess = np.maximum(abs(pull) / self._strongest, 1.0)
        # Scale the arm's joints together, and a gripper's alone, so that it keeps its grip.
        excess = np.where(self._is_off_chain, excess, (excess * ~self._is_off_chain).max())
        acceleration: Array = pull / excess + self._kd * (e_dot + self.velocity)
        return acceleration

    def advance(self, q_d: Array, dt: Scalar) -> None:
        """Move the shift on, with all joints arriving together."""
        wanted = self._rate * (self._is_given * (self._wanted - q_d) - self.shift)
        wanted = wanted / np.maximum((abs(wanted) / self._speed).max(), 1.0)
        self.velocity = self.velocity + (wanted - self.velocity) * -np.expm1(-4 * self._rate * dt)
        self.shift = self.shift + self.velocity * dt

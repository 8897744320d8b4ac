"""From the torque that a law asks for to the command that is sent."""

import numpy as np

from lagrange_control.arrays import Array, all_finite, within
from lagrange_control.control.arm import scale_of
from lagrange_control.control.laws.law import Cycle
from lagrange_control.control.passive import at_motors
from lagrange_control.control.tuning import Tuning
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import SettingError

_NO_LIMIT = 1e12  # finite, so that one comparison finds infinity and NaN too


class Limits:
    """The bounds on torque, on its rate and on feedback, and what the arm adds itself."""

    def __init__(self, tuning: Tuning, arm_model: Model | None) -> None:
        settings, names = tuning.settings, tuning.names
        self._tuning, self.period = tuning, 1 / tuning.rate
        self.arm_model = arm_model
        actuated = tuning.model.robot.actuated
        self.motors = None if actuated.all() else actuated  # a mask, if any joint is passive
        self.effort = np.minimum(tuning.envelope.effort, _NO_LIMIT) * actuated
        unlimited = [name for name, x in zip(names, self.effort, strict=True) if x == _NO_LIMIT]
        if unlimited and settings.profile != "simulation":
            raise SettingError(
                f"No effort limit is known for {', '.join(unlimited)}, and the profile "
                f"{settings.profile} needs one. Set joint.{unlimited[0]}.effort."
            )
        self.scale = scale_of(settings.command_scale, names)
        self.is_scaled = bool((self.scale != 1).any())
        self._cap = settings.feedback_limit.resolve(names, np.inf)
        self._has_feedback_limit = bool(settings.feedback_limit)
        self.slew = settings.torque_rate_limit.resolve(names, _NO_LIMIT)
        self.is_rate_limited = bool(settings.torque_rate_limit)
        # 3 ω² and 4 ω³ when critically damped. With less, a blow makes a simulated Panda overshoot.
        self._rate_gains = np.array([0.75 * tuning.kd**2, 2 * tuning.kd * tuning.kp])
        self._extra_inertia = np.diag(tuning.extra_inertia)

    def added(self, q: Array) -> Array | float:
        """The torque that the arm adds to a command."""
        if self.arm_model is None:
            return 0.0
        gravity = self.arm_model.unchecked.gravity(q)
        return gravity if self.motors is None else gravity * self.motors

    def without_passive(self, torque: Array, q: Array) -> Array:
        """The torque that accelerates the motors' joints alike, with none at the passive ones."""
        if self.motors is None or not torque[~self.motors].any():
            return torque
        return at_motors(self._tuning.dynamics.mass_matrix(q), ~self.motors, torque)

    def within_reach(self, cycle: Cycle) -> Cycle:
        """The cycle with its errors shrunk, as if ω were γ ω, until the rate limit can keep up.

        Feedback that outruns a limit on torque rate lags, and swings ever wider. Removing an error
        takes torque rates of the order ω² M ė and ω³ M e, and γ keeps those below the limit.
        """
        if not self.is_rate_limited:
            return cycle
        tuning = self._tuning
        inertia = tuning.dynamics.mass_matrix(cycle.q) + self._extra_inertia
        demand = inertia.dot((self._rate_gains * (cycle.e_dot, cycle.e)).T).T
        if within(demand, self.slew):
            return cycle
        damping, stiffness = (abs(demand) / self.slew).max(axis=1)
        gamma = 1 / max(damping ** (1 / 2), stiffness ** (1 / 3))
        return cycle._replace(e=gamma**2 * cycle.e, e_dot=gamma * cycle.e_dot)

    def cap_feedback(self, torque: Array, cycle: Cycle, has_reference: bool) -> tuple[Array, bool]:
        """`torque` within `feedback_limit` of what the model needs, and whether it was cut."""
        if not self._has_feedback_limit:
            return torque, False
        dynamics = self._tuning.dynamics
        if has_reference:
            needed = dynamics.inverse_dynamics(cycle.q, cycle.v_d, cycle.a_d)
            needed += self._tuning.friction(cycle.v_d, needed)
        else:
            needed = dynamics.gravity(cycle.q)
        if within(torque - needed, self._cap) or not all_finite(torque):
            return torque, False
        return self.cut(torque, needed - self._cap, needed + self._cap, cycle.q), True

    def cut(self, torque: Array, low: Array, high: Array, q: Array) -> Array:
        """`torque` within bounds, such that the joints that are not cut accelerate as they would.

        When a joint saturates, the others' torques still include the coupling to an acceleration
        that it no longer makes. Left in, that would swing a light wrist.
        """
        inertia = self._tuning.dynamics.mass_matrix(q) + self._extra_inertia
        cut = np.zeros(len(q), dtype=bool)
        while (beyond := ((torque < low) | (torque > high)) & ~cut).any():
            # The heaviest first: the others may be beyond their bounds only through it.
            cut[np.argmax(beyond * inertia.diagonal())] = True
            change = (np.clip(torque, low, high) - torque)[cut]
            torque = (
                torque + inertia[:, cut] @ np.linalg.lstsq(inertia[cut][:, cut], change, None)[0]
            )
        return np.clip(torque, low, high)


class Output:
    """Limits the total torque, subtracts what the arm adds, limits the rate of that, and scales.

    `last` is the last command, and `total` the torque that it gives at the joints.
    """

    def __init__(self) -> None:
        self.last: Array | None = None
        self.total: Array | None = None
        self._sent: Array | None = None  # our part of the total
        self.at_effort_limit = self.saturated = False

    def continue_from(self, limits: Limits, command: Array, q: Array) -> None:
        """Carry on from a command that someone else sent."""
        self.last, self._sent = command, command / limits.scale
        self.total = self._sent + limits.added(q)

    def command(self, limits: Limits, torque: Array, q: Array, dt: float, is_capped: bool) -> Array:
        """The command for a total torque, `dt` after the last one. It must be finite."""
        if limits.motors is not None:
            torque = limits.without_passive(torque, q)
        self.at_effort_limit = not within(torque, limits.effort)
        self.saturated = self.at_effort_limit or is_capped
        if self.at_effort_limit:
            if not all_finite(torque):
                raise ValueError(f"its torque is {torque}")
            torque = limits.cut(torque, -limits.effort, limits.effort, q)
        sent = torque if limits.arm_model is None else torque - limits.added(q)
        if limits.is_rate_limited and self._sent is not None:
            # No larger after a late cycle: the driver judges each step on its own.
            step, change = limits.slew * min(dt, limits.period), sent - self._sent
            if not within(change, step):
                # Scale all joints alike: limiting one alone would accelerate the light ones.
                reachable = self._sent + change * np.min(step / np.maximum(abs(change), 1e-300))
                torque, sent, self.saturated = torque + reachable - sent, reachable, True
        self.total, self._sent, self.last = (
            torque,
            sent,
            sent * limits.scale if limits.is_scaled else sent,
        )
        return self.last

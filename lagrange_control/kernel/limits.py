"""From the torque that a law asks for to the command that is sent."""

from typing import Any

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.errors import SettingError
from lagrange_control.kernel import scales
from lagrange_control.kernel.monitor import Cycle
from lagrange_control.kernel.scales import JOLT_TIME
from lagrange_control.kernel.signals import TINY, Flag, Mask, Scalar, Stateful, largest, low_pass
from lagrange_control.kernel.tuning import ROLL_OFF, Tuning
from lagrange_control.tracing.dynamics import Dynamics
from lagrange_control.tracing.linear_algebra import solve_positive
from lagrange_control.tracing.trace import Part, branch
from lagrange_control.trajectory.envelope import Envelope
from lagrange_control.trajectory.spline import agreed

NO_LIMIT = 1e12  # finite, so that one comparison finds infinity and NaN too
SOFTEST = 1 / 16  # of the gains' ω
_OMEGA_TIMES_LAG = 0.25  # what any gains bear: half of what makes a rigid arm unstable


class Softening(Stateful):
    """Scales the errors that a law sees, as if its ω were γ ω. So it works under every law.

    γ falls when the gains have rung, at once when cycles come late, and while the feedback would
    outrun the limit on torque rate. Each would otherwise make the arm swing ever wider.
    """

    after_ringing: Scalar
    period: Scalar  # the recent one, with more weight on the long ones
    share: Array  # γ, for the first two reasons
    velocity_error: Array  # after the roll-off

    def __init__(self, tuning: Tuning, bare: Envelope, slew: Array) -> None:
        super().__init__(len(tuning.names))
        self._tuning, self._slew = tuning, slew
        # More feedback for a payload's inertia would ring light rotors, and motors do not need it.
        unloaded = np.minimum(bare.heaviest_inertia / tuning.envelope.heaviest_inertia, 1.0)
        self._beside_motors = np.where(tuning.takes_torque, 1.0, unloaded)
        self._is_rate_limited = (slew < NO_LIMIT).any()
        self._lag = scales.lag(tuning)
        # Gains that were chosen for a higher rate do not bear this one's lag.
        settings, lost = tuning.settings, 0.0
        if settings.natural_frequency and settings.rate and settings.rate > tuning.rate:
            lost = 1.5 * (1 / tuning.rate - 1 / settings.rate)
        usual = max(self._lag - lost, scales.delay(tuning) * (settings.loop_delay is not None))
        self._bearable = max(1.25 * usual, _OMEGA_TIMES_LAG / float(tuning.omega.max()))
        # The heavier a link is beside its rotor, the harder its feedback drives the gear.
        rotors = tuning.model.robot.values("armature")
        leverage = np.sqrt(tuning.envelope.heaviest_inertia / (rotors + TINY))
        is_judged = rotors.all() and tuning.takes_torque
        self._blame = np.where(is_judged, np.maximum(leverage / leverage.max(), 1 / 3), 1.0)
        self.after_ringing, self.share = 1.0, np.ones(len(slew))

    def note_period(self, period: Scalar) -> None:
        """Take in the time since the last good state."""
        self.period = low_pass(self.period, period, period, JOLT_TIME)
        self.share = np.minimum(self.lasting, self._bearable / (self._lag + self.lateness))

    @property
    def lasting(self) -> Any:
        """Each joint's γ for ringing alone."""
        return 1 / (1 + self._blame * (1 / self.after_ringing - 1))

    @property
    def lateness(self) -> Scalar:
        """What late cycles add to the lag: a command comes late, and is then held for longer."""
        return 1.5 * np.maximum(self.period - 1 / self._tuning.rate, 0.0)

    def rolled_off(self, error: Array, dt: Scalar, time: Scalar, is_first: Scalar) -> Any:
        """The velocity error through a low-pass, which comes down with ω."""
        least = np.minimum(2.5 * (1 - self.share), 1.0) * ROLL_OFF / self._tuning.omega.max()
        last = np.where(is_first, error, self.velocity_error)
        self.velocity_error = low_pass(last, error, dt, np.maximum(time, least) / self.share)
        return self.velocity_error

    @property
    def in_motors(self) -> Scalar:
        """γ for a motor's own loop, which is the last to blame for ringing."""
        return np.minimum(4 * self.after_ringing, 1.0)

    def applied(self, cycle: Cycle, is_tracking: Scalar) -> Cycle:
        """The cycle with its errors shrunk."""
        cycle = _scaled(cycle, self.share * np.where(is_tracking, self._beside_motors, 1.0))
        return _scaled(
            cycle, branch(self._is_rate_limited, lambda: self._reach(cycle), lambda: 1.0)
        )

    def _reach(self, cycle: Cycle) -> Scalar:
        """Removing an error takes torque rates of 3 ω² M ė and 4 ω³ M e, if critically damped."""
        tuning = self._tuning
        inertia = tuning.inertia(cycle.q)
        damping = abs(inertia.dot(0.75 * tuning.kd**2 * cycle.e_dot)) / self._slew
        stiffness = abs(inertia.dot(2 * tuning.kd * tuning.kp * cycle.e)) / self._slew
        damping, stiffness = np.maximum(damping.max(), 1.0), np.maximum(stiffness.max(), 1.0)
        return 1 / np.maximum(np.sqrt(damping), stiffness ** (1 / 3))


def _scaled(cycle: Cycle, share: Scalar) -> Cycle:
    return cycle._replace(e=share * share * cycle.e, e_dot=share * cycle.e_dot)


class Barrier(Part):
    """A critically damped spring at each position limit, which only ever pushes inwards.

    Towards the upper wall the acceleration is min(0, ω²(wall − q) − 2ω v), so a fast joint is
    braked early and a slow one is left alone. The spring's travel is capped, so that an arm found
    outside its limits is eased back.
    """

    def __init__(self, tuning: Tuning) -> None:
        self._tuning, self._omega = tuning, 0.7 * tuning.omega
        self._lower = np.maximum(tuning.envelope.lower, -NO_LIMIT)
        self._upper = np.minimum(tuning.envelope.upper, NO_LIMIT)
        span = self._upper - self._lower
        travel = np.minimum(0.04 * tuning.radian, 0.05 * span)
        margin = tuning.settings.limit_margin.resolve(tuning.names, travel)
        self._margin = np.minimum(margin, span / 2)
        self._travel = travel + self._margin

    def torque(self, cycle: Cycle, has_reference: Scalar, has_margin: Scalar) -> Any:
        """The repulsion, which is zero away from the limits.

        A reference may go all the way to a limit, so what it would feel itself is taken off.
        Without a margin, an arm at rest near a limit is left alone.
        """
        margin = has_margin * self._margin
        push = self._push(cycle.q, cycle.v, margin)
        allowed = has_reference * self._push(cycle.q_d, cycle.v_d, margin)
        push = push - agreed(allowed, push)
        inertia = self._tuning.inertia
        return branch((push != 0).any(), lambda: inertia(cycle.q).dot(push), lambda: 0 * push)

    def _push(self, q: Array, v: Array, margin: Array) -> Any:
        ahead = 2 / self._omega * v
        down = np.minimum(np.maximum(self._upper - margin - q, -self._travel) - ahead, 0.0)
        up = np.maximum(np.minimum(self._lower + margin - q, self._travel) - ahead, 0.0)
        return self._omega**2 * (down + up)


class Fade(Stateful):
    """Spreads the torque step of a change of mode, law or gains over `transition_time`."""

    offset: Array
    left: Scalar  # of it
    is_due: Flag  # the next torque is to be the same as the last
    has_held: Flag

    def __init__(self, tuning: Tuning) -> None:
        super().__init__(len(tuning.names))
        self._duration = float(tuning.settings.transition_time)

    def apply(self, torque: Array, last: Array, has_last: Scalar, dt: Scalar) -> Array:
        """`torque`, plus what is left of the step."""
        # Never twice running, or a change in every cycle would freeze the command.
        self.has_held, self.is_due = self.is_due & ~self.has_held, np.False_
        holds = self.has_held & has_last & (self._duration > 0)
        self.offset = np.where(holds, last - torque, self.offset)
        self.left = np.where(holds, 1.0, np.maximum(self.left - dt / (self._duration + TINY), 0.0))
        return np.where(holds, last, torque + self.left * self.offset)


def at_motors(inertia: Array, passive: tuple[int, ...], values: Array) -> Any:
    """x − M[:, p] M[p, p]⁻¹ x[p], which is zero at the passive joints.

    Of a torque, it is the one that gives the other joints the same acceleration. Of M itself, it is
    the inertia that the motors meet. This is collocated partial feedback linearisation.
    """
    rows, has_motor = list(passive), ~np.isin(np.arange(len(inertia)), passive)
    taken = solve_positive(inertia[np.ix_(rows, rows)], values[rows])
    return ((values - inertia[:, rows].dot(taken)).T * has_motor).T


class Output(Stateful):
    """Limits the total torque, subtracts what the arm adds, limits the rate of that, and scales."""

    command: Array
    total: Array  # the torque that it gives at the joints
    added: Array  # the arm's part of that
    has_command: Flag
    at_effort_limit: Flag
    is_capped: Flag  # by `feedback_limit`
    is_saturated: Flag  # by any limit
    saturated_cycles: Scalar

    def __init__(self, tuning: Tuning, arms_own: Dynamics | None, scale: Array) -> None:
        super().__init__(len(tuning.names))
        settings, names, actuated = tuning.settings, tuning.names, tuning.model.robot.actuated
        self._tuning, self._arms_own, self.scale = tuning, arms_own, scale / tuning.torque_gain
        self.passive = tuple(np.flatnonzero(~actuated).tolist())
        self.effort = np.minimum(tuning.envelope.effort, NO_LIMIT) * actuated
        if (self.effort == NO_LIMIT).any() and settings.profile != "simulation":
            unlimited = np.array(names)[self.effort == NO_LIMIT]
            raise SettingError(
                f"No effort limit is known for {', '.join(unlimited)}, and the profile "
                f"{settings.profile} needs one. Set joint.{unlimited[0]}.effort."
            )
        self._cap = settings.feedback_limit.resolve(names, NO_LIMIT)
        self.slew = settings.torque_rate_limit.resolve(names, NO_LIMIT)
        # The driver's limits are on what it believes a weak motor to give.
        for limit in (self.effort, self.slew):
            limit *= np.where(limit < NO_LIMIT, np.minimum(tuning.torque_gain, 1.0), 1.0)

    def capped(self, torque: Array, cycle: Cycle, gravity: Array, has_reference: Scalar) -> Any:
        """`torque` within `feedback_limit` of what the model needs."""

        def cap() -> Any:
            needed = self._tuning.dynamics.inverse_dynamics(cycle.q, cycle.v_d, cycle.a_d)
            needed = needed + self._tuning.friction(cycle.v_d, needed)
            needed = np.where(has_reference, needed, gravity)
            self.is_capped = (abs(torque - needed) > self._cap).any()
            return self._within(torque, needed - self._cap, needed + self._cap, cycle.q)

        return branch((self._cap < NO_LIMIT).any(), cap, lambda: torque)

    def send(self, torque: Array, q: Array, dt: Scalar, is_let_go: Mask) -> None:
        """Make the command for a total torque, `dt` after the last one."""
        if self.passive:
            torque = at_motors(self._tuning.dynamics.mass_matrix(q), self.passive, torque)
        self.at_effort_limit = (abs(torque) > (1 - 1e-9) * self.effort).any()  # also in a fade
        torque = self._within(torque, -self.effort, self.effort, q)
        added, last = self.arms_part(q), self.total - self.added
        ours = np.where(is_let_go, 0.0, torque - added)
        # No larger after a late cycle: the driver judges each step on its own.
        step = np.where(
            self.slew < NO_LIMIT, self.slew * np.minimum(dt, 1 / self._tuning.rate), np.inf
        )
        # Scale all joints alike: limiting one alone would accelerate the light ones.
        excess = self.has_command * (abs(ours - last) / (step + TINY)).max()
        ours = np.where(excess > 1, last + (ours - last) / excess, ours)
        self.is_saturated = self.at_effort_limit | self.is_capped | (excess > 1)
        self.saturated_cycles = self.saturated_cycles + self.is_saturated
        self.command, self.total, self.added = ours * self.scale, ours + added, added
        self.has_command, self.is_capped = np.True_, np.False_

    def continue_from(self, command: Array, q: Array) -> None:
        """Take a command that someone else sent as our last."""
        self.command, self.added, self.has_command = command, self.arms_part(q), np.True_
        self.total = command / self.scale + self.added

    def arms_part(self, q: Array) -> Any:
        """The torque that the arm adds itself."""
        gain = self._tuning.torque_gain * (self.effort > 0)
        return 0 * q if self._arms_own is None else gain * self._arms_own.gravity(q)

    def _within(self, torque: Array, low: Array, high: Array, q: Array) -> Any:
        """`torque` within bounds, such that the joints that are not cut accelerate as they would.

        When a joint saturates, the others' torques still include the coupling to an acceleration
        that it no longer makes. Left in, that would swing a light wrist.
        """

        def cut() -> Any:
            tau, M = torque, self._tuning.inertia(q)
            weights = M.diagonal()
            for _ in range(len(q)):
                # The heaviest first: the others may be beyond their bounds only through it.
                change = np.clip(tau, low, high) - tau
                chosen = largest((change != 0) * weights) & (change != 0) & (weights > 0)
                column = M.dot(1.0 * chosen)
                coupling = column / (column.dot(1.0 * chosen) + TINY)
                tau = tau + coupling * change.dot(1.0 * chosen)
                M, weights = M - np.outer(coupling, column), weights * ~chosen  # it is now fixed
            return np.clip(tau, low, high)

        return branch(((torque < low) | (torque > high)).any(), cut, lambda: torque)

"""From the total torque to what the motors take: a torque, a spring and a torque, or a position."""

from typing import Any, NamedTuple

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.errors import SettingError
from lagrange_control.kernel import scales, signals
from lagrange_control.kernel.laws.law import Contact, JointSpring
from lagrange_control.kernel.limits import NO_LIMIT, Output
from lagrange_control.kernel.monitor import Cycle
from lagrange_control.kernel.scales import IMPACT_TIME, JOLT_TIME, MEMORY_TIME, WEIGHT_DOUBT
from lagrange_control.kernel.signals import TINY, Flag, Mask, Scalar, beyond, clamp, low_pass
from lagrange_control.kernel.tuning import Tuning
from lagrange_control.tracing.linear_algebra import solve_positive
from lagrange_control.tracing.trace import branch

_LEAST_GAINS = 0.1  # of the firmest: enough to hold a floating arm whose computer has died
_INTEGRAL_SHARE = 0.3  # of D/M, where Routh's criterion puts the limit on I/P
_SERVO_DECELERATION, _SERVO_RATE = 15.0, 30.0  # rad/s² and 1/s, at most, in a stop
_SERVO_LAG, _HELD_BACK = 0.05, 0.005  # s and rad: a servo that is farther behind is blocked
_LEASH = 0.2  # rad: no servo sags so far, so someone else has moved it
_BACKING_OFF = 0.02  # rad, at most: its gears are wound up where it is
_CATCHING_UP = 0.3  # rad/s
_FREE_DAMPING = 0.05  # of that for contact: enough for a firm hand
_JOLT = 0.02  # of the effort limit


class Moment(NamedTuple):
    """What the motors' part needs to know of a cycle."""

    cycle: Cycle
    is_engaged: Scalar
    is_following: Scalar
    is_tracking: Scalar  # under a stiff law


class Stop(NamedTuple):
    """What it needs to know of the brake."""

    is_first: Scalar
    is_arriving: Mask  # a joint that is yet to come to rest
    has_slipped: Mask  # its reading may not be where the motor believes that it is
    is_pushed: Scalar


class Motors(signals.Stateful):
    """Motors that take a torque. `command` has the rows of a `MotorCommand`."""

    command: Array
    behind: Array  # the reference

    def __init__(self, tuning: Tuning, output: Output) -> None:
        super().__init__(len(tuning.names))
        self._tuning, self._output = tuning, output
        self.command = np.zeros((5, len(tuning.names)))

    def paced(self, reference: Array, elapsed: Scalar, goes_on: Scalar) -> Array:
        """A motor's own loop waits at our last command, and catches up gently after a stall."""
        tuning, (q_d, v_d, a_d) = self._tuning, reference
        if tuning.takes_torque:
            return reference
        period = 1 / tuning.rate
        behind = (self.behind + v_d * (elapsed - period) * (elapsed > 3 * period)) * goes_on
        speed = behind / np.maximum(
            (abs(behind) / (_CATCHING_UP * tuning.radian)).max(), 3 * period
        )
        self.behind = behind - speed * period
        return np.stack([q_d - self.behind, v_d + speed, a_d])

    def shown(self, now: Moment, is_obeyed: Scalar) -> Cycle:
        """The cycle that the law is to work on."""
        return now.cycle

    def restart(self, load: Array) -> None:
        """A law takes over an arm that carries this `load`."""

    def place(self, q: Array) -> None:
        """The arm is here, though it was not seen to move."""

    def take_over(self, spring: JointSpring, now: Moment, seen: Cycle, share: Scalar) -> Any:
        """Close the law's spring, with `share` of the usual ω. Return what that adds to τ."""
        return 0.0

    def hold(self, cycle: Cycle, stop: Stop) -> Any:
        """The same under the brake."""
        return 0.0

    def learn(self, now: Moment, trust: Array) -> None:
        """Integrate the share of the error that is trusted."""

    def send(self, now: Moment, push: Array, offset: Array) -> None:
        """Make the command for the output's torque. The readings are `offset` from q."""
        self.command = np.stack([*np.zeros((4, len(push))), self._output.command])

    def torque_of(self, command: Array, cycle: Cycle) -> Array:
        """Follow on from someone else's command, and give it as one that is only a torque."""
        torque: Array = command[4]
        return torque


class SpringMotors(Motors):
    """Each motor gives kp (q_m − q) + kd (v_m − v) + τ_m, in a loop far faster than ours.

    The law's own spring moves into the motors, and τ_m is the rest of its torque. A stiff law and
    the brake get the motors' full gains, and an integral to match. Under a soft law, q_m and v_m
    stay so near the state that the motors add nothing, and yet hold the arm if commands stop.
    A servo that takes only positions gets q_m + (kd v_m + τ_m) / kp.
    """

    errors: Array  # q_m − q and v_m − v
    gains: Array
    surplus: Array  # of kp over the law's own
    integral: Array
    anchor: Array  # of the brake's spring

    def __init__(self, tuning: Tuning, output: Output) -> None:
        super().__init__(tuning, output)
        settings, size = tuning.settings, len(tuning.names)
        self._takes_positions = settings.command_interface == "position"
        self._scale = 1 / tuning.torque_gain if self._takes_positions else output.scale
        is_wrong = ((tuning.motor_gains[0] == 0) | (self._scale < 0)) & (output.effort > 0)
        if is_wrong.any():
            raise SettingError(
                f"Under {settings.command_interface}, {tuning.names[int(is_wrong.argmax())]} "
                "needs a motor_stiffness and a command_scale above zero."
            )
        given = [[bool(settings.motor_stiffness)], [bool(settings.motor_damping)]]
        self._is_fixed = np.array(given) | self._takes_positions
        self._most = tuning.motor_gains / np.where(self._is_fixed, self._scale, 1.0)
        self._most = np.minimum(self._most, tuning.motor_gains / self._scale)  # the frames' ranges
        self._lag = scales.delay(tuning) + 0.5 / tuning.rate
        stiffness, damping = self._most
        damping = damping + tuning.drives.damping_matrix.diagonal()
        slowest = np.minimum(damping / tuning.heaviest_inertia, tuning.rate / 10)
        self._rate = _INTEGRAL_SHARE * np.minimum(slowest, stiffness / (damping + TINY))
        self.errors, self.gains = np.zeros((2, 2, size))

    def restart(self, load: Array) -> None:
        self.integral = load

    def place(self, q: Array) -> None:
        self.anchor = q

    def take_over(self, spring: JointSpring, now: Moment, seen: Cycle, share: Scalar) -> Any:
        return branch(
            now.is_engaged,
            lambda: self._close(spring, now, seen, share),
            lambda: self._wait(now.cycle),
        )

    def _wait(self, cycle: Cycle) -> Any:
        """In standby, a spring that slips like friction keeps the arm up, and yields to a hand."""
        reach = WEIGHT_DOUBT * abs(self._tuning.dynamics.gravity(cycle.q)) / (self._most[0] + TINY)
        return self._anchored(cycle, clamp(self.anchor - cycle.q, reach))

    def _close(self, spring: JointSpring, now: Moment, seen: Cycle, share: Scalar) -> Any:
        cycle, is_firm, self.anchor = now.cycle, now.is_tracking, now.cycle.q
        most = self._most * np.where(self._is_fixed, 1.0, np.stack([share * share, share])[:, None])
        own = np.minimum(np.stack([spring.stiffness, spring.damping]), most)
        least = np.where(is_firm | self._is_fixed, most, _LEAST_GAINS * most)
        self.gains = np.maximum(own, least)
        # The motors need no roll-off, and no softening when our cycles are late.
        rolled_off = np.where(now.is_following, cycle.e_dot - seen.e_dot, seen.v - cycle.v)
        asked = np.stack([spring.error, spring.error_rate])
        errors = asked + np.stack([is_firm * (cycle.e - seen.e), rolled_off])
        self.errors = errors * np.where(is_firm, 1.0, own / (self.gains + TINY))
        self.surplus, self.integral = is_firm * (self.gains[0] - own[0]), is_firm * self.integral
        return (self.gains * self.errors - own * asked).sum(axis=0) + self.integral

    def hold(self, cycle: Cycle, stop: Stop) -> Any:
        """The spring takes hold where a joint comes to rest, and slips at half of its effort."""
        reach = self._output.effort / (2 * self._most[0] + TINY)
        stretch = clamp(self.anchor - cycle.q, reach) * ~stop.is_arriving
        stretch = np.where(stop.has_slipped, self.anchor - cycle.q, stretch) * ~stop.is_first
        return self._anchored(cycle, stretch)

    def _anchored(self, cycle: Cycle, stretch: Array) -> Any:
        self.anchor, self.gains = cycle.q + stretch, self._most
        self.errors = np.stack([stretch, -cycle.v])
        return (self.gains * self.errors).sum(axis=0)

    def learn(self, now: Moment, trust: Array) -> None:
        step = self._rate * self.surplus * now.cycle.e * trust * now.cycle.dt
        winds_up = self._output.is_saturated & (step * self.integral >= 0)
        self.integral = self.integral + step * ~winds_up

    def send(self, now: Moment, push: Array, offset: Array) -> None:
        cycle, output = now.cycle, self._output
        effort = output.total - output.added - (self.gains * self.errors).sum(axis=0)
        # When the command acts, the reference has moved on.
        lead = self._lag * now.is_following * np.stack([cycle.v_d, cycle.a_d])
        position, velocity = np.stack([cycle.q + offset, cycle.v]) + self.errors + lead
        stiffness, damping = self.gains
        if self._takes_positions:
            position = position + (damping * velocity + effort) / (stiffness + TINY)
            velocity = effort = 0 * effort
        scaled = self._scale * np.stack([stiffness, damping, effort])
        self.command = np.stack([position, velocity, *scaled])

    def torque_of(self, command: Array, cycle: Cycle) -> Array:
        position, velocity, *gains, effort = command
        stiffness, damping = np.where(self._is_fixed, self._most * self._scale, np.stack(gains))
        error = position - cycle.q - self._tuning.turns(position - cycle.q)
        spring = stiffness * error + damping * (velocity - cycle.v)
        torque: Array = (spring + effort) / self._scale * self._output.scale
        return torque


class StiffServo(Motors):
    """A servo that goes where it is told, and so follows a model of the arm that we move.

    Under a stiff law the model is the reference. Under a soft one it obeys M a + C v + g =
    τ + τ_external, with the law's τ and the measured push: that is admittance. In standby and
    under the brake it comes to rest. A servo's lag would make it bounce on anything hard, so its
    joints are damped: lightly, and heavily in an intended contact or after a bounce.
    """

    q: Array
    v: Array
    goal: Array  # of a stop
    rate: Scalar  # at which it is approached
    is_stopping: Flag
    steady_push: Array
    swing: Array  # its recent rise and fall
    hardness: Scalar  # the share that it has of the damping for contact

    def __init__(self, tuning: Tuning, output: Output, contact: Contact) -> None:
        super().__init__(tuning, output)
        self._contact, self._damping = contact, scales.contact_damping(tuning)
        self._jolt = _JOLT * scales.strength(tuning)
        self.swing = np.zeros((2, len(tuning.names)))
        self._range = np.array([tuning.envelope.lower, tuning.envelope.upper])
        self._fastest = np.minimum(tuning.envelope.velocity, NO_LIMIT)

    def place(self, q: Array) -> None:
        self.q, self.v, self.is_stopping = q, 0 * q, np.False_

    def shown(self, now: Moment, is_obeyed: Scalar) -> Cycle:
        cycle, radian = now.cycle, self._tuning.radian
        was_moved = ~now.is_engaged & (abs(self.q - cycle.q) > _LEASH * radian).any()
        is_ours = is_obeyed & self._output.has_command & ~was_moved
        state = np.where(is_ours, np.stack([self.q, self.v]), np.stack([cycle.q, 0 * cycle.v]))
        self.is_stopping = self.is_stopping & is_ours
        state = np.where(now.is_tracking & is_ours, np.stack([cycle.q_d, cycle.v_d]), state)
        q_d, v_d = np.where(now.is_following, np.stack([cycle.q_d, cycle.v_d]), state)
        self.q, self.v = q, v = state
        return cycle._replace(q=q, v=v, q_d=q_d, v_d=v_d, e=q_d - q, e_dot=v_d - v)

    def hold(self, cycle: Cycle, stop: Stop) -> Any:
        """A servo that presses on something is sent back from it."""
        lag = _SERVO_LAG * abs(self.v) + _HELD_BACK * self._tuning.radian
        is_pressing = stop.is_pushed | (abs(self.q - cycle.q) > lag).any()
        back = cycle.q - self.q
        back = back * (
            1 + 1 / np.maximum((abs(back) / self._tuning.radian).max() / _BACKING_OFF, 1)
        )
        self._stop(stop.is_first, is_pressing * back)
        return 0.0

    def _stop(self, is_first: Scalar, shift: Any) -> None:
        speed = (abs(self.v) / self._tuning.radian).max()
        rate = np.minimum(_SERVO_DECELERATION / (speed + TINY), _SERVO_RATE)
        self.rate = np.where(is_first | ~self.is_stopping, rate, self.rate)
        lower, upper = np.minimum(self._range[0], self.q), np.maximum(self._range[1], self.q)
        goal = np.clip(self.q + self.v / rate + shift, lower, upper)
        self.goal = np.where(is_first | ~self.is_stopping, goal, self.goal)
        self.is_stopping = np.True_

    def send(self, now: Moment, push: Array, offset: Array) -> None:
        tuning, cycle, dt = self._tuning, now.cycle, now.cycle.dt
        self._stop(now.is_engaged, 0.0)
        self.is_stopping = ~now.is_engaged
        # The exact step of a critically damped spring, so that it is stable at any rate.
        left = self.q - self.goal
        slope, decay = self.v + self.rate * left, np.exp(-self.rate * dt)
        stopping = decay * np.stack([left + slope * dt, self.v - self.rate * slope * dt])

        net = self._output.total + push - tuning.dynamics.inverse_dynamics(self.q, self.v, 0 * push)
        damping = self._damping_for(push, dt)
        net = net - tuning.friction.offset - damping * (self.v - cycle.v_d * now.is_following)
        v = self.v + dt * solve_positive(tuning.inertia(self.q) + np.diag(dt * damping), net)
        v = v / (1 + beyond(abs(v) / self._fastest, 1.0).max())
        yielding = np.stack([self.q + dt * v, v])

        moved = np.where(now.is_engaged, yielding, stopping + np.stack([self.goal, 0 * v]))
        self.q, self.v = np.where(now.is_tracking, np.stack([self.q, self.v]), moved)
        self.command = np.stack([self.q + offset, *np.zeros((4, len(push)))])

    def _damping_for(self, push: Array, dt: Scalar) -> Any:
        self.steady_push = low_pass(self.steady_push, push, dt, JOLT_TIME)
        change = np.stack([push - self.steady_push, self.steady_push - push]) / self._jolt
        self.swing = np.maximum(change, low_pass(self.swing, 0.0, dt, IMPACT_TIME))
        jolt = self.swing.min(axis=0).max()
        hardness = np.maximum(jolt * jolt, self._contact.is_intended)
        self.hardness = np.clip(hardness, low_pass(self.hardness, 0.0, dt, MEMORY_TIME), 1.0)
        return self._damping * np.maximum(self.hardness, _FREE_DAMPING)

    def torque_of(self, command: Array, cycle: Cycle) -> Array:
        # Their command may be a whole turn from q.
        self.q = command[0] - self._tuning.turns(command[0] - cycle.q)
        self.v, self.is_stopping = cycle.v, np.False_
        return self._output.command


def motors_for(tuning: Tuning, output: Output, contact: Contact) -> Motors:
    """Those of `command_interface`."""
    if tuning.takes_torque:
        return Motors(tuning, output)
    if tuning.has_stiff_servo:
        return StiffServo(tuning, output, contact)
    return SpringMotors(tuning, output)

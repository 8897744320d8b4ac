"""The monitors that hold a value against a bound, and the one for a silent joint."""

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.kernel import scales
from lagrange_control.kernel.estimator import Estimator
from lagrange_control.kernel.laws.law import Contact
from lagrange_control.kernel.limits import Output, Softening
from lagrange_control.kernel.modes import Cause, Event
from lagrange_control.kernel.monitor import Monitor, Reading, Situation
from lagrange_control.kernel.observer import SHORTEST_LEVER, MomentumObserver
from lagrange_control.kernel.scales import (
    JOLT_TIME,
    MEMORY_TIME,
    PLAY,
    RINGING_TIME,
    WEIGHT_DOUBT,
)
from lagrange_control.kernel.signals import Mask, Scalar, beyond, low_pass, norm
from lagrange_control.kernel.tuning import Tuning
from lagrange_control.tracing.linear_algebra import solve_positive

_MOST_ERROR, _MOST_ERROR_ON_HARDWARE = 0.3, 0.1  # rad
_BLOCKING_SHARE = 0.25  # of the effort limit
_YIELDING = 0.05  # rad/s: a joint that gives way faster is being pushed, and does not press
_BLIND_SPEED = 0.2  # rad/s that a joint may gain unseen, if its encoder is dead
_PROBE_TIME = 0.07  # s, in which a probe passes the most that friction holds
_PROBE_JERK = 1000.0  # rad/s³: more would fling a light joint as it breaks free


class Persistent(Monitor):
    """A monitor that takes one or two bad samples for noise."""

    recent: Array

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.recent = np.zeros((2, size))

    def lasting(self, values: Array) -> Array:
        """The least of the last three."""
        least: Array = np.minimum(values, self.recent.min(axis=0))
        self.recent = np.stack([values, self.recent[0]])
        return least


class Speed(Persistent):
    """|v| against `max_speed`."""

    cause = Cause.SPEED

    def __init__(self, tuning: Tuning) -> None:
        super().__init__(len(tuning.names))
        self.bound = tuning.settings.max_speed.resolve(tuning.names, 1.2 * tuning.envelope.velocity)

    def check(self, now: Situation) -> Reading:
        return Reading.of(self.lasting(abs(now.cycle.v) * ~now.is_braking), self.bound)


class TrackingError(Persistent):
    """|e| against `max_tracking_error`. The default allows for softened gains and a new load."""

    cause = Cause.TRACKING_ERROR
    sag: Scalar  # in rad, with the overshoot of a load that is taken at once and swings every joint

    def __init__(self, tuning: Tuning, softening: Softening) -> None:
        super().__init__(len(tuning.names))
        given = tuning.settings.max_tracking_error
        default = _MOST_ERROR_ON_HARDWARE if tuning.is_hardware else _MOST_ERROR
        self.bound = given.resolve(tuning.names, default * tuning.radian)
        self._most = given.resolve(tuning.names, _MOST_ERROR * tuning.radian)
        self._tuning, self._softening = tuning, softening
        # Unknown friction would pass for a load.
        is_default = np.isnan(given.resolve(tuning.names, np.nan))
        self._most_sag = 2 * self._most * is_default * scales.has_known_drive(tuning)

    def check(self, now: Situation) -> Reading:
        e, tuning = now.cycle.e, self._tuning
        sag = np.maximum(-now.load * np.sign(e), 0.0) / (tuning.kp * tuning.lightest_inertia)
        sag = 2 * (sag / tuning.radian).max()
        self.sag = np.maximum(sag, low_pass(self.sag, 0.0, now.cycle.dt, MEMORY_TIME))
        bound = np.minimum(self.bound / self._softening.share, self._most)
        bound = bound + np.minimum(self.sag * tuning.radian, self._most_sag)
        return Reading.of(self.lasting(abs(e) * now.is_tracking), bound)


class Saturation(Monitor):
    """The time at an effort limit, against `saturation_time`."""

    cause = Cause.SATURATION
    elapsed: Array

    def __init__(self, tuning: Tuning, output: Output) -> None:
        super().__init__()
        self._output = output
        self._bound = np.array([tuning.settings.saturation_time or np.inf])

    def check(self, now: Situation) -> Reading:
        is_saturated = self._output.at_effort_limit & ~now.is_braking
        self.elapsed = (self.elapsed + now.cycle.dt) * is_saturated
        return Reading.of(self.elapsed, self._bound)


class Blocked(Persistent):
    """A stiff law presses ever harder on what is in its way. A load's weight is no such thing."""

    cause = Cause.BLOCKED

    def __init__(self, tuning: Tuning, contact: Contact) -> None:
        super().__init__(len(tuning.names))
        default = _BLOCKING_SHARE * scales.strength(tuning)
        bound = tuning.settings.max_blocking_torque.resolve(tuning.names, default)
        self._bound = np.where(bound > 0, bound, np.inf)
        self._tuning, self._contact = tuning, contact

    def check(self, now: Situation) -> Reading:
        # A guarded move may press as it intends, and no harder if its sensor has frozen.
        intended = self._contact.expected[0] * np.sqrt((now.jacobian[:3] ** 2).sum(axis=0))
        rest = beyond(now.pressing, now.stiction + intended)
        is_pressing = np.sign(rest) * now.cycle.v < _YIELDING * self._tuning.radian
        return Reading.of(self.lasting(abs(rest) * is_pressing * now.is_tracking), self._bound)

    def trip(self, now: Situation) -> Scalar:
        return Event.ABORT


class Collision(Persistent):
    """The external torque on each joint, beyond what friction holds at rest."""

    cause = Cause.COLLISION_TORQUE

    def __init__(self, tuning: Tuning) -> None:
        settings, self._tuning = tuning.settings, tuning
        self._bound = self._bounds(tuning)
        super().__init__(len(self._bound))
        self._event = Event.FAULT if settings.collision_reaction == "stop" else Event.COMPLY

    def _bounds(self, tuning: Tuning) -> Array:
        bound = tuning.settings.collision_torque.resolve(tuning.names, scales.strength(tuning) / 10)
        return np.where(bound > 0, bound, np.inf)

    def _felt(self, torque: Array, now: Situation) -> Array:
        return abs(torque)

    def check(self, now: Situation) -> Reading:
        torque = beyond(now.external, now.stiction)
        return Reading.of(self.lasting(self._felt(torque, now) * now.is_engaged), self._bound)

    def trip(self, now: Situation) -> Scalar:
        return self._event


class ToolCollision(Collision):
    """The force at the tool that explains the same torque."""

    cause = Cause.COLLISION_FORCE

    def _bounds(self, tuning: Tuning) -> Array:
        return np.array([tuning.settings.collision_force or np.inf])

    def _felt(self, torque: Array, now: Situation) -> Array:
        radian = self._tuning.radian
        levers = now.jacobian[:3] * radian
        ridge = SHORTEST_LEVER**2 * np.eye(3)
        force = solve_positive(levers.dot(levers.T) + ridge, levers.dot(radian * torque))
        return np.stack([norm(force)])


class Stuck(Monitor):
    """A dead encoder looks like stiction, until the torque is more than friction can hold.

    While a joint's readings repeat, the observer gives the torque that a stuck joint would need.
    What friction cannot give of that would have accelerated it unseen.
    """

    cause = Cause.STUCK
    load: Array  # what the observer would give without friction
    unseen: Array  # speed
    probe: Array  # a torque that frees a stuck joint soon, since a slow reference would not

    def __init__(
        self, tuning: Tuning, parts: tuple[Estimator, MomentumObserver, Softening], joints: Mask
    ) -> None:
        super().__init__(len(tuning.names))
        self._estimator, self._observer, self._softening = parts
        self._tuning, self._joints = tuning, joints
        self._friction = scales.possible_friction(tuning)
        # A motor's own spring keeps a joint whose reading is dead from going far.
        self._least = (0.01 if tuning.takes_torque else 0.1) * scales.strength(tuning)
        self._gentle = _PROBE_JERK * tuning.radian * tuning.envelope.lightest_inertia

    def check(self, now: Situation) -> Reading:
        tuning, estimator, dt = self._tuning, self._estimator, now.cycle.dt
        external = self._observer.torque + now.carried  # the other joints vouch for a load
        friction = self._friction + np.maximum(tuning.friction.per_load, 0.05) * abs(now.gravity)
        friction = friction + WEIGHT_DOUBT * abs(self.load - now.carried)
        # A soft law leans on things, which twists a gear by several steps of a coarse encoder.
        held = (1 + WEIGHT_DOUBT) * scales.BREAKAWAY * friction
        held = held + self._least * np.where(now.is_tracking, 1.0, 5.0)
        # Only a simulated wall is so rigid that a soft law presses on it and no count changes.
        applies = now.is_tracking | (now.is_following & tuning.is_hardware)
        is_silent = now.is_silent & applies & estimator.is_clear_of_stops & self._joints
        is_blind, dt = is_silent & estimator.is_blind, dt * self._observer.is_settled
        shown = np.clip(self.load, external - friction, external + friction)
        shown = low_pass(self.load, np.where(now.is_sliding, external, shown), dt, JOLT_TIME)
        self.load = np.where(is_blind, self.load, shown)
        self._probe(now, is_silent, held)
        excess = abs(beyond(external - self.load, held))
        counts = is_blind & (excess > 0)
        self.unseen = (self.unseen + excess * dt / tuning.lightest_inertia) * counts
        margins = self.unseen / (_BLIND_SPEED * tuning.radian)
        return Reading(margins, abs(external - self.load), held)

    def _probe(self, now: Situation, is_silent: Mask, held: Array) -> None:
        e, v_d, dt = now.cycle.e, now.cycle.v_d, now.cycle.dt
        step, radian = self._estimator.noise.step, self._tuning.radian
        # Under a slow reference, the feedforward for friction may drive a dead joint far.
        least = np.where(v_d == 0, 2 * PLAY * radian + 4 * step, PLAY / 4 * radian + step)
        is_behind = (abs(e) > least) & (e * v_d >= 0)
        # A stiff servo is sent no torque, so a probe would only grow.
        is_behind = is_behind & now.is_tracking & (not self._tuning.has_stiff_servo)
        rising = self.probe + np.sign(e) * np.minimum(held / _PROBE_TIME, self._gentle) * dt
        # Softened gains need its help for longer.
        falling = low_pass(self.probe, 0.0, dt, RINGING_TIME / self._softening.share**1.5)
        self.probe = np.where(is_silent, rising, falling) * is_behind

    def trip(self, now: Situation) -> Scalar:
        has_tripped = self.unseen >= _BLIND_SPEED * self._tuning.radian
        self._estimator.is_frozen = self._estimator.is_frozen | has_tripped
        return Event.FAULT

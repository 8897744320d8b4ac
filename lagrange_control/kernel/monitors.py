"""The monitors that apply under every law."""

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.kernel import scales
from lagrange_control.kernel.brake import Brake
from lagrange_control.kernel.estimator import Estimator
from lagrange_control.kernel.laws.law import Contact
from lagrange_control.kernel.limits import SOFTEST, Output, Softening
from lagrange_control.kernel.modes import Cause, Event
from lagrange_control.kernel.monitor import Monitor, Reading, Situation
from lagrange_control.kernel.observer import SHORTEST_LEVER, STILL, MomentumObserver
from lagrange_control.kernel.signals import TINY, Mask, Scalar, beyond, low_pass, norm, nowhere
from lagrange_control.kernel.tuning import Tuning
from lagrange_control.tracing.linear_algebra import solve_positive
from lagrange_control.tracing.trace import branch

_MOST_ERROR, _MOST_ERROR_ON_HARDWARE = 0.3, 0.1  # rad
_BLOCKING_SHARE = 0.25  # of the effort limit
_YIELDING = 0.05  # rad/s: a joint that gives way faster is being pushed, and does not press
_BLIND_SPEED = 0.2  # rad/s that a joint may gain unseen, if its encoder is dead
_LOAD_TIME, _SAG_TIME = 0.05, 1.0  # s
_LOAD_FRICTION = 0.1  # of the load on a gear
_BEHIND, _PROBE_TIME = 0.002, 0.2  # rad and s
_BREAKAWAY = 1.75  # times the sliding friction: the most that static friction holds
_SLOWEST_RINGING = 5.0  # Hz: a hand can shake an arm more slowly, and delay or gears ring faster
_LEAST_RINGING, _HARD_RINGING = 0.03, 0.3  # rad/s
_COGGING_TIME, _MOST_COGGING = 0.005, 0.2  # s, for which it acts one way, and rad/s
_RIPPLE = 0.1  # of the speed: what gear error and cogging add, where they meet a resonance
_LEAST_FEEDBACK = 3.0  # 1/s of damping: a command that swings less does not drive the joint
_SHOWN_TIME = 0.015  # s, for each of two low-passes, which keep the ringing of a gear out
_EVIDENCE_TIME = 0.2  # s
_REVERSED_SPEED = 0.1  # rad/s that a joint must have gained against its torque
_LEAST_EASING = 0.5  # rad/s²


class Persistent(Monitor):
    """A monitor that takes one or two bad samples for noise."""

    recent: Array

    def __init__(self, size: int) -> None:
        super().__init__()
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
    sag: Array  # that the load explains, with the overshoot of one that is taken at once

    def __init__(self, tuning: Tuning, softening: Softening) -> None:
        super().__init__(len(tuning.names))
        given = tuning.settings.max_tracking_error
        default = _MOST_ERROR_ON_HARDWARE if tuning.is_hardware else _MOST_ERROR
        self.bound = given.resolve(tuning.names, default * tuning.radian)
        self._most = given.resolve(tuning.names, _MOST_ERROR * tuning.radian)
        self._tuning, self._softening, self.sag = tuning, softening, 0 * self.bound
        self._is_known = scales.has_known_drive(tuning)  # or friction would pass for a load

    def check(self, now: Situation) -> Reading:
        e, tuning = now.cycle.e, self._tuning
        sag = np.maximum(-now.load * np.sign(e), 0.0) / (tuning.kp * tuning.lightest_inertia)
        self.sag = np.maximum(2 * sag, low_pass(self.sag, 0.0, now.cycle.dt, _SAG_TIME))
        bound = self.bound / self._softening.share + self.sag * self._is_known
        bound = np.minimum(bound, self._most)
        return Reading.of(self.lasting(abs(e) * now.is_tracking), bound)


class Saturation(Monitor):
    """The time at an effort limit, against `saturation_time`."""

    cause = Cause.SATURATION
    elapsed: Array

    def __init__(self, tuning: Tuning, output: Output) -> None:
        super().__init__()
        self._output, self.elapsed = output, np.zeros(1)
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
        self, tuning: Tuning, estimator: Estimator, observer: MomentumObserver, joints: Mask
    ) -> None:
        super().__init__()
        self._tuning, self._estimator, self._observer = tuning, estimator, observer
        self._joints = joints
        self._friction = scales.possible_friction(tuning)
        self._least = 0.01 * scales.strength(tuning)
        self.load, self.unseen, self.probe = np.zeros((3, len(tuning.names)))

    def check(self, now: Situation) -> Reading:
        tuning, estimator, dt = self._tuning, self._estimator, now.cycle.dt
        external = self._observer.torque
        friction = self._friction + tuning.friction.per_load * abs(now.gravity)
        friction = friction + _LOAD_FRICTION * abs(self.load)
        # A soft law leans on things, which twists a gear by several steps of a coarse encoder.
        held = _BREAKAWAY * friction + self._least * np.where(now.is_tracking, 1.0, 5.0)
        # Only a simulated wall is so rigid that a soft law presses on it and no count changes.
        applies = now.is_tracking | (now.is_following & tuning.is_hardware)
        # The last count of a coarse encoder is a jolt, which the observer must first forget.
        is_blind = estimator.is_blind & (estimator.silent_for > self._observer.settling_time)
        is_blind, dt = is_blind & self._observer.is_settled, dt * self._observer.is_settled
        is_blind = is_blind & applies & estimator.is_clear_of_stops & self._joints
        is_sliding = abs(now.cycle.v) > STILL * tuning.radian + estimator.velocity_noise
        shown = np.clip(self.load, external - friction, external + friction)
        shown = low_pass(self.load, np.where(is_sliding, external, shown), dt, _LOAD_TIME)
        self.load = np.where(is_blind, self.load, shown)
        self._probe(now, is_blind, held)
        excess = abs(beyond(external - self.load, held))
        counts = is_blind & (excess > 0)
        self.unseen = (self.unseen + excess * dt / tuning.lightest_inertia) * counts
        margins = self.unseen / (_BLIND_SPEED * tuning.radian)
        return Reading(margins, abs(external - self.load), held)

    def _probe(self, now: Situation, is_blind: Mask, held: Array) -> None:
        e, v_d, dt = now.cycle.e, now.cycle.v_d, now.cycle.dt
        least = np.where(v_d == 0, 2 * _BEHIND, _BEHIND) * self._tuning.radian
        is_behind = (abs(e) > least + 4 * self._estimator.noise.step) & (e * v_d >= 0)
        is_behind = is_behind & now.is_tracking
        rising = self.probe + np.sign(e) * held * dt / _PROBE_TIME
        falling = low_pass(self.probe, 0.0, dt, _PROBE_TIME / 5)
        self.probe = np.where(is_blind, rising, falling) * is_behind

    def trip(self, now: Situation) -> Scalar:
        has_tripped = self.unseen >= _BLIND_SPEED * self._tuning.radian
        self._estimator.is_frozen = self._estimator.is_frozen | has_tripped
        return Event.FAULT


class Oscillation(Monitor):
    """Swings of the velocity error that the feedback keeps up.

    A swing runs from one extreme to the next. Each regular one adds its growth to the evidence,
    and a little more unless the swings are dying away, as those of a struck gear do.
    """

    cause = Cause.OSCILLATION
    direction: Array
    extreme: Array  # rows: the error, its time, and the reference's velocity
    turned: Array  # the same, of the extreme before
    torques: Array  # the least and the most feedback since
    size: Array  # of the last swing
    duration: Array
    growth: Array
    peak: Array  # of the sizes in this run of swings
    mean: Array
    evidence: Array
    calm: Scalar  # the share of its damping with which the brake starts, after ringing

    def __init__(
        self,
        tuning: Tuning,
        parts: tuple[Estimator, Softening, Brake, Output],
        has_chosen_gains: bool,
    ) -> None:
        super().__init__()
        self._estimator, self._softening, self._brake, self._output = parts
        self._has_stiff_servo = tuning.has_stiff_servo
        size, self._radian = len(tuning.names), tuning.radian
        armature, lightest = tuning.model.robot.values("armature"), tuning.envelope.lightest_inertia
        # The damper acts on the rotor alone, which may be far lighter than the link.
        self._rotor = np.minimum(lightest, np.where(armature > 0, armature, lightest / 10))
        # Cogging is a part of the friction, and shakes a light rotor within its backlash.
        friction = tuning.model.mechanism.drives.coulomb_level() * (armature > 0)
        shaken = np.minimum(_COGGING_TIME * friction / self._rotor, _MOST_COGGING * self._radian)
        self._usual = _LEAST_RINGING * self._radian + shaken
        least = tuning.settings.max_oscillation.resolve(tuning.names, self._usual)
        self._least = np.where(least > 0, least, np.inf)
        # Without rotors in its model, a softer arm could not track.
        self._may_soften = np.bool_(armature.any() and not has_chosen_gains)
        self.direction, self.calm = np.ones(size), 1.0
        self.extreme, self.turned = np.zeros((2, 3, size))
        self.torques = np.zeros((2, size))
        self.size, self.duration, self.growth, self.peak, self.mean, self.evidence = np.zeros(
            (6, size)
        )

    def check(self, now: Situation) -> Reading:
        cycle, estimator = now.cycle, self._estimator
        error = np.where(now.is_following, cycle.e_dot, -cycle.v)
        here = np.stack([error, cycle.t + 0 * error, cycle.v_d * now.is_following])
        least = np.where(now.is_braking, self._usual, self._least)
        speed = (abs(estimator.velocity.pace) / self._radian).max()
        floor = least + estimator.velocity_noise + _RIPPLE * speed * self._radian
        feedback = self._output.total - now.gravity
        low, high = np.minimum(self.torques[0], feedback), np.maximum(self.torques[1], feedback)
        retreat = (self.extreme[0] - error) * self.direction
        turns = retreat > floor
        branch(turns.any(), lambda: self._judge(turns, floor, high - low, now))
        self.torques = np.where(turns, feedback, np.stack([low, high]))
        self.extreme = np.where(turns | (retreat < 0), here, self.extreme)
        self.direction = np.where(turns, -self.direction, self.direction)
        self.evidence = self.evidence * (cycle.t - self.turned[1] < 6 * self.duration)
        # A swing that is yet to turn may already have outgrown the last.
        has_outgrown = abs(self.extreme[0] - self.turned[0]) > 1.5 * self.size
        has_outgrown = has_outgrown & (self.growth > 1.5) & (self.evidence > 0.75)
        self.evidence = np.where(has_outgrown, 1.0, self.evidence)
        return Reading(self.evidence, 0.5 / (self.duration + TINY), self.size / 2)

    def _judge(self, turns: Mask, floor: Array, torque: Array, now: Situation) -> None:
        size, duration, asked = abs(self.extreme - self.turned)
        # Sampling makes the durations differ.
        is_regular = (duration < 3.01 * self.duration) & (self.duration < 3.01 * duration)
        is_driven = (size > 1.5 * asked) & (torque > _LEAST_FEEDBACK * self._rotor * size)
        is_driven = is_driven & ~(now.is_tracking & self._has_stiff_servo)  # no feedback of ours
        goes_on = is_regular & is_driven & (duration < 1.25)
        growth = np.clip(np.log((size + TINY) / (self.peak + TINY)), 0.0, 0.35)
        lasts = (size + self.size > 1.94 * self.mean) & (size > 2 * floor)
        weight = np.clip(size / (2 * _HARD_RINGING * self._radian), 0.2, 1.0) / 7
        evidence = self.evidence + growth + np.where(lasts, weight, -weight)
        # A person or a task can push slowly and regularly, but seldom harder every time.
        is_pushed = (duration > 0.5 / _SLOWEST_RINGING) & ~now.is_braking
        evidence = np.where(is_pushed, (0.95 * self.evidence + growth) * now.is_tracking, evidence)
        self.evidence = np.where(turns, np.maximum(evidence, 0.0) * goes_on, self.evidence)
        self.growth = np.where(turns, size / (self.size + TINY), self.growth)
        self.peak = np.where(turns, np.maximum(size, self.peak * goes_on), self.peak)
        self.mean = np.where(turns, size + 0.8 * goes_on * (self.mean - size), self.mean)
        self.size = np.where(turns, size, self.size)
        self.duration = np.where(turns, duration, self.duration)
        self.turned = np.where(turns, self.extreme, self.turned)

    def trip(self, now: Situation) -> Scalar:
        """The brake and the default gains are softened. Gains that a user chose stop the arm."""
        softening, is_fast = self._softening, self.figures[1] > _SLOWEST_RINGING
        growth = np.maximum((self.growth * (self.evidence >= 1)).max(), 1.0)
        cut, self.evidence = np.minimum(2 * growth**1.5, 10.0), 0 * self.evidence
        branch(now.is_braking, lambda: self._brake.soften(cut))
        self.calm = np.maximum(self.calm / np.where(is_fast, cut, 1.0), SOFTEST)
        softens = is_fast & ~now.is_braking & self._may_soften & (softening.after_ringing > SOFTEST)
        # The roll-off comes down with ω, so the gain at the resonance falls as its square.
        softer = np.maximum(softening.after_ringing / cut**0.85, SOFTEST)
        softening.after_ringing = np.where(softens, softer, softening.after_ringing)
        return np.where(softens | now.is_braking, Event.NONE, Event.FAULT)


class Reversed(Monitor):
    """Finds a joint that answers its command backwards, and lets it go.

    A joint is suspect if the opposite of its command explains its motion or, with an unknown
    rotor, if it speeds up under the brake. A push can do either, so the joint then gets no torque
    for a moment. That makes a pushed joint accelerate more, and a reversed one less.
    """

    cause = Cause.REVERSED
    torques: Array  # rows: the command that acts, the one that the motion shows, and their net
    halfway: Array
    misfit: Array  # rows: the impulse that a sound joint leaves unexplained, and a reversed one
    suspect_for: Array
    peaks: Array  # of the first two `torques` since
    sound_for: Array
    is_let_go: Mask
    is_on_trial: Mask
    is_cleared: Mask  # until it has come to rest
    findings: Array  # trials that it has failed
    clock: Scalar
    before: Array  # `torques` at the end of the last window
    was_fast: Mask  # throughout this window

    def __init__(
        self, tuning: Tuning, parts: tuple[Estimator, MomentumObserver, Brake, Output]
    ) -> None:
        super().__init__()
        self._tuning, size = tuning, len(tuning.names)
        self._estimator, self._observer, self._brake, self._output = parts
        self._friction = _BREAKAWAY * tuning.model.mechanism.drives.coulomb_level()
        self.torques, self.halfway, self.before = np.zeros((3, 3, size))
        self._strength = scales.strength(tuning)
        self.misfit, self.peaks = np.zeros((2, 2, size))
        self._window = self._brake.lag + 2.5 * _SHOWN_TIME
        self.sound_for, self.suspect_for, self.findings = np.zeros((3, size))
        self.is_let_go, self.is_on_trial = nowhere(size), nowhere(size)
        self.is_cleared, self.was_fast, self.clock = nowhere(size), nowhere(size), 0.0

    @property
    def joints(self) -> Mask:
        """Those that are taken to be reversed. A push may end during one trial, so it takes two."""
        return self.findings >= 2

    def forget(self, when: Scalar) -> None:
        """Someone else has the arm, and what it does proves nothing."""
        self.misfit, self.sound_for = self.misfit * ~when, self.sound_for * ~when

    def check(self, now: Situation) -> Reading:
        dt, added = now.cycle.dt, self._output.added
        sent = self._observer.delay.acting - added
        shown = sent + self._observer.unfiltered
        latest = np.stack([sent, shown, shown + added - now.gravity])
        self.halfway = low_pass(self.halfway, latest, dt, _SHOWN_TIME)
        self.torques = low_pass(self.torques, self.halfway, dt, _SHOWN_TIME)
        margins = self._suspicion(now)
        self.clock = self.clock + dt
        self.was_fast = self.was_fast & self._is_fast(now)
        branch(now.is_braking & (self.clock > self._window), lambda: self._try(now))
        is_found = margins >= 1
        keeps = now.is_braking
        self.findings = np.where(is_found, 2.0, self.findings * keeps)
        self.is_on_trial = self.is_on_trial & keeps & ~self.joints
        self.is_let_go = self.is_on_trial | self.joints | (self.suspect_for > 0)
        return Reading(np.maximum(margins, 1.0 * self.joints), *self.torques[:2])

    def _suspicion(self, now: Situation) -> Array:
        """It is 1 where the motion fits a reversed joint far better than a sound one."""
        tuning, dt, (sent, shown, _) = self._tuning, now.cycle.dt, self.torques
        is_sliding = abs(now.cycle.v) > STILL * tuning.radian + self._estimator.velocity_noise
        doubt = self._friction * np.stack([np.ones(len(sent)), 1 - 0.8 * is_sliding])
        misfit = abs(beyond(np.stack([shown - sent, shown + sent]), doubt))
        self.misfit = low_pass(self.misfit, misfit * _EVIDENCE_TIME, dt, _EVIDENCE_TIME)
        speed = _REVERSED_SPEED * tuning.radian + self._estimator.velocity_noise
        least, (sound, backward) = speed * tuning.lightest_inertia, self.misfit
        self.sound_for = self.sound_for + dt * (backward > 4 * sound + least)
        # A hand that guides a floating joint works against the damping, and so looks reversed.
        is_telling = abs(now.gravity - self._output.added) > abs(sent) / 4
        is_telling = is_telling | now.is_tracking | now.is_braking
        is_judged = is_telling & (self.sound_for < _EVIDENCE_TIME / 2) & ~self.is_let_go
        # Reversed motors explain every joint's motion, and a push or a load does not.
        is_alone = sound / self._strength > 2 * (self.misfit.min(axis=0) / self._strength).max()
        is_suspect = (
            is_judged & is_alone & (sound > 2.5 * backward + least) & (abs(now.cycle.v) > speed)
        )

        # A load of twice the command looks the same, but it stays when the command goes.
        was_suspect = self.suspect_for > 0
        self.suspect_for = (self.suspect_for + dt) * (is_suspect | was_suspect)
        self.peaks = np.maximum(self.peaks * was_suspect, abs(self.torques[:2]))
        is_over = self.suspect_for > self._window
        self.suspect_for = self.suspect_for * ~is_over
        cut, eased = self.peaks - abs(self.torques[:2])
        due = np.minimum(cut, self.peaks[1]) / 2  # a motor at its top speed gives less than `sent`
        self.sound_for = self.sound_for + _EVIDENCE_TIME * (is_over & (eased < due / 4))
        fit = np.minimum(sound / (1.5 * backward + least), eased / (due + TINY))
        margins: Array = is_over * fit * is_alone
        return margins

    def _is_fast(self, now: Situation) -> Mask:
        is_steady = self._brake.steady_for > 0.08  # longer than any swing of a ringing joint
        return now.is_braking & is_steady & (abs(now.cycle.v) > 0.25 * self._tuning.radian)

    def _try(self, now: Situation) -> None:
        """At the end of a window: judge the joints on trial, and put the next suspects on it."""
        (sent, _, net), (was_sent, _, was_net) = self.torques, self.before
        heading, tried = np.sign(now.cycle.v), self.is_on_trial
        least = _LEAST_EASING * self._tuning.radian * self._tuning.lightest_inertia
        least = least + 0.3 * np.minimum(abs(was_sent), abs(was_net))
        eased = (net - was_net) * np.sign(was_sent) > least
        has_slowed = np.where(self.is_let_go, tried & ~eased, net * heading < 0)
        self.is_cleared = (self.is_cleared | has_slowed) & self.was_fast
        self.findings = np.where(tried, (self.findings + 1) * eased, self.findings)
        has_relapsed = (net - was_net) * heading > least  # since the brake came back
        is_open = self.was_fast & ~has_slowed & (tried | has_relapsed)
        self.findings = self.findings * (self.joints | is_open)
        gains = self.was_fast & (net * heading > 0) & (sent * heading < 0) & ~self.is_let_go
        is_unchecked = (net * heading > 0.95 * was_net * heading) & (was_net * heading > 0)
        is_unchecked = (is_unchecked | (self.findings > 0)) & ~self.is_cleared
        # One that outruns the full brake is tried again and again.
        self.is_on_trial = gains & (is_unchecked | (abs(self._brake.effort) >= 0.95))
        self.before, self.clock, self.was_fast = self.torques, 0.0, self._is_fast(now)

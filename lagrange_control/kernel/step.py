"""One control cycle. It is traced once, and the nodes, the simulation and the plugin all run it.

    sample ─► estimate ─► monitor ─► law or brake ─► limit ─► command

It reads its inputs and parameters, and writes nothing but its state.
"""

from typing import Any

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.kernel import monitors, scales
from lagrange_control.kernel.brake import Brake
from lagrange_control.kernel.estimator import Estimator
from lagrange_control.kernel.external import External
from lagrange_control.kernel.grip import Grip
from lagrange_control.kernel.laws.gravity_compensation import Standby
from lagrange_control.kernel.laws.law import Contact, JointSpring, Law
from lagrange_control.kernel.limits import NO_LIMIT, Barrier, Fade, Output, Softening
from lagrange_control.kernel.modes import TRANSITIONS, Cause, Event, State
from lagrange_control.kernel.monitor import Cycle, Monitor, Situation
from lagrange_control.kernel.motors import Moment, Stop, motors_for
from lagrange_control.kernel.observer import MomentumObserver
from lagrange_control.kernel.oscillation import Oscillation
from lagrange_control.kernel.reversal import Reversed
from lagrange_control.kernel.scales import STILL
from lagrange_control.kernel.signals import Scalar, largest
from lagrange_control.tracing.dynamics import Dynamics
from lagrange_control.tracing.trace import Part, branch
from lagrange_control.trajectory.envelope import Envelope

_STUCK_ERROR = 5e-4  # rad: a stuck joint that is nearer is left alone, or it would hunt
_NUDGE_TIME = 0.25  # s
_HARD_PUSH = 0.05  # of the effort limit, beyond friction


class Inputs(Part):
    """All that the kernel is told."""

    t: Scalar
    q: Array
    v: Array  # NaN where the driver has none
    measured_effort: Array  # the same
    is_obeyed: Scalar  # if not, the arm ignores our commands, and no monitor trips
    reference: Array  # rows: q_d, v_d and a_d
    effort: Array  # a trajectory's own
    event: Scalar  # for `obey`
    command: Array  # for `continue_from`: the rows of a MotorCommand

    def __init__(self, size: int) -> None:
        self.t, self.is_obeyed, self.event = 0.0, np.True_, float(Event.NONE)
        self.q, self.v, self.effort = np.zeros((3, size))
        self.measured_effort = np.full(size, np.nan)
        self.reference, self.command = np.zeros((3, size)), np.zeros((5, size))


class Kernel(Part):
    """`step` is the cycle. Between two steps, `obey`, `coast` and `continue_from` may run."""

    state: Scalar
    changes: Scalar  # of state, so far
    cause: Array  # of the last: the event, the Cause, the joint and two figures
    must_restart: Scalar  # the law takes the arm over in the next cycle
    was_interrupted: Scalar  # the last sample came after the states had timed out
    is_blind: Scalar  # no state can be trusted
    has_cycle: Scalar
    times: Array  # t and dt of the last cycle
    table: Array  # its other fields
    seen: Array  # the same, as the law sees them
    trust: Array  # the share of each error that the law may integrate
    gravity: Array

    def __init__(
        self, law: Law, bare: Envelope, arms_own: Dynamics | None, scale: Array, state: State
    ) -> None:
        self.tuning = tuning = law.tuning
        size, holding = len(tuning.names), tuning.for_holding()
        self.inputs, self.contact = Inputs(size), Contact()
        self.estimator, self.observer = Estimator(tuning), MomentumObserver(tuning)
        feels = law.exerts_wrenches or tuning.settings.collision_reaction != "none"
        self.external = External(tuning, self.observer, self.contact, feels)
        self.output = Output(tuning, arms_own, scale)
        self.motors = motors_for(tuning, self.output, self.contact)
        self.softening, self.fade = Softening(tuning, bare, self.output.slew), Fade(tuning)
        self.standby, self.barrier = Standby(holding), Barrier(holding)
        self.brake = Brake(tuning, bare, self.output.passive)
        self.grip = Grip(tuning, law.is_stiff)
        self._add_monitors(law)
        self.law = law
        self._hard_push = _HARD_PUSH * scales.strength(tuning)
        self._effort_scale = tuning.settings.effort_scale.resolve(tuning.names) * tuning.torque_gain
        self._has_known_drive = scales.has_known_drive(tuning)
        self.state, self.changes, self.cause = float(state), 0.0, np.zeros(5)
        self.must_restart, self.has_cycle = np.True_, np.False_
        self.was_interrupted = self.is_blind = np.False_
        self.times, (self.table, self.seen) = np.zeros(2), np.zeros((2, 7, size))
        self.trust, self.gravity = np.zeros((2, size))

    def _add_monitors(self, law: Law) -> None:
        tuning, estimator, observer = self.tuning, self.estimator, self.observer
        parts = self.softening, self.brake, self.output
        self.oscillation = Oscillation(tuning, *parts, law.has_chosen_gains)
        self.reversed = Reversed(tuning, observer, self.brake, self.output)
        self.stuck = monitors.Stuck(
            tuning, (estimator, observer, self.softening), ~self.grip.joints
        )
        self.speed = monitors.Speed(tuning)
        self.tracking_error = monitors.TrackingError(tuning, self.softening)
        # A motor that closes its own loop cannot run away, whatever torque we add.
        self.monitors: tuple[Monitor, ...] = (
            *(self.reversed,) * tuning.takes_torque,
            self.oscillation,
            monitors.Saturation(tuning, self.output),
            self.speed,
            self.tracking_error,
            self.stuck,
            monitors.Blocked(tuning, self.contact),
        )
        if tuning.settings.collision_reaction != "none":
            self.monitors += monitors.Collision(tuning), monitors.ToolCollision(tuning)

    def step(self) -> None:
        """The whole cycle. A dropped sample leaves the last command."""
        self.sense()
        branch(self.estimator.is_good, self.respond)

    def respond(self) -> None:
        """The reference may be given before this, and a law may run between its halves."""
        self.watch()
        self.act()

    def sense(self) -> None:
        """Estimate the state from the sample."""
        inputs, estimator = self.inputs, self.estimator
        self.was_interrupted = self.has_cycle & (
            inputs.t - self.times[0] > self.tuning.state_timeout
        )
        branch(self.was_interrupted, self._lose_feedback)
        before = estimator.q
        estimator.take(inputs.t, inputs.q, inputs.v)
        self.is_blind = self.is_blind & ~estimator.is_good
        branch(estimator.has_jumped, lambda: self._skip(estimator.q - before))
        has_slipped, has_frozen = (estimator.slipped_by != 0).any(), estimator.is_frozen.any()

        def stop() -> None:
            worst = largest(np.where(has_slipped, abs(estimator.slipped_by), estimator.is_frozen))
            figures = [np.argmax(1.0 * worst), estimator.slipped_by.dot(1.0 * worst), 0.0]
            self.handle(Event.FAULT, np.where(has_slipped, Cause.SLIP, Cause.FROZEN), figures)

        branch((has_slipped | has_frozen) & inputs.is_obeyed, stop)
        estimator.accept_readings(~inputs.is_obeyed)  # whoever has the arm may well reset it
        branch(self.is_blind & self.has_cycle, self.coast)

    def watch(self) -> None:
        """Put the state beside its reference, and run the observer and the monitors."""
        cycle = self.grip.shown(self._cycle(), self.observer.torque)
        is_obeyed = self.inputs.is_obeyed
        self.observer.reset(~is_obeyed)
        self.reversed.forget(~is_obeyed)
        self.observer.update(cycle, self.inputs.measured_effort * self._effort_scale)
        self.gravity = self.tuning.dynamics.gravity(cycle.q)
        self._monitor(self._situation(cycle))
        self.seen = np.stack(self._as_seen(self.motors.shown(self._moment(cycle), is_obeyed))[2:])
        self.times, self.table = np.stack(cycle[:2]), np.stack(cycle[2:])
        self.has_cycle = np.True_

    def act(self) -> None:
        """Make the command."""
        cycle, seen = Cycle(*self.times, *self.table), Cycle(*self.times, *self.seen)
        torque = branch(self._is_braking, lambda: self.gravity, lambda: self._drive(cycle, seen))
        is_sound = (abs(torque) <= NO_LIMIT).all()
        branch(~is_sound, lambda: self.handle(Event.FAULT, Cause.BAD_TORQUE))
        self.brake.is_on = self.brake.is_on & self._is_braking & self.inputs.is_obeyed
        torque = branch(self._is_braking, lambda: self._braking(cycle), lambda: torque)
        torque = self.fade.apply(torque, self.output.total, self.output.has_command, cycle.dt)
        self.output.send(torque, cycle.q, cycle.dt, self.reversed.is_let_go)
        self.motors.send(self._moment(cycle), self.external.push, self._offset)
        self.observer.applied(self.output.total)
        branch(self._is_engaged, lambda: self._learn(cycle, seen))
        self._note_held(cycle)

    @property
    def is_open_loop(self) -> Any:
        """Whether some joint gets no feedback, so that the driver had better take the arm."""
        estimator = self.estimator
        unseen = estimator.is_frozen + abs(estimator.slip) + self.reversed.joints
        return self.is_blind + unseen.sum() > 0

    def _moment(self, cycle: Cycle) -> Moment:
        is_following = self._is_following
        return Moment(cycle, self._is_engaged, is_following, is_following & self.law.is_stiff)

    @property
    def _offset(self) -> Any:
        """From q to the readings, by which motors go."""
        reading, slip, q = self.estimator.reading, self.estimator.slip, self.estimator.q
        return slip + self.tuning.turns(reading - slip - q)

    @property
    def _is_engaged(self) -> Scalar:
        return self.state == State.ENGAGED

    @property
    def _is_following(self) -> Scalar:
        return self._is_engaged & self.law.follows_trajectories

    @property
    def _is_braking(self) -> Scalar:
        return self.state >= State.HALTED

    def _cycle(self) -> Cycle:
        t, q, v = self.estimator.t, self.estimator.q, self.estimator.v
        period = 1 / self.tuning.rate
        elapsed = np.where(self.has_cycle, t - self.times[0], period)
        self.softening.note_period(np.minimum(elapsed, self.tuning.state_timeout))
        own = np.stack([q, v, 0 * q])
        goes_on = self._is_following & ~self.must_restart
        reference = self.motors.paced(self.inputs.reference, elapsed, goes_on)
        q_d, v_d, a_d = np.where(self._is_following, reference, own)
        # The cap keeps the integrators from taking one large step after a gap.
        dt: Scalar = np.minimum(elapsed, 3 * period)
        return Cycle(t, dt, q, v, q_d, v_d, a_d, q_d - q, v_d - v)

    def _situation(self, cycle: Cycle) -> Situation:
        J, external = self.tuning.dynamics.jacobian(cycle.q, self.tuning.tool), self.external
        leaning = self.inputs.effort * self._is_following
        leaning = np.where(self.grip.joints, -self.observer.torque, leaning)
        external.note_sinking(J, cycle, self.estimator, self._moment(cycle).is_tracking)
        is_seen = ~self.estimator.is_blind & ~self.reversed.is_let_go
        share = is_seen * self.oscillation.calm**2 * self.softening.share
        external.update(J, self.gravity, leaning, cycle, share)
        external.drop(~self.inputs.is_obeyed | (self.state == State.STANDBY))
        modes = self._is_braking, *self._moment(cycle)[1:]
        torques = external.load, external.carried, external.pressing, external.stiction
        return Situation(
            cycle, *modes, *self._motion(cycle), self.gravity, J, external.torque, *torques
        )

    def _motion(self, cycle: Cycle) -> tuple[Array, Array, Scalar, Scalar]:
        estimator, observer, noise = self.estimator, self.observer, self.estimator.velocity_noise
        is_sliding = abs(cycle.v) > STILL * self.tuning.radian + noise
        # The last count of a coarse encoder is a jolt, which the observer must first forget.
        is_silent = (estimator.silent_for > observer.settling_time) & observer.is_settled
        return estimator.velocity.pace, noise, is_sliding, is_silent

    def _monitor(self, now: Situation) -> None:
        """Of the monitors that trip at once, the first with the gravest event names the cause."""
        event: Scalar = Event.NONE
        report = np.zeros(4)
        for monitor in (*self.monitors, *self.law.monitors):
            asked = monitor.watch(now, self.inputs.is_obeyed)
            wins = (asked != Event.NONE) & (event != Event.FAULT)
            event = np.where(wins, asked, event)
            report = np.where(wins, np.concatenate([[monitor.cause], monitor.figures]), report)
        branch(event != Event.NONE, lambda: self.handle(event, report[0], report[1:]))

    def _as_seen(self, cycle: Cycle) -> Cycle:
        """The cycle with softened errors, and a velocity whose error is rolled off.

        That delays no feedforward. Without a reference, the error is the velocity itself.
        """
        is_following = self._is_following
        time = np.where(self._is_engaged, self.tuning.roll_off, self.standby.tuning.roll_off)
        wanted = cycle.v_d * is_following
        error = self.softening.rolled_off(wanted - cycle.v, cycle.dt, time, self.must_restart)
        v = wanted - error * np.where(self._is_engaged, 1.0, self.softening.share)
        self.trust = self._trust(cycle) * self.softening.share * ~self.grip.is_capped
        v_d, e = np.where(is_following, cycle.v_d, v), cycle.e * is_following
        cycle = cycle._replace(v=v, v_d=v_d, e=e, e_dot=error * is_following)
        return self.softening.applied(cycle, self._moment(cycle).is_tracking)

    def _trust(self, cycle: Cycle) -> Any:
        """A joint that shows no motion is stuck or has a dead encoder, and must not be wound up.

        While its reference rests, it gets one nudge, which is then taken back.
        """
        estimator = self.estimator
        silent_for = estimator.silent_for
        is_near = abs(cycle.e) < _STUCK_ERROR * self.tuning.radian + estimator.noise.step
        nudge = np.where(silent_for < _NUDGE_TIME, 1.0, -1.0) * (silent_for < 2 * _NUDGE_TIME)
        share = np.where(is_near, 0.0, np.where(estimator.is_blind, nudge, 1.0))
        return np.where((silent_for > 0) & (cycle.v_d == 0), share, 1.0)

    def _drive(self, cycle: Cycle, seen: Cycle) -> Any:
        """The law's torque or standby's, plus the trajectory's own and the limits' repulsion."""
        standby, motors = self.standby, self.motors
        load = self.external.carried * self.law.is_given_load
        branch(self.must_restart, lambda: motors.restart(self._held - load))
        torque, spring = branch(
            self._is_engaged,
            lambda: (self._law(seen), self.law.spring(seen)),
            lambda: (standby.torque(seen), standby.spring(seen)),
        )
        self.must_restart, share = np.False_, self.softening.in_motors
        torque = torque + motors.take_over(JointSpring(*spring), self._moment(cycle), seen, share)
        torque = self.grip.applied(torque, cycle, self.gravity, self._is_following)
        torque = torque + (self.inputs.effort + load + self.stuck.probe) * self._is_following
        torque = torque + self.barrier.torque(seen, self._is_following, self._is_engaged)
        is_sound = (abs(torque) <= NO_LIMIT).all()
        capped = self.output.capped(torque, cycle, self.gravity, self._is_following)
        return np.where(is_sound, capped, torque)

    def _law(self, seen: Cycle) -> Array:
        law = self.law
        branch(self.must_restart, lambda: law.reset(seen))
        return (
            law.torque_in_contact(seen, self.contact) if law.exerts_wrenches else law.torque(seen)
        )

    @property
    def _held(self) -> Any:
        """The torque beyond the model's that has held the arm."""
        return self.external.carried + self.brake.held.needed.value

    def _learn(self, cycle: Cycle, seen: Cycle) -> None:
        paced = self.trust * self.external.pace
        trust = np.where(self._has_known_drive & self.law.is_given_load, paced, self.trust)
        self.law.learn(seen._replace(e=seen.e * trust), self.output.is_saturated)
        self.motors.learn(self._moment(cycle), paced)
        self.table = np.stack(self.law.logged_cycle(cycle)[2:])

    def _note_held(self, cycle: Cycle) -> None:
        # While a joint slides, friction that its model lacks would pass for a load.
        is_known = self._has_known_drive | (abs(cycle.v) < STILL * self.tuning.radian)
        is_holding = (self._is_following | self._is_braking) & ~self.contact.is_intended & is_known
        needed = self.brake.held.needed
        needed.set(0.0, ~self._is_following & ~self._is_braking)
        needed.add(-self.external.torque - self.external.carried, cycle.dt * is_holding)

    def _braking(self, cycle: Cycle) -> Any:
        brake, estimator = self.brake, self.estimator
        acts = (self.output.effort > 0) & ~self.reversed.is_let_go  # a passive joint has no brake
        softening, is_first = self.oscillation.calm, ~brake.is_on
        branch(is_first, lambda: brake.start(cycle.q, cycle.v * acts, softening))
        weight = self.gravity + self.tuning.friction.offset
        noise, late = estimator.velocity_noise, self.softening.lateness
        torque = weight + self.external.carried + brake.torque(cycle, weight, noise, acts, late)
        is_pushed = (abs(self.external.push) > self._hard_push).any()
        stop = Stop(is_first, brake.is_arriving, estimator.slip != 0, is_pushed)
        return torque + self.motors.hold(cycle, stop)

    def handle(self, event: Scalar, cause: Scalar, figures: Any = (0.0, 0.0, 0.0)) -> None:
        """Make the transition that the table gives."""
        after, fades = self.state, np.False_
        for kind, transition in TRANSITIONS.items():
            target = sum(float(x) * (self.state == k) for k, x in enumerate(transition.after))
            after = np.where(event == kind, target, after)
            fades = fades | ((event == kind) & transition.fades)
        changes = after != self.state
        self.observer.reset(changes & (self.state == State.STANDBY))  # the arm may not have obeyed
        self.state, self.changes = after, self.changes + changes
        self.cause = np.where(changes, np.stack([event + 0.0, cause + 0.0, *figures]), self.cause)
        self.must_restart = self.must_restart | changes | (event == Event.RESTART)
        is_smoothed = np.bool_(False) | (event == Event.FADE) | (event == Event.RESTART)
        self.fade.is_due = np.where(changes, fades, self.fade.is_due | is_smoothed)
        self.fade.left = self.fade.left * (fades | ~changes)
        accepts = np.False_ | (event == Event.ENGAGE) | (event == Event.STANDBY)
        has_slipped = (self.estimator.slip != 0).any()
        self.estimator.accept_readings(accepts)
        branch(accepts & has_slipped, lambda: self.motors.place(self.estimator.q))

    def obey(self) -> None:
        """Handle the event that was asked for."""
        self.handle(self.inputs.event, Cause.REQUEST)

    def coast(self) -> None:
        """Open loop: command the gravity of the last trusted position, and any spring to it."""
        self._lose_feedback()
        self.fade.is_due = ~self._is_braking
        q, period = self.table[0], 1 / self.tuning.rate
        rest = Cycle(self.times[0], period, q, 0 * q, q, *np.zeros((4, len(q))))
        # What else held the arm may have been friction, which is safe only beside a spring.
        torque = self.external.carried if self.tuning.takes_torque else self._held
        torque = torque + self.tuning.dynamics.gravity(q)
        torque = torque + self.motors.hold(rest, Stop(np.False_, np.True_, np.False_, np.False_))
        self.output.send(torque, q, period, self.reversed.is_let_go)
        self.motors.send(Moment(rest, np.False_, np.False_, np.False_), 0 * q, self._offset)

    def continue_from(self) -> None:
        """Take the command that someone else sent as our last."""
        cycle = Cycle(*self.times, *self.table)
        self.output.continue_from(self.motors.torque_of(self.inputs.command, cycle), cycle.q)
        self.fade.is_due, self.fade.has_held, self.fade.left = ~self._is_braking, np.False_, 0.0
        is_still = (abs(self.estimator.velocity.pace) < STILL * self.tuning.radian).all()
        held = is_still * (self.output.total - self.gravity - self.tuning.friction.offset)
        self.external.drop(np.True_)
        self.brake.held.needed.set(held, np.True_)

    def _skip(self, jump: Array) -> None:
        """The position has jumped, and the arm has not."""
        self.observer.reset(np.True_)
        self.brake.skip(jump)
        self.motors.place(self.estimator.q)
        self.fade.is_due = self.fade.is_due | (~self._is_braking & ~self.must_restart)

    def _lose_feedback(self) -> None:
        """The next state is held, wherever it is."""
        self.is_blind, self.must_restart, self.brake.is_on = np.True_, np.True_, np.False_
        self.observer.reset(np.True_)

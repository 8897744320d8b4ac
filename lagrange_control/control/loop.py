"""The control loop: one step, and the state that lasts from one to the next."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.control.brake import Brake
from lagrange_control.control.config import Config
from lagrange_control.control.estimator import Estimator
from lagrange_control.control.fade import Fade
from lagrange_control.control.force.contact_task import ContactTask
from lagrange_control.control.force.sensor import ForceSensor
from lagrange_control.control.laws.law import Cycle, Law
from lagrange_control.control.modes import MODES, TRANSITIONS, Event, Mode, State
from lagrange_control.control.output import Output
from lagrange_control.control.position_check import Verdict
from lagrange_control.control.supervisor import Supervisor
from lagrange_control.trajectory.generator import ReferenceGenerator
from lagrange_control.trajectory.goal import Goal, Outcome
from lagrange_control.trajectory.goal_tracker import GoalTracker
from lagrange_control.trajectory.plan import Plan

Send = Callable[[Array], None]


class Snapshot(NamedTuple):
    """What other threads read: all of it is from one moment."""

    mode: Mode
    cause: str
    cycle: Cycle | None
    plan: Plan | None  # the newest target, if it is a plan
    torque: Array | None  # at the joints, with what the arm adds
    is_open_loop: bool  # some joint gets no feedback, so the driver had better take the arm


class Loop:
    """One thread at a time may use it, and each request acts between two steps."""

    def __init__(self, config: Config, state: State) -> None:
        self.config, self.state, self.cause = config, state, ""
        self.estimator = Estimator(config.tuning.envelope)
        self.generator = ReferenceGenerator(config.planner, config.tuning.rate, self._measured)
        self.goals = GoalTracker()
        self.supervisor = Supervisor(config)
        self.output, self._fade = Output(), Fade()
        self.cycle: Cycle | None = None
        self.force_sensor = ForceSensor()
        self.contact: ContactTask | None = None  # contact is intended
        self.blind = False  # no state can be trusted
        self._brake: Brake | None = None
        self._restart = True  # the law takes over from the arm's next state
        self._outgoing: Config | None = None  # that of the last cycle, if it has been replaced
        self._feedforward: Array | None = None
        self._rate_error: Array | None = None
        self._seen = -np.inf  # when the last sample came, good or bad
        self._zero = np.zeros(len(config.tuning.names))
        self.publish()

    def step(self, t: float, q: Array, v: Array | None, send: Send, obeyed: bool = True) -> bool:
        """Answer a sample through `send`, and say whether it was good. What can wait comes after.

        `obeyed` is False while the arm ignores our commands. No guard trips then.
        """
        if not self._estimate(t, q, v, obeyed):
            command = self.coast("The states are impossible.") if self.blind else self.output.last
            if command is not None:
                send(command)
            return False
        self.goals.start_deferred()
        try:
            cycle, seen, command = self._command(t, obeyed)
        except Exception as error:  # a law from another package must not leave the arm alone
            self.handle(Event.FAULT, f"The law failed: {error!r}")
            cycle, seen, command = self._command(t, obeyed)
        send(command)
        self.cycle = cycle if (law := self.law) is None else law.logged_cycle(cycle)
        self._review(cycle, seen, obeyed)
        self.publish()
        return True

    def _estimate(self, t: float, q: Array, v: Array | None, obeyed: bool) -> bool:
        estimator, timeout = self.estimator, self.config.tuning.state_timeout
        gap, self._seen = t - self._seen > timeout, t
        # A motion that was given during a pause may start after it, if the arm stayed put.
        is_late = self.cycle is not None and t - self.cycle.t > timeout
        if is_late and not (gap and self.goals.current and self.generator.can_start_at(q)):
            self._lose_feedback("The states were interrupted.")
        verdict = estimator.take(t, q, v, self.config.settings.velocity_filter, gap)
        if verdict is Verdict.DROPPED:
            return False
        self.blind = False
        if verdict is not Verdict.GOOD:
            assert estimator.q is not None
            self.config.observer.reset()
            if self._brake is not None:
                self._brake.skip_to(estimator.q)
            elif verdict is Verdict.SHIFTED:
                self._fade.begin()
            if verdict is Verdict.SLIPPED and obeyed:
                self.handle(Event.FAULT, estimator.positions.slip_cause)
        if estimator.slip is not None and not obeyed:  # whoever has the arm may well reset it
            estimator.accept_readings()
        if estimator.has_frozen and obeyed:
            self.handle(Event.FAULT, estimator.frozen_cause())
        return True

    def _command(self, t: float, obeyed: bool) -> tuple[Cycle, Cycle, Array]:
        """The cycle, the same as the law saw it, and the command: law or brake, then limits."""
        config, law = self.config, self.law
        cycle = seen = self._cycle(t)
        if law is None:
            torque = self._braking(cycle, obeyed)
        else:
            rolled_off = self._rolled_off(cycle, law)
            seen = config.limits.within_reach(rolled_off)
            torque = self._driving(config, law, seen)
        torque, is_capped = config.limits.cap_feedback(torque, cycle, self._is_following)
        outgoing, self._outgoing = self._outgoing, None
        if outgoing is not None and law is not None:
            old_law = outgoing.law if law is config.law else outgoing.standby
            before = self._driving(outgoing, old_law, outgoing.limits.within_reach(rolled_off))
            before, _ = outgoing.limits.cap_feedback(before, cycle, self._is_following)
            self._fade.add(before - torque)
        duration = config.settings.transition_time
        torque = self._fade.apply(torque, self.output.total, cycle.dt, duration)
        return cycle, seen, self.output.command(config.limits, torque, cycle.q, cycle.dt, is_capped)

    @property
    def law(self) -> Law | None:
        """The law that the state calls for, or None for the brake."""
        if self.state is State.ENGAGED:
            return self.config.law
        return self.config.standby if self.state is State.STANDBY else None

    @property
    def _is_following(self) -> bool:
        return self.state is State.ENGAGED and self.config.law.follows_trajectories

    def _cycle(self, t: float) -> Cycle:
        """The state beside its reference. A law that is due to take over does so here."""
        q, v, period = self.estimator.q, self.estimator.v, 1 / self.config.tuning.rate
        assert q is not None
        # The cap keeps the integrators from taking one large step after a gap.
        dt = min(t - self.cycle.t, 3 * period) if self.cycle else period
        law, generator, feedforward = self.law, self.generator, None
        if law is not None and law.has_target and self.goals.current is not None:
            self._restart = True  # a trajectory replaces the target pose
            self._fade.begin()
        if self._is_following:
            if self._restart and self.goals.current is None:
                generator.stop(t, self._measured())
            state, feedforward = generator.sample(t), generator.target.effort(t)
            q_d, v_d, a_d = state[0], state[1], state[2]
            if generator.has_jumped:
                generator.has_jumped = False
                self._restart_law()
            cycle = Cycle(t, dt, q, v, q_d, v_d, a_d, q_d - q, v_d - v)
            if (feedforward is None) is not (self._feedforward is None):
                self._fade.begin()
        else:
            cycle = Cycle(t, dt, q, v, q, v, self._zero, self._zero, self._zero)
        self._feedforward = feedforward
        if self._restart and law is not None:
            self._restart, self._rate_error = False, None
            law.reset(cycle)
        return cycle

    def _rolled_off(self, cycle: Cycle, law: Law) -> Cycle:
        """The cycle with its velocity error low-passed, which delays no feedforward."""
        error = cycle.e_dot if law.follows_trajectories else -cycle.v
        if not (time := law.tuning.roll_off):
            self._rate_error = error
            return cycle
        last = error if self._rate_error is None else self._rate_error
        self._rate_error = error = last + (error - last) * (cycle.dt / (time + cycle.dt))
        t, dt, q, _, q_d, v_d, a_d, e, e_dot = cycle
        if law.follows_trajectories:
            return Cycle(t, dt, q, v_d - error, q_d, v_d, a_d, e, error)
        return Cycle(t, dt, q, -error, q_d, -error, a_d, e, e_dot)

    def _driving(self, config: Config, law: Law, cycle: Cycle) -> Array:
        """The law's torque, plus the trajectory's own and the repulsion from the limits."""
        torque = law.torque(cycle) if self.contact is None else self.contact.torque(law, cycle)
        if torque.shape != cycle.q.shape:
            raise ValueError(f"its torque is {torque}")
        if self._feedforward is not None:
            torque = torque + self._feedforward
        if self.supervisor.is_near_limit:
            torque = torque + config.barrier.torque(
                cycle, has_reference=law.follows_trajectories, at_limits=law is config.standby
            )
        return torque

    def _braking(self, cycle: Cycle, obeyed: bool) -> Array:
        t, dt, q, v = cycle[:4]
        if self.config.limits.motors is not None:  # a passive joint cannot be braked
            v = v * self.config.limits.motors
        if self._brake is None or not obeyed:
            self._brake = Brake(t, q, v, self.supervisor.brake_softening)
        noise, weight = self.estimator.noise.velocity, self.config.tuning.weight(q)
        return self._brake.torque(self.config.brake, t, dt, q, v, noise, weight)

    def _review(self, cycle: Cycle, seen: Cycle, obeyed: bool) -> None:
        """Integrators, guards and the goal, whose verdicts act from the next cycle on."""
        law = self.law
        try:
            if law is not None:
                law.learn(seen, self.output.saturated)
                if self.contact is not None:
                    self._review_contact(self.contact, cycle)
        except Exception as error:
            self.handle(Event.FAULT, f"The law failed: {error!r}")
        watched = cycle
        if self.generator.target.is_soft:  # the arm may lean on something
            watched = cycle._replace(v_d=self._zero)
        verdict = self.supervisor.review(
            self.config, watched, law, self._brake, self.estimator, self.output, obeyed
        )
        if verdict is not None:
            self.handle(*verdict)
        guard = self.config.collision_guard
        if guard is not None and self.contact is None and self._is_following:
            is_unplanned = self.goals.current is None or not self.generator.is_planned
            is_streaming = is_unplanned and (self.config.law.has_target or cycle.v_d.any())
            if is_streaming and (problem := guard.review(cycle)) is not None:
                self.handle(Event.FAULT, problem)
        if (failure := self.goals.check(self.generator, cycle.t, cycle.e, cycle.e_dot)) is not None:
            if self.config.law.is_stiff:
                self.handle(Event.ABORT, failure)
            else:  # a soft law yields by itself, once its spring is slack
                self._restart_law()

    def _review_contact(self, contact: ContactTask, cycle: Cycle) -> None:
        self.supervisor.is_observing = True
        problem, has_ended = contact.review(self.config, cycle, self.force_sensor)
        if has_ended:  # a guarded move holds where the arm is, and not where its reference got to
            self.goals.end(Outcome.SUCCEEDED, "")
            self.generator.stop(cycle.t, np.outer([1, 0, 0], cycle.q))
        if problem is not None:
            self.handle(Event.FAULT, problem)
        elif contact.is_over:
            self.contact = None

    def handle(self, event: Event, cause: str = "") -> None:
        """Make the transition that the table gives."""
        transition = TRANSITIONS[event]
        if event in (Event.ENGAGE, Event.STANDBY):
            self.estimator.accept_readings()
        before, self.state = self.state, transition.after[self.state]
        if self.state is not before:
            self.cause, self._restart, self._outgoing = cause, True, None
            if event is not Event.MOVE:
                self.goals.end(transition.outcome, cause)
                self.contact = None
            if self.law is not None:
                self._brake = None
            if self.state is State.ENGAGED:  # until now, the arm may not have obeyed us
                self.config.observer.reset()
            (self._fade.begin if transition.fades else self._fade.drop)()
            self.publish()

    def publish(self) -> None:
        """Replace the snapshot."""
        backwards = self._brake is not None and bool(self._brake.backwards.joints.any())
        self.snapshot = Snapshot(
            MODES[self.state],
            self.cause,
            self.cycle,
            newest if isinstance(newest := self.generator.newest, Plan) else None,
            self.output.total,
            self.blind or self.estimator.has_frozen or self.estimator.slip is not None or backwards,
        )

    def notices(self) -> tuple[str, ...]:
        """The faults that the loop is working around."""
        notices = (
            self.estimator.positions.notice,
            self.estimator.velocities.notice,
            self.force_sensor.notice(self.cycle),
            self.supervisor.ringing_notice,
            self.supervisor.backwards_notice,
        )
        return tuple(filter(None, notices))

    def reconfigure(self, config: Config) -> None:
        """Go on with other settings, without a torque step."""
        old, self.config = self.config, config
        self.generator.planner, self.generator.rate = config.planner, config.tuning.rate
        config.observer.inherit(old.observer)
        is_same_law = type(config.law) is type(old.law)
        if self.cycle and (self.law is None or not is_same_law):  # for a new payload
            self._fade.add(old.tuning.weight(self.cycle.q) - config.tuning.weight(self.cycle.q))
        if is_same_law:
            config.law.inherit(old.law)
            rang = config.tuning.softening < old.tuning.softening  # and that torque must go at once
            self._outgoing = None if self._restart or rang else self._outgoing or old
        elif self.state is State.ENGAGED:
            if not (old.law.is_stiff and config.law.follows_trajectories):
                self.goals.end(Outcome.PREEMPTED, "The law was changed.")
            self.contact = None
            self._restart_law()
        elif self.state is State.HALTED:
            self.handle(Event.MOVE)

    def continue_from(self, command: Array, q: Array) -> None:
        """Take a command that someone else sent as our last."""
        self.output.continue_from(self.config.limits, command, q)
        if self.law is not None:
            self._fade = Fade()
            self._fade.begin()

    def _restart_law(self) -> None:
        self._restart, self._outgoing = True, None
        self._fade.begin()

    def _measured(self) -> Array:
        return np.array([self.estimator.q, self.estimator.motion, self._zero])

    def anticipate(self, t: float) -> None:
        """Work out the reference for time t ahead of its cycle."""
        if self._is_following and not self._restart:
            self.generator.sample(t, is_ahead=True)

    def resume(self, t: float) -> None:
        """Before a new motion: put the reference on the arm, if the arm was not following it."""
        is_idle = self.state is not State.ENGAGED or self._restart or self.config.law.has_target
        if is_idle and self.estimator.q is not None and self.goals.current is None:
            self.generator.stop(t, self._measured())

    def start(self, plan: Plan, goal: Goal, now: float, origin: float | None) -> None:
        """Replace the motion by a joined plan. If this raises, the old one goes on."""
        self.resume(now)
        self.generator.follow(replace(plan, goal=goal), now, origin)
        self.goals.replace(goal, "trajectory")
        self.handle(Event.MOVE)

    def aim(self, t: float, pose: Array) -> None:
        """Give a target pose to a law that takes it itself, which ends any trajectory."""
        if self._restart and self.state is State.ENGAGED:  # or the next cycle would forget it
            self._cycle(t)
        self.config.law.aim(pose)
        if self.state is State.HALTED:
            self.handle(Event.MOVE)
            self.aim(t, pose)
        if self.goals.current is not None:
            self.goals.end(Outcome.PREEMPTED, "A target pose replaced the trajectory.")
            self.generator.stop(t)

    def cancel(self) -> None:
        """End the trajectory or the approach to a target pose, and slow down smoothly."""
        self.goals.end(Outcome.CANCELLED, "The motion was cancelled.")
        if self.contact is not None:
            self.contact.release()
        if self.config.law.has_target or self.generator.target.is_soft:
            self._restart_law()
        elif self.cycle is not None:
            self.generator.stop(self.cycle.t)

    def _lose_feedback(self, reason: str) -> None:
        """End the motion. The next state is held, wherever it is."""
        self.goals.end(Outcome.LEFT_PATH, reason)
        self.contact = None
        self.blind, self._restart, self._outgoing, self._brake = True, True, None, None
        self.config.observer.reset()

    def coast(self, reason: str) -> Array | None:
        """Open loop: end the motion, and command the gravity of the last trusted position."""
        if self.cycle is None:
            return None
        self._lose_feedback(reason)
        if self.law is not None:
            self._fade.begin()
        config, q = self.config, self.cycle.q
        gravity = config.tuning.dynamics.gravity(q)
        command = self.output.command(config.limits, gravity, q, 1 / config.tuning.rate, False)
        self.publish()
        return command.copy()

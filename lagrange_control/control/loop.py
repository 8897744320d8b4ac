"""The loop around the kernel: it supplies the reference, follows the goals, and gives the words."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, cast

import numpy as np

from lagrange_control.arrays import Array, any_true
from lagrange_control.control.causes import describe
from lagrange_control.control.command import Command, MotorCommand
from lagrange_control.control.config import ACT, COAST, CONTINUE, OBEY, SENSE, WATCH, Config
from lagrange_control.control.contact import ContactTask
from lagrange_control.control.force_sensor import ForceSensor
from lagrange_control.kernel.laws.law import Given
from lagrange_control.kernel.modes import MODES, TRANSITIONS, Cause, Event, State
from lagrange_control.kernel.monitor import Cycle
from lagrange_control.kernel.motors import StiffServo
from lagrange_control.trajectory.generator import GoalTracker, ReferenceGenerator
from lagrange_control.trajectory.goal import Goal, Outcome
from lagrange_control.trajectory.plan import Plan

Send = Callable[[Any], None]  # takes a Command
_MOVING = 0.0125  # rad/s beyond the noise


class Loop:
    """One thread at a time may use it, and each request acts between two steps.

    Any thread may read `status`, `cycle` and `torque`, each of which is from one moment.
    """

    def __init__(self, config: Config) -> None:
        self.config, self.kernel = config, config.kernel
        self.state = State(int(self.kernel.state))
        self.status = MODES[self.state], ""  # the mode and its cause
        self.generator = ReferenceGenerator(config.planner, config.tuning.rate, self.measured)
        self.goals, self.force_sensor = GoalTracker(), ForceSensor()
        self.last: tuple[list[float], Array] | None = None  # the last cycle's times and table
        self.contact: ContactTask | None = None  # contact is intended
        self.after_step: Callable[[], None] | None = None  # for whoever records every cycle
        self._changes, self._has_effort = 0.0, False

    def step(
        self,
        t: float,
        q: Array,
        v: Array | None,
        send: Send,
        obeyed: bool = True,
        effort: Array | None = None,
    ) -> bool:
        """Answer a sample through `send`, and say whether it was good. What can wait comes after.

        `obeyed` is False while the arm ignores our commands. No monitor trips then.
        """
        kernel, run = self.kernel, self.config.machine.run
        inputs = kernel.inputs
        inputs.t[()], inputs.is_obeyed[()] = t, obeyed
        inputs.q[...], inputs.v[...] = q, np.nan if v is None else v
        inputs.measured_effort[...] = np.nan if effort is None else effort
        run[SENSE]()
        is_good = bool(kernel.estimator.is_good)
        if kernel.was_interrupted:
            self._interrupt(is_good)
        self._note_change()
        if not is_good:
            if kernel.output.has_command:
                send(self.command())
            return False
        self.goals.start_deferred()
        self._give_reference(t)
        run[WATCH]()
        seen = None if kernel.law is self.config.law else self._run_law()
        run[ACT]()
        send(self.command())
        self.last = kernel.times.tolist(), kernel.table.copy()
        self._note_change()
        if self.state is State.ENGAGED:
            self._review(t, seen)
        if self.after_step is not None:
            self.after_step()
        return True

    @property
    def cycle(self) -> Cycle | None:
        """The last good one."""
        return self._cycle if self.last else None

    @property
    def _cycle(self) -> Cycle:
        times, table = cast(Any, self.last)
        return Cycle(*times, *table)

    @property
    def torque(self) -> Array:
        """The last at the joints, with what the arm adds."""
        return self.kernel.output.total.copy()

    def command(self) -> Command:
        """The last one."""
        kernel = self.kernel
        if kernel.tuning.takes_torque:
            return kernel.output.command.copy()
        return MotorCommand(*kernel.motors.command.copy())

    def _interrupt(self, is_good: bool) -> None:
        """The states had timed out. A motion given since may start, if the arm stayed put."""
        if not (is_good and self.goals.current and self.generator.can_start_at(self.position)):
            self._end_motion(Outcome.LEFT_PATH, "The states were interrupted.")

    def _give_reference(self, t: float) -> None:
        kernel, generator = self.kernel, self.generator
        if self.state is not State.ENGAGED:
            return
        if kernel.must_restart:
            self._guarded(lambda: self.config.law.prepare(self.position))
            if self.goals.current is None:
                generator.stop(t, self.measured())
        if not self._is_following:
            return
        kernel.inputs.reference[...] = generator.sample(t)
        if generator.has_jumped:
            generator.has_jumped = False
            self.handle(Event.RESTART)
        effort = generator.target.effort(t)
        if effort is not None or self._has_effort:
            kernel.inputs.effort[:] = 0.0 if effort is None else effort
            if self._has_effort is (effort is None):
                self._has_effort = effort is not None
                self.handle(Event.FADE)

    def _run_law(self) -> Cycle | None:
        """Run a law that is not traced, between the kernel's two halves. Return what it saw."""
        kernel, law, given = self.kernel, self.config.law, self.kernel.law
        assert isinstance(given, Given)
        self._note_change()
        if self.state is not State.ENGAGED:
            return None
        seen = Cycle(*kernel.times.tolist(), *kernel.seen.copy())

        def run() -> None:
            if kernel.must_restart:
                law.reset(seen)
            torque = law.torque(seen)
            if np.shape(torque) != seen.q.shape:
                raise ValueError(f"its torque is {torque}")
            given.given[:] = torque
            if not kernel.tuning.takes_torque:
                given.given_spring[:] = law.spring(seen)

        self._guarded(run)
        return seen

    def _guarded(self, call: Callable[[], None]) -> None:
        try:
            call()
        except Exception as error:  # a law from another package must not leave the arm alone
            self.handle(Event.FAULT, f"The law failed: {error!r}")

    def _review(self, t: float, seen: Cycle | None) -> None:
        """Contact, collisions ahead and the goal, whose verdicts act from the next cycle on."""
        config, kernel, generator = self.config, self.kernel, self.generator
        if seen is not None:
            learnt = seen._replace(e=seen.e * kernel.trust)
            self._guarded(lambda: config.law.learn(learnt, np.bool_(kernel.output.is_saturated)))
        # Admittance yields to the sensor at all times.
        if self.contact is not None or kernel.tuning.has_stiff_servo:
            self.force_sensor.tell(config, self._cycle)
        if self.contact is not None:
            self._review_contact(self.contact, self._cycle)
        elif (guard := config.collision_guard) is not None and self._is_following:
            is_unplanned = self.goals.current is None or not generator.is_planned
            is_moving = is_unplanned and any_true(generator.state[1] != 0)
            if is_moving and (problem := guard.review(self._cycle)):
                self.handle(Event.FAULT, problem)
        e, e_dot = kernel.table[-2], kernel.table[-1]
        if (failure := self.goals.check(generator, t, e, e_dot)) is not None:
            # A soft law yields by itself, once its spring is slack.
            self.handle(Event.ABORT if config.law.is_stiff else Event.RESTART, failure)

    def _review_contact(self, contact: ContactTask, cycle: Cycle) -> None:
        problem, has_ended = contact.review(self.config, cycle, self.force_sensor)
        if has_ended:  # a guarded move holds where the arm is, and not where its reference got to
            self.goals.end(Outcome.SUCCEEDED, "")
            self.generator.stop(cycle.t, np.outer([1, 0, 0], cycle.q + contact.sag))
        if problem is not None:
            self.handle(Event.FAULT, problem)
        elif contact.is_over:
            self._end_contact()

    @property
    def _is_following(self) -> bool:
        return self.state is State.ENGAGED and self.config.law.follows_trajectories

    @property
    def time(self) -> float:
        """That of the last good sample."""
        return float(self.kernel.estimator.t)

    @property
    def position(self) -> Array:
        """The last good one."""
        return self.kernel.estimator.q.copy()

    @property
    def blind(self) -> bool:
        """Whether no state can be trusted."""
        return bool(self.kernel.is_blind)

    def measured(self) -> Array:
        """Rows q, v and zero, with v only where it is clearly no noise: that sets off friction."""
        estimator, motors = self.kernel.estimator, self.kernel.motors
        if isinstance(motors, StiffServo) and self.kernel.output.has_command:
            return np.array([motors.q, motors.v, 0 * motors.v])  # its command must not jump
        least = _MOVING * self.config.tuning.radian + estimator.velocity_noise
        is_moving = abs(estimator.v) > least
        return np.array([estimator.q, estimator.v * is_moving, 0 * estimator.v])

    def handle(self, event: Event, cause: str = "") -> None:
        """Have the kernel make the transition that its table gives."""
        self.kernel.inputs.event[()] = event
        self.config.machine.run[OBEY]()
        self._note_change(cause)

    def _note_change(self, words: str = "") -> None:
        """Follow a change of the kernel's state. One that was asked for has these `words`."""
        if (changes := self.kernel.changes.item()) == self._changes:
            return
        event, cause, *figures = self.kernel.cause.tolist()
        self._changes, self.state = changes, State(int(self.kernel.state))
        words = describe(self.config.law, Cause(int(cause)), *figures) if cause else words
        if event != Event.MOVE:
            self._end_motion(TRANSITIONS[Event(int(event))].outcome, words)
        self.status = MODES[self.state], words

    def _end_motion(self, outcome: Outcome, message: str) -> None:
        self.goals.end(outcome, message)
        self._end_contact()

    def _end_contact(self) -> None:
        contact = self.kernel.contact
        self.contact, contact.expected[:], contact.is_pressing[()] = None, 0.0, False

    def notices(self) -> tuple[str, ...]:
        """The faults that the loop is working around."""
        kernel, law, notices = self.kernel, self.config.law, []
        if kernel.estimator.strays > 2:
            notices.append(
                "Stray states keep arriving, and are dropped. Is there a second publisher?"
            )
        if any_true(distrusted := kernel.estimator.velocity.is_distrusted != 0):
            notices.append(
                f"The velocity of {', '.join(np.array(law.tuning.names)[distrusted])} disagrees "
                "with its position, and is estimated instead. Check the driver's sign and unit."
            )
        notices.append(self.force_sensor.notice(self.cycle))
        is_numb = kernel.tuning.has_stiff_servo and not kernel.observer.is_measured.all()
        needs_touch = not law.is_stiff and not kernel.contact.is_measured
        needs_touch |= self.config.settings.collision_reaction != "none"
        if is_numb and needs_touch and self.last:
            notices.append("No effort is measured, so the arm feels no push and no collision.")
        notices.append(self.generator.notice if self._is_following else "")
        if (share := float(kernel.softening.after_ringing)) < 1:
            ringing = describe(law, Cause.OSCILLATION, *kernel.oscillation.figures)
            notices.append(f"The default ω was lowered to {share:.0%}, since {ringing}")
        if any_true(reversed_joints := kernel.reversed.joints):
            found = (describe(law, Cause.REVERSED, int(x)) for x in np.flatnonzero(reversed_joints))
            notices += [words for words in found if words != self.status[1]]
        return tuple(filter(None, notices))

    def reconfigure(self, config: Config) -> None:
        """Go on with other settings, without a torque step."""
        old, is_same_law = self.config, type(config.law) is type(self.config.law)
        config.carry_on(old)
        self.config, self.kernel = config, config.kernel
        self.generator.planner, self.generator.rate = config.planner, config.tuning.rate
        is_braking = self.state >= State.HALTED
        if self.last and (is_braking or not self.kernel.must_restart):
            self.handle(Event.FADE)
        if is_same_law:
            return
        if self.state is State.ENGAGED:
            if not (old.law.is_stiff and config.law.follows_trajectories):
                self.goals.end(Outcome.PREEMPTED, "The law was changed.")
            self._end_contact()
            self.handle(Event.RESTART)
        elif self.state is State.HALTED:
            self.handle(Event.MOVE)

    def continue_from(self, command: Command) -> None:
        """Take a command that someone else sent as our last."""
        rows = self.kernel.inputs.command
        rows[:] = command if isinstance(command, MotorCommand) else np.outer(np.eye(5)[4], command)
        self.config.machine.run[CONTINUE]()

    def resume(self, t: float) -> None:
        """Before a new motion: put the reference on the arm, if the arm was not following it."""
        is_idle = self.state is not State.ENGAGED or self.kernel.must_restart
        if is_idle and self.kernel.estimator.count and self.goals.current is None:
            self.generator.stop(t, self.measured())

    def start(self, plan: Plan, goal: Goal, now: float, origin: float | None) -> None:
        """Replace the motion by a joined plan. If this raises, the old one goes on."""
        self.resume(now)
        self.generator.follow(replace(plan, goal=goal), now, origin)
        self.goals.replace(goal, "trajectory")
        self.handle(Event.MOVE)

    def cancel(self) -> None:
        """End the trajectory or the approach to a target pose, and slow down smoothly."""
        self.goals.end(Outcome.CANCELLED, "The motion was cancelled.")
        if self.contact is not None:
            self.contact.release()
        if self.generator.target.is_soft:
            self.handle(Event.RESTART)
        elif self.last:
            self.generator.stop(self.time)

    def coast(self, reason: str) -> Command | None:
        """Open loop: end the motion, and command the gravity of the last trusted position."""
        if self.last is None:
            return None
        self._end_motion(Outcome.LEFT_PATH, reason)
        self.config.machine.run[COAST]()
        return self.command()

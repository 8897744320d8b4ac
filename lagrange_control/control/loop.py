"""The control loop: modes, and what happens in one cycle."""

from enum import Enum

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.control.laws.law import Cycle, Law
from lagrange_control.control.setup import Setup
from lagrange_control.control.states import StateFilter
from lagrange_control.trajectory.follower import Follower
from lagrange_control.trajectory.goal import Outcome


class Mode(str, Enum):
    """What the controller commands."""

    STANDBY = "standby"  # gravity and damping
    ENGAGED = "engaged"  # the law
    STOPPED = "stopped"  # brakes and holds

    def __str__(self) -> str:
        return self.value


class Loop:
    """The state that lasts from one cycle to the next. One thread at a time may use it."""

    def __init__(self, setup: Setup, mode: Mode) -> None:
        self.setup, self.mode, self.cause = setup, mode, ""
        self.states = StateFilter(setup.tuning.envelope)
        self.follower = Follower(setup.planner)
        self.cycle: Cycle | None = None
        self.blind = False
        self.saturated_cycles = 0
        self.obeyed = True  # as far as we know. If not, the motion is not ours to guard.
        self.observing = True  # someone reads the external torque, which is a third of the work
        self._zero = np.zeros(len(setup.tuning.names))
        self._anchor = True  # start the reference from the arm's next state
        self._reset = True  # the law takes over in the next cycle
        self._fade = False  # make no torque step in the next cycle
        self._near_limit = True  # as of the last cycle: the repulsion starts from zero anyway
        self._feedforward: Array | None = None
        self._fed_forward = False
        self._seen: Cycle | None = None  # the last cycle as the law saw it
        self._faded, self._fade_left = self._zero, 0.0

    @property
    def law(self) -> Law:
        """The law that the mode calls for."""
        if self.mode is Mode.ENGAGED:
            return self.setup.law
        return self.setup.standby if self.mode is Mode.STANDBY else self.setup.hold

    def enter(self, mode: Mode, cause: str, *, fault: bool = False) -> None:
        """Change the mode from the next cycle on. After a fault, the old torque is not faded."""
        if mode is not self.mode:
            if mode is Mode.ENGAGED:  # until now, the arm may not have obeyed us
                self.setup.observer.reset()
            self.mode, self.cause = mode, cause
            self._interrupt(Outcome.LEFT_PATH if fault else Outcome.PREEMPTED, cause)
            self._fade, self._fade_left = not fault, 0.0

    def retune(self, setup: Setup) -> None:
        """Go on with other settings, without a torque step."""
        before = self.law
        setup.inherit(self.setup)
        self.setup, self.follower.planner, self._fade = setup, setup.planner, True
        if type(self.law) is not type(before):
            self._reset = True
            if not (before.is_stiff and self.law.follows_trajectories):
                self._interrupt(Outcome.PREEMPTED, "The law was changed.")

    def aim(self, t: float, pose: Array) -> None:
        """Give the law a target pose, which ends any trajectory."""
        if self._reset:  # or the next cycle would forget the target
            self._reset = False
            self.law.reset(self._cycle(t))
        self.law.aim(pose)
        if self.follower.goal is not None:
            self.follower.end(Outcome.PREEMPTED, "A target pose replaced the trajectory.")
            self.follower.brake(t)

    def cancel(self) -> None:
        """End the trajectory or the approach to a target pose, and brake."""
        self.follower.end(Outcome.CANCELLED, "The motion was cancelled.")
        if self.law.has_target:
            self._anchor = self._reset = self._fade = True
        elif self.cycle is not None:
            self.follower.brake(self.cycle.t)

    def _interrupt(self, outcome: Outcome, message: str) -> None:
        self.follower.end(outcome, message)
        self._anchor = self._reset = True

    def lose_feedback(self, reason: str) -> None:
        """End the motion. The next state is held, wherever it is."""
        self._interrupt(Outcome.LEFT_PATH, reason)
        self.blind = True
        self.setup.observer.reset()

    def coast(self, reason: str) -> Array | None:
        """Without states there is no feedback: end the motion, and command gravity alone."""
        if self.cycle is None:
            return None
        self.lose_feedback(reason)
        self._fade = True
        q, dt = self.cycle.q, self.cycle.dt or 1 / self.setup.tuning.rate
        return self.setup.output.command(self.setup.tuning.dynamics.gravity(q), q, dt)

    def anchor(self, t: float) -> None:
        """Start the reference from the last state, if that is due."""
        if self._anchor and self.states.q is not None:
            self._anchor = False
            self.follower.hold(t, self.states.q, self.states.v)

    def sense(self, t: float, q: Array, v: Array | None) -> bool:
        """Take in a sample, and say whether it was good."""
        elapsed = t - self.cycle.t if self.cycle else 0.0
        if not self.states.accept(elapsed, q, v, self.setup.settings.velocity_filter):
            return False
        self.blind = False
        if self.states.jumped:
            self._anchor = True
            self.setup.observer.reset()
            if self.mode is Mode.ENGAGED:
                self.enter(Mode.STOPPED, "The position jumped, and stayed there.", fault=True)
        return True

    def act(self, t: float) -> Array:
        """The command for the state that was last sensed."""
        try:
            return self._command(self._cycle(t))
        except Exception as error:  # a law from another package must not leave the arm alone
            was_stopped = self.mode is Mode.STOPPED
            self.enter(Mode.STOPPED, f"The law failed: {error!r}", fault=True)
        cycle = self._cycle(t)
        if not was_stopped:
            return self._command(cycle)
        gravity = self.setup.tuning.dynamics.gravity(cycle.q)
        return self.setup.output.command(gravity, cycle.q, cycle.dt)

    def anticipate(self, t: float) -> None:
        """Do now what the cycle at time t can have ready before its state arrives."""
        self.follower.anticipate(t)

    def settle(self) -> None:
        """The part of a cycle that can wait until its command has been sent."""
        cycle, setup = self.cycle, self.setup
        if cycle is None or self._reset:
            return
        self.saturated_cycles += setup.output.saturated
        try:
            self.law.learn(self._seen or cycle, setup.output.saturated)
        except Exception as error:
            self.enter(Mode.STOPPED, f"The law failed: {error!r}", fault=True)
        self._near_limit = setup.barrier.is_near(cycle)
        if self.mode is not Mode.STOPPED and self.obeyed:
            fault = setup.guards.fault(cycle, self.law.is_stiff, setup.output.at_effort_limit)
            if fault is not None:
                self.enter(Mode.STOPPED, fault, fault=True)
        self.follower.judge(cycle.t, cycle.e, cycle.e_dot)
        reaction = setup.settings.collision_reaction
        if self.observing or reaction != "none":
            assert setup.output.total is not None
            collision = setup.observer.update(cycle, setup.output.total)
            if collision is not None and self.mode is Mode.ENGAGED:
                mode = Mode.STOPPED if reaction == "stop" else Mode.STANDBY
                self.enter(mode, collision, fault=True)
        if self.mode is Mode.STOPPED and setup.hold.gives_way and not self._reset:
            self._anchor = self._fade = True

    def _cycle(self, t: float) -> Cycle:
        q, v, period = self.states.q, self.states.v, 1 / self.setup.tuning.rate
        assert q is not None
        # After a gap, integrators take no giant step on one sample's word.
        dt = min(t - self.cycle.t, 3 * period) if self.cycle else period
        law = self.law
        if not law.follows_trajectories:
            return Cycle(t, dt, q, v, q, v, self._zero, self._zero, self._zero)
        if self._reset or not law.has_target:
            self.anchor(t)
        elif self.follower.goal is None:  # the arm leaves the reference for the target pose
            self._anchor = True
        else:  # a trajectory replaces the target pose
            self._reset = self._fade = True
        q_d, v_d, a_d, self._feedforward = self.follower.sample(t)
        return Cycle(t, dt, q, v, q_d, v_d, a_d, q_d - q, v_d - v)

    def _command(self, cycle: Cycle) -> Array:
        """The sum of the named torques, through every limit."""
        law, output = self.law, self.setup.output
        if self._reset:
            self._reset = False
            law.reset(cycle)
        self._seen = output.within_reach(cycle) if output.is_rate_limited else cycle
        torque = law.torque(self._seen)
        if torque.shape != cycle.q.shape:
            raise ValueError(f"its torque is {torque}")
        feeds_forward = self._feedforward is not None and law.follows_trajectories
        if feeds_forward != self._fed_forward:
            self._fed_forward, self._fade = feeds_forward, self._fade or self.mode is Mode.ENGAGED
        if feeds_forward and self._feedforward is not None:
            torque = torque + self._feedforward
        if self._near_limit:
            torque = torque + self.setup.barrier.torque(
                cycle, has_reference=law.follows_trajectories, at_limits=self.mode is Mode.STANDBY
            )
        is_capped = False
        if output.has_feedback_limit:
            wanted, torque = torque, output.cap_feedback(torque, cycle, law.follows_trajectories)
            is_capped = torque is not wanted
        if self._fade or self._fade_left > 0:
            torque = self._smoothed(torque, cycle.dt)
        command = output.command(torque, cycle.q, cycle.dt)
        self.cycle, output.saturated = cycle, output.saturated or is_capped
        return command

    def _smoothed(self, torque: Array, dt: float) -> Array:
        """`torque`, plus what is left of the step that the last change would have made."""
        duration, last = self.setup.settings.transition_time, self.setup.output.total
        if self._fade:
            self._fade = False
            if last is not None and duration:
                self._faded, self._fade_left = last - torque, 1.0
                return last
        if self._fade_left <= 0 or not duration:
            self._fade_left = 0.0
            return torque
        self._fade_left = max(self._fade_left - dt / duration, 0.0)
        return torque + self._fade_left * self._faded

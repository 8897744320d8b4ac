"""Follower: the running reference and its goal, as motions start, end and replace each other."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from lagrange_control.arrays import Array, within
from lagrange_control.errors import TrajectoryError
from lagrange_control.trajectory.goal import Goal, Outcome
from lagrange_control.trajectory.plan import Plan, Planner
from lagrange_control.trajectory.reference import Reference, braking, standing
from lagrange_control.trajectory.stream import Aim, Braking, Planned, Stream

_NEAR = 0.05  # rad
_MOST_WAITING = 1000  # trajectories with stamps in the future

Setpoint = tuple[Array, Array, Array, Array | None]  # q, v, a, and any effort to add


class Follower:
    """Every method takes the same time whatever the length of the trajectory."""

    def __init__(self, planner: Planner) -> None:
        self.planner = planner
        self.goal: Goal | None = None
        self._overlap: tuple[Goal, Goal | None, float] | None = None
        self.reference: Reference = self._braking(0.0, np.zeros((3, len(planner.envelope.names))))
        self.stream: Stream | None = None  # while there is one, it gives the reference
        self._anticipated: tuple[float, Reference, Setpoint] | None = None
        self._waiting: Callable[[], None] | None = None
        self._unstarted: tuple[Plan, Reference] | None = None

    def _braking(self, t: float, state: Array) -> Reference:
        return braking(t, state, self.planner.envelope, self.planner.acceleration)

    def end(self, outcome: Outcome, message: str) -> None:
        """End the goal, if there is one. The reference runs on."""
        goal, self.goal, self._unstarted, self._waiting = self.goal, None, None, None
        if goal is not None:
            goal.finish(outcome, message)

    def wait(self, goal: Goal | None, begin: Callable[[], None]) -> None:
        """Keep a motion until the arm's position is known, and then call `begin`."""
        self.goal, self._waiting = goal, begin

    def begin_waiting(self) -> None:
        """Begin the motion that waits, if there is one."""
        if self._waiting is not None:
            goal, begin, self.goal, self._waiting = self.goal, self._waiting, None, None
            try:
                begin()
            except TrajectoryError as error:
                if goal is not None:
                    goal.finish(Outcome.PREEMPTED, str(error))
                raise

    def can_start_at(self, q: Array) -> bool:
        """Whether a motion is yet to start, and the reference before it ends near q."""
        near = _NEAR * self.planner.envelope.radian
        return self._unstarted is not None and within(q - self._unstarted[1].path.end, near)

    def hold(self, t: float, q: Array, v: Array) -> None:
        """Start again from the arm's own state, and brake."""
        self.reference, self.stream = self._braking(t, np.array([q, v, np.zeros_like(q)])), None

    def brake(self, t: float) -> None:
        """Bring the reference to rest."""
        if self.stream is None:
            self.reference = self._braking(t, self.reference.sample(t))
        else:
            self.stream.take(Braking(), t)

    def departure(self, state: Array | None = None) -> Reference:
        """What a plan leaves from. A stream, which runs on meanwhile, is taken to brake."""
        if (stream := self.stream) is not None:
            state = stream.state if state is None else state
            is_moving = state[1:].any()
            self.reference = (
                self._braking(stream.t, state) if is_moving else standing(stream.t, state[0])
            )
        return self.reference

    def steer(self, aim: Aim, goal: Goal, now: float, begin: float, rate: float) -> None:
        """Replace the motion by a stream that chases `aim` from `begin` on."""
        self.end(Outcome.PREEMPTED, "A newer target replaced this one.")
        if self.stream is None:
            state = self.reference.sample(now)
            self.stream = Stream(now, state, Planned(self.reference), self.planner.limits, rate)
            self.reference = standing(now, state[0])
        self.stream.take(aim, begin)
        self.goal, goal.is_streamed = goal, True

    def start(self, plan: Plan, goal: Goal, now: float, origin: float | None) -> None:
        """Replace the motion from `now` on. If this raises, the old one goes on."""
        if origin is not None and origin + plan.duration < now:
            late = now - origin - plan.duration
            raise TrajectoryError(f"The trajectory ended {late:.3g} s ago, by its stamp.")
        reference = self.planner.join(plan, self.reference, now, now if origin is None else origin)
        self.planner.check_join(reference)
        if len(reference.earlier) > _MOST_WAITING:
            raise TrajectoryError(f"{_MOST_WAITING} trajectories wait for their stamps already.")
        self.end(Outcome.PREEMPTED, "A newer trajectory replaced this one.")
        self._unstarted = (plan, self.reference) if origin is None else None
        self.goal, self.reference, self.stream = goal, replace(reference, goal=goal), None

    def anticipate(self, t: float) -> None:
        """Work out the sample for time t ahead of its cycle."""
        if self.stream is None:
            self._anticipated = t, self.reference, self._setpoint(t)
        elif self.stream.is_in_use(t):
            self.stream.advance(t, self.planner.limits)

    def _setpoint(self, t: float) -> Setpoint:
        state = self.reference.sample(t)
        return state[0], state[1], state[2], self.reference.effort(t)

    def sample(self, t: float) -> Setpoint:
        """The reference at the time of this cycle."""
        if self.stream is not None:
            return self._streamed(self.stream, t)
        if self._unstarted is not None:
            (plan, before), self._unstarted = self._unstarted, None
            if not 0 <= t - self.reference.begin < 1e-4:  # the cycle came early or late
                self.reference = replace(self.planner.join(plan, before, t, t), goal=self.goal)
        ready = self._anticipated
        if ready is not None and ready[0] == t and ready[1] is self.reference:
            return ready[2]
        return self._setpoint(t)

    def _streamed(self, stream: Stream, t: float) -> Setpoint:
        q, v, a = stream.sample(t, self.planner.limits)
        if (goal := self.goal) is not None and stream.aim.miss:  # no fault: the arm holds on
            goal.finish(Outcome.MISSED_GOAL, stream.aim.miss)
            self.goal = None
        if stream.is_spent(t):
            self.reference, self.stream = standing(stream.end, stream.state[0]), None
        return q, v, a, stream.aim.effort(t)

    def overlap(self, goal: Goal, earlier: Goal | None, until: float) -> None:
        """The streamed `goal` waits for its stamp, and the motion of `earlier` runs till then."""
        self._overlap = goal, earlier, until

    def judge(self, t: float, e: Array, e_dot: Array) -> str | None:
        """Check the tolerances of the motion that runs, and say why if it has failed them."""
        goal = self.goal
        if goal is None:
            return None
        earlier: Goal | None = None  # while `goal` waits for its stamp, this one's tolerances hold
        if self.stream is not None:
            goal.judge(t - self.stream.end, e, e_dot)
            if self._overlap is not None and self._overlap[0] is goal and t < self._overlap[2]:
                earlier = self._overlap[1]
        elif t >= self.reference.begin:
            goal.judge(t - self.reference.end, e, e_dot)
        elif t < (running := self.reference.running(t)).end:
            earlier = running.goal
        if earlier is not None and (problem := earlier._off_path(e, e_dot)):
            goal.finish(Outcome.LEFT_PATH, problem)
        if goal.outcome is None:
            return None
        self.goal = None
        return None if goal.outcome is Outcome.SUCCEEDED else goal.message

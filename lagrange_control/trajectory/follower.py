"""Follower: the running reference and its goal, as motions start, end and replace each other."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from lagrange_control.arrays import Array, within
from lagrange_control.errors import TrajectoryError
from lagrange_control.trajectory.goal import Goal, Outcome
from lagrange_control.trajectory.plan import Plan, Planner
from lagrange_control.trajectory.reference import Reference, braking

_NEAR = 0.05  # rad
_MOST_WAITING = 1000  # trajectories with stamps in the future

Setpoint = tuple[Array, Array, Array, Array | None]  # q, v, a, and any effort to add


class Follower:
    """Every method takes the same time whatever the length of the trajectory."""

    def __init__(self, planner: Planner) -> None:
        self.planner = planner
        self.goal: Goal | None = None
        self.reference: Reference = self._braking(0.0, np.zeros((3, len(planner.envelope.names))))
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
        self.reference = self._braking(t, np.array([q, v, np.zeros_like(q)]))

    def brake(self, t: float) -> None:
        """Bring the reference to rest."""
        self.reference = self._braking(t, self.reference.sample(t))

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
        self.goal, self.reference = goal, replace(reference, goal=goal)

    def anticipate(self, t: float) -> None:
        """Work out the sample for time t ahead of its cycle."""
        self._anticipated = t, self.reference, self._setpoint(t)

    def _setpoint(self, t: float) -> Setpoint:
        state = self.reference.sample(t)
        return state[0], state[1], state[2], self.reference.effort(t)

    def sample(self, t: float) -> Setpoint:
        """The reference at the time of this cycle."""
        if self._unstarted is not None:
            (plan, before), self._unstarted = self._unstarted, None
            if not 0 <= t - self.reference.begin < 1e-4:  # the cycle came early or late
                self.reference = replace(self.planner.join(plan, before, t, t), goal=self.goal)
        ready = self._anticipated
        if ready is not None and ready[0] == t and ready[1] is self.reference:
            return ready[2]
        return self._setpoint(t)

    def judge(self, t: float, e: Array, e_dot: Array) -> str | None:
        """Check the tolerances of the motion that runs, and say why if it has failed them."""
        goal = self.goal
        if goal is None:
            return None
        if t >= self.reference.begin:
            goal.judge(t - self.reference.end, e, e_dot)
        else:  # it waits for its stamp, and the tolerances of the motion before it still hold
            running = self.reference.running(t)
            if running.goal and t < running.end and (problem := running.goal._off_path(e, e_dot)):
                goal.finish(Outcome.LEFT_PATH, problem)
        if goal.outcome is None:
            return None
        self.goal = None
        return None if goal.outcome is Outcome.SUCCEEDED else goal.message

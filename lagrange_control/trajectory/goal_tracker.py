"""The goal of the running motion, and the check of its tolerances."""

from collections.abc import Callable

from lagrange_control.arrays import Array
from lagrange_control.errors import TrajectoryError
from lagrange_control.trajectory.generator import ReferenceGenerator
from lagrange_control.trajectory.goal import Goal, Outcome


class GoalTracker:
    """`current` is the goal of the newest request, until that ends."""

    def __init__(self) -> None:
        self.current: Goal | None = None
        self._deferred: Callable[[], None] | None = None

    def end(self, outcome: Outcome, message: str) -> None:
        """End the goal, if there is one. The reference runs on."""
        goal, self.current, self._deferred = self.current, None, None
        if goal is not None:
            goal.finish(outcome, message)

    def replace(self, goal: Goal, kind: str, deferred: Callable[[], None] | None = None) -> None:
        """Preempt the goal. `deferred` starts the new one once the arm's position is known."""
        self.end(Outcome.PREEMPTED, f"A newer {kind} replaced this one.")
        self.current, self._deferred = goal, deferred

    def start_deferred(self) -> None:
        """Start the motion that was asked for before the first state, if there is one."""
        if self._deferred is not None:
            goal, start, self.current, self._deferred = self.current, self._deferred, None, None
            try:
                start()
            except TrajectoryError as error:
                if goal is not None:
                    goal.finish(Outcome.PREEMPTED, str(error))
                raise

    def check(self, generator: ReferenceGenerator, t: float, e: Array, e_dot: Array) -> str | None:
        """Check the tolerances of the running motion, and say why if the arm must give it up."""
        goal, running = self.current, generator.target
        if goal is None:
            return None
        goal.is_attended = True
        if running.goal is not goal:  # until the goal's stamp, the earlier tolerances hold
            if running.goal and t < generator.end and (error := running.goal._off_path(e, e_dot)):
                goal.finish(Outcome.LEFT_PATH, error)
        elif running.failure:  # no fault of the arm, which goes on holding its reference
            self.end(Outcome.MISSED_GOAL, running.failure)
            return None
        else:
            goal.judge(t - generator.end, generator.state[0], e, e_dot)
        if goal.outcome is None:
            return None
        self.current = None
        is_held = goal.outcome is Outcome.MISSED_GOAL and goal._is_soft
        return None if is_held or goal.outcome is Outcome.SUCCEEDED else goal.message

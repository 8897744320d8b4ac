"""Lets any thread's requests act on the loop between two steps, in the order they were made."""

import itertools
import threading
from collections.abc import Callable

from lagrange_control.control.loop import Loop
from lagrange_control.control.modes import Mode
from lagrange_control.errors import TrajectoryError
from lagrange_control.kernel.modes import Event
from lagrange_control.trajectory.goal import Goal, Outcome


class RequestOrder:
    """A request draws a ticket, is checked without the lock, and then takes its turn.

    So a trajectory that is slow to check neither stalls the loop nor undoes a later stop.
    """

    def __init__(self, loop: Loop) -> None:
        self.lock = threading.RLock()  # held for each step, and for each use of the loop
        self.may_wait = True  # a motion may be given before the first state
        self._loop = loop
        self._tickets, self._newest = itertools.count(1), 0

    def ticket(self) -> int:
        """A request's place in the order."""
        return next(self._tickets)

    def supersede(self) -> None:
        """Overtake every request that is still being checked."""
        self._newest = self.ticket()

    def change_mode(self, event: Event, cause: str) -> None:
        """Engage, stand by or stop."""
        with self.lock:
            if event is not Event.ENGAGE or self._loop.snapshot.mode is not Mode.ENGAGED:
                self.supersede()
            self._loop.handle(event, cause)

    def require_ready(self) -> None:
        """Raise unless the arm can take a motion."""
        loop = self._loop
        if (mode := loop.snapshot.mode) is not Mode.ENGAGED:
            advice = f"The controller's mode is {mode}. Engage it first."
            with self.lock:
                words = advice, loop.snapshot.cause, *loop.notices()
            raise TrajectoryError(" ".join(filter(None, words)))
        if not loop.config.law.follows_trajectories:
            raise TrajectoryError(f"The law {loop.config.settings.law} follows no trajectories.")
        if loop.blind:
            raise TrajectoryError("No states are arriving.")
        if loop.cycle is None and not self.may_wait:
            raise TrajectoryError("No state has arrived yet.")

    def in_turn(self, ticket: int, goal: Goal, start: Callable[[], None]) -> None:
        """Call `start` under the lock, unless a later request has acted meanwhile."""
        with self.lock:
            if ticket < self._newest:
                goal.finish(Outcome.PREEMPTED, "A later request came while it was checked.")
            else:
                self.require_ready()
                start()
                self._newest = ticket

    def when_ready(self, goal: Goal, begin: Callable[[], None]) -> Goal:
        """Call `begin`, which may be slow, now or else once the arm's position is known."""
        loop = self._loop
        with self.lock:
            self.require_ready()
            if loop.cycle is None:
                loop.goals.replace(goal, "trajectory", begin)
                return goal
        begin()
        return goal

    def at_once(self, goal: Goal, start: Callable[[Goal], None]) -> Goal:
        """The same for a request that is quick enough to hold the lock throughout."""
        with self.lock:
            self.when_ready(goal, lambda: start(goal))
            self.supersede()
        return goal

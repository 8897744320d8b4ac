"""Lets any thread's requests act on the loop between two steps, in the order they were made."""

import itertools
import threading
from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike

from lagrange_control.collision.checker import checker_for
from lagrange_control.control.loop import Loop
from lagrange_control.control.streams import Streams, Treatment
from lagrange_control.control.weighing import Weighing
from lagrange_control.description.robot import Robot
from lagrange_control.errors import TrajectoryError
from lagrange_control.kernel.modes import Event, Mode
from lagrange_control.motion.move import PLANNING_TIME, Move
from lagrange_control.motion.screen import CollisionRefusal, require_no_overshoot, screened_plan
from lagrange_control.settings.profiles import SIMULATORS
from lagrange_control.trajectory.goal import Goal, Outcome, Tolerances
from lagrange_control.trajectory.plan import Plan
from lagrange_control.trajectory.trajectory import Trajectory


class Requests:
    """A request draws a ticket, is planned and checked without the lock, and then takes its turn.

    So a trajectory that is slow to check neither stalls the loop nor undoes a later stop.
    """

    def __init__(self, robot: Robot, loop: Loop) -> None:
        self.lock = threading.RLock()  # held for each step, and for each use of the loop
        self.may_wait = True  # a motion may be given before the first state
        self.streams = Streams(loop)
        self._robot, self._loop = robot, loop
        self._tickets, self._newest = itertools.count(1), 0
        # Building it would hold up a running loop. In a simulator, guessed shapes harm nothing.
        self._checker = checker_for(robot, warn=loop.config.settings.profile not in SIMULATORS)

    def ticket(self) -> int:
        """A request's place in the order."""
        return next(self._tickets)

    def supersede(self) -> None:
        """Overtake every request that is still being checked."""
        self._newest = self.ticket()

    def change_mode(self, event: Event, cause: str) -> None:
        """Engage, stand by or stop."""
        with self.lock:
            if event is not Event.ENGAGE or self._loop.status[0] is not Mode.ENGAGED:
                self.supersede()
            self._loop.handle(event, cause)

    def require_ready(self) -> None:
        """Raise unless the arm can take a motion. It needs the lock."""
        loop = self._loop
        if (mode := loop.status[0]) is not Mode.ENGAGED:
            advice = f"The controller's mode is {mode}. Engage it first."
            words = advice, loop.status[1], *loop.notices()
            raise TrajectoryError(" ".join(filter(None, words)))
        if not loop.config.law.follows_trajectories:
            raise TrajectoryError(f"The law {loop.config.settings.law} follows no trajectories.")
        if loop.blind:
            raise TrajectoryError("No states are arriving.")
        if loop.last is None and not self.may_wait:
            raise TrajectoryError("No state has arrived yet.")

    def steer(self, goal: Goal, start: Callable[..., None], *arguments: Any) -> Goal:
        """Call `start(goal, *arguments)`, which is quick enough to hold the lock throughout."""
        with self.lock:
            self._when_ready(goal, lambda: start(goal, *arguments))
            self.supersede()
        return goal

    def move(
        self,
        ticket: int,
        target: ArrayLike,
        straight: bool,
        given: Tolerances | None,
        limits: dict[str, Any],
    ) -> Goal:
        """`Controller.move_to`, for the request that drew `ticket`."""
        loop, config, checker = self._loop, self._loop.config, self._checker
        move = Move(config.planner.limits, checker, config.settings, target, straight, limits)
        goal = self.streams.new_goal(given)

        def begin(lead: float = PLANNING_TIME) -> None:
            with self.lock:
                loop.resume(now := self._next_step(None))
                generator = loop.generator
                is_at_rest = generator.newest is generator.target and generator.end <= now
                origin, start = (None, now) if is_at_rest else (now + lead, now + lead)
                forecast, planner = generator.forecast(start, for_plan=True), loop.config.planner
            state = forecast()
            plan = planner.prepare(move.trajectory(state), state[0])
            plan = planner.join(plan, state, start, start)
            with self.lock:
                is_late = origin is not None and self._next_step(origin) > origin
                if not is_late:
                    self._start(ticket, plan, goal, origin)
            if is_late:  # the arm has passed the place that the move starts from
                begin(4 * lead)

        return self._when_ready(goal, begin)

    def follow(
        self,
        ticket: int,
        trajectory: Trajectory,
        origin: float | None,
        given: Tolerances | None,
        stream: bool | None,
    ) -> Goal:
        """`Controller.follow`. The trajectory's time zero is `origin`, or the next step."""
        if not isinstance(trajectory, Trajectory):
            raise TrajectoryError(f"follow takes a Trajectory, not {type(trajectory).__name__}.")
        loop, streams, goal = self._loop, self.streams, self.streams.new_goal(given)

        def begin() -> None:
            with self.lock:
                treatment = streams.treatment(trajectory, self._next_step(origin), origin, stream)
            if treatment is not Treatment.STREAM:
                try:
                    plan, goal.slowdown = self._plan(trajectory, origin)
                    if treatment is Treatment.PLAN_IF_POSSIBLE:
                        require_no_overshoot(loop.config.planner, plan)
                    return self._start(ticket, plan, goal, origin)
                except TrajectoryError as error:
                    if treatment is Treatment.PLAN or isinstance(error, CollisionRefusal):
                        streams.refused = trajectory
                        raise
            with self.lock:
                now = self._next_step(origin)
                loop.resume(last := self._next_step(now))
                forecast = loop.generator.forecast(last if origin is None else max(last, origin))
            steer = streams.prepare(trajectory, forecast(), now, origin)
            return self._in_turn(ticket, goal, lambda: steer(goal))

        if loop.last is None and not (stream or loop.config.settings.slow_down_trajectories):
            with self.lock:
                self.require_ready()
            loop.config.planner.prepare(trajectory, self._robot.values("nearest_zero"))
        return self._when_ready(goal, begin)

    def weigh(self, ticket: int, goal: Weighing) -> None:
        """`Controller.weigh`. Its motion starts from where the reference rests."""

        def begin() -> None:
            with self.lock:
                self._loop.resume(now := self._next_step(None))
                generator = self._loop.generator
                if generator.newest is not generator.target or now < generator.end:
                    raise TrajectoryError("The arm must be at rest to weigh a load.")
                motion = goal._motion(generator.forecast(now, for_plan=True)()[0])
            self._start(ticket, self._plan(motion, None)[0], goal, None)

        self._when_ready(goal, begin)

    def _plan(self, trajectory: Trajectory, origin: float | None) -> tuple[Plan, float]:
        loop = self._loop
        with self.lock:
            config, now = loop.config, self._next_step(origin)
            times = (now, now) if origin is None else (origin, max(now, origin))
            loop.resume(now)
            forecast = loop.generator.forecast(times[1], for_plan=True)
        may_slow = config.settings.slow_down_trajectories
        is_checked = config.settings.avoid_collisions and loop.contact is None
        checker = self._checker if is_checked else None
        return screened_plan(config.planner, trajectory, forecast(), times, may_slow, checker)

    def _next_step(self, origin: float | None) -> float:
        self.require_ready()
        is_ahead = origin is None and self._loop.last is not None
        return self._loop.time + is_ahead / self._loop.config.tuning.rate

    def _start(self, ticket: int, plan: Plan, goal: Goal, origin: float | None) -> None:
        start = self._loop.start
        self._in_turn(ticket, goal, lambda: start(plan, goal, self._next_step(origin), origin))

    def _in_turn(self, ticket: int, goal: Goal, start: Callable[[], None]) -> None:
        """Call `start` under the lock, unless a later request has acted meanwhile."""
        with self.lock:
            if ticket < self._newest:
                goal.finish(Outcome.PREEMPTED, "A later request came while it was checked.")
            else:
                self.require_ready()
                start()
                self._newest = ticket

    def _when_ready(self, goal: Goal, begin: Callable[[], None]) -> Goal:
        """Call `begin`, which may be slow, now or else once the arm's position is known."""
        with self.lock:
            self.require_ready()
            if self._loop.last is None:
                self._loop.goals.replace(goal, "trajectory", begin)
                return goal
        begin()
        return goal

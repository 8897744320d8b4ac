"""Trajectories and moves: planned and checked on the caller's thread, then given to the loop."""

from typing import Any

from numpy.typing import ArrayLike

from lagrange_control.collision.checker import checker_for
from lagrange_control.control.loop import Loop
from lagrange_control.control.request_order import RequestOrder
from lagrange_control.control.streams import Streams, Treatment
from lagrange_control.description.robot import Robot
from lagrange_control.errors import TrajectoryError
from lagrange_control.motion.move import PLANNING_TIME, Move
from lagrange_control.motion.screen import CollisionRefusal, require_no_overshoot, screened_plan
from lagrange_control.settings.profiles import SIMULATORS
from lagrange_control.trajectory.goal import Goal, Tolerances
from lagrange_control.trajectory.plan import Plan
from lagrange_control.trajectory.trajectory import Trajectory


class MotionRequests:
    """It holds the loop's lock only to read the reference, and to replace it."""

    def __init__(self, robot: Robot, loop: Loop, order: RequestOrder, streams: Streams) -> None:
        self._robot, self._loop, self._order, self._streams = robot, loop, order, streams
        # Building it would hold up a running loop. In a simulator, guessed shapes harm nothing.
        self._checker = checker_for(robot, warn=loop.config.settings.profile not in SIMULATORS)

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
        goal = self._goal(given)

        def begin(lead: float = PLANNING_TIME) -> None:
            with self._order.lock:
                now = self._next_step(None)
                loop.resume(now)
                generator = loop.generator
                is_at_rest = generator.newest is generator.target and generator.end <= now
                origin, start = (None, now) if is_at_rest else (now + lead, now + lead)
                forecast, planner = generator.forecast(start, for_plan=True), loop.config.planner
            state = forecast()
            plan = planner.prepare(move.trajectory(state), state[0])
            plan = planner.join(plan, state, start, start)
            with self._order.lock:
                is_late = origin is not None and self._next_step(origin) > origin
                if not is_late:
                    self._start(ticket, plan, goal, origin)
            if is_late:  # the arm has passed the place that the move starts from
                begin(4 * lead)

        return self._order.when_ready(goal, begin)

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
        loop, goal = self._loop, self._goal(given)

        def as_plan(may_overshoot: bool) -> None:
            with self._order.lock:
                config, now = loop.config, self._next_step(origin)
                zero = now if origin is None else origin
                loop.resume(now)
                forecast = loop.generator.forecast(max(now, zero), for_plan=True)
            may_slow = config.settings.slow_down_trajectories
            is_checked = config.settings.avoid_collisions and loop.contact is None
            checker = self._checker if is_checked else None
            plan, goal.slowdown = screened_plan(
                config.planner, trajectory, forecast(), (zero, max(now, zero)), may_slow, checker
            )
            if not may_overshoot:
                require_no_overshoot(config.planner, plan)
            self._start(ticket, plan, goal, origin)

        def begin() -> None:
            with self._order.lock:
                now = self._next_step(origin)
                treatment = self._streams.treatment(trajectory, now, origin, stream)
            if treatment is not Treatment.STREAM:
                try:
                    as_plan(may_overshoot=treatment is Treatment.PLAN)
                    return
                except TrajectoryError as error:
                    if treatment is Treatment.PLAN or isinstance(error, CollisionRefusal):
                        self._streams.refused = trajectory
                        raise
            with self._order.lock:
                now = self._next_step(origin)
                loop.resume(last := self._next_step(now))
                forecast = loop.generator.forecast(last if origin is None else max(last, origin))
            steer = self._streams.prepare(trajectory, forecast(), now, origin)
            self._order.in_turn(ticket, goal, lambda: steer(goal))

        if loop.cycle is None and not (stream or loop.config.settings.slow_down_trajectories):
            self._order.require_ready()
            loop.config.planner.prepare(trajectory, self._robot.values("nearest_zero"))
        return self._order.when_ready(goal, begin)

    def _goal(self, given: Tolerances | None) -> Goal:
        if not isinstance(given, Tolerances | None):
            raise TrajectoryError(f"The tolerances must be a Tolerances, not {given!r}.")
        return self._streams.new_goal(given)

    def _next_step(self, origin: float | None) -> float:
        self._order.require_ready()
        if (cycle := self._loop.cycle) is None:
            return self._loop.time
        return cycle.t + (1 / self._loop.config.tuning.rate if origin is None else 0.0)

    def _start(self, ticket: int, plan: Plan, goal: Goal, origin: float | None) -> None:
        loop = self._loop
        self._order.in_turn(
            ticket, goal, lambda: loop.start(plan, goal, self._next_step(origin), origin)
        )

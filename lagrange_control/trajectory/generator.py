"""The online reference generator, and the goal of the motion that it is running."""

import copy
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from lagrange_control.arrays import Array, any_true, within
from lagrange_control.errors import TrajectoryError
from lagrange_control.trajectory.goal import Goal, Outcome
from lagrange_control.trajectory.joint_generator import JointGenerator
from lagrange_control.trajectory.plan import Plan, Planner
from lagrange_control.trajectory.reference_limits import stop_curve
from lagrange_control.trajectory.targets import Target

_LIMITS_PERIOD = 0.02  # s between two updates of the limits from the model
_MOST_QUEUED = 1000  # targets with stamps in the future
_FORECAST_STEP, _FORECAST_HORIZON = 0.005, 5.0  # s
_SAME_START = np.array([[0.004], [0.1], [np.inf]])  # rad, rad/s: a blend from here needs no check


class ReferenceGenerator:
    """The one source of the reference. `state` has the rows q, v and a at time `t`.

    It has one target at a time, and a queue of those whose stamps are in the future. It moves
    towards a `Target` cycle by cycle. It blends into a `Plan`, which it then follows exactly, and
    a stop is a plan too. No method takes longer for a longer trajectory.
    """

    def __init__(self, planner: Planner, rate: float, measured: Callable[[], Array]) -> None:
        self.planner, self.rate, self._measured = planner, rate, measured
        self.has_jumped = False  # to the measured state, where a plan replaced a soft target
        self._queue: list[tuple[float, Target | Plan]] = []
        self._unstamped: Plan | None = None  # it starts with the next cycle, whenever that is
        self._joints = JointGenerator(len(planner.envelope.names))
        self._limits_updated = self._unchecked_until = -math.inf
        self.stop(0.0, np.zeros((3, len(planner.envelope.names))))

    @property
    def newest(self) -> Target | Plan:
        """The target that was asked for last. It is `target`, unless it is still queued."""
        return self._queue[-1][1] if self._queue else self.target

    @property
    def is_planned(self) -> bool:
        """Whether the reference is on a path that was known, and checked, before it started."""
        return isinstance(self.target, Plan) and self.t >= self._unchecked_until

    @property
    def notice(self) -> str:
        """Why the reference lags the stream that it tracks, if it does."""
        if isinstance(self.target, Plan) or self.end < math.inf:
            return ""
        if not any_true(lags := self._joints.behind > 0):
            return self.target.notice
        name = self.planner.envelope.names[lags.argmax()]
        if any_true(lags & (self._joints.is_distant != 0)):
            return f"The stream is far from {name}, which catches up with it at move_speed."
        return (
            f"The stream is too fast for {name}, which lags. It is held to its limits of speed and "
            "effort, and to blend_acceleration and blend_jerk."
        )

    def stop(self, t: float, state: Array | None = None) -> None:
        """Drop every target, and brake from `state` or else from the reference."""
        self.state = self._state_at(t) if state is None else state
        self._queue, self._unstamped = [], None
        self.t, self._unchecked_until = t, -math.inf
        self.target: Target | Plan = Plan(stop_curve(self.state, self.planner.limits), t, t)
        self.end = self.target.end  # when `target` is at rest, or infinity until that is known

    def track(self, target: Target, begin: float) -> None:
        """Move towards `target` from `begin` on. A flood of future stamps drops the oldest."""
        self._enqueue(target, begin)
        del self._queue[:-_MOST_QUEUED]

    def follow(self, plan: Plan, now: float, origin: float | None) -> None:
        """Start a joined plan at `origin`, or with the next cycle. If it raises, none changes."""
        if len(self._queue) >= _MOST_QUEUED and plan.begin > self._queue[-1][0]:
            raise TrajectoryError(f"{_MOST_QUEUED} trajectories wait for their stamps already.")
        if origin is None or now > plan.begin:  # the reference moved on while it was checked
            state = self.forecast(now, for_plan=True)()
            plan = self._rejoined(plan, state, now if origin is None else origin, now)
        if origin is None:
            self._unstamped = plan
        self._enqueue(plan, plan.begin)

    def can_start_at(self, q: Array) -> bool:
        """Whether a plan waits for the next cycle, and the reference before it ends near q."""
        end = self.target.path.end if isinstance(self.target, Plan) else self.state[0]
        is_waiting = self.newest is self._unstamped
        return is_waiting and within(q - end, 0.05 * self.planner.envelope.radian)

    def sample(self, t: float) -> Array:
        """The state at time t."""
        while self._queue:
            begin, target = self._queue[0]
            is_unstamped = target is self._unstamped
            if begin > t and not is_unstamped:
                break
            del self._queue[0]
            self._start(target, t if is_unstamped else max(begin, self.t))
        return self._state_at(t)

    def forecast(self, t: float, *, for_plan: bool = False) -> Callable[[], Array]:
        """A function that gives the state at time t. It may be slow, and needs no lock.

        The arm may be far from a soft target's reference, so a plan starts from the arm then.
        """
        target = next((x for begin, x in reversed(self._queue) if begin < t), self.target)
        is_from_arm = for_plan and target.is_soft
        if isinstance(target, Plan):
            state = target.sample(t)
        elif target is self.target and t - self.t < 2.5 / self.rate:
            state = self._measured() if is_from_arm else self._coasted(t)
        elif (known := target.expected(t)) is not None:
            state = known
        else:
            twin = copy.copy(self)
            twin.target, twin._joints = target.twin(), self._joints.twin()
            offset = np.outer([is_from_arm, 0, 0], self._measured()[0] - self.state[0])
            return lambda: twin._run_ahead(t) + offset
        return lambda: state

    def _run_ahead(self, until: float) -> Array:
        until = min(until, self.t + _FORECAST_HORIZON)
        while self.t < until - 1e-6 and self.end == math.inf:
            dt = min(max(_FORECAST_STEP, 1 / self.rate), until - self.t)
            self._step(self.t + dt, dt)
        return self.state

    def _enqueue(self, target: Target | Plan, begin: float) -> None:
        """It replaces all that would begin later."""
        while self._queue and self._queue[-1][0] >= begin:
            self._queue.pop()
        if begin <= self.t and target is not self._unstamped:
            self._queue.clear()
            self._start(target, begin)
        else:
            self._queue.append((begin, target))

    def _start(self, target: Target | Plan, begin: float) -> None:
        if isinstance(target, Plan):
            self._start_plan(target, begin)
            return
        if isinstance(self.target, Plan):
            envelope, state = self.planner.envelope, self._state_at(begin)
            self._joints.restart(state, envelope.lower, envelope.upper, envelope.radian)
        elif begin - self.t > 3 / self.rate:
            self._state_at(begin)
        if isinstance(self.target, Plan) or target.peak_effort is not None:
            self._limits_updated = -math.inf
        self.target, self.end = target, math.inf

    def _start_plan(self, plan: Plan, begin: float) -> None:
        """A stream may not be where it was forecast to be. If the plan is out of reach, brake."""
        state = self._state_at(begin)
        if self.target.is_soft:
            state, self.has_jumped = self._measured(), True
        origin = begin if plan is self._unstamped else plan.origin
        try:
            self.target = joined = self._rejoined(plan, state, origin, begin)
            is_same = within(state - plan.start, _SAME_START)
            self._unchecked_until = -math.inf if is_same else joined.joined_at
        except TrajectoryError as error:
            stop = Plan(stop_curve(state, self.planner.limits), begin, begin)
            self.target = joined = replace(stop, goal=plan.goal, failure=str(error))
        self.t, self.state, self.end = begin, joined.sample(begin), joined.end

    def _rejoined(self, plan: Plan, state: Array, origin: float, begin: float) -> Plan:
        is_on_time = abs((begin - origin) - (plan.begin - plan.origin)) < 1e-9
        if is_on_time and within(state - plan.start, 1e-9):
            return replace(plan, origin=origin, begin=begin)
        joined = self.planner.join(plan, state, origin, begin)
        if not (is_on_time and within(state - plan.start, _SAME_START)):
            self.planner.check_join(joined)
        return joined

    def _state_at(self, t: float) -> Array:
        if isinstance(self.target, Plan):
            if t != self.t:
                self.t, self.state = t, self.target.sample(t)
        elif self.end < math.inf:
            self.t = t
        elif (span := t - self.t) > 0.5 / self.rate:
            # A late cycle is made up for in steps of the usual length.
            steps = min(max(round(span * self.rate / 1.5), 1), 100)
            dt = min(span / steps, 3 / self.rate)
            for left in reversed(range(steps)):
                self._step(t - left * dt, dt)
        elif span:  # too short for a step
            return self._coasted(t)
        return self.state

    def _coasted(self, t: float) -> Array:
        span = t - self.t
        transition = np.array([[1.0, span, span * span / 2], [0.0, 1.0, span], [0.0, 0.0, 1.0]])
        return np.asarray(transition.dot(self.state))

    def _step(self, t: float, dt: float) -> None:
        assert not isinstance(self.target, Plan)
        if t - self._limits_updated > _LIMITS_PERIOD:
            self._limits_updated, limits, (q, v, _) = t, self.planner.limits, self.state
            A, J = limits.near(q, v, self._joints.stop, self.target.peak_effort)
            self._joints.set_limits(limits.velocity, A, J, self.planner.slow_speed, self.rate)
        is_final = self.target.advance(self._joints, t, dt)
        self.t, self.state = t, self._joints.state.copy()
        if is_final and not any_true(self.state[1:] != 0):
            self.end = min(self.end, t)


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

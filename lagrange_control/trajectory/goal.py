"""Goal: one motion and how it ended, by joint_trajectory_controller's rules."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

import numpy as np

from lagrange_control.arrays import Array, within
from lagrange_control.errors import RunError, TrajectoryError, unknown, warn
from lagrange_control.settings.control import TrajectorySettings

GOAL_TOLERANCE = 0.01  # rad: MoveIt starts no motion from farther off
GOAL_TIME = 3.0  # s: an integrator may need this long to overcome stiction
_REST_TIME = 0.1  # s over which positions show an arm to be at rest
_UNATTENDED = 5.0  # s without a step, after which nobody can be running the controller


class Outcome(Enum):
    """How a motion ended."""

    SUCCEEDED = "succeeded"
    CANCELLED = "cancelled"
    PREEMPTED = "preempted"  # by another motion, or a change of mode
    LEFT_PATH = "left its path"
    MISSED_GOAL = "missed its goal"


@dataclass(frozen=True)
class Tolerances:
    """A motion's own tolerances, as (position, velocity) by joint name.

    Zero keeps the controller's setting, and −1 turns the check off.
    """

    path: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    goal: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    time: float = 0.0


class Arrival(NamedTuple):
    """What counts as being there, for the joints that have no goal tolerance."""

    joints: Array | float = GOAL_TOLERANCE
    tool: Callable[[Array, Array], str] | None = None  # of q_d and q: how far off it is, or ""
    is_soft: bool = False  # the law's spring stays as it is after a miss, or a load would sink


class Goal:
    """A running motion. `outcome` is None until it ends, and `message` then says why."""

    def __init__(
        self,
        names: Sequence[str],
        settings: TrajectorySettings,
        tolerances: Tolerances,
        arrival: Arrival | None = None,
    ) -> None:
        self.outcome: Outcome | None = None
        self.message = ""
        self.slowdown = 1.0  # the factor by which `slow_down_trajectories` stretched its times
        self.is_streamed = False  # the reference generator limits it, so it may be late
        self.is_attended = False  # a step has looked at it since `wait` did
        self._names, arrival = names, arrival or Arrival()
        stopped = np.full(len(names), settings.stopped_velocity_tolerance)
        path = settings.path_tolerance.resolve(names)
        goal = settings.goal_tolerance.resolve(names, np.nan)
        self._path = _bounds(names, np.stack([path, 0 * path]), tolerances.path)
        self._goal = _bounds(names, np.stack([goal, stopped]), tolerances.goal)
        is_unset = np.isnan(self._goal[0])
        self._goal[0] = np.where(is_unset, arrival.joints, self._goal[0])
        self._tool, self._is_soft = arrival.tool if is_unset.any() else None, arrival.is_soft
        self._checks_path = bool(np.isfinite(self._path).any())
        self._goal_time = _merge(goal_time(settings), tolerances.time, "goal time")
        self._resting: tuple[float, Array] | None = None  # since when, and at which error

    def wait(self, timeout: float = math.inf) -> Outcome | None:
        """Block until the motion ends, or for `timeout` seconds, and return `outcome`.

        It warns if the motion failed. Another thread must step the controller, as in `run`.
        """
        began = attended = time.monotonic()
        while self.outcome is None and (now := time.monotonic()) - began < timeout:
            if self.is_attended:
                self.is_attended, attended = False, now
            elif now - attended > _UNATTENDED:
                raise RunError("Nothing steps the controller. Wait within `with lc.run(...)`.")
            time.sleep(0.002)
        if self.outcome in (Outcome.LEFT_PATH, Outcome.MISSED_GOAL):
            warn(f"The motion failed. {self.message}")
        return self.outcome

    def finish(self, outcome: Outcome, message: str = "") -> None:
        """End the motion, unless it has ended."""
        if self.outcome is None:
            self.message, self.outcome = message, outcome

    def judge(self, overtime: float, q_d: Array, e: Array, e_dot: Array) -> None:
        """Check the errors, `overtime` seconds after the reference came to rest."""
        if overtime < 0:
            if self._checks_path and (problem := self._off_path(e, e_dot)) is not None:
                self.finish(Outcome.LEFT_PATH, problem)
            return
        is_at_rest, is_late = self._is_at_rest(overtime, e, e_dot), overtime > self._goal_time
        if not (is_at_rest and within(e, self._goal[0])):
            if is_late:
                worst = self._worst(np.array([e, e_dot * (not is_at_rest)]), self._goal, "goal")
                self.finish(Outcome.MISSED_GOAL, f"{self._goal_time:g} s after the end, " + worst)
        elif self._tool is None or not (miss := self._tool(q_d, q_d - e)):
            self.finish(Outcome.SUCCEEDED)
        elif is_late:
            self.finish(Outcome.MISSED_GOAL, miss)

    def _is_at_rest(self, t: float, e: Array, e_dot: Array) -> bool:
        """By the velocities or else by the positions, since a CAN velocity never reads zero."""
        speed = self._goal[1]
        if self._resting is None or not within(e - self._resting[1], speed * _REST_TIME):
            self._resting = t, e.copy()
        return t - self._resting[0] >= _REST_TIME or within(e_dot, speed)

    def _off_path(self, e: Array, e_dot: Array) -> str | None:
        if self._checks_path and not within(errors := np.array([e, e_dot]), self._path):
            return self._worst(errors, self._path, "path")
        return None

    def _worst(self, errors: Array, bounds: Array, which: str) -> str:
        row, joint = divmod(int(np.argmax(abs(errors) / bounds)), len(self._names))
        return (
            f"{self._names[joint]} has a {('position', 'velocity')[row]} error of "
            f"{abs(errors[row, joint]):.3g}, past its {which} tolerance of {bounds[row, joint]:g}."
        )


def goal_time(settings: TrajectorySettings) -> float:
    """For how long an arm may be late."""
    return GOAL_TIME if settings.goal_time is None else settings.goal_time or math.inf


def _merge(default: float, given: float, what: str) -> float:
    if given == -1:
        return math.inf
    if not given >= 0:
        raise TrajectoryError(f"The {what} tolerance is {given}. It must be positive, 0 or -1.")
    return given or default or math.inf


def _bounds(
    names: Sequence[str], defaults: Array, given: Mapping[str, tuple[float, float]]
) -> Array:
    for name in given:
        if name not in names:
            raise TrajectoryError(f"In the tolerances: {unknown('joint', name, names)}")
    return np.array(
        [
            [_merge(row[i], given.get(name, (0, 0))[kind], name) for i, name in enumerate(names)]
            for kind, row in enumerate(defaults)
        ]
    )

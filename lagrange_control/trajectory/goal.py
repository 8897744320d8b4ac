"""Goal: one motion and how it ended, by joint_trajectory_controller's rules."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum

import numpy as np

from lagrange_control.arrays import Array, within
from lagrange_control.errors import TrajectoryError, unknown
from lagrange_control.settings.control import TrajectorySettings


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


class Goal:
    """A running motion. `outcome` is None until it ends, and `message` then says why."""

    def __init__(
        self, names: Sequence[str], settings: TrajectorySettings, tolerances: Tolerances
    ) -> None:
        self.outcome: Outcome | None = None
        self.message = ""
        self.slowdown = 1.0  # the factor by which `slow_down_trajectories` stretched its times
        self.is_streamed = False  # the reference generator limits it, so it may be late
        self._names = names
        stopped = np.full(len(names), settings.stopped_velocity_tolerance)
        path, goal = settings.path_tolerance.resolve(names), settings.goal_tolerance.resolve(names)
        self._path = _bounds(names, np.stack([path, 0 * path]), tolerances.path)
        self._goal = _bounds(names, np.stack([goal, stopped]), tolerances.goal)
        self._checks_path = bool(np.isfinite(self._path).any())
        self._goal_time = _merge(settings.goal_time, tolerances.time, "goal time")

    def finish(self, outcome: Outcome, message: str = "") -> None:
        """End the motion, unless it has ended."""
        if self.outcome is None:
            self.message, self.outcome = message, outcome

    def judge(self, overtime: float, e: Array, e_dot: Array) -> None:
        """Check the errors, `overtime` seconds after the reference came to rest."""
        if overtime < 0:
            if (problem := self._off_path(e, e_dot)) is not None:
                self.finish(Outcome.LEFT_PATH, problem)
        elif within(errors := np.array([e, e_dot]), self._goal):
            self.finish(Outcome.SUCCEEDED)
        elif overtime > self._goal_time:
            late = f"{self._goal_time:g} s after the end, "
            self.finish(Outcome.MISSED_GOAL, late + self._worst(errors, self._goal, "goal"))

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

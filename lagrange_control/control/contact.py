"""Intended contact: a wrench to exert, a guarded move, or both."""

import math
from collections.abc import Callable

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.control.config import Config
from lagrange_control.control.force_sensor import ForceSensor
from lagrange_control.errors import InputError
from lagrange_control.kernel.monitor import Cycle
from lagrange_control.kernel.poses import limited
from lagrange_control.trajectory.goal import Goal, Outcome, Tolerances

_SPARE_TIME = 2.0  # s for a guarded move, beyond twice what its distance takes
_RELEASE_TIME = 1.0  # s after a wrench has ended, for which contact still counts as intended
_IMPACT_FORCE = 10.0  # N
_LEVER = 0.1  # m: an intended force may cause a moment with this lever


class GuardedMove(Goal):
    """It succeeds on contact. `pose` is then the tool's, and `wrench` the world's on it."""

    def __init__(
        self, config: Config, direction: Array, force: float, speed: float, distance: float
    ) -> None:
        super().__init__(config.tuning.names, config.settings, Tolerances())
        if not 0 < (length := math.hypot(*direction)) < math.inf:
            raise InputError("The direction must not be zero.")
        most = config.settings.cartesian_max_force[0], config.settings.cartesian_max_speed[0], 10
        given = {"force": force, "speed": speed, "distance": distance}
        for (name, value), limit in zip(given.items(), most, strict=True):
            if not 0 < value <= limit:
                raise InputError(f"The {name} must be above 0 and at most {limit:g}, not {value}.")
        self.direction, self.force, self.speed = direction / length, force, speed
        self.distance = distance
        self.pose: Array | None = None
        self.wrench: Array | None = None
        self._start: tuple[float, Array, Array] | None = None

    def judge(self, overtime: float, q_d: Array, e: Array, e_dot: Array) -> None:
        """Only contact is a success, and not that the reference has come to rest."""
        if overtime < 0:
            super().judge(overtime, q_d, e, e_dot)
        else:
            self.finish(Outcome.MISSED_GOAL, "The guarded move ended before it made contact.")

    def _check(self, t: float, pose: Array, wrench: Array) -> bool:
        """Take the tool's pose and the wrench on it, and say whether that ends the move."""
        force = wrench[:3]
        began, start, before = self._start = self._start or (t, pose[:3, 3], force.copy())
        travel = float(self.direction.dot(pose[:3, 3] - start))
        # Its size counts, so that a sensor's wrong sign or frame crushes nothing. A force that was
        # there at the start, as while the tool slides along a table, counts only head-on.
        size = min(math.hypot(*force), math.hypot(*force - before))
        if max(size, -self.direction.dot(force)) >= self.force:
            self.pose, self.wrench = pose, wrench.copy()
            self.finish(Outcome.SUCCEEDED, f"The tool made contact after {1e3 * travel:.1f} mm.")
        elif travel >= self.distance or t - began > 2 * self.distance / self.speed + _SPARE_TIME:
            self.finish(
                Outcome.MISSED_GOAL, f"The tool felt less than {self.force:g} N in {travel:.3f} m."
            )
        return self.outcome is not None


class ContactTask:
    """It exists only while contact is intended, and tells the kernel of that in each cycle."""

    def __init__(self) -> None:
        self.wrench: Array | None = None
        self.tool_axes = False
        self.is_persistent = False  # the wrench stays when a new target pose comes
        self.move: GuardedMove | None = None
        self.keep_moving: Callable[[Cycle], None] | None = None  # renews that move's twist
        self.is_driving_move = False  # the wrench does, along an axis without stiffness
        self.has_started = self.is_over = self._has_waited = False
        self.sag: Array | float = 0.0  # of a stiff servo under its command, before that move
        self._expected, self._idle_for = (0.0, 0.0), 0.0

    def release(self) -> None:
        """Let the wrench decay to zero."""
        if self.wrench is not None:
            self.wrench = np.zeros(6)

    def review(self, config: Config, cycle: Cycle, sensor: ForceSensor) -> tuple[str | None, bool]:
        """Return any reason to stop the arm, and whether a guarded move has just ended."""
        self.has_started = self.has_started or (self._has_waited and not sensor.is_taring(cycle))
        self._has_waited, has_ended = True, False  # one cycle, for a sensor's first reading
        if (move := self.move) is not None and self.has_started:
            was_driving = self.is_driving_move
            pose = config.tuning.dynamics.pose(cycle.q, config.tuning.tool)
            has_ended = self._continue_move(move, cycle, pose, sensor.wrench(config, cycle))
            if has_ended and move.pose is None and was_driving:
                return f"{move.message} Nothing else holds an axis without stiffness.", True
        wrench = [0.0] * 6 if self.wrench is None else self.wrench.tolist()
        force = max(math.hypot(*wrench[:3]), self.move.force if self.move else 0.0)
        if force or any(wrench):
            self._expected, self._idle_for = (force, math.hypot(*wrench[3:])), 0.0
        else:
            self._idle_for += cycle.dt
        self.is_over = self._idle_for > _RELEASE_TIME
        self._tell(config)
        return None, has_ended

    def _tell(self, config: Config) -> None:
        contact, settings = config.kernel.contact, config.settings
        force = 2 * self._expected[0] + _IMPACT_FORCE
        contact.expected[:] = force, 2 * self._expected[1] + _LEVER * force
        if self.wrench is not None:
            contact.is_pressing[()], contact.is_running[()] = True, self.has_started
            contact.wrench[:], contact.in_tool_axes[()] = self.wrench, self.tool_axes
            move = self.move if self.is_driving_move else None
            contact.speed[()] = settings.approach_speed if move is None else move.speed
            contact.distance[()] = settings.approach_distance if move is None else math.inf

    def _continue_move(self, move: GuardedMove, cycle: Cycle, pose: Array, measured: Array) -> bool:
        was_running = move.outcome is None
        if was_running and not move._check(cycle.t, pose, measured):
            assert self.keep_moving is not None
            self.keep_moving(cycle)
            return False
        self.move = self.keep_moving = None
        if self.is_driving_move:
            force = move.force * (move.pose is not None)
            self.is_driving_move, self.wrench = False, np.r_[force * move.direction, 0, 0, 0]
        return was_running


def check_wrench(config: Config, wrench: Array) -> None:
    """Refuse a wrench that cannot be exerted."""
    settings = config.settings
    config.tuning.model.robot.tool(settings.tool_link)
    if not config.kernel.law.exerts_wrenches:
        raise InputError(f"The law {settings.law} exerts no wrench. Use cartesian_impedance.")
    if (limited(wrench, settings.cartesian_max_force) != wrench).any():
        force, moment = settings.cartesian_max_force
        raise InputError(
            f"The wrench {wrench.tolist()} is beyond cartesian_max_force, {force:g} N and "
            f"{moment:g} N·m."
        )

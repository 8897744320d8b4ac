"""Intended contact: a wrench to exert, a guarded move, or both."""

import math
from collections.abc import Callable

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.control.config import Config
from lagrange_control.control.force.guarded_move import GuardedMove
from lagrange_control.control.force.sensor import ForceSensor
from lagrange_control.kernel.monitor import Cycle

_RELEASE_TIME = 1.0  # s after a wrench has ended, for which contact still counts as intended
_IMPACT_FORCE = 10.0  # N
_LEVER = 0.1  # m: an intended force may cause a moment with this lever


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
        self._tell(config, cycle, sensor)
        return None, has_ended

    def _tell(self, config: Config, cycle: Cycle, sensor: ForceSensor) -> None:
        contact, settings = config.kernel.contact, config.settings
        force = 2 * self._expected[0] + _IMPACT_FORCE
        contact.expected[:] = force, 2 * self._expected[1] + _LEVER * force
        contact.is_measured[()] = is_measured = sensor.is_trusted(cycle)
        if is_measured:
            contact.measured[:] = sensor.wrench(config, cycle)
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

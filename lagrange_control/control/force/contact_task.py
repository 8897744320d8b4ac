"""Intended contact: a wrench to exert, a guarded move, or both."""

import math
from collections.abc import Callable

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.control.arm import tool_link
from lagrange_control.control.config import Config
from lagrange_control.control.force.force_control import PERIOD, ForceControl
from lagrange_control.control.force.guarded_move import GuardedMove
from lagrange_control.control.force.sensor import ForceSensor
from lagrange_control.control.laws.law import Cycle, Law
from lagrange_control.control.laws.poses import limited

_RELEASE_TIME = 1.0  # s after a wrench has ended, for which contact still counts as intended
_IMPACT_FORCE = 10.0  # N
_LEVER = 0.1  # m: an intended force may cause a moment with this lever


class ContactTask:
    """It exists only while contact is intended, so that other cycles pay nothing for it."""

    def __init__(self, config: Config) -> None:
        self.force_control: ForceControl | None = None
        self.is_persistent = False  # the wrench stays when a new target pose comes
        self.move: GuardedMove | None = None
        self.keep_moving: Callable[[Cycle], None] | None = None  # renews that move's twist
        self.has_started = self.is_over = self._has_waited = False
        self._tool = tool_link(config.tuning.model.robot, config.settings)
        self._expected, self._idle_for, self._elapsed = (0.0, 0.0), 0.0, 0.0
        self._intended: Array | None = None

    def torque(self, law: Law, cycle: Cycle) -> Array:
        """The law's torque, plus that of force control."""
        return (
            law.torque(cycle)
            if self.force_control is None
            else self.force_control.torque(law, cycle)
        )

    def release(self) -> None:
        """Let the wrench decay to zero."""
        if self.force_control is not None:
            self.force_control.wrench = np.zeros(6)

    def review(self, config: Config, cycle: Cycle, sensor: ForceSensor) -> tuple[str | None, bool]:
        """Return any reason to stop the arm, and whether a guarded move has just ended."""
        self._elapsed += cycle.dt
        if self._elapsed < PERIOD and self.move is None:
            config.observer.intended = self._intended
            return None, False
        dt, self._elapsed = self._elapsed, 0.0
        pose, measured = (
            config.tuning.dynamics.pose(cycle.q, self._tool),
            sensor.wrench(config, cycle),
        )
        force_control, problem, has_ended = self.force_control, None, False
        is_taring = sensor.is_taring(cycle)
        self.has_started = self.has_started or (self._has_waited and not is_taring)
        self._has_waited = True  # one cycle, for a sensor's first reading
        if (move := self.move) is not None and self.has_started:
            is_on_free_axis = force_control is not None and force_control.speed is not None
            has_ended = self._continue_move(move, cycle, pose, measured)
            if has_ended and move.pose is None and is_on_free_axis:
                return f"{move.message} Nothing else holds an axis without stiffness.", True
        if force_control is not None and self.has_started and dt > 0:
            problem = force_control.update(dt, pose, -measured)
        wrench = [0.0] * 6 if force_control is None else force_control.wrench.tolist()
        force = max(math.hypot(*wrench[:3]), self.move.force if self.move else 0.0)
        if force or any(wrench):
            self._expected, self._idle_for = (force, math.hypot(*wrench[3:])), 0.0
        else:
            self._idle_for += dt
        self.is_over = self._idle_for > _RELEASE_TIME
        if config.settings.collision_reaction != "none":
            force = 2 * self._expected[0] + _IMPACT_FORCE
            intended = limited(measured, (force, 2 * self._expected[1] + _LEVER * force))
            J = config.tuning.dynamics.jacobian(cycle.q, self._tool)
            config.observer.intended = self._intended = intended.dot(J)
        return problem, has_ended

    def _continue_move(self, move: GuardedMove, cycle: Cycle, pose: Array, measured: Array) -> bool:
        was_running = move.outcome is None
        if was_running and not move._check(cycle.t, pose, measured):
            assert self.keep_moving is not None
            self.keep_moving(cycle)
            return False
        self.move = self.keep_moving = None
        if (
            self.force_control is not None and self.force_control.speed is not None
        ):  # it drove the move
            self.force_control.speed = self.force_control.distance = None
            self.force_control.wrench = np.r_[
                move.direction * move.force * (move.pose is not None), 0, 0, 0
            ]
        return was_running

"""Intended contact, as the loop sees it: a wrench to exert, a guarded move, or both."""

import math
from collections.abc import Callable

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.control.arm import tool_link
from lagrange_control.control.config import Config
from lagrange_control.control.force.guarded_move import GuardedMove
from lagrange_control.control.force.press import PERIOD, Press
from lagrange_control.control.force.sensor import ForceSensor
from lagrange_control.control.laws.law import Cycle, Law
from lagrange_control.control.laws.poses import limited

_LINGER = 1.0  # s for which a contact that was let go still counts as intended
_IMPACT = 10.0  # N
_GRIP = 0.1  # m: the lever of an intended force


class Touch:
    """It exists only while contact is intended, so that other cycles pay nothing for it."""

    def __init__(self, config: Config) -> None:
        self.press: Press | None = None
        self.is_standing = False  # the wrench outlasts the target that it came with
        self.move: GuardedMove | None = None
        self.steer: Callable[[Cycle], None] | None = None  # keeps that move going
        self.has_begun = self.is_over = self._has_waited = False
        self._tool = tool_link(config.tuning.model.robot, config.settings)
        self._expected, self._idle_for, self._since = (0.0, 0.0), 0.0, 0.0
        self._intended: Array | None = None

    def torque(self, law: Law, cycle: Cycle) -> Array:
        """The law's torque, with the push."""
        return law.torque(cycle) if self.press is None else self.press.torque(law, cycle)

    def release(self) -> None:
        """Let the push die away."""
        if self.press is not None:
            self.press.wrench = np.zeros(6)

    def review(self, config: Config, cycle: Cycle, sensor: ForceSensor) -> tuple[str | None, bool]:
        """Why the arm must stop, if it must, and whether a guarded move has just ended."""
        self._since += cycle.dt
        if self._since < PERIOD and self.move is None:
            config.observer.intended = self._intended
            return None, False
        dt, self._since = self._since, 0.0
        pose, felt = config.tuning.dynamics.pose(cycle.q, self._tool), sensor.wrench(config, cycle)
        press, problem, has_ended = self.press, None, False
        is_taring = sensor.is_taring(cycle)
        self.has_begun = self.has_begun or (self._has_waited and not is_taring)
        self._has_waited = True  # one cycle, for a sensor's first reading
        if self.move is not None:
            has_ended = self._go_on(self.move, cycle, pose, felt)
        if press is not None and self.has_begun and dt > 0:
            problem = press.learn(dt, pose, -felt)
        wrench = [0.0] * 6 if press is None else press.wrench.tolist()
        force = max(math.hypot(*wrench[:3]), self.move.force if self.move else 0.0)
        if force or any(wrench):
            self._expected, self._idle_for = (force, math.hypot(*wrench[3:])), 0.0
        else:
            self._idle_for += dt
        self.is_over = self._idle_for > _LINGER
        if config.settings.collision_reaction != "none":
            force = 2 * self._expected[0] + _IMPACT
            intended = limited(felt, (force, 2 * self._expected[1] + _GRIP * force))
            J = config.tuning.dynamics.jacobian(cycle.q, self._tool)
            config.observer.intended = self._intended = intended.dot(J)
        return problem, has_ended

    def _go_on(self, move: GuardedMove, cycle: Cycle, pose: Array, felt: Array) -> bool:
        was_running = move.outcome is None
        if was_running and not move._watch(cycle.t, pose, felt):
            assert self.steer is not None
            self.steer(cycle)
            return False
        self.move = self.steer = None
        if self.press is not None and self.press.speed is not None:  # it did the moving
            self.press.speed = self.press.distance = None
            self.press.wrench = np.r_[
                move.direction * move.force * (move.pose is not None), 0, 0, 0
            ]
        return was_running

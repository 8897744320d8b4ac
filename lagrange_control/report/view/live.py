"""A running robot's joint states in the view."""

import math
import time
from collections.abc import Sequence

import numpy as np

from lagrange_control.report.curve import LARGEST
from lagrange_control.report.replay import movable_joints
from lagrange_control.report.units import units_of, with_unit
from lagrange_control.report.view.markup import paragraph, table
from lagrange_control.report.view.server import View

_TIMEOUT = 1.0  # s without a state before the page says so


class LiveStates:
    """The newest state of each joint, from messages that may each hold only some of them."""

    def __init__(self, view: View) -> None:
        self._view = view
        robot = view.model.robot
        self._index = {name: index for index, name in enumerate(robot.joint_names)}
        self._movable = movable_joints(robot)
        self._q = robot.values("nearest_zero")
        self._received = np.full(len(self._q), -math.inf)
        self._other_joints: Sequence[str] = ()
        self._text = view.gui.add_html("")

    def receive(self, names: Sequence[str], positions: Sequence[float]) -> None:
        """Take one message. Any thread may call this."""
        if len(names) != len(positions):
            return
        if others := [name for name in names if name not in self._movable]:
            self._other_joints = others
        for name, position in zip(names, positions, strict=True):
            if name in self._index and abs(position) < LARGEST:
                self._q[self._index[name]] = position
                self._received[self._index[name]] = time.monotonic()

    def update(self, elapsed: float) -> None:
        self._view.arm.show(q := self._q.copy())
        is_fresh = time.monotonic() - self._received < _TIMEOUT
        rows = [
            (joint.name, with_unit(position, units_of(joint).position, 3))
            for joint, position in zip(
                self._view.model.robot.coordinates, np.where(is_fresh, q, np.nan), strict=True
            )
        ]
        self._text.content = paragraph(self.status(), "status") + table(rows)

    def status(self) -> str:
        ages = time.monotonic() - self._received
        if np.isinf(ages).all():
            if self._other_joints:
                return f"The states name other joints: {', '.join(self._other_joints[:8])}"
            return "Waiting for states. Are the topic and ROS_DOMAIN_ID right?"
        if ages.min() > _TIMEOUT:
            return f"No state for {ages.min():.0f} s"
        status = "Live."
        if silent := [name for name, index in self._index.items() if ages[index] > _TIMEOUT]:
            status += f" No state for {', '.join(silent)}."
        if self._other_joints:
            status += f" The robot lacks {', '.join(self._other_joints[:8])}."
        return status

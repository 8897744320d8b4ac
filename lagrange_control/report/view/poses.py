"""One pose at a time: set by hand with sliders, or a running robot's."""

import math
import time
from collections.abc import Sequence
from html import escape
from typing import Any

import numpy as np

from lagrange_control.description.parts import Joint
from lagrange_control.dynamics.sampling import position_range
from lagrange_control.report.replay import LARGEST, movable_joints
from lagrange_control.report.text import share_of_limit, units_of, with_unit
from lagrange_control.report.view.panel import NumberBox, paragraph, table
from lagrange_control.report.view.server import View

_TIMEOUT = 1.0  # s without a state before the page says so


class JointInput:
    """A joint's name and torque, above its text box and its slider."""

    def __init__(self, gui: Any, joint: Joint, lower: float, upper: float) -> None:
        self._joint, unit = joint, units_of(joint).position
        self.position, self._title = float(joint.nearest_zero), gui.add_html("")
        self.number = NumberBox(gui, f"in {unit}", unit, lower, upper)
        self.number.show(f"{self.position:g}")
        marks = tuple((x, with_unit(x, unit)) for x in (lower, upper))
        self.slider = gui.add_slider("", lower, upper, 0.001, self.position, marks=marks)
        self._seen = self.slider.value

    def update(self) -> float:
        """The position, from whichever of the two has changed."""
        if self.slider.value != self._seen:
            self.position = self._seen = self.slider.value
            self.number.show(f"{self.position:.3f}")
        elif (typed := self.number.take(self.position)) is not None:
            self.position = self.slider.value = self._seen = typed
        return self.position

    def show_torque(self, torque: float) -> None:
        unit, limit = units_of(self._joint).effort, self._joint.effort or math.inf
        text = f"{with_unit(torque, unit, 2)}, {share_of_limit(torque, limit, unit)}"
        self._title.content = (
            f'<div class="lc joint"><b>{escape(self._joint.name)}</b>'
            f'<span class="{"over" if abs(torque) > limit else "torque"}">{text}</span></div>'
        )


class Sliders:
    """The tool's position, and an input for each joint with its gravity torque."""

    def __init__(self, view: View) -> None:
        self._view, self._text = view, view.gui.add_html("")
        view.gui.add_html(paragraph("Each torque holds this pose against gravity.", "note"))
        robot = view.model.robot
        self.inputs = [
            JointInput(view.gui, joint, float(lower), float(upper))
            for joint, lower, upper in zip(robot.coordinates, *position_range(robot), strict=True)
        ]

    def update(self, elapsed: float) -> None:
        view = self._view
        view.arm.show(q := np.array([x.update() for x in self.inputs]))
        x, y, z = (with_unit(value, "m", 3) for value in view.tool.position(q))
        self._text.content = paragraph(f"Tool ({view.tool.name}): x {x}, y {y}, z {z}", "tool")
        for joint_input, torque in zip(self.inputs, view.model.gravity(q), strict=True):
            joint_input.show_torque(torque)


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

"""One pose at a time: set by hand with sliders, or a running robot's."""

import math
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from lagrange_control.description.parts import Joint
from lagrange_control.dynamics.sampling import position_range
from lagrange_control.report.replay import LARGEST, movable_joints
from lagrange_control.report.text import share_of_limit, units_of, with_unit
from lagrange_control.report.view.panel import paragraph, table, typed_number
from lagrange_control.report.view.server import View

_TIMEOUT = 1.0  # s without a state before the page says so


class JointInput:
    """A text box and a slider for one joint.

    Viser's number boxes turn a typed -0 into 0, and so -0.5 into 0.5. Its plain slider has such
    a box, so this is a text box above a range slider with one handle.
    """

    def __init__(self, gui: Any, joint: Joint, lower: float, upper: float) -> None:
        self._name, self._unit = joint.name, units_of(joint).position
        self._lower, self._upper = lower, upper
        self.position, self.problem = float(joint.nearest_zero), ""
        self.box = gui.add_text(f"{joint.name} in {self._unit}", f"{self.position:g}")
        marks = tuple((x, with_unit(x, self._unit)) for x in (lower, upper))
        self.slider = gui.add_multi_slider("", lower, upper, 0.001, (self.position,), marks=marks)
        self._seen = self.box.value, self.slider.value

    def update(self) -> None:
        """Take the value from whichever of the two has changed."""
        text, handles = self.box.value, self.slider.value
        if handles != self._seen[1]:
            self.position, self.problem = handles[0], ""
            self.box.value = text = f"{self.position:.3f}"
        elif text != self._seen[0]:
            self._take(text)
            self.slider.value = handles = (self.position,)
        self._seen = text, handles

    def _take(self, text: str) -> None:
        typed = typed_number(text, self._unit)
        if typed is not None:
            self.position = min(max(typed, self._lower), self._upper)
        self.problem = ""
        if typed != self.position and text.strip(" -−+.,"):
            cause = "no number" if typed is None else "out of range"
            shown = with_unit(self.position, self._unit, 3)
            self.problem = f"“{text[:20]}” is {cause}, so {self._name} is at {shown}."


class Sliders:
    """An input for each joint, the tool's position, and each joint's gravity torque."""

    def __init__(self, view: View) -> None:
        self._view = view
        robot = view.model.robot
        self.inputs = [
            JointInput(view.gui, joint, float(lower), float(upper))
            for joint, lower, upper in zip(robot.coordinates, *position_range(robot), strict=True)
        ]
        self._text = view.gui.add_html("")

    def update(self, elapsed: float) -> None:
        view = self._view
        for joint_input in self.inputs:
            joint_input.update()
        q = np.array([x.position for x in self.inputs])
        view.arm.show(q)
        x, y, z = (with_unit(value, "m", 3) for value in view.tool.position(q))
        rows = []
        for joint, torque in zip(view.model.robot.coordinates, view.model.gravity(q), strict=True):
            unit, limit = units_of(joint).effort, joint.effort or math.inf
            rows.append(
                (joint.name, with_unit(torque, unit, 2), share_of_limit(torque, limit, unit))
            )
        self._text.content = (
            "".join(paragraph(entry.problem, "warning") for entry in self.inputs if entry.problem)
            + paragraph(f"Tool ({view.tool.name}): x {x}, y {y}, z {z}", "tool")
            + paragraph("The torque that holds this pose against gravity:")
            + table(rows)
        )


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

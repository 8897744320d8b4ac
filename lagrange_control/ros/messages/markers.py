"""What rviz shows beside the robot: the tool's reference and actual paths, torques and force."""

from collections import deque
from collections.abc import Iterable
from typing import Any

import numpy as np
from geometry_msgs.msg import Point
from visualization_msgs.msg import Marker, MarkerArray

from lagrange_control.arrays import Array
from lagrange_control.control.arm import tool_link
from lagrange_control.control.live import LiveController
from lagrange_control.kernel.monitor import Cycle
from lagrange_control.report.shapes import HEAD_LENGTH, SHAFT_WIDTH, torque_arrow
from lagrange_control.ros.messages.wire import set_pose
from lagrange_control.trajectory.plan import Plan

_PERIOD = 0.05  # s: building markers is slow, and the eye needs no more
_PATH_POINTS = 150
_REPLAN_PERIOD = 0.5  # s: a stream of trajectories is not redrawn for each
_BLUE, _ORANGE, _PURPLE = (0.2, 0.5, 1.0), (1.0, 0.55, 0.1), (0.6, 0.2, 0.8)
_FORCE_SCALE = 0.015  # m/N
_LEAST_FORCE = 0.5  # N
_FEWEST_POINTS = 7  # of a torque arrow


class Markers:
    """Draws in the root link's frame, with a zero stamp, which means the newest transform."""

    def __init__(self, controller: LiveController) -> None:
        self._controller, self._model = controller, controller.model
        robot = controller.model.robot
        self._tool = tool_link(robot, controller.settings)
        reach = sum(float(np.linalg.norm(joint.origin.xyz)) for joint in robot.joints)
        self._size = min(max(reach, 0.2), 2.0)
        self._arrows = [
            [list(map(_point, torque_arrow(self._model, joint, self._size, x))) for x in (1, -1)]
            for joint in robot.coordinates
        ]
        self._trail: deque[Any] = deque(maxlen=_PATH_POINTS)
        self._planned: list[Any] = []
        self._planned_for: Plan | None = None
        self._drawn_at = self._planned_at = -np.inf
        self._made: dict[tuple[str, int], Any] = {}

    def draw(self, cycle: Cycle) -> Any:
        """The markers for a cycle, or None if the last ones are recent."""
        if cycle.t - self._drawn_at < _PERIOD:
            return None
        self._drawn_at = cycle.t
        self._trail.append(self._tool_point(cycle.q))
        plan = self._controller.loop.snapshot.plan
        if plan is not self._planned_for and cycle.t - self._planned_at > _REPLAN_PERIOD:
            self._planned_for, self._planned_at, self._planned = plan, cycle.t, []
            if plan is not None and plan.end > cycle.t:
                times = np.linspace(max(cycle.t, plan.begin), plan.end, _PATH_POINTS)
                self._planned = [self._tool_point(plan.sample(t)[0]) for t in times]
        paths = [
            self._line("reference path", self._planned, _BLUE, 0.003),
            self._line("actual path", self._trail, _ORANGE, 0.005),
        ]
        return MarkerArray(markers=[*paths, *self._torques(cycle.q), *self._force(cycle.q)])

    def _tool_point(self, q: Array) -> Any:
        return _point(self._model.unchecked.pose(q, self._tool)[:3, 3])

    def _marker(
        self, name: str, kind: int, points: Iterable[Any], color: Iterable[float], number: int = 0
    ) -> Any:
        """Each is made once, since making one takes longer than all that is done to it."""
        if (marker := self._made.get((name, number))) is None:
            marker = self._made[name, number] = Marker(ns=name, id=number, type=kind)
            marker.header.frame_id, marker.color.a = self._model.robot.root, 1.0
        marker.color.r, marker.color.g, marker.color.b = color
        marker.points[:] = points
        # rviz reports a shorter line as an error.
        marker.action = Marker.ADD if len(marker.points) > 1 else Marker.DELETE
        return marker

    def _line(
        self,
        name: str,
        points: Iterable[Any],
        color: Iterable[float],
        width: float,
        number: int = 0,
    ) -> Any:
        marker = self._marker(name, Marker.LINE_STRIP, points, color, number)
        marker.scale.x = width * self._size
        return marker

    def _force(self, q: Array) -> list[Any]:
        """The force that the tool exerts, while contact is intended."""
        if self._controller.loop.contact is None:
            was_drawn = ("force", 0) in self._made
            return [self._marker("force", Marker.ARROW, [], _PURPLE)] if was_drawn else []
        force = -self._controller.external_wrench[:3]
        tool = self._model.unchecked.pose(q, self._tool)[:3, 3]
        ends = [_point(tool), _point(tool + _FORCE_SCALE * force)]
        is_shown = np.linalg.norm(force) > _LEAST_FORCE
        arrow = self._marker("force", Marker.ARROW, ends if is_shown else [], _PURPLE)
        arrow.scale.x, arrow.scale.y = 0.01 * self._size, 0.025 * self._size
        return [arrow]

    def _torques(self, q: Array) -> list[Any]:
        """An arrow around each joint, which lengthens and reddens towards the effort limit."""
        torque, markers = self._controller.loop.snapshot.torque, []
        assert torque is not None
        for index, joint in enumerate(self._model.robot.coordinates):
            limit = joint.effort if np.isfinite(joint.effort) else max(abs(torque).max(), 1.0)
            share = min(abs(float(torque[index] / limit)), 1.0)
            points = self._arrows[index][bool(torque[index] < 0)]
            color = min(2 * share, 1.0), min(2 - 2 * share, 1.0), 0.1
            count = _FEWEST_POINTS + round(share * (len(points) - _FEWEST_POINTS))
            shaft = self._line("torques", points[1:count], color, SHAFT_WIDTH, len(torque) + index)
            head = self._marker("torques", Marker.ARROW, points[1::-1], color, index)
            head.scale.x, head.scale.y = SHAFT_WIDTH * self._size, 3 * SHAFT_WIDTH * self._size
            head.scale.z = HEAD_LENGTH * self._size
            set_pose(head.pose, self._model.unchecked.pose(q, joint.child))
            shaft.pose = head.pose
            markers += [head, shaft]
        return markers


def _point(position: Array) -> Any:
    x, y, z = position.tolist()
    return Point(x=x, y=y, z=z)

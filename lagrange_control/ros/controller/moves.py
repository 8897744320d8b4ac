"""`move_to` on topics: joint positions or a pose in, and how the move ended out."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import JointState
from std_msgs.msg import String

from lagrange_control.arrays import Array
from lagrange_control.errors import InputError, unknown
from lagrange_control.ros.base import qos
from lagrange_control.trajectory.goal import Goal

Start = Callable[[Callable[[], Array], bool], None]


class MoveTopics:
    """Each request gets one line on ~/move_result: its outcome, or its refusal."""

    def __init__(
        self, node: Any, names: tuple[str, ...], pose_of: Callable[[Any], Array], start: Start
    ) -> None:
        self._names = names
        self._running: list[Goal] = []
        self._results = node.create_publisher(String, "~/move_result", qos.reliable(10))
        for topic, kind, read, straight in (
            ("~/move_to_joints", JointState, self._positions, False),
            ("~/move_to_pose", PoseStamped, pose_of, False),
            ("~/move_straight_to_pose", PoseStamped, pose_of, True),
        ):
            callback = partial(self._on_request, start, read, straight)
            node.create_subscription(kind, topic, callback, qos.reliable(10))

    @staticmethod
    def _on_request(
        start: Start, read: Callable[[Any], Array], straight: bool, message: Any
    ) -> None:
        start(partial(read, message), straight)

    def _positions(self, message: Any) -> Array:
        names = list(message.name) or list(self._names)
        if len(names) != len(message.position) or len(set(names)) < len(names):
            raise InputError(
                f"It has {len(message.position)} positions for {len(set(names))} different joints."
            )
        for name in names:
            if name not in self._names:
                raise InputError(unknown("joint", name, self._names))
        if missing := [name for name in self._names if name not in names]:
            raise InputError(f"It lacks {', '.join(missing)}.")
        return np.array([message.position[names.index(name)] for name in self._names])

    def watch(self, goal: Goal) -> None:
        """Report this move once it has ended."""
        self._running.append(goal)

    def refuse(self, problem: str) -> None:
        """Report a move that did not start."""
        self._results.publish(String(data=f"refused: {problem}"))

    def report(self) -> None:
        """Publish the outcomes of the moves that have ended."""
        for goal in list(self._running):
            if goal.outcome is not None:
                self._running.remove(goal)
                line = ": ".join(filter(None, (goal.outcome.value, goal.message)))
                self._results.publish(String(data=line))

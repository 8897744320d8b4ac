"""The topics that carry streams. The loop reads them itself: the executor is too slow for 1 kHz."""

from collections.abc import Callable
from typing import Any

from geometry_msgs.msg import PoseStamped, TwistStamped
from sensor_msgs.msg import JointState

from lagrange_control.arrays import Array
from lagrange_control.control.arm import tool_link
from lagrange_control.control.live import LiveController
from lagrange_control.errors import LagrangeError
from lagrange_control.ros.base import qos
from lagrange_control.ros.base.private_api import Inbox
from lagrange_control.ros.controller.force_topics import ForceTopics
from lagrange_control.ros.controller.motions import Motions
from lagrange_control.ros.messages.target_messages import Frames, JointTargetReader, read_stamped
from lagrange_control.trajectory.goal import Goal

_POLL_PERIOD = 0.02  # s between two polls of a topic that is quiet
_DESCRIPTIONS = {"joints": "joint target", "pose": "target pose", "twist": "twist"}
_QUIET = 0.5  # s without a message


class TargetTopics:
    """~/target_joints, ~/target_pose and ~/target_twist, and the polling of ~/joint_trajectory."""

    def __init__(self, node: Any, controller: LiveController, motions: Motions) -> None:
        self._controller, self._motions = controller, motions
        self._frames, self._joints = (
            Frames(controller.model),
            JointTargetReader(controller.joint_names),
        )
        self._tool = tool_link(controller.model.robot, controller.settings)
        self._last: tuple[Goal, Array] | None = None
        self.force = force = ForceTopics(node, controller, motions)
        self._inboxes = [motions.inbox, *force.inboxes]

        def reader(kind: Any, name: str, take: Callable[[bytes], Goal]) -> Callable[[], bool]:
            inbox = Inbox(node, kind, f"~/target_{name}", qos.best_effort(1))
            self._inboxes.append(inbox)

            def read() -> bool:
                if (taken := inbox.take()) is None:
                    return False
                try:
                    motions.goal = take(taken[0])
                except LagrangeError as error:
                    motions.log_problem(f"Refused a {_DESCRIPTIONS[name]}: {error}")
                return True

            return read

        self._readers = [
            reader(JointState, "joints", self._on_joints),
            reader(PoseStamped, "pose", self._on_pose),
            reader(TwistStamped, "twist", self._on_twist),
            motions.read_trajectories,
            *force.readers,
        ]
        self._heard = [-_QUIET] * len(self._readers)
        self._turn, self._polled = 0, 0.0
        self.due = 0.0  # when `read` has work again

    def read(self, now: float) -> None:
        """Poll each topic that is in use, and one of the others in turn."""
        turn = None
        if now - self._polled >= _POLL_PERIOD / len(self._readers):
            self._polled, self._turn = now, (turn := (self._turn + 1) % len(self._readers))
        is_slow = self._controller.rate * _POLL_PERIOD < len(self._readers)
        for index, read in enumerate(self._readers):
            if (is_slow or index == turn or now - self._heard[index] < _QUIET) and read():
                self._heard[index] = now
        is_quiet = now - max(self._heard) >= _QUIET
        self.due = self._polled + _POLL_PERIOD / len(self._readers) if is_quiet else now

    def discard(self) -> None:
        """Drop what came while nobody read: it is old, and must not move the arm now."""
        for inbox in self._inboxes:
            inbox.newest()

    def _on_joints(self, raw: bytes) -> Goal:
        controller, others = self._controller, None
        if controller.settings.allow_partial_joints_goal and controller.cycle is not None:
            is_running = self._last is not None and self._last[0].outcome is None
            others = self._last[1] if self._last and is_running else controller.cycle.q_d
        q, velocity = self._joints.read(raw, others)
        self._last = controller.set_joint_target(q, velocity), q
        return self._last[0]

    def _on_pose(self, raw: bytes) -> Goal:
        return self._controller.set_target(self._frames.pose(*read_stamped(raw, 7)))

    def _on_twist(self, raw: bytes) -> Goal:
        twist, tool_axes = self._frames.twist(*read_stamped(raw, 6), self._tool)
        return self._controller.jog(twist, tool_axes=tool_axes)

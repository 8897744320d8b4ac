"""The topics that carry streams. The loop reads them itself: the executor is too slow for 1 kHz."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped, TwistStamped, WrenchStamped
from sensor_msgs.msg import JointState
from std_srvs.srv import Trigger

from lagrange_control.arrays import Array
from lagrange_control.control.arm import tool_link
from lagrange_control.control.contact import GuardedMove
from lagrange_control.control.live import LiveController
from lagrange_control.errors import LagrangeError
from lagrange_control.ros.base import qos
from lagrange_control.ros.base.private_api import Inbox
from lagrange_control.ros.controller.motions import Motions
from lagrange_control.ros.messages.target_messages import Frames, JointTargetReader, read_stamped
from lagrange_control.ros.messages.wire import set_pose, set_time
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


class ForceTopics:
    """The loop calls the `readers`, each of which says whether a message had come."""

    def __init__(self, node: Any, controller: LiveController, motions: Motions) -> None:
        self._motions = motions
        self._controller, self._frames = controller, Frames(controller.model)
        self._tool = tool_link(controller.model.robot, controller.settings)
        self._move: GuardedMove | None = None
        self._contacts = node.create_publisher(PoseStamped, "~/contact_pose", qos.reliable(10))
        node.create_service(Trigger, "~/tare", self._on_tare)
        # These two are often sent only once, and a lost zero wrench would leave the arm pressing.
        topics = [
            ("~/target_wrench", qos.reliable(1), self._on_target, "target wrench"),
            ("~/guarded_move", qos.reliable(1), self._on_guarded_move, "guarded move"),
        ]
        self._silent_sensor = sensor = node.get_parameter("wrench_topic").value  # until it is heard
        self._sensor = sensor
        if sensor:
            topics.append((sensor, qos.best_effort(1), self._on_reading, "force sensor's reading"))
        self.inboxes = [Inbox(node, WrenchStamped, *x[:2]) for x in topics]
        self.readers: list[Callable[[], bool]] = [
            partial(self._read, inbox, *x[2:])
            for inbox, x in zip(self.inboxes, topics, strict=True)
        ]

    def _read(self, inbox: Inbox, take: Callable[[bytes], None], what: str) -> bool:
        if (taken := inbox.take()) is None:
            return False
        try:
            take(taken[0])
        except LagrangeError as error:
            self._motions.log_problem(f"Refused a {what}: {error}")
        return True

    def _on_target(self, raw: bytes) -> None:
        """Exert it, until another comes."""
        wrench, tool_axes = self._frames.twist(*read_stamped(raw, 6), self._tool)
        self._controller.set_wrench(wrench, tool_axes=tool_axes)
        self._warn_if_no_sensor()

    def _on_reading(self, raw: bytes) -> None:
        """A sensor's reading, in the frame of the link that it sits on."""
        (frame, reading), self._silent_sensor = read_stamped(raw, 6), ""
        self._controller.set_measured_wrench(reading, frame.lstrip("/"), self._sensor)

    def _on_guarded_move(self, raw: bytes) -> None:
        """Move along the force, until the tool exerts it."""
        controller = self._controller
        wrench, tool_axes = self._frames.twist(*read_stamped(raw, 6), self._tool)
        force = wrench[:3]
        if tool_axes and controller.cycle is not None:
            force = controller.model.pose(controller.cycle.q, self._tool)[:3, :3].dot(force)
        self._move = controller.move_until_contact(force, force=float(np.linalg.norm(force)))
        self._motions.goal = self._move
        self._warn_if_no_sensor()

    def _warn_if_no_sensor(self) -> None:
        if self._silent_sensor:
            self._motions.log_problem(
                f"No reading has come on wrench_topic, {self._silent_sensor}, so the force comes "
                "from the momentum observer. Check the topic's name."
            )

    def report(self) -> None:
        """Publish where a guarded move has met something."""
        if (move := self._move) is None or move.pose is None:
            return
        self._move, message = None, PoseStamped()
        message.header.frame_id = self._controller.model.robot.root
        set_time(message.header.stamp, self._controller.stamp)
        set_pose(message.pose, move.pose)
        self._contacts.publish(message)

    def _on_tare(self, request: Any, response: Any) -> Any:
        try:
            self._controller.tare()
            response.success, response.message = True, "Keep the tool free for 0.1 s."
        except LagrangeError as error:
            response.message = str(error)
        return response

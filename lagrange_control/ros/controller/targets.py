"""The topics that carry streams. The loop reads them itself: the executor is too slow for 1 kHz."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped, TwistStamped, WrenchStamped
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.parameter import Parameter
from rclpy.task import Future
from sensor_msgs.msg import JointState
from std_srvs.srv import Trigger

from lagrange_control.arrays import Array
from lagrange_control.control.arm import tool_link
from lagrange_control.control.contact import GuardedMove
from lagrange_control.control.live import LiveController
from lagrange_control.control.weighing import Weighing
from lagrange_control.errors import LagrangeError
from lagrange_control.ros.base import qos
from lagrange_control.ros.base.private_api import Inbox
from lagrange_control.ros.controller.motions import Motions
from lagrange_control.ros.messages.wire import (
    Frames,
    JointTargetReader,
    read_stamped,
    set_pose,
    set_time,
)
from lagrange_control.trajectory.goal import Goal, Outcome

_POLL_PERIOD = 0.02  # s between two polls of a topic that is quiet
_QUIET = 0.5  # s without a message


class TargetTopics:
    """Targets, wrenches, guarded moves, a force sensor, and the polling of ~/joint_trajectory."""

    def __init__(self, node: Any, controller: LiveController, motions: Motions) -> None:
        self._controller, self._motions = controller, motions
        self._frames = Frames(controller.model)
        self._joints = JointTargetReader(controller.joint_names)
        self._tool = tool_link(controller.model.robot, controller.settings)
        self._last: tuple[Goal, Array] | None = None
        self._move: GuardedMove | None = None
        self._contacts = node.create_publisher(PoseStamped, "~/contact_pose", qos.reliable(10))
        self._node, self._weighings = node, dict[Weighing, Any]()
        node.create_service(Trigger, "~/tare", self._on_tare)
        group = ReentrantCallbackGroup()  # a stop must not wait for it
        node.create_service(Trigger, "~/weigh", self._on_weigh, callback_group=group)
        self._sensor, self._is_sensor_heard = node.get_parameter("wrench_topic").value, False
        # A wrench is often sent only once, and a lost zero would leave the arm pressing.
        stream, once = qos.best_effort(1), qos.reliable(1)
        topics = [
            (JointState, "~/target_joints", stream, self._on_joints, "joint target"),
            (PoseStamped, "~/target_pose", stream, self._on_pose, "target pose"),
            (TwistStamped, "~/target_twist", stream, self._on_twist, "twist"),
            (WrenchStamped, "~/target_wrench", once, self._on_wrench, "target wrench"),
            (WrenchStamped, "~/guarded_move", once, self._on_guarded_move, "guarded move"),
            (WrenchStamped, self._sensor, stream, self._on_reading, "force sensor's reading"),
        ]
        self._inboxes = [motions.inbox]
        self._readers: list[Callable[[], bool]] = [motions.read_trajectories]
        for kind, topic, quality, take, what in topics:
            if topic:
                self._inboxes.append(inbox := Inbox(node, kind, topic, quality))
                self._readers.append(partial(self._read, inbox, take, what))
        self._heard = [-_QUIET] * len(self._readers)
        self._turn, self._polled = 0, 0.0

    def read(self, now: float) -> None:
        """Poll each topic that is in use, and one of the others in turn."""
        turn = None
        if now - self._polled >= _POLL_PERIOD / len(self._readers):
            self._polled, self._turn = now, (turn := (self._turn + 1) % len(self._readers))
        is_slow = self._controller.rate * _POLL_PERIOD < len(self._readers)
        for index, read in enumerate(self._readers):
            if (is_slow or index == turn or now - self._heard[index] < _QUIET) and read():
                self._heard[index] = now

    def read_all(self) -> None:
        """Poll every topic."""
        for read in self._readers:
            read()

    def discard(self) -> None:
        """Drop what came while nobody read: it is old, and must not move the arm now."""
        for inbox in self._inboxes:
            inbox.newest()

    def _read(self, inbox: Inbox, take: Callable[[bytes], Goal | None], what: str) -> bool:
        if (taken := inbox.take()) is None:
            return False
        try:
            if (goal := take(taken[0])) is not None:
                self._motions.goal = goal
        except LagrangeError as error:
            self._motions.log_problem(f"Refused a {what}: {error}")
        return True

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

    def _on_wrench(self, raw: bytes) -> None:
        """Exert it, until another comes."""
        wrench, tool_axes = self._frames.twist(*read_stamped(raw, 6), self._tool)
        self._controller.set_wrench(wrench, tool_axes=tool_axes)
        self._warn_if_no_sensor()

    def _on_reading(self, raw: bytes) -> None:
        """A sensor's reading, in the frame of the link that it sits on."""
        (frame, reading), self._is_sensor_heard = read_stamped(raw, 6), True
        self._controller.set_measured_wrench(reading, frame.lstrip("/"), self._sensor)

    def _on_guarded_move(self, raw: bytes) -> Goal:
        """Move along the force, until the tool exerts it."""
        controller = self._controller
        wrench, tool_axes = self._frames.twist(*read_stamped(raw, 6), self._tool)
        force = wrench[:3]
        if tool_axes and controller.cycle is not None:
            force = controller.model.pose(controller.cycle.q, self._tool)[:3, :3].dot(force)
        self._move = controller.move_until_contact(force, force=float(np.linalg.norm(force)))
        self._warn_if_no_sensor()
        return self._move

    def _warn_if_no_sensor(self) -> None:
        if self._sensor and not self._is_sensor_heard:
            self._motions.log_problem(
                f"No reading has come on wrench_topic, {self._sensor}, so the force comes "
                "from the momentum observer. Check the topic's name."
            )

    def report(self) -> None:
        """Answer a weighing that has ended, and publish where a guarded move has met something."""
        for weighing in [x for x in list(self._weighings) if x.outcome is not None]:
            self._weighings.pop(weighing).set_result(None)
            self._node.executor.wake()
        if (move := self._move) is None or move.pose is None:
            return
        self._move, message = None, PoseStamped()
        message.header.frame_id = self._controller.model.robot.root
        set_time(message.header.stamp, self._controller.stamp)
        set_pose(message.pose, move.pose)
        self._contacts.publish(message)

    async def _on_weigh(self, request: Any, response: Any) -> Any:
        try:
            weighing = self._controller.weigh()
        except LagrangeError as error:
            response.message = str(error)
            return response
        self._weighings[weighing] = ended = Future(executor=self._node.executor)
        await ended
        response.success, response.message = weighing.outcome is Outcome.SUCCEEDED, weighing.message
        if response.success:  # the parameters show what the controller uses
            names = "payload_mass", "payload_center", "payload_inertia"
            values = [np.array(getattr(self._controller.settings, x)).tolist() for x in names]
            changed = [Parameter(x, value=value) for x, value in zip(names, values, strict=True)]
            self._node.set_parameters_atomically(changed)
        return response

    def _on_tare(self, request: Any, response: Any) -> Any:
        try:
            self._controller.tare()
            response.success, response.message = True, "Keep the tool free for 0.1 s."
        except LagrangeError as error:
            response.message = str(error)
        return response

"""A node's model, from `robot`, `robot_description`, or the latched topic of that name."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rclpy.serialization import deserialize_message
from std_msgs.msg import String

from lagrange_control.checks.hardware import refuse_wrong_hardware
from lagrange_control.description.load import load_robot, robot_from_text
from lagrange_control.dynamics.model import Model
from lagrange_control.ros.base import qos
from lagrange_control.ros.base.parameters import NodeParameters
from lagrange_control.ros.base.private_api import Inbox
from lagrange_control.ros.base.process import wait_until
from lagrange_control.settings.robot import RobotSettings


def load_model(node: Any, parameters: NodeParameters, joints: Sequence[str] = ()) -> Model:
    """The model that the parameters ask for, with `joints` as coordinates if any are given."""
    settings, options = parameters.settings, RobotSettings.pick(parameters.values)
    if joints:
        options["joints"] = list(joints)
    if settings.robot:
        robot = load_robot(settings.robot, **options)
    else:
        description = settings.robot_description or _published(node)
        robot = robot_from_text(description, **options)
        motors = [joint.name for joint in robot.coordinates if not joint.passive]
        refuse_wrong_hardware(description, motors, settings)
    # A driver lists only its motors, and the passive joints swing all the same.
    listed = {*robot.joint_names, *dict(robot.locked)}
    if passive := [x.name for x in robot.joints if x.passive and x.free and x.name not in listed]:
        robot = replace(robot, joint_names=(*robot.joint_names, *passive))
    if settings.backend == "compiled":
        node.get_logger().info("Loading the compiled model. The first time, this takes a while.")
    return Model(robot, backend=settings.backend)


class PublishedDescription:
    """The latched topic robot_description."""

    def __init__(self, node: Any) -> None:
        self._inbox, self._text = Inbox(node, String, "robot_description", qos.latched()), ""
        self.topic = self._inbox.topic

    def read(self) -> str:
        """The newest description, or nothing if none has come."""
        if (message := self._inbox.newest()) is not None:
            self._text = str(deserialize_message(message, String).data)
        return self._text


def _published(node: Any) -> str:
    description = PublishedDescription(node)
    if not wait_until(description.read, 3.0):
        node.get_logger().warning(f"Waiting for {description.topic}, since `robot` is not set.")
        wait_until(description.read, math.inf)
    return description.read()

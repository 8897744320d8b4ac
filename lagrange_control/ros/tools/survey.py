"""Ask a running driver how it is set up. Nothing here changes it."""

from typing import Any

import rclpy
from rcl_interfaces.srv import GetParameters

from lagrange_control.checks.driver import Survey
from lagrange_control.ros.base.robot_source import PublishedDescription
from lagrange_control.settings.nodes import NodeSettings

_ANSWER_TIME = 2.0  # s


class Surveyor:
    """Made before the states are recorded, so that discovery is over when it asks."""

    def __init__(self, node: Any, settings: NodeSettings) -> None:
        self._node = node
        self._description = PublishedDescription(node)
        # A forward controller listens on <its node>/commands.
        forward = node.resolve_topic_name(settings.command_topic).rpartition("/")[0]
        self._forward, self._manager = (
            node.create_client(GetParameters, f"{name}/get_parameters")
            for name in (forward, settings.controller_manager)
        )

    def ask(self) -> Survey:
        """What the description, the manager and the forward controller say."""
        limits = self._parameter(self._manager, "enforce_command_limits")
        interface = self._parameter(self._forward, "interface_name")
        joints = self._parameter(self._forward, "joints")
        return Survey(
            description=self._description.read(),
            enforces_limits=bool(limits and limits.bool_value),
            command_interface=interface.string_value if interface else "",
            command_joints=tuple(joints.string_array_value) if joints else (),
        )

    def state_topics(self) -> list[str]:
        """Every topic on which someone publishes a JointState."""
        return sorted(
            topic
            for topic, types in self._node.get_topic_names_and_types()
            if "sensor_msgs/msg/JointState" in types and self._node.count_publishers(topic)
        )

    def _parameter(self, client: Any, name: str) -> Any:
        """One at a time, since a node answers with no values at all if it lacks one of them."""
        if not client.service_is_ready():
            return None
        future = client.call_async(GetParameters.Request(names=[name]))
        rclpy.spin_until_future_complete(self._node, future, timeout_sec=_ANSWER_TIME)
        return next(iter(future.result().values), None) if future.done() else None

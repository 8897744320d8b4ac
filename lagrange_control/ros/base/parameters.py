"""What a node is told: the settings as ROS parameters, and the robot that they name."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.serialization import deserialize_message
from std_msgs.msg import String

from lagrange_control.checks.hardware import refuse_wrong_hardware
from lagrange_control.control.registry import find_law
from lagrange_control.description.load import load_robot, robot_from_text
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import LagrangeError, SettingError
from lagrange_control.ros.base import qos
from lagrange_control.ros.base.private_api import Inbox, parameter_overrides
from lagrange_control.ros.base.process import wait_until
from lagrange_control.settings.catalog import all_settings
from lagrange_control.settings.profiles import under_profile
from lagrange_control.settings.robot import RobotSettings
from lagrange_control.settings.schema import Group, PerJoint, split_key

_OF_ROS = ("use_sim_time", "start_type_description_service", "qos_overrides.")


class NodeParameters:
    """Declares a node's settings, checks every value, and passes live changes on.

    Types are dynamic, since people write 1000 for 1000.0, and one number for a list. A setting of
    another node is accepted, so that one file can serve them all under `/**`.
    """

    def __init__(self, node: Any, *groups: type[Group]) -> None:
        self.given = _ours(parameter_overrides(node))
        self.on_change: Callable[[dict[str, Any]], None] | None = None  # set while in use
        self.settings = all_settings(self.given)
        self._schema = {name: item for group in groups for name, item in group.schema().items()}
        self.simulated_time = bool(node.get_parameter("use_sim_time").value)
        values = self.values
        for name in dict.fromkeys([*self._schema, *self.given]):
            setting = self._schema.get(split_key(name)[0])
            if setting is not None:
                descriptor = ParameterDescriptor(dynamic_typing=True, description=setting.meaning)
                default = None if name == "profile" else values.get(name, setting.default)
                node.declare_parameter(name, _plain(default), descriptor)
        node.add_on_set_parameters_callback(self._set)

    @property
    def values(self) -> dict[str, Any]:
        """What was given, over the profile's defaults."""
        return under_profile(self.given)

    def add(self, values: dict[str, Any]) -> None:
        """Take settings that the driver has told us, as if they had been given."""
        self.given = {**self.given, **values}
        self.settings = all_settings(self.given)

    def _set(self, parameters: list[Any]) -> Any:
        changes = _ours({parameter.name: parameter.value for parameter in parameters})
        try:
            given = {**self.given, **changes}
            settings = all_settings(given)
            if "law" in changes:  # or the next `configure` would import what another node named
                find_law(settings.law)
            if self.on_change is not None and changes:
                for name in (split_key(key)[0] for key in changes):
                    changed = getattr(settings, name) != getattr(self.settings, name)
                    if changed and not (name in self._schema and self._schema[name].live):
                        raise SettingError(f"{name} cannot change while the node runs.")
                names = {split_key(key)[0] for key in changes}
                self.on_change({name: getattr(settings, name) for name in names})
        except LagrangeError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self.given, self.settings = given, settings
        return SetParametersResult(successful=True)


def _ours(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if not name.startswith(_OF_ROS)}


def _plain(value: Any) -> Any:
    """What is unset is declared as "", since a dump with nulls could not be loaded."""
    if isinstance(value, PerJoint):
        return value.values[0] if value.values else ""
    if isinstance(value, tuple):
        return list(value) or ""
    return "" if value is None else value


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
        refuse_wrong_hardware(description, robot.joint_names, settings)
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

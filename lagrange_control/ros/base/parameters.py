"""The settings schema as a node's ROS parameters."""

from collections.abc import Callable
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult

from lagrange_control.control.registry import find_law
from lagrange_control.errors import LagrangeError, SettingError
from lagrange_control.ros.base.private_api import parameter_overrides
from lagrange_control.settings.catalog import all_settings
from lagrange_control.settings.profiles import under_profile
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

"""Driver profiles: defaults for the settings that differ from one driver to the next."""

from collections.abc import Mapping
from typing import Any

from lagrange_control.settings.schema import SomeGroup

_HARDWARE = {"saturation_time": 1.0, "forward_controller": "effort_controller"}

PROFILES: dict[str, dict[str, Any]] = {
    "simulation": {},
    "ros2_control": {**_HARDWARE},
    "ur": {
        **_HARDWARE,
        "command_topic": "forward_effort_controller/commands",
        "forward_controller": "forward_effort_controller",
        "program_topic": "io_and_status_controller/robot_program_running",
        "arm_adds_gravity": True,
        "arm_adds_friction": 0.8,
    },
}


def under_profile(values: Mapping[str, Any]) -> dict[str, Any]:
    """`values` over the defaults of the profile that they name."""
    return {**PROFILES.get(str(values.get("profile")), {}), **_given(values)}


def group_under_profile(group: type[SomeGroup], values: Mapping[str, Any]) -> SomeGroup:
    """One group's settings from `values`, which must all be its own, over their profile."""
    return group().updated({**group.pick(under_profile(values)), **_given(values)})


def _given(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}

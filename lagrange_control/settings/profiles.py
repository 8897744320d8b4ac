"""Driver profiles: defaults for the settings that differ from one driver to the next.

docs/drivers.md gives the source of each figure. A profile covers a family of arms, so its rotor
inertia lies below the lightest figure known: too little softens a joint, but too much makes it
unstable. None sets `min_stiffness`, which assumes ever more inertia as the gains are lowered.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from lagrange_control.errors import SettingError
from lagrange_control.settings.schema import PerJoint, SomeGroup, is_unset

_DRIVER = {"state_topic": "joint_states", "saturation_time": 1.0, "max_default_frequency": 20.0}
_SIMULATOR = {"max_default_frequency": 30.0}
_ROS2_CONTROL = {
    **_DRIVER,
    "command_topic": "effort_controller/commands",
    "command_type": "Float64MultiArray",
}
_BY_POSITION = {**_ROS2_CONTROL, "command_interface": "position"}

PROFILES: dict[str, dict[str, Any]] = {
    "simulation": {},
    "ros2_control": {**_ROS2_CONTROL},
    "position": {**_BY_POSITION},
    "kinova": {**_BY_POSITION},
    "doosan": {**_BY_POSITION},
    "ur": {
        **_ROS2_CONTROL,
        "command_topic": "forward_effort_controller/commands",
        "program_topic": "io_and_status_controller/robot_program_running",
        "arm_adds_gravity": True,
        "arm_adds_friction": 0.8,  # 0.7 to 0.9, by joint and kind of friction
        "default_armature": 0.03,  # 0.1 in a model of the UR5e, and the UR3e is smaller
    },
    "franka": {
        **_ROS2_CONTROL,
        "state_topic": "franka/joint_states",  # joint_states is a 30 Hz copy
        "arm_adds_gravity": True,
        "arm_adds_friction": 1.0,
        "torque_rate_limit": 900.0,  # the arm's is 1000, and our rate is only measured
        "default_armature": 0.07,  # wrists: 0.074 on the FR3, 0.21 on the Panda
    },
    "kuka": {**_ROS2_CONTROL, "arm_adds_gravity": True, "arm_adds_friction": 1.0},
    "flexiv": {
        **_ROS2_CONTROL,
        "state_topic": "flexiv_rizon_arm/joint_states",  # joint_states is a 30 Hz copy
        "arm_adds_gravity": True,
        "arm_adds_friction": 1.0,
    },
    "trossen": {**_ROS2_CONTROL, "arm_adds_gravity": True, "arm_adds_friction": 1.0},
    "openarm": {
        **_ROS2_CONTROL,
        "default_armature": 0.004,  # 0.008 and up in the maker's model
    },
    "dynamixel": {**_ROS2_CONTROL},
    "gazebo": {**_ROS2_CONTROL, **_SIMULATOR},
    "mujoco": {**_ROS2_CONTROL, **_SIMULATOR},
    "isaac": {
        **_DRIVER,
        **_SIMULATOR,
        "command_topic": "joint_command",
        "command_type": "JointState",
    },
}

# Every other profile is a real arm's, whose delay and gears are unknown until they are measured.
SIMULATORS = frozenset({"simulation", "gazebo", "mujoco", "isaac"})

# Per-joint settings that commands depend on, and for which no default can be right.
REQUIRED: dict[str, tuple[str, ...]] = {"dynamixel": ("command_scale",)}

# Measured effort is a current here, and no torque until `effort_scale` is given. Newer UR drivers
# can report N·m, for which it is 1.
EFFORT_NEEDS_SCALE: frozenset[str] = frozenset({"ur", "dynamixel"})

# Measured effort is known to be the motor's whole torque here. Elsewhere it may be a percentage,
# have the other sign or be all zeros, so the nodes use it only once `effort_scale` is given.
REPORTS_TORQUE = frozenset({"simulation", "mujoco", "openarm"})


class OwnSensor(NamedTuple):
    """An arm's built-in force sensor. It leaves out the weight that the arm was told of."""

    topic: str = ""  # how its topic ends, if that tells it from an add-on sensor
    suffix: str = ""  # what its frame adds to a link's name, if that does
    sign: float = 1.0


OWN_SENSORS = {
    "ur": OwnSensor(suffix="_controller"),  # tool0_controller is in no URDF
    "franka": OwnSensor(topic="external_wrench_in_stiffness_frame", sign=-1.0),
}

# Why switching back to a position controller does not hold an arm that took torques.
NO_HANDBACK = {
    "kuka": "The arm stays in torque control until the robot_manager changes its control_mode.",
    "openarm": "With kp1 to kp7 at zero, its motors ignore positions.",
    "dynamixel": "Its servos stay in current control.",
    "gazebo": "gz_ros2_control goes on applying zero effort, which overrides positions.",
}

# Drivers that offer an effort interface, and drop what is written to it.
IGNORES_EFFORT = {"kinova": "Kinova's ros2_kortex", "doosan": "Doosan's doosan-robot2"}


def under_profile(values: Mapping[str, Any]) -> dict[str, Any]:
    """`values` over the defaults of the profile that they name."""
    profile = str(values.get("profile"))
    merged = {**PROFILES.get(profile, {}), **_given(values)}
    if profile in IGNORES_EFFORT and merged["command_interface"] != "position":
        raise SettingError(
            f"{IGNORES_EFFORT[profile]} accepts effort commands and ignores them, so "
            "command_interface must be position."
        )
    return merged


def group_under_profile(group: type[SomeGroup], values: Mapping[str, Any]) -> SomeGroup:
    """One group's settings from `values`, which must all be its own, over their profile."""
    profile, schema = str(values.get("profile")), group.schema()
    unset = {name: PerJoint(name) for name in REQUIRED.get(profile, ()) if name in schema}
    settings = group().updated(unset)
    settings = settings.updated({**group.pick(under_profile(values)), **_given(values)})
    for name in unset:
        if not getattr(settings, name).values:
            raise SettingError(
                f"The profile {profile} needs {name}, which depends on the motor. "
                f"{schema[name].meaning} Give one number, or a list in joint order: values by "
                "joint name only make exceptions to it. See docs/drivers.md."
            )
    return settings


def _given(values: Mapping[str, Any]) -> dict[str, Any]:
    """Without what asks for the default. An empty `program_topic` turns the profile's off."""
    return {
        key: value
        for key, value in values.items()
        if not is_unset(value) or (key == "program_topic" and value == "")
    }

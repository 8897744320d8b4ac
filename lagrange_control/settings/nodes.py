"""Settings that only the ROS nodes have."""

from dataclasses import dataclass

from lagrange_control.settings.schema import Group, setting

NOBODY = "none"  # as `handback_controller`


@dataclass(frozen=True)
class NodeSettings(Group):
    """Topics, and the other nodes that ours work with."""

    state_topic: str = setting("joint_states", live=False)
    """The topic of the driver's joint states."""
    command_topic: str = setting("effort_controller/commands", live=False)
    """The topic for the commands: in ros2_control, `<forward controller>/commands`. For any other
    interface, its name replaces the word `effort`, as in `position_controller/commands`."""
    command_type: str = setting(
        "Float64MultiArray", choices=("Float64MultiArray", "JointState"), live=False
    )
    """The message type of the commands."""
    controller_manager: str = setting("controller_manager", live=False)
    """The name of the controller manager that runs the forward controller."""
    handback_controller: str = setting("")
    """The ros2_control controller that takes over the arm when the node exits or loses its
    feedback. `none` turns the handback off. Default: a trajectory controller for the same
    joints."""
    program_topic: str = setting("", live=False)
    """A std_msgs/Bool topic that is false while the arm ignores commands."""
    wrench_topic: str = setting("", live=False)
    """The WrenchStamped topic of a force–torque sensor, for force control. Default: no sensor."""
    autostart: bool = setting(True, live=False)
    """Whether the controller's lifecycle node configures and activates itself."""
    publish_rate: float = setting(50.0, unit="Hz", low=10, high=500, live=False)
    """The rate of the monitoring topics, such as `~/controller_state` and `~/markers`."""
    poll_time: float = setting(0.00025, unit="s", low=0, high=0.005, live=False)
    """How long the controller busy-waits for a state, before and after it is due. Zero turns that
    off, which saves CPU time but adds latency."""
    watchdog_timeout: float = setting(0.05, unit="s", low=0.005, high=10, live=False)
    """How long commands may be missing, beyond one period, before the watchdog takes over."""
    lockstep: bool = setting(False, live=False)
    """Whether the plant waits for a command before each step, and publishes /clock."""

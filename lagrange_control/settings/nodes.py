"""Settings that only the ROS nodes have."""

from dataclasses import dataclass

from lagrange_control.settings.schema import Group, flag, number, text

NOBODY = "none"  # as `handback_controller`


@dataclass(frozen=True)
class NodeSettings(Group):
    """Topics, and the other nodes that ours work with."""

    state_topic: str = text("joint_states", "Where the states are.", live=False)
    command_topic: str = text(
        "effort_controller/commands",
        "Where commands go: `<forward controller>/commands` in ros2_control.",
        live=False,
    )
    command_type: str = text(
        "Float64MultiArray",
        "The message type of commands.",
        choices=("Float64MultiArray", "JointState"),
        live=False,
    )
    controller_manager: str = text(
        "controller_manager", "The forward controller's manager.", live=False
    )
    handback_controller: str = text(
        "",
        "The controller that gets the arm on exit, or when feedback is lost. Default: a "
        "trajectory controller for the same joints. `none` turns that off.",
    )
    program_topic: str = text(
        "", "A std_msgs/Bool topic, false while the arm ignores commands.", live=False
    )
    wrench_topic: str = text(
        "", "A force–torque sensor's WrenchStamped, for force control. Default: none.", live=False
    )
    autostart: bool = flag(True, "Configure and activate the controller node.", live=False)
    publish_rate: float = number(
        50.0, "The rate of the decimated topics.", unit="Hz", low=10, high=500, live=False
    )
    poll_time: float = number(
        0.00025,
        "How long before and after a state is due the controller polls for it. Zero always sleeps, "
        "which saves CPU time and adds latency.",
        unit="s",
        low=0,
        high=0.005,
        live=False,
    )
    watchdog_timeout: float = number(
        0.05,
        "How long without a command, beyond one period, makes the watchdog take over.",
        unit="s",
        low=0.005,
        high=10,
        live=False,
    )
    lockstep: bool = flag(
        False, "The plant waits for each command, and publishes /clock.", live=False
    )

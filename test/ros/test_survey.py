"""What is learnt from a driver's description and parameters, and keeping away from drivers."""

import json
import os
from unittest import mock

import pytest
from support.closed_loop import POSE
from support.ros_rig import NAMES

from lagrange_control.files import share_directory
from lagrange_control.ros.base.isolation import isolate


def publish_description(rig, plugin):
    """A UR5 behind this hardware plugin, whose first joint has a soft limit that leaves nothing."""
    from std_msgs.msg import String

    from lagrange_control.ros.base import qos

    joints = "".join(f'<joint name="{n}"><command_interface name="effort"/></joint>' for n in NAMES)
    hardware = f"<hardware><plugin>{plugin}</plugin></hardware>"
    urdf = (share_directory() / "urdf" / "ur5.urdf").read_text(encoding="utf-8")
    urdf = urdf.replace("</robot>", f"<ros2_control>{hardware}{joints}</ros2_control></robot>")
    urdf = urdf.replace("<limit ", '<safety_controller k_velocity="0"/><limit ', 1)
    rig.node.create_publisher(String, "robot_description", qos.latched()).publish(String(data=urdf))


@pytest.mark.parametrize(
    ("robot", "plugin", "interface", "cause"),
    [
        ("", "kortex_driver/KortexMultiInterfaceHardware", "effort", "and ignores them"),
        ("ur5", "ur_robot_driver/URPositionHardwareInterface", "effort", "would get it twice"),
        ("ur5", "my_arm/System", "position", "would take our effort as a position"),
    ],
)
def test_the_controller_refuses_a_driver_that_would_misread_it(
    rig, forward, robot, plugin, interface, cause
):
    publish_description(rig, plugin)
    forward(NAMES, interface_name=interface)
    rig.start("controller", robot=robot, profile="ros2_control")
    rig.said(cause)
    assert "Commanding" not in rig.output()


def test_a_demo_leaves_zenoh_whose_router_reaches_other_machines():
    with mock.patch.dict(os.environ, RMW_IMPLEMENTATION="rmw_zenoh_cpp"):
        isolate()
        assert os.environ["RMW_IMPLEMENTATION"] == "rmw_fastrtps_cpp"


def test_check_live_finds_a_wrong_profile_cut_torques_and_the_topic_of_the_states(rig):
    import rclpy

    publish_description(rig, "flexiv_hardware/FlexivHardwareInterface")
    for name, parameters in {
        "controller_manager": [("enforce_command_limits", True)],
        "effort_controller": [("joints", NAMES), ("interface_name", "position")],
    }.items():
        node = rclpy.create_node(name, namespace=rig.namespace)
        rig.callback(node.destroy_node)
        node.declare_parameters("", parameters)
        rig.executor.add_node(node)
    rig.start("plant", rate=50, initial_position=POSE.tolist(), state_topic="arm/joint_states")
    rig.until(lambda: rig.node.count_publishers(f"{rig.namespace}/arm/joint_states"))

    # A node whose first announcement was missed is discovered 3 s later.
    words = "--namespace", rig.namespace, "--wait", 5, "--set", "profile=ros2_control"
    rig.ended(rig.lagrange("check", "ur5", "--live", "--json", *words))
    report = json.loads(rig.output("out"))
    errors = {x["code"]: x for x in report["findings"] if x["severity"] == "error"}
    assert set(errors) == {"live-gravity", "live-limits", "live-interface", "live-names"}
    assert errors["live-limits"]["place"] == NAMES[0]
    assert f"{rig.namespace}/arm/joint_states" in errors["live-names"]["cure"]

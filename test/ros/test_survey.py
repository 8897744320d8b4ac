"""`lagrange check --live` asks a driver's nodes how they are set up."""

import json
import sys

from support.closed_loop import POSE
from support.ros_rig import NAMES

from lagrange_control.files import share_directory
from lagrange_control.ros.isolation import child


def test_check_live_finds_a_wrong_profile_cut_torques_and_the_topic_of_the_states(rig, tmp_path):
    import rclpy
    from std_msgs.msg import String

    from lagrange_control.ros import qos

    joints = "".join(f'<joint name="{n}"><command_interface name="effort"/></joint>' for n in NAMES)
    hardware = "<hardware><plugin>flexiv_hardware/FlexivHardwareInterface</plugin></hardware>"
    urdf = (share_directory() / "urdf" / "ur5.urdf").read_text(encoding="utf-8")
    urdf = urdf.replace("</robot>", f"<ros2_control>{hardware}{joints}</ros2_control></robot>")
    urdf = urdf.replace("<limit ", '<safety_controller k_velocity="0"/><limit ', 1)
    rig.node.create_publisher(String, "robot_description", qos.latched()).publish(String(data=urdf))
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

    command = [sys.executable, "-m", "lagrange_control", "check", "ur5", "--live", "--json"]
    command += ["--namespace", rig.namespace, "--wait", "3", "--set", "profile=ros2_control"]
    with (tmp_path / "report.json").open("wb") as output, child(command, output) as process:
        rig.until(lambda: process.poll() is not None)
    report = json.loads((tmp_path / "report.json").read_text())
    errors = {x["code"]: x for x in report["findings"] if x["severity"] == "error"}
    assert set(errors) == {"live-gravity", "live-limits", "live-interface", "live-names"}
    assert errors["live-limits"]["place"] == NAMES[0]
    assert f"{rig.namespace}/arm/joint_states" in errors["live-names"]["cure"]

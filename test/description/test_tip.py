"""The default tool is the hand or its tool frame, never a finger or a camera."""

import numpy as np
import pytest
from support.urdf_samples import extended, joint

import lagrange_control as lc
from lagrange_control.description.inertial import Inertial
from lagrange_control.description.load import robot_from_text

pytestmark = pytest.mark.filterwarnings("ignore::lagrange_control.errors.LagrangeWarning")

FOLLOW = '<mimic joint="j1"/>'
ENDS = {
    "two slides": ("h", [("lower", "h"), ("h", "a", "prismatic"), ("h", "b", "prismatic")]),
    "tied": ("h", [("lower", "h"), ("h", "a", "revolute"), ("h", "b", "revolute", FOLLOW)]),
    "one jaw": ("lower", [("lower", "MovingJaw", "revolute"), ("MovingJaw", "pad")]),
    "phalanges": ("lower", [("lower", "finger1", "revolute"), ("finger1", "b", "revolute")]),
    "camera": ("h", [("lower", "h"), ("lower", "camera_link"), ("camera_link", "lens")]),
    "torch": ("nozzle", [("lower", "tool0"), ("tool0", "nozzle")]),
    "behind fingers": ("ee_link", [("lower", "fingers_link"), ("fingers_link", "ee_link")]),
    "rigid finger": ("lower", [("lower", "finger"), ("finger", "pad"), ("pad", "finger_tcp")]),
    "camera's tool": ("lower", [("lower", "camera_link"), ("camera_link", "tool")]),
    "quill": ("quill", [("lower", "quill", "prismatic")]),
    "wrist": ("gripper_link", [("lower", "gripper_link", "revolute")]),
    "level plate": ("b", [("lower", "a", "revolute", '<mimic joint="elbow"/>'), ("a", "b")]),
}


def ending_in(rows):
    parts = (f'<link name="{row[1]}"/>' + joint(f"j{i}", *row) for i, row in enumerate(rows))
    return extended("".join(parts))


@pytest.mark.parametrize("name", ENDS)
def test_the_tip_is_the_same_whether_the_end_is_locked_or_not(name):
    tip, rows = ENDS[name]
    assert robot_from_text(ending_in(rows)).tip == tip
    assert robot_from_text(ending_in(rows), joints=["shoulder"]).tip == tip


def test_the_tip_is_a_finger_if_nothing_else_moves():
    assert robot_from_text(ending_in(ENDS["two slides"][1]), joints=["j1"]).tip == "a"


def test_a_payload_hangs_from_the_tool_beyond_a_locked_wrist():
    whole, part = lc.load_robot("ur5"), lc.load_robot("ur5", joints=["shoulder_lift_joint"])
    loaded = [lc.Model(robot.with_payload(Inertial(3.0))) for robot in (whole, part)]
    assert loaded[1].gravity([0.0])[0] == pytest.approx(loaded[0].gravity(np.zeros(6))[1])


@pytest.mark.parametrize(
    ("name", "tip"),
    [
        ("baxter_dual", "left_gripper"),
        ("fr3_hand", "fr3_hand_tcp"),
        ("kinova_gen3_2f85", "gen3_robotiq_85_base_link"),
        ("kinova_jaco2", "j2s6s200_end_effector"),
        ("open_manipulator", "end_effector_link"),
        ("pr2_mobile", "l_gripper_tool_frame"),
        ("so101_onshape", "gripper_frame_link"),
        ("ur5e_ros2", "tool0"),
        ("xarm6_gripper_bullet", "xarm_gripper_base_link"),
    ],
)
def test_a_real_arms_tip_is_its_hand(test_data, name, tip):
    assert lc.load_robot(test_data / "robots" / f"{name}.urdf").tip == tip

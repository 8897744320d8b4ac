"""Other people's files, against Pinocchio's own parser."""

import re

import numpy as np
import pytest
from support.urdf_samples import assert_matches_pinocchio, assert_same_dynamics, extended

import lagrange_control as lc
from lagrange_control.description.load import bundled_names, robot_from_text
from lagrange_control.description.urdf.write import to_urdf

pytestmark = pytest.mark.filterwarnings("ignore::lagrange_control.errors.LagrangeWarning")

SINGULAR = {"al5d_point_masses", "mycobot280_bad_inertia", "panda_no_inertials", "staubli_tx40"}
FILES = [
    *sorted(SINGULAR),
    *("baxter_dual", "double_pendulum_zero_limits", "fr3_hand", "iiwa14_drake", "kinova_gen3_2f85"),
    *("kinova_jaco2", "kuka_kr210", "lekiwi_mobile", "open_manipulator", "openarm_bimanual"),
    *("panda_mimic", "pr2_mobile", "scara_icube", "so101_onshape", "two_joint_bullet", "ur5"),
    *("ur5e_ros2", "xarm6_gripper_bullet"),
]


@pytest.mark.parametrize("name", FILES)
def test_a_real_file_and_its_export_agree_with_pinocchios_parser(test_data, name):
    path = test_data / "robots" / f"{name}.urdf"
    robot, text = lc.load_robot(path), path.read_text(encoding="utf-8")
    if name == "pr2_mobile":  # only Drake does without a world link, and without limits
        text = extended('<link name="world"/>', text)
        limit = '<limit lower="-9" upper="9" effort="9" velocity="9"/>'
        text = re.sub(r'<joint name="(x|y|theta)" [^>]*>', rf"\g<0>{limit}", text)
    assert_matches_pinocchio(robot, text)
    assert_matches_pinocchio(robot, to_urdf(robot))
    assert bool(lc.Model(robot).singular_joints) == (name in SINGULAR)


def test_one_arm_of_two_carries_its_locked_gripper(test_data):
    path = test_data / "robots" / "baxter_dual.urdf"
    joints = [f"left_{name}" for name in ("w2", "w1", "w0", "e1", "e0", "s1", "s0")]
    robot = lc.load_robot(path, joints=joints)
    assert robot.joint_names == tuple(joints)
    assert_matches_pinocchio(robot, path.read_text(encoding="utf-8"))


def test_the_bundled_ur5_has_the_drivers_names_and_kinematics(test_data):
    ours, theirs = (lc.Model(lc.load_robot(x)) for x in ("ur5", test_data / "robots/ur5.urdf"))
    assert ours.joint_names == theirs.joint_names
    q = np.random.default_rng(0).uniform(-3, 3, (5, 6))
    np.testing.assert_allclose(ours.pose(q, "tool0"), theirs.pose(q, "tool0"), atol=1e-9)


def test_the_bundled_panda_is_the_public_one_without_its_hand(test_data):
    ours, theirs = lc.load_robot("panda"), lc.load_robot(test_data / "robots/panda_mimic.urdf")
    for joint in ours.coordinates:
        other = theirs.joint(joint.name)
        np.testing.assert_allclose(joint.origin.matrix(), other.origin.matrix(), atol=1e-9)
        for key in ("lower", "upper", "effort", "velocity"):
            assert getattr(joint, key) == getattr(other, key)
        assert ours.link(joint.child).inertial == theirs.link(joint.child).inertial


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", bundled_names())
def test_a_bundled_robot_loads_quietly_with_limits_looks_and_a_tool(name):
    robot = lc.load_robot(name)
    assert np.isfinite([*robot.values("effort")[robot.actuated], *robot.values("velocity")]).all()
    assert robot.link(robot.tip).inertial.mass == 0
    assert all(robot.link(joint.child).visuals for joint in robot.coordinates)


@pytest.mark.parametrize("name", bundled_names())
def test_a_bundled_robot_survives_being_written(name):
    robot = lc.load_robot(name)
    again = robot_from_text(to_urdf(robot))
    assert (again.links, again.joints) == (robot.links, robot.joints)
    assert_same_dynamics(robot, again)

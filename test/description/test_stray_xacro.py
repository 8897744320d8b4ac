"""A finished URDF with a xacro element left in it loads. One that needs xacro does not."""

import numpy as np
import pytest
from support.urdf_samples import ARM, extended, spoiled

import lagrange_control as lc
from lagrange_control.description.urdf.write import edited_urdf

DECLARED = spoiled('name="arm"', 'name="arm" xmlns:xacro="http://www.ros.org/wiki/xacro"')
MACRO = '<xacro:macro name="m" params="id"><link name="m_${id}"><inertial/></link></xacro:macro>'
CALL = '<xacro:imu_driver port="usb0"><origin xyz="0 0 1"/></xacro:imu_driver>'
INCLUDE = '<xacro:include filename="$(find gone)/urdf/arm.gazebo"/>'


@pytest.mark.parametrize("base", [ARM, DECLARED], ids=["undeclared", "declared"])
@pytest.mark.parametrize("stray", [MACRO, CALL, INCLUDE], ids=["macro", "call", "include"])
def test_text_loads_with_one_warning(base, stray):
    with pytest.warns(lc.LagrangeWarning, match=r"line \d+.*stray xacro element") as said:
        assert lc.robot_from_text(extended(stray, base)) == lc.robot_from_text(ARM)
    assert len(said) == 1


@pytest.mark.parametrize("base", [ARM, DECLARED], ids=["undeclared", "declared"])
def test_a_file_loads_and_keeps_the_element_when_it_is_edited(tmp_path, base):
    (path := tmp_path / "arm.urdf").write_text(extended(CALL, base))
    with pytest.warns(lc.LagrangeWarning, match="imu_driver"):
        robot = lc.load_robot(path)
    assert robot == lc.robot_from_text(ARM)
    edited = edited_urdf(robot.with_values(friction=np.array([1.0, 2.0]))).decode()
    with pytest.warns(lc.LagrangeWarning, match="imu_driver"):
        assert lc.robot_from_text(edited).values("friction").tolist() == [1, 2]


@pytest.mark.parametrize(
    "part",
    [
        MACRO + '<xacro:m id="1"/>',
        '<xacro:if value="true"><link name="hand"/></xacro:if>',
        '<xacro:include filename="$(find arm_gazebo)/hand.xacro"/>',
        '<link name="hand"><xacro:box_inertia mass="2"/></link>',
        '<joint name="j" type="fixed"><xacro:mount/></joint>',
        '<xacro:arg name="p"/><link name="$(arg p)hand"/>',
    ],
)
def test_what_would_lose_a_part_is_refused(part):
    with pytest.raises(lc.RobotError, match="unexpanded xacro"):
        lc.robot_from_text(extended(part))


@pytest.mark.parametrize(
    ("name", "part", "cause"),
    [
        ("arm.urdf.xacro", CALL, "unknown macro"),
        ("arm.urdf", '<xacro:include filename="hand.xacro"/>', "hand.xacro"),
    ],
)
def test_a_file_that_needs_xacro_gives_its_error(tmp_path, name, part, cause):
    (tmp_path / name).write_text(extended(part, DECLARED))
    with pytest.raises(lc.RobotError, match=cause):
        lc.load_robot(tmp_path / name)

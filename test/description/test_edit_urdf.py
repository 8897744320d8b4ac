import re
from dataclasses import replace

import numpy as np
import pinocchio as pin
import pytest
from support.measured_runs import perturbed

import lagrange_control as lc
from lagrange_control.description.inertial import Inertial
from lagrange_control.description.parts import Coupling
from lagrange_control.description.urdf.write import edited_urdf

pytestmark = pytest.mark.filterwarnings("ignore::lagrange_control.LagrangeWarning")
URDF = """<?xml version='1.0' encoding='{encoding}'?>
<!-- Größe: <link name="old"> is gone -->
<robot name='arm'>
\t<link name="base"/>
\t<link name="upper" note="a > b">
\t\t<inertial>
\t\t\t<!-- weighed -->
\t\t\t<mass value = '2.0' />
\t\t\t<inertia ixx="0.1" ixy="0" ixz="0"
\t\t\t         iyy="0.1" iyz="0" izz="0.1"/>
\t\t</inertial>
\t</link>
\t<link name="tool"/>
\t<joint name="schulter_ä" type="continuous">
\t\t<parent link="base"/> <child link="upper"/> <axis xyz="0 1 0"/>
\t\t<dynamics K="7000" damping="0.5"/>
\t</joint>
\t<joint name="wrist" type="continuous">
\t\t<parent link="upper"/> <child link="tool"/> <axis xyz="0 1 0"/>
\t</joint>
\t<transmission name="t"><joint name="wrist"/></transmission>
\t<gazebo><![CDATA[ <inertial> ]]></gazebo>
</robot>
"""


def load(tmp_path, content):
    (tmp_path / "arm.urdf").write_bytes(content)
    return lc.load_robot(tmp_path / "arm.urdf")


def changed(robot):
    body = Inertial.from_arrays(3.0, [0.5, 0, 0], np.diag([0.2, 0.2, 0.2]))
    motor = Coupling("<motor>", tuple((name, 1.0) for name in robot.joint_names), 0.1)
    robot = replace(robot.with_inertials({"upper": body, "tool": body}), couplings=(motor,))
    return robot.with_values(damping=np.array([1.5, 2.5]), torque_offset=np.array([0.25, 0]))


@pytest.mark.parametrize("encoding", ["utf-8", "iso-8859-1"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_only_the_numbers_change(tmp_path, encoding, newline):
    content = URDF.format(encoding=encoding).replace("\n", newline).encode(encoding)
    robot = load(tmp_path, content)
    assert edited_urdf(robot) == content
    edited = edited_urdf(changed(robot))
    assert load(tmp_path, edited) == changed(robot)
    lines = edited.decode(encoding).split(newline)
    assert [
        line.strip() for line in content.decode(encoding).split(newline) if line not in lines
    ] == [
        "<mass value = '2.0' />",
        '<inertia ixx="0.1" ixy="0" ixz="0"',
        'iyy="0.1" iyz="0" izz="0.1"/>',
        '<link name="tool"/>',
        '<dynamics K="7000" damping="0.5"/>',
    ]
    assert "\t\t\t<mass value = '3' />" in lines
    assert '\t\t<dynamics K="7000" damping="1.5" friction="0" armature="0"/>' in lines
    assert '\t\t<dynamics damping="2.5" friction="0" armature="0"/>' in lines


@pytest.mark.parametrize(
    "content",
    [
        URDF.format(encoding="utf-16").encode("utf-16"),
        URDF.format(encoding="utf-8").encode("utf-8-sig"),
        URDF.format(encoding="utf-8").replace("\n", "").replace("\t", "").encode(),
        URDF.format(encoding="utf-8").replace("<robot", '<robot xmlns="urn:x"').encode(),
        URDF.format(encoding="utf-8")
        .replace("<mass", '<origin quat_xyzw="0 0 1 0"/><mass')
        .encode(),
    ],
    ids=["utf-16", "bom", "one-line", "namespace", "quaternion"],
)
def test_an_edited_file_can_be_edited_again(tmp_path, content):
    once = changed(load(tmp_path, content))
    reloaded = load(tmp_path, edited_urdf(once))
    assert reloaded == once
    twice = replace(reloaded, couplings=(), gravity=(0.0, 0.0, 9.81))
    assert load(tmp_path, edited_urdf(twice)) == twice


def test_a_robot_without_a_urdf_gets_one(tmp_path):
    robot = replace(perturbed(lc.load_robot("ur5")), urdf=None)
    assert load(tmp_path, edited_urdf(robot)).joints == robot.joints


@pytest.mark.parametrize("name", ["iiwa14_drake", "fr3_hand", "ur5e_ros2", "so101_onshape"])
def test_pinocchio_reads_the_new_numbers_from_a_real_file(test_data, tmp_path, name):
    robot = perturbed(lc.load_robot(test_data / "robots" / f"{name}.urdf"))
    edited = edited_urdf(robot)
    assert load(tmp_path, edited) == robot
    ours = rb"\s*(<inertial.*?</inertial>|<dynamics[^>]*>|<lagrange_control.*</lagrange_control>)"
    assert re.sub(ours, b"", edited, flags=re.S) == re.sub(ours, b"", robot.urdf, flags=re.S)
    theirs = pin.buildModelFromXML(edited.decode())
    for body in lc.Model(robot).mechanism.bodies:
        index = theirs.getJointId(body.joint.name)
        assert theirs.inertias[index].toDynamicParameters() == pytest.approx(
            body.inertial.parameters()
        )
        assert theirs.friction[theirs.joints[index].idx_v] == body.joint.friction

"""What a URDF may hold, and what is refused or flagged in one."""

import math
import time
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.random_robots import random_robot
from support.urdf_samples import (
    ARM,
    ELBOW_LIMIT,
    assert_matches_pinocchio,
    assert_same_dynamics,
    extended,
    joint,
    spoiled,
)

import lagrange_control as lc
from lagrange_control.description.geometry import Pose
from lagrange_control.description.load import robot_from_text
from lagrange_control.description.parts import Coupling
from lagrange_control.description.urdf.write import to_urdf

pytestmark = pytest.mark.filterwarnings("error::lagrange_control.errors.LagrangeWarning")


def declared(encoding):
    text = spoiled('"1.0"?>', f'"1.0" encoding="{encoding}"?><!-- 90° -->')
    return text.encode(encoding)


SAME = {
    "bom": ARM.encode("utf-8-sig"),
    "utf-16": ARM.encode("utf-16"),
    "latin-1": declared("iso-8859-1"),
    "gbk": declared("gbk"),
    "crlf": ARM.replace("\n", "\r\n").encode(),
    "padded": spoiled('"2.5"', '" 2.5\t"').encode(),
    "line break in a vector": spoiled('"0.5 0 0"', '"0.5\n\t0&#10;0 "').encode(),
    "exponent": spoiled('"2.5"', '"+25E-1"').encode(),
    "blank line first": ("\n" + ARM).encode(),
    "comment first": ("<!-- licence -->\n" + ARM).encode(),
    "hyphens in a comment": extended("<!-- a -- b ---- -->").encode(),
    "default namespace": spoiled('name="arm"', 'name="arm" xmlns="urn:robots"').encode(),
    "doctype": spoiled("<robot", "<!DOCTYPE robot><robot").encode(),
    "plugins": extended(
        '<gazebo><sensor:camera/><xacro:left/></gazebo><ros2_control><joint name="elbow"/>'
        '</ros2_control><transmission><joint name="elbow"/></transmission>'
    ).encode(),
    "long axis": spoiled('"0 1 0"', '"0 7 0"').encode(),
}


@pytest.mark.parametrize("form", SAME)
def test_whatever_xml_allows_reads_the_same(tmp_path, form):
    path = tmp_path / "arm.urdf"
    path.write_bytes(SAME[form])
    assert lc.load_robot(path) == robot_from_text(ARM)


def test_text_is_read_whatever_encoding_it_declares():
    text = "\ufeff" + spoiled('"1.0"?>', '"1.0" encoding="UTF-16"?>').replace("elbow", "épaule")
    assert robot_from_text(text).joint_names == ("shoulder", "épaule")


MASS = '<mass value="2.5"/>'
REFUSED = [
    (spoiled("2.5", "2,5"), "link 'upper', line 7.*decimal point"),
    (spoiled("2.5", "${m}"), "link 'upper'.*xacro"),
    (spoiled("2.5", "NaN"), "link 'upper'.*finite"),
    (spoiled("2.5", "inf"), "link 'upper'.*finite"),
    (spoiled("2.5", "2_5"), "link 'upper'.*plain decimals"),
    (spoiled("2.5", "-2.5"), "link 'upper'.*negative"),
    (spoiled(MASS, ""), "link 'upper'.*no <mass>"),
    (spoiled(' izz="0.055"', ""), "link 'upper'.*no izz"),
    (spoiled('ixy="0.001"', 'IXY="0.001"'), "link 'upper'.*Did you mean 'ixy'"),
    (spoiled("0.5 0 0", "0.5 0"), "joint 'elbow'.*3 finite numbers"),
    (spoiled("0 -1 0", "0 −1 0"), "joint 'elbow'.*minus"),
    (spoiled("0 1 0", "0 0 0"), "joint 'shoulder'.*axis is zero"),
    (spoiled('<axis xyz="0 1 0"/>', "<axis>0 1 0</axis>"), "joint 'shoulder'.*text inside"),
    (ARM.replace("inertial>", "inertail>"), "(?s)link 'upper'.*<inertial>.*link 'lower'"),
    (spoiled("<axis", "<Axis"), "joint 'shoulder'.*Did you mean <axis>"),
    (spoiled("rpy=", "ryp="), "link 'upper'.*Did you mean 'rpy'"),
    (spoiled("damping=", "dampng="), "joint 'elbow'.*Did you mean 'damping'"),
    (spoiled('damping="0.1"', 'damping="-1"'), "joint 'elbow'.*negative"),
    (spoiled("revolute", "revolut"), "joint 'shoulder'.*Did you mean 'revolute'"),
    (spoiled('child link="lower"', 'child link="lowr"'), "joint 'elbow'.*Did you mean 'lower'"),
    (extended(joint("brace", "base", "lower")), "'elbow', 'brace'.*loop"),
    (extended(joint("back", "lower", "base")), "'back'.*loop"),
    (extended('<link name="spare"/>'), "'base', 'spare'.*2 roots"),
    (extended('<link name="upper"/>'), "link 'upper'.*2 times"),
    (spoiled('"elbow"', '"shoulder"'), "joint 'shoulder'.*2 times"),
    (spoiled("<dynamics", '<mimic joint="elbow"/><dynamics'), "'elbow'.*none of them leads"),
    (spoiled("<dynamics", '<mimic joint="sholder"/><dynamics'), "Did you mean 'shoulder'"),
    (spoiled('lower="-2"', 'lower="3"'), "joint.shoulder.lower=2.0 joint.shoulder.upper=3.0"),
    (ARM.replace("revolute", "fixed"), "no joint that can move"),
    (ARM[:600], r"line \d+: It is cut off"),
    (spoiled("</link>", "</lnk>"), "line 10.*well-formed"),
    ("", "no XML|empty"),
    ("<mujoco/>", "no URDF"),
    ('<robot name="x"><group name="arm"/></robot>', "no URDF"),
    (extended('<xacro:include filename="x"/>'), "unexpanded xacro"),
    (extended('<lagrange_control version="2"/>'), "Update lagrange_control"),
    (extended('<lagrange_control><joint name="elbo"/></lagrange_control>'), "mean 'elbow'"),
]


@pytest.mark.parametrize(("text", "message"), REFUSED, ids=[case[1] for case in REFUSED])
def test_a_flaw_is_refused_with_its_place(text, message):
    with pytest.raises(lc.RobotError, match=message):
        robot_from_text(text)


FLAGGED = [
    (spoiled('izz="0.055"', 'izz="0.5"'), "link 'upper'.*triangle"),
    (spoiled('ixx="0.01"', 'ixx="-0.01"'), "link 'upper'.*negative"),
    (spoiled(' ixz="0"', ""), "link 'upper'.*no ixz"),
    (spoiled(MASS, MASS + '<mass value="3"/>'), "link 'upper'.*second <mass>"),
    (spoiled('"base"/>', f'"base">{MASS}</link>'), "link 'base'.*into <inertial>"),
    (spoiled('lower="-2" ', ""), "joint 'shoulder'.*only one"),
    (extended('<gazebo><joint name="x" type="revolute"/></gazebo>'), "closes a loop"),
    (ARM.replace('value="2.5"', 'value="0"').replace('"1.5"', '"0"'), "No link that moves"),
]


@pytest.mark.parametrize(("text", "message"), FLAGGED, ids=[case[1] for case in FLAGGED])
def test_a_usable_flaw_loads_with_a_warning(text, message):
    with pytest.warns(lc.LagrangeWarning, match=message):
        assert robot_from_text(text).joint_names == ("shoulder", "elbow")


ENTITIES = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(9))
CHAIN = "".join(
    f'<link name="l{i + 1}"/>' + joint(f"j{i}", f"l{i}", f"l{i + 1}", "continuous")
    for i in range(201)
)
OVERSIZED = {
    "entit": f'<!DOCTYPE r [<!ENTITY e0 "ha">{ENTITIES}]><robot name="&e9;"/>',
    "entities": '<!DOCTYPE r [<!ENTITY e SYSTEM "other.urdf">]><robot name="x">&e;</robot>',
    "nested": "<robot>" + "<a>" * 100_000,
    "10 MB": "<robot>" + " " * 10_000_000 + "</robot>",
    "limit is 2000": "<robot>" + '<link name="x"/>' * 100_000 + "</robot>",
    "limit is 200[.]": f'<robot><link name="l0"/>{CHAIN}</robot>',
}


@pytest.mark.parametrize("message", OVERSIZED)
def test_what_is_past_a_limit_is_refused_without_being_worked_through(message):
    start = time.process_time()
    with pytest.raises(lc.RobotError, match=message):
        robot_from_text(OVERSIZED[message])
    assert time.process_time() - start < 5


@pytest.mark.parametrize("limit", ['<limit lower="0" upper="0" effort="0" velocity="0"/>', ""])
def test_a_zero_limit_is_not_given_until_a_setting_supplies_it(limit):
    text = spoiled(ELBOW_LIMIT, limit)
    with pytest.warns(lc.LagrangeWarning, match="'elbow'.*lower, upper, effort, velocity"):
        elbow = robot_from_text(text).joint("elbow")
    assert -elbow.lower == elbow.upper == elbow.effort == elbow.velocity == math.inf
    limits = {"lower": -1, "upper": 2.5, "effort": 20, "velocity": 4}
    settings = {f"joint.elbow.{key}": value for key, value in limits.items()}
    assert robot_from_text(text, **settings) == robot_from_text(ARM)


def test_a_lower_limit_of_zero_is_real():
    assert robot_from_text(spoiled('lower="-1"', 'lower="0"')).joint("elbow").lower == 0


@pytest.mark.parametrize(("soft", "limits"), [((-0.5, 9), (-0.5, 2.5)), ((0, 0), (-1, 2.5))])
def test_soft_limits_narrow_the_hard_ones(soft, limits):
    safety = '<safety_controller soft_lower_limit="{}" soft_upper_limit="{}"/>'.format(*soft)
    elbow = robot_from_text(spoiled(ELBOW_LIMIT, ELBOW_LIMIT + safety)).joint("elbow")
    assert (elbow.lower, elbow.upper) == limits


def test_a_broken_visual_costs_only_the_looks():
    robot = robot_from_text(spoiled("0.4 0.05 0.05", "wide"))
    assert robot.link("lower").visuals == ()
    assert_same_dynamics(robot, robot_from_text(ARM))


@pytest.mark.parametrize("quaternion", [(0.1, -0.5, 0.3, 0.8), (0, 1, 0, 1), (1, 1, -1, 1)])
def test_a_quaternion_origin_is_that_rotation(quaternion):
    from scipy.spatial.transform import Rotation

    words = " ".join(map(str, quaternion))
    robot = robot_from_text(spoiled('"0.5 0 0"', f'"0.5 0 0" quat_xyzw="{words}"'))
    rotation = robot.joint("elbow").origin.matrix()[:3, :3]
    np.testing.assert_allclose(rotation, Rotation.from_quat(quaternion).as_matrix(), atol=1e-14)


def test_a_tilted_mount_on_an_undeclared_world_turns_gravity():
    mounted = robot_from_text(extended(joint("m", "world", "base", more='<origin rpy="0 1 0"/>')))
    gravity = Pose(rpy=(0, 1, 0)).matrix()[:3, :3].T @ (0, 0, -9.81)
    assert mounted.root == "world"
    assert_same_dynamics(mounted, robot_from_text(ARM, gravity=gravity))


def test_a_mimic_joint_may_come_before_its_leader():
    text = spoiled("<axis", '<mimic joint="elbow" multiplier="-0.5" offset="0.2"/><axis')
    assert robot_from_text(text).joint_names == ("elbow",)
    assert_matches_pinocchio(robot_from_text(text), text)


@given(st.integers(0, 10_000))
def test_any_robot_is_written_so_that_both_parsers_read_its_dynamics(seed):
    robot = random_robot(seed, 5)
    plain = {"armature": 0.0, "lower": -9.0, "upper": 9.0, "effort": 9.0, "velocity": 9.0}
    robot = replace(robot, joints=tuple(replace(j, **plain) for j in robot.joints))
    assert_same_dynamics(robot, robot_from_text(to_urdf(robot), joints=robot.joint_names))
    assert_matches_pinocchio(robot, to_urdf(robot))


def test_what_urdf_cannot_say_is_kept_in_the_extension():
    robot = robot_from_text(ARM, gravity=(0, -9.81, 0), torque_offset=[0.1, 0], armature=0.3)
    coupling = Coupling('<"wrist">', (("shoulder", 1.0), ("elbow", -2.0)), 0.1, 0.2, 0.3)
    robot = replace(robot, couplings=(coupling,))
    assert robot_from_text(to_urdf(robot)) == robot

"""Sources, settings, and the checks that every Robot passes."""

import math
from dataclasses import replace

import numpy as np
import pytest
from support.urdf_samples import ARM, assert_same_dynamics, extended, joint, spoiled

import lagrange_control as lc
from lagrange_control.description.geometry import Pose
from lagrange_control.description.inertial import Inertial
from lagrange_control.description.load import robot_from_text
from lagrange_control.description.parts import Coupling, Mimic

MIMIC = spoiled("<dynamics", '<mimic joint="shoulder"/><dynamics')


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("ur_5", "Did you mean 'ur5'"),
        ("ur5.urdf", "is called 'ur5'"),
        ("src/fr3.urdf.xacro", "is no file. Check the path.$"),
        (".", "is a folder"),
        ("x" * 5000, "is no file"),
        ("a\0b", "is no file"),
        ("package://nowhere/arm.urdf", "'nowhere' was not found"),
        (ARM, "XML, not a path"),
        (None, "a path or a bundled name"),
    ],
    ids=range(9),
)
def test_a_source_that_is_no_robot_gets_a_hint(source, message):
    with pytest.raises(lc.LagrangeError, match=message):
        lc.load_robot(source)


def test_a_file_comes_before_a_bundled_name_and_a_folder_does_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ur5").write_text(ARM)
    (tmp_path / "panda").mkdir()
    assert [lc.load_robot(name).name for name in ("ur5", "panda")] == ["arm", "panda"]


@pytest.mark.parametrize("joints", [None, ["shoulder"]])
def test_a_locked_joint_still_weighs(joints):
    whole = lc.Model(robot_from_text(ARM))
    part = lc.Model(robot_from_text(ARM, joints=joints, locked={"elbow": 0.7}))
    expected = whole.inverse_dynamics([0.3, 0.7], [1, 0], [2, 0])[:1]
    np.testing.assert_allclose(part.inverse_dynamics([0.3], [1], [2]), expected)


def test_a_joint_is_locked_at_the_allowed_position_nearest_zero():
    by_default = robot_from_text(ARM, joints=["shoulder"], lower={"elbow": 0.4})
    assert_same_dynamics(by_default, robot_from_text(ARM, **{"joint.elbow.locked": 0.4}))


def test_locking_outside_the_limits_warns():
    with pytest.warns(lc.LagrangeWarning, match="locked at 90"):
        robot_from_text(ARM, locked={"elbow": 90})


def test_a_list_follows_the_chosen_order_and_a_name_overrides_it():
    settings = {"armature": [0.1, 0.2], "joint.elbow.effort": 5, "effort": 9}
    robot = robot_from_text(ARM, joints=["elbow", "shoulder"], **settings)
    assert (robot.joint("elbow").armature, robot.joint("shoulder").armature) == (0.1, 0.2)
    assert robot.values("effort").tolist() == [5, 9]


def test_limits_make_a_continuous_joint_revolute():
    assert lc.load_robot("pendulum", lower=-1, upper=1).coordinates[0].kind == "revolute"


def test_settings_cure_swapped_limits():
    text = spoiled('lower="-2" upper="2"', 'lower="2" upper="-2"')
    assert robot_from_text(text, lower={"shoulder": -2}, upper={"shoulder": 2}) == robot_from_text(
        ARM
    )


@pytest.mark.parametrize("kind", ["floating", "planar"])
def test_a_floating_joint_is_refused_unless_locked(kind):
    text = extended('<link name="odom"/>' + joint("drift", "odom", "base", kind))
    with pytest.raises(lc.RobotError, match=r"joint.drift.locked=0.*--joints shoulder elbow"):
        robot_from_text(text)
    for way in ({"joints": ["shoulder", "elbow"]}, {"joint.drift.locked": 0}):
        assert_same_dynamics(robot_from_text(text, **way), robot_from_text(ARM))


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        (ARM, {"joints": ["elbo"]}, "Did you mean 'elbow'"),
        (ARM, {"joints": ["elbow", "elbow"]}, "2 times"),
        (ARM, {"joints": ["elbow"], "locked": {"elbow": 1}}, "both locked and in"),
        (ARM, {"locked": {"elbo": 1}}, "Did you mean 'elbow'"),
        (ARM, {"locked": {"elbow": 1, "shoulder": 1}}, "Leave one unlocked"),
        (ARM, {"locked": 0.5}, "names no joint"),
        (ARM, {"joint.elbo.armature": 1}, "Did you mean 'elbow'"),
        (ARM, {"armatur": 1}, "Did you mean 'armature'"),
        (ARM, {"effort": [1, 2, 3]}, "3 values"),
        (ARM, {"gravity": 9.81}, "3 numbers"),
        (MIMIC, {"joints": ["shoulder", "elbow"]}, "follows 'shoulder'.*`--joints shoulder`"),
        (MIMIC, {"locked": {"elbow": 0}}, "mimics shoulder"),
    ],
    ids=range(12),
)
def test_a_bad_setting_names_the_way_out(text, settings, message):
    with pytest.raises(lc.LagrangeError, match=message):
        robot_from_text(text, **settings)


def with_elbow(robot, **changes):
    return replace(robot, joints=(robot.joints[0], replace(robot.joints[1], **changes)))


UNSOUND = {
    "no unit vector": lambda r: with_elbow(r, axis=(0.0, 2.0, 0.0)),
    "xyz must be": lambda r: with_elbow(r, origin=Pose((math.nan, 0, 0))),
    "must be positive": lambda r: with_elbow(r, effort=0.0),
    "No position": lambda r: with_elbow(r, lower=math.nan),
    "Unknown link": lambda r: with_elbow(r, parent="nothing"),
    "no coordinate": lambda r: with_elbow(r, mimic=Mimic("shoulder")),
    "control characters": lambda r: replace(r, name="\x1b"),
    "out of order": lambda r: replace(r, joints=r.joints[::-1]),
    "gravity must be": lambda r: replace(r, gravity=(0, 0)),
    "Unknown joint 'x'": lambda r: replace(r, couplings=(Coupling("c", (("x", 1.0),)),)),
    "armature is negative": lambda r: r.with_values(armature=np.array([0.0, -1.0])),
    "mass is negative": lambda r: r.with_inertials({"lower": Inertial(-1.0)}),
    "not symmetric": lambda r: r.with_inertials(
        {"lower": Inertial.from_arrays(1, (0, 0, 0), np.tri(3))}
    ),
}


@pytest.mark.parametrize("message", UNSOUND)
def test_a_robot_that_is_changed_by_hand_is_checked_too(message):
    with pytest.raises(lc.RobotError, match=message):
        UNSOUND[message](robot_from_text(ARM))

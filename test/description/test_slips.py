"""Slips that leave a file well-formed, and would change its torques without a word."""

import math

import pytest
from support.urdf_samples import extended, spoiled

import lagrange_control as lc
from lagrange_control.description.load import read_robot

MASS = '<inertial><mass value="1"/></inertial>'
CENTRE = '<origin xyz="0.2 0 0"/>'
XACRO = spoiled('name="arm"', 'name="arm" xmlns:xacro="http://www.ros.org/wiki/xacro"')
MACRO = '<xacro:macro name="payload"><link name="p"/></xacro:macro>'


@pytest.fixture
def read(tmp_path):
    def run(name, text):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return read_robot(tmp_path / name, {})

    return run


@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        (spoiled("0.1 0.2 0.3", "0 -90 0"), "degrees", "-1.5707963"),
        (spoiled('"0.5 0 0"', '"0.5 0 0" rpy="180 0 0"'), "degrees", "'elbow'"),
        (spoiled("<visual>", CENTRE + "<visual>"), "misplaced", "<origin>"),
        (spoiled("<visual>", "<visual>" + MASS), "misplaced", "inside <visual>"),
        (extended(f'<group><link name="p">{MASS}</link></group>'), "misplaced", "'p'"),
        (spoiled("<dynamics", '<link name="p"/><dynamics'), "misplaced", "<link>"),
        (spoiled(CENTRE, "<pose>0.2 0 0 0 0 0</pose>"), "misplaced", "<pose>"),
        (spoiled("<inertial>", '<inertial xyz="1 0 0">'), "misplaced", "xyz"),
        (spoiled('"0.2"/>', '"0.2"><armature>1</armature></dynamics>'), "misplaced", "<armature>"),
        (spoiled("revolute", "continuous"), "limit-unused", "'shoulder'"),
        (spoiled('"2.5"', '"${2^3}"', XACRO), "xacro", "**"),
        (extended(MACRO + "<payload/>", XACRO), "xacro", "<xacro:payload>"),
        (extended('<xacro:include filename="hand[2].xacro"/>', XACRO), "xacro", "no files"),
    ],
    ids=range(13),
)
def test_what_the_torques_would_miss_is_a_warning(read, text, code, words):
    (finding,) = read("arm.xacro" if code == "xacro" else "arm.urdf", text)[1]
    assert (finding.severity, finding.code) == ("warning", code)
    assert words in str(finding)


def test_what_is_harmless_is_no_warning(read):
    harmless = '<xacro:property name="pi" value="3.14159"/><xacro:macro name="inertial"/>'
    harmless += f"<gazebo><link>{MASS}</link></gazebo>"
    text = spoiled("<visual>", '<origin xyz="0 0 0" rpy="0 -0 0"/><visual>', XACRO)
    assert read("arm.urdf", extended(harmless, text))[1] == []


def table(row, head="convention: dh"):
    return f"{head}\njoints:\n- {{{row}, effort: 9}}\n"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (table("a: l mm", "convention: dh\nparameters: {l: 500 mm}"), "twice"),
        (table("theta: u deg", "convention: dh\nparameters: {t: 90 deg, u: t / 2}"), "twice"),
        (table("a: 1").replace("- {", "\t- {"), "line 3: YAML takes spaces, not tabs"),
        (table("a: 1").replace("n: dh", "n:\xa0dh"), "no-break"),
        (table("a: cos(60)"), "takes radians"),
        (table("a: 1, velocity: 200 mm"), "no unit for this"),
        (table("a: 1, offset: 0.5"), "Write `theta`"),
        (table("a: 1, point_mass: 2", "convention: mdh"), "no far end"),
        (table("screw: [0, 0, 1, 0, 0, 0], point_mass: 2", "convention: poe"), "no far end"),
    ],
    ids=range(9),
)
def test_a_table_that_would_be_misread_is_refused(read, text, words):
    with pytest.raises(lc.RobotError, match=words):
        read("arm.yaml", text)


def test_a_speed_may_be_per_second(read):
    assert read("arm.yaml", table("a: 1, velocity: 180 deg/s"))[0].values("velocity") == [math.pi]


def test_a_decimal_comma_in_gravity_is_a_warning(read):
    text = table("a: 1, rod: 1, velocity: 1", "convention: dh\ngravity: [0, -9,81]")
    assert [finding.code for finding in read("arm.yaml", text)[1]] == ["gravity-implausible"]

"""Friction that grows with the load: its formula, its setting and its place in a URDF."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import lagrange_control as lc
from lagrange_control.description.parts import Coupling, Mimic

ROBOT = lc.load_robot(
    "two_link", damping=3, friction=5, torque_offset=[7, 0], load_friction=[0.1, 0.25]
)


def test_friction_is_that_worked_by_hand():
    model = lc.Model(ROBOT)
    assert_allclose(model.friction([2, -1]), [18, -8])
    assert_allclose(model.friction([2, -1], load=[-30, 8]), [18 + 3, -8 - 2])
    assert_allclose(model.friction([0, 0], load=[-30, 8]), [7, 0])
    batch = model.friction([[2, -1], [-2, 1]], load=[[-30, 8], [10, 4]])
    assert_allclose(batch, [[21, -10], [-6 - 5 + 7 - 1, 8 + 1]])
    ramped = lc.Model(replace(ROBOT, sliding_speed=0.02))
    assert_allclose(ramped.friction([0, 0.01], load=[0, 8])[1], 0.03 + (5 + 2) / 2)


@pytest.mark.parametrize("load", [[1, 2, 3], [1, np.nan], "heavy", [[1, 2]] * 3])
def test_a_bad_load_is_named(load):
    with pytest.raises(lc.InputError, match="load"):
        lc.Model(ROBOT).friction([[1, 1]] * 2, load=load)


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.floats(-50, 50), min_size=4, max_size=4))
def test_the_load_is_recovered_from_the_effort(numbers):
    belt = Coupling("belt", (("joint1", 1.0), ("joint2", -2.0)), 0.1, 0.2, 0.3)
    model = lc.Model(replace(ROBOT, couplings=(belt,), sliding_speed=0.02))
    v, load = np.reshape(numbers, (2, 2))
    effort = load + model.friction(v, load=load)
    assert_allclose(model.mechanism.drives.load_under(v, effort), load, atol=1e-9)


def test_it_survives_the_urdf():
    text = lc.to_urdf(ROBOT)
    assert lc.robot_from_text(text).joints == ROBOT.joints
    with pytest.raises(lc.RobotError, match="Did you mean 'load_friction'"):
        lc.robot_from_text(text.replace("load_friction", "load_fricton"))


def test_a_table_may_give_it(tmp_path):
    path = tmp_path / "arm.yaml"
    path.write_text(
        "convention: dh\njoints: [{a: 1, rod: 1, effort: 9, velocity: 3, load_friction: 0.2}]"
    )
    assert lc.load_robot(path).values("load_friction").tolist() == [0.2]


@pytest.mark.parametrize("share", [-0.1, 1, 10])
def test_a_share_that_no_gear_has_is_refused(share):
    with pytest.raises(lc.SettingError, match="load_friction"):
        lc.load_robot("two_link", load_friction=share)
    with pytest.raises(lc.RobotError, match=r"load_friction is (negative|.*share of the load)"):
        lc.robot_from_text(lc.to_urdf(ROBOT).replace('n="0.25"', f'n="{share}"'))


def test_a_mimic_joint_has_none():
    joints = tuple(
        replace(x, mimic=Mimic("joint1")) if x.name == "joint2" else x for x in ROBOT.joints
    )
    with pytest.raises(lc.RobotError, match="Give it to 'joint1'"):
        replace(ROBOT, joints=joints, joint_names=("joint1",))


def test_a_lift_that_only_load_friction_puts_over_the_effort_limit_is_refused():
    """Near the horizontal the pendulum takes 9.8 N·m, and 30% more on its way up."""

    def follow(share, start, end):
        robot = lc.load_robot("pendulum", damping=0, effort=11, load_friction=share)
        controller = lc.Controller(lc.Model(robot))
        controller.step(0.0, [start], [0.0])
        return controller.follow(lc.Trajectory([0.0, 4.0], [[start], [end]], [[0.0], [0.0]]))

    assert follow(0.0, 1.4, 1.7).outcome is None and follow(0.3, 1.7, 1.4).outcome is None
    with pytest.raises(lc.TrajectoryError, match="effort limit"):
        follow(0.3, 1.4, 1.7)

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import cumulative_trapezoid
from support.measured_runs import perturbed, torque
from support.random_robots import random_robot

import lagrange_control as lc
from lagrange_control.identification.excite import ExcitationDesign, excite
from lagrange_control.identification.motion_limits import heights, motion_limits
from lagrange_control.identification.options import ExciteOptions
from lagrange_control.identification.parameters import ParameterVector

pytestmark = pytest.mark.filterwarnings("ignore::lagrange_control.LagrangeWarning")
ARM = lc.load_robot("two_link")
FIRST, SECOND = ARM.joint_names


def test_the_motion_is_periodic_consistent_and_at_rest_at_both_ends():
    motion = excite(ARM, pose=[1.0, 0.2], period=4, cycles=2, harmonics=4).trajectory
    q, v, a = motion.positions, motion.velocities, motion.accelerations
    assert motion.duration == 8
    assert q[[0, -1]].tolist() == [[1.0, 0.2]] * 2
    assert not v[[0, -1]].any() and not a[[0, -1]].any()
    assert q[:401] == pytest.approx(q[400:], abs=1e-9)
    for value, rate in ((q - q[0], v), (v, a)):
        integral = cumulative_trapezoid(rate, motion.times, axis=0, initial=0)
        assert integral == pytest.approx(value, abs=0.005)
    assert 0.5 < np.abs(q - q[0]).max() <= 1


def test_it_keeps_within_every_limit_and_above_the_floor():
    robot = perturbed(lc.load_robot("ur5", joints=lc.load_robot("ur5").joint_names[:3]))
    pan, pose = robot.joint_names[0], np.array([0.0, -0.7, 0.8])
    shares = {"velocity_share": 0.3, "effort_share": 0.4}
    motion = excite(
        robot, pose=pose, ranges={pan: (-0.2, 1.5)}, floor=0.02, cycles=1, rate=500, **shares
    ).trajectory
    q, v, a = motion.positions, motion.velocities, motion.accelerations
    assert -0.2 <= q[:, 0].min() < q[:, 0].max() <= 1.5
    assert np.abs(q - pose)[:, 1:].max() <= 1
    assert 0.25 < (np.abs(v) / robot.values("velocity")).max() <= 0.3
    assert 0.3 < (np.abs(torque(robot, q, v, a)) / robot.values("effort")).max() <= 0.4
    assert 0.02 < lc.Model(robot).pose(q, robot.tip)[:, 2, 3].min() < 0.3


def test_the_position_share_is_of_the_range_about_its_middle():
    robot = ARM.with_values(lower=np.array([0.0, -1.0]), upper=np.array([2.0, 0.0]))
    q = excite(robot, position_share=0.5, floor=None, harmonics=4, cycles=1).trajectory.positions
    assert (np.abs(q - [1.0, -0.5]).max(axis=0) <= [0.5, 0.25]).all()


@given(st.integers(0, 1000))
def test_heights_are_those_of_forward_kinematics(seed):
    model = lc.Model(random_robot(seed))
    q = np.random.default_rng(seed).normal(size=(3, 4))
    expected = [
        (model.pose(q, link) @ np.append(point, 1))[:, 2]
        for link, (body, _) in model.mechanism.frames.items()
        for point in ((0, 0, 0), model.robot.link(link).inertial.center)
        if body >= 0
    ]
    assert heights(model, q) == pytest.approx(np.transpose(expected))


@settings(max_examples=5)
@given(st.integers(0, 1000))
def test_the_gradient_is_the_slope_of_the_cost(seed):
    parameters = ParameterVector(perturbed(ARM).with_values(effort=np.full(2, 40.0)))
    design = ExcitationDesign(
        parameters, motion_limits(parameters.model, ExciteOptions(), {}, True), 5.0, 4
    )
    point, direction = np.random.default_rng(seed).normal(size=(2, 12))
    slope = design.cost(point + 1e-6 * direction)[0] - design.cost(point - 1e-6 * direction)[0]
    assert design.cost(point)[1] @ direction == pytest.approx(slope / 2e-6, rel=1e-3)


def test_a_made_up_velocity_limit_is_not_believed():
    with pytest.warns(lc.LagrangeWarning, match="No believable velocity limit"):
        motion = excite(ARM.with_values(velocity=np.full(2, 100.0)), period=2, harmonics=4)
    assert np.abs(motion.trajectory.velocities).max() <= np.pi / 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pose": [-1.0, 0.0]}, "the floor is at 0 m"),
        ({"pose": [1.0, 0.0], "ranges": {FIRST: (1.5, 2)}}, f"puts {FIRST} at 1"),
        ({"pose": [0.3, 0.0], "effort_share": 0.01}, "Holding the pose"),
        ({"ranges": {SECOND: (1, -1)}}, "no room"),
        ({"ranges": {"x": (0, 1)}}, "Unknown joint"),
        ({"velocity_share": 50}, "between 0.01 and 1"),
        ({"perod": 5}, "Did you mean 'period'"),
        ({"period": 1, "rate": 20}, "rate must be 80"),
        ({"period": 120, "cycles": 30, "rate": 1000}, "points"),
    ],
)
def test_a_wish_that_cannot_be_met_says_why(options, message):
    with pytest.raises(lc.SettingError, match=message):
        excite(ARM, **options)


def test_it_does_not_rely_on_guessed_shapes():
    robot = replace(ARM, links=tuple(replace(x, collisions=(), visuals=()) for x in ARM.links))
    with pytest.raises(lc.SettingError, match=r"capsules.*`reach`"):
        excite(robot, ranges={FIRST: (0.5, 1.5)})
    motion = excite(robot, pose=[1.0, 0.2], reach=0.2, period=4, cycles=1, harmonics=4)
    assert abs(motion.trajectory.positions - [1.0, 0.2]).max() <= 0.2

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.arms import robot_of
from support.closed_loop import POSE, Bench, move
from support.mujoco_arm import MujocoArm, swing, tracking_errors
from support.random_robots import random_robot

import lagrange_control as lc

CENTER = np.array([0, -1, 1, -0.5, 0.8, 0, 0.2])


@pytest.mark.usefixtures("no_tracing")
@given(st.integers(0, 1000))
def test_one_newton_euler_pass_equals_the_matrix_form(seed):
    rng = np.random.default_rng(seed)
    robot = random_robot(seed).with_values(damping=rng.random(4), friction=rng.random(4))
    model = lc.Model(robot)
    gains = {"natural_frequency": [10, 20, 30, 40], "damping_ratio": 0.8}
    controller = lc.Controller(model, avoid_collisions=False, **gains)
    q, v = rng.normal(size=(2, 4))
    integral = controller.gains[2] * 0
    for step in range(3):
        v = v + rng.normal(0, 0.02, 4)
        q = q + 0.001 * v
        tau = controller.step(step * 0.001, q, v)
        c, omega = controller.cycle, np.array([10, 20, 30, 40])
        a = c.a_d + 1.6 * omega * (c.v_d - v) + omega**2 * (c.q_d - q) + integral
        expected = model.mass_matrix(q) @ a + model.coriolis_matrix(q, v) @ v + model.gravity(q)
        if abs(model.mechanism.drives.ratios @ c.v_d).min() > 2e-3:
            np.testing.assert_allclose(tau, expected + model.friction(c.v_d), atol=1e-9)
        integral = integral + 0.16 * omega**3 * (c.q_d - q) * 0.001


@pytest.mark.parametrize("name", ["ur5", "seven_axis"])
@pytest.mark.parametrize(("rate", "bound"), [(1000, 0.3e-3), (100, 15e-3)])
def test_default_gains_track_mujoco_one_cycle_late(name, rate, bound):
    robot = robot_of(name)
    motion = swing(CENTER[: len(robot.joint_names)], duration=4)
    controller = lc.Controller(lc.Model(robot), rate=rate)
    controller.follow(motion)
    errors = tracking_errors(MujocoArm(robot, motion.positions[0]), controller, 5.5)
    assert np.sqrt(np.mean(errors[: 4 * rate] ** 2, axis=0)).max() < bound
    assert abs(errors[-1]).max() < bound  # it has settled, and does not ring
    assert controller.mode == "engaged"


@pytest.mark.parametrize("name", ["seven_axis", "ur5", "panda"])
def test_a_rough_floor_settles_every_joint_of_an_arm_unlike_its_model(name, record_property):
    robot = robot_of(name)
    flaws = {"mass_scale": 1.1, "position_noise": 2e-5, "velocity_noise": 2e-3, "delay": 0.003}
    flaws |= {"hidden_armature": 0.1, "hidden_friction": 0.01 * robot.values("effort")}
    start = np.array([0.1, -0.8, 0.7, -1.5, 0.6, 1.2, 0.3])[: len(robot.joint_names)]
    bench = Bench(robot, start, rate=1000, plant=flaws, min_stiffness=100)
    bench.controller.follow(move(start, start + 0.4, 1.0))
    bench.run(1.5)
    record_property("error", error := float(abs(bench.plant.position - start - 0.4).max()))
    assert error < 1e-4
    assert bench.controller.mode == "engaged"


def test_it_holds_the_position_that_it_finds():
    Bench(plant={"mass_scale": 1.1}).run(1.5).assert_at_rest(POSE, 1e-4)


def test_gains_follow_frequency_and_damping_for_each_joint():
    model = lc.Model(lc.load_robot("two_link"))
    second = {f"joint.{model.joint_names[1]}.natural_frequency": 10}
    controller = lc.Controller(model, natural_frequency=30, damping_ratio=[1, 0.5], **second)
    np.testing.assert_allclose(controller.gains, [[900, 100], [60, 10], [5400, 100]])


def test_a_change_of_gains_makes_no_torque_step():
    bench = Bench(plant={"hidden_payload_mass": 0.5}, integral_ratio=0).run(1.0)
    sag = abs(bench.controller.cycle.e).max()
    bench.commands = bench.commands[-1:]
    bench.controller.configure(natural_frequency=2 * np.sqrt(bench.controller.gains[0]))
    bench.run(1.0)
    assert bench.largest_torque_step() < 0.3  # unfaded, it would be 10 N·m
    assert abs(bench.controller.cycle.e).max() == pytest.approx(sag / 4, rel=0.1)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"natural_frequncy": 10}, "Did you mean 'natural_frequency'"),
        ({"natural_frequency": -1}, "between"),
        ({"natural_frequency": float("nan")}, "must be a number"),
        ({"natural_frequency": [1, 2]}, "6 joints"),
        ({"natural_frequency": 500}, "unstable at 250 Hz"),
        ({"integral_ratio": 3}, "integral_ratio"),
        ({"joint.elbow.damping_ratio": 1}, "Unknown joint 'elbow'"),
        ({"joint.elbow.goal_tolerance": 1}, "Unknown joint 'elbow'"),
        ({"law": "magic"}, "computed_torque"),
        ({"profile": "ur"}, "cannot change"),
    ],
)
def test_a_bad_setting_is_named_and_changes_nothing(settings, cause):
    controller = Bench().run(0.01).controller
    before = controller.settings
    with pytest.raises(lc.SettingError, match=cause):
        controller.configure(damping_ratio=0.9, **settings)
    assert controller.settings == before


def test_the_integral_does_not_wind_up_against_the_effort_limit():
    model = lc.Model(lc.load_robot("pendulum", effort=5))
    controller = lc.Controller(model, rate=250, max_blocking_torque=0)
    plant = lc.Plant(model, position=[-0.1])
    controller.step(0, [0], [0])
    for step in range(1, 500):  # blocked for two seconds
        assert abs(controller.step(step / 250, [-0.1 + 1e-7 * (step % 2)], [0])) <= 5
    log = lc.simulate(plant, controller, 2.0)
    assert log.position.max() < 0.02
    assert abs(log.position[-1, 0]) < 1e-4


@given(st.lists(st.tuples(*[st.floats()] * 4), min_size=1, max_size=12), st.floats(-1e9, 1e9))
def test_no_sample_yields_a_command_that_is_not_finite_or_past_the_limits(samples, step):
    model = lc.Model(lc.load_robot("two_link"))
    controller = lc.Controller(model)
    controller.step(0, [0.1, 0.2], [0, 0])
    for index, sample in enumerate(samples * 6):
        command = controller.step(index * step, sample[:2], sample[2:])
        assert command.shape == (2,)
        assert (abs(command) <= model.robot.values("effort")).all()


def test_a_state_of_the_wrong_shape_is_an_error():
    with pytest.raises(lc.InputError, match=r"shape \(6,\)"):
        Bench().controller.step(0, [0, 0], [0, 0])


def test_neither_states_nor_commands_are_shared_with_the_caller():
    controller, q = Bench().controller, POSE.copy()
    first = controller.step(0, q, np.zeros(6))
    expected = first.copy()
    q[:], first[:] = np.nan, 0
    np.testing.assert_array_equal(controller.step(0.004, q), expected)
    np.testing.assert_array_equal(controller.cycle.q, POSE)


def test_cancelling_ends_the_approach_to_a_target_pose():
    bench = Bench(rate=500, law="cartesian_impedance").run(0.1)
    tool = bench.model.robot.tip
    bench.controller.set_target(bench.model.pose(POSE + 0.6 * np.eye(6)[0], tool))
    where = bench.run(0.4).plant.position
    bench.controller.cancel()
    bench.run(1.5).assert_at_rest(where, 0.08)


def test_gains_that_a_slow_rate_has_lowered_do_not_block_other_settings():
    controller = lc.Controller(lc.Model(lc.load_robot("pendulum")), natural_frequency=100)
    for t in np.arange(0, 1, 0.02):
        controller.step(t, [0.0], [0.0])
    assert controller.gains[0] < 50**2
    controller.configure(move_speed=0.1)
    with pytest.raises(lc.SettingError, match="unstable"):
        controller.configure(natural_frequency=90)

"""What single settings do to the arm, each against a figure worked by hand.

The pendulum has 1 kg·m², so that its torques are accelerations.
"""

import numpy as np
import pytest
from scipy.linalg import null_space, solve_continuous_are
from support.closed_loop import POSE, Bench, move
from support.late_arm import arm_and_pose, model_of, rms, waves

import lagrange_control as lc

WEIGHTLESS = {"gravity": [0, 0, 0]}
CARTESIAN = {"law": "cartesian_impedance"}
DOWN = np.array([0.0, 0, -1, 0, 0, 0])


def pendulum(**settings):
    return lc.load_robot("pendulum", **WEIGHTLESS, **settings)


def run(plant, controller, duration):
    log = lc.simulate(plant, controller, duration)
    assert controller.mode == "engaged", controller.cause
    return log


@pytest.mark.parametrize(("margin", "is_free"), [(0.015, True), (0.025, False)])
def test_collision_margin_is_the_gap_that_counts_as_free(margin, is_free):
    lowest = lc.collisions(lc.load_robot("pendulum", floor=-5), [0], margin=9)[0].distance - 5
    robot = lc.load_robot("pendulum", floor=lowest - 0.02, collision_margin=margin)
    assert lc.collision_free(robot, [0]) == is_free


@pytest.mark.parametrize("share", [0.0, 0.75])
def test_arm_adds_friction_leaves_the_rest_to_slow_the_arm_and_to_be_commanded(share):
    model = lc.Model(pendulum(friction=2.0, damping=0))
    plant = lc.Plant(model, velocity=[1.0], arm_adds_friction=share)
    plant.step([0.0], 0.2)
    assert plant.velocity == pytest.approx(1 - 0.2 * 2 * (1 - share))
    controller = lc.Controller(model, rate=250, arm_adds_friction=share)
    controller.follow(move([0.0], [0.3], 1.0))
    log = run(lc.Plant(model, arm_adds_friction=share), controller, 0.5)  # no acceleration here
    assert log.command[-1] == pytest.approx(2 * (1 - share), abs=0.05)


@pytest.mark.parametrize("adds_gravity", [False, True])
def test_torque_gain_weakens_the_plant_and_is_made_up_for(adds_gravity):
    model = lc.Model(lc.load_robot("pendulum", friction=0, damping=0))
    arm, [weight] = {"torque_gain": 0.8, "arm_adds_gravity": adds_gravity}, model.gravity([0.5])
    plant = lc.Plant(model, position=[0.5], **arm)
    plant.step([0.0 if adds_gravity else weight], 0.01)
    assert plant.velocity == pytest.approx(-0.2 * weight * 0.01, rel=1e-3)
    command = lc.Controller(model, **arm).step(0.0, [0.5], [0.0])
    assert command == pytest.approx(weight / 0.8 - weight * adds_gravity)
    weak = lc.Model(model.robot.with_values(effort=[abs(weight) / 2]))
    assert abs(lc.Controller(weak, torque_gain=0.8).step(0.0, [0.5], [0.0])) == abs(weight) / 2


def test_breakaway_friction_is_fed_forward_only_near_rest():
    model, commands = lc.Model(pendulum()), []
    for extra in (0.0, 2.0):
        controller = lc.Controller(model, rate=250, breakaway_friction=extra)
        controller.follow(motion := move([0.0], [0.3], 1.0))
        states = [(t, *motion.sample(t)[:2]) for t in np.arange(100) / 250]
        commands.append([controller.step(*state)[0] for state in states])
    added = np.subtract(*commands[::-1])
    assert (added[0], added[2], added[-1]) == pytest.approx((0, 2, 0), abs=0.07)


def test_presliding_builds_friction_up_over_that_travel():
    model, commands = lc.Model(pendulum().with_values(friction=[2.0])), []
    for travel in (0.0, 0.01):
        controller = lc.Controller(model, rate=1000, presliding=travel)
        controller.follow(motion := move([0.0], [0.3], 1.0))
        states = [(t, *motion.sample(t)[:2]) for t in np.arange(400) / 1000]
        commands.append([controller.step(*state)[0] for state in states])
    dahl = 2 * np.exp(-np.array([q[0] for _, q, _ in states]) / 0.01)
    assert np.subtract(*commands)[20:] == pytest.approx(dahl[20:], abs=0.03)


def test_payload_inertia_slows_the_plant_and_is_fed_forward():
    payload = {"payload_mass": 1e-9, "payload_inertia": [0.5, 0, 0, 0.5, 0, 0.5]}
    model = lc.Model(pendulum())
    plant = lc.Plant(model, **payload)
    plant.step([3.0], 0.1)
    assert plant.velocity == pytest.approx(0.1 * 3 / 1.5)
    controller = lc.Controller(model, rate=250, **payload)
    controller.follow(move([0.0], [0.3], 1.0))
    peak = 0.3 * 10 / np.sqrt(3)  # of a quintic's acceleration
    log = run(lc.Plant(model, **payload), controller, 0.5)
    assert log.command.max() == pytest.approx(1.5 * peak, rel=0.01)


def test_initial_velocity_carries_the_arm():
    plant = lc.Plant(lc.Model(pendulum()), initial_velocity=0.4)
    plant.step([0.0], 0.5)
    assert plant.position == pytest.approx(0.2)


@pytest.mark.parametrize(("period", "pushes"), [(0.0, 1), (0.1, 4)])
def test_push_period_repeats_the_push(period, pushes):
    model = lc.Model(pendulum())
    push = {"push_force": [0.1, 0.1, 0], "push_start": 0, "push_duration": 0.02}
    plant = lc.Plant(model, push_period=period, **push)
    plant.step([0.0], 0.35)
    torque = push["push_force"] @ model.jacobian([0], model.robot.tip)[:3]
    assert abs(torque) > 0.05
    assert plant.velocity == pytest.approx(pushes * 0.02 * torque, rel=0.01)


def test_wrench_noise_is_the_spread_of_the_sensors_forces_and_moments():
    plant = lc.Plant(model_of("pendulum"), wrench_noise=[0.5, 0.02])
    spread = np.std([plant.measure_wrench() for _ in range(1000)], axis=0)
    np.testing.assert_allclose(spread, [0.5] * 3 + [0.02] * 3, rtol=0.1)


@pytest.mark.parametrize("weight", [0.0, 50.0])
def test_lqr_velocity_weight_gives_the_textbooks_gain(weight):
    A, B = np.eye(2, k=1), np.array([[0.0], [1.0]])
    K = B.T @ solve_continuous_are(A, B, np.diag([1.0, weight]), [[1.0]])
    settings = {"law": "lqr", "lqr_equilibrium": 0, "lqr_velocity_weight": weight}
    controller = lc.Controller(lc.Model(pendulum()), lqr_position_weight=1, **settings)
    assert controller.step(0.0, [0.01], [0.1]) == pytest.approx(-K @ [0.01, 0.1], rel=0.01)


@pytest.mark.parametrize(
    ("switch", "flaw"),
    [
        ({"adapt_friction": False}, {"hidden_damping": 1.0}),
        ({"adapt_armature": False}, {"hidden_armature": 0.5}),
        ({"adaptation_gain": 0}, {"hidden_payload_mass": 0.2}),
    ],
)
def test_what_the_adaptive_law_may_not_learn_stays_as_an_error(switch, flaw):
    def error(**settings):
        mass = 2 * flaw.get("hidden_payload_mass", 1e-6)  # or a payload would stand in for a rotor
        settings = {"law": "adaptive", "adapt_armature": True, "max_adapted_mass": mass} | settings
        controller = lc.Controller(model_of("pendulum"), rate=100, **settings)
        controller.follow(waves(np.zeros(1), 6.0, 0.8))
        log = run(lc.Plant(model_of("pendulum"), **flaw), controller, 3.5)
        return rms((log.reference_position - log.position)[-100:])

    assert error(**switch) > 3 * error()


def test_robust_layer_divides_the_gain_inside_the_layer():
    def added(**settings):
        controller = lc.Controller(lc.Model(pendulum()), transition_time=0, **settings)
        controller.step(0.0, [0.0], [0.0])
        return controller.step(0.001, [0.0], [0.001])[0]

    plain = added(law="passivity")
    thin, wide = (added(law="robust", robust_layer=x) - plain for x in (1, 4))
    assert thin < -0.1
    assert thin == pytest.approx(4 * wide)


def test_joint_max_error_caps_the_springs_torque():
    spring = {"law": "joint_impedance", "joint_stiffness": 20, "joint_max_error": 0.05}
    controller = lc.Controller(lc.Model(pendulum()), rate=250, **spring)
    for step in range(300):  # a hand takes the joint to 0.2 rad, and holds it
        q = 0.1 - 0.1 * np.cos(np.pi * min(step / 200, 1))
        v = 0.1 * np.pi / 0.8 * np.sin(np.pi * min(step / 200, 1))
        torque = controller.step(step / 250, [q], [v])
    assert torque == pytest.approx(-20 * 0.05)


def test_cartesian_max_error_caps_the_springs_force():
    model = model_of("ur5")
    controller = lc.Controller(model, rate=250, cartesian_max_error=[0.02, 0.5], **CARTESIAN)
    target = model.pose(POSE, "tool0")
    target[2, 3] -= 0.05
    controller.set_target(target)
    for step in range(100):  # the tool is blocked
        tau = controller.step(step / 250, POSE, 0 * POSE)
    wrench = np.linalg.solve(model.jacobian(POSE, "tool0").T, tau - model.gravity(POSE))
    np.testing.assert_allclose(wrench, 500 * 0.02 * DOWN, atol=0.2)


@pytest.mark.parametrize("frequency", [4.0, 16.0])
def test_nullspace_frequency_squared_pulls_the_elbow_back(frequency):
    model, pose = arm_and_pose("seven_axis")
    controller = lc.Controller(model, nullspace_frequency=frequency, **CARTESIAN)
    controller.step(0.0, pose, 0 * pose)
    aside = 1e-5 * null_space(model.jacobian(pose, "tool"))[:, 0]
    q = pose + aside
    pull = model.forward_dynamics(q, 0 * q, controller.step(0.001, q, 0 * q))
    np.testing.assert_allclose(pull, -(frequency**2) * aside, atol=1e-7 * frequency**2)


@pytest.mark.parametrize("bandwidth", [10.0, 40.0])
def test_observer_bandwidth_is_the_double_pole_of_the_estimate(bandwidth):
    bench = Bench(pendulum(), [0.0], rate=1000.0, observer_bandwidth=bandwidth, loop_delay=0)
    bench.run(0.01).plant.push([1.0, 1.0, 0.0])
    torque = [1, 1, 0] @ bench.model.jacobian([0], bench.model.robot.tip)[:3]
    estimate = bench.run(2 / bandwidth).controller.external_torque
    assert estimate == pytest.approx(torque * (1 - 3 * np.exp(-2)), rel=0.03)


def pressing(gap, **settings):
    """A slide above a table, which is to press on it with 10 N."""
    robot = lc.load_robot("scara", joints=["joint3"])
    model = lc.Model(robot)
    table = [0, 0, model.pose([0], robot.tip)[2, 3] - gap, 0, 0, 1]
    spring = {"cartesian_stiffness": [500, 500, 0, 5, 5, 5], **CARTESIAN}
    controller = lc.Controller(model, rate=500, **spring, **settings)
    controller.set_wrench(10 * DOWN)
    return lc.Plant(model, planes=table), controller


@pytest.mark.parametrize("speed", [0.01, 0.04])
def test_approach_speed_is_that_of_a_tool_that_meets_nothing(speed):
    log = run(*pressing(0.09, approach_speed=speed), 0.6)
    assert abs(log.velocity[-1]) == pytest.approx(speed, rel=0.05)


@pytest.mark.parametrize("bandwidth", [2.0, 3.5])
def test_force_bandwidth_is_the_rate_at_which_a_force_error_decays(bandwidth):
    log = run(*pressing(0.0005, force_bandwidth=bandwidth), 0.7)
    early, late = 10 - log.external_wrench[[200, 350], 2]
    assert np.log(early / late) / 0.3 == pytest.approx(bandwidth, rel=0.15)


@pytest.mark.parametrize(("acceleration", "jerk"), [(1.0, 5.0), (2.0, 20.0)])
def test_blend_acceleration_and_blend_jerk_bound_the_way_to_a_target(acceleration, jerk):
    bench = Bench(pendulum(), [0.0], blend_acceleration=acceleration, blend_jerk=jerk)
    bench.run(bench.period).controller.set_joint_target([1.0])
    a = np.array(bench.run(0.5).references)[:, 2, 0]
    assert a.max() == pytest.approx(acceleration, rel=0.02)
    assert abs(np.diff(a)).max() / bench.period == pytest.approx(jerk, rel=0.02)


@pytest.mark.parametrize("share", [0.1, 0.2])
def test_move_speed_is_the_share_of_the_velocity_limit_that_a_move_cruises_at(share):
    bench = Bench(pendulum(velocity=2.0), [0.0], rate=100.0, move_speed=share)
    bench.run(bench.period).controller.move_to([1.0])
    assert bench.run(1.2).plant.velocity == pytest.approx(2 * share, rel=0.02)


@pytest.mark.parametrize(("tolerance", "outcome"), [(0.01, None), (0.2, lc.Outcome.SUCCEEDED)])
def test_stopped_velocity_tolerance_keeps_a_goal_open_while_the_arm_moves(tolerance, outcome):
    spring = {"law": "joint_impedance", "joint_stiffness": 0, "joint_damping": 0}
    bench = Bench(pendulum(), [0.0], stopped_velocity_tolerance=tolerance, **spring)
    goal = bench.controller.follow(move([0.0], [0.001], 0.1))
    bench.run(0.05).plant.place(bench.plant.position, [0.1])
    bench.run(0.3)
    assert goal.outcome is outcome


@pytest.mark.parametrize("margin", [0.05, 0.3])
def test_limit_margin_is_where_a_drifting_joint_is_stopped(margin):
    robot = pendulum(lower=-1, upper=1)
    bench = Bench(robot, [0.6], law="gravity_compensation", limit_margin=margin)
    bench.plant.place([0.6], [0.5])
    assert bench.run(1.5).plant.position == pytest.approx(1 - margin, abs=0.005)


@pytest.mark.parametrize("setting", ["velocity_filter", "roll_off"])
def test_a_low_pass_keeps_velocity_noise_out_of_the_command(setting):
    def noise(time):
        settings = {"natural_frequency": 5, setting: time}
        bench = Bench(pendulum(), [0.0], rate=500.0, plant={"velocity_noise": 0.002}, **settings)
        return rms(bench.run(2.0).commands[100:])

    share = 0.002 / (0.002 + 0.01)  # of each new sample
    assert noise(0.01) / noise(0.0) == pytest.approx(np.sqrt(share / (2 - share)), rel=0.15)


def test_velocity_lag_makes_up_for_a_late_velocity():
    def error(lag):
        settings = {"natural_frequency": 10, "feedforward_lead": 0.005, "velocity_lag": lag}
        controller = lc.Controller(model_of("pendulum"), rate=100, **settings)
        controller.follow(waves(np.zeros(1), 4.0))
        plant, late, errors = lc.Plant(model_of("pendulum")), np.zeros(1), []
        for _ in range(300):
            t, q, v, _ = plant.measure()
            plant.step(controller.step(t, q, late), 0.01)
            late = v
            errors.append(controller.cycle.e)
        return rms(np.array(errors[150:]))

    assert error(0.01) < error(0.0) / 5


def test_feedforward_lead_makes_up_for_a_delay():
    def error(lead):
        settings = {"natural_frequency": 5, "feedforward_lead": lead}
        controller = lc.Controller(model_of("pendulum"), rate=100, **settings)
        controller.follow(waves(np.zeros(1), 4.0))
        log = run(lc.Plant(model_of("pendulum"), delay=0.02), controller, 3.0)
        return rms((log.reference_position - log.position)[150:])

    assert error(0.025) < error(0.0) / 5

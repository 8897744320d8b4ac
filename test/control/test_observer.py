import numpy as np
import pytest
from support.closed_loop import POSE, Bench
from support.late_arm import POSES, LateArm, arm_and_pose, model_of, waves

import lagrange_control as lc
from lagrange_control.kernel.observer import Delay

NOISE = 0.005  # rad/s
DIRECTIONS = [*np.eye(3), np.array([-1, 1, -1]) / np.sqrt(3)]


@pytest.fixture(params=POSES)
def arm(request):
    return arm_and_pose(request.param)


def test_a_10_newton_push_is_found_within_5_percent_while_moving(arm):
    bench, force = LateArm(*arm), np.array([6.0, 0.0, -8.0])
    bench.controller.follow(waves(arm[1], 2.0))
    wrench = bench.run(0.5).run(0.3, force).controller.external_wrench
    assert np.linalg.norm(wrench[:3] - force) < 0.5
    assert np.linalg.norm(wrench[3:]) < 0.1
    torque = force @ arm[0].jacobian(bench.arm.state[0], arm[0].robot.tip)[:3]
    assert np.linalg.norm(bench.controller.external_torque - torque) < 0.05 * np.linalg.norm(torque)


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_a_30_newton_push_trips_within_20_ms(arm, direction):
    bench = LateArm(*arm, noise=NOISE, collision_reaction="stop")
    assert bench.run(0.1).controller.mode == "engaged"
    assert bench.run(0.02, 30 * direction).controller.mode == "stopped"
    assert "collision" in bench.controller.cause


def test_free_motion_with_noise_raises_no_false_alarm(arm):
    bench = LateArm(*arm, noise=NOISE, collision_reaction="stop")
    bench.controller.follow(waves(arm[1], 6.0))
    assert bench.run(5.0).controller.mode == "engaged", bench.controller.cause


@pytest.mark.parametrize(
    ("settings", "mode"),
    [
        ({"collision_reaction": "none"}, "engaged"),
        ({"collision_reaction": "comply"}, "standby"),
        ({"collision_reaction": "stop", "collision_force": 0, "collision_torque": 0}, "engaged"),
        ({"collision_reaction": "stop", "collision_force": 0, "collision_torque": 3}, "stopped"),
    ],
)
def test_the_reaction_and_the_thresholds_are_obeyed(settings, mode):
    bench = Bench(max_speed=100, **settings).run(0.05)
    bench.plant.push([0, 0, 40], link="wrist_1_link")
    assert bench.run(0.06).controller.mode == mode, bench.controller.cause


@pytest.mark.parametrize("delay", [0.0, 0.004, 0.006])
def test_a_known_delay_is_not_taken_for_a_contact(delay):
    plant = {"delay": delay, "velocity_noise": 0.0}
    bench = Bench("two_link", [0.3, 0.5], plant=plant, loop_delay=delay).run(0.05)
    bench.controller.follow(waves(np.array([0.3, 0.5]), 1.0, 0.5))  # starts with a torque step
    felt = [abs(bench.run(bench.period).controller.external_torque).max() for _ in range(25)]
    assert max(felt) < 0.01 * bench.largest_torque_step()


def test_a_payload_that_was_felt_and_is_then_declared_is_no_collision():
    bench = Bench("two_link", [0.3, 0.5], plant={"hidden_payload_mass": 3.0}).run(0.5)
    assert np.linalg.norm(bench.controller.external_wrench[:3]) > 25
    bench.controller.configure(payload_mass=3.0, collision_reaction="stop")
    assert bench.run(0.1).controller.mode == "engaged", bench.controller.cause


def test_stiction_is_no_collision():
    robot = lc.load_robot("two_link").with_values(friction=[12.0, 6.0])
    plant = {"velocity_noise": 0.002, "delay": 0.004}
    bench = Bench(robot, [0.3, 0.5], plant=plant, collision_reaction="stop").run(0.2)
    bench.controller.follow(waves(np.array([0.3, 0.5]), 3.0))
    assert bench.run(2.5).controller.mode == "engaged", bench.controller.cause


def test_a_planar_arm_gives_the_force_in_its_plane():
    bench = Bench("two_link", [0.3, 1.0])
    axis = bench.model.jacobian([0.3, 1.0], "tool")[3:, 0]
    force = np.cross(axis, [3.0, 4.0, 5.0])
    bench.plant.push(force + 7 * axis)
    np.testing.assert_allclose(bench.run(1.0).controller.external_wrench[:3], force, atol=0.05)


def test_the_wrench_stays_small_at_a_singularity():
    model, upright = model_of("ur5"), np.array([0, -np.pi / 2, 1e-3, -np.pi / 2, 1e-3, 0])
    bench = LateArm(model, upright, noise=NOISE).run(0.2)
    assert abs(bench.controller.external_wrench).max() < 10


def test_repeated_stamps_and_gaps_leave_the_estimate_alone():
    controller = lc.Controller(model_of("ur5"))
    for t in (0.0, 0.001, 0.001, 0.002, 0.05, 0.051):
        controller.step(t, POSE, 0 * POSE)
    np.testing.assert_allclose(controller.external_torque, 0, atol=1e-9)


@pytest.mark.parametrize("cycles", [0, 1, 2.25])
def test_a_delay_line_delays_a_ramp_by_its_length(cycles):
    line = Delay(cycles, 1)
    for k in range(6):
        line.push(np.array([k]), k == 0)
    assert line.acting == pytest.approx(5 - cycles)

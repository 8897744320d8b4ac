import numpy as np
import pytest
from support import sensor_faults
from support.closed_loop import POSE, Bench, move
from support.sensor_faults import FAULTS, NOISE

import lagrange_control as lc

LIFT = np.eye(6)[1]
MILD = {"stray", "small stray", "small slip", "second publisher", "busy publisher"}
MILD |= {name for name, (_, word) in FAULTS.items() if word == "disagrees"}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_motion_gets_the_mildest_safe_answer_and_is_named(fault):
    speed, controller = sensor_faults.run(fault, "in motion", 250.0, **NOISE)
    assert speed < 1.5
    assert controller.mode == ("engaged" if fault in MILD else "stopped")
    assert FAULTS[fault][1] in controller.cause
    assert controller.is_open_loop == (fault not in MILD)


@pytest.mark.parametrize("fault", ["all frozen", "flipped velocity", "velocity in degrees", "slip"])
def test_a_fault_at_rest_leaves_the_arm_at_rest(fault):
    assert sensor_faults.run(fault, "at rest", 250.0, **NOISE)[0] < 1.5


@pytest.mark.parametrize("fault", ["stray", "wrist frozen", "small slip"])
@pytest.mark.parametrize("moment", ["at rest", "before the motion"])
def test_a_driver_without_velocities_or_noise_is_covered_too(fault, moment):
    flaws = {"measure_velocity": False, "quantization": 1e-5}
    assert sensor_faults.run(fault, moment, 250.0, **flaws)[0] < 1.5


@pytest.mark.parametrize("fault", [(0.09 * LIFT, 0), (0, 3 * LIFT)], ids=["position", "velocity"])
def test_a_bad_sample_at_engage_does_not_move_the_arm(fault):
    bench = Bench(plant={"delay": 0.004})
    bench.controller.standby()
    bench.run(0.2).controller.engage()
    bench.run(bench.period, lambda q, v: (q + fault[0], v + fault[1]))
    bench.run(0.3).assert_at_rest(POSE, 1e-6)


@pytest.mark.parametrize("has_velocity", [True, False])
def test_a_coarse_encoder_is_no_fault(has_velocity):
    flaws = {"quantization": 2 * np.pi / 4096, "measure_velocity": has_velocity}
    bench = Bench(sensor_faults.model().robot, rate=100, plant=flaws, profile="ros2_control")
    bench.controller.engage()
    bench.run(1.0).controller.follow(move(POSE, POSE + 0.3, 2.0))
    bench.run(4.0)
    assert (bench.controller.mode, bench.controller.cause) == ("engaged", "")
    np.testing.assert_allclose(bench.plant.position, POSE + 0.3, atol=0.005)


@pytest.mark.parametrize("has_velocity", [True, False])
def test_a_blow_is_no_fault(has_velocity):
    bench = Bench(rate=500, plant={"measure_velocity": has_velocity}).run(0.1)
    bench.plant.place(POSE, np.ones(6))
    bench.run(1.2).assert_at_rest(POSE)
    assert (bench.controller.mode, bench.controller.cause) == ("engaged", "")


def test_a_driver_that_repeats_every_reading_is_no_fault():
    bench, readings = Bench(rate=500), []

    def twice(q, v):
        readings.append((q, v))
        return readings[(len(readings) - 1) // 2 * 2]

    goal = bench.controller.follow(move(POSE, POSE + 0.3, 1.0))
    bench.run(1.5, twice).assert_at_rest(POSE + 0.3)
    assert goal.outcome is lc.Outcome.SUCCEEDED


@pytest.mark.parametrize("has_velocity", [True, False])
def test_a_driver_that_is_held_up_between_reading_and_stamping_is_no_fault(has_velocity):
    """The old state gets a new time, and the cycles that were missed follow within microseconds."""
    bench = Bench(rate=500, plant={"measure_velocity": has_velocity, "quantization": 1e-6})
    controller, plant = bench.controller, bench.plant
    goal = controller.follow(move(POSE, POSE + 0.6, 1.2))
    for _ in range(8):
        bench.run(0.1)
        for stall in [0.03, *[0.0] * 7]:
            _, q, v, _ = plant.measure()
            plant.advance(stall)
            plant.step(controller.step(plant.time, q, v), 5e-5)
            assert abs(controller.cycle.q - plant.position).max() < 0.002  # it travels up to 0.028
        assert (controller.mode, controller.cause) == ("engaged", "")
    bench.run(0.6).assert_at_rest(POSE + 0.6)
    assert goal.outcome is lc.Outcome.SUCCEEDED


@pytest.mark.parametrize(("sign", "is_noticed"), [(1, False), (-1, True)])
def test_late_stamps_in_a_ragged_stream_are_told_from_wrong_velocities(sign, is_noticed):
    controller = lc.Controller(lc.Model(lc.load_robot("pendulum")), rate=100)
    rng = np.random.default_rng(0)
    times = np.cumsum(rng.choice([0.002, 0.01, 0.018], 200))
    lateness = np.append(np.diff(times), 0) * 0.9 * (rng.random(200) < 0.2)
    for t, late in zip(times, lateness, strict=True):
        controller.step(t + late, [0.6 * t], [0.6 * sign])
    assert ("disagrees" in " ".join(controller.notices)) == is_noticed


def test_a_velocity_that_is_right_again_is_trusted_again():
    bench = Bench(plant=NOISE)
    bench.controller.follow(move(POSE, POSE + 1.5, 4.0))
    assert "disagrees" in bench.run(1.0, lambda q, v: (q, 0 * v)).controller.cause
    assert bench.run(2.0).controller.notices == ()


def test_the_rate_in_force_is_the_measured_one():
    bench = Bench(rate=1000, plant={"delay": 0.01, "velocity_noise": 1e-3})
    bench.period = 0.01
    bench.run(2.0).assert_at_rest(POSE)
    assert bench.controller.rate == 100
    np.testing.assert_allclose(bench.controller.gains[0], 20**2)


@pytest.mark.parametrize("gap", [0.0, 0.2])
def test_the_gravity_of_an_impossible_position_is_never_commanded(gap):
    bench = Bench().run(0.1)
    bench.plant.advance(gap)
    bench.run(0.5, lambda q, v: (0 * q, 0 * v)).assert_at_rest(POSE)
    assert "jumped" in bench.controller.cause
    assert bench.controller.is_open_loop


def test_engaging_after_a_slip_takes_the_drivers_word():
    bench, slipped = Bench().run(0.1), lambda q, v: (q + 0.5 * np.eye(6)[0], v)
    bench.run(0.2, slipped).controller.engage()
    bench.run(0.3, slipped).assert_at_rest(POSE)
    assert (bench.controller.mode, bench.controller.is_open_loop) == ("engaged", False)
    assert bench.controller.cycle.q[0] == pytest.approx(POSE[0] + 0.5)


def test_a_publisher_of_zeros_that_speaks_first_does_not_keep_the_true_one_out():
    bench = Bench()
    for _ in range(100):
        bench.controller.step(bench.plant.time, np.zeros(6))
        bench.run(bench.period)
    bench.assert_at_rest(POSE)


def test_a_joint_that_meets_its_stop_is_not_frozen():
    robot = lc.load_robot("ur5", upper={"shoulder_pan_joint": 0.25})
    plant = {"velocity": 3 * np.eye(6)[0], "measure_velocity": False, "quantization": 1e-4}
    bench = Bench(robot, plant=plant, law="gravity_compensation", feedback_limit=1e-3).run(0.15)
    assert bench.plant.position[0] == pytest.approx(0.25, abs=0.01)
    assert "frozen" not in bench.controller.cause


@pytest.mark.parametrize(
    ("noise", "vibration", "mode"), [(0, 1e-4, "engaged"), (1e-5, 0, "stopped")]
)
def test_a_joint_that_vibrates_and_then_sticks_is_not_frozen(noise, vibration, mode):
    controller = lc.Controller(lc.Model(lc.load_robot("pendulum")), rate=100)
    controller.engage()
    positions = np.random.default_rng(0).normal(0, noise, 320)
    positions[260:300] += vibration * (-1) ** np.arange(40)
    positions[300:] = positions[299]
    velocities = np.random.default_rng(1).normal(0, 1e-3, 320)
    for k, (q, v) in enumerate(zip(positions, velocities, strict=True)):
        controller.step(k / 100, [q], [v])
    assert controller.mode == mode


@pytest.mark.parametrize(
    ("after", "rebound", "mode"),
    [(5e-4, 0, "engaged"), (5e-4, 0.012, "engaged"), (0, 0, "stopped"), (0.15, 0, "stopped")],
)
def test_a_joint_that_friction_stops_within_a_sample_is_not_frozen(after, rebound, mode):
    """A frozen position comes with the old velocity, or with its difference of exactly zero."""
    controller = lc.Controller(lc.Model(lc.load_robot("pendulum")), rate=1000)
    controller.engage()
    velocities = np.random.default_rng(0).normal(0.15, 1e-3, 190)
    velocities[150:] = after + 0.2 * (velocities[150:] - 0.15) * (after > 0)
    velocities[150] -= rebound
    positions = (velocities.cumsum() / 1000).round(5)
    for k, v in enumerate(velocities):
        controller.step(k / 1000, [positions[min(k, 149)]], [v])
    assert controller.mode == mode


def test_a_light_rotor_that_sticks_behind_a_velocity_filter_is_not_frozen():
    controller = lc.Controller(lc.Model(lc.load_robot("pendulum")), law="gravity_compensation")
    for k in range(200):
        controller.step(k / 1000, [0.07e-3 * min(k, 150)], [0.07 * 0.8 ** max(k - 150, 0)])
    assert controller.cause == ""


def test_a_light_rotor_that_sticks_between_coarse_counts_is_not_frozen():
    controller = lc.Controller(lc.Model(lc.load_robot("pendulum")), law="gravity_compensation")
    counts = np.cumsum([0, *[1, 2, 1, 4] * 30, *[0] * 20])
    codes = [*[8.5] * 120, 7.5, 3.5, 1.5, *[0.5, 1.5] * 9]
    for k, (count, code) in enumerate(zip(counts, codes, strict=True)):
        controller.step(k / 250, [count * 3.8148e-4], [0.022 * code])
    assert "frozen" not in controller.cause


def test_a_velocity_that_stops_toggling_between_two_codes_is_not_frozen():
    controller = lc.Controller(lc.Model(lc.load_robot("pendulum")), law="gravity_compensation")
    codes = np.r_[np.resize([1, -1, 1, -1, 1, 1, -1, 1, -1, 1, -1], 400), np.ones(40)]
    for k, code in enumerate(codes):
        controller.step(k / 1000, [0.0], [0.007 * code])
    assert controller.cause == ""

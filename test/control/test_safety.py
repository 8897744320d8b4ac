import numpy as np
import pytest
from support.closed_loop import POSE, Bench, cruise, move
from support.urdf_samples import spoiled

import lagrange_control as lc


def drag(bench, start, end, duration):
    """The arm ignores our commands while something else moves it."""
    steps = round(duration / bench.period)
    for step in range(steps + 1):
        phase = np.pi * step / steps
        q = start + (end - start) * (1 - np.cos(phase)) / 2
        v = (end - start) * np.pi * np.sin(phase) / (2 * duration)
        bench.plant.time += bench.period
        bench.controller.step(bench.plant.time, q, v)
    bench.plant.place(end)
    bench.velocities.clear()


def test_an_arm_that_was_moved_in_standby_feels_no_jerk_twice_in_a_row():
    bench = Bench(profile="ros2_control")
    assert bench.controller.mode == "standby"
    for shift in (0.6, -0.5):
        there = bench.plant.position + shift
        drag(bench, bench.plant.position, there, 5.0)
        bench.run(0.3).controller.engage()
        bench.run(0.5).assert_at_rest(there, 1e-4)
        assert abs(np.array(bench.velocities)).max() < 1e-3
        bench.controller.follow(move(there, there + 0.1, 0.6))
        bench.run(1.0).assert_at_rest(there + 0.1)
        bench.controller.standby()


def test_an_arm_that_was_moved_while_engaged_is_held_where_it_was_left():
    bench = Bench(profile="ros2_control")
    bench.controller.engage()
    drag(bench.run(0.1), POSE, POSE + 0.6, 3.0)
    drag(bench, POSE + 0.6, POSE + 0.6, 2.0)
    assert bench.controller.mode == "stopped"
    bench.run(1.0).assert_at_rest(POSE + 0.6, 0.02)
    assert abs(np.array(bench.velocities)).max() < 0.2


def test_engaging_a_drifting_arm_makes_no_torque_step():
    bench = Bench(profile="ros2_control", plant={"mass_scale": 1.05}, standby_damping=9).run(0.5)
    assert abs(bench.plant.velocity).max() > 0.05
    bench.commands = bench.commands[-1:]
    bench.controller.engage()
    assert bench.run(1.5).largest_torque_step() < 0.2
    bench.assert_at_rest()


def test_a_stop_brakes_holds_and_refuses_motions_until_engaged():
    bench = Bench()
    goal = bench.controller.follow(cruise(POSE, 0.8, 2.0))
    where = bench.run(1.0).plant.position
    bench.controller.stop()
    bench.run(1.0).assert_at_rest(where, 0.25)
    assert goal.outcome is lc.Outcome.PREEMPTED
    home = move(bench.plant.position, POSE, 1.5)
    with pytest.raises(lc.TrajectoryError, match="stopped"):
        bench.controller.follow(home)
    bench.controller.engage()
    bench.controller.follow(home)
    bench.run(2.0).assert_at_rest(POSE)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"max_tracking_error": 0.02, "max_speed": 99}, "tracking error of"),
        ({"max_speed": 0.3}, "speed of"),
        ({"saturation_time": 0.05, "max_tracking_error": 9, "max_speed": 99}, "effort limit"),
    ],
)
def test_a_guard_stops_the_arm_and_names_the_cause(settings, cause):
    bench = Bench(**settings).run(0.1)
    bench.plant.push([0, 0, -250], link="forearm_link" if "effort" in cause else None, duration=0.1)
    if "effort" in cause:
        bench.plant.push([0, 0, -500], link="forearm_link", duration=0.2)
    bench.run(4.0).assert_at_rest()
    assert bench.controller.mode == "stopped"
    assert cause in bench.controller.cause


def test_the_torque_rate_is_limited_even_across_a_gap():
    controller = Bench(rate=1000, torque_rate_limit=1000).controller
    commands = [
        controller.step(t, POSE + 0.01 * (t > 0), np.zeros(6)) for t in (0, 0.001, 0.002, 0.05)
    ]
    steps = abs(np.diff(commands, axis=0)).max(axis=1)
    assert steps[:2] == pytest.approx(1.0)
    assert steps[2] <= 1 + 1e-9  # the gains are softened after a late cycle


@pytest.mark.parametrize("settings", [{}, {"natural_frequency": 50}])
@pytest.mark.parametrize("blow", [0.3, 2.0])
def test_a_torque_rate_limit_never_lets_a_blow_grow_into_a_swing(settings, blow):
    start, rotors = np.array([0, 0.5, 0, -1.5, 0, 1.8, 0]), {"default_armature": 0.1}
    settings = {"torque_rate_limit": 900, **rotors, **settings}
    bench = Bench("panda", start, rate=500, plant={"delay": 0.002, **rotors}, **settings).run(0.05)
    bench.plant.place(start, np.full(7, blow))
    bench.run(2.0).assert_at_rest(start)


def test_the_feedback_limit_caps_what_goes_beyond_the_model():
    bench = Bench(feedback_limit=2.0).run(0.004)
    command = bench.controller.step(bench.plant.time, POSE + 0.05, np.zeros(6))
    assert abs(command - bench.model.gravity(POSE + 0.05)).max() == pytest.approx(2.0)


def test_the_total_is_limited_and_only_what_the_arm_adds_is_subtracted():
    bench = Bench(arm_adds_gravity=True, payload_mass=2.0)
    jacobian = bench.model.jacobian(POSE, bench.model.robot.tip)
    np.testing.assert_allclose(bench.controller.step(0, POSE), 2 * 9.81 * jacobian[2], atol=1e-9)
    total = bench.controller.step(0.004, POSE + 0.09, np.ones(6)) + bench.model.gravity(POSE + 0.09)
    assert (abs(total) / bench.model.robot.values("effort")).max() == pytest.approx(1.0)


def test_a_joint_that_coasts_towards_a_limit_is_braked_before_it():
    robot = lc.load_robot("ur5", upper={"shoulder_pan_joint": 0.5})
    bench = Bench(robot, profile="ros2_control", standby_damping=0.5)
    bench.plant = lc.Plant(Bench().model, position=POSE, velocity=[1, 0, 0, 0, 0, 0])  # no stop
    assert bench.run(2.0).plant.position[0] == pytest.approx(0.49, abs=0.011)
    assert np.array(bench.references)[:, 0, 0].max() < 0.501


def test_the_repulsion_lets_a_plan_reach_the_limit():
    robot = lc.load_robot("ur5", upper={"shoulder_pan_joint": 0.5})
    bench, end = Bench(robot), np.array([0.5, *POSE[1:]])
    bench.controller.follow(move(POSE, end, 0.8))
    bench.run(1.5).assert_at_rest(end, 1e-4)


def test_an_unknown_effort_limit_is_refused_on_hardware():
    model = lc.Model(lc.load_robot("pendulum").with_values(effort=[np.inf]))
    assert lc.Controller(model).mode == "engaged"
    with pytest.raises(lc.SettingError, match="No effort limit"):
        lc.Controller(model, profile="ros2_control")


def test_without_states_it_sends_gravity_aborts_and_then_holds():
    bench = Bench()
    goal = bench.controller.follow(cruise(POSE, 0.3, 3.0))
    command = bench.run(1.0).controller.coast()
    np.testing.assert_allclose(command, bench.model.gravity(bench.controller.cycle.q))
    assert goal.outcome is lc.Outcome.LEFT_PATH
    bench.plant.step(command, 0.2)
    where = bench.plant.position
    bench.run(1.5).assert_at_rest(where, 0.25)
    assert bench.controller.mode == "engaged"


@pytest.mark.parametrize("failure", [lambda _: np.full(6, np.nan), lambda _: 1 / 0, lambda _: [0]])
def test_a_law_that_fails_stops_the_arm(failure):
    class Failing(lc.Law):
        def torque(self, cycle):
            return self.tuning.dynamics.gravity(cycle.q) if cycle.t < 0.1 else failure(cycle)

    bench = Bench(law=Failing).run(0.1)
    bench.run(0.5).assert_at_rest(POSE)
    assert "The law failed" in bench.controller.cause


def test_a_saturated_joint_does_not_fling_the_wrists():
    bench = Bench(rate=1000, max_speed=99).run(0.001)
    for step in range(1, 5):  # while the sensor's noise is unknown, such steps pass
        bench.plant.place(POSE + 0.05 * step * np.eye(6)[0])
        bench.run(0.001)
    bench.run(1.0).assert_at_rest(POSE)
    assert abs(np.array(bench.commands)[:, 0]).max() == 150
    assert abs(np.array(bench.velocities)[:, 3:]).max() < 0.5


@pytest.mark.parametrize("says_so", [True, False])
def test_after_a_gap_the_arm_is_held_where_the_driver_says_it_is(says_so):
    bench, there = Bench(), np.array([3.7, *POSE[1:]])
    goal = bench.controller.follow(cruise(POSE, 0.01, 9.0))
    bench.run(0.1)
    if says_so:
        bench.controller.coast()
    bench.plant.time += 3.0
    bench.plant.place(there)
    bench.run(0.5).assert_at_rest(there)
    np.testing.assert_allclose(bench.controller.cycle.q, there, atol=1e-3)
    assert goal.outcome is lc.Outcome.LEFT_PATH


def test_the_arms_own_description_is_read_once_and_keeps_our_locked_joints(tmp_path):
    path = tmp_path / "own.urdf"
    path.write_text(lc.to_urdf(lc.load_robot("ur5")))
    robot = lc.load_robot("ur5", joints=["shoulder_lift_joint"], locked={"elbow_joint": 1.5})
    payload = {"payload_mass": 1, "arm_payload_mass": 1}
    controller = lc.Controller(lc.Model(robot), profile="ur", arm_robot=str(path), **payload)
    path.unlink()
    controller.configure(damping_ratio=0.9)
    assert controller.step(0, [-0.5], [0]) == pytest.approx(0, abs=1e-9)


def test_a_leader_keeps_to_its_followers_limits():
    text = spoiled("<dynamics", '<mimic joint="shoulder" multiplier="-2" offset="0.5"/><dynamics')
    controller = lc.Controller(lc.Model(lc.robot_from_text(text)))
    controller.step(0.0, [0.0], [0.0])
    with pytest.raises(lc.TrajectoryError, match=r"upper limit of 0\.75"):  # 0.5 − 2 q ≥ −1
        controller.follow(lc.Trajectory([9.0], [[0.76]]))
    with pytest.raises(lc.TrajectoryError, match="velocity limit of 2 "):  # |2 v| ≤ 4
        controller.follow(move([0.0], [0.7], 0.6))
    assert controller.follow(lc.Trajectory([9.0], [[0.74]])).outcome is None

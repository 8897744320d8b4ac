import numpy as np
import pytest
from support.closed_loop import POSE, Bench, Table, move

import lagrange_control as lc

PAN, LIFT = np.eye(6)[:2]
GEARED = lc.load_robot("ur5", armature=0.1)


def stopped_from(velocity, robot="ur5", start=POSE, duration=1.0, plant=(), **settings):
    """The positions during a stop, from where it began."""
    flaws = {"velocity": velocity, "delay": 0.004, **dict(plant)}
    bench = Bench(robot, start, plant=flaws, **settings)
    bench.controller.stop()
    bench.run(duration)
    return bench, np.cumsum(bench.velocities, axis=0) * bench.period


@pytest.mark.parametrize("rotors", [0.0, 0.5])
def test_it_stops_whatever_the_rotors_and_does_not_pull_back(rotors):
    bench, path = stopped_from(np.full(6, 0.8), duration=1.5, plant={"hidden_armature": rotors})
    bench.assert_at_rest()
    assert path.max() < (0.3 if rotors else 0.05)
    assert (path.max(axis=0) - path[-1] < 0.01 + 0.1 * path.max(axis=0)).all()


@pytest.mark.parametrize(
    "settings",
    [{"blend_acceleration": 0.5}, {"natural_frequency": 3}, {"min_stiffness": 100}, {"law": "pid"}],
)
def test_it_is_the_same_whatever_the_laws_settings(settings):
    usual, other = (stopped_from(PAN, duration=0.3, **given)[1] for given in ({}, settings))
    np.testing.assert_allclose(other, usual, atol=1e-12)


def test_a_tuned_light_rotor_is_stopped_calmly_in_a_rehearsal_too():
    plant = lc.Plant(lc.Model(lc.load_robot("two_link")), drive_kind="can", velocity=[0.8, 0.8])
    controller = lc.Controller(plant.model, rate=250.0, tuned_inertia=[3.0, 0.5], loop_delay=0.004)
    controller.stop()
    assert abs(lc.simulate(plant, controller, 1.5).position).max() < 0.3


def test_it_is_bounded():
    bench, _ = stopped_from(3 * PAN, duration=0.1)
    assert abs(np.array(bench.commands)[:, 0]).max() == pytest.approx(0.5 * 150)


@pytest.mark.parametrize(
    ("plant", "settings"), [({"hidden_payload_mass": 2.0}, {}), ({}, {"payload_mass": 5.0})]
)
def test_it_holds_an_arm_whose_payload_is_not_as_declared(plant, settings):
    bench, path = stopped_from(np.full(6, 0.1), GEARED, duration=2.5, plant=plant, **settings)
    bench.assert_at_rest()
    assert abs(path).max() < 0.15
    rested = bench.plant.position
    bench.run(3.0).assert_at_rest(rested)  # it does not creep


def test_it_does_not_wind_up_while_the_arm_ignores_it():
    controller = Bench().controller
    controller.stop()
    for t in np.arange(0, 3, 0.004):
        q = POSE + 0.3 * (1 - np.cos(np.pi * min(t, 1)))
        command = controller.step(t, q, np.full(6, 0.3 * np.pi * np.sin(np.pi * min(t, 1))))
    np.testing.assert_allclose(command, controller.model.gravity(q), atol=1e-3)


def test_a_light_wrist_that_a_hand_has_turned_and_let_go_does_not_ring():
    bench = Bench(lc.load_robot("ur5", armature=0.003), profile="ros2_control")
    bench.controller.stop()
    for _ in range(100):  # the hand is far stronger, and lets go at full speed
        bench.plant.place(POSE + 0.2 * bench.plant.time * np.eye(6)[5], 0.2 * np.eye(6)[5])
        bench.controller.step(bench.plant.time, bench.plant.position, bench.plant.velocity)
        bench.plant.time += bench.period
    released = bench.plant.position
    bench.run(0.3).velocities.clear()
    assert abs(np.array(bench.run(1.0).velocities)).max() < 0.5
    bench.run(1.0).assert_at_rest(released, 0.05)


def test_a_collision_stop_yields_to_the_table():
    bench = Table(gap=0.05, duration=1.5, collision_reaction="stop").run(1.6)
    assert "collision" in bench.controller.cause
    assert 15 < max(bench.forces) < 100
    assert bench.forces[-1] < 15


@pytest.mark.parametrize(
    "settings", [{"path_tolerance": 0.01}, {"goal_tolerance": 0.002, "goal_time": 0.01}]
)
def test_an_aborted_goal_stops_pushing_and_the_next_is_taken(settings):
    bench = Table(gap=0.03, depth=0.04, duration=1.0, **settings)
    while bench.goal.outcome is None:
        bench.run(bench.period)
    at_abort = bench.forces[-1]
    assert max(bench.run(0.6).forces) < 1.3 * at_abort
    assert bench.forces[-1] < 0.7 * at_abort
    back = bench.controller.follow(lc.Trajectory([0.6], [POSE]))
    bench.run(1.0).assert_at_rest(POSE)
    assert back.outcome is lc.Outcome.SUCCEEDED


@pytest.mark.parametrize("joint", [PAN, LIFT], ids=["unloaded", "loaded"])
def test_a_joint_that_answers_backwards_is_let_go(joint):
    robot = lc.load_robot("ur5", armature=0.1, damping=2.0, friction=1.0)
    bench = Bench(robot, rate=500, plant={"delay": 0.002, "command_scale": 1 - 2 * joint})
    bench.controller.follow(move(POSE, POSE + 0.3, 2.0))
    while bench.controller.mode == "engaged":
        bench.run(bench.period)
    index, q, v = joint.argmax(), bench.plant.position, bench.plant.velocity
    unbraked = lc.Plant(bench.model, position=q, velocity=v, command_scale=1 - 2 * joint)
    unbraked.step(bench.model.gravity(q), 0.15)
    assert abs(bench.run(0.15).plant.velocity[index]) < abs(unbraked.velocity[index]) + 2.5
    assert bench.commands[-1][index] == pytest.approx(0, abs=1e-9)
    assert f"speeds {robot.joint_names[index]} up" in bench.controller.cause
    assert bench.controller.is_open_loop


def test_a_shove_is_not_taken_for_a_reversed_joint_or_for_ringing():
    bench = Bench(GEARED, plant={"delay": 0.004})
    bench.controller.stop()
    for force in (150, 250, 350):
        bench.plant.push([force, 0, -force], link="forearm_link", duration=0.15)
        bench.run(0.05)
    bench.run(2.0).assert_at_rest()
    assert bench.controller.notices == ()


def test_it_holds_an_unknown_load_under_a_low_torque_rate_limit():
    bench = Bench(GEARED, plant={"hidden_payload_mass": 2.0}).run(2.0)
    bench.controller.configure(torque_rate_limit=100)
    bench.controller.stop()
    bench.run(2.0).assert_at_rest(POSE, 0.05)


def test_a_payload_that_is_declared_during_a_stop_is_faded_in():
    bench = Bench(GEARED)
    bench.controller.stop()
    bench.run(0.02).controller.configure(payload_mass=3.0)
    assert bench.run(0.02).largest_torque_step() < 1.0


def test_another_law_takes_over_from_a_halt():
    bench = Bench(GEARED, plant={"mass_scale": 1.01}, path_tolerance=1e-5)
    goal = bench.controller.follow(move(POSE, POSE + 0.1, 1.0))
    bench.run(0.2).controller.configure(law="gravity_compensation")
    assert goal.outcome is lc.Outcome.LEFT_PATH
    bench.run(0.3)
    gravity = bench.model.gravity(bench.controller.cycle.q)
    np.testing.assert_allclose(bench.commands[-1], gravity, atol=1e-12)


def test_a_reversed_joint_is_found_while_gravity_swings_it():
    flaws = {"geared": True, "gear_frequency": 0, "command_scale": [1, -1]}
    bench = Bench("two_link", [0.3, 0.5], rate=200, plant=flaws, profile="ros2_control")
    bench.controller.engage()
    assert "speeds joint2 up" in bench.run(1.5).controller.cause
    assert bench.commands[-1][1] == 0


def test_it_comes_to_rest_with_five_times_the_delay_that_it_allows_for():
    robot = lc.Plant(Bench().model, geared=True).model.robot
    bench = Bench(robot, plant={"delay": 0.05}, profile="ros2_control").run(0.1)
    bench.plant.place(POSE, np.full(6, 0.5))
    bench.controller.stop()
    bench.run(2.0).assert_at_rest()
    assert abs(np.array(bench.velocities)).max() < 1.0


def test_a_reversed_joint_is_caught_in_standby_before_it_falls():
    robot = lc.load_robot("ur5", armature=[1.9] * 3 + [0.2] * 3, damping=5.0, friction=3.0)
    start = np.array([0.0, -1.3, 1.4, -1.7, -1.57, 0.0])
    bench = Bench(robot, start, rate=500, profile="ros2_control", command_scale=1 - 2 * LIFT)
    while not bench.run(bench.period).controller.is_open_loop and bench.plant.time < 1:
        pass
    assert abs(bench.run(0.1).plant.position - start).max() < 0.1  # the handback takes so long

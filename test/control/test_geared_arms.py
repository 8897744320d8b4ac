"""A quick part of benchmarks/safety.py, and each thing that makes a geared arm dangerous."""

import re

import numpy as np
import pytest
from support.closed_loop import POSE, Bench, move
from support.geared_arm import OWN_ARMS, Build, as_measured, as_shipped

import lagrange_control as lc

GEARED = {"geared": True, "gear_frequency": 35, "delay": 0.01}


# The four arms, and among them light rotors, no friction, no rotors, 100 Hz and 10 ms.
@pytest.mark.parametrize("seed", [8, 40, 146, 173, 34, 155])
def test_an_arm_as_shipped_stops_calmly_and_says_what_its_model_lacks(seed):
    result = as_shipped(None, Build.drawn(seed, OWN_ARMS))
    assert result.is_calm, result
    assert "lacks rotor inertia or friction" in result.cause


@pytest.mark.parametrize("seed", [34, 155])
def test_the_fr3_and_the_openarm_stop_calmly_even_without_friction(test_data, seed):
    result = as_shipped(test_data, Build.drawn(seed))
    assert result.is_calm, result
    assert "lacks rotor inertia or friction" in result.cause


@pytest.mark.parametrize("seed", [3, 16, 116])
def test_an_arm_whose_drives_are_known_finishes(seed):
    result = as_measured(None, Build.drawn(seed, OWN_ARMS))
    assert result.is_calm, result
    assert result.finished, result


@pytest.mark.parametrize("seed", [2, 39, 102])
def test_soft_gears_behind_light_rotors_are_calmed_early_and_the_arm_arrives(test_data, seed):
    result = as_measured(test_data, Build.drawn(seed))
    assert result.is_calm and result.finished and "lowered" in result.cause, result


@pytest.mark.parametrize("law", ["computed_torque", "pid", "robust"])
@pytest.mark.parametrize("rotors", [0.003, 0.1])
def test_unknown_rotors_do_not_make_the_integral_diverge(law, rotors):
    bench = Bench(rate=250, plant={"hidden_armature": rotors}, law=law)
    bench.controller.follow(move(POSE, POSE + 0.05, 1.0))
    speeds = abs(np.array(bench.run(7.0).velocities))
    assert bench.controller.mode == "engaged", bench.controller.cause
    assert speeds.max() < 0.25
    assert speeds[-500:].max() <= speeds[250:750].max()


def test_loop_delay_lowers_the_default_frequency():
    omegas = [Bench(rate=1000, loop_delay=x).controller.gains[0][0] ** 0.5 for x in (None, 0.0095)]
    assert omegas == pytest.approx([50, 15])


def ringing(**settings):
    robot = lc.Plant(Bench().model, geared=True).model.robot
    bench = Bench(robot, plant=GEARED, **settings)
    bench.controller.follow(move(POSE, POSE + 0.3, 1.0))
    return bench.run(2.0)


def test_gains_that_a_user_chose_and_that_ring_stop_the_arm_quietly():
    bench = ringing(natural_frequency=40)
    assert bench.controller.mode == "stopped"
    found = re.search(r"\w+_joint oscillated at (\d+) Hz.*Lower natural", bench.controller.cause)
    commands = np.array(bench.commands)
    assert found, bench.controller.cause
    assert 15 < int(found[1]) < 70
    assert abs(np.array(bench.velocities)).max() < 1.0
    assert np.ptp(commands[-100:], axis=0).max() < 1.0


def test_pid_gains_of_ones_own_are_not_taken_for_the_default():
    assert "oscillated" in (cause := ringing(law="pid", pid_d=200).controller.cause)
    assert "lowered" not in cause


def test_slow_regular_pushes_are_no_oscillation():
    bench = Bench(lc.load_robot("ur5", armature=0.1))
    for _ in range(8):
        bench.plant.push([20, 0, 0], duration=0.2)
        bench.run(0.4)
    assert (bench.controller.mode, bench.controller.cause) == ("engaged", "")


def test_default_gains_that_ring_are_lowered_and_the_motion_goes_on():
    bench = ringing()
    assert bench.controller.mode == "engaged"
    assert "lowered" in bench.controller.notices[0]
    np.testing.assert_allclose(bench.plant.position, POSE + 0.3, atol=0.03)


def test_standby_is_guarded_too():
    bench = Bench(plant={"delay": 0.02, "velocity_noise": 1e-3}, standby_damping=85)
    bench.controller.standby()
    bench.run(2.0)
    assert "oscillated" in bench.controller.cause
    assert abs(np.array(bench.velocities)).max() < 0.5


@pytest.mark.parametrize("law", ["gravity_compensation", "joint_impedance"])
def test_a_hand_that_shakes_the_arm_is_no_oscillation(law):
    bench = Bench(lc.load_robot("ur5", armature=0.1, damping=1.0), law=law)
    for cycle in range(500):
        force = 20 * np.sin(2 * np.pi * 3 * cycle * bench.period)
        bench.plant.push([force, 0, 0], duration=bench.period)
        bench.run(bench.period)
    assert abs(np.array(bench.velocities)).max() > 0.1
    assert (bench.controller.mode, bench.controller.cause) == ("engaged", "")

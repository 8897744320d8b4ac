"""Motors that close their own loop, and the bus to them, against formulas and MuJoCo."""

import numpy as np
import pytest
from support.closed_loop import POSE
from support.mujoco_arm import MujocoArm

import lagrange_control as lc

# The pendulum has 1 kg·m², and weighs 9.81 N·m when it is level.
FREE = lc.Model(lc.load_robot("pendulum", gravity=[0, 0, 0], damping=0))
HEAVY = lc.Model(lc.load_robot("pendulum", damping=0, effort=50))


def spring(position=0.0, velocity=0.0, stiffness=0.0, damping=0.0, effort=0.0):
    return lc.MotorCommand(position, velocity, stiffness, damping, effort)


def test_one_command_gives_the_damped_oscillators_whole_response():
    plant = lc.Plant(FREE, position=[0.0])
    plant.step(spring(0.1, stiffness=100, damping=4, effort=1), 0.4)
    ringing = np.sqrt(100 - 2**2) * 0.4
    left = np.exp(-2 * 0.4) * (np.cos(ringing) + 2 / np.sqrt(96) * np.sin(ringing))
    assert plant.position == pytest.approx(0.11 * (1 - left), rel=2e-3)
    whole = 100 * (0.1 - plant.position) - 4 * plant.velocity + 1
    assert plant.measure().effort == pytest.approx(whole)


def test_the_spring_is_clipped_at_the_effort_limit():
    plant = lc.Plant(lc.Model(FREE.robot.with_values(effort=np.array([2.0]))))
    plant.step(spring(1.0, stiffness=1e3), 0.1)
    assert (plant.effort, plant.velocity) == pytest.approx((2, 0.2))


def test_a_damper_too_stiff_for_a_millisecond_step_still_gives_its_velocity():
    plant = lc.Plant(FREE)
    plant.step(spring(velocity=1e-3, damping=5000), 0.02)
    assert plant.velocity == pytest.approx(1e-3)


def test_an_arm_on_springs_moves_as_in_mujoco():
    model = lc.Model(lc.load_robot("ur5", armature=0.1))
    target, kp, kd = POSE + 0.05, np.full(6, 200.0), np.full(6, 5.0)
    plant, peer = lc.Plant(model, position=POSE), MujocoArm(model.robot, POSE)
    plant.step(spring(target, 0, kp, kd, model.gravity(POSE)), 0.2)
    for _ in range(200):
        q, v = peer.state
        peer.step(kp * (target - q) - kd * v + model.gravity(POSE), 0.001)
    np.testing.assert_allclose(plant.position, peer.state[0], atol=5e-4)


def test_gains_that_the_driver_fixes_replace_those_commanded():
    plant = lc.Plant(FREE, velocity=[0.5], command_interface="mit", motor_stiffness=7)
    plant.command(spring(0.1, stiffness=100, damping=2))
    assert plant.effort == pytest.approx(7 * 0.1 - 2 * 0.5)


def test_the_spring_acts_on_the_motors_side_of_the_gear():
    flaws = {"hidden_armature": 0.1, "gear_frequency": 10, "gear_damping_ratio": 0.3}
    plant = lc.Plant(HEAVY, position=[1.0], link_encoder=True, **flaws)
    twin = lc.Plant(HEAVY, position=[1.0], **flaws)
    for arm in (plant, twin):
        arm.step(spring(1.0, stiffness=300, damping=30), 6.0)
    assert plant.position == pytest.approx(twin.link_position, abs=1e-4)
    sag = HEAVY.gravity(twin.link_position) / 300
    assert twin.position == pytest.approx(1 - sag, abs=1e-4)


@pytest.mark.parametrize("command", [[1.0], spring(1.0, 5.0, 1.0, 1.0, 30.0)])
def test_a_servo_of_known_stiffness_takes_the_position_alone_and_sags_by_the_weight(command):
    plant = lc.Plant(HEAVY, position=[1.0], command_interface="position", motor_stiffness=400)
    plant.step(command, 2.0)
    weight = HEAVY.gravity(plant.position)
    assert plant.position == pytest.approx(1 - weight / 400)
    assert plant.effort == pytest.approx(weight)


@pytest.mark.parametrize("flaws", [{}, {"geared": True}, {"arm_adds_gravity": True}])
def test_the_usual_servo_neither_drops_at_its_first_command_nor_stays_off_its_target(flaws):
    model = lc.Model(lc.load_robot("ur5"))
    plant = lc.Plant(model, position=POSE, command_interface="position", **flaws)
    plant.step(POSE, 0.05)
    np.testing.assert_allclose(plant.position, POSE, atol=1e-5)
    plant.step(POSE + 0.01, 2.0)
    np.testing.assert_allclose(plant.position, POSE + 0.01, atol=1e-4)


def test_cogging_is_a_potential_that_the_measured_effort_does_not_show():
    plant = lc.Plant(FREE, velocity=[0.1], cogging=0.2, ripple_cycles=100)
    log = lc.simulate(plant, None, 1.0)
    energy = log.velocity**2 / 2 + 0.2 / 100 * np.cos(100 * log.position)
    np.testing.assert_allclose(energy, energy[0, 0], rtol=1e-4)
    assert np.ptp(log.velocity) > 0.03
    assert not log.effort.any()


def test_can_frames_carry_whole_codes_both_ways():
    def frame(x, most, bits):  # as a motor's firmware packs and unpacks it
        code = int((min(max(x, -most), most) + most) * (2**bits - 1) / (2 * most))
        return code * 2 * most / (2**bits - 1) - most

    plant = lc.Plant(FREE, position=[0.3], can_velocity_range=30, can_effort_range=10)
    state = plant.measure()
    assert state.position == pytest.approx(frame(0.3, 12.5, 16), abs=1e-12)
    assert state.velocity == pytest.approx(-30 / 4095)
    plant.command(spring(0.4, 50.0, 20.0, 0.1, 1.234))
    pull = 20 * (frame(0.4, 12.5, 16) - 0.3) + 0.1 * 30
    assert plant.effort == pytest.approx(pull + frame(1.234, 10, 12))
    assert plant.measure().effort == pytest.approx(frame(plant.effort[0], 10, 12))


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (spring(stiffness=-1), "negative"),
        (spring(velocity=[0, 0]), "velocity must have shape"),
        (spring(damping=np.nan), "damping must be finite"),
    ],
)
def test_a_bad_command_is_named(command, cause):
    with pytest.raises(lc.InputError, match=cause):
        lc.Plant(FREE).command(command)

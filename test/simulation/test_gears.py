import numpy as np
import pytest
from support.closed_loop import POSE

import lagrange_control as lc

# Without gravity, the pendulum is one inertia of 1 kg·m², and a tenth of the rotor turns with it.
FREE = lc.Model(lc.load_robot("pendulum", gravity=[0, 0, 0], armature=0.5))


def twist(duration, **settings):
    plant = lc.Plant(FREE, position=[0.0], gear_frequency=12, **settings)
    rows = []
    for _ in range(round(duration * 1000)):
        plant.step([1.0], 0.001)
        rows.append((plant.position[0], plant.link_position[0]))
    return np.array(rows).T


def test_a_torque_step_gives_the_two_mass_response_worked_by_hand():
    motor, link = twist(0.5, gear_damping_ratio=0)
    t, omega = np.arange(1, 501) / 1000, 2 * np.pi * 12
    np.testing.assert_allclose(0.45 * motor + 1.05 * link, t**2 / 2, atol=1e-9)
    expected = (1 - np.cos(omega * t)) / (0.45 * omega**2)
    np.testing.assert_allclose(motor - link, expected, atol=0.01 * expected.max())


def test_the_ringing_dies_out_at_its_damping_ratio():
    motor, link = twist(1 / 12 * 4.5, gear_damping_ratio=0.05)
    overshoot = (motor - link)[-1] * 0.45 * (2 * np.pi * 12) ** 2 - 1
    assert overshoot == pytest.approx(np.exp(-0.05 * 2 * np.pi * 4.5), rel=0.05)


def test_a_geared_arm_starts_at_rest_with_its_links_sagging_and_the_encoder_on_the_motor():
    model = lc.Model(lc.load_robot("ur5"))
    plant = lc.Plant(model, position=POSE, geared=True)
    log = lc.simulate(plant, lambda *_: model.gravity(POSE), 0.3, rate=100)
    np.testing.assert_allclose(log.position, [POSE] * 31, atol=1e-5)
    assert 1e-3 < abs(plant.link_position - POSE).max() < 0.02
    effort = model.robot.values("effort")
    np.testing.assert_allclose(plant.model.robot.values("armature"), 0.01 * effort)


def test_what_a_user_gives_wins_over_the_geared_defaults():
    given = {"hidden_armature": 0.2, "delay": 0, "joint.elbow_joint.hidden_friction": 7}
    plant = lc.Plant(lc.Model(lc.load_robot("ur5")), geared=True, **given)
    assert (plant.settings.delay, *set(plant.model.robot.values("armature"))) == (0, 0.2)
    assert plant.model.robot.values("friction")[1:3].tolist() == [3, 7]


def test_the_motor_crosses_half_the_backlash_alone():
    motor, link = twist(0.2, backlash=0.02)
    t = np.arange(1, 201) / 1000
    is_free = t < np.sqrt(2 * 0.45 * 0.01)
    np.testing.assert_allclose(motor[is_free], t[is_free] ** 2 / 2 / 0.45, atol=1e-12)
    assert not link[is_free].any()
    np.testing.assert_allclose(0.45 * motor + 1.05 * link, t**2 / 2, atol=1e-9)
    assert link[-1] > 0.005


def test_at_a_crawl_the_link_is_off_by_the_gear_error():
    flaws = {"gear_error": 1e-3, "ripple_cycles": 50, "gear_damping_ratio": 0.3}
    plant = lc.Plant(FREE, velocity=[0.05], gear_frequency=40, **flaws)
    for _ in range(10):
        plant.step([0.0], 0.25)
        error = plant.link_position - plant.position
        assert error == pytest.approx(1e-3 * np.sin(50 * plant.position), abs=1e-6)
    assert plant.position > 2 * np.pi / 50 * 0.9


def test_a_link_encoder_reads_the_links_position_and_the_motors_velocity():
    plant, twin = (lc.Plant(FREE, gear_frequency=12, link_encoder=x) for x in (True, False))
    for arm in (plant, twin):
        arm.step([1.0], 0.03)
    assert plant.measure().position == plant.position == twin.link_position != twin.position
    assert plant.measure().velocity == twin.velocity != plant.velocity


@pytest.mark.parametrize("kind", ["harmonic", "can"])
def test_each_kind_of_drive_starts_at_rest_and_follows_its_motors_springs(kind):
    model = lc.Model(lc.load_robot("ur5"))
    plant = lc.Plant(model, position=POSE, drive_kind=kind)
    np.testing.assert_allclose(plant.position, POSE, atol=1e-12)
    start, effort = plant.link_position, model.robot.values("effort")
    plant.step(model.gravity(start), 0.1)
    np.testing.assert_allclose(plant.link_position, start, atol=1e-4)
    plant.step(lc.MotorCommand(POSE + 0.1, 0, 5 * effort, 0.4 * effort, model.gravity(POSE)), 2.0)
    np.testing.assert_allclose(plant.position, POSE + 0.1, atol=0.02)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"backlash": 1e-3}, "need flexible gears"),
        ({"geared": True, "gear_error": 0.1}, "at most 0.5"),
        ({"gear_frequency": 15}, "lacks one"),
        ({"sensor_fault": "slip", "fault_joints": ["x"]}, "'x'"),
    ],
)
def test_a_bad_setting_is_named(settings, cause):
    with pytest.raises(lc.SettingError, match=cause):
        lc.Plant(lc.Model(lc.load_robot("ur5")), **settings)

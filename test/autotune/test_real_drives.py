"""Tuning on arms with the flaws of real ones. Most of their joints are locked, to be quick."""

import numpy as np
import pytest
from support import builds, sweep

import lagrange_control as lc

pytestmark = pytest.mark.filterwarnings("ignore::lagrange_control.LagrangeWarning")


@pytest.mark.parametrize(
    ("family", "joints", "delay"),
    [("ur", [1, 3], 0.005), ("franka", [1, 5], 0.001), ("openarm", [0, 5], 0.0045)],
)
def test_each_kind_of_arm_is_tuned_and_leaves_a_third_of_the_error_of_pd(family, joints, delay):
    case = sweep.named(family, joints, rate=250.0)
    tuned, arm = case.tune()
    assert (arm.reach < 0.2, arm.speed < 1, tuned.margins.gain >= 6) == (True, True, True)
    assert tuned.has_link_encoders is (family != "openarm")
    assert tuned.delay == pytest.approx(delay, abs=0.001)
    trial = sweep.trial(case, tuned.robot, tuned.settings)
    assert not trial.cause
    assert trial.error < sweep.pd_error(case) / 3


@pytest.mark.parametrize("seed", [4])
def test_a_quick_part_of_the_sweep(seed):
    score = sweep.score(sweep.drawn(seed))
    assert (score.beats_pd, score.is_wild, score.trial.cause) == (True, False, "")


def test_friction_that_grows_with_the_load_is_told_from_the_rest():
    tuned, _ = sweep.named("ur", [1], like=False, rate=250.0, load_friction=0.08).tune()
    [joint] = tuned.joints.values()
    assert joint.friction == pytest.approx(7.3, rel=0.03)
    assert joint.load_friction == pytest.approx(0.08, abs=0.005)


def test_a_held_wrist_that_sticks_does_not_hunt():
    case = sweep.named("openarm", [4, 5], rate=250.0)
    tuned, _ = case.tune()
    assert tuned.settings["presliding"] == pytest.approx([5e-4, 5e-4], abs=3.8e-4)  # one step
    assert sweep.trial(case, tuned.robot, tuned.settings).hunting < 5e-4


def test_a_coarse_encoder_is_named_as_the_cause():
    case = sweep.named("openarm", [4], like=False, rate=250.0, count=8e-4, velocity_lag=0.003)
    assert "encoder's step of 0.8 mrad" in " ".join(case.tune()[0].doubts)


def test_an_arm_that_makes_up_for_its_friction_is_helped_to_break_away():
    case = sweep.named("ur", [3], like=False, adds_friction=0.8, adds_gravity=True)
    tuned, _ = case.tune()
    [(name, joint)] = tuned.joints.items()
    assert joint.friction == tuned.config[f"joint.{name}.friction"] == pytest.approx(2, rel=0.1)
    assert tuned.settings["breakaway_friction"] == pytest.approx([0.8 * 1.8], rel=0.2)
    errors = [
        sweep.trial(case, tuned.robot, tuned.settings | x, swing_only=True).error
        for x in ({}, {"breakaway_friction": 0})
    ]
    assert errors[0] < errors[1] / 3


@pytest.mark.parametrize(("kind", "most"), zip(sweep.MOTORS, [3e-3, 5e-3, 6e-3], strict=True))
def test_motors_that_close_the_loop_hold_the_arm_and_track(kind, most):
    case = sweep.with_motors(sweep.named("openarm", [1, 5], rate=250.0), kind)
    tuned, arm = case.tune()
    assert (arm.reach < 0.2, arm.speed < 1) == (True, True)
    if kind == "position":
        assert tuned.settings["motor_stiffness"] == pytest.approx([70, 10], rel=0.1)
    trial = sweep.trial(case, tuned.robot, tuned.settings)
    assert (trial.cause, trial.error < most, trial.hunting < 1e-3) == ("", True, True)


def test_a_known_mass_tells_weak_motors_from_heavy_links():
    flaws = {"torque_gain": 0.85, "mass_error": 0.2, "cable": 0.0}
    case = sweep.with_motors(sweep.named("openarm", [1, 3], rate=100.0, **flaws), "mit")
    arm = case.arm()
    tuned = lc.tune(case.robot(), arm, poses=3, known_mass=0.5, carry=arm.carry, **case.told)
    assert tuned.settings["torque_gain"] == pytest.approx([0.85, 0.85], rel=0.05)
    far = [1.4, 0.3]
    weight = lc.Model(tuned.robot).gravity(far)
    np.testing.assert_allclose(weight, 1.2 * lc.Model(case.robot()).gravity(far), rtol=0.06)


def test_a_servo_that_does_not_sag_is_given_no_stiffness():
    servo = builds.UR_SERVO | {"fixed_gains": ([12e3], [250.0])}
    case = sweep.named("ur", [1], rate=250.0, **servo)
    tuned = lc.tune(case.robot(), case.arm(), rate=250, profile="position")
    assert "motor_stiffness" not in tuned.settings
    friction = lc.Model(tuned.robot).mechanism.drives.coulomb_level(np.array([35.0]))  # its weight
    assert friction == pytest.approx([8.6], rel=0.15)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"poses": -1}, "poses is a number"),
        ({"poses": [[0.0, np.nan]]}, "poses is a number"),
        ({"known_mass": "1 kg"}, "mass in kg"),
        ({"poses": 2, "command_interface": "effort"}, "need motors that hold"),
        ({"poses": [[0.0, 9.0]]}, "not moved. Pose 1 .* too near a limit"),
    ],
)
def test_bad_poses_are_refused_before_the_arm_moves(options, words):
    robot = lc.load_robot("two_link", upper=[3, 3])
    arm = lc.Plant(lc.Model(robot), position=[-0.9, 0.7], command_interface="mit")
    with pytest.raises(lc.LagrangeError, match=words):
        lc.tune(robot, arm, rate=100, **{"command_interface": "mit"} | options)
    assert arm.position == pytest.approx([-0.9, 0.7], abs=1e-3)


@pytest.mark.parametrize(
    ("name", "joints", "position", "rate"),
    [
        ("scara", ["joint1"], [0.46], 500),
        ("panda", ["panda_joint1", "panda_joint3"], [0.58, 0.58], 500),
        ("ur5", ["shoulder_pan_joint", "shoulder_lift_joint"], [0.0, -1.2], 250),
    ],
)
def test_a_light_rotor_that_rattles_against_a_heavy_link_is_tuned(name, joints, position, rate):
    locked = {"panda_joint2": 0.35, "panda_joint4": -1.27} if name == "panda" else {}
    robot = lc.load_robot(name, joints=joints, locked=locked)
    arm = lc.Plant(lc.Model(robot), drive_kind="can", position=position)
    tuned = lc.tune(robot, arm, rate=rate)
    friction = [joint.friction for joint in tuned.joints.values()]
    assert friction == pytest.approx(0.01 * robot.values("effort"), rel=0.4)
    controller = lc.Controller(lc.Model(tuned.robot), **tuned.settings)
    goal = controller.move_to(np.add(position, 0.5))
    lc.simulate(arm, controller, duration=3)
    assert goal.outcome is lc.Outcome.SUCCEEDED

"""lc.tune on arms of which it is told nothing but the description."""

import warnings

import numpy as np
import pytest
from scipy.linalg import block_diag, eigvalsh
from support.geared_arm import Build, GearedArm, swing
from support.tuned_arm import Watched, geared_plant, is_stable

import lagrange_control as lc
from lagrange_control.settings.config import read_config
from lagrange_control.settings.control import ControlSettings
from lagrange_control.settings.robot import RobotSettings

RIGID = {"gear_frequency": 0}


def column(tuned, name):
    return np.array([getattr(joint, name) for joint in tuned.joints.values()])


def test_it_finds_the_drives_gently(run):
    tuned, arm = run
    true = arm.arm.model.robot
    for name, share in (("armature", 0.03), ("friction", 0.03), ("damping", 0.1)):
        np.testing.assert_allclose(tuned.robot.values(name), true.values(name), rtol=share)
    assert tuned.delay == pytest.approx(0.006, abs=3e-4)
    np.testing.assert_allclose(column(tuned, "velocity_noise"), 1e-3, rtol=0.5)
    assert (arm.reach < 0.2, arm.speed < 1, tuned.duration < 25) == (True, True, True)
    assert not tuned.doubts


def test_the_resonance_is_a_peak_of_the_plot_and_a_mode_of_the_arm(run, robot):
    """The gears ring at 14 and 23 Hz while the other link is locked. Here only its motor is."""
    tuned, rotors = run[0], np.array([0.8, 0.3])
    links = lc.Model(robot).mass_matrix(tuned.pose) + np.diag(0.1 * rotors)
    gears = (2 * np.pi * np.array([14, 23])) ** 2 / (1 / links.diagonal() + 1 / (0.9 * rotors))
    for j, (name, joint) in enumerate(tuned.joints.items()):
        twists = np.column_stack([np.eye(2), -np.eye(2)[j]])
        squares = eigvalsh(twists.T * gears @ twists, block_diag(links, 0.9 * rotors[j]))
        assert abs(np.sqrt(abs(squares)) / (2 * np.pi) / joint.resonance - 1).min() < 0.07
        curves = tuned.curves[name]
        at = abs(curves.fitted_at - joint.resonance).argmin()
        assert abs(curves.fitted_mobility[at - 9 : at + 10]).argmax() in range(7, 12)


def test_the_arm_rings_where_the_margin_says(run, robot):
    tuned, _ = run
    assert tuned.margins.gain >= 6
    assert tuned.margins.phase >= 40
    assert min(column(tuned, "gain_margin")) >= 6
    for decibels, stable in ((-2, True), (2, False)):
        gain = 10 ** ((tuned.margins_at_pose.gain + decibels) / 20)
        louder = {"law": "support.tuned_arm:Amplified", "law_parameters": [f"gain={gain}"]}
        settings = tuned.settings | louder | {"max_oscillation": 0}
        assert is_stable(geared_plant(robot), lc.Model(tuned.robot), settings) is stable


def test_a_payload_does_not_undo_it(run, robot):
    tuned, _ = run
    load = {"payload_mass": 3.0}
    model = lc.Model(tuned.robot)
    assert is_stable(geared_plant(robot, **load), model, tuned.settings | load)
    bare, loaded = (lc.Controller(model, **tuned.settings, **x).gains[1] for x in ({}, load))
    np.testing.assert_allclose(
        bare, 2 * column(tuned, "damping_ratio") * column(tuned, "natural_frequency"), rtol=2e-3
    )
    assert (loaded < 0.7 * bare).all()


def test_the_config_gives_the_same_controller_over_any_urdf(run, robot, tmp_path):
    tuned, _ = run
    tuned.save(tmp_path / "arm.yaml")
    values = read_config(tmp_path / "arm.yaml", "lagrange_controller")
    identified = robot.with_values(armature=[9, 9], friction=[9, 9], load_friction=[0.2, 0.2])
    (tmp_path / "identified.urdf").write_text(lc.to_urdf(identified))
    loaded = lc.load_robot(tmp_path / "identified.urdf", **RobotSettings.pick(values))
    for name in ("armature", "friction", "damping", "load_friction"):
        np.testing.assert_array_equal(loaded.values(name), tuned.robot.values(name))
    ours = lc.Controller(lc.Model(tuned.robot), **tuned.settings)
    theirs = lc.Controller(lc.Model(loaded), **ControlSettings.pick(values))
    np.testing.assert_allclose(theirs.gains, ours.gains)


@pytest.mark.parametrize("knows_rotors", [True, False])
def test_a_later_identify_does_not_undo_it(run, robot, tmp_path, knows_rotors):
    """The arm has got heavier links. Without the config, `identify` puts some rotor into a link."""
    tuned, _ = run
    tuned.save(tmp_path / "arm.yaml")
    values = read_config(tmp_path / "arm.yaml", "lagrange_controller")
    settings, heavier = ControlSettings.pick(values), {"mass_scale": 2.0}
    times, rest = np.linspace(0, 8, 9), np.zeros((9, 2))
    points = [-0.9, 0.7] + 0.6 * np.sin(np.outer(times, [2.0, 1.3]))
    plant = geared_plant(robot, **heavier)
    carrying = lc.Controller(lc.Model(plant.model.robot), **settings)
    carrying.follow(lc.Trajectory(times, points, rest, rest))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", lc.LagrangeWarning)
        result = lc.identify(
            tuned.robot if knows_rotors else robot, lc.simulate(plant, carrying, 8)
        )
    result.save(tmp_path / "identified.urdf")

    model = lc.Model(lc.load_robot(tmp_path / "identified.urdf", **RobotSettings.pick(values)))
    assert model.gravity([0, 0])[0] == pytest.approx(plant.model.gravity([0, 0])[0], rel=0.1)
    # It keeps its gain margin within 2 dB, which it would not without `tuned_inertia`.
    louder = {"law": "support.tuned_arm:Amplified", "max_oscillation": 0}
    louder["law_parameters"] = [f"gain={10 ** ((tuned.margins_at_pose.gain - 2) / 20)}"]
    assert is_stable(geared_plant(robot, **heavier), model, tuned.settings | louder)
    unscaled = tuned.settings | louder | {"tuned_inertia": None}
    assert not is_stable(geared_plant(robot, **heavier), model, unscaled)


def test_ctrl_c_during_the_fit_keeps_what_was_measured(monkeypatch):
    def interrupt(*_):
        monkeypatch.undo()
        raise KeyboardInterrupt

    monkeypatch.setattr("lagrange_control.autotune.measurements.fit_drives", interrupt)
    robot = lc.load_robot("pendulum")
    with pytest.raises(lc.TuningStopped, match="interrupted") as stop:
        lc.tune(robot, lc.Plant(lc.Model(robot), hidden_armature=0.3), rate=100)
    assert stop.value.was_interrupted
    assert stop.value.measured.robot.values("armature") == pytest.approx(0.3, rel=0.03)


def test_a_mujoco_arm_tracks_after_it():
    build = Build("ur5", rotor=0.01, friction=0.03, ringing=20, delay=0.008, rate=250)
    arm = Watched(GearedArm(None, build))
    tuned = lc.tune(arm.arm.shipped.robot, arm, rate=250, profile="ros2_control")
    assert (arm.reach < 0.2, arm.speed < 1, arm.arm.time < 90) == (True, True, True)
    result = swing(arm.arm, lc.Controller(lc.Model(tuned.robot), **tuned.settings), settling=0.6)
    assert result.finished
    assert result.error < 1.5e-3


def test_a_wrong_scale_is_named_with_its_cure(robot):
    arm = geared_plant(robot, command_scale=[1, 1.5], **RIGID)
    tuned = lc.tune(robot, arm, rate=100)
    np.testing.assert_allclose(column(tuned, "command_gain"), [1, 1 / 1.5], rtol=0.05)
    assert np.isnan(column(tuned, "resonance")).all()
    [doubt] = tuned.doubts
    assert f"{robot.joint_names[1]} holds its weight with 1.5 times" in doubt


@pytest.mark.parametrize("gravity", [(0, 0, 0), (0, 0, -9.81)])
def test_a_backwards_joint_is_named(gravity):
    robot = lc.load_robot("two_link", gravity=gravity)
    arm, cure = geared_plant(robot, command_scale=[1, -1], **RIGID), "sign of its command_scale"
    with pytest.raises(lc.TuningStopped, match=f"{robot.joint_names[1]}.*{cure}") as stop:
        lc.tune(robot, arm, rate=200)
    assert "lagrange tune" not in str(stop.value)


def test_a_wrong_sign_is_found_in_the_holding_effort_before_anything_is_sent(robot):
    arm = Watched(plant := geared_plant(robot, **RIGID))
    arm.step = lambda *_: pytest.fail("A command was sent.")
    with pytest.raises(lc.TuningStopped, match=f"holds {robot.joint_names[0]} is opposite"):
        lc.tune(robot.with_values(effort=[50, 50]), arm, rate=100, command_scale=[-1, 1])
    assert plant.time == 0


def test_a_weak_motor_is_made_up_for(robot):
    weak = {"torque_gain": [0.9, 1.0], "arm_adds_gravity": True}
    robot = robot.with_values(effort=[60, 10])
    tuned = lc.tune(robot, geared_plant(robot, **weak, **RIGID), rate=100, arm_adds_gravity=True)
    np.testing.assert_allclose(tuned.settings["torque_gain"], [0.9, 1.0], atol=0.01)
    np.testing.assert_allclose(tuned.robot.values("friction"), [2.0, 0.7], rtol=0.03)
    assert not tuned.doubts


def test_a_low_rate_is_warned_of(robot):
    tuned = lc.tune(robot, geared_plant(robot), rate=40)
    assert any("Aliasing" in doubt for doubt in tuned.doubts)


def test_a_stuck_joint_is_named_and_the_others_are_kept(robot):
    arm = geared_plant(robot, hidden_friction=[1e3, 0.7], **RIGID)
    with pytest.raises(lc.TuningStopped, match=f"{robot.joint_names[0]} did not move") as stop:
        lc.tune(robot, arm, rate=100)
    measured = stop.value.measured
    assert (list(measured.joints), measured.margins) == ([robot.joint_names[1]], None)
    assert measured.robot.values("armature")[1] == pytest.approx(0.3, rel=0.05)


def test_ctrl_c_brakes_the_arm_and_keeps_what_was_measured(robot):
    arm = Watched(plant := geared_plant(robot, **RIGID))

    def measure():
        if plant.time > 15 and abs(plant.velocity[0]) > 0.15:
            del plant.measure
            raise KeyboardInterrupt
        return lc.Plant.measure(plant)

    plant.measure, arm.measure = measure, lambda: plant.measure()
    with pytest.raises(lc.TuningStopped, match="interrupted") as stop:
        lc.tune(robot, arm, rate=100)
    assert abs(plant.velocity).max() < 0.01
    assert list(stop.value.measured.joints) == [robot.joint_names[1]]


def test_a_joint_near_its_limit_is_named_before_anything_moves():
    robot = lc.load_robot("two_link", upper=[3, 0.74])
    arm = Watched(geared_plant(robot, **RIGID))
    cure = rf"{robot.joint_names[1]} is 0.04 rad from its upper limit.*Move it by -0.1\d rad"
    with pytest.raises(lc.TuningStopped, match=cure):
        lc.tune(robot, arm, rate=100)
    assert arm.reach < 1e-3


@pytest.mark.filterwarnings("ignore:No collision mesh")
def test_it_keeps_clear_of_the_floor(robot):
    def floor_at(angle):
        """The floor that the arm touches when its first joint is at this angle."""
        low = lc.load_robot("two_link", floor=-5)
        gaps = lc.collisions(low, [angle, 0.7], margin=10)
        return min(gap.distance for gap in gaps if gap.second == "floor") - 5

    near = lc.load_robot("two_link", floor=floor_at(-0.97))
    with pytest.raises(lc.TuningStopped, match="nears floor"):
        lc.tune(near, geared_plant(robot, **RIGID), rate=100)


def test_states_that_repeat_a_stamp_do_no_harm():
    robot = lc.load_robot("pendulum")
    plant, stamps = lc.Plant(lc.Model(robot), hidden_armature=0.3, velocity_noise=1e-3), [0.0]
    arm = Watched(plant)

    def measure():
        state = plant.measure()
        stamps.append(stamps[-1] if len(stamps) % 300 == 0 else state.time)
        return state._replace(time=stamps[-1])

    arm.measure = measure
    assert lc.tune(robot, arm, rate=100).robot.values("armature") == pytest.approx(0.3, rel=0.2)


def test_bad_arguments_are_refused(robot):
    with pytest.raises(lc.InputError, match="A Robot is needed"):
        lc.tune(lc.Model(robot), geared_plant(robot))
    with pytest.raises(lc.InputError, match="measure"):
        lc.tune(robot, robot)
    with pytest.raises(lc.SettingError, match="rate"):
        lc.tune(robot, geared_plant(robot), rate=0)


def test_a_joint_that_is_lighter_than_its_links_is_named():
    """Without gravity, nothing else shows that the drive gives more torque than is asked."""
    robot = lc.load_robot("pendulum", gravity=(0, 0, 0))

    def tune(gain):
        arm = lc.Plant(lc.Model(robot), hidden_friction=0.1, delay=0.01, command_scale=1 / gain)
        return lc.tune(robot, arm, rate=100)

    [doubt] = tune(4 / 3).doubts
    assert "25% lighter" in doubt
    with pytest.raises(lc.TuningStopped, match=r"joint1 .* 50% lighter"):
        tune(2)


def test_a_payload_does_not_raise_the_damping_that_min_stiffness_gives():
    model = lc.Model(lc.load_robot("pendulum"))  # of 1 kg·m²
    tuned = {"natural_frequency": 20, "tuned_inertia": 1.0, "min_stiffness": 2000}
    tuned["max_default_frequency"] = 5
    for mass in (0.0, 1.0, 20.0):
        controller = lc.Controller(model, **tuned, payload_mass=mass, payload_center=[0.5, 0, 0])
        law = controller._loop.config.tuning
        for tuning in (law, law.for_holding()):
            assert tuning.kd * tuning.heaviest_inertia <= 1.001 * 2 * 2000 / 20


def test_a_feedback_limit_below_the_friction_is_named():
    robot = lc.load_robot("pendulum")
    arm = lc.Plant(lc.Model(robot), hidden_friction=4)
    with pytest.raises(lc.TuningStopped, match="raise any feedback_limit"):
        lc.tune(robot, arm, rate=100, feedback_limit=3)


def test_the_ringing_of_gears_after_a_sudden_start_is_no_fault(test_data):
    """These are the gains that `tune` gives that arm. Its ringing dies out within a second."""
    build = Build("fr3_hand", rotor=0.01, friction=0.03, ringing=20, delay=0.008, rate=250)
    arm = GearedArm(test_data, build, [0.96, -1.15, 1.73, -1.68, -1.19, 1.51, -2.76])
    settings = {"profile": "ros2_control", "rate": 250, "loop_delay": 0.008, "roll_off": 0.02}
    settings |= {"natural_frequency": [3.6, 3, 6.3, 3.7, 8.5, 5.1, 9], "tuned_inertia": 99.0}
    settings |= {"damping_ratio": [0.45, 0.45, 0.6, 0.9, 0.9, 0.9, 0.9], "feedforward_lead": 0.01}
    assert is_stable(arm, arm.model, settings)


@pytest.mark.parametrize(("gain", "stable"), [(1, True), (3, False)])
def test_frictionless_gears_may_ring_for_longer_if_it_dies_away(test_data, gain, stable):
    """With the gains that `tune` gives that arm, and with three times that ω."""
    build = Build("ur5e_ros2", rotor=0.0055, friction=0.0, ringing=23, delay=0.01, rate=1000)
    arm = GearedArm(test_data, build, [1.476, -0.7055, -0.1378, -1.4769, -1.8157, -2.0669])
    settings = {"profile": "ros2_control", "rate": 1000, "loop_delay": 0.01, "roll_off": 0.07}
    settings |= {"natural_frequency": gain * np.array([3.084, *5 * [4.321]]), "tuned_inertia": 99.0}
    settings |= {"damping_ratio": [0.6, *5 * [0.9]], "feedforward_lead": 0.0104}
    assert is_stable(arm, arm.model, settings) is stable

import dataclasses
from pathlib import Path

import numpy as np
import pinocchio as pin
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from support.arms import robot_of

import lagrange_control as lc
from lagrange_control.settings.catalog import AllSettings
from lagrange_control.settings.config import read_config
from lagrange_control.settings.profiles import (
    EFFORT_NEEDS_SCALE,
    PROFILES,
    REQUIRED,
    group_under_profile,
)

ROOT = Path(__file__).parents[2]
BY_POSITION = ["position", "kinova", "doosan"]
DRIVERS = [name for name in PROFILES if name not in ("simulation", *BY_POSITION)]
UR_POSE = [0.3, -1.1, 1.2, -1.0, 0.8, 0.2]
PANDA_POSE = [0.2, -0.4, 0.1, -2.0, 0.3, 1.8, 0.6]
OPENARM = {"damping": [2.75, 2.5, 2.0, 2.0, 0.7, 0.6, 0.5]}  # the driver's kd1 to kd7

# Robot, its options, start, rate in Hz, payload in kg, settings.
ARMS = {
    "ros2_control": ("ur5", {"armature": 0.1}, UR_POSE, 100, 2.0, {}),
    "ur": ("ur5", {}, UR_POSE, 500, 2.0, {}),
    "franka": ("panda", {}, PANDA_POSE, 1000, 1.5, {}),
    "kuka": ("panda", {"armature": 0.1}, PANDA_POSE, 250, 1.5, {}),
    "flexiv": ("panda", {"armature": 0.1}, PANDA_POSE, 1000, 1.5, {}),
    "trossen": ("ur5", {"armature": 0.1}, UR_POSE, 100, 0.5, {}),
    "openarm": ("light_arm", OPENARM, [0.4, 0.5, 0.0, 1.0, 0.0, 0.0, 0.2], 100, 1.0, {}),
    "dynamixel": (
        "servo_arm",
        {"joints": ["joint1", "joint2", "joint3", "joint4"], "effort": 3.0},
        [0.0, -0.3, 0.9, 0.3],
        200,
        0.2,
        {"command_scale": 200.0},
    ),
    "gazebo": ("ur5", {}, UR_POSE, 1000, 2.0, {}),
    "mujoco": ("panda", {}, PANDA_POSE, 500, 1.5, {}),
    "isaac": ("panda", {}, PANDA_POSE, 60, 1.5, {}),
}
CENTER = (0.0, 0.02, 0.05)
TOLD = ["no payload", "ours", "both"]


def payload(mass, told):
    """The settings for a payload that nobody has, that we know of, or that the arm knows too."""
    ours = {"payload_mass": mass, "payload_center": CENTER}
    arms = {"arm_payload_mass": mass, "arm_payload_center": CENTER}
    return {"no payload": {}, "ours": ours, "both": {**ours, **arms}}[told]


def tuned(rate):
    """Gains for an arm that is known to be rigid, which the defaults do not assume."""
    return {"natural_frequency": min(0.2 * rate, 30 if rate < 1000 else 20)}


def errors_of_a_move(controller, plant, start):
    """The worst error over 0.25 rad in 1 s, and the error half a second later."""
    rest, goal = np.zeros((2, len(start))), np.add(start, 0.25)
    controller.engage()
    lc.simulate(plant, controller, 0.25)
    controller.follow(lc.Trajectory([0.0, 1.0], [start, goal], rest, rest))
    log = lc.simulate(plant, controller, 1.5)
    assert controller.mode == "engaged"
    return abs(log.position - log.reference_position).max(), abs(plant.position - goal).max()


def test_every_driver_is_imitated():
    assert set(ARMS) == set(DRIVERS)


@pytest.mark.parametrize("told", TOLD)
@pytest.mark.parametrize("profile", DRIVERS)
def test_a_profile_tracks_a_plant_that_imitates_it_one_cycle_late(profile, told):
    robot, options, start, rate, mass, settings = ARMS[profile]
    model = lc.Model(robot_of(robot, **options))
    settings = {"profile": profile, **settings, **payload(mass, told)}
    controller = lc.Controller(model, rate=rate, **settings, **tuned(rate))
    plant = lc.Plant(model, position=start, delay=1 / rate, **settings)
    worst, final = errors_of_a_move(controller, plant, start)
    assert worst < 0.01
    assert final < (0.005 if profile == "openarm" else 0.002)  # its motors' damping slows settling


@pytest.mark.parametrize(
    ("profile", "rotors"),
    [
        ("ur", 0.01),  # a third of what the profile assumes
        ("ur", 0.1),
        ("franka", 0.023),
        ("franka", [0.195] * 4 + [0.074] * 3),  # FR3
        ("franka", [0.61] * 2 + [0.46] * 2 + [0.21] * 3),  # Panda
    ],
)
def test_the_assumed_rotor_inertia_suits_lighter_and_heavier_arms(profile, rotors):
    robot, _, start, rate, _, _ = ARMS[profile]
    model = lc.Model(lc.load_robot(robot))
    flaws = {"default_armature": 0.0, "hidden_armature": rotors, "delay": 0.004}
    plant = lc.Plant(model, position=start, profile=profile, **flaws)
    controller = lc.Controller(model, profile=profile, rate=rate, **tuned(rate))
    worst, final = errors_of_a_move(controller, plant, start)
    assert worst < 0.02
    assert final < 0.01
    assert abs(plant.velocity).max() < 0.05


@pytest.mark.parametrize("told", TOLD)
@pytest.mark.parametrize("profile", DRIVERS)
def test_the_command_lacks_exactly_the_gravity_that_the_arm_adds(profile, told):
    reference = pin.buildModelFromUrdf(str(ROOT / "urdf" / "ur5.urdf"))
    q = np.array(UR_POSE)
    bare = pin.computeGeneralizedGravity(reference, reference.createData(), q).copy()
    frame = reference.frames[reference.getFrameId("wrist_3_link")]
    if told != "no payload":
        mass = pin.Inertia(2.0, np.array(CENTER), np.zeros((3, 3)))
        reference.appendBodyToJoint(frame.parentJoint, mass, frame.placement)
    expected = pin.computeGeneralizedGravity(reference, reference.createData(), q).copy()
    if profile in ("ur", "franka", "kuka", "flexiv", "trossen"):
        expected -= expected if told == "both" else bare

    scale = {"command_scale": 200.0} if profile == "dynamixel" else {}
    settings = {"tool_link": "wrist_3_link", **scale, **payload(2.0, told)}
    controller = lc.Controller(lc.Model(lc.load_robot("ur5")), profile=profile, **settings)
    command = controller.step(0.0, q, np.zeros(6))
    np.testing.assert_allclose(command / scale.get("command_scale", 1), expected, atol=1e-9)


@pytest.mark.parametrize("speed", [0.3, 1.0])
def test_a_franka_recovers_from_a_blow_with_steps_below_one_newton_metre(speed):
    model = lc.Model(lc.load_robot("panda"))

    def largest_step(**settings):
        controller = lc.Controller(model, profile="franka", rate=1000, **tuned(1000), **settings)
        plant = lc.Plant(model, position=PANDA_POSE, profile="franka")
        controller.engage()
        before = lc.simulate(plant, controller, 0.25).command
        plant.place(plant.position, np.full(7, speed))
        after = lc.simulate(plant, controller, 1.0).command
        assert controller.mode == "engaged"
        assert abs(plant.position - PANDA_POSE).max() < 0.01
        return abs(np.diff(np.vstack([before, after]), axis=0)).max()

    assert largest_step() < 0.999
    assert largest_step(torque_rate_limit=1e9) > 5


@pytest.mark.parametrize(
    "values",
    [
        {},
        {"command_scale": None},
        {"command_scale": []},
        {"command_scale": {"joint1": 200}},
        {"joint.joint1.command_scale": 200},
        {"effort_scale": 0.005},
    ],
)
def test_dynamixel_never_guesses_the_scale_of_any_joint(values):
    with pytest.raises(lc.SettingError, match="dynamixel needs command_scale"):
        group_under_profile(AllSettings, {"profile": "dynamixel", **values})


@pytest.mark.parametrize("profile", ["kinova", "doosan"])
def test_a_driver_that_ignores_effort_is_refused_with_the_reason(profile):
    with pytest.raises(lc.SettingError, match="accepts effort commands and ignores them"):
        lc.Controller(lc.Model(lc.load_robot("ur5")), profile=profile, command_interface="mit")


@given(st.floats(0.5, 500), st.floats(0.5, 500))
def test_a_given_scale_is_taken_with_its_exceptions(most, one):
    values = {"profile": "dynamixel", "joint.b.command_scale": one, "command_scale": most}
    scale = group_under_profile(AllSettings, values).command_scale
    assert scale.resolve(["a", "b"]).tolist() == [most, one]


@pytest.mark.parametrize("empty", [None, []])
def test_an_empty_value_keeps_the_profiles_default(empty):
    settings = group_under_profile(AllSettings, {"profile": "franka", "torque_rate_limit": empty})
    assert settings.torque_rate_limit.values == (900,)


@pytest.mark.parametrize("profile", PROFILES)
def test_a_profile_holds_valid_settings_that_fit_any_joints_namespace_and_rate(profile):
    defaults = PROFILES[profile]
    AllSettings().updated(defaults)
    assert "rate" not in defaults
    assert all(isinstance(value, str | float | bool) for value in defaults.values())
    assert not any(str(value).startswith("/") for value in defaults.values())


def test_no_profile_guesses_a_scale_that_depends_on_the_motor():
    for profile, names in REQUIRED.items():
        assert not set(names) & set(PROFILES[profile])
    assert not any("effort_scale" in PROFILES[profile] for profile in EFFORT_NEEDS_SCALE)


def load(*parts):
    return yaml.safe_load(ROOT.joinpath("config", *parts).read_text(encoding="utf-8"))


def forward_controller(profile, interface="effort", **settings):
    topics = group_under_profile(AllSettings, {"profile": profile, "command_scale": 1, **settings})
    name = topics.command_topics[interface].removesuffix("/commands")
    return load("drivers", f"{profile}.yaml")[f"/**/{name}"]["ros__parameters"]


def test_each_driver_has_a_file_and_a_row_in_the_manual():
    assert {path.stem for path in (ROOT / "config" / "drivers").iterdir()} == {
        *DRIVERS,
        *BY_POSITION,
    }
    manual = (ROOT / "docs" / "drivers.md").read_text(encoding="utf-8")
    assert all(f"\n| `{profile}` |" in manual for profile in DRIVERS + BY_POSITION)


@pytest.mark.parametrize("profile", [name for name in DRIVERS if name != "isaac"])
def test_the_drivers_file_makes_the_controller_that_the_profile_commands(profile):
    controller = forward_controller(profile)
    assert controller["type"] == "forward_command_controller/ForwardCommandController"
    assert controller["interface_name"] == ("external_effort" if profile == "trossen" else "effort")
    assert len(set(controller["joints"])) == len(controller["joints"]) > 0


@pytest.mark.parametrize(
    ("profile", "interface", "settings"),
    [(profile, "position", {}) for profile in BY_POSITION]
    + [("openarm", x, {"command_interface": "mit"}) for x in ("position", "velocity")],
)
def test_it_also_makes_the_controllers_for_other_interfaces(profile, interface, settings):
    assert forward_controller(profile, interface, **settings)["interface_name"] == interface


def test_isaacs_file_configures_our_node_for_named_commands():
    values = read_config(ROOT / "config" / "drivers" / "isaac.yaml", "lagrange_controller")
    settings = group_under_profile(AllSettings, values)
    assert (settings.command_topic, settings.command_type) == ("joint_command", "JointState")


@pytest.mark.parametrize("file", ["ur", "ur_humble", "franka"])
def test_moveit_sends_the_arms_joints_to_our_action(file):
    content, profile = load("moveit", f"{file}_controllers.yaml"), file.removesuffix("_humble")
    manager = content.get("moveit_simple_controller_manager", content)
    actions = {
        f"{name}/{manager[name]['action_ns']}": manager[name]
        for name in manager["controller_names"]
    }
    arm = actions.pop("lagrange_controller/follow_joint_trajectory")
    assert (arm["type"], arm["default"]) == ("FollowJointTrajectory", True)
    assert arm["joints"] == forward_controller(profile)["joints"]
    grippers = {"franka_gripper/gripper_action": "GripperCommand"} if profile == "franka" else {}
    assert {name: action["type"] for name, action in actions.items()} == grippers


@pytest.mark.parametrize(
    ("profile", "file"), [("ur", "ur5e_ros2.urdf"), ("franka", "fr3_hand.urdf")]
)
def test_the_drivers_joints_are_those_of_the_makers_description(profile, file, test_data):
    joints = forward_controller(profile)["joints"]
    assert list(lc.load_robot(test_data / "robots" / file).joint_names[: len(joints)]) == joints


def test_a_real_arm_needs_a_speed_that_stops_it():
    robot = lc.load_robot("pendulum")
    joints = tuple(dataclasses.replace(joint, velocity=np.inf) for joint in robot.joints)
    model = lc.Model(dataclasses.replace(robot, joints=joints))
    with pytest.raises(lc.SettingError, match="no velocity limit for joint1"):
        lc.Controller(model, profile="ros2_control")
    assert lc.Controller(model, profile="ros2_control", max_speed=2.0).mode == "standby"

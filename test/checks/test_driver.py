import pytest

import lagrange_control as lc
from lagrange_control.checks.hardware import (
    Forward,
    Survey,
    check_driver,
    motor_gains,
    refuse_wrong_hardware,
)
from lagrange_control.settings.catalog import all_settings

ROBOT = lc.load_robot("two_link", effort=10.0)
NAMES = ROBOT.joint_names
UR = "ur_robot_driver/URPositionHardwareInterface"
OFF = '<limits enable="false"/>'


def description(plugin, *, interface="effort", urdf="", joint="", command="", hardware=""):
    """Two joints of 10 N·m and 2 rad/s, and a gripper that ignores effort."""
    limit = '<limit effort="10" velocity="2"/>'
    own = joint + "".join(
        f'<command_interface name="{x}">{command}</command_interface>' for x in interface.split()
    )
    return (
        '<?xml version="1.0" encoding="utf-8"?><robot name="arm">'
        + "".join(f'<joint name="{name}">{limit}{urdf}</joint>' for name in NAMES)
        + f"<ros2_control><hardware><plugin>\n {plugin} </plugin>{hardware}</hardware>"
        + "".join(f'<joint name="{name}">{own}</joint>' for name in NAMES)
        + "</ros2_control><ros2_control><hardware><plugin>kortex_driver/Gripper</plugin>"
        + '</hardware><joint name="finger"/></ros2_control></robot>'
    )


def findings(text="", *, limits=False, interface="", joints=NAMES, **settings):
    settings = all_settings({"profile": "ros2_control", **settings})
    forwards = {x: Forward(interface or x, joints) for x in settings.command_topics if joints}
    return check_driver(Survey(text, limits, forwards), ROBOT, settings)


def kinds(*arguments, **options):
    return {(found.severity, found.code) for found in findings(*arguments, **options)}


@pytest.mark.parametrize(
    ("plugin", "profile"),
    [
        ("my_arm/System", "ros2_control"),
        ("franka_hardware/FrankaHardwareInterface", "franka"),
        ("kuka_eac::KukaEACHardwareInterface", "kuka"),
        ("flexiv_hardware/FlexivHardwareInterface", "flexiv"),
    ],
)
def test_a_driver_under_its_own_profile_has_no_findings(plugin, profile):
    assert findings(description(plugin), profile=profile, limits=True) == []


@pytest.mark.parametrize(
    ("plugin", "profile", "expected"),
    [
        ("kortex_driver/KortexMultiInterfaceHardware", "ros2_control", ("error", "live-ignored")),
        ("dsr_hardware2/DRHWInterface", "ros2_control", ("error", "live-ignored")),
        ("kuka_sunrise_fri_driver::KukaFRI", "ros2_control", ("error", "live-gravity")),
        ("dynamixel_hardware_interface/DynamixelHardware", "franka", ("error", "live-gravity")),
        ("gz_ros2_control/GazeboSimSystem", "franka", ("warning", "live-profile")),
        (UR, "simulation", ("warning", "live-profile")),
        (UR, "franka", ("warning", "live-profile")),
    ],
)
def test_the_hardware_plugin_shows_a_wrong_profile(plugin, profile, expected):
    assert kinds(description(plugin), profile=profile) == {expected}


@pytest.mark.parametrize(
    ("kp", "codes"), [("70", ["live-gains"]), ("", ["live-gains"]), ("0.0", [])]
)
def test_openarms_position_gains_must_be_zero_under_effort_commands(kp, codes):
    gains = f'<param name="kp1">0</param><param name="kp2">{kp}</param>'
    text = description("openarm_hardware/OpenArmHW", hardware=gains)
    assert [found.code for found in findings(text, profile="openarm")] == codes


MIT = {"command_interface": "mit", "profile": "openarm"}


def openarm(**gains):
    gains = {"kp1": 70, "kp2": 10, "kd1": 2.75, "kd2": 0.5, **gains}
    hardware = "".join(f'<param name="{name}">{x}</param>' for name, x in gains.items())
    interfaces = "position velocity effort"
    return description("openarm_hardware/OpenArmHW", interface=interfaces, hardware=hardware)


def test_under_mit_openarms_gains_are_read_by_joint_name():
    gains = motor_gains(openarm(), NAMES[::-1], all_settings(MIT))
    assert gains == {"motor_stiffness": [10, 70], "motor_damping": [0.5, 2.75]}
    assert findings(openarm(), **MIT, **motor_gains(openarm(), NAMES, all_settings(MIT))) == []
    assert motor_gains(openarm(), NAMES, all_settings({"profile": "openarm"})) == {}


@pytest.mark.parametrize(
    ("gains", "given", "words"),
    [
        ({"kp2": 0}, {}, "kp is zero"),
        ({"kp2": ""}, {}, "kp was not in robot_description"),
        ({}, {"motor_stiffness": [70, 20]}, "kp is 10, but motor_stiffness is 20"),
    ],
)
def test_under_mit_gains_that_are_zero_unknown_or_contradicted_are_refused(gains, given, words):
    with pytest.raises(lc.SettingError, match=words):
        refuse_wrong_hardware(openarm(**gains), NAMES, all_settings(MIT | given))


def test_mit_needs_interfaces_for_the_gains_unless_they_are_fixed():
    three, mit = "position velocity effort", {"command_interface": "mit"}
    assert kinds(description("my/Arm", interface=three), **mit) == {("error", "live-interface")}
    assert findings(description("my/Arm", interface=three), motor_stiffness=50, **mit) == []
    assert findings(description("my/Arm", interface=f"{three} kp kd"), **mit) == []


@pytest.mark.parametrize("plugin", [UR, "kortex_driver/Kortex", "dsr_hardware2/DRHWInterface"])
def test_any_driver_takes_positions(plugin):
    assert findings(description(plugin, interface="position"), profile="position") == []
    assert kinds(profile="position", interface="effort") == {("error", "live-interface")}


def test_a_makers_own_description_is_recognised(test_data):
    path = test_data / "robots" / "kinova_gen3_2f85.urdf"
    robot = lc.load_robot(path, joints=[f"gen3_joint_{i}" for i in range(1, 8)])
    found = check_driver(Survey(path.read_text()), robot, all_settings({}))
    assert [finding.code for finding in found] == ["live-ignored"]


def test_each_joint_needs_the_interface_that_takes_torques():
    assert kinds(description("my/System", interface="position")) == {("error", "live-interface")}
    trossen = description("trossen_arm_hardware/Arm", interface="external_effort")
    assert findings(trossen, profile="trossen", interface="external_effort") == []


@pytest.mark.parametrize(
    ("k_velocity", "scale", "severity", "passed"),
    [(0, 1, "error", "±0,"), (4, 1, "warning", "±8,"), (40, -200, "error", "±10,")],
)
def test_the_managers_limits_are_found_unless_they_are_off(k_velocity, scale, severity, passed):
    def limited(limits=True, **parts):
        urdf = f'<safety_controller k_velocity="{k_velocity}"/>'
        text = description("my/System", urdf=urdf, **parts)
        return findings(text, limits=limits, command_scale=scale)

    assert [(x.severity, x.place) for x in limited()] == [(severity, name) for name in NAMES]
    assert passed in limited()[0].problem
    assert limited(limits=False) == limited(joint=OFF) == limited(command=OFF) == []


def test_the_forward_controller_must_take_efforts_for_our_joints():
    assert kinds(interface="position") == {("error", "live-interface")}
    assert kinds(joints=()) == kinds(joints=NAMES[:1]) == {("warning", "live-forward")}
    assert findings(joints=NAMES[::-1]) == findings(joints=(), profile="isaac") == []


def test_a_handback_that_cannot_hold_the_arm_is_reported():
    assert kinds(profile="gazebo", handback_controller="arm") == {("warning", "live-handback")}
    assert findings(profile="franka", handback_controller="arm") == []


@pytest.mark.parametrize(
    ("currents", "scale", "severities"),
    [("true", None, ["warning"]), ("true", 11.0, []), ("False", 11.0, ["error"])],
)
def test_a_urs_effort_scale_must_suit_the_unit_that_it_reports(currents, scale, severities):
    text = description(UR, hardware=f'<param name="use_currents_as_efforts">{currents}</param>')
    assert [x.severity for x in findings(text, profile="ur", effort_scale=scale)] == severities

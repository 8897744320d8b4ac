"""What `lagrange codegen --language ros2_control` writes, and what it refuses."""

import ast
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest
import yaml

import lagrange_control as lc
from lagrange_control.autotune.procedure import TUNED
from lagrange_control.cli.main import main
from lagrange_control.plugin.package import package_files


def generate(folder, robot, *settings):
    words = ["--set", *settings] if settings else []
    return main(["codegen", robot, "--language", "ros2_control", "-o", str(folder), *words])


def sections(text):
    return {key[4:]: x["ros__parameters"] for key, x in yaml.safe_load(text).items()}


def test_the_package_is_whole_and_its_names_agree(tmp_path):
    assert generate(tmp_path, "scara", "profile=ros2_control") == 0
    package = tmp_path / "scara_controller"
    assert ET.parse(package / "package.xml").findtext("name") == package.name
    assert f"project({package.name} " in (package / "CMakeLists.txt").read_text()
    plugin = ET.parse(package / "plugin.xml").find("class").attrib
    assert (
        f"PLUGINLIB_EXPORT_CLASS({plugin['type']}" in (package / "src/controller.cpp").read_text()
    )
    given = sections((package / "config/controllers.yaml").read_text())
    assert given["controller_manager"]["effort_controller"]["type"] == plugin["name"]
    # Without tolerances, the trajectory controller would report success for a braked arm.
    constraints = given["joint_trajectory_controller"]["constraints"]
    assert constraints["joint1"] == {"trajectory": 0.15, "goal": 0.01}
    assert constraints["joint3"] == {"trajectory": 0.0375, "goal": 0.0025}  # it slides
    assert constraints["goal_time"] > 0
    assert "update_rate" not in given["controller_manager"]  # that is the driver's
    assert "enforce_command_limits" not in given["controller_manager"]


def test_the_profile_is_not_guessed(tmp_path, capsys):
    assert generate(tmp_path, "scara") != 0
    assert "Set `profile`" in capsys.readouterr().err


def test_the_manager_lets_a_motors_counts_through(tmp_path):
    assert generate(tmp_path, "pendulum", "profile=dynamixel", "command_scale=200") == 0
    given = sections((tmp_path / "pendulum_controller/config/controllers.yaml").read_text())
    assert given["controller_manager"]["enforce_command_limits"] is False


def test_generating_again_loses_no_edit(tmp_path, capsys):
    package = tmp_path / "pendulum_controller"
    assert generate(tmp_path, "pendulum", "profile=ur") == 0
    for path in (package / "config/controllers.yaml", package / "package.xml"):
        path.write_text(path.read_text() + "mine")
    assert generate(tmp_path, "pendulum", "profile=ur", "payload_mass=2") == 0
    assert "controllers.new.yaml" in capsys.readouterr().err
    assert "payload_mass: 2.0" in (package / "config/controllers.new.yaml").read_text()
    edited = {x.name for x in package.rglob("*.*") if x.read_text().endswith("mine")}
    assert edited == {"controllers.yaml", "package.1.xml"}
    assert not list(package.rglob("*.1.*pp"))


def test_an_installation_has_every_source_of_the_plugin():
    root = Path(__file__).parents[2]
    setup = ast.walk(ast.parse((root / "setup.py").read_text(encoding="utf-8")))
    given = next(x.value for x in setup if isinstance(x, ast.keyword) and x.arg == "package_data")
    plugin = root / "lagrange_control" / "plugin"
    shipped = {path for pattern in ast.literal_eval(given)[""] for path in plugin.glob(pattern)}
    assert shipped >= {*plugin.glob("core/*"), *plugin.glob("shell/*")}
    assert plugin / "shell" / "controller.cpp" in shipped


def test_profile_gains_and_payload_carry_over(tmp_path):
    settings = "profile=ur", "rate=500", "natural_frequency=25", "payload_mass=2"
    assert generate(tmp_path, "ur5", *settings) == 0
    given = sections((tmp_path / "ur5_controller/config/controllers.yaml").read_text())
    ours, upstream = given["forward_effort_controller"], given["joint_trajectory_controller"]
    assert (ours["natural_frequency"], ours["payload_mass"]) == ([25.0] * 6, 2.0)
    assert upstream["command_joints"][2] == "forward_effort_controller/elbow_joint"


@pytest.mark.parametrize(
    ("robot", "setting", "words"),
    [
        ("scara", "profile=trossen", "lacks the plugin's interfaces"),
        ("scara", "law=pid", "--set law="),
        ("scara", "collision_reaction=stop", "would ignore collision_reaction"),
        ("scara", "slow_down_trajectories=true", "would ignore slow_down_trajectories"),
        ("scara", "natural_frequency=900", "unstable at 1000 Hz"),
        ("scara", "passive_joints=joint2", "joint2"),
    ],
)
def test_what_the_plugin_would_not_honour_is_refused(tmp_path, capsys, robot, setting, words):
    assert generate(tmp_path, robot, "profile=ros2_control", setting) != 0
    assert words in capsys.readouterr().err
    assert not any(tmp_path.iterdir())


def test_the_cure_for_a_refused_setting_works(tmp_path):
    config = tmp_path / "arm.yaml"
    config.write_text("lagrange_controller: {ros__parameters: {profile: ur, law: pid}}")
    words = ["codegen", "ur5", "--language", "ros2_control", "--config", str(config)]
    assert main([*words, "-o", str(tmp_path)]) != 0
    assert main([*words, "-o", str(tmp_path), "--set", "law="]) == 0


def test_all_that_tune_sets_carries_over(tmp_path):
    values = {**dict.fromkeys(TUNED, 0.01), "natural_frequency": 30.0, "damping_ratio": 0.8}
    files = package_files(lc.load_robot("scara"), {"profile": "ros2_control", **values})
    given = sections("\n".join(files["scara_controller/config/controllers.yaml"]))
    # The plugin lowers it for tuned_inertia itself, so the file must not.
    assert given["effort_controller"]["natural_frequency"] == [30.0] * 4


def test_joint_names_stay_text(tmp_path):
    name = 'arm_controller "a", */ ä: #'
    urdf = lc.load_robot("pendulum")
    text = urdf.urdf.decode().replace(f'"{urdf.joint_names[0]}"', f"'{name}'")
    (tmp_path / "odd.urdf").write_text(text, encoding="utf-8")
    files = package_files(lc.load_robot(tmp_path / "odd.urdf"), {"profile": "ros2_control"}, "odd")
    given = sections("\n".join(files["odd_controller/config/controllers.yaml"]))
    assert given["effort_controller"]["joints"] == [name]
    literal = r'"arm_controller \042a\042\054 \052/ \303\244: \043"'
    assert literal in "".join(files["odd_controller/model/arm.hpp"])

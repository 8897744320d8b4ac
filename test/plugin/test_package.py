"""What `lagrange codegen --language ros2_control` writes, and what it refuses."""

import ast
import itertools
import re
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest
import yaml

import lagrange_control as lc
from lagrange_control.cli.main import main
from lagrange_control.control.registry import LAWS
from lagrange_control.plugin import hosted
from lagrange_control.plugin.package import package_files


@pytest.fixture(autouse=True)
def one_law(monkeypatch):
    """Tracing them all takes seconds, and test_core.py does it."""
    monkeypatch.setattr(hosted, "SWITCHABLE", (LAWS["computed_torque"],))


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
    assert given["joint_trajectory_controller"]["command_joints"][1] == "effort_controller/joint2"
    # Without tolerances, the trajectory controller would report success for a braked arm.
    constraints = given["joint_trajectory_controller"]["constraints"]
    assert constraints["joint1"] == {"trajectory": 0.15, "goal": 0.01}
    assert constraints["joint3"] == {"trajectory": 0.0375, "goal": 0.0025}  # it slides
    assert constraints["goal_time"] > 0
    assert "update_rate" not in given["controller_manager"]  # that is the driver's
    assert "enforce_command_limits" not in given["controller_manager"]


def test_nothing_asks_kuka_for_a_velocity():
    files = package_files(lc.load_robot("pendulum"), {"profile": "kuka"})
    given = sections("\n".join(files["pendulum_controller/config/controllers.yaml"]))
    assert given["joint_trajectory_controller"]["state_interfaces"] == ["position"]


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
    assert generate(tmp_path, "pendulum", "profile=ur", "max_tracking_error=0.2") == 0
    assert "controllers.new.yaml" in capsys.readouterr().err
    assert "trajectory: 0.3" in (package / "config/controllers.new.yaml").read_text()
    edited = {x.name for x in package.rglob("*.*") if x.read_text().endswith("mine")}
    assert edited == {"controllers.yaml", "package.1.xml"}
    assert not list(package.rglob("*.1.*pp"))


def test_an_installation_has_every_source_of_the_plugin():
    root = Path(__file__).parents[2]
    setup = ast.walk(ast.parse((root / "setup.py").read_text(encoding="utf-8")))
    given = next(x.value for x in setup if isinstance(x, ast.keyword) and x.arg == "package_data")
    plugin = root / "lagrange_control" / "plugin"
    shipped = {path for pattern in ast.literal_eval(given)[""] for path in plugin.glob(pattern)}
    assert shipped >= set(plugin.glob("shell/*"))
    assert plugin / "shell" / "controller.cpp" in shipped


@pytest.mark.parametrize(
    ("settings", "needed", "optional"),
    [
        ({}, "effort", ""),
        ({"command_interface": "position"}, "position", ""),
        ({"command_interface": "mit"}, "position velocity kp kd effort", ""),
        (
            {"command_interface": "mit", "motor_stiffness": 50.0, "motor_damping": 0.0},
            "position effort",
            "velocity kp kd",
        ),
    ],
)
def test_it_claims_the_interfaces_of_its_commands(settings, needed, optional):
    files = package_files(lc.load_robot("pendulum"), {"profile": "ros2_control", **settings})
    table = "".join(files["pendulum_controller/model/arm.hpp"]).split("COMMAND_PORTS")[1]
    for names, is_needed in ((needed, "true"), (optional, "false")):
        assert re.findall(rf'"(\w+)", \d+, {is_needed}', table) == names.split()


@pytest.mark.parametrize(
    ("setting", "words"),
    [("law=lqr", "Set lqr_equilibrium"), ("natural_frequency=900", "unstable at 1000 Hz")],
)
def test_what_the_plugin_cannot_run_is_refused(tmp_path, capsys, setting, words):
    assert generate(tmp_path, "pendulum", "profile=ros2_control", setting) != 0
    assert words in capsys.readouterr().err
    assert not any(tmp_path.iterdir())


class Branching(lc.Law):
    def torque(self, cycle):
        return cycle.e if cycle.e[0] > 0 else -cycle.e


class Counting(lc.Law):
    calls = itertools.count()

    def torque(self, cycle):
        return cycle.e * next(self.calls)


@pytest.mark.parametrize(
    ("law", "words"),
    [(Branching, r"test_package.py, line \d+, `return cycle.e if"), (Counting, "the same each")],
)
def test_a_law_that_cannot_be_traced_is_named(law, words):
    with pytest.raises(lc.InputError, match=words):
        package_files(lc.load_robot("pendulum"), {"profile": "ros2_control", "law": law})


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

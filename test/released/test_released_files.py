"""Files as the releases wrote or read them open whole, and give the numbers that they gave.

Release 0.1.0 wrote log.csv, identified.urdf and numbers.json, and 0.2.0 all of its folder. Never
write these files anew.
"""

import json
from pathlib import Path

import numpy as np
import pytest
import yaml

import lagrange_control as lc
from lagrange_control.cli.main import main
from lagrange_control.description.urdf.write import edited_urdf
from lagrange_control.settings.catalog import AllSettings
from lagrange_control.settings.config import read_config

HERE = Path(__file__).parent
NUMBERS = json.loads((HERE / "numbers.json").read_text(encoding="utf-8"))
pytestmark = pytest.mark.filterwarnings("error::lagrange_control.LagrangeWarning")


def test_a_log_gives_every_number_exactly():
    expected, log = dict(NUMBERS["log.csv"]), lc.load_log(HERE / "log.csv")
    assert list(log.joint_names) == expected.pop("joint_names")
    expected = {name: np.array(x, dtype=float) for name, x in expected.items()}
    np.testing.assert_equal({"time": log.time, **log.channels}, expected)


@pytest.mark.parametrize("name", ["identified.urdf", "table.yaml"])
def test_a_robot_has_the_same_joints_limits_and_dynamics(name):
    expected, robot = NUMBERS[name], lc.load_robot(HERE / name)
    assert (list(robot.joint_names), robot.tip) == (expected["joint_names"], expected["tip"])
    for key, limits in expected["limits"].items():
        assert [None if np.isinf(x) else x for x in robot.values(key)] == pytest.approx(limits)
    model, (q, v, a) = lc.Model(robot), expected["state"]
    tau = model.inverse_dynamics(q, v, a)
    for key, found in [
        ("inverse_dynamics", tau),
        ("friction", model.friction(v)),
        ("friction", model.friction(v, load=tau)),
        ("mass_matrix", model.mass_matrix(q)),
        ("pose", model.pose(q, robot.tip)),
    ]:
        np.testing.assert_allclose(found, expected[key], rtol=0, atol=1e-12, err_msg=key)


def test_an_identified_urdf_is_written_back_to_the_byte():
    path = HERE / "identified.urdf"
    assert b'<lagrange_control version="1">' in path.read_bytes()
    assert edited_urdf(lc.load_robot(path)) == path.read_bytes()


@pytest.mark.parametrize("node", NUMBERS["arm.yaml"])
def test_a_config_gives_each_node_the_same_settings(node):
    assert read_config(HERE / "arm.yaml", node) == NUMBERS["arm.yaml"][node]


def test_a_config_still_runs(tmp_path):
    options = ["--config", str(HERE / "arm.yaml"), "--output", str(tmp_path), "--no-pictures"]
    assert main(["simulate", "two_link", "--duration", "0.5", *options]) == 0
    assert np.diff(lc.load_log(tmp_path / "run.csv").time) == pytest.approx(1 / 500)


def test_every_released_setting_is_still_taken():
    path = HERE / "every_setting.yaml"
    given = yaml.safe_load(path.read_bytes())["/**"]["ros__parameters"]
    assert read_config(path, "lagrange_controller") == given


SECOND = HERE / "0.2.0"
LATER = json.loads((SECOND / "numbers.json").read_text(encoding="utf-8"))


def test_a_log_keeps_its_wrench_and_its_events():
    expected, log = dict(LATER["log.csv"]), lc.load_log(SECOND / "log.csv")
    assert list(log.joint_names) == expected.pop("joint_names")
    assert [list(event) for event in log.events] == expected.pop("events") != []
    found = {"time": log.time, "external_wrench": log.external_wrench, **log.channels}
    assert {name: x.tolist() for name, x in found.items()} == expected


def test_a_urdf_keeps_its_load_friction_and_its_passive_joint():
    expected, robot = LATER["identified.urdf"], lc.load_robot(SECOND / "identified.urdf")
    assert list(robot.passive_joints) == expected["passive_joints"]
    model, (q, v, a) = lc.Model(robot), expected["state"]
    tau = model.inverse_dynamics(q, v, a)
    assert tau == pytest.approx(expected["inverse_dynamics"], abs=1e-12)
    assert model.friction(v, load=tau) == pytest.approx(expected["friction"], abs=1e-12)


def test_a_tuned_config_still_tracks_its_geared_arm(tmp_path, capsys):
    assert read_config(SECOND / "tuned.yaml", "lagrange_controller") == LATER["tuned.yaml"]
    options = ["--config", str(SECOND / "tuned.yaml"), "--output", str(tmp_path), "--no-pictures"]
    assert main(["simulate", "pendulum", "--geared", "--json", *options]) == 0
    assert json.loads(capsys.readouterr().out)["rms_error_mrad"] < 3


def test_no_setting_is_gone():
    assert set(LATER["settings"]) <= set(AllSettings.schema())

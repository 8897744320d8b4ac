import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import lagrange_control as lc
from lagrange_control.cli.main import main
from lagrange_control.description.load import bundled_names
from lagrange_control.files import share_directory


@pytest.fixture
def simulate(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0):
        assert main(["simulate", *map(str, words), "--json", "--no-pictures"]) == status
        output = capsys.readouterr()
        return output.err if status == 2 else json.loads(output.out)

    return run


UNDERACTUATED = ["acrobot", "cart_pole"]


@pytest.mark.parametrize("name", UNDERACTUATED)
def test_an_arm_with_a_passive_joint_is_caught_off_balance(simulate, name):
    assert simulate(name, "--rate", 100, "--duration", 3)["problem"] is None
    q = abs(lc.load_log("lagrange_run/run.csv").position)
    assert q[-1].max() < 0.05 * q.max()


@pytest.mark.parametrize("name", [name for name in bundled_names() if name not in UNDERACTUATED])
def test_every_bundled_robot_follows_the_demo_motion_at_100_hz_one_cycle_late(simulate, name):
    assert simulate(name, "--rate", 100, "--set", "delay=0.01")["max_error_mrad"] < 20
    assert np.ptp(lc.load_log("lagrange_run/run.csv").position, axis=0).min() > 0.1


def test_every_public_robot_holds_and_follows_unless_check_objects(simulate, test_data, capsys):
    followed = 0
    for path in sorted((test_data / "robots").glob("*.urdf")):
        objects = main(["check", str(path)])
        capsys.readouterr()
        if not objects:
            result = simulate(path, "--rate", 200, "--duration", 2.5)
            assert result["max_error_mrad"] < 20, path.name
            assert simulate(path, "--hold", "--duration", 0.1)["max_error_mrad"] < 0.1, path.name
            followed += 1
    assert followed >= 14


def test_a_trajectory_file_sets_the_start_and_is_followed(simulate, tmp_path):
    name = lc.load_robot("pendulum").joint_names[0]
    (tmp_path / "move.csv").write_text(f"time,{name}/position,{name}/effort\n0,1,99\n1,1.5,99\n")
    assert simulate("pendulum", "--trajectory", "move.csv")["max_error_mrad"] < 0.1
    position = lc.load_log("lagrange_run/run.csv").position
    np.testing.assert_allclose(position[[0, -1], 0], [1, 1.5], atol=1e-4)


def test_an_unpowered_pendulum_swings_from_the_given_state(simulate):
    words = "--unpowered", "--position", "-1,0.5", "--velocity", 0, "-1e-1", "--duration", 1
    assert abs(simulate("two_link", *words, "--set", "damping=0")["energy_change"]) < 1e-6
    assert lc.load_log("lagrange_run/run.csv").velocity[0].tolist() == [0, -0.1]


def test_the_plant_has_a_section_of_its_own_in_the_config_file(simulate):
    config = share_directory() / "config" / "example.yaml"
    assert 1 < simulate("ur5", "--config", config, "--duration", 2)["max_error_mrad"] < 30


def test_a_stop_fails_the_run(simulate):
    result = simulate("two_link", "--set", "max_speed=0.1", "--duration", 2, status=1)
    assert "max_speed" in result["problem"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["missing.urdf"], "no file"),
        (["ur5", "--joints", "elbow"], "elbow_joint"),
        (["ur5", "--rate", "fast"], "rate must be a number"),
        (["ur5", "--position", "1"], "takes 6 numbers"),
        (["pendulum", "--position", "up"], "--position"),
        (["ur5", "--duration", "nan"], "positive"),
        (["ur5", "--trajectory", "missing.csv"], "missing.csv"),
    ],
)
def test_bad_input_gets_one_message(simulate, words, cause):
    message = simulate(*words, status=2)
    assert cause in message
    assert message.count("\n") == 1


def test_the_demo_without_ros_runs_in_process_and_says_so(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("lagrange_control.cli.demo.has_ros", lambda: False)
    assert main(["demo", "two_link", "--rate", "100", "--output", str(tmp_path)]) == 0
    assert "runs in this process" in capsys.readouterr().err
    assert {x.suffix for x in tmp_path.glob("[!.]*")} == {".csv", ".conditions", ".gif", ".png"}


def test_importing_the_package_and_asking_for_help_load_nothing_heavy():
    code = (
        "import sys, lagrange_control as lc, lagrange_control.cli.main\n"
        "assert 'numpy' not in sys.modules\n"
        "lc.Controller(lc.Model(lc.load_robot('ur5'))), lc.simulate\n"
        "assert not {'sympy', 'matplotlib', 'rclpy'} & set(sys.modules)\n"
        "[getattr(lc, name) for name in lc.__all__]\n"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_file_that_a_xacro_includes_is_never_overwritten(tmp_path, capsys):
    part, top = tmp_path / "part.urdf", tmp_path / "top.xacro"
    part.write_text(text := lc.to_urdf(lc.load_robot("pendulum")))
    space = 'xmlns:xacro="http://www.ros.org/wiki/xacro"'
    top.write_text(f'<robot name="top" {space}><xacro:include filename="part.urdf"/></robot>')
    assert main(["check", str(top), "--output", str(part)]) == 2
    assert "is an input" in capsys.readouterr().err
    assert part.read_text() == text


def test_a_geared_arm_that_the_model_does_not_know_is_stopped_and_the_cause_given(simulate):
    result = simulate("ur5", "--geared", "--rate", 250, "--duration", 1.5, status=1)
    assert "lacks rotor inertia or friction" in result["problem"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
def test_a_full_disk_gets_one_line():
    command = [sys.executable, "-m", "lagrange_control", "check", "pendulum"]
    with Path("/dev/full").open("w") as full:
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (result.returncode, result.stderr) == (1, "error: No space left on device.\n")


def test_exhausted_memory_gets_one_line(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr("lagrange_control.cli.simulate.simulate", lambda *_: np.empty(2**55))
    assert main(["simulate", "pendulum", "-o", str(tmp_path)]) == 1
    assert capsys.readouterr().err.startswith("error: There is not enough memory.")


def test_the_time_after_a_stop_does_not_improve_the_tracking_error(simulate):
    words = "two_link", "--rate", 100, "--set", "max_tracking_error=0.01", "hidden_payload_mass=2"
    short, long = (simulate(*words, "--duration", x, status=1) for x in (0.5, 2))
    assert long["rms_error_mrad"] == short["rms_error_mrad"] > 0.3 * short["max_error_mrad"]

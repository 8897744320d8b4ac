"""The commands with --arm, on the simulated arm and on the virtual bus."""

import io
import json
import time

import pytest
from support import builds
from support.can_motors import Motors

import lagrange_control as lc
from lagrange_control.cli.main import main

START = "initial_position=[0.3, 0.6]"
SIMULATED = ["--arm", "sim://?rate=250", "--set", START]


@pytest.fixture(autouse=True)
def quick(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("lagrange_control.arms.arm.Pace.wait", lambda *_: time.sleep(0))


def test_check_listens_and_enables_nothing(monkeypatch, capsys):
    monkeypatch.undo()
    motors = Motors(monkeypatch, "check")
    motors.turns[3] = -0.3
    robot = [str(builds.urdf_path(builds.QDD["urdf"])), "--joints", *builds.QDD["joints"]]
    with motors.bus:
        main(["check", *robot, "--arm", motors.address, "--duration", "1", "--json"])
    result = json.loads(capsys.readouterr().out)
    assert result["live"]["rate"] == pytest.approx(250)
    found = [(x["code"], x["place"]) for x in result["findings"]]
    assert ("live-position", "openarm_right_joint4") in found and motors.status == [0] * 7


def test_record_floats_the_arm_and_play_repeats_the_motion():
    push = ["push_force=[0, 0, 2]", "push_start=0.1", "guiding_damping=10"]
    teach = ["record", "two_link", *SIMULATED, *push, "-o", "taught.csv", "--duration", "1"]
    assert main([*teach, "--yes"]) == 0
    taught = lc.load_log("taught.csv")
    assert abs(taught.position[-1] - [0.3, 0.6]).max() > 0.02
    assert main(["play", "two_link", "taught.csv", *SIMULATED, "-o", "played.csv", "--yes"]) == 0
    assert lc.load_log("played.csv").position[-1] == pytest.approx(taught.position[-1], abs=0.01)


def test_tune_writes_a_config_that_no_real_arm_takes(capsys):
    assert main(["tune", "pendulum", "--arm", "sim://?rate=250&geared=true", "--yes"]) == 0
    assert lc.load_config("tuned.yaml").controller["rate"] == 250
    play = ["play", "pendulum", "--demo", "--config", "tuned.yaml", "--yes"]
    assert main([*play, "--arm", "damiao://nowhere?interface=virtual"]) == 2
    assert "tuned on a simulated arm" in capsys.readouterr().err


@pytest.mark.parametrize("words", [["play", "--demo"], ["record", "-o", "a.csv"], ["tune"]])
def test_nothing_moves_without_a_yes(words, monkeypatch, capsys, tmp_path):
    monkeypatch.setattr("sys.stdin", io.StringIO("no\n"))
    assert main([words[0], "two_link", *words[1:], *SIMULATED]) == 1
    assert "Nothing was sent" in capsys.readouterr().err and not list(tmp_path.iterdir())

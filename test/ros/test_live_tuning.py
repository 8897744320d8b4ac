"""lagrange tune --live, on the plant node."""

import json
import signal
import time

import pytest
from support.closed_loop import POSE
from support.ros_rig import NAMES, WatchedArm


def test_it_commissions_an_arm_that_adds_its_own_gravity(rig, tmp_path):
    """In lockstep, so that a busy machine does no harm. benchmarks/tuning.py runs in real time."""
    flaws = {"hidden_armature": 0.3, "delay": 0.01, "initial_position": 0.8}
    rig.start("plant", robot="pendulum", profile="franka", rate=100, lockstep=True, **flaws)
    words = ["tune", "pendulum", "--live", "--use-sim-time", "--namespace", rig.namespace, "--json"]
    words += ["--wait", "60", "--joints", "joint1", "-o", str(tmp_path / "arm.yaml")]
    words += ["--set", "profile=franka", "state_timeout=1000", "handback_controller=none"]
    assert rig.ended(rig.lagrange(*words, answer="yes\n\n")) == 0, rig.output("err")
    for words in ("Neither a watchdog nor", "Type yes to move", "The arm is braked"):
        assert words in rig.output("err")
    result = json.loads(rig.output("out"))
    assert result["joints"]["joint1"]["armature"] == pytest.approx(
        0.3 + 0.07, rel=0.02
    )  # the profile's
    assert result["delay"] == pytest.approx(0.01, abs=1e-3)
    assert result["settings"]["profile"] == "franka"


def test_after_ctrl_c_it_holds_an_arm_that_nothing_can_take(rig, forward, tmp_path):
    forward(NAMES)
    rig.start("plant", profile="kuka", rate=100, lockstep=True, initial_position=POSE.tolist())
    words = ["tune", "ur5", "--live", "--yes", "--use-sim-time", "--namespace", rig.namespace]
    words += ["--wait", "60", "-o", tmp_path / "arm.yaml", "--set", "profile=kuka"]
    patch = {"ros.hardware.driver.Driver.is_switch_unseen": False}
    tuner, arm = rig.lagrange(*words, "state_timeout=1000", patch=patch), WatchedArm(rig)
    rig.said("Mode: engaged", "err")
    tuner.send_signal(signal.SIGINT)
    rig.said("The arm is braked", "err")
    time.sleep(0.3)  # or the next signal would pass for an echo
    arm.wait(0.5)
    assert tuner.poll() is None
    tuner.send_signal(signal.SIGINT)
    assert rig.ended(tuner) != 0

"""lagrange tune --live, on the plant node."""

import json

import pytest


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

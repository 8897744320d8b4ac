"""The commands that talk to running nodes: demo, play and check --live."""

import json
import signal
from types import SimpleNamespace

import numpy as np
import pytest
from support.closed_loop import POSE
from support.ros_rig import NAMES, Rig, WatchedArm

import lagrange_control as lc


def lagrange(rig, *words, answer=""):
    status = rig.ended(rig.lagrange(*words, answer=answer))
    return SimpleNamespace(returncode=status, stdout=rig.output("out"), stderr=rig.output("err"))


def test_the_demo_runs_two_nodes_and_logs_their_run(rig, tmp_path):
    words = "--rate", 200, "--json", "--no-pictures", "-o", tmp_path
    result = lagrange(rig, "demo", "two_link", *words)
    assert result.returncode == 0, result.stderr + result.stdout
    figures, log = json.loads(result.stdout), lc.load_log(tmp_path / "run.csv")
    assert 0.01 < np.nanmax(log.margins["speed"]) < 1
    assert figures["rms_error_mrad"] < 5
    assert figures["median_latency_ms"] > 0
    assert np.ptp(log.position, axis=0).min() > 1
    model = lc.Model(lc.load_robot("two_link"))
    np.testing.assert_allclose(log.command[-1], model.gravity(log.position[-1]), atol=0.1)


@pytest.fixture(scope="module")
def nodes(ros, tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("nodes")) as rig:
        scale = [1, 2, -1, 1, 1, 1]
        rig.start("plant", rate=100, initial_position=POSE.tolist(), effort_scale=scale)
        rig.start("controller", rate=100, state_timeout=5)
        rig.await_control()
        yield rig
    assert "Traceback" not in rig.output()


@pytest.fixture
def running(nodes, tmp_path):
    """Both nodes at POSE, and the words that play a motion of the first joint on them."""
    arm, path = WatchedArm(nodes), tmp_path / "motion.csv"
    nodes.trigger("engage")
    if abs(arm.now().table[0] - POSE).max() > 1e-4:
        nodes.send(lc.Trajectory([0.8], [POSE]))
        nodes.until(lambda: abs(arm.now().table[:2] - [POSE, 0 * POSE]).max() < 5e-5)
    path.write_text(f"time,{NAMES[0]}/position\n0,0.3\n2,1.1\n")
    return arm, ["play", "ur5", path, "--namespace", nodes.namespace, "--wait", 60]


def test_play_asks_leads_in_and_records(rig, running, tmp_path):
    arm, words = running
    output = tmp_path / "run.csv"
    declined = lagrange(rig, *words, "-o", output, answer="no\n")
    assert (declined.returncode, output.exists()) == (1, False)
    blocked = lagrange(rig, *words, "--yes", "--set", "floor=0.4")
    assert (blocked.returncode, "the motion collides" in blocked.stderr) == (1, True)
    np.testing.assert_allclose(arm.wait(0.1)[0], POSE, atol=1e-4)

    result = lagrange(
        rig, *words, "-o", output, "--set", "effort_scale=[1,2,-1,1,1,1]", answer="yes\n"
    )
    assert result.returncode == 0, result.stderr
    log = lc.load_log(output)
    np.testing.assert_allclose(log.position[[0, -1], 0], [POSE[0], 1.1], atol=1e-3)
    assert abs(log.velocity[log.position[:, 0] < 0.3, 0]).max() < 0.3
    gravity = lc.Model(lc.load_robot("ur5")).gravity(log.position[-1])
    np.testing.assert_allclose(log.effort[-1], gravity, atol=0.2)


def test_an_interrupted_play_stops_the_arm_and_keeps_its_recording(rig, running, tmp_path):
    arm, words = running
    process = rig.lagrange(*words, "--yes", "-o", tmp_path / "run.csv")
    rig.until(lambda: arm.now().table[0, 0] > 0.45)
    process.send_signal(signal.SIGINT)
    assert rig.ended(process) == 130
    q, v = arm.wait(1.0)
    assert q[0] < 0.95
    assert abs(v).max() < 0.01
    assert lc.load_log(tmp_path / "run.csv").position[-1, 0] > 0.35


def test_play_says_when_the_arm_does_not_follow(rig, nodes, running):
    nodes.trigger("stop")
    result = lagrange(rig, *running[1], "--yes")
    assert result.returncode == 1
    assert "does not follow" in result.stderr


def test_check_live_finds_a_wrong_scale_a_flipped_sign_and_wrong_names(rig, nodes):
    words = "--live", "--json", "--duration", 1, "--namespace", nodes.namespace
    result = lagrange(rig, "check", "ur5", *words)
    report = json.loads(result.stdout)
    errors = [(x["code"], x["place"]) for x in report["findings"] if x["severity"] == "error"]
    assert errors == [("live-scale", NAMES[1]), ("live-sign", NAMES[2])]
    assert (result.returncode, round(report["live"]["rate"])) == (1, pytest.approx(100, rel=0.2))
    assert "It names elbow_joint" in lagrange(rig, "check", "panda", *words, "--wait", 3).stdout

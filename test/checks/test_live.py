import numpy as np
import pytest
from support.closed_loop import POSE, Bench, move

import lagrange_control as lc
from lagrange_control.checks.live import compare_with_states


@pytest.fixture(scope="module", params=[0.0, 0.4], ids=["still", "moving"])
def recording(request):
    bench = Bench(plant={"position_noise": 1e-5, "effort_noise": 0.3, "mass_scale": 1.1})
    bench.controller.follow(move(POSE, POSE + request.param, 2.0))
    return bench.model, lc.simulate(bench.plant, bench.controller, 2.0)


def errors(recording, scale=1.0, every=1):
    model, log = recording
    time, q, effort = (x[::every] for x in (log.time, log.position, log.effort * scale))
    _, findings = compare_with_states(model, lc.Log(log.joint_names, time, q, effort=effort))
    return [(found.code, found.place) for found in findings if found.severity != "note"]


def test_a_sound_arm_has_no_errors(recording):
    assert errors(recording) == []


def test_a_flipped_sign_and_a_wrong_scale_are_put_on_their_joints(recording):
    assert errors(recording, np.array([1, 0.1, -1, 1, 1, 1])) == [
        ("live-scale", "shoulder_lift_joint"),
        ("live-sign", "elbow_joint"),
    ]


def test_a_slow_topic_and_missing_efforts_are_reported(recording):
    assert errors(recording, np.nan, 8) == [("live-rate", "states"), ("live-effort", "states")]


def test_a_light_load_that_friction_helps_to_hold_is_no_wrong_scale():
    model, time = lc.Model(lc.load_robot("ur5")), np.arange(300) / 100
    q = np.tile([0.0, -0.35, 1.2, 0.0, 0.0, 0.0], (300, 1))
    effort = model.gravity(q)
    effort[:, 2] -= 0.03 * 150 * np.sign(effort[:, 2])
    assert 0 < effort[0, 2] / model.gravity(q[0])[2] < 0.67
    _, findings = compare_with_states(model, lc.Log(model.joint_names, time, q, effort=effort))
    assert {found.severity for found in findings} == {"note"}

"""The two-link arm has point masses of 2 kg at 0.5 m, and of 1 kg at 0.4 m more."""

import json

import numpy as np
import pytest

import lagrange_control as lc
from lagrange_control.cli.main import main

G = 9.81


def arm(**settings):
    return lc.Model(lc.load_robot("two_link", **settings))


def test_the_workspace_at_rest_is_worst_when_stretched_out():
    sizing = lc.size(arm(), payload_mass=1.5, velocity_share=0)
    assert sizing.holding_torque == pytest.approx([G * (1 + 2.5 * 0.9), G * 2.5 * 0.4])
    assert sizing.peak_torque == pytest.approx(sizing.holding_torque)
    rms = [G * np.sqrt((2.25**2 + 1) / 2), G / np.sqrt(2)]
    assert sizing.rms_torque == pytest.approx(rms, rel=0.03)
    assert sizing.max_static_payload == pytest.approx(20 / (0.4 * G) - 1)
    assert sizing.limiting_joint == "joint2"


def test_the_elbow_in_motion_is_worst_where_all_its_terms_line_up():
    sizing = lc.size(arm(), velocity_share=0.2, acceleration=[3, 1])
    # τ₂ = m l₂ (l₂ (a₁ + a₂) + l₁ (a₁ cos q₂ + v₁² sin q₂) + g cos(q₁ + q₂))
    for_each_kilogram = 0.4 * (0.4 * 4 + 0.5 * np.hypot(3, 4) + G)
    assert sizing.peak_torque[1] == pytest.approx(for_each_kilogram, rel=1e-4)
    assert sizing.peak_power[1] == pytest.approx(2 * for_each_kilogram, rel=1e-4)
    assert sizing.peak_speed == pytest.approx([2, 2])
    strong = lc.size(arm(effort=[1000, 20]), velocity_share=0.2, acceleration=[3, 1])
    assert strong.max_payload == pytest.approx(20 / for_each_kilogram - 1, rel=1e-3)


def swing():
    """The stretched arm speeds up at 2 rad/s² for a second, given by unevenly spaced points."""
    t = np.array([0, 0.01, 0.02, 0.6, 1.0])[:, None]
    return lc.Trajectory(t[:, 0], t**2 * [1, 0], 2 * t * [1, 0], 2 * t**0 * [1, 0])


def test_a_motion_has_the_figures_worked_by_hand():
    model = arm(gravity=[0, 0, 0], armature=0.1, damping=0.5, friction=[1, 0])
    sizing = lc.size(model, swing(), payload_mass=2, payload_center=[0.1, 0, 0])
    steady = 2 * (2 * 0.25 + 0.81 + 2 * 1.0 + 0.1) + 1  # and τ₁ = steady + t
    elbow = 2 * (0.4 * 0.9 + 2 * 0.5 * 1.0)
    assert sizing.peak_torque == pytest.approx([steady + 1, elbow], rel=1e-5)
    assert sizing.rms_torque == pytest.approx(
        [np.sqrt(steady**2 + steady + 1 / 3), elbow], rel=1e-5
    )
    assert sizing.peak_speed == pytest.approx([2, 0], rel=1e-5)
    assert sizing.rms_speed == pytest.approx([2 / np.sqrt(3), 0], rel=1e-5)
    assert sizing.peak_power == pytest.approx([2 * (steady + 1), 0], rel=1e-5)
    power = 2 * np.sqrt(steady**2 / 3 + steady / 2 + 1 / 5)
    assert sizing.rms_power == pytest.approx([power, 0], rel=1e-5)
    assert sizing.max_payload == pytest.approx((20 - 0.72) / 1.0)
    assert sizing.max_static_payload == np.inf


def test_the_largest_payload_brings_a_joint_just_to_its_limit():
    model = arm(friction=2, load_friction=0.2)
    most = lc.size(model, swing(), effort_share=0.9).max_payload
    loaded = lc.size(model, swing(), payload_mass=most)
    assert max(loaded.peak_torque / [60, 20]) == pytest.approx(0.9)


def test_an_arm_that_cannot_hold_itself_has_no_payload():
    sizing = lc.size(arm(effort=[60, 3]), swing())
    assert np.isnan(sizing.max_payload) and sizing.limiting_joint == "joint2"


def test_the_command_fails_past_a_limit(tmp_path, capsys):
    swing().save(tmp_path / "swing.csv")
    words = ["size", "two_link", str(tmp_path / "swing.csv"), "-o", str(tmp_path / "size.svg")]
    assert main([*words, "--payload-mass", "1"]) == 0
    assert "limited by joint" in capsys.readouterr().out
    assert main([*words, "--set", "payload_mass=9", "--json"]) == 1
    report = json.loads(capsys.readouterr().out)
    assert report["over_limit"] == ["joint1", "joint2"]
    assert report["holding_torque"][1] == pytest.approx(10 * 0.4 * G)
    assert "<svg" in (tmp_path / "size.svg").read_text()
    assert main([*words, "--acceleration", "3"]) == 2


def test_a_joint_without_a_motor_is_neither_sized_nor_timed():
    model = lc.Model(lc.load_robot("acrobot"))
    for call in (lambda: lc.size(model), lambda: lc.retime(model, [[0, 0], [1, 1]])):
        with pytest.raises(lc.SettingError, match="needs a motor"):
            call()

"""Friction that grows with the load is found, and what the model lacks is named."""

from dataclasses import replace

import numpy as np
import pytest
from support.measured_runs import measured, perturbed, torque_error, waves

import lagrange_control as lc
from lagrange_control.description.inertial import Inertial

pytestmark = pytest.mark.filterwarnings("ignore::lagrange_control.LagrangeWarning")
ARM = lc.load_robot("two_link")
DRY = perturbed(ARM)
GEARED = DRY.with_values(load_friction=np.array([0.08, 0.2]))
TIME = np.arange(0, 16, 0.008)


def test_a_pendulum_gives_the_numbers_of_its_formula(tmp_path):
    robot = lc.load_robot("pendulum")
    q, v, a = waves(robot, TIME, amplitude=0.8)
    load = 0.9 * a + 7.0 * np.sin(q)
    effort = load + 0.4 * v + (0.6 + 0.15 * abs(load)) * np.sign(v)
    result = lc.identify(robot, lc.Log(robot.joint_names, TIME, position=q, effort=effort))
    result.save(tmp_path / "found.urdf")
    found = lc.load_robot(tmp_path / "found.urdf")
    drive = [found.values(key)[0] for key in ("damping", "friction", "load_friction")]
    assert drive == pytest.approx([0.4, 0.6, 0.15], rel=0.03)
    assert result.parameters[-1].name.endswith(".load_friction")
    assert result.trusted


def test_it_is_found_on_the_joints_that_have_it_and_on_no_other():
    arm = lc.load_robot("ur5")
    shares = np.array([0, 0.1, 0.05, 0.2, 0, 0])
    truth = perturbed(arm).with_values(load_friction=shares)
    found = lc.identify(arm, measured(truth, TIME)).robot
    assert found.values("load_friction") == pytest.approx(shares, rel=0.1)
    assert torque_error(replace(found, sliding_speed=0), truth) < 0.001  # as sharp as the truth


def test_an_arm_without_it_or_springs_gets_neither():
    text = lc.to_urdf(lc.identify(ARM, measured(DRY, TIME)).robot)
    assert "load_friction" not in text and "spring" not in text


def test_a_delay_that_was_fitted_leaves_no_trend_in_the_residual():
    smooth = DRY.with_values(friction=np.zeros(2))
    log = replace(measured(smooth, TIME), effort=measured(smooth, TIME + 0.004).effort)
    result = lc.identify(ARM, log)
    assert result.lead == pytest.approx(0.004, rel=0.25)
    (run,) = result.fitted
    assert np.std(run.residual[:, 0]) < np.std((run.measured - run.after)[:, 0]) / 3


def test_a_figure_in_the_urdf_is_corrected_or_on_request_kept():
    wrong, log = ARM.with_values(load_friction=np.array([0.3, 0.0])), measured(GEARED, TIME)
    found, kept = (lc.identify(wrong, log, load_friction=x).robot for x in (True, False))
    assert found.values("load_friction") == pytest.approx([0.08, 0.2], rel=0.1)
    assert kept.values("load_friction").tolist() == [0.3, 0.0]


def test_it_does_not_pass_for_the_weight_of_a_tool():
    loaded = measured(GEARED.with_payload(Inertial(0.5)), TIME)
    alone = lc.identify(GEARED, loaded, payload=True)
    paired = lc.identify(ARM, loaded, payload=True, baseline=measured(GEARED, TIME))
    for result in (alone, paired):
        assert result.payload.inertial.mass == pytest.approx(0.5, rel=0.02)


Q, V, _ = waves(DRY, TIME)


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        (0.5 * V * abs(V), "velocity"),
        (0.5 * np.sin(5 * Q), "position"),
        (-0.3 * np.sign(V) * TIME[:, None] / TIME[-1], "time"),
    ],
    ids=["drag", "cable", "warming up"],
)
def test_what_the_residual_follows_is_named(extra, cause):
    log = measured(DRY, TIME)
    *others, doubt = lc.identify(ARM, replace(log, effort=log.effort + extra * [0, 1])).doubts
    assert cause == "position" or not others  # a spring takes up part of the cable, and is doubted
    assert f"structure that the model lacks: it follows {cause} at joint2 (" in doubt


def test_load_friction_that_was_not_fitted_shows_in_the_residual():
    arm = lc.load_robot("pendulum")
    log = measured(arm.with_values(load_friction=np.array([0.2])), TIME, amplitude=0.8)
    assert "follows load" in lc.identify(arm, log, load_friction=False).doubts[0]


@pytest.mark.parametrize("noise", [0.0, 0.3])
def test_noise_and_the_steps_of_strong_friction_are_no_structure(noise):
    truth = GEARED.with_values(friction=np.array([8.0, 4.0]))
    assert lc.identify(ARM, measured(truth, TIME, noise=noise)).trusted

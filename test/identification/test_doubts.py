"""Logs that give a smooth fit and a wrong arm, unless something speaks up."""

from dataclasses import replace

import numpy as np
import pytest
from support.measured_runs import measured, perturbed, rows_of

import lagrange_control as lc
from lagrange_control.description.inertial import Inertial
from lagrange_control.report.motions import lowest_height

pytestmark = pytest.mark.filterwarnings("ignore::lagrange_control.LagrangeWarning")
ARM = lc.load_robot("ur5")
TRUTH = perturbed(ARM)
TIME = np.arange(0, 12, 0.008)
BARE, LOADED = measured(TRUTH, TIME), measured(TRUTH.with_payload(Inertial(1.0)), TIME)


def scaled(log, factor):
    return replace(log, effort=log.effort * factor)


def test_a_tool_weighed_in_amperes_is_doubted():
    result = lc.identify(ARM, scaled(LOADED, 0.1), payload=True, baseline=scaled(BARE, 0.1))
    assert "effort_scale" in result.doubts[0]


def test_a_tool_without_a_baseline_is_trusted_only_on_the_right_arm():
    assert "blamed on the tool" in lc.identify(ARM, LOADED, payload=True).doubts[0]
    right = lc.identify(TRUTH, LOADED, payload=True)
    assert right.trusted
    assert right.payload.inertial.mass == pytest.approx(1.0, rel=0.01)


@pytest.mark.parametrize("joint", [3, 4])
def test_one_wrist_joint_in_another_unit_is_named(joint):
    log = scaled(BARE, np.where(np.arange(6) == joint, 0.01, 1))
    assert f"effort of {ARM.joint_names[joint]} is far" in " ".join(lc.identify(ARM, log).doubts)


@pytest.mark.parametrize(("delay", "word"), [(0.024, "lags"), (0.064, "lags"), (-0.064, "leads")])
def test_an_effort_that_is_out_of_step_is_doubted(delay, word):
    log = replace(BARE, effort=measured(TRUTH, TIME - delay).effort)
    assert f"effort {word} the position" in lc.identify(ARM, log).doubts[0]


def test_repeated_efforts_are_left_out_only_where_the_driver_stalled():
    rows = np.arange(len(TIME))
    with pytest.warns(lc.LagrangeWarning, match="stays the same while the arm moves, first at 8.0"):
        lc.identify(ARM, replace(BARE, effort=BARE.effort[np.minimum(rows, 1000)]))
    slow = lc.identify(ARM, replace(BARE, effort=BARE.effort[rows // 20 * 20]))
    assert np.diff(slow.fitted[0].time).max() < 0.02


def test_degrees_are_noticed_after_a_long_rest_on_joints_without_limits():
    endless = np.full(6, np.inf)
    robot = ARM.with_values(lower=-endless, upper=endless, velocity=endless)
    log = rows_of(BARE, np.zeros(15000, int))
    position, effort = log.position.copy(), log.effort.copy()
    position[-len(TIME) :], effort[-len(TIME) :] = BARE.position, BARE.effort
    log = replace(log, time=np.arange(15000) * 0.008, position=np.degrees(position), effort=effort)
    with pytest.raises(lc.LogError, match="degrees"):
        lc.identify(robot, log)


def test_a_fitted_log_is_no_validation():
    with pytest.warns(lc.LagrangeWarning, match="validates nothing"):
        lc.identify(ARM, BARE, validate=BARE)


def test_the_preview_shows_the_arm_come_down_and_not_its_shoulder():
    raised = np.outer([-1.5, -1.0, -0.5], [0, 1, 0, 0, 0, 0])
    assert np.all(np.diff(lowest_height(lc.Model(ARM), raised)) < -0.01)

"""A second publisher whose rows differ from the driver's only in their values."""

import numpy as np
import pytest
from support.measured_runs import measured, perturbed, rows_of, torque_error

import lagrange_control as lc

ARM = lc.load_robot("two_link")
TRUTH = perturbed(ARM)
LOG = measured(TRUTH)


def joined(rate, position=None, effort=0.0):
    """LOG, and between its rows those of another motion, or of one `position`."""
    other = measured(TRUTH, np.arange(0.0013, 12, 1 / rate), seed=5)
    positions = other.position if position is None else 0 * other.position + position
    time = np.append(LOG.time, other.time)
    order = np.argsort(time)
    both = np.vstack([LOG.position, positions]), np.vstack([LOG.effort, 0 * positions + effort])
    return lc.Log(ARM.joint_names, time[order], both[0][order], effort=both[1][order])


@pytest.mark.parametrize(
    ("rate", "position", "effort"),
    [(10, 0.0, np.nan), (10, 0.0, 0.0), (500, [0.2, -0.1], 0.0), (10, None, 1.0), (30, None, 1.0)],
)
def test_it_does_not_poison_the_fit(rate, position, effort):
    with pytest.warns(lc.LagrangeWarning, match="second publisher"):
        result = lc.identify(ARM, joined(rate, position, effort))
    assert torque_error(result.robot, TRUTH) < 0.005


@pytest.mark.parametrize(("every", "age", "share"), [(5, 0, 0), (1, 0, 0), (7, 3, 1), (2, 1, 1)])
def test_nor_does_a_relay_of_old_states_or_of_no_efforts(every, age, share):
    rows = np.arange(age, len(LOG.time), every)
    time = np.append(LOG.time, LOG.time[rows] + 1e-4)
    order = np.argsort(time)
    position = np.vstack([LOG.position, LOG.position[rows - age]])[order]
    effort = np.vstack([LOG.effort, share * LOG.effort[rows - age]])[order]
    with pytest.warns(lc.LagrangeWarning, match="second publisher"):
        result = lc.identify(ARM, lc.Log(ARM.joint_names, time[order], position, effort=effort))
    assert torque_error(result.robot, TRUTH) < 0.005


@pytest.mark.filterwarnings("error:.*second publisher", "ignore:.*(trust|structure|coarse|narrow)")
def test_coarse_sensors_that_flicker_at_rest_are_one_publisher():
    log = rows_of(LOG, np.maximum(np.arange(-4000, len(LOG.time)), 0))
    log.effort[:4000] = lc.Model(TRUTH).gravity(log.position[0])
    noise = np.random.default_rng(0).normal(0, 0.5, (2, *log.position.shape))
    position = np.round(log.position / 0.0015 + noise[0]) * 0.0015  # a Dynamixel's count
    effort = np.round(log.effort / 0.5 + noise[1]) * 0.5
    time = np.arange(len(position)) * (LOG.time[1] - LOG.time[0])
    result = lc.identify(ARM, lc.Log(ARM.joint_names, time, position, effort=effort))
    assert torque_error(result.robot, TRUTH) < 0.05


@pytest.mark.parametrize("rate", [80, 150, 200, 450])
def test_two_motions_that_cannot_be_told_apart_are_refused(rate):
    with pytest.raises(lc.LogError, match="second publisher"):
        lc.identify(ARM, joined(rate))


@pytest.mark.filterwarnings("error:.*second publisher", "ignore:.*(trust|structure|stays the same)")
def test_a_fast_motion_at_a_low_rate_after_a_long_rest_is_one_publisher():
    log = measured(TRUTH, np.arange(0, 20, 1 / 15), amplitude=0.6)
    log = rows_of(log, np.maximum(np.arange(-9000, 300), 0))
    log = lc.Log(ARM.joint_names, np.arange(9300) / 15, log.position, effort=log.effort)
    assert torque_error(lc.identify(ARM, log).robot, TRUTH) < 0.05

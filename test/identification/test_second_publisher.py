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

"""The measured Stäubli TX40, judged with a filter and a least-squares fit of the test's own."""

import numpy as np
import pytest
from scipy import signal
from support.measured_runs import assert_possible, rows_of, torque

import lagrange_control as lc
from lagrange_control.identification.identify import identify
from lagrange_control.identification.parameters import ParameterVector

pytestmark = pytest.mark.filterwarnings("ignore::lagrange_control.LagrangeWarning")
WRIST = [{"joint_5": 1, "joint_6": 1}]


@pytest.fixture(scope="module")
def robot(test_data):
    return lc.load_robot(test_data / "robots" / "staubli_tx40.urdf")


@pytest.fixture(scope="module")
def log(test_data):
    return lc.load_log(test_data / "logs" / "staubli_tx40.csv")


def filtered(log, rows=slice(100, -100, 3)):
    """Zero phase at 20 Hz, central differences and no dead band."""
    b, a = signal.butter(4, 20, fs=1000)
    q, effort = (signal.filtfilt(b, a, x, axis=0) for x in (log.position, log.effort))
    v = np.gradient(q, 1e-3, axis=0)
    acceleration = np.gradient(v, 1e-3, axis=0)
    return [x[rows] for x in (q, v, acceleration, effort)]


def error(predicted, effort):
    return np.linalg.norm(predicted - effort) / np.linalg.norm(effort)


@pytest.fixture(scope="module", params=[([], 0.12), (WRIST, 0.08)], ids=["plain", "coupled"])
def fit(request, robot, log, tmp_path_factory):
    couplings, most = request.param
    result, path = identify(robot, log, couplings=couplings), tmp_path_factory.mktemp("tx") / "tx"
    result.save(path.with_suffix(".urdf"))
    return result, lc.load_robot(path.with_suffix(".urdf")), most


@pytest.mark.parametrize("rows", [slice(None), slice(100, -100)], ids=["whole", "trimmed"])
def test_the_saved_urdf_explains_the_torque(fit, log, rows):
    _, saved, most = fit
    *states, effort = filtered(log, rows)
    assert error(torque(saved, *states), effort) <= most


def test_the_reported_error_is_that_of_the_saved_urdf(fit, log):
    result, saved, most = fit
    *states, effort = filtered(log)
    assert result.trusted if saved.couplings else "--coupling" in result.doubts[0]
    assert result.fitted[0].error_after <= most
    assert error(torque(saved, *states), effort) == pytest.approx(
        result.fitted[0].error_after, abs=0.002
    )
    assert_possible(saved)
    lc.Model(saved).require_invertible()


def test_the_friction_is_that_which_the_logs_authors_found_with_the_same_terms(robot, log):
    saved = identify(robot, log, couplings=WRIST, load_friction=False).robot
    assert saved.values("damping")[:4] == pytest.approx([8.11, 5.60, 1.98, 1.11], rel=0.05)
    assert saved.values("friction")[:4] == pytest.approx([6.97, 8.12, 6.31, 2.48], rel=0.05)


@pytest.mark.parametrize("couplings", [[], WRIST])
@pytest.mark.parametrize("order", [1, -1])
def test_it_beats_plain_least_squares_on_the_half_it_never_saw(robot, log, couplings, order):
    seen, held_out = (rows_of(log, slice(0, 3800)), rows_of(log, slice(3800, 7500)))[::order]
    identified = identify(robot, seen, couplings=couplings).robot
    regressor = ParameterVector(identified).regressor
    *states, effort = filtered(seen)
    Y = regressor(*states).reshape(effort.size, -1)
    plain = np.linalg.lstsq(Y, effort.ravel(), rcond=1e-9)[0]
    *states, effort = filtered(held_out)
    unloaded = identify(robot, seen, couplings=couplings, load_friction=False).robot
    assert error(torque(identified, *states), effort) < error(torque(unloaded, *states), effort)
    assert error(torque(identified, *states), effort) < error(regressor(*states) @ plain, effort)

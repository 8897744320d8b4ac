"""A spring is told from gravity, and bad timestamps do not shrink the inertias."""

from dataclasses import replace

import numpy as np
import pytest
from support.measured_runs import measured, perturbed, torque_error

import lagrange_control as lc
from lagrange_control.description.inertial import Inertial

pytestmark = pytest.mark.filterwarnings("ignore::lagrange_control.LagrangeWarning")
UR5, TWO_LINK = lc.load_robot("ur5"), lc.load_robot("two_link")
TIME = np.arange(0, 16, 0.01)


def sprung(robot, joint, stiffness=3.0, rest=-1.0):
    here = np.eye(len(robot.joint_names))[joint]
    return perturbed(robot).with_values(spring_stiffness=stiffness * here, spring_rest=rest * here)


@pytest.mark.parametrize(("robot", "joint"), [(UR5, 1), (UR5, 5), (TWO_LINK, 0)])
def test_a_spring_is_found_where_it_is_and_saved(robot, joint, tmp_path):
    truth = sprung(robot, joint)
    result = lc.identify(robot, measured(truth, TIME, amplitude=0.45, noise=0.05))
    result.save(tmp_path / "found.urdf")
    found = lc.load_robot(tmp_path / "found.urdf")
    assert result.trusted
    assert found.values("spring_stiffness") == pytest.approx(truth.values("spring_stiffness"), 0.1)
    far = np.random.default_rng(0).uniform(-3, 3, (50, len(robot.joint_names)))
    held, needed = (lc.Model(x).gravity(far) + x.values("torque_offset") for x in (found, truth))
    assert abs(held - needed).max() < 0.3


def test_a_counterbalance_takes_load_off_the_gear():
    truth = sprung(TWO_LINK, 0, rest=3.0).with_values(load_friction=np.array([0.15, 0]))
    found = lc.identify(TWO_LINK, measured(truth, TIME, amplitude=0.45)).robot
    assert found.values("load_friction")[0] == pytest.approx(0.15, rel=0.05)
    assert found.values("spring_rest")[0] == pytest.approx(3.0, abs=0.1)


def test_a_spring_in_the_urdf_is_corrected_and_is_no_tool():
    truth = sprung(TWO_LINK, 0)
    found = lc.identify(sprung(TWO_LINK, 0, 5.0), measured(truth, TIME, amplitude=0.45)).robot
    assert found.values("spring_stiffness") == pytest.approx([3, 0], rel=0.05)
    loaded = measured(truth.with_payload(Inertial(0.5)), TIME)
    assert lc.identify(truth, loaded, payload=True).payload.inertial.mass == pytest.approx(
        0.5, 0.02
    )


@pytest.mark.parametrize(("amplitude", "is_narrow"), [(0.1, True), (0.3, False)])
def test_a_motion_too_narrow_to_tell_a_spring_from_gravity_is_not_trusted(amplitude, is_narrow):
    """Near this pose, the shoulder's gravity torque is nearly a straight line too."""
    pose = np.array([0, -1.2, 1.3, -1.5, -1.5, 0])
    truth = sprung(UR5, 1).with_values(lower=pose - 1, upper=pose + 1)
    result = lc.identify(UR5, measured(truth, TIME, amplitude=amplitude, noise=0.05))
    assert result.trusted != is_narrow
    assert ("shoulder_lift_joint was too narrow" in " ".join(result.doubts)) == is_narrow


def polled(truth, oldest):
    """Each row is the newest state that had arrived, and is up to `oldest` seconds old."""
    taken = np.maximum.accumulate(TIME - np.random.default_rng(0).uniform(0, oldest, len(TIME)))
    return replace(measured(truth, taken), time=TIME)


@pytest.mark.parametrize("oldest", [0.005, 0.02])
def test_a_polled_log_is_fitted_about_as_well_as_at_the_best_cutoff(oldest):
    truth = perturbed(TWO_LINK)
    log = polled(truth, oldest)
    with pytest.warns(lc.LagrangeWarning, match="timing of log 1 is off.*cutoff is lowered"):
        default = lc.identify(TWO_LINK, log)
    best = min(torque_error(lc.identify(TWO_LINK, log, cutoff=x).robot, truth) for x in (2, 3, 5))
    assert default.trusted
    assert torque_error(default.robot, truth) < 1.5 * best


def test_a_cutoff_that_is_too_high_for_the_log_is_doubted_with_the_cause():
    truth = perturbed(TWO_LINK)
    doubt = lc.identify(TWO_LINK, polled(truth, 0.02), cutoff=15).doubts[0]
    assert float(doubt.split("off by about ")[1].split()[0]) == pytest.approx(5.5, rel=0.3)
    log = measured(truth, TIME)
    coarse = replace(log, position=np.round(log.position / 0.005) * 0.005)
    assert "noisy or coarse" in lc.identify(TWO_LINK, coarse, cutoff=15).doubts[0]

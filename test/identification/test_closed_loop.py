"""excite, a simulated run with noise, and identify, on seven joints."""

import numpy as np
import pytest
from support.measured_runs import assert_possible, perturbed

import lagrange_control as lc
from lagrange_control.description.inertial import Inertial
from lagrange_control.identification.excite import excite
from lagrange_control.identification.identify import identify
from lagrange_control.identification.parameters import ParameterVector, base_parameters

NOISE = {"position_noise": 2e-5, "velocity_noise": 2e-3, "effort_noise": 0.05}
TOOL = Inertial.from_arrays(1.2, [0.02, -0.03, 0.08], np.diag([0.004, 0.005, 0.003]))


def play(prior, truth, trajectory, seed=0):
    plant = lc.Plant(lc.Model(truth), position=trajectory.positions[0], seed=seed, **NOISE)
    controller = lc.Controller(lc.Model(prior), law="computed_torque", rate=500.0)
    controller.follow(trajectory)
    return lc.simulate(plant, controller, trajectory.duration)


@pytest.fixture(scope="module")
def vendor():
    """With a guess at the rotors, without which no torque law holds the light wrist."""
    return lc.load_robot("panda", armature=0.06)


@pytest.fixture(scope="module")
def truth(vendor):
    return perturbed(vendor)


@pytest.fixture(scope="module")
def motion(vendor):
    return excite(vendor, cycles=2)


@pytest.fixture(scope="module")
def run(vendor, truth, motion):
    return play(vendor, truth, motion.trajectory)


@pytest.fixture(scope="module")
def result(vendor, run):
    return identify(vendor, run)


def test_the_design_is_conditioned_far_better_than_a_random_motion(motion):
    assert motion.condition < motion.random_condition / 3


def test_well_excited_base_parameters_are_recovered_within_two_percent(vendor, truth, result):
    expected = base_parameters(ParameterVector(vendor)).combination @ ParameterVector(truth).values
    value, deviation = np.array([(x.value, x.deviation) for x in result.base_parameters]).T
    excited = deviation < 0.01 * np.abs(value)
    assert excited.sum() >= 20
    assert np.abs(value / expected - 1)[excited].max() < 0.02
    assert np.std((value - expected) / deviation) < 2  # the uncertainties are honest
    assert result.trusted
    assert_possible(result.robot)


def test_the_identified_urdf_cuts_the_tracking_error_fivefold(vendor, truth, result, tmp_path):
    result.save(tmp_path / "identified.urdf")
    time = np.linspace(0, 4, 401)
    swing = 0.25 * (1 - np.cos(np.outer(time, np.linspace(1, 2, 7).round() * np.pi / 2)))
    other = lc.Trajectory(time, swing + np.array([0.5, -0.5, 0, -2, 0.3, 1.5, 0]))
    before, after = (
        np.sqrt(np.mean((log.position - log.reference_position) ** 2))
        for robot in (vendor, lc.load_robot(tmp_path / "identified.urdf"))
        for log in [play(robot, truth, other)]
    )
    assert after < before / 5


def test_a_payload_is_weighed_within_two_percent(vendor, truth, motion, run, result):
    loaded = play(vendor, truth.with_payload(TOOL), motion.trajectory, seed=1)
    against_a_run = identify(vendor, loaded, payload=True, baseline=run)
    against_a_model = identify(result.robot, loaded, payload=True)
    for found in (against_a_run.payload, against_a_model.payload):
        assert found.link == "panda_link8"
        assert found.inertial.mass == pytest.approx(TOOL.mass, rel=0.02)
        assert found.inertial.center == pytest.approx(TOOL.center, abs=0.003)
    assert against_a_run.robot == vendor.with_payload(against_a_run.payload.inertial)

"""The sampled model and its margins, against formulas worked by hand."""

import numpy as np
import pytest

from lagrange_control.autotune.design import arm_margins, joint_loops, joint_margins
from lagrange_control.autotune.fit import DriveFit
from lagrange_control.autotune.response import frequency_grid, sampled_response


def drive(armature, delay, stiffness=np.inf):
    zero = np.zeros(1)
    return DriveFit(
        zero + armature, zero, zero, zero + stiffness, zero, zero, zero + 1, zero + delay
    )


def test_a_rigid_joint_is_a_held_double_integrator():
    w, h = frequency_grid(100)[20:], 0.01
    position, velocity = sampled_response(drive(1.5, 2 * h), np.array([[0.5]]), 100, w)
    z = np.exp(1j * w * h)
    expected = h * h * (z + 1) / (2 * (z - 1) ** 2) / z**2 / 2
    np.testing.assert_allclose(position[:, 0, 0], expected, rtol=5e-3, atol=1e-8)
    np.testing.assert_allclose(velocity[:, 0, 0], h / (z - 1) / z**2 / 2, rtol=5e-3)


def test_a_flexible_joint_is_two_masses_on_a_spring():
    s = 1j * (w := np.array([10.0, 60.0, 100.0, 300.0]))
    _, velocity = sampled_response(drive(1.0, 0.00123, 5000), np.array([[2.0]]), 1e4, w)
    expected = (2 * s * s + 5000) / (s * (2 * s * s + 3 * 5000)) * np.exp(-s * (0.00123 + 5e-5))
    np.testing.assert_allclose(velocity[:, 0, 0], expected, rtol=5e-3)


def test_late_integrators_have_their_textbook_margins():
    """k exp(−sT)/s has a gain margin of π/(2kT), and a phase margin of 90° − kT."""
    w, k = frequency_grid(1000), np.array([20.0, 50.0])
    loops = (np.exp(-0.01j * w) / (1j * w))[None, :, None, None] * np.diag(k)
    each = joint_margins(joint_loops(loops), w, np.ones(2))
    np.testing.assert_allclose(each.gain[0], 20 * np.log10(np.pi / (0.02 * k)), atol=0.02)
    np.testing.assert_allclose(each.phase[0], 90 - np.degrees(0.01 * k), atol=0.1)
    mix = np.array([[1.0, 2.0], [-0.5, 1.0]])  # other coordinates leave the eigenvalues alone
    together = arm_margins(mix @ loops @ np.linalg.inv(mix), w, np.ones(2))
    assert together.gain[0] == pytest.approx(each.gain.min(), abs=0.02)
    assert together.phase[0] == pytest.approx(each.phase.min(), abs=0.1)

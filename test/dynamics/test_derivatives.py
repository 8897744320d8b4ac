"""The derivatives of the dynamics, against finite differences and Pinocchio's own parser."""

from dataclasses import replace

import numpy as np
import pinocchio as pin
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.random_robots import random_robot

import lagrange_control as lc
from lagrange_control.description.inertial import Inertial
from lagrange_control.description.parts import Coupling

NAMES = ("inverse_dynamics", "forward_dynamics")


def differences(function, states, h=1e-3):
    """The fourth-order central difference by each of the three states."""
    size = states.shape[1]
    steps = np.eye(3 * size).reshape(-1, 3, size)
    values = [function(*np.moveaxis(states + k * h * steps, 1, 0)) for k in (-2, -1, 1, 2)]
    return (
        (np.tensordot([1, -8, 8, -1], values, 1) / (12 * h)).reshape(3, size, size).swapaxes(1, 2)
    )


@given(seed=st.integers(0, 10**6), size=st.integers(1, 5), coupled=st.booleans())
def test_they_agree_with_finite_differences_on_random_trees(seed, size, coupled):
    robot = random_robot(seed, size)
    motor = Coupling("motor", tuple((name, 1.5) for name in robot.joint_names[:2]), 0.3)
    model = lc.Model(replace(robot, couplings=(motor,) * coupled))
    states = np.random.default_rng(seed).uniform(-1, 1, (3, size))
    for name in NAMES:
        expected = differences(getattr(model, name), states)
        result = getattr(model, f"{name}_derivatives")(*states)
        np.testing.assert_allclose(result, expected, atol=1e-7 * np.abs(expected).max())


def test_they_agree_with_pinocchios_own_parser():
    robot = lc.load_robot("panda", armature=0.1)
    peer, model = pin.buildModelFromUrdf(str(robot.path)), lc.Model(robot)
    peer.armature = robot.values("armature")
    states = np.random.default_rng(0).uniform(-3, 3, (3, 7))
    for name, theirs in zip(
        NAMES, (pin.computeRNEADerivatives, pin.computeABADerivatives), strict=True
    ):
        data = peer.createData()
        result = getattr(model, f"{name}_derivatives")(*states)
        np.testing.assert_allclose(result, theirs(peer, data, *states), atol=1e-9)


@pytest.mark.parametrize("name", NAMES)
def test_a_batch_is_its_rows_and_a_result_belongs_to_the_caller(name):
    function = getattr(lc.Model(lc.load_robot("ur5")), f"{name}_derivatives")
    states = np.random.default_rng(0).normal(size=(3, 4, 6))
    rows = [function(*row) for row in states.swapaxes(0, 1)]
    batch = function(*states)
    assert isinstance(batch, tuple)
    np.testing.assert_array_equal(batch, np.swapaxes(rows, 0, 1))
    assert [part.shape for part in function(*states[:, :0])] == [(0, 6, 6)] * 3
    with pytest.raises(lc.InputError, match="v holds a value that is not finite"):
        function(states[0], states[1] * np.nan, states[2])


def test_a_singular_robot_has_no_derivatives_of_its_acceleration():
    robot = lc.load_robot("pendulum")
    model = lc.Model(robot.with_inertials({link.name: Inertial() for link in robot.links}))
    with pytest.raises(lc.SingularError):
        model.forward_dynamics_derivatives([0], [0], [0])

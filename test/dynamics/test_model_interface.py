"""Batches, bad input, and results that belong to the caller."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from support.random_robots import random_robot
from support.urdf_samples import extended, joint

import lagrange_control as lc
from lagrange_control.description.load import robot_from_text

ARITY = {
    **dict.fromkeys(
        ("mass_matrix", "gravity", "friction", "potential_energy", "pose", "jacobian"), 1
    ),
    **dict.fromkeys(("coriolis_matrix", "kinetic_energy"), 2),
    **dict.fromkeys(("inverse_dynamics", "forward_dynamics", "regressor"), 3),
}


@pytest.fixture(scope="module", params=["pendulum", "ur5", "tree"])
def model(request):
    return lc.Model(random_robot(3, 5) if request.param == "tree" else lc.load_robot(request.param))


@pytest.fixture(params=ARITY)
def call(request, model):
    """One method, and four states of each of its arguments."""
    method = getattr(model, request.param)
    if request.param in ("pose", "jacobian"):
        method = partial(method, link=model.robot.tip)
    shape = (ARITY[request.param], 4, len(model.joint_names))
    return method, np.random.default_rng(0).normal(size=shape)


def test_a_batch_is_its_rows_in_any_memory_layout(call):
    method, states = call
    rows = np.array([method(*states[:, i].tolist()) for i in range(4)])
    np.testing.assert_allclose(method(*states), rows, atol=1e-12)
    np.testing.assert_allclose(method(*map(np.asfortranarray, states)), rows, atol=1e-12)
    backwards = states[:, 0, ::-1].copy()[:, ::-1]
    np.testing.assert_allclose(method(*backwards), rows[0], atol=1e-12)
    assert method(*states[:, :0]).shape == (0, *rows.shape[1:])


def test_a_result_belongs_to_the_caller(call):
    method, states = call
    inputs = states.copy()
    first = np.asarray(method(*states[:, 0]))
    kept = first.copy()
    method(*states[:, 1])
    np.testing.assert_array_equal(first, kept)
    first[...] = np.nan
    np.testing.assert_array_equal(method(*states[:, 0]), kept)
    np.testing.assert_array_equal(states, inputs)


def test_a_bad_state_is_refused(call):
    method, states = call
    good = states[-1, 0]
    for bad in (np.append(good, 0), good * np.nan, good * np.inf, good * 1j, "q", None, [[good]]):
        with pytest.raises(lc.InputError):
            method(*states[:-1, 0], bad)


def test_states_of_different_shapes_and_unknown_links_are_refused():
    model = lc.Model(lc.load_robot("two_link"))
    with pytest.raises(lc.InputError, match="same shape"):
        model.coriolis_matrix(np.zeros((3, 2)), np.zeros(2))
    with pytest.raises(lc.InputError, match="Did you mean 'tool'"):
        model.pose([0, 0], "tol")
    with pytest.raises(lc.InputError, match="load_robot"):
        lc.Model("two_link")


def test_threads_may_share_a_model(model):
    q = np.random.default_rng(0).normal(size=(8, 200, len(model.joint_names)))
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(model.mass_matrix, q))
    np.testing.assert_array_equal(together, [model.mass_matrix(batch) for batch in q])


@pytest.mark.filterwarnings("ignore::lagrange_control.errors.LagrangeWarning")
def test_a_singular_robot_can_be_read_but_not_accelerated():
    text = extended('<link name="tip"/>' + joint("finger", "lower", "tip", "continuous"))
    model, zero = lc.Model(robot_from_text(text)), np.zeros(3)
    assert model.mass_matrix(zero)[2, 2] == model.gravity(zero)[2] == 0
    with pytest.raises(lc.SingularError, match=r"finger.*--joints.*joint.finger.armature"):
        model.forward_dynamics(zero, zero, zero)
    cured = lc.Model(robot_from_text(text, armature={"finger": 0.5}))
    assert cured.forward_dynamics(zero, zero, [0, 0, 1])[2] == pytest.approx(2)

"""The compiled backend gives Pinocchio's numbers and Pinocchio's errors."""

import copy
import inspect
import os
import pickle
import shutil
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from support.random_robots import random_inertial, random_robot

import lagrange_control as lc
from lagrange_control.codegen.functions import DERIVATIVES, FUNCTIONS
from lagrange_control.description.inertial import Inertial
from lagrange_control.description.parts import Coupling
from lagrange_control.dynamics.compiled.compiler import Compiler, system_compiler

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")


@pytest.fixture
def model():
    return lc.Model(lc.load_robot("ur5"), backend="compiled")


def states(model, count):
    return np.random.default_rng(0).uniform(-3, 3, (3, count, len(model.joint_names)))


def assert_close(result, expected, tolerance=1e-11):
    assert np.shape(result) == np.shape(expected)
    bound = tolerance * np.abs(expected).max(initial=0) + 1e-13
    np.testing.assert_allclose(result, expected, rtol=0, atol=bound)


def assert_agrees_with_pinocchio(model):
    peer = lc.Model(model.robot)
    for name, function in FUNCTIONS.items():
        given = states(model, 19)[: len(function.arguments)]
        expected = getattr(peer, name)(*given)
        for count in (0, 1, 8, 19):
            assert_close(getattr(model, name)(*given[:, :count]), expected[:count])
        for methods in (model, model.unchecked):
            assert_close(getattr(methods, name)(*given[:, 0]), expected[0])
    q, tip = states(model, 1)[0, 0], model.robot.tip
    assert_close(model.unchecked.pose(q, tip), peer.pose(q, tip))
    assert_close(model.jacobian(q, tip), peer.jacobian(q, tip))


@pytest.mark.usefixtures("quick_builds")
@pytest.mark.parametrize("name", ["pendulum", "panda"])
def test_arms_agree_with_pinocchio(name):
    assert_agrees_with_pinocchio(lc.Model(lc.load_robot(name), backend="compiled"))


@pytest.mark.usefixtures("quick_builds")
def test_a_tree_with_mimic_joints_and_coupled_rotors_agrees_with_pinocchio():
    robot = random_robot(3, 10)
    coupling = Coupling("motor", ((robot.joint_names[0], 2.0), (robot.joint_names[1], -1.0)), 0.3)
    robot = replace(robot, couplings=(coupling,), gravity=(1.0, 2.0, -3.0))
    assert any(joint.mimic for joint in robot.joints)
    assert_agrees_with_pinocchio(lc.Model(robot, backend="compiled"))


@pytest.mark.parametrize("command", ["cc -march=x86-64", "cc -march=sandybridge", "clang"])
def test_other_vector_widths_and_compilers_agree_without_warnings(command, monkeypatch):
    if not shutil.which(command.split()[0]):
        pytest.skip(f"{command} is not installed")
    if "march" in command and "__AVX__" not in system_compiler().macros:
        pytest.skip("this processor has no AVX")
    monkeypatch.setenv("CC", f"{command} -Wall -Werror")
    model = lc.Model(random_robot(2, 3), backend="compiled")
    assert_agrees_with_pinocchio(model)
    q, v, _ = states(model, 5)
    assert_close(model.rollout(q, v, 0.01)[1], lc.Model(model.robot).rollout(q, v, 0.01)[1])


@pytest.mark.usefixtures("quick_builds")
def test_a_large_robot_leaves_its_longest_functions_to_pinocchio(monkeypatch):
    monkeypatch.setattr("lagrange_control.dynamics.compiled.backend._MOST_PAIRS", 2)
    monkeypatch.setenv("LAGRANGE_CACHE_DIR", os.environ["LAGRANGE_CACHE_DIR"] + "-large")
    model = lc.Model(random_robot(5, 2, branches=False), backend="compiled")
    assert inspect.ismethod(model.unchecked.regressor)
    assert not inspect.ismethod(model.unchecked.inverse_dynamics)
    assert_agrees_with_pinocchio(model)
    for given in (states(model, 3), states(model, 1)[:, 0]):
        expected = lc.Model(model.robot).forward_dynamics_derivatives(*given)
        assert_close(model.forward_dynamics_derivatives(*given), expected)


def test_other_inertias_and_rotors_need_no_compiler_run(model, monkeypatch):
    assert_agrees_with_pinocchio(model)
    monkeypatch.delattr(Compiler, "build")
    rng, q = np.random.default_rng(0), np.ones(6)
    before = model.gravity(q)
    robot = model.robot.with_inertials({x.name: random_inertial(rng) for x in model.robot.links})
    variant = model.with_robot(robot.with_payload(Inertial(2.0)).with_values(armature=np.ones(6)))
    assert variant.backend == "compiled"
    assert_agrees_with_pinocchio(variant)
    np.testing.assert_array_equal(model.gravity(q), before)


def test_other_gravity_is_another_model():
    pendulum = lc.Model(lc.load_robot("pendulum"), backend="compiled")
    assert_agrees_with_pinocchio(pendulum.with_robot(replace(pendulum.robot, gravity=(1, 2, 3))))


def test_sines_keep_every_digit_at_any_angle():
    robot = lc.load_robot("pendulum")
    model, peer = lc.Model(robot, backend="compiled"), lc.Model(robot)
    sizes = np.concatenate(
        [np.arange(400) * np.pi / 4, np.geomspace(1e-9, 1e7, 2000), [1e15, 1e300]]
    )
    q = np.random.default_rng(0).permutation([*sizes, *-sizes])[:, None]
    for name in ("gravity", "potential_energy"):
        expected = getattr(peer, name)(q)
        assert_close(getattr(model, name)(q), expected, 1e-15)
        assert_close([getattr(model, name)(angle) for angle in q], expected, 1e-15)


def unaligned(x):
    return np.frombuffer(b"." + x.tobytes(), offset=1).reshape(x.shape)


@pytest.mark.parametrize(
    "form",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        unaligned,
        np.ma.array,
        lambda x: x.astype(np.float32),
        lambda x: x.astype(int),
        lambda x: x.astype(">f8"),
        lambda x: np.repeat(x, 2, axis=-1)[..., ::2],
        lambda x: np.flip(np.flip(x).copy()),
    ],
)
def test_any_layout_of_the_same_numbers_gives_the_same_torques(model, form):
    for given in (states(model, 11).round(), states(model, 1)[:, 0].round()):
        expected = model.inverse_dynamics(*given)
        np.testing.assert_array_equal(model.inverse_dynamics(*map(form, given)), expected)
    np.testing.assert_array_equal(model.unchecked.inverse_dynamics(*map(form, given)), expected)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_what_is_not_finite_is_refused_wherever_it_is_but_passes_through_unchecked(model, bad):
    for row in (0, 7, 40_002):
        q, v, a = states(model, 40_003)
        q[row, 0] = bad  # no torque of this arm depends on it
        for chosen in (slice(None), row):
            with pytest.raises(lc.InputError, match="q holds a value that is not finite"):
                model.inverse_dynamics(q[chosen], v[chosen], a[chosen])
    for name, function in FUNCTIONS.items():
        given = np.full((len(function.arguments), 6), bad)
        assert np.isnan(getattr(model.unchecked, name)(*given)).any()


def test_wrong_shapes_are_refused(model):
    for bad in (np.zeros(5), np.zeros((2, 7)), np.zeros((1, 1, 6)), np.float64(1), "text"):
        with pytest.raises(lc.InputError):
            model.gravity(bad)
        with pytest.raises((ValueError, TypeError)):
            model.unchecked.gravity(bad)
    with pytest.raises(lc.InputError, match="same shape"):
        model.kinetic_energy(np.zeros((2, 6)), np.zeros((3, 6)))
    with pytest.raises(lc.InputError, match="threads"):
        lc.Model(model.robot, threads=0)


def test_a_singular_robot_has_torques_but_no_acceleration(model):
    last = model.mechanism.bodies[-1].joint.child
    massless = model.with_robot(model.robot.with_inertials({last: Inertial()}))
    q = np.ones(6)
    assert_close(massless.gravity(q), lc.Model(massless.robot).gravity(q))
    with pytest.raises(lc.SingularError, match="wrist_3"):
        massless.forward_dynamics(q, q, q)


def test_an_acceleration_that_overflows_is_not_blamed_on_the_mass_matrix_alone(model):
    with pytest.raises(lc.SingularError, match="v or tau is too large"):
        model.forward_dynamics(np.ones(6), np.full(6, 1e200), np.zeros(6))


def test_threads_change_no_number(model):
    given = states(model, 100_001)
    alone = lc.Model(model.robot, backend="compiled", threads=1).inverse_dynamics(*given)
    spread = lc.Model(model.robot, backend="compiled", threads=3)
    with ThreadPoolExecutor(3) as pool:
        for result in pool.map(lambda _: spread.inverse_dynamics(*given), range(3)):
            np.testing.assert_array_equal(result, alone)
        assert_close(list(pool.map(spread.inverse_dynamics, *given[:, -500:])), alone[-500:])


def test_a_batch_takes_no_more_memory_than_its_result_and_calls_leak_nothing(model):
    table = np.zeros((300_000, 18))  # the states are columns of one table, as in a log
    q, listed = np.ones(6), [1.0] * 6
    references = sys.getrefcount(q)
    tracemalloc.start()
    size = model.inverse_dynamics(table[:, :6], table[:, 6:12], table[:, 12:]).nbytes
    for _ in range(2000):
        model.inverse_dynamics(q, q, q), model.gravity(listed), model.unchecked.gravity(listed)
    left, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1.02 * size
    assert left < 50_000
    assert sys.getrefcount(q) == references


def test_a_result_belongs_to_the_caller_and_a_copy_works_alone(model):
    first = model.mass_matrix(np.ones(6))
    kept = first.copy()
    model.mass_matrix(np.zeros(6))
    np.testing.assert_array_equal(first, kept)
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert twin.backend == "compiled"
        np.testing.assert_array_equal(twin.mass_matrix(np.ones(6)), kept)


@pytest.mark.usefixtures("quick_builds")
def test_derivatives_agree_with_pinocchio_and_are_built_only_when_asked_for(monkeypatch):
    robot = random_robot(2, 3)
    assert any(joint.mimic for joint in robot.joints)
    model, peer = lc.Model(robot, backend="compiled"), lc.Model(robot)
    assert not hasattr(model.unchecked._routines, "inverse_dynamics_derivatives_one")
    given = states(model, 4200)
    for name in DERIVATIVES:
        expected = getattr(peer, name)(*given[:, -11:])
        assert_close(getattr(model.unchecked, name)(*given[:, -1]), np.array(expected)[:, -1])
        for form in (np.asarray, np.ndarray.tolist):
            assert_close(getattr(model, name)(*form(given[:, -1])), np.array(expected)[:, -1])
        for count in (11, 4200):
            assert_close(np.array(getattr(model, name)(*given[:, -count:]))[:, -11:], expected)
    for chosen in (given[:, 0], given[:, :9]):
        with pytest.raises(lc.SingularError, match="too large"):
            model.forward_dynamics_derivatives(chosen[0], 1e200 * chosen[1], chosen[2])
        with pytest.raises(lc.InputError, match="a holds a value that is not finite"):
            model.inverse_dynamics_derivatives(chosen[0], chosen[1], np.inf * chosen[2])
    monkeypatch.delattr(Compiler, "build")
    heavier = robot.with_payload(Inertial(2.0))
    expected = lc.Model(heavier).inverse_dynamics_derivatives(*given[:, 0])
    assert_close(model.with_robot(heavier).inverse_dynamics_derivatives(*given[:, 0]), expected)

"""The laws that M, C and g obey, and formulas worked by hand."""

import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp
from support.arms import robot_of
from support.random_robots import random_robot

import lagrange_control as lc
from lagrange_control.description.parts import Coupling

G = 9.81
seeds = st.integers(0, 10_000)
states = st.lists(st.floats(-4, 4), min_size=2, max_size=2)


def random_case(seed):
    size = 1 + seed % 6
    return lc.Model(random_robot(seed, size)), *np.random.default_rng(seed).normal(size=(3, size))


def derivative(function, q, direction, step=1e-6):
    return (function(q + step * direction) - function(q - step * direction)) / (2 * step)


@given(states)
def test_the_pendulum_obeys_m_l2_a_plus_m_g_l_sin_q(state):
    model, (q, v) = lc.Model(lc.load_robot("pendulum")), state
    assert_allclose(model.mass_matrix([q]), [[1]])
    assert_allclose(model.coriolis_matrix([q], [v]), [[0]], atol=1e-13)
    assert_allclose(model.gravity([q]), [G * np.sin(q)], atol=1e-13)
    assert_allclose(model.potential_energy([q]), -G * np.cos(q), atol=1e-13)


@given(states, states)
def test_the_two_link_arm_has_the_textbooks_matrices(q, v):
    model, (m1, m2, l1, l2) = lc.Model(lc.load_robot("two_link")), (2, 1, 0.5, 0.4)
    outer, cross, h = m2 * l2**2, m2 * l1 * l2 * np.cos(q[1]), m2 * l1 * l2 * np.sin(q[1])
    M = [[(m1 + m2) * l1**2 + outer + 2 * cross, outer + cross], [outer + cross, outer]]
    C = [[-h * v[1], -h * (v[0] + v[1])], [h * v[0], 0]]
    g2 = m2 * G * l2 * np.cos(q[0] + q[1])
    assert_allclose(model.mass_matrix(q), M, rtol=0, atol=1e-13)
    assert_allclose(model.coriolis_matrix(q, v), C, rtol=0, atol=1e-13)
    assert_allclose(model.gravity(q), [(m1 + m2) * G * l1 * np.cos(q[0]) + g2, g2], atol=1e-13)


def test_the_triple_pendulum_has_the_worked_accelerations():
    model = lc.Model(lc.load_robot("triple_pendulum"))
    a = model.forward_dynamics([0.3, -0.8, 1.1], [0.5, -1.2, 2], [4, -1.5, 0.6])
    assert_allclose(a, [-7.953003421570, -5.375558975081, 21.577708859125], rtol=0, atol=1e-11)


def test_an_unpowered_triple_pendulum_keeps_its_energy():
    model = lc.Model(lc.load_robot("triple_pendulum"))

    def rates(_, x):
        return np.concatenate([x[3:], model.forward_dynamics(x[:3], x[3:], np.zeros(3))])

    x = solve_ivp(rates, (0, 10), [0.3, -0.8, 1.1, 0, 0, 0], "DOP853", rtol=1e-10, atol=1e-10).y.T
    T, V = model.kinetic_energy(x[:, :3], x[:, 3:]), model.potential_energy(x[:, :3])
    assert np.ptp(V) > 30
    assert np.ptp(T + V) < 1e-6 * np.ptp(V)


@given(seeds)
def test_the_mass_matrix_is_symmetric_positive_definite(seed):
    model, q, _, _ = random_case(seed)
    M = model.mass_matrix(q)
    assert_allclose(M, M.T, atol=1e-13)
    assert np.linalg.eigvalsh(M).min() > 0


@given(seeds)
def test_m_dot_minus_two_c_is_skew(seed):
    model, q, v, _ = random_case(seed)
    N = derivative(model.mass_matrix, q, v) - 2 * model.coriolis_matrix(q, v)
    assert_allclose(N, -N.T, rtol=0, atol=1e-6)


@given(seeds)
def test_c_is_made_of_the_christoffel_symbols(seed):
    model, q, v, _ = random_case(seed)
    dM = np.array([derivative(model.mass_matrix, q, axis) for axis in np.eye(len(q))])
    C = np.einsum("kij,k", dM, v) + np.einsum("jik,k", dM, v) - np.einsum("ijk,k", dM, v)
    assert_allclose(model.coriolis_matrix(q, v), C / 2, rtol=0, atol=1e-6)


@given(seeds)
def test_one_newton_euler_pass_is_the_matrix_form_and_forward_dynamics_inverts_it(seed):
    model, q, v, a = random_case(seed)
    tau = model.inverse_dynamics(q, v, a)
    matrix_form = model.mass_matrix(q) @ a + model.coriolis_matrix(q, v) @ v + model.gravity(q)
    assert_allclose(tau, matrix_form, rtol=0, atol=1e-10)
    assert_allclose(model.forward_dynamics(q, v, tau), a, rtol=0, atol=1e-8)


@given(seeds)
def test_the_regressor_times_the_parameters_is_the_links_torque(seed):
    model, q, v, a = random_case(seed)
    drives = model.mechanism.drives
    tau = (
        model.regressor(q, v, a) @ model.inertial_parameters() + drives.matrix(drives.armature) @ a
    )
    assert_allclose(tau, model.inverse_dynamics(q, v, a), rtol=0, atol=1e-10)


@given(seeds)
def test_gravity_is_the_gradient_of_the_potential(seed):
    model, q, _, _ = random_case(seed)
    gradient = [derivative(model.potential_energy, q, axis) for axis in np.eye(len(q))]
    assert_allclose(model.gravity(q), gradient, rtol=0, atol=1e-6)


@given(seeds)
def test_a_jacobian_is_the_derivative_of_the_pose(seed):
    model, q, v, _ = random_case(seed)
    for link in model.robot.links:
        rate = derivative(lambda x, name=link.name: model.pose(x, name), q, v)
        spin = rate[:3, :3] @ model.pose(q, link.name)[:3, :3].T
        twist = [*rate[:3, 3], spin[2, 1], spin[0, 2], spin[1, 0]]
        assert_allclose(model.jacobian(q, link.name) @ v, twist, rtol=0, atol=1e-7)


@given(seeds)
def test_the_energies_are_the_sums_over_links_and_rotors(seed):
    model, q, v, _ = random_case(seed)
    drives = model.mechanism.drives
    T, V = drives.armature @ (drives.ratios @ v) ** 2 / 2, 0.0
    for link in model.robot.links:
        pose, twist, body = (
            model.pose(q, link.name),
            model.jacobian(q, link.name) @ v,
            link.inertial,
        )
        R, lever, omega = pose[:3, :3], pose[:3, :3] @ body.center, twist[3:]
        speed = twist[:3] + np.cross(omega, lever)
        T += (body.mass * speed @ speed + omega @ R @ body.inertia @ R.T @ omega) / 2
        V += body.mass * G * (pose[2, 3] + lever[2])
    assert_allclose([model.kinetic_energy(q, v), model.potential_energy(q)], [T, V], atol=1e-10)


def test_rotors_and_friction_are_those_worked_by_hand():
    plain = lc.load_robot("two_link")
    robot = lc.load_robot("two_link", armature=[1, 2], damping=3, friction=5, torque_offset=[7, 0])
    coupling = Coupling("belt", (("joint1", 1.0), ("joint2", -2.0)), 0.1, 0.2, 0.3)
    model = lc.Model(replace(robot, couplings=(coupling,)))
    rotors = model.mass_matrix([1, 2]) - lc.Model(plain).mass_matrix([1, 2])
    assert_allclose(rotors, [[1.1, -0.2], [-0.2, 2.4]])
    belt = 0.2 * 4 + 0.3  # it turns at 2 − 2 × (−1)
    assert_allclose(model.friction([2, -1]), [6 + 5 + 7 + belt, -3 - 5 - 2 * belt])
    assert_allclose(model.friction([0, 0]), [7, 0])


@pytest.mark.parametrize("name", ["ur5", "seven_axis", "ur5.urdf", "iiwa14_drake.urdf"])
def test_m_g_and_the_bias_forces_agree_with_mujoco(name, request):
    mujoco = pytest.importorskip("mujoco")
    if name.endswith(".urdf"):
        name = request.getfixturevalue("test_data") / "robots" / name
    robot = robot_of(name)
    bare = re.sub(r"<(visual|collision)\b.*?</\1>", "", robot.urdf.decode(), flags=re.S)
    theirs, ours = mujoco.MjModel.from_xml_string(bare), lc.Model(robot)
    assert tuple(theirs.joint(i).name for i in range(theirs.njnt)) == ours.joint_names
    data, size = mujoco.MjData(theirs), theirs.nv
    for q, v in np.random.default_rng(0).uniform(-2, 2, (20, 2, size)):
        for speed in (v, 0 * v):
            data.qpos[:], data.qvel[:] = q, speed
            mujoco.mj_forward(theirs, data)
            bias = ours.coriolis_matrix(q, speed) @ speed + ours.gravity(q)
            assert_allclose(bias, data.qfrc_bias, rtol=0, atol=1e-6)
        M = np.zeros((size, size))
        for row, axis in zip(M, np.eye(size), strict=True):
            mujoco.mj_mulM(theirs, data, row, axis)
        assert_allclose(ours.mass_matrix(q), M, rtol=0, atol=1e-6)


def test_a_sliding_speed_ramps_coulomb_friction_and_survives_the_urdf():
    sharp = lc.load_robot("pendulum", damping=0, friction=2)
    ramped = lc.robot_from_text(lc.to_urdf(replace(sharp, sliding_speed=0.02)))
    speeds = [[-1], [0], [0.005], [1]]
    assert lc.Model(sharp).friction(speeds).ravel().tolist() == [-2, 0, 2, 2]
    assert lc.Model(ramped).friction(speeds).ravel().tolist() == [-2, 0, 0.5, 2]

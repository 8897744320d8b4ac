import math
from dataclasses import replace

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from support.arms import robot_of
from support.closed_forms import at, evaluate, vanishes
from support.random_robots import random_inertial, random_robot

import lagrange_control as lc
from lagrange_control.description.geometry import Pose
from lagrange_control.description.inertial import Inertial
from lagrange_control.description.parts import Coupling, Joint, Link, Mimic
from lagrange_control.symbolic.robot import tree

m1, m2, l1, l2, lc1, lc2, I1, I2, g = sp.symbols("m1 m2 l1 l2 lc1 lc2 Iyy1 Iyy2 g")
TABLE = """
convention: dh
parameters: {a1: 0.5, twist: 0, load: 2, g0: 9.8}
gravity: [0, -g0, 0]
joints:
  - {a: a1, alpha: twist, point_mass: load}
  - {a: 0.3, d: 0.1, mass: 1.5, center: [-a1/2, 0, 0], inertia: [0.1, 0.2, 0.25]}
"""


def symbolic(name):
    return lc.derive(lc.load_robot(name), symbolic_parameters=True)


def chain(origins, axis=(0.0, 0.0, 1.0)):
    rng = np.random.default_rng(0)
    links = [Link(f"link{i}", random_inertial(rng)) for i in range(len(origins) + 1)]
    joints = [
        Joint(f"joint{i}", "revolute", f"link{i}", f"link{i + 1}", origin, axis)
        for i, origin in enumerate(origins)
    ]
    return lc.Robot("chain", tuple(links), tuple(joints), tuple(x.name for x in joints))


def with_joint(robot, index, **changes):
    joints = list(robot.joints)
    joints[index] = replace(joints[index], **changes)
    return replace(robot, joints=tuple(joints))


def assert_matches_model(robot, equations=None, **options):
    equations, model = equations or lc.derive(robot, **options), lc.Model(robot)
    q, v = np.random.default_rng(1).uniform(-2, 2, (2, len(equations.q)))
    pairs = [
        (equations.M, model.mass_matrix(q)),
        (equations.C, model.coriolis_matrix(q, v)),
        (equations.g, model.gravity(q)),
        (equations.friction, model.friction(v)),
        (equations.bias, model.inverse_dynamics(q, v, 0 * q) + model.friction(v)),
        (equations.T, model.kinetic_energy(q, v)),
        (equations.V, model.potential_energy(q)),
        (equations.pose(robot.tip), model.pose(q, robot.tip)),
        (equations.jacobian(robot.tip), model.jacobian(q, robot.tip)),
    ]
    for ours, theirs in pairs:
        numbers = evaluate(ours, at(equations, q, v))
        np.testing.assert_allclose(numbers, np.squeeze(theirs), rtol=0, atol=1e-9)


def test_pendulum_is_the_textbook_equation():
    equations = symbolic("pendulum")
    (q,), (a,), (tau,) = equations.q, equations.a, equations.tau
    assert equations.euler_lagrange == (sp.Eq(m1 * l1**2 * a + m1 * g * l1 * sp.sin(q), tau),)


def test_two_link_arm_equals_the_textbook_and_is_as_short():
    rods = {
        f"link{i}": Inertial.from_arrays(2.0, (0.2, 0, 0), np.diag([0.001, 0.05, 0.05]))
        for i in (1, 2)
    }
    robot = lc.load_robot("two_link").with_inertials(rods)
    equations = lc.derive(robot, symbolic_parameters=True)
    (q1, q2), (v1, v2) = equations.q, equations.v
    M11 = m1 * lc1**2 + m2 * (l1**2 + lc2**2 + 2 * l1 * lc2 * sp.cos(q2)) + I1 + I2
    M12 = m2 * (lc2**2 + l1 * lc2 * sp.cos(q2)) + I2
    h = -m2 * l1 * lc2 * sp.sin(q2)
    g2 = m2 * lc2 * g * sp.cos(q1 + q2)
    textbook = [
        sp.Matrix([[M11, M12], [M12, m2 * lc2**2 + I2]]),
        sp.Matrix([[h * v2, h * (v1 + v2)], [-h * v1, 0]]),
        sp.Matrix([(m1 * lc1 + m2 * l1) * g * sp.cos(q1) + g2, g2]),
    ]
    for ours, theirs in zip((equations.M, equations.C, equations.g), textbook, strict=True):
        assert (ours - theirs).expand().is_zero_matrix
        assert len(str(ours.tolist())) <= 1.1 * len(str(theirs.tolist()))


@pytest.mark.parametrize("in_symbols", [False, True])
def test_triple_pendulum_accelerates_as_worked_out(in_symbols):
    equations = lc.derive(lc.load_robot("triple_pendulum"), symbolic_parameters=in_symbols)
    state = at(equations, (0.3, -0.8, 1.1), (0.5, -1.2, 2), (4, -1.5, 0.6))
    assert equations.solved
    expected = [0.5, -1.2, 2, -7.953003421570, -5.375558975081, 21.577708859125]
    np.testing.assert_allclose(evaluate(equations.f, state), expected, rtol=0, atol=1e-11)


def test_a_longer_arm_keeps_its_inverse_standing():
    robot = lc.load_robot("ur5", joints=lc.load_robot("ur5").joint_names[:4])
    equations, (q, v, tau) = lc.derive(robot), np.random.default_rng(0).normal(size=(3, 4))
    assert not equations.solved
    rate = np.array(equations.f.subs(at(equations, q, v, tau)).doit(), dtype=float).ravel()
    model = lc.Model(robot)
    np.testing.assert_allclose(rate, [*v, *model.forward_dynamics(q, v, tau - model.friction(v))])


@pytest.mark.parametrize("name", ["two_link", "triple_pendulum", "scara", "ur5"])
def test_mass_matrix_rate_minus_twice_coriolis_is_skew(name):
    robot = lc.load_robot(name)
    if name == "ur5":
        robot = lc.load_robot(name, joints=robot.joint_names[:3])
    equations = lc.derive(robot, symbolic_parameters=True)
    rates = [equations.M.diff(q) * v for q, v in zip(equations.q, equations.v, strict=True)]
    N = sum(rates, -2 * equations.C)
    assert not N.is_zero_matrix
    assert vanishes(N + N.T)


def test_the_equations_follow_from_the_lagrangian():
    equations = symbolic("triple_pendulum")
    momentum = sp.Matrix([equations.L]).jacobian(equations.v).T
    rate = momentum.jacobian(equations.x) * equations.v.col_join(equations.a)
    left = sp.Matrix([x.lhs for x in equations.euler_lagrange])
    assert vanishes(rate - sp.Matrix([equations.L]).jacobian(equations.q).T - left)


def test_the_jacobians_give_the_mass_matrix():
    robot = chain([Pose((0.1, 0.2, 0.3), (0.4, 0.5, 0.6))] * 3)
    equations = lc.derive(robot)
    state, M = at(equations, (0.3, -0.7, 1.9)), np.zeros((3, 3))
    for name, jacobian in equations.jacobians.items():
        J, R = evaluate(jacobian, state), evaluate(equations.pose(name), state)[:3, :3]
        body = robot.link(name).inertial
        M += body.mass * J[:3].T @ J[:3] + J[3:].T @ R @ body.inertia @ R.T @ J[3:]
    np.testing.assert_allclose(evaluate(equations.M, state), M, atol=1e-12)


@pytest.mark.parametrize(("name", "in_symbols"), [("ur5", False), ("ur5", True), ("panda", False)])
def test_real_arms_match_the_model(name, in_symbols):
    assert_matches_model(lc.load_robot(name), symbolic_parameters=in_symbols)


@pytest.mark.parametrize("name", ["ur5", "open_manipulator", "kinova_jaco2", "staubli_tx40"])
def test_other_peoples_robots_match_the_model(test_data, name):
    assert_matches_model(lc.load_robot(test_data / "robots" / f"{name}.urdf"))


def test_a_seven_joint_arm_with_a_gripper_is_within_the_limits():
    robot = robot_of("gripper_arm")
    equations, q = lc.derive(robot), np.linspace(-1, 0.5, 8)
    np.testing.assert_allclose(
        evaluate(equations.g, at(equations, q)), lc.Model(robot).gravity(q), rtol=0, atol=1e-9
    )


@settings(max_examples=15)
@given(st.integers(0, 10_000), st.integers(1, 3))
def test_random_trees_match_the_model(seed, size):
    assert_matches_model(random_robot(seed, size))


@pytest.mark.parametrize("seed", range(4))
def test_random_trees_match_the_model_in_symbols(seed):
    assert_matches_model(random_robot(seed, 2), symbolic_parameters=True)


@pytest.mark.parametrize("in_symbols", [False, True])
def test_mimic_and_locked_joints_rotors_and_friction_match_the_model(in_symbols):
    robot = chain([Pose((0.3, 0.0, 0.0))] * 4, axis=(0.0, 1.0, 0.0))
    robot = replace(robot, joint_names=("joint3", "joint0"), locked=(("joint2", 0.4),))
    robot = with_joint(robot, 0, armature=0.2, damping=0.3, friction=0.4, torque_offset=-0.1)
    robot = with_joint(robot, 1, mimic=Mimic("joint0", -1.5, 0.2), armature=0.1, friction=0.2)
    robot = with_joint(robot, 3, kind="prismatic", axis=(0.6, 0.0, 0.8))
    motor = Coupling("motor", (("joint1", 2.0), ("joint3", -0.7)), 0.05, 0.06, 0.07)
    robot = replace(robot, couplings=(motor,), gravity=(1.0, -2.0, -9.0))
    assert_matches_model(robot, symbolic_parameters=in_symbols)


def test_a_tiny_robot_loses_no_term():
    tiny = {f"link{i}": Inertial(1e-12, (1e-4, 0.0, 0.0)) for i in (1, 2)}
    robot = lc.load_robot("two_link").with_inertials(tiny)
    equations = lc.derive(robot)
    ours = evaluate(equations.accelerations, at(equations, (0.3, 0.4), (1, 2), (0, 0)))
    unit = lc.Model(robot.with_inertials({x: replace(y, mass=1.0) for x, y in tiny.items()}))
    np.testing.assert_allclose(ours, unit.forward_dynamics((0.3, 0.4), (1, 2), (0, 0)), rtol=1e-7)


def test_results_have_summed_angles_and_no_rounding_noise():
    equations = lc.derive(lc.load_robot("ur5"))
    assert equations.g.has(sp.cos(equations.q[1] + equations.q[2]))
    everything = sp.Tuple(equations.M, equations.C, equations.g, *equations.jacobians.values())
    assert min(abs(x) for x in everything.atoms(sp.Float)) > 1e-6


def test_results_are_in_sympys_own_canonical_form():
    for equations in (symbolic("ur5"), lc.derive(random_robot(2, 3))):
        for node in sp.Tuple(*equations.M, *equations.g).atoms(sp.Add, sp.Mul):
            assert node == node.func(*node.args)


def test_a_squared_sine_stays_one():
    robot = with_joint(lc.load_robot("two_link"), 0, axis=(0.0, 0.0, 1.0))
    robot = with_joint(robot, 1, origin=Pose()).with_inertials({"link1": Inertial()})
    equations = lc.derive(robot, symbolic_parameters=True)
    assert sp.diag(m2 * l2**2 * sp.cos(equations.q[1]) ** 2, m2 * l2**2) == equations.M


def test_nearly_right_angles_are_rounded_only_on_request_and_then_reported():
    typed, exact = (
        chain([Pose((0.1, 0.0, 0.3), (angle, 0.0, 0.0)) for angle in angles])
        for angles in ((3.14, 1.5708, -1.5708), (math.pi, math.pi / 2, -math.pi / 2))
    )
    kept = lc.derive(typed)
    assert_matches_model(typed, kept)
    assert "--round-angles" in kept.notes[0]
    with pytest.warns(lc.LagrangeWarning, match="roll of joint0 from 3.14 to pi, by 0.0016 rad"):
        rounded = lc.derive(typed, round_angles=True)
    assert rounded.M == lc.derive(exact).M != kept.M
    assert len(rounded.notes) == 3
    assert "from -1.5708 to -pi/2" in rounded.text()


@pytest.mark.filterwarnings("ignore:.*limits")
def test_a_table_names_its_own_symbols(tmp_path):
    path = tmp_path / "arm.yaml"
    path.write_text(TABLE)
    robot = lc.load_robot(path)
    equations = lc.derive(robot, symbolic_parameters=True)
    assert {"a1", "twist", "load"} <= set(map(str, equations.M.free_symbols))
    assert_matches_model(robot, equations)
    # The symbols mean what they say at other values too.
    path.write_text(TABLE.replace("twist: 0", "twist: 0.7").replace("a1: 0.5", "a1: 0.9"))
    equations.parameters |= {sp.Symbol("twist"): 0.7, sp.Symbol("a1"): 0.9}
    assert_matches_model(lc.load_robot(path), equations)


@pytest.mark.parametrize(
    ("origins", "reason"),
    [
        ([Pose((0.1, 0.0, 0.0), (1.0, 0.0, 0.0))] * 9, "9 axes"),
        ([Pose((0.1, 0.0, 0.0))] * 13, "13 joints move in one chain"),
        ([Pose((0.1, 0.0, 0.0))] * 25, "25 joints move,"),
    ],
)
def test_a_robot_past_the_limits_is_refused_before_any_work(origins, reason):
    with pytest.raises(lc.InputError, match=f"{reason}.*--joints"):
        lc.derive(chain(origins))


def test_parts_wait_until_asked_for_and_too_many_terms_are_refused(monkeypatch):
    monkeypatch.setattr(tree, "MOST_TERMS", 10)
    equations = lc.derive(lc.load_robot("ur5"))
    assert equations.g.shape == (6, 1)
    with pytest.raises(lc.InputError, match=r"more than 300,000 terms.*--joints"):
        equations.M  # noqa: B018


def test_a_massless_joint_has_equations_but_no_accelerations():
    equations = lc.derive(lc.load_robot("two_link").with_inertials({"link2": Inertial()}))
    assert "no inertia" in equations.text()
    with pytest.raises(lc.SingularError):
        equations.accelerations  # noqa: B018
    with pytest.raises(lc.SingularError):
        equations.simulate([0, 0], [0, 0], 1.0)


def test_what_is_no_robot_or_link_is_refused():
    with pytest.raises(lc.InputError, match="load_robot"):
        lc.derive("ur5")
    with pytest.raises(lc.InputError, match="Did you mean 'link1'"):
        symbolic("pendulum").jacobian("link_1")

"""The traced recursions: what they give, and what they cost."""

import ast
import math
import warnings
from dataclasses import replace

import numpy as np
import pinocchio as pin
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.random_robots import random_robot

import lagrange_control as lc
from lagrange_control.codegen.graph import Graph
from lagrange_control.codegen.languages import LANGUAGES
from lagrange_control.codegen.program import Program
from lagrange_control.description.geometry import Pose
from lagrange_control.description.inertial import Inertial

PANDA_ARM = [f"panda_joint{k}" for k in range(1, 8)]


def module_of(program):
    return "\n".join(LANGUAGES["python"](program)[f"{program.name}_dynamics.py"])


def assert_agrees_with_pinocchio(robot, tolerance=1e-9, derivatives=False):
    model, program, module = lc.Model(robot), Program(robot, derivatives=derivatives), {}
    program.forward = not model.singular_joints
    exec(module_of(program), module)
    states = np.random.default_rng(0).uniform(-3, 3, (3, 3, program.size))
    for routine in program.routines:
        name, chosen = routine.function.name, states[: len(routine.function.arguments)]
        expected = getattr(model, name)(*chosen)
        bound = tolerance * np.abs(expected).max() + 1e-13
        np.testing.assert_allclose(module[name](*chosen), expected, 0, bound, err_msg=name)


def inverse_dynamics_cost(robot):
    counts = next(r for r in Program(robot).routines if r.function.results == ("tau",)).counts
    return np.array([counts["multiplications"], counts["additions"]])


@given(seed=st.integers(0, 10**6), size=st.integers(1, 6))
def test_random_trees_agree_with_pinocchio(seed, size):
    assert_agrees_with_pinocchio(random_robot(seed, size), 1e-11, derivatives=seed % 2)


@settings(max_examples=40)
@given(
    seed=st.integers(0, 10**6),
    tilt=st.sampled_from([0.0, 1e-15, 1e-11, 3e-11, 1e-9, 1e-6, 1e-3, 0.2]),
)
def test_axes_that_are_nearly_parallel_or_square_lose_no_digits(seed, tilt):
    robot, rng = random_robot(seed, 3, branches=False), np.random.default_rng(seed)
    joints = [
        replace(
            joint,
            axis=tuple(np.eye(3)[rng.integers(3)] * rng.choice([-1, 1])),
            origin=Pose(
                tuple(joint.origin.xyz * rng.integers(2, size=3)),
                tuple(rng.integers(-2, 3, 3) * math.pi / 2 + tilt * rng.integers(-1, 2, 3)),
            ),
        )
        for joint in robot.joints
    ]
    assert_agrees_with_pinocchio(replace(robot, joints=tuple(joints)))


def test_a_robot_far_from_the_origin_loses_no_digits():
    robot = lc.load_robot("panda")
    far = replace(robot.joints[0], origin=Pose((300.0, -200.0, 1000.0), (0.1, 0.2, 0.3)))
    assert_agrees_with_pinocchio(replace(robot, joints=(far, *robot.joints[1:])))


def test_real_robots_agree_with_pinocchio(test_data):
    paths = sorted((test_data / "robots").glob("*.urdf"))
    assert len(paths) > 20
    for path in paths:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", lc.LagrangeWarning)
            assert_agrees_with_pinocchio(lc.load_robot(path))


@pytest.mark.parametrize("name", ["ur5", "panda"])
def test_torques_agree_with_pinocchios_own_parser(name):
    robot = lc.load_robot(name)
    peer = pin.buildModelFromUrdf(str(robot.path))
    peer.armature = robot.values("armature")
    q, v, a = np.random.default_rng(0).uniform(-3, 3, (3, peer.nv))
    tau = Program(robot).evaluate("inverse_dynamics", q, v, a)
    np.testing.assert_allclose(tau, pin.rnea(peer, peer.createData(), q, v, a), atol=1e-9)


def test_bundled_arms_take_fewer_operations_than_a_plain_trace():
    assert all(inverse_dynamics_cost(lc.load_robot("ur5")) < [247, 170])
    assert all(inverse_dynamics_cost(lc.load_robot("panda")) < [447, 351])


def test_published_arms_take_fewer_operations_than_a_plain_trace(test_data):
    assert all(inverse_dynamics_cost(lc.load_robot(test_data / "robots/ur5.urdf")) < [247, 170])
    for joints in (PANDA_ARM, None):  # with the fingers locked, and moving
        panda = lc.load_robot(test_data / "robots/panda_mimic.urdf", joints=joints)
        assert all(inverse_dynamics_cost(panda) < [447, 351])


def test_the_stated_operation_counts_are_those_of_the_text():
    program = Program(lc.load_robot("panda"))
    definitions = {getattr(node, "name", ""): node for node in ast.parse(module_of(program)).body}
    for routine in program.routines:
        nodes = ast.walk(definitions[f"_{routine.function.name}"])
        found = [type(node.op) for node in nodes if isinstance(node, ast.BinOp)]
        written = [found.count(ast.Mult), found.count(ast.Add) + found.count(ast.Sub)]
        assert [*written, found.count(ast.Div)] == list(routine.counts.values())[:3]


def test_a_point_mass_pendulum_folds_to_the_textbook_formula():
    robot = lc.load_robot("pendulum")
    joint = replace(robot.coordinates[0], axis=(0.0, 1.0, 0.0), origin=Pose(), armature=0.0)
    robot = replace(robot, joints=tuple(joint if j.movable else j for j in robot.joints))
    robot = robot.with_inertials(
        {link.name: Inertial() for link in robot.links} | {joint.child: Inertial(2.0, (0, 0, -0.5))}
    )
    tau = Program(robot).evaluate("inverse_dynamics", *np.array([[0.3], [5.0], [0.7]]))
    assert tau == pytest.approx([2 * 0.5**2 * 0.7 + 2 * 9.81 * 0.5 * math.sin(0.3)], rel=1e-14)
    assert list(inverse_dynamics_cost(robot)) == [2, 1]


def test_constants_fold_and_nothing_is_computed_twice():
    graph = Graph()
    x, y = graph.input("x"), graph.input("y")
    assert (x * 0.0, x - x, x * y - y * x, (x - y) + (y - x)) == (0.0,) * 4
    assert (1.0 * x + 0.0).node is x.node
    assert (2.0 * (3.0 * x)).node is (x * -6.0).node


def test_a_chain_too_long_to_unroll_is_refused():
    with pytest.raises(lc.InputError, match="at most 32 in a chain"):
        Program(random_robot(0, 33, branches=False))

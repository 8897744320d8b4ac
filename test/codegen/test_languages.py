"""Every language's output is compiled with warnings as errors, run, and held against Pinocchio."""

import re
import runpy
from dataclasses import replace
from functools import cache

import numpy as np
import pinocchio as pin
import pytest
from support.generated_code import GCC, GXX, OCTAVE, RUNNERS, generate, run, run_example, write
from support.random_robots import random_robot, with_friction, with_springs

import lagrange_control as lc
from lagrange_control.codegen.functions import FUNCTIONS
from lagrange_control.codegen.program import Program
from lagrange_control.description.inertial import Inertial
from lagrange_control.description.parts import Coupling

HOSTILE = [
    '*/ #error "injected" /*',
    'a"); int x = ("\\',
    "line\n%{\n'''\"\"\"\r#error",
    "??/ \\u002a\\u002f \\u000a %s %n {0}",
    "épaule 关节 🤖\u2028",
]


def mixed_tree():
    robot = random_robot(8, 5)
    first, second = robot.joint_names[:2]
    coupling = Coupling("motor", ((first, 1.5), (second, -0.5)), 0.2, 0.3, 0.4)
    robot = replace(robot, couplings=(coupling,), gravity=(1.0, -2.0, -9.0), sliding_speed=0.1)
    return with_springs(with_friction(robot))


@cache
def robots():
    bundled = {name: lc.load_robot(name) for name in ("ur5", "panda", "scara", "pendulum")}
    bundled["pendulum"] = with_friction(bundled["pendulum"])
    return bundled | {"mixed": mixed_tree(), "tree": random_robot(2, 5)}


def test_the_trees_have_branches_and_prismatic_and_mimic_joints():
    bodies = [lc.Model(robots()[name]).mechanism.bodies for name in ("mixed", "tree")]
    assert all(len({body.parent for body in each}) < len(each) for each in bodies)
    kinds = {(b.joint.kind == "prismatic", bool(b.joint.mimic)) for each in bodies for b in each}
    assert len(kinds) == 4


def classical_acceleration(backend, link, q, v):
    peer, frame, rates = backend._model, backend._frames[link], backend._rates(v)
    data = peer.createData()
    pin.forwardKinematics(peer, data, backend._positions(q), rates, 0 * rates)
    return pin.getFrameClassicalAcceleration(peer, data, frame, pin.LOCAL_WORLD_ALIGNED).vector


def expected_result(program, function, q, v, a, payload):
    """By Pinocchio, on a robot that carries the payload."""
    robot, name = program.robot, function.name.removesuffix("_with_payload")
    if name != function.name:
        tensor = payload[np.array([[4, 5, 6], [5, 7, 8], [6, 8, 9]])]
        carried = Inertial.from_arrays(payload[0], payload[1:4], tensor)
        robot = robot.with_payload(carried, program.payload)
    model = lc.Model(robot)
    for label, link in program.labels.items():
        if name == f"bias_acceleration_{label}":
            return classical_acceleration(model.unchecked, link, q, v)
        if name in (f"pose_{label}", f"jacobian_{label}"):
            return getattr(model, name.split("_")[0])(q, link)
    if name.startswith("friction"):
        return model.friction(v, load=a if "load" in name else None)
    return getattr(model, name)(*[q, v, a][: len(set(function.arguments) - {"payload"})])


@cache
def case(name, has_everything, single):
    """A program, a state and Pinocchio's results, which serve every language."""
    robot = random_robot(0, 9, branches=False, mimic=False) if name == "chain" else robots()[name]
    links = [robot.root, *(link.name for link in robot.links[-2:])]
    more = {"derivatives": True, "friction": True, "links": links, "payload": links[-1]}
    program = Program(robot, name=name, single=single, **(more if has_everything else {}))
    state = dict(
        zip("qva", np.random.default_rng(0).uniform(-3, 3, (3, program.size)), strict=True)
    )
    state["v"][0] = 0.03  # slower than `sliding_speed`
    state["payload"] = np.array([2, 0.1, -0.2, 0.3, 0.4, 0.01, 0.02, 0.5, -0.03, 0.6])
    expected = {f.name: expected_result(program, f, **state) for f in program.functions.values()}
    return program, state, expected | {"inertial_parameters": lc.Model(robot).inertial_parameters()}


def check(language, folder, names, tolerance, everything=(), single=False):
    """The robots that are named in `everything` get all the optional functions."""
    cases = {name: case(name, name in everything, single) for name in names}
    programs = [write(program, language, folder) for program, _, _ in cases.values()]
    states = {name: state for name, (_, state, _) in cases.items()}
    lines = [line.split() for line in RUNNERS[language](folder, programs, states).splitlines()]
    results = {(line[0], line[1]): np.array(line[2:], dtype=float) for line in lines if line}
    for name, (_, _, expected) in cases.items():
        for function, value in expected.items():
            bound = tolerance * np.abs(value).max() + 1e-14
            np.testing.assert_allclose(results[name, function], np.ravel(value), 0, bound)


@pytest.mark.parametrize("language", RUNNERS)
def test_generated_code_agrees_with_pinocchio(language, tmp_path):
    check(language, tmp_path, robots(), 1e-9, everything=("mixed", "pendulum"))


@pytest.mark.parametrize("language", ["c", "cpp"])
def test_single_precision_never_promotes_to_double_and_keeps_four_digits(language, tmp_path):
    check(language, tmp_path, ("panda", "mixed"), 1e-4, everything=("mixed",), single=True)


@pytest.mark.parametrize("language", RUNNERS)
def test_hostile_names_stay_text_and_the_example_prints_what_it_promises(language, tmp_path):
    robot = random_robot(1, len(HOSTILE), mimic=False)
    joints = dict(zip(robot.joint_names, HOSTILE, strict=True))
    links = {link.name: f"{HOSTILE[k % 5]}{k}{HOSTILE[1]}" for k, link in enumerate(robot.links)}
    robot = replace(
        robot,
        name="../3 " + "".join(HOSTILE),
        joint_names=tuple(HOSTILE),
        links=tuple(replace(link, name=links[link.name]) for link in robot.links),
        joints=tuple(
            replace(
                j, name=joints.get(j.name, j.name), parent=links[j.parent], child=links[j.child]
            )
            for j in robot.joints
        ),
    )
    link = robot.links[-1].name
    program = generate(robot, language, tmp_path, links=[link], payload=link, name=robot.name[:30])
    promised = re.search("It prints: (.*)", next(tmp_path.glob("*xample.*")).read_text())[1].split()
    tau = lc.Model(robot).inverse_dynamics(*program.example.values())
    assert promised == [f"{x:.3f}" for x in tau]
    names = [f"joint {k}" for k in range(1, 6)] if language == "matlab" else HOSTILE
    expected = "".join(f"{name}: {x}\n" for name, x in zip(names, promised, strict=True))
    assert run_example(tmp_path, language, program.name) == expected


def test_c_calls_nothing_but_sine_and_cosine_and_has_no_variables(tmp_path):
    generate(lc.load_robot("ur5"), "c", tmp_path)
    run(tmp_path, *GCC, "-fno-stack-protector", "-fno-pic", "-c", "ur5_dynamics.c")
    symbols = [line.split()[-2:] for line in run(tmp_path, "nm", "ur5_dynamics.o").splitlines()]
    assert {name for kind, name in symbols if kind == "U"} <= {"sin", "cos", "sincos", "memset"}
    assert {kind.upper() for kind, _ in symbols} <= {"U", "T", "R"}


def test_java_methods_of_a_long_chain_stay_short_enough_for_the_jit(tmp_path):
    check("java", tmp_path, ["chain"], 1e-9)
    bytecode = run(tmp_path, "javap", "-p", "-c", "ChainDynamics")
    offsets = [int(offset) for offset in re.findall(r"^ +(\d+): ", bytecode, flags=re.MULTILINE)]
    assert 2000 < max(offsets) < 8000
    assert "regressor3(" in bytecode


def test_matlab_calls_only_what_a_simulink_block_allows(tmp_path):
    generate(mixed_tree(), "matlab", tmp_path)
    for function in FUNCTIONS:
        signature, *lines = (tmp_path / f"random_{function}.m").read_text().splitlines()
        assert signature.endswith("%#codegen")
        code = "\n".join(line for line in lines if not line.lstrip().startswith("%"))
        arrays = {*FUNCTIONS[function].arguments, *FUNCTIONS[function].results}
        assert set(re.findall(r"(\w+)\(", code)) - arrays <= {
            "assert",
            "double",
            "numel",
            "zeros",
            "sin",
            "cos",
        }


def test_matlab_does_not_round_when_it_is_given_integers(tmp_path):
    robot = lc.load_robot("scara")
    state = np.ones(len(robot.joint_names))
    generate(robot, "matlab", tmp_path, name="arm")
    call = f"x = ones({state.size}, 1); tau = arm_inverse_dynamics(single(x), int32(x), int8(x));"
    printed = run(tmp_path, *OCTAVE, "--eval", f"{call} fprintf('%.17g ', tau)")
    expected = lc.Model(robot).inverse_dynamics(state, state, state)
    np.testing.assert_allclose(np.array(printed.split(), dtype=float), expected, atol=1e-12)


def test_python_takes_batches_and_refuses_wrong_shapes(tmp_path):
    robot = mixed_tree()
    generate(robot, "python", tmp_path)
    module, model = runpy.run_path(tmp_path / "random_dynamics.py"), lc.Model(robot)
    states = np.random.default_rng(0).normal(size=(3, 2100, 5))
    for name, function in FUNCTIONS.items():
        given = states[: len(function.arguments)]
        expected = getattr(model, name)(*given[:, 100::100])
        np.testing.assert_allclose(module[name](*given)[100::100], expected, atol=1e-9)
        np.testing.assert_allclose(
            module[name](*given)[-1], getattr(model, name)(*given[:, -1]), atol=1e-9
        )
    with pytest.raises(ValueError, match=r"shape \(5,\)"):
        module["gravity"](np.zeros(6))


def test_python_takes_batches_of_derivatives_and_of_payloads(tmp_path):
    robot = random_robot(2, 3)
    generate(robot, "python", tmp_path, derivatives=True, payload=robot.tip)
    function = runpy.run_path(tmp_path / "random_dynamics.py")["gravity_with_payload"]
    q, payloads = np.ones((2, 3)), np.outer([1.0, 2.0], np.eye(10)[0])
    expected = [lc.Model(robot.with_payload(Inertial(m))).gravity(q[0]) for m in (1.0, 2.0)]
    np.testing.assert_allclose(function(q, payloads), expected, atol=1e-12)
    np.testing.assert_allclose(function(q, payloads[1]), [expected[1]] * 2, atol=1e-12)
    with pytest.raises(ValueError, match="A payload has shape"):
        function(q, None)
    derivatives = function.__globals__["inverse_dynamics_derivatives"](q, q, q)
    expected = lc.Model(robot).inverse_dynamics_derivatives(q, q, q)
    np.testing.assert_allclose(derivatives, expected, atol=1e-12)


def test_cpp_can_be_differentiated_automatically_and_still_takes_what_it_took(tmp_path):
    robot = with_friction(random_robot(2, 2))
    generate(robot, "cpp", tmp_path, friction=True)
    (tmp_path / "main.cpp").write_text(r"""
        #include <functional>
        #include <iostream>
        #include "random_dynamics.hpp"
        #include <unsupported/Eigen/AutoDiff>
        using namespace random_dynamics;
        int main() {
            using Dual = Eigen::AutoDiffScalar<Vector>;
            Eigen::Matrix<Dual, JOINTS, 1> x;
            for (int i = 0; i < JOINTS; i++) x(i) = Dual(0.5, JOINTS, i);
            const auto tau = generic::inverse_dynamics(x, x, x), f = generic::friction(x);
            std::cout.precision(17);
            for (int i = 0; i < JOINTS; i++)
                std::cout << tau(i).derivatives() + f(i).derivatives() << "\n";
            const std::function<Vector(const Vector &)> by_name = gravity;
            const Eigen::VectorXd q = Eigen::VectorXd::Zero(JOINTS);
            return by_name(q) != inverse_dynamics(q, Vector::Zero(), 2 * q);
        }""")
    run(tmp_path, *GXX, "main.cpp")
    model, x = lc.Model(robot), np.full(2, 0.5)
    expected = sum(model.inverse_dynamics_derivatives(x, x, x))
    expected += model.mechanism.drives.damping_matrix
    printed = np.array(run(tmp_path, "./a.out").split(), dtype=float)
    np.testing.assert_allclose(printed, expected.ravel(), atol=1e-12)

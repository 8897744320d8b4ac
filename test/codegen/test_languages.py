"""Every language's output is compiled with warnings as errors, run, and held against Pinocchio."""

import re
import runpy
from dataclasses import replace

import numpy as np
import pytest
from support.generated_code import GCC, OCTAVE, RUNNERS, generate, run, run_example
from support.random_robots import random_robot

import lagrange_control as lc
from lagrange_control.codegen.functions import FUNCTIONS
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
    coupling = Coupling("motor", ((first, 1.5), (second, -0.5)), armature=0.2)
    return replace(robot, couplings=(coupling,), gravity=(1.0, -2.0, -9.0))


def robots():
    bundled = {name: lc.load_robot(name) for name in ("ur5", "panda", "scara", "pendulum")}
    return bundled | {"mixed": mixed_tree(), "tree": random_robot(2, 5)}


def test_the_trees_have_branches_and_prismatic_and_mimic_joints():
    bodies = [lc.Model(robots()[name]).mechanism.bodies for name in ("mixed", "tree")]
    assert all(len({body.parent for body in each}) < len(each) for each in bodies)
    kinds = {(b.joint.kind == "prismatic", bool(b.joint.mimic)) for each in bodies for b in each}
    assert len(kinds) == 4


def check(language, folder, chosen, tolerance, **options):
    programs = [generate(x, language, folder, name=name, **options) for name, x in chosen.items()]
    rng = np.random.default_rng(0)
    states = {program.name: rng.uniform(-3, 3, (3, program.size)) for program in programs}
    lines = [line.split() for line in RUNNERS[language](folder, programs, states).splitlines()]
    results = {(line[0], line[1]): np.array(line[2:], dtype=float) for line in lines if line}
    for name, robot in chosen.items():
        model = lc.Model(robot)
        counts = {function: len(each.arguments) for function, each in FUNCTIONS.items()}
        for function, count in (counts | {"inertial_parameters": 0}).items():
            expected = np.ravel(getattr(model, function)(*states[name][:count]))
            bound = tolerance * np.abs(expected).max() + 1e-14
            np.testing.assert_allclose(results[name, function], expected, rtol=0, atol=bound)


@pytest.mark.parametrize("language", RUNNERS)
def test_generated_code_agrees_with_pinocchio(language, tmp_path):
    check(language, tmp_path, robots(), 1e-9)


@pytest.mark.parametrize("language", ["c", "cpp"])
def test_single_precision_never_promotes_to_double_and_keeps_four_digits(language, tmp_path):
    check(
        language,
        tmp_path,
        {"panda": lc.load_robot("panda"), "mixed": mixed_tree()},
        1e-4,
        single=True,
    )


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
    program = generate(robot, language, tmp_path)
    promised = re.search("It prints: (.*)", next(tmp_path.glob("*xample.*")).read_text())[1].split()
    tau = lc.Model(robot).inverse_dynamics(*program.example.states.values())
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
    check("java", tmp_path, {"chain": random_robot(0, 9, branches=False, mimic=False)}, 1e-9)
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
        arrays = {*FUNCTIONS[function].arguments, FUNCTIONS[function].result}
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

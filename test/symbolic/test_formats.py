import json
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st
from support.closed_forms import at, evaluate
from support.random_robots import random_robot

import lagrange_control as lc
from lagrange_control.cli.main import main
from lagrange_control.symbolic.formats import latex
from lagrange_control.symbolic.formats.text import TextPrinter, printed
from lagrange_control.symbolic.names import comment_text, identifier

ODD = "1 arm's \\bad{ 50% *) $x_y^ é 腕 */\n]"


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def run(folder, *command):
    done = subprocess.run(command, cwd=folder, capture_output=True, timeout=200, check=False)
    output = done.stdout.decode(errors="replace")
    assert done.returncode == 0, output[-2000:] + done.stderr.decode()
    return output


def awkward():
    """A driven oscillator whose names would mean something else in every language."""
    x, v, mass, k, big_k, alpha, end, F, t = sp.symbols("x_1 v I k_a K_a α end F t")
    values = {mass: 2, k: 3, big_k: 5, alpha: 1e-5, end: 0.5}
    return lc.derive_from_energies(
        mass * v**2 / 2,
        (k + big_k) * x**2 / 2 + 2e-7 * alpha * sp.exp(x),
        x,
        v,
        forces=[F + sp.cos(t)],
        inputs=F,
        dissipation=end * v**2 / 2,
        parameters=values,
        name=ODD,
    )


def test_text_reads_as_a_textbook(capsys):
    assert main(["derive", "two_link", "--symbolic"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert "M[1,1] = l1^2*(m1 + m2) + 2*l1*l2*m2*cos(q2) + l2^2*m2" in lines
    assert "C[1,2] = -l1*l2*m2*(qd1 + qd2)*sin(q2)" in lines
    assert "g[2] = g*l2*m2*cos(q1 + q2)" in lines


def test_steps_come_in_a_lectures_order(capsys):
    assert main(["derive", "two_link", "--steps"]) == 0
    headings = re.findall(r"^(\w+).*\n-+$", capsys.readouterr().out, re.MULTILINE)
    order = "Jacobian Jacobian Kinetic Potential Lagrangian Mass Christoffel Coriolis Gravity Euler"
    assert headings == ["Symbols", *order.split(), "State"]


def test_the_printed_solution_is_the_solution():
    robot = lc.load_robot("triple_pendulum")
    equations, (q, v, tau) = lc.derive(robot), np.random.default_rng(0).normal(size=(3, 3))
    values = at(equations, q, v, tau)
    solution = equations.text(digits=17).split("State-space")[1].replace("\n    ", " ")
    for name, formula in re.findall(r"^(\w+) = (.*)$", solution, re.MULTILINE):
        values[sp.Symbol(name)] = evaluate(sp.sympify(formula), values)
    expected = lc.Model(robot).forward_dynamics(q, v, tau)
    np.testing.assert_allclose([values[a] for a in equations.a], expected)


def test_json_reads_back_exactly(capsys):
    assert main(["derive", "scara", "--json", "--steps", "--gravity", "1", "0", "-9"]) == 0
    result = json.loads(capsys.readouterr().out)
    model, q = lc.Model(lc.load_robot("scara", gravity=(1, 0, -9))), [0.1, 0.2, 0.3, 0.4]
    values = dict(zip(sp.symbols(result["positions"]), q, strict=True))
    for key, expected in (("mass_matrix", model.mass_matrix), ("gravity_vector", model.gravity)):
        np.testing.assert_allclose(
            evaluate(sp.Matrix(result[key]), values), expected(q), atol=1e-13
        )


@needs("pdflatex")
@pytest.mark.parametrize("name", ["two_link", "ur5", "awkward"])
def test_latex_compiles_and_stays_on_the_page(name, tmp_path, monkeypatch):
    monkeypatch.setattr(latex, "_LONGEST_PARAGRAPH", 1000)
    if name == "awkward":
        awkward().save(tmp_path / "out.tex", steps=True)
    else:
        options = ["--symbolic", "--steps"] if name == "two_link" else []
        assert main(["derive", name, *options, "-o", str(tmp_path / "out.tex")]) == 0
    output = run(tmp_path, "pdflatex", "-interaction=nonstopmode", "-halt-on-error", "out.tex")
    assert "Output written" in output
    assert "Overfull" not in output


def read_wolfram(path):
    """Each assignment but the last, by SymPy's parser, which lacks the *^ of numbers."""
    pytest.importorskip("sympy", "1.11", reason="older SymPy cannot parse Wolfram's lists")
    from sympy.parsing.mathematica import parse_mathematica

    source = re.sub(r"\(\*.*?\*\)", "", path.read_text())
    assert not re.search(r"\de[-+]?\d|_", source)
    source = re.sub(r"\*\^(-?\d+)", r"*10^(\1)", source).replace("\n", " ")
    parts = dict(x.strip().split(" = ") for x in source.split(";")[:-2])
    values = re.findall(r"(\w+) -> ([^,}]+)", parts.pop("parameterValues"))
    values = {sp.Symbol(name): parse_mathematica(value) for name, value in values}
    return lambda key: sp.Matrix(parse_mathematica(parts[key])).subs(values)


def test_wolfram_means_the_same(tmp_path):
    assert main(["derive", "two_link", "--symbolic", "-o", str(tmp_path / "arm.wl")]) == 0
    part, model = read_wolfram(tmp_path / "arm.wl"), lc.Model(lc.load_robot("two_link"))
    q, v = [0.3, 0.4], [0.5, 0.6]
    values = dict(zip([*part("positions"), *part("velocities")], q + v, strict=True))
    np.testing.assert_allclose(evaluate(part("massMatrix"), values), model.mass_matrix(q))
    C = evaluate(part("coriolisMatrix"), values)
    np.testing.assert_allclose(C, model.coriolis_matrix(q, v), atol=1e-14)

    awkward().save(tmp_path / "awkward.wl")
    part = read_wolfram(tmp_path / "awkward.wl")
    assert float(part("massMatrix")[0]) == 2
    (x,), (spring,) = part("positions"), part("gravityVector")
    assert float(spring.subs(x, 0)) == pytest.approx(2e-12, rel=1e-9, abs=0)
    assert float(spring.subs(x, 1)) == pytest.approx(8)


def octave(folder, script):
    output = run(folder, "octave", "--no-gui", "--norc", "--quiet", "--eval", script)
    return np.array(output.split(":")[-1].split(), dtype=float)


@needs("octave")
def test_matlab_functions_take_the_parameters(tmp_path):
    assert main(["derive", "ur5", "--format", "matlab", "-o", str(tmp_path)]) == 0
    robot, (q, v, tau) = (
        lc.load_robot("ur5", gravity=(0, 0, -1.62)),
        np.arange(18).reshape(3, 6) / 9,
    )
    link = robot.coordinates[1].child
    model = lc.Model(robot.with_inertials({link: replace(robot.link(link).inertial, mass=20.0)}))
    rate = octave(
        tmp_path,
        "p = ur5_parameters(); p.g = 1.62; p.m2 = 20;"
        "fprintf('%.17g ', ur5_dynamics(0, (0:11) / 9, (12:17) / 9, p))",
    )
    expected = [*v, *model.forward_dynamics(q, v, tau - model.friction(v))]
    np.testing.assert_allclose(rate, expected, rtol=1e-9)


@needs("octave")
@pytest.mark.parametrize("name", ["two_link", "awkward"])
def test_the_ode45_script_gives_the_same_motion(name, tmp_path):
    equations = awkward() if name == "awkward" else lc.derive(lc.load_robot(name))
    equations.save(tmp_path, format="matlab")
    (script,) = tmp_path.glob("*_simulate.m")
    size = len(equations.q)
    expected = equations.simulate([0.3] * size, [0] * size, 2).position[-1]
    np.testing.assert_allclose(octave(tmp_path, script.stem), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--format", "matlab"], "--output"),
        (["--format", "matlab", "-o", "arm.m"], "folder"),
        (["-o", "arm.pdf"], "which format"),
        (["--json", "--format", "latex"], "either"),
        (["--digits", "0"], "digits"),
        (["--format", "text", "-o", "arm.urdf"], "is an input"),
    ],
)
def test_bad_options_get_a_message_and_write_nothing(words, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copy(lc.load_robot("pendulum").path, "arm.urdf")
    assert main(["derive", "arm.urdf", *words]) == 2
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["arm.urdf"]


@given(st.text() | st.sampled_from([ODD, "end", "class", "a\\", "??/", '"""', "%{", "a" * 99]))
def test_names_stay_names_and_comments_stay_comments(text):
    name = identifier(text)
    assert re.fullmatch("[A-Za-z][A-Za-z0-9_]{0,45}", name)
    assert name not in ("end", "class")
    comment = comment_text(text)
    assert comment.isascii() and comment.isprintable()
    assert not set(comment) & set("*\\?'\"%{}")


@pytest.mark.parametrize("seed", range(3))
def test_a_long_formula_reads_back_with_the_same_value(seed):
    equations = lc.derive(random_robot(seed, 3), symbolic_parameters=seed == 0)
    q, v = equations.q[0], equations.v[0]
    formula = equations.M[0, 0] - sp.sqrt(3) * v * (q - 2) ** 2 / 3 - q / (v + 3) - (q + v) * q
    formula = sp.Add(formula, *(-sp.cos(i * q) * (v - i) for i in range(1, 120)))
    state = at(equations, (0.3, -0.7, 1.1), (0.5, 0.2, -0.4))
    names = {str(x): x for x in state}
    back = sp.parse_expr(printed(TextPrinter, formula), names)
    assert evaluate(back, state) == pytest.approx(evaluate(formula, state), abs=1e-11)

import numpy as np
import pytest
import sympy as sp
from support.closed_forms import at, evaluate

import lagrange_control as lc

pytestmark = pytest.mark.filterwarnings("ignore:.*limits")

ARMS = {
    "dh": "joints: [{a: l1, alpha: twist, BODY: m1}, {a: l2, d: d2, BODY: m2}]",
    "modified_dh": "joints: [{BODY: m1}, {a: l1, alpha: twist, d: d2, BODY: m2}]\n"
    "tool: {xyz: [l2, 0, 0]}",
    "poe": "joints: [{axis: [0, 1, 0], point: [0, 0, 0], BODY: m1},"
    " {axis: [0, 0, 1], point: [l1, 0, 0], BODY: m2}]\ntool: {xyz: [l1, l2, d2]}",
}


def table(folder, convention, rows, values):
    path = folder / "arm.yaml"
    path.write_text(f"convention: {convention}\nparameters: {values}\n{rows}\n")
    return lc.load_robot(path)


@pytest.mark.parametrize("body", ["rod", "point_mass"])
@pytest.mark.parametrize(
    ("convention", "d2"), [("dh", 0), ("dh", 0.1), ("modified_dh", 0.1), ("poe", 0), ("poe", 0.1)]
)
def test_rods_and_point_masses_follow_the_names_of_a_table(tmp_path, convention, d2, body):
    rows = ARMS[convention].replace("BODY", body)
    first = {"l1": 0.5, "l2": 0.4, "d2": d2, "twist": 0.3, "m1": 2, "m2": 1}
    other = {"l1": 0.9, "l2": 0.7, "d2": 0.35, "twist": -1.1, "m1": 3, "m2": 5}
    equations = lc.derive(table(tmp_path, convention, rows, first), symbolic_parameters=True)
    model, q = lc.Model(table(tmp_path, convention, rows, other)), (0.4, -0.8)
    state = at(equations, q) | {sp.Symbol(name): x for name, x in other.items()}
    np.testing.assert_allclose(evaluate(equations.M, state), model.mass_matrix(q), atol=1e-12)
    np.testing.assert_allclose(evaluate(equations.g, state), model.gravity(q), atol=1e-12)


def test_a_rod_about_its_end_has_a_third_of_m_l_squared(tmp_path):
    robot = table(tmp_path, "dh", "joints: [{a: l, rod: m}]", {"l": 0.5, "m": 2})
    m, length = sp.symbols("m l")
    assert lc.derive(robot, symbolic_parameters=True).M[0] == m * length**2 / 3


def test_a_constrained_arm_still_knows_its_links():
    arm = lc.derive(lc.load_robot("two_link"))
    assert arm.constrained(holonomic=arm.q[0]).pose("tool") == arm.pose("tool")


def test_thirds_stay_fractions_and_names_get_their_meaning(tmp_path):
    rows = "joints: [{a: l, rod: m}, {a: l/3, rod: m}]"
    arm = lc.derive(table(tmp_path, "dh", rows, {"l": 0.5, "m": 2}), symbolic_parameters=True)
    assert not arm.M.atoms(sp.Float)
    assert not arm.accelerations.atoms(sp.Float)
    assert arm.meanings[sp.Symbol("m")] == "mass of link1, kg"


FORMULAS = {
    "dh": "gravity: [0, -g*cos(twist), -g*sin(twist)]\njoints:\n"
    "- {a: reach, alpha: twist + pi/2, theta: 2*twist - l1*l2, point_mass: m*l1/l2}\n"
    "- {a: sqrt(l1^2 + l2^2), d: l1 + 0.1, mass: m + 1, center: [-l2/2, 0, l1^12],"
    " inertia: [m*l1^2/12, m*l1^2/12, m*l1^2/9], armature: m/l1^2, damping: l1 + l2}",
    "modified_dh": "joints: [{rod: 2*m + 1}, {a: l1 + l2, alpha: twist - 0.2, d: reach, rod: m}]\n"
    "tool: {xyz: [(l1 - l2)^2, 0, 0]}",
    "poe": "joints: [{axis: [0, 1, 0], point: [0, 0, l1], rod: m},"
    " {axis: [0, 0, 1], point: [reach, 0, l2], point_mass: m}]\ntool: {xyz: [l1 + l2, l2, 0]}",
}


@pytest.mark.parametrize("convention", FORMULAS)
def test_formulas_follow_their_symbols(tmp_path, convention):
    def robot(values):
        return table(tmp_path, convention, FORMULAS[convention], values | {"reach": "2*l1 + l2"})

    first = {"l1": 0.5, "l2": 0.4, "twist": 0.3, "m": 2, "g": 9}
    other = {"l1": 0.9, "l2": 0.7, "twist": -1.1, "m": 3, "g": 4}
    equations = lc.derive(robot(first), symbolic_parameters=True)
    assert set(map(str, equations.parameters)) <= {*first, "reach"}
    M, bias = (x.subs(equations.definitions.items()) for x in (equations.M, equations.bias))
    if convention != "dh":
        other["g"] = 9.81  # the symbol that `derive` gives to standard gravity
    model, q, v = lc.Model(robot(other)), (0.4, -0.8), (0.3, 0.5)
    state = at(equations, q, v) | {sp.Symbol(name): x for name, x in other.items()}
    np.testing.assert_allclose(evaluate(M, state), model.mass_matrix(q), atol=1e-12)
    expected = model.inverse_dynamics(q, v, [0, 0]) + model.friction(v)
    np.testing.assert_allclose(evaluate(bias, state), expected, atol=1e-12)


def test_a_sum_is_multiplied_out_and_a_chain_of_formulas_is_not(tmp_path):
    robot = table(tmp_path, "dh", "joints: [{a: l + d, point_mass: m}]", {"l": 1, "d": 2, "m": 3})
    m, length, d = sp.symbols("m l d")
    assert sp.expand(lc.derive(robot, symbolic_parameters=True).M[0] - m * (length + d) ** 2) == 0
    doubling = {"p0": 1} | {f"p{k + 1}": f"p{k} * sqrt(p{k})" for k in range(60)}
    robot = table(tmp_path, "dh", "joints: [{a: p60, point_mass: 1}]", doubling)
    assert lc.derive(robot).M[0] == 1
    assert lc.derive(robot, symbolic_parameters=True).M[0] == sp.sympify("m1 * p60**2")


def test_a_derived_parameter_keeps_its_name_and_follows_the_others(tmp_path):
    values = {"l": 2, "d": 1, "m": 3, "whole": "l + d", "lc": "sqrt(whole)", "unused": "2*l"}
    robot = table(tmp_path, "dh", "joints: [{a: lc, point_mass: m}]", values)
    arm = lc.derive(robot, symbolic_parameters=True)
    length, d, m, center = sp.symbols("l d m lc")
    assert arm.M[0] == m * center**2
    assert arm.parameters[center] == pytest.approx(3**0.5)
    assert arm.M[0].subs(arm.definitions.items()) == m * (length + d)
    assert "whole = d + l, lc = sqrt(whole)." in arm.notes[-1]
    for given, whole in (({}, 3), ({"l": 4}, 5), ({"whole": 7}, 7), ({"l": 4, "lc": 3}, 9)):
        assert arm.linearize([0], parameters=given)[1][1, 0] == pytest.approx(1 / (3 * whole))
    B = arm.linearize([0], symbolic=True, parameters={"l": 4})[1]
    assert sp.simplify(B[1] - 1 / (m * (4 + d))) == 0
    with pytest.raises(lc.InputError, match="lc = sqrt"):
        arm.linearize([0], parameters={"l": -5})

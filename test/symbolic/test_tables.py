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

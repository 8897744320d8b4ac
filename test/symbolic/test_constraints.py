import runpy
from pathlib import Path

import numpy as np
import pytest
import sympy as sp
from support.closed_forms import at, evaluate, vanishes
from sympy.physics.mechanics import LagrangesMethod, dynamicsymbols

import lagrange_control as lc

x, y, z, vx, vy, vz, m, g, length, t = sp.symbols("x y z vx vy vz m g l t")
ON_CIRCLE = x**2 + y**2 - length**2


def particle():
    values = {m: 2.0, g: 9.81, length: 0.5}
    T = m * (vx**2 + vy**2) / 2
    return lc.derive_from_energies(T, m * g * y, [x, y], [vx, vy], parameters=values)


@pytest.fixture(scope="module")
def examples():
    folder = Path(__file__).parents[2] / "examples"
    return {x: runpy.run_path(str(folder / f"{x}.py")) for x in ("four_bar", "differential_drive")}


@pytest.fixture(scope="module", params=["four_bar", "differential_drive", "moving and mixed"])
def system(request, examples):
    """Constrained equations, and a consistent state in which they move."""
    if request.param == "four_bar":
        equations, guess = examples["four_bar"]["linkage"], [1.2, 0.3, 1.3]
    elif request.param == "differential_drive":
        equations, guess = examples["differential_drive"]["robot"], [0.1, 0.2, 0.3, 0.4, 0.5]
    else:
        T, V = (vx**2 + vy**2 + vz**2) / 2, (x**2 + y**2) / 2
        equations = lc.derive_from_energies(T, V, [x, y, z], [vx, vy, vz]).constrained(
            holonomic=sp.Eq(z, sp.sin(t) + x**2 / 4), nonholonomic=vy - z * vx - sp.cos(t) / 5
        )
        guess = [0.3, 0.2, 0.1]
    return equations, *equations.consistent_state(guess, np.linspace(1, 2, len(guess)))


def test_accelerations_and_constraint_forces_agree_with_lagranges_method(system):
    equations, q, v = system
    n, given = len(q), equations.constraints
    tau = np.linspace(0.2, -0.3, len(equations.tau))
    paths = sp.Matrix(dynamicsymbols(f"s:{n}"))
    swaps = dict(zip(equations.x, [*paths, *paths.diff(t)], strict=True)) | equations.parameters
    work = equations.forces.subs(dict(zip(equations.tau, tau, strict=True))).dot(equations.q)
    method = LagrangesMethod(
        (equations.L + work).xreplace(swaps),
        paths,
        hol_coneqs=[f.xreplace(swaps) for f in given.holonomic] or None,
        nonhol_coneqs=[f.xreplace(swaps) for f in given.nonholonomic] or None,
    )
    method.form_lagranges_equations()
    state = dict(zip([*paths.diff(t), *paths, t], map(sp.Float, [*v, *q, 0]), strict=True))
    matrix, right, rows = (
        np.array(part.xreplace(state), dtype=float)
        for part in (method.mass_matrix_full, method.forcing_full, method.lam_coeffs)
    )
    solution = np.linalg.solve(matrix, right).ravel()
    expected = solution[n : 2 * n], -rows.T @ solution[2 * n :]  # SymPy has λ on the left

    log = equations.simulate(q, v, 0.01, lambda *_: tau)
    values = at(equations, q, v, tau) | {t: 0}
    in_symbols = [
        np.array(part.subs(values).doit(), dtype=float).ravel()
        for part in (equations.accelerations, equations.constraint_forces)
    ]
    for ours in ((log.acceleration[0], log.constraint_forces[0]), in_symbols):
        np.testing.assert_allclose(ours, expected, rtol=1e-9, atol=1e-9)


def test_the_reduced_form_gives_the_same_accelerations(system):
    equations, q, v = system
    tau = np.linspace(0.2, -0.3, len(equations.tau))
    kept = [3, 4] if len(q) == 5 else [0]
    reduced = equations.reduced([equations.q[i] for i in kept])
    values = at(equations, q, v, tau) | {t: 0}
    a = equations.simulate(q, v, 0.01, lambda *_: tau).acceleration[0]
    assert reduced.bias.free_symbols & set(equations.v) <= set(reduced.u)
    np.testing.assert_allclose(evaluate(reduced.S * reduced.u + reduced.offset, values), v)
    residual = reduced.M * sp.Matrix(a[kept]) + reduced.bias - reduced.forces
    np.testing.assert_allclose(evaluate(residual, values), 0, atol=1e-10)


def test_constraints_hold_after_a_minute(system):
    equations, q, v = system
    log = equations.simulate(q, v, 60.0, rate=5)
    given = [*equations.constraints.holonomic, *equations.constraints.rates]
    errors = sp.lambdify([t, list(equations.x)], [f.subs(equations.parameters) for f in given])
    assert np.abs(errors(log.time, np.hstack([log.position, log.velocity]).T)).max() < 1e-8
    assert np.abs(log.velocity[-10:]).max() > 0.1
    if t not in equations.free_symbols:  # projecting must not be what keeps it on track
        energy = equations.T + equations.V
        ends = [evaluate(energy, at(equations, log.position[i], log.velocity[i])) for i in (0, -1)]
        assert ends[1] == pytest.approx(ends[0], rel=1e-6)


def test_a_rod_carries_the_weight_and_the_centripetal_force():
    equations = particle().constrained(holonomic=ON_CIRCLE)
    bottom = {x: 0, y: -length, vy: 0} | dict.fromkeys(equations.tau, 0)
    assert equations.solved
    expected = sp.Matrix([0, m * g + m * vx**2 / length])
    assert vanishes(equations.constraint_forces.subs(bottom) - expected)
    assert "lambda1 =" in equations.text()


def test_a_constrained_pendulum_linearises_to_its_frequency():
    A, _ = particle().constrained(holonomic=ON_CIRCLE).linearize([0, -0.5], tau=[0, 0])
    assert A[2, 0] == pytest.approx(-9.81 / 0.5)


def test_a_robots_tool_stays_on_a_wall():
    robot = lc.load_robot("two_link")
    free = lc.derive(robot)
    equations = free.constrained(holonomic=free.pose("tool")[0, 3] - 0.6)
    log = equations.simulate(*equations.consistent_state([0.8, -1.2]), 1.0)
    tool = lc.Model(robot).pose(log.position, "tool")[:, :3, 3]
    np.testing.assert_allclose(tool[:, 0], 0.6, atol=1e-12)
    assert np.ptp(tool[:, 2]) > 0.5


def test_an_inconsistent_state_is_refused_and_can_be_mended():
    equations = particle().constrained(holonomic=ON_CIRCLE)
    with pytest.raises(lc.InputError, match=r"position breaks holonomic\[0\] by 0.09.*consistent_"):
        equations.simulate([0.3, -0.5], [0, 0], 1)
    with pytest.raises(lc.InputError, match="velocity breaks"):
        equations.simulate([0.3, -0.4], [1, 0], 1)
    state = equations.consistent_state([0.3, -0.5], [1, 0], keep=x)
    np.testing.assert_allclose(state, [[0.3, -0.4], [1, 0.75]])
    with pytest.raises(lc.InputError, match="No consistent state"):
        equations.consistent_state([0.7, -0.5], keep=["x"])


def test_redundant_constraints_are_named():
    with pytest.raises(lc.InputError, match=r"holonomic\[0\] and nonholonomic\[0\] depend"):
        particle().constrained(holonomic=ON_CIRCLE, nonholonomic=x * vx + y * vy)
    touching = particle().constrained(holonomic=ON_CIRCLE).constrained(holonomic=y + length)
    with pytest.raises(lc.InputError, match="At this position the constraints are redundant"):
        touching.simulate([0, -0.5], [0, 0], 1)


def test_a_constraint_that_runs_out_of_reach_is_reported():
    equations = particle().constrained(holonomic=[ON_CIRCLE, x - t])
    with pytest.raises(lc.RunError, match=r"t = 0\.(5|49)"):
        equations.simulate([0, -0.5], [1, 0], 1)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "at least one"),
        ({"holonomic": vx}, "as nonholonomic"),
        ({"holonomic": m - 1}, "none of the coordinates"),
        ({"holonomic": x == y}, "not =="),
        ({"nonholonomic": sp.Matrix([[x, 1]])}, r"A \* v"),
        ({"nonholonomic": vx**2 - vy}, "not linear"),
        ({"holonomic": x - sp.Symbol("y", real=True)}, "Two different symbols"),
    ],
)
def test_bad_constraints_get_a_message(given, message):
    with pytest.raises(lc.InputError, match=message):
        particle().constrained(**given)


def test_velocities_that_are_not_independent_are_refused(examples):
    robot = examples["differential_drive"]["robot"]
    with pytest.raises(lc.InputError, match="2 independent velocities"):
        robot.reduced(["left"])
    with pytest.raises(lc.InputError, match="do not follow"):
        robot.reduced(["x", "y"])


def test_the_four_bar_example_keeps_its_energy(examples, tmp_path):
    _, energy = examples["four_bar"]["main"](tmp_path / "picture.png", 1.0)
    assert np.ptp(energy) < 1e-8
    assert (tmp_path / "picture.png").stat().st_size


def test_the_differential_drive_closes_in_on_its_path_as_designed(examples, tmp_path):
    log, error = examples["differential_drive"]["main"](tmp_path / "picture.png", 4.0)
    start, rate = np.array([-0.05, 0.4]), np.pi * np.array([0.15, 0.14])
    time = log.time[:, None]
    designed = (start + (rate + 3 * start) * time) * np.exp(-3 * time)
    np.testing.assert_allclose(error, np.linalg.norm(designed, axis=1), atol=1e-8)

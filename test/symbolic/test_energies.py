import numpy as np
import pytest
import sympy as sp
from support.closed_forms import at, evaluate, vanishes
from sympy.physics.mechanics import LagrangesMethod, dynamicsymbols

import lagrange_control as lc
from lagrange_control.symbolic.numeric import python_function

x, theta, vx, omega, t = sp.symbols("x theta vx omega t")
M, m, length, g, k, b, F = sp.symbols("M m l g k b F")
U = dynamicsymbols("u")


def cart_pole(**options):
    bob = sp.Matrix([x + length * sp.sin(theta), length * sp.cos(theta)])
    speed = bob.jacobian([x, theta]) * sp.Matrix([vx, omega])
    T = M * vx**2 / 2 + m * speed.dot(speed) / 2
    return lc.derive_from_energies(
        T, m * g * bob[1], [x, theta], [vx, omega], forces=[F, 0], inputs=[F], **options
    )


def oscillator(**options):
    return lc.derive_from_energies(m * vx**2 / 2, k * x**2 / 2, x, vx, **options)


def test_cart_pole_reads_as_in_the_textbook():
    equations = cart_pole()
    coupling = m * length * sp.cos(theta)
    assert sp.Matrix([[M + m, coupling], [coupling, m * length**2]]) == equations.M
    assert sp.Matrix([[0, -m * length * omega * sp.sin(theta)], [0, 0]]) == equations.C
    push = F + m * sp.sin(theta) * (length * omega**2 - g * sp.cos(theta))
    assert vanishes(equations.accelerations[0] - push / (M + m * sp.sin(theta) ** 2))


def test_cart_pole_linearises_as_in_the_textbook():
    A, B = cart_pole().linearize([0, 0], symbolic=True)
    lower = sp.Matrix([[0, -m * g / M, 0, 0], [0, (M + m) * g / (M * length), 0, 0]])
    assert vanishes(A - sp.eye(4)[2:, :].col_join(lower))
    assert vanishes(B - sp.Matrix([0, 0, 1 / M, -1 / (M * length)]))
    values = {M: 2.0, m: 0.3, length: 0.7, g: 9.81}
    for ours, theirs in zip(cart_pole(parameters=values).linearize([0, 0]), (A, B), strict=True):
        np.testing.assert_allclose(ours.squeeze(), evaluate(theirs, values), atol=1e-13)


def test_a_robots_linearisation_is_the_slope_of_its_dynamics():
    robot = lc.load_robot("ur5").with_values(damping=np.full(6, 0.5), friction=np.full(6, 2.0))
    model, point = lc.Model(robot), np.random.default_rng(0).normal(size=18)

    def rate(q, v, tau):
        return np.r_[v, model.forward_dynamics(q, v, tau - model.friction(v))]

    steps = 1e-6 * np.eye(18)
    slopes = [rate(*(point + h).reshape(3, 6)) - rate(*(point - h).reshape(3, 6)) for h in steps]
    ours = np.hstack(lc.derive(robot).linearize(point[:6], point[6:12], tau=point[12:]))
    np.testing.assert_allclose(ours, np.transpose(slopes) / 2e-6, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("symbolic", [False, True])
def test_linearisation_holds_the_arm_still_unless_told_otherwise(symbolic):
    robot = lc.load_robot("two_link").with_values(friction=np.ones(2))
    equations, q = lc.derive(robot), [0.4, -0.9]
    held = equations.linearize(q, tau=lc.Model(robot).gravity(q))
    for ours, theirs in zip(equations.linearize(q, symbolic=symbolic), held, strict=True):
        np.testing.assert_allclose(np.array(ours, dtype=float), theirs, atol=1e-9)
    assert not held[0][2:, 2:].any()  # Coulomb friction has no slope


def test_turning_frames_fields_and_time_agree_with_lagranges_method():
    q = r, phi = dynamicsymbols("r phi")
    dr, dphi = r.diff(t), phi.diff(t)
    T = m * (1 + t / 3) * (dr**2 + r**2 * (dphi + sp.sin(t)) ** 2) / 2
    V = k * r**2 / 2 - b * r**2 * dphi * sp.cos(t) + g * r * sp.sin(phi)
    equations = lc.derive_from_energies(T, V, q)
    swaps = {x.diff(t, 2): a for x, a in zip(q, equations.a, strict=True)}
    swaps |= dict(zip([dr, dphi, *q], [*equations.v, *equations.q], strict=True))
    theirs = LagrangesMethod(T - V, q).form_lagranges_equations().xreplace(swaps)
    assert vanishes(sp.Matrix([x.lhs for x in equations.euler_lagrange]) - theirs)
    assert vanishes(equations.M * equations.a + equations.C * equations.v + equations.g - theirs)
    assert "gyroscopic" in equations.text(steps=True)


def test_floats_leave_no_rounding_noise():
    bob = 0.7 * sp.Matrix([sp.sin(theta), sp.cos(theta)]).diff(theta) * omega
    equations = lc.derive_from_energies(0.5 * 0.3 * bob.dot(bob), 0, theta, omega)
    assert equations.M[0] == sp.Float(0.147)


def test_a_damped_oscillator_follows_the_exact_solution(tmp_path):
    equations = oscillator(dissipation=b * vx**2 / 2, parameters={m: 2, k: 1, "b": 0.4})
    log = equations.simulate([1], [0], 5.005, parameters={"k": 8.02})
    assert log.time[-1] == 5.005
    exact = np.exp(-0.1 * log.time) * (np.cos(2 * log.time) + 0.05 * np.sin(2 * log.time))
    np.testing.assert_allclose(log.position[:, 0], exact, atol=1e-8)
    lc.plot(log, tmp_path / "run.png")
    log.save(tmp_path / "run.csv")
    np.testing.assert_array_equal(lc.load_log(tmp_path / "run.csv").position, log.position)


def test_a_short_push_gives_its_whole_impulse():
    equations = oscillator(parameters={m: 2, k: 0})
    log = equations.simulate([0], [0], 10, lambda t, q, v: [100.0 * (7 <= t < 7.02)])
    assert log.velocity[-1, 0] == pytest.approx(1.0, abs=1e-7)
    assert log.effort.max() == log.inputs.max() == 100


def test_coulomb_friction_stops_a_block_where_its_energy_is_spent():
    equations = oscillator(dissipation=b * abs(vx), parameters={m: 2, k: 0, b: 4})
    assert equations.friction[0] == b * sp.sign(vx)
    assert equations.simulate([0], [3], 4).position[-1, 0] == pytest.approx(2.25, abs=1e-6)


def test_a_robot_keeps_its_energy():
    equations = lc.derive(lc.load_robot("triple_pendulum"), symbolic_parameters=True)
    log = equations.simulate([0.3, -0.8, 1.1], [0, 0, 0], 1.0, parameters={"m2": 3.0})
    heavier = {sp.Symbol("m2"): 3.0}
    first, last = (
        evaluate(
            equations.T + equations.V, at(equations, log.position[i], log.velocity[i]) | heavier
        )
        for i in (0, -1)
    )
    assert np.abs(log.velocity).max() > 5
    assert last == pytest.approx(first, abs=1e-7)


def test_a_motion_that_blows_up_is_reported():
    equations = lc.derive_from_energies(vx**2 / 2, -(x**4), x, vx)
    with pytest.raises(lc.RunError, match=r"t = 0\.9"):
        equations.simulate([1], [0], 5)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (("vx**2", 0, x, vx), {}, "SymPy expressions"),
        ((k * x**2, vx * 0, x, vx), {}, "none of the velocities"),
        ((vx**4, 0, x, vx), {}, "quadratic"),
        ((vx**2, 0, [x, theta], [vx]), {}, "each of the 2"),
        ((vx**2, 0, [x]), {}, "each of the 1"),
        ((vx**2, 0, [], []), {}, "1 to 24"),
        ((vx**2, 0, [2 * x], [vx]), {}, "must be symbols"),
        ((vx**2, 0, [vx], [vx]), {}, "different symbols"),
        ((vx**2, sp.Symbol("x", real=True), x, vx), {}, "Two different symbols are called x"),
        ((vx**2, sp.Function("U")(x), x, vx), {}, "unknown function"),
        ((vx**2, sp.nan, x, vx), {}, "finite"),
        ((vx**2, 0, x, vx), {"forces": [1, 2]}, "1 entries"),
        ((vx**2, 0, x, vx), {"inputs": [F]}, "Give forces"),
        ((vx**2, F * x, x, vx), {"inputs": [F], "forces": [F]}, "forces only"),
        ((m * vx**2, 0, x, vx), {"parameters": {m: "heavy"}}, "parameter m"),
    ],
)
def test_bad_energies_get_a_message(arguments, options, message):
    with pytest.raises(lc.InputError, match=message):
        lc.derive_from_energies(*arguments, **options)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"parameters": {m: 1}}, "No value is known for k"),
        ({"parameters": {m: 1, k: 1, "mass": 1}}, "Unknown parameter 'mass'"),
        ({"position": [0, 0]}, "shape"),
        ({"duration": -1}, "positive"),
        ({"duration": 1e9}, "limit"),
        ({"tau": [1.0]}, "function"),
        ({"tau": lambda t, q, v: [np.nan]}, "finite"),
    ],
)
def test_bad_runs_get_a_message(changes, message):
    good = {"position": [0], "velocity": [0], "duration": 1, "parameters": {m: 1, k: 1}}
    with pytest.raises(lc.InputError, match=message):
        oscillator().simulate(**good | changes)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((vx**2, 0, x, vx), {"forces": {x: F}}, "forces must be a list"),
        ((vx**2 + omega**2, 0, {x, theta}, [vx, omega]), {}, "q must be a list"),
        ((sp.Eq(sp.Symbol("T"), vx**2), 0, x, vx), {}, "not the equation"),
        ((k * x**2, m * vx**2, x, vx), {}, "It comes before V"),
        ((vx**2 + sp.Derivative(x, t) ** 2, 0, x, vx), {}, "does not change with time"),
        ((vx**2, 0, x, vx), {"forces": [U.diff(t)], "inputs": [U]}, "rate of an input"),
        ((vx**2, 0, x, vx), {"dissipation": b * x}, "gives no force"),
        ((vx**2, 0, x, vx), {"forces": [-sp.Symbol("x_ddot")]}, "x_ddot is the name"),
        ((U.diff(t) ** 2, 0, U), {"forces": [-sp.Symbol("u_dot")]}, "u_dot is the name"),
    ],
)
def test_what_would_be_misread_is_refused(arguments, options, message):
    with pytest.raises(lc.InputError, match=message):
        lc.derive_from_energies(*arguments, **options)


@pytest.mark.parametrize(
    "name", ["Heaviside", "Min", "Max", "sinc", "sec", "csc", "cot", "coth", "sech", "csch", "acot"]
)
@pytest.mark.parametrize("at", [-0.7, 0.3])
def test_functions_that_math_lacks_are_evaluated_on_every_sympy(name, at):
    function = getattr(sp, name)(x, 0) if name in ("Min", "Max") else getattr(sp, name)(x)
    assert python_function([function], [x])(at) == [pytest.approx(float(function.subs(x, at)))]


def test_a_one_sided_spring_gives_back_the_speed():
    bumper = lc.derive_from_energies(vx**2 / 2, sp.Heaviside(x) * x**2, x, vx)
    assert bumper.simulate([-1], [1], 5).velocity[-1, 0] == pytest.approx(-1, abs=1e-7)


@pytest.mark.parametrize("symbolic", [False, True])
def test_magnetic_levitation_is_linearised_only_at_a_given_current(symbolic):
    ball = lc.derive_from_energies(vx**2 / 2, -9 * x, x, vx, forces=[-(F**2) / x**2], inputs=[F])
    with pytest.raises(lc.InputError, match="Give tau"):
        ball.linearize([1], symbolic=symbolic)
    A, B = ball.linearize([1], tau=[3], symbolic=symbolic)
    assert (A[1, 0], B[1, 0]) == pytest.approx((18, -6))


def test_a_force_that_jumps_has_no_slope():
    with pytest.raises(lc.SingularError, match="jumps"):
        lc.derive_from_energies(vx**2 / 2, abs(x), x, vx).linearize([0])


def test_a_bead_on_a_hoop_linearises_without_floats_at_numpys_pi():
    T = m * length**2 * (omega**2 + k**2 * sp.sin(theta) ** 2) / 2
    bead = lc.derive_from_energies(T, -m * g * length * sp.cos(theta), theta, omega)
    A, _ = bead.linearize([np.pi], symbolic=True, parameters={length: 2})
    assert A[1, 0].expand() == k**2 + g / 2


def test_a_pendulum_in_x_and_y_has_the_textbook_tension_and_only_states_on_its_circle():
    X, Y = dynamicsymbols("x y")
    T = m * (X.diff(t) ** 2 + Y.diff(t) ** 2) / 2
    free = lc.derive_from_energies(T, m * g * Y, [X, Y], forces=[0, 0], parameters={length: 2})
    bob = free.constrained(holonomic=X**2 + Y**2 - length**2)
    (_, y), (dx, dy) = bob.q, bob.v
    textbook = m * (g * y - dx**2 - dy**2) / (2 * (x**2 + y**2))
    assert vanishes(bob.multiplier_values[0] - textbook)
    assert sp.count_ops(bob.multiplier_values[0]) <= sp.count_ops(textbook) + 1
    assert not bob.accelerations.has(m)
    assert bob.reduced([X.diff(t)]) == bob.reduced([X])
    assert bob.linearize([0, -length], symbolic=True)[0][2, 0] == -g / length
    with pytest.raises(lc.InputError, match="breaks"):
        bob.linearize([0, 1], symbolic=True)

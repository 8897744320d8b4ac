"""The sections of a derivation, independent of the output format."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations_with_replacement, product
from typing import Any

import sympy

from lagrange_control.errors import SingularError
from lagrange_control.symbolic.algebra import is_short
from lagrange_control.symbolic.lagrangian import LagrangianSystem
from lagrange_control.symbolic.numeric import parameter_symbols

_MOST_TO_REPEAT = 600  # operations. A longer T or L only repeats M and V.


@dataclass(frozen=True)
class Name:
    """A part of the equations, such as M[1,2], in both notations."""

    text: str
    latex: str
    indices: tuple[int, ...] = ()


Results = list[tuple[Name | sympy.Expr, sympy.Expr]]


@dataclass(frozen=True)
class Section:
    """A heading, a sentence, the rule that is applied (as text and as LaTeX), and its results.

    An empty list of results means that all are zero, and None that they are not listed.
    """

    title: str
    remark: str
    rule: tuple[str, str] | None
    results: Results | None
    whole: tuple[tuple[str, sympy.Matrix], ...] = ()  # the same as matrices, with LaTeX names


def preface(equations: LagrangianSystem, digits: int) -> list[str]:
    """What a reader must know before using the formulas."""
    return [
        f"Entries that are not listed are zero. Numbers are shown to {digits} digits.",
        *equations.notes,
    ]


def symbol_table(equations: LagrangianSystem) -> list[tuple[list[sympy.Symbol], float | None, str]]:
    """Rows of symbols, their value if they have one, and what they mean."""
    rows: list[tuple[list[sympy.Symbol], float | None, str]] = [
        (list(states), None, f"position, velocity and acceleration of {name}")
        for name, *states in zip(
            equations.joint_names, equations.q, equations.v, equations.a, strict=True
        )
    ]
    for symbol in equations.tau:
        on = [
            x for x, Q in zip(equations.joint_names, equations.forces, strict=True) if Q.has(symbol)
        ]
        own = len(on) == 1 and symbol in list(equations.forces)
        rows.append(([symbol], None, f"effort on {on[0]}" if own else "input"))
    for symbol in parameter_symbols(equations):
        meaning = equations.meanings.get(symbol, "parameter")
        rows.append(([symbol], equations.parameters.get(symbol), meaning))
    return rows


def sections(equations: LagrangianSystem, *, steps: bool) -> Iterator[Section]:
    """M, C, g and the equations. With `steps`, also everything that leads to them."""
    each = range(len(equations.q))
    natural = equations._is_natural
    if steps:
        yield from _jacobians(equations)
        yield from _energies(equations)
    yield Section(
        "Mass matrix",
        "M is symmetric: its upper triangle gives the lower.",
        (
            "M[i,j] = d2L/(dqd[i] dqd[j])",
            r"M_{i,j} = \frac{\partial^2 L}{\partial\dot q_i\,\partial\dot q_j}",
        )
        if steps
        else None,
        _entries("M", "M", equations.M, combinations_with_replacement(each, 2)),
        (("M", equations.M),),
    )
    if steps:
        triples = [(i, *pair) for i in each for pair in combinations_with_replacement(each, 2)]
        yield Section(
            "Christoffel symbols",
            "They say how M changes with q, and are symmetric in the last two indices.",
            (
                "Gamma[i,j,k] = (dM[i,j]/dq[k] + dM[i,k]/dq[j] - dM[j,k]/dq[i])/2",
                r"\Gamma_{i,j,k} = \frac12\left(\frac{\partial M_{i,j}}{\partial q_k} + \frac{"
                r"\partial M_{i,k}}{\partial q_j} - \frac{\partial M_{j,k}}{\partial q_i}\right)",
            ),
            _entries("Gamma", r"\Gamma", equations.christoffel, triples),
        )
    yield Section(
        "Coriolis matrix",
        "This is the Christoffel form, for which dM/dt - 2C is skew."
        if natural
        else "This is the Christoffel form, plus gyroscopic terms and the change of M with time.",
        ("C[i,j] = sum of Gamma[i,j,k] qd[k]", r"C_{i,j} = \sum_k \Gamma_{i,j,k}\,\dot q_k")
        if steps and natural
        else None,
        _entries("C", "C", equations.C, product(each, each)),
        (("C", equations.C),),
    )
    yield Section(
        "Gravity",
        "These forces hold the system still.",
        ("g[i] = dV/dq[i]", r"g_i = \frac{\partial V}{\partial q_i}")
        if steps and natural
        else None,
        _entries("g", "g", equations.g),
        (("g", equations.g),),
    )
    if friction := _entries("friction", r"\mathit{friction}", equations.friction):
        yield Section("Friction", "These forces are lost to the motion.", None, friction)
    yield from _motion(equations)


def _jacobians(equations: LagrangianSystem) -> Iterator[Section]:
    for link, J in getattr(equations, "jacobians", {}).items():
        columns = range(J.cols)
        yield Section(
            f"Jacobian of {link}",
            "Its centre of mass moves at Jv times the joint velocities, and it turns at Jw times "
            "them, both in the root link's axes. Rows 1 to 3 are x, y and z.",
            None,
            _entries("Jv", "(J_v)", J[:3, :], product(range(3), columns))
            + _entries("Jw", "(J_w)", J[3:, :], product(range(3), columns)),
            (("J_v", J[:3, :]), ("J_w", J[3:, :])),
        )


def _energies(equations: LagrangianSystem) -> Iterator[Section]:
    robot, short = hasattr(equations, "jacobians"), is_short(equations.T, _MOST_TO_REPEAT)
    remark = "Each link has its mass m, and its inertia I turned by its rotation R. Rotors add Jr."
    yield Section(
        "Kinetic energy",
        (remark if robot else "") + ("" if short else " Its coefficients are listed as M below."),
        (
            "T = qd' (Jr + sum of m Jv' Jv + Jw' R I R' Jw) qd/2 = qd' M qd/2",
            r"T = \tfrac12\,\dot q^\top\Big(J_r + \sum_{\text{links}} m\,J_v^\top J_v + J_w^\top "
            r"R\,I\,R^\top J_w\Big)\dot q = \tfrac12\,\dot q^\top M\,\dot q",
        )
        if robot
        else None,
        [(Name("T", "T"), equations.T)] if short else None,
    )
    plain, latex = "V = -sum of m gravity' p", r"V = -\sum_{\text{links}} m\,\vec g^{\,\top} p"
    if getattr(equations, "spring_energy", 0) != 0:
        plain += " + sum of k (q - rest)^2 / 2"
        latex += r" + \sum_{\text{springs}} \tfrac12 k\,(q - q_r)^2"
    yield Section(
        "Potential energy",
        "Each link's centre of mass is at p, in the root link's frame." if robot else "",
        (plain, latex) if robot else None,
        [(Name("V", "V"), equations.V)],
    )
    lagrangian: Results | None = [(Name("L", "L"), equations.L)] if short else None
    yield Section("Lagrangian", "", ("L = T - V", "L = T - V"), lagrangian)


def _motion(equations: LagrangianSystem) -> Iterator[Section]:
    constraints = equations.constraints
    right = ("tau", r"\tau") if equations.forces == equations.tau else ("Q", "Q")
    if right[0] == "Q":
        yield Section("Generalised forces", "", None, _entries("Q", "Q", equations.forces))
    if len(constraints):
        right = (f"{right[0]} + A' lambda", rf"{right[1]} + A^\top\lambda")
        given = (*constraints.holonomic, *constraints.nonholonomic)
        places = product(range(len(given)), range(len(equations.q)))
        yield Section(
            "Constraints",
            "Each has a row of A, and a multiplier that says how hard it pushes.",
            None,
            [*((sympy.S.Zero, f) for f in given), *_entries("A", "A", constraints.A, places)],
        )
    short = is_short(equations.M, _MOST_TO_REPEAT) and is_short(equations.bias, 2 * _MOST_TO_REPEAT)
    has_friction = any(entry != 0 for entry in equations.friction)
    yield Section(
        "Euler-Lagrange equations",
        "" if short else "Written out, they would repeat the entries above.",
        (
            f"M qdd + C qd + g{' + friction' * has_friction} = {right[0]}",
            r"M\,\ddot q + C\,\dot q + g"
            + r" + \mathit{friction}" * has_friction
            + f" = {right[1]}",
        ),
        [(x.rhs, x.lhs) for x in equations.euler_lagrange] if short else None,
    )
    rule = (
        f"qdd = inverse(M) ({right[0]} - C qd - g{' - friction' * has_friction})",
        rf"\ddot q = M^{{-1}}({right[1]} - C\,\dot q - g"
        + r" - \mathit{friction}" * has_friction
        + ")",
    )
    remark = "The state is the positions and the velocities, whose rates are the velocities and "
    if not equations.solved:
        remark += "the accelerations. Those are too long to write out: solve for them in numbers."
        yield Section("State-space form", remark, rule, None)
        return
    remark += "these accelerations."
    if len(equations.q) + len(constraints) > 1:
        remark += " They are by Cramer's rule: first come its right-hand sides and its determinant."
    try:
        yield Section("State-space form", remark, rule, _solved(equations))
    except SingularError as error:  # M, C and g are right all the same
        yield Section("State-space form", str(error), None, None)


def _solved(equations: LagrangianSystem) -> Results:
    """Cramer's rule with names for the parts that every row shares."""
    (adjugate, determinant), right = equations._solution.inverse, equations._solution.right
    unknowns = [*equations.a, *equations.constraints.multipliers]
    if len(unknowns) == 1:
        return [(unknowns[0], equations.accelerations[0])]
    taken = {str(x) for x in equations.free_symbols}

    def named(name: str) -> sympy.Symbol:
        return named(name + "x") if name in taken else sympy.Symbol(name)

    delta, net = named("Delta"), [named(f"r{i + 1}") for i in range(len(unknowns))]
    rows = [sympy.Add(*(x * r for x, r in zip(row, net, strict=True))) for row in adjugate.tolist()]
    return [
        *zip(net, right, strict=True),
        (delta, determinant),
        *((x, row / delta) for x, row in zip(unknowns, rows, strict=True)),
    ]


def _entries(
    text: str, latex: str, array: Any, places: Iterable[tuple[int, ...]] | None = None
) -> Results:
    """The entries that are not zero, counted from one. Without `places`, those of a column."""
    column = places is None
    return [
        (Name(text, latex, tuple(i + 1 for i in place)), entry)
        for place in ([(i,) for i in range(len(array))] if places is None else places)
        if (entry := array[place[0] if column else place]) != 0
    ]

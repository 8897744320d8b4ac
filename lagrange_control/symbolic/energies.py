"""derive_from_energies: the equations of any system whose T and V can be written down."""

from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any

import sympy
from sympy.core.function import AppliedUndef

from lagrange_control.errors import InputError
from lagrange_control.progress import progress
from lagrange_control.symbolic.algebra import (
    derivative,
    expressions,
    jacobian,
    plain_symbols,
    require_distinct_names,
    simplify,
)
from lagrange_control.symbolic.equations import Equations
from lagrange_control.symbolic.numeric import ParameterValues, parameter_values
from lagrange_control.symbolic.robot.series import MOST_JOINTS


def derive_from_energies(
    T: Any,
    V: Any,
    q: Any,
    v: Any = None,
    *,
    forces: Any = None,
    inputs: Any = None,
    dissipation: Any = 0,
    parameters: ParameterValues | None = None,
    name: str = "system",
) -> Equations:
    """d/dt ∂L/∂v − ∂L/∂q + ∂D/∂v = forces, with L = T − V and Rayleigh's dissipation D.

    `q` and `v` are symbols. `q` may also be functions of time, as `dynamicsymbols` makes them;
    `v` is then their derivatives. A symbol called t is the time. L must be at most quadratic in v.

    `forces` has an entry for each coordinate, in terms of the state, the time and the symbols
    `inputs`, which become `tau`. Without it, each coordinate gets an input of its own.
    `parameters` gives values to the other symbols, for simulation.
    """
    given = {"T": T, "V": V, "dissipation": dissipation, "forces": () if forces is None else forces}
    parts = {key: expressions(value, key) for key, value in given.items()}
    if wrong := [key for key in ("T", "V", "dissipation") if len(parts[key]) != 1]:
        raise InputError(f"{wrong[0]} must be one expression, not {len(parts[wrong[0]])}.")
    if inputs is not None and forces is None:
        raise InputError("inputs are the symbols in forces that can be set. Give forces too.")
    positions, tau = expressions(q, "q"), expressions(() if inputs is None else inputs, "inputs")
    if not 1 <= len(positions) <= MOST_JOINTS:
        raise InputError(f"q must have 1 to {MOST_JOINTS} coordinates, not {len(positions)}.")
    rates = [] if v is None else expressions(v, "v")
    used = sympy.Tuple(*positions, *rates, *tau, *(x for part in parts.values() for x in part))
    require_distinct_names(used.free_symbols)
    t = next((x for x in used.free_symbols if x.name == "t"), sympy.Symbol("t"))
    taken = {str(x) for x in used.free_symbols}

    def fresh(text: str) -> sympy.Symbol:
        if text in taken:  # it would pass for a constant
            raise InputError(
                f"{text} is the name that the equations give to a velocity, an acceleration or an "
                "input. Give yours in v or inputs if it is one, or else call it otherwise."
            )
        return sympy.Symbol(text)

    q = [_symbol(x, "q", t) for x in positions]
    if v is None and all(isinstance(x, AppliedUndef) for x in positions):
        rates = [x.diff(t) for x in positions]
    if len(rates) != len(q):
        raise InputError(
            f"v must have a symbol for each of the {len(q)} coordinates in q. Only coordinates "
            "made by dynamicsymbols need none, and only those have a diff(t) that is not zero."
        )
    v = [
        fresh(f"{x}_dot") if rate != 0 and rate == position.diff(t) else _symbol(rate, "v", t)
        for x, position, rate in zip(q, positions, rates, strict=True)
    ]
    swaps = {x: _symbol(x, "inputs", t) for x in tau}
    if changing := [x for x in used.atoms(sympy.Derivative) if t in x.variables and x.has(*tau)]:
        raise InputError(
            f"{changing[0]} is the rate of an input. Give it a symbol, and list that in inputs."
        )
    tau = [fresh(f"tau_{x}") for x in q] if forces is None else [swaps[x] for x in tau]
    if len({*q, *v, *tau, t}) != 2 * len(q) + len(tau) + 1:
        raise InputError("q, v and inputs must all be different symbols, and none the time t.")
    (T,), (V,), (D,), Q = (
        plain_symbols([x.xreplace(swaps) for x in part], key, q, v, t)
        for key, part in parts.items()
    )
    if forces is not None and len(Q) != len(q):
        raise InputError(f"forces must have {len(q)} entries, one for each of q, not {len(Q)}.")
    if tau and sympy.Tuple(T, V, D).has(*tau):
        raise InputError("An input may stand in forces only, not in T, V or dissipation.")
    require_distinct_names({*q, *v, *tau, *sympy.Tuple(T, V, D, *Q).free_symbols})

    columns = (q, v, [fresh(f"{x}_ddot") for x in q], tau)
    symbols = sympy.Tuple(T, V, D, *(Q or tau))
    equations = EnergyEquations(str(name), list(map(str, q)), columns, t, symbols.free_symbols)
    equations.define(T, V, D, sympy.ImmutableMatrix(Q or tau))
    equations.parameters = parameter_values(equations, parameters, allow_unknown=True)
    return equations


def _symbol(given: sympy.Expr, name: str, t: sympy.Symbol) -> sympy.Symbol:
    if isinstance(given, AppliedUndef) and given.args == (t,):
        return sympy.Symbol(given.name)
    if not isinstance(given, sympy.Symbol):
        raise InputError(f"{name} must be symbols, or functions of t alone, not {given}.")
    return given


class EnergyEquations(Equations):
    """Equations from L = ½ vᵀ M v + pᵀv − U, where M, p and U depend on q and t.

    Most systems have p = 0 and U = V. In a turning frame or a magnetic field, C gains the
    gyroscopic terms ∂pᵢ/∂qⱼ − ∂pⱼ/∂qᵢ and ∂M/∂t, and g = ∂U/∂q + ∂p/∂t.
    """

    def define(self, T: sympy.Expr, V: sympy.Expr, D: sympy.Expr, forces: sympy.Matrix) -> None:
        """Take the energies, and check that they have the form above."""
        self.T, self.V, self.forces = T, V, forces
        if not T.has(*self.v):
            raise InputError(f"T holds none of the velocities {list(self.v)}. It comes before V.")
        if D != 0 and not D.has(*self.v):
            raise InputError(
                f"dissipation holds none of the velocities {list(self.v)}, so it gives no force. "
                "A damper b has the dissipation b * v**2 / 2."
            )
        momentum, M = jacobian([self.L], self.v).T, sympy.zeros(len(self.q))
        for i, j in progress(list(combinations_with_replacement(range(M.rows), 2)), "M"):
            M[i, j] = M[j, i] = simplify(derivative(momentum[i], self.v[j]))
        if M.has(*self.v):
            raise InputError("T − V must be at most quadratic in the velocities.")
        rest = dict.fromkeys(self.v, sympy.S.Zero)
        self.M, self._p = sympy.ImmutableMatrix(M), momentum.xreplace(rest)
        self.friction = jacobian([D], self.v).T.applyfunc(simplify)
        self._is_natural = T.xreplace(rest) == 0 and not any(self._p) and not M.has(self.t)

    @cached_property
    def g(self) -> sympy.Matrix:
        U = -self.L.xreplace(dict.fromkeys(self.v, sympy.S.Zero))
        return (jacobian([U], self.q).T + jacobian(self._p, [self.t])).applyfunc(simplify)

    @cached_property
    def _gyroscopic(self) -> sympy.Matrix:
        slopes = jacobian(self._p, self.q)
        dM_dt = self.M.applyfunc(lambda entry: derivative(entry, self.t))
        return (slopes - slopes.T + dM_dt).applyfunc(simplify)

    @cached_property
    def _gamma(self) -> dict[tuple[int, int, int], sympy.Expr]:
        indices = range(len(self.q))
        slopes = [self.M.applyfunc(lambda entry, x=x: derivative(entry, x)) for x in self.q]
        return {
            (i, j, k): simplify((slopes[k][i, j] + slopes[j][i, k] - slopes[i][j, k]) / 2)
            for i in progress(indices, "Christoffel")
            for j, k in combinations_with_replacement(indices, 2)
        }

"""Equations with a value for every parameter: their accelerations, and their constraints."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np
import sympy
from numpy.typing import ArrayLike

from lagrange_control.arrays import Array, all_finite, as_vector
from lagrange_control.errors import InputError, RunError, SingularError, unknown
from lagrange_control.symbolic.lagrangian import LagrangianSystem
from lagrange_control.symbolic.numeric.evaluation import python_function

ParameterValues = Mapping[Any, Any]  # symbols or their names, to numbers

STICKING_SPEED = 1e-4  # rad/s or m/s, over which Coulomb friction builds up


def parameter_symbols(equations: LagrangianSystem) -> list[sympy.Symbol]:
    """The symbols that are neither state, input nor time: first those that have a value."""
    others = equations.free_symbols - {*equations.x, *equations.tau, equations.t}
    known = [symbol for symbol in equations.parameters if symbol in others]
    return known + sorted(others.difference(known), key=str)


def parameter_values(
    equations: LagrangianSystem, given: ParameterValues | None, *, allow_unknown: bool = False
) -> dict[sympy.Symbol, float]:
    """`given`, keyed by symbol. `allow_unknown` admits those that later constraints may use."""
    if not isinstance(given, Mapping | None):
        raise InputError(f"parameters must be a dictionary of symbols and values, not {given!r}.")
    symbols = {str(x): x for x in (*equations.parameters, *parameter_symbols(equations))}
    states = {str(x) for x in (*equations.x, *equations.tau, equations.t)}
    values = {}
    for key, value in (given or {}).items():
        name = str(key)
        if name not in symbols and (name in states or not allow_unknown):
            hint = "" if symbols else " These equations have none: see symbolic_parameters."
            raise InputError(unknown("parameter", name, symbols) + hint)
        symbol = symbols.get(name, key if isinstance(key, sympy.Symbol) else sympy.Symbol(name))
        values[symbol] = float(as_vector(value, 1, f"The parameter {name}")[0])
    return values


def smoothed(column: sympy.Matrix, v: sympy.Matrix) -> sympy.Matrix:
    """sign(v) as a steep tanh. An ODE solver would stall at the discontinuity of stiction."""
    jumps = [jump for jump in column.atoms(sympy.sign) if jump.has(*v)]
    return column.xreplace({x: sympy.tanh(x.args[0] / STICKING_SPEED) for x in jumps})


class NumericSystem:
    """Evaluates equations at (t, q, v), and solves them."""

    def __init__(self, equations: LagrangianSystem, parameters: ParameterValues | None) -> None:
        self.equations = equations
        self.size = len(equations.q)
        given = parameter_values(equations, parameters)
        values = {**equations.parameters, **given}
        for symbol, formula in reversed(equations.definitions.items()):
            if symbol not in given:
                value = formula.xreplace({x: sympy.Float(values[x]) for x in formula.free_symbols})
                if not value.is_real:
                    raise InputError(f"With these parameters, {symbol} = {formula} has no value.")
                values[symbol] = float(value)
        symbols = parameter_symbols(equations)
        if missing := [str(symbol) for symbol in symbols if symbol not in values]:
            raise InputError(
                f"No value is known for {', '.join(missing)}. Give each one, as in "
                f"parameters={{{missing[0]!r}: 1.0}}."
            )
        self.values = {symbol: values[symbol] for symbol in symbols}

    def function(
        self, outputs: Sequence[sympy.Expr], extra: Sequence[sympy.Symbol] = ()
    ) -> Callable[..., Array]:
        """The outputs as a function of t, q, v and, if there are `extra` symbols, their values."""
        equations, values = self.equations, list(self.values.values())
        compiled = python_function(outputs, [*self.values, equations.t, *equations.x, *extra])

        def evaluate(t: float, *columns: Array) -> Array:
            state = [x for column in columns for x in column.tolist()]
            try:
                result = np.array(compiled(*values, float(t), *state), dtype=np.float64)
                if all_finite(result):
                    return result
            except (ArithmeticError, ValueError, TypeError):  # the last for a complex number
                pass
            raise RunError(f"The equations have no finite, real value at {_where(t, columns[0])}.")

        return evaluate

    def state(self, position: ArrayLike, velocity: ArrayLike | None) -> tuple[Array, Array]:
        """A checked position and velocity. No velocity means rest."""
        velocity = np.zeros(self.size) if velocity is None else velocity
        return as_vector(position, self.size, "position"), as_vector(
            velocity, self.size, "velocity"
        )

    @cached_property
    def _dynamics(self) -> Callable[..., Array]:
        equations, constraints = self.equations, self.equations.constraints
        forces = smoothed(equations.forces, equations.v)
        friction = smoothed(equations.friction, equations.v)
        right = forces - (equations.bias - equations.friction + friction)
        matrix = constraints.bordered(equations.M)
        return self.function([*matrix, *right, *constraints.curvature, *forces], equations.tau)

    def solve(self, t: float, q: Array, v: Array, tau: Array) -> tuple[Array, Array, Array, Array]:
        """The accelerations, the multipliers, the applied forces and the constraint forces."""
        n = self.size
        rows = n + len(self.equations.constraints)
        values = self._dynamics(t, q, v, tau)
        matrix = values[: rows * rows].reshape(rows, rows)
        try:
            solution = cast(Array, np.linalg.solve(matrix, values[rows * rows : -n]))
        except np.linalg.LinAlgError:
            raise _singular(t, q) from None
        return solution[:n], solution[n:], values[-n:], -matrix[:n, n:] @ solution[n:]

    def require_invertible(self, q: Array, v: Array) -> None:
        """Raise unless every motion that the constraints allow has inertia."""
        n, count = self.size, len(self.equations.constraints)
        values = self._dynamics(0.0, q, v, np.zeros(len(self.equations.tau)))
        matrix = values[: (n + count) ** 2].reshape(n + count, -1)
        free = np.linalg.svd(matrix[n:, :n])[2][count:] if count else np.eye(n)
        M = free @ matrix[:n, :n] @ free.T
        scale = np.sqrt(np.abs(M.diagonal()))
        if len(M) and (
            not scale.all() or np.linalg.eigvalsh(M / np.outer(scale, scale))[0] < 1e-12
        ):
            raise _singular(0.0, q)


def _singular(t: float, q: Array) -> SingularError:
    return SingularError(
        f"The accelerations have no solution at {_where(t, q)}: some motion has no positive "
        "inertia there. Give every moving part a mass, or start elsewhere."
    )


def _where(t: float, q: Array) -> str:
    return f"t = {t:.6g} s, q = ({', '.join(f'{x:.6g}' for x in q)})"

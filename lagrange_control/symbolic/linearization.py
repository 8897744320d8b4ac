"""The linear system δẋ = A δx + B δτ about a state.

Write the equations as r(x, τ, z) = 0, where z holds the accelerations and any multipliers. Then
∂z/∂(x, τ) = −(∂r/∂z)⁻¹ ∂r/∂(x, τ), so M is only ever inverted at the one state.
"""

from typing import Any

import mpmath
import numpy as np
import sympy
from numpy.typing import ArrayLike

from lagrange_control.arrays import Array, as_vector
from lagrange_control.errors import InputError, SingularError
from lagrange_control.progress import progress
from lagrange_control.symbolic import algebra, numeric
from lagrange_control.symbolic.lagrangian import LagrangianSystem

# At 60 digits, a central difference with this step is right to every digit of a float.
_DIGITS, _STEP = 60, 2.0**-70
_CONSISTENT = 1e-5  # how far a state in symbols may be off a constraint
_AT_REST = 1e-12  # rad/s² or m/s²
_JUMP = 1e-6 / _STEP  # a steeper finite difference is a discontinuity


def numeric_matrices(
    system: numeric.NumericSystem,
    position: ArrayLike,
    velocity: ArrayLike | None,
    tau: ArrayLike | None,
) -> tuple[Array, Array]:
    """A and B as arrays."""
    equations, n, inputs = system.equations, system.size, len(system.equations.tau)
    q, v = numeric.Manifold(system).checked(*system.state(position, velocity))
    system.require_invertible(q, v)
    # Coulomb friction is held at its value, as it has no slope on either side of its jump.
    jumps = sympy.Tuple(*equations.friction, *equations.forces).atoms(sympy.sign)
    held = {jump: sympy.Dummy() for jump in jumps}
    signs = system.function(list(held), equations.tau)
    residual, unknowns = _residual(equations, held)
    variables = [*equations.x, *equations.tau, *unknowns]
    constants = [*held.values(), equations.t, *system.values]
    function = numeric.python_function(residual, variables + constants, precise=True)

    def slopes(u: Array, z: Array, columns: range) -> tuple[Array, Array]:
        point = [*q, *v, *u, *z, *signs(0.0, q, v, u), 0.0, *system.values.values()]
        return _differences(function, point, columns)

    u = np.zeros(inputs) if tau is None else as_vector(tau, inputs, "tau")
    r, by_input = slopes(u, np.zeros(len(unknowns)), range(2 * n, len(variables)))
    inverse = np.linalg.inv(by_input[:, inputs:])
    if tau is None and inputs and np.abs((inverse @ r)[:n]).max() > _AT_REST:
        _require_linear_inputs(equations)
        u = np.linalg.lstsq((inverse @ by_input[:, :inputs])[:n], -(inverse @ r)[:n], rcond=None)[0]
        r = slopes(u, np.zeros(len(unknowns)), range(0))[0]
    lower = -(inverse @ slopes(u, -inverse @ r, range(2 * n + inputs))[1])[:n]
    both = np.vstack([np.eye(n, 2 * n + inputs, n), lower + 0.0])
    return both[:, : 2 * n].copy(), both[:, 2 * n :].copy()


def symbolic_matrices(
    equations: LagrangianSystem,
    position: Any,
    velocity: Any,
    tau: Any,
    parameters: numeric.ParameterValues | None,
) -> tuple[sympy.Matrix, sympy.Matrix]:
    """A and B as SymPy matrices. Only the parameters given here become numbers."""
    n, inputs = len(equations.q), len(equations.tau)
    residual, unknowns = _residual(equations, {})
    if not algebra.is_short(sympy.Tuple(*residual), 3000):
        raise InputError("These equations are too long to linearise in symbols. Use numbers.")
    state = {
        equations.t: sympy.S.Zero,
        **_given(equations, parameters),
        **_assigned(equations.q, position, "position"),
        **_assigned(equations.v, [0] * n if velocity is None else velocity, "velocity"),
    }

    def at(matrix: sympy.Matrix, values: dict[sympy.Symbol, sympy.Expr]) -> sympy.Matrix:
        return matrix.xreplace(values).xreplace(state).applyfunc(algebra.simplify)

    constraints = equations.constraints
    known = {x: y for x, y in equations.parameters.items() if x not in state}
    for f in (*constraints.holonomic, *constraints.rates):
        error = f.xreplace(state).subs(known)
        if error.is_number and abs(error) > _CONSISTENT:
            raise InputError(f"This state breaks {f} = 0 by {float(error):.3g}.")
    cofactors, determinant = algebra.adjugate(at(algebra.jacobian(residual, unknowns), {}))
    if determinant == 0:
        raise SingularError("The accelerations have no solution at this position.")
    inverse = cofactors / determinant
    z = -inverse * at(sympy.Matrix(residual), dict.fromkeys(unknowns, sympy.S.Zero))
    u = dict.fromkeys(equations.tau, sympy.S.Zero)
    if tau is not None:
        u = _assigned(equations.tau, tau, "tau")
    elif not (unforced := at(z[:n, :], u)).is_zero_matrix and inputs:
        _require_linear_inputs(equations)
        gain = at(algebra.jacobian(z[:n, :], equations.tau), u)
        cofactors, determinant = algebra.adjugate(gain if gain.is_square else gain.T * gain)
        if determinant == 0:
            raise InputError("No one input holds this state. Give tau.")
        best = -cofactors * (unforced if gain.is_square else gain.T * unforced) / determinant
        u = dict(zip(equations.tau, best.applyfunc(sympy.simplify), strict=True))
    solution = dict(zip(unknowns, at(z, u).applyfunc(sympy.simplify), strict=True))
    lower = -inverse[:n, :] * at(
        algebra.jacobian(residual, [*equations.x, *equations.tau]), solution | u
    )
    upper = sympy.ImmutableMatrix(n, 2 * n + inputs, lambda i, j: int(j == n + i))
    both = upper.col_join(lower.applyfunc(sympy.factor))
    return both[:, : 2 * n], both[:, 2 * n :]


def _residual(
    equations: LagrangianSystem, held: dict[sympy.Expr, sympy.Symbol]
) -> tuple[list[sympy.Expr], list[sympy.Symbol]]:
    """r and z, with the parts `held` of the friction and the forces replaced."""
    constraints = equations.constraints
    lossless = algebra.product(equations.M, equations.a) + equations.bias - equations.friction
    applied = (equations.forces - equations.friction).xreplace(held) + constraints.forces
    rows = list(lossless - applied)
    if len(constraints):
        rows += list(constraints.A * equations.a + constraints.curvature)
    return rows, [*equations.a, *constraints.multipliers]


def _differences(function: Any, point: list[float], columns: range) -> tuple[Array, Array]:
    """A function's value, and its slopes along some of its arguments."""
    with mpmath.workdps(_DIGITS):
        center = [mpmath.mpf(float(x)) for x in point]
        value = np.array(function(*center), dtype=np.float64)
        slopes = np.empty((len(value), len(columns)))
        for place, column in enumerate(progress(columns, "Linearising")):
            above, below = (
                np.array(function(*center[:column], center[column] + h, *center[column + 1 :]))
                for h in (_STEP, -_STEP)
            )
            slopes[:, place] = (above - below) / (2 * _STEP)
    if (_JUMP * (1 + np.abs(value)) < np.abs(slopes).T).any():
        raise SingularError("A force jumps at this state, and has no slope. Choose one beside it.")
    return value, slopes


def _assigned(symbols: sympy.Matrix, given: Any, name: str) -> dict[sympy.Symbol, sympy.Expr]:
    values = algebra.expressions(given, name)
    if len(values) != len(symbols):
        raise InputError(f"{name} must have {len(symbols)} entries, not {len(values)}.")
    exact = (x.xreplace({y: _exact(float(y)) for y in x.atoms(sympy.Float)}) for x in values)
    return dict(zip(symbols, exact, strict=True))


def _given(
    equations: LagrangianSystem, parameters: numeric.ParameterValues | None
) -> dict[sympy.Symbol, sympy.Expr]:
    """The parameters that are given, and those whose definitions they change."""
    given = {x: _exact(y) for x, y in numeric.parameter_values(equations, parameters).items()}
    for symbol, formula in reversed(equations.definitions.items()):
        if symbol not in given and formula.free_symbols & given.keys():
            given[symbol] = formula.xreplace(given)
    return given


def _exact(value: float) -> sympy.Expr:
    """2 for 2.0 and π/2 for np.pi / 2, which would litter the result with 1.0 and 6e-17."""
    twelfths = sympy.pi * round(value / np.pi * 12) / 12
    if value.is_integer():
        return sympy.Integer(int(value))
    return twelfths if twelfths and abs(value - twelfths) < 1e-14 else sympy.Float(value)


def _require_linear_inputs(equations: LagrangianSystem) -> None:
    """The input that holds a state is found by solving linear equations."""
    if algebra.jacobian(equations.forces, equations.tau).has(*equations.tau):
        raise InputError(
            "The forces are not linear in the inputs, so several inputs may hold this state, or "
            "none. Give tau."
        )

"""Equations with a value for every parameter: accelerations, constraints and simulation."""

import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import mpmath
import numpy as np
import sympy
from numpy.typing import ArrayLike
from sympy.printing.pycode import MpmathPrinter, PythonCodePrinter

from lagrange_control.arrays import Array, all_finite, as_vector
from lagrange_control.errors import InputError, RunError, SingularError, unknown
from lagrange_control.logs.log import Log
from lagrange_control.progress import progress
from lagrange_control.symbolic.lagrangian import LagrangianSystem

ParameterValues = Mapping[Any, Any]  # symbols or their names, to numbers

STICKING_SPEED = 1e-4  # rad/s or m/s, over which Coulomb friction builds up
_CONSISTENT = 1e-6  # how far a given state may be off: what typing six decimals leaves
_INDEPENDENT = 1e-8  # the least singular value of A, with rows of unit length
_NEWTON_STEPS = 100
_LONGEST_STEP = 0.5  # rad or m, so that Newton's method stays with the nearest assembly
_MOST_OPERANDS = 50  # in one statement, since Python's compiler recurses on each
# Functions that SymPy 1.9 cannot print as Python, and what to write each in terms of.
_REWRITES = (
    ([sympy.Heaviside, sympy.Min, sympy.Max], sympy.Piecewise),
    ([sympy.sinc], sympy.sin),
    ([sympy.sec, sympy.csc, sympy.cot], "sincos"),
    ([sympy.coth, sympy.sech, sympy.csch], sympy.exp),
    ([sympy.acot], sympy.atan),
)
Input = Callable[[float, Array, Array], ArrayLike]

MOST_ROWS = 2_000_000
_TOLERANCE = 1e-11
_MOST_DRIFT = 1e-9  # then the integrator starts again, from a state that meets the constraints
_STALLED = (20_000, 1e-3)  # the solver has stalled if this many steps cover only this many seconds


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
        q = as_vector(position, self.size, "position")
        return q, as_vector(velocity, self.size, "velocity")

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
        if not scale.all() or (np.linalg.eigvalsh(M / np.outer(scale, scale)) < 1e-12).any():
            raise _singular(0.0, q)


def _singular(t: float, q: Array) -> SingularError:
    return SingularError(
        f"The accelerations have no solution at {_where(t, q)}: some motion has no positive "
        "inertia there. Give every moving part a mass, or start elsewhere."
    )


def _where(t: float, q: Array) -> str:
    return f"t = {t:.6g} s, q = ({', '.join(f'{x:.6g}' for x in q)})"


class Manifold:
    """Measures and removes a state's distance from the constraints."""

    def __init__(self, system: NumericSystem) -> None:
        constraints = system.equations.constraints
        self._labels, self._size = constraints.labels, system.size
        self._holonomic = len(constraints.holonomic)
        outputs = [*constraints.holonomic, *constraints.rates, *constraints.A]
        self._evaluate = system.function(outputs)

    def errors(self, t: float, q: Array, v: Array) -> tuple[Array, Array, Array]:
        """f(q, t), A v + b and A."""
        values = self._evaluate(t, q, v)
        middle, end = self._holonomic, self._holonomic + len(self._labels)
        return values[:middle], values[middle:end], values[end:].reshape(-1, self._size)

    def violation(self, t: float, q: Array, v: Array) -> float:
        """The largest error of a constraint on the position or the velocity."""
        return float(np.abs(np.concatenate(self.errors(t, q, v)[:2])).max(initial=0.0))

    def project(
        self, t: float, q: Array, v: Array, keep: Sequence[int] = ()
    ) -> tuple[Array, Array]:
        """A nearby state that meets the constraints, with the coordinates `keep` unchanged."""
        q, v = q.copy(), v.copy()
        free = [i for i in range(self._size) if i not in keep]
        for _ in range(_NEWTON_STEPS if self._holonomic else 0):
            f, _, A = self.errors(t, q, v)
            step = np.linalg.lstsq(A[: self._holonomic, free], f, rcond=None)[0]
            length = float(np.linalg.norm(step))
            reach = max(_LONGEST_STEP, 0.05 * float(np.abs(q).max()))
            q[free] -= step * (reach / length if length > reach else 1.0)
            if length < 1e-9:  # the next step would be its square
                break
        _, rates, A = self.errors(t, q, v)
        v[free] -= np.linalg.lstsq(A[:, free], rates, rcond=None)[0]
        return q, v

    def inconsistency(self, t: float, q: Array, v: Array) -> str:
        """Which constraints a state breaks, and by how much. Empty if it breaks none."""
        f, rates, A = self.errors(t, q, v)
        allowed = _CONSISTENT * np.abs(A).sum(axis=1) + 1e-14
        for what, errors, scale in (("position", f, 1.0), ("velocity", rates, 1 + np.abs(v).max())):
            broken = np.flatnonzero(np.abs(errors) > scale * allowed[: len(errors)])
            if broken.size:
                parts = (f"{self._labels[i]} by {errors[i]:.3g}" for i in broken)
                return f"The {what} breaks {', '.join(parts)}."
        return ""

    def checked(self, q: Array, v: Array) -> tuple[Array, Array]:
        """A given state, to full precision. Raises if it is inconsistent or singular."""
        if not self._labels:
            return q, v
        if broken := self.inconsistency(0.0, q, v):
            raise InputError(f"{broken} consistent_state(position, velocity) finds a state nearby.")
        q, v = self.project(0.0, q, v)
        if names := dependent_rows(self.errors(0.0, q, v)[2], self._labels):
            raise InputError(
                f"At this position the constraints are redundant: {names}. Leave one out, or, if "
                "the mechanism is at a singular position, start elsewhere."
            )
        return q, v

    def restored(self, t: float, q: Array, v: Array) -> tuple[Array, Array]:
        """A simulated state, projected back onto the constraints."""
        q, v = self.project(t, q, v)
        if broken := self.inconsistency(t, q, v):
            raise RunError(f"At t = {t:.6g} s the constraints can no longer be met. {broken}")
        return q, v


def dependent_rows(A: Array, labels: Sequence[str]) -> str:
    """Which constraints are linearly dependent. Empty if none are."""
    lengths = np.linalg.norm(A, axis=1, keepdims=True)
    vanishing = lengths <= 1e-13 * lengths.max()
    left, sizes, _ = np.linalg.svd(np.where(vanishing, 0, A) / np.where(vanishing, 1, lengths))
    weights = np.abs(left[:, np.count_nonzero(sizes > _INDEPENDENT) :]).sum(axis=1)
    names = [label for label, weight in zip(labels, weights, strict=True) if weight > 1e-6]
    if len(names) == 1:
        return f"{names[0]} forbids no motion"
    return f"{', '.join(names[:-1])} and {names[-1]} depend on each other" if names else ""


def python_function(
    outputs: Sequence[sympy.Expr], arguments: Sequence[sympy.Symbol], *, precise: bool = False
) -> Callable[..., list[Any]]:
    """A function from the arguments' values to the outputs'. `precise` computes with mpmath.

    The code holds none of the symbols' names. `lambdify` would take minutes on a real arm.
    """
    names = {symbol: f"x{i}" for i, symbol in enumerate(arguments)}
    lines = [f"def function({', '.join(names.values())}):"]
    printer = (MpmathPrinter if precise else PythonCodePrinter)()

    def assign(code: str) -> str:
        lines.append(f"    y{len(lines)} = {code}")
        return f"y{len(lines) - 1}"

    def value(node: sympy.Expr) -> str:
        if node.is_Number:
            return f"({node.p if node.is_Integer else float(node)!r})"
        if node not in names:
            if node.is_Add or node.is_Mul:
                operands = [value(argument) for argument in node.args]
                sign = "+" if node.is_Add else "*"
                while len(operands) > 1:
                    operands[-_MOST_OPERANDS:] = [assign(sign.join(operands[-_MOST_OPERANDS:]))]
                names[node] = operands[0]
            elif node.is_Pow and node.exp.is_Integer:
                names[node] = assign(f"{value(node.base)}**{value(node.exp)}")
            else:
                names[node] = assign(_printed(node, names, printer))
        return names[node]

    results = [value(output) for output in outputs]
    lines.append(f"    return [{', '.join(results)}]")
    scope: dict[str, Any] = {"math": math, "mpmath": mpmath}
    exec("\n".join(lines), scope)
    function: Callable[..., list[Any]] = scope["function"]
    return function


def _printed(node: sympy.Expr, names: Mapping[sympy.Expr, str], printer: Any) -> str:
    renamed = node.xreplace({x: sympy.Symbol(names[x]) for x in node.free_symbols})
    for functions, plainer in _REWRITES:
        if renamed.has(*functions):
            renamed = renamed.rewrite(functions, plainer)
    try:
        code = str(printer.doprint(renamed))
    except NotImplementedError:
        code = "#"
    if "#" in code:  # older SymPy reports what it cannot print in a comment
        raise InputError(f"{node} cannot be evaluated: Python's math module lacks that function.")
    return code


@dataclass(frozen=True, eq=False, repr=False)
class SimulationLog(Log):
    """A Log whose `effort` is the generalised force applied to each coordinate.

    `inputs` holds τ. Under constraints, `multipliers` holds λ, `constraint_forces` Aᵀλ, and
    `violation` the largest error of any constraint in each row. `save` leaves these four out.
    """

    inputs: Array | None = None
    multipliers: Array | None = None
    constraint_forces: Array | None = None
    violation: Array | None = None


def simulate(
    system: NumericSystem,
    position: ArrayLike,
    velocity: ArrayLike,
    duration: float,
    tau: Input | None,
    rate: float,
) -> SimulationLog:
    """Integrate with LSODA, which copes with stiff friction, and project away the drift."""
    from scipy.integrate import LSODA  # slow to import, and deriving does not need it

    equations, n = system.equations, system.size
    times, inputs = _times(duration, rate), _checked_input(tau, len(equations.tau))
    manifold, constrained = Manifold(system), bool(len(equations.constraints))
    q, v = manifold.checked(*system.state(position, velocity))
    system.require_invertible(q, v)

    def slope(t: float, x: Array) -> Array:
        q, v = x[:n], x[n:]
        return np.concatenate([v, system.solve(t, q, v, inputs(t, q, v))[0]])

    def start(t: float, q: Array, v: Array) -> Any:
        # No step is longer than a row, so a push that lasts as long is never stepped over.
        options = {"rtol": _TOLERANCE, "atol": _TOLERANCE / 10, "max_step": times[1]}
        return LSODA(slope, t, np.concatenate([q, v]), times[-1], **options)

    solver, rows = start(0.0, q, v), []
    for t in progress(times.tolist(), "Simulating"):
        if t > 0:
            q, v = np.split(_advance(solver, t), 2)
        if constrained:
            drift = manifold.violation(t, q, v)
            q, v = manifold.restored(t, q, v)
            if drift > _MOST_DRIFT and t < times[-1]:
                solver = start(t, q, v)
        applied = inputs(t, q, v)
        error = manifold.violation(t, q, v) if constrained else 0.0
        rows.append((q, v, applied, error, *system.solve(t, q, v, applied)))
    q, v, u, errors, a, multipliers, forces, reactions = map(np.array, zip(*rows, strict=True))
    log = SimulationLog(equations.joint_names, times, q, v, a, forces, inputs=u)
    if not constrained:
        return log
    return replace(log, multipliers=multipliers, constraint_forces=reactions, violation=errors)


def _advance(solver: Any, t: float) -> Array:
    steps, since = 0, solver.t
    while solver.t < t and solver.status == "running":
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "lsoda")  # a failure is reported below
            solver.step()
        steps += 1
        if solver.t - since > _STALLED[1]:
            steps, since = 0, solver.t
        if solver.status == "failed" or steps > _STALLED[0]:
            raise RunError(
                f"The simulation cannot get past t = {solver.t:.6g} s. The motion may blow up or "
                "reach a singular position there, or an input may switch without end."
            )
    state: Array = solver.dense_output()(t)
    return state


def _times(duration: float, rate: float) -> Array:
    duration, rate = as_vector(duration, 1, "duration").item(), as_vector(rate, 1, "rate").item()
    if duration <= 0 or rate <= 0:
        raise InputError(f"duration and rate must be positive, not {duration:g} and {rate:g}.")
    if duration * rate > MOST_ROWS:
        raise InputError(f"That makes {duration * rate:g} rows; the limit is {MOST_ROWS:,}.")
    return np.append(np.arange(max(math.ceil(duration * rate - 1e-6), 1)) / rate, duration)


def _checked_input(tau: Input | None, count: int) -> Callable[[float, Array, Array], Array]:
    if tau is None:
        return lambda *_: np.zeros(count)
    if not callable(tau):
        raise InputError(f"tau must be a function tau(t, q, v) or None, not {tau!r}.")
    if not count:
        raise InputError("This system has no inputs. Name them: derive_from_energies(inputs=...).")
    return lambda t, q, v: as_vector(tau(t, q.copy(), v.copy()), count, "tau(t, q, v)")

"""LagrangianSystem: M(q) a + C(q, v) v + g(q) + friction(v) = τ, in SymPy."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any

import sympy

from lagrange_control.errors import InputError, SingularError
from lagrange_control.symbolic import algebra


@dataclass(frozen=True)
class Constraints:
    """All constraints on a system, the holonomic ones first. Each expression must be zero."""

    q: sympy.Matrix
    v: sympy.Matrix
    t: sympy.Symbol
    holonomic: tuple[sympy.Expr, ...] = ()
    nonholonomic: tuple[sympy.Expr, ...] = ()

    def __len__(self) -> int:
        return len(self.given)

    @property
    def given(self) -> tuple[sympy.Expr, ...]:
        """Every constraint as it was written."""
        return (*self.holonomic, *self.nonholonomic)

    def extended(self, holonomic: Any, nonholonomic: Any) -> "Constraints":
        """These constraints and some more, checked."""
        on_q, on_v = self._read(holonomic, "holonomic"), self._read(nonholonomic, "nonholonomic")
        for f in on_q:
            if f.has(*self.v):
                raise InputError(f"{f} = 0 holds a velocity, so give it as nonholonomic.")
            if not f.has(*self.q):
                raise InputError(f"{f} = 0 holds none of the coordinates {list(self.q)}.")
        for f in on_v:
            if not f.has(*self.v):
                raise InputError(
                    f"{f} = 0 holds none of the velocities {list(self.v)}. Give a constraint on "
                    "positions as holonomic, and a matrix A as A * v."
                )
            if any(algebra.simplify(algebra.derivative(f, x)).has(*self.v) for x in self.v):
                raise InputError(f"{f} = 0 is not linear in the velocities.")
        if not on_q and not on_v:
            raise InputError("Give at least one constraint, as holonomic or nonholonomic.")
        return replace(
            self, holonomic=(*self.holonomic, *on_q), nonholonomic=(*self.nonholonomic, *on_v)
        )

    @property
    def labels(self) -> list[str]:
        """What messages call each constraint."""
        kinds = {"holonomic": self.holonomic, "nonholonomic": self.nonholonomic}
        return [f"{kind}[{i}]" for kind, given in kinds.items() for i in range(len(given))]

    @cached_property
    def rates(self) -> sympy.Matrix:
        """Every constraint as one on the velocities: A v + b."""
        return _column([*map(self.rate_of, self.holonomic), *self.nonholonomic])

    @cached_property
    def A(self) -> sympy.Matrix:
        """The constraint matrix, with a row for each constraint."""
        return algebra.jacobian(self.rates, self.v).applyfunc(algebra.simplify)

    @cached_property
    def curvature(self) -> sympy.Matrix:
        """Ȧ v + ḃ, so that the accelerations obey A a + curvature = 0."""
        return _column([self.rate_of(rate) for rate in self.rates])

    @cached_property
    def multipliers(self) -> sympy.Matrix:
        """λ, one symbol for each constraint."""
        return _column([sympy.Symbol(f"lambda{i + 1}") for i in range(len(self))])

    @cached_property
    def forces(self) -> sympy.Matrix:
        """Aᵀλ: the generalised forces that the constraints exert."""
        return self.A.T * self.multipliers if len(self) else 0 * self.q

    def bordered(self, M: sympy.Matrix) -> sympy.Matrix:
        """[M −Aᵀ; −A 0], which takes (a, λ) to (forces − bias, curvature)."""
        if not len(self):
            return M
        return M.row_join(-self.A.T).col_join((-self.A).row_join(sympy.zeros(len(self))))

    def rate_of(self, expression: sympy.Expr) -> sympy.Expr:
        """The total time derivative, without its terms in the accelerations."""
        moving = zip((*self.q, self.t), (*self.v, 1), strict=True)
        return sympy.Add(*(algebra.derivative(expression, x) * rate for x, rate in moving))

    def _read(self, given: Any, name: str) -> list[sympy.Expr]:
        """A symbol called t is the time, whatever its assumptions."""
        read = algebra.expressions(given, name, zero=True)
        times = {x: self.t for f in read for x in f.free_symbols if x.name == self.t.name}
        return algebra.plain_symbols(
            [f.xreplace(times) for f in read], name, self.q, self.v, self.t
        )


def _column(entries: Sequence[sympy.Expr]) -> sympy.Matrix:
    return sympy.ImmutableMatrix(len(entries), 1, list(entries))


class LagrangianSystem:
    """The symbols and the formulas. `Equations` adds the operations on them."""

    # A subclass computes these when they are first read.
    M: sympy.Matrix  # the mass matrix ∂²L/∂v², rotor inertia included
    V: sympy.Expr  # the potential energy
    g: sympy.Matrix  # the gravity torque ∂V/∂q
    friction: sympy.Matrix  # a robot's, or ∂D/∂v of a dissipation function
    _gamma: Any  # the Christoffel symbols by (i, j, k), with j ≤ k
    _is_natural = True  # L = ½ vᵀ M(q) v − V, so that the textbook's rules for C and g hold

    def __init__(
        self,
        name: str,
        joint_names: Sequence[str],
        columns: Sequence[Sequence[sympy.Symbol]],
        t: sympy.Symbol,
        symbols: Iterable[sympy.Symbol],
    ) -> None:
        """`columns` are q, v, a and tau, and `symbols` all that the system is described with."""
        self.name, self.joint_names, self.t = name, tuple(joint_names), t
        self.q, self.v, self.a, self.tau = map(_column, columns)
        self.forces, self.free_symbols = self.tau, set(symbols)
        self.parameters: dict[sympy.Symbol, float] = {}
        self.definitions: dict[sympy.Symbol, sympy.Expr] = {}
        self.meanings: dict[sympy.Symbol, str] = {}
        self.notes: tuple[str, ...] = ()
        self.constraints = Constraints(self.q, self.v, t)

    def __repr__(self) -> str:
        return f"<Equations of {self.name} in {', '.join(map(str, self.q))}>"

    @cached_property
    def T(self) -> sympy.Expr:
        """The kinetic energy."""
        return self._quadratic_form(self.M, sympy.S.Half)

    @cached_property
    def L(self) -> sympy.Expr:
        """The Lagrangian T − V."""
        return self.T - self.V

    @cached_property
    def christoffel(self) -> sympy.Array:
        """Γ[i, j, k] = ½ (∂Mᵢⱼ/∂qₖ + ∂Mᵢₖ/∂qⱼ − ∂Mⱼₖ/∂qᵢ)."""
        known, each = self._gamma, range(len(self.q))
        entries = [known[i, min(j, k), max(j, k)] for i in each for j in each for k in each]
        return sympy.ImmutableDenseNDimArray(entries, (len(each),) * 3)

    @cached_property
    def C(self) -> sympy.Matrix:
        """The Coriolis matrix Cᵢⱼ = Σₖ Γ[i, j, k] vₖ, for which Ṁ − 2C is skew."""

        def entry(i: int, j: int) -> sympy.Expr:
            sharing = defaultdict(list)  # so that it reads h (v1 + v2)
            for k, velocity in enumerate(self.v):
                sharing[self.christoffel[i, j, k]].append(velocity)
            return sympy.Add(*(symbol * sympy.Add(*x) for symbol, x in sharing.items()))

        return sympy.ImmutableMatrix(len(self.q), len(self.q), entry) + self._gyroscopic

    @cached_property
    def bias(self) -> sympy.Matrix:
        """C v + g + friction, with one term for each product of velocities."""
        rows = [self._quadratic_form(self.christoffel[i], 1) for i in range(len(self.q))]
        return _column(rows) + algebra.product(self._gyroscopic, self.v) + self.g + self.friction

    @cached_property
    def euler_lagrange(self) -> tuple[sympy.Eq, ...]:
        """d/dt ∂L/∂v − ∂L/∂q + friction = forces: one equation for each coordinate."""
        left = algebra.product(self.M, self.a) + self.bias
        right = self.forces + self.constraints.forces
        return tuple(sympy.Eq(x, y, evaluate=False) for x, y in zip(left, right, strict=True))

    @cached_property
    def solved(self) -> bool:
        """Whether `accelerations` and `f` are written out. Past three joints they rarely are."""
        matrix = self.constraints.bordered(self.M)
        is_nearly_empty = matrix.rows <= 6 and algebra.is_short(matrix, 16)
        return bool((matrix.rows <= 3 and algebra.is_short(matrix, 400)) or is_nearly_empty)

    @cached_property
    def accelerations(self) -> sympy.Matrix:
        """a = M⁻¹(forces − bias).

        Unless `solved`, the inverse is left standing: put in numbers, then call `doit()`.
        """
        return self._solution(0, len(self.q))

    @property
    def x(self) -> sympy.Matrix:
        """The state: q above v."""
        return self.q.col_join(self.v)

    @cached_property
    def f(self) -> sympy.Matrix:
        """The state-space form ẋ = f(x, τ): v above `accelerations`."""
        if self.solved:
            return self.v.col_join(self.accelerations)
        lower = sympy.ImmutableMatrix(sympy.eye(len(self.x))[:, len(self.q) :])
        return sympy.MatAdd(self.v.col_join(0 * self.v), sympy.MatMul(lower, self.accelerations))

    @cached_property
    def _gyroscopic(self) -> sympy.Matrix:
        """The part of C that the Christoffel symbols do not give."""
        return sympy.ImmutableMatrix.zeros(len(self.q))

    def _adjugate(self) -> tuple[sympy.Matrix, sympy.Expr]:
        return algebra.adjugate(self.constraints.bordered(self.M))

    def _quadratic_form(self, matrix: Any, scale: Any) -> sympy.Expr:
        """scale × vᵀ matrix v, for a symmetric matrix."""
        v, pairs = self.v, combinations_with_replacement(range(len(self.q)), 2)
        terms = (
            sympy.Mul(scale * (1 if i == j else 2), v[i], v[j], matrix[i, j]) for i, j in pairs
        )
        return sympy.Add(*terms)

    @cached_property
    def _inverse(self) -> tuple[sympy.Matrix, sympy.Expr]:
        """The adjugate of the bordered M, and its determinant, which is not zero."""
        cofactors, determinant = self._adjugate()
        if determinant == 0:
            raise SingularError(
                "The accelerations have no solution: some motion has no inertia. Give every "
                "moving part a mass, or lock its joint."
            )
        return cofactors, determinant

    @property
    def _right_side(self) -> sympy.Matrix:
        return (self.forces - self.bias).col_join(self.constraints.curvature)

    def _solution(self, start: int, stop: int) -> sympy.Matrix:
        """Rows of the accelerations stacked on the multipliers."""
        if self.solved:
            cofactors, determinant = self._inverse
            tops = algebra.product(cofactors[start:stop, :], self._right_side)
            return tops.applyfunc(lambda top: algebra.quotient(top, determinant))
        whole = sympy.MatMul(sympy.Inverse(self.constraints.bordered(self.M)), self._right_side)
        if stop - start == whole.rows:
            return whole
        return sympy.MatMul(sympy.ImmutableMatrix(sympy.eye(whole.rows)[start:stop, :]), whole)

"""LagrangianSystem: M(q) a + C(q, v) v + g(q) + friction(v) = τ, in SymPy."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any

import sympy

from lagrange_control.errors import InputError, SingularError
from lagrange_control.symbolic import algebra
from lagrange_control.symbolic.algebra import (
    derivative,
    expressions,
    is_short,
    jacobian,
    plain_symbols,
    product,
    quotient,
    simplify,
)


@dataclass(frozen=True)
class Constraints:
    """All constraints on a system, the holonomic ones first. Each expression must be zero."""

    q: sympy.Matrix
    v: sympy.Matrix
    t: sympy.Symbol
    holonomic: tuple[sympy.Expr, ...] = ()
    nonholonomic: tuple[sympy.Expr, ...] = ()

    def __len__(self) -> int:
        return len(self.holonomic) + len(self.nonholonomic)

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
            if any(simplify(derivative(f, x)).has(*self.v) for x in self.v):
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
        return jacobian(self.rates, self.v).applyfunc(simplify)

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
        return sympy.Add(*(derivative(expression, x) * rate for x, rate in moving))

    def _read(self, given: Any, name: str) -> list[sympy.Expr]:
        """A symbol called t is the time, whatever its assumptions."""
        read = expressions(given, name, zero=True)
        times = {x: self.t for f in read for x in f.free_symbols if x.name == self.t.name}
        return plain_symbols([f.xreplace(times) for f in read], name, self.q, self.v, self.t)


def _column(entries: list[sympy.Expr]) -> sympy.Matrix:
    return sympy.ImmutableMatrix(len(entries), 1, entries)


def has_readable_inverse(matrix: sympy.Matrix) -> bool:
    """Whether Cramer's rule gives something that a person would read."""
    small, nearly_empty = matrix.rows <= 3, matrix.rows <= 6 and is_short(matrix, 16)
    return bool((small and is_short(matrix, 400)) or nearly_empty)


@dataclass(frozen=True, eq=False)
class Solution:
    """The z for which matrix × z = right. `cramer` gives the matrix's adjugate and determinant."""

    matrix: sympy.Matrix
    right: sympy.Matrix
    cramer: Callable[[], tuple[sympy.Matrix, sympy.Expr]]

    @cached_property
    def inverse(self) -> tuple[sympy.Matrix, sympy.Expr]:
        """The adjugate, and the determinant, which is not zero."""
        adjugate, determinant = self.cramer()
        if determinant == 0:
            raise SingularError(
                "The accelerations have no solution: some motion has no inertia. Give every "
                "moving part a mass, or lock its joint."
            )
        return adjugate, determinant

    def rows(self, start: int, stop: int) -> sympy.Matrix:
        """Part of z: written out if that is readable, else with the inverse left standing."""
        if has_readable_inverse(self.matrix):
            adjugate, determinant = self.inverse
            tops = product(adjugate[start:stop, :], self.right)
            return tops.applyfunc(lambda top: quotient(top, determinant))
        whole = sympy.MatMul(sympy.Inverse(self.matrix), self.right)
        if stop - start == self.matrix.rows:
            return whole
        return sympy.MatMul(sympy.ImmutableMatrix(sympy.eye(whole.rows)[start:stop, :]), whole)


class LagrangianSystem(ABC):
    """The symbols and the formulas. A subclass gives M, V, g, friction and the Christoffel symbols.

    `Equations` adds the operations on them, whose modules need only this class.
    """

    def __init__(
        self,
        name: str,
        joint_names: Sequence[str],
        q: Sequence[sympy.Symbol],
        v: Sequence[sympy.Symbol],
        a: Sequence[sympy.Symbol],
        tau: Sequence[sympy.Symbol],
        parameters: Mapping[sympy.Symbol, float],
    ) -> None:
        self.name = name
        self.joint_names = tuple(joint_names)
        self.q, self.v, self.a, self.tau = (
            sympy.ImmutableMatrix(len(x), 1, list(x)) for x in (q, v, a, tau)
        )
        self.t = sympy.Symbol("t") if "t" not in map(str, parameters) else sympy.Dummy("time")
        self.forces = self.tau
        self.parameters = dict(parameters)
        self.definitions: dict[sympy.Symbol, sympy.Expr] = {}
        self.meanings: dict[sympy.Symbol, str] = {}
        self.notes: tuple[str, ...] = ()
        self.constraints = Constraints(self.q, self.v, self.t)

    def __repr__(self) -> str:
        return f"<Equations of {self.name} in {', '.join(map(str, self.q))}>"

    @cached_property
    def free_symbols(self) -> set[sympy.Symbol]:
        """Every symbol that the system is described with."""
        return {*self.q, *self.v, *self.tau, *self.parameters}

    @cached_property
    def T(self) -> sympy.Expr:
        """The kinetic energy."""
        return self._kinetic_energy()

    @cached_property
    def V(self) -> sympy.Expr:
        """The potential energy."""
        return self._potential_energy()

    @cached_property
    def L(self) -> sympy.Expr:
        """The Lagrangian T − V."""
        return self.T - self.V

    @cached_property
    def M(self) -> sympy.Matrix:
        """The mass matrix ∂²L/∂v², rotor inertia included."""
        return self._mass_matrix()

    @cached_property
    def christoffel(self) -> sympy.Array:
        """Γ[i, j, k] = ½ (∂Mᵢⱼ/∂qₖ + ∂Mᵢₖ/∂qⱼ − ∂Mⱼₖ/∂qᵢ)."""
        known, each = dict(self._christoffel_symbols()), range(len(self.q))
        entries = [known[i, min(j, k), max(j, k)] for i in each for j in each for k in each]
        return sympy.ImmutableDenseNDimArray(entries, (len(each),) * 3)

    @cached_property
    def C(self) -> sympy.Matrix:
        """The Coriolis matrix Cᵢⱼ = Σₖ Γ[i, j, k] vₖ, for which Ṁ − 2C is skew."""
        return self._coriolis_matrix()

    @cached_property
    def g(self) -> sympy.Matrix:
        """The gravity torque ∂V/∂q."""
        return self._gravity_vector()

    @cached_property
    def friction(self) -> sympy.Matrix:
        """A robot's friction, or ∂D/∂v of a dissipation function."""
        return self._friction_vector()

    @cached_property
    def bias(self) -> sympy.Matrix:
        """C v + g + friction, with one term for each product of velocities."""
        return self._velocity_terms() + self.g + self.friction

    @cached_property
    def euler_lagrange(self) -> tuple[sympy.Eq, ...]:
        """d/dt ∂L/∂v − ∂L/∂q + friction = forces: one equation for each coordinate."""
        left = algebra.product(self.M, self.a) + self.bias
        right = self.forces + self.constraints.forces
        return tuple(sympy.Eq(x, y, evaluate=False) for x, y in zip(left, right, strict=True))

    @cached_property
    def solved(self) -> bool:
        """Whether `accelerations` and `f` are written out. Past three joints they rarely are."""
        return has_readable_inverse(self.constraints.bordered(self.M))

    @cached_property
    def accelerations(self) -> sympy.Matrix:
        """a = M⁻¹(forces − bias).

        Unless `solved`, the inverse is left standing: put in numbers, then call `doit()`.
        """
        return self._solution.rows(0, len(self.q))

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

    @abstractmethod
    def _mass_matrix(self) -> sympy.Matrix: ...

    @abstractmethod
    def _potential_energy(self) -> sympy.Expr: ...

    @abstractmethod
    def _gravity_vector(self) -> sympy.Matrix: ...

    @abstractmethod
    def _friction_vector(self) -> sympy.Matrix: ...

    @abstractmethod
    def _christoffel_symbols(self) -> Iterable[tuple[tuple[int, int, int], sympy.Expr]]:
        """Each (i, j, k) with j ≤ k, and its symbol."""

    def _kinetic_energy(self) -> sympy.Expr:
        return self._quadratic_form(self.M, sympy.S.Half)

    def _coriolis_matrix(self) -> sympy.Matrix:
        def entry(i: int, j: int) -> sympy.Expr:
            sharing = defaultdict(list)  # so that it reads h (v1 + v2)
            for k, velocity in enumerate(self.v):
                sharing[self.christoffel[i, j, k]].append(velocity)
            return sympy.Add(*(symbol * sympy.Add(*x) for symbol, x in sharing.items()))

        return sympy.ImmutableMatrix(len(self.q), len(self.q), entry)

    def _velocity_terms(self) -> sympy.Matrix:
        rows = [self._quadratic_form(self.christoffel[i], 1) for i in range(len(self.q))]
        return sympy.ImmutableMatrix(rows)

    def _adjugate(self) -> tuple[sympy.Matrix, sympy.Expr]:
        return algebra.adjugate(self.constraints.bordered(self.M))

    def _quadratic_form(self, matrix: Any, scale: Any) -> sympy.Expr:
        """scale × vᵀ matrix v, for a symmetric matrix."""
        return sympy.Add(
            *(
                sympy.Mul(scale * (1 if i == j else 2), self.v[i], self.v[j], matrix[i, j])
                for i, j in combinations_with_replacement(range(len(self.q)), 2)
            )
        )

    @property
    def _is_natural(self) -> bool:
        """Whether L = ½ vᵀ M(q) v − V, so that the textbook's rules for C and g hold."""
        return True

    @cached_property
    def _solution(self) -> Solution:
        """The accelerations, stacked on the Lagrange multipliers."""
        right = (self.forces - self.bias).col_join(self.constraints.curvature)
        return Solution(self.constraints.bordered(self.M), right, self._adjugate)

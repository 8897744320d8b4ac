"""LagrangianSystem: M(q) a + C(q, v) v + g(q) + friction(v) = τ, in SymPy."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any

import sympy

from lagrange_control.symbolic import algebra
from lagrange_control.symbolic.constraints import Constraints
from lagrange_control.symbolic.solution import Solution, has_readable_inverse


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

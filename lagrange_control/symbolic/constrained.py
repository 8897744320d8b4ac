"""Equations under constraints: M a + C v + g + friction = forces + Aᵀλ."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy
from numpy.typing import ArrayLike

from lagrange_control.arrays import Array
from lagrange_control.errors import InputError, RunError, unknown
from lagrange_control.symbolic import algebra
from lagrange_control.symbolic.constraints import Constraints
from lagrange_control.symbolic.inputs import require_distinct_names
from lagrange_control.symbolic.lagrangian import LagrangianSystem
from lagrange_control.symbolic.numeric.manifold import Manifold, dependent_rows
from lagrange_control.symbolic.numeric.system import (
    NumericSystem,
    ParameterValues,
    parameter_symbols,
)


@dataclass(frozen=True)
class Reduced:
    """M u̇ + bias = forces, in the independent velocities u and without multipliers.

    Every velocity follows from those: v = S u + offset. The positions must meet the holonomic
    constraints.
    """

    u: sympy.Matrix
    S: sympy.Matrix
    offset: sympy.Matrix
    M: sympy.Matrix
    bias: sympy.Matrix
    forces: sympy.Matrix


class ConstrainedSystem(LagrangianSystem):
    """A system with Lagrange multipliers. T, V, M, C and g are those of the free system."""

    def __init__(self, free: LagrangianSystem, constraints: Constraints) -> None:
        super().__init__(free.name, free.joint_names, free.q, free.v, free.a, free.tau, {})
        self._free: LagrangianSystem = free._free if isinstance(free, ConstrainedSystem) else free
        self.t, self.forces, self.constraints = free.t, free.forces, constraints
        self.definitions, self.meanings, self.notes = free.definitions, free.meanings, free.notes
        given = sympy.Tuple(*constraints.holonomic, *constraints.nonholonomic)
        require_distinct_names({*self.free_symbols, *self.q, *self.v, self.t})
        if given.has(*self.a, *self.tau):
            raise InputError("A constraint may not hold an acceleration or an input.")
        symbols = {str(x): x for x in self.free_symbols}
        if clashes := [x for x in constraints.multipliers if str(x) in symbols]:
            raise InputError(f"{clashes[0]} is the name of a multiplier. Call yours otherwise.")
        self.parameters = {symbols.get(str(x), x): y for x, y in free.parameters.items()}
        self._refuse_redundancy()

    def __getattr__(self, name: str) -> Any:
        """A robot's kinematics are those of the free system."""
        if name in ("robot", "pose", "jacobian", "jacobians"):
            return getattr(self._free, name)
        return object.__getattribute__(self, name)

    @cached_property
    def free_symbols(self) -> set[sympy.Symbol]:
        given = sympy.Tuple(*self.constraints.holonomic, *self.constraints.nonholonomic)
        return {*self._free.free_symbols, *given.free_symbols}

    @property
    def A(self) -> sympy.Matrix:
        """The constraint matrix: ∂f/∂q for each holonomic constraint, then the others' rows."""
        return self.constraints.A

    @property
    def multipliers(self) -> sympy.Matrix:
        """The symbols λ, one for each row of A."""
        return self.constraints.multipliers

    @cached_property
    def multiplier_values(self) -> sympy.Matrix:
        """λ in terms of the state and the inputs, in the same form as `accelerations`."""
        return self._solution.rows(len(self.q), len(self.q) + len(self.constraints))

    @cached_property
    def constraint_forces(self) -> sympy.Matrix:
        """Aᵀλ in terms of the state and the inputs, in the same form as `accelerations`."""
        if self.solved:
            return algebra.product(self.A.T, self.multiplier_values)
        return sympy.MatMul(self.A.T, self.multiplier_values)

    def reduced(self, independent: Any) -> Reduced:
        """The equations in the velocities of these coordinates, one for each degree of freedom.

        Since A S = 0, multiplying the equations by Sᵀ removes the constraint forces.
        """
        kept, n = self._indices(independent), len(self.q)
        others = [i for i in range(n) if i not in kept]
        if len(others) != len(self.constraints) or not kept:
            raise InputError(
                f"The system has {n - len(self.constraints)} independent velocities, and "
                f"{len(kept)} were given."
            )
        cofactors, determinant = algebra.adjugate(self.A[:, others])
        if determinant == 0:
            names = ", ".join(self.joint_names[i] for i in kept)
            raise InputError(f"The other velocities do not follow from those of {names}.")
        rest = dict.fromkeys(self.v, sympy.S.Zero)
        known = self.A[:, kept].row_join(self.constraints.rates.xreplace(rest))
        both = sympy.eye(n)[:, kept].row_join(sympy.zeros(n, 1))
        for i, row in zip(others, (-cofactors * known).tolist(), strict=True):
            both[i, :] = [[sympy.factor_terms(algebra.simplify(x) / determinant) for x in row]]
        S, offset = sympy.ImmutableMatrix(both[:, :-1]), sympy.ImmutableMatrix(both[:, -1])
        u = self.v[kept, :]
        v = S * u + offset
        convective = v.applyfunc(self.constraints.rate_of)  # a = S u̇ + convective
        bias = S.T * (self.M * convective + self.bias)
        following = dict(zip(self.v, v, strict=True))
        # Expanding over a denominator that depends on q takes long, and shortens nothing.
        shorten = (lambda x: x) if determinant.has(*self.q) else algebra.simplify
        M, bias, forces = (
            part.xreplace(following).applyfunc(shorten)
            for part in (S.T * self.M * S, bias, S.T * self.forces)
        )
        return Reduced(u, S, offset, M, bias, forces)

    def consistent_state(
        self,
        position: ArrayLike,
        velocity: ArrayLike | None = None,
        *,
        keep: Any = (),
        parameters: ParameterValues | None = None,
    ) -> tuple[Array, Array]:
        """A position and velocity near these that meet the constraints at t = 0.

        The coordinates in `keep` stay as given, in both.
        """
        system = NumericSystem(self, parameters)
        manifold = Manifold(system)
        q, v = manifold.project(0.0, *system.state(position, velocity), self._indices(keep))
        if broken := manifold.inconsistency(0.0, q, v):
            raise InputError(
                f"No consistent state was found near this one. {broken} Check the dimensions, "
                "give a closer guess, or keep fewer coordinates."
            )
        return q, v

    def _indices(self, coordinates: Any) -> list[int]:
        """Coordinates given by name, position symbol or velocity symbol."""
        places = {
            str(x): i for row in (self.v, self.q, self.joint_names) for i, x in enumerate(row)
        }
        several = isinstance(coordinates, Iterable | sympy.MatrixBase)
        given = coordinates if several and not isinstance(coordinates, str) else [coordinates]
        plain = (x.expr if isinstance(x, sympy.Derivative) else x for x in given)
        names = [str(getattr(x, "name", x)) for x in plain]
        if wrong := [name for name in names if name not in places]:
            raise InputError(unknown("coordinate", wrong[0], self.joint_names))
        return list(dict.fromkeys(places[name] for name in names))

    def _refuse_redundancy(self) -> None:
        """Raise if the constraints are dependent at two random states, and so everywhere."""
        random, found = np.random.default_rng(0), []
        for _ in range(2):
            values = {x: random.uniform(0.5, 1.5) for x in parameter_symbols(self)}
            manifold = Manifold(NumericSystem(self, values))
            try:
                A = manifold.errors(0.7, *random.uniform(0.1, 0.9, (2, len(self.q))))[2]
            except RunError:  # outside a root's domain: the initial state will be checked
                return
            found.append(dependent_rows(A, self.constraints.labels))
        if all(found):
            raise InputError(f"The constraints are redundant: {found[0]}. Leave one out.")

    @property
    def _is_natural(self) -> bool:
        return self._free._is_natural

    def _kinetic_energy(self) -> sympy.Expr:
        return self._free.T

    def _potential_energy(self) -> sympy.Expr:
        return self._free.V

    def _mass_matrix(self) -> sympy.Matrix:
        return self._free.M

    def _coriolis_matrix(self) -> sympy.Matrix:
        return self._free.C

    def _gravity_vector(self) -> sympy.Matrix:
        return self._free.g

    def _friction_vector(self) -> sympy.Matrix:
        return self._free.friction

    def _velocity_terms(self) -> sympy.Matrix:
        return self._free._velocity_terms()

    def _christoffel_symbols(self) -> Iterable[tuple[tuple[int, int, int], sympy.Expr]]:
        return self._free._christoffel_symbols()

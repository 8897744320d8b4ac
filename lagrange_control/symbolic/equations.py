"""Equations: a system's formulas, to constrain, linearise, simulate and print."""

from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy
from numpy.typing import ArrayLike

from lagrange_control.arrays import Array
from lagrange_control.errors import InputError, RunError, unknown
from lagrange_control.files import PathLike, write_all
from lagrange_control.symbolic import algebra, linearization, numeric
from lagrange_control.symbolic.algebra import require_distinct_names
from lagrange_control.symbolic.formats import output
from lagrange_control.symbolic.formats.latex import notebook_latex
from lagrange_control.symbolic.lagrangian import LagrangianSystem

_CHANGED_BY_CONSTRAINTS = ("euler_lagrange", "solved", "accelerations", "f", "_inverse")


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


class Equations(LagrangianSystem):
    """The equations of motion of a system. Each part is computed when first asked for.

    Get one from `derive` or `derive_from_energies`. `q`, `v`, `a` and `tau` are columns of
    symbols: positions, velocities, accelerations and inputs. `M`, `g`, `V` and `friction` are the
    mass matrix, gravity torque, potential energy and friction. `forces` is the right-hand side,
    which for a robot with every motor is `tau`. `parameters` holds the values known for the other
    symbols, and `definitions` the formulas of those that a table derives from others.
    """

    def _repr_latex_(self) -> str:
        return notebook_latex(self)

    def constrained(self, *, holonomic: Any = (), nonholonomic: Any = ()) -> "Equations":
        """This system under constraints, each an equation or an expression that must be zero.

        `holonomic` are f(q, t) = 0. `nonholonomic` are linear in v, as in A(q) v = 0. The
        result obeys M a + C v + g + friction = forces + Aᵀλ, with the same T, V, M, C and g.
        """
        system = copy(self)
        for name in _CHANGED_BY_CONSTRAINTS:
            vars(system).pop(name, None)
        system.constraints = self.constraints.extended(holonomic, nonholonomic)
        given = sympy.Tuple(*system.constraints.given)
        system.free_symbols = self.free_symbols | given.free_symbols
        require_distinct_names({*system.free_symbols, *self.q, *self.v, self.t})
        if given.has(*self.a, *self.tau):
            raise InputError("A constraint may not hold an acceleration or an input.")
        symbols = {str(x): x for x in system.free_symbols}
        if clashes := [x for x in system.multipliers if str(x) in symbols]:
            raise InputError(f"{clashes[0]} is the name of a multiplier. Call yours otherwise.")
        system.parameters = {symbols.get(str(x), x): y for x, y in self.parameters.items()}
        system._refuse_redundancy()
        return system

    def linearize(
        self,
        position: ArrayLike,
        velocity: ArrayLike | None = None,
        *,
        tau: ArrayLike | None = None,
        parameters: numeric.ParameterValues | None = None,
        symbolic: bool = False,
    ) -> tuple[Any, Any]:
        """A = ∂f/∂x and B = ∂f/∂τ at a state, at t = 0. Coulomb friction adds nothing to them.

        `velocity` is zero unless given, and `tau` is the input that comes nearest to giving no
        acceleration. The results are arrays; with `symbolic` they are SymPy matrices that keep
        the parameters, and the state may hold symbols too.
        """
        if symbolic:
            return linearization.symbolic_matrices(self, position, velocity, tau, parameters)
        system = numeric.NumericSystem(self, parameters)
        return linearization.numeric_matrices(system, position, velocity, tau)

    def simulate(
        self,
        position: ArrayLike,
        velocity: ArrayLike,
        duration: float,
        tau: numeric.Input | None = None,
        *,
        parameters: numeric.ParameterValues | None = None,
        rate: float = 100.0,
    ) -> numeric.SimulationLog:
        """The motion from a state, as a Log with `rate` rows a second.

        `tau(t, q, v)` gives the inputs, which are zero without it. It is called at trial states
        and out of order, so it must not remember anything. `parameters` maps symbols, or their
        names, to values, over those of `self.parameters`.
        """
        system = numeric.NumericSystem(self, parameters)
        return numeric.simulate(system, position, velocity, duration, tau, rate)

    def text(self, *, steps: bool = False, digits: int = 6) -> str:
        """The equations for reading. `steps` adds the derivation."""
        return output.render(self, "text", steps=steps, digits=digits)

    def save(
        self, path: PathLike, *, format: str | None = None, steps: bool = False, digits: int = 6
    ) -> None:
        """Write "text", "latex", "wolfram" or "json", by default as the suffix says.

        "matlab" writes a folder of functions. `digits` applies to text and LaTeX only.
        """
        write_all(output.contents(self, path, format, steps=steps, digits=digits))

    @property
    def A(self) -> sympy.Matrix:
        """The constraint matrix: ∂f/∂q for each holonomic constraint, then the others' rows."""
        return self.constraints.A

    @property
    def multipliers(self) -> sympy.Matrix:
        """The symbols λ, one for each row of A."""
        return self.constraints.multipliers

    @property
    def multiplier_values(self) -> sympy.Matrix:
        """λ in terms of the state and the inputs, in the same form as `accelerations`."""
        return self._solution(len(self.q), len(self.q) + len(self.constraints))

    @property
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
        parameters: numeric.ParameterValues | None = None,
    ) -> tuple[Array, Array]:
        """A position and velocity near these that meet the constraints at t = 0.

        The coordinates in `keep` stay as given, in both.
        """
        system = numeric.NumericSystem(self, parameters)
        manifold = numeric.Manifold(system)
        q, v = manifold.project(0.0, *system.state(position, velocity), self._indices(keep))
        if broken := manifold.inconsistency(0.0, q, v):
            raise InputError(
                f"No consistent state was found near this one. {broken} Check the dimensions, "
                "give a closer guess, or keep fewer coordinates."
            )
        return q, v

    def _indices(self, coordinates: Any) -> list[int]:
        """Coordinates given by name, position symbol or velocity symbol."""
        rows = self.v, self.q, self.joint_names
        places = {str(x): i for row in rows for i, x in enumerate(row)}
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
            values = {x: random.uniform(0.5, 1.5) for x in numeric.parameter_symbols(self)}
            manifold = numeric.Manifold(numeric.NumericSystem(self, values))
            try:
                A = manifold.errors(0.7, *random.uniform(0.1, 0.9, (2, len(self.q))))[2]
            except RunError:  # outside a root's domain: the initial state will be checked
                return
            found.append(numeric.dependent_rows(A, self.constraints.labels))
        if all(found):
            raise InputError(f"The constraints are redundant: {found[0]}. Leave one out.")

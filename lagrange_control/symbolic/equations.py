"""Equations: M(q) a + C(q, v) v + g(q) + friction(v) = τ, in SymPy."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any

import sympy
from numpy.typing import ArrayLike

from lagrange_control.files import PathLike
from lagrange_control.symbolic import linearization, motion, tidy
from lagrange_control.symbolic.constraints import Constraints
from lagrange_control.symbolic.formats import output
from lagrange_control.symbolic.formats.notebook import notebook_latex
from lagrange_control.symbolic.numeric import NumericSystem, Parameters
from lagrange_control.symbolic.solution import Solution, has_readable_inverse


class Equations(ABC):
    """The equations of motion of a system. Each part is computed when first asked for.

    Get one from `derive` or `derive_from_energies`. `q`, `v`, `a` and `tau` are columns of
    symbols: positions, velocities, accelerations and inputs. `forces` is the right-hand side,
    which for a robot with every motor is `tau`. `parameters` holds the values known for the other
    symbols, and `definitions` the formulas of those that a table derives from others.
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

    def _repr_latex_(self) -> str:
        return notebook_latex(self)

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
        left = tidy.product(self.M, self.a) + self.bias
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

    def constrained(self, *, holonomic: Any = (), nonholonomic: Any = ()) -> "Equations":
        """This system under constraints, each an equation or an expression that must be zero.

        `holonomic` are f(q, t) = 0. `nonholonomic` are linear in v, as in A(q) v = 0.
        """
        from lagrange_control.symbolic.constrained import ConstrainedEquations  # a subclass

        return ConstrainedEquations(self, self.constraints.extended(holonomic, nonholonomic))

    def linearize(
        self,
        position: ArrayLike,
        velocity: ArrayLike | None = None,
        *,
        tau: ArrayLike | None = None,
        parameters: Parameters | None = None,
        symbolic: bool = False,
    ) -> tuple[Any, Any]:
        """A = ∂f/∂x and B = ∂f/∂τ at a state, at t = 0. Coulomb friction adds nothing to them.

        `velocity` is zero unless given, and `tau` is the input that comes nearest to giving no
        acceleration. The results are arrays; with `symbolic` they are SymPy matrices that keep
        the parameters, and the state may hold symbols too.
        """
        if symbolic:
            return linearization.in_symbols(self, position, velocity, tau, parameters)
        return linearization.in_numbers(NumericSystem(self, parameters), position, velocity, tau)

    def simulate(
        self,
        position: ArrayLike,
        velocity: ArrayLike,
        duration: float,
        tau: motion.Input | None = None,
        *,
        parameters: Parameters | None = None,
        rate: float = 100.0,
    ) -> motion.Motion:
        """The motion from a state, as a Log with `rate` rows a second.

        `tau(t, q, v)` gives the inputs, which are zero without it. It is called at trial states
        and out of order, so it must not remember anything. `parameters` maps symbols, or their
        names, to values, over those of `self.parameters`.
        """
        system = NumericSystem(self, parameters)
        return motion.simulate(system, position, velocity, duration, tau, rate)

    def text(self, *, steps: bool = False, digits: int = 6) -> str:
        """The equations for reading. `steps` adds the derivation."""
        return output.render(self, "text", steps=steps, digits=digits)

    def save(
        self, path: PathLike, *, format: str | None = None, steps: bool = False, digits: int = 6
    ) -> None:
        """Write "text", "latex", "wolfram" or "json", by default as the suffix says.

        "matlab" writes a folder of functions. `digits` applies to text and LaTeX only.
        """
        output.save(self, path, format, steps=steps, digits=digits)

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
        return tidy.adjugate(self.constraints.bordered(self.M))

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
        """The accelerations above the constraints' multipliers."""
        right = (self.forces - self.bias).col_join(self.constraints.curvature)
        return Solution(self.constraints.bordered(self.M), right, self._adjugate)

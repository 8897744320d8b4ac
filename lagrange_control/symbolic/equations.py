"""Equations: a system's formulas, to constrain, linearise, simulate and print."""

from typing import Any

from numpy.typing import ArrayLike

from lagrange_control.files import PathLike
from lagrange_control.symbolic import linearization
from lagrange_control.symbolic.constrained import ConstrainedSystem
from lagrange_control.symbolic.formats import output
from lagrange_control.symbolic.formats.notebook import notebook_latex
from lagrange_control.symbolic.lagrangian import LagrangianSystem
from lagrange_control.symbolic.numeric import simulation
from lagrange_control.symbolic.numeric.system import NumericSystem, ParameterValues


class Equations(LagrangianSystem):
    """The equations of motion of a system. Each part is computed when first asked for.

    Get one from `derive` or `derive_from_energies`. `q`, `v`, `a` and `tau` are columns of
    symbols: positions, velocities, accelerations and inputs. `forces` is the right-hand side,
    which for a robot with every motor is `tau`. `parameters` holds the values known for the other
    symbols, and `definitions` the formulas of those that a table derives from others.
    """

    def _repr_latex_(self) -> str:
        return notebook_latex(self)

    def constrained(self, *, holonomic: Any = (), nonholonomic: Any = ()) -> "Equations":
        """This system under constraints, each an equation or an expression that must be zero.

        `holonomic` are f(q, t) = 0. `nonholonomic` are linear in v, as in A(q) v = 0.
        """
        return ConstrainedEquations(self, self.constraints.extended(holonomic, nonholonomic))

    def linearize(
        self,
        position: ArrayLike,
        velocity: ArrayLike | None = None,
        *,
        tau: ArrayLike | None = None,
        parameters: ParameterValues | None = None,
        symbolic: bool = False,
    ) -> tuple[Any, Any]:
        """A = ∂f/∂x and B = ∂f/∂τ at a state, at t = 0. Coulomb friction adds nothing to them.

        `velocity` is zero unless given, and `tau` is the input that comes nearest to giving no
        acceleration. The results are arrays; with `symbolic` they are SymPy matrices that keep
        the parameters, and the state may hold symbols too.
        """
        if symbolic:
            return linearization.symbolic_matrices(self, position, velocity, tau, parameters)
        return linearization.numeric_matrices(
            NumericSystem(self, parameters), position, velocity, tau
        )

    def simulate(
        self,
        position: ArrayLike,
        velocity: ArrayLike,
        duration: float,
        tau: simulation.Input | None = None,
        *,
        parameters: ParameterValues | None = None,
        rate: float = 100.0,
    ) -> simulation.SimulationLog:
        """The motion from a state, as a Log with `rate` rows a second.

        `tau(t, q, v)` gives the inputs, which are zero without it. It is called at trial states
        and out of order, so it must not remember anything. `parameters` maps symbols, or their
        names, to values, over those of `self.parameters`.
        """
        system = NumericSystem(self, parameters)
        return simulation.simulate(system, position, velocity, duration, tau, rate)

    def text(self, *, steps: bool = False, digits: int = 6) -> str:
        """The equations for reading. `steps` adds the derivation."""
        return output.render(self, "text", steps=steps, digits=digits)

    def save(
        self, path: PathLike, *, format: str | None = None, steps: bool = False, digits: int = 6
    ) -> None:
        """Write "text", "latex", "wolfram" or "json", by default as the suffix says.

        "matlab" writes a folder of functions. `digits` applies to text and LaTeX only.
        """
        output.write(output.contents(self, path, format, steps=steps, digits=digits))


class ConstrainedEquations(ConstrainedSystem, Equations):
    """What `Equations.constrained` returns. T, V, M, C and g are those of the free system."""

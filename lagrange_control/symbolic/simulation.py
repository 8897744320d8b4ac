"""Simulation of Equations, with or without constraints."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lagrange_control.arrays import Array, as_vector
from lagrange_control.errors import InputError, RunError
from lagrange_control.logs.log import Log
from lagrange_control.progress import progress
from lagrange_control.symbolic.numeric import Manifold, NumericSystem

Input = Callable[[float, Array, Array], ArrayLike]

MOST_ROWS = 2_000_000
_TOLERANCE = 1e-11
_MOST_DRIFT = 1e-9  # then the integrator starts again, from a state that meets the constraints
_STALLED = (20_000, 1e-3)  # the solver has stalled if this many steps cover only this many seconds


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
    q, v, applied, errors, a, multipliers, forces, reactions = map(
        np.array, zip(*rows, strict=True)
    )
    extra: dict[str, Any] = {
        "multipliers": multipliers,
        "constraint_forces": reactions,
        "violation": errors,
    }
    return SimulationLog(
        equations.joint_names,
        times,
        q,
        v,
        a,
        forces,
        inputs=applied,
        **extra if constrained else {},
    )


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
    duration, rate = (
        float(as_vector(x, 1, name)[0]) for x, name in ((duration, "duration"), (rate, "rate"))
    )
    if duration <= 0 or rate <= 0:
        raise InputError(f"duration and rate must be positive, not {duration:g} and {rate:g}.")
    if duration * rate > MOST_ROWS:
        raise InputError(
            f"duration × rate is {duration * rate:g} rows; the limit is {MOST_ROWS:,}."
        )
    return np.append(np.arange(max(math.ceil(duration * rate - 1e-6), 1)) / rate, duration)


def _checked_input(tau: Input | None, count: int) -> Callable[[float, Array, Array], Array]:
    if tau is None:
        return lambda *_: np.zeros(count)
    if not callable(tau):
        raise InputError(f"tau must be a function tau(t, q, v) or None, not {tau!r}.")
    if not count:
        raise InputError("This system has no inputs. Name them: derive_from_energies(inputs=...).")
    return lambda t, q, v: as_vector(tau(t, q.copy(), v.copy()), count, "tau(t, q, v)")

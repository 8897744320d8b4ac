"""The motion of a robot under sequences of torques: M a + C v + g + friction = τ."""

import math

import numpy as np
from numpy.typing import ArrayLike

from lagrange_control.arrays import Array, all_finite, as_numbers
from lagrange_control.description.drives import Drives
from lagrange_control.dynamics.pinocchio_backend import PinocchioBackend
from lagrange_control.dynamics.rollout import Rollout, checked_times, integrate_paths, step_count
from lagrange_control.dynamics.stepping import Stepping
from lagrange_control.errors import InputError, unknown

_INTEGRATORS = ("rk4", "euler")
_STABLE = 2.0  # Runge–Kutta diverges past a step of 2.78 time constants, and poses are sampled
_MOST_SUBSTEPS = 100_000


def damping_rate(mass_matrices: Array, drives: Drives) -> float:
    """The fastest decay that damping causes at any of these poses, in 1/s."""
    return float(abs(np.linalg.eigvals(np.linalg.inv(mass_matrices) @ drives.damping_matrix)).max())


def torque_sequences(tau: ArrayLike, q: Array) -> Array:
    """`tau` as (K, n) or (N, K, n). Many starts need one sequence, or one each."""
    torques, size = as_numbers(tau, "tau"), q.shape[-1]
    if torques.ndim not in (2, 3) or torques.shape[-1] != size or not torques.shape[-2]:
        raise InputError(
            f"tau must have shape (K, {size}) or (N, K, {size}), with K ≥ 1, not {torques.shape}."
        )
    if q.ndim == 2 and torques.ndim == 3 and len(q) != len(torques):
        raise InputError(f"There are {len(q)} starts, but {len(torques)} sequences of torques.")
    if not all_finite(torques):
        raise InputError("tau holds a value that is not finite.")
    return np.require(torques, requirements=["C", "A"])


def torque_rollout(
    backend: PinocchioBackend,
    drives: Drives,
    decay: float,
    start: tuple[Array, Array],
    tau: Array,
    duration: float | None,
    step: float,
    integrator: str | None,
) -> Rollout:
    """Each torque is held for an equal share of `duration`. `decay` is the `damping_rate`."""
    count, (q, v) = tau.shape[-2], start
    step = checked_times(0.0, step)[1]
    duration = checked_times(count * step if duration is None else duration, step)[0]
    if duration / count > _MOST_SUBSTEPS * step:
        raise InputError(f"A torque may be held for at most {_MOST_SUBSTEPS:,} steps.")
    substeps = max(step_count(duration / count, step), 1)
    h = duration / count / substeps
    if integrator is not None and integrator not in _INTEGRATORS:
        raise InputError(unknown("integrator", str(integrator), _INTEGRATORS))
    stiff = h * decay > _STABLE
    if stiff and integrator == "rk4":
        raise InputError(
            f"This robot's damping acts within {1 / decay:.2g} s, and Runge–Kutta would diverge. "
            f"Take a step of at most {_STABLE / decay:.2g} s, or the integrator 'euler'."
        )
    plan = Stepping(drives, h, substeps, stiff or integrator == "euler")
    leading = tau.shape[:-2] or q.shape[:-1]
    torques = np.broadcast_to(tau, (math.prod(leading), *tau.shape[-2:]))

    def fill(positions: Array, velocities: Array, first: int) -> None:
        backend.torque_rollout(
            plan, positions, velocities, torques[:, first : first + positions.shape[1] - 1]
        )

    q, v = (np.broadcast_to(x, (*leading, q.shape[-1])) for x in (q, v))
    return integrate_paths(fill, q, v, duration, count, substeps)

"""The motion of a robot under sequences of torques, or when it is let go."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lagrange_control.arrays import Array, all_finite, as_numbers, as_vector
from lagrange_control.description.mechanism import Drives
from lagrange_control.dynamics.pinocchio_backend import PinocchioBackend
from lagrange_control.dynamics.stepping import Stepping
from lagrange_control.errors import InputError, RunError, unknown
from lagrange_control.progress import progress

_MOST_NUMBERS = 1_000_000_000  # 8 GB
_SPAN = 2000  # steps between checks for divergence and Ctrl-C
_ROWS = 256  # paths started at once: touching gigabytes of new memory would hold up Ctrl-C
_INTEGRATORS = ("rk4", "euler")
_STABLE = 2.0  # Runge–Kutta diverges past a step of 2.78 time constants, and poses are sampled
_MOST_SUBSTEPS = 100_000


class Rollout(NamedTuple):
    """K + 1 times from zero, and the states then: (K + 1, n), or (N, K + 1, n) for a batch."""

    times: Array
    positions: Array
    velocities: Array


def rollout(backend: PinocchioBackend, q: Array, v: Array, duration: float, step: float) -> Rollout:
    """Equal steps of at most `step` that end at `duration`, from finite states."""
    duration, step = checked_times(duration, step)
    _check_memory(duration / step, q)
    steps = step_count(duration, step)
    return integrate_paths(
        lambda qs, vs, _: backend.free_rollout(qs, vs, duration / steps), q, v, duration, steps
    )


def checked_times(duration: float, step: float) -> tuple[float, float]:
    """A user's duration and step."""
    duration, step = as_vector(duration, 1, "duration").item(), as_vector(step, 1, "step").item()
    if duration < 0 or step <= 0:
        raise InputError(f"A rollout needs duration ≥ 0 and step > 0, not {duration} and {step}.")
    return duration, step


def step_count(duration: float, step: float) -> int:
    """The fewest equal steps of at most `step`."""
    return math.ceil(duration / step * (1 - 1e-12))  # 0.07 / 0.01 is a little over 7


def integrate_paths(
    fill: Callable[[Array, Array, int], None],
    q: Array,
    v: Array,
    duration: float,
    steps: int,
    substeps: int = 1,
) -> Rollout:
    """The paths from q and v. `fill` gets each span of them in turn, and its first index."""
    _check_memory(steps, q)
    times = np.linspace(0.0, duration, steps + 1)
    shape = (len(np.atleast_2d(q)), steps + 1, q.shape[-1])
    positions, velocities = np.empty((2, *shape))  # one large block gets large pages
    for path, start in ((positions, np.atleast_2d(q)), (velocities, np.atleast_2d(v))):
        for row in range(0, len(path), _ROWS):
            path[row : row + _ROWS, 0] = start[row : row + _ROWS]
    starts = range(0, steps if q.size else 0, math.ceil(_SPAN / substeps))
    for first in progress(starts, "Rollout") if len(starts) > 1 else starts:
        last = min(first + starts.step, steps)
        span = slice(first, last + 1)
        with np.errstate(all="ignore"):  # divergence is reported below
            fill(positions[:, span], velocities[:, span], first)
        if not (all_finite(positions[:, last]) and all_finite(velocities[:, last])):
            raise RunError(f"The rollout diverged before t = {times[last]:g} s. Shorten `step`.")
    if q.ndim == 1:
        return Rollout(times, positions[0], velocities[0])
    return Rollout(times, positions, velocities)


def _check_memory(steps: float, q: Array) -> None:
    if (steps + 1) * (2 * q.size + 1) > _MOST_NUMBERS:
        raise InputError(
            f"This rollout would hold more than the limit of {_MOST_NUMBERS:,} numbers. "
            "Split it, or take a longer step."
        )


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

"""The motion of a robot under sequences of torques, or when it is let go."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lagrange_control.arrays import Array, all_finite, as_numbers, as_vector
from lagrange_control.description.mechanism import Drives
from lagrange_control.dynamics.pinocchio_backend import PinocchioBackend
from lagrange_control.dynamics.states import require_finite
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


def rollout(
    backend: PinocchioBackend, plan: Stepping, q: Array, v: Array, tau: Array, duration: float
) -> Rollout:
    """The paths from finite states under torques of shape (K, n) or (N, K, n), a span at a time."""
    leading, (steps, size) = tau.shape[:-2] or q.shape[:-1], tau.shape[-2:]
    count, times = math.prod(leading), np.linspace(0.0, duration, steps + 1)
    positions, velocities = np.empty((2, count, steps + 1, size))  # one block gets large pages
    for path, start in ((positions, q), (velocities, v)):
        for row in range(0, count, _ROWS):
            path[row : row + _ROWS, 0] = np.broadcast_to(start, (count, size))[row : row + _ROWS]
    starts = range(0, steps if count else 0, math.ceil(_SPAN / plan.substeps))
    for first in progress(starts, "Rollout") if len(starts) > 1 else starts:
        last = min(first + starts.step, steps)
        span, held = slice(first, last + 1), tau[..., first:last, :]
        if held.ndim == 2:
            held = np.broadcast_to(held.copy(), (count, *held.shape))
        with np.errstate(all="ignore"):  # divergence is reported below
            backend.step_paths(plan, positions[:, span], velocities[:, span], held)
        if not (all_finite(positions[:, last]) and all_finite(velocities[:, last])):
            raise RunError(f"The rollout diverged before t = {times[last]:g} s. Shorten `step`.")
    return Rollout(times, *(x if leading else x[0] for x in (positions, velocities)))


def checked_times(duration: float, step: float) -> tuple[float, float]:
    """A user's duration and step."""
    duration, step = as_vector(duration, 1, "duration").item(), as_vector(step, 1, "step").item()
    if duration < 0 or step <= 0:
        raise InputError(f"A rollout needs duration ≥ 0 and step > 0, not {duration} and {step}.")
    return duration, step


def free_plan(drives: Drives, q: Array, duration: float, step: float) -> tuple[Stepping, Array]:
    """The steps of a robot that is let go without friction, and their torques of zero."""
    _check_memory(duration / step, q.size)
    count, size = _step_count(duration, step), q.shape[-1]
    lossless = replace(drives.with_friction_share(0.0), torque_offset=np.zeros(size))
    stepping = Stepping(lossless, duration / max(count, 1), 1, False)
    return stepping, np.broadcast_to(0.0, (count, size))


def held_plan(
    drives: Drives, decay: float, hold: float, step: float, integrator: str | None
) -> Stepping:
    """The steps for torques that are each held for `hold` seconds. `decay` is damping's, in 1/s."""
    if hold > _MOST_SUBSTEPS * step:
        raise InputError(f"A torque may be held for at most {_MOST_SUBSTEPS:,} steps.")
    if integrator is not None and integrator not in _INTEGRATORS:
        raise InputError(unknown("integrator", str(integrator), _INTEGRATORS))
    substeps = max(_step_count(hold, step), 1)
    stiff = hold / substeps * decay > _STABLE
    if stiff and integrator == "rk4":
        raise InputError(
            f"This robot's damping acts within {1 / decay:.2g} s, and Runge–Kutta would diverge. "
            f"Take a step of at most {_STABLE / decay:.2g} s, or the integrator 'euler'."
        )
    return Stepping(drives, hold / substeps, substeps, stiff or integrator == "euler")


def torque_sequences(tau: ArrayLike, q: Array) -> Array:
    """`tau` as (K, n) or (N, K, n). Many starts need one sequence, or one each."""
    torques, size = as_numbers(tau, "tau"), q.shape[-1]
    if torques.ndim not in (2, 3) or torques.shape[-1] != size or not torques.shape[-2]:
        raise InputError(
            f"tau must have shape (K, {size}) or (N, K, {size}), with K ≥ 1, not {torques.shape}."
        )
    if q.ndim == 2 and torques.ndim == 3 and len(q) != len(torques):
        raise InputError(f"There are {len(q)} starts, but {len(torques)} sequences of torques.")
    _check_memory(torques.shape[-2], max(q.size, torques[..., 0, :].size))
    require_finite({"tau": torques})
    return np.require(torques, requirements=["C", "A"])


def _step_count(duration: float, step: float) -> int:
    return math.ceil(duration / step * (1 - 1e-12))  # 0.07 / 0.01 is a little over 7


def _check_memory(steps: float, positions: int) -> None:
    if (steps + 1) * (2 * positions + 1) > _MOST_NUMBERS:
        raise InputError(
            f"This rollout would hold more than the limit of {_MOST_NUMBERS:,} numbers. "
            "Split it, or take a longer step."
        )

"""Rollouts: steps under held torques. compiled/stepping.h takes the same steps in C.

Coulomb friction is set-valued: at rest it takes whatever value holds the joint. Modelled as
sign(v), it would make a light wrist chatter. So each friction force is solved for: it
brings its drive to rest by the end of the step if it can, and otherwise it is at its limit.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lagrange_control.arrays import Array, all_finite, as_numbers, as_vector
from lagrange_control.description.mechanism import Drives
from lagrange_control.dynamics.states import require_finite
from lagrange_control.errors import InputError, RunError, unknown
from lagrange_control.progress import progress

SETTLED = 1e-8  # rad/s: the change of speed at which the sweeps end
MOST_SWEEPS = 200

_MOST_NUMBERS = 1_000_000_000  # 8 GB
_SPAN = 2000  # steps between checks for divergence and Ctrl-C
_ROWS = 256  # paths started at once: touching gigabytes of new memory would hold up Ctrl-C
_INTEGRATORS = ("rk4", "euler")
_STABLE = 2.0  # Runge–Kutta diverges past a step of 2.78 time constants, and poses are sampled
_MOST_SUBSTEPS = 100_000


def friction_rows(ratios: Sequence[Sequence[float]]) -> list[tuple[float, ...]]:
    """Where friction can act: at each coordinate, then at each drive that has another ratio."""
    every = [*np.eye(len(ratios[0])).tolist(), *ratios]
    return list(dict.fromkeys(map(tuple, every)))


@dataclass(frozen=True)
class Stepping:
    """Each torque is held for `substeps` steps of `h` seconds."""

    drives: Drives
    h: float
    substeps: int
    euler: bool  # semi-implicit Euler with implicit damping, or else classical Runge–Kutta

    @property
    def is_dry(self) -> bool:
        """Whether there is any Coulomb friction to solve for."""
        return bool(self.drives.friction.any() or self.drives.has_load_friction)

    def friction_table(self) -> tuple[Array, Array]:
        """The `friction_rows`, and the Coulomb friction of each without a load."""
        ratios = self.drives.ratios.tolist()
        rows = friction_rows(ratios)
        places = [rows.index(tuple(row)) for row in ratios]
        return np.array(rows), np.bincount(places, self.drives.friction, len(rows)).astype(float)


def step_paths(
    forward: Callable[..., Array], mass: Callable[..., Array], plan: Stepping, *paths: Array
) -> None:
    """Fill paths of shape (N, 1 + K, n) from their starts, under torques of shape (N, K, n)."""
    (positions, velocities, tau), h, drives = paths, plan.h, plan.drives
    rows, levels = plan.friction_table()
    forces = np.zeros((len(tau), len(rows)))  # each solve starts from the last one's
    implicit, is_dry = h * drives.damping_matrix * plan.euler, plan.is_dry

    def accelerate(q: Array, v: Array, start: Array, applied: Array) -> Array:
        net = applied - v.dot(drives.damping_matrix)
        if q.ndim == 1:
            return forward(q, v, net)
        a = np.array(list(map(forward, q, v, net)))
        if is_dry or plan.euler:
            W = np.linalg.inv(np.array(list(map(mass, q))) + implicit)
            a -= np.einsum("nij,nj->ni", W, a @ implicit)  # now (M + h D)⁻¹ times the net torque
        if is_dry:
            free = (start + h * a) @ rows.T
            _solve_friction(drives, rows, levels, h * rows @ W @ rows.T, free, net, forces)
            a -= np.einsum("nij,nj->ni", W, forces @ rows)
        return a

    # A batch of one would take twice as long as its only row.
    which = 0 if len(tau) == 1 and not (is_dry or plan.euler) else slice(None)
    q, v = positions[which, 0], velocities[which, 0]
    for k in range(tau.shape[1]):
        applied = tau[which, k] - drives.torque_offset
        for _ in range(plan.substeps):
            if plan.euler:
                v = v + h * accelerate(q, v, v, applied)
                q = q + h * v
            else:
                q, v = runge_kutta(accelerate, q, v, h, v, applied)
        positions[:, k + 1], velocities[:, k + 1] = q, v


def _solve_friction(
    drives: Drives, rows: Array, levels: Array, A: Array, free: Array, net: Array, forces: Array
) -> None:
    """Projected Gauss–Seidel on `forces`, which leave the drives at the speeds free − A forces."""
    speeds = free - np.einsum("nij,nj->ni", A, forces)
    for _ in range(MOST_SWEEPS):
        settled = True
        for k, level in enumerate(levels):
            if k < rows.shape[1]:
                level = level + drives.load_friction[k] * abs(net[:, k] - forces @ rows[:, k])
            own = A[:, k, k]
            reach = level * own + drives.sliding_speed + 1e-300
            force = level * np.clip((speeds[:, k] + own * forces[:, k]) / reach, -1.0, 1.0)
            change, forces[:, k] = force - forces[:, k], force
            speeds -= A[:, k] * change[:, None]
            settled &= not (abs(own * change) > SETTLED).any()
        if settled:
            return


def runge_kutta(
    acceleration: Callable[..., Array], q: Array, v: Array, h: float, *held: Any
) -> tuple[Array, Array]:
    """q and v after h seconds. `held` are further arguments of `acceleration`, such as a torque."""
    a1 = acceleration(q, v, *held)
    a2 = acceleration(q + h / 2 * v, v2 := v + h / 2 * a1, *held)
    a3 = acceleration(q + h / 2 * v2, v3 := v + h / 2 * a2, *held)
    a4 = acceleration(q + h * v3, v + h * a3, *held)
    middle = a2 + a3
    return q + h * v + h * h / 6 * (a1 + middle), v + h / 6 * (a1 + 2 * middle + a4)


class Rollout(NamedTuple):
    """K + 1 times from zero, and the states then: (K + 1, n), or (N, K + 1, n) for a batch."""

    times: Array
    positions: Array
    velocities: Array


def rollout(
    fill: Callable[..., None], plan: Stepping, q: Array, v: Array, tau: Array, duration: float
) -> Rollout:
    """Paths from finite states under torques (K, n) or (N, K, n). `fill` steps a span at a time."""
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
            fill(plan, positions[:, span], velocities[:, span], held)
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

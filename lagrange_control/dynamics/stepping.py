"""Steps under held torques, with friction. compiled/stepping.h takes the same steps in C.

Coulomb friction is set-valued: at rest it takes whatever value holds the joint. Modelled as
sign(v), it would make a light wrist chatter. So each friction force is solved for: it
brings its drive to rest by the end of the step if it can, and otherwise it is at its limit.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.description.mechanism import Drives

SETTLED = 1e-8  # rad/s: the change of speed at which the sweeps end
MOST_SWEEPS = 200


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

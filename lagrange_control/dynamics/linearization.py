"""The linear system δẋ = A δx + B δτ about a state x = (q, v), and where an arm can rest."""

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.description.drives import Drives
from lagrange_control.description.robot import Robot
from lagrange_control.dynamics.pinocchio_backend import Derivatives, PinocchioBackend
from lagrange_control.errors import InputError

_LONGEST_STEP = 0.3  # rad or m: Newton's method would leap from where gravity's torque peaks


def state_space(
    derivatives: Derivatives, drives: Drives, v: Array, load: Array
) -> tuple[Array, Array]:
    """A and B from the derivatives of forward dynamics. Coulomb friction has no slope in v."""
    by_q, by_v, by_load = derivatives
    by_tau = by_load / drives.effort_per_load(v, load)
    A = np.block([[0 * by_q, np.eye(len(v))], [by_q, by_v - by_tau @ drives.damping_matrix]])
    return A, np.vstack([0 * by_tau, by_tau])


def equilibrium(dynamics: PinocchioBackend, robot: Robot, offset: Array, near: Array) -> Array:
    """`near`, with the passive joints moved to where gravity and the torque `offset` cancel."""
    passive, q, rest = ~robot.actuated, near.copy(), np.zeros(len(near))
    for _ in range(50):
        by_q, _, M = dynamics.inverse_dynamics_derivatives(q, rest, rest)
        torque = (dynamics.gravity(q) + offset)[passive]
        if (abs(torque) <= 1e-10 * M.diagonal()[passive]).all():
            return q
        step = np.linalg.lstsq(by_q[np.ix_(passive, passive)], -torque, rcond=None)[0]
        if not step.any():
            break
        q[passive] += step / max(1.0, abs(step).max() / _LONGEST_STEP)
    names = ", ".join(np.array(robot.joint_names)[passive])
    raise InputError(f"Near {near.round(3).tolist()}, gravity leaves {names} no place to rest.")

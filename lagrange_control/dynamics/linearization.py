"""The linear system δẋ = A δx + B δτ about a state x = (q, v), and where an arm can rest."""

from typing import TYPE_CHECKING

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.errors import InputError

if TYPE_CHECKING:
    from lagrange_control.dynamics.model import Model

_LONGEST_STEP = 0.3  # rad or m: Newton's method would leap from where gravity's torque peaks


def linearize(model: "Model", q: Array, v: Array, tau: Array | None) -> tuple[Array, Array]:
    """B has a column for each motor. Only damping has a slope: Coulomb friction is held."""
    motors, size = model.robot.actuated, len(q)
    if tau is None:
        load = model.inverse_dynamics(q, v, np.zeros(size))
        tau = load + model.friction(v, load=load)
    drives = model.mechanism.drives
    load = drives.load_under(v, tau * motors)
    by_q, by_v, by_load = model.forward_dynamics_derivatives(q, v, load)
    by_tau = by_load / (1 + drives.load_friction * drives.direction(v) * np.sign(load))
    A = np.block([[0 * by_q, np.eye(size)], [by_q, by_v - by_tau @ drives.damping_matrix]])
    return A, np.vstack([0 * by_tau, by_tau])[:, motors]


def equilibrium(model: "Model", near: Array) -> Array:
    """`near`, with the passive joints moved to where they need no torque."""
    passive, q, rest = ~model.robot.actuated, near.copy(), np.zeros(len(near))
    offset = model.mechanism.drives.torque_offset
    for _ in range(50):
        by_q, _, M = model.inverse_dynamics_derivatives(q, rest, rest)
        torque = (model.gravity(q) + offset)[passive]
        if (abs(torque) <= 1e-10 * M.diagonal()[passive]).all():
            return q
        step = np.linalg.lstsq(by_q[np.ix_(passive, passive)], -torque, rcond=None)[0]
        if not step.any():
            break
        q[passive] += step / max(1.0, abs(step).max() / _LONGEST_STEP)
    names = ", ".join(np.array(model.joint_names)[passive])
    raise InputError(f"Near {near.round(3).tolist()}, gravity leaves {names} no place to rest.")

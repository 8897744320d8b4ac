"""What the motors of an arm with passive joints feel, while those joints swing freely."""

from typing import cast

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.control.brake import BrakeGains
from lagrange_control.control.tuning import Tuning
from lagrange_control.dynamics.pinocchio_backend import PinocchioBackend
from lagrange_control.trajectory.envelope import Envelope


def at_motors(inertia: Array, passive: np.ndarray, values: Array) -> Array:
    """x − M[:, p] M[p, p]⁻¹ x[p], which is zero at the passive joints.

    Of a torque, it is the one that gives the other joints the same acceleration. Of M itself, it is
    the inertia that the motors meet. This is collocated partial feedback linearisation.
    """
    taken = np.linalg.solve(inertia[np.ix_(passive, passive)], values[passive])
    result: Array = values - inertia[:, passive] @ taken
    result[passive] = 0.0
    return result


class _AtMotors:
    """As much of the dynamics as the brake uses, with the inertia that the motors meet."""

    def __init__(self, dynamics: PinocchioBackend, passive: np.ndarray) -> None:
        self._dynamics, self._passive, self.gravity = dynamics, passive, dynamics.gravity

    def mass_matrix(self, q: Array) -> Array:
        M = self._dynamics.mass_matrix(q)
        inertia: Array = at_motors(M, self._passive, M) * ~self._passive
        return inertia

    def inverse_dynamics(self, q: Array, v: Array, a: Array) -> Array:
        return self.mass_matrix(q) @ a + self._dynamics.inverse_dynamics(q, v, 0 * a)


def brake_gains(envelope: Envelope, tuning: Tuning) -> BrakeGains:
    """The brake's gains. A swinging link makes its motor feel lighter, and M would make it ring."""
    gains, passive = BrakeGains(envelope, tuning), ~envelope.model.robot.actuated
    if passive.any():
        gains.dynamics = cast(PinocchioBackend, _AtMotors(gains.dynamics, passive))
    return gains

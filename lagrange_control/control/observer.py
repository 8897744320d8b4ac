"""External torque, estimated without a sensor."""

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.control.arm import tool_link
from lagrange_control.control.laws.law import Cycle
from lagrange_control.control.tuning import Tuning


class MomentumObserver:
    """r = K (M v − ∫(τ + Cᵀv − g − friction + r) dt), for which ṙ = K (τ_external − r)."""

    def __init__(self, tuning: Tuning) -> None:
        self._tuning = tuning
        self._tool = tool_link(tuning.model.robot, tuning.settings)
        self._expected: Array | None = None
        self._drive = np.zeros(len(tuning.names))
        self.torque = np.zeros(len(tuning.names))

    def reset(self) -> None:
        """Forget the past, after a time in which the applied torque was unknown."""
        self._expected, self.torque = None, np.zeros_like(self.torque)

    def inherit(self, previous: "MomentumObserver") -> None:
        """Carry on from an observer with other settings."""
        self.torque = previous.torque

    def update(self, cycle: Cycle, applied: Array) -> str | None:
        """Take in a state and the torque that answers it. Describe the collision, if any."""
        dynamics, gain, q, v = self._tuning.dynamics, 2 * self._tuning.omega, cycle.q, cycle.v
        momentum = dynamics.mass_matrix(q) @ v
        if self._expected is None:
            self._expected = momentum - self.torque / gain
        else:
            self._expected = self._expected + cycle.dt * self._drive
        self.torque = gain * (momentum - self._expected)
        known = v @ dynamics.coriolis_matrix(q, v) - dynamics.gravity(q) - self._tuning.friction(v)
        self._drive = applied + known + self.torque
        return None

    def wrench(self, q: Array) -> Array:
        """The force and moment at the tool, in the root link's axes, that explain `torque`."""
        jacobian = self._tuning.dynamics.jacobian(q, self._tool)
        wrench: Array = np.linalg.lstsq(jacobian.T, self.torque, rcond=1e-3)[0]
        return wrench

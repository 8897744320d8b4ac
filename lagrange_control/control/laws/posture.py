"""The null-space posture: the secondary task of Cartesian impedance."""

import math

import numpy as np

from lagrange_control.arrays import Array, within
from lagrange_control.control.laws import scales
from lagrange_control.control.tuning import Tuning
from lagrange_control.errors import SettingError

_SPEED = 0.5  # rad/s, towards a new posture


class Posture:
    """A critically damped pull to the reference, shifted smoothly to `nullspace_posture`.

    It is firmer by default on joints outside the chain to the tool, such as a gripper's.
    """

    def __init__(self, tuning: Tuning, is_off_chain: np.ndarray) -> None:
        settings, envelope = tuning.settings, tuning.envelope
        self._wanted = settings.nullspace_posture.resolve(tuning.names, np.nan)
        outside = (self._wanted < envelope.lower) | (self._wanted > envelope.upper)
        if outside.any():
            name = tuning.names[int(outside.argmax())]
            raise SettingError(f"nullspace_posture is outside the limits of {name}.")
        self._is_off_chain = is_off_chain
        self._is_given = ~np.isnan(self._wanted)
        self.moves = bool(self._is_given.any())
        omega = float(tuning.omega.min())
        given = settings.nullspace_frequency
        firm = max(min(omega, scales.fastest_damping(tuning) / 2), omega / 4)
        default = np.where(is_off_chain, firm, omega / 4)
        frequency = default if given is None else min(given, omega)
        self._kp, self._kd = frequency**2, 2 * np.maximum(frequency, omega / 4)
        self._rate = omega / 10
        self._speed = _SPEED * envelope.radian
        self._strongest = 2 * self._speed * self._kd  # the damping balances it at twice that speed
        self.shift = self.velocity = np.zeros(len(tuning.names))

    def acceleration(self, e: Array, e_dot: Array) -> Array:
        """The pull, for the errors against the reference."""
        pull: Array = self._kp * (e + self.shift)
        if not within(pull, self._strongest):
            excess = np.maximum(abs(pull) / self._strongest, 1.0)
            # Scale the arm's joints together, and a gripper's alone, so that it keeps its grip.
            pull /= np.where(self._is_off_chain, excess, max(excess[~self._is_off_chain].tolist()))
        pull += self._kd * (e_dot + self.velocity)
        return pull

    def advance(self, q_d: Array, dt: float) -> None:
        """Move the shift on, with all joints arriving together."""
        if not self.moves:
            return
        wanted = self._rate * (np.where(self._is_given, self._wanted - q_d, 0.0) - self.shift)
        wanted /= max(1.0, *(abs(wanted) / self._speed).tolist())
        self.velocity = self.velocity + (wanted - self.velocity) * -math.expm1(-4 * self._rate * dt)
        self.shift = self.shift + self.velocity * dt

    def reset(self) -> None:
        """Start again from the reference."""
        self.shift = self.velocity = np.zeros_like(self.shift)

    def inherit(self, previous: "Posture") -> None:
        """Carry on from a posture with other settings."""
        self.shift, self.velocity = previous.shift, previous.velocity
        self.moves = self.moves or previous.moves

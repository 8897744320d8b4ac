"""PayloadTorques: an arm's torques as a function of its payload's mass."""

import math
from dataclasses import dataclass

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.dynamics.model import Model

_NEGLIGIBLE = 1e-9  # N·m for each kilogram: the rounding of a joint that does not carry the payload


@dataclass(frozen=True, eq=False)
class PayloadTorques:
    """`heavier` is `model` with one kilogram of payload. States have shape (3, N, n)."""

    model: Model
    heavier: Model
    effort: Array

    def torques(self, states: Array, mass: float) -> Array:
        """With friction, and a payload of this mass."""
        rigid = self.model.inverse_dynamics(*states)
        if mass:
            rigid += mass * (self.heavier.inverse_dynamics(*states) - rigid)
        return rigid + self.model.friction(states[1], load=rigid)

    def max_payload(self, states: Array) -> tuple[float, str | None]:
        """The largest mass with which every state is within the limits, and the limiting joint.

        The rigid-body torque is linear in the mass, and the effort grows with that torque. So each
        state and joint allows one interval of masses.
        """
        bare, v = self.model.inverse_dynamics(*states), states[1]
        slope = self.heavier.inverse_dynamics(*states) - bare
        drives, is_loaded = self.model.mechanism.drives, abs(slope) > _NEGLIGIBLE
        low, high = (drives.load_under(v, side * self.effort) - bare for side in (-1, 1))
        ends = np.array([low, high]) / np.where(is_loaded, slope, 1.0)
        unloaded = np.where((low <= 0) & (high >= 0), np.inf, -np.inf)
        most = np.where(is_loaded, ends.max(axis=0), unloaded).min(axis=0)
        least = np.where(is_loaded, ends.min(axis=0), 0.0).max(axis=0)
        names = self.model.joint_names
        if most.min() < max(least.max(), 0.0):
            return math.nan, names[most.argmin() if most.min() < 0 else least.argmax()]
        return float(most.min()), names[most.argmin()] if np.isfinite(most.min()) else None

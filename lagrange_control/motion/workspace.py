"""WorstCaseSearch: the worst states among all positions, speeds and accelerations within bounds."""

import math

import numpy as np
from scipy.optimize import minimize

from lagrange_control.arrays import Array
from lagrange_control.dynamics.sampling import position_range
from lagrange_control.motion.payload_torques import PayloadTorques

_SAMPLES = 3000
_STARTS = 2  # for each joint and direction
_STEP = 1e-6


class WorstCaseSearch:
    """The search climbs from the worst of many samples, so it may fall a little short of a peak.

    States are (3, N, n), and positions that collide are among them.
    """

    def __init__(self, load: PayloadTorques, speed: Array, acceleration: Array) -> None:
        self._load = load
        lower, upper = position_range(load.model.robot)
        self._middle = np.array([(lower + upper) / 2, 0 * speed, 0 * speed])[:, None]
        self._half = np.array([(upper - lower) / 2, speed, acceleration])[:, None]

    def samples(self, count: int) -> Array:
        """Uniform, and the same on every call."""
        return self._states(self._shares(count))

    def worst(self, mass: float, *, power: bool = False) -> Array:
        """For each joint and direction, states with the most torque, or with the most power."""

        def demand(shares: Array) -> Array:
            states = self._states(shares)
            return self._load.torques(states, mass) * (states[1] if power else 1.0)

        def cost(x: Array, joint: int, scale: float) -> tuple[float, Array]:
            nudges = np.where(x > 0, -_STEP, _STEP)
            values = scale * demand(np.vstack([x, x + np.diag(nudges)]))[:, joint]
            return float(values[0]), (values[1:] - values[0]) / nudges

        shares, size = self._shares(_SAMPLES), self._half.shape[2]
        shares[:, size:] = np.sign(shares[:, size:])  # the worst speeds are mostly the highest
        values, bounds = demand(shares), [(-1, 1)] * 3 * size
        found = []
        for joint, side in np.ndindex(size, 2):
            scale = (2 * side - 1) / (abs(values[:, joint]).max() + 1e-9)
            for start in shares[np.argsort(scale * values[:, joint])[:_STARTS]]:
                climb = minimize(
                    cost, start, (joint, scale), jac=True, bounds=bounds, options={"maxiter": 30}
                )
                found += [start, climb.x]
        return self._states(np.array(found))

    def max_payload(self) -> tuple[float, str | None]:
        """The largest payload and the limiting joint, by iterating mass and worst states."""
        states = self.samples(_SAMPLES)
        mass, joint = self._load.max_payload(states)
        for _ in range(4):
            if math.isnan(mass):
                break
            before = mass
            states = np.hstack([states, self.worst(mass if math.isfinite(mass) else 0.0)])
            mass, joint = self._load.max_payload(states)
            if mass > 0.999 * before or math.isinf(mass):
                break
        return mass, joint

    def _shares(self, count: int) -> Array:
        return np.random.default_rng(0).uniform(-1, 1, (count, self._half.size))

    def _states(self, shares: Array) -> Array:
        by_order = shares.reshape(len(shares), 3, -1).transpose(1, 0, 2)
        return np.array(self._middle + self._half * by_order)

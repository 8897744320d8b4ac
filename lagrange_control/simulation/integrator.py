"""One step of M a + C v + g + friction = τ, with joint stops."""

import math
from dataclasses import replace

import numpy as np
from scipy.optimize import lsq_linear

from lagrange_control.arrays import Array, within
from lagrange_control.dynamics.model import Model
from lagrange_control.dynamics.runge_kutta import runge_kutta

LONGEST_STEP = 1e-3  # s
_TURN_PER_STEP = 0.01  # rad: keeps a whipping triple pendulum's energy to 1e-8 a second
_MOST_SPLITS = 50
_AT_REST = 1e-9


class Integrator:
    """Runge–Kutta where the motion is smooth, and an implicit step where it is not.

    Damping can be far too stiff for an explicit method, and Coulomb friction and the stops are
    not functions of the state at all. The implicit step solves for their impulses, so that a
    joint sticks exactly, and nothing chatters or gains energy.
    """

    def __init__(self, model: Model, friction_share: float = 1.0, stiction: float = 1.0) -> None:
        model.require_invertible()
        self._dynamics = model.unchecked
        drives = model.mechanism.drives.with_friction_share(friction_share)
        self._drives, size = replace(drives, sliding_speed=0.0), len(model.joint_names)
        self._lower, self._upper = model.robot.values("lower"), model.robot.values("upper")
        self._damping = drives.damping_matrix
        self._offset = drives.torque_offset
        self._stiction = stiction
        # Impulses act on each joint, and on each motor that turns with several.
        shared = np.count_nonzero(drives.ratios, axis=1) > 1
        own = drives.friction[~shared] @ abs(drives.ratios[~shared])
        self._rows = np.vstack([np.eye(size), drives.ratios[shared]])
        self._friction = self._unloaded = np.concatenate([own, drives.friction[shared]])
        self._is_dry = bool(self._friction.any()) or drives.has_load_friction
        self._is_smooth = not (self._is_dry or self._damping.any())
        self._zero = np.zeros(size)
        self._acceleration = self._zero

    def step(
        self, q: Array, v: Array, tau: Array, h: float, external: Array | float = 0.0
    ) -> tuple[Array, Array]:
        """The state after h ≤ LONGEST_STEP seconds under a constant torque.

        `external` is the part of it that acts on the links, and so passes through no gear.
        """
        if self._drives.has_load_friction:
            self._friction = self._unloaded.copy()
            load = self._load(q, v, tau - external, external)
            self._friction[: len(q)] += self._drives.load_friction * abs(load)
        tau = tau - self._offset
        splits = min(math.ceil(max(map(abs, v.tolist())) * h / _TURN_PER_STEP), _MOST_SPLITS) or 1
        for _ in range(splits):
            if self._is_smooth:
                q_next, v_next = runge_kutta(self._dynamics.forward_dynamics, q, v, h / splits, tau)
                if not np.count_nonzero((q_next < self._lower) | (q_next > self._upper)):
                    q, v = q_next, v_next
                    continue
            q, v = self._implicit(q, v, tau, h / splits)
        return q, v

    def _load(self, q: Array, v: Array, effort: Array, external: Array | float) -> Array:
        """Each gear's load: the effort less friction while it slides, or else inverse dynamics."""
        stuck = abs(v) < _AT_REST
        load = self._drives.load_under(v, effort)
        if not stuck.any():
            return load
        held = self._dynamics.inverse_dynamics(q, v, self._acceleration * ~stuck) - external
        return np.where(stuck, held, load)

    def _implicit(self, q: Array, v: Array, tau: Array, h: float) -> tuple[Array, Array]:
        """(M + θ h D) Δv = h (τ − C v − g − D v) + impulses, with M, C and g at the midpoint."""
        halfway = q + h / 2 * v
        M = self._dynamics.mass_matrix(halfway)
        # θ = ½ is second-order, and rings if the damping is stiff. θ = 1 does neither.
        stiffness = h * np.linalg.inv(M).diagonal() * self._damping.diagonal()
        theta = np.sqrt((3 + stiffness + stiffness**2) / (6 + stiffness + stiffness**2))
        mobility = np.asarray(np.linalg.inv(M + h * theta[:, None] * self._damping * theta), float)
        bias = self._dynamics.inverse_dynamics(halfway, v + h / 2 * self._acceleration, self._zero)
        v_next = v + mobility.dot(h * (tau - bias - self._damping.dot(v)))

        low = high = np.zeros(len(q), dtype=bool)
        free = v_next
        for _ in range(len(q) + 1):  # stopping one joint can throw another against its stop
            if self._is_dry or np.count_nonzero(low | high):
                v_next = self._with_impulses(v, free, mobility, h, low, high)
            q_next = q + h / 2 * (v + v_next)
            below, above = (q_next < self._lower) & ~low, (q_next > self._upper) & ~high
            if not np.count_nonzero(below | above):
                break
            low, high = low | below, high | above
        self._acceleration = (v_next - v) / h
        return np.minimum(np.maximum(q_next, self._lower), self._upper), v_next

    def _with_impulses(
        self, v: Array, free: Array, mobility: Array, h: float, low: np.ndarray, high: np.ndarray
    ) -> Array:
        """Maximum dissipation: the impulses, within their bounds, minimise the kinetic energy."""
        speed = self._rows.dot(v)
        stuck = abs(speed) < _AT_REST
        most = h * self._friction * np.where(stuck, self._stiction, 1.0)
        least, size = -most, len(v)
        most[:size][low], least[:size][high] = np.inf, -np.inf
        response = mobility.dot(self._rows.T)

        # Try the last contact mode first: sliding joints go on sliding, and stuck ones stay stuck.
        held = stuck & (most > least)
        held[:size] |= low | high
        impulse = np.where(held, 0.0, -np.sign(speed) * h * self._friction)
        result: Array = free + response.dot(impulse)
        if np.count_nonzero(held) > 0 and not held[size:].any():
            rows = self._rows[held]
            impulse[held] = np.linalg.solve(rows.dot(response[:, held]), -rows.dot(result))
            result = free + response.dot(impulse)
        after = self._rows.dot(result)
        consistent = (least <= impulse) & (impulse <= most) & (impulse * after <= _AT_REST**2)
        if consistent.all() and within(after[held], _AT_REST):
            result[held[:size]] = 0.0
            return result

        acting = most > least
        root = np.linalg.cholesky(mobility)
        matrix, target = root.T.dot(self._rows[acting].T), -np.linalg.solve(root, free)
        bounds = least[acting], most[acting]
        solution = lsq_linear(matrix, target, bounds, method="bvls", tol=1e-14)
        impulse[acting], impulse[~acting] = solution.x, 0.0
        return np.asarray(free + response @ impulse)

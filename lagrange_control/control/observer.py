"""External torque, estimated without a sensor (De Luca and Mattone, 2003)."""

import math

import numpy as np
from scipy.linalg.lapack import dposv

from lagrange_control.arrays import Array, within
from lagrange_control.control.arm import tool_link
from lagrange_control.control.laws import scales
from lagrange_control.control.laws.delay_line import DelayLine
from lagrange_control.control.laws.law import Cycle
from lagrange_control.control.laws.pose_cache import PoseCache
from lagrange_control.control.tuning import Tuning

_BANDWIDTH = 150.0  # rad/s: half of a step within 12 ms. More is noisier.
_LONGEST_GAP = 5  # cycles: across more, the torque that acted is a guess
_SHORTEST_LEVER = 0.03  # m: a force with less leverage than this would be mostly noise
_MOMENT_ARM = np.repeat([1.0, 0.01], 3)  # where joints cannot tell them apart, force over moment
_STILL = 0.01  # rad/s
_CYCLES_TO_TRIP = 2


class MomentumObserver:
    """With momentum p = M v, τ_external = ṗ − (τ + Cᵀv − g − friction).

    `torque` is that through two low-passes of bandwidth K, which needs neither a measured
    acceleration nor M⁻¹. It reaches half of a step after 1.7/K. Whatever the model lacks
    counts as external.
    """

    def __init__(self, tuning: Tuning) -> None:
        settings = tuning.settings
        self._tuning = tuning
        self._tool = tool_link(tuning.model.robot, settings)
        self._bandwidth = settings.observer_bandwidth or min(_BANDWIDTH, tuning.rate)
        self._under_way = DelayLine((scales.delay(tuning) + settings.velocity_filter) * tuning.rate)
        self._radian = tuning.envelope.radian  # makes a prismatic joint's force a torque
        self._is_watching = settings.collision_reaction != "none"
        limit = settings.collision_torque.resolve(tuning.names, scales.strength(tuning) / 10)
        self._torque_limit = np.where(limit > 0, limit, np.inf)
        self._stiction = scales.coulomb_friction(tuning)
        self._is_dry = bool(self._stiction.any()) or tuning.drives.has_load_friction
        self._still = _STILL * self._radian
        self._ridge = _SHORTEST_LEVER**2 * np.eye(3)
        self._to_wrench = PoseCache(self._to_wrench_at, self._radian)
        self.intended: Array | None = None  # the part of `torque` that is no collision
        self.reset()

    def reset(self) -> None:
        """Forget the past, after a time in which the applied torque was unknown."""
        self.torque = self._halfway = np.zeros(len(self._tuning.names))
        self._before: tuple[float, Array, Array, Array, Array] | None = None
        self._under_way.clear()
        self._alarms = 0

    def inherit(self, previous: "MomentumObserver") -> None:
        """Carry on from an observer with other settings. A declared payload is not external."""
        if self._tuning.model is previous._tuning.model:
            self.torque, self._halfway = previous.torque, previous._halfway
            self._alarms, self._before = previous._alarms, previous._before
            self._under_way.inherit(previous._under_way)

    def update(self, cycle: Cycle, applied: Array) -> str | None:
        """Take in a state and the torque that answers it. Describe the collision, if any."""
        tuning, dynamics, q, v = self._tuning, self._tuning.dynamics, cycle.q, cycle.v
        # Near rest, the sign of a measured velocity is noise, and so is the friction it implies.
        sliding = v * (abs(v) > self._still) if self._is_dry else v
        drives, load, acting = tuning.drives, None, self._under_way.push(applied)
        if drives.has_load_friction:  # the effort tells the load, with no need of an acceleration
            load = drives.load_under(sliding, acting)
            self._stiction = drives.coulomb_level(np.maximum(abs(load), abs(dynamics.gravity(q))))
        friction, before = drives.losses(sliding, load), self._before
        self._before = cycle.t, q, v, friction, acting
        if before is None or not 0 < (dt := cycle.t - before[0]) * tuning.rate <= _LONGEST_GAP:
            return None
        # ṗ − Cᵀv + g = M a + C v + g, which is one Newton–Euler pass at the middle of the step.
        _, q0, v0, friction0, acted = before
        rigid = dynamics.inverse_dynamics(0.5 * (q + q0), 0.5 * (v + v0), (v - v0) / dt)
        external = rigid + 0.5 * (friction + friction0) - acted
        share = -math.expm1(-self._bandwidth * dt)
        self._halfway = self._halfway + share * (external - self._halfway)
        self.torque = self.torque + share * (self._halfway - self.torque)
        if not self._is_watching:
            return None
        collision = self._collision(q)
        self._alarms = 0 if collision is None else self._alarms + 1
        return collision if self._alarms >= _CYCLES_TO_TRIP else None

    def wrench(self, q: Array) -> Array:
        """The force and moment at the tool, in the root link's axes, that explain `torque`.

        It lacks what the joints cannot feel: near a singularity, the force along the arm.
        """
        return np.asarray(self._to_wrench(q).dot(self.torque))

    def _to_wrench_at(self, q: Array) -> Array:
        jacobian = self._tuning.dynamics.jacobian(q, self._tool) * self._radian
        directions, levers, joints = np.linalg.svd(jacobian, full_matrices=False)
        felt = levers > _SHORTEST_LEVER
        parts = joints[felt] * self._radian / levers[felt, None]
        weighted = directions[:, felt].T * _MOMENT_ARM
        solved = np.linalg.solve(weighted.dot(weighted.T), parts)
        return np.asarray(_MOMENT_ARM[:, None] * weighted.T.dot(solved))

    def _collision(self, q: Array) -> str | None:
        torque, intended, self.intended = self.torque, self.intended, None
        if intended is not None:
            torque = torque - intended
        if self._is_dry:  # friction at rest is anything up to this, and no model knows what
            torque = torque - scales.clamp(torque, self._stiction)
        if not within(torque, self._torque_limit):
            joint = int(np.argmax(abs(torque) / self._torque_limit))
            return (
                f"A collision: {self._tuning.names[joint]} felt {abs(torque[joint]):.3g}, and "
                f"collision_torque is {self._torque_limit[joint]:.3g}."
            )
        limit = self._tuning.settings.collision_force
        if not limit:
            return None
        levers = self._tuning.dynamics.jacobian(q, self._tool)[:3] * self._radian
        force = dposv(levers.dot(levers.T) + self._ridge, levers.dot(self._radian * torque))[1]
        size = math.hypot(*force.tolist())
        if size <= limit:
            return None
        return f"A collision: {self._tool} felt {size:.3g} N, and collision_force is {limit:g}."

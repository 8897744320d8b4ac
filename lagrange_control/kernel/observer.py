"""External torque, estimated without a sensor (De Luca and Mattone, 2003)."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.kernel import scales
from lagrange_control.kernel.limits import NO_LIMIT
from lagrange_control.kernel.monitor import Cycle
from lagrange_control.kernel.scales import STILL
from lagrange_control.kernel.signals import TINY, Flag, Mask, Scalar, Smoothed, Stateful, low_pass
from lagrange_control.kernel.tuning import Friction, Tuning
from lagrange_control.tracing.linear_algebra import solve_positive
from lagrange_control.tracing.trace import Part

SHORTEST_LEVER = 0.03  # m: a force with less leverage than this would be mostly noise
_BANDWIDTH = 150.0  # rad/s: half of a step within 12 ms. More is noisier.
_LONGEST_GAP = 5  # cycles: across more, the torque that acted is a guess
_MOMENT_ARM = np.repeat([1.0, 0.01], 3)  # where joints cannot tell them apart, force over moment
_RING = 12  # cycles of delay that are exact. Any more act as a low-pass.


class Delay(Part):
    """The torques that are on their way to the arm, and the one that is `acting` on it."""

    ring: Array
    acting: Array

    def __init__(self, cycles: float, size: int) -> None:
        exact = min(cycles, _RING - 1)
        self._weights = np.maximum(1 - abs(np.arange(_RING) - exact), 0.0)
        self._rest = float(cycles - exact)
        self.ring, self.acting = np.zeros((_RING, size)), np.zeros(size)

    def push(self, torque: Array, is_first: Scalar) -> None:
        """Take this cycle's torque. Before the first, the same is taken to have acted."""
        older = np.where(is_first, torque, self.ring[:-1])
        self.ring = np.concatenate([torque[None], older])
        last = np.where(is_first, torque, self.acting)
        self.acting = low_pass(last, self._weights.dot(self.ring), 1.0, self._rest)


class MomentumObserver(Stateful):
    """With momentum p = M v, τ_external = ṗ − (τ + Cᵀv − g − friction).

    `torque` is that through two low-passes of bandwidth K, which needs neither a measured
    acceleration nor M⁻¹. It reaches half of a step after 1.7/K. Whatever the model lacks
    counts as external. τ is the measured effort where there is one, and otherwise our command.
    """

    unfiltered: Array
    acceleration: Array
    has_past: Flag
    age: Scalar
    t: Scalar
    q: Array
    v: Array
    friction: Array
    effort: Array
    is_measured: Mask

    def __init__(self, tuning: Tuning) -> None:
        super().__init__(len(tuning.names))
        settings, size = tuning.settings, len(tuning.names)
        self._tuning = tuning
        self.time = 1 / float(settings.observer_bandwidth or min(_BANDWIDTH, tuning.rate))
        self.filtered, self.settling_time = Smoothed(size, self.time), 5 * self.time
        self.delay = Delay((scales.delay(tuning) + settings.velocity_filter) * tuning.rate, size)
        self._whole_friction = Friction(tuning.model.mechanism.drives)

    @property
    def torque(self) -> Array:
        """The world's torque on each joint."""
        return self.filtered.value

    def reset(self, when: Scalar) -> None:
        """Forget the past, after a time in which the applied torque was unknown."""
        self.filtered.set(0.0, when)
        self.has_past, self.age = self.has_past & ~when, self.age * ~when

    @property
    def is_settled(self) -> Scalar:
        """Whether it has had the time to show a lasting torque."""
        return self.age > self.settling_time

    def update(self, cycle: Cycle, effort: Array) -> None:
        """Take in a state, and the motors' whole torque, which is NaN if it is not measured."""
        tuning, q, v, dt = self._tuning, cycle.q, cycle.v, cycle.t - self.t
        is_measured = abs(effort) <= NO_LIMIT
        effort = np.where(is_measured, effort, self.delay.acting)
        acted = np.where(is_measured & self.is_measured, (effort + self.effort) / 2, effort)
        self.effort, self.is_measured = effort, is_measured
        friction = self._either(lambda model: self._friction(model, v))
        is_known = self.has_past & (dt > 0) & (dt * tuning.rate <= _LONGEST_GAP)
        # ṗ − Cᵀv + g = M a + C v + g, which is one Newton–Euler pass at the middle of the step.
        self.acceleration = a = is_known * (v - self.v) / (dt + TINY)
        rigid = tuning.dynamics.inverse_dynamics((q + self.q) / 2, (v + self.v) / 2, a)
        external = rigid + (friction + self.friction) / 2 - acted
        if tuning.has_stiff_servo:  # our torque says nothing of its own
            external = external * is_measured
        self.unfiltered = np.where(is_known, external, self.torque)
        self.filtered.add(self.unfiltered, is_known * dt)
        self.age = self.age + is_known * dt
        self.t, self.q, self.v, self.friction = cycle.t, q, v, friction

    def applied(self, torque: Array) -> None:
        """Take in the torque that answers that state."""
        self.delay.push(torque, ~self.has_past)
        self.has_past = np.True_

    def stiction(self, load: Array) -> Any:
        """The most of `torque` that may be friction, at rest under this load."""
        return self._either(lambda model: model.level(load))

    def _either(self, of: Callable[[Friction], Any]) -> Any:
        """A measured effort includes the friction that the arm makes up for itself."""
        return np.where(self.is_measured, of(self._whole_friction), of(self._tuning.friction))

    def _friction(self, friction: Friction, v: Array) -> Any:
        radian = self._tuning.radian
        sliding = v * ((abs(v) > STILL * radian) | (friction.level(radian) == 0))
        # The effort tells the load, with no need of an acceleration: see Drives.load_under.
        unloaded, sign = friction(sliding), friction.direction(sliding)
        left = self.effort - unloaded
        load = left / (1 + friction.per_load * sign * np.sign(left))
        return unloaded + friction.per_load * abs(load) * sign

    def wrench(self, jacobian: Array) -> Any:
        """The force and moment at the tool, in the root link's axes, that explain `torque`.

        It lacks what the joints cannot feel: near a singularity, the force along the arm.
        """
        radian = self._tuning.radian  # makes a prismatic joint's force a torque
        J = jacobian * radian
        squares, directions = np.linalg.eigh(J.dot(J.T))
        is_felt = squares > SHORTEST_LEVER**2
        parts = J.dot(radian * self.torque).dot(directions) / np.where(is_felt, squares, np.inf)
        weighted = (directions * is_felt).T * _MOMENT_ARM
        solved = solve_positive(weighted.dot(weighted.T) + np.diag(1.0 * ~is_felt), parts)
        return _MOMENT_ARM * solved.dot(weighted)

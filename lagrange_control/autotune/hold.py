"""A soft spring and damper on joints whose rotors, gears and delay are unknown."""

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.kernel.signals import clamp

_LEAST_DAMPING, _MOST_DAMPING = 5.0, 14.0  # 1/s of damping
_ROLL_OFF = 0.18  # of 1/damping, for two low-pass stages that keep gain off any resonance
_INTEGRAL = 0.02  # Ki over the damping cubed
_DRIFT_DISTANCE, _DRIFT_SPEED = 0.008, 0.004  # rad and rad/s
_DEAD_BAND = 0.02  # rad: a stuck joint's integrator would wind up, and push its neighbours away
_TURNING_TIME, _GROWTH = 0.7, 3.0  # s, and 1/s


class SoftHold:
    """The acceleration k (ė + k e / 4), which is critically damped if `armature` is right.

    A joint with no more than that inertia turns back within 0.7 s of a push. If one drifts for
    longer, it must be heavier, so its `armature` is raised.
    """

    def __init__(self, q: Array, armature: Array, inertias: Array, unit: Array) -> None:
        """`inertias` are each joint's lightest inertia, and its heaviest possible rotor."""
        self.target, self.armature, self._unit = q.copy(), armature.copy(), unit
        self._lightest, self._heaviest = inertias
        self.damping = np.full(len(q), _LEAST_DAMPING)
        self.is_known = np.zeros(len(q), dtype=bool)
        self._first_stage, self.speed_error, self._drifted_for = np.zeros((3, len(q)))

    def acceleration(self, q: Array, speed_error: Array, dt: float) -> Array:
        """The feedback towards `target`."""
        step, error = dt / (_ROLL_OFF / self.damping + dt), self.target - q
        self._first_stage += (speed_error - self._first_stage) * step
        self.speed_error += (self._first_stage - self.speed_error) * step
        drifts = np.sign(error) * self.speed_error > _DRIFT_SPEED * self._unit
        self._drifted_for = (self._drifted_for + dt) * (drifts & ~self.is_known)
        grows = (self._drifted_for > _TURNING_TIME) & (abs(error) > _DRIFT_DISTANCE * self._unit)
        grows &= self.armature < self._heaviest
        self.armature += grows * (self.armature + self._lightest) * (_GROWTH * dt)
        pull: Array = self.damping * (self.speed_error + self.damping / 4 * error)
        return pull

    def integration(self, q: Array, dt: float) -> Array:
        """This cycle's step of integral action, as an acceleration."""
        error = self.target - q
        error -= clamp(error, _DEAD_BAND * self._unit)
        step: Array = _INTEGRAL * dt * self.damping**3 * error
        return step

    def use_rough_fit(
        self, joint: int, armature: float, viscous: float, links: float, rate: float
    ) -> None:
        """Take in a joint's rough fit. `links` is its inertia without the rotor."""
        self.armature[joint] = armature = min(armature, self._heaviest[joint])
        self.is_known[joint] = True
        # Above the resonance the motor moves alone, so a light rotor limits the damping.
        most_damping = 4 * (armature + viscous / 10) / (links + armature / 10)
        self.damping[joint] = max(min(most_damping, _MOST_DAMPING, rate / 8), _LEAST_DAMPING)

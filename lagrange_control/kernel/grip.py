"""A gripper's fingers: one that is blocked squeezes with `grip_force`, and that is no fault."""

from typing import Any

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.description.tree import finger_joints
from lagrange_control.kernel import scales
from lagrange_control.kernel.limits import NO_LIMIT
from lagrange_control.kernel.monitor import Cycle
from lagrange_control.kernel.scales import IMPACT_TIME, RINGING_TIME
from lagrange_control.kernel.signals import TINY, Mask, Scalar, Stateful, clamp, low_pass
from lagrange_control.kernel.tuning import Tuning

_SHARE = 0.2  # of the effort limit, by default
_BLOCKED, _LEASH = 0.008, 0.02  # rad: the error from which it squeezes, and the most that it shows
_SEED, _GROWTH = 0.002, 25.0  # of the grip, and 1/s
_CREEP = 0.3  # rad/s: while a finger gives way faster, its squeeze stays as it is
_AHEAD = 1.5  # times the reaction: the most that it squeezes with, so it lets off if that goes


class Grip(Stateful):
    """While a finger is short of its reference, its torque rises to the grip, and never passes it.

    Once it has the whole grip it shows no error, so its goal succeeds and nothing winds up.
    """

    squeeze: Array  # as a signed share of the grip
    blocked_for: Array
    is_capped: Mask

    def __init__(self, tuning: Tuning, is_stiff: bool) -> None:
        super().__init__(len(tuning.names))
        fingers = np.isin(tuning.names, list(finger_joints(tuning.model.robot.joints)))
        default = _SHARE * scales.strength(tuning) * fingers * is_stiff
        force = tuning.settings.grip_force.resolve(tuning.names, default)
        self.joints = (force > 0) & (not tuning.has_stiff_servo)
        self._tuning, self._force, self._acts = tuning, force * self.joints, bool(self.joints.any())

    def shown(self, cycle: Cycle, external: Array) -> Cycle:
        """Move the squeeze on, and give the cycle for the law, the monitors and the goal."""
        if not self._acts:
            return cycle
        side, radian = np.sign(cycle.e), self._tuning.radian
        is_short = self.joints & (abs(cycle.e) > _BLOCKED * radian) & (side * self.squeeze >= 0)
        is_still, share = abs(cycle.v) < _CREEP * radian, abs(self.squeeze)
        self.blocked_for = (self.blocked_for + cycle.dt) * is_short * (is_still | (share > 0.1))
        # It grows from a trifle, so that a finger which only sticks breaks free gently.
        rise = _GROWTH * (share + _SEED) * is_still * (self.blocked_for > IMPACT_TIME)
        borne = np.clip(-_AHEAD * side * external / (self._force + TINY), 0.0, 1.0)
        grown = side * np.minimum(share + cycle.dt * rise, borne)
        fallen = low_pass(self.squeeze, 0.0, cycle.dt, RINGING_TIME) * (share > 0.01)
        self.squeeze = np.where(is_short, grown, fallen)
        is_free = abs(self.squeeze) < 1
        e = np.where(self.joints, clamp(cycle.e, _LEASH * radian), cycle.e)
        v_d = cycle.v_d * is_free
        return cycle._replace(v_d=v_d, a_d=cycle.a_d * is_free, e=e * is_free, e_dot=v_d - cycle.v)

    def applied(self, torque: Array, cycle: Cycle, gravity: Array, is_following: Scalar) -> Any:
        """The law's torque, with the squeeze and within the grip."""
        if not self._acts:
            return torque
        tuning, share = self._tuning, abs(self.squeeze)
        free = gravity + tuning.friction.offset + tuning.lightest_inertia * cycle.a_d
        most = self._force + tuning.friction.level(self._force)
        damping = -tuning.lightest_inertia * tuning.kd * cycle.v
        wanted = (1 - share**2) * (torque - free) + share**2 * damping + self.squeeze * most
        most = np.where(self.joints & is_following, most, NO_LIMIT)
        self.is_capped = abs(wanted) >= most
        return np.where(self.joints & is_following, free + clamp(wanted, most), torque)

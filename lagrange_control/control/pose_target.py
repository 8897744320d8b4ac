"""What the generator tracks in Cartesian space: target poses, or a twist."""

import math

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.control.differential_ik import DifferentialIk
from lagrange_control.control.laws.law import Law
from lagrange_control.control.laws.poses import limited, moved, pose_error, six
from lagrange_control.control.loop import Loop
from lagrange_control.trajectory.joint_generator import JointGenerator, track_velocities
from lagrange_control.trajectory.target_filter import LONGEST_PERIOD, TargetFilter
from lagrange_control.trajectory.targets import Target

_EXACT = 2e-5  # m: the reference has arrived
_NEAR = (0.005, 0.05)  # m and rad: the tool has arrived
_JOG_LEAD = (0.02, 0.1)  # m and rad by which a jogged pose may run ahead of the reference
_JOG_TIMEOUT = 0.1  # s at least
_STUCK_TIME = 0.3  # s of next to no progress
_SCALE = six((0.25, 1.0))  # m and rad that compare with a joint's radian
_SPEED_SHARE = 0.6  # of a joint's limit


class PoseTarget(Target):
    """Resolved-rate control of the reference: twist = the target's own + rate × the pose error."""

    def __init__(self, loop: Loop, q: Array) -> None:
        self._loop = loop
        self._adopt(loop.config.law)
        self._targets = TargetFilter(_SCALE, 10 * _SCALE)
        self._pose = self._ik.dynamics.pose(q, self._ik.tool)
        self._none = self._jog = np.zeros(6)
        self._heard = self._jogged = self._jog_until = -math.inf
        self._stuck_for = self._waited = 0.0

    def _adopt(self, law: Law) -> None:
        self._law, self._ik, self.is_soft = law, DifferentialIk(law), not law.is_stiff
        self._settings = settings = law.tuning.settings
        self._leash = np.where(self._ik.weights > 0, six(settings.cartesian_max_error), np.inf)

    def set_pose(self, t: float, pose: Array, twist: Array | None) -> None:
        """Take a pose. The filter sees its position, and the sum of its turns."""
        step = pose_error(pose, self._pose)
        if self._jog_until > -math.inf:
            self._targets, self._jog_until = TargetFilter(_SCALE, 10 * _SCALE), -math.inf
        if abs(step).max() > 1e-12 or t - self._heard > LONGEST_PERIOD:
            self.failure, self._stuck_for, self._waited = "", 0.0, 0.0
        else:
            step = self._none
        self._targets.add(t, self._targets.target + step, twist)
        self._pose, self._heard = pose, t

    def jog(self, t: float, q: Array, twist: Array, tool_axes: bool) -> None:
        """Take a twist, which lasts until the next is overdue."""
        pose, period = self._ik.dynamics.pose(q, self._ik.tool), t - self._jogged
        if t > self._jog_until:
            self._pose, self._targets = pose, TargetFilter(_SCALE, 10 * _SCALE)
        if tool_axes:
            twist = twist.reshape(2, 3).dot(pose[:3, :3].T).ravel()
        timeout = min(2.5 * period, LONGEST_PERIOD) if period < LONGEST_PERIOD else 0.0
        self._jogged, self._jog_until = t, t + max(timeout, _JOG_TIMEOUT)
        self._jog = limited(twist, self._settings.cartesian_max_speed)
        self.failure, self._stuck_for, self._waited = "", 0.0, 0.0

    def advance(self, joints: list[JointGenerator], t: float, dt: float) -> bool:
        if self._loop.config.law is not self._law:
            self._adopt(self._loop.config.law)
        ik, q = self._ik, np.array([joint.state[0] for joint in joints])
        pose = ik.dynamics.pose(q, ik.tool)
        aim, twist, acceleration, is_still = self._motion(t, dt, pose)
        axes, counts = ik.axes(aim), ik.weights > 0
        error = pose_error(aim, pose).dot(axes) * counts
        distance = math.hypot(*(ik.weights * error).tolist())
        if is_still and distance < _EXACT:
            for joint in joints:
                joint.brake(dt)
            return self._has_arrived(axes, dt)

        J = (axes * ik.weights).T.dot(ik.dynamics.jacobian(q, ik.tool))
        inverse = ik.inverse(J, distance)
        rate = quickest = min(joint.omega for joint in joints) / 4
        for joint, way in zip(joints, inverse.dot(ik.weights * error).tolist(), strict=True):
            rate = min(rate, math.sqrt(joint.A / (abs(way) + 1e-9)))  # time to slow down
        asked = twist.dot(axes) * counts + rate * error
        wanted = limited(asked, self._settings.cartesian_max_speed)
        is_free = wanted is asked
        if self.is_soft:  # The spring's end waits for a tool that is held back, or that would rush.
            stretch = pose_error(pose, self._tool_pose()).dot(axes)
            room = quickest * np.maximum(self._leash + np.array([stretch, -stretch]), 0.0)
            if np.count_nonzero(waits := (wanted < -room[0]) | (wanted > room[1])):
                others = limited(
                    (twist.dot(axes) * counts + quickest * error) * ~waits,
                    self._settings.cartesian_max_speed,
                )
                wanted, is_free = np.clip(np.where(waits, wanted, others), -room[0], room[1]), False
        wanted = ik.weights * wanted
        v, is_exact = self._velocities(joints, J, inverse, wanted, distance)
        a = inverse.dot(ik.weights * acceleration.dot(axes)) * (is_free and is_exact)
        if is_still and self._is_stuck(J.dot(v), wanted, error, dt) and abs(v).max() < 1e-3:
            for joint in joints:
                joint.brake(dt)
            return True
        track_velocities(joints, v.tolist(), a.tolist(), dt)
        return False

    def _motion(self, t: float, dt: float, pose: Array) -> tuple[Array, Array, Array, bool]:
        """The aim's pose, twist and acceleration as this step begins, and whether it stands."""
        if t <= self._jog_until:
            aim = moved(pose, limited(pose_error(self._pose, pose), _JOG_LEAD))
            self._pose = moved(aim, self._jog * dt)
            return aim, self._jog, self._none, False
        if (motion := self._targets.at(t - dt)) is None:
            return self._pose, self._none, self._none, True
        return moved(self._pose, motion[0] - self._targets.target), motion[1], motion[2], False

    def _velocities(
        self, joints: list[JointGenerator], J: Array, inverse: Array, twist: Array, distance: float
    ) -> tuple[Array, bool]:
        """A joint that nears a limit slows down, and the others make up for it as they can."""
        v = free = inverse.dot(twist)
        low, high, fastest = np.array([_speed_range(joint) for joint in joints]).T
        held = np.zeros(len(v), dtype=bool)
        while np.count_nonzero(beyond := ((v < low) | (v > high)) & ~held):
            held |= beyond
            v = np.clip(v, low, high) * held
            v = v + self._ik.inverse(J * ~held, distance).dot(twist - J.dot(v))
        if (excess := max((abs(v) / fastest).tolist())) > 1:
            v = v / excess
        return v, v is free

    def _tool_pose(self) -> Array:
        assert self._loop.estimator.q is not None
        return self._ik.dynamics.pose(self._loop.estimator.q, self._ik.tool)

    def _has_arrived(self, axes: Array, dt: float) -> bool:
        error = pose_error(self._pose, self._tool_pose()).dot(axes) * (self._ik.weights > 0)
        if limited(error, _NEAR) is error:
            return True
        self._waited += dt
        if self._waited > (self._settings.goal_time or math.inf):
            self.failure = f"The tool is still {_in_words(error)} from its target pose."
        return bool(self.failure)

    def _is_stuck(self, made: Array, wanted: Array, error: Array, dt: float) -> bool:
        is_slow = made.dot(wanted) < 0.005 * wanted.dot(wanted)
        self._stuck_for = self._stuck_for + dt if is_slow else 0.0
        if self._stuck_for > _STUCK_TIME and not self.failure:
            self.failure = (
                f"The tool gets no nearer than {_in_words(error)} to its target pose. That is out "
                "of reach from here, or behind a joint limit or a singularity."
            )
        return bool(self.failure)


def _speed_range(joint: JointGenerator) -> tuple[float, float, float]:
    """The velocities that lead gently to the two position limits, and the top speed."""
    q, rate = joint.state[0], joint.omega / 4
    down, up = (
        min(rate * room, math.sqrt(joint.A * room))
        for room in (max(q - joint.lower, 0.0), max(joint.upper - q, 0.0))
    )
    return -down, up, _SPEED_SHARE * joint.V


def _in_words(error: Array) -> str:
    return f"{1e3 * math.hypot(*error[:3]):.1f} mm and {math.degrees(math.hypot(*error[3:])):.1f}°"

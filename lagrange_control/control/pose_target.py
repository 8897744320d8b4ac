"""What the generator tracks in Cartesian space: target poses, or a twist."""

import math

import numpy as np
import pinocchio as pin

from lagrange_control.arrays import Array, any_true, within
from lagrange_control.control.differential_ik import DifferentialIk, described, held_back
from lagrange_control.control.loop import Loop
from lagrange_control.kernel.laws.law import Law
from lagrange_control.kernel.poses import limited, pose_error, six
from lagrange_control.trajectory.goal import goal_time
from lagrange_control.trajectory.joint_generator import JointGenerator, track_velocities
from lagrange_control.trajectory.target_filter import LONGEST_PERIOD, TargetFilter
from lagrange_control.trajectory.targets import Target

_EXACT = 2e-5  # m: the reference has arrived
_JOG_LEAD = (0.02, 0.1)  # m and rad by which a jogged pose may run ahead of the reference
_JOG_TIMEOUT = 0.1  # s at least
_PROGRESS = 1e-3  # m
_STUCK_TIME = 0.3  # s of next to no progress
_SCALE = six((0.25, 1.0))  # m and rad that compare with a joint's radian
_IK_PERIOD = 0.0035  # s: the pose loop is slow, so a fast controller need not close it each cycle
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
        self._stuck_for = self._waited = self._distance = 0.0
        self._solved_at = -math.inf
        self._solution: tuple[Array, Array] | None = None  # joint velocities and accelerations

    def _adopt(self, law: Law) -> None:
        self._law, self._ik, self.is_soft = law, DifferentialIk(law), not law.is_stiff
        self._settings = settings = law.tuning.settings
        self._max_stretch = np.where(
            self._ik.weights > 0, six(settings.cartesian_max_error), np.inf
        )

    def set_pose(self, t: float, pose: Array, twist: Array | None) -> None:
        """Take a pose. The filter sees its position, and the sum of its turns."""
        step = pose_error(pose, self._pose)
        if self._jog_until > -math.inf:
            self._targets, self._jog_until = TargetFilter(_SCALE, 10 * _SCALE), -math.inf
        if not within(step, 1e-12) or t - self._heard > LONGEST_PERIOD:
            self.failure, self._stuck_for, self._waited = "", 0.0, 0.0
        else:
            step = self._none
        self._targets.add(t, self._targets.target + step, twist)
        self._pose, self._heard = pose, t

    def jog(
        self, t: float, q: Array, twist: Array, tool_axes: bool, lasts: float = _JOG_TIMEOUT
    ) -> None:
        """Take a twist, which `lasts` so long or until the next is overdue."""
        pose, period = self._ik.dynamics.pose(q, self._ik.tool), t - self._jogged
        if t > self._jog_until:
            self._pose, self._targets = pose, TargetFilter(_SCALE, 10 * _SCALE)
        if tool_axes:
            twist = twist.reshape(2, 3).dot(pose[:3, :3].T).ravel()
        timeout = min(2.5 * period, LONGEST_PERIOD) if period < LONGEST_PERIOD else 0.0
        self._jogged, self._jog_until = t, t + max(timeout, lasts)
        self._jog = limited(twist, self._settings.cartesian_max_speed)
        self.failure, self._stuck_for, self._waited = "", 0.0, 0.0

    def advance(self, joints: list[JointGenerator], t: float, dt: float) -> bool:
        if self._loop.config.law is not self._law:
            self._adopt(self._loop.config.law)
        if self._solution is None or t - self._solved_at >= _IK_PERIOD:
            period = dt if self._solution is None else dt * math.ceil(_IK_PERIOD / dt)
            self._solved_at = t
            is_final, self._solution = self._solve(joints, t, dt, period)
            if self._solution is None:
                for joint in joints:
                    joint.brake(dt)
                return is_final
        v, a = self._solution
        track_velocities(joints, (v + (t - self._solved_at) * a).tolist(), a.tolist(), dt)
        return False

    def _solve(
        self, joints: list[JointGenerator], t: float, dt: float, period: float
    ) -> tuple[bool, tuple[Array, Array] | None]:
        """Whether the motion is over, and the joints' velocities and accelerations if they move."""
        ik, q = self._ik, np.array([joint.state[0] for joint in joints])
        pose = ik.dynamics.pose(q, ik.tool)
        target, twist, acceleration, is_still = self._motion(t, dt, period, pose)
        axes, counts = ik.axes(target), ik.weights > 0
        error = pose_error(target, pose).dot(axes) * counts
        distance = math.hypot(*(ik.weights * error).tolist())
        if is_still and distance < _EXACT:
            return True, None

        J = (axes * ik.weights).T.dot(ik.dynamics.jacobian(q, ik.tool))
        inverse = ik.inverse(J, distance)
        rate = quickest = min(joint.omega for joint in joints) / 4
        for joint, way in zip(joints, inverse.dot(ik.weights * error).tolist(), strict=True):
            rate = min(rate, math.sqrt(joint.A / (abs(way) + 1e-9)))  # time to slow down
        asked = twist.dot(axes) * counts + rate * error
        wanted = limited(asked, self._settings.cartesian_max_speed)
        is_free = (wanted == asked).all()
        if self.failure and self._waited > goal_time(self._settings):
            return True, None
        if self.is_soft:  # the reference leads the tool by cartesian_max_error at most
            stretch = pose_error(pose, self._tool_pose()).dot(axes)
            room = quickest * np.maximum(self._max_stretch + np.array([stretch, -stretch]), 0.0)
            if any_true(waits := (wanted < -room[0]) | (wanted > room[1])):
                others = limited(
                    (twist.dot(axes) * counts + quickest * error) * ~waits,
                    self._settings.cartesian_max_speed,
                )
                wanted, is_free = np.clip(np.where(waits, wanted, others), -room[0], room[1]), False
        wanted = ik.weights * wanted
        v, is_exact = self._velocities(joints, J, inverse, wanted, distance)
        a = inverse.dot(ik.weights * acceleration.dot(axes)) * (is_free and is_exact)
        if is_still and self.is_soft:
            self._wait_for_tool(distance, axes, period)
        if is_still and self._is_stuck(J.dot(v), wanted, error, period) and within(v, 1e-3):
            return True, None
        return False, (v, a)

    def _motion(
        self, t: float, dt: float, period: float, pose: Array
    ) -> tuple[Array, Array, Array, bool]:
        """The target's pose, twist and acceleration as this step begins, and whether it rests."""
        if t <= self._jog_until:
            target = moved(pose, limited(pose_error(self._pose, pose), _JOG_LEAD))
            self._pose = moved(target, self._jog * period)
            return target, self._jog, self._none, False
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
        while any_true(beyond := ((v < low) | (v > high)) & ~held):
            held |= beyond
            v = np.clip(v, low, high) * held
            v = v + self._ik.inverse(J * ~held, distance).dot(twist - J.dot(v))
        if (excess := max((abs(v) / fastest).tolist())) > 1:
            v = v / excess
        return v, v is free

    def _tool_pose(self) -> Array:
        return self._ik.dynamics.pose(self._loop.position, self._ik.tool)

    def _wait_for_tool(self, distance: float, axes: Array, dt: float) -> None:
        """Give up once a tool that is held back has kept the reference waiting for `goal_time`."""
        self._waited += dt
        if abs(distance - self._distance) > _PROGRESS:
            self._distance, self._waited = distance, 0.0
        if self._waited > goal_time(self._settings) and not self.failure:
            error = pose_error(self._pose, self._tool_pose()).dot(axes)
            self.failure = held_back(error * (self._ik.weights > 0))

    def _is_stuck(self, made: Array, wanted: Array, error: Array, dt: float) -> bool:
        is_slow = made.dot(wanted) < 0.005 * wanted.dot(wanted)
        self._stuck_for = self._stuck_for + dt if is_slow else 0.0
        if self._stuck_for > _STUCK_TIME and not self.failure:
            self.failure = (
                f"The tool gets no nearer than {described(error)} to its target pose. That is out "
                "of reach from here, or behind a joint limit or a singularity."
            )
        return bool(self.failure)


def _speed_range(joint: JointGenerator) -> tuple[float, float, float]:
    """The velocities that lead gently to the two position limits, and the top speed."""
    q, rate = joint.state[0], joint.omega / 4
    below, above = max(q - joint.lower, 0.0), max(joint.upper - q, 0.0)
    down = min(rate * below, math.sqrt(joint.A * below))
    up = min(rate * above, math.sqrt(joint.A * above))
    return -down, up, _SPEED_SHARE * joint.V


def moved(pose: Array, step: Array) -> Array:
    """`pose` after a translation and a rotation vector: the inverse of `pose_error`."""
    result = pose.copy()
    result[:3, 3] += step[:3]
    result[:3, :3] = pin.exp3(step[3:]).dot(pose[:3, :3])
    return result

"""What the generator tracks in Cartesian space: target poses, or a twist."""

import math

import numpy as np

from lagrange_control.arrays import Array, within
from lagrange_control.control.differential_ik import DifferentialIk
from lagrange_control.control.loop import Loop
from lagrange_control.dynamics.sampling import sample_positions
from lagrange_control.kernel.laws.cartesian_impedance import STIFFNESS, CartesianImpedance
from lagrange_control.kernel.laws.law import Law
from lagrange_control.kernel.poses import both_halves, pose_error, six
from lagrange_control.motion.inverse_kinematics import TYPED
from lagrange_control.trajectory.goal import goal_time
from lagrange_control.trajectory.joint_generator import JointGenerator
from lagrange_control.trajectory.targets import LONGEST_PERIOD, Target, TargetFilter

_NEAR = (0.005, 0.05)  # m and rad: the tool has arrived
_EXACT = 2e-5  # m: the reference has arrived
_BEHIND = 0.025  # m
_LEVER = 0.3  # of the arm's size: an error of one radian counts as this far
_JOG_TIMEOUT = 0.1  # s at least
_PROGRESS = 1e-3  # m
_STUCK_TIME = 0.3  # s of next to no progress
_SCALE = six((0.25, 1.0))  # m and rad that compare with a joint's radian
_LAGS = "The tool lags its stream of poses, which passes cartesian_max_speed or the arm's limits."


class Tool:
    """How a pose error counts. Under Cartesian impedance, an axis without stiffness does not."""

    def __init__(self, law: Law) -> None:
        self.law, tuning, settings = law, law.tuning, law.tuning.settings
        J = tuning.model.jacobian(sample_positions(tuning.model.robot, 16), tuning.tool)
        self.is_moved_by = abs(J).max(axis=(0, 1)) > 1e-9
        sizes = np.linalg.norm(J[:, :3] * tuning.envelope.radian, 2, axis=(1, 2))
        self.arm_size = max(float(np.median(sizes)), 0.05)
        self.weights, self.in_tool_axes = six((1.0, _LEVER * self.arm_size)), False
        if isinstance(law, CartesianImpedance):
            self.weights *= six(settings.cartesian_stiffness or STIFFNESS) > 0
            self.in_tool_axes = settings.cartesian_axes == "tool"

    def pose(self, q: Array) -> Array:
        """In the root link's frame."""
        return self.law.tuning.dynamics.pose(q, self.law.tuning.tool)

    def in_axes(self, vector: Array, pose: Array) -> Array:
        """A twist or a wrench, in the axes that the weights are for."""
        return vector.dot(both_halves(pose[:3, :3])) if self.in_tool_axes else vector

    def miss(self, q_d: Array, q: Array) -> str:
        """How far the tool is from where q_d puts it, or "" if it has arrived."""
        return self.miss_of(self.pose(q_d), q)

    def miss_of(self, target: Array, q: Array, near: tuple[float, float] = _NEAR) -> str:
        """The same for a target pose."""
        error = self.in_axes(pose_error(target, self.pose(q)), target) * (self.weights > 0)
        has_arrived = math.hypot(*error[:3]) < near[0] and math.hypot(*error[3:]) < near[1]
        return "" if has_arrived else f"The tool is still {_described(error)} from its target pose."


class PoseTarget(Target):
    """It tells the differential inverse kinematics where to go, and knows when to give up."""

    def __init__(self, loop: Loop) -> None:
        self._loop, self._targets = loop, TargetFilter(6)
        self._ik = DifferentialIk(len(loop.config.tuning.names))
        self._adopt(loop.config.law)
        self.restart(self._ik.q)

    def _adopt(self, law: Law) -> None:
        ik, settings = self._ik, law.tuning.settings
        self.tool = tool = Tool(law)
        self.is_soft, self._patience = not law.is_stiff, goal_time(settings)
        ik.weights[:], ik.in_tool_axes[()] = tool.weights, tool.in_tool_axes
        ik.arm_size[()], ik.max_speed[:] = tool.arm_size, settings.cartesian_max_speed
        is_bounded = (tool.weights > 0) & self.is_soft
        ik.max_stretch[:] = np.where(is_bounded, six(settings.cartesian_max_error), np.inf)

    def restart(self, q: Array) -> None:
        """Forget all targets, and stay at q."""
        if self._loop.config.law is not self.tool.law:
            self._adopt(self._loop.config.law)
        self._ik.goal[:] = self.tool.pose(q)
        self._targets.restart(_SCALE, 10 * _SCALE)
        self._heard = self._jogged = self._jog_until = self._behind_until = -math.inf
        self._try_again()

    def _try_again(self) -> None:
        self.failure, self._stuck_for, self._waited, self._distance = "", 0.0, 0.0, 0.0

    def set_pose(self, t: float, pose: Array, twist: Array | None) -> None:
        """Take a pose. The filter sees its position, and the sum of its turns."""
        step = pose_error(pose, self._ik.goal)
        if not within(step, 1e-12) or t - self._heard > LONGEST_PERIOD:
            self._try_again()
        else:
            step[:] = 0.0
        self._targets.add(t, self._targets.target + step, twist)
        self._ik.goal[:], self._heard, self._jog_until = pose, t, -math.inf

    def jog(self, t: float, q: Array, twist: Array, tool_axes: bool, lasts: float = 0.0) -> None:
        """Take a twist, which `lasts` so long or until the next is overdue."""
        period = t - self._jogged
        if t > self._jog_until:
            self.restart(q)
        if tool_axes:
            twist = twist.reshape(2, 3).dot(self.tool.pose(q)[:3, :3].T).ravel()
        timeout = min(2.5 * period, LONGEST_PERIOD) if period < LONGEST_PERIOD else 0.0
        self._jogged, self._jog_until = t, t + max(timeout, lasts, _JOG_TIMEOUT)
        self._ik.motion[1] = twist
        self._try_again()

    def advance(self, joints: JointGenerator, t: float, dt: float) -> bool:
        if self._loop.config.law is not self.tool.law:
            self._adopt(self._loop.config.law)
        ik, targets, tuning, q = self._ik, self._targets, self.tool.law.tuning, joints.state[0]
        ik.is_jogging[()] = is_moving = t <= self._jog_until
        if not is_moving:
            is_moving = targets.sample(t - dt)  # as this step begins
            ik.motion[0], ik.motion[1:] = targets.motion[0] - targets.target, targets.motion[1:3]
        ik.poses[:] = self.tool.pose(q)
        if self.is_soft:
            ik.poses[1] = self.tool.pose(self._loop.position)
        ik.jacobian[:] = tuning.dynamics.jacobian(q, tuning.tool)
        distance, is_stuck, speed = ik.solve(joints, dt)
        if is_moving and t > self._jog_until and distance > _BEHIND:
            self._behind_until = t + 1.0
        self.notice = _LAGS if t < self._behind_until else ""
        if not is_moving and (distance < _EXACT or self._gives_up(distance, is_stuck, speed, dt)):
            joints.go_to(joints.stop, dt, is_lone=True)
            return True
        joints.target[1:3] = ik.solution
        joints.advance(dt, by_velocity=True)
        return False

    def _gives_up(self, distance: float, is_stuck: float, speed: float, dt: float) -> bool:
        """Once the reference gets no nearer, or has waited `goal_time` for a tool held back."""
        self._waited += dt * self.is_soft
        self._stuck_for = (self._stuck_for + dt) * is_stuck
        if abs(distance - self._distance) > _PROGRESS and not self.failure:
            self._distance, self._waited = distance, 0.0
        if self._waited > self._patience and not self.failure:
            self.failure = self.tool.miss_of(self._ik.goal, self._loop.position, (0.0, 0.0))
        if self._stuck_for > _STUCK_TIME and distance < TYPED:
            return True
        if self._stuck_for > _STUCK_TIME and not self.failure:
            self.failure = (
                f"The tool gets no nearer than {_described(self._ik.error)} to its target pose. "
                "That is out of reach from here, or behind a joint limit or a singularity."
            )
        return bool(self.failure) and (speed <= 1e-3 or self._waited > self._patience)


def _described(error: Array) -> str:
    return f"{1e3 * math.hypot(*error[:3]):.1f} mm and {math.degrees(math.hypot(*error[3:])):.1f}°"

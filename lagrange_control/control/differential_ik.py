"""Differential inverse kinematics: the joint velocities that take the tool along with a target."""

from typing import Any

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.kernel.poses import both_halves, limited, pose_error
from lagrange_control.kernel.signals import TINY, Scalar, norm
from lagrange_control.tracing.linear_algebra import solve_positive
from lagrange_control.tracing.trace import branch
from lagrange_control.trajectory.joint_generator import JointGenerator, Stepper

_SINGULAR = 0.06  # of the arm's size, for each radian
_REACH = 0.03  # of the arm's size: the error from which the damping grows no further
_JOG_LEAD = (0.02, 0.1)  # m and rad by which a jogged pose may run ahead of the reference
_SPEED_SHARE = 0.6  # of a joint's limit
_ROUNDS = 3  # of holding joints at their limits


class DifferentialIk(Stepper):
    """Resolved-rate control of the reference: twist = the target's own + rate × the pose error.

    By weighted least squares, v = Jᵀ (J Jᵀ)⁻¹ twist, with 1/σ² turned to 1/σ₀² where σ < σ₀.
    That is exact away from singularities, and at one it gives up the direction that is lost.
    """

    weights: Array  # of the six axes
    in_tool_axes: Scalar
    arm_size: Scalar
    max_speed: Array
    max_stretch: Array  # by which the reference may lead the tool
    goal: Array  # the newest target pose, which a jog moves on
    motion: Array  # rows: the target's offset from that, its twist and its acceleration
    is_jogging: Scalar
    poses: Array  # the reference's, and the tool's
    jacobian: Array
    q: Array
    limits: Array  # these two are those of `JointGenerator`
    range: Array
    dt: Scalar
    error: Array
    report: Array  # the weighted error's size, whether it is stuck, and the highest joint speed
    solution: Array  # rows: the joints' velocities and accelerations

    def __init__(self, size: int) -> None:
        self.weights, self.max_stretch, self.error = np.zeros((3, 6))
        self.in_tool_axes, self.is_jogging, self.arm_size, self.dt = np.False_, np.False_, 0.0, 0.0
        self.max_speed, self.report, self.q = np.zeros(2), np.zeros(3), np.zeros(size)
        self.goal, self.poses, self.motion = np.eye(4), np.zeros((2, 4, 4)), np.zeros((3, 6))
        self.jacobian, self.limits = np.zeros((6, size)), np.zeros((4, size))
        self.range, self.solution = np.zeros((2, 2, size))
        super().__init__(size, DifferentialIk._solve)

    def solve(self, joints: JointGenerator, dt: float) -> list[float]:
        """Find the `solution` for a step of these joints, and give the `report`."""
        self.q[:], self.limits[:], self.range[:] = joints.state[0], joints.limits, joints.range
        self.dt[()] = dt
        self._run[0]()
        report: list[float] = self.report.tolist()
        return report

    def _solve(self) -> None:
        weights, counts = self.weights, self.weights > 0
        target = branch(self.is_jogging, self._jogged, lambda: moved(self.goal, self.motion[0]))
        axes = np.where(self.in_tool_axes, both_halves(target[:3, :3]), np.eye(6))
        self.error = pose_error(target, self.poses[0]).dot(axes) * counts
        distance, J = norm(weights * self.error), (axes * weights).T.dot(self.jacobian)
        # A target out of reach adds damping, or the arm would chatter.
        size = self.arm_size
        least = (_SINGULAR * size) ** 2 + 0.3 * size * np.minimum(distance, _REACH * size)
        squares, modes = np.linalg.eigh(J.dot(J.T))

        def inverse(twist: Array) -> Any:
            return modes.dot((weights * twist).dot(modes) / np.maximum(squares, least)).dot(J)

        twist, is_free = self._twist(axes, inverse(self.error))
        free = inverse(twist)
        v = self._within_limits(free, J, wanted := weights * twist, least)
        a = inverse(self.motion[2].dot(axes)) * (is_free & (v == free).all())
        is_stuck = J.dot(v).dot(wanted) < 0.005 * wanted.dot(wanted)
        self.solution = np.stack([v, a])
        self.report = np.stack([distance, is_stuck, abs(v).max()])

    def _jogged(self) -> Any:
        pose, twist = self.poses[0], limited(self.motion[1], self.max_speed)
        target = moved(pose, limited(pose_error(self.goal, pose), _JOG_LEAD))
        self.goal = moved(target, twist * self.dt)
        self.motion = np.stack([0 * twist, twist, 0 * twist])
        return target

    def _twist(self, axes: Array, way: Array) -> tuple[Any, Scalar]:
        """The twist for an error that is this `way` in joint space, and whether it is unlimited."""
        own, quickest = self.motion[1].dot(axes) * (self.weights > 0), self.limits[3].min() / 4
        in_time = np.sqrt((self.limits[1] / (abs(way) + 1e-9)).min())  # to slow down
        asked = own + np.minimum(quickest, in_time) * self.error
        twist = limited(asked, self.max_speed)
        stretch = pose_error(*self.poses).dot(axes)
        back = -quickest * np.maximum(self.max_stretch + stretch, 0.0)
        forth = quickest * np.maximum(self.max_stretch - stretch, 0.0)
        waits = (twist < back) | (twist > forth)
        others = limited((own + quickest * self.error) * ~waits, self.max_speed)
        twist = np.where(waits.any(), np.clip(np.where(waits, twist, others), back, forth), twist)
        return twist, (twist == asked).all()

    def _within_limits(self, v: Array, J: Array, twist: Array, damping: Scalar) -> Any:
        """A joint that nears a limit slows down, and the others make up for it as they can."""
        (V, A, _, omega), (lower, upper) = self.limits, self.range
        room = np.maximum(np.stack([self.q - lower, upper - self.q]), 0.0)
        down, up = np.minimum(omega / 4 * room, np.sqrt(A * room))

        def hold(v: Array, held: Any, rounds: int) -> Any:
            held = held | (v < -down) | (v > up)
            v, usable = np.clip(v, -down, up), J * ~held
            force = solve_positive(usable.dot(usable.T) + damping * np.eye(6), twist - J.dot(v))
            v = v + force.dot(usable)
            return hold(v, held, rounds - 1) if rounds > 1 else np.clip(v, -down, up)

        is_beyond = (v < -down) | (v > up)
        v = branch(is_beyond.any(), lambda: hold(v, is_beyond, _ROUNDS), lambda: v)
        return v / np.maximum((abs(v) / (_SPEED_SHARE * V)).max(), 1.0)


def moved(pose: Array, step: Array) -> Any:
    """`pose` after a translation and a rotation vector: the inverse of `pose_error`."""
    angle = norm(step[3:])
    axis, cos, sin = step[3:] / (angle + TINY), np.cos(angle), np.sin(angle)
    columns = [  # by Rodrigues' formula
        cos * x + sin * np.cross(axis, x) + (1 - cos) * axis.dot(x) * axis for x in pose[:3, :3].T
    ]
    return np.concatenate([np.stack([*columns, pose[:3, 3] + step[:3]]).T, np.eye(4)[3:]])

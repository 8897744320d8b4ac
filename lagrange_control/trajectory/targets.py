"""What the generator tracks: single joint targets, or the newest of many trajectories."""

import copy
from abc import ABC, abstractmethod

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.trajectory.goal import Goal
from lagrange_control.trajectory.joint_generator import JointGenerator, Stepper
from lagrange_control.trajectory.spline import Spline, agreed, hermite
from lagrange_control.trajectory.target_filter import TargetFilter

_H = 0.03  # s to either side: derivatives over this span are not thrown by uneven stamps
_DIFFERENCES = np.array([[0, 1, 0], [-0.5 / _H, 0, 0.5 / _H], [_H**-2, -2 * _H**-2, _H**-2]])
_JOIN_BELOW = 0.1  # s: a first point that is due sooner gets no lead-in segment
_SHORT_WINDOW = 0.15  # s: bare positions that end sooner than this do not end the motion
_DESTINATION = 0.3  # s: a lone point that is due later than this is a place to stop at


class Target(ABC):
    """A motion that is not checked in advance, and that the generator therefore limits."""

    goal: Goal | None = None
    is_soft = False  # the law is compliant, so the arm may be far from the reference
    failure = ""  # why it cannot be reached
    notice = ""  # why it is not kept up with
    peak_effort: Array | None = None  # the largest magnitude of `effort`, for each joint

    @abstractmethod
    def advance(self, joints: JointGenerator, t: float, dt: float) -> bool:
        """Move the joints on by dt, to time t. Return whether the target has stopped moving."""

    def effort(self, t: float) -> Array | None:
        """The feed-forward torque, if any."""
        return None

    def expected(self, t: float) -> Array | None:
        """The state that it will ask for at a later time t, if that is known."""
        return None

    def twin(self) -> "Target":
        """A copy to forecast with, for an arm that keeps up."""
        twin = copy.copy(self)
        vars(twin).update((k, x.twin()) for k, x in vars(self).items() if isinstance(x, Stepper))
        twin.is_soft = False
        return twin


class JointTarget(Target):
    """The motion that a filter finds in single targets."""

    def __init__(self, targets: TargetFilter) -> None:
        self.targets = targets

    def advance(self, joints: JointGenerator, t: float, dt: float) -> bool:
        is_moving = self.targets.sample(t)
        joints.target[:] = self.targets.motion
        joints.advance(dt, is_lone=not self.targets.period)
        return not is_moving


class TrajectoryTarget(Target):
    """A curve through points at absolute `times`, for a reference that has `state` at `begin`.

    The reference stays able to stop within the span of the points, unless the last one moves on.
    `is_rapid` says that more trajectories are to be expected.
    """

    def __init__(
        self,
        times: Array,
        tables: tuple[Array, Array | None, Array | None],
        state: Array,
        begin: float,
        is_rapid: bool,
    ) -> None:
        q, v, a = tables
        self.efforts: tuple[float, Spline] | None = None
        self._last, self._end = q[-1], float(times[-1])
        low, high = np.minimum(q.min(axis=0), state[0]), np.maximum(q.max(axis=0), state[0])
        moves_on = is_rapid and times[-1] - begin < (_DESTINATION if len(q) == 1 else _SHORT_WINDOW)
        if has_lead_in := times[0] - begin > _JOIN_BELOW or (len(q) == 1 and times[0] > begin):
            times, q = np.append(begin, times), np.vstack([state[0], q])
        speeds = _bare_velocities(times, q, moves_on)
        if has_lead_in and not moves_on:  # keep the present speed, if that overshoots nothing
            speeds[0] = agreed(state[1], 3 * speeds[0])
        if v is not None:
            speeds[len(speeds) - len(v) :] = v
        # Straight on at both ends, for the differences.
        spans = np.array([max(times[0] - begin, 0.0) + 2 * _H, 2 * _H])
        times = np.concatenate([times[:1] - spans[0], times, times[-1:] + spans[1]])
        q = np.concatenate([q[:1] - spans[0] * speeds[0], q, q[-1:] + spans[1] * speeds[-1]])
        speeds = np.concatenate([speeds[:1], speeds, speeds[-1:]])
        pieces = hermite(times, q, speeds)
        if a is not None and len(a) > 1:
            given = slice(-len(a) - 1, -1)
            pieces[-len(a) : -1] = hermite(times[given], q[given], speeds[given], a)
        self._path = Spline(times, pieces, q[-1])
        low, high = np.where(speeds[-1] < 0, -np.inf, low), np.where(speeds[-1] > 0, np.inf, high)
        self._span = np.array([low, high, np.zeros(len(low))])

    def advance(self, joints: JointGenerator, t: float, dt: float) -> bool:
        if t > self._end:
            joints.go_to(self._last, dt)
            return self.effort(t) is None
        sample = self._path.sample
        joints.target[:3] = _DIFFERENCES.dot([sample(t - _H)[0], sample(t)[0], sample(t + _H)[0]])
        joints.target[3:] = self._span
        joints.advance(dt)
        return False

    def expected(self, t: float) -> Array:
        return np.outer([1, 0, 0], self._last) if t >= self._end else self._path.sample(t)

    def effort(self, t: float) -> Array | None:
        if self.efforts is None:
            return None
        origin, spline = self.efforts
        is_due = spline.knots[0] <= t - origin <= spline.knots[-1]
        return np.asarray(spline.sample(t - origin)[0]) if is_due else None


def _bare_velocities(times: Array, q: Array, moves_on: bool) -> Array:
    """The mean of the slopes on both sides, cut so as not to overshoot (Hyman's filter)."""
    v = np.zeros_like(q)
    if len(q) > 1:
        slope = (q[1:] - q[:-1]) / (times[1:] - times[:-1])[:, None]
        before, after = slope[:-1], slope[1:]
        v[0], v[1:-1] = slope[0], agreed((before + after) / 2, 3 * agreed(before, after))
        v[-1] = slope[-1] * moves_on
    return v

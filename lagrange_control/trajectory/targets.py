"""What the generator tracks: single targets, which a filter smooths, or streamed trajectories."""

import copy
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.tracing.trace import branch
from lagrange_control.trajectory.goal import Goal
from lagrange_control.trajectory.joint_generator import BAND, JUMP, JointGenerator, Stepper
from lagrange_control.trajectory.s_curve import after
from lagrange_control.trajectory.spline import Spline, agreed, hermite

LONGEST_PERIOD = 0.35  # s: targets that are further apart are separate moves
_MEMORY = 0.04  # s, of the filter
_RECENT, _SLOTS = 0.1, 8  # s of targets, whose span bounds the motion, and the parts of that time
_BURST = 0.25  # of the period: targets that come closer together count as one
_JITTER_MARGIN = 2.5  # mean deviations of the period
_SLACK, _SLACK_TIME = 2e-3, 0.01  # rad and s: the motion may pass the span by the lesser of these
_NOISE = 0.02  # rad: a larger residual is a jump, unless acceleration explains it
_H = 0.03  # s to either side: derivatives over this span are not thrown by uneven stamps
_DIFFERENCES = np.array([[0, 1, 0], [-0.5 / _H, 0, 0.5 / _H], [_H**-2, -2 * _H**-2, _H**-2]])
_JOIN_BELOW = 0.1  # s: a first point that is due sooner gets no lead-in segment
_SHORT_WINDOW = 0.15  # s: bare positions that end sooner than this do not end the motion
_DESTINATION = 0.3  # s: a lone point that is due later than this is a place to stop at


class TargetFilter(Stepper):
    """A fading-memory filter (α-β-γ) for position, velocity and acceleration.

    The motion runs one period, and a margin for jitter, behind the targets. So it interpolates, and
    never extrapolates. When the next target is overdue, it rests at the newest.
    """

    scales: Array  # rows: a radian, and the acceleration to be expected
    given: Array  # rows: a target, and its velocity or NaN
    now: Any
    lead: Any
    motion: Array  # at `now`, as `JointGenerator.target`
    is_moving: Any
    has_target: Any
    time: Any  # of the newest target
    period: Any  # zero for a lone target
    jitter: Any
    delay: Any
    count: Any
    elapsed: Any  # between the two newest targets
    newest: Array  # rows: the estimate of q, v and a, the target, and the slope that led to it
    before: Array  # the same for the target before. A burst is redone from here.
    lows: Array  # of the targets in each slot, the newest first
    highs: Array
    starts: Array  # of the slots

    def __init__(self, size: int) -> None:
        self.scales, self.given = np.zeros((2, 2, size))
        self.motion, (self.newest, self.before) = np.zeros((6, size)), np.zeros((2, 5, size))
        self.now = self.lead = self.time = self.period = self.jitter = 0.0
        self.delay = self.count = self.elapsed = 0.0
        self.has_target = self.is_moving = np.False_
        (self.lows, self.highs), self.starts = np.zeros((2, _SLOTS + 2, size)), np.zeros(_SLOTS + 2)
        super().__init__(size, TargetFilter._add, TargetFilter._sample)

    @property
    def target(self) -> Array:
        """The newest."""
        return self.newest[3]  # type: ignore[no-any-return]

    def restart(self, radian: Array, acceleration: Array) -> None:
        """Forget all targets."""
        self._machine.memory[:] = 0.0
        self.scales[:] = radian, acceleration

    def add(self, t: float, target: Array, velocity: Array | None, lead: float = 0.0) -> None:
        """Take a target that came at time t, and is due `lead` later."""
        self.now[()], self.lead[()] = t, lead
        self.given[0], self.given[1] = target, np.nan if velocity is None else velocity
        self._run[0]()

    def sample(self, t: float) -> bool:
        """Set `motion` for time t, and say whether it moves."""
        self.now[()] = t
        self._run[1]()
        return bool(self.is_moving)

    def _add(self) -> None:
        (target, velocity), dt = self.given, self.now - self.time
        # A repeat is ignored: the source is slower than the stream, or has stopped.
        is_repeat = np.isnan(velocity[0]) & (target == self.target).all() & self.has_target
        explained = JUMP * self.scales[0] + 2 * abs(self.newest[4]) * np.maximum(dt, self.period)
        is_soon = self.has_target & (dt <= LONGEST_PERIOD)
        goes_on = is_soon & (abs(target - self.target) <= explained).all()
        branch(~is_repeat & ~goes_on, lambda: self._begin(is_soon / np.maximum(dt, _MEMORY)))
        branch(~is_repeat & goes_on, lambda: self._go_on(dt))
        delay = np.maximum(self.period + _JITTER_MARGIN * self.jitter, self.lead)
        self.delay = np.where(is_repeat, self.delay, delay)

    def _begin(self, per_time: Any) -> None:
        target, velocity = self.given
        velocity = np.where(np.isnan(velocity), 0.0, velocity)
        slope = (target - self.target) * per_time  # so that a second such step is no jump
        self.newest = np.stack([target, velocity, 0 * target, target, slope])
        self.lows = self.highs = np.outer(np.ones(_SLOTS + 2), target)
        self.has_target, self.time, self.starts = np.True_, self.now, np.ones(_SLOTS + 2) * self.now
        self.period = self.jitter = self.count = 0.0

    def _go_on(self, dt: Any) -> None:
        target, is_next = self.given[0], dt > _BURST * self.period + 1e-9
        branch(is_next, lambda: self._count(dt))
        branch(self.period > 0, self._update, lambda: self._begin(0.0))
        opens = is_next & (self.now - self.starts[0] >= _RECENT / _SLOTS)

        def slots(old: Array, new: Any, merged: Any) -> Any:
            opened = np.concatenate([np.stack([new]), old[:-1]])
            return np.where(opens, opened, np.concatenate([np.stack([merged]), old[1:]]))

        self.lows = slots(self.lows, target, np.minimum(self.lows[0], target))
        self.highs = slots(self.highs, target, np.maximum(self.highs[0], target))
        self.starts = slots(self.starts, self.now, self.starts[0])

    def _count(self, dt: Any) -> None:
        period = np.where(self.period > 0, self.period, dt)
        # One stall must not make the stream lag from then on, but a slower rate must be adopted.
        residual = np.minimum(dt - period, 2 * period + 4 * self.jitter)
        share = np.clip(dt / 0.2, 0.05, 0.3)
        self.period = period + share * residual
        self.jitter = self.jitter + share * (abs(residual) - self.jitter)
        self.count, self.time, self.elapsed, self.before = self.count + 1, self.now, dt, self.newest

    def _gains(self, step: Any) -> tuple[Any, Any, Any, Any]:
        """1 − θ, α, β and γ. While there are too few targets for a parabola, it fits a line."""
        theta, n = np.exp(-step / np.maximum(4 * self.jitter, _MEMORY)), self.count
        is_line, pairs = n * (1 - theta) < 2, (n + 1) * (n + 2)
        alpha = np.maximum(1 - theta**3, is_line * 2 * (2 * n + 1) / pairs)
        beta = 1.5 * (1 - theta) ** 2 * (1 + theta)
        beta = np.where(is_line, np.maximum(beta * (n > 3), 6 / pairs), beta)
        return 1 - theta, alpha, beta / step, ~is_line * (1 - theta) ** 3 / step**2

    def _update(self) -> None:
        (target, velocity), (radian, acceleration) = self.given, self.scales
        step = np.maximum(self.elapsed, self.period)  # an early target says little of the velocity
        share, alpha, beta, gamma = self._gains(step)
        (q, v, a), last_slope = after(self.before[:3], 0.0, self.elapsed), self.before[4]
        residual, slope = target - q, (target - self.before[3]) / step
        is_missing = np.isnan(velocity[0])
        a = a + np.where(is_missing, gamma * residual, share * (velocity - v) / step)
        v = np.where(is_missing, v + beta * residual, velocity)
        bound = _NOISE * radian + acceleration * step**2 + abs(last_slope) * 3 * self.jitter
        # After a jump, only what the last two steps agree on is a velocity.
        jumped = np.stack([target, np.where(is_missing, agreed(slope, last_slope), v), 0 * a])
        state = np.where(abs(residual) > bound, jumped, np.stack([q + alpha * residual, v, a]))
        self.newest = np.concatenate([state, np.stack([target, slope])])

    def _sample(self) -> None:
        late, radian = self.now - self.time - self.delay, self.scales[0]
        self.is_moving = (self.period > 0) & (late <= 0.5 * self.period + 1e-9)
        is_recent = (self.starts[:-1] >= self.time - _RECENT) | (np.arange(_SLOTS + 1) < 2)
        low = np.where(is_recent[:, None], self.lows[1:], self.lows[0]).min(axis=0)
        high = np.where(is_recent[:, None], self.highs[1:], self.highs[0]).max(axis=0)
        low, high = np.minimum(low, self.lows[0]), np.maximum(high, self.highs[0])
        q, v, a = after(self.newest[:3], 0.0, late)
        inside = np.where(self.is_moving, np.clip(q, low, high), self.target)
        slack = np.minimum(_SLACK * radian, _SLACK_TIME * abs(v))
        moves = self.is_moving & (abs(q - inside) <= slack)
        q, v, a = np.where(moves, q, inside), v * moves, a * moves
        # One step is no velocity yet. Only a speed that the stream had before may run out.
        run_out = np.where(np.isnan(self.given[1]), agreed(v, 2 * self.before[1]), v)
        self.motion = np.stack([q, v, a, low - BAND * radian, high + BAND * radian, run_out])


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

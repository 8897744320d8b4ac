"""The joints of the reference generator, one cycle at a time."""

from typing import Any, TypeVar

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.tracing.dynamics import MOST_BODIES
from lagrange_control.tracing.machine import Entry, Machine
from lagrange_control.tracing.trace import Part, branch
from lagrange_control.trajectory.s_curve import ON_TARGET, after, approach, stop_point, towards

BAND = 0.004  # rad: errors below this are noise, and are removed gently
JUMP = 0.2  # rad: a target that moves so far at once is a distant one
_CAUGHT, _BEHIND = 0.02, 0.05  # rad from the target
_FASTEST = 50.0  # rad/s: the bandwidth of the linear law, if jerk and rate allow it
_FAR = 4.0  # bands
_TIGHT, _SETTLED = 1e-3, 3e-5  # of the band: a stop ends at the target, and a joint is there
_Self = TypeVar("_Self", bound="Stepper")


class Stepper(Part):
    """A part that is traced for its size alone, so all of its numbers are state."""

    def __init__(self, size: int, *entries: Entry) -> None:
        self.size = size
        self._machine = Machine(self, entries, traced=size <= MOST_BODIES)
        self._run = self._machine.run

    def twin(self: _Self) -> _Self:
        """A copy that runs on by itself."""
        twin = type(self)(self.size)
        twin._machine.memory[:] = self._machine.memory
        return twin


class JointGenerator(Stepper):
    """Triple integrators that track a target. Each step leaves them able to stop within limits.

    Far from the target a joint is time-optimal. Within a band of it, where that would answer noise
    with full jerk, it is linear: jerk = ω³e + 3ω²ė + 3ωë, which is three poles at −ω. It goes
    slowly to a lone target, and to a distant one until it has caught it.
    """

    state: Array  # rows: q, v and a
    stop: Array  # where braking would end
    limits: Array  # rows: V, A, J and ω
    range: Array  # rows: the lower and the upper limit
    radian: Array
    offer: Array  # rows: the newest V, A and J, the slow speed, and the fastest ω for the rate
    target: Array  # rows: q, v and a after dt, the span to stop in, and the speed to run out from
    dt: Any
    is_lone: Any  # the target is no part of a stream, and so has no noise
    by_velocity: Any  # the target's position does not count
    last_target: Array
    rest_at: Array  # where the last step was heading to stop, if it `is_stopping`
    is_stopping: Any
    is_distant: Any
    behind: Array  # positive for a second after a joint has lagged its stream
    outdone: Array  # the same, if the stream's acceleration was beyond the joint's then

    def __init__(self, size: int) -> None:
        self.state, self.limits = np.zeros((3, size)), np.zeros((4, size))
        self.range, self.offer, self.target = (np.zeros((k, size)) for k in (2, 5, 6))
        self.stop, self.radian, self.last_target, self.rest_at = np.zeros((4, size))
        self.behind, self.outdone = np.zeros((2, size))
        self.dt, self.is_lone, self.by_velocity = 0.0, np.False_, np.False_
        self.is_stopping, self.is_distant = np.zeros((2, size), dtype=bool)
        super().__init__(size, JointGenerator._take_offer, JointGenerator._step)

    def restart(self, state: Array, lower: Array, upper: Array, radian: Array) -> None:
        """Take over a motion. A joint that is outside its limits may come back in."""
        self._machine.memory[:] = 0.0
        self.state[:], self.radian[:] = state, radian
        self.stop[:] = self.last_target[:] = q = state[0]
        self.range[:] = np.minimum(lower, q), np.maximum(upper, q)

    def set_limits(self, V: Array, A: Array, J: Array, slow: Array, rate: float) -> None:
        """Take new limits, unless they would spoil a stop that the old ones allow."""
        if not self.limits[1, 0]:  # a motion that is taken over may be too near a limit for these
            more = 1.2 ** np.arange(21)[:, None]
            ends = stop_point(self.state, more * A, more**2 * J)
            fits = (self.range[0] <= ends) & (ends <= self.range[1]) | (more == more[-1])
            more = more[fits.argmax(axis=0), 0]
            A, J = self.limits[1:3] = more * A, more**2 * J
            self.stop[:] = stop_point(self.state, A, J)
        self.offer[:4], self.offer[4] = (V, A, J, slow), min(_FASTEST, 0.2 * rate)
        self._run[0]()

    def advance(self, dt: float, *, is_lone: bool = False, by_velocity: bool = False) -> None:
        """Move on towards `target`."""
        self.dt[()], self.is_lone[()], self.by_velocity[()] = dt, is_lone, by_velocity
        self._run[1]()

    def go_to(self, target: Array, dt: float, *, is_lone: bool = False) -> None:
        """Move on towards rest at `target`, and pass it only if it is too late to stop."""
        self.target[0], self.target[1:] = target, 0.0
        self.advance(dt, is_lone=is_lone)

    def _take_offer(self) -> None:
        (_, v, a), (V, A, J, _, fastest) = self.state, self.offer
        new = stop_point(self.state, A, J)

        def is_passed(bound: Array) -> Any:
            return (self.stop - bound) * (new - bound) <= abs(new - self.stop) * ON_TARGET

        spoils = is_passed(self.range[0]) | is_passed(self.range[1])
        spoils = spoils | self.is_stopping & is_passed(self.rest_at)
        coasting = v + a * abs(a) / (2 * J)  # less jerk may pass the top speed, or turn it round
        spoils = spoils | (self.limits[2] > J) & ((a * coasting > abs(a) * V) | (v * coasting < 0))
        keeps = spoils & ((v != 0) | (a != 0))
        A, J = np.where(keeps, self.limits[1:3], np.stack([A, J]))
        omega = np.minimum((J / (BAND * self.radian)) ** (1 / 3), fastest)
        self.limits, self.stop = np.stack([V, A, J, omega]), np.where(keeps, self.stop, new)

    def _step(self) -> None:
        (q, v, a), (_, A, J, w), band = self.state, self.limits, BAND * self.radian
        target, V = self.target[0], self._top_speed()
        jerk, span = branch(
            self.by_velocity,
            lambda: (self._jerk_for_velocity(), self.range),
            lambda: (self._jerk_for_position(), self._span()),
        )
        trial = self._after(jerk, V)
        end = stop_point(trial, A, J)
        is_good, rest_at = self._stays_within(span, end)
        # A target at rest is never passed, and only an error within the band may be noise.
        e, rests = target - q, (self.target[1] == 0) & (self.target[2] == 0) & ~self.by_velocity
        is_short = ((target - self.stop) * e > _TIGHT * band * abs(e)) & ((target - end) * e > 0)
        is_good = np.where(rests, is_short & (abs(e) < band) & ~self.is_lone, is_good)
        self.rest_at, self.is_stopping = np.where(rests, target, rest_at), rests | ~is_good
        state = branch(
            is_good.all(),
            lambda: trial,
            lambda: np.where(is_good, trial, approach(self.state, self.rest_at, V, A, J, self.dt)),
        )
        is_settled = rests & (abs(e) + abs(v) / w + abs(a) / w**2 < _SETTLED * band)
        self.state = np.where(is_settled, self.target[:3], state)
        self.stop = stop_point(self.state, A, J)

    def _top_speed(self) -> Any:
        target = np.where(self.by_velocity, self.state[0], self.target[0])
        gap = abs(target - self.state[0]) / self.radian
        has_jumped = abs(target - self.last_target) > JUMP * self.radian
        self.is_distant = (self.is_distant | has_jumped | self.is_lone) & (gap > _CAUGHT)
        lags = (gap > _BEHIND) & (self.target[1] != 0)
        is_hard = abs(self.target[2]) > self.limits[1]
        self.behind = np.where(lags, 1.0, self.behind - self.dt)
        self.outdone = np.where(lags & is_hard, 1.0, self.outdone - self.dt)
        self.last_target = target
        return np.where(self.is_distant | self.is_lone, self.offer[3], self.limits[0])

    def _jerk_for_position(self) -> Any:
        (q, v, a), (_, A, J, w), band = self.state, self.limits, BAND * self.radian
        q_d, v_d, a_d = after(self.target[:3], 0.0, -self.dt)
        x, x_dot = q - q_d, v - v_d
        # A target's acceleration may not last for as long as catching up from afar takes.
        a_d = a_d / (1 + ((abs(x) + abs(x_dot) / w) / (_FAR * band)) ** 2)
        jerk = np.clip(-w * (w * (w * x + 3 * x_dot) + 3 * (a - a_d)), -J, J)

        def miss_after(jerk: Any) -> Any:
            """Seen from the target, catching up is stopping. That must end within the band."""
            spare = np.maximum(A - abs(a_d), A / 2)
            return stop_point(after((x, x_dot, a - a_d), jerk, self.dt), spare, J)

        side = np.sign(miss := miss_after(jerk))
        excess, gain = np.maximum(abs(miss) - band, 0.0), side * (miss - miss_after(-side * J))
        return jerk - (side * J + jerk) * excess / np.maximum(gain, excess + 1e-30)

    def _jerk_for_velocity(self) -> Any:
        """All joints are scaled alike, so a tool that is to move straight keeps its direction."""
        (_, v, a), (_, A, J, omega) = self.state, self.limits
        gap, w = self.target[1] - v, omega.min()
        wanted = gap * w / np.maximum(w * np.sqrt((abs(gap) / J).max()), 1.0) + self.target[2]
        wanted = wanted / np.maximum((abs(wanted) / A).max(), 1.0)
        jerk = np.minimum(4 * w, 1 / self.dt) * (wanted - a)
        return jerk / np.maximum((abs(jerk) / J).max(), 1.0)

    def _span(self) -> Any:
        """That of the target, and as much more as its own stop takes, until a joint is past it."""
        (_, _, a, low, high, v), (_, A, J, _), q = self.target, self.limits, self.state[0]
        # Racing after a swing that is too hard would overshoot it, and end up out of phase.
        run_out = stop_point((0.0, v, a * (a * v > 0)), A, J) * (self.outdone <= 0)
        low = np.maximum(low + np.minimum(run_out, 0.0) * (q > low), self.range[0])
        high = np.minimum(high + np.maximum(run_out, 0.0) * (q < high), self.range[1])
        return np.stack([low, high])

    def _after(self, jerk: Any, V: Array) -> Any:
        """The next state, with as much of this jerk as the limits of v, a and jerk allow."""
        (_, A, J, _), a, dt = self.limits, self.state[2], self.dt
        jerk = np.clip(np.clip(jerk, (-A - a) / dt, (A - a) / dt), -J, J)
        trial = _, v, a = np.stack(after(self.state, jerk, dt))
        coasting = v + a * abs(a) / (2 * J)
        will_pass = abs(coasting) > V
        speed = V * np.sign(np.where(will_pass, coasting, v))
        fastest = np.stack(towards(self.state, speed, A, J, dt))
        return np.where(will_pass | (abs(v) > V) & ((fastest[2] - a) * speed < 0), fastest, trial)

    def _stays_within(self, span: Array, end: Array) -> tuple[Any, Any]:
        """Whether a step whose stop has this `end` will do, and where to come to rest if not."""
        (low, high), stop = span, self.stop
        bound, was_inside = np.clip(end, low, high), (low <= stop) & (stop <= high)
        returns = (abs(end - bound) < abs(stop - bound)) & (np.clip(end, *self.range) == end)
        return (bound == end) | ~was_inside & returns, np.where(was_inside, bound, stop)

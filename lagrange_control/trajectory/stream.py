"""Stream: the reference of all joints, made cycle by cycle from whatever was asked for last."""

import math
from abc import ABC, abstractmethod

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.trajectory.generator import JointGenerator
from lagrange_control.trajectory.reference import Reference
from lagrange_control.trajectory.stream_limits import StreamLimits
from lagrange_control.trajectory.target_filter import LONGEST_PERIOD

_BAND = 0.004  # rad: errors below this are noise, and are removed gently
_REVIEW = 0.02  # s between two looks at the torque that is left
_MOST_WAITING = 1000  # aims with stamps in the future. Beyond that, the oldest are dropped.


class Aim(ABC):
    """What a stream chases."""

    is_soft = False  # the arm hangs on a spring, and may be far from the reference
    miss = ""  # why it cannot be reached

    @abstractmethod
    def advance(self, joints: list[JointGenerator], t: float, dt: float) -> bool:
        """Move the joints on by dt, to time t. Say whether it asks for nothing further."""

    def effort(self, t: float) -> Array | None:
        """The torque to add, if any."""
        return None

    def expected(self, t: float) -> Array | None:
        """The state that it will ask for at a later time t, if that is known."""
        return None


class Braking(Aim):
    """Rest, as soon as may be."""

    def advance(self, joints: list[JointGenerator], t: float, dt: float) -> bool:
        for joint in joints:
            joint.brake(dt)
        return True


class Planned(Aim):
    """The checked reference that runs on until a stream takes over."""

    def __init__(self, reference: Reference) -> None:
        self._reference = reference

    def advance(self, joints: list[JointGenerator], t: float, dt: float) -> bool:
        for joint, (q, v, a) in zip(joints, self._reference.sample(t).T.tolist(), strict=True):
            joint.state = q, v, a
        return False

    def effort(self, t: float) -> Array | None:
        return self._reference.effort(t)

    def expected(self, t: float) -> Array:
        return self._reference.sample(t)


class Stream:
    """`state` has the rows q, v and a at time `t`. `end` is when it came to rest on its aim."""

    def __init__(self, t: float, state: Array, aim: Aim, limits: StreamLimits, rate: float) -> None:
        self.t, self.state, self.aim, self.end = t, state, aim, math.inf
        self._rate, self._reviewed, envelope = rate, -math.inf, limits.envelope
        self._sampled = t
        self._waiting: list[tuple[float, Aim]] = []
        # A joint that is outside its limits may come back in.
        walls = np.minimum(envelope.lower, state[0]), np.maximum(envelope.upper, state[0])
        columns = np.array([*state, *walls, _BAND * envelope.radian]).T.tolist()
        self._joints = [JointGenerator((q, v, a), *rest) for q, v, a, *rest in columns]

    def take(self, aim: Aim, begin: float) -> None:
        """Chase `aim` from `begin` on, in place of all that would begin later."""
        waiting, self.end = self._waiting, math.inf
        while waiting and waiting[-1][0] >= begin:
            waiting.pop()
        if begin <= self.t:
            self.aim = aim
            waiting.clear()
        else:
            waiting.append((begin, aim))
            del waiting[:-_MOST_WAITING]

    def expected(self, t: float) -> Array:
        """The state that is asked for at a later time t, or else the present one."""
        aim = next((aim for begin, aim in reversed(self._waiting) if begin < t), self.aim)
        return self.state if (state := aim.expected(t)) is None else state

    def is_spent(self, t: float) -> bool:
        """Whether it has been at rest for so long that a new target starts afresh."""
        return t > self.end + LONGEST_PERIOD and not self.aim.is_soft

    def is_in_use(self, t: float) -> bool:
        """Whether it was sampled just before t, as it is not once the arm has been stopped."""
        return t - self._sampled < 3 / self._rate

    def sample(self, t: float, limits: StreamLimits) -> Array:
        """The state at time t, which may be a little before or after the one worked out ahead."""
        self._sampled = t
        if t - self.t > 0.5 / self._rate:
            self.advance(t, limits)
        if not (s := t - self.t):
            return self.state
        state: Array = np.array([[1, s, s * s / 2], [0, 1, s], [0, 0, 1]]).dot(self.state)
        return state

    def advance(self, t: float, limits: StreamLimits) -> None:
        """Move on to time t. A late cycle is made up in steps of the usual length."""
        if t <= self.t:
            return
        start, steps = self.t, min(max(round((t - self.t) * self._rate / 1.5), 1), 100)
        dt = min((t - start) / steps, 3 / self._rate)
        if self.end < math.inf:
            self.t = t
            return
        for left in reversed(range(steps)):
            self.t = t - left * dt
            while self._waiting and self._waiting[0][0] < self.t:
                self.aim = self._waiting.pop(0)[1]
            if self.t - self._reviewed > _REVIEW and not isinstance(self.aim, Planned):
                self._review(limits)
            is_over = self.aim.advance(self._joints, self.t, dt)
            self.state = np.array([joint.state for joint in self._joints]).T.copy()
        if is_over and not self._waiting and not np.count_nonzero(self.state[1:]):
            self.end = t

    def _review(self, limits: StreamLimits) -> None:
        self._reviewed, (q, v, _) = self.t, self.state
        ahead = np.array([j.stop_point() if j.A else j.state[0] for j in self._joints])
        table = np.array([limits.velocity, *limits.near(q, v, ahead)]).T.tolist()
        for joint, (V, A, J) in zip(self._joints, table, strict=True):
            joint.limit(V, A, J, self._rate)

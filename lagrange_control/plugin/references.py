"""The plugin's two sources of a reference: a chained controller, and our node. Both are traced."""

import math
from typing import Any

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.kernel.laws.law import Contact
from lagrange_control.kernel.modes import Cause
from lagrange_control.kernel.signals import TINY, Scalar, largest, low_pass
from lagrange_control.kernel.tuning import Tuning
from lagrange_control.tracing.trace import Part, branch
from lagrange_control.trajectory.goal import GOAL_TOLERANCE

KNOTS = 33  # a power of two, plus one
MOST_EVENTS = 4  # in one message
_FASTEST = 1e3  # rad/s
_SCALE_MEMORY = 0.01  # s
_REJOIN_RATE = 60.0  # rad/s, at most
# From q, v h and a h² at both ends of a piece to the coefficients of 1, u, … u⁵.
_QUINTIC = np.array(
    [
        [1, 0, 0, 0, 0, 0],
        [0, 1, 0, 0, 0, 0],
        [0, 0, 0.5, 0, 0, 0],
        [-10, -6, -1.5, 10, -4, 0.5],
        [15, 8, 1.5, -15, 7, -1],
        [-6, -3, -0.5, 6, -3, 0.5],
    ]
)


def _at_rest(q: Array) -> Array:
    return np.stack([q, 0 * q, 0 * q])


class Chain(Part):
    """The reference of a controller upstream, which knows nothing of stops or limits.

    After a stop, that may be far from the arm. So the arm is held where it is until the reference
    comes to it, as it does when the next trajectory starts from the arm's state.
    """

    given: Array  # rows q, v and a, and NaN where nobody writes
    lead: Scalar  # the cycles by which it is sampled ahead
    last: Array  # what was given in the last cycle
    progress: Array  # how far it has lately moved, and how far its velocities said
    reference: Array
    is_waiting: Scalar
    start: Array  # an arm that is outside its limits may move back in

    def __init__(self, tuning: Tuning, most_error: Array) -> None:
        envelope, size = tuning.envelope, len(tuning.names)
        self._lower, self._upper, self._fastest = envelope.lower, envelope.upper, envelope.fastest
        self._near, self._tuning = GOAL_TOLERANCE * tuning.radian, tuning
        self._period, self._most_error = 1 / tuning.rate, most_error
        self.given, self.last, self.reference = np.zeros((3, 3, size))
        self.lead, self.progress, self.start = 0.0, np.zeros(2), np.zeros(size)
        self.is_waiting = np.True_

    def hold(self, q: Array) -> None:
        """Start again from the arm's own position."""
        self.reference, self.start, self.is_waiting = _at_rest(q), q, np.True_

    def follow(self, dt: Scalar) -> tuple[Scalar, Array]:
        """Take what is given. Return zero or why it cannot be followed, and the figures."""
        q, v, a = self._present(dt)
        step = self._unwrapped(q - self.reference[0])
        q = self.reference[0] + step
        self.is_waiting = self.is_waiting & ~(abs(step) <= self._near).all()

        is_absurd = ~(np.isfinite(q + a) & (abs(v) <= _FASTEST))
        has_jumped = abs(step) > self._most_error + self._fastest * dt
        lower, upper = np.minimum(self._lower, self.start), np.maximum(self._upper, self.start)
        is_outside = (q < lower - self._near) | (q > upper + self._near)
        causes = np.where(has_jumped, Cause.REFERENCE_JUMP, is_outside * Cause.REFERENCE_LIMIT)
        causes = np.where(is_absurd, Cause.BAD_REFERENCE, causes) * ~self.is_waiting
        is_taken = ~self.is_waiting & (causes.max() == 0)
        self.reference = np.where(is_taken, np.stack([q, v, a]), self.reference)
        figures = np.stack([np.where(has_jumped, step, q), np.clip(q, self._lower, self._upper)])
        figures = np.where(largest(causes), figures, 0.0).sum(axis=1)
        return causes.max(), np.concatenate([np.stack([np.argmax(causes)]), figures])

    def _present(self, dt: Scalar) -> tuple[Array, Array, Array]:
        """Undo the lead, and slow v and a as the positions show: speed scaling leaves them be."""
        q, (v, a) = self.given[0], np.where(np.isnan(self.given[1:]), 0.0, self.given[1:])
        said = (v + self.last[1]) / 2 * dt
        moved = np.clip(self._unwrapped(q - self.last[0]).dot(said), 0.0, 2 * said.dot(said))
        progress = np.stack([moved, said.dot(said)]) / dt
        progress = low_pass(self.progress, progress, dt, _SCALE_MEMORY)
        self.progress = np.where(np.isfinite(progress.sum()), progress, 0.0)
        scale = np.minimum((self.progress[0] + TINY) / (self.progress[1] + TINY), 1.0)
        lead = self.lead * self._period
        earlier = np.where(self.is_waiting, a, self.last[2])
        now = a + (earlier - a) * lead / np.maximum(scale * dt, self._period)
        self.last = np.stack([q, v, a])
        return q - lead * v + lead**2 / 2 * a, scale * (v - lead / 2 * (a + now)), scale**2 * now

    def _unwrapped(self, angles: Array) -> Array:
        short: Array = angles - self._tuning.turns(angles)
        return short


class Guidance(Part):
    """One message from the node: the events that it has asked for, and where the arm is to go."""

    is_new: Scalar
    sender: Scalar
    first_event: Scalar  # how many came before these
    events: Array
    epoch: Scalar  # the motion holds only if the kernel has restarted as often as the node knows
    start: Scalar  # the first knot's time on the path's clock
    spacing: Scalar
    end: Scalar  # where that clock must stop, unless more comes
    braking_time: Scalar  # that it takes to stop
    knots: Array  # q, v and a
    effort: Array

    def __init__(self, size: int) -> None:
        self.is_new = np.False_
        self.sender = self.first_event = self.epoch = self.start = self.end = 0.0
        self.spacing = self.braking_time = 1.0
        self.events, self.effort = np.zeros(MOST_EVENTS), np.zeros(size)
        self.knots, self.contact = np.zeros((KNOTS, 3, size)), Contact()

    def sample(self, t: Scalar) -> Any:
        """q, v and a at time t, on the quintic between the two knots around it."""
        u, knots = np.clip((t - self.start) / self.spacing, 0.0, KNOTS - 1), self.knots
        while half := (len(knots) - 1) // 2:
            is_later = u >= half
            u, knots = u - half * is_later, np.where(is_later, knots[half:], knots[: half + 1])
        units = np.stack([1.0, self.spacing, self.spacing**2])[:, None]
        powers = [
            np.stack([math.perm(p, order) * u ** max(p - order, 0) for p in range(6)])
            for order in range(3)
        ]
        ends = np.concatenate([knots[0] * units, knots[1] * units])
        return np.stack(powers).dot(_QUINTIC).dot(ends) / units


class Path(Part):
    """Plays the node's knots on a clock of its own, which stops before they run out.

    The node plans by this clock too. So a late node delays the motion, which keeps to its path.
    Where new knots differ from the last, the difference decays as a critically damped spring's.
    """

    time: Scalar
    pace: Scalar  # of that clock, from 0 to 1
    point: Array  # q, v and a on the path
    offset: Array  # q and v

    def __init__(self, acceleration: Array) -> None:
        self._acceleration, self.time, self.pace = acceleration, 0.0, 1.0
        self.point, self.offset = np.zeros((3, len(acceleration))), np.zeros((2, len(acceleration)))

    def advance(self, guidance: Guidance, holds: Scalar, dt: Scalar) -> Any:
        """Move on by dt, along the knots if the guidance `holds`. Return the pace's rate."""

        def point() -> Any:
            return branch(holds, lambda: guidance.sample(self.time), lambda: self._rest)

        def rejoin() -> None:
            self.offset = self.offset + (self.point - point())[:2] * np.stack([[1.0], [self.pace]])

        branch(guidance.is_new, rejoin)
        left = np.maximum(guidance.end - self.time - self.pace * dt, 0.0)
        wanted = np.minimum(np.sqrt(2 * left / guidance.braking_time), 1.0)
        most = dt / guidance.braking_time
        change = np.where(holds, np.clip(wanted - self.pace, -2 * most, most), 1 - self.pace)
        self.time, self.pace = self.time + (self.pace + change / 2) * dt, self.pace + change
        self.point = point()
        (q, v), omega = self.offset, self._omega
        drift = (v + omega * q) * dt
        self.offset = np.stack([q + drift, v - omega * drift]) * np.exp(-omega * dt)
        return change / dt

    def start_at(self, q: Array) -> None:
        """Put the reference on the arm."""
        self.offset = np.stack([q - self.point[0], 0 * q])

    def reference(self, speeding_up: Scalar) -> Array:
        """q, v and a in real time."""
        (q, v, a), (dq, dv), omega = self.point, self.offset, self._omega
        a = self.pace**2 * a + speeding_up * v - omega * (omega * dq + 2 * dv)
        return np.stack([q + dq, self.pace * v + dv, a])

    @property
    def _rest(self) -> Array:
        return _at_rest(self.point[0])

    @property
    def _omega(self) -> Scalar:
        """The same for all joints, and so low that spring and damper keep to the acceleration."""
        far, fast = (abs(self.offset) / self._acceleration).max(axis=1)
        return 1 / np.maximum(np.maximum(np.sqrt(2 * far), 4 * fast), 1 / _REJOIN_RATE)

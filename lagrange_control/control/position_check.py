"""Whether the arm could have got from the last trusted position to this one."""

import math
from collections import deque
from enum import Enum

import numpy as np

from lagrange_control.arrays import Array, within
from lagrange_control.control.noise import FASTEST, Noise
from lagrange_control.trajectory.envelope import Envelope

FARTHEST = 1e6
_INITIAL_TOLERANCE = 0.1  # rad, until the noise is known
_LEAST_TOLERANCE = 5e-4  # rad: feedback on an error this small moves no arm at 0.1 rad/s
_SIGMAS = 10  # of one reading's noise: the difference of two, and an uncertain estimate
_MOST_ACCELERATION = 40.0  # rad/s²: more must show in the velocity, or in the next sample
_MOST_DRIFT = 0.05  # rad: what that may add up to while samples are dropped
_JITTER = 0.002  # s by which a stamp may be off, beyond one period
_SLIP = 0.02  # rad: a lasting offset below this is faded in, and one above it stops the arm
_SMALL_SAMPLES, _SLIP_SAMPLES = 3, 5
_SLIP_TIME = 0.025  # s: if there were two publishers, the true one would have sent again
_STRAYS, _STRAY_TIME = 3, 5.0  # this many within this many seconds raise a notice


class Verdict(Enum):
    """What became of a sample."""

    GOOD, DROPPED, SHIFTED, SLIPPED, RESTARTED = range(5)


class PositionCheck:
    """Unwraps angles, and drops a position far from the predicted one until later ones explain it.

    If they return to the prediction, it was a stray sample. If they keep its offset, the encoder
    has slipped. If the offset grows, the arm was hit, and the samples are true.
    """

    def __init__(self, envelope: Envelope, noise: Noise) -> None:
        self._envelope, self._noise = envelope, noise
        self._turn = math.tau * envelope.turning
        self._tolerance, self._updates = _INITIAL_TOLERANCE * envelope.radian, 0
        self._suspect: Array | None = None  # the last dropped sample's offset from the track
        self._last_offset: Array | float = 0.0  # the last true offset: a hard acceleration goes on
        self._suspects, self._since, self._seen = 0, 0.0, 0.0
        self._strays: deque[float] = deque(maxlen=_STRAYS)
        self.wrongly_dropped = 0  # dropped samples that turned out to be right
        self.slip_cause = ""

    @property
    def notice(self) -> str:
        """What a user should know, while strays keep coming."""
        if len(self._strays) < _STRAYS or self._seen - self._strays[0] > _STRAY_TIME:
            return ""
        return "Stray states keep arriving, and are dropped. Is there a second publisher?"

    def judge(
        self, t: float, dt: float, q: Array, last: Array, speed: Array, v: Array | None
    ) -> tuple[Verdict, Array]:
        """The verdict on q and v, `dt` after the trusted `last` and `speed`, and q unwrapped."""
        noise, radian = self._noise, self._envelope.radian
        if noise.updates != self._updates:
            self._updates = noise.updates
            self._tolerance = (
                _SIGMAS * noise.position + 2 * noise.resolution + _LEAST_TOLERANCE * radian
            )
        interval, self._seen = t - self._seen, t
        expected = last + speed * dt
        if self._suspect is None and within(q - expected, self._tolerance):
            self._last_offset = 0.0
            return Verdict.GOOD, q
        if not within(q, FARTHEST):
            return Verdict.DROPPED, q
        q = q + self._turn * np.round((last - q) / math.tau)
        offset, reach = q - expected, self._envelope.fastest * dt
        allowed = self._tolerance + 2 * self._last_offset + abs(speed) * (interval + _JITTER)
        allowed += min(_MOST_ACCELERATION * dt * dt / 2, _MOST_DRIFT) * radian
        excess = abs(offset) - allowed
        if v is not None:  # a change of velocity explains an offset in its own direction
            explained = np.where(abs(v) <= FASTEST, (v - speed) * dt, 0.0)
            excess -= np.maximum(explained * np.sign(offset), 0.0)

        before, joint = self._suspect, 0
        if before is not None:
            joint = int(np.argmax(abs(before) / self._tolerance))
        growth = 0.0 if before is None else offset[joint] / before[joint]
        if 0.5 < growth < 1.5:
            return self._judge_lasting_offset(t, offset), q
        is_impact = growth >= 1.5 and within(q - last, reach)
        if is_impact or excess.max() <= 0:
            if before is not None and not is_impact:
                self._strays.append(t)
            self._suspect, self._last_offset = None, abs(offset)
            return Verdict.GOOD, q
        self._suspect, self._suspects, self._since = offset, 1, t
        return Verdict.DROPPED, q

    def _judge_lasting_offset(self, t: float, offset: Array) -> Verdict:
        self._suspect, self._suspects = offset, self._suspects + 1
        if within(offset, _SLIP * self._envelope.radian):
            if self._suspects < _SMALL_SAMPLES:
                return Verdict.DROPPED
            self._suspect, self.wrongly_dropped = None, self._suspects - 1
            return Verdict.SHIFTED
        if self._suspects < _SLIP_SAMPLES or t - self._since < _SLIP_TIME:
            return Verdict.DROPPED
        self._suspect, self.wrongly_dropped = None, 0
        self.describe_jump(offset)
        return Verdict.SLIPPED

    def describe_jump(self, offset: Array) -> None:
        """Set `slip_cause` for the joint that jumped farthest."""
        joint = int(np.argmax(abs(offset) / self._envelope.radian))
        self.slip_cause = (
            f"The position of {self._envelope.names[joint]} jumped by {offset[joint]:.3g}. Has its "
            "encoder slipped, or is there a second publisher?"
        )

    def could_reach(self, offset: Array, gap: float) -> bool:
        """Whether the arm could have gone so far while no states came."""
        reach = _INITIAL_TOLERANCE * self._envelope.radian + self._envelope.fastest / 3 * gap
        if not (is_near := within(offset, reach)):
            self.describe_jump(offset)
        return is_near

    def place(self, t: float, q: Array, last: Array | None, gap: float) -> Array | None:
        """The first position, or the first after a gap, unwrapped. None if it is no position."""
        if not within(q, FARTHEST):
            return None
        self._suspect, self._seen = None, t
        # A driver may wrap an angle to ±π although the joint's range goes beyond.
        envelope, slack = self._envelope, _INITIAL_TOLERANCE * self._envelope.radian
        lower, upper = envelope.lower - slack, envelope.upper + slack
        turned = q + self._turn * np.where(q < lower, 1, np.where(q > upper, -1, 0))
        placed = np.where((lower <= turned) & (turned <= upper), turned, q)
        if last is None:
            return placed
        # After a gap in which it could have made half a turn, only the driver knows where it is.
        near = q + self._turn * np.round((last - q) / math.tau)
        return np.where(slack + envelope.fastest * gap < math.pi, near, placed)

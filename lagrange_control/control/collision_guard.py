"""The guard that stops a stream of targets while the arm can still brake short of a collision."""

import numpy as np

from lagrange_control.arrays import Array, all_true
from lagrange_control.collision.checker import CollisionChecker
from lagrange_control.kernel.monitor import Cycle
from lagrange_control.trajectory.plan import Planner

_INTERVAL = 0.01  # s between two looks
_REACTION = 0.1  # s of travel before the brake is taken to bite
_NOISE = 5e-4  # m by which a gap that is too small already may still shrink
_SIGHT = 0.04  # m beyond the margin, within which gaps are measured exactly


class CollisionGuard:
    """It looks at one position, where the arm would come to rest, and at the arm's convex hulls.

    It measures the gaps again once the joints have moved far enough to have used one of them up.
    """

    def __init__(self, checker: CollisionChecker, planner: Planner) -> None:
        self.checker, self._planner = checker, planner
        self._looked, self._least = -np.inf, checker.margins
        self._place, self._room = 0 * planner.envelope.radian, checker.margins - np.inf

    def review(self, cycle: Cycle) -> str | None:
        """Say why the arm must stop, if it must. Call it in each cycle of a stream."""
        if (since := cycle.t - self._looked) < _INTERVAL:
            return None
        self._looked, checker, planner = cycle.t, self.checker, self._planner
        if since > 2 * (_INTERVAL + cycle.dt):  # A new stream may leave a place that is too near.
            here = self._gaps_at(cycle.q)
            # One that only paused gets no new slack, or small steps would add up to a contact.
            paused = np.isfinite(since) & (here > self._least - 2 * _NOISE)
            self._least = np.where(paused, self._least, np.minimum(checker.margins, here - _NOISE))
        braking = planner.envelope.time_for(cycle.q, cycle.v, planner.limits.acceleration)
        place = cycle.q + (_REACTION + cycle.dt + braking / 2) * cycle.v
        if all_true(checker.levers.dot(abs(place - self._place)) < self._room):
            self._least = checker.margins
            return None
        if ((gaps := self._gaps_at(place)) < self._least).any():
            self._looked = -np.inf
            first, second = checker.names[int(np.argmin(gaps - self._least))]
            return (
                f"The targets led {first} towards {second}, so the arm was stopped "
                "short of a collision. Engage it again, and move it away."
            )
        self._least = np.clip(gaps - _NOISE, self._least, checker.margins)
        return None

    def _gaps_at(self, q: Array) -> Array:
        margins = self.checker.margins
        gaps: Array = self.checker.distances(q[None], margins + _SIGHT, hulls=True)[0]
        self._place, self._room = q, gaps - margins - _NOISE
        return gaps

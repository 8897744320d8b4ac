"""A guarded move: along a line until the tool meets something."""

import math

from lagrange_control.arrays import Array
from lagrange_control.control.config import Config
from lagrange_control.errors import InputError
from lagrange_control.trajectory.goal import Goal, Outcome, Tolerances

_SPARE_TIME = 2.0  # s, beyond twice what the distance takes


class GuardedMove(Goal):
    """It succeeds on contact. `pose` is then the tool's, and `wrench` the world's on it."""

    def __init__(
        self, config: Config, direction: Array, force: float, speed: float, distance: float
    ) -> None:
        super().__init__(config.tuning.names, config.settings, Tolerances())
        if not 0 < (length := math.hypot(*direction)) < math.inf:
            raise InputError("The direction must not be zero.")
        most = config.settings.cartesian_max_force[0], config.settings.cartesian_max_speed[0], 10
        given = {"force": force, "speed": speed, "distance": distance}
        for (name, value), limit in zip(given.items(), most, strict=True):
            if not 0 < value <= limit:
                raise InputError(f"The {name} must be above 0 and at most {limit:g}, not {value}.")
        self.direction, self.force, self.speed = direction / length, force, speed
        self.distance = distance
        self.pose: Array | None = None
        self.wrench: Array | None = None
        self._start: tuple[float, Array, Array] | None = None

    def judge(self, overtime: float, q_d: Array, e: Array, e_dot: Array) -> None:
        """Only contact is a success, and not that the reference has come to rest."""
        if overtime < 0:
            super().judge(overtime, q_d, e, e_dot)
        else:
            self.finish(Outcome.MISSED_GOAL, "The guarded move ended before it made contact.")

    def _check(self, t: float, pose: Array, wrench: Array) -> bool:
        """Take the tool's pose and the wrench on it, and say whether that ends the move."""
        force = wrench[:3]
        began, start, before = self._start = self._start or (t, pose[:3, 3], force.copy())
        travel = float(self.direction.dot(pose[:3, 3] - start))
        # Its size counts, so that a sensor's wrong sign or frame crushes nothing. A force that was
        # there at the start, as while the tool slides along a table, counts only head-on.
        size = min(math.hypot(*force), math.hypot(*force - before))
        if max(size, -self.direction.dot(force)) >= self.force:
            self.pose, self.wrench = pose, wrench.copy()
            self.finish(Outcome.SUCCEEDED, f"The tool made contact after {1e3 * travel:.1f} mm.")
        elif travel >= self.distance or t - began > 2 * self.distance / self.speed + _SPARE_TIME:
            self.finish(
                Outcome.MISSED_GOAL, f"The tool felt less than {self.force:g} N in {travel:.3f} m."
            )
        return self.outcome is not None

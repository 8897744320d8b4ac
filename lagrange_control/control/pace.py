"""Whether the times of the samples say when the hardware was read."""

_LEEWAY = 2.5  # the factor by which a period may differ from the usual one
_MEMORY = 64  # samples, over which the usual period is averaged


class Pace:
    """Finds the samples whose time cannot be trusted.

    ros2_control stamps a state after it has read it. If it is held up in between, it gives an old
    state with a new time, and then new states with almost no time between them until it has caught
    up. Checks that compare positions with velocities would take that for a faulty sensor.
    """

    def __init__(self) -> None:
        self._last = self._usual = 0.0
        self._late = 0.0  # the last period, if it was late
        self._count = 0
        self.jitter = 0.0  # s: how far the recent periods were from the usual one

    def skip_to(self, t: float) -> None:
        """Take in the time of a first sample, or of one after a gap."""
        self._last, self._late = t, 0.0

    def uncertainty(self, t: float) -> float:
        """Take in a sample's time. Zero if it is regular, or else the most time since the last."""
        period, self._last = t - self._last, t
        if self._count < _MEMORY:
            self._count += 1
        late_before, usual = self._late, self._usual or period
        self._usual += (period - self._usual) / self._count
        self.jitter = max(self.jitter * (1 - 1 / _MEMORY), abs(period - usual))
        self._late = period if period > _LEEWAY * usual else 0.0
        is_early = 0 < period < usual / _LEEWAY
        return late_before + period + usual if late_before or self._late or is_early else 0.0

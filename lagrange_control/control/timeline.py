"""A steady time for the controller, from stamps that may be anything."""

_JITTER = 0.02  # s by which a stamp may run ahead of the arrivals and still be believed
_MOST_BACKLOG = 1.0  # s


class Timeline:
    """Follows the stamps while they advance plausibly, and the arrival times while they do not.

    Stamps are better, since they have no network jitter. But drivers also send zeros, repeats and
    the time of another clock, and clocks get set back. Under `simulated` time, arrivals mean
    nothing: a simulator may pause, or run at any speed.
    """

    def __init__(self, *, simulated: bool = False) -> None:
        self.time = 0.0
        self.stamp: int | None = None  # of the newest state, in ns
        self.rate: float | None = None  # measured, in Hz
        self._simulated = simulated
        self._arrival = 0.0
        self._backlog = 0.0  # how far the stamps are behind the arrivals
        self._advancing, self._overtaken = True, False
        self._window_start, self._window_steps = 0.0, 0

    @property
    def trusts_stamps(self) -> bool:
        """Whether the time follows the stamps at present."""
        return self._simulated or self._advancing

    def advance(self, stamp: int, arrival: float) -> bool:
        """Move on to a state's time. False means that a newer state has overtaken it."""
        if self.stamp is not None:
            by_stamp, by_arrival = (stamp - self.stamp) * 1e-9, arrival - self._arrival
            recent = _JITTER + 2 / (self.rate or 100.0)
            self._overtaken = -recent < by_stamp < 0 and self._advancing and not self._overtaken
            if self._overtaken:
                return False
            if self._simulated:
                step = min(max(by_stamp, 0.0), _MOST_BACKLOG)
            elif self._advancing and 0 < by_stamp <= by_arrival + self._backlog + _JITTER:
                step = by_stamp
            else:
                step = by_arrival
            self._backlog = min(max(self._backlog + by_arrival - step, 0.0), _MOST_BACKLOG)
            self._advancing = by_stamp > 0
            self.time += step
            self._measure_rate(step)
        self.stamp, self._arrival = stamp, arrival
        return True

    def _measure_rate(self, step: float) -> None:
        if self.rate is not None and step > _JITTER + 10 / self.rate and self._window_steps:
            self._window_start, self._window_steps = self.time, 0  # one gap is no new rate
            return
        self._window_steps += step > 0
        span = self.time - self._window_start
        if self._window_steps >= 5 and span >= (0.05 if self.time < 0.2 else 0.5):
            self.rate = self._window_steps / span
            self._window_start, self._window_steps = self.time, 0

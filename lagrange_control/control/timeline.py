"""A steady time for the controller, from stamps that may be anything."""

_JITTER = 0.02  # s by which a stamp may run ahead of the arrivals and still be believed
_MOST_BACKLOG = 1.0  # s
_SLOWEST, _FASTEST = 1.0, 20_000.0  # Hz


class Timeline:
    """Follows the stamps while they advance plausibly, and the arrival times while they do not.

    Stamps are better, since they have no network jitter. But drivers also send zeros, repeats and
    the time of another clock, and clocks get set back. Under `simulated` time, arrivals mean
    nothing: a simulator may pause, or run at any speed.
    """

    def __init__(self, *, simulated: bool = False) -> None:
        self.time = 0.0
        self.stamp: int | None = None  # of the newest state, in ns
        self._simulated = simulated
        self._arrival = 0.0
        self._backlog = 0.0  # how far the stamps are behind the arrivals
        self._advancing, self._overtaken = True, False

    @property
    def trusts_stamps(self) -> bool:
        """Whether the time follows the stamps at present."""
        return self._simulated or self._advancing

    def advance(self, stamp: int, arrival: float, rate: float | None = None) -> bool:
        """Move on to a state's time. False means that a newer state has overtaken it."""
        if self.stamp is not None:
            by_stamp, by_arrival = (stamp - self.stamp) * 1e-9, arrival - self._arrival
            recent = _JITTER + 2 / (rate or 100.0)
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
        self.stamp, self._arrival = stamp, arrival
        return True


class RateMeter:
    """The mean rate of a series of times, first over 50 ms and then over half a second."""

    def __init__(self) -> None:
        self.rate: float | None = None
        self._first: float | None = None
        self._last = self._window_start = self._period = 0.0
        self._steps = 0

    def tick(self, t: float) -> None:
        """Count a time."""
        step, self._last = t - self._last, t
        if self._first is None:
            self._first = self._window_start = t
        elif step > _JITTER + 10 * self._period and self._period:
            self._window_start, self._steps, self._period = t, 0, 0.0  # one gap is no new rate
        elif step > 0:
            self._steps += 1
            span = t - self._window_start
            self._period = span / self._steps
            if self._steps >= 5 and span >= (0.05 if t - self._first < 0.2 else 0.5):
                self.rate = min(max(self._steps / span, _SLOWEST), _FASTEST)
                self._window_start, self._steps = t, 0

"""How controller and watchdog share one command topic without fighting.

The watchdog keeps announcing a number: zero while it watches, and that of its takeover while it
holds the arm. The controller releases it by sending that number back. Times are monotonic seconds.
"""

import math
import random

ANNOUNCE_PERIOD = 0.01
_STALE_AFTER = 0.05  # announcements that were queued while a process was frozen are gone by then
_GONE = 1.0
_GRAVITY_FIRST = 0.3  # so long, a controller without states sends gravity, whoever else may


class TakeoverServer:
    """The watchdog's side."""

    def __init__(self) -> None:
        self.takeover = 0
        self._commanded: float | None = None  # the arm's time at the last command
        self._unanswered = 0.0  # for how long a command has been due
        self._counted = self._arm_time = 0.0

    def hear_command(self, now: float, arm_time: float) -> None:
        """A command was seen. While we hold, it is our own."""
        if not self.takeover:
            self._commanded = self._arm_time = arm_time
            self._counted, self._unanswered = now, 0.0

    def expect_nothing(self) -> None:
        """No command is due until the next has been seen."""
        self._commanded = None

    def must_take_over(self, now: float, arm_time: float | None, timeout: float) -> bool:
        """Whether commands have just been found missing. `arm_time` is None without states.

        A command is due only after a state, or once the states are known to be lost. So a pause
        counts for little, be it the driver's, a simulator's, the network's or our own.
        """
        if self.takeover or self._commanded is None or arm_time == self._arm_time:
            return False
        self._unanswered += min(now - self._counted, timeout / 3)
        self._counted, self._arm_time = now, self._arm_time if arm_time is None else arm_time
        if self._unanswered > timeout and (
            arm_time is None or arm_time - self._commanded > timeout
        ):
            self.takeover = random.randrange(1, 2**31)  # no old release fits, even after a restart
        return bool(self.takeover)

    def release(self, takeover: int, now: float, arm_time: float) -> bool:
        """Let go if this is the current takeover, and go on watching."""
        if not takeover or takeover != self.takeover:
            return False
        self.takeover = 0
        self.hear_command(now, arm_time)
        return True


class TakeoverClient:
    """The controller's side: silent while the watchdog holds the arm, or may well hold it."""

    def __init__(self) -> None:
        self.holding = 0  # the takeover that keeps us silent
        self.releasing = 0  # the takeover that we are ending
        self._announced: float | None = None  # None while no watchdog is known
        self._ran = self._state_heard = self._states_since = -math.inf
        self._in_doubt_since: float | None = None

    def hear(self, takeover: int, now: float) -> None:
        """Take in an announcement."""
        self._announced = now
        if not takeover or takeover != self.releasing:
            self.releasing, self.holding = 0, takeover
        if self._in_doubt_since is not None and now - self._in_doubt_since > _STALE_AFTER:
            self._in_doubt_since = None

    def hear_state(self, now: float) -> None:
        """A state arrived, so the link works. A watchdog that stays quiet on it is gone."""
        if now - self._state_heard > _GRAVITY_FIRST:
            self._states_since = now
        self._state_heard = now
        if self._announced is not None and now - max(self._announced, self._states_since) > _GONE:
            self.holding = self.releasing = 0
            self._announced = self._in_doubt_since = None

    def release(self) -> None:
        """Take the arm back. A takeover that we have not yet heard of goes on."""
        if self.holding:
            self._in_doubt_since = None
            self.releasing, self.holding = self.holding, 0

    def is_informed(self, now: float, timeout: float) -> bool:
        """Whether `holding` can be trusted, which it cannot just after we were frozen."""
        is_awake = now - self._ran <= timeout
        return self._announced is None or (is_awake and self._in_doubt_since is None)

    def may_command(self, now: float, timeout: float) -> bool:
        """Whether to send commands in this round of the loop, given the watchdog's timeout."""
        if self._announced is not None:
            is_cut_off = now - max(self._announced, self._state_heard) > _GRAVITY_FIRST
            if is_cut_off or now - self._ran > timeout:
                self._in_doubt_since = now
        self._ran = now  # last, for `is_informed` on another thread
        return not self.holding and self._in_doubt_since is None

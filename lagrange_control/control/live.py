"""The controller on a live stream of states, which may be late, stop, or lie about the time."""

from collections.abc import Callable
from typing import Any

from lagrange_control.arrays import Array
from lagrange_control.control.controller import Controller
from lagrange_control.control.laws.law import Cycle
from lagrange_control.control.loop import Loop, Mode
from lagrange_control.control.timeline import Timeline
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import TrajectoryError

_RATE_UNTIL_MEASURED = 100.0  # ros2_control's default; gains made for it are safe at any faster one
_SAME_CLOCK = 1.0  # s
_LEEWAY = 0.05  # of a period


class LiveController(Controller):
    """What the controller and watchdog nodes run. Arrival times are monotonic seconds."""

    def __init__(self, model: Model, settings: dict[str, Any], *, simulated: bool = False) -> None:
        super().__init__(model, **settings)
        self.timeline = Timeline(simulated=simulated)
        self.heard: float | None = None  # when the last good state arrived
        self.stamp = 0  # that state's, in ns
        self._loop.observing = False
        self._expected = self._leeway = 0.0  # when the next state is due
        self._assume_rate(_RATE_UNTIL_MEASURED)

    @property
    def loop(self) -> Loop:
        """The loop's state, to read from."""
        return self._loop

    def receive(
        self, stamp: int, arrival: float, q: Array, v: Array | None, send: Callable[[Array], None]
    ) -> bool:
        """Answer a state through `send`, unless it is bad. All that can wait comes after that."""
        loop, timeline = self._loop, self.timeline
        with self._lock:
            if not timeline.advance(stamp, arrival):
                loop.states.dropped += 1
                return False
            t = timeline.time
            if self._expected - self._leeway < t < self._expected + self._leeway:
                t = self._expected  # within the stamps' jitter, and its reference is ready
            elif loop.cycle is not None:
                t = max(t, loop.cycle.t)
                if t - loop.cycle.t > self.patience:
                    loop.lose_feedback("The states were interrupted.")
            if not loop.sense(t, q, v):
                return False
            send(loop.act(t))
            self.heard, self.stamp = arrival, stamp
            loop.settle()
            if timeline.rate is not None:
                self._expected = timeline.time + 1 / timeline.rate
                self._leeway = _LEEWAY / timeline.rate
                loop.anticipate(self._expected)
        measured = timeline.rate
        if measured is not None and abs(measured - self._assumed_rate) > 0.15 * measured:
            self._assume_rate(float(f"{measured:.2g}"))
        return True

    def _assume_rate(self, rate: float) -> None:
        # The loop never waits for a change of settings. It tries again on the next state.
        if self._configuring.acquire(blocking=False):
            try:
                self._assumed_rate = rate
                if self.settings.rate is None:
                    self._apply(self.settings, clamp=True)
            finally:
                self._configuring.release()

    def configure(self, **settings: Any) -> None:
        """Gains that are unstable at the measured rate are refused, once there is one."""
        with self._configuring:
            self._apply(self.settings.changed_live(settings), clamp=self.timeline.rate is None)

    def last_cycle(self) -> tuple[Cycle | None, int]:
        """The last cycle, and the stamp of its state."""
        with self._lock:
            return self._loop.cycle, self.stamp

    def is_deaf(self, now: float) -> bool:
        """Whether states have flowed, and then stopped."""
        return self.heard is not None and now - self.heard > self.patience

    def time_at(self, stamp: int, clock: int, now: float) -> float:
        """Our time for a trajectory's stamp, given the ROS clock and the monotonic one."""
        with self._lock:
            cycle, heard = self._loop.cycle, self.heard
            if cycle is None or heard is None:
                raise TrajectoryError("No state has arrived yet.")
            if self.timeline.trusts_stamps and abs(self.stamp - clock) * 1e-9 < _SAME_CLOCK:
                return cycle.t + (stamp - self.stamp) * 1e-9
            return cycle.t + (now - heard) + (stamp - clock) * 1e-9

    def _require_ready(self) -> None:
        super()._require_ready()
        if self._loop.cycle is None:
            raise TrajectoryError("No state has arrived yet.")

    def note_ignored(self, reason: str | None) -> None:
        """The driver ignores our commands for this reason or, with None, obeys them again."""
        self._loop.obeyed = reason is None
        if reason is not None:
            self.standby(reason)

    def stand_aside(self, cause: str) -> None:
        """Someone else commands the arm: be stopped, and wind nothing up."""
        with self._lock:
            self._loop.enter(Mode.STOPPED, cause, fault=True)
            self._loop.coast(cause)

    def take_over(self, last_command: Array | None, cause: str) -> None:
        """Brake and hold, carrying on from the last command that someone else sent."""
        with self._lock:
            loop = self._loop
            loop.enter(Mode.STANDBY, cause)
            loop.enter(Mode.STOPPED, cause, fault=True)
            if last_command is not None and loop.cycle is not None:
                loop.setup.output.continue_from(last_command, loop.cycle.q)

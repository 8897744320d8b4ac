"""The controller on a live stream of states, which may be late, stop, or lie about the time."""

import time
from collections.abc import Callable
from typing import Any

from lagrange_control.arrays import Array
from lagrange_control.control.command import Command
from lagrange_control.control.controller import Controller
from lagrange_control.control.loop import Loop, Send
from lagrange_control.control.requests import Requests
from lagrange_control.control.timeline import Timeline
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import TrajectoryError
from lagrange_control.kernel.modes import Event
from lagrange_control.kernel.monitor import Cycle
from lagrange_control.trajectory.plan import Plan

_SAME_CLOCK = 1.0  # s
_LONGEST_BRAKING = 5.0  # s, for an arm that something keeps moving
_REST, _REST_TIME = 0.001, 0.05  # rad or m, in s. Positions, since velocities are noisy


class LiveController(Controller):
    """What the controller and watchdog nodes run. Arrival times are monotonic seconds."""

    _RATE_UNTIL_MEASURED = 100.0  # ros2_control's default. Its gains are safe at any faster one.

    def __init__(self, model: Model, settings: dict[str, Any], *, simulated: bool = False) -> None:
        super().__init__(model, **settings)
        self.timeline, self._is_running = Timeline(simulated=simulated), True
        self.heard: float | None = None  # when the last good state arrived
        self.stamp = 0  # that state's, in ns
        self._requests.may_wait = self._is_ignored = False
        self._theirs: Command | None = None
        self._apply(self.settings, self.settings.rate or self._RATE_UNTIL_MEASURED, clamp=True)

    @property
    def loop(self) -> Loop:
        """The loop, to read from."""
        return self._loop

    @property
    def requests(self) -> Requests:
        """For a request that draws its ticket before it is read."""
        return self._requests

    @property
    def measured_rate(self) -> float | None:
        """The rate of good states, in Hz."""
        return self._meter.rate

    def receive(
        self,
        stamp: int,
        arrival: float,
        q: Array,
        v: Array | None,
        send: Send | None,
        effort: Array | None = None,
    ) -> bool:
        """Answer a state, and say whether it was good. Without `send`, someone else commands."""
        loop, timeline = self._loop, self.timeline
        with self._lock:
            if not timeline.advance(stamp, arrival, self._meter.rate):
                loop.kernel.estimator.dropped[()] += 1
                return False
            if send is not None and self._theirs is not None and loop.last:
                loop.continue_from(self._theirs)
                self._theirs = None
            is_obeyed = send is not None and not self._is_ignored
            if not self._step(timeline.time, q, v, send or _discard, is_obeyed, effort):
                return False
            self.heard, self.stamp = arrival, stamp
        return True

    def stamped_cycle(self) -> tuple[Cycle | None, int]:
        """The last cycle, and the stamp of its state."""
        with self._lock:
            return self._loop.cycle, self.stamp

    @property
    def plan(self) -> Plan | None:
        """The newest target, if it is a plan."""
        with self._lock:
            newest = self._loop.generator.newest
        return newest if isinstance(newest, Plan) else None

    def states_timed_out(self, now: float) -> bool:
        """Whether states have flowed, and then stopped."""
        return self.heard is not None and now - self.heard > self.state_timeout

    def time_at(self, stamp: int, clock: int, now: float) -> float:
        """Our time for a trajectory's stamp, given the ROS clock and the monotonic one."""
        with self._lock:
            cycle, heard = self._loop.cycle, self.heard
            if cycle is None or heard is None:
                raise TrajectoryError("No state has arrived yet.")
            if self.timeline.trusts_stamps and abs(self.stamp - clock) * 1e-9 < _SAME_CLOCK:
                return cycle.t + (stamp - self.stamp) * 1e-9
            return cycle.t + (now - heard) + (stamp - clock) * 1e-9

    def note_ignored(self, reason: str | None) -> None:
        """The driver ignores our commands for this reason or, with None, obeys them again."""
        self._is_ignored = reason is not None
        if reason is not None:
            self.standby(reason)

    def stand_aside(self, cause: str) -> None:
        """Someone else brakes the arm: be stopped too."""
        self._requests.change_mode(Event.FAULT, cause)

    def interrupt(self, cause: str) -> None:
        """Our commands have a gap: end the motion, and hold wherever the arm is next seen."""
        with self._lock:
            self._requests.supersede()
            self._loop.coast(cause)

    def continue_from(self, command: Command | None) -> None:
        """Our next command is to follow on from this one, which someone else sent."""
        with self._lock:
            self._theirs = command


def await_rest(controller: Controller, is_running: Callable[[], bool]) -> None:
    """Block until an arm that is braked on another thread is still, or cannot be braked."""
    before, deadline = controller.cycle, time.monotonic() + _LONGEST_BRAKING
    while is_running() and not controller.is_open_loop and time.monotonic() < deadline:
        time.sleep(0.005)
        now = controller.cycle
        if before is None or now is None:
            return
        if now.t - before.t >= _REST_TIME:
            if max(abs(now.q - before.q)) < _REST:
                return
            before = now


def _discard(command: Array) -> None:
    """Where commands go while someone else has the arm."""

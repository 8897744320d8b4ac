"""lc.run: a controller on an arm, in a thread of its own, with a safe ending."""

import math
import signal
import threading
import time
import warnings
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from lagrange_control.arms.arm import Arm, LocalArm
from lagrange_control.control.controller import Controller
from lagrange_control.control.live import await_rest
from lagrange_control.control.realtime import interruptible, prompt_loop, signals_to
from lagrange_control.errors import InputError, LagrangeWarning, RunError
from lagrange_control.files import PathLike
from lagrange_control.kernel.modes import Event
from lagrange_control.logs.writer import LogWriter
from lagrange_control.settings.control import ControlSettings
from lagrange_control.settings.profiles import PROFILES, group_under_profile
from lagrange_control.simulation.run import answer, conditions_of, logged

_POLL = 0.002  # s
_LATE = 1.5  # periods between two cycles
_USUALLY_LATE = 0.01  # of the cycles, on any computer
_CHANNELS = "position", "velocity", "effort", "command", "reference_position"


@contextmanager
def run(
    arm: Any, controller: Controller, *, engage: bool = True, log: PathLike | None = None
) -> Iterator["Run"]:
    """Control an arm in real time until the `with` block ends. Then brake it, and park it.

    `arm` is from `connect`, or anything else with `measure()` and `step(command, duration)`. The
    controller takes the arm's profile and starts as new, holding the arm where it is, or with
    `engage=False` floating in standby. `log` names a CSV file to record in.

    If the arm is lost or has a fault, the motion ends, and the block's end raises RunError.
    """
    running = Run(arm, controller, engage=engage, log=log)
    with running.going():
        yield running


class Run:
    """A running loop. `late_cycles` of its `cycles` came over half a period late."""

    def __init__(
        self, arm: Any, controller: Controller, *, engage: bool, log: PathLike | None
    ) -> None:
        if not isinstance(controller, Controller):
            raise InputError(f"run takes an arm and a Controller, not {controller!r}.")
        self.arm = arm = arm if isinstance(arm, Arm) else LocalArm(arm)
        if arm.joint_names and arm.joint_names != controller.joint_names:
            raise InputError("The controller and the arm must have the same joints, in order.")
        if arm.is_running or controller._is_running:
            raise InputError("The arm or the controller is in another `run` already.")
        _adopt(arm, controller)
        (controller.engage if engage else controller.standby)()
        self.controller, self._period = controller, 1 / controller.rate
        self.cycles, self.late_cycles, self.longest_cycle = 0, 0, 0.0
        self.origin: float | None = None  # of the log's time, by the wall clock
        self._log, self._last = log, math.inf
        self._rows: deque[tuple[Any, ...]] = deque()
        self._failure: BaseException | None = None
        self._ending, self._ended = threading.Event(), threading.Event()

    def wait(self, seconds: float = math.inf) -> None:
        """Let this much of the arm's time pass. Raises RunError as soon as the loop fails."""
        end = self.arm.measure().time + seconds
        while not (self._ended.is_set() or self._failure) and self.arm.measure().time < end - 1e-9:
            self._ended.wait(_POLL)
        self.check()

    def check(self) -> None:
        """Raise RunError if the loop has failed."""
        if isinstance(self._failure, RunError):
            raise RunError(str(self._failure))
        if self._failure is not None:
            raise RunError(f"The control loop failed: {self._failure!r}") from self._failure

    @contextmanager
    def going(self) -> Iterator[None]:
        """Run the loop. A second Ctrl-C cannot cut its braking short."""
        with ExitStack() as stack:
            threads = [threading.Thread(target=self._drive, name="lagrange loop")]
            if self._log is not None:
                names, conditions = self.controller.joint_names, conditions_of(self.controller)
                writer = LogWriter(self._log, names, _CHANNELS, conditions=conditions)
                threads.append(threading.Thread(target=self._write, args=(writer,)))
                stack.enter_context(writer)
            stack.enter_context(prompt_loop())
            stack.enter_context(interruptible())
            self.arm.measure()
            self.arm.is_running = self.controller._is_running = True
            try:
                for thread in threads:
                    thread.daemon = True
                    thread.start()
                while not (self.cycles or self._ended.wait(_POLL)):
                    pass
                self.check()
                yield
            finally:
                with signals_to(signal.SIG_IGN):
                    self.controller.stop("The run has ended.")
                    await_rest(self.controller, threads[0].is_alive)
                    self._ending.set()
                    for thread in filter(threading.Thread.is_alive, threads):
                        thread.join()
                self.arm.is_running = self.controller._is_running = False
        self.check()
        if self.late_cycles > 2 + _USUALLY_LATE * self.cycles:
            warnings.warn(
                f"{self.late_cycles} of {self.cycles} cycles were late, the longest taking "
                f"{1e3 * self.longest_cycle:.1f} ms. Move heavy work to another process.",
                LagrangeWarning,
                stacklevel=1,
            )

    def _drive(self) -> None:
        try:
            while not self._ending.is_set():
                self._cycle()
        except BaseException as error:
            self._fail(error)
        try:
            self.arm.park(self.controller.coast())
        except Exception as error:
            self._failure = self._failure or error
        finally:
            self._ended.set()

    def _fail(self, error: BaseException) -> None:
        self._failure = self._failure or error
        self.controller._requests.change_mode(Event.FAULT, str(error))

    def _cycle(self) -> None:
        arm, controller, now = self.arm, self.controller, time.monotonic()
        self.longest_cycle = max(self.longest_cycle, now - self._last)
        self.late_cycles += now - self._last > _LATE * self._period
        self._last, state = now, arm.measure()
        if arm.wrench_source is not None:
            controller.set_measured_wrench(arm.measure_wrench(), *arm.wrench_source)
        command = answer(controller, state)
        arm.step(command, self._period)
        if self._log is not None:
            self._rows.append((now, state, command, controller.cycle))
        self.cycles += 1

    def _write(self, writer: LogWriter) -> None:
        """On its own thread, since a disk may stall. If it fails, the arm is stopped."""
        shift, is_last = None, False
        while not is_last:
            is_last = self._ended.wait(0.1)
            for _ in range(len(self._rows)):
                now, state, command, cycle = self._rows.popleft()
                shift = now - (self.origin or now) - state.time if shift is None else shift
                torque = logged(command, state)
                row = state.position, state.velocity, getattr(state, "effort", None), torque
                channels: dict[str, Any] = dict(zip(_CHANNELS, (*row, cycle.q_d), strict=True))
                try:
                    writer.append(np.round(state.time + shift, 9), **channels)
                except Exception as error:
                    self._fail(RunError(str(error)))
                    return


def _adopt(arm: Arm, controller: Controller) -> None:
    """What the user chose stays, and the defaults of the old profile give way to the arm's."""
    old = controller.settings
    usual = ControlSettings().updated(ControlSettings.pick(PROFILES[old.profile]))
    given = {name: x for name in old.schema() if (x := getattr(old, name)) != getattr(usual, name)}
    new = group_under_profile(ControlSettings, arm.settings_for(given))
    is_same = new == old.updated({"rate": controller.rate})
    if not is_same or controller.cycle is not None:
        controller._start_anew(new)

"""lc.run: a controller on an arm, in a thread of its own, with a safe ending."""

import math
import signal
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lagrange_control.arms.arm import Arm, LocalArm
from lagrange_control.arrays import Array
from lagrange_control.control.arm import scale_of
from lagrange_control.control.command import Command
from lagrange_control.control.controller import Controller
from lagrange_control.control.live import LiveController, await_rest
from lagrange_control.control.realtime import interruptible, prompt_loop, signals_to
from lagrange_control.errors import InputError, RunError, SettingError, warn
from lagrange_control.files import PathLike
from lagrange_control.kernel.modes import Event, Mode
from lagrange_control.kernel.monitor import Cycle
from lagrange_control.logs.log import MOST_EVENTS, Log, LogEvent, LogWriter, save_beside
from lagrange_control.settings.control import ControlSettings
from lagrange_control.settings.profiles import PROFILES, group_under_profile
from lagrange_control.simulation.plant import Plant
from lagrange_control.simulation.run import answer, conditions_of, logged
from lagrange_control.simulation.sensor import Measurement

SIMULATED_TUNING = (
    "This config was tuned on a simulated arm, whose rotors, friction and delay are not yours. "
    "Give your own config to `lagrange tune --arm`, and use what that writes."
)
_POLL = 0.002  # s
_LATE = 1.5  # periods between two cycles
_USUALLY_LATE = 0.01  # of the cycles, on any computer


class _Row(NamedTuple):
    clock: float
    state: Measurement
    command: Command
    status: tuple[Mode, str]
    cycle: Cycle | None
    wrench: Array | None
    margins: dict[str, float]


@contextmanager
def run(
    arm: Any, controller: Controller, *, engage: bool = True, log: PathLike | None = None
) -> Iterator["Run"]:
    """Control an arm in real time until the `with` block ends. Then brake it, and park it.

    `arm` is from `connect`, or anything else with `measure()` and `step(command, duration)`. The
    controller takes the arm's profile and starts as new, holding the arm where it is, or with
    `engage=False` floating in standby. `log` names a CSV file to record in.

    If the arm is lost or has a fault, the motion ends, and `wait` or else the block's end raises
    RunError.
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
        if arm.is_running or (controller._is_running and type(controller) is not LiveController):
            raise InputError("The arm or the controller is in another `run` already.")
        is_simulated = isinstance(arm, LocalArm) and isinstance(arm.plant, Plant)
        if controller.settings.tuned_in_simulation and not is_simulated:
            raise SettingError(SIMULATED_TUNING)
        _adopt(arm, controller)
        _require_strength(controller, arm.measure().position)
        (controller.engage if engage else controller.standby)()
        self.controller, self._period = controller, 1 / controller.rate
        self.cycles, self.late_cycles, self.longest_cycle = 0, 0, 0.0
        self.origin: float | None = None  # of the log's time, by the wall clock
        self._log, self._last = log and (log, LogWriter(log)), math.inf
        self._rows: deque[_Row] = deque()
        self._failure: BaseException | None = None
        self._is_reported = False
        self._ending, self._ended = threading.Event(), threading.Event()

    def wait(self, seconds: float = math.inf) -> None:
        """Let this much of the arm's time pass. Raises RunError as soon as the loop fails."""
        end = self.arm.measure().time + seconds
        while not (self._ended.is_set() or self._failure) and self.arm.measure().time < end - 1e-9:
            self._ended.wait(_POLL)
        self.check()

    def check(self) -> None:
        """Raise RunError if the loop has failed."""
        self._is_reported = self._failure is not None
        if isinstance(self._failure, RunError):
            raise RunError(str(self._failure))
        if self._failure is not None:
            raise RunError(f"The control loop failed: {self._failure!r}") from self._failure

    @contextmanager
    def going(self) -> Iterator[None]:
        """Run the loop. A second Ctrl-C cannot cut its braking short."""
        with ExitStack() as stack:
            threads = [threading.Thread(target=self._drive, name="lagrange loop")]
            if self._log:
                threads.append(threading.Thread(target=self._write, args=self._log))
            stack.enter_context(prompt_loop())
            stack.enter_context(interruptible())
            self.arm.measure()
            self.arm.is_running = self.controller._is_running = True
            try:
                for thread in threads:
                    thread.daemon = True
                    thread.start()
                while self.cycles < 2 and not self._ended.wait(_POLL):
                    pass  # the first command takes a while, which would abort a motion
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
        if not self._is_reported:
            self.check()
        if self.late_cycles > 2 + _USUALLY_LATE * self.cycles:
            warn(
                f"{self.late_cycles} of {self.cycles} cycles were late, the longest taking "
                f"{1e3 * self.longest_cycle:.1f} ms. Move heavy work to another process."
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
        if self._log:
            wrench = None if arm.wrench_source is None else controller.external_wrench
            told = controller._loop.status, controller.cycle
            self._rows.append(_Row(now, state, command, *told, wrench, controller.margins))
        self.cycles += 1

    def _write(self, path: PathLike, writer: LogWriter) -> None:
        """On its own thread, since a disk may stall. If it fails, the arm is stopped."""
        events: list[LogEvent] = []
        conditions, first, is_last = conditions_of(self.controller), None, False
        try:
            while not is_last:
                is_last = self._ended.wait(0.1)
                if not (rows := [self._rows.popleft() for _ in range(len(self._rows))]):
                    continue
                first = first or rows[0]
                shift = first.clock - (self.origin or first.clock) - first.state.time
                log = _as_log(self.controller, rows, shift, first.margins)
                writer.append(replace(log, conditions=conditions))
                for t, row in zip(log.time.tolist(), rows, strict=True):
                    words = "Mode: {}. {}".format(*row.status).strip()
                    if not events or words != events[-1].text:
                        events.append(LogEvent(t, words))
            if first:
                save_beside(Path(path).expanduser(), tuple(events[1:MOST_EVENTS]), conditions)
        except Exception as error:
            self._fail(RunError(str(error)))


def _as_log(controller: Controller, rows: list[_Row], shift: float, monitors: Iterable[str]) -> Log:
    names = controller.joint_names
    scale = scale_of(controller.settings.effort_scale, names)

    def table(values: Iterable[Any]) -> Array:
        return np.array([np.full(len(names), np.nan) if x is None else x for x in values])

    return Log(
        names,
        np.round([row.state.time + shift for row in rows], 9),
        position=table(row.state.position for row in rows),
        velocity=table(row.state.velocity for row in rows),
        effort=scale * table(getattr(row.state, "effort", None) for row in rows),
        command=table(logged(row.command, row.state) for row in rows),
        reference_position=table(row.cycle and row.cycle.q_d for row in rows),
        margins={x: np.array([row.margins.get(x, np.nan) for row in rows]) for x in monitors},
        external_wrench=None if rows[0].wrench is None else np.array([row.wrench for row in rows]),
    )


def _require_strength(controller: Controller, q: Array) -> None:
    """Exporters invent effort limits, and an arm would fall under one that is too low."""
    weight, effort = abs(controller.loaded_model.gravity(q)), controller.limits["effort"]
    is_weak = (weight >= effort) & controller.model.robot.actuated
    if is_weak.any() and controller.settings.command_interface != "position":
        k = int(is_weak.argmax())
        raise SettingError(
            f"{controller.joint_names[k]} needs {weight[k]:.3g} to hold the arm here, and its "
            f"effort limit is {effort[k]:.3g}. Give the motors' real limits, as `effort`."
        )


def _adopt(arm: Arm, controller: Controller) -> None:
    """What the user chose stays, and the defaults of the old profile give way to the arm's."""
    old = controller.settings
    usual = ControlSettings().updated(ControlSettings.pick(PROFILES[old.profile]))
    given = {name: x for name in old.schema() if (x := getattr(old, name)) != getattr(usual, name)}
    new = group_under_profile(ControlSettings, arm.settings_for(given))
    is_same = new == old.updated({"rate": controller.rate})
    if not is_same or controller.cycle is not None:
        controller._start_anew(new)

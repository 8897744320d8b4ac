"""A closed-loop run in one process."""

import math
from array import array
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from lagrange_control.arrays import Array, as_vector
from lagrange_control.control.arm import DEFAULT_RATE
from lagrange_control.control.command import Command, MotorCommand
from lagrange_control.control.controller import Controller
from lagrange_control.errors import InputError, RunError
from lagrange_control.kernel.monitor import Cycle
from lagrange_control.logs.log import MOST_EVENTS, Conditions, Log, LogEvent
from lagrange_control.progress import progress
from lagrange_control.simulation.plant import Plant
from lagrange_control.simulation.sensor import Measurement

TorqueFunction = Callable[[float, Array, Array], ArrayLike | MotorCommand]
MOST_CYCLES = 10_000_000  # nearly three hours at 1 kHz
_NOTICE_PERIOD = 0.05  # s
_Q_D = Cycle._fields[2:].index("q_d")  # its row in the kernel's table


def simulate(
    plant: Plant,
    controller: Controller | TorqueFunction | None = None,
    duration: float = 5.0,
    *,
    rate: float | None = None,
) -> Log:
    """Run the plant on from where it is, under a Controller, a function τ(t, q, v), or no torque.

    The log has one row for each state that arrived: what was measured, the command that answered
    it, and the torque from then on. `rate` defaults to the controller's setting. Where there is
    something to touch, the log has the true wrench on the tool too.
    """
    if isinstance(controller, Controller):
        if controller.joint_names != plant.joint_names:
            raise InputError("The controller and the plant must have the same joints, in order.")
        rate = (controller.settings.rate or DEFAULT_RATE) if rate is None else rate
    elif controller is not None and not callable(controller):
        raise InputError("The controller must be a Controller, a function of (t, q, v), or None.")
    rate = (plant.settings.rate or DEFAULT_RATE) if rate is None else rate
    if not (rate > 0 and 0 < duration * rate <= MOST_CYCLES):
        raise InputError(
            f"The duration and the rate must be positive, and give at most {MOST_CYCLES} cycles, "
            f"not {duration:g} s at {rate:g} Hz."
        )

    guarded = controller if isinstance(controller, Controller) else None
    has_sensor = plant.settings.wrench_sensor
    recording = _Recording(plant, guarded)
    for cycle in progress(range(math.ceil(duration * rate - 1e-6) + 1), "Simulating"):
        if cycle:
            plant.advance(1 / rate)
        for state in plant.messages():
            if state.time <= recording.time:  # overtaken by a newer one
                continue
            before = plant.effort
            if guarded and has_sensor:
                guarded.set_measured_wrench(plant.measure_wrench(), plant.settings.wrench_link)
            command = _command(controller, state, plant)
            plant.command(command)
            recording.add(state, command, before)
        if guarded:
            is_silent = plant.time - recording.time > guarded.state_timeout
            if is_silent and (gravity := guarded.coast()) is not None:
                plant.command(gravity)
            recording.note_status(guarded)
    return recording.as_log()


class _Recording:
    """The rows of a run, as bytes: that is far quicker than to keep their small arrays."""

    def __init__(self, plant: Plant, controller: Controller | None) -> None:
        self.time, self._plant, self._controller = -math.inf, plant, controller
        self._has_wrench = plant.has_world or plant.settings.wrench_sensor
        self._unknown = np.full(len(plant.joint_names), np.nan)
        self._by_joint, self._wrenches, self._scalars = bytearray(), bytearray(), array("d")
        self._events: list[LogEvent] = []
        self._monitors = list(controller.margins) if controller else []
        self._status = controller and (controller.mode, controller.cause)
        self._brief: object = None
        self._noted = -math.inf

    def add(self, state: Measurement, command: Command, before: Array) -> None:
        plant, self.time, reference = self._plant, state.time, self._unknown
        self._scalars.append(state.time)
        if self._controller is not None:
            config = self._controller._loop.config
            reference = config.kernel.table[_Q_D]
            self._scalars.extend(map(float, config.margins.values()))
        v = self._unknown if state.velocity is None else state.velocity
        measured = state.position, v, state.effort
        for row in (*measured, before, plant.effort, logged(command, state), reference):
            self._by_joint += row.tobytes()
        if self._has_wrench:
            self._wrenches += plant.external_wrench.tobytes()

    def note_status(self, controller: Controller) -> None:
        """A change of mode is noted at once. Notices take long to gather, and may be a bit late."""
        now, brief = self._plant.time, controller._loop.status
        if brief is self._brief and now < self._noted + _NOTICE_PERIOD:
            return
        self._noted, self._brief = now, brief
        status, self._status = self._status, (controller.mode, controller.cause)
        if status != self._status and len(self._events) < MOST_EVENTS:
            self._events.append(LogEvent(now, "Mode: {}. {}".format(*self._status).strip()))

    def as_log(self) -> Log:
        plant, controller = self._plant, self._controller
        if not self._scalars:
            raise RunError("Every state was lost. Simulate for longer.")
        time, *margins = np.frombuffer(self._scalars).reshape(-1, 1 + len(self._monitors)).T
        rows = np.frombuffer(self._by_joint).reshape(len(time), -1, len(plant.joint_names))
        q, v, effort, before, after, command, reference = rows.swapaxes(0, 1)
        wrench = np.frombuffer(self._wrenches).reshape(-1, 6)
        return Log(
            plant.joint_names,
            time,
            position=q,
            velocity=v if plant.settings.measure_velocity else None,
            effort=effort + (after - before),
            command=command,
            reference_position=reference if controller else None,
            external_wrench=wrench if self._has_wrench else None,
            events=tuple(self._events),
            margins=dict(zip(self._monitors, margins, strict=True)),
            conditions=conditions_of(controller) if controller else None,
        )


def conditions_of(controller: Controller) -> Conditions:
    """What a log keeps of a controller's present settings and limits."""
    names = controller.joint_names
    limits = {kind: dict(zip(names, x, strict=True)) for kind, x in controller.limits.items()}
    return Conditions.of(controller.settings, limits)


def answer(controller: Controller, state: Measurement) -> Command:
    """The controller's step for a measurement."""
    effort = state.effort if controller.settings.command_interface == "position" else None
    command: Command = controller.step(state.time, state.position, state.velocity, effort)
    return command


def logged(command: Command, state: Measurement) -> Array:
    """A command as a log has it: the whole torque that it asks for."""
    if isinstance(command, MotorCommand):
        return command.torque(state.position, state.velocity)
    return command


def _command(
    controller: Controller | TorqueFunction | None, state: Measurement, plant: Plant
) -> Command:
    q, v = state.position, state.velocity
    if isinstance(controller, Controller):
        return answer(controller, state)
    if controller is None:
        return q if plant.settings.command_interface == "position" else np.zeros_like(q)
    torque = controller(state.time, q.copy(), np.full_like(q, np.nan) if v is None else v.copy())
    if isinstance(torque, MotorCommand):
        return torque
    return as_vector(torque, len(q), f"The torque at {state.time:.3f} s")

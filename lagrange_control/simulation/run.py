"""A closed-loop run in one process."""

import math
from collections import defaultdict
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from lagrange_control.arrays import Array, as_vector
from lagrange_control.control.arm import DEFAULT_RATE
from lagrange_control.control.command import Command, MotorCommand
from lagrange_control.control.controller import Controller
from lagrange_control.errors import InputError
from lagrange_control.logs.events import MOST_EVENTS, Conditions, LogEvent
from lagrange_control.logs.log import Log
from lagrange_control.progress import progress
from lagrange_control.simulation.plant import Plant
from lagrange_control.simulation.sensor import Measurement

TorqueFunction = Callable[[float, Array, Array], ArrayLike | MotorCommand]
MOST_CYCLES = 10_000_000  # nearly three hours at 1 kHz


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

    cycles = math.ceil(duration * rate - 1e-6)
    most = (cycles + 1) * (2 if plant.settings.sensor_fault == "second_publisher" else 1)
    times = np.empty(most)
    table = np.full((5, most, len(plant.joint_names)), np.nan)
    positions, velocities, efforts, commands, references = table
    has_wrench = plant.has_world or plant.settings.wrench_sensor
    wrenches = np.empty((most, 6)) if has_wrench else None
    margins: dict[str, Array] = defaultdict(lambda: np.full(most, np.nan))
    rows, last_stamp = 0, -math.inf
    events: list[LogEvent] = []
    status = (controller.mode, controller.cause) if isinstance(controller, Controller) else None
    for cycle in progress(range(cycles + 1), "Simulating"):
        if cycle:
            plant.advance(1 / rate)
        for state in plant.messages():
            if state.time <= last_stamp:  # overtaken by a newer one
                continue
            before = plant.effort
            if plant.settings.wrench_sensor and isinstance(controller, Controller):
                controller.set_measured_wrench(plant.measure_wrench(), plant.settings.wrench_link)
            command = _command(controller, state, plant)
            plant.command(command)
            times[rows] = last_stamp = state.time
            positions[rows], efforts[rows] = state.position, state.effort + (plant.effort - before)
            commands[rows] = logged(command, state)
            if state.velocity is not None:
                velocities[rows] = state.velocity
            if isinstance(controller, Controller) and (last := controller.cycle) is not None:
                references[rows] = last.q_d
                for name, margin in controller.margins.items():
                    margins[name][rows] = margin
            if wrenches is not None:
                wrenches[rows] = plant.external_wrench
            rows += 1
        if isinstance(controller, Controller):
            silent = plant.time - last_stamp > controller.state_timeout
            if silent and (gravity := controller.coast()) is not None:
                plant.command(gravity)
            if status != (now := (controller.mode, controller.cause)) and len(events) < MOST_EVENTS:
                status = now
                events.append(LogEvent(plant.time, "Mode: {}. {}".format(*now).strip()))
    return Log(
        plant.joint_names,
        times[:rows],
        position=positions[:rows],
        velocity=velocities[:rows] if plant.settings.measure_velocity else None,
        effort=efforts[:rows],
        command=commands[:rows],
        reference_position=references[:rows] if isinstance(controller, Controller) else None,
        external_wrench=None if wrenches is None else wrenches[:rows],
        events=tuple(events),
        margins={name: values[:rows] for name, values in margins.items()},
        conditions=conditions_of(controller) if isinstance(controller, Controller) else None,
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

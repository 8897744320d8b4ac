"""Plant: a simulated arm behind a simulated driver."""

import math
from collections import deque
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lagrange_control.arrays import Array, as_vector
from lagrange_control.control.arm import loaded_robot, point_mass, tool_link
from lagrange_control.control.command import MotorCommand
from lagrange_control.description.geometry import Visual
from lagrange_control.description.inertial import Inertial
from lagrange_control.description.robot import Robot
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import InputError, RunError, SettingError
from lagrange_control.settings.plant import PlantSettings
from lagrange_control.settings.profiles import group_under_profile
from lagrange_control.simulation.contact import Contact
from lagrange_control.simulation.mechanics import Mechanics
from lagrange_control.simulation.sensor import Measurement, Sensor, WrenchSensor
from lagrange_control.simulation.surfaces import Surfaces
from lagrange_control.tracing.machine import Machine
from lagrange_control.trajectory.envelope import Envelope

_LONGEST_STEP = 1e-3  # s
_LONGEST_ADVANCE = 3600.0
_STEP, _SENSE = range(2)


class Plant:
    """An arm with the dynamics of `model`, and with the flaws that the settings give it.

    Like a real driver, it holds the arm still until the first command, and keeps the last one
    for ever. Its motors give no more than the effort limits, and a passive joint gets nothing.
    `position` and `velocity` are the true state, and `measure` is what the sensors make of it.
    The tool touches the robot's `boxes` and `floor`, and `planes` and `hidden_boxes`.
    """

    _is_sensed: bool  # whether the mechanics' `effort` is of this moment

    def __init__(
        self,
        model: Model,
        *,
        position: ArrayLike | None = None,
        velocity: ArrayLike | None = None,
        **settings: Any,
    ) -> None:
        if not isinstance(model, Model):
            raise InputError(f"Plant takes a Model, not {model!r}.")
        checked = group_under_profile(PlantSettings, settings)
        if checked.geared or checked.drive_kind:
            checked = checked.updated(_usual_flaws(model, checked.drive_kind, settings))
        self.settings = checked
        self.joint_names = names = model.joint_names
        self.model = model.with_robot(_true_robot(model.robot, checked))
        self._arm = Mechanics(model, self.model, checked)
        is_small = self._arm.links.dynamics.is_traceable
        machine = Machine(self._arm, (Mechanics.step, Mechanics.sense), traced=is_small)
        if model.backend == "compiled":
            machine.compile()
        self._run = machine.run
        self._sensor, self._is_noisy = Sensor(names, checked), bool(self._arm.noise.any())
        self._tool = tool_link(model.robot, checked)
        self._surfaces, self._contact = Surfaces(model.robot, checked), None
        if self._surfaces.count:
            self._contact = Contact(self._arm.link_model, self._tool, self._surfaces, checked)
        self._delayed_commands: deque[tuple[float, Array]] = deque()
        self.wrench_sensor = WrenchSensor(self.model, self._tool, checked)
        self._pushes: list[tuple[float, Array, str]] = []
        self._next_push = checked.push_start if checked.push_force else math.inf
        self._random = np.random.default_rng([checked.seed, 2])
        self.time = 0.0
        start = checked.initial_position.resolve(names, model.robot.values("nearest_zero"))
        self.place(
            start if position is None else position,
            checked.initial_velocity.resolve(names) if velocity is None else velocity,
        )

    @property
    def position(self) -> Array:
        """The true position at the encoders: the motors', or with `link_encoder` the links'."""
        return self.link_position if self._arm.reads_link else self._arm.motor_state()[0].copy()

    @property
    def link_position(self) -> Array:
        """The true position behind the gears."""
        return self._arm.links.q.copy()

    @property
    def velocity(self) -> Array:
        """The true rate of `position`."""
        return (self._arm.links.v if self._arm.reads_link else self._arm.motor_state()[1]).copy()

    @property
    def effort(self) -> Array:
        """The total torque that the motors give now."""
        if not self._is_sensed:
            self._run[_SENSE]()
            self._is_sensed = True
        return self._arm.effort.copy()

    @property
    def has_world(self) -> bool:
        """Whether there is anything to touch."""
        return self._contact is not None

    @property
    def surfaces(self) -> tuple[Visual, ...]:
        """The boxes, and a slab around the point of each plane, for pictures."""
        return self._surfaces.visuals

    @property
    def external_wrench(self) -> Array:
        """The true force and moment on the tool, at its origin and in the root link's axes."""
        wrench = np.zeros(6) if self._contact is None else self._contact.wrench.copy()
        for end, force, link in self._pushes:
            if link == self._tool and end > self.time + 1e-9:
                wrench[:3] += force
        return wrench

    def measure_wrench(self) -> Array:
        """What a force–torque sensor reads, in the axes of `wrench_link`."""
        pose = self.model.unchecked.pose(self.link_position, self._tool)
        return self.wrench_sensor.measure(pose[:3, :3], self.external_wrench)

    def place(self, position: ArrayLike, velocity: ArrayLike | None = None) -> None:
        """Put the arm somewhere, as a hand or another controller would."""
        size = len(self.joint_names)
        q = as_vector(position, size, "position")
        for joint, value in zip(self.model.robot.coordinates, q, strict=True):
            if not joint.lower - 1e-9 <= value <= joint.upper + 1e-9:
                raise InputError(
                    f"{joint.name} cannot be at {value:g}: its limits are {joint.lower:g} and "
                    f"{joint.upper:g}."
                )
        v = np.zeros(size) if velocity is None else as_vector(velocity, size, "velocity")
        self._arm.place(q, v)
        self._is_sensed = False
        if self._contact is not None:
            self._contact.place(q)

    def push(
        self, force: ArrayLike, *, link: str | None = None, duration: float = math.inf
    ) -> None:
        """Push on a link's origin (default: the tool), with a force in the root link's axes."""
        name = self.model.robot.link(link or self._tool).name
        self._pushes.append((self.time + duration, as_vector(force, 3, "force"), name))

    def command(self, command: ArrayLike | MotorCommand) -> None:
        """Send torques or a `MotorCommand`, which act after the delay.

        Under `command_interface: position`, an array holds positions.
        """
        rows = self._arm.motors.rows_of(command, self.settings.command_interface == "position")
        self._delayed_commands.append((self.time + self.settings.delay, rows))
        self._receive()

    def advance(self, duration: float) -> None:
        """Let time pass."""
        if not 0 <= duration <= _LONGEST_ADVANCE:
            raise InputError(f"A step must be from 0 to {_LONGEST_ADVANCE:g} s, not {duration}.")
        steps = math.ceil(duration / _LONGEST_STEP - 1e-9)
        for _ in range(steps):
            h = duration / steps
            if self._arm.is_commanded:
                if self._pushes or self.time >= self._next_push - 1e-9:
                    self._arm.external[...] = self._push_torque()
                if self._contact is None:
                    self._move(h)
                else:
                    self._move_with_contact(self._contact, h)
            self.time += h
            self._receive()

    def step(self, command: ArrayLike | MotorCommand, duration: float) -> None:
        """Send a command, and let time pass."""
        self.command(command)
        self.advance(duration)

    def measure(self) -> Measurement:
        """The time, position, velocity and effort, with the sensors' flaws."""
        if self._is_noisy:
            self._sensor.random.standard_normal(out=self._arm.draws)
        self._run[_SENSE]()
        self._is_sensed = True
        return self._sensor.message(self.time, self._arm.reading)

    def messages(self) -> list[Measurement]:
        """The measurements that arrive now, given that some are lost or late."""
        return self._sensor.deliver(self.measure())

    def _receive(self) -> None:
        while self._delayed_commands and self._delayed_commands[0][0] <= self.time + 1e-9:
            self._arm.motors.command[...] = self._delayed_commands.popleft()[1]
            self._arm.is_commanded[...] = 1  # type: ignore[index]
            self._is_sensed = False

    def _move(self, left: float) -> None:
        self._arm.left[...], self._is_sensed = left, False  # type: ignore[index]
        while left > 0:
            self._run[_STEP]()
            left = float(self._arm.left)
        if math.isnan(left):
            raise RunError(f"The simulation diverged at {self.time:.3f} s.")

    def _move_with_contact(self, contact: Contact, left: float) -> None:
        arm = self._arm
        pushes = arm.external.copy()
        while left > 1e-12:
            q, v = self.link_position, arm.links.v.copy()
            if not (splits := contact.splits(q, v, left)):
                self._move(left)
                break
            h = left / splits
            applied = pushes + self.effort if arm.gears is None else pushes
            arm.external[...] = pushes + contact.torque(v, applied, h)
            self._move(h)
            arm.external[...], left = pushes, left - h

    def _push_torque(self) -> Array | float:
        if self.time >= self._next_push - 1e-9:
            force = np.array(self.settings.push_force)
            if len(force) == 1:
                direction = self._random.standard_normal(3)
                force = force * direction / np.linalg.norm(direction)
            self.push(force, duration=self.settings.push_duration)
            self._next_push = self.time + (self.settings.push_period or math.inf)
        self._pushes = [push for push in self._pushes if push[0] > self.time + 1e-9]
        jacobian, q = self.model.unchecked.jacobian, self.link_position
        return sum((force @ jacobian(q, link)[:3] for _, force, link in self._pushes), 0.0)


def _usual_flaws(model: Model, kind: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """The flaws of a kind of arm, but for those that the user or the model gives."""
    envelope, robot = Envelope(model), model.robot
    setting = "drive_kind" if kind else "geared"
    robot.require_motors(setting)
    if not np.isfinite(envelope.effort).all():
        raise SettingError(f"{setting} sizes the drives from the effort limits. Set `effort`.")
    effort, radian = envelope.effort, envelope.radian
    rotor, viscous, coulomb = (5e-4, 5e-3, 0.01) if kind == "can" else (0.01, 0.02, 0.02)
    usual = {"armature": rotor * effort / radian, "damping": viscous * effort / radian}
    usual["friction"] = coulomb * effort
    flaws: dict[str, Any] = {
        f"hidden_{name}": np.where(robot.values(name) > value / 4, 0.0, value)
        for name, value in usual.items()
    }
    flaws |= {"gear_frequency": 15.0, "delay": 0.004}
    flaws |= {"quantization": 1e-5 * radian, "velocity_noise": 1e-3 * radian}
    if kind == "harmonic":
        flaws |= {"gear_frequency": 25.0, "link_encoder": True, "stiction_ratio": 1.3}
        flaws |= {"backlash": 2e-4 * radian, "gear_error": 1.5e-4 * radian}
        flaws |= {"ripple_cycles": 200 / radian, "position_noise": 1e-5 * radian}
    elif kind == "can":
        flaws |= {"gear_frequency": 70.0, "delay": 0.002, "stiction_ratio": 1.4}
        flaws |= {"backlash": 4e-3 * radian, "cogging": 3e-3 * effort}
        flaws |= {"ripple_cycles": 300 / radian, "quantization": 4e-5 * radian}
        flaws |= {"can_velocity_range": 30 * radian, "can_effort_range": 1.35 * effort}
    return {name: value for name, value in flaws.items() if name not in given}


def _true_robot(robot: Robot, settings: PlantSettings) -> Robot:
    """The robot as it really is, with everything that its description lacks."""
    if settings.mass_scale != 1:
        robot = robot.with_inertials(
            {
                link.name: Inertial.from_parameters(
                    settings.mass_scale * link.inertial.parameters()
                )
                for link in robot.links
            }
        )
    robot = loaded_robot(robot, settings)
    if settings.hidden_payload_mass:
        payload = point_mass(settings.hidden_payload_mass, settings.hidden_payload_center)
        robot = robot.with_payload(payload, tool_link(robot, settings))
    hidden = {
        name: robot.values(name) + getattr(settings, f"hidden_{name}").resolve(robot.joint_names)
        for name in ("armature", "damping", "friction", "load_friction")
    }
    return robot.with_values(**hidden)

"""Plant: a simulated arm behind a simulated driver."""

import math
from collections import deque
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lagrange_control.arrays import Array, as_vector, within
from lagrange_control.control.arm import (
    arms_own_robot,
    loaded_robot,
    point_mass,
    scale_of,
    tool_link,
    with_arm_payload,
)
from lagrange_control.description.geometry import Visual
from lagrange_control.description.inertial import Inertial
from lagrange_control.description.robot import Robot
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import InputError, RunError, SettingError
from lagrange_control.settings.plant import PlantSettings
from lagrange_control.settings.profiles import group_under_profile
from lagrange_control.simulation.contact import Contact
from lagrange_control.simulation.gears import Gears
from lagrange_control.simulation.integrator import LONGEST_STEP, Integrator
from lagrange_control.simulation.sensor import Measurement, Sensor, WrenchSensor
from lagrange_control.simulation.surfaces import Surfaces
from lagrange_control.trajectory.envelope import Envelope

_RUNAWAY_SPEED = 1e5
_LONGEST_ADVANCE = 3600.0


class Plant:
    """An arm with the dynamics of `model`, and with the flaws that the settings give it.

    Like a real driver, it holds the arm still until the first command, and keeps the last torque
    for ever. Its motors give no more than the effort limits, and a passive joint gets nothing.
    `position` and `velocity` are the true state, and `measure` is what the sensors make of it.
    The tool touches the robot's `boxes` and `floor`, and `planes` and `hidden_boxes`.
    """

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
        if checked.geared:
            checked = checked.updated(_geared(model, settings))
        self.settings = checked
        self.joint_names = names = model.joint_names
        self.model = model.with_robot(_true_robot(model.robot, checked))
        self._arm_model: Model | None = None
        if (own := arms_own_robot(model.robot, checked)) is not None:
            self._arm_model = model.with_robot(with_arm_payload(own, model.robot, checked))
        self._integrator = Integrator(
            self.model, 1 - checked.arm_adds_friction, checked.stiction_ratio
        )
        is_flexible = checked.gear_frequency.resolve(names).any()
        self._gears = Gears(self.model, checked) if is_flexible else None
        self._sensor = Sensor(names, checked)
        self._command_scale = scale_of(checked.command_scale, names)
        self._effort_limit = np.where(model.robot.actuated, model.robot.values("effort"), 0.0)
        self._tool = tool_link(model.robot, checked)
        self._surfaces, self._contact = Surfaces(model.robot, checked), None
        if self._surfaces.count:
            links = self.model if self._gears is None else self._gears.links
            self._contact = Contact(links, self._tool, self._surfaces, checked)
        self._delayed_commands: deque[tuple[float, Array]] = deque()
        self.wrench_sensor = WrenchSensor(self.model, self._tool, checked)
        self._command: Array | None = None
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
        """The true position. With flexible gears it is the motors', where the encoders are."""
        return self._q.copy()

    @property
    def link_position(self) -> Array:
        """The true position behind the gears."""
        return self.position if self._gears is None else self._gears.q.copy()

    @property
    def velocity(self) -> Array:
        """The true velocity."""
        return self._v.copy()

    @property
    def effort(self) -> Array:
        """The total torque that the motors give now."""
        return self._motor_torque(self._q).copy()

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
        self._v = np.zeros(size) if velocity is None else as_vector(velocity, size, "velocity")
        self._q = q
        if self._gears is not None:
            self._gears.place(q, self._v)
        if self._contact is not None:
            self._contact.place(q)

    def push(
        self, force: ArrayLike, *, link: str | None = None, duration: float = math.inf
    ) -> None:
        """Push on a link's origin (default: the tool), with a force in the root link's axes."""
        name = self.model.robot.link(link or self._tool).name
        self._pushes.append((self.time + duration, as_vector(force, 3, "force"), name))

    def command(self, command: ArrayLike) -> None:
        """Send a command, which acts after the delay."""
        torque = as_vector(command, len(self.joint_names), "The command") / self._command_scale
        self._delayed_commands.append((self.time + self.settings.delay, torque))
        self._receive()

    def advance(self, duration: float) -> None:
        """Let time pass."""
        if not 0 <= duration <= _LONGEST_ADVANCE:
            raise InputError(f"A step must be from 0 to {_LONGEST_ADVANCE:g} s, not {duration}.")
        steps = math.ceil(duration / LONGEST_STEP - 1e-9)
        for _ in range(steps):
            h = duration / steps
            if self._command is not None:
                if not within(self._v, _RUNAWAY_SPEED):
                    raise RunError(f"The simulation diverged at {self.time:.3f} s.")
                halfway = self._q if self._arm_model is None else self._q + h / 2 * self._v
                torque, external = self._motor_torque(halfway), self._external_torque()
                if self._contact is None:
                    self._move(torque, external, h)
                else:
                    self._move_with_contact(self._contact, torque, external, h)
            self.time += h
            self._receive()

    def _move(self, torque: Array, external: Array | float, h: float) -> None:
        if self._gears is None:
            total = torque + external
            self._q, self._v = self._integrator.step(self._q, self._v, total, h, external)
        else:
            self._q, self._v = self._gears.step(self._q, self._v, torque, external, h)

    def _move_with_contact(
        self, contact: Contact, torque: Array, external: Array | float, left: float
    ) -> None:
        gears = self._gears
        on_links = (torque if gears is None else 0 * torque) + external
        while left > 1e-12:
            q, v = (self._q, self._v) if gears is None else (gears.q, gears.v)
            if not (splits := contact.splits(q, v, left)):
                self._move(torque, external, left)
                break
            h = left / splits
            self._move(torque, external + contact.torque(v, on_links, h), h)
            left -= h

    def step(self, command: ArrayLike, duration: float) -> None:
        """Send a command, and let time pass."""
        self.command(command)
        self.advance(duration)

    def measure(self) -> Measurement:
        """The time, position, velocity and effort, with the sensors' noise."""
        return self._sensor.measure(self.time, self._q, self._v, self._motor_torque(self._q))

    def messages(self) -> list[Measurement]:
        """The measurements that arrive now, given that some are lost or late."""
        return self._sensor.deliver(self.measure())

    def _receive(self) -> None:
        while self._delayed_commands and self._delayed_commands[0][0] <= self.time + 1e-9:
            self._command = self._delayed_commands.popleft()[1]

    def _motor_torque(self, q: Array) -> Array:
        if self._command is None:
            return self.model.unchecked.gravity(q) * (self._effort_limit > 0)
        torque = self._command
        if self._arm_model is not None:
            torque = torque + self._arm_model.unchecked.gravity(q)
        if within(torque, self._effort_limit):
            return torque
        return np.clip(torque, -self._effort_limit, self._effort_limit)

    def _external_torque(self) -> Array | float:
        if self.time >= self._next_push - 1e-9:
            force = np.array(self.settings.push_force)
            if len(force) == 1:
                direction = self._random.standard_normal(3)
                force = force * direction / np.linalg.norm(direction)
            self.push(force, duration=self.settings.push_duration)
            self._next_push = self.time + (self.settings.push_period or math.inf)
        self._pushes = [push for push in self._pushes if push[0] > self.time + 1e-9]
        jacobian = self.model.unchecked.jacobian
        return sum((force @ jacobian(self._q, link)[:3] for _, force, link in self._pushes), 0.0)


def _geared(model: Model, given: Mapping[str, Any]) -> dict[str, Any]:
    """The flaws of a usual geared arm, but for those that the user or the model gives."""
    envelope, robot = Envelope(model), model.robot
    robot.require_motors("geared")
    if not np.isfinite(envelope.effort).all():
        raise SettingError("geared sizes the drives from the effort limits. Set `effort`.")
    effort, radian = envelope.effort, envelope.radian
    usual = {"armature": 0.01 * effort / radian, "damping": 0.02 * effort / radian}
    usual["friction"] = 0.02 * effort
    flaws: dict[str, Any] = {
        f"hidden_{name}": np.where(robot.values(name) > value / 4, 0.0, value)
        for name, value in usual.items()
    }
    flaws |= {"gear_frequency": 15.0, "delay": 0.004}
    flaws |= {"quantization": 1e-5 * radian, "velocity_noise": 1e-3 * radian}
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

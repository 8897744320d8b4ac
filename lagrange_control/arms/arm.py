"""Arm: what every connection offers. And `connect`, from an address to one."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from importlib import import_module
from inspect import signature
from typing import Any, TypeVar

from numpy.typing import ArrayLike

from lagrange_control.arrays import Array
from lagrange_control.control.command import MotorCommand
from lagrange_control.control.realtime import Pace
from lagrange_control.description.robot import Robot
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import InputError, UnavailableError, unknown
from lagrange_control.settings.arm import ArmSettings
from lagrange_control.settings.config import parse_assignments
from lagrange_control.simulation.plant import Plant
from lagrange_control.simulation.sensor import Measurement
from lagrange_control.trajectory.demo import demo_start

Command = ArrayLike | MotorCommand
SomeArm = TypeVar("SomeArm", bound="Arm")

# What a real arm of each kind would tell the controller.
_REHEARSED: dict[str, dict[str, Any]] = {
    "can": {"profile": "ros2_control", "command_interface": "mit", "rate": 250.0},
    "harmonic": {"profile": "ros2_control", "rate": 500.0},
}


class Arm(ABC):
    """An arm in real time, from `connect`. Nothing moves before the first command."""

    joint_names: tuple[str, ...]
    rate = 1000.0  # Hz, unless the controller has another
    wrench_source: tuple[str, str] | None = None  # the link and topic of `set_measured_wrench`
    is_running = False  # `run` has it
    _state: Measurement
    _stepped = -math.inf

    def settings_for(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """A controller's settings, with this arm's profile and rate in place of any other."""
        return {**given, "rate": given.get("rate") or self.rate}

    def measure(self) -> Measurement:
        """The newest time, position, velocity and effort. Any thread may ask during `run`."""
        if not self.is_running and time.monotonic() - self._stepped > 0.05:
            self.step(None, 1 / self.rate)
        return self._state

    def measure_wrench(self) -> Array:
        """What the arm's own force sensor reads."""
        raise InputError("This arm has no force sensor.")

    def step(self, command: Command | None, duration: float) -> None:
        """Send a command, or None to listen, and wait until `duration` s after the last step."""
        self._state = self._exchange(command, duration)
        self._stepped = time.monotonic()

    @abstractmethod
    def _exchange(self, command: Command | None, duration: float) -> Measurement:
        """Raises RunError when the arm is lost or has a fault."""

    @abstractmethod
    def park(self, command: Command | None = None) -> None:
        """Leave the arm in the safest state that it has. `command` carries its weight."""

    def close(self) -> None:
        """Park the arm, and end the connection."""
        self.park()

    def __enter__(self: SomeArm) -> SomeArm:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class LocalArm(Arm):
    """A `Plant`, or anything else with `measure` and `step`, kept to the wall clock."""

    def __init__(self, plant: Any) -> None:
        if not all(callable(getattr(plant, name, None)) for name in ("measure", "step")):
            raise InputError("The arm needs measure() and step(command, duration), as a Plant has.")
        self.plant, self.joint_names = plant, getattr(plant, "joint_names", ())
        self._pace, self._state = Pace(), plant.measure()
        self._driver: dict[str, Any] = {}
        if isinstance(plant, Plant):
            settings, usual = plant.settings, ArmSettings()
            self.rate = settings.rate or self.rate
            own = {name: getattr(settings, name) for name in _DRIVERS_OWN}
            self._driver = {name: x for name, x in own.items() if x != getattr(usual, name)}
            self._driver["arm_adds_gravity"] = settings.arm_adds_gravity
            if settings.wrench_sensor:
                self.wrench_source = settings.wrench_link, ""

    def settings_for(self, given: Mapping[str, Any]) -> dict[str, Any]:
        return super().settings_for(given) | self._driver

    def measure_wrench(self) -> Array:
        reading: Array = self.plant.measure_wrench()
        return reading

    def _exchange(self, command: Command | None, duration: float) -> Measurement:
        if command is not None:
            self.plant.step(command, duration)
        elif isinstance(self.plant, Plant):
            self.plant.advance(duration)
        self._pace.wait(duration)
        state: Measurement = self.plant.measure()
        return state

    def park(self, command: Command | None = None) -> None:
        if command is not None:
            self.plant.step(command, 1 / self.rate)


_DRIVERS_OWN = (
    "profile",
    "command_interface",
    "motor_stiffness",
    "motor_damping",
    "arm_payload_mass",
    "arm_payload_center",
    "command_scale",
)


def connect(address: str, robot: Robot, **options: Any) -> Arm:
    """Open an arm, to use in a `with` block: `franka://HOST`, `damiao://INTERFACE` or `sim://`.

    Options may also follow the address, as in `damiao://can0?motors=yam&fd=false`. Those of
    `sim://` are the arguments of `Plant`, and `sim://can` and `sim://harmonic` name its
    `drive_kind`. Raises RunError if the arm does not answer.
    """
    if not isinstance(robot, Robot):
        raise InputError(f"A Robot is needed, not {type(robot).__name__}. Get one from load_robot.")
    scheme, _, rest = str(address).strip().partition("://")
    place, _, query = rest.partition("?")
    scheme, place, words = scheme.lower(), place.rstrip("/"), [x for x in query.split("&") if x]
    if is_simulated(address):
        return _simulated(place, robot, parse_assignments(words) | options)
    if scheme not in ("franka", "damiao") or not place:
        raise InputError(
            f"{address!r} is no arm's address. Write franka://HOST, damiao://INTERFACE or sim://."
        )
    try:
        module = import_module(f"lagrange_control.arms.{scheme}")
    except ModuleNotFoundError as error:
        cure = f'pip install "lagrange_control[{scheme}]"'
        raise UnavailableError(f"{scheme}:// needs the module {error.name}: {cure}") from None
    adapter: Callable[..., Arm] = getattr(module, scheme.title())
    options = dict(word.partition("=")[::2] for word in words) | options
    known = list(signature(adapter).parameters)[2:]
    if wrong := [name for name in options if name not in known]:
        raise InputError(f"{scheme}://: {unknown('option', wrong[0], known)}")
    return adapter(place, robot, **options)


def is_simulated(address: str) -> bool:
    """Whether this address moves nothing real."""
    return str(address).strip().lower().startswith("sim://")


def _simulated(kind: str, robot: Robot, options: dict[str, Any]) -> Arm:
    settings = {"drive_kind": kind, **options}
    settings = _REHEARSED.get(settings["drive_kind"], {}) | settings
    return LocalArm(Plant(Model(robot), **settings | demo_start(robot, settings)))

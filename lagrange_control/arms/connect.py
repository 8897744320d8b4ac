"""lc.connect: from an address to an arm."""

from collections.abc import Callable
from importlib import import_module
from inspect import signature
from typing import Any

from lagrange_control.arms.arm import Arm, LocalArm
from lagrange_control.description.robot import Robot
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import InputError, UnavailableError, unknown
from lagrange_control.settings.config import parse_assignments
from lagrange_control.simulation.plant import Plant
from lagrange_control.trajectory.demo import demo_start

# What a real arm of each kind would tell the controller.
_REHEARSED: dict[str, dict[str, Any]] = {
    "can": {"profile": "ros2_control", "command_interface": "mit", "rate": 250.0},
    "harmonic": {"profile": "ros2_control", "rate": 500.0},
}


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

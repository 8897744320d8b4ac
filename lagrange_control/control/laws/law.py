"""What a control law is given, and what it must give back."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from lagrange_control.arrays import Array
from lagrange_control.control.tuning import Tuning
from lagrange_control.errors import InputError, SettingError, unknown


class Cycle(NamedTuple):
    """One control cycle: the state, the reference, and the errors e = q_d − q and ė = v_d − v."""

    t: float
    dt: float
    q: Array
    v: Array
    q_d: Array
    v_d: Array
    a_d: Array
    e: Array
    e_dot: Array


class Law(ABC):
    """Turns a cycle into the total joint torque, gravity included.

    Limits, guards, fading and whatever the arm adds itself are handled by the controller. A new
    instance is made, outside the control loop, whenever a setting changes.
    """

    follows_trajectories: ClassVar[bool] = True  # if not, the reference follows the arm
    is_stiff: ClassVar[bool] = True  # if so, a large tracking error is a fault
    needs_every_motor: ClassVar[bool] = True  # if so, an arm with passive joints is refused
    defaults: ClassVar[Mapping[str, float]] = {}  # the numbers that `law_parameters` may set
    has_target = False  # true from `aim` until `reset`: the law then ignores the reference

    def __init__(self, tuning: Tuning) -> None:
        self.tuning = tuning
        given = tuning.settings.law_parameters if self.defaults else ()
        self.parameters = _parameters(self.defaults, given)

    @abstractmethod
    def torque(self, cycle: Cycle) -> Array:
        """The torque to apply, as a new array."""

    def reset(self, cycle: Cycle) -> None:  # noqa: B027
        """Clear any state: the law takes over the arm in this cycle."""

    def inherit(self, previous: Any) -> None:  # noqa: B027
        """Carry on from an instance of the same class that had other settings."""

    def learn(self, cycle: Cycle, saturated: bool) -> None:  # noqa: B027
        """Advance integrators and estimates. `saturated` means that the torque hit a limit."""

    def aim(self, pose: Array) -> None:
        """Take a 4 × 4 target pose, in the root link's frame, in place of a reference to it."""
        raise InputError(f"The law {self.tuning.settings.law} takes no target pose.")

    def logged_cycle(self, cycle: Cycle) -> Cycle:
        """The cycle as logs and topics show it. A law with its own setpoint puts that in q_d."""
        return cycle

    def estimates(self) -> dict[str, float]:
        """What the law has learnt, by name."""
        return {}


def _parameters(defaults: Mapping[str, float], given: Sequence[str]) -> dict[str, float]:
    parameters = dict(defaults)
    for word in given:
        name, _, text = word.partition("=")
        name = name.removesuffix(":").strip()
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise SettingError(f"law_parameters: {word!r} must have the form name=number.")
        if name not in defaults:
            raise SettingError(f"law_parameters: {unknown('parameter', name, defaults)}")
        parameters[name] = value
    return parameters

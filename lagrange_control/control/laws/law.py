"""What a control law is given, and what it must give back."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

from lagrange_control.arrays import Array
from lagrange_control.control.tuning import Tuning
from lagrange_control.errors import InputError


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

    Limits, guards, fading and whatever the arm adds itself are the controller's business. A new
    instance is made, outside the control loop, whenever a setting changes.
    """

    follows_trajectories: ClassVar[bool] = True  # if not, the reference follows the arm
    is_stiff: ClassVar[bool] = True  # if so, a large tracking error is a fault

    def __init__(self, tuning: Tuning) -> None:
        self.tuning = tuning

    @abstractmethod
    def torque(self, cycle: Cycle) -> Array:
        """The torque to apply, as a new array."""

    def reset(self, cycle: Cycle) -> None:  # noqa: B027
        """Forget the past: the law takes over the arm in this cycle."""

    def inherit(self, previous: Any) -> None:  # noqa: B027
        """Carry on from an instance of the same class that had other settings."""

    def learn(self, cycle: Cycle, saturated: bool) -> None:  # noqa: B027
        """Advance integrators and estimates. `saturated` means that the torque was cut."""

    def aim(self, pose: Array) -> None:
        """Take a 4 × 4 target pose for the tool, in the root link's frame."""
        raise InputError(f"The law {self.tuning.settings.law} takes no target pose.")

    def estimates(self) -> dict[str, float]:
        """What the law has learnt, by name."""
        return {}

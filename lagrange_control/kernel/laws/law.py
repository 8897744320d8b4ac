"""What a control law is given, and what it must give back."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.errors import SettingError, unknown
from lagrange_control.kernel.monitor import Cycle, Monitor
from lagrange_control.kernel.signals import Scalar
from lagrange_control.kernel.tuning import Tuning
from lagrange_control.tracing.trace import Part


class Contact(Part):
    """The contact that is intended. Wrenches are at the tool's origin. All but `felt` is given."""

    expected: Array  # the largest force and moment that are no collision. Zero means no contact.
    is_pressing: Scalar  # the law is to exert `wrench`
    is_running: Scalar  # and may integrate its error
    wrench: Array
    in_tool_axes: Scalar
    speed: Scalar  # at which the tool approaches
    distance: Scalar  # that it may go without meeting anything
    is_measured: Scalar
    measured: Array  # by a sensor
    felt: Array  # the world's wrench on the tool: the sensor's, or else the observer's

    def __init__(self) -> None:
        self.expected, self.speed, self.distance = np.zeros(2), 0.0, 0.0
        self.wrench, self.measured, self.felt = np.zeros((3, 6))
        self.is_pressing = self.is_running = self.in_tool_axes = self.is_measured = np.False_

    @property
    def is_intended(self) -> Scalar:
        """Whether any contact is."""
        return self.expected.max() > 0


class JointSpring(NamedTuple):
    """The part of a law's torque that is stiffness × error + damping × error_rate, by joint."""

    error: Array
    error_rate: Array
    stiffness: Array
    damping: Array


class Law(Part, ABC):
    """Turns a cycle into the total joint torque, gravity included.

    Limits, monitors, fading and whatever the arm adds itself are handled by the kernel. A new
    instance is made, outside the control loop, whenever a setting changes.
    """

    follows_trajectories = True  # if not, the reference follows the arm
    is_stiff = True  # if so, a large tracking error is a fault
    needs_every_motor = True  # if so, an arm with passive joints is refused
    is_given_load = False  # if so, the kernel adds the weight of any load that the observer shows
    exerts_wrenches = False  # if so, `torque_in_contact` runs in place of `torque`
    defaults: ClassVar[Mapping[str, float]] = {}  # the numbers that `law_parameters` may set
    gain_settings: ClassVar[tuple[str, ...]] = ("law_parameters",)  # beside natural_frequency
    monitors: tuple[Monitor, ...] = ()  # its own

    def __init__(self, tuning: Tuning) -> None:
        self.tuning = tuning
        given = tuning.settings.law_parameters if self.defaults else ()
        self.parameters = _parameters(self.defaults, given)

    @abstractmethod
    def torque(self, cycle: Cycle) -> Array:
        """The torque to apply, as a new array."""

    def torque_in_contact(self, cycle: Cycle, contact: Contact) -> Array:
        """The same, with the wrench that is to be exerted."""
        return self.torque(cycle)

    def spring(self, cycle: Cycle) -> JointSpring:
        """The part of the last torque that motors with a loop of their own may supply."""
        inertia = self.tuning.lightest_inertia * self.is_stiff
        gains = inertia * self.tuning.kp, inertia * self.tuning.kd
        return JointSpring(cycle.e, cycle.e_dot, *gains)

    def prepare(self, q: Array) -> None:
        """Do any work that cannot be traced, before the law takes the arm over at q."""

    def reset(self, cycle: Cycle) -> None:
        """Clear any state: the law takes over the arm in this cycle."""

    def inherit(self, previous: Any) -> None:
        """Carry on from an instance of the same class that had other settings."""

    def learn(self, cycle: Cycle, saturated: Scalar) -> None:
        """Advance integrators and estimates. `saturated` means that the torque hit a limit."""

    def logged_cycle(self, cycle: Cycle) -> Cycle:
        """The cycle as logs and topics show it. A law with its own setpoint puts that in q_d."""
        return cycle

    def estimates(self) -> dict[str, float]:
        """What the law has learnt, by name."""
        return {}

    @property
    def has_chosen_gains(self) -> bool:
        """Whether the user has set gains, which are then not lowered when they ring."""
        settings = self.tuning.settings
        return any(getattr(settings, name) for name in ("natural_frequency", *self.gain_settings))


class Given(Law):
    """Stands in the kernel for a law that runs outside it, whose torque is an input."""

    given: Array
    given_spring: Array

    def __init__(self, law: Law) -> None:
        self.tuning, self.given = law.tuning, np.zeros(len(law.tuning.names))
        self.given_spring = np.zeros((4, len(self.given)))
        self.follows_trajectories, self.is_stiff = law.follows_trajectories, law.is_stiff

    def torque(self, cycle: Cycle) -> Array:
        return self.given

    def spring(self, cycle: Cycle) -> JointSpring:
        return JointSpring(*self.given_spring)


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

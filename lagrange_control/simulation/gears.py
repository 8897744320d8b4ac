"""Flexible gears: each motor drives its link through a spring."""

import math

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.dynamics.model import Model
from lagrange_control.dynamics.sampling import sample_positions
from lagrange_control.errors import SettingError
from lagrange_control.settings.plant import PlantSettings
from lagrange_control.tracing.trace import Part

_OUTPUT_SIDE = 0.1  # of the rotor's inertia, which turns with the link
_WEIGHTLESS = 1e-9  # N·m


class Gears(Part):
    """J θ̈ + friction = τ − s and M q̈ + C q̇ + g = s, with s = K (θ − q) + D (θ̇ − q̇).

    K makes each joint ring at `gear_frequency` while the others are locked, at its mean inertia.
    With a gear error e, the gear's output is at θ + e sin Nθ. Within the backlash, s is zero.
    """

    theta: Array
    speed: Array

    def __init__(self, model: Model, settings: PlantSettings) -> None:
        robot, names = model.robot, model.joint_names
        rotors, share = robot.values("armature"), 1 - settings.arm_adds_friction
        frequency = settings.gear_frequency.resolve(names)
        if (lacking := (rotors <= 0) | (frequency <= 0)).any():
            raise SettingError(
                f"Flexible gears need a rotor and a gear_frequency on every joint, and "
                f"{names[int(lacking.argmax())]} lacks one. Set hidden_armature, or geared."
            )
        self.rotors, self._stiction = (1 - _OUTPUT_SIDE) * rotors, float(settings.stiction_ratio)
        self._friction, self._viscous = (share * robot.values(x) for x in ("friction", "damping"))
        self._load_friction, zero = share * robot.values("load_friction"), np.zeros(len(names))
        self._play = settings.backlash.resolve(names) / 2
        self._error = settings.gear_error.resolve(names)
        self._cycles = settings.ripple_cycles.resolve(names)
        if (self._error * self._cycles > 0.5).any():
            raise SettingError(
                "gear_error × ripple_cycles is the share by which the gear's ratio varies, and "
                "must be at most 0.5. A usual gear_error is 0.0001 rad."
            )
        self.links = model.with_robot(
            robot.with_values(
                armature=_OUTPUT_SIDE * rotors, friction=zero, damping=zero, load_friction=zero
            )
        )
        inertias = self.links.mass_matrix(sample_positions(robot, 16))
        load, omega = inertias.diagonal(axis1=1, axis2=2).mean(axis=0), 2 * np.pi * frequency
        reduced = 1 / (1 / load + 1 / self.rotors)
        self._stiffness = reduced * omega**2
        self._damping = 2 * settings.gear_damping_ratio * reduced * omega
        mobilities = np.linalg.inv(inertias) + np.diag(1 / self.rotors)
        fastest = math.sqrt(abs(np.linalg.eigvals(mobilities * self._stiffness)).max())
        self.pace = fastest * (1 + 4 * settings.gear_damping_ratio)  # rad/s, of the fastest mode
        self.theta, self.speed = np.zeros((2, len(names)))

    def at_rest(self, position: Array, is_link: bool) -> tuple[Array, Array]:
        """θ and q at which the gears carry the links, given one of them."""
        theta = q = position
        for _ in range(20):
            weight = self.links.unchecked.gravity(q)
            twist = weight / self._stiffness + self._play * np.clip(weight / _WEIGHTLESS, -1, 1)
            lead = twist - self._error * np.sin(self._cycles * theta)
            theta, q = (q + lead, q) if is_link else (theta, theta - lead)
        return theta, q

    def torques(self, q: Array, v: Array, h: float) -> tuple[Array, Array]:
        """On the links, and from the motors. Taken at the step's middle, they keep the energy."""
        theta = self.theta + h / 2 * self.speed
        phase = self._cycles * theta
        ratio = 1 + self._error * self._cycles * np.cos(phase)
        twist = theta + self._error * np.sin(phase) - (q + h / 2 * v)
        twist = twist - np.clip(twist, -self._play, self._play)
        spring = self._stiffness * twist + self._damping * (ratio * self.speed - v)
        spring = np.where((self._play > 0) & (spring * twist <= 0), 0.0, spring)  # teeth only push
        return spring, ratio * spring

    def turn(self, torque: Array, load: Array, h: float) -> None:
        """Step the motors, under their own torque and the gears' load."""
        momentum = self.rotors * self.speed + h * (torque - load)
        friction = h * (self._friction + self._load_friction * abs(load))
        breakaway = friction * np.where(self.speed == 0, self._stiction, 1.0)
        momentum = np.where(abs(momentum) > breakaway, momentum - np.sign(momentum) * friction, 0.0)
        after = momentum / (self.rotors + h * self._viscous)
        self.theta, self.speed = self.theta + h / 2 * (self.speed + after), after

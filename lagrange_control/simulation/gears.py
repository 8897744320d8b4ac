"""Flexible gears: each motor drives its link through a spring."""

import math

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.dynamics.model import Model
from lagrange_control.dynamics.sampling import sample_positions
from lagrange_control.errors import SettingError
from lagrange_control.settings.plant import PlantSettings
from lagrange_control.simulation.integrator import Integrator

_OUTPUT_SIDE = 0.1  # of the rotor's inertia, which turns with the link
_PHASE_PER_STEP = 0.8  # rad of the fastest mode: the step is stable up to 2


class Gears:
    """J θ̈ + friction = τ − s and M q̈ + C q̇ + g = s, with s = K (θ − q) + D (θ̇ − q̇).

    K makes each joint ring at `gear_frequency` while the others are locked, at its mean inertia.
    This class holds the links' q. The plant's own state is the motors' θ.
    """

    def __init__(self, model: Model, settings: PlantSettings) -> None:
        robot, names = model.robot, model.joint_names
        rotors, share = robot.values("armature"), 1 - settings.arm_adds_friction
        frequency = settings.gear_frequency.resolve(names)
        if (lacking := (rotors <= 0) | (frequency <= 0)).any():
            raise SettingError(
                f"Flexible gears need a rotor and a gear_frequency on every joint, and "
                f"{names[int(lacking.argmax())]} lacks one. Set hidden_armature, or geared."
            )
        self._rotors, self._stiction = (1 - _OUTPUT_SIDE) * rotors, settings.stiction_ratio
        self._friction, self._viscous = (share * robot.values(x) for x in ("friction", "damping"))
        self._load_friction = share * robot.values("load_friction")
        self._is_loaded, zero = bool(self._load_friction.any()), np.zeros(len(names))
        links = model.with_robot(
            robot.with_values(
                armature=_OUTPUT_SIDE * rotors, friction=zero, damping=zero, load_friction=zero
            )
        )
        self.links = links
        self._gravity, self._links = links.unchecked.gravity, Integrator(links, share)
        inertias = links.mass_matrix(sample_positions(robot, 16))
        load, omega = inertias.diagonal(axis1=1, axis2=2).mean(axis=0), 2 * np.pi * frequency
        reduced = 1 / (1 / load + 1 / self._rotors)
        self._stiffness = reduced * omega**2
        self._damping = 2 * settings.gear_damping_ratio * reduced * omega
        mobilities = np.linalg.inv(inertias) + np.diag(1 / self._rotors)
        fastest = math.sqrt(abs(np.linalg.eigvals(mobilities * self._stiffness)).max())
        self._longest_step = _PHASE_PER_STEP / fastest / (1 + 4 * settings.gear_damping_ratio)
        self.q, self.v = zero, zero

    def place(self, theta: Array, speed: Array) -> None:
        """Put the links at their static deflection, for motors in this state."""
        self.q, self.v = theta, speed
        for _ in range(20):
            self.q = theta - self._gravity(self.q) / self._stiffness

    def step(
        self, theta: Array, speed: Array, torque: Array, external: Array | float, duration: float
    ) -> tuple[Array, Array]:
        """The motors' state after their `torque`, and `external` on the links, have acted."""
        steps = math.ceil(duration / self._longest_step)
        h = duration / steps
        for _ in range(steps):
            slip = speed - self.v
            # The spring at the middle of the step, which keeps its energy.
            spring = self._stiffness * (theta - self.q + h / 2 * slip) + self._damping * slip
            self.q, self.v = self._links.step(self.q, self.v, spring + external, h)
            momentum = self._rotors * speed + h * (torque - spring)
            friction = self._friction
            if self._is_loaded:
                friction = friction + self._load_friction * abs(spring)
            breakaway = h * friction * np.where(speed == 0, self._stiction, 1.0)
            momentum = np.where(abs(momentum) > breakaway, momentum, 0.0)
            after = (momentum - np.sign(momentum) * h * friction) / (
                self._rotors + h * self._viscous
            )
            theta, speed = theta + h / 2 * (speed + after), after
        return theta, speed

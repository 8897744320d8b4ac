"""The motors, and what they make of a command."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lagrange_control.arrays import Array, all_finite, any_true, as_numbers, as_vector
from lagrange_control.control.arm import arms_own_robot, scale_of, with_arm_payload
from lagrange_control.control.command import MotorCommand
from lagrange_control.dynamics.model import Model
from lagrange_control.dynamics.sampling import sample_positions
from lagrange_control.errors import InputError
from lagrange_control.settings.plant import PlantSettings
from lagrange_control.simulation.sensor import Resolution
from lagrange_control.tracing.dynamics import Dynamics
from lagrange_control.tracing.trace import Part
from lagrange_control.trajectory.envelope import Envelope

# A position servo whose gains are not given is a stiff industrial one.
_SERVO_BAND = 0.0125  # rad of error at which it gives its effort limit
_SERVO_FREQUENCY = 60.0  # rad/s, at least
_SERVO_DAMPING_RATIO = 0.7
_SERVO_INTEGRAL = 5.0  # 1/s


class Motors(Part):
    """τ = kp (q_d − θ) + kd (v_d − θ̇) + effort + the arm's own gravity, within the effort limits.

    A plain torque is the command with no spring.
    """

    command: Array  # the rows of a MotorCommand
    wound: Array  # the torque of a servo's integrator

    def __init__(self, model: Model, true: Model, settings: PlantSettings) -> None:
        robot, names = true.robot, model.joint_names
        self.own = None
        if (own := arms_own_robot(model.robot, settings)) is not None:
            self.own = Dynamics(model.with_robot(with_arm_payload(own, model.robot, settings)))
        self.resolution = Resolution(names, settings)
        self.limit = np.where(robot.actuated, robot.values("effort"), 0.0)
        self._scale = scale_of(settings.command_scale, names)
        self.gain = settings.torque_gain.resolve(names)
        self._cogging = settings.cogging.resolve(names)
        has_ripple = (self._cogging > 0) | (settings.gear_error.resolve(names) > 0)
        self._cycles = settings.ripple_cycles.resolve(names) * has_ripple
        inertias = true.mass_matrix(sample_positions(robot, 16))
        self.mobility = np.linalg.inv(inertias).diagonal(axis1=1, axis2=2).max(axis=0)
        self.command, self.wound = np.zeros((5, len(names))), np.zeros(len(names))

        given = settings.motor_stiffness, settings.motor_damping
        self._fixed = np.array([gain.resolve(names, np.nan) for gain in given])
        self._integral = np.zeros(len(names))
        if settings.command_interface == "position":
            self._complete_servo(true, inertias.diagonal(axis1=1, axis2=2).mean(axis=0))

    def _complete_servo(self, model: Model, inertia: Array) -> None:
        stiffness, damping = self._fixed
        strength = np.where(np.isfinite(self.limit), self.limit, 0.0) / Envelope(model).radian
        usual = np.maximum(strength / _SERVO_BAND, inertia * _SERVO_FREQUENCY**2)
        self._integral = _SERVO_INTEGRAL * np.isnan(stiffness)
        stiffness = np.where(np.isnan(stiffness), usual, stiffness)
        usual = 2 * _SERVO_DAMPING_RATIO * np.sqrt(stiffness * inertia)
        self._fixed = np.array([stiffness, np.where(np.isnan(damping), usual, damping)])

    def rows_of(self, command: ArrayLike | MotorCommand, takes_positions: bool) -> Array:
        """A user's command, checked, with the gains that the driver fixes."""
        rows = np.zeros(self.command.shape)
        if not isinstance(command, MotorCommand):
            rows[0 if takes_positions else 4] = self._checked(command, "The command")
            if not takes_positions:
                return rows
        else:
            for k, field in enumerate(command[: 1 if takes_positions else 5]):
                name = f"The command's {command._fields[k]}"
                values = as_numbers(field, name)
                is_sound = values.shape in ((), self.limit.shape) and all_finite(values)
                rows[k] = values if is_sound else as_vector(values, len(self.limit), name)
            if any_true(rows[2:4] < 0):
                raise InputError("The command's stiffness and damping must not be negative.")
        np.copyto(rows[2:4], self._fixed, where=self._fixed >= 0)
        return rows

    def _checked(self, values: Any, name: str) -> Array:
        is_plain = type(values) is np.ndarray and values.dtype == float
        if is_plain and values.shape == self.limit.shape and all_finite(values):
            return values  # type: ignore[no-any-return]
        return as_vector(values, len(self.limit), name)

    def hold(self, theta: Array, weight: Array) -> None:
        """Wind a servo's integrator up, as it is after holding this weight."""
        missing = weight if self.own is None else weight - self.own.gravity(theta)
        self.wound[...] = np.where(self._integral > 0, missing, 0.0)

    def torque(self, theta: Array, speed: Array) -> Any:
        """What the motors measure as their effort in this state. They give `gain` times that."""
        _, velocity, _, damping, effort = self.command
        torque = self.resolution.effort(effort) / self._scale + self._pull(theta) + self.wound
        torque = torque + damping * (self.resolution.velocity(velocity) - speed)
        if self.own is not None:
            torque = torque + self.own.gravity(theta)
        return np.clip(torque, -self.limit, self.limit)

    def cogging(self, theta: Array) -> Array:
        """The magnets' own torque, which no current shows."""
        return self._cogging * np.sin(self._cycles * theta)

    def wind(self, theta: Array, h: float) -> None:
        """Step a servo's integrator."""
        wound = self.wound + h * self._integral * self._pull(theta)
        self.wound = np.clip(wound, -self.limit, self.limit)

    def pace(self, speed: Array) -> Any:
        """A bound on the rates of the spring, the damper and the ripple, in rad/s."""
        mobility = self.mobility * (self.limit > 0)
        loop = np.sqrt(self.command[2] @ mobility) + self.command[3] @ mobility
        return np.maximum(loop, (self._cycles * abs(speed)).max())

    def _pull(self, theta: Array) -> Any:
        target = self.resolution.position(self.command[0])
        return self.command[2] * (target - self.resolution.counted(theta))

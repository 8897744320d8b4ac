"""Tuning: the model and the gains that a law works with."""

import math
from typing import Any

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.description.mechanism import Drives, friction_torque
from lagrange_control.errors import SettingError
from lagrange_control.kernel.signals import clamp as within
from lagrange_control.settings.control import ControlSettings
from lagrange_control.settings.profiles import SIMULATORS
from lagrange_control.settings.schema import PerJoint
from lagrange_control.tracing.dynamics import Dynamics
from lagrange_control.tracing.trace import Part
from lagrange_control.trajectory.envelope import Envelope

ROLL_OFF = 1 / 8  # of 1/ω: it costs 14° of phase margin
UNMEASURED_DELAY = 0.01  # s
# Kd × period at which a loop is about to diverge: without delay, and one cycle late.
_UNSTABLE_IN_SIMULATION, _UNSTABLE_WITH_A_DRIVER = 1.9, 0.65
_OMEGA_TIMES_LAG = 0.15  # a fourth of what a rigid arm bears
_SLIDING_SPEED = 1e-4  # at least, so that rounding in a reference at rest flips no friction
MOTOR_RANGES = 500.0, 5.0  # of kp and kd in Damiao's frames, which other makers share
MOTOR_RATES = 50.0, 250.0  # 1/s: kp / kd, and the kd / rotor that a motor's own loop bears
_LIGHTEST_ROTOR, _ROTOR_PER_EFFORT = 0.002, 4e-4  # kg·m², and for each N·m: of such motors


class Friction(Part):
    """The friction of `Drives`, which has the formula."""

    def __init__(self, drives: Drives) -> None:
        self._ratios = tuple(map(tuple, drives.ratios.tolist()))
        self._damping, self._coulomb = drives.damping, drives.friction
        self._sliding_speed = max(float(drives.sliding_speed), _SLIDING_SPEED)
        self._level, self.per_load = drives.coulomb_level(), drives.load_friction
        self.offset = drives.torque_offset

    def __call__(self, v: Array, load: Array | None = None) -> Array:
        """At velocity v. `load` is the torque that the links get: without it, they get none."""
        ratios = np.array(self._ratios)
        torque: Array = friction_torque(ratios, self._damping, self._coulomb, v, self.direction)
        if load is not None:
            torque = torque + self.per_load * abs(load) * self.direction(v)
        total: Array = torque + self.offset
        return total

    def direction(self, v: Array) -> Any:
        """sign(v), with a ramp through zero."""
        return within(v / self._sliding_speed, 1.0)

    def level(self, load: Array) -> Any:
        """The most that each joint's friction holds at rest."""
        return self._level + self.per_load * abs(load)


class Tuning(Part):
    """Gains in units of acceleration: kp = ω², kd = 2ζω and ki = integral_ratio × ω³.

    `extra_inertia` is what feedback adds to M's diagonal so that no joint is softer than
    `min_stiffness`. `dynamics` has the model's methods for one state, without input checks, and
    `friction(v, load)` is what the arm does not make up for itself. `roll_off` is the time constant
    of a low-pass on the velocity error. Gains that are unstable at `rate` are refused or, with
    `clamp`, lowered. `motor_gains` are the most kp and kd of motors that close a spring themselves.
    """

    def __init__(
        self,
        envelope: Envelope,
        settings: ControlSettings,
        rate: float,
        *,
        clamp: bool = False,
        is_stiff: bool = True,
        dynamics: Dynamics | None = None,
    ) -> None:
        self.envelope, self.settings, self.rate = envelope, settings, float(rate)
        self.state_timeout = settings.state_timeout + 1 / rate
        self.model = model = envelope.model
        self.names = names = envelope.names
        self.radian, self.torque_gain = envelope.radian, settings.torque_gain.resolve(names)
        self.tool = model.robot.link(settings.tool_link or model.robot.tip).name
        self.dynamics = dynamics or Dynamics(model, (self.tool,))
        self._turn = math.tau * envelope.turning
        self.takes_torque = takes_torque = settings.command_interface == "effort"
        takes_positions = settings.command_interface == "position"
        self.has_stiff_servo = takes_positions and not settings.motor_stiffness
        self.motor_gains = np.zeros((2, len(names))) if takes_torque else self._motor_gains()
        ours = 0.0 if self.has_stiff_servo else 1 - settings.arm_adds_friction
        self.drives = model.mechanism.drives.with_friction_share(ours)
        self.friction = Friction(self.drives)

        # A loop that is one cycle late is well damped at ω = 0.2 × rate, and unstable from about
        # 0.3. Faster loops keep more in hand, for delays that do not shrink with the period.
        slowest = min(rate, settings.rate or rate)
        default = min(0.2 * slowest, 20 + 0.03 * slowest, settings.max_default_frequency)
        self.is_hardware = settings.profile not in SIMULATORS or not takes_torque
        self.longest_delay = settings.loop_delay
        if self.longest_delay is None and self.is_hardware:
            self.longest_delay = UNMEASURED_DELAY
        if self.longest_delay:
            default = min(default, _OMEGA_TIMES_LAG / (self.longest_delay + 0.5 / rate))
        # A late damper drives a gear's resonance, unless it is rolled off well below that.
        rolls_off = self.is_hardware and is_stiff and not settings.natural_frequency
        self.roll_off = settings.roll_off.resolve(names, rolls_off * ROLL_OFF / default)

        tuned = settings.tuned_inertia.resolve(names, np.inf)
        lowering = np.minimum(tuned / envelope.heaviest_inertia, 1.0)
        omega = settings.natural_frequency.resolve(names, default) * lowering
        zeta = settings.damping_ratio.resolve(names)
        ratio = settings.integral_ratio.resolve(names, np.minimum(zeta, 1.0) / 5)
        self._require_stable(ratio >= 2 * zeta, "integral_ratio must stay below 2 × damping_ratio")
        is_real = settings.profile != "simulation"
        most_damping = rate * (_UNSTABLE_WITH_A_DRIVER if is_real else _UNSTABLE_IN_SIMULATION)
        fastest = most_damping / np.maximum(2 * zeta, 1 / (2 * zeta))
        self.is_clamped = (omega > fastest).any()
        if not clamp:
            self._require_stable(omega > fastest, "lower natural_frequency, or bring ζ nearer 1")
        stable = np.where(omega > fastest, np.minimum(default, 0.6 * fastest), omega)
        lowering, omega = lowering * stable / omega, stable

        # The floor falls with ω², or it would assume ever more inertia, and raise the damping.
        self._floor = settings.min_stiffness.resolve(names) * lowering**2
        self.omega, self.kp, self.kd, self.ki = omega, omega**2, 2 * zeta * omega, ratio * omega**3
        self.extra_inertia: Array = np.maximum(self._floor / self.kp - envelope.lightest_inertia, 0)
        self.lightest_inertia = envelope.lightest_inertia + self.extra_inertia
        self.heaviest_inertia = envelope.heaviest_inertia + self.extra_inertia
        self._holding_omega = np.minimum(omega, default)
        # A tuned floor stands for an inertia, which holding must not exceed either.
        self._holding_share = np.where(np.isinf(tuned), 1.0, self._holding_omega / omega) ** 2

    def _motor_gains(self) -> Array:
        settings, names, envelope = self.settings, self.names, self.envelope
        if settings.command_interface == "position":
            stiffness = damping = np.zeros(len(names))
        else:
            # An effort limit may be invented, so a light link is taken to have a light motor.
            guess = np.maximum(envelope.lightest_inertia, _LIGHTEST_ROTOR)
            guess = np.minimum(10 * guess, _ROTOR_PER_EFFORT * envelope.effort / self.radian)
            rotor = self.model.robot.values("armature")
            borne = MOTOR_RATES[1] * np.where(rotor > 0, rotor, guess)
            ranges = np.outer(MOTOR_RANGES, self.radian**-2)  # a finger's are in N/m
            damping = settings.max_motor_damping.resolve(names, np.minimum(borne, ranges[1]))
            firm = np.minimum(MOTOR_RATES[0] * damping, ranges[0])
            stiffness = settings.max_motor_stiffness.resolve(names, firm)
        fixed = settings.motor_stiffness, settings.motor_damping
        return np.array([fixed[0].resolve(names, stiffness), fixed[1].resolve(names, damping)])

    def turns(self, angles: Array) -> Any:
        """The nearest whole turns. Without them, the angles go the short way round."""
        return self._turn * np.rint(angles / math.tau)

    def for_holding(self) -> "Tuning":
        """Gains for standby and for the repulsion from the limits: at most the default."""
        gains = {"natural_frequency": PerJoint(values=tuple(self._holding_omega))}
        gains["min_stiffness"] = PerJoint(values=tuple(self._floor * self._holding_share))
        unset = dict.fromkeys(("damping_ratio", "integral_ratio", "tuned_inertia"))
        settings = self.settings.updated({**gains, **unset})
        holding = Tuning(self.envelope, settings, self.rate, clamp=True, dynamics=self.dynamics)
        if self.is_hardware:
            holding.roll_off = np.full(len(self.names), ROLL_OFF / self._holding_omega.max())
        return holding

    def inertia(self, q: Array) -> Any:
        """The inertia that feedback works with: M(q), and `extra_inertia`."""
        return self.dynamics.mass_matrix(q) + np.diag(self.extra_inertia)

    def _require_stable(self, unstable: np.ndarray, cure: str) -> None:
        if unstable.any():
            name = self.names[int(unstable.argmax())]
            raise SettingError(f"The gains of {name} are unstable at {self.rate:g} Hz: {cure}.")

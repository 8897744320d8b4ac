"""Tuning: the model and the gains that a law works with."""

from dataclasses import replace

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.errors import SettingError
from lagrange_control.settings.control import ControlSettings
from lagrange_control.settings.profiles import SIMULATORS
from lagrange_control.settings.schema import PerJoint
from lagrange_control.trajectory.envelope import Envelope

# Kd × period at which a loop is about to diverge: without delay, and one cycle late.
_UNSTABLE_IN_SIMULATION, _UNSTABLE_WITH_A_DRIVER = 1.9, 0.65
_OMEGA_TIMES_LAG = 0.15  # a fourth of what a rigid arm bears
_UNMEASURED_DELAY = 0.01  # s
_ROLL_OFF = 1 / 8  # of 1/ω: it costs 14° of phase margin
_SLIDING_SPEED = 1e-4  # at least, so that rounding in a reference at rest flips no friction


class Tuning:
    """Gains in units of acceleration: kp = ω², kd = 2ζω and ki = integral_ratio × ω³.

    `extra_inertia` is what feedback adds to M's diagonal so that no joint is softer than
    `min_stiffness`. `dynamics` has the model's methods for one state, without input checks.
    `drives` has the friction that is ours to make up for.
    Gains that are unstable at `rate` are refused or, with `clamp`, lowered. `softening` scales
    the default ω. `roll_off` is the time constant of a low-pass on the velocity error.
    """

    def __init__(
        self,
        envelope: Envelope,
        settings: ControlSettings,
        rate: float,
        *,
        clamp: bool = False,
        softening: float = 1.0,
        is_stiff: bool = True,
    ) -> None:
        self.softening, self.state_timeout = softening, settings.state_timeout + 1 / rate
        self.envelope, self.settings, self.rate = envelope, settings, rate
        self.model = envelope.model
        self.dynamics = self.model.unchecked
        self.names = names = envelope.names

        # A loop that is one cycle late is well damped at ω = 0.2 × rate, and unstable from about
        # 0.3. Faster loops keep more in hand, for delays that do not shrink with the period.
        slowest = min(rate, settings.rate or rate)
        default = min(0.2 * slowest, 20 + 0.03 * slowest, settings.max_default_frequency)
        self.is_hardware = settings.profile not in SIMULATORS
        self.longest_delay = settings.loop_delay
        if self.longest_delay is None and self.is_hardware:
            self.longest_delay = _UNMEASURED_DELAY
        if self.longest_delay:
            default = min(default, _OMEGA_TIMES_LAG / (self.longest_delay + 0.5 / rate))
        default *= softening
        # A late damper drives a gear's resonance, unless it is rolled off well below that.
        rolls_off = softening < 1 or (self.is_hardware and is_stiff)
        self.roll_off = _ROLL_OFF / default if rolls_off and not settings.natural_frequency else 0.0
        if settings.roll_off is not None:
            self.roll_off = settings.roll_off
        omega = settings.natural_frequency.resolve(names, default)
        tuned = settings.tuned_inertia.resolve(names, np.inf)
        lowering = np.minimum(tuned / envelope.heaviest_inertia, 1.0)
        omega = omega * lowering
        zeta = settings.damping_ratio.resolve(names)
        ratio = settings.integral_ratio.resolve(names, np.minimum(zeta, 1.0) / 5)
        self._require_stable(ratio >= 2 * zeta, "integral_ratio must stay below 2 × damping_ratio")
        is_real = settings.profile != "simulation"
        bound = _UNSTABLE_WITH_A_DRIVER if is_real else _UNSTABLE_IN_SIMULATION
        fastest = bound * rate / np.maximum(2 * zeta, 1 / (2 * zeta))
        self.is_clamped = bool((omega > fastest).any())
        if not clamp:
            self._require_stable(omega > fastest, "lower natural_frequency, or bring ζ nearer 1")
        self.omega = omega = np.where(omega > fastest, np.minimum(default, 0.6 * fastest), omega)
        self.kp, self.kd, self.ki = omega**2, 2 * zeta * omega, ratio * omega**3
        self._holding_omega = np.minimum(omega, default)

        # The floor falls with ω², or it would assume ever more inertia, and raise the damping.
        floor = settings.min_stiffness.resolve(names) * lowering**2
        # A tuned floor stands for an inertia, which holding must not exceed either.
        self._holding_floor = (
            floor * np.where(np.isinf(tuned), 1.0, self._holding_omega / omega) ** 2
        )
        self.extra_inertia: Array = np.maximum(floor / self.kp - envelope.lightest_inertia, 0.0)
        self.lightest_inertia = envelope.lightest_inertia + self.extra_inertia
        self.heaviest_inertia = envelope.heaviest_inertia + self.extra_inertia
        self.has_floor = bool(self.extra_inertia.any())

        drives = self.model.mechanism.drives.with_friction_share(1 - settings.arm_adds_friction)
        self.drives = replace(drives, sliding_speed=max(drives.sliding_speed, _SLIDING_SPEED))

    def for_holding(self) -> "Tuning":
        """Gains for standby and for the repulsion from the limits: at most the default."""
        gains = {"natural_frequency": PerJoint(values=tuple(self._holding_omega))}
        gains["min_stiffness"] = PerJoint(values=tuple(self._holding_floor))
        unset = dict.fromkeys(("damping_ratio", "integral_ratio", "tuned_inertia"))
        settings = self.settings.updated({**gains, **unset})
        holding = Tuning(self.envelope, settings, self.rate, clamp=True)
        if self.is_hardware or self.softening < 1:
            holding.roll_off = _ROLL_OFF / float(self._holding_omega.max())
        return holding

    def weight(self, q: Array) -> Array:
        """The torque that holds the arm still: gravity, and any offset."""
        return self.dynamics.gravity(q) + self.drives.torque_offset

    def friction(self, v: Array, load: Array | None = None) -> Array:
        """The friction at velocity v that the arm does not make up for itself.

        `load` is the torque that the links are to get. Without it, the arm counts as unloaded.
        """
        return self.drives.losses(v, load)

    def _require_stable(self, unstable: np.ndarray, cure: str) -> None:
        if unstable.any():
            name = self.names[int(unstable.argmax())]
            raise SettingError(f"The gains of {name} are unstable at {self.rate:g} Hz: {cure}.")

"""The conditions that stop the arm."""

import numpy as np

from lagrange_control.arrays import Array, any_true, within
from lagrange_control.control.laws import scales
from lagrange_control.control.laws.law import Cycle
from lagrange_control.control.oscillation import SLOWEST_RINGING, Oscillation
from lagrange_control.control.tuning import Tuning

_CYCLES_TO_TRIP = 3  # one or two bad samples are noise
_UNKNOWN_FRICTION = 0.1  # of the effort limit, from one direction to the other
_BLIND_SPEED = 0.2  # rad/s: what a joint may gain unseen, if its encoder is dead
_ACCELERATION_STEP = 0.05  # rad/s² in one cycle, from which a tuned joint's gear may ring


class Thresholds:
    """The guards' thresholds, and the messages for a guard that trips."""

    def __init__(self, tuning: Tuning) -> None:
        settings, envelope, names = tuning.settings, tuning.envelope, tuning.names
        self.tuning = tuning
        self.speed = settings.max_speed.resolve(names, 1.2 * envelope.velocity)
        error = min(0.1 / tuning.softening, 0.3) if tuning.is_hardware else 0.3
        self.error = settings.max_tracking_error.resolve(names, error * envelope.radian)
        self.saturation_time = settings.saturation_time or np.inf
        ringing = settings.max_oscillation.resolve(names, 0.01 * envelope.radian)
        self.oscillation = np.where(ringing > 0, ringing, np.inf)
        is_tuned = np.isfinite(settings.tuned_inertia.resolve(names, np.inf))
        self.acceleration_step = np.where(is_tuned, _ACCELERATION_STEP * envelope.radian, np.inf)
        friction = scales.coulomb_friction(tuning)
        self._is_measured = (tuning.model.robot.values("armature") > 0) & (friction > 0)
        unknown = _UNKNOWN_FRICTION * scales.strength(tuning)
        self.stiction = np.where(self._is_measured, friction / 2, unknown)
        self.blind_impulse = _BLIND_SPEED * envelope.radian * tuning.lightest_inertia

    def limit_cause(self, values: Array, bounds: Array, what: str, setting: str) -> str:
        """The cause of a stop for speed or tracking error."""
        joint = int(np.argmax(abs(values) / bounds))
        return (
            f"The {what} of {self.tuning.names[joint]} was {abs(values[joint]):.3g}, and {setting} "
            f"is {bounds[joint]:.3g}.{self.model_hint(joint)}"
        )

    def model_hint(self, joint: int) -> str:
        """The likeliest reason why a joint does not follow, if its model gives one."""
        if self._is_measured[joint]:
            return ""
        return " If it is geared, its model lacks rotor inertia or friction: run `lagrange tune`."

    def ringing_cause(self, found: Oscillation) -> str:
        """What oscillated, and the likely cure."""
        cure = "Lower natural_frequency, or set loop_delay: the loop is too late or the gears flex."
        if found.frequency < SLOWEST_RINGING:
            cure = "Give the joint its true armature, or lower integral_ratio."
        return (
            f"{self.tuning.names[found.joint]} oscillated at {found.frequency:.2g} Hz, with a "
            f"speed of ±{found.amplitude:.2g}. {cure}"
        )


class Guards:
    """Watches speed, tracking error, time at an effort limit, and joints that do not move."""

    def __init__(self) -> None:
        self._bad_cycles = 0
        self._saturated_for = 0.0
        self._stuck: tuple[Array, Array, Array] | None = None  # torque then, impulse since, v

    def fault(self, bounds: Thresholds, cycle: Cycle, tracking: bool, at_limit: bool) -> str | None:
        """Why the arm must stop, if it must."""
        self._saturated_for = self._saturated_for + cycle.dt if at_limit else 0.0
        if self._saturated_for > bounds.saturation_time:
            self._saturated_for = 0.0
            return (
                f"An effort limit was reached for {bounds.saturation_time:g} s (saturation_time)."
            )
        speed_is_fine = within(cycle.v, bounds.speed)
        if speed_is_fine and (not tracking or within(cycle.e, bounds.error)):
            self._bad_cycles = 0
            return None
        self._bad_cycles += 1
        if self._bad_cycles < _CYCLES_TO_TRIP:
            return None
        self._bad_cycles = 0
        if speed_is_fine:
            return bounds.limit_cause(cycle.e, bounds.error, "tracking error", "max_tracking_error")
        return bounds.limit_cause(cycle.v, bounds.speed, "speed", "max_speed")

    def stuck(
        self, bounds: Thresholds, cycle: Cycle, still: Array | None, torque: Array
    ) -> str | None:
        """A dead encoder looks like stiction, until the torque is more than friction can hold."""
        if still is None or not any_true((still > 2) & (cycle.v_d != 0)):
            self._stuck = None
            return None
        needed = bounds.tuning.dynamics.inverse_dynamics(cycle.q, cycle.v, cycle.a_d)
        torque = torque - needed - bounds.tuning.friction(cycle.v_d, needed)  # the feedback
        start, impulse, v = self._stuck or (torque, 0 * torque, cycle.v)
        stuck = (still > 0) & (cycle.v_d != 0) & (abs(cycle.v - v) < 1e-6)
        start = np.where(stuck, start, torque)
        impulse = stuck * (impulse + (abs(torque - start) - bounds.stiction).clip(0) * cycle.dt)
        self._stuck = start, impulse, cycle.v
        if within(impulse, bounds.blind_impulse):
            return None
        joint, self._stuck = int(np.argmax(impulse / bounds.blind_impulse)), None
        return (
            f"{bounds.tuning.names[joint]} does not move: it is blocked, or its state is frozen."
            + bounds.model_hint(joint)
        )

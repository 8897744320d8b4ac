"""Runs every guard after a command has been sent, and gives the mildest answer that is safe."""

import math
from collections import deque

import numpy as np

from lagrange_control.arrays import Array, within
from lagrange_control.control.barrier import LOOK_PERIOD
from lagrange_control.control.brake import Brake
from lagrange_control.control.config import Config
from lagrange_control.control.estimator import Estimator
from lagrange_control.control.guards import Guards
from lagrange_control.control.laws.law import Cycle, Law
from lagrange_control.control.modes import Event
from lagrange_control.control.oscillation import SLOWEST_RINGING, Oscillation, OscillationDetector
from lagrange_control.control.output import Output

_SOFTEST = 1 / 16  # of the default ω
_NOISE_SIGMAS = 4
_JITTER_SHARE = 0.2  # of the speed
_LEAST_FEEDBACK = 3.0  # 1/s of damping: a command that swings less does not drive the joint
_DYING_TIME = 0.5  # s
# A step in the reference's acceleration rings the gears of an arm that is known to be stable.
_GEAR_RINGING_TIME, _GEAR_RINGING = 1.0, 0.3  # s and rad/s, and then it must die away as fast
_OWN_GAINS = {
    "pid": ("pid_p", "pid_i", "pid_d"),
    "lqr": ("lqr_position_weight", "lqr_velocity_weight", "lqr_effort_weight"),
    "joint_impedance": ("joint_damping",),  # their stiffness is softened with the roll-off's lag
    "cartesian_impedance": ("cartesian_damping",),
}
_HISTORY = 256  # cycles


class Supervisor:
    """Holds the guards' timers and history, so that a change of settings does not reset them."""

    def __init__(self, config: Config) -> None:
        size = len(config.tuning.names)
        self.softening = 1.0  # what is left of the default ω, after ringing
        self.brake_softening = 1.0
        self.ringing_notice = self.backwards_notice = ""
        self.is_near_limit = True  # as of the last cycle: the repulsion starts from zero anyway
        self.is_observing = True  # someone reads the external torque, which is a third of the work
        self.saturated_cycles = 0
        self._guards, self._oscillation = Guards(), OscillationDetector(size)
        self._commands: deque[tuple[Array, Array]] = deque(maxlen=_HISTORY)
        self._last_ringing = -np.inf, 0.0  # its time and amplitude
        self._last_acceleration, self._stepped_at = np.zeros(size), -np.inf
        self._least: tuple[Config | None, int, Array] = None, 0, np.zeros(size)
        self._zero, self._next_look = np.zeros(size), -np.inf

    def review(
        self,
        config: Config,
        cycle: Cycle,
        law: Law | None,
        brake: Brake | None,
        estimator: Estimator,
        output: Output,
        obeyed: bool,
    ) -> tuple[Event, str] | None:
        """The event that this cycle calls for, and its cause."""
        torque, bounds = output.total, config.thresholds
        assert torque is not None
        self.saturated_cycles += output.saturated
        if cycle.t >= self._next_look:
            self._next_look = cycle.t + LOOK_PERIOD
            self.is_near_limit = config.barrier.is_near(cycle)
        collision, reaction = None, config.settings.collision_reaction
        if self.is_observing or reaction != "none":
            collision = config.observer.update(cycle, torque)
        if not obeyed:
            return None
        fault = self._ringing(config, cycle, law, brake, estimator, torque)
        self.backwards_notice = "" if brake is None else _backwards(config, brake)
        if law is None:
            return None
        fault = fault or self._guards.fault(bounds, cycle, law.is_stiff, output.at_effort_limit)
        # Only a simulated wall is so rigid that a soft law presses on it and no count changes.
        if (
            fault is None
            and law.follows_trajectories
            and (law.is_stiff or config.tuning.is_hardware)
        ):
            fault = self._guards.stuck(bounds, cycle, estimator.still, torque)
        if fault is not None:
            return Event.FAULT, fault
        if collision is not None and law is config.law:
            return Event.FAULT if reaction == "stop" else Event.COMPLY, collision
        return None

    def _ringing(
        self,
        config: Config,
        cycle: Cycle,
        law: Law | None,
        brake: Brake | None,
        estimator: Estimator,
        torque: Array,
    ) -> str | None:
        """The brake and default gains are softened. Gains that a user chose stop the arm."""
        noise = estimator.noise
        if self._least[0] is not config or self._least[1] != noise.updates:
            least = config.thresholds.oscillation + _NOISE_SIGMAS * noise.velocity
            self._least = config, noise.updates, least
        self._commands.append((cycle.q, torque))
        is_following = law is not None and law.follows_trajectories
        error, v_d = (cycle.e_dot, cycle.v_d) if is_following else (cycle.v, self._zero)
        if not within(cycle.a_d - self._last_acceleration, config.thresholds.acceleration_step):
            self._stepped_at = cycle.t
        self._last_acceleration = cycle.a_d
        least, estimated = self._least[2], estimator.velocities.estimated
        if estimated is not False:  # an estimate has the encoder's counts and the stamps' jitter
            count = noise.resolution * config.tuning.rate
            least = least + estimated * (count + _JITTER_SHARE * abs(cycle.v))
        found = self._oscillation.update(cycle.t, error, v_d, least)
        if found is None:
            return None
        is_slow = found.frequency < SLOWEST_RINGING
        # A person or a task can push slowly and regularly, but seldom harder every time.
        is_pushed = is_slow and law is not None and not (law.is_stiff and found.swells)
        if is_pushed or not self._is_driven(config, found):
            return None
        self._oscillation.clear()
        overdue = max((cycle.t - self._stepped_at) / _GEAR_RINGING_TIME - 1, 0.0)
        excused = _GEAR_RINGING * config.tuning.envelope.radian[found.joint] * math.exp(-overdue)
        if is_following and not is_slow and found.amplitude < excused:
            return None
        then, amplitude = self._last_ringing
        if cycle.t - then < _DYING_TIME and found.amplitude < 1.2 * amplitude:
            return None  # gears ring on for a while by themselves
        self._last_ringing = cycle.t, found.amplitude
        cause = config.thresholds.ringing_cause(found)
        cut = min(2 * found.growth**1.5, 10.0)
        if law is None:
            assert brake is not None
            brake.soften(cycle.t, cut, config.brake)
            return None
        if is_slow:
            return cause
        self.brake_softening = max(self.brake_softening / cut, _SOFTEST)
        if not config.tuning.model.robot.values("armature").any():  # softer, it could not track
            return cause + config.thresholds.model_hint(found.joint)
        if _has_chosen_gains(config) or self.softening <= _SOFTEST:
            return cause
        # The roll-off comes down with ω, so the gain at the resonance falls as its square.
        self.softening = max(self.softening / cut**0.7, _SOFTEST)
        self.ringing_notice = f"The default ω was lowered to {self.softening:.0%}, since {cause}"
        return None

    def _is_driven(self, config: Config, found: Oscillation) -> bool:
        """Whether the feedback swings too, as it does not when a hand shakes a floating arm."""
        tuning, joint = config.tuning, found.joint
        half = min(max(round(tuning.rate / found.frequency / 2), 1), (len(self._commands) - 1) // 2)
        recent = list(self._commands)[-4 * half :]
        # A second difference over half periods leaves out what the motion itself takes.
        torques = np.array([torque[joint] for _, torque in recent])
        swings = torques[2 * half :] - 2 * torques[half:-half] + torques[: -2 * half]
        first = int(np.argmax(abs(swings)))
        weights = [tuning.dynamics.gravity(recent[first + k * half][0])[joint] for k in range(3)]
        swing = abs(swings[first] - np.dot(weights, [1, -2, 1])) / 4
        # The damper acts on the rotor alone, which may be far lighter than the link.
        inertia = tuning.envelope.lightest_inertia[joint]
        inertia = min(inertia, tuning.model.robot.values("armature")[joint] or inertia / 10)
        return bool(swing > _LEAST_FEEDBACK * inertia * found.amplitude)


def _has_chosen_gains(config: Config) -> bool:
    """Whether a lower default ω may leave the gains that ring as they are."""
    names = "natural_frequency", *_OWN_GAINS.get(config.settings.law, ("law_parameters",))
    return any(getattr(config.settings, name) for name in names)


def _backwards(config: Config, brake: Brake) -> str:
    if not (joints := brake.backwards.joints).any():
        return ""
    names = ", ".join(np.array(config.tuning.names)[joints])
    return f"Braking speeds {names} up, so it is let go. Check the sign of its command_scale."

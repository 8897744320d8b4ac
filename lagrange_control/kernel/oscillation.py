"""The monitor that tells an unstable loop from ripple, noise and a shaking hand."""

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.kernel.brake import Brake
from lagrange_control.kernel.limits import SOFTEST, Output, Softening
from lagrange_control.kernel.modes import Cause, Event
from lagrange_control.kernel.monitor import Monitor, Reading, Situation
from lagrange_control.kernel.scales import MEMORY_TIME
from lagrange_control.kernel.signals import TINY, Mask, Scalar, low_pass
from lagrange_control.kernel.tuning import Tuning
from lagrange_control.tracing.trace import branch

_SLOWEST_RINGING = 5.0  # Hz: a hand can shake an arm more slowly, and delay or gears ring faster
_LEAST_RINGING, _HARD_RINGING = 0.03, 0.3  # rad/s
_COGGING_TIME, _MOST_COGGING = 0.005, 0.2  # s, for which it acts one way, and rad/s
_RIPPLE = 0.1  # of the speed: what gear error and cogging add, where they meet a resonance
_LEAST_FEEDBACK = 3.0  # 1/s of damping: a command that swings less does not drive the joint


class Oscillation(Monitor):
    """Swings of the velocity error that the feedback keeps up.

    A swing runs from one extreme to the next. Each regular one adds its growth to the evidence,
    and a little more unless the swings are dying away, as those of a struck gear do.
    """

    cause = Cause.OSCILLATION
    direction: Array
    extreme: Array  # rows: the error, its time, and the reference's velocity
    turned: Array  # the same, of the extreme before
    torques: Array  # the least and the most feedback since
    size: Array  # of the last swing
    duration: Array
    growth: Array
    peak: Array  # of the sizes in this run of swings
    mean: Array
    evidence: Array
    excused: Scalar  # the size up to which gears ring on by themselves, after the last trip
    calm: Scalar  # the share of its damping with which the brake starts, after ringing

    def __init__(
        self, tuning: Tuning, softening: Softening, brake: Brake, output: Output, is_chosen: bool
    ) -> None:
        super().__init__(len(tuning.names))
        self._tuning, self._softening, self._brake, self._output = tuning, softening, brake, output
        size, radian, settings = len(tuning.names), tuning.radian, tuning.settings
        armature, lightest = tuning.model.robot.values("armature"), tuning.envelope.lightest_inertia
        # The damper acts on the rotor alone, which may be far lighter than the link.
        self._rotor = np.minimum(lightest, np.where(armature > 0, armature, lightest / 10))
        # Cogging is a part of the friction, and shakes a light rotor within its backlash.
        friction = tuning.model.mechanism.drives.coulomb_level() * (armature > 0)
        shaken = np.minimum(_COGGING_TIME * friction / self._rotor, _MOST_COGGING * radian)
        # An arm that makes up for its own friction chatters at rest.
        self._shaken = np.maximum(shaken, _MOST_COGGING / 2 * settings.arm_adds_friction * radian)
        self._usual = _LEAST_RINGING * radian + self._shaken
        # Without rotors in its model, a softer arm could not track.
        self._may_soften = np.bool_(armature.any() and not is_chosen)
        # Default gains are only lowered, so they are watched more keenly.
        self._is_keen = self._may_soften & tuning.takes_torque
        default = self._usual - self._is_keen * _LEAST_RINGING / 2 * radian
        least = settings.max_oscillation.resolve(tuning.names, default)
        self._least = np.where(least > 0, least, np.inf)
        self.direction, self.calm = np.ones(size), 1.0
        self.extreme, self.turned = np.zeros((2, 3, size))
        self.torques = np.zeros((2, size))

    def check(self, now: Situation) -> Reading:
        cycle, radian = now.cycle, self._tuning.radian
        error = np.where(now.is_following, cycle.e_dot, -cycle.v)
        here = np.stack([error, cycle.t + 0 * error, cycle.v_d * now.is_following])
        ripple = _RIPPLE * (abs(now.pace) / radian).max() * radian
        floor = np.where(now.is_braking, self._usual, self._least) + now.velocity_noise + ripple
        is_keen = self._is_keen & ~now.is_braking  # then growth counts from below the ripple
        least = np.maximum(floor - is_keen * (self._shaken + 0.8 * ripple), floor / 10)
        feedback = self._output.total - now.gravity
        low, high = np.minimum(self.torques[0], feedback), np.maximum(self.torques[1], feedback)
        retreat = (self.extreme[0] - error) * self.direction
        turns = retreat > least
        branch(turns.any(), lambda: self._judge(turns, floor, high - low, now))
        self.torques = np.where(turns, feedback, np.stack([low, high]))
        self.extreme = np.where(turns | (retreat < 0), here, self.extreme)
        self.direction = np.where(turns, -self.direction, self.direction)
        is_over = cycle.t - self.turned[1] >= 6 * self.duration
        sticks = now.is_silent & (here[2] != 0)  # and slips, on its way
        self.evidence = self.evidence * ~(is_over | sticks)
        self.excused = low_pass(self.excused, 0.0, cycle.dt, MEMORY_TIME)
        # A swing that is yet to turn may already have outgrown the last.
        has_outgrown = abs(self.extreme[0] - self.turned[0]) > 1.5 * self.size
        has_outgrown = has_outgrown & (self.growth > 1.5) & (self.evidence > 0.75)
        self.evidence = np.where(has_outgrown, 1.0, self.evidence)
        return Reading(self.evidence, 0.5 / (self.duration + TINY), self.size / 2)

    def _judge(self, turns: Mask, floor: Array, torque: Array, now: Situation) -> None:
        size, duration, asked = abs(self.extreme - self.turned)
        radian = self._tuning.radian
        # Sampling makes the durations differ.
        is_regular = (duration < 3.01 * self.duration) & (self.duration < 3.01 * duration)
        is_driven = (size > 1.5 * asked) & (torque > _LEAST_FEEDBACK * self._rotor * size)
        is_driven = is_driven & ~(now.is_tracking & self._tuning.has_stiff_servo)  # not by us
        goes_on = is_regular & is_driven & (duration < 1.25) & (size > self.excused * radian)
        growth = np.clip(np.log((size + TINY) / (self.peak + TINY)), 0.0, 0.35)
        lasts = (size + self.size > 1.94 * self.mean) & (size > 2 * floor)
        weight = np.clip(size / (2 * _HARD_RINGING * radian), 0.2, 1.0) / 7
        evidence = self.evidence + growth + np.where(lasts, weight, -weight)
        # A person or a task can push slowly and regularly, but seldom harder every time.
        is_pushed = (duration > 0.5 / _SLOWEST_RINGING) & ~now.is_braking
        evidence = np.where(is_pushed, (0.95 * self.evidence + growth) * now.is_tracking, evidence)
        self.evidence = np.where(turns, np.maximum(evidence, 0.0) * goes_on, self.evidence)
        self.growth = np.where(turns, size / (self.size + TINY), self.growth)
        self.peak = np.where(turns, np.maximum(size, self.peak * goes_on), self.peak)
        self.mean = np.where(turns, size + 0.8 * goes_on * (self.mean - size), self.mean)
        self.size = np.where(turns, size, self.size)
        self.duration = np.where(turns, duration, self.duration)
        self.turned = np.where(turns, self.extreme, self.turned)

    def trip(self, now: Situation) -> Scalar:
        """The brake and the default gains are softened. Gains that a user chose stop the arm."""
        softening, is_fast = self._softening, self.figures[1] > _SLOWEST_RINGING
        rings = self.evidence >= 1
        self.excused = 1.2 * (rings * self.size / self._tuning.radian).max() * is_fast
        growth = np.maximum((rings * self.growth).max(), 1.0)
        cut, self.evidence = np.minimum(2 * growth**1.5, 10.0), 0 * self.evidence
        branch(now.is_braking, lambda: self._brake.soften(cut))
        self.calm = np.maximum(self.calm / np.where(is_fast, cut, 1.0), SOFTEST)
        softens = is_fast & ~now.is_braking & self._may_soften & (softening.after_ringing > SOFTEST)
        # The roll-off comes down with ω, so the gain at the resonance falls as its square.
        softer = np.maximum(softening.after_ringing / cut**0.85, SOFTEST)
        softening.after_ringing = np.where(softens, softer, softening.after_ringing)
        return np.where(softens | now.is_braking, Event.NONE, Event.FAULT)

"""The probe: a law that rocks one joint at a time, and holds the others softly."""

from typing import NamedTuple

import numpy as np

from lagrange_control.arrays import Array, within
from lagrange_control.autotune.probe_range import OVERSHOOT, ProbeRange
from lagrange_control.autotune.relay import Relay, rough_fit
from lagrange_control.autotune.slide import Slide, tones
from lagrange_control.control.loop import Loop
from lagrange_control.dynamics.model import Model
from lagrange_control.kernel import scales
from lagrange_control.kernel.laws.law import Law
from lagrange_control.kernel.modes import Event
from lagrange_control.kernel.monitor import Cycle
from lagrange_control.kernel.signals import beyond

_PAUSE = 0.4  # s before each joint
_FIRST_PUSH = 0.1  # rad/s², on the links alone
_STRONGEST_PUSH, _STRONGEST_TONES = 0.4, 0.04  # of the effort limit; the latter is an RMS
_WEAKEST_TONES = 0.15  # of the Coulomb friction, which bounds what ripple there can be
_RIPPLE_TIME = 0.04  # s: a change of speed that is quicker than this is ripple
_LEAST_DAMPING, _MOST_DAMPING = 5.0, 14.0  # 1/s of damping
_ROLL_OFF = 0.18  # of 1/damping, for two low-pass stages that keep gain off any resonance
_INTEGRAL = 0.02  # Ki over the damping cubed
_DRIFT_DISTANCE, _DRIFT_SPEED = 0.008, 0.004  # rad and rad/s
_DEAD_BAND = 0.02  # rad: a stuck joint's integrator would wind up, and push its neighbours away
_BREAKAWAY = 0.5  # rad behind its slide, by which a stuck joint's push has doubled
_TURNING_TIME, _GROWTH = 0.7, 3.0  # s, and 1/s

_Row = tuple[float, Array, Array, Array]  # t, q, v and torque


class JointRecord(NamedTuple):
    """One joint's probe. `torque` is what the limits let through, with what the arm adds."""

    t: Array
    q: Array
    v: Array
    torque: Array
    start: float  # of the slide
    gains: tuple[float, ...] = (0.0, 0.0)  # kp and kd, if the motor itself closes a spring


class SoftHold:
    """A soft spring and damper on joints whose rotors, gears and delay are unknown.

    The acceleration k (ė + k e / 4) is critically damped if `armature` is right.
    A joint with no more than that inertia turns back within 0.7 s of a push. If one drifts for
    longer, it must be heavier, so its `armature` is raised.
    """

    def __init__(self, q: Array, armature: Array, inertias: Array, unit: Array) -> None:
        """`inertias` are each joint's lightest inertia, and its heaviest possible rotor."""
        self.target, self.armature, self._unit = q.copy(), armature.copy(), unit
        self._lightest, self._heaviest = inertias
        self.damping = np.full(len(q), _LEAST_DAMPING)
        self.is_known = np.zeros(len(q), dtype=bool)
        self._first_stage, self.speed_error, self._drifted_for = np.zeros((3, len(q)))

    def acceleration(self, q: Array, speed_error: Array, dt: float) -> Array:
        """The feedback towards `target`."""
        step, error = dt / (_ROLL_OFF / self.damping + dt), self.target - q
        self._first_stage += (speed_error - self._first_stage) * step
        self.speed_error += (self._first_stage - self.speed_error) * step
        drifts = np.sign(error) * self.speed_error > _DRIFT_SPEED * self._unit
        self._drifted_for = (self._drifted_for + dt) * (drifts & ~self.is_known)
        grows = (self._drifted_for > _TURNING_TIME) & (abs(error) > _DRIFT_DISTANCE * self._unit)
        grows &= self.armature < self._heaviest
        self.armature += grows * (self.armature + self._lightest) * (_GROWTH * dt)
        pull: Array = self.damping * (self.speed_error + self.damping / 4 * error)
        return pull

    def integration(self, q: Array, dt: float) -> Array:
        """This cycle's step of integral action, as an acceleration."""
        error = beyond(self.target - q, _DEAD_BAND * self._unit)
        step: Array = _INTEGRAL * dt * self.damping**3 * error
        return step

    def use_rough_fit(
        self, joint: int, armature: float, viscous: float, links: float, rate: float
    ) -> None:
        """Take in a joint's rough fit. `links` is its inertia without the rotor."""
        self.armature[joint] = armature = min(armature, self._heaviest[joint])
        self.is_known[joint] = True
        # Above the resonance the motor moves alone, so a light rotor limits the damping.
        most_damping = 4 * (armature + viscous / 10) / (links + armature / 10)
        self.damping[joint] = max(min(most_damping, _MOST_DAMPING, rate / 8), _LEAST_DAMPING)


class Experiment:
    """From the wrist to the base, so that a light joint is known before a heavy one shakes it."""

    def __init__(self, loop: Loop, links: Model, ranges: ProbeRange, bias: Array) -> None:
        """`links` has no rotors, and `bias` is what, beyond gravity, holds the arm."""
        tuning, size = loop.config.tuning, len(bias)
        self._loop, self._ranges, self._bias = loop, ranges, bias.copy()
        self._links, self._strength = links.mass_matrix(ranges.pose), scales.strength(tuning)
        self._dynamics, self._lightest = links.unchecked, tuning.envelope.lightest_inertia
        inertias = np.array([self._lightest, scales.heaviest_rotor(tuning)])
        armature = tuning.model.robot.values("armature")
        self._hold = SoftHold(ranges.pose, armature, inertias, ranges.unit)
        self._friction = self._viscous = self._apparent_inertia = 0.0  # of the joint that slides
        self._slow_error = np.zeros(size)  # the slow part of each speed error
        self._middle = (ranges.low + ranges.high) / 2
        self._largest_excursion = (ranges.high - ranges.low) / 2 + OVERSHOOT * ranges.unit
        self._friction_error = {True: 0.0, False: 0.0}  # an integrator for each direction
        self._rows: list[_Row] = []
        self._stage: Relay | Slide | None = None
        self._waited = self._slide_start = 0.0
        self._zero = self.noise = np.zeros(size)
        self._index = np.arange(size)
        self.joint = -1  # the one that is rocked. It is negative while all are held.
        self._finished: dict[int, tuple[list[_Row], float]] = {}
        self.problems: list[str] = []

    def begin(self) -> None:
        """Start to rock. Until now the arm was at rest, so its velocities were noise."""
        self.noise = self._loop.kernel.estimator.velocity.noise.sigma.copy()
        self.joint = len(self.noise) - 1

    def records(self) -> dict[int, JointRecord]:
        """The joints that are done. Making their arrays takes too long for a control cycle."""
        records = {}
        for joint, (rows, start) in self._finished.copy().items():
            t, q, v, torque = map(np.array, zip(*rows, strict=True))
            records[joint] = JointRecord(t, q, v, torque, start)
        return records

    def torque(self, cycle: Cycle) -> Array:
        """Gravity, the hold on each joint that is not in the relay, and the probe's push."""
        joint, stage, dt, q, v = self.joint, self._stage, cycle.dt, cycle.q, cycle.v
        hold, error, a_d, push = self._hold, -v, self._zero.copy(), 0.0
        if isinstance(stage, Slide):
            error[joint] += stage.v
            self._slow_error += (error - self._slow_error) * (dt / (_RIPPLE_TIME + dt))
            ripple = abs(error - self._slow_error) / self._ranges.unit
            # A light rotor that crosses its backlash is far faster than the link for a moment.
            speed = stage.v - self._slow_error[joint]
            push = stage.advance(q[joint], speed, float(ripple.max()), dt)
            a_d[joint], hold.target[joint] = stage.a, q[joint]
            rate = hold.damping[joint]
            gain = (self._apparent_inertia * rate / 4 + self._viscous / 2) * rate
            gain += self._friction / (_BREAKAWAY * self._ranges.unit[joint])
            self._friction_error[stage.v > 0] += gain * dt * hold.speed_error[joint]
            friction = self._friction * stage.direction + self._viscous * stage.fitted_speed
            friction *= stage.friction_share(error[joint], self._slow_error[joint])
            push += self._friction_error[stage.v > 0] + friction
        elif isinstance(stage, Relay):
            error[joint], hold.target[joint] = 0.0, q[joint]
            push = stage.torque(q[joint], v[joint], float(abs(error / self._ranges.unit).max()), dt)
        a_d += hold.acceleration(q, error, dt)
        # Integral action would swing a joint whose rotor is unknown, so that gets it only at first.
        is_done = self._index > joint
        drift = hold.integration(q, dt) * is_done
        self._bias += (self._links.dot(drift) + hold.armature * drift) * is_done
        tau = self._dynamics.inverse_dynamics(q, self._zero, a_d) + hold.armature * a_d + self._bias
        tau[joint] += push
        return tau

    def review(self) -> None:
        """Keep the cycle that was just sent, and go on to the next stage when it is time."""
        loop, joint, stage = self._loop, self.joint, self._stage
        cycle, torque, names = loop.cycle, loop.kernel.output.total.copy(), loop.config.tuning.names
        assert cycle is not None
        if not within(cycle.q - self._middle, self._largest_excursion):
            name = names[int(np.argmax(abs(cycle.q - self._middle) / self._largest_excursion))]
            cure = "Check its command_scale and the payload, and raise any feedback_limit."
            loop.handle(Event.FAULT, f"{name} left the probe's range. {cure}")
        if joint < 0 or not cycle.dt:
            return
        self._rows.append((cycle.t, cycle.q, cycle.v, torque))
        if stage is None:
            self._waited += cycle.dt
            if self._waited > _PAUSE:
                self._begin_relay(cycle)
        elif isinstance(stage, Slide):
            if stage.is_done:
                self._finished[joint] = self._rows, self._slide_start
                self._bias[joint] += (self._friction_error[True] + self._friction_error[False]) / 2
                self._next_joint()
        elif stage.is_backwards:
            cure = "Reverse the sign of its command_scale."
            loop.handle(Event.FAULT, f"{names[joint]} moves against its torque. {cure}")
        elif stage.is_stuck:
            self.problems.append(
                f"{names[joint]} did not move under {_STRONGEST_PUSH:.0%} of its effort limit. "
                "Release its brake, raise any feedback_limit that is below its friction, and check "
                "that the driver takes effort commands, and command_scale."
            )
            self._next_joint()
        elif stage.is_done:
            self._begin_slide(stage, cycle)

    def _next_joint(self) -> None:
        self._hold.target[self.joint] = self._ranges.pose[self.joint]
        self.joint, self._stage, self._waited, self._rows = self.joint - 1, None, 0.0, []
        self._friction_error = {True: 0.0, False: 0.0}

    def _begin_relay(self, cycle: Cycle) -> None:
        joint, unit = self.joint, self._ranges.unit[self.joint]
        hold, q = self._hold, cycle.q[joint]
        least = _FIRST_PUSH * unit * self._lightest[joint]
        most = _STRONGEST_PUSH * self._strength[joint]
        spring = hold.damping[joint] ** 2 / 4 * (hold.target[joint] - q)  # the relay replaces it
        self._bias[joint] += (self._links[joint, joint] + hold.armature[joint]) * spring
        self._stage = Relay(q, min(least, most / 100), most, unit, self.noise[joint])

    def _begin_slide(self, relay: Relay, cycle: Cycle) -> None:
        joint, ranges, config = self.joint, self._ranges, self._loop.config
        rate, links = config.tuning.rate, self._links[joint, joint]
        rows = self._rows[-round((relay.rocked_for + 0.1) * rate) :: max(int(rate / 250), 1)]
        t, q, v, torque = map(np.array, zip(*rows, strict=True))
        gravity = config.tuning.model.gravity(q)[:, joint]
        rough = rough_fit(t, q, v, torque[:, joint] - gravity, self._links[joint], joint)
        armature, self._friction, self._viscous, self._bias[joint] = rough
        self._hold.use_rough_fit(joint, armature, self._viscous, links, rate)
        # Its inertia while the other joints move freely.
        mobility = np.linalg.inv(self._links + np.diag(self._hold.armature))
        self._apparent_inertia = 1 / mobility[joint, joint]
        frequencies, amplitudes = tones(rate)
        steepness = 4 * np.linalg.norm(frequencies * amplitudes) / 2**0.5
        most = _STRONGEST_TONES * self._strength[joint]
        most = min(most, config.kernel.output.slew[joint] / steepness)
        size = (armature + self._lightest[joint] / 4 + self._viscous / 50) * ranges.unit[joint] / 2
        ends = ranges.low[joint], ranges.high[joint], ranges.pose[joint]
        sizes = np.minimum([_WEAKEST_TONES * self._friction, size, most], most)
        self._stage = Slide(ends, ranges.unit[joint], rate, sizes)
        self._slide_start = cycle.t


class Probe(Law):
    """Runs an experiment inside a controller, whose limits and guards so apply to it."""

    follows_trajectories = False
    is_stiff = False
    experiment: Experiment | None = None

    def torque(self, cycle: Cycle) -> Array:
        if self.experiment is None:
            return self.tuning.dynamics.gravity(cycle.q)
        return self.experiment.torque(cycle)

    def learn(self, cycle: Cycle, saturated: bool) -> None:
        if self.experiment is not None:
            self.experiment.review()

    def inherit(self, previous: "Probe") -> None:
        self.experiment = previous.experiment

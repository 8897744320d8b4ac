"""The probe: a law that rocks one joint at a time, and holds the others softly."""

from typing import NamedTuple

import numpy as np

from lagrange_control.arrays import Array, within
from lagrange_control.autotune.relay import Relay, rough_fit
from lagrange_control.autotune.room import OVERSHOOT, Room
from lagrange_control.autotune.slide import Slide, tones
from lagrange_control.control.laws import scales
from lagrange_control.control.laws.law import Cycle, Law
from lagrange_control.control.loop import Loop
from lagrange_control.control.modes import Event
from lagrange_control.dynamics.model import Model

_PAUSE = 0.4  # s before each joint
_FIRST_PUSH = 0.1  # rad/s², on the links alone
_STRONGEST_PUSH, _STRONGEST_TONES = 0.4, 0.04  # of the effort limit; the latter is an RMS
_SOFTEST, _FIRMEST = 5.0, 14.0  # 1/s of damping
_ROLL_OFF = 0.18  # of 1/damping, twice over: the resonance is unknown, so no gain may reach it
_STEADY = 0.04  # s: a change of speed that is quicker than this is ripple


class Record(NamedTuple):
    """One joint's probe. `torque` is what the limits let through, with what the arm adds."""

    t: Array
    q: Array
    v: Array
    torque: Array
    start: float  # of the slide


class Experiment:
    """From the wrist to the base, so that a light joint is known before a heavy one shakes it."""

    def __init__(self, loop: Loop, links: Model, room: Room, bias: Array) -> None:
        """`links` has no rotors, and `bias` is the torque beyond gravity that held the arm."""
        tuning, size = loop.config.tuning, len(bias)
        self._loop, self._room, self._bias = loop, room, bias.copy()
        self._links, self._strength = links.mass_matrix(room.pose), scales.strength(tuning)
        self._dynamics, self._heaviest = links.unchecked, scales.heaviest_rotor(tuning)
        self._lightest = tuning.envelope.lightest_inertia
        self._armature = tuning.model.robot.values("armature").copy()
        self._friction, self._damping = np.zeros(size), np.zeros(size)
        self._firmness = np.full(size, _SOFTEST)
        self._target, self._smooth = room.pose.copy(), np.zeros((3, size))
        self._middle = (room.low + room.high) / 2
        self._leash = (room.high - room.low) / 2 + OVERSHOOT * room.unit
        self._learnt = {True: 0.0, False: 0.0}  # the torque that the rough fit lacks, each way
        self._rows: list[tuple[float, Array, Array, Array]] = []
        self._stage: Relay | Slide | None = None
        self._waited = self._slide_start = 0.0
        self._zero, self.noise = np.zeros(size), loop.estimator.noise.velocity.copy()
        self.joint = size - 1  # negative once all are done
        self.records: dict[int, Record] = {}
        self.problems: list[str] = []

    def torque(self, cycle: Cycle) -> Array:
        """Gravity, a soft spring and damper on each joint that is not in the relay, and the probe."""
        joint, stage, dt, q, v = self.joint, self._stage, cycle.dt, cycle.q, cycle.v
        rate, smooth, unit = self._firmness, self._smooth, self._room.unit
        error, a_d, push = -v, self._zero.copy(), 0.0
        if isinstance(stage, Slide):
            ripple = abs(v - smooth[2]) / unit
            ripple[joint] = abs(v[joint] - stage.v - smooth[2, joint]) / unit[joint]
            push = stage.advance(q[joint], v[joint], float(ripple.max()), dt)
            error[joint] += stage.v
            a_d[joint], self._target[joint] = stage.a, q[joint]
        smooth[2] -= (error + smooth[2]) * (dt / (_STEADY + dt))
        step = dt / (_ROLL_OFF / rate + dt)
        smooth[0] += (error - smooth[0]) * step
        smooth[1] += (smooth[0] - smooth[1]) * step
        pull = rate * (smooth[1] + rate / 4 * (self._target - q))
        if isinstance(stage, Relay):
            pull[joint] = 0.0
            push = stage.torque(q[joint] - self._target[joint], v[joint], dt)
        elif isinstance(stage, Slide):
            inertia = self._links[joint, joint] + self._armature[joint]
            gain = (inertia * rate[joint] / 4 + self._damping[joint] / 2) * rate[joint]
            self._learnt[stage.v > 0] += gain * dt * smooth[1, joint]
            push += self._learnt[stage.v > 0] + self._friction[joint] * stage.direction
            push += self._damping[joint] * stage.v
        tau = self._dynamics.inverse_dynamics(q, self._zero, a_d + pull)
        tau += self._armature * (a_d + pull) + self._bias
        tau[joint] += push
        return tau

    def review(self) -> None:
        """Keep the cycle that was just sent, and go on to the next stage when it is time."""
        loop, joint, stage = self._loop, self.joint, self._stage
        cycle, torque, names = loop.cycle, loop.output.total, loop.config.tuning.names
        assert cycle is not None and torque is not None
        if not within(cycle.q - self._middle, self._leash):
            name = names[int(np.argmax(abs(cycle.q - self._middle) / self._leash))]
            cause = f"{name} left the probe's range. Check its command_scale, and the payload."
            loop.handle(Event.FAULT, cause)
        if joint < 0:
            return
        self._rows.append((cycle.t, cycle.q, cycle.v, torque))
        if stage is None:
            self._waited += cycle.dt
            if self._waited > _PAUSE:
                self._begin_relay(cycle)
        elif isinstance(stage, Slide):
            if stage.is_done:
                t, q, v, torques = map(np.array, zip(*self._rows, strict=True))
                self.records[joint] = Record(t, q, v, torques, self._slide_start)
                self._bias[joint] += (self._learnt[True] + self._learnt[False]) / 2
                self._next_joint()
        elif stage.is_backwards:
            cause = f"{names[joint]} moves against its torque. Reverse the sign of its command_scale."
            loop.handle(Event.FAULT, cause)
        elif stage.is_stuck:
            self.problems.append(
                f"{names[joint]} did not move under {_STRONGEST_PUSH:.0%} of its effort limit. "
                "Release its brake, and check that the driver takes effort commands, and "
                "command_scale."
            )
            self._next_joint()
        elif stage.is_done:
            self._begin_slide(stage, cycle)

    def _next_joint(self) -> None:
        self._target[self.joint] = self._room.pose[self.joint]
        self.joint, self._stage, self._waited, self._rows = self.joint - 1, None, 0.0, []
        self._learnt = {True: 0.0, False: 0.0}

    def _begin_relay(self, cycle: Cycle) -> None:
        joint, unit = self.joint, self._room.unit[self.joint]
        least = _FIRST_PUSH * unit * self._lightest[joint]
        most = _STRONGEST_PUSH * self._strength[joint]
        self._target[joint] = cycle.q[joint]
        self._stage = Relay(min(least, most / 100), most, unit, self.noise[joint])

    def _begin_slide(self, relay: Relay, cycle: Cycle) -> None:
        joint, room, config = self.joint, self._room, self._loop.config
        rate, links = config.tuning.rate, self._links[joint, joint]
        rows = self._rows[-round((relay.rocked_for + 0.1) * rate) :: max(int(rate / 250), 1)]
        t, q, v, torque = map(np.array, zip(*rows, strict=True))
        gravity = config.tuning.model.gravity(q)[:, joint]
        rough = rough_fit(t, q, v, torque[:, joint] - gravity, self._links[joint], joint)
        self._armature[joint] = armature = min(rough.armature, self._heaviest[joint])
        self._friction[joint], self._damping[joint] = rough.friction, rough.damping
        self._bias[joint] = rough.offset
        # Above the resonance the motor moves alone, so a light rotor on heavy links bears little.
        firmness = 4 * (armature + rough.damping / 10) / (links + armature / 10)
        self._firmness[joint] = np.clip(firmness, _SOFTEST, min(_FIRMEST, rate / 8))
        frequencies, amplitudes = tones(rate)
        slew = config.limits.slew[joint] / (4 * np.linalg.norm(frequencies * amplitudes) / 2**0.5)
        most = min(_STRONGEST_TONES * self._strength[joint], float(slew))
        size = (armature + self._lightest[joint] / 4 + rough.damping / 50) * room.unit[joint] / 2
        ends = room.low[joint], room.high[joint], room.pose[joint]
        self._stage = Slide(ends, room.unit[joint], rate, size, most)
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

"""The probe for motors that close their own loop. They hold the arm, and follow a trajectory."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.autotune.probe import JointRecord
from lagrange_control.autotune.probe_range import WEIGHING_REACH, ProbeRange
from lagrange_control.autotune.slide import Slide
from lagrange_control.control.live import LiveController
from lagrange_control.errors import RunError
from lagrange_control.kernel import scales
from lagrange_control.trajectory.goal import Outcome
from lagrange_control.trajectory.trajectory import Trajectory

_TONE_SPEED, _TONE_SHARES = 0.1, (0.008, 0.03)  # rad/s that kd allows, and of the effort limit
_SPEED, _SHORTEST, _PAUSE = 0.5, 1.3, 0.4  # rad/s at most between poses, and s
_SAG, _NO_SAG = 0.01, 0.005  # rad: what is made up for before the probe, and what is none
_FIRM = 10.0  # effort limits a radian: a servo's stiffness until that is measured


class Rows(NamedTuple):
    """Each cycle's state, reference and command, and the measured torque or NaN."""

    t: Array
    q: Array
    v: Array
    q_d: Array
    command: Array
    effort: Array


class Weighing(NamedTuple):
    """The torque that holds a pose, with this further mass at the tool."""

    q: Array
    torque: Array
    mass: float


class Servos(NamedTuple):
    """What is known of position servos. Unless `is_measured`, the stiffness is only a unit."""

    stiffness: Array
    damping: Array
    is_measured: bool
    sag: bool


class HeldProbe:
    """Under `position` there are no tones, which an industrial servo would take for a fault."""

    def __init__(
        self, controller: LiveController, ranges: ProbeRange, wait: Callable[[float], None]
    ) -> None:
        """`wait` raises once the controller is no longer engaged."""
        self._controller, self._loop, self._wait = controller, controller.loop, wait
        self._ranges, self._tuning = ranges, controller.loop.config.tuning
        self._takes_positions = controller.settings.command_interface == "position"
        self._strength, self._shift = scales.strength(self._tuning), 0 * ranges.pose
        self._slides: dict[int, Rows] = {}
        self._weighings: list[tuple[Rows, float]] = []

    @property
    def _reference(self) -> Array:
        assert self._loop.cycle is not None
        return self._loop.cycle.q_d

    def settle(self) -> None:
        """A soft servo that is sent to where it is sags further, so it is sent higher."""
        self._wait(2 * _PAUSE)
        missing = self._ranges.pose - self._loop.position
        if self._takes_positions and (abs(missing) > _SAG * self._ranges.unit).any():
            self._shift = self._reference + missing - self._ranges.pose
            self.visit(self._ranges.pose)

    def slide(self, joint: int) -> None:
        """Slide one joint to and fro."""
        ranges, rate, start = self._ranges, self._tuning.rate, self._reference
        unit, kd = ranges.unit[joint], self._tuning.motor_gains[1, joint]
        size = np.clip(_TONE_SPEED * unit * kd, *np.multiply(_TONE_SHARES, self._strength[joint]))
        low, high = (x[joint] - ranges.pose[joint] for x in (ranges.low, ranges.high))
        slide, path = Slide((low, high, 0.0), unit, rate, np.full(3, size)), [(0.0, 0.0, 0.0)]
        while not slide.is_done:
            q, v, _ = path[-1]
            push = slide.advance(q, v, 0.0, 1 / rate)
            path.append((q + (v + slide.v) / (2 * rate), slide.v, push))
        q, v, push = np.array(path).T[..., None] * np.eye(len(start))[joint]
        tones = None if self._takes_positions else push
        rows = self._follow(Trajectory(np.arange(len(q)) / rate, start + q, v, efforts=tones))
        if np.ptp(rows.q[:, joint]) < (high - low) / 3:
            raise RunError(
                f"{self._tuning.names[joint]} did not follow its command. Release its brake, and "
                f"check that the driver takes {self._tuning.settings.command_interface} commands."
            )
        self._slides[joint] = rows

    def visit(self, *poses: Array) -> Rows:
        """Go from pose to pose, with a stop at each."""
        points = np.array([self._reference, *(pose + self._shift for pose in poses)])
        farthest = (abs(np.diff(points, axis=0)) / self._ranges.unit).max(axis=1)
        times = np.cumsum([0, *np.maximum(1.875 * farthest / _SPEED, _SHORTEST)])
        return self._follow(Trajectory(times, points, 0 * points, 0 * points))

    def weigh(self, pose: Array, mass: float) -> None:
        """Pass through a pose in both directions, so that friction and inertia cancel."""
        reach = WEIGHING_REACH * self._ranges.unit
        self.visit(pose - reach)
        rows = self.visit(pose + reach, pose - reach)
        is_near = abs(rows.q_d - self._shift - pose)[:, 0] < reach[0] / 2
        self._weighings.append((Rows(*(x[is_near] for x in rows)), mass))

    def _follow(self, trajectory: Trajectory) -> Rows:
        loop, rows = self._loop, []

        def record() -> None:
            cycle, kernel = loop.cycle, loop.kernel
            assert cycle is not None
            command, effort = kernel.motors.command.copy(), kernel.inputs.measured_effort.copy()
            rows.append((cycle.t, cycle.q, cycle.v, cycle.q_d, command, effort))

        goal = self._controller.follow(trajectory, stream=False)
        loop.after_step = record
        try:
            while goal.outcome is None:
                self._wait(_PAUSE / 8)
        finally:
            loop.after_step = None
        if goal.outcome is not Outcome.SUCCEEDED:
            raise RunError(goal.message)
        self._wait(_PAUSE)
        return Rows(*map(np.array, zip(*rows, strict=True)))

    def results(self) -> tuple[dict[int, JointRecord], list[Weighing], Servos | None]:
        """The joints and the poses that are done."""
        servos = self._servos() if self._takes_positions and self._slides else None
        if servos is not None and not (servos.sag or servos.is_measured):
            return {}, [], servos
        records = {}
        for joint, rows in self._slides.items():
            torque, gains = self._torque(rows, servos)
            records[joint] = JointRecord(*rows[:3], torque, rows.t[0], tuple(gains[:, joint]))
        weighings = [
            Weighing(rows.q.mean(axis=0), self._torque(rows, servos)[0].mean(axis=0), mass)
            for rows, mass in self._weighings
        ]
        return records, weighings, servos

    def _error(self, rows: Rows) -> Array:
        error = rows.command[:, 0] - rows.q
        shortest: Array = error - self._tuning.turns(error)
        return shortest

    def _torque(self, rows: Rows, servos: Servos | None) -> tuple[Array, Array]:
        """The motors' torque if commands came at once, and the gains by which a delay counts."""
        tuning, zero = self._tuning, 0 * self._strength
        if servos is not None and servos.is_measured:
            scale = tuning.settings.effort_scale.resolve(tuning.names)
            return rows.effort * scale, np.array([zero, zero])
        if servos is not None:
            return servos.stiffness * self._error(rows), np.array([servos.stiffness, zero])
        kp, kd, push = rows.command[:, 2:].swapaxes(0, 1) / self._loop.kernel.output.scale
        torque = kp * self._error(rows) + kd * (rows.command[:, 1] - rows.v) + push
        own = self._loop.config.arm_model
        return torque + (0.0 if own is None else own.gravity(rows.q)), np.median([kp, kd], axis=1)

    def _servos(self) -> Servos:
        """A servo with integral action lags behind a moving target, but does not sag."""
        settings, names = self._tuning.settings, self._tuning.names
        firm = _FIRM * self._strength / self._ranges.unit
        stiffness = settings.motor_stiffness.resolve(names, firm)
        damping, sag = 0 * stiffness, bool(settings.motor_stiffness)
        is_measured = all(np.isfinite(x.effort).all() for x in self._slides.values())
        lag, scale = scales.delay(self._tuning) + 0.5 / self._tuning.rate, settings.effort_scale
        for joint, rows in self._slides.items():
            error, v, one = self._error(rows)[:, joint], rows.v[:, joint], np.ones(len(rows.t))
            steady = np.linalg.lstsq(np.column_stack([one, np.sign(v), v]), error, rcond=None)[0]
            sag |= math.hypot(*steady[:2]) > _NO_SAG * self._ranges.unit[joint]
            if is_measured:
                effort = (rows.effort * scale.resolve(names))[:, joint]
                kp, kd = np.linalg.lstsq(np.column_stack([error, -v]), effort, rcond=None)[0]
                stiffness[joint], damping[joint] = kp, max(kd - kp * lag, 0.0)
        return Servos(stiffness, damping, is_measured, sag)

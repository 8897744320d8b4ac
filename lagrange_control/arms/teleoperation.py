"""lc.teleoperate: two arms joined by a spring, so that the hand feels what the follower touches."""

import math
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from lagrange_control.arms.run import Run
from lagrange_control.arrays import Array
from lagrange_control.collision.checker import checker_for
from lagrange_control.control.controller import Controller
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import InputError, RunError
from lagrange_control.files import PathLike
from lagrange_control.kernel import scales
from lagrange_control.kernel.laws.gravity_compensation import GravityCompensation
from lagrange_control.kernel.laws.law import JointSpring
from lagrange_control.kernel.modes import Mode
from lagrange_control.kernel.monitor import Cycle
from lagrange_control.kernel.signals import clamp, low_pass
from lagrange_control.kernel.tuning import Tuning
from lagrange_control.trajectory.spline import agreed

_DAMPING_TIME = 0.04  # s: D / K. Two arms are stable while the delay each way is well below it.
_SMOOTHING = 0.03  # s, of the other's velocity, or the delay would make light joints ring
_REACH = 0.15  # rad: the spring stretches no farther
_STRENGTH = 0.5  # of the effort limit, at most
_APPROACH_SPEED, _FADE_TIME = 0.3, 1.0  # rad/s and s
_SLIDING = 0.05  # rad/s, from which friction is made up for
_RELIEF = 0.9  # of the model's friction, which may be too high


@contextmanager
def teleoperate(
    leader: Any,
    follower: Any,
    model: Model,
    *,
    feedback: float = 1.0,
    log: PathLike | None = None,
    **settings: Any,
) -> Iterator[Run]:
    """Let one arm follow another of its kind until the `with` block ends, as in `run`.

    The leader floats, and the hand feels the share `feedback` of what the follower touches. If
    the arms are apart, the follower first glides over, at about 0.3 rad/s. `settings` are those
    of both controllers. `log="a.csv"` records a.leader.csv and a.follower.csv, on one clock.

    It gives the follower's `Run`. If a guard stops one arm, both stop, and RunError is raised.
    """
    if not 0 <= feedback <= 1:
        raise InputError(f"feedback must be from 0 to 1, not {feedback!r}.")
    if leader is follower:
        raise InputError("The leader and the follower must be two arms.")
    sides = []
    for arm, role in ((leader, "leader"), (follower, "follower")):
        parameters = [f"leads={arm is leader:d}", f"feedback={feedback}"]
        controller = Controller(model, **settings | {"law": Coupling, "law_parameters": parameters})
        path = log and Path(log).with_suffix(f".{role}{Path(log).suffix}")
        sides.append(_Side(arm, controller, engage=True, log=path))
        if controller.settings.command_interface == "position":
            raise InputError(f"The {role} must take torques or MIT commands, not positions.")
    first, second = sides
    first.other, second.other = second, first
    way = np.array([side.arm.measure().position for side in (second, first)])
    if controller.settings.avoid_collisions and (
        found := checker_for(model.robot).first_collision(way, 0.0)
    ):
        raise RunError(f"On the follower's way to the leader, {found[1]}. Bring the arms nearer.")
    first.origin = second.origin = time.monotonic()
    with first.going(), second.going():
        yield second
        for side in sides:
            side.is_watching = False


class Coupling(GravityCompensation):
    """τ = g(q) + K (q_other − q) + D (v_other − v), plus friction, on both arms.

    At rest both springs have the same stretch, so the hand gets the torque that the world gets,
    times `feedback`. It needs no force sensor, and under `mit` each spring closes in its motors.
    At first the leader only floats, while the follower's target glides over to it.
    """

    defaults: ClassVar[Mapping[str, float]] = {"leads": 0.0, "feedback": 1.0}

    def __init__(self, tuning: Tuning) -> None:
        super().__init__(tuning)
        if tuning.takes_torque:
            inertia = scales.safe_inertia(scales.sampled_inertias(tuning)[1], rounds=3)
            is_guess = tuning.is_hardware and tuning.settings.loop_delay is None
            firmest, damping = np.inf, scales.fastest_damping(tuning) * inertia / (1 + is_guess)
        else:
            firmest, damping = tuning.motor_gains
        stiffness, zero = np.minimum(firmest, damping / _DAMPING_TIME), 0 * tuning.radian
        self._gains, self._leads = np.array([stiffness, damping]), bool(self.parameters["leads"])
        most = _STRENGTH * scales.strength(tuning)
        self._reach = np.minimum(_REACH * tuning.radian, most / stiffness)
        self.other: Cycle | None = None
        self._began, self._gap, self._v = math.nan, zero, zero
        self._spring = JointSpring(zero, zero, zero, zero)

    def reset(self, cycle: Cycle) -> None:
        self._began = math.nan

    def inherit(self, previous: "Coupling") -> None:
        self._began, self._gap, self._v = previous._began, previous._gap, previous._v

    def torque(self, cycle: Cycle) -> Array:
        floating, radian = super().torque(cycle), self.tuning.radian
        if self.other is None:
            return floating
        q, v = self.other.q, self.other.v
        if math.isnan(self._began):
            self._began, self._gap, self._v = cycle.t, q - cycle.q, 0 * q
        gliding = max(1.5 * abs(self._gap / radian).max() / _APPROACH_SPEED, _FADE_TIME)
        since, share = cycle.t - self._began - gliding, 1.0
        if self._leads:
            share = self.parameters["feedback"] * np.clip(since / _FADE_TIME, 0.0, 1.0)
        elif (left := -since / gliding) > 0:
            q = q - self._gap * left**2 * (3 - 2 * left)
            v = v + self._gap * 6 * left * (1 - left) / gliding
        self._v = low_pass(self._v, np.array([v, cycle.v]), cycle.dt, _SMOOTHING)
        (v, own), (stiffness, damping) = self._v, share * self._gains
        error = clamp(q - cycle.q, self._reach)
        self._spring = JointSpring(error, v - cycle.v, stiffness, damping)
        # Both make up for their friction by the leader's velocity, which the hand has chosen.
        guided, pull = own if self._leads else v, stiffness * error
        level, sliding = self.tuning.friction.level(floating), np.tanh(guided / (_SLIDING * radian))
        relief = _RELIEF * (level * sliding + self._viscous.dot(guided))
        if self._leads:  # it only weakens the spring, so a leader that is let go comes to rest
            relief = agreed(relief, -pull)
        else:  # at rest its friction holds back some of the spring, which the world should get
            relief = relief + clamp(pull / 4, level / 2) * (1 - abs(sliding))
        torque: Array = floating + pull + damping * (v - cycle.v) + relief
        return torque

    def spring(self, cycle: Cycle) -> JointSpring:
        return self._spring


class _Side(Run):
    """One arm's loop, which hears the other's states, and stops with it."""

    other: "_Side"
    is_watching = True

    def _cycle(self) -> None:
        law, theirs = self.controller._loop.config.law, self.other.controller
        if isinstance(law, Coupling):
            law.other = theirs.cycle
        if theirs.mode is Mode.STOPPED and self.controller.mode is not Mode.STOPPED:
            self.controller.stop(theirs.cause)
            if self.is_watching:  # or else the block has ended
                self._failure = RunError(f"Both arms were stopped. {theirs.cause}")
                self.other._failure = self.other._failure or self._failure
        super()._cycle()

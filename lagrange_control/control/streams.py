"""Requests that are limited and not refused: targets, twists and trajectories in a stream."""

import copy
import math
import warnings
from collections.abc import Callable
from enum import Enum

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.control.config import Config
from lagrange_control.control.laws.law import Law
from lagrange_control.control.loop import Loop
from lagrange_control.control.modes import Event, State
from lagrange_control.control.pose_aim import PoseAim
from lagrange_control.errors import InputError, LagrangeWarning, TrajectoryError
from lagrange_control.trajectory.goal import Goal, Outcome, Tolerances
from lagrange_control.trajectory.joint_aims import JointAim, PathAim
from lagrange_control.trajectory.stream import Aim
from lagrange_control.trajectory.target_filter import TargetFilter
from lagrange_control.trajectory.trajectory import Trajectory

_JUST = 0.3  # s: a motion has just ended, or a trajectory has just come
_AT_ONCE = 0.05  # s: a lone point that is due within this is a joint target
_LARGEST = 1e9  # Beyond any real value, and its powers stay finite.


class Treatment(Enum):
    """Followed exactly or refused, followed exactly or else limited, or limited."""

    PLAN, PLAN_IF_POSSIBLE, STREAM = range(3)


class Streams:
    """Gives the loop's stream its aims. All but `prepare` and `new_goal` need the lock."""

    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self._offered, self._in_a_row = -math.inf, 0
        self._blank: tuple[Config, Goal] | None = None

    def new_goal(self) -> Goal:
        """A goal with the tolerances of the settings."""
        config, blank = self._loop.config, self._blank
        if blank is None or blank[0] is not config:
            self._blank = blank = config, Goal(config.tuning.names, config.settings, Tolerances())
        return copy.copy(blank[1])

    def treatment(self, now: float, origin: float | None, stream: bool | None) -> Treatment:
        """How to take a trajectory. The third in quick succession is a stream, refused or not."""
        if stream is False:
            return Treatment.PLAN
        if (t := self._now()) > self._offered:
            self._in_a_row = self._in_a_row + 1 if t - self._offered < _JUST else 1
            self._offered = t
        if stream or (self.is_rapid and (origin is None or origin < now + _JUST)):
            return Treatment.STREAM
        self._loop.departure(now)  # A motion that a stop has ended is not one to replace.
        running, reference = self._loop.follower.stream, self._loop.follower.reference
        end = running.end if running else reference.end if reference.goal else -math.inf
        is_replacement = self._loop.state is State.ENGAGED and now < end + _JUST
        return Treatment.PLAN_IF_POSSIBLE if is_replacement else Treatment.PLAN

    @property
    def is_rapid(self) -> bool:
        """Whether trajectories are coming in quick succession."""
        return self._in_a_row > 2 and self._now() - self._offered < _JUST

    def state(self, at: float | None = None) -> Array:
        """The reference's q, v and a for a new aim to start from, now or `at` a later time."""
        loop, now = self._loop, self._now()
        if loop.follower.stream is None or loop.follower.goal is None:
            loop.departure(now)
        stream = loop.follower.stream
        if at is not None and at > now:
            return loop.follower.reference.sample(at) if stream is None else stream.expected(at)
        return loop.follower.reference.sample(now) if stream is None else stream.state

    def prepare(
        self, trajectory: Trajectory, state: Array, now: float, origin: float | None
    ) -> Callable[[Goal], None]:
        """Do the slow work for a trajectory, and give the call that starts it."""
        zero = now if origin is None else origin
        if (late := now - zero - trajectory.duration) > _JUST:
            raise TrajectoryError(f"The trajectory ended {late:.3g} s ago, by its stamp.")
        q, v, a, efforts = self._loop.config.planner.tables(trajectory, state[0], now - zero)
        if efforts is not None:
            self._require_possible(efforts.sample_many(trajectory.times)[:, 0])
        if len(q) == 1 and -late <= _AT_ONCE and efforts is None:
            return lambda goal: self.to_joints(goal, q[0], None if v is None else v[0], -late)
        times, begin = zero + trajectory.times, max(now, zero)
        aim = PathAim(times, (self._clamped(q), v, a), state, begin, self.is_rapid)
        aim.efforts = None if efforts is None else (zero, efforts)
        return lambda goal: self._steer(aim, goal, None if origin is None else begin)

    def to_joints(self, goal: Goal, q: Array, velocity: Array | None, lead: float = 0.0) -> None:
        """Take a joint target, which is due in `lead` seconds."""
        planner, here, aim = self._loop.config.planner, self.state()[0], self._aim()
        if isinstance(aim, JointAim):
            here = aim.targets.target
        else:
            aim = JointAim(TargetFilter(planner.envelope.radian, planner.acceleration))
        if np.count_nonzero(continuous := planner.envelope.continuous):
            q = q + continuous * np.round((here - q) / math.tau) * math.tau
        target = self._clamped(q)
        if velocity is not None:  # Drivers without velocities fill in zeros.
            fastest = planner.envelope.fastest
            velocity = np.clip(velocity, -fastest, fastest) if velocity.any() else None
        aim.targets.add(self._now(), target, velocity, lead)
        self._steer(aim, goal)

    def to_pose(self, goal: Goal, pose: Array, twist: Array | None) -> None:
        """Take a target pose."""
        if type(self._loop.config.law).aim is not Law.aim:
            self._loop.aim(self._now(), pose)
            goal.finish(
                Outcome.SUCCEEDED, "The law took the pose, and does not say when it is there."
            )
            return
        aim = self._pose_aim(twist)
        aim.target(self._now(), pose, twist)
        self._steer(aim, goal)

    def jog(self, goal: Goal, twist: Array, tool_axes: bool) -> None:
        """Take a twist."""
        aim = self._pose_aim(twist)
        aim.jog(self._now(), self.state()[0], twist, tool_axes)
        self._steer(aim, goal)

    def _pose_aim(self, twist: Array | None) -> PoseAim:
        if twist is not None and abs(twist).max() > _LARGEST:
            raise InputError(f"The twist {twist.tolist()} is beyond any arm.")
        q, aim = self.state()[0], self._aim()
        return aim if isinstance(aim, PoseAim) else PoseAim(self._loop, q)

    def _aim(self) -> Aim | None:
        stream = self._loop.follower.stream
        return None if stream is None else stream.aim

    def _now(self) -> float:
        loop = self._loop
        return loop.estimator.t if loop.cycle is None else loop.cycle.t

    def _steer(self, aim: Aim, goal: Goal, begin: float | None = None) -> None:
        loop, now = self._loop, self._now()
        self.state()
        loop.follower.steer(
            aim, goal, now, now if begin is None else begin, loop.config.tuning.rate
        )
        loop.handle(Event.MOVE)

    def _require_possible(self, efforts: Array) -> None:
        """The generator cannot limit a feed-forward effort, and a clamped one would be full."""
        envelope = self._loop.config.planner.envelope
        most = abs(efforts).max(axis=0)
        if (beyond := most > envelope.effort).any():
            joint = int(beyond.argmax())
            raise TrajectoryError(
                f"The trajectory adds an effort of {most[joint]:.4g} to {envelope.names[joint]}, "
                f"past its effort limit of {envelope.effort[joint]:.4g}."
            )

    def _clamped(self, q: Array) -> Array:
        envelope = self._loop.config.planner.envelope
        inside = np.minimum(np.maximum(q, envelope.lower), envelope.upper).clip(-_LARGEST, _LARGEST)
        if np.count_nonzero(beyond := abs(inside - q) > 1e-4):
            joint = int(np.argwhere(beyond)[0, -1])
            # The same words each time, so that Python shows them once.
            warnings.warn(
                f"A target of {envelope.names[joint]} is outside its limits of "
                f"{envelope.lower[joint]:.5g} to {envelope.upper[joint]:.5g}, and was clamped.",
                LagrangeWarning,
                stacklevel=1,
            )
        return inside

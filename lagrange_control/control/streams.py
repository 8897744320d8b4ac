"""Requests that the generator limits: joint targets, poses, twists and streamed trajectories."""

import math
import warnings
from collections.abc import Callable
from enum import Enum

import numpy as np

from lagrange_control.arrays import Array, all_true, within
from lagrange_control.control.config import Config
from lagrange_control.control.contact import ContactTask, GuardedMove
from lagrange_control.control.loop import Loop
from lagrange_control.control.pose_target import PoseTarget, Tool
from lagrange_control.errors import InputError, LagrangeWarning, TrajectoryError
from lagrange_control.kernel.modes import Event, State
from lagrange_control.trajectory.goal import GOAL_TOLERANCE, Arrival, Goal, Tolerances
from lagrange_control.trajectory.reference_limits import turned_round
from lagrange_control.trajectory.targets import JointTarget, Target, TargetFilter, TrajectoryTarget
from lagrange_control.trajectory.trajectory import Trajectory

_RECENT = 0.3  # s: a motion has just ended, or a trajectory has just come
_DUE_NOW = 0.05  # s: a lone point that is due within this is a joint target
_SAME_END = 1e-3  # rad or m
_LARGEST = 1e9  # Beyond any real value, and its powers stay finite.


class Treatment(Enum):
    """What to do with a trajectory."""

    PLAN = "follow it exactly, or refuse it"
    PLAN_IF_POSSIBLE = "follow it exactly, or else limit it"
    STREAM = "limit it"


class Streams:
    """Gives the reference generator its targets. All but `prepare` and `new_goal` need the lock."""

    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        # Tracing these would hold up a running loop.
        self._joint_target = JointTarget(TargetFilter(len(loop.config.tuning.names)))
        self._poses = PoseTarget(loop)
        self._last_request, self._consecutive = -math.inf, 0
        self.refused: Trajectory | None = None  # the last trajectory, if it was refused
        self._templates: dict[bool, tuple[Config, Goal]] = {}

    def new_goal(self, given: Tolerances | None = None, *, for_pose: bool = False) -> Goal:
        """A goal with these tolerances, or with those of the settings."""
        if not isinstance(given, Tolerances | None):
            raise TrajectoryError(f"The tolerances must be a Tolerances, not {given!r}.")
        config, template = self._loop.config, self._templates.get(for_pose)
        if given is not None or template is None or template[0] is not config:
            arrival = _arrival(config, for_pose)
            goal = Goal(config.tuning.names, config.settings, given or Tolerances(), arrival)
            if given is not None:
                return goal
            self._templates[for_pose] = template = config, goal
        goal = Goal.__new__(Goal)  # a shallow copy, five times as fast as copy.copy
        goal.__dict__.update(template[1].__dict__)
        return goal

    def treatment(
        self, trajectory: Trajectory, now: float, origin: float | None, stream: bool | None
    ) -> Treatment:
        """How to take a trajectory. The third in quick succession is a stream, unless a retry."""
        if stream is False:
            return Treatment.PLAN
        refused, self.refused = self.refused, None
        if refused is not None and _is_retry(refused, trajectory):
            self._consecutive = 0
        if (t := self._now()) > self._last_request:
            self._consecutive = self._consecutive + 1 if t - self._last_request < _RECENT else 1
            self._last_request = t
        if stream or (self.is_rapid and (origin is None or origin < now + _RECENT)):
            return Treatment.STREAM
        self._loop.resume(now)  # A motion that a stop has ended is not one to replace.
        generator = self._loop.generator
        is_recent = generator.newest is not generator.target or now < generator.end + _RECENT
        is_replacement = self._loop.state is State.ENGAGED and generator.newest.goal and is_recent
        return Treatment.PLAN_IF_POSSIBLE if is_replacement else Treatment.PLAN

    @property
    def is_rapid(self) -> bool:
        """Whether trajectories are coming in quick succession."""
        return self._consecutive > 2 and self._now() - self._last_request < _RECENT

    def position(self) -> Array:
        """Where the reference is, for a new target to start from."""
        self._loop.resume(self._now())
        return np.asarray(self._loop.generator.state[0])

    def prepare(
        self, trajectory: Trajectory, state: Array, now: float, origin: float | None
    ) -> Callable[[Goal], None]:
        """Do the slow work for a trajectory, and return the call that starts it."""
        zero = now if origin is None else origin
        if (late := now - zero - trajectory.duration) > _RECENT:
            raise TrajectoryError(f"The trajectory ended {late:.3g} s ago, by its stamp.")
        q, v, a, efforts = self._loop.config.planner.tables(trajectory, state[0], now - zero)
        if len(q) == 1 and -late <= _DUE_NOW and efforts is None:
            return lambda goal: self.to_joints(goal, q[0], None if v is None else v[0], -late)
        times, begin = zero + trajectory.times, max(now, zero)
        if times[0] - begin > _RECENT:  # or a joint that turns round would rush back to the curve
            state = turned_round(state, q[0], self._loop.config.planner.limits)
        target = TrajectoryTarget(times, (self._clamped(q), v, a), state, begin, self.is_rapid)
        if efforts is not None:
            added = efforts.sample_many(trajectory.times)[:, 0]
            self._require_possible(q, added)
            target.efforts, target.peak_effort = (zero, efforts), abs(added).max(axis=0)
        return lambda goal: self._track(target, goal, None if origin is None else begin)

    def to_joints(self, goal: Goal, q: Array, velocity: Array | None, lead: float = 0.0) -> None:
        """Take a joint target, which is due in `lead` seconds."""
        planner, here = self._loop.config.planner, self.position()
        if (target := self._joint_target) is self._loop.generator.target:
            here = target.targets.target
        else:
            target.targets.restart(planner.envelope.radian, planner.limits.acceleration)
        if np.count_nonzero(continuous := planner.envelope.continuous):
            q = q + continuous * np.round((here - q) / math.tau) * math.tau
        if velocity is not None:  # Drivers without velocities fill in zeros.
            fastest = planner.envelope.fastest
            velocity = np.clip(velocity, -fastest, fastest) if velocity.any() else None
        target.targets.add(self._now(), self._clamped(q), velocity, lead)
        self._track(target, goal)

    def to_pose(self, goal: Goal, pose: Array, twist: Array | None) -> None:
        """Take a target pose."""
        target = self._pose_target(twist)
        target.set_pose(self._now(), pose, twist)
        self._track(target, goal)

    def jog(self, goal: Goal, twist: Array, tool_axes: bool) -> None:
        """Take a twist."""
        target = self._pose_target(twist)
        target.jog(self._now(), self.position(), twist, tool_axes)
        self._track(target, goal)

    def exert(self, wrench: Array, *, tool_axes: bool = False, persistent: bool = False) -> None:
        """Replace the wrench."""
        contact = self._loop.contact = self._loop.contact or ContactTask()
        contact.wrench, contact.tool_axes, contact.is_persistent = wrench, tool_axes, persistent
        contact.is_driving_move = False

    def until_contact(self, move: GuardedMove) -> None:
        """Jog along the direction or, where it has no stiffness, press along it."""
        loop, q, axis = self._loop, self.position(), np.r_[move.direction, 0, 0, 0]
        tool = Tool(loop.config.law)
        parts = tool.in_axes(axis, tool.pose(q))
        if 0.1 < (free_share := math.hypot(*parts[tool.weights == 0])) < 0.995:
            raise InputError(
                "The direction must lie along axes with stiffness, or along those without."
            )
        target, presses = self._pose_target(None), free_share > 0.1
        twist = axis * move.speed * (not presses)
        target.jog(self._now(), q, 0 * twist, False, lasts=1.0)  # a sensor may be taring
        self._track(target, move)
        if presses:
            self.exert(1.5 * move.force * axis)
        contact = loop.contact = loop.contact or ContactTask()
        contact.move, contact.is_driving_move = move, presses
        if loop.config.tuning.has_stiff_servo and loop.config.law.is_stiff:
            contact.sag = q - loop.position
        contact.keep_moving = lambda cycle: target.jog(cycle.t, cycle.q_d, twist, False)

    def _pose_target(self, twist: Array | None) -> PoseTarget:
        if twist is not None and abs(twist).max() > _LARGEST:
            raise InputError(f"The twist {twist.tolist()} is beyond any arm.")
        q, config = self.position(), self._loop.config
        if self._loop.generator.target is not self._poses:
            config.tuning.model.robot.tool(config.settings.tool_link)
            self._poses.restart(q)
        return self._poses

    def _now(self) -> float:
        return self._loop.time

    def _track(self, target: Target, goal: Goal, begin: float | None = None) -> None:
        loop, now = self._loop, self._now()
        loop.resume(now)
        loop.generator.track(target, now if begin is None else begin)
        loop.goals.replace(goal, "target")
        target.goal, goal.is_streamed = goal, True
        loop.handle(Event.MOVE)

    def _require_possible(self, q: Array, efforts: Array) -> None:
        """The generator cannot limit a feed-forward effort, so it must fit beside gravity."""
        envelope = self._loop.config.planner.envelope
        most = abs(efforts + envelope.model.gravity(q)).max(axis=0)
        if (beyond := most > envelope.effort).any():
            joint = int(beyond.argmax())
            raise TrajectoryError(
                f"With its effort and gravity, {envelope.names[joint]} would need "
                f"{most[joint]:.4g}, past its effort limit of {envelope.effort[joint]:.4g}."
            )

    def _clamped(self, q: Array) -> Array:
        envelope = self._loop.config.planner.envelope
        if all_true(q >= envelope.lower) and all_true(q <= envelope.upper) and within(q, _LARGEST):
            return q
        inside = np.minimum(np.maximum(q, envelope.lower), envelope.upper).clip(-_LARGEST, _LARGEST)
        if np.count_nonzero(beyond := abs(inside - q) > 1e-4):
            joint = int(np.argwhere(beyond)[0, -1])
            # The text never varies, so that Python shows the warning once.
            warnings.warn(
                f"A target of {envelope.names[joint]} is outside its limits of "
                f"{envelope.lower[joint]:.5g} to {envelope.upper[joint]:.5g}, and was clamped.",
                LagrangeWarning,
                stacklevel=1,
            )
        return inside


def _arrival(config: Config, for_pose: bool) -> Arrival:
    """A pose is judged at the tool. So is any motion under a law that holds only the tool."""
    joints, is_soft = GOAL_TOLERANCE * config.planner.envelope.radian, not config.law.is_stiff
    if not (for_pose or config.settings.law == "cartesian_impedance"):
        return Arrival(joints, None, is_soft)
    tool = Tool(config.law)
    return Arrival(np.where(tool.is_moved_by, np.inf, joints), tool.miss, is_soft)


def _is_retry(refused: Trajectory, new: Trajectory) -> bool:
    """Whether the two are attempts at a plan, and not pieces of a stream that starts too hard.

    Pieces of a stream move on, and do not end at rest. A lone point that is due now is a target.
    """
    if len(new.times) == 1 and new.duration <= _DUE_NOW:
        return False
    v, end, new_end = refused.velocities, refused.positions[-1], new.positions[-1]
    ends_at_rest = len(refused.times) == 1 if v is None else within(v[-1], _SAME_END)
    is_same = end.shape == new_end.shape and within(end - new_end, _SAME_END)
    return is_same or (ends_at_rest and refused.duration >= _RECENT)

"""Plans: trajectories that are checked before they start, and then followed exactly."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from lagrange_control.arrays import Array, any_true, within
from lagrange_control.errors import TrajectoryError
from lagrange_control.settings.control import ControlSettings
from lagrange_control.trajectory.envelope import Envelope
from lagrange_control.trajectory.goal import Goal
from lagrange_control.trajectory.reference_limits import (
    SHORTEST_MOVE,
    ReferenceLimits,
    blend_curve,
    stop_curve,
)
from lagrange_control.trajectory.spline import Spline, between, hermite, smooth_velocities
from lagrange_control.trajectory.trajectory import Trajectory, unwrapped

_BLEND_BELOW = 0.25  # s: a first point that comes later than this is reached exactly on time
_EFFORT_RELEASE = 0.1  # s, over which a feed-forward effort ends


@dataclass(frozen=True, eq=False)
class Plan:
    """A `path` whose time zero is `origin`, plus a `blend` that decays to zero from `begin` on.

    The path is in the robot's joint order, and brakes after its last point.
    """

    path: Spline
    origin: float = 0.0
    begin: float = 0.0
    duration: float = 0.0  # to the last point
    cubic: bool = False
    efforts: Spline | None = None
    start: Array = field(default_factory=lambda: np.zeros(0))  # the state that the blend is from
    blend: Spline | None = None
    goal: Goal | None = None
    failure: str = ""  # why this stop runs in place of the goal's own plan
    is_soft = False

    @property
    def joined_at(self) -> float:
        """The time from which the reference is exactly on the path."""
        return self.begin + (0.0 if self.blend is None else self.blend.end_time)

    @property
    def end(self) -> float:
        """The time from which it is at rest."""
        return max(self.origin + self.path.end_time, self.joined_at)

    def sample(self, t: float) -> Array:
        """Position, velocity and acceleration at time t, as three rows."""
        state = self.path.sample(t - self.origin)
        if self.blend is not None and t - self.begin < self.blend.end_time:
            state += self.blend.sample(t - self.begin)
        return state

    def sample_many(self, times: Array) -> Array:
        """The same with shape (N, 3, n), for many times that count from `origin`."""
        states, skipped = self.path.sample_many(times), self.begin - self.origin
        return states if self.blend is None else states + self.blend.sample_many(times - skipped)

    def effort(self, t: float) -> Array | None:
        """The feed-forward torque, if any."""
        if self.efforts is None or t - self.origin < self.efforts.knots[0]:
            return None
        return np.asarray(self.efforts.sample(t - self.origin)[0])


class Planner:
    """Turns trajectories into plans for one arm."""

    def __init__(self, envelope: Envelope, settings: ControlSettings) -> None:
        self.envelope = envelope
        acceleration = settings.blend_acceleration.resolve(envelope.names)
        self._reach = settings.blend_distance.resolve(envelope.names, 0.2 * envelope.radian)
        cure = "Add them, or set allow_partial_joints_goal."
        self._if_partial = "" if settings.allow_partial_joints_goal else cure
        slew = settings.torque_rate_limit.resolve(envelope.names, np.inf)
        jerk = settings.blend_jerk.resolve(envelope.names, np.nan)
        self.limits = ReferenceLimits(envelope, acceleration, jerk, slew)
        self.slow_speed = np.minimum(settings.move_speed * self.limits.rated, self.limits.velocity)
        self._rate_limit = slew, not settings.arm_adds_gravity

    def prepare(self, trajectory: Trajectory, here: Array, elapsed: float = 0.0) -> Plan:
        """Interpolate and check a trajectory, for an arm that is `here` after `elapsed` of it."""
        times, (q, v, a, efforts) = trajectory.times, self.tables(trajectory, here, elapsed)
        if v is None and times[0] > SHORTEST_MOVE:  # pass through the first point too
            v = smooth_velocities(np.insert(times, 0, 0.0), np.vstack([here, q]))[1:]
        elif v is None:
            v = smooth_velocities(times, q)

        stop = stop_curve(np.array([q[-1], v[-1], np.zeros_like(here)]), self.limits)
        knots = np.append(times, times[-1] + stop.knots[1:])
        path = Spline(knots, np.concatenate([hermite(times, q, v, a), stop.pieces]), stop.end)
        extra = None if efforts is None else lambda times: efforts.sample_many(times)[:, 0]
        self.envelope.check(path.sample_many, times, start=here, extra_effort=extra)
        self.envelope.check_rate(path.sample_many, times, *self._rate_limit)
        braking = np.unique([times[-1], knots[-1]])
        self.envelope.check(path.sample_many, braking, start=here, position_only=True)
        cubic = trajectory.velocities is not None and a is None
        return Plan(path, duration=trajectory.duration, cubic=cubic, efforts=efforts)

    def tables(
        self, trajectory: Trajectory, here: Array, elapsed: float
    ) -> tuple[Array, Array | None, Array | None, Spline | None]:
        """q, v, a and the efforts in the robot's joint order, and on the turn nearest `here`."""
        times, columns = (
            trajectory.times,
            trajectory._columns(self.envelope.names, self._if_partial),
        )

        def spread(table: Array | None, rest: Array | float = 0.0) -> Array | None:
            if table is None or columns is None:
                return table
            full = np.full((len(table), len(here)), rest)
            full[:, columns] = table
            return full

        q = spread(trajectory.positions, here)
        assert q is not None
        if any_true(continuous := self.envelope.continuous):
            q = unwrapped(q, continuous)
            joined = q[min(int(np.searchsorted(times, elapsed)), len(q) - 1)]
            q = q + continuous * np.round((here - joined) / math.tau) * math.tau
        efforts = _effort_spline(times, spread(trajectory.efforts))
        return q, spread(trajectory.velocities), spread(trajectory.accelerations), efforts

    def join(self, plan: Plan, state: Array, origin: float, begin: float) -> Plan:
        """The plan with its time zero at `origin`, for a reference that has `state` at `begin`.

        The way to a later first point is interpolated, as joint_trajectory_controller does it.
        One that is due too soon for that is blended into, if it is within `blend_distance`.
        """
        gap = state - plan.path.sample(begin - origin)
        lead, excess = float(origin + plan.path.knots[0] - begin), abs(gap[0]) - self._reach
        is_near, joint = excess.max() <= 1e-9, int(excess.argmax())
        if lead < SHORTEST_MOVE and not is_near:
            raise TrajectoryError(
                f"The trajectory starts {abs(gap[0, joint]):.3g} away from where "
                f"{self.envelope.names[joint]} is, and blend_distance is {self._reach[joint]:g}. "
                "Start from the current position, or give the first point a later time."
            )
        blend = blend_curve(gap, state, self.limits) if is_near and lead < _BLEND_BELOW else None
        if blend is None or (lead >= SHORTEST_MOVE and not self._is_better(blend, lead)):
            blend = between(gap, np.zeros_like(gap), lead, cubic=plan.cubic)
        return replace(plan, origin=origin, begin=begin, start=state, blend=blend)

    def _is_better(self, blend: Spline, lead: float) -> bool:
        """Whether a blend is gentler than interpolation, and stays within `blend_distance`."""
        farthest = abs(blend.sample_many(blend.knots)[:, 0]).max(axis=0)
        return blend.end_time > lead and within(farthest, self._reach + 1e-9)

    def check_join(self, plan: Plan) -> None:
        """Refuse a plan that passes a limit on the way from its start to its path."""
        knots = np.unique([plan.begin, plan.joined_at]) - plan.origin
        if len(knots) > 1:
            self.envelope.check(plan.sample_many, knots, start=plan.start[0])
            self.envelope.check_rate(plan.sample_many, knots, *self._rate_limit)


def _effort_spline(times: Array, efforts: Array | None) -> Spline | None:
    """Linear from zero at time zero, and back to zero after the last point."""
    if efforts is None or not efforts.any():
        return None
    zero = np.zeros(efforts.shape[1])
    knots = np.concatenate([[min(0.0, times[0] - 1e-6)], times, [times[-1] + _EFFORT_RELEASE]])
    return Spline(knots, hermite(knots, np.vstack([zero, efforts, zero])), zero)

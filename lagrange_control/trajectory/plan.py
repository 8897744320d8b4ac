"""From a trajectory to a reference: the slow preparation, and the quick join."""

import math
from dataclasses import dataclass

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.errors import TrajectoryError, unknown
from lagrange_control.settings.control import ControlSettings
from lagrange_control.trajectory.envelope import Envelope
from lagrange_control.trajectory.reference import SHORTEST_MANOEUVRE, Reference, stop_from
from lagrange_control.trajectory.spline import Spline, between, hermite, smooth_velocities
from lagrange_control.trajectory.stream_limits import StreamLimits
from lagrange_control.trajectory.torque_rate import TorqueRate
from lagrange_control.trajectory.trajectory import Trajectory

_BLEND_BELOW = 0.25  # s: a first point that comes later than this is reached exactly on time
_EFFORT_RELEASE = 0.1  # s, over which a feed-forward effort ends


@dataclass(frozen=True, eq=False)
class Plan:
    """A trajectory as a checked spline in the robot's joint order, braking after its last point."""

    path: Spline
    duration: float  # to the last point
    cubic: bool
    efforts: Spline | None


class Planner:
    """Turns trajectories into references for one arm."""

    def __init__(self, envelope: Envelope, settings: ControlSettings) -> None:
        self.envelope = envelope
        self.acceleration = settings.blend_acceleration.resolve(envelope.names)
        self._reach = settings.blend_distance.resolve(envelope.names, 0.2 * envelope.radian)
        self._allow_partial = settings.allow_partial_joints_goal
        slew = settings.torque_rate_limit.resolve(envelope.names, np.inf)
        jerk = settings.blend_jerk.resolve(envelope.names, np.nan)
        self.limits = StreamLimits(envelope, self.acceleration, jerk, slew)
        self._torque_rate = TorqueRate(envelope, slew, settings.arm_adds_gravity)

    def prepare(self, trajectory: Trajectory, here: Array, elapsed: float = 0.0) -> Plan:
        """Interpolate and check a trajectory, for an arm that is `here` after `elapsed` of it."""
        times, (q, v, a, efforts) = trajectory.times, self.tables(trajectory, here, elapsed)
        if v is None and times[0] > SHORTEST_MANOEUVRE:  # pass through the first point too
            v = smooth_velocities(np.insert(times, 0, 0.0), np.vstack([here, q]))[1:]
        elif v is None:
            v = smooth_velocities(times, q)

        last = np.stack([q[-1], v[-1], np.zeros_like(here)])
        knots, coefficients, end = times, hermite(times, q, v, a), q[-1]
        if v[-1].any():
            after, states = stop_from(last, self.envelope, self.acceleration)
            knots, end = np.append(times, times[-1] + after[1:]), states[-1, 0]
            stop = hermite(after, *states.transpose(1, 0, 2))
            coefficients = np.concatenate([coefficients, stop])
        cubic = trajectory.velocities is not None and a is None
        plan = Plan(Spline(knots, coefficients, end), trajectory.duration, cubic, efforts)
        self._check(plan, times, here)
        return plan

    def tables(
        self, trajectory: Trajectory, here: Array, elapsed: float
    ) -> tuple[Array, Array | None, Array | None, Spline | None]:
        """q, v, a and the efforts in the robot's joint order, and on the turn nearest `here`."""
        times, columns = trajectory.times, self._columns(trajectory)

        def spread(table: Array | None, rest: Array | float = 0.0) -> Array | None:
            if table is None:
                return None
            full = np.full((len(table), len(here)), rest)
            full[:, columns] = table
            return full

        q = spread(trajectory.positions, here)
        assert q is not None
        joined = q[min(int(np.searchsorted(times, elapsed)), len(q) - 1)]
        q += self.envelope.continuous * np.round((here - joined) / math.tau) * math.tau
        efforts = _effort_spline(times, spread(trajectory.efforts))
        return q, spread(trajectory.velocities), spread(trajectory.accelerations), efforts

    def join(self, plan: Plan, running: Reference, now: float, origin: float) -> Reference:
        """The reference that leaves `running` for a plan whose time zero is `origin`."""
        begin = max(now, origin)
        state = running.sample(begin)
        gap = state - plan.path.sample(begin - origin)
        lead = float(origin + plan.path.knots[0] - begin)
        duration = lead
        if lead < SHORTEST_MANOEUVRE or (lead < _BLEND_BELOW and self._too_far(gap) is None):
            duration = max(lead, self._blend_time(state[0], gap))
        offset = between(gap, np.zeros_like(gap), duration, cubic=plan.cubic and duration == lead)
        return Reference(
            plan.path,
            origin,
            begin,
            end=max(origin + plan.path.knots[-1], begin + duration),
            offset=offset,
            offset_end=begin + duration,
            efforts=plan.efforts,
            earlier=running.between(now, begin) if begin > now else (),
        )

    def check_join(self, reference: Reference) -> None:
        """Refuse a start that is too far to blend, or a way there that passes a limit."""
        path, offset, skipped = reference.path, reference.offset, reference.begin - reference.origin
        assert offset is not None
        gap = offset.sample(0.0)
        on_time = math.isclose(offset.knots[1], path.knots[0] - skipped, abs_tol=1e-9)
        if not on_time and (joint := self._too_far(gap)) is not None:
            raise TrajectoryError(
                f"The trajectory starts {abs(gap[0, joint]):.3g} away from where "
                f"{self.envelope.names[joint]} is, and blend_distance is {self._reach[joint]:g}. "
                "Start from the current position, or give the first point a later time."
            )

        def sample(times: Array) -> Array:
            return path.sample_many(times) + offset.sample_many(times - skipped)

        knots = skipped + offset.knots
        self.envelope.check(sample, knots, start=reference.sample(reference.begin)[0])
        self._torque_rate.check(sample, knots)

    def _too_far(self, gap: Array) -> int | None:
        excess = abs(gap[0]) - self._reach
        return int(excess.argmax()) if excess.max() > 1e-9 else None

    def _blend_time(self, q: Array, gap: Array) -> float:
        """From a quintic's peaks: 5.8 Δq/T² and 3.9 Δv/T in acceleration, 1.9 Δq/T in speed."""
        envelope = self.envelope
        return max(
            math.sqrt(5.8 * envelope.time_for(q, gap[0], self.acceleration)),
            3.9 * envelope.time_for(q, gap[1], self.acceleration),
            float(np.max(1.9 * abs(gap[0]) / (envelope.velocity / 2))),
            self._torque_rate.blend_time(q, gap),
            SHORTEST_MANOEUVRE,
        )

    def _check(self, plan: Plan, times: Array, here: Array) -> None:
        path, efforts = plan.path, plan.efforts
        extra = None if efforts is None else lambda times: efforts.sample_many(times)[:, 0]
        self.envelope.check(path.sample_many, times, start=here, extra_effort=extra)
        self._torque_rate.check(path.sample_many, times)
        braking = path.knots[len(times) - 1 :]
        self.envelope.check(path.sample_many, braking, start=here, position_only=True)

    def _columns(self, trajectory: Trajectory) -> list[int]:
        names, given = self.envelope.names, trajectory.joint_names
        if given is None:
            if (count := trajectory.positions.shape[1]) != len(names):
                raise TrajectoryError(
                    f"The trajectory has {count} joints, and the robot has {len(names)}: "
                    f"{', '.join(names)}."
                )
            return list(range(count))
        for name in given:
            if name not in names:
                raise TrajectoryError(unknown("joint", name, names))
        if (missing := [name for name in names if name not in given]) and not self._allow_partial:
            raise TrajectoryError(
                f"The trajectory lacks {', '.join(missing)}. Add them, or set "
                "allow_partial_joints_goal."
            )
        return [names.index(name) for name in given]


def _effort_spline(times: Array, efforts: Array | None) -> Spline | None:
    """Linear from zero at time zero, and back to zero after the last point."""
    if efforts is None or not efforts.any():
        return None
    zero = np.zeros(efforts.shape[1])
    knots = np.concatenate([[min(0.0, times[0] - 1e-6)], times, [times[-1] + _EFFORT_RELEASE]])
    return Spline(knots, hermite(knots, np.vstack([zero, efforts, zero])), zero)

"""What the settings ask of a trajectory before it runs: to be slowed, or to be free."""

import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.collision.checker import CollisionChecker
from lagrange_control.errors import TrajectoryError
from lagrange_control.trajectory.plan import Plan, Planner
from lagrange_control.trajectory.trajectory import Trajectory

MOST_SLOWDOWN = 100.0
_HEADROOM = 1.1  # more than the limits ask for, which leaves feedback some torque
_OVERSHOOT = 0.005  # rad
_PRECISION = 1.05
_PIECES = 100  # at a time, so that a control loop on another thread is not held up
_SAG = 5e-4  # rad or m: how far the curve may stray from the straight lines that are checked


class CollisionRefusal(TrajectoryError):
    """A refusal that no limiting of the motion would cure."""


def screened_plan(
    planner: Planner,
    trajectory: Trajectory,
    state: Array,
    times: tuple[float, float],
    may_slow: bool,
    checker: CollisionChecker | None,
) -> tuple[Plan, float]:
    """The checked plan from `state`, and the factor by which it was slowed.

    `times` are the trajectory's time zero, and the time of `state`.
    """
    origin, begin = times

    def prepare(candidate: Trajectory) -> Plan:
        plan = planner.prepare(candidate, state[0], begin - origin)
        planner.check_join(plan := planner.join(plan, state, origin, begin))
        return plan

    if (late := begin - origin - trajectory.duration) > 0:
        raise TrajectoryError(f"The trajectory ended {late:.3g} s ago, by its stamp.")
    plan, factor = _slowed(prepare, trajectory) if may_slow else (prepare(trajectory), 1.0)
    if checker is not None:
        _require_free(checker, plan)
    return plan, factor


def require_no_overshoot(planner: Planner, plan: Plan) -> None:
    """Raise if the speed that the arm has would carry it past the first point, and back."""
    if (skipped := plan.begin - plan.origin) < plan.path.knots[0]:
        q, v, _ = plan.sample_many(np.linspace(skipped, plan.path.knots[0], 12)).transpose(1, 0, 2)
        stop = q[0] + v[0] * abs(v[0]) / (2 * planner.limits.acceleration)
        ends, slack = np.array([q[0], stop, q[-1]]), _OVERSHOOT * planner.envelope.radian
        if ((q > ends.max(axis=0) + slack) | (q < ends.min(axis=0) - slack)).any():
            raise TrajectoryError("The way to the first point overshoots it.")


def _slowed(prepare: Callable[[Trajectory], Plan], trajectory: Trajectory) -> tuple[Plan, float]:
    """The plan of the trajectory, and the factor on its times that `prepare` needs to accept it.

    Stretching all times alike keeps the path and the planner's own profile of speed.
    """
    try:
        return prepare(trajectory), 1.0
    except TrajectoryError as error:
        refusal = error
    fails, passes = 1.0, MOST_SLOWDOWN
    try:
        prepare(_stretched(trajectory, passes))
    except TrajectoryError as error:
        if str(error) == str(refusal):  # it has nothing to do with time
            raise
        raise TrajectoryError(f"Even {passes:g} times slower: {error}") from None
    while passes > _PRECISION * fails:
        factor = min(math.sqrt(fails * passes), 2 * fails)
        try:
            prepare(_stretched(trajectory, factor))
            passes = factor
        except TrajectoryError:
            fails = factor
    for factor in (passes * _HEADROOM, passes):
        with suppress(TrajectoryError):
            return prepare(_stretched(trajectory, factor)), factor
    raise refusal


def _stretched(trajectory: Trajectory, factor: float) -> Trajectory:
    v, a = trajectory.velocities, trajectory.accelerations
    return Trajectory(
        factor * trajectory.times,
        trajectory.positions,
        None if v is None else v / factor,
        None if a is None else a / factor**2,
        joint_names=trajectory.joint_names,
        efforts=trajectory.efforts,
    )


def _require_free(checker: CollisionChecker, plan: Plan) -> None:
    """Also on its way to the first point, and as it brakes after the last."""
    assert plan.blend is not None
    knots, skipped = plan.path.knots, plan.begin - plan.origin
    knots = np.union1d(knots[knots > skipped], skipped + plan.blend.knots)
    margins = checker.margins_from(plan.start[0])
    if found := collision_along(checker, plan.sample_many, knots, margins):
        raise CollisionRefusal(
            f"The trajectory collides, or comes within the collision_margin: {found}. If that "
            "contact is meant, or the shapes are wrong, set avoid_collisions to false."
        )


def collision_along(
    checker: CollisionChecker,
    sample: Callable[[Array], Array],
    knots: Array,
    margins: Array | float,
) -> str | None:
    """The first loss of a margin, in words. `sample` gives (N, 3, n) states between the `knots`."""
    for first in range(0, max(len(knots) - 1, 1), _PIECES):
        times = _fine_times(sample, knots[first : first + _PIECES + 1])
        if found := checker.first_collision(sample(times)[:, 0], margins):
            return f"at {np.interp(found[0], np.arange(len(times)), times):.2f} s, {found[1]}"
    return None


def _fine_times(sample: Callable[[Array], Array], knots: Array) -> Array:
    if len(knots) == 1:
        return knots
    spans = np.diff(knots)
    inside = knots[:-1, None] + spans[:, None] * [0.01, 0.25, 0.75, 0.99]
    bend = abs(sample(inside.ravel())[:, 2]).reshape(len(spans), -1).max(axis=1)
    steps = np.clip(np.ceil(spans * np.sqrt(bend / (8 * _SAG))), 1, 1000)  # sag = a h² / 8
    return np.interp(np.arange(steps.sum() + 1), np.append(0, steps.cumsum()), knots)

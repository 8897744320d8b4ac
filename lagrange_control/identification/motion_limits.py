"""The limits of an exciting motion: position ranges, speeds, efforts, the floor and collisions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.collision.checker import CollisionChecker, checker_with_floor, guess_note
from lagrange_control.collision.kinematics import Kinematics, upward
from lagrange_control.description.robot import Robot
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import SettingError, unknown, warn
from lagrange_control.identification.options import ExciteOptions
from lagrange_control.settings.schema import Setting

_ERROR = 0.01  # m beyond the margin, since an arm that is not yet identified tracks badly
_GUESS = 0.04  # m beyond the margin, where the shapes are capsules
_AIM = 0.02  # m more, since a penalty lets the motion go a little past its aim
_CLEARANCE = 0.1  # m. Links are thicker than the points that we know of.
_REACH, _SPEED = (1.0, 0.2), (np.pi, 0.5)  # for a turning and for a sliding joint
_PLACEHOLDER_SPEED = 20.0  # CAD exporters write 100 for every joint
_LEAST_TRAVEL = 1e-4
_RANGE = Setting("numbers", (), "A joint's lowest and highest position.", sizes=(2,))


def wanted_margins(checker: CollisionChecker, robot: Robot) -> Array:
    """For each pair, the gap that a pose should have. The floor has a rule of its own."""
    margins = checker.margins_for(robot.scene.margin + np.where(checker.is_guess, _GUESS, _ERROR))
    return np.where(_on_floor(checker), -np.inf, margins)


class Clearance:
    """The gap that each pair of shapes must keep, and the wider one that the design aims at."""

    def __init__(self, checker: CollisionChecker, robot: Robot, pose: Array) -> None:
        self.checker = checker
        on_floor = _on_floor(checker)
        wanted = np.where(on_floor, robot.scene.margin + _ERROR, wanted_margins(checker, robot))
        # Capsules are guesses, so a collision between them does not rule out the user's pose.
        for collision in checker.collisions(pose, np.where(on_floor | checker.is_guess, -9, 0))[:1]:
            raise SettingError(f"At the pose, {collision}. Give another `pose`.")
        gaps = checker.distances(pose[None], 2 * (wanted + _AIM))[0]
        gaps[on_floor & (gaps <= 0)] = -np.inf  # a hub that is level with the floor
        self.least = np.minimum(wanted, np.minimum(gaps / 2, gaps - 1e-3))
        self._aim = np.minimum(wanted + _AIM, np.minimum(gaps * 0.75, gaps - 5e-4))

    def shortfall(self, q: Array) -> Array:
        """For each row of q, the sum of the squared amounts by which gaps are under their aim."""
        lack = np.maximum(self._aim - self.checker.distances(q, self._aim), 0.0)
        return np.array((lack**2).sum(axis=1))

    def kept_along(self, q: Array) -> bool:
        """Whether the path through the rows of q keeps every gap."""
        return self.checker.first_collision(q, self.least) is None


def _on_floor(checker: CollisionChecker) -> np.ndarray:
    return np.array([second == "floor" for _, second in checker.names], dtype=bool)


@dataclass(frozen=True, eq=False)
class MotionLimits:
    """What the motion keeps within, and the pose that it starts and ends at."""

    pose: Array
    lower: Array
    upper: Array
    speed: Array
    effort: Array
    floor: float | None
    lowest: Array  # for each point of `heights`; −inf without a floor
    clearance: Clearance

    def overshoot(self, displacement: Array, velocity: Array) -> Array:
        """For each joint, the factor by which a motion about the pose is too wide or too fast."""
        shares = [displacement / (end - self.pose) for end in (self.lower, self.upper)]
        factor: Array = np.max([*shares, np.abs(velocity) / self.speed], axis=(0, 1))
        return factor


def heights(model: Model, q: Array) -> Array:
    """How high above the root each moving link's origin and centre of mass are: (N, points)."""
    poses, up = Kinematics(model.mechanism).poses(q), np.append(upward(model.robot), 0.0)
    columns = []
    for link, (body, pose) in model.mechanism.frames.items():
        center = np.append(model.robot.link(link).inertial.center, 1.0)
        columns += [up @ poses[body] @ x for x in (pose[:, 3], pose @ center) if body >= 0]
    return np.column_stack(columns)


def motion_limits(
    model: Model, options: ExciteOptions, ranges: Mapping[str, Sequence[float]], floor: bool
) -> MotionLimits:
    """Combine the URDF's limits with the user's wishes, or say which of them cannot be met."""
    robot, names = model.robot, model.joint_names
    sliding = np.array([joint.kind == "prismatic" for joint in robot.coordinates], dtype=int)
    lower, upper = _ranges(robot, options.position_share, ranges)
    reach = np.where([name in ranges for name in names], np.inf, np.take(_REACH, sliding))
    reach = options.reach.resolve(names, reach)
    effort = options.effort_share * robot.values("effort")
    level = options.floor if floor else -np.inf

    candidates = _candidate_poses(robot, options, lower, upper, reach)
    points = heights(model, candidates)
    around = candidates[0] + np.random.default_rng(0).uniform(-1, 1, (20, len(names)))
    level_of = np.where(np.ptp(heights(model, around), axis=0) > 1e-4, level, -np.inf)
    clearance = (points - level_of).min(axis=1)
    load = (np.abs(model.gravity(candidates)) / effort).max(axis=1)
    checker = checker_with_floor(robot, level if floor else None)
    _require_shapes(checker, options, ranges, names)
    possible = (clearance > 0) & (load < 1)
    good = (clearance > min(2 * _CLEARANCE, 0.7 * clearance.max())) & (load < 0.8)
    free = checker.free(candidates, wanted_margins(checker, robot))
    ranks = (good & free, possible & free, good, possible)
    best = int(np.argmax(next((rank for rank in ranks if rank.any()), possible)))
    pose = candidates[best]
    for index in np.flatnonzero(np.minimum(pose - lower, upper - pose) < _LEAST_TRAVEL)[:1]:
        raise SettingError(
            f"The pose puts {names[index]} at {pose[index]:.4g}, which is not inside its range of "
            f"{lower[index]:.4g} to {upper[index]:.4g}. Change the pose, range or share."
        )
    if clearance[best] < _LEAST_TRAVEL:
        raise SettingError(
            f"At the pose, part of the arm is at a height of {clearance[best] + level:.3f} m, and "
            f"the floor is at {level:g} m. Give another `pose` or `floor`, or none for the floor."
        )
    if load[best] >= 1:
        raise SettingError(
            f"Holding the pose takes {load[best] * options.effort_share:.0%} of an effort limit. "
            "Give another `pose`, or a larger `effort_share`."
        )
    lowest = level_of + np.minimum(_CLEARANCE, (points[best] - level_of) / 2)
    speed = options.velocity_share * _speed_limits(robot, np.take(_SPEED, sliding))
    lower, upper = np.maximum(lower, pose - reach), np.minimum(upper, pose + reach)
    bounds = lower, upper, speed, effort, level if floor else None, lowest
    return MotionLimits(pose, *bounds, Clearance(checker, robot, pose))


def _require_shapes(
    checker: CollisionChecker,
    options: ExciteOptions,
    ranges: Mapping[str, Sequence[float]],
    names: Sequence[str],
) -> None:
    """Capsules miss a third of all contacts, so with those the user says where the arm is free."""
    reach = options.reach.resolve(names, np.nan)
    is_open = np.isnan(reach) & [name not in ranges for name in names]
    if checker.is_guess.any() and is_open.any():
        problem, cure = guess_note(checker)
        raise SettingError(
            f"{problem} An exciting motion must not rely on those. {cure} Or give a `reach` or a "
            "range for each joint, within which you know the arm to be free."
        )


def _ranges(
    robot: Robot, share: float, ranges: Mapping[str, Sequence[float]]
) -> tuple[Array, Array]:
    lower, upper = robot.values("lower"), robot.values("upper")
    margin = np.nan_to_num(upper - lower, posinf=0.0) * (1 - share) / 2
    lower, upper = lower + margin, upper - margin
    for name, given in ranges.items():
        if name not in robot.joint_names:
            raise SettingError(f"ranges: {unknown('joint', name, robot.joint_names)}")
        low, high = _RANGE.parse(f"The range of {name}", given, None) or (-np.inf, np.inf)
        index = robot.joint_names.index(name)
        if min(high, upper[index]) - max(low, lower[index]) < 4 * _LEAST_TRAVEL:
            raise SettingError(
                f"The range of {name}, {low:g} to {high:g}, leaves it no room between "
                f"{lower[index]:.4g} and {upper[index]:.4g}. Ranges are in radians or metres, the "
                "lower end first. To hold a joint still, leave it out of `joints`."
            )
        lower[index], upper[index] = max(low, lower[index]), min(high, upper[index])
    return lower, upper


def _candidate_poses(
    robot: Robot, options: ExciteOptions, lower: Array, upper: Array, reach: Array
) -> Array:
    """The user's pose. Where that is silent, poses with room on both sides, nearest zero first."""
    margin = np.minimum(np.minimum(reach, (upper - lower) / 2), 1e3)
    low, high = lower + margin / 2, upper - margin / 2
    first = np.clip(0.0, lower + margin, upper - margin)
    shifts = np.random.default_rng(0).uniform(-np.pi, np.pi, (500, len(first)))
    shifts *= np.linspace(0, 1, len(shifts))[:, None]
    given = options.pose.resolve(robot.joint_names, np.nan)
    poses = np.where(np.isnan(given), np.clip(first + shifts, low, high), given)
    return poses if np.isnan(given).any() else poses[:1]


def _speed_limits(robot: Robot, usual: Array) -> Array:
    limits = robot.values("velocity")
    if (doubtful := limits > _PLACEHOLDER_SPEED).any():
        warn(
            f"No believable velocity limit for {', '.join(np.array(robot.joint_names)[doubtful])}: "
            "taking π rad/s or 0.5 m/s. Set joint.<name>.velocity to the real one."
        )
    return np.where(doubtful, usual, limits)

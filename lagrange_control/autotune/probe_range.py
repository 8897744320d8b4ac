"""How far the probe may take each joint: inside its limits, and clear of everything."""

from typing import NamedTuple

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.collision.checker import CollisionChecker
from lagrange_control.errors import RunError
from lagrange_control.trajectory.envelope import Envelope

REACH = 0.125  # rad each way, where there is room
OVERSHOOT = 0.06  # rad beyond that, at which the arm is stopped
WEIGHING_REACH, POSE_REACH = 0.1, 0.6  # rad: each way through a further pose, and to a drawn one
MOST_POSES = 50
_LEAST = 0.05  # rad each way, which the relay needs
_CLEARANCE = 0.02  # m, for the joints that are held softly meanwhile


class ProbeRange(NamedTuple):
    """The pose, the range of each joint's probe, and each joint's `probe_unit`."""

    pose: Array
    low: Array
    high: Array
    unit: Array


def probe_unit(envelope: Envelope) -> Array:
    """One radian, or less for a slide, a short stroke or a slow joint."""
    unit: Array = np.minimum.reduce(
        [envelope.radian, envelope.upper - envelope.lower, envelope.velocity]
    )
    return unit


def range_around(envelope: Envelope, checker: CollisionChecker, pose: Array) -> ProbeRange:
    """Raises RunError, naming each joint that has too little room, and the cure."""
    unit, size = probe_unit(envelope), len(pose)
    margins, ends, problems = _margins(envelope, checker, pose), np.empty((2, size)), []
    for joint, name in enumerate(envelope.names):
        wanted, needed = (np.array([REACH, _LEAST]) + OVERSHOOT) * unit[joint]
        length = "rad" if envelope.turning[joint] else "m"
        for side, (sign, limit) in enumerate(((-1, envelope.lower), (1, envelope.upper))):
            free = min(sign * (limit[joint] - pose[joint]), wanted)
            obstacle = f"its {'upper' if side else 'lower'} limit"
            path = np.array([pose, pose + sign * free * np.eye(size)[joint]])
            if free > 0 and (found := checker.first_collision(path, margins)):
                free *= found[0]
                obstacle = f"where {found[1].first} nears {found[1].second}"
            ends[side, joint] = pose[joint] + sign * (free - OVERSHOOT * unit[joint])
            if free < needed:
                problems.append(
                    f"{name} is {max(free, 0):.2g} {length} from {obstacle}, and needs "
                    f"{needed:.2g}. Move it by {-sign * (wanted - free):+.2g} {length}."
                )
    if problems:
        raise RunError(" ".join(["The arm has no room to be tuned here.", *problems]))
    return ProbeRange(pose, ends[0], ends[1], unit)


def _margins(envelope: Envelope, checker: CollisionChecker, pose: Array) -> Array:
    margins = checker.margins_from(pose)
    wide = checker.margins_from(pose, envelope.model.robot.scene.margin + _CLEARANCE)
    return np.where(wide > margins + _CLEARANCE - 1e-3, wide, margins)


def further_poses(
    envelope: Envelope, checker: CollisionChecker, start: Array, wanted: Array | int, tool: str
) -> list[Array]:
    """The `wanted` poses, checked for a round trip from `start`, or that many drawn ones.

    Those never lower the tool, since a table may not have been declared.
    """
    unit, margins = probe_unit(envelope), _margins(envelope, checker, start)
    reach, model, poses = WEIGHING_REACH * unit, envelope.model, [start]

    def obstacle(pose: Array) -> str:
        if (outside := (pose - reach < envelope.lower) | (pose + reach > envelope.upper)).any():
            return f"{envelope.names[int(outside.argmax())]} is too near a limit there"
        path = np.array([poses[-1] - reach * (len(poses) > 1), pose - reach, pose + reach])
        found = checker.first_collision(np.vstack([path, pose - reach, start]), margins)
        return f"{found[1].first} nears {found[1].second} on the way" if found else ""

    if not isinstance(wanted, int):
        for number, pose in enumerate(wanted, 1):
            if words := obstacle(pose):
                raise RunError(f"The arm was not moved. Pose {number} will not do: {words}.")
            poses.append(pose)
        return poses[1:]
    draws = np.random.default_rng(0).uniform(-1, 1, (60 * wanted, len(start)))
    for pose in start + (POSE_REACH * unit - reach) * draws:
        fall = (model.pose(pose, tool) - model.pose(start, tool))[:3, 3].dot(model.robot.gravity)
        if len(poses) <= wanted and fall <= 1e-9 and not obstacle(pose):
            poses.append(pose)
    if len(poses) <= wanted:
        raise RunError("The arm has no room for further poses here. Give the poses yourself.")
    return poses[1:]

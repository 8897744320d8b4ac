"""size: the torque, speed and power that a motion, or the whole workspace, needs."""

# ruff: noqa: RUF009

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.description.inertial import Inertial
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import InputError, SettingError
from lagrange_control.motion.path import for_robot
from lagrange_control.motion.payload_torques import PayloadTorques
from lagrange_control.motion.workspace import WorstCaseSearch
from lagrange_control.settings.schema import Group, PerJoint, setting
from lagrange_control.trajectory.trajectory import Trajectory

_MOST_SAMPLES = 200_000
_SAMPLES = 4000
_RUN_UP = 0.5  # s to full speed, where no acceleration is given


@dataclass(frozen=True)
class SizeOptions(Group):
    payload_mass: float = setting(0.0, unit="kg", low=0, high=1e4)
    """A payload."""
    payload_center: tuple[float, ...] = setting(
        (0.0, 0.0, 0.0), unit="m", sizes=(3,), low=-9, high=9
    )
    """Its centre in `tool_link`."""
    payload_inertia: tuple[float, ...] = setting((0.0,) * 6, unit="kg·m²", sizes=(6,))
    """About that centre: xx, xy, xz, yy, yz, zz."""
    tool_link: str = setting("")
    """The link that carries it. Default: the tip."""
    effort_share: float = setting(1.0, low=0.01, high=1)
    """The share of each effort limit that the largest payload may use."""
    velocity_share: float | None = setting(None, low=0, high=1)
    """Without a motion: the share of each velocity limit. Default: 0.5."""
    acceleration: PerJoint = setting(None, unit="rad/s² or m/s²", low=0)
    """Without a motion: each joint's. Default: that speed in half a second."""


@dataclass(frozen=True, eq=False)
class Sizing:
    """Each figure has one entry for each joint. Power is mechanical: torque times speed.

    `max_payload` is the largest mass, in place of `payload_mass`, that keeps every joint within
    its effort limit. It is NaN if none does, and infinite if no limit bounds it.
    `max_static_payload` is the same for an arm that stands still at each position.
    """

    joint_names: tuple[str, ...]
    effort_limit: Array
    velocity_limit: Array
    holding_torque: Array
    peak_torque: Array
    rms_torque: Array
    peak_speed: Array
    rms_speed: Array
    peak_power: Array
    rms_power: Array
    max_payload: float
    limiting_joint: str | None
    max_static_payload: float
    speeds: Array = field(repr=False)  # (N, n), as are the torques at them
    torques: Array = field(repr=False)


def size(model: Model, motion: Trajectory | None = None, **options: Any) -> Sizing:
    """Each joint's torque, speed and power, and the largest payload. Torques include friction.

    `payload_mass` sits at `payload_center` of `tool_link`, with `payload_inertia`. The largest mass
    there may use `effort_share` (1) of each limit.

    Without a `motion`, the peaks are the worst over all
    positions within the limits, speeds up to `velocity_share` (0.5) of theirs, and accelerations
    up to `acceleration` (that speed in 0.5 s). The RMS is then over uniform samples of those.
    """
    if not isinstance(model, Model):
        raise InputError(f"size takes a Model, not {type(model).__name__}. Use Model(robot).")
    if not isinstance(motion, Trajectory | None):
        raise InputError(f"A motion is a Trajectory, not {type(motion).__name__}. See `retime`.")
    chosen, robot = SizeOptions().updated(options), model.robot
    robot.require_motors("Sizing")
    payloads = (
        Inertial.from_moments(m, chosen.payload_center, chosen.payload_inertia) for m in (0.0, 1.0)
    )
    bare, heavier = (
        model.with_robot(robot.with_payload(x, chosen.tool_link or None)) for x in payloads
    )
    load = PayloadTorques(bare, heavier, chosen.effort_share * robot.values("effort"))
    mass = chosen.payload_mass
    if motion is None:
        moving, still = _workspaces(load, chosen)
        typical, weights = moving.samples(_SAMPLES), None
        states = np.hstack([typical, moving.worst(mass), moving.worst(mass, power=True)])
        resting = still.worst(mass)
        (most, joint), (most_still, _) = moving.max_payload(), still.max_payload()
    else:
        if chosen.velocity_share is not None or chosen.acceleration:
            raise SettingError(
                "A motion has its own speeds: leave out velocity_share and acceleration."
            )
        typical, weights = _samples(for_robot(motion, robot))
        states, resting = typical, typical * np.array([1, 0, 0])[:, None, None]
        (most, joint), (most_still, _) = load.max_payload(states), load.max_payload(resting)
    speeds, torques = states[1], load.torques(states, mass)

    def peak_and_rms(values: Array) -> tuple[Array, Array]:
        squares = values[: typical.shape[1]] ** 2
        return abs(values).max(axis=0), np.sqrt(np.average(squares, axis=0, weights=weights))

    return Sizing(
        model.joint_names,
        robot.values("effort"),
        robot.values("velocity"),
        abs(load.torques(resting, mass)).max(axis=0),
        *peak_and_rms(torques),
        *peak_and_rms(speeds),
        *peak_and_rms(torques * speeds),
        most,
        joint,
        most_still,
        speeds,
        torques,
    )


def _workspaces(
    load: PayloadTorques, options: SizeOptions
) -> tuple[WorstCaseSearch, WorstCaseSearch]:
    """That of the moving arm, and that of the arm at rest."""
    robot = load.model.robot
    share = 0.5 if options.velocity_share is None else options.velocity_share
    speed = share * robot.values("velocity") if share else np.zeros(len(robot.joint_names))
    for joint in np.flatnonzero(np.isinf(speed))[:1]:
        raise SettingError(
            f"{robot.joint_names[joint]} has no velocity limit. Set `velocity`, give a motion, or "
            "set velocity_share to 0."
        )
    acceleration = options.acceleration.resolve(robot.joint_names, speed / _RUN_UP)
    return WorstCaseSearch(load, speed, acceleration), WorstCaseSearch(load, 0 * speed, 0 * speed)


def _samples(motion: Trajectory) -> tuple[Array, Array | None]:
    """States (3, N, n) that include both ends of every piece, and the time that each stands for."""
    times, spans = motion.times, np.diff(motion.times)
    if not len(spans):
        return np.array(motion.sample(times)), None
    steps = int(np.clip(_MOST_SAMPLES // len(spans), 2, max(5, _SAMPLES // len(spans))))
    shares = np.linspace(0, 1 - 1e-6, steps)  # the acceleration may jump at a point
    weights = spans[:, None] * np.convolve(np.diff(shares), [0.5, 0.5])
    states = motion.sample((times[:-1, None] + spans[:, None] * shares).ravel())
    return np.array(states), weights.ravel()

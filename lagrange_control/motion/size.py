"""size: the torque, speed and power that a motion, or the whole workspace, needs."""

# ruff: noqa: RUF009

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.optimize import minimize

from lagrange_control.arrays import Array
from lagrange_control.description.inertial import Inertial
from lagrange_control.dynamics.model import Model
from lagrange_control.dynamics.sampling import position_range
from lagrange_control.errors import InputError, SettingError
from lagrange_control.motion.path import for_robot
from lagrange_control.settings.schema import Group, PerJoint, setting
from lagrange_control.trajectory.trajectory import Trajectory

_NEGLIGIBLE = 1e-9  # N·m for each kilogram: the rounding of a joint that does not carry the payload
_TRIALS = 3000
_STARTS = 2  # for each joint and direction
_STEP = 1e-6
_MOST_SAMPLES = 200_000
_SAMPLES = 4000
_RUN_UP = 0.5  # s to full speed, where no acceleration is given


@dataclass(frozen=True, eq=False)
class PayloadTorques:
    """`heavier` is `model` with one kilogram of payload. States have shape (3, N, n)."""

    model: Model
    heavier: Model
    effort: Array

    def torques(self, states: Array, mass: float) -> Array:
        """With friction, and a payload of this mass."""
        rigid = self.model.inverse_dynamics(*states)
        if mass:
            rigid += mass * (self.heavier.inverse_dynamics(*states) - rigid)
        return rigid + self.model.friction(states[1], load=rigid)

    def max_payload(self, states: Array) -> tuple[float, str | None]:
        """The largest mass with which every state is within the limits, and the limiting joint.

        The rigid-body torque is linear in the mass, and the effort grows with that torque. So each
        state and joint allows one interval of masses.
        """
        bare, v = self.model.inverse_dynamics(*states), states[1]
        slope = self.heavier.inverse_dynamics(*states) - bare
        drives, is_loaded = self.model.mechanism.drives, abs(slope) > _NEGLIGIBLE
        low, high = (drives.load_under(v, side * self.effort) - bare for side in (-1, 1))
        ends = np.array([low, high]) / np.where(is_loaded, slope, 1.0)
        unloaded = np.where((low <= 0) & (high >= 0), np.inf, -np.inf)
        most = np.where(is_loaded, ends.max(axis=0), unloaded).min(axis=0)
        least = np.where(is_loaded, ends.min(axis=0), 0.0).max(axis=0)
        names = self.model.joint_names
        if most.min() < max(least.max(), 0.0):
            return math.nan, names[most.argmin() if most.min() < 0 else least.argmax()]
        return float(most.min()), names[most.argmin()] if np.isfinite(most.min()) else None


class WorstCaseSearch:
    """The search climbs from the worst of many samples, so it may fall a little short of a peak.

    States are (3, N, n), and positions that collide are among them.
    """

    def __init__(self, load: PayloadTorques, speed: Array, acceleration: Array) -> None:
        self._load = load
        lower, upper = position_range(load.model.robot)
        self._middle = np.array([(lower + upper) / 2, 0 * speed, 0 * speed])[:, None]
        self._half = np.array([(upper - lower) / 2, speed, acceleration])[:, None]

    def samples(self, count: int) -> Array:
        """Uniform, and the same on every call."""
        return self._states(self._shares(count))

    def worst(self, mass: float, *, power: bool = False) -> Array:
        """For each joint and direction, states with the most torque, or with the most power."""

        def demand(shares: Array) -> Array:
            states = self._states(shares)
            return self._load.torques(states, mass) * (states[1] if power else 1.0)

        def cost(x: Array, joint: int, scale: float) -> tuple[float, Array]:
            nudges = np.where(x > 0, -_STEP, _STEP)
            values = scale * demand(np.vstack([x, x + np.diag(nudges)]))[:, joint]
            return float(values[0]), (values[1:] - values[0]) / nudges

        shares, size = self._shares(_TRIALS), self._half.shape[2]
        shares[:, size:] = np.sign(shares[:, size:])  # the worst speeds are mostly the highest
        values, bounds = demand(shares), [(-1, 1)] * 3 * size
        found = []
        for joint, side in np.ndindex(size, 2):
            scale = (2 * side - 1) / (abs(values[:, joint]).max() + 1e-9)
            for start in shares[np.argsort(scale * values[:, joint])[:_STARTS]]:
                climb = minimize(
                    cost, start, (joint, scale), jac=True, bounds=bounds, options={"maxiter": 30}
                )
                found += [start, climb.x]
        return self._states(np.array(found))

    def max_payload(self) -> tuple[float, str | None]:
        """The largest payload and the limiting joint, by iterating mass and worst states."""
        states = self.samples(_TRIALS)
        mass, joint = self._load.max_payload(states)
        for _ in range(4):
            if math.isnan(mass):
                break
            before = mass
            states = np.hstack([states, self.worst(mass if math.isfinite(mass) else 0.0)])
            mass, joint = self._load.max_payload(states)
            if mass > 0.999 * before or math.isinf(mass):
                break
        return mass, joint

    def _shares(self, count: int) -> Array:
        return np.random.default_rng(0).uniform(-1, 1, (count, self._half.size))

    def _states(self, shares: Array) -> Array:
        by_order = shares.reshape(len(shares), 3, -1).transpose(1, 0, 2)
        return np.array(self._middle + self._half * by_order)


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

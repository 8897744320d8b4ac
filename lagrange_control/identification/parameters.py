"""The vector θ that the torque is linear in: τ = Y(q, v, a) θ."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.description.inertial import (
    PARAMETER_NAMES,
    Inertial,
    congruence_map,
    to_matrix,
    to_parameters,
)
from lagrange_control.description.robot import Robot
from lagrange_control.dynamics.model import Model
from lagrange_control.dynamics.sampling import sample_positions
from lagrange_control.errors import InputError

DRIVE_FIELDS = ("armature", "damping", "friction")
MOST_BODIES = 40
_SLIDING_SPEED = 0.02  # rad/s: below it, the sign of a measured speed is mostly noise
# The rank threshold, in N·m for a unit of a parameter. Where a URDF rounds π/2 to 1.57, parameters
# that have no effect on the real arm get a little less than this.
_NO_EFFECT = 0.015
_SMALLEST_SHOWN = 1e-3


class ParameterVector:
    """Ten numbers a moving body, then each drive's armature, damping and friction, then offsets.

    The attributes `inertial`, `armature`, `damping`, `friction` and `offset` are slices of θ.
    Friction that grows with the load is not linear in θ, and so no part of it.
    """

    def __init__(self, robot: Robot) -> None:
        self.robot = robot
        self.model = Model(robot)
        bodies, drives = self.model.mechanism.bodies, self.model.mechanism.drives
        if len(bodies) > MOST_BODIES:
            raise InputError(
                f"The robot has {len(bodies)} moving links, and the limit is {MOST_BODIES}. "
                "Choose one arm with `joints`."
            )
        self.ratios = drives.ratios
        self.link_names = [body.joint.child for body in bodies]
        self.drive_names = [body.joint.name for body in bodies] + [c.name for c in robot.couplings]
        self.own_drives = [self.drive_names.index(name) for name in robot.joint_names]
        parts = [self.model.inertial_parameters(), *(getattr(drives, x) for x in DRIVE_FIELDS)]
        parts.append(drives.torque_offset)
        self.values = np.concatenate(parts)
        ends = np.cumsum([0, *map(len, parts)]).tolist()
        self.inertial, self.armature, self.damping, self.friction, self.offset = map(
            slice, ends[:-1], ends[1:]
        )
        self.names = [f"{link}.{x}" for link in self.link_names for x in PARAMETER_NAMES]
        self.names += [f"{drive}.{x}" for x in DRIVE_FIELDS for drive in self.drive_names]
        self.names += [f"{joint}.torque_offset" for joint in robot.joint_names]

    def regressor(self, q: Array, v: Array, a: Array, direction: Array | None = None) -> Array:
        """Y, of shape (N, n, len(θ)). `direction` stands in for the sign of each drive's speed."""
        speed = v @ self.ratios.T
        direction = np.sign(speed) if direction is None else direction
        Y = np.empty((*q.shape, len(self.values)))
        Y[..., self.inertial] = self.model.regressor(q, v, a)
        Y[..., self.armature] = (a @ self.ratios.T)[:, None] * self.ratios.T
        Y[..., self.damping] = speed[:, None] * self.ratios.T
        Y[..., self.friction] = direction[:, None] * self.ratios.T
        Y[..., self.offset] = np.eye(q.shape[1])
        return Y

    def robot_with(self, values: Array) -> Robot:
        """The robot whose θ is `values`. Each of this vector's bodies must have some volume."""
        table = np.maximum(values[self.armature.start : self.friction.stop], 0.0).reshape(3, -1)
        drives: list[Any] = [dict(zip(DRIVE_FIELDS, row, strict=True)) for row in table.T.tolist()]
        count = len(self.link_names)
        by_joint = dict(zip(self.drive_names[:count], drives, strict=False))
        joints = tuple(replace(x, **by_joint.get(x.name, {})) for x in self.robot.joints)
        couplings = tuple(
            replace(x, **drives[k]) for k, x in enumerate(self.robot.couplings, count)
        )
        offsets = self.robot.values("torque_offset") + (values - self.values)[self.offset]
        robot = replace(
            self.robot, joints=joints, couplings=couplings, sliding_speed=_SLIDING_SPEED
        )
        return robot.with_values(torque_offset=offsets).with_inertials(self._inertials(values))

    def _inertials(self, values: Array) -> dict[str, Inertial]:
        """Each body's change, shared among the links that are fixed together in it."""
        before, after = (to_matrix(x[self.inertial].reshape(-1, 10)) for x in (self.values, values))
        maps = list(map(congruence_map, before, after))
        inertials = {}
        for name, (body, pose) in self.model.mechanism.frames.items():
            inertial = self.robot.link(name).inertial
            if body >= 0 and inertial.mass > 0:
                A = np.linalg.solve(pose, maps[body] @ pose)
                moved = A @ to_matrix(inertial.parameters()) @ A.T
                inertials[name] = Inertial.from_parameters(to_parameters(moved))
        return inertials


@dataclass(frozen=True, eq=False)
class BaseParameters:
    """Y θ = Y[..., columns] (combination @ θ), in any motion."""

    columns: list[int]
    combination: Array

    def formulas(self, names: list[str]) -> list[str]:
        """Each base parameter, written out as a linear combination of the parameters."""
        return [
            names[column]
            + "".join(
                f" {'+' if row[other] > 0 else '-'} {abs(row[other]):.4g} {names[other]}"
                for other in np.flatnonzero(np.abs(row) > _SMALLEST_SHOWN)
                if other != column
            ).replace(" 1 ", " ")
            for column, row in zip(self.columns, self.combination, strict=True)
        ]


def typical_regressor(parameters: ParameterVector, speed: float = 1.5) -> Array:
    """Y at poses all over the workspace, with velocities near `speed` that last half a second."""
    q = sample_positions(parameters.robot, 200)
    v, a = np.random.default_rng(1).normal(0, speed, (2, *q.shape))
    return parameters.regressor(q, v, 2 * a)


def base_parameters(parameters: ParameterVector) -> BaseParameters:
    """Keep each column that is linearly independent of those before it, from the root outwards.

    Within a body, inertias come first and the mass last, which gives the textbook's grouping.
    """
    Y = typical_regressor(parameters)
    R = np.linalg.qr(Y.reshape(-1, Y.shape[2]), mode="r") / np.sqrt(len(Y))
    order = np.arange(R.shape[1])
    order[parameters.inertial] = order[parameters.inertial].reshape(-1, 10)[:, ::-1].ravel()
    rest, columns = R.copy(), []
    for column in order.tolist():
        if (size := np.linalg.norm(rest[:, column])) > _NO_EFFECT:
            columns.append(column)
            direction = rest[:, column] / size
            rest -= np.outer(direction, direction @ rest)
    columns.sort()
    return BaseParameters(columns, np.linalg.lstsq(R[:, columns], R, rcond=None)[0])

"""Where a force–torque sensor sits, and what hangs on it."""

from collections.abc import Sequence

import numpy as np
import pinocchio as pin

from lagrange_control.arrays import Array
from lagrange_control.description.robot import Robot
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import InputError


class WrenchMount:
    """A sensor at the origin of `link`, which carries that link and all beyond it.

    It reads the wrench that the world and gravity put on those, in the link's axes. An arm's own
    sensor has already taken off the links that it knows, as they are in `known`, and its `payload`:
    a mass, and a centre in the tool's frame.
    """

    def __init__(
        self,
        model: Model,
        link: str,
        tool: str,
        known: Robot | None = None,
        payload: tuple[float, Sequence[float]] = (0.0, (0.0, 0.0, 0.0)),
    ) -> None:
        robot, self.model, self.link = model.robot, model, model.robot.link(link).name
        frames = model.mechanism.frames
        if frames[self.link][0] != frames[tool][0]:
            raise InputError(f"A force sensor must be fixed to {tool}, and {link} is not.")
        carried = [self.link]
        for parent in carried:
            carried += [joint.child for joint in robot.joints if joint.parent == parent]
        rest = robot.values("nearest_zero")
        to_sensor = np.linalg.inv(model.pose(rest, self.link))
        tool_pose = to_sensor @ model.pose(rest, tool)
        moment = -payload[0] * tool_pose @ [*payload[1], 1.0]  # the first moment, and the mass
        for sign, links in ((1, robot.links), (-1, known.links if known else ())):
            for part in (x for x in links if x.name in carried):
                mass, *first = sign * part.inertial.parameters()[:4]
                moment += to_sensor @ model.pose(rest, part.name) @ [*first, mass]
        self._weighing = np.vstack([moment[3] * np.eye(3), pin.skew(moment[:3])])
        self._gravity = np.array(robot.gravity)
        self._from_tool = np.kron(np.eye(2), tool_pose[:3, :3])
        self._from_tool[3:, :3] = pin.skew(tool_pose[:3, 3]) @ tool_pose[:3, :3]
        self._to_tool, self._turn = np.linalg.inv(self._from_tool), tool_pose[:3, :3]

    def weight(self, rotation: Array) -> Array:
        """What it reads of gravity, while the tool has this orientation."""
        return np.asarray(self._weighing.dot(self._turn.dot(self._gravity.dot(rotation))))

    def reading(self, rotation: Array, wrench: Array) -> Array:
        """What it reads of a wrench at the tool's origin, given in the root link's axes."""
        return np.asarray(self._from_tool.dot(wrench.reshape(2, 3).dot(rotation).ravel()))

    def wrench(self, rotation: Array, reading: Array) -> Array:
        """The inverse of `reading`."""
        return np.asarray(self._to_tool.dot(reading).reshape(2, 3).dot(rotation.T).ravel())

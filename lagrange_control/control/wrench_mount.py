"""Where a force–torque sensor sits, and what hangs on it."""

import numpy as np
import pinocchio as pin

from lagrange_control.arrays import Array
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import InputError


class WrenchMount:
    """A sensor at the origin of `link`, which carries that link and all beyond it.

    It reads the wrench that the world and gravity put on those, in the link's axes.
    """

    def __init__(self, model: Model, link: str, tool: str) -> None:
        robot, self.model, self.link = model.robot, model, model.robot.link(link).name
        frames = model.mechanism.frames
        if frames[self.link][0] != frames[tool][0]:
            raise InputError(f"A force sensor must be fixed to {tool}, and {link} is not.")
        carried = [self.link]
        for parent in carried:
            carried += [joint.child for joint in robot.joints if joint.parent == parent]
        rest = robot.values("nearest_zero")
        to_sensor = np.linalg.inv(model.pose(rest, self.link))
        moment = np.zeros(4)  # the first moment of mass, and the mass
        for name in carried:
            mass, *first = robot.link(name).inertial.parameters()[:4]
            moment += to_sensor @ model.pose(rest, name) @ [*first, mass]
        self._weighing = np.vstack([moment[3] * np.eye(3), pin.skew(moment[:3])])
        self._gravity = np.array(robot.gravity)
        tool_pose = to_sensor @ model.pose(rest, tool)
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

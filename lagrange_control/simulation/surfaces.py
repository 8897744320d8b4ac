"""The planes and boxes of a plant's world, and how deep a point is in each."""

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.collision.kinematics import upward
from lagrange_control.description.configure import MOST_BOXES
from lagrange_control.description.geometry import Box, Pose, Visual, rpy_of_rotation, vector
from lagrange_control.description.robot import Robot
from lagrange_control.errors import SettingError
from lagrange_control.settings.plant import WorldSettings

_SLAB = (0.6, 0.6, 0.01)  # m: the part of a plane that pictures show


class Surfaces:
    """In order: the robot's `boxes`, `hidden_boxes`, the robot's `floor`, and `planes`."""

    def __init__(self, robot: Robot, settings: WorldSettings) -> None:
        boxes = np.reshape(settings.hidden_boxes, (-1, 9))
        planes = np.reshape(settings.planes, (-1, 6))
        if len(boxes) + len(planes) > MOST_BOXES:
            raise SettingError(f"planes and hidden_boxes have a limit of {MOST_BOXES} together.")
        if (boxes[:, 3:6] <= 0).any():
            raise SettingError(
                "hidden_boxes: a side is not positive. Each box is its centre, the lengths of its "
                "three sides, and its roll, pitch and yaw."
            )
        lengths = np.linalg.norm(planes[:, 3:], axis=1, keepdims=True)
        if (lengths < 1e-9).any():
            raise SettingError("planes: a normal is zero. Each plane is a point, then its normal.")
        points, normals = planes[:, :3], planes[:, 3:] / lengths
        solid = robot.scene.boxes + tuple(
            Visual(Box(vector(x[3:6])), Pose(vector(x[:3]), vector(x[6:]))) for x in boxes
        )
        self.visuals = solid + tuple(map(_slab, points, normals))
        if robot.scene.floor is not None:
            points = np.vstack([robot.scene.floor * upward(robot), points])
            normals = np.vstack([upward(robot), normals])
        self._normals, self._heights = normals, (points * normals).sum(axis=1)
        poses = np.reshape([box.origin.matrix() for box in solid], (-1, 4, 4))
        self._centres, self._axes = poses[:, None, :3, 3], poses[:, :3, :3]
        sizes = [box.shape.size for box in solid if isinstance(box.shape, Box)]
        self._halves = np.reshape(sizes, (-1, 1, 3)) / 2
        self.count = len(solid) + len(normals)

    def distances(self, points: Array) -> Array:
        """From each surface to each of the points (N, 3). Inside, it is negative."""
        above: Array = self._normals.dot(points.T) - self._heights[:, None]
        if not len(self._halves):
            return above
        beyond = abs((points - self._centres) @ self._axes) - self._halves
        outside = np.sqrt((np.maximum(beyond, 0.0) ** 2).sum(axis=2))
        return np.concatenate([outside + np.minimum(beyond.max(axis=2), 0.0), above])

    def normal(self, index: int, point: Array) -> Array:
        """The direction in which a point's distance from one surface grows."""
        if index >= len(self._halves):
            return np.asarray(self._normals[index - len(self._halves)])
        local = (point - self._centres[index, 0]).dot(self._axes[index])
        beyond = abs(local) - self._halves[index, 0]
        way = np.maximum(beyond, 0.0)
        if not way.any():
            way[beyond.argmax()] = 1.0
        return np.asarray(self._axes[index].dot(np.copysign(way, local)) / way.dot(way) ** 0.5)


def _slab(point: Array, normal: Array) -> Visual:
    x = np.eye(3)[int(abs(normal[0]) > 0.9)]
    y = np.cross(normal, x) / np.linalg.norm(np.cross(normal, x))
    rpy = rpy_of_rotation(np.column_stack([np.cross(y, normal), y, normal]))
    return Visual(Box(_SLAB), Pose(vector(point - normal * _SLAB[2] / 2), rpy))

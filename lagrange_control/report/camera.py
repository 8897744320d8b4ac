"""Where to look at a robot from, and a parallel projection onto pixels."""

from dataclasses import dataclass

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.dynamics.model import Model

_ELEVATION = np.radians(22)


@dataclass(frozen=True, eq=False)
class Camera:
    """The rows of `axes` point right, down and away from the viewer, in the root link's frame."""

    axes: Array
    scale: float  # pixels to a metre
    offset: Array

    @classmethod
    def framing(cls, points: Array, axes: Array, size: tuple[int, int]) -> "Camera":
        """The camera that shows all `points` in a picture of this width and height."""
        seen = points @ axes[:2].T
        low, high = seen.min(axis=0), seen.max(axis=0)
        scale = float(np.min(np.multiply(size, (0.9, 0.84)) / np.maximum(high - low, 1e-6)))
        return cls(axes, scale, np.divide(size, 2) - scale * (low + high) / 2)

    def pixels(self, points: Array) -> Array:
        """Where points of shape (N, 3) fall in the picture."""
        pixels: Array = self.scale * points @ self.axes[:2].T + self.offset
        return pixels

    def project(self, points: Array) -> Array:
        """As `pixels`, with the distance from the viewer, also in pixels, as a third column."""
        return np.column_stack([self.pixels(points), self.scale * points @ self.axes[2]])


def gravity_axes(gravity: tuple[float, float, float]) -> Array:
    """Three orthonormal rows, of which the last points against gravity."""
    size = np.linalg.norm(gravity)
    up = -np.array(gravity) / size if size else np.array([0.0, 0.0, 1.0])
    side = np.cross(up, np.eye(3)[int(abs(up[0]) > 0.9)])
    side /= np.linalg.norm(side)
    return np.array([np.cross(side, up), side, up])


def floor_height(heights: Array) -> float:
    """The floor is level with the root link, unless the robot mostly hangs below that."""
    return float(heights.min()) if -heights.min() > 2 * heights.max() else 0.0


def grid_spacing(width: float, cells: int = 16) -> float:
    """The 1, 2 or 5 times a power of ten that puts at most `cells` cells across `width`."""
    decade = 10.0 ** np.floor(np.log10(width / cells))
    return float(next(decade * step for step in (1, 2, 5, 10) if decade * step >= width / cells))


def plane_normal(model: Model) -> Array | None:
    """The common axis of a robot that moves in one plane, else None."""
    rest = model.robot.values("nearest_zero")
    turns: list[Array] = []
    slides: list[Array] = []
    for joint in (body.joint for body in model.mechanism.bodies):
        axis = model.pose(rest, joint.child)[:3, :3] @ joint.axis
        (slides if joint.kind == "prismatic" else turns).append(axis)
    if not turns:
        return None
    normal = turns[0]
    parallel = all(abs(axis @ normal) > 0.999 for axis in turns)
    return normal if parallel and all(abs(axis @ normal) < 0.05 for axis in slides) else None


def _facing_plane(normal: Array, frame: Array) -> Array:
    """Camera axes that face a plane: from above if it is horizontal, else from the side."""
    if abs(normal @ frame[2]) > 0.9:
        return _camera_axes(normal * np.sign(normal @ frame[2]), frame[1])
    return _camera_axes(normal, frame[2])


def view_axes(points: Array, normal: Array | None, frame: Array) -> Array:
    """Camera axes for a robot's `points`, its `plane_normal` and its `gravity_axes`."""
    return _oblique_view(points, frame) if normal is None else _facing_plane(normal, frame)


def _oblique_view(points: Array, frame: Array) -> Array:
    """Camera axes from a little above, turned so that `points` spread across the picture."""
    level = points @ frame[:2].T
    right = np.linalg.eigh(level.T @ level)[1][:, -1]
    # Not quite side-on, which would look flat.
    azimuth = np.arctan2(right[1], right[0]) % np.pi - np.pi / 2 + 0.45
    flat = np.cos(_ELEVATION) * np.array([np.cos(azimuth), np.sin(azimuth)])
    return _camera_axes(np.append(flat, np.sin(_ELEVATION)) @ frame, frame[2])


def _camera_axes(towards_viewer: Array, up: Array) -> Array:
    right = np.cross(up, towards_viewer)
    right /= np.linalg.norm(right)
    return np.array([right, np.cross(right, towards_viewer), -towards_viewer])

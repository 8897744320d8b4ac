"""Where to look at a robot from, and convex solids as pixels, with no screen or GPU."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw
from scipy.spatial import ConvexHull

from lagrange_control.arrays import Array
from lagrange_control.dynamics.model import Model
from lagrange_control.report.shapes import transformed

_ELEVATION = np.radians(22)
_LIGHT = np.array([-0.4, -0.7, -0.6]) / np.linalg.norm([0.4, 0.7, 0.6])  # in the camera's axes
_HIGHLIGHT = (_LIGHT - (0, 0, 1)) / np.linalg.norm(_LIGHT - (0, 0, 1))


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


def view_axes(points: Array, normal: Array | None, frame: Array) -> Array:
    """Camera axes for a robot's `points`, its `plane_normal` and its `gravity_axes`."""
    if normal is not None and abs(normal @ frame[2]) > 0.9:  # a level plane, from above
        return _camera_axes(normal * np.sign(normal @ frame[2]), frame[1])
    if normal is not None:
        return _camera_axes(normal, frame[2])
    # From a little above, turned so that the points spread across the picture.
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


class DrawnHull:
    """The convex hull of some points, in one colour."""

    def __init__(self, points: Array, rgb: Array) -> None:
        hull = ConvexHull(points)
        self.points, self.faces, self.normals = points, hull.simplices, hull.equations[:, :3]
        self.rgb = rgb


class Canvas:
    """An image with a depth buffer, so that the nearest solid shows at every pixel."""

    def __init__(self, image: Image.Image, camera: Camera) -> None:
        self.image, self._camera = image, camera
        self._depth = np.full(image.size[::-1], np.inf, dtype=np.float32)  # in pixels

    def draw(self, solid: DrawnHull, pose: Array) -> None:
        """Fill each face that looks at the camera, where nothing nearer has been drawn."""
        normals = solid.normals @ (self._camera.axes @ pose[:3, :3]).T
        is_front = normals[:, 2] < -1e-6
        points = self._camera.project(transformed(solid.points, pose))
        normals, faces = normals[is_front], points[solid.faces[is_front]]
        corner = np.floor(points[:, :2].min(axis=0)).clip(0, self.image.size).astype(int)
        end = np.ceil(points[:, :2].max(axis=0)).clip(0, self.image.size).astype(int)

        labels = Image.new("I", tuple(end - corner), -1)
        draw = ImageDraw.Draw(labels)
        for index, polygon in enumerate((faces[..., :2] - corner).reshape(-1, 6).tolist()):
            draw.polygon(polygon, fill=index)
        y, x = np.nonzero((label := np.asarray(labels)) >= 0)
        face, x, y = label[y, x], x + corner[0], y + corner[1]

        # Each face's plane is n·p = d. Its edge pixels may lie outside it, so clip to its depths.
        nx, ny, nz, d = np.vstack([normals.T, (normals * faces[:, 0]).sum(axis=1)])[:, face]
        depth = (d - nx * (x + 0.5) - ny * (y + 0.5)) / nz
        depth = depth.clip(faces[..., 2].min(axis=1)[face], faces[..., 2].max(axis=1)[face])
        near = depth < self._depth[y, x] - 0.05  # of two faces in one plane, the first stays
        face, x, y = face[near], x[near], y[near]
        self._depth[y, x] = depth[near]
        layer = np.zeros((*label.shape, 4), dtype=np.uint8)
        layer[y - corner[1], x - corner[0]] = _shade(normals, solid.rgb)[face]
        self.image.paste(patch := Image.fromarray(layer), tuple(corner), patch)

    def tint(self, solids: Iterable[Array], colour: tuple[int, int, int], opacity: float) -> None:
        """Colour the outlines of solids, each given by its points, evenly where they overlap."""
        mask = Image.new("L", self.image.size)
        draw = ImageDraw.Draw(mask)
        for pixels in map(self._camera.pixels, solids):
            outline = pixels[ConvexHull(pixels, qhull_options="QJ").vertices]  # QJ: it may be flat
            draw.polygon(outline.ravel().tolist(), fill=round(255 * opacity))
        if box := mask.getbbox():
            self.image.paste(colour, box, mask.crop(box))

    def visible(self, curve: Array) -> Iterator[list[float]]:
        """The stretches of a curve, as x, y, x, y… in pixels, that are known and not hidden."""
        points = self._camera.project(curve)
        x, y = np.nan_to_num(points[:, :2]).clip(0, np.subtract(self.image.size, 1)).astype(int).T
        is_seen = points[:, 2] < self._depth[y, x] + 2
        edges = np.flatnonzero(np.diff(is_seen, prepend=False, append=False))
        return (points[start:end, :2].ravel().tolist() for start, end in edges.reshape(-1, 2))


def _shade(normals: Array, rgb: Array) -> Array:
    """Blinn–Phong colours, as RGBA from 0 to 255, for normals in the camera's axes."""
    brightness = 0.5 + 0.42 * np.maximum(normals @ _LIGHT, -0.25) - 0.2 * normals[:, 2]
    colours = np.outer(brightness, rgb) + 0.18 * (normals @ _HIGHLIGHT).clip(0)[:, None] ** 24
    return 255 * np.column_stack([colours.clip(0, 1), np.ones(len(colours))])

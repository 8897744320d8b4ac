"""Solids to pixels, with a depth buffer, and with no graphics card or screen."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy.spatial import ConvexHull

from lagrange_control.arrays import Array
from lagrange_control.report.camera import Camera
from lagrange_control.report.solids import Solid, first_hit, outline

Depth = NDArray[np.float32]

_LIGHT = np.array([-0.4, -0.7, -0.6]) / np.linalg.norm([0.4, 0.7, 0.6])  # in the camera's axes
_GLINT = (_LIGHT - (0, 0, 1)) / np.linalg.norm(_LIGHT - (0, 0, 1))


@dataclass(frozen=True, eq=False)
class Placed:
    """A solid at a 4 × 4 pose in the root link's frame."""

    shape: Solid
    pose: Array
    rgb: Array

    def outline(self, direction: Array) -> Array:
        """Points whose convex hull is the silhouette seen along `direction`."""
        rotation = self.pose[:3, :3]
        points: Array = outline(self.shape, direction @ rotation) @ rotation.T + self.pose[:3, 3]
        return points


def silhouettes(solids: Iterable[Placed], camera: Camera) -> Iterator[Array]:
    """Each solid's outline in pixels."""
    return (_hull(camera.pixels(solid.outline(camera.axes[2]))) for solid in solids)


def shadows(solids: Iterable[Placed], camera: Camera, up: Array, floor: float) -> Iterator[Array]:
    """The outline in pixels of each solid's shadow, cast straight down."""
    for solid in solids:
        points = solid.outline(up)
        yield _hull(camera.pixels(points - np.outer(points @ up - floor, up)))


def tint(
    image: Image.Image, polygons: Iterable[Array], colour: tuple[int, int, int], opacity: float
) -> None:
    """Colour all that the polygons cover, evenly however they overlap."""
    mask = Image.new("L", image.size)
    draw = ImageDraw.Draw(mask)
    for polygon in polygons:
        draw.polygon(polygon.ravel().tolist(), fill=round(255 * opacity))
    if box := mask.getbbox():
        image.paste(colour, box, mask.crop(box))


def shade(image: Image.Image, solids: list[Placed], camera: Camera) -> Depth:
    """Draw lit solids, the nearest in front at every pixel, and return how far away each is."""
    width, height = image.size
    depth = np.full(width * height, np.inf, dtype=np.float32)
    layer = np.zeros((width * height, 4), dtype=np.uint8)
    for solid, polygon in zip(solids, silhouettes(solids, camera), strict=True):
        pixels = _covered(polygon, image.size)
        to_solid = (camera.axes @ solid.pose[:3, :3]).T
        centre = camera.axes @ solid.pose[:3, 3]
        across = (pixels + 0.5 - camera.offset[:, None]) / camera.scale - centre[:2, None]
        distance, normal = first_hit(solid.shape, to_solid[:, :2] @ across, to_solid[:, 2])
        # Of two faces in one plane the earlier wins, where rounding would speckle them.
        distance += centre[2]
        index = (pixels[1] * width + pixels[0]).astype(np.intp)
        front = np.flatnonzero(distance < depth[index] - 0.05 / camera.scale)
        lit, glint, facing = (np.array([_LIGHT, _GLINT, (0, 0, -1)]) @ to_solid.T @ normal)[
            :, front
        ]
        brightness = 0.5 + 0.42 * np.maximum(lit, -0.25) + 0.2 * facing
        colour = np.outer(brightness, solid.rgb) + 0.18 * np.clip(glint, 0, 1)[:, None] ** 24
        depth[index[front]] = distance[front]
        layer[index[front], :3] = 255 * np.clip(colour, 0, 1)
        layer[index[front], 3] = 255
    arm = Image.fromarray(layer.reshape(height, width, 4))
    image.paste(arm, mask=arm)
    return depth.reshape(height, width)


def unhidden(points: Array, depth: Depth, camera: Camera) -> Iterator[Array]:
    """The stretches of a curve, in pixels, that no solid is in front of."""
    pixels = camera.pixels(points)
    x, y = np.clip(pixels, 0, np.subtract(depth.shape[::-1], 1)).astype(np.intp).T
    seen = points @ camera.axes[2] < depth[y, x] + 2 / camera.scale
    changes = np.flatnonzero(np.diff(seen, prepend=False, append=False))
    return (pixels[start:end] for start, end in changes.reshape(-1, 2))


def _hull(points: Array) -> Array:
    hull: Array = points[ConvexHull(points, qhull_options="QJ").vertices]  # QJ: it may be flat
    return hull


def _covered(polygon: Array, size: tuple[int, int]) -> Array:
    """The x and y, with shape (2, N), of the picture's pixels inside a polygon."""
    corner = np.clip(np.floor(polygon.min(axis=0)), 0, size)
    width, height = np.clip(np.ceil(polygon.max(axis=0)), 0, size) - corner
    mask = Image.new("L", (int(width), int(height)))
    ImageDraw.Draw(mask).polygon((polygon - corner).ravel().tolist(), fill=1)
    y, x = np.nonzero(np.asarray(mask))
    pixels: Array = np.array([x, y]) + corner[:, None]
    return pixels

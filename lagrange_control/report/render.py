"""Convex solids to pixels, with no screen or GPU: Qhull finds the faces, and Pillow fills them."""

from collections.abc import Iterable, Iterator

import numpy as np
from PIL import Image, ImageDraw
from scipy.spatial import ConvexHull

from lagrange_control.arrays import Array
from lagrange_control.report.camera import Camera
from lagrange_control.report.vertices import transformed

_LIGHT = np.array([-0.4, -0.7, -0.6]) / np.linalg.norm([0.4, 0.7, 0.6])  # in the camera's axes
_HIGHLIGHT = (_LIGHT - (0, 0, 1)) / np.linalg.norm(_LIGHT - (0, 0, 1))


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

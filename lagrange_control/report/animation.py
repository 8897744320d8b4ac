"""A run as a small GIF, with no screen or GPU: the arm, its ghost, and the path of its tool."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.font_manager import findfont
from PIL import Image, ImageDraw, ImageFont
from scipy.spatial import ConvexHull

from lagrange_control.arrays import Array
from lagrange_control.description.geometry import Visual
from lagrange_control.description.robot import Robot
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import InputError
from lagrange_control.files import PathLike, replacing
from lagrange_control.logs.log import Log
from lagrange_control.progress import progress
from lagrange_control.report.replay import Replay, mode_marks
from lagrange_control.report.shapes import (
    FORCE,
    FORCE_LENGTH,
    GHOST,
    GREY,
    SURFACE,
    TRAIL,
    Tool,
    drawable_visuals,
    floor_height,
    gravity_axes,
    grid_spacing,
    is_solid,
    link_poses,
    plane_normal,
    reach,
    rgb_bytes,
    transformed,
    vertices,
    view_axes,
)
from lagrange_control.report.text import with_unit

SIZE = (480, 360)
FRAME_RATE = 20
MOST_FRAMES = 200  # A longer run is played faster, and the picture says so.
_OVERSAMPLING = 2  # Frames are drawn this much larger and scaled down, to smooth their edges.
_CANVAS = (_OVERSAMPLING * SIZE[0], _OVERSAMPLING * SIZE[1])
_PATH_STEPS = 8  # points of the tool's path for each frame
_FACE_WIDTH = 3  # pixels, on a curved surface
_BACKGROUND, _GRID, _TEXT = (250, 251, 252), (222, 226, 231), (88, 96, 105)
_PALEST = 0.85  # a white link would vanish against the background
_GHOST = rgb_bytes(GHOST)

_LIGHT = np.array([-0.4, -0.7, -0.6]) / np.linalg.norm([0.4, 0.7, 0.6])  # in the camera's axes
_HIGHLIGHT = (_LIGHT - (0, 0, 1)) / np.linalg.norm(_LIGHT - (0, 0, 1))


def animate(
    robot: Robot, log: Log, path: PathLike, *, surfaces: Sequence[Visual] | None = None
) -> None:
    """Write a looping GIF of a log. Links that have meshes are drawn as a skeleton.

    It shows the force on the tool, and the robot's `boxes` or else a plant's `surfaces`.
    """
    if Path(path).suffix.lower() != ".gif":
        raise InputError(f"Cannot write an animation to {path}: its name must end in .gif.")
    scene = _Scene(robot, Replay(robot, log), robot.scene.boxes if surfaces is None else surfaces)
    with replacing(path) as scratch:
        frames = [scene.frame(index) for index in progress(range(len(scene.times)), "Animating")]
        palette = _palette(frames)
        first, *rest = (frame.quantize(palette=palette, dither=0) for frame in frames)  # type: ignore[arg-type]
        first.save(scratch, save_all=True, append_images=rest, duration=1000 // FRAME_RATE, loop=0)


class _Scene:
    """The frames of one run, from one fixed camera."""

    def __init__(self, robot: Robot, replay: Replay, surfaces: Sequence[Visual]) -> None:
        self.replay, self.arrow_length = replay, FORCE_LENGTH * reach(robot)
        self.stops = [mark.time for mark in mode_marks(replay.log) if mark.kind == "stop"]
        self.speed = max(1, math.ceil(replay.duration * FRAME_RATE / MOST_FRAMES - 0.01))
        steps = math.ceil(replay.duration * FRAME_RATE / self.speed - 0.1)
        path_times = np.linspace(replay.start, replay.end, steps * _PATH_STEPS + 1)
        self.times = path_times[::_PATH_STEPS]

        model = Model(robot)
        solids = {link: list(filter(is_solid, x)) for link, x in drawable_visuals(robot).items()}
        solids = {link: visuals for link, visuals in solids.items() if visuals}
        self.outlines = [(link, vertices([x])) for link, own in solids.items() for x in own]
        tool = Tool(model, {link: vertices(visuals) for link, visuals in solids.items()})
        self.path = tool.position(replay.position(path_times))
        self.reference_path = tool.position(replay.reference(path_times))
        self.arm, self.ghost = (
            {link: link_poses(model, q, link) for link in solids}
            for q in (replay.position(self.times), replay.reference(self.times))
        )

        self._place_camera(model)
        spacing = _FACE_WIDTH / self.camera.scale
        self.solids = [
            (link, DrawnHull(vertices([x], spacing), np.minimum((x.rgba or GREY)[:3], _PALEST)))
            for link, visuals in solids.items()
            for x in visuals
        ]
        self.surfaces = [
            DrawnHull(vertices([x]), np.array(SURFACE[:3])) for x in surfaces if is_solid(x)
        ]
        self.font = ImageFont.truetype(findfont("DejaVu Sans"), 12 * _OVERSAMPLING)
        self.background = self._background(robot)

    def _place_camera(self, model: Model) -> None:
        """Frame the whole motion, and its shadow if the robot stands on a floor."""
        world, normal = gravity_axes(model.robot.gravity), plane_normal(model)
        frames = range(0, len(self.times), 2)
        clouds = [x for i in frames for poses in (self.arm, self.ghost) for x in self._at(poses, i)]
        points = np.vstack([*clouds, self.path[~np.isnan(self.path[:, 0])], np.zeros(3)])
        axes = view_axes(points, normal, world)
        self.up, self.grid_axes = world[2], world if normal is None else axes
        self.floor = floor_height(points @ self.up) if normal is None else None
        self.camera = Camera.framing(np.vstack([points, self._on_floor(points)]), axes, _CANVAS)

    def _at(self, poses: dict[str, Array], index: int) -> list[Array]:
        """The vertices of each solid whose pose is known in one frame."""
        placed = ((poses[link][index], points) for link, points in self.outlines)
        return [transformed(x, pose) for pose, x in placed if not np.isnan(pose[0, 0])]

    def _on_floor(self, points: Array) -> Array:
        if self.floor is None:
            return points
        shadow: Array = points - np.outer(points @ self.up - self.floor, self.up)
        return shadow

    def frame(self, index: int) -> Image.Image:
        canvas, now = Canvas(self.background.copy(), self.camera), index * _PATH_STEPS
        if self.floor is not None:
            canvas.tint(map(self._on_floor, self._at(self.arm, index)), _TEXT, 0.13)
        if self.replay.references:
            canvas.tint(self._at(self.ghost, index), _GHOST, GHOST[3])
        for link, solid in self.solids:
            if not np.isnan(pose := self.arm[link][index]).any():
                canvas.draw(solid, pose)
        for solid in self.surfaces:
            canvas.draw(solid, np.eye(4))

        draw = ImageDraw.Draw(canvas.image)
        for stretch in canvas.visible(self.path[: now + 1]):
            draw.line(stretch, rgb_bytes(TRAIL), round(1.5 * _OVERSAMPLING))
        clock = f"{self.times[index]:.1f} s" + (f", at {self.speed}× speed" * (self.speed > 1))
        is_unknown = np.isnan(self.replay.position(self.times[index])).any()
        self._write(draw, (-10, 8), "pose unknown at " * int(is_unknown) + clock, _TEXT)
        if self.replay.largest_force:
            self._force(draw, self.path[now], self.replay.force(self.times[index]))
        if self.replay.references:
            error = 1e3 * float(np.linalg.norm(self.path[now] - self.reference_path[now]))
            text = f"tool error {with_unit(error, 'mm', 3)}"
            is_tracking = self.replay.is_tracking(self.times[index])
            self._write(draw, (-10, -22), text if is_tracking else "no reference", _TEXT)
        if stops := [x for x in self.stops if x <= self.times[index]]:
            self._write(draw, (10, 24), f"stopped at {stops[-1]:.2f} s", rgb_bytes(TRAIL))
        return canvas.image.reduce(_OVERSAMPLING)

    def _force(self, draw: ImageDraw.ImageDraw, tool: Array, force: Array) -> None:
        """An arrow from the tool, along the force that it exerts."""
        colour = rgb_bytes(FORCE)
        end = tool - self.arrow_length * force / self.replay.largest_force
        size = with_unit(float(np.linalg.norm(force)), "N", 1)
        self._write(draw, (-10, 24), f"force {size}", colour)
        tail, tip = self.camera.pixels(np.array([tool, end]))
        back = (tail - tip) / 4
        side = np.array([back[1], -back[0]]) / 2
        if np.linalg.norm(back) > 0:  # and not NaN
            draw.line([*tail, *tip + back], colour, 2 * _OVERSAMPLING)
            draw.polygon([*tip, *tip + back + side, *tip + back - side], colour)

    def _background(self, robot: Robot) -> Image.Image:
        """A grid, the reference's path, and the captions."""
        image = Image.new("RGB", _CANVAS, _BACKGROUND)
        draw = ImageDraw.Draw(image)
        spacing = grid_spacing(_CANVAS[0] / self.camera.scale)
        centre = (self.floor or 0.0) * self.up
        ends = np.array([[-1.0], [1.0]]) * 40 * spacing
        for along, across in (self.grid_axes[:2], self.grid_axes[1::-1]):
            for step in range(-40, 41):
                line = self.camera.pixels(centre + step * spacing * across + ends * along)
                draw.line(line.ravel().tolist(), fill=_GRID, width=_OVERSAMPLING)
        if self.floor is not None:  # the floor fades into the distance
            haze = Image.linear_gradient("L").resize(_CANVAS).point(lambda y: 520 - 3 * y)
            image.paste(_BACKGROUND, mask=haze)
        self._write(draw, (10, 8), robot.name[:36].partition("\n")[0], _TEXT)
        self._write(draw, (10, -22), f"grid {spacing:g} m", _TEXT)
        if self.replay.references:
            for stretch in Canvas(image, self.camera).visible(self.reference_path):
                draw.line(stretch, _GHOST, _OVERSAMPLING)
            self._write(draw, (110, -22), "■ reference", _GHOST)
        return image

    def _write(
        self,
        draw: ImageDraw.ImageDraw,
        place: tuple[int, int],
        text: str,
        colour: tuple[int, int, int],
    ) -> None:
        """A negative place counts from the right or from the bottom."""
        x, y = (_OVERSAMPLING * value % size for value, size in zip(place, _CANVAS, strict=True))
        draw.text((x, y), text, colour, self.font, anchor="ra" if place[0] < 0 else "la")


def _palette(frames: list[Image.Image]) -> Image.Image:
    """One palette for all frames, so that what stands still is stored once, and never flickers."""
    samples = np.vstack([np.asarray(frame) for frame in frames[:: len(frames) // 5 + 1]])
    return Image.fromarray(samples).quantize(255, method=1)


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
        return self.scale * points @ self.axes[:2].T + self.offset

    def project(self, points: Array) -> Array:
        """As `pixels`, with the distance from the viewer, also in pixels, as a third column."""
        return np.column_stack([self.pixels(points), self.scale * points @ self.axes[2]])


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

"""A run as a small GIF: the arm, its reference as a ghost, and the path of its tool."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.font_manager import findfont
from PIL import Image, ImageDraw, ImageFont

from lagrange_control.arrays import Array
from lagrange_control.description.geometry import Mesh, Visual
from lagrange_control.description.robot import Robot
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import InputError
from lagrange_control.files import PathLike, replacing
from lagrange_control.logs.log import Log
from lagrange_control.progress import progress
from lagrange_control.report.camera import (
    Camera,
    best_view,
    floor_height,
    grid_spacing,
    plane_normal,
    square_on,
    upright,
)
from lagrange_control.report.raster import Placed, shade, shadows, silhouettes, tint, unhidden
from lagrange_control.report.replay import Replay
from lagrange_control.report.skeleton import (
    FORCE,
    FORCE_LENGTH,
    GHOST,
    GREY,
    SURFACE,
    TRAIL,
    drawable_visuals,
    eight_bit,
    reach,
)
from lagrange_control.report.solids import has_volume

SIZE = (480, 360)
FRAME_RATE = 20
MOST_FRAMES = 200  # A longer run is played faster, and the picture says so.
_FINE = 2  # Frames are drawn this much larger and scaled down, which smooths their edges.
_CANVAS = (_FINE * SIZE[0], _FINE * SIZE[1])
_PATH_STEPS = 8  # points of the tool's path to a frame
_PAPER, _GRID, _INK = (250, 251, 252), (222, 226, 231), (88, 96, 105)
_PALEST = 0.85  # a white link would vanish against the paper
_GHOST, _TRAIL = eight_bit(GHOST), eight_bit(TRAIL)


def animate(
    robot: Robot, log: Log, path: PathLike, *, surfaces: Sequence[Visual] | None = None
) -> None:
    """Write a looping GIF of a log. Links that have meshes are drawn as a skeleton.

    It shows the force on the tool, and the robot's `boxes` or else a plant's `surfaces`.
    """
    if Path(path).suffix.lower() != ".gif":
        raise InputError(f"Cannot write an animation to {path}: its name must end in .gif.")
    film = _Film(robot, Replay(robot, log), robot.scene.boxes if surfaces is None else surfaces)
    with replacing(path) as scratch:
        frames = [film.frame(index) for index in progress(range(len(film.times)), "Animating")]
        palette = _palette(frames)
        first, *rest = (frame.quantize(palette=palette, dither=0) for frame in frames)  # type: ignore[arg-type]
        first.save(scratch, save_all=True, append_images=rest, duration=1000 // FRAME_RATE, loop=0)


class _Film:
    """The frames of one run, from one fixed camera."""

    def __init__(self, robot: Robot, replay: Replay, surfaces: Sequence[Visual]) -> None:
        self.replay, self.arrow = replay, FORCE_LENGTH * reach(robot)
        self.world = [
            Placed(x.shape, x.origin.matrix(), np.array(SURFACE[:3]))
            for x in surfaces
            if not isinstance(x.shape, Mesh)
        ]
        model = Model(robot)
        self.speed = max(1, math.ceil(replay.duration * FRAME_RATE / MOST_FRAMES - 0.01))
        steps = math.ceil(replay.duration * FRAME_RATE / self.speed - 0.1)
        fine_times = np.linspace(0, replay.duration, steps * _PATH_STEPS + 1)
        self.times = fine_times[::_PATH_STEPS]
        self.arm = _solids(model, replay.position(self.times))
        self.path = model.pose(replay.position(fine_times), robot.tip)[:, :3, 3]
        self.ghost: list[list[Placed]] = []
        self.wanted_path = self.path[:0]
        if replay.has_reference:
            self.ghost = _solids(model, replay.reference(self.times))
            self.wanted_path = model.pose(replay.reference(fine_times), robot.tip)[:, :3, 3]

        frame = upright(robot.gravity)
        self.up = frame[2]
        normal = plane_normal(model)
        centres = [solid.pose[:3, 3] for solids in self.arm for solid in solids]
        points = np.vstack([*centres, self.path[::_PATH_STEPS], np.zeros(3)])
        axes = best_view(points, frame) if normal is None else square_on(normal, frame)
        shown = [solid for solids in self.arm[::2] + self.ghost[::2] for solid in solids]
        points = np.vstack([points, self.path, *(solid.outline(axes[2]) for solid in shown)])
        self.floor = None
        if normal is None:
            self.floor = floor_height(points @ self.up)
            points = np.vstack([points, points - np.outer(points @ self.up - self.floor, self.up)])
        self.camera = Camera.framing(points, axes, _CANVAS)
        self.font = ImageFont.truetype(findfont("DejaVu Sans"), 12 * _FINE)
        self.background = self._background(robot, axes if self.floor is None else frame)

    def frame(self, index: int) -> Image.Image:
        image = self.background.copy()
        if self.floor is not None:
            tint(image, shadows(self.arm[index], self.camera, self.up, self.floor), _INK, 0.13)
        if self.ghost:
            tint(image, silhouettes(self.ghost[index], self.camera), _GHOST, GHOST[3])
        depth = shade(image, self.arm[index] + self.world, self.camera)

        draw = ImageDraw.Draw(image)
        now = index * _PATH_STEPS
        for stretch in unhidden(self.path[: now + 1], depth, self.camera):
            draw.line(stretch.ravel().tolist(), fill=_TRAIL, width=round(1.5 * _FINE))
        clock = f"{self.times[index]:.1f} s" + (f", at {self.speed}× speed" * (self.speed > 1))
        self._write(draw, (-10, 8), clock, _INK)
        if self.replay.largest_force:
            self._force(draw, self.path[now], self.replay.force(self.times[index]))
        if self.ghost:
            error = 1e3 * np.linalg.norm(self.path[now] - self.wanted_path[now])
            self._write(draw, (-10, -22), f"tool error {error:.3f} mm", _INK)
        return image.reduce(_FINE)

    def _force(self, draw: ImageDraw.ImageDraw, tool: Array, force: Array) -> None:
        """An arrow from the tool, along the force that it exerts."""
        colour, end = eight_bit(FORCE), tool - self.arrow * force / self.replay.largest_force
        self._write(draw, (-10, 24), f"force {np.linalg.norm(force):.1f} N", colour)
        tail, tip = self.camera.pixels(np.array([tool, end]))
        back = (tail - tip) / 4
        side = np.array([back[1], -back[0]]) / 2
        if back.any():
            draw.line([*tail, *tip + back], colour, 2 * _FINE)
            draw.polygon([*tip, *tip + back + side, *tip + back - side], colour)

    def _background(self, robot: Robot, plane: Array) -> Image.Image:
        """A grid in the plane of two axes, the reference's path, and the captions."""
        image = Image.new("RGB", _CANVAS, _PAPER)
        draw = ImageDraw.Draw(image)
        spacing = grid_spacing(_CANVAS[0] / self.camera.scale)
        centre = (self.floor or 0.0) * self.up
        ends = np.array([[-1.0], [1.0]]) * 40 * spacing
        for along, across in (plane[:2], plane[1::-1]):
            for step in range(-40, 41):
                line = self.camera.pixels(centre + step * spacing * across + ends * along)
                draw.line(line.ravel().tolist(), fill=_GRID, width=_FINE)
        if self.floor is not None:  # the floor fades into the distance
            haze = Image.linear_gradient("L").resize(_CANVAS).point(lambda y: 520 - 3 * y)
            image.paste(_PAPER, mask=haze)
        self._write(draw, (10, 8), robot.name[:36].partition("\n")[0], _INK)
        self._write(draw, (10, -22), f"grid {spacing:g} m", _INK)
        if self.ghost:
            draw.line(self.camera.pixels(self.wanted_path).ravel().tolist(), _GHOST, _FINE)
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
        x, y = (_FINE * value % size for value, size in zip(place, _CANVAS, strict=True))
        draw.text((x, y), text, colour, self.font, anchor="ra" if place[0] < 0 else "la")


def _solids(model: Model, positions: Array) -> list[list[Placed]]:
    """For each row of joint positions, every solid at its pose."""
    frames: list[list[Placed]] = [[] for _ in positions]
    for link, visuals in drawable_visuals(model.robot).items():
        poses = model.pose(positions, link)
        for visual in visuals:
            rgba = np.array(visual.rgba or GREY)
            if not isinstance(visual.shape, Mesh) and has_volume(visual.shape) and rgba[3] > 0:
                for solids, pose in zip(frames, poses @ visual.origin.matrix(), strict=True):
                    solids.append(Placed(visual.shape, pose, np.minimum(rgba[:3], _PALEST)))
    return frames


def _palette(frames: list[Image.Image]) -> Image.Image:
    """One palette for all frames, so that what stands still is stored once, and never flickers."""
    samples = np.vstack([np.asarray(frame) for frame in frames[:: len(frames) // 5 + 1]])
    return Image.fromarray(samples).quantize(255, method=1)

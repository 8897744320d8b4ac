"""A robot in a browser, served to this computer alone."""

import contextlib
import io
import time
from collections.abc import Iterator
from typing import Any, NoReturn, Protocol

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.description.robot import Robot
from lagrange_control.dynamics.model import Model
from lagrange_control.dynamics.sampling import sample_positions
from lagrange_control.errors import InputError, UnavailableError
from lagrange_control.report.camera import (
    best_view,
    floor_height,
    grid_spacing,
    plane_normal,
    square_on,
    upright,
)
from lagrange_control.report.skeleton import reach
from lagrange_control.report.view_scene import Arm, Meshes, quaternion

try:
    import viser
except ImportError:
    raise UnavailableError(
        "The 3D view needs Viser: pip install 'lagrange_control[view]'"
    ) from None

HOST = "127.0.0.1"
_PERIOD = 1 / 30


class Controls(Protocol):
    """Whatever moves the arm."""

    def update(self, elapsed: float) -> None:
        """Draw the next picture, `elapsed` seconds after the last."""


class _LocalServer(viser.ViserServer):
    def request_share_url(self, verbose: bool = True) -> None:
        """Never open Viser's public tunnel, whoever asks."""


class View:
    """A page that shows one robot. Controls add their panel to `gui`, and move `arm`."""

    def __init__(self, server: viser.ViserServer, robot: Robot) -> None:
        self.model = Model(robot)
        self.server, self.scene = server, server.scene
        self.gui: Any = server.gui  # mypy takes its handles' values for read-only
        self.url = f"http://{HOST}:{server.get_port()}"
        self.gui.configure_theme(show_logo=False, show_share_button=False, control_width="large")
        self.gui.main_panel.dock_right()
        self.meshes = Meshes(robot)
        self.arm = Arm(self.scene, self.model, self.meshes, "/arm")
        self.meshes.warn()
        self._frame = upright(robot.gravity)
        self.scene.set_up_direction(self._frame[2])
        # Plain lights and no shadows, since robots are often run from machines with no GPU.
        self.scene.configure_environment_map(None)
        self.scene.configure_default_lights(cast_shadow=False)
        self.scene.add_light_ambient("/light", intensity=1.6)
        self.look_at(np.vstack([robot.values("nearest_zero"), sample_positions(robot, 20)]))

    def look_at(self, positions: Array) -> None:
        """Set the floor, and the camera that a page opens with, to suit these poses (N, n)."""
        robot = self.model.robot
        points = np.vstack([self.model.pose(positions, x.name)[:, :3, 3] for x in robot.links])
        normal = plane_normal(self.model)
        axes = best_view(points, self._frame) if normal is None else square_on(normal, self._frame)
        centre = (points.min(axis=0) + points.max(axis=0)) / 2
        size = max(float(np.ptp(points @ axes[:2].T, axis=0).max()), reach(robot))
        camera = self.server.initial_camera
        camera.look_at = centre
        # Straight from above, an orbiting camera has no way up.
        camera.position = centre + size * (0.1 * axes[1] - 2 * axes[2])
        camera.fov = 0.7
        heights = points @ self._frame[2]
        # A planar arm may swing all the way round, so its floor is out of reach.
        floor = floor_height(heights) if normal is None else heights.min() - 1.1 * reach(robot)
        spacing = grid_spacing(1.5 * size)
        self.scene.add_grid(
            "/floor",
            40 * spacing,
            40 * spacing,
            cell_size=spacing,
            section_size=5 * spacing,
            fade_distance=12 * size,
            section_color=(185, 190, 195),
            cell_color=(220, 223, 226),
            wxyz=quaternion(self._frame.T),
            position=floor * self._frame[2],
        )

    def run(self, controls: Controls) -> NoReturn:
        """Keep the page moving until Ctrl-C."""
        before = time.monotonic()
        while True:
            time.sleep(_PERIOD)
            now = time.monotonic()
            with self.server.atomic():
                controls.update(now - before)
            before = now


@contextlib.contextmanager
def serving(robot: Robot, port: int) -> Iterator[View]:
    """A view on `port` or the next one that is free. Port 0 lets the system choose."""
    if port != 0 and not 1024 <= port <= 64000:
        raise InputError(f"The port must be between 1024 and 64000, or 0 for any, not {port}.")
    with contextlib.redirect_stdout(io.StringIO()):  # Viser prints a banner of its own
        server = _LocalServer(HOST, port, label=robot.name, verbose=False)
    try:
        yield View(server, robot)
    finally:
        with contextlib.redirect_stdout(io.StringIO()):
            server.stop()

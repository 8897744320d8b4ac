"""A robot in a browser, served to this computer alone."""

import contextlib
import io
import math
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.description.robot import Robot
from lagrange_control.dynamics.model import Model
from lagrange_control.dynamics.sampling import sample_positions
from lagrange_control.errors import InputError, UnavailableError
from lagrange_control.report.camera import (
    floor_height,
    gravity_axes,
    grid_spacing,
    plane_normal,
    view_axes,
)
from lagrange_control.report.shapes import Tool, link_poses, reach
from lagrange_control.report.view.panel import page_setup, paragraph
from lagrange_control.report.view.scene import Arm, Meshes, quaternion

try:
    import viser
except ImportError:
    raise UnavailableError(
        "The 3D view needs Viser: pip install 'lagrange_control[view]'"
    ) from None

HOST = "127.0.0.1"
_PERIOD = 1 / 30
_PANEL_WIDTH = 440  # pixels
_DISTANCE = 2.2  # from the camera to the robot, in the robot's sizes
_MARGIN = 1.12


class _LocalServer(viser.ViserServer):
    def request_share_url(self, verbose: bool = True) -> None:
        """Never open Viser's public tunnel, whoever asks."""


class View:
    """A page that shows one robot. Controls add their panel to `gui`, and move `arm`."""

    def __init__(self, server: viser.ViserServer, robot: Robot, tool_link: str, title: str) -> None:
        self.model = Model(robot)
        self.server, self.scene = server, server.scene
        self.gui: Any = server.gui  # mypy takes its handles' values for read-only
        self.url = f"http://{HOST}:{server.get_port()}"
        self.gui.configure_theme(show_logo=False, show_share_button=False, control_width="large")
        self.gui.main_panel.dock_right()
        self.gui.main_panel.set_width(_PANEL_WIDTH)
        self.gui.add_html(page_setup(title))
        self._notes = self.gui.add_html("")
        self.meshes = Meshes(robot)
        self.arm = Arm(self.scene, self.model, self.meshes, "/arm")
        self.meshes.warn()
        self._vertices = self.arm.vertices()
        self.tool = Tool(self.model, self._vertices, tool_link)
        self._frame = gravity_axes(robot.gravity)
        self.scene.set_up_direction(self._frame[2])
        # Plain lights and no shadows, since robots are often run from machines with no GPU.
        self.scene.configure_environment_map(None)
        self.scene.configure_default_lights(cast_shadow=False)
        self.scene.add_light_ambient("/light", intensity=1.6)
        self.look_at(np.vstack([robot.values("nearest_zero"), sample_positions(robot, 50)]))
        server.on_client_connect(self._keep_in_view)

    def show_notes(self, note: str, warnings: Sequence[str]) -> None:
        """Put these at the top of the panel."""
        html = "".join(paragraph(text, "warning") for text in warnings)
        self._notes.content = html + paragraph(note, "note") * bool(note)

    def look_at(self, positions: Array) -> None:
        """Set the floor, and the camera that a page opens with, to suit these poses (N, n)."""
        robot = self.model.robot
        clouds = [np.zeros((1, 3))]
        for link, vertices in self._vertices.items():
            poses = link_poses(self.model, positions, link)
            moved = vertices @ poses[:, :3, :3].transpose(0, 2, 1) + poses[:, None, :3, 3]
            clouds.append(moved[~np.isnan(poses[:, 0, 0])].reshape(-1, 3))
        points = np.vstack(clouds)
        normal = plane_normal(self.model)
        axes = view_axes(points, normal, self._frame)
        seen = points @ axes.T
        middle = (seen.min(axis=0) + seen.max(axis=0)) / 2
        size = max(float(np.ptp(seen, axis=0).max()), reach(robot))
        # The tangents of half the horizontal and the vertical angle that the robot fills.
        seen -= middle
        self._extent = (abs(seen[:, :2]) / (_DISTANCE * size + seen[:, 2:])).max(axis=0) + 0.01
        camera = self.server.initial_camera
        camera.look_at = middle @ axes
        # Straight from above, an orbiting camera has no way up.
        camera.position = middle @ axes + size * (0.05 * axes[1] - _DISTANCE * axes[2])
        camera.fov = self._field_of_view(1.0)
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

    def _field_of_view(self, aspect: float) -> float:
        """The vertical angle that holds the robot in a canvas of this width over height."""
        return 2 * math.atan(_MARGIN * max(self._extent[0] / aspect, self._extent[1]))

    async def _keep_in_view(self, client: viser.ClientHandle) -> None:
        """Follow the window's shape with the field of view, which leaves the user's orbit alone."""

        async def fit(camera: viser.CameraHandle) -> None:
            if camera.image_width and camera.image_height:
                camera.fov = self._field_of_view(camera.aspect)

        client.camera.on_update(fit)
        await fit(client.camera)

    def run(self, update: Callable[[float], None]) -> NoReturn:
        """Until Ctrl-C, have `update` draw each picture. It gets the seconds since the last."""
        before = time.monotonic()
        while True:
            time.sleep(_PERIOD)
            now = time.monotonic()
            with self.server.atomic():
                update(now - before)
            before = now


@contextlib.contextmanager
def serving(robot: Robot, port: int, *, tool_link: str = "", subject: str = "") -> Iterator[View]:
    """A view on `port` or the next one that is free. Port 0 lets the system choose."""
    if port != 0 and not 1024 <= port <= 64000:
        raise InputError(f"The port must be between 1024 and 64000, or 0 for any, not {port}.")
    title = f"{robot.name}: {subject}" if subject else robot.name
    with contextlib.redirect_stdout(io.StringIO()):  # Viser prints a banner of its own
        server = _LocalServer(HOST, port, label=title, verbose=False)
    try:
        yield View(server, robot, tool_link, title)
    finally:
        with contextlib.redirect_stdout(io.StringIO()):
            server.stop()

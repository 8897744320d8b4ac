"""A robot's shapes and meshes in a Viser scene, which is served to this computer alone."""

import contextlib
import io
import math
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from scipy.spatial.transform import Rotation

from lagrange_control.arrays import Array
from lagrange_control.description.geometry import Box, Cylinder, Mesh, Sphere, Visual
from lagrange_control.description.packages import package_path, resolve_mesh
from lagrange_control.description.robot import Robot
from lagrange_control.dynamics.model import Model
from lagrange_control.dynamics.sampling import sample_positions
from lagrange_control.errors import InputError, UnavailableError, warn
from lagrange_control.progress import progress
from lagrange_control.report import shapes
from lagrange_control.report.view.panel import page_setup, paragraph

try:
    import viser
except ImportError:
    raise UnavailableError(
        "The 3D view needs Viser: pip install 'lagrange_control[view]'"
    ) from None

MOST_MESH_BYTES = 200_000_000
HOST = "127.0.0.1"
_PERIOD = 1 / 30
_PANEL_WIDTH = 440  # pixels
_DISTANCE = 2.2  # from the camera to the robot, in the robot's sizes
_MARGIN = 1.12


class Meshes:
    """A robot's mesh files, each read once. `problems` says why a file could not be read."""

    def __init__(self, robot: Robot) -> None:
        self.parts: dict[str, list[Any]] = {}
        self.problems: dict[str, str] = {}
        every = [visual.shape for link in robot.links for visual in link.visuals]
        names = dict.fromkeys(shape.filename for shape in every if isinstance(shape, Mesh))
        for name in progress(names, "Reading meshes"):
            try:
                self.parts[name] = _read_mesh(name, robot)
            except Exception as error:  # Each format's parser fails in its own way.
                self.problems[name] = str(error) or type(error).__name__

    def warn(self) -> None:
        """Say once which meshes are missing from the picture."""
        if self.problems:
            name, problem = next(iter(self.problems.items()))
            warn(
                f"{len(self.problems)} of {len(self.problems) + len(self.parts)} meshes cannot be "
                f"shown, so their links are drawn as a skeleton. The first is {name}: {problem}"
            )


def _read_mesh(name: str, robot: Robot) -> list[Any]:
    import trimesh

    path = resolve_mesh(name, robot.path)
    if path is None:
        if (in_package := package_path(name, robot.path)) is not None:  # raises for a missing one
            raise ValueError(f"there is no file {in_package}.")
        if Path(name.removeprefix("file://")).is_absolute() or robot.path is None:
            raise ValueError("there is no such file. Give a package:// address or a full path.")
        raise ValueError(f"not found. A relative path starts at {robot.path.parent}: put it there.")
    if path.stat().st_size > MOST_MESH_BYTES:
        raise ValueError(f"larger than the limit of {MOST_MESH_BYTES / 1e6:g} MB.")
    scene: Any = trimesh.load(path, force="scene")
    # COLLADA files state their unit. As in rviz, their up axis is ignored.
    metres = trimesh.units.unit_conversion(scene.units, "meters") if scene.units else 1.0
    parts = [part.apply_scale(metres) for part in scene.dump() if len(getattr(part, "faces", ()))]
    if not parts:
        raise ValueError("it holds no triangles.")
    return parts


def matte_glb(part: Any) -> bytes:
    """A mesh with its own colours as binary glTF, in materials that are not metallic.

    glTF's default material is a pure metal, which is black with no surroundings to reflect.
    """

    def make_matte(tree: dict[str, Any]) -> None:
        materials = tree.setdefault("materials", [])
        materials.append({})
        for mesh in tree["meshes"]:
            for primitive in mesh["primitives"]:
                primitive.setdefault("material", len(materials) - 1)
        for material in materials:
            material.setdefault("pbrMetallicRoughness", {})["metallicFactor"] = 0.0

    return bytes(part.export(file_type="glb", tree_postprocessor=make_matte))


class Arm:
    """One copy of a robot under a scene node: solid, or a see-through ghost."""

    def __init__(
        self, scene: viser.SceneApi, model: Model, meshes: Meshes, name: str, *, ghost: bool = False
    ) -> None:
        self._scene, self._model, self._meshes, self._ghost = scene, model, meshes, ghost
        self._shown: Array | None = None
        self.root = scene.add_frame(name, show_axes=False)
        self.links = {}
        self._visuals = visuals = shapes.drawable_visuals(
            model.robot, lambda mesh: mesh.filename in meshes.parts
        )
        # Nodes are numbered, since a link's name may hold the / that nests them.
        for index, (link, own) in enumerate(visuals.items()):
            self.links[link] = scene.add_frame(f"{name}/{index}", show_axes=False)
            for number, visual in enumerate(own):
                self._add(f"{name}/{index}/{number}", visual)
        self.show(model.robot.values("nearest_zero"))

    def show(self, q: Array) -> None:
        """Move every link to its pose at q, and hide those whose pose is unknown."""
        if self._shown is not None and np.array_equal(q, self._shown, equal_nan=True):
            return
        self._shown = q.copy()
        for link, frame in self.links.items():
            pose = shapes.link_poses(self._model, q, link)
            frame.visible = bool(np.isfinite(pose).all())
            if frame.visible:
                frame.wxyz, frame.position = quaternion(pose[:3, :3]), pose[:3, 3]

    def vertices(self) -> dict[str, Array]:
        """For each link that can be seen, points in its frame that bound its shapes."""
        bounds = {}
        for link, visuals in self._visuals.items():
            points = [shapes.vertices(visuals)]
            for visual in visuals:
                if isinstance(mesh := visual.shape, Mesh):
                    pose = visual.origin.matrix()
                    for part in self._meshes.parts[mesh.filename]:
                        corners = part.bounding_box.vertices * mesh.scale
                        points.append(shapes.transformed(corners, pose))
            bounds[link] = np.vstack(points)
        return {link: points for link, points in bounds.items() if len(points)}

    def _add(self, name: str, visual: Visual) -> None:
        rgba = shapes.GHOST if self._ghost else visual.rgba or shapes.GREY
        pose = visual.origin.matrix()
        place: dict[str, Any] = {"wxyz": quaternion(pose[:3, :3]), "position": pose[:3, 3]}
        look: dict[str, Any] = {
            "color": shapes.rgb_bytes(rgba),
            "opacity": rgba[3] if rgba[3] < 1 else None,
        }
        # A ghost that lies exactly on the arm would flicker through it.
        thinner = 0.97 if self._ghost else 1.0
        match visual.shape:
            case Box(size):
                self._scene.add_box(name, dimensions=np.multiply(size, thinner), **look, **place)
            case Cylinder(radius, length):
                self._scene.add_cylinder(name, thinner * radius, thinner * length, **look, **place)
            case Sphere(radius):
                self._scene.add_icosphere(name, thinner * radius, **look, **place)
            case Mesh(filename, scale):
                for index, original in enumerate(self._meshes.parts[filename]):
                    part, node = original.copy().apply_scale(scale), f"{name}_{index}"
                    if part.visual.defined and not self._ghost:  # it has colours of its own
                        self._scene.add_glb(node, matte_glb(part), **place)
                        continue
                    inset = (
                        (1 - thinner) * 0.2 * part.scale * part.vertex_normals if self._ghost else 0
                    )
                    self._scene.add_mesh_simple(
                        node, part.vertices - inset, part.faces, flat_shading=True, **look, **place
                    )


def add_surfaces(scene: viser.SceneApi, surfaces: Sequence[Visual]) -> None:
    """Show the boxes of a robot's scene, or of a plant's world."""
    for index, box in enumerate(surfaces):
        assert isinstance(box.shape, Box)
        turn, place = quaternion(box.origin.matrix()[:3, :3]), box.origin.xyz
        scene.add_box(
            f"/surfaces/{index}",
            shapes.rgb_bytes(shapes.SURFACE),
            box.shape.size,
            wxyz=turn,
            position=place,
        )


def quaternion(rotation: Array) -> Array:
    """A rotation matrix as Viser takes it: w, x, y, z."""
    wxyz: Array = np.roll(Rotation.from_matrix(rotation).as_quat(), 1)
    return wxyz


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
        self.tool = shapes.Tool(self.model, self._vertices, tool_link)
        self._frame = shapes.gravity_axes(robot.gravity)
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
        for link, corners in self._vertices.items():
            poses = shapes.link_poses(self.model, positions, link)
            moved = corners @ poses[:, :3, :3].transpose(0, 2, 1) + poses[:, None, :3, 3]
            clouds.append(moved[~np.isnan(poses[:, 0, 0])].reshape(-1, 3))
        points = np.vstack(clouds)
        normal = shapes.plane_normal(self.model)
        axes = shapes.view_axes(points, normal, self._frame)
        seen = points @ axes.T
        middle = (seen.min(axis=0) + seen.max(axis=0)) / 2
        size = max(float(np.ptp(seen, axis=0).max()), shapes.reach(robot))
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
        floor = (
            shapes.floor_height(heights)
            if normal is None
            else heights.min() - 1.1 * shapes.reach(robot)
        )
        spacing = shapes.grid_spacing(1.5 * size)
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

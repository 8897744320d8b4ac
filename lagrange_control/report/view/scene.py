"""A robot's shapes and mesh files as nodes of a Viser scene."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.spatial.transform import Rotation

from lagrange_control.arrays import Array
from lagrange_control.description.geometry import Box, Cylinder, Mesh, Sphere, Visual
from lagrange_control.description.packages import package_path, resolve_mesh
from lagrange_control.description.robot import Robot
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import LagrangeWarning
from lagrange_control.progress import progress
from lagrange_control.report.shapes import (
    GHOST,
    GREY,
    SURFACE,
    drawable_visuals,
    link_poses,
    rgb_bytes,
    transformed,
    vertices,
)

if TYPE_CHECKING:
    from viser import SceneApi

MOST_MESH_BYTES = 200_000_000


class Meshes:
    """A robot's mesh files, each read once. `problems` says why a file could not be read."""

    def __init__(self, robot: Robot) -> None:
        self.parts: dict[str, list[Any]] = {}
        self.problems: dict[str, str] = {}
        shapes = [visual.shape for link in robot.links for visual in link.visuals]
        names = dict.fromkeys(shape.filename for shape in shapes if isinstance(shape, Mesh))
        for name in progress(names, "Reading meshes"):
            try:
                self.parts[name] = _read_mesh(name, robot)
            except Exception as error:  # Each format's parser fails in its own way.
                self.problems[name] = str(error) or type(error).__name__

    def warn(self) -> None:
        """Say once which meshes are missing from the picture."""
        if self.problems:
            name, problem = next(iter(self.problems.items()))
            warnings.warn(
                f"{len(self.problems)} of {len(self.problems) + len(self.parts)} meshes cannot be "
                f"shown, so their links are drawn as a skeleton. The first is {name}: {problem}",
                LagrangeWarning,
                stacklevel=2,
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
        self, scene: "SceneApi", model: Model, meshes: Meshes, name: str, *, ghost: bool = False
    ) -> None:
        self._scene, self._model, self._meshes, self._ghost = scene, model, meshes, ghost
        self._shown: Array | None = None
        self.root = scene.add_frame(name, show_axes=False)
        self.links = {}
        self._visuals = visuals = drawable_visuals(
            model.robot, lambda mesh: mesh.filename in meshes.parts
        )
        # Nodes are numbered, since a link's name may hold the / that nests them.
        for index, (link, shapes) in enumerate(visuals.items()):
            self.links[link] = scene.add_frame(f"{name}/{index}", show_axes=False)
            for number, visual in enumerate(shapes):
                self._add(f"{name}/{index}/{number}", visual)
        self.show(model.robot.values("nearest_zero"))

    def show(self, q: Array) -> None:
        """Move every link to its pose at q, and hide those whose pose is unknown."""
        if self._shown is not None and np.array_equal(q, self._shown, equal_nan=True):
            return
        self._shown = q.copy()
        for link, frame in self.links.items():
            pose = link_poses(self._model, q, link)
            frame.visible = bool(np.isfinite(pose).all())
            if frame.visible:
                frame.wxyz, frame.position = quaternion(pose[:3, :3]), pose[:3, 3]

    def vertices(self) -> dict[str, Array]:
        """For each link that can be seen, points in its frame that bound its shapes."""
        bounds = {}
        for link, visuals in self._visuals.items():
            points = [vertices(visuals)]
            for visual in visuals:
                if isinstance(mesh := visual.shape, Mesh):
                    pose = visual.origin.matrix()
                    for part in self._meshes.parts[mesh.filename]:
                        corners = part.bounding_box.vertices * mesh.scale
                        points.append(transformed(corners, pose))
            bounds[link] = np.vstack(points)
        return {link: points for link, points in bounds.items() if len(points)}

    def _add(self, name: str, visual: Visual) -> None:
        rgba = GHOST if self._ghost else visual.rgba or GREY
        pose = visual.origin.matrix()
        place: dict[str, Any] = {"wxyz": quaternion(pose[:3, :3]), "position": pose[:3, 3]}
        look: dict[str, Any] = {
            "color": rgb_bytes(rgba),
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


def add_surfaces(scene: "SceneApi", surfaces: Sequence[Visual]) -> None:
    """Show the boxes of a robot's scene, or of a plant's world."""
    for index, box in enumerate(surfaces):
        assert isinstance(box.shape, Box)
        turn, place = quaternion(box.origin.matrix()[:3, :3]), box.origin.xyz
        scene.add_box(
            f"/surfaces/{index}", rgb_bytes(SURFACE), box.shape.size, wxyz=turn, position=place
        )


def quaternion(rotation: Array) -> Array:
    """A rotation matrix as Viser takes it: w, x, y, z."""
    wxyz: Array = np.roll(Rotation.from_matrix(rotation).as_quat(), 1)
    return wxyz

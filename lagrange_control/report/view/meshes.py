"""A robot's mesh files, read with trimesh."""

import warnings
from typing import Any

from lagrange_control.description.geometry import Mesh
from lagrange_control.description.packages import resolve_mesh
from lagrange_control.description.robot import Robot
from lagrange_control.errors import LagrangeWarning
from lagrange_control.progress import progress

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
        raise ValueError("not found. Source its workspace, or set ROS_PACKAGE_PATH.")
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

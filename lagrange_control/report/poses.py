"""Link and tool poses for joint positions of which some may be unknown."""

from collections.abc import Mapping

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.dynamics.model import Model


def link_poses(model: Model, q: Array, link: str) -> Array:
    """As `model.pose`, but all NaN where a joint that moves the link is NaN."""
    unknown = np.isnan(q)
    poses = model.pose(np.where(unknown, 0.0, q), link)
    if unknown.any():
        moves_link = model.jacobian(model.robot.values("nearest_zero"), link).any(axis=0)
        poses[(unknown & moves_link).any(axis=-1)] = np.nan
    return poses


class Tool:
    """The point whose path and error are shown: the tool frame, or else the last link's far end.

    A link's origin lies on its own joint, where that joint's error would not show.
    """

    def __init__(self, model: Model, vertices: Mapping[str, Array], link: str = "") -> None:
        """`vertices` are those of each link's shapes, in the link's frame."""
        robot = model.robot
        self._model, self._offset = model, np.zeros(3)
        self.link = self.name = robot.link(link or robot.tip).name
        has_own_joint = any(x.child == self.link and x.movable for x in robot.joints)
        if has_own_joint and not link and self.link in vertices:
            points = vertices[self.link]
            centre = (points.min(axis=0) + points.max(axis=0)) / 2
            if (distance := np.linalg.norm(centre)) > 1e-4:
                direction = centre / distance
                self._offset = direction * (points @ direction).max()
                self.name = f"the far end of {self.link}"

    def position(self, q: Array) -> Array:
        """In the root link's frame, with shape (3,) or (N, 3)."""
        point: Array = link_poses(self._model, q, self.link)[..., :3, :] @ [*self._offset, 1.0]
        return point

    def error(self, q: Array, reference: Array) -> tuple[float, float]:
        """The distance in m and the angle in rad between the tool's poses at q and `reference`."""
        distance = np.linalg.norm(self.position(reference) - self.position(q))
        actual, wanted = (link_poses(self._model, x, self.link)[:3, :3] for x in (q, reference))
        # |R₁ − R₂| = 2√2 sin(θ/2), which keeps its digits at small angles.
        sine = np.minimum(np.linalg.norm(wanted - actual) / np.sqrt(8), 1.0)
        return float(distance), float(2 * np.arcsin(sine))

"""Signed distances between pairs of parts: a broad phase in NumPy, and a narrow one in Coal."""

import coal
import numpy as np
from numpy.typing import NDArray

from lagrange_control.arrays import Array
from lagrange_control.collision.kinematics import Kinematics
from lagrange_control.collision.parts import Part

_AT_ONCE = 20_000  # pairs × positions, so that a control loop on another thread is not held up


class Distances:
    """The distance of each of `pairs`, which is negative by the depth of an overlap."""

    def __init__(
        self,
        kinematics: Kinematics,
        parts: list[Part],
        pairs: NDArray[np.intp],
        allowance: Array | float = 0.0,
    ) -> None:
        self._allowance = allowance  # is added to each pair's distance
        self._kinematics, self._parts, self._pairs = kinematics, parts, pairs
        self._bodies = np.array([part.body for part in parts], dtype=int)
        self._poses = np.array([part.solid.pose for part in parts]).reshape(-1, 1, 4, 4)
        ends = np.array([part.solid.ends for part in parts]).reshape(-1, 2, 3)
        self._middles = np.hstack([ends.mean(axis=1), np.ones((len(ends), 1))])[:, None, :, None]
        self._halves = (ends[:, 1] - ends[:, 0])[:, None, :, None] / 2
        radii = np.array([part.solid.radius for part in parts])
        self._radii = radii[pairs].sum(axis=1)
        self._balls = (radii + np.linalg.norm(self._halves, axis=(2, 3))[:, 0])[pairs].sum(axis=1)
        self._own_radii = radii[pairs[:, 0]]
        self._on_floor = np.flatnonzero(np.isinf(self._radii))
        self.rows_at_once = int(np.clip(_AT_ONCE // max(len(pairs), 1), 1, 250))

    def __call__(
        self, q: Array, within: Array | float, *, depth: bool = True, hulls: bool = False
    ) -> Array:
        """Shape (N, pairs). Exact below `within`, and elsewhere a lower bound that is above it.

        Without `depth`, each position's search ends at the first pair that is within. With `hulls`,
        an arm's concave mesh counts as its convex hull, which is much quicker. A fixture's does
        not, since the arm may stand inside of that hull.
        """
        limits = np.broadcast_to(within - self._allowance, len(self._pairs))
        result = np.empty((len(q), len(self._pairs)))
        for first in range(0, len(q) if len(self._pairs) else 0, self.rows_at_once):
            rows = slice(first, first + self.rows_at_once)
            poses = self._kinematics.poses(q[rows])[self._bodies] @ self._poses
            result[rows] = self._bounds(poses, limits)
            self._refine(result[rows], poses, limits, depth, hulls)
        return result + self._allowance

    def _bounds(self, poses: Array, limits: Array) -> Array:
        """Lower bounds from bounding spheres, and from bounding capsules where those are near."""
        middles = (poses[:, :, :3] @ self._middles)[..., 0]
        halves = (poses[:, :, :3, :3] @ self._halves)[..., 0]
        first, second = self._pairs.T
        apart = middles[first] - middles[second]
        bounds: Array = np.sqrt(np.einsum("pni,pni->np", apart, apart)) - self._balls
        row, pair = np.nonzero(bounds < limits)
        between = _segment_distance(
            apart[pair, row], halves[first[pair], row], halves[second[pair], row]
        )
        bounds[row, pair] = between - self._radii[pair]
        if len(self._on_floor):
            floor, above = self._parts[-1].solid.geometry, first[self._on_floor]
            lowest = (middles[above] @ floor.n - abs(halves[above] @ floor.n)).T
            bounds[:, self._on_floor] = lowest - self._own_radii[self._on_floor] - floor.d
        return bounds

    def _refine(self, bounds: Array, poses: Array, limits: Array, depth: bool, hulls: bool) -> None:
        request, result = coal.DistanceRequest(), coal.DistanceResult()
        placed: dict[int, coal.Transform3s] = {}
        current = finished = -1
        meshes = [x.solid.mesh if x.is_fixture or not hulls else None for x in self._parts]
        for row, pair in np.argwhere(bounds < limits).tolist():
            if row == finished:
                continue
            if row != current:
                current, placed = row, {}
            i, k = self._pairs[pair].tolist()
            for part in (i, k):
                if part not in placed:
                    pose = poses[part, row]
                    placed[part] = coal.Transform3s(pose[:3, :3].copy(), pose[:3, 3].copy())
            one, other = self._parts[i].solid, self._parts[k].solid
            result.clear()
            gap = coal.distance(one.geometry, placed[i], other.geometry, placed[k], request, result)
            if gap < limits[pair] and (meshes[i] or meshes[k]) and other.radius < np.inf:
                result.clear()
                shapes = (
                    meshes[i] or one.geometry,
                    placed[i],
                    meshes[k] or other.geometry,
                    placed[k],
                )
                # A triangle mesh has no interior, so the penetration depth is the hulls'.
                if (exact := coal.distance(*shapes, request, result)) > 1e-9:
                    gap = exact
            bounds[row, pair] = gap
            if not depth and gap < limits[pair]:
                finished = row


def _segment_distance(apart: Array, u: Array, v: Array) -> Array:
    """The least |apart + s u − t v| with s and t in [−1, 1]: the distance between two segments."""
    uu, vv, uv, ua, va = (
        np.einsum("ni,ni->n", *pair) for pair in ((u, u), (v, v), (u, v), (u, apart), (v, apart))
    )
    s = np.clip((uv * va - vv * ua) / np.maximum(uu * vv - uv**2, 1e-30), -1, 1)
    t = np.clip((va + uv * s) / (vv + 1e-30), -1, 1)
    s = np.clip((uv * t - ua) / (uu + 1e-30), -1, 1)
    nearest = apart + s[:, None] * u - t[:, None] * v
    gap: Array = np.sqrt(np.einsum("ni,ni->n", nearest, nearest))
    return gap

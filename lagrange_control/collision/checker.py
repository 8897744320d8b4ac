"""CollisionChecker: whether positions and paths keep a robot clear of itself and its scene."""

import warnings
from dataclasses import replace
from functools import lru_cache
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import coal
import numpy as np
from numpy.typing import ArrayLike, NDArray

from lagrange_control.arrays import Array, as_vector
from lagrange_control.collision.kinematics import Kinematics
from lagrange_control.collision.parts import (
    SAMPLE_RANGE,
    Part,
    candidate_pairs,
    exemptions,
    parts_of,
)
from lagrange_control.description.finding import several
from lagrange_control.description.mechanism import GROUND, mechanism
from lagrange_control.description.robot import Robot, require_robot
from lagrange_control.dynamics.sampling import sample_positions
from lagrange_control.dynamics.states import require_finite, shaped
from lagrange_control.errors import LagrangeWarning, TrajectoryError

_AT_ONCE = 20_000  # pairs × positions, so that a control loop on another thread is not held up
STEP = 0.01  # m: the most that a gap can change between two checked points of a path
MOST_STEPS = 10_000_000
_SLACK = 1e-4  # m by which a gap that is too small may shrink, as in a move along a surface
_SAMPLES = 200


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
                first, second = meshes[i] or one.geometry, meshes[k] or other.geometry
                exact = coal.distance(first, placed[i], second, placed[k], request, result)
                gap = exact if exact > 1e-9 else gap  # triangles have no depth, but their hulls do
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


class Collision(NamedTuple):
    """Two links, or a link and "floor" or "box N". An overlap's distance is negative, in m."""

    first: str
    second: str
    distance: float

    def __str__(self) -> str:
        if self.distance > 0:
            return f"{self.first} is {1e3 * self.distance:.1f} mm from {self.second}"
        return f"{self.first} touches {self.second} ({-1e3 * self.distance:.1f} mm deep)"


class CollisionChecker:
    """A robot's pairs of shapes that may not touch. Get one from `checker_for`."""

    def __init__(self, robot: Robot) -> None:
        bodies = mechanism(robot)
        kinematics, parts = Kinematics(bodies), parts_of(robot, bodies)
        pairs, levers = candidate_pairs(robot, bodies, parts)
        gaps = Distances(kinematics, parts, pairs)(sample_positions(robot, _SAMPLES), SAMPLE_RANGE)
        is_guess = np.array([parts[i].is_guessed or parts[k].is_guessed for i, k in pairs], bool)
        names = [(parts[i].name, parts[k].name) for i, k in pairs]
        joints = np.count_nonzero(levers, axis=1)
        kept, widest, allowance = exemptions([(parts[i], parts[k]) for i, k in pairs], gaps, joints)
        self.guessed = list(dict.fromkeys(part.name for part in parts if part.is_guessed))
        self.names = list(compress(names, kept))
        # Moving links that have a <visual>, but no shape that is checked.
        moving = [x.name for x in robot.links if x.visuals and bodies.frames[x.name][0] != GROUND]
        self.unchecked = [name for name in moving if all(part.name != name for part in parts)]
        # Pairs that touch at only some positions, but are exempt all the same.
        sometimes = (gaps <= 0).any(axis=0) & (gaps > 0).any(axis=0) & ~is_guess
        exempt_pairs = set(compress(names, sometimes & ~kept))
        self.exempt_pairs = sorted(exempt_pairs - set(self.names))
        self.is_guess, self._most_margin = is_guess[kept], widest[kept]
        self.distances = Distances(kinematics, parts, pairs[kept], allowance[kept])
        self.levers: Array = levers[kept]  # the most that a unit of each joint changes each gap
        self.margins = self.margins_for(robot.scene.margin)

    def margins_for(self, margin: Array | float) -> Array:
        """The margin for each pair. Links that are built close together get half their gap."""
        return np.minimum(margin, self._most_margin)

    def margins_from(self, start: Array, margin: float | None = None) -> Array:
        """Margins that let an arm leave `start`: a pair that is too near there gets no nearer."""
        margins = self.margins if margin is None else self.margins_for(margin)
        gaps = self.distances(start[None], margins + _SLACK)[0]
        # Within half of the margin there is no slack, or many small requests would add up.
        return np.array(np.minimum(margins, np.clip(margins / 2, gaps - _SLACK, gaps - 1e-6)))

    def free(self, q: Array, margins: Array | None = None) -> NDArray[np.bool_]:
        """For positions of shape (N, n), whether each keeps the margins."""
        limits = self.margins if margins is None else margins
        is_free = np.empty(len(q), dtype=bool)
        for first in range(0, len(q), 1000):
            gaps = self.distances(q[first : first + 1000], limits, depth=False)
            is_free[first : first + 1000] = (gaps >= limits).all(axis=1)
        return is_free

    def collisions(self, q: Array, margins: Array | float = 0.0) -> list[Collision]:
        """The pairs of links that are within the margins at one position, the nearest first."""
        gaps = self.distances(q[None], margins)[0]
        found: dict[tuple[str, str], Collision] = {}
        for pair in sorted(np.flatnonzero(gaps < margins), key=gaps.__getitem__):
            found.setdefault(self.names[pair], Collision(*self.names[pair], float(gaps[pair])))
        return list(found.values())

    def first_collision(
        self, path: Array, margins: Array | float | None = None
    ) -> tuple[float, Collision] | None:
        """Where straight lines through the rows of `path` first lose a margin, as a row number.

        No gap changes by more than STEP between the points that are checked.
        """
        limits = np.broadcast_to(self.margins if margins is None else margins, len(self.names))
        travel = abs(np.diff(path, axis=0)) @ self.levers.max(axis=0, initial=0.0)
        travel = np.append(0.0, np.cumsum(travel + 1e-12))
        if (count := int(travel[-1] / STEP) + 2) > MOST_STEPS:
            raise TrajectoryError(
                f"The motion is too long to check for collisions: the limit is "
                f"{MOST_STEPS * STEP / 1e3:g} km of travel. Are its positions in radians?"
            )
        places = np.interp(np.linspace(0, travel[-1], count), travel, np.arange(len(path)))
        for first in range(0, count, self.distances.rows_at_once):
            place = places[first : first + self.distances.rows_at_once]
            row, share = place.astype(int), place[:, None] % 1
            q = (1 - share) * path[row] + share * path[np.minimum(row + 1, len(path) - 1)]
            for index in np.flatnonzero(~self.free(q, limits))[:1]:
                return float(place[index]), self.collisions(q[index], limits)[0]
        return None


def checker_for(robot: Robot, *, warn: bool = True) -> CollisionChecker:
    """The robot's checker, which is built once. It warns if any shape is a guess or absent."""
    checker = _built(robot, robot.path)
    if checker.guessed and warn:
        warnings.warn(" ".join(guess_note(checker)), LagrangeWarning, stacklevel=1)
    if checker.unchecked and warn:
        warnings.warn(" ".join(unchecked_note(checker)), LagrangeWarning, stacklevel=1)
    return checker


def checker_with_floor(robot: Robot, floor: float | None) -> CollisionChecker:
    """The robot's checker, with this floor in place of its own."""
    return checker_for(replace(robot, scene=replace(robot.scene, floor=floor)))


def guess_note(checker: CollisionChecker) -> tuple[str, str]:
    """The warning about guessed capsules, and its fix."""
    return (
        f"No collision mesh or shape was found for {several('link', checker.guessed, most=3)}, so "
        "collisions are checked with capsules, which are a guess.",
        "Source the workspace that has the meshes, or give the links <collision> shapes.",
    )


def unchecked_note(checker: CollisionChecker) -> tuple[str, str]:
    """The warning about links that are not checked, and its fix."""
    return (
        f"Collisions are not checked for {several('link', checker.unchecked, most=3)}: there is "
        "a <visual>, but no <collision>.",
        "Add one to each link that can hit something.",
    )


def collisions(robot: Robot, q: ArrayLike, *, margin: float = 0.0) -> list[Collision]:
    """The pairs that touch at q, or are nearer than `margin`, as (first, second, distance).

    The nearest comes first. The robot's `floor`, `boxes` and `srdf` are those of `load_robot`.
    """
    position = as_vector(q, len(require_robot(robot, "collisions").joint_names), "q")
    return checker_for(robot).collisions(position, float(as_vector(margin, 1, "margin")[0]))


def collision_free(robot: Robot, q: ArrayLike) -> NDArray[np.bool_]:
    """Whether q, or each row of it, keeps the robot's `collision_margin` from everything."""
    states = shaped(require_robot(robot, "collision_free").joint_names, {"q": q})
    require_finite(states)
    is_free = checker_for(robot).free(np.atleast_2d(states["q"]))
    return is_free if states["q"].ndim == 2 else is_free[0]


@lru_cache(maxsize=8)
def _built(robot: Robot, _path: Path | None) -> CollisionChecker:
    return CollisionChecker(robot)

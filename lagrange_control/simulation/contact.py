"""The forces between the tool and the world, which enter M q̈ + C q̇ + g = τ + Jᵀf."""

import math
import warnings
from typing import NamedTuple

import numpy as np
import pinocchio as pin
from scipy.linalg.lapack import dposv

from lagrange_control.arrays import Array
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import LagrangeWarning, RunError, SettingError
from lagrange_control.settings.plant import WorldSettings
from lagrange_control.simulation.surfaces import Surfaces

MOST_POINTS = 100
_RELAXATION = 0.003  # s: the default damping over the stiffness
_NEAR = 2e-4  # m, beyond what a point covers in three steps
_PHASE_PER_STEP = 0.5  # rad of the contact's ringing, and e-foldings of its damping
_TOO_DEEP = 0.005  # m
_MOST_SPLITS = 200
_ITERATIONS = (
    3  # each cuts the error of a step's force to a third at worst, and mostly to a fiftieth
)
_NONE = np.zeros(3)


class _Pair(NamedTuple):
    """One sphere of the tool near one surface."""

    key: tuple[int, int]
    depth: float
    normal: Array
    lever: Array  # 3 × 6, from the tool's twist to the velocity of the point that touches


class Contact:
    """Spheres on the tool meet a spring and a damper: f = k δ + c δ̇ at depth δ, and never a pull.

    Friction is the same spring along the surface, whose anchor slips at μ f. A step's force is the
    change of the spring's energy over the distance moved (a discrete gradient), so that a bounce
    gives back what it took, wherever in a step it begins.
    """

    def __init__(
        self, model: Model, tool: str, surfaces: Surfaces, settings: WorldSettings
    ) -> None:
        self._dynamics, self._tool, self._surfaces = model.unchecked, tool, surfaces
        self._points = np.reshape(settings.tool_points or _NONE, (-1, 3))
        if len(self._points) > MOST_POINTS:
            raise SettingError(f"tool_points has more than the limit of {MOST_POINTS} points.")
        self._radius = settings.tool_radius
        self._reach = float(np.linalg.norm(self._points, axis=1).max())

        def each(name: str, default: Array | float) -> Array:
            if len(values := getattr(settings, name)) not in (0, 1, surfaces.count):
                raise SettingError(
                    f"{name} needs one value, or one for each of the {surfaces.count} surfaces."
                )
            return np.full(surfaces.count, values or default)

        k = each("contact_stiffness", 3e4)
        rest = each("contact_damping", _RELAXATION * k), each("contact_friction", 0.3)
        self._materials: list[list[float]] = np.column_stack([k, *rest]).tolist()
        self.reset()

    def reset(self) -> None:
        """Clear the contact state: the arm touches nothing, or was placed somewhere else."""
        self.wrench = np.zeros(6)  # on the tool, at its origin and in the root link's axes
        self._shear: dict[tuple[int, int], Array] = {}
        self._before: tuple[Array, Array, float] | None = None

    def place(self, q: Array) -> None:
        """Start again at q, with a warning if the tool would be thrown out of a surface."""
        self.reset()
        pose = self._dynamics.pose(q, self._tool)
        points = self._points.dot(pose[:3, :3].T) + pose[:3, 3]
        if (depth := self._radius - self._surfaces.distances(points).min()) > _TOO_DEEP:
            warnings.warn(
                f"{self._tool} starts {1e3 * depth:.0f} mm inside a surface, which will throw it "
                "out. Check initial_position, and that each plane's normal points at the tool.",
                LagrangeWarning,
                stacklevel=4,
            )

    def splits(self, q: Array, v: Array, left: float) -> int:
        """Into how many steps the time `left` must be cut. Zero is no contact."""
        pose, J = self._dynamics.pose(q, self._tool), self._dynamics.jacobian(q, self._tool)
        arms = self._points.dot(pose[:3, :3].T)
        points, twist = arms + pose[:3, 3], J.dot(v).tolist()
        depths = self._radius - self._surfaces.distances(points)
        speed = math.hypot(*twist[:3]) + self._reach * math.hypot(*twist[3:])
        surfaces, spheres = np.nonzero(depths > -_NEAR - 3 * left * speed)
        if not len(surfaces):
            self.reset()
            return 0
        halfway = q + (left if self._before is None else self._before[2]) / 2 * v
        self._J = J = self._dynamics.jacobian(halfway, self._tool)
        self._response = dposv(self._dynamics.mass_matrix(halfway), J.T)[1]
        self._mobility = J.dot(self._response)
        self._pairs, squares, rates = [], 0.0, 0.0
        for surface, sphere in zip(surfaces.tolist(), spheres.tolist(), strict=True):
            normal = self._surfaces.normal(surface, points[sphere])
            lever = np.eye(3, 6)
            lever[:, 3:] = pin.skew(self._radius * normal - arms[sphere])
            self._pairs.append(_Pair((surface, sphere), depths[surface, sphere], normal, lever))
            inverse_mass = np.vdot(lever.dot(self._mobility), lever)
            k, c, _ = self._materials[surface]
            squares, rates = squares + k * inverse_mass, rates + c * inverse_mass
        splits = math.ceil(left * max(math.sqrt(squares), rates) / _PHASE_PER_STEP)
        if splits > _MOST_SPLITS:
            raise RunError(
                "The contact is too stiff for so light a tool. Lower contact_stiffness and "
                "contact_damping, or give the joints their armature."
            )
        return max(splits, 1)

    def torque(self, v: Array, applied: Array, h: float) -> Array:
        """Jᵀf for the next step from the state that `splits` saw, with `applied` acting too."""
        # The tool's acceleration without contact is the last step's, but for the change of torque.
        # So it counts whatever else acts: gravity, friction, gears and stops.
        driven = applied.dot(self._response)
        rest = -driven
        if self._before is not None:
            rest = self._J.dot(v - self._before[0]) / self._before[2] - self._before[1]
        free, wrench = self._J.dot(v) + h / 2 * (driven + rest), self.wrench
        for _ in range(_ITERATIONS):
            twist, last = free + h / 2 * self._mobility.dot(wrench), wrench
            forces = [self._force(pair, pair.lever.dot(twist), h) for pair in self._pairs]
            touches = list(zip(self._pairs, forces, strict=True))
            wrench = sum((force.dot(pair.lever) for pair, (force, _) in touches), np.zeros(6))
            if max(map(abs, (wrench - last).tolist())) < 0.02:  # N
                break
        self.wrench, self._shear = wrench, {pair.key: shear for pair, (_, shear) in touches}
        self._before = v, driven + self._mobility.dot(wrench), h
        return np.asarray(wrench.dot(self._J))

    def _force(self, pair: _Pair, velocity: Array, h: float) -> tuple[Array, Array]:
        """The force at this mean velocity, and the stretch along the surface that it leaves."""
        k, c, mu = self._materials[pair.key[0]]
        normal, depth_rate = pair.normal, -float(velocity.dot(pair.normal))
        start, end = max(pair.depth, 0.0), max(pair.depth + h * depth_rate, 0.0)
        inside = (end - start) / (h * depth_rate) if not (start and end) and end != start else 1.0
        normal_force = inside * (k * (start + end) / 2 + c * depth_rate)
        if normal_force <= 0 or not (start or end):
            return _NONE, _NONE
        sliding, shear = velocity + depth_rate * normal, self._shear.get(pair.key, _NONE)
        shear = shear - shear.dot(normal) * normal
        friction = k * shear + (k * h / 2 + c) * sliding
        if (size := math.sqrt(friction.dot(friction))) <= mu * normal_force:
            return normal_force * normal - friction, shear + h * sliding
        friction *= mu * normal_force / size
        shear = shear + h * sliding
        slack = min(1.0, mu * normal_force / (k * math.sqrt(shear.dot(shear)) + 1e-300))
        return normal_force * normal - friction, slack * shear

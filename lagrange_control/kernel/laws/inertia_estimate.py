"""The inertia of the payload or of all links, as the adaptive law learns it.

A body is held as its pseudo-inertia J, which is positive semidefinite exactly when some real body
has it (see description/inertial.py). The estimate is X = J / (u uᵀ), in units u
that make Γ the identity. Cutting off X's negative eigenvalues is then the projection that moves
it no farther from any real body, so the Lyapunov function cannot grow by it.
"""

from typing import NamedTuple

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.description.inertial import TO_PARAMETERS, Inertial, to_matrix
from lagrange_control.description.mechanism import GROUND
from lagrange_control.errors import SettingError
from lagrange_control.kernel import scales
from lagrange_control.kernel.tuning import Tuning
from lagrange_control.tracing.linear_algebra import solve_positive
from lagrange_control.tracing.trace import Part

_REACH = 0.5  # m: how far from its frame the added mass may lie, as a root mean square on each axis
_LONGEST_UNIT = 0.3  # m: for a direction that the dynamics hardly show
TYPICAL_SPEED, TYPICAL_ACCELERATION = 1.0, 3.0  # rad/s and rad/s², of the motion that Γ suits


class _Part(NamedTuple):
    name: str
    body: int
    pose: Array  # of its frame, in the body's
    moments: Array  # in the model


class InertiaEstimate(Part):
    """Starts at the model's values. `speed` is the largest ω² that learning adds to the loop."""

    x: Array

    def __init__(self, tuning: Tuning, speed: float) -> None:
        self._tuning, self._parts = tuning, _parts(tuning)
        bodies = tuning.model.mechanism.bodies
        mass = sum(body.inertial.mass for body in bodies) or 1.0
        self._first, self.width = 10 * self._parts[0].body, 10 * len(self._parts)
        # From each part's J, flattened, to its body's ten parameters.
        self._basis = np.array([TO_PARAMETERS @ np.kron(x.pose, x.pose) for x in self._parts])
        units, self._usual_load = self._units(mass)
        self._step = speed / self._usual_load
        self._unit = units[:, :, None] * units[:, None, :]
        self._basis = self._basis * self._unit.reshape(-1, 1, 16)

        self._model = np.array([part.moments for part in self._parts]) / self._unit
        added = (tuning.settings.max_adapted_mass or 2 * mass) * np.array([*[_REACH**2] * 3, 1])
        self._most = self._model.diagonal(axis1=1, axis2=2) + added / units**2
        self.x = self._model.copy()

    def columns(self, regressor: Array) -> Array:
        """The columns of Y that belong to the estimated bodies."""
        return regressor[..., self._first : self._first + self.width]

    def torque(self, columns: Array) -> Array:
        """Y (θ̂ − θ_model)."""
        change = self._basis @ (self.x - self._model).reshape(-1, 16, 1)
        learnt: Array = columns.dot(change.ravel())
        return learnt

    def learn(self, columns: Array, impulse: Array, q: Array) -> None:
        """Update with s dt. The step is normalised for a motion faster than Γ suits."""
        by_part = np.transpose(columns.reshape(len(q), -1, 10), (1, 0, 2)) @ self._basis
        flat = np.transpose(by_part, (1, 0, 2)).reshape(len(q), -1)
        load = np.trace(solve_positive(self._tuning.inertia(q), flat.dot(flat.T)))  # of M⁻¹ Y Γ Yᵀ
        step = self._step / np.maximum(load / self._usual_load, 1.0)
        self._set_estimate(self.x + (step * impulse).dot(flat).reshape(-1, 4, 4))

    def inherit(self, previous: "InertiaEstimate") -> None:
        """Keep what was learnt, unless a new payload was declared, which replaces it."""
        ours, theirs = self._tuning, previous._tuning
        if ours.model is theirs.model and ours.settings.adapt == theirs.settings.adapt:
            self._set_estimate(previous.moments / self._unit)
        else:
            self.x = self._model

    @property
    def moments(self) -> Array:
        """J for each part."""
        return self.x * self._unit

    def named(self) -> dict[str, float]:
        """Each part's mass, and its centre of mass in its own frame."""
        values = {}
        for part, (*first, mass) in zip(self._parts, self.moments[:, 3].tolist(), strict=True):
            values[f"{part.name}/mass"] = mass
            for axis, moment in zip("xyz", first, strict=True):
                values[f"{part.name}/center_{axis}"] = moment / mass if mass > 1e-9 else 0.0
        return values

    def _set_estimate(self, x: Array) -> None:
        """Project `x` onto the physically consistent, bounded estimates, and store it."""
        parts = []
        for part, most in zip(x, self._most, strict=True):
            values, vectors = np.linalg.eigh(part)
            possible = (vectors * np.maximum(values, 0.0)).dot(vectors.T)
            shrink = np.sqrt(most / np.maximum(possible.diagonal(), most))
            parts.append(possible * np.outer(shrink, shrink))
        self.x = np.stack(parts)

    def _units(self, mass: float) -> tuple[Array, float]:
        """Units in which masses and first moments excite the arm equally, and the peak load."""
        tuning = self._tuning
        poses, inertias = scales.sampled_inertias(tuning)
        v, a = np.random.default_rng(0).uniform(-1, 1, (2, *poses.shape)) * tuning.envelope.radian
        Y = tuning.model.regressor(poses, TYPICAL_SPEED * v, TYPICAL_ACCELERATION * a)
        Y = np.linalg.solve(np.linalg.cholesky(inertias), self.columns(Y))
        by_moment = Y.reshape(*poses.shape, -1, 1, 10) @ self._basis
        loads = (by_moment**2).sum(axis=1).reshape(len(poses), -1, 4, 4)
        usual = loads.mean(axis=0)[:, 3]
        of_mass = usual[:, 3:] + TYPICAL_ACCELERATION**2 / mass
        squares = np.ones_like(usual)
        squares[:, :3] = 1 / (2 * usual[:, :3] / of_mass + 1 / _LONGEST_UNIT**2)
        squares /= np.sqrt(of_mass)
        largest = np.einsum("npij,pi,pj->n", loads, squares, squares).max()
        return np.sqrt(squares), max(float(largest), 1e-9)


def _parts(tuning: Tuning) -> list[_Part]:
    settings, mechanism = tuning.settings, tuning.model.mechanism
    if settings.adapt == "links":
        return [
            _Part(body.joint.child, index, np.eye(4), to_matrix(body.inertial.parameters()))
            for index, body in enumerate(mechanism.bodies)
        ]
    tool = tuning.tool
    body, pose = mechanism.frames[tool]
    if body == GROUND:
        raise SettingError(f"No joint moves {tool}, so it shows no payload. Set another tool_link.")
    given = settings.payload_mass, settings.payload_center, settings.payload_inertia
    payload = Inertial.from_moments(*given) if settings.payload_mass else Inertial()
    return [_Part("payload", body, pose, to_matrix(payload.parameters()))]

"""What an identification found."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.description.inertial import Inertial
from lagrange_control.description.robot import Robot
from lagrange_control.description.urdf.write import edited_urdf
from lagrange_control.dynamics.model import Model
from lagrange_control.files import PathLike, refuse_overwriting, replacing
from lagrange_control.identification.equations import FilteredMotion
from lagrange_control.identification.parameters import ParameterVector


@dataclass(frozen=True)
class Parameter:
    """A number before and after the fit, with the standard deviation of the latter. SI units."""

    name: str
    before: float
    value: float
    deviation: float


@dataclass(frozen=True)
class Payload:
    """A tool, in the frame of `link`, with the standard deviations of its mass and centre."""

    link: str
    inertial: Inertial
    mass_deviation: float
    center_deviation: tuple[float, float, float]


@dataclass(frozen=True, eq=False)
class Comparison:
    """One log's filtered effort, and what `Model` predicts for it before and after the fit.

    An error is ‖predicted − measured‖ / ‖measured‖ over the whole log, idle stretches included.
    """

    name: str
    time: Array = field(repr=False)
    measured: Array = field(repr=False)
    before: Array = field(repr=False)
    after: Array = field(repr=False)
    position: Array = field(repr=False)
    velocity: Array = field(repr=False)  # exactly zero at rest
    load: Array = field(repr=False)  # the identified robot's rigid-body torque
    residual: Array = field(repr=False)  # measured − after, less the lead and the filter's error

    @property
    def error_before(self) -> float:
        """The error of the robot as it was given."""
        return float(self._error(self.before, None))

    @property
    def error_after(self) -> float:
        """The error of the identified robot."""
        return float(self._error(self.after, None))

    @property
    def joint_errors(self) -> tuple[Array, Array]:
        """Each joint's own error, before and after."""
        return self._error(self.before, 0), self._error(self.after, 0)

    def _error(self, predicted: Array, axis: int | None) -> Array:
        size = np.maximum(np.linalg.norm(self.measured, axis=axis), 1e-12)
        error: Array = np.linalg.norm(predicted - self.measured, axis=axis) / size
        return error


@dataclass(frozen=True, eq=False)
class Identification:
    """The identified `robot`, how well it predicts, and how far to believe it.

    The deviations of `parameters` count the URDF as evidence. Those of `base_parameters` come from
    the logs alone. A payload fit has the tool's ten `parameters`, and no base parameters.
    """

    robot: Robot
    fitted: tuple[Comparison, ...]
    validation: tuple[Comparison, ...]
    parameters: tuple[Parameter, ...] = field(repr=False)
    base_parameters: tuple[Parameter, ...] = field(repr=False)
    payload: Payload | None
    doubts: tuple[str, ...]
    cutoff: float  # Hz
    lead: float  # s by which the logged effort came before the position
    inputs: tuple[Path, ...] = field(repr=False)

    @property
    def trusted(self) -> bool:
        """Whether there is no doubt to report."""
        return not self.doubts

    def save(self, path: PathLike) -> None:
        """Write the user's own URDF, with the identified numbers in place of the old ones."""
        refuse_overwriting(path, self.inputs)
        content = edited_urdf(self.robot)
        with replacing(path) as scratch:
            scratch.write_bytes(content)


def compare(
    name: str, motions: list[FilteredMotion], before: Model, after: Model, lead: float
) -> Comparison:
    """The comparison for all `motions` of one log, whose effort comes `lead` seconds early."""
    time, q, v, a, effort, direction = map(
        np.concatenate, zip(*(vars(motion).values() for motion in motions), strict=True)
    )
    old, load = (model.inverse_dynamics(q, v, a) for model in (before, after))
    stretches = np.split(old, np.cumsum([len(motion.time) for motion in motions])[:-1])
    early = lead * np.concatenate(
        [np.gradient(x, motion.time, axis=0) for x, motion in zip(stretches, motions, strict=True)]
    )
    old, new = old + before.friction(v, load=old), load + after.friction(v, load=load)
    # The filter rounds off friction's step at a reversal. That is no fault of the model.
    drives = after.mechanism.drives
    rounding = direction - drives.direction(v @ drives.ratios.T)
    trace = (drives.friction * rounding) @ drives.ratios
    own = ParameterVector(after.robot).own_drives
    trace += drives.load_friction * np.abs(load) * rounding[:, own]
    return Comparison(name, time, effort, old, new, q, v, load, effort - new - trace - early)

"""Base parameters: the fewest combinations of θ that fix the torque in every motion."""

from dataclasses import dataclass

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.dynamics.sampling import sample_positions
from lagrange_control.identification.parameters import ParameterVector

# The rank threshold, in N·m for a unit of a parameter. Where a URDF rounds π/2 to 1.57, parameters
# that have no effect on the real arm get a little less than this.
_NO_EFFECT = 0.015
_SMALLEST_SHOWN = 1e-3


@dataclass(frozen=True, eq=False)
class BaseParameters:
    """Y θ = Y[..., columns] (combination @ θ), in any motion."""

    columns: list[int]
    combination: Array

    def formulas(self, names: list[str]) -> list[str]:
        """Each base parameter, written out as a linear combination of the parameters."""
        return [
            names[column]
            + "".join(
                f" {'+' if row[other] > 0 else '-'} {abs(row[other]):.4g} {names[other]}"
                for other in np.flatnonzero(np.abs(row) > _SMALLEST_SHOWN)
                if other != column
            ).replace(" 1 ", " ")
            for column, row in zip(self.columns, self.combination, strict=True)
        ]


def typical_regressor(parameters: ParameterVector, speed: float = 1.5, rate: float = 2.0) -> Array:
    """Y at poses all over the workspace, with velocities near `speed` that change at `rate`/s."""
    q = sample_positions(parameters.robot, 200)
    v, a = np.random.default_rng(1).normal(0, speed, (2, *q.shape))
    return parameters.regressor(q, v, rate * a)


def base_parameters(parameters: ParameterVector) -> BaseParameters:
    """Keep each column that is linearly independent of those before it, from the root outwards.

    Within a body, inertias come first and the mass last, which gives the textbook's grouping.
    """
    Y = typical_regressor(parameters)
    R = np.linalg.qr(Y.reshape(-1, Y.shape[2]), mode="r") / np.sqrt(len(Y))
    order = np.arange(R.shape[1])
    order[parameters.inertial] = order[parameters.inertial].reshape(-1, 10)[:, ::-1].ravel()
    rest, columns = R.copy(), []
    for column in order.tolist():
        if (size := np.linalg.norm(rest[:, column])) > _NO_EFFECT:
            columns.append(column)
            direction = rest[:, column] / size
            rest -= np.outer(direction, direction @ rest)
    columns.sort()
    return BaseParameters(columns, np.linalg.lstsq(R[:, columns], R, rcond=None)[0])

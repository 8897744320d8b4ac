"""The fastest timing under a set of constraints, by a primal-dual interior-point method.

It minimises T = ∫ dσ / √x over the coefficients c of x. A cell depends on three of them, so each
Newton step solves a banded system, and costs as much as there are cells. Without rates of change
or viscous friction the problem is convex. Those are linearised afresh in each step.
"""

import numpy as np
from scipy.linalg import solveh_banded
from scipy.ndimage import minimum_filter1d

from lagrange_control.arrays import Array

POINTS = np.array([0.0, 0.5, 1.0])  # of each cell, at which the constraints hold
# The weights of a cell's three coefficients in x, x′ and x″, at each of those points.
BASIS = np.array(
    [
        [[(1 - u) ** 2 / 2, 0.5 + u - u**2, u**2 / 2] for u in POINTS],
        [[u - 1, 1 - 2 * u, u] for u in POINTS],
        [[1, -2, 1] for _ in POINTS],
    ]
)
_X = BASIS[0]
_SIMPSON = np.array([[1], [4], [1]]) / 6
_ITERATIONS = 80

_GAP = 4e-3  # of the duration
_CENTERING = 0.2  # of the gap, for a step that follows a full one
_SLOPE = 0.8  # of log x from cell to cell, at most, in the first guess


class ConstraintRows:
    """Rows of linear·c + constant + √x (rooted·c + root) ≤ 1, at each point of each cell."""

    def __init__(self) -> None:
        self._blocks: list[list[Array]] = []

    def add(
        self,
        linear: Array | None = None,
        constant: Array | float = 0.0,
        *,
        rooted: Array | None = None,
        root: Array | float = 0.0,
    ) -> None:
        """`linear` and `rooted` are (3, rows, points, cells), and the others have no 3."""
        zero = np.zeros_like(rooted if linear is None else linear)
        first, second = (zero if part is None else part for part in (linear, rooted))
        self._blocks.append([first, zero[0] + constant, second, zero[0] + root])

    def stacked(self) -> list[Array]:
        """The four parts, each with all rows."""
        return [np.concatenate(parts, axis=-3) for parts in zip(*self._blocks, strict=True)]


def fastest(stacked: list[Array], tightening: Array) -> Array:
    """The coefficients of x. If the steps run out they may break a constraint, so check them.

    Each cell's constraints hold for a motion that is faster there by the factor `tightening`.
    """
    linear, constant, rooted, root = (
        x * tightening**n for x, n in zip(stacked, (2, 0, 3, 1), strict=True)
    )
    c = _first_guess(linear, constant, rooted, root)
    constraints = ConstraintRows()
    constraints.add(linear, constant, rooted=rooted, root=root)
    constraints.add(-np.eye(3)[:, None, :, None] / _by_cell(c), 1.0)  # c > 0
    rows = constraints.stacked()
    values, slopes = _evaluate(c, *rows)
    slack = np.maximum(1 - values, 0.2)
    dual = _duration(c)[0] / slack.size / slack
    centering = _CENTERING
    for _ in range(_ITERATIONS):
        duration, gradient, hessian = _duration(c)
        residual, weight, gap = values + slack - 1, dual / slack, float(np.vdot(slack, dual))
        push = max(centering * gap, _GAP * duration / 2) / slack.size / slack + weight * residual
        hessian += np.einsum("irk,jrk->ijk", slopes * weight, slopes)
        force = _summed(gradient + np.einsum("irk,rk->ik", slopes, push))
        dc = -solveh_banded(_banded(hessian), force, lower=True, check_finite=False)
        if max(gap, -force @ dc) < _GAP * duration and residual.max() < 1e-3:
            break
        change = np.einsum("irk,ik->rk", slopes, _by_cell(dc))
        d_slack, d_dual = -residual - change, push + weight * change - dual
        length = min(_step_to_boundary(0.99 * slack, d_slack), _step_to_boundary(0.8 * c, dc))
        c, slack = c + length * dc, slack + length * d_slack
        dual = dual + _step_to_boundary(0.99 * dual, d_dual) * d_dual
        values, slopes = _evaluate(c, *rows)
        slack = np.where(values < 1 - slack / 2, 1 - values, slack)
        centering = max(_CENTERING, 1 - length)  # after a short step, the gap must close slower
    return c


def slope_limited(values: Array, ramp: Array) -> Array:
    """The largest function below `values` that rises and falls no faster than `ramp` rises."""
    rising = np.minimum.accumulate(values - ramp) + ramp
    falling = np.minimum.accumulate((values + ramp)[::-1])[::-1] - ramp
    return np.array(np.minimum(rising, falling))


def _first_guess(linear: Array, constant: Array, rooted: Array, root: Array) -> Array:
    """A steady x in each cell that leaves room in every row."""
    room = (1 - constant) / 2
    terms = ((linear.sum(axis=0), 1.0), (rooted.sum(axis=0), 2 / 3), (root, 2.0))
    inverse = np.max([(abs(a) / room).max(axis=(0, 1)) ** power for a, power in terms], axis=0)
    level = -np.log(np.pad(np.maximum(inverse, 1e-12), 1, mode="edge"))
    ramp = _SLOPE * np.arange(len(level), dtype=np.float64)
    return np.exp(slope_limited(minimum_filter1d(level, 3), ramp))


def _evaluate(
    c: Array, linear: Array, constant: Array, rooted: Array, root: Array
) -> tuple[Array, Array]:
    """Each row's value (rows, cells), and its slopes (3, rows, cells)."""
    local = _by_cell(c)
    speed = np.sqrt(_X @ local)
    factor = np.einsum("irpk,ik->rpk", rooted, local) + root
    values = np.einsum("irpk,ik->rpk", linear, local) + constant + speed * factor
    slopes = rooted * speed
    slopes += linear
    slopes += (_X.T[:, :, None] / (2 * speed))[:, None] * factor
    return values.reshape(-1, len(local[0])), slopes.reshape(3, -1, len(local[0]))


def _duration(c: Array) -> tuple[float, Array, Array]:
    """T, and each cell's part of its gradient and Hessian."""
    x = _X @ _by_cell(c)
    times = _SIMPSON / np.sqrt(x)
    hessian = np.einsum("pi,pj,pk->ijk", _X, _X, 0.75 * times / x**2)
    return float(times.sum()), _X.T @ (-0.5 * times / x), hessian


def _by_cell(c: Array) -> Array:
    return np.array([c[:-2], c[1:-1], c[2:]])


def _summed(by_cell: Array) -> Array:
    total = np.zeros(by_cell.shape[1] + 2)
    for first, row in enumerate(by_cell):
        total[first : first + len(row)] += row
    return total


def _banded(by_cell: Array) -> Array:
    bands = np.array([_summed(by_cell.diagonal(-k).T) for k in range(3)])
    bands[0] *= 1 + 1e-12  # against rounding
    return bands


def _step_to_boundary(values: Array, change: Array) -> float:
    """The longest step, up to 1, that keeps positive values so."""
    return 1 / max(1.0, -float((change / values).min()))

"""Patterns in what a fit leaves unexplained, which point to something that the model lacks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.identification.equations import robust_rms
from lagrange_control.identification.result import Comparison

QUANTITIES = ("velocity", "load", "position", "time")
_NEIGHBOUR = "a neighbour's velocity"
_CAUSES = {
    "velocity": "Friction there is not viscous plus Coulomb, so expect errors at other speeds.",
    "load": "The effort is not linear in the load. Check its `effort_scale`, and for saturation.",
    "position": "Look for a cable, a spring or a contact that pulls on the arm.",
    "time": "Warm the arm up before you record, and check that nothing touched it.",
    _NEIGHBOUR: "If a motor turns with two joints, as in a differential wrist, give `--coupling`.",
}
_KNOTS = 6
_MOST_SAMPLES = 20_000
_FEWEST_SAMPLES = 25 * _KNOTS  # in each direction
_SLIDING = 0.03  # of a joint's top speed. Slower than this it may be stuck, and hold anything.
# A trend counts from these shares of the residual's mean square, and of the joint's torque. The
# usual curvature of a real gear's friction, which a fit can live with, has reached 0.67 and 8%.
_SIGNIFICANT = ((0.75, 0.01), (0.5, 0.1))


@dataclass(frozen=True, eq=False)
class Trend:
    """One joint's residual while it slides, as a function of one quantity.

    Each direction has a curve of its own, since friction changes sign with it.
    """

    curves: dict[
        int, tuple[Array, Array]
    ]  # by the velocity's sign: the knots, and the values there
    size: float  # its RMS, in N·m or N
    share: float  # of the residual's mean square


def quantity(comparison: Comparison, name: str, joint: int) -> Array:
    """One of QUANTITIES, for each sample."""
    values: Array = comparison.time if name == "time" else getattr(comparison, name)[:, joint]
    return values


def sliding(comparison: Comparison, joint: int) -> Array:
    """The sign of a joint's velocity, or 0 where it may be stuck."""
    velocity = comparison.velocity[:, joint]
    sign: Array = np.sign(velocity) * (np.abs(velocity) > _SLIDING * np.abs(velocity).max())
    return sign


def trend(comparison: Comparison, joint: int, x: Array) -> Trend:
    """The least-squares piecewise linear fit, with its knots at evenly spaced quantiles."""
    signs = sliding(comparison, joint)
    curves, explained, whole, count = {}, 0.0, 0.0, 0
    step = len(x) // _MOST_SAMPLES + 1
    for sign in (1, -1):
        rows = np.flatnonzero(signs == sign)[::step]
        if len(rows) < _FEWEST_SAMPLES:
            continue
        residual = comparison.residual[rows, joint]
        bound = 5 * np.percentile(np.abs(residual), 95)  # a glitch is no pattern
        residual = np.clip(residual, -bound, bound)
        corners = np.unique(np.percentile(x[rows], np.linspace(0, 100, _KNOTS)))
        hats = np.column_stack([np.interp(x[rows], corners, y) for y in np.eye(len(corners))])
        heights = np.linalg.lstsq(hats, residual, rcond=None)[0]
        curves[sign] = corners, heights
        explained += np.sum((hats @ heights) ** 2)
        whole, count = whole + residual @ residual, count + len(rows)
    return Trend(curves, float(np.sqrt(explained / max(count, 1))), explained / max(whole, 1e-300))


def doubts_about_residual(names: Sequence[str], fitted: Sequence[Comparison]) -> Iterator[str]:
    """The joints whose residual has a significant trend, grouped by its strongest cause."""
    joints: dict[str, list[str]] = {}
    for joint, joint_name in enumerate(names):
        if found := [x for comparison in fitted for x in _significant_trends(comparison, joint)]:
            _, size, name = max(found)
            joints.setdefault(name, []).append(f"{joint_name} ({size:.0%} of its torque)")
    for name, listed in joints.items():
        yield (
            f"The residual has structure that the model lacks: it follows {name} at "
            f"{', '.join(listed)}. {_CAUSES[name]}"
        )


def _significant_trends(comparison: Comparison, joint: int) -> Iterator[tuple[float, float, str]]:
    sizes = robust_rms(comparison.measured)
    # A wrist that carries next to nothing records only its sensor's faults.
    torque = max(sizes[joint], 0.02 * sizes.max())
    neighbours = [other for other in (joint - 1, joint + 1) if 0 <= other < len(sizes)]
    candidates = [(name, quantity(comparison, name, joint)) for name in QUANTITIES]
    candidates += [(_NEIGHBOUR, comparison.velocity[:, other]) for other in neighbours]
    for name, x in candidates:
        line = trend(comparison, joint, x)
        if any(line.share > share and line.size > size * torque for share, size in _SIGNIFICANT):
            yield line.share, line.size / torque, name

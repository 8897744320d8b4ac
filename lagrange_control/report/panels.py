"""What a log's plot shows: a panel for each quantity, with its unit, its peak and its limits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.logs.log import Log
from lagrange_control.report.replay import time_origin
from lagrange_control.report.style import plain_text
from lagrange_control.report.units import EITHER, Units, share_of_limit, units_of, with_unit

if TYPE_CHECKING:
    from lagrange_control.description.robot import Robot

_NEAR = 0.5  # of a curve's size. A limit that is farther from it would flatten it.


@dataclass(frozen=True, eq=False)
class Panel:
    title: str
    unit: str
    values: Array
    dashed: Array | None = None
    note: str = ""
    limits: Sequence[tuple[int, float]] = ()  # a joint's column, and the height of its line
    is_of_tool: bool = False  # its curves are x, y and z, and not joints


def joint_units(names: Sequence[str], robot: "Robot | None") -> list[Units]:
    known = {joint.name: units_of(joint) for joint in robot.joints} if robot else {}
    return [known.get(name, EITHER) for name in names]


def log_panels(log: Log, robot: "Robot | None", error_limits: Mapping[str, float]) -> list[Panel]:
    """One for each channel that is known, and one for the tracking error."""
    units = joint_units(log.joint_names, robot)
    common = units[0] if len(set(units)) == 1 else EITHER
    joints = {joint.name: joint for joint in robot.joints} if robot else {}

    def limit(attribute: str, default: float = np.inf) -> Array:
        return np.array([getattr(joints.get(n), attribute, default) for n in log.joint_names])

    def panel(title: str, kind: str, values: Array, limits: Array) -> Panel:
        limits = np.where(limits > 0, limits, np.inf)
        note = _peak_note(log, values, limits, [getattr(x, kind) for x in units])
        lines = _near_limits(values, -limits, limits)
        return Panel(title, getattr(common, kind), values, note=note, limits=lines)

    known = {name: x for name, x in log.channels.items() if not np.isnan(x).all()}
    if "command" in known and np.array_equal(known["command"], known.get("effort", ())):
        del known["command"]
    position, reference = known.pop("position", None), known.pop("reference_position", None)
    panels = []
    if (first := reference if position is None else position) is not None:
        title = "Reference position" if position is None else "Position"
        dashed = None if position is None else reference
        title += ", and reference dashed" * (dashed is not None)
        lines = _near_limits(first, limit("lower", -np.inf), limit("upper"))
        panels.append(
            Panel(title, common.position, first, dashed, "limits dotted" * bool(lines), lines)
        )
    if position is not None and reference is not None:
        with np.errstate(over="ignore", invalid="ignore"):
            error = 1e3 * (reference - position)
        allowed = 1e3 * np.array([error_limits.get(name, np.inf) for name in log.joint_names])
        panels.append(panel("Tracking error", "error", error, allowed))
    for name, values in known.items():
        kind = "effort" if name == "command" else name
        panels.append(panel(name.capitalize(), kind, values, limit(kind)))
    if (wrench := log.external_wrench) is not None and np.nan_to_num(wrench).any():
        panels.append(Panel("Force on the tool", "N", wrench[:, :3], is_of_tool=True))
        if np.nan_to_num(wrench[:, 3:]).any():
            panels.append(Panel("Moment on the tool", "N·m", wrench[:, 3:], is_of_tool=True))
    return panels


def _peak_note(log: Log, values: Array, limits: Array, units: list[str]) -> str:
    """The peak that is nearest its limit or, with no limits, the largest."""
    peaks = np.nan_to_num(np.fmax(np.fmax.reduce(values), -np.fmin.reduce(values)))
    if not peaks.any():
        return ""
    with np.errstate(over="ignore"):
        joint = int(np.lexsort((peaks, peaks / limits))[-1])
    time = log.time[np.nanargmax(abs(values[:, joint]))] - time_origin(log)
    peak, unit = float(peaks[joint]), units[joint]
    note = (
        f"peak: {plain_text(log.joint_names[joint], 28)}, {with_unit(peak, unit)} at {time:.3f} s"
    )
    if np.isfinite(limits[joint]):
        note += f", {share_of_limit(peak, float(limits[joint]), unit)}"
    return note


def _near_limits(values: Array, lower: Array, upper: Array) -> list[tuple[int, float]]:
    """The limits that their own joint comes near."""
    low, high = (x.reduce(values).clip(-1e100, 1e100) for x in (np.fmin, np.fmax))
    margin = _NEAR * np.fmax(np.fmax(high, -low), high - low)
    return [
        (int(joint), float(limits[joint]))
        for limits, room in ((lower, low - lower), (upper, upper - high))
        for joint in np.flatnonzero(room <= margin)
    ]

"""A log over time: a panel for each quantity, with its unit, its peak and its limits."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from textwrap import wrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from lagrange_control.arrays import Array
from lagrange_control.description.robot import Robot
from lagrange_control.errors import InputError, LogError
from lagrange_control.files import PathLike
from lagrange_control.logs.log import Conditions, Log
from lagrange_control.motion.retime import RetimedTrajectory
from lagrange_control.motion.size import Sizing
from lagrange_control.report import replay
from lagrange_control.report.figures import (
    check_format,
    colours,
    joint_legend,
    plain_text,
    save_figure,
)
from lagrange_control.report.motions import draw_sizing, draw_timing
from lagrange_control.report.text import (
    EITHER,
    PRISMATIC,
    Units,
    share_of_limit,
    units_of,
    with_unit,
)
from lagrange_control.trajectory.trajectory import Trajectory

_NEAR = 0.5  # of a curve's size. A limit that is farther from it would flatten it.
MOST_JOINTS = 200
_LARGEST = 1e100  # A run that diverged is still drawn: Matplotlib overflows near 1e308.
_XYZ, _XYZ_COLOURS = ("x", "y", "z"), ("tab:red", "tab:green", "tab:blue")
_HIGHEST_MARGIN = 1.5  # far past a trip, it would flatten the approach
_WIDTH = 9.0  # inches
_MOST_DOTS = 50  # rows, up to which each is marked
_MOST_WAYPOINTS = 1500  # More are so close together that straight lines draw the spline.


@dataclass(frozen=True, eq=False)
class Panel:
    title: str
    unit: str
    values: Array
    dashed: Array | None = None
    note: str = ""
    limits: Sequence[tuple[int, float]] = ()  # a joint's column, and the height of its line
    keys: Sequence[str] = ()  # its curves' names, if they are not joints


def joint_units(names: Sequence[str], robot: Robot | None) -> list[Units]:
    known = {joint.name: units_of(joint) for joint in robot.joints} if robot else {}
    return [known.get(name, EITHER) for name in names]


def log_panels(log: Log, robot: Robot | None) -> list[Panel]:
    """One for each channel that is known, and one for the tracking error."""
    units = joint_units(log.joint_names, robot)
    common = units[0] if len(set(units)) == 1 else EITHER
    joints = {joint.name: joint for joint in robot.joints} if robot else {}

    def limit(attribute: str, default: float) -> Array:
        return np.array([getattr(joints.get(n), attribute, default) for n in log.joint_names])

    def panel(title: str, kind: str, values: Array) -> Panel:
        limits = replay.limits_of(
            log, robot, "speed" if kind == "velocity" else kind, log.joint_names
        )
        limits *= 1e3 if kind == "error" else 1.0
        note = _peak_note(log, values, limits, [getattr(x, kind) for x in units])
        lines = _near_limits(values, -limits, limits)
        return Panel(title, getattr(common, kind), values, note=note, limits=lines)

    known = {name: x for name, x in log.channels.items() if not np.isnan(x).all()}
    if {"command", "effort"} <= known.keys() and np.allclose(
        known["command"], known["effort"], 1e-9
    ):
        del known["command"]
    position, reference = known.pop("position", None), replay.tracked_reference(log)
    known.pop("reference_position", None)
    panels = []
    if (first := reference if position is None else position) is not None:
        title = "Reference position" if position is None else "Position"
        dashed = None if position is None else reference
        title += ", and reference dashed" * (dashed is not None)
        lines = _near_limits(first, limit("lower", -np.inf), limit("upper", np.inf))
        panels.append(
            Panel(title, common.position, first, dashed, "limits dotted" * bool(lines), lines)
        )
    if position is not None and reference is not None:
        with np.errstate(over="ignore", invalid="ignore"):
            error = 1e3 * (reference - position)
        panels.append(panel("Tracking error", "error", error))
    for name, values in known.items():
        kind = "effort" if name == "command" else name
        panels.append(panel(name.capitalize(), kind, values))
    if (wrench := log.external_wrench) is not None and np.nan_to_num(wrench).any():
        panels.append(Panel("Force on the tool", "N", wrench[:, :3], keys=_XYZ))
        if np.nan_to_num(wrench[:, 3:]).any():
            panels.append(Panel("Moment on the tool", "N·m", wrench[:, 3:], keys=_XYZ))
    if margins := {name: x for name, x in log.margins.items() if not np.isnan(x).all()}:
        shares = 100 * np.column_stack([*margins.values()]).clip(0, _HIGHEST_MARGIN)
        panels.append(Panel("Monitors' margins", "%", shares, None, "", [(-1, 100)], [*margins]))
    return panels


def _peak_note(log: Log, values: Array, limits: Array, units: list[str]) -> str:
    """The peak that is nearest its limit or, with no limits, the largest."""
    peaks = np.nan_to_num(np.fmax(np.fmax.reduce(values), -np.fmin.reduce(values)))
    if not peaks.any():
        return ""
    with np.errstate(over="ignore"):
        joint = int(np.lexsort((peaks, peaks / limits))[-1])
    time = log.time[np.nanargmax(abs(values[:, joint]))] - replay.time_origin(log)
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


def plot(
    log: Log | Trajectory | Sizing,
    path: PathLike | None = None,
    *,
    robot: Robot | None = None,
    show: bool = True,
    error_limits: Mapping[str, float] | None = None,
) -> Figure:
    """Draw whatever a log holds, one panel to a quantity, and return the figure.

    It also draws a `Trajectory`, with the limits that bind if `retime` made it, and what `size`
    returns. With `path` it is saved. Without, it opens in a window where there is a screen,
    unless `show` is false. `robot` gives each joint's units and limits, and `error_limits` the
    largest tracking error that is allowed, by joint name, in place of the log's own.
    """
    if not isinstance(log, Log | Trajectory | Sizing):
        raise InputError(f"plot takes a Log, not {log!r}. Get one from load_log or simulate.")
    if path is not None:
        check_format(path)
    if error_limits and isinstance(log, Log):
        ran = log.conditions or Conditions()
        limits = {**ran.limits, "error": {**ran.limits.get("error", {}), **error_limits}}
        log = replace(log, conditions=replace(ran, limits=limits))
    if path is not None or not show:
        figure = _fill(Figure(), log, robot)
        if path is not None:
            save_figure(figure, path, dpi=120)
        return figure
    from matplotlib import pyplot

    figure = pyplot.figure()
    has_screen = bool(figure.canvas.required_interactive_framework)
    try:
        _fill(figure, log, robot)
        if has_screen:
            pyplot.show()
    finally:
        if not (has_screen and pyplot.isinteractive()):
            pyplot.close(figure)
    return figure


def _fill(figure: Figure, what: Log | Trajectory | Sizing, robot: Robot | None) -> Figure:
    if isinstance(what, Trajectory) and not isinstance(what, RetimedTrajectory):
        times = np.union1d(what.times, np.linspace(what.times[0], what.duration, 1000))
        what = Log(what.to_log().joint_names, times, *what.sample(times))
    if len(what.joint_names or ()) > MOST_JOINTS:
        raise LogError(f"A plot holds at most {MOST_JOINTS} joints. Select some of them.")
    if isinstance(what, RetimedTrajectory):
        return draw_timing(figure, what)
    if isinstance(what, Sizing):
        return draw_sizing(figure, what, joint_units(what.joint_names, robot))
    log = what
    if len(what.time) <= _MOST_WAYPOINTS and (motion := replay.preview(what)):
        given: dict[str, Any] = {x: getattr(motion, x) for x in what.channels}
        log = Log(what.joint_names, motion.time, **given)
    if not (panels := log_panels(log, robot)):
        raise LogError("The log holds nothing to draw.")
    units = joint_units(log.joint_names, robot)
    is_mixed = len(set(units) - {EITHER}) > 1
    names = [
        plain_text(name) + " (m, N)" * (is_mixed and unit is PRISMATIC)
        for name, unit in zip(log.joint_names, units, strict=True)
    ]
    dots = what.time if len(what.time) <= _MOST_DOTS else what.time[:0]
    return _draw(figure, log, panels, names, dots)


def _draw(figure: Figure, log: Log, panels: list[Panel], names: list[str], dots: Array) -> Figure:
    columns = max(1, min(len(names), 115 // (max(map(len, names)) + 7)))
    legend_height = 0.2 * math.ceil(len(names) / columns) + 0.15
    stops = [mark for mark in replay.mode_marks(log) if mark.kind == "stop"]
    causes = (f"Stopped at {x.time:.3f} s. {x.text.removeprefix('Mode: stopped. ')}" for x in stops)
    lines = [line for cause in islice(causes, 2) for line in wrap(cause, 115, max_lines=3)]
    above = legend_height + 0.17 * len(lines)
    height = 1.9 * len(panels) + 0.6 + above
    cause = "\n".join(plain_text(line, 200) for line in lines)
    figure.text(0.1, 1 - (above + 0.03) / height, cause, color="firebrick", size=9, va="bottom")
    figure.set_size_inches(_WIDTH, height)
    grid = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
    figure.subplots_adjust(0.1, 0.55 / height, 0.98, 1 - (above + 0.3) / height, hspace=0.3)

    start = replay.time_origin(log)
    time = log.time - start
    palette = colours(len(names))
    curves: list[tuple[Line2D, Array]] = []
    for axes, panel in zip(grid, panels, strict=True):
        own = _XYZ_COLOURS if panel.keys is _XYZ else colours(panel.values.shape[1])
        for values, style in ((panel.values, "-"), (panel.dashed, "--")):
            for column, colour in zip(() if values is None else values.T, own, strict=False):
                (line,) = axes.plot(*_visible(time, column), style, color=colour, linewidth=1.1)
                curves.append((line, column))
                if len(dots) and style == "-":
                    rows = np.searchsorted(log.time, dots).clip(max=len(time) - 1)
                    axes.scatter(time[rows], column[rows].clip(-_LARGEST, _LARGEST), 9, [colour])
        for joint, limit in panel.limits:
            axes.axhline(
                limit, color=palette[joint] if joint >= 0 else "k", linestyle=":", linewidth=1.3
            )
        for stop in stops:
            axes.axvline(stop.time, color="firebrick", linewidth=1.5, alpha=0.6)
        if panel.keys:
            look = {"frameon": False, "fontsize": 8, "handlelength": 1, "columnspacing": 1}
            keys = [plain_text(x, 16) for x in panel.keys]
            axes.legend(
                keys, ncol=min(len(keys), 7), loc="lower right", bbox_to_anchor=(1, 0.95), **look
            )
        axes.set_title(panel.title, loc="left", fontsize=10)
        axes.set_title(panel.note, loc="right", fontsize=8.5, color="0.3")
        axes.set_ylabel(panel.unit)
        axes.grid(alpha=0.3)
        axes.margins(x=0)
        axes.spines[["top", "right"]].set_visible(False)
    grid[-1].set_xlabel(f"time in s, from {start:.3f}" if start else "time in s")
    figure.align_ylabels(grid)

    joint_legend(figure, names, loc="upper center", ncol=columns, frameon=False, fontsize=9)

    def refine(axes: Axes) -> None:
        first, last = np.searchsorted(time, sorted(axes.get_xlim()))
        rows = slice(max(first - 1, 0), last + 1)
        for line, column in curves:
            line.set_data(*_visible(time[rows], column[rows]))

    for axes in grid:
        axes.get_xlim()  # settle the limits, so that only a zoom refines the curves
    for axes in grid:
        axes.callbacks.connect("xlim_changed", refine)
    return figure


def _visible(time: Array, values: Array) -> tuple[Array, Array]:
    rows = replay.extreme_rows(values)
    return time[rows], np.clip(values[rows], -_LARGEST, _LARGEST)

"""A log's positions, tracking error, velocities, efforts and contact forces over time."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from lagrange_control.arrays import Array
from lagrange_control.errors import InputError, LogError
from lagrange_control.files import PathLike, replacing
from lagrange_control.logs.log import Log
from lagrange_control.motion.retime import RetimedTrajectory
from lagrange_control.motion.size import Sizing
from lagrange_control.report.envelope import envelope
from lagrange_control.report.sizing import draw_sizing
from lagrange_control.report.style import colours
from lagrange_control.report.style import literal as literal
from lagrange_control.report.timing import draw_timing
from lagrange_control.trajectory.trajectory import Trajectory

if TYPE_CHECKING:
    from lagrange_control.description.robot import Robot

FORMATS = (".png", ".svg", ".pdf", ".jpg", ".jpeg")
MOST_JOINTS = 200
_LARGEST = 1e100  # A run that diverged is still drawn: Matplotlib overflows near 1e308.
_XYZ = ("tab:red", "tab:green", "tab:blue")
_WIDTH = 9.0  # inches


@dataclass(frozen=True, eq=False)
class _Panel:
    title: str
    unit: str
    values: Array
    dashed: Array | None = None
    is_of_tool: bool = False  # its curves are x, y and z, and not joints


def plot(
    log: Log | Trajectory | Sizing,
    path: PathLike | None = None,
    *,
    robot: "Robot | None" = None,
    show: bool = True,
) -> Figure:
    """Draw whatever a log holds, one panel to a quantity, and return the figure.

    It also draws a `Trajectory`, with the limits that bind if `retime` made it, and what `size`
    returns. With `path` it is saved. Without, it opens in a window where there is a screen,
    unless `show` is false. `robot` tells which joints slide, so that the axes can name their units.
    """
    if not isinstance(log, Log | Trajectory | Sizing):
        raise InputError(f"plot takes a Log, not {log!r}. Get one from load_log or simulate.")
    if path is not None and Path(path).suffix.lower() not in FORMATS:
        raise InputError(f"Cannot draw {path}: its name must end in one of {', '.join(FORMATS)}.")
    draw = _drawing(log, robot)
    if path is None and show:
        return _in_window(draw)
    figure = draw(Figure())
    if path is not None:
        with replacing(path) as scratch:
            figure.savefig(scratch, dpi=120)
    return figure


def _drawing(what: Log | Trajectory | Sizing, robot: "Robot | None") -> Callable[[Figure], Figure]:
    if isinstance(what, Trajectory) and not isinstance(what, RetimedTrajectory):
        times = np.union1d(what.times, np.linspace(what.times[0], what.duration, 1000))
        what = Log(what.to_log().joint_names, times, *what.sample(times))
    if len(what.joint_names or ()) > MOST_JOINTS:
        raise LogError(f"A plot holds at most {MOST_JOINTS} joints. Select some of them.")
    if isinstance(what, RetimedTrajectory):
        return partial(draw_timing, motion=what)
    if isinstance(what, Sizing):
        return partial(draw_sizing, sizing=what)
    if not (panels := _panels(what, robot)):
        raise LogError("The log holds nothing to draw.")
    return partial(_draw, log=what, panels=panels)


def _in_window(draw: Callable[[Figure], Figure]) -> Figure:
    from matplotlib import pyplot

    figure = pyplot.figure()
    try:
        draw(figure)
        if figure.canvas.required_interactive_framework:
            pyplot.show()
    finally:
        if not (matplotlib.is_interactive() and figure.canvas.required_interactive_framework):
            pyplot.close(figure)
    return figure


def _panels(log: Log, robot: "Robot | None") -> list[_Panel]:
    kinds = {joint.name: joint.kind for joint in robot.joints} if robot else {}
    slides = {kinds[name] == "prismatic" if name in kinds else None for name in log.joint_names}

    def unit(turning: str, sliding: str) -> str:
        if len(slides) > 1 or None in slides:
            return f"{turning} or {sliding}"
        return sliding if True in slides else turning

    known = {name: x for name, x in log.channels.items() if not np.isnan(x).all()}
    position, reference = known.get("position"), known.get("reference_position")
    panels = []
    if position is not None and reference is not None:
        with np.errstate(over="ignore", invalid="ignore"):
            error = 1e3 * (reference - position)
        title = "Tracking error, reference − position" + _worst(log, error)
        panels.append(
            _Panel("Position, and reference dashed", unit("rad", "m"), position, reference)
        )
        panels.append(_Panel(title, unit("mrad", "mm"), error))
        del known["position"], known["reference_position"]
    if "command" in known and np.array_equal(known["command"], known.get("effort", ())):
        del known["command"]
    units = {"velocity": unit("rad/s", "m/s"), "acceleration": unit("rad/s²", "m/s²")}
    units |= dict.fromkeys(("effort", "command"), unit("N·m", "N"))
    for name, values in known.items():
        title = name.replace("_", " ").capitalize()
        panels.append(_Panel(title, units.get(name, unit("rad", "m")), values))
    if (wrench := log.external_wrench) is not None and np.nan_to_num(wrench).any():
        panels.append(_Panel("Force on the tool", "N", wrench[:, :3], is_of_tool=True))
        if np.nan_to_num(wrench[:, 3:]).any():
            panels.append(_Panel("Moment on the tool", "N·m", wrench[:, 3:], is_of_tool=True))
    return panels


def _worst(log: Log, error: Array) -> str:
    peaks = np.fmax(np.fmax.reduce(error), -np.fmin.reduce(error))
    if not (peaks > 0).any():
        return ""
    joint = int(np.nanargmax(peaks))
    return f" (largest: {peaks[joint]:.3g}, at {literal(log.joint_names[joint])})"


def _draw(figure: Figure, log: Log, panels: list[_Panel]) -> Figure:
    names = [literal(name) for name in log.joint_names]
    columns = max(1, min(len(names), 115 // (max(map(len, names)) + 7)))
    legend_height = 0.2 * math.ceil(len(names) / columns) + 0.15
    height = 1.9 * len(panels) + 0.6 + legend_height
    figure.set_size_inches(_WIDTH, height)
    grid = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
    figure.subplots_adjust(0.1, 0.55 / height, 0.98, 1 - (legend_height + 0.3) / height, hspace=0.3)

    start = float(log.time[0]) if abs(log.time[0]) > 1e5 else 0.0  # a clock's stamps
    time = log.time - start
    palette = colours(len(names))
    curves: list[tuple[Line2D, Array]] = []
    for axes, panel in zip(grid, panels, strict=True):
        own = _XYZ if panel.is_of_tool else palette
        for values, style in ((panel.values, "-"), (panel.dashed, "--")):
            for column, colour in zip(() if values is None else values.T, own, strict=False):
                (line,) = axes.plot(*_visible(time, column), style, color=colour, linewidth=1.1)
                if len(time) <= 50 and style == "-":  # waypoints, or a single row
                    line.set_marker(".")
                curves.append((line, column))
        if panel.is_of_tool:
            place = {"loc": "lower right", "bbox_to_anchor": (1, 0.95)}
            axes.legend(list("xyz"), ncol=3, frameon=False, fontsize=9, **place)
        axes.set_title(panel.title, loc="left", fontsize=10)
        axes.set_ylabel(panel.unit)
        axes.grid(alpha=0.3)
        axes.margins(x=0)
        axes.spines[["top", "right"]].set_visible(False)
    grid[-1].set_xlabel(f"time in s, from {start:.3f}" if start else "time in s")
    figure.align_ylabels(grid)

    keys = [Line2D([], [], color=colour, linewidth=3) for colour in palette]
    legend = figure.legend(
        keys, ["joint"] * len(names), loc="upper center", ncol=columns, frameon=False, fontsize=9
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name)  # as a label, a name that starts with _ would be left out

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
    rows = envelope(values)
    return time[rows], np.clip(values[rows], -_LARGEST, _LARGEST)

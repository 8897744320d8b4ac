"""What a fit leaves unexplained, against each thing that it might depend on."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lagrange_control.description.robot import Robot
from lagrange_control.identification.residuals import QUANTITIES, quantity, sliding, trend
from lagrange_control.identification.result import Comparison
from lagrange_control.report.style import plain_text

_MOST_POINTS = 1500  # in a panel
_DIRECTIONS = {1: ("moving forwards", "C0", "navy"), -1: ("backwards", "C1", "saddlebrown")}


def residual_figure(robot: Robot, comparison: Comparison) -> Figure:
    """One row a joint, and one column for each of velocity, load, position and time."""
    height = 1.5 * len(robot.joint_names) + 0.7
    figure = Figure(figsize=(9, height))
    # Fixed margins: a layout engine would take longer over so many panels than the fit does.
    margins = {"left": 0.08, "right": 0.98, "top": 1 - 0.5 / height, "bottom": 0.5 / height}
    spacing = {**margins, "hspace": 0.55, "wspace": 0.12}
    shape = len(robot.joint_names), len(QUANTITIES)
    grid = figure.subplots(*shape, sharey="row", squeeze=False, gridspec_kw=spacing)
    for index, (row, joint) in enumerate(zip(grid, robot.coordinates, strict=True)):
        signs, residual = sliding(comparison, index), comparison.residual[:, index]
        step = np.count_nonzero(signs) // _MOST_POINTS + 1
        for axes, name in zip(row, QUANTITIES, strict=True):
            x = quantity(comparison, name, index)
            curves = trend(comparison, index, x).curves
            axes.axhline(0, color="0.6", linewidth=0.6)
            for sign, (label, light, dark) in _DIRECTIONS.items():
                rows = np.flatnonzero(signs == sign)[::step]
                axes.plot(x[rows], residual[rows], ".", color=light, markersize=1.5, alpha=0.5)
                axes.plot(*curves.get(sign, ([], [])), color=dark, label=label, zorder=3)
            axes.xaxis.set_major_locator(MaxNLocator(4))
            axes.yaxis.set_visible(axes is row[0])  # ticks take most of the time
            axes.tick_params(labelsize=8)
            axes.spines[["top", "right"]].set_visible(False)
        if signs.any() and (bound := 1.5 * np.percentile(np.abs(residual[signs != 0]), 99)):
            row[0].set_ylim(-bound, bound)  # or one glitch would flatten the rest
        row[0].yaxis.set_major_locator(MaxNLocator(3, symmetric=True))
        row[0].set_title(plain_text(joint.name), loc="left", fontsize=10, y=1.0)
        row[0].set_ylabel("N" if joint.kind == "prismatic" else "N·m")
    kinds = {joint.kind == "prismatic" for joint in robot.coordinates}
    units = [(("rad/s", "N·m", "rad", "s"), ("m/s", "N", "m", "s"))[x] for x in sorted(kinds)]
    for axes, name, *unit in zip(grid[-1], QUANTITIES, *units, strict=True):
        axes.set_xlabel(f"{name} in {' or '.join(dict.fromkeys(unit))}")
    grid[0, -1].legend(ncol=2, loc="lower right", bbox_to_anchor=(1, 1.1), frameon=False)
    return figure

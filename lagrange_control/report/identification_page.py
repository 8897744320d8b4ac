"""An identification as one web page: measured against predicted torque, and every parameter."""

from html import escape

import numpy as np
from matplotlib.figure import Figure

from lagrange_control.description.robot import Robot
from lagrange_control.files import PathLike
from lagrange_control.identification.result import Comparison, Identification
from lagrange_control.report import identification_text as text
from lagrange_control.report.decimation import extreme_rows
from lagrange_control.report.identification_residuals import residual_figure
from lagrange_control.report.page import image_html, save_page, table_html
from lagrange_control.report.style import plain_text

_RESIDUAL = (
    "Below is the residual, measured minus predicted, while each joint slides. The lines are its "
    "trends. Where they leave zero by more than the points scatter, the model lacks something."
)


def write_page(result: Identification, path: PathLike) -> None:
    """Write the report, which needs no other file."""
    parts = []
    if result.payload:
        parts.append(f"<pre>{escape(text.payload_text(result.payload))}</pre>")
    for comparison in (*result.fitted, *result.validation):
        parts.append(table_html(text.error_table(result, comparison)))
        torque = torque_figure(result.robot, comparison)
        parts.append(image_html(torque, "Measured and predicted torque of each joint"))
        if not result.payload:
            parts.append(f"<p>{_RESIDUAL}</p>")
            residual = residual_figure(result.robot, comparison)
            parts.append(image_html(residual, "Residual against velocity, load, position and time"))
    tables = {
        "Base parameters, with the uncertainty that the logs alone leave": result.base_parameters,
        "All parameters (SI units, inertia about the link's origin)": result.parameters,
    }
    parts += [table_html(text.parameter_table(*table)) for table in tables.items() if table[1]]
    title = f"Identification of {result.robot.name}"
    save_page(path, title, text.verdict(result), result.doubts, parts)


def torque_figure(robot: Robot, comparison: Comparison) -> Figure:
    """One panel a joint. A gap in the log is a gap in the curves."""
    figure = Figure(figsize=(9, 1.4 * len(robot.joint_names) + 0.8), constrained_layout=True)
    grid = figure.subplots(len(robot.joint_names), sharex=True, squeeze=False)[:, 0]
    steps = np.diff(comparison.time)
    gaps = np.flatnonzero(steps > 2 * np.median(steps)) + 1
    time = np.insert(comparison.time, gaps, comparison.time[gaps])
    curves = (
        ("measured", comparison.measured, "0.7", 2.5),
        ("before", comparison.before, "C1", 0.9),
        ("after", comparison.after, "C0", 0.9),
    )
    before, after = comparison.joint_errors
    for index, (axes, joint) in enumerate(zip(grid, robot.coordinates, strict=True)):
        for label, table, colour, width in curves:
            values = np.insert(table[:, index], gaps, np.nan)
            rows = extreme_rows(values)
            axes.plot(time[rows], values[rows], color=colour, linewidth=width, label=label)
        title = (
            f"{plain_text(joint.name)}: error {before[index]:.1%} before, {after[index]:.1%} after"
        )
        axes.set_title(title, loc="left", fontsize=10)
        axes.set_ylabel("N" if joint.kind == "prismatic" else "N·m")
        axes.margins(x=0)
        axes.spines[["top", "right"]].set_visible(False)
    grid[0].legend(ncol=3, loc="lower right", bbox_to_anchor=(1, 1), frameon=False, borderpad=0)
    grid[-1].set_xlabel("time in s")
    return figure

"""An identification as one web page: measured against predicted torque, and every parameter."""

import base64
import io
from html import escape

import numpy as np
from matplotlib.figure import Figure

from lagrange_control.description.robot import Robot
from lagrange_control.files import PathLike, replacing
from lagrange_control.identification.result import Comparison, Identification
from lagrange_control.report import identification_text as text
from lagrange_control.report.envelope import envelope
from lagrange_control.report.identification_residuals import residual_figure
from lagrange_control.report.plots import literal

_STYLE = """body { font-family: sans-serif; max-width: 60em; margin: 2em auto; padding: 0 1em }
img { max-width: 100% } pre { white-space: pre-wrap } li { color: #a00 }
th, td { text-align: left; vertical-align: top; padding: 0.1em 1em 0.1em 0 }
td:not(:last-child) { white-space: nowrap }"""
_RESIDUAL = (
    "Below is the residual, measured minus predicted, while each joint slides. The lines are its "
    "trends. Where they leave zero by more than the points scatter, the model lacks something."
)


def write_page(result: Identification, path: PathLike) -> None:
    """Write the report, which needs no other file."""
    title = escape(f"Identification of {result.robot.name}")
    parts = [
        f'<!DOCTYPE html>\n<html lang="en"><meta charset="utf-8"><title>{title}</title>',
        f"<style>{_STYLE}</style><h1>{title}</h1><p>{text.verdict(result)}</p>",
        "<ul>" + "".join(f"<li>{escape(doubt)}</li>" for doubt in result.doubts) + "</ul>",
    ]
    if result.payload:
        parts.append(f"<pre>{escape(text.payload_text(result.payload))}</pre>")
    for comparison in (*result.fitted, *result.validation):
        parts.append(_html(text.error_table(result, comparison)))
        torque = torque_figure(result.robot, comparison)
        parts.append(_image(torque, "Measured and predicted torque of each joint"))
        if not result.payload:
            parts.append(f"<p>{_RESIDUAL}</p>")
            residual = residual_figure(result.robot, comparison)
            parts.append(_image(residual, "Residual against velocity, load, position and time"))
    tables = {
        "Base parameters, with the uncertainty that the logs alone leave": result.base_parameters,
        "All parameters (SI units, inertia about the link's origin)": result.parameters,
    }
    parts += [_html(text.parameter_table(*table)) for table in tables.items() if table[1]]
    with replacing(path) as scratch:
        scratch.write_text("\n".join([*parts, "</html>\n"]), encoding="utf-8", errors="replace")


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
            rows = envelope(values)
            axes.plot(time[rows], values[rows], color=colour, linewidth=width, label=label)
        title = f"{literal(joint.name)}: error {before[index]:.1%} before, {after[index]:.1%} after"
        axes.set_title(title, loc="left", fontsize=10)
        axes.set_ylabel("N" if joint.kind == "prismatic" else "N·m")
        axes.margins(x=0)
        axes.spines[["top", "right"]].set_visible(False)
    grid[0].legend(ncol=3, loc="lower right", bbox_to_anchor=(1, 1), frameon=False, borderpad=0)
    grid[-1].set_xlabel("time in s")
    return figure


def _image(figure: Figure, description: str) -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=100)
    source = "data:image/png;base64," + base64.b64encode(picture.getvalue()).decode()
    return f'<img alt="{description}" src="{source}">'


def _html(table: text.Table) -> str:
    rows = (
        "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>"
        for tag, row in zip(["th", *["td"] * len(table.rows)], table.rows, strict=False)
    )
    return f"<h2>{escape(table.title)}</h2>\n<table>" + "\n".join(rows) + "</table>"

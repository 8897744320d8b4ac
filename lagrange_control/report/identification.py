"""An identification as text, and as a web page of torques, residuals and parameters."""

from html import escape

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lagrange_control.description.inertial import Inertial
from lagrange_control.description.robot import Robot
from lagrange_control.files import PathLike
from lagrange_control.identification.doubts import QUANTITIES, quantity, sliding, trend
from lagrange_control.identification.estimate import FIELDS
from lagrange_control.identification.parameters import DRIVE_FIELDS
from lagrange_control.identification.result import Comparison, Identification, Parameter, Payload
from lagrange_control.report.figures import image_html, plain_text, save_page, table_html
from lagrange_control.report.replay import extreme_rows
from lagrange_control.report.text import Table, number, units_of

_RESIDUAL = (
    "Below is the residual, measured minus predicted, while each joint slides. The lines are its "
    "trends. Where they leave zero by more than the points scatter, the model lacks something."
)
_MOST_POINTS = 1500  # in a panel
_DIRECTIONS = {1: ("moving forwards", "C0", "navy"), -1: ("backwards", "C1", "saddlebrown")}


def verdict(result: Identification) -> str:
    """One sentence on whether to use the result."""
    if result.doubts:
        return "Do not trust this fit before you have settled the warnings."
    if not result.validation:
        return "The fit raises no doubt. To test it on a motion that it never saw, use --validate."
    return "The fit raises no doubt."


def error_table(result: Identification, comparison: Comparison) -> Table:
    """Each joint's torque error in one log."""
    kind = "fitted" if comparison in result.fitted else "never seen by the fit"
    errors = [*zip(result.robot.joint_names, *comparison.joint_errors, strict=True)]
    errors.append(("all", comparison.error_before, comparison.error_after))
    return Table(
        f"Torque error on {comparison.name} ({kind}, filtered at {result.cutoff:g} Hz)",
        [
            ["joint", "before", "after"],
            *([n, f"{old:.1%}", f"{new:.1%}"] for n, old, new in errors),
        ],
    )


def drive_table(result: Identification) -> Table:
    """Rotor inertia, friction and offsets."""
    optional = [field for field in FIELDS if result.robot.values(field).any()]
    fields = (*DRIVE_FIELDS, *optional, "torque_offset")
    cells: dict[str, dict[str, str]] = {}
    for parameter in result.parameters:
        drive, _, field = parameter.name.rpartition(".")
        if field in fields:
            cells.setdefault(drive, {})[field] = _with_deviation(parameter)
    rows = [[drive, *(row.get(field, "") for field in fields)] for drive, row in cells.items()]
    return Table("Drives (SI units, ± one standard deviation)", [["drive", *fields], *rows])


def parameter_table(title: str, parameters: tuple[Parameter, ...]) -> Table:
    """Every number, before and after."""
    rows = [[number(x.before), _with_deviation(x), _relative(x), x.name] for x in parameters]
    return Table(title, [["before", "after", "uncertain by", "parameter"], *rows])


def driver_calls(inertial: Inertial) -> dict[str, str]:
    """The commands that tell a UR and a Franka of a tool that is given in the flange's frame."""
    mass, (x, y, z) = _number(inertial.mass), map(_number, inertial.center)
    inertia = ", ".join(map(_number, np.ravel(inertial.inertia, order="F")))
    ur = "ros2 service call /io_and_status_controller/set_payload ur_msgs/srv/SetPayload"
    center = f"{{x: {x}, y: {y}, z: {z}}}"
    return {
        "ur": f'{ur} "{{mass: {mass}, center_of_gravity: {center}}}"',
        "ur_rolling": f'{ur} "{{payload: {{m: {mass}, com: {center}}}}}"',
        "franka": "ros2 service call /service_server/set_load franka_msgs/srv/SetLoad "
        f'"{{mass: {mass}, center_of_mass: [{x}, {y}, {z}], load_inertia: [{inertia}]}}"',
    }


def payload_text(payload: Payload) -> str:
    """The tool, for people and for drivers."""
    tool, calls = payload.inertial, driver_calls(payload.inertial)
    center = zip(tool.center, payload.center_deviation, strict=True)
    return (
        f"Payload beyond what the URDF has, in the frame of {payload.link}\n"
        f"  mass    {tool.mass:.4g} ± {payload.mass_deviation:.2g} kg\n"
        f"  centre  {', '.join(f'{value:.4f} ± {spread:.2g}' for value, spread in center)} m\n"
        "Drivers take it in the flange's frame (UR: tool0, Franka: link8):\n"
        f"  {calls['ur']}\n  {calls['franka']}\n"
        f"On Rolling, the UR's call is:\n  {calls['ur_rolling']}\n"
        "Only the tool was written. For the arm's own errors, first identify it without the tool."
    )


def summary(result: Identification) -> str:
    """What the terminal shows."""
    parts = [str(error_table(result, x)) for x in (*result.fitted, *result.validation)]
    if result.payload:
        parts.append(payload_text(result.payload))
    else:
        base = result.base_parameters
        known = sum(x.deviation < 0.1 * abs(x.value) for x in base)
        parts.append(str(drive_table(result)))
        parts.append(f"The motion fixes {known} of {len(base)} base parameters to within 10%.")
    return "\n\n".join([*parts, verdict(result)])


def _with_deviation(parameter: Parameter) -> str:
    if parameter.deviation < 1e-8 and abs(parameter.value - parameter.before) < 1e-8:
        return f"{number(parameter.before)} (kept)"
    return f"{number(parameter.value)} ± {parameter.deviation:.2g}"


def _relative(parameter: Parameter) -> str:
    size = abs(parameter.value)
    return f"{parameter.deviation / size:.1%}" if parameter.deviation < size else "over 100%"


def _number(value: float) -> str:
    """YAML would take 1e-05 for text, and the services refuse whole numbers."""
    return str(np.format_float_positional(value, 6, fractional=False, trim="0"))


def write_page(result: Identification, path: PathLike, urdf: PathLike) -> None:
    """Write the report, which needs no other file. `urdf` is where the fit was saved."""
    step = (
        "Fit again before you use it" if result.doubts else "Use it in place of the old description"
    )
    parts = [f"<p>The fit is in <code>{escape(str(urdf))}</code>. {step}.</p>"]
    if result.payload:
        parts.append(f"<pre>{escape(payload_text(result.payload))}</pre>")
    for comparison in (*result.fitted, *result.validation):
        parts.append(table_html(error_table(result, comparison)))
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
    parts += [table_html(parameter_table(*table)) for table in tables.items() if table[1]]
    title = f"Identification of {result.robot.name}"
    save_page(path, title, verdict(result), result.doubts, parts)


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
        axes.set_ylabel(units_of(joint).effort)
        axes.margins(x=0)
        axes.spines[["top", "right"]].set_visible(False)
    grid[0].legend(ncol=3, loc="lower right", bbox_to_anchor=(1, 1), frameon=False, borderpad=0)
    grid[-1].set_xlabel("time in s")
    return figure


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
        row[0].set_ylabel(units_of(joint).effort)
    kinds = {joint.kind == "prismatic" for joint in robot.coordinates}
    units = [(("rad/s", "N·m", "rad", "s"), ("m/s", "N", "m", "s"))[x] for x in sorted(kinds)]
    for axes, name, *unit in zip(grid[-1], QUANTITIES, *units, strict=True):
        axes.set_xlabel(f"{name} in {' or '.join(dict.fromkeys(unit))}")
    grid[0, -1].legend(ncol=2, loc="lower right", bbox_to_anchor=(1, 1.1), frameon=False)
    return figure

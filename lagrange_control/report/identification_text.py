"""What an identification found, as tables of text."""

from dataclasses import dataclass

import numpy as np

from lagrange_control.description.inertial import Inertial
from lagrange_control.identification.parameters import DRIVE_FIELDS
from lagrange_control.identification.result import Comparison, Identification, Parameter, Payload


@dataclass(frozen=True)
class Table:
    title: str
    rows: list[list[str]]  # the first is the header

    def __str__(self) -> str:
        widths = [max(map(len, column)) for column in zip(*self.rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in self.rows]
        return "\n  ".join([self.title, *lines])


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
    optional = ("load_friction",) if result.robot.values("load_friction").any() else ()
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
    rows = [[f"{x.before:.4g}", _with_deviation(x), _relative(x), x.name] for x in parameters]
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
        return f"{parameter.before:.4g} (kept)"
    return f"{parameter.value:.4g} ± {parameter.deviation:.2g}"


def _relative(parameter: Parameter) -> str:
    size = abs(parameter.value)
    return f"{parameter.deviation / size:.1%}" if parameter.deviation < size else "over 100%"


def _number(value: float) -> str:
    """YAML would take 1e-05 for text, and the services refuse whole numbers."""
    return str(np.format_float_positional(value, 6, fractional=False, trim="0"))

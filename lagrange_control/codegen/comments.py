"""The opening comments of generated files."""

import textwrap
from collections.abc import Iterable

from lagrange_control import __version__
from lagrange_control.codegen.program import Program
from lagrange_control.codegen.routine import Routine
from lagrange_control.description.mechanism import dependence
from lagrange_control.description.parts import Joint
from lagrange_control.description.robot import Robot
from lagrange_control.symbolic.names import MARK, comment_text

_WIDTH = 94
_PAYLOAD = (
    "A payload is fixed to {}, on top of that link's own mass. It is ten numbers: the mass, then "
    "cx, cy, cz of its centre in the link's frame, then Ixx, Ixy, Ixz, Iyy, Iyz, Izz about that "
    "centre, in the link's axes."
)


def example_note(program: Program) -> list[str]:
    """The lines of an example's opening comment."""
    torques = " ".join(f"{round(x, 3) + 0.0:.3f}" for x in program.example.tau)
    where = "The joint order, the units and the operation counts are in the file that it calls."
    return [_title("An example for", program.robot), where, "", *_wrapped(f"It prints: {torques}")]


def header(program: Program, routines: list[Routine], first: int = 0) -> list[str]:
    """The lines of a file's opening comment. `first` is the language's first index."""
    robot, bodies = program.robot, program.mechanism.bodies
    lines = [_title("The dynamics of", robot), ""]
    lines += _wrapped(
        "M(q) a + C(q, v) v + g(q) = tau, without friction, in SI units. Gravity is "
        f"{robot.gravity} m/s^2 in the frame of {_quoted(robot.root)}."
        + " g(q) includes the joints' springs."
        * bool(program.mechanism.springs)
    )
    lines += ["", "Joint order, with the units of position and effort:"]
    for index, joint in enumerate(robot.coordinates, first):
        units = "m, N" if joint.kind == "prismatic" else "rad, N m"
        lines.append(f"  {index:2}  {_quoted(joint.name)} ({units})")
    for joint in robot.joints:
        if joint.movable and joint.name not in robot.joint_names:
            lines.append(f"      {_quoted(joint.name)} {_dependent_joint(robot, joint)}")
    links = ", ".join(f"{k} {_quoted(body.joint.child)}" for k, body in enumerate(bodies))
    lines += ["", *_wrapped(f"Bodies, each with all that is fixed or locked to it: {links}.")]
    lines += _wrapped(
        "Each has ten inertial parameters, about its link's origin: m, m cx, m cy, m cz, Ixx, "
        "Ixy, Iyy, Ixz, Iyz, Izz. Inside the functions a body's frame has z along its joint, "
        "and the inertias are regrouped into base parameters."
    )
    if program.payload is not None:
        lines += ["", *_wrapped(_PAYLOAD.format(_quoted(program.payload)))]
    if program.labels:
        named = (f"_{label} for {_quoted(link)}" for label, link in program.labels.items())
        lines += ["", *_wrapped(f"A link's functions end in {', '.join(named)}.")]
    if routines:
        lines += ["", *operation_table(routines)]
    if not program.forward:
        lines += ["", "There is no forward dynamics, because M is singular."]
    return lines


def _title(what: str, robot: Robot) -> str:
    return f"{what} {_quoted(robot.name)}. {MARK} {__version__}."


def operation_table(routines: Iterable[Routine]) -> list[str]:
    """The operations in one call of each routine, as aligned lines."""
    rows = [("Operations", "multiply", "add", "divide", "sin, cos")]
    lines = [*rows, *((each.function.name, *each.counts.values()) for each in routines)]
    width = max(18, *(len(str(name)) for name, *_ in lines))
    return [f"{name:{width}}" + "".join(f"{x:>10}" for x in counts) for name, *counts in lines]


def _dependent_joint(robot: Robot, joint: Joint) -> str:
    """Describe a locked or mimic joint."""
    follows = dependence(robot, joint)
    if follows.coordinate is None:
        return f"is locked at {follows.offset:g}"
    leader = _quoted(robot.joint_names[follows.coordinate])
    return f"is at {follows.multiplier:g} times {leader}, plus {follows.offset:g}"


def _quoted(name: str) -> str:
    return f"'{comment_text(name[:80])}'"


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(text, _WIDTH, break_on_hyphens=False, break_long_words=False)

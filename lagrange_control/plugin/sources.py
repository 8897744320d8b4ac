"""The generated half of the plugin's C++: the step, its memory, its words, and the robot."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from lagrange_control.codegen.program import c_string
from lagrange_control.control.causes import WORDS, describe
from lagrange_control.description.mechanism import GROUND, mechanism
from lagrange_control.description.robot import Robot
from lagrange_control.kernel.laws.law import Law
from lagrange_control.kernel.modes import Cause, Event, State
from lagrange_control.kernel.tuning import Tuning
from lagrange_control.plugin.hosted import cells, fingerprint
from lagrange_control.settings.profiles import REPORTS_TORQUE
from lagrange_control.tracing.printing import c_function, c_number
from lagrange_control.tracing.trace import Layout, Program

# The fields that the shell reads or writes. C++ has `host.period` as `at::HOST_PERIOD`.
_SHARED = """
    state cause is_blind softening.after_ringing estimator.velocity.is_distrusted output.has_command
    host.period host.stamp host.request host.is_chained host.is_retuned
    chain.given chain.lead chain.is_waiting commands.is_new commands.values commands.timeout
"""
_LASTING = "state", "cause", "law", "inputs"  # through an activation


class _Port(NamedTuple):
    """A kind of interface, and where the first joint's lies in the memory."""

    name: str
    at: int
    is_needed: bool = True
    other_name: str = ""  # that some drivers give it


def step_source(package: str, layout: Layout, program: Program) -> list[str]:
    """`update` is one cycle, and `activate` clears what the last activation has left."""
    values = layout.values().tolist()
    fresh: dict[int, Any] = {}
    for path, field in layout.fields.items():
        if field.is_state and path.partition(".")[0] not in _LASTING and path != "host.rate":
            fresh |= dict(enumerate(values[field.place], field.place.start))
    return [
        "// Traced from lagrange_control's kernel/ and plugin/hosted.py, which are there to read.",
        *("", "#include <math.h>", "", '#include "arm.hpp"', "", f"namespace {package} {{", ""),
        *c_function("activate", Program([], fresh)),
        "",
        *c_function("update", program),
        *("", f"}}  // namespace {package}"),
    ]


def arm_header(package: str, layouts: Sequence[Layout], program: Program) -> list[str]:
    """All that the shell must know of the step. There is one of `layouts` for each rate."""
    kernel: Any = layouts[0].root
    places = {path: field.place.start for path, field in layouts[0].fields.items()}
    names, memories = kernel.tuning.names, [layout.values() for layout in layouts]
    states, commands = _ports(kernel.tuning, places)
    offsets = [f"{path.upper().replace('.', '_')} = {places[path]}," for path in _SHARED.split()]
    causes = [[_words(kernel.law, cause, k) for k in range(len(names))] for cause in Cause]
    return _header(
        "The step's memory and words.",
        package,
        [
            "void activate(double *m);",
            "void update(double *m);",
            "",
            f"inline constexpr double PROGRAM = {fingerprint(program)};  // its fingerprint",
            f"inline constexpr std::size_t JOINTS = {len(names)}, SIZE = {layouts[0].size};",
            "// The memory up to here is reported to the node, and the rest is the node's answer.",
            f"inline constexpr std::size_t REPORTED = {cells(layouts[0], 'guidance.').start};",
            *(
                "",
                "namespace at {",
                "enum : std::size_t {",
                *(f"  {x}" for x in offsets),
                "};",
                "}",
            ),
            "",
            f"enum class State {{ {', '.join(x.name for x in State)} }};",
            f"enum class Event {{ {', '.join(x.name for x in Event)} }};",
            *_table("const char *STATE_NAMES[]", [x.name.lower() for x in State]),
            *_table("const char *JOINT_NAMES[]", names),
            "",
            "struct Port {  // a kind of interface, and where the first joint's lies in the memory",
            *("  const char *name;", "  std::size_t at;", "  bool is_needed;"),
            *("  const char *other_name;", "};"),
            *_table("Port STATE_PORTS[]", states),
            *_table("Port COMMAND_PORTS[]", commands),
            "// What a driver's hardware parameters kp1, kp2, … must be, if it has them.",
            *_table(
                "double STIFFNESS[]", kernel.tuning.settings.motor_stiffness.resolve(names, 0.0)
            ),
            "",
            "// For each cause and joint. \\001 marks a figure: its index and its digits follow.",
            *_table("const char *WORDS[][JOINTS]", causes),
            "",
            *_table("double RATES[]", [values[places["host.rate"]] for values in memories]),
            *_table("double MEMORIES[][SIZE]", memories),
        ],
    )


def _ports(tuning: Tuning, places: dict[str, int]) -> tuple[list[_Port], list[_Port]]:
    """The state interfaces and the command interfaces."""
    settings = tuning.settings
    states = [_Port("position", places["inputs.q"]), _Port("velocity", places["inputs.v"], False)]
    if not tuning.takes_torque and (settings.profile in REPORTS_TORQUE or settings.effort_scale):
        states.append(_Port("effort", places["inputs.measured_effort"], False))
    q, v, kp, kd, tau = (places["motors.command"] + k * len(tuning.names) for k in range(5))
    position, effort = _Port("position", q), _Port("effort", tau, other_name="external_effort")
    if settings.command_interface != "mit":
        return states, [effort if tuning.takes_torque else position]
    return states, [
        position,
        _Port("velocity", v, bool(tuning.motor_gains[1].any())),
        _Port("kp", kp, not settings.motor_stiffness),
        _Port("kd", kd, not settings.motor_damping),
        effort,
    ]


class _Figure(int):
    """Stands for one of a cause's figures, which C++ fills in."""

    def __format__(self, form: str) -> str:
        return f"\x01{int(self)}{re.sub('[^0-9]', '', form) or 6}"


def _words(law: Law, cause: Cause, joint: int) -> str:
    return describe(law, cause, joint, _Figure(0), _Figure(1)) if cause in WORDS else ""


def description_header(package: str, robot: Robot) -> list[str]:
    """The joints and masses that the dynamics depend on, to hold a robot_description against."""
    frames = mechanism(robot).frames
    moving = [link for link in robot.links if frames[link.name][0] != GROUND]
    needed = {link.name for link in moving if link.inertial.mass}
    needed |= {joint.child for joint in robot.coordinates}
    for joint in reversed(robot.joints):
        if joint.child in needed:
            needed.add(joint.parent)
    joints = []
    for joint in (joint for joint in robot.joints if joint.child in needed):
        pose, slides = joint.origin.matrix(), joint.kind == "prismatic"
        names = joint.name, joint.parent, joint.child, joint.movable and not slides, slides
        joints.append([*names, pose[:3, 3], pose[:3, 0], pose[:3, 1], joint.axis])
    links = [(x.name, float(x.inertial.mass), x.inertial.center) for x in moving]
    lines = [
        "struct Joint {",
        "  const char *name, *parent, *child;",
        "  bool turns, slides;",
        "  double origin[3], x[3], y[3];  // of its frame, in the parent's",
        "  double axis[3];",
        "};",
        *_table("Joint JOINTS[]", joints),
        "",
        *("struct Link {", "  const char *name;", "  double mass, center[3];", "};"),
        *_table("Link LINKS[]", links),
    ]
    return _header("The robot that this package is for.", f"{package}::description", lines)


def _header(summary: str, scope: str, body: list[str]) -> list[str]:
    opening = [f"// {summary}", "", "#pragma once", "", "#include <cmath>", "#include <cstddef>"]
    return [*opening, "", f"namespace {scope} {{", "", *body, "", f"}}  // namespace {scope}"]


def _table(declaration: str, rows: Iterable[Any]) -> list[str]:
    """Lines break only after a comma, which `c_string` never leaves in a text."""
    lines = []
    for row in rows:
        glued = re.sub(r"(?<!,) ", "\0", f"{_literal(row)},")
        lines += textwrap.wrap(glued, 96, break_long_words=False, break_on_hyphens=False)
    body = ["  " + line.replace("\0", " ") for line in lines]
    return [f"inline constexpr {declaration} = {{", *body, "};"]


def _literal(value: Any) -> str:
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    if isinstance(value, list | tuple):
        return f"{{{', '.join(map(_literal, value))}}}"
    if isinstance(value, str):
        return c_string(value)
    return c_number(value) if isinstance(value, float) else str(value).lower()

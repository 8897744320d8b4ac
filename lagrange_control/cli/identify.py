"""Fit a robot's inertias, rotor inertia, friction, offsets and springs to recorded runs.

It writes the robot's own URDF with the new numbers, and a report beside it. The exit status is 1
if the fit is not to be trusted.
"""

import argparse
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lagrange_control.cli import options
from lagrange_control.errors import InputError
from lagrange_control.files import check_outputs, writing
from lagrange_control.identification.options import IdentifyOptions
from lagrange_control.logs.kinds import is_bag
from lagrange_control.settings.schema import split_key

if TYPE_CHECKING:
    from lagrange_control.identification.result import Comparison, Identification


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_robot(parser)
    add = parser.add_argument
    add("logs", nargs="+", type=Path, metavar="LOG", help="CSV logs, or ROS 2 or ROS 1 bags")
    logs: dict[str, Any] = {"nargs": "+", "action": "extend", "type": Path, "metavar": "LOG"}
    add("--validate", **logs, default=[], help="runs to predict, which the fit does not see")
    add("--topic", help="a bag's JointState topic, where it has several")
    add(
        "--effort-scale",
        nargs="+",
        action="extend",
        metavar="K",
        help="torque for a unit of logged effort, such as N·m/A: in joint order, or JOINT=K",
    )
    add(
        "--coupling",
        nargs="+",
        action="append",
        default=[],
        metavar="JOINT[=RATIO]",
        help="joints that one motor turns with; repeat the option for each such motor",
    )
    add(
        "--payload",
        nargs="?",
        const=True,
        default=False,
        metavar="LINK",
        help="fit only a tool, in the frame of LINK (default: the flange)",
    )
    add("--baseline", **logs, default=[], help="for --payload: runs without the tool")
    add("--cutoff", metavar="HZ", help="the low-pass filter's (default: by motion and noise)")
    add(
        "--no-load-friction",
        action="store_false",
        dest="fit_load_friction",
        help="fit no friction that grows with the load, for tools that read only <dynamics>",
    )
    options.add_output(parser, "the new URDF; the report is an .html", default="identified.urdf")
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    from lagrange_control.identification.identify import identify
    from lagrange_control.identification.recording import files_of
    from lagrange_control.report.identification import summary, write_page

    robot = options.robot_from(arguments)
    output, report = options.output_and_companion(arguments.output, "the new URDF file", ".html")
    logs = [*arguments.logs, *arguments.validate, *arguments.baseline]
    inputs = [*robot.files, arguments.config, *(file for log in logs for file in files_of(log))]
    check_outputs([output, report], inputs)
    couplings: list[Any] = [
        options.by_name(options.split_list(words), "--coupling", "1")
        for words in arguments.coupling
    ]
    result = identify(
        robot,
        arguments.logs,
        validate=arguments.validate,
        effort_scale=_effort_scale(arguments, logs),
        couplings=couplings,
        payload=arguments.payload,
        baseline=arguments.baseline,
        cutoff=arguments.cutoff,
        topic=arguments.topic,
        load_friction=arguments.fit_load_friction,
    )
    with writing([output, report]):
        result.save(output)
        write_page(result, report, output)
    if arguments.json:
        options.print_json({"output": output, "report": report, **_as_json(result)})
    else:
        print(f"{summary(result)}\nWrote {output} and {report}")
    return 0 if result.trusted else 1


def _effort_scale(arguments: argparse.Namespace, logs: list[Path]) -> Any:
    """The option, else the driver's setting of that name, which `play` applies as it records."""
    settings = IdentifyOptions.pick(options.settings_from(arguments))
    given = {key: x for key, x in settings.items() if split_key(key)[0] == "effort_scale"}
    if arguments.effort_scale or not given:
        return options.per_joint(arguments.effort_scale, "--effort-scale")
    if not all(map(is_bag, logs)):
        raise InputError(
            "The settings have an effort_scale, which a CSV log may or may not have had applied. "
            "For a log from `lagrange play`, add --effort-scale 1. For raw values, give the scale "
            "with --effort-scale."
        )
    return IdentifyOptions().updated(given).effort_scale


def _as_json(result: "Identification") -> dict[str, Any]:
    from lagrange_control.report.identification import driver_calls

    def errors(comparison: "Comparison") -> dict[str, Any]:
        rows = zip(result.robot.joint_names, *comparison.joint_errors, strict=True)
        return {
            "log": comparison.name,
            "error_before": comparison.error_before,
            "error_after": comparison.error_after,
            "joints": {name: {"error_before": old, "error_after": new} for name, old, new in rows},
        }

    payload = None
    if result.payload:
        payload = asdict(result.payload)
        payload |= {**payload.pop("inertial"), **driver_calls(result.payload.inertial)}
    return {
        "trusted": result.trusted,
        "doubts": result.doubts,
        "cutoff": result.cutoff,
        "fitted": list(map(errors, result.fitted)),
        "validation": list(map(errors, result.validation)),
        "payload": payload,
        "base_parameters": list(map(asdict, result.base_parameters)),
        "parameters": list(map(asdict, result.parameters)),
    }

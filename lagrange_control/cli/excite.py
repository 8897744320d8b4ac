"""Design a periodic motion, from rest to rest, that reveals a robot's parameters.

It keeps within the robot's limits, near a pose, and clear of the arm itself, the floor and the
`boxes` of the config.
"""

import argparse
import re
from typing import Any

from lagrange_control.cli import options
from lagrange_control.files import check_outputs, writing
from lagrange_control.identification.options import ExciteOptions


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_robot(parser)
    options.add_group(parser, ExciteOptions)
    parser.add_argument(
        "--range",
        nargs="+",
        action="extend",
        default=[],
        metavar="JOINT=LOW:HIGH",
        help="where a joint may go, in place of the reach",
    )
    options.add_output(parser, "the trajectory; its preview is a .png", default="excitation.csv")
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    from lagrange_control.identification.excite import CAUTION, excite
    from lagrange_control.report.motions import draw_excitation

    robot = options.robot_from(arguments)
    output, preview = options.output_and_companion(arguments.output, "a CSV file", ".png")
    check_outputs([output, preview], [*robot.files, arguments.config])
    given = options.group_values(arguments, ExciteOptions)
    if arguments.floor in ("none", "None"):
        given["floor"] = None
    ranges: dict[str, Any] = {
        name: re.split("[:,]", ends.strip("[]"))
        for name, ends in options.by_name(arguments.range, "--range").items()
    }
    result = excite(robot, ranges=ranges, **given)
    with writing([output, preview]):
        result.save(output)
        draw_excitation(result, preview)

    pose = dict(zip(robot.joint_names, result.pose.tolist(), strict=True))
    if arguments.json:
        figures = {key: getattr(result, key) for key in ("period", "condition", "random_condition")}
        files = {"output": output, "preview": preview}
        duration = result.trajectory.duration
        options.print_json(
            {**files, "pose": pose, "duration": duration, **figures, "caution": CAUTION}
        )
        return 0
    print(f"Wrote {output} ({result.trajectory.duration:g} s) and {preview}")
    print("It starts and ends at", " ".join(f"{name}={x:.4g}" for name, x in pose.items()))
    print(
        f"Condition number: {result.condition:.3g} (a random motion: {result.random_condition:.3g})"
    )
    print(CAUTION)
    return 0

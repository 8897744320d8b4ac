"""Design a periodic motion, from rest to rest, that reveals a robot's parameters.

It keeps within the robot's limits, near a pose, and clear of the arm itself, the floor and the
`boxes` of the config.
"""

import argparse
import re

from lagrange_control.cli import options
from lagrange_control.cli.joint_values import by_name, per_joint
from lagrange_control.errors import InputError
from lagrange_control.files import check_outputs, writing
from lagrange_control.identification.options import ExciteOptions

_PER_JOINT = ("pose", "reach")
_DEFAULTS = {"pose": "near zero, clear of the floor", "reach": "1 rad or 0.2 m"}
_DEFAULTS["floor"] = "the config's, else 0"


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_robot(parser)
    for name, setting in ExciteOptions.schema().items():
        several = name in _PER_JOINT
        whole = setting.kind == "integer"
        notes = [setting.unit, "in joint order, or JOINT=X" if several else ""]
        notes += ["or none" if name == "floor" else ""]
        notes += [f"default: {_DEFAULTS.get(name, setting.default)}"]
        parser.add_argument(
            "--" + name.replace("_", "-"),
            nargs="+" if several else None,
            metavar={"rate": "HZ", "period": "SECONDS"}.get(name, "N" if whole else "X"),
            help=f"{setting.meaning.lower().rstrip('.')} ({'; '.join(filter(None, notes))})",
        )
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

    robot, output = options.robot_from(arguments), arguments.output
    if output.is_dir() or output.suffix.lower() == ".png":
        raise InputError(f"--output names the trajectory's CSV file, which {output} cannot be.")
    preview = output.with_suffix(".png")
    check_outputs([output, preview], [*robot.files, arguments.config])
    given = {name: x for name in ExciteOptions.schema() if (x := getattr(arguments, name))}
    given |= {name: per_joint(getattr(arguments, name), f"--{name}") for name in _PER_JOINT}
    if arguments.floor in ("none", "None"):
        given["floor"] = None
    ranges = {
        name: re.split("[:,]", ends.strip("[]"))
        for name, ends in by_name(arguments.range, "--range").items()
    }
    result = excite(robot, ranges=ranges, **given)  # type: ignore[arg-type]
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

"""Print a robot's joints, limits and masses, and every flaw with its place and its cure.

The exit status is 1 if a flaw stops the robot from moving, and 2 if it cannot be read.
"""

import argparse
from dataclasses import asdict

from lagrange_control.checks.parts import drive_findings, gripper_findings
from lagrange_control.checks.report import as_text, check_robot, summary
from lagrange_control.cli import options
from lagrange_control.description.finding import Finding, FlawError
from lagrange_control.description.load import read_robot
from lagrange_control.description.urdf.write import to_urdf
from lagrange_control.errors import LagrangeError
from lagrange_control.files import check_outputs, replacing, writing
from lagrange_control.settings.profiles import SIMULATORS
from lagrange_control.settings.robot import RobotSettings


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_robot(parser)
    options.add_json(parser)
    options.add_output(parser, "also write the robot, as it was understood, to this URDF file")
    parser.add_argument("--strict", action="store_true", help="fail on warnings too")
    live = "also listen to a running driver, and compare its states with the model"
    parser.add_argument("--live", action="store_true", help=live)
    options.add_arm(parser)
    parser.add_argument(
        "--duration", type=float, default=3.0, metavar="SECONDS", help="of listening (default: 3)"
    )
    options.add_graph(parser)


def run(arguments: argparse.Namespace) -> int:
    try:
        settings = RobotSettings.pick(options.settings_from(arguments))
        robot, findings = read_robot(arguments.robot, settings)
    except LagrangeError as error:
        if arguments.json:
            options.print_json({"ok": False, "findings": _refusal(error, arguments.robot)})
        raise
    if arguments.output:
        check_outputs([arguments.output], [*robot.files, arguments.config])
        with writing([arguments.output]), replacing(arguments.output) as path:
            path.write_text(to_urdf(robot), encoding="utf-8")
    profile = options.settings_from(arguments).get("profile") or "simulation"
    findings += gripper_findings(robot)
    findings += drive_findings(robot, is_hardware=profile not in SIMULATORS)
    live = None
    if arguments.live or arguments.arm:
        from lagrange_control.cli import live_check

        live, heard = live_check.listen(robot, arguments)
        findings += heard
    report = check_robot(robot, findings)
    failing = ("error", "warning") if arguments.strict else ("error",)
    ok = not any(finding.severity in failing for finding in report.findings)
    if arguments.json:
        options.print_json({"ok": ok, **summary(report), **({"live": live} if live else {})})
    else:
        print(as_text(summary(report)))
        if live:
            print(live_check.as_text(live))
    return 0 if ok else 1


def _refusal(error: LagrangeError, source: str) -> list[dict[str, str]]:
    if isinstance(error, FlawError):
        return [asdict(finding) for finding in error.findings]
    return [asdict(Finding("error", "unreadable", source, str(error), ""))]

"""Draw a log: its curves and, given the robot, an animation."""

import argparse
from functools import partial
from pathlib import Path

from lagrange_control.cli import options
from lagrange_control.errors import InputError
from lagrange_control.files import check_outputs, writing
from lagrange_control.logs.load import load_log


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("log", type=Path, metavar="LOG", help="a log, output folder, trajectory or bag")
    add("--robot", metavar="ROBOT", help="the robot, for units, limits and the animation")
    add(
        "--joints",
        dest="curves",
        nargs="+",
        metavar="NAME",
        help="the joints to plot (default: all)",
    )
    options.add_settings(parser)
    parser.set_defaults(joints=None, gravity=None)  # the whole arm moves in the animation
    add("--topic", help="the bag's JointState topic, where it has several")
    add("--show", action="store_true", help="open the curves in a window, to zoom into")
    options.add_output(
        parser,
        "a .png, .svg or .pdf for the curves, or a .gif for the animation (default: both, named "
        "after the log, in the current folder)",
    )


def run(arguments: argparse.Namespace) -> int:
    from lagrange_control.report.animation import animate
    from lagrange_control.report.plots import plot
    from lagrange_control.report.replay import with_settings
    from lagrange_control.simulation.surfaces import Surfaces

    outputs = _outputs(arguments)
    check_outputs(outputs, [arguments.log, arguments.robot, arguments.config])
    robot = world = None
    log = load_log(arguments.log, topic=arguments.topic)
    if arguments.robot:
        robot = options.robot_from(arguments)
        world = Surfaces(robot, options.checked_settings(arguments, options.PLANT)).visuals
        log = with_settings(log, robot, options.checked_settings(arguments))
    chosen = log.select(options.split_list(arguments.curves)) if arguments.curves else log
    draw = partial(plot, chosen, robot=robot)
    for output in outputs:
        with writing([output]):
            if robot and _is_animation(output):
                animate(robot, log, output, surfaces=world)
            else:
                draw(output)
        print(f"Wrote {output}")
    if arguments.show and not draw().canvas.required_interactive_framework:
        raise InputError("There is no screen to show a window on. Leave out --show.")
    return 0


def _outputs(arguments: argparse.Namespace) -> list[Path]:
    output: Path | None = arguments.output
    if output is not None and not output.is_dir():
        if _is_animation(output) and not arguments.robot:
            raise InputError("An animation needs the robot. Give it with --robot.")
        return [output]
    if arguments.show and output is None:
        return []
    suffixes = (".png", ".gif") if arguments.robot else (".png",)
    return [(output or Path()) / (arguments.log.resolve().stem + x) for x in suffixes]


def _is_animation(output: Path) -> bool:
    return output.suffix.lower() == ".gif"

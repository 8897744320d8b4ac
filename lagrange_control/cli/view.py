"""Show a robot in a browser: pose it with sliders, replay a log, or follow it live."""

import argparse
import os
import sys
import warnings
import webbrowser
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from lagrange_control.cli import options
from lagrange_control.control.arm import loaded_robot, tool_link
from lagrange_control.errors import InputError, LagrangeWarning
from lagrange_control.logs.load import load_log
from lagrange_control.logs.log import Conditions
from lagrange_control.ros.base.isolation import require_ros
from lagrange_control.simulation.surfaces import Surfaces

if TYPE_CHECKING:
    from lagrange_control.report.view.scene import View

PORT = 8080
_PAYLOAD = ("payload_mass", "payload_center", "payload_inertia")


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_robot(parser)
    add = parser.add_argument
    add("log", nargs="?", type=Path, metavar="LOG", help="a log, output folder, trajectory or bag")
    add(
        "--live",
        nargs="?",
        const="",
        metavar="TOPIC",
        help="follow a running robot's JointState topic (default: the setting state_topic)",
    )
    add("--topic", help="the bag's JointState topic, where it has several")
    add("--port", type=int, default=PORT, help=f"the first port to try (default: {PORT})")
    add("--no-browser", action="store_true", help="only print the page's address")


def run(arguments: argparse.Namespace) -> int:
    if arguments.log and arguments.live is not None:
        raise InputError("Give either a log to replay or --live, not both.")
    if arguments.topic and not arguments.log:
        raise InputError("--topic chooses a topic in a bag. To follow one, use --live TOPIC.")
    if arguments.live is not None:
        require_ros("--live")
    with ExitStack() as stack:
        with warnings.catch_warnings(record=True) as caught:
            view, update, note = _open(arguments, stack)
        for warning in caught:
            print(f"warning: {warning.message}", file=sys.stderr)
        view.show_notes(note, [str(x.message) for x in caught if x.category is LagrangeWarning])
        with suppress(KeyboardInterrupt):  # the ordinary way to finish
            print(f"Open {view.url} in a browser. Ctrl-C stops.", flush=True)
            if not arguments.no_browser and _has_screen():
                webbrowser.open(view.url)
            view.run(update)
    return 0


def _open(
    arguments: argparse.Namespace, stack: ExitStack
) -> tuple["View", Callable[..., None], str]:
    """The page, what moves its arm, and a note on the law and the payload."""
    from lagrange_control.report.replay import Replay, with_settings
    from lagrange_control.report.view.player import LiveStates, Player, Sliders
    from lagrange_control.report.view.scene import add_surfaces, serving

    robot, settings = options.robot_from(arguments), options.checked_settings(arguments)
    world = Surfaces(robot, options.checked_settings(arguments, options.PLANT)).visuals
    log = arguments.log and load_log(arguments.log, topic=arguments.topic)
    log = log and with_settings(log, robot, settings)
    ran = log.conditions if log and log.conditions else Conditions()
    if ran.tool_link in ("", *(link.name for link in robot.links)):
        carried = ran if ran.law or not settings.payload_mass else settings
        payload = {name: getattr(carried, name) for name in _PAYLOAD}
        settings = replace(settings, tool_link=ran.tool_link or settings.tool_link, **payload)
    note = f"Law: {ran.law}. " * bool(ran.law)
    if settings.payload_mass:
        note += f"Declared payload: {settings.payload_mass:g} kg on {tool_link(robot, settings)}."
    robot = loaded_robot(robot, settings)
    replay = log and Replay(robot, log)
    subject = str(arguments.log or arguments.live or "")
    view = stack.enter_context(
        serving(robot, arguments.port, tool_link=settings.tool_link, subject=subject)
    )
    add_surfaces(view.scene, world)
    if arguments.live is None:
        return view, (Player(view, replay) if replay else Sliders(view)).update, note
    from lagrange_control.ros.tools.client import listening

    states = LiveStates(view)
    topic = stack.enter_context(listening(arguments.live or settings.state_topic, states.receive))
    print(f"Following {topic}")
    return view, states.update, note


def _has_screen() -> bool:
    """Without one, Python would start a text browser in this terminal."""
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))

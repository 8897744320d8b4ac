"""Show a robot in a browser: pose it with sliders, replay a log, or follow it live."""

import argparse
import os
import sys
import warnings
import webbrowser
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from lagrange_control.cli import options
from lagrange_control.control.arm import loaded_robot, tool_link
from lagrange_control.description.geometry import Visual
from lagrange_control.description.robot import Robot
from lagrange_control.errors import InputError, LagrangeWarning
from lagrange_control.logs.events import Conditions
from lagrange_control.logs.load import load_log
from lagrange_control.logs.log import Log
from lagrange_control.ros.base.isolation import require_ros
from lagrange_control.settings.catalog import all_settings
from lagrange_control.settings.control import ControlSettings
from lagrange_control.simulation.surfaces import Surfaces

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
    with _collecting_warnings() as warned:
        robot = options.robot_from(arguments)
        log = load_log(arguments.log, topic=arguments.topic) if arguments.log else None
        settings = all_settings(options.settings_from(arguments))
        plant = all_settings(options.settings_from(arguments, options.PLANT))
    live = arguments.live
    if live is not None:
        require_ros("--live")
        live = live or settings.state_topic
    show(
        robot,
        log,
        live=live,
        port=arguments.port,
        browser=not arguments.no_browser,
        surfaces=Surfaces(robot, plant).visuals,
        settings=settings,
        subject=str(arguments.log or live or ""),
        warned=warned,
    )
    return 0


def show(
    robot: Robot,
    log: Log | None = None,
    *,
    live: str | None = None,
    port: int = PORT,
    browser: bool = True,
    surfaces: Sequence[Visual] | None = None,
    settings: ControlSettings | None = None,
    subject: str = "",
    warned: Sequence[str] = (),
) -> None:
    """Serve the page until Ctrl-C: a replay of `log`, the topic `live`, or else sliders.

    `settings` give the tool, the payload and the limits, unless the log carries its own. `subject`
    goes into the page's title, and `warned` holds earlier warnings for the page to show.
    """
    from lagrange_control.report.findings import with_settings
    from lagrange_control.report.replay import Replay
    from lagrange_control.report.view.player import Player
    from lagrange_control.report.view.poses import LiveStates, Sliders
    from lagrange_control.report.view.scene import add_surfaces
    from lagrange_control.report.view.server import Controls, serving

    settings = settings or all_settings({})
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
    with ExitStack() as stack:
        with _collecting_warnings() as more:
            replay = None if log is None else Replay(robot, log)
            view = stack.enter_context(
                serving(robot, port, tool_link=settings.tool_link, subject=subject)
            )
        view.show_notes(note, [*warned, *more])
        add_surfaces(view.scene, robot.scene.boxes if surfaces is None else surfaces)
        controls: Controls
        if replay is not None:
            controls = Player(view, replay)
        elif live is not None:
            from lagrange_control.ros.tools.client import listening

            controls = LiveStates(view)
            print(f"Following {stack.enter_context(listening(live, controls.receive))}")
        else:
            controls = Sliders(view)
        with suppress(KeyboardInterrupt):  # the ordinary way to finish
            print(f"Open {view.url} in a browser. Ctrl-C stops.", flush=True)
            if browser and _has_screen():
                webbrowser.open(view.url)
            view.run(controls)


@contextmanager
def _collecting_warnings() -> Iterator[list[str]]:
    """Keep the text of our warnings for the page. The terminal still gets them."""
    messages: list[str] = []
    show_in_terminal = warnings.showwarning

    def keep(message: Warning | str, *details: Any, **more: Any) -> None:
        if isinstance(message, LagrangeWarning):
            messages.append(str(message))
        show_in_terminal(message, *details, **more)

    with warnings.catch_warnings():
        warnings.showwarning = keep
        yield messages


def _has_screen() -> bool:
    """Without one, Python would start a text browser in this terminal."""
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))

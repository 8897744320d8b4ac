"""The `lagrange` command. Exit status: 0 done, 1 the run or check failed, 2 bad input."""

import argparse
import io
import os
import re
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from lagrange_control import __version__
from lagrange_control.errors import LagrangeError, RunError, exhausted

# Each is a module here with `configure(parser)` and `run(arguments) -> int`. Only the chosen one
# is imported, so that help is quick.
COMMANDS = {
    "demo": "run the controller and a simulated arm as ROS 2 nodes",
    "check": "find what is wrong with a robot description",
    "simulate": "simulate a robot in this process, without ROS",
    "compare": "run the control laws through the same scenarios",
    "derive": "give the equations of motion in closed form",
    "codegen": "write a robot's dynamics as source code",
    "retime": "give a path its fastest timing within the limits",
    "size": "give each joint's torque, speed and power, and the largest payload",
    "tune": "measure an arm's rotors, friction and delay, and choose its gains",
    "excite": "design a motion that reveals a robot's parameters",
    "record": "record the joint states of a running arm, such as one guided by hand",
    "play": "send a trajectory to a running controller, and record the run",
    "teleoperate": "let one arm follow another, with force feedback",
    "identify": "fit a robot's parameters to recorded runs",
    "plot": "draw a log",
    "view": "show a robot in a browser",
}
_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run one subcommand, and turn errors into one message and an exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # units such as N·m, on any terminal
        sys.stdout.reconfigure(errors="replace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            arguments = _parser(words[0] if words else "").parse_args(words)
            status = int(arguments.run(arguments))
            sys.stdout.flush()
            return status
    except LagrangeError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1 if isinstance(error, RunError) else 2
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return _INTERRUPTED
    except (MemoryError, OSError) as error:
        if not isinstance(error, BrokenPipeError):  # as with `| head`
            print(f"error: {exhausted(error)}", file=sys.stderr)
        try:
            sys.stdout.flush()
        except OSError:  # Python would complain again when it exits
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1


def _parser(chosen: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="lagrange",
        description="Lagrangian dynamics from a URDF, and model-based torque control with them.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary)
        if name == chosen:
            module = import_module(f"lagrange_control.cli.{name}")
            command.description = module.__doc__
            # argparse would take -1,0.5 and -1e-3 for options.
            command._negative_number_matcher = re.compile(r"^-\.?\d")
            module.configure(command)
            command.set_defaults(run=module.run)
    return parser


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(f"warning: {message}", file=sys.stderr)

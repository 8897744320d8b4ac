"""Runs xacro in a process of its own, for `expand_xacro`.

xacro keeps global state, changes PyYAML's safe loader, and can be made to run for ever.
"""

import ast
import json
import re
import sys
from contextlib import redirect_stderr, redirect_stdout
from functools import cache
from io import StringIO
from pathlib import Path
from typing import Any

import xacro
from xacro import substitution_args

from lagrange_control.description.packages import find_package, package_path

# Many correct files define their own pi.
_WARNING = re.compile("^warning: (?!redefining global symbol)(.+)", re.MULTILINE)
# A macro may share its name with the element that it writes.
_URDF_TAGS = {"link", "joint", "inertial", "inertia", "mass", "origin", "axis", "limit", "dynamics"}
_URDF_TAGS |= {"mimic", "safety_controller", "visual", "collision", "material", "gazebo", "sensor"}
_URDF_TAGS |= {"transmission", "ros2_control"}


class _Arguments(dict[str, str]):
    """Notes the names that the file asks for, since xacro ignores a misspelt one."""

    def __init__(self, given: dict[str, str]) -> None:
        super().__init__(given)
        self.asked: set[str] = set()

    def __contains__(self, name: object) -> bool:
        self.asked.add(str(name))
        return super().__contains__(name)

    def __getitem__(self, name: str) -> str:
        self.asked.add(name)
        return super().__getitem__(name)


def main() -> None:
    """Read a path and arguments as JSON, and print the URDF or the error as JSON."""
    request = json.load(sys.stdin)
    path, arguments = Path(request["path"]), _Arguments(request["arguments"])
    _find_packages_near(path)
    opened: list[str] = []

    def open_and_note(name: str, *_: Any, **__: Any) -> Any:
        opened.append(str(Path(name).absolute()))
        return Path(name).open("rb")  # a file names its own encoding, whatever the locale's

    xacro.open = open_and_note
    commands, printed = {"include", "insert_block", "if", "unless"}, StringIO()
    _install_hooks(commands)
    try:
        with redirect_stdout(printed), redirect_stderr(printed):
            document = xacro.process_file(str(path), mappings=arguments)
            _warn_of_unprefixed(commands - _URDF_TAGS, document.documentElement)
        urdf = document.toprettyxml(indent="  ").replace("file://package://", "package://")
        answer: dict[str, Any] = {"urdf": urdf, "opened": opened}
    except Exception as error:  # a file's expressions are Python, and raise anything
        files = xacro.filestack or [path]
        answer = {"error": str(error) or type(error).__name__, "file": str(files[-1])}
    said = list(dict.fromkeys(_WARNING.findall(printed.getvalue())))
    json.dump({**answer, "asked": sorted(arguments.asked), "warnings": said}, sys.stdout)


def _install_hooks(commands: set[str]) -> None:
    """Add each macro's name to `commands`, and warn of 2^3, which xacro takes for 1."""
    grab_macro, safe_eval = xacro.grab_macro, xacro.safe_eval

    def grab(element: Any, macros: Any) -> None:
        commands.add(element.getAttribute("name"))
        grab_macro(element, macros)

    def evaluate(text: str, *scopes: Any) -> Any:
        if "^" in text and any(type(x) is ast.BitXor for x in ast.walk(ast.parse(text.strip()))):
            xacro.warning(f"In ${{{text}}}, ^ is an exclusive or. A power is written **")
        return safe_eval(text, *scopes)

    xacro.grab_macro, xacro.safe_eval = grab, evaluate


def _warn_of_unprefixed(commands: set[str], parent: Any) -> None:
    """Old xacro ran commands without their prefix. Now they stay, and their masses are lost."""
    for node in parent.childNodes:
        if node.nodeName in commands:
            xacro.warning(f"<{node.nodeName}> is not run. Write <xacro:{node.nodeName}>")
        elif node.nodeName in ("link", "joint", "inertial"):
            _warn_of_unprefixed(commands, node)


def _find_packages_near(path: Path) -> None:
    """A missing package is an error only once a file is read from it: plugins name many."""

    @cache
    def find(name: str) -> str:
        return str(find_package(name, path) or f"package://{name}")

    absolute = xacro.abs_filename_spec
    xacro.abs_filename_spec = lambda name: absolute(str(package_path(name, path) or name))
    substitution_args._eval_find = substitution_args._eval_dict["find"] = find

"""Runs xacro in a process of its own, for `expand_xacro`.

xacro keeps global state, changes PyYAML's safe loader, and can be made to run for ever.
"""

import json
import sys
from contextlib import redirect_stdout
from functools import cache, partial
from pathlib import Path

import xacro
from xacro import substitution_args

from lagrange_control.description.packages import find_package, package_path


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
    xacro.open = partial(open, mode="rb")  # a file names its own encoding, whatever the locale's
    try:
        with redirect_stdout(sys.stderr):
            document = xacro.process_file(str(path), mappings=arguments)
        urdf = document.toprettyxml(indent="  ").replace("file://package://", "package://")
        answer = {"urdf": urdf}
    except Exception as error:  # a file's expressions are Python, and raise anything
        files = xacro.filestack or [path]
        answer = {"error": str(error) or type(error).__name__, "file": str(files[-1])}
    json.dump({**answer, "asked": sorted(arguments.asked)}, sys.stdout)


def _find_packages_near(path: Path) -> None:
    """A missing package is an error only once a file is read from it: plugins name many."""

    @cache
    def find(name: str) -> str:
        return str(find_package(name, path) or f"package://{name}")

    absolute = xacro.abs_filename_spec
    xacro.abs_filename_spec = lambda name: absolute(str(package_path(name, path) or name))
    substitution_args._eval_find = substitution_args._eval_dict["find"] = find

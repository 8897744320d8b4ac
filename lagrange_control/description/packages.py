"""Where package://, $(find …) and mesh filenames point, with or without a ROS install."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

from lagrange_control.errors import RobotError

_IN_PACKAGE = re.compile(
    r"(?:(?:package|model)://([^/]+)|\$\(find(?:-pkg-share)? +([^)]+)\))/*(.*)"
)
_LEVELS_WITHOUT_MANIFEST = 4


def find_package(name: str, near: Path | None) -> Path | None:
    """A package's folder: the one that holds the file `near`, else ROS's, else one beside it."""
    with suppress(OSError, ValueError):  # a name that no file system takes
        return next((folder for folder in _candidates(name, near) if folder.is_dir()), None)
    return None


def package_path(address: str, near: Path | None) -> Path | None:
    """The path of package://name/… or $(find name)/…, or None for any other form of address."""
    if not (match := _IN_PACKAGE.fullmatch(address)):
        return None
    name = (match[1] or match[2]).strip()
    if (folder := find_package(name, near)) is None:
        raise RobotError(
            f"The package {name!r} was not found. Source the workspace that has it, put it beside "
            "the robot's own package, or add its folder to ROS_PACKAGE_PATH."
        )
    return folder / match[3]


def resolve_mesh(filename: str, near: Path | None) -> Path | None:
    """The file of a mesh, or None if it is missing. `near` is `Robot.path`."""
    local = filename.replace("\\", "/").removeprefix("file://")
    candidates = []
    with suppress(RobotError):
        candidates.append(package_path(local, near) or Path(local))
    if near is not None:
        # Exporters write paths from the URDF's folder or the one above, often under a package
        # name that no longer exists.
        match = _IN_PACKAGE.fullmatch(local)
        tails = [f"{match[1]}/{match[3]}", match[3]] if match else [local]
        candidates += [folder / tail for folder in near.parents[:2] for tail in tails]
        candidates = [path for path in candidates if path.is_absolute()]
    for path in candidates:
        for spelling in (path, Path(unquote(str(path)))):
            with suppress(OSError, ValueError):
                if spelling.is_file():
                    return spelling.resolve()
    return None


def _candidates(name: str, near: Path | None) -> Iterator[Path]:
    above = list(near.absolute().parents) if near else []
    own = [folder for folder in above if os.access(folder / "package.xml", os.R_OK)]
    yield from (folder for folder in own if _declared_name(folder) == name)
    yield from (prefix / "share" / name for prefix in _folders_in("AMENT_PREFIX_PATH"))
    for folder in _folders_in("ROS_PACKAGE_PATH"):
        yield from _within(folder, name)
    if own:  # a workspace's src/ holds packages, and repositories of packages
        for folder in own[0].parents[:2]:
            yield from _within(folder, name)
    for folder in above[:_LEVELS_WITHOUT_MANIFEST]:
        yield folder if folder.name == name else folder / name


def _folders_in(variable: str) -> list[Path]:
    return [Path(entry).absolute() for entry in os.getenv(variable, "").split(os.pathsep) if entry]


def _within(folder: Path, name: str) -> Iterator[Path]:
    for pattern in ("package.xml", "*/package.xml", "*/*/package.xml"):
        with suppress(OSError):
            manifests = sorted(folder.glob(pattern))
            yield from (path.parent for path in manifests if _declared_name(path.parent) == name)
    if folder.name == name:
        yield folder


def _declared_name(folder: Path) -> str:
    """A clone's folder is often named after its repository, and not after the package."""
    try:
        return ElementTree.parse(folder / "package.xml").findtext("name", "").strip()
    except (OSError, ValueError, LookupError, ElementTree.ParseError):
        return folder.name

"""Choosing a format, and writing it."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from lagrange_control.errors import InputError, unknown
from lagrange_control.files import PathLike, read_bytes, replacing
from lagrange_control.symbolic.formats.document import symbol_table
from lagrange_control.symbolic.formats.latex import latex
from lagrange_control.symbolic.formats.programs import matlab, parts, wolfram
from lagrange_control.symbolic.formats.text import TextPrinter, printed, text
from lagrange_control.symbolic.lagrangian import LagrangianSystem
from lagrange_control.symbolic.names import MARK

FORMATS = ("text", "latex", "wolfram", "matlab", "json")
_SUFFIXES = {".txt": "text", ".tex": "latex", ".wl": "wolfram", ".json": "json"}


def chosen_format(path: PathLike, format: str | None) -> str:
    """`format`, or else the one that the path's suffix stands for."""
    suffix = Path(path).suffix.lower()
    if format is None and suffix not in _SUFFIXES:
        raise InputError(
            f"The name {path} does not say which format to write. End it in "
            f"{', '.join(_SUFFIXES)}, or give the format: matlab writes a folder."
        )
    if format == "matlab" and (suffix == ".m" or Path(path).expanduser().is_file()):
        raise InputError(f"MATLAB needs a file for each function: give a folder, not {path}.")
    return format or _SUFFIXES[suffix]


def render(equations: LagrangianSystem, format: str, *, steps: bool, digits: int) -> str:
    """The equations in one of the formats that are a single file."""
    if not isinstance(digits, int) or not 1 <= digits <= 17:
        raise InputError(f"digits must be a whole number from 1 to 17, not {digits!r}.")
    if format in ("text", "latex"):
        return (text if format == "text" else latex)(equations, steps=steps, digits=digits)
    if format in ("wolfram", "json"):
        return (wolfram if format == "wolfram" else _json)(equations, steps=steps)
    raise InputError(unknown("format", format, FORMATS))


def contents(
    equations: LagrangianSystem, path: PathLike, format: str | None, *, steps: bool, digits: int
) -> dict[Path, str]:
    """The text of each file that the equations are saved as."""
    format = chosen_format(path, format)
    if format == "matlab":
        files = {Path(path) / name: content for name, content in matlab(equations).items()}
        for target in (file.expanduser() for file in files):
            if target.is_file() and MARK.encode() in read_bytes(target, most=100_000_000):
                raise InputError(
                    f"{target} is from `lagrange codegen`, whose functions have the same names "
                    "but other arguments. It is not overwritten: choose another folder."
                )
        return files
    return {Path(path): render(equations, format, steps=steps, digits=digits)}


def write(files: dict[Path, str]) -> None:
    """Write all of these files, or none."""
    with ExitStack() as stack:
        for target, content in files.items():
            stack.enter_context(replacing(target)).write_text(content, encoding="utf-8")


def _json(equations: LagrangianSystem, *, steps: bool) -> str:
    def code(part: Any) -> Any:
        return list(map(code, part)) if isinstance(part, list) else printed(TextPrinter, part)

    table = symbol_table(equations)
    result: dict[str, Any] = {
        "name": equations.name,
        "joint_names": equations.joint_names,
        "notes": equations.notes,
        "parameters": {str(x[0]): value for x, value, _ in table if value is not None},
        "meanings": {str(x): meaning for x, meaning in equations.meanings.items()},
    }
    for name, part in parts(equations, steps=steps).items():
        result["".join(f"_{c.lower()}" if c.isupper() else c for c in name)] = code(part)
    if steps:
        links = getattr(equations, "jacobians", ())
        result["jacobians"] = dict(zip(links, result["jacobians"], strict=True))
    return json.dumps(result, indent=2) + "\n"

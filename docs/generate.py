"""Writes the manual's three reference pages from the source. `make docs` runs it."""

import dataclasses
import enum
import inspect
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import lagrange_control as lc
from lagrange_control.autotune.procedure import TUNED
from lagrange_control.control.causes import WORDS
from lagrange_control.settings import arm, catalog, control, laws, plant, robot
from lagrange_control.settings.catalog import AllSettings
from lagrange_control.settings.schema import LARGEST, PerJoint, Setting

DOCS = Path(__file__).parent
MARK = "<!-- `make docs` writes the rest of this page from the source. -->\n"

CHOSEN = [
    *("robot", "joints", "gravity", "effort", "velocity", "floor", "boxes"),
    *("profile", "command_interface", "motor_stiffness", "motor_damping"),
    *("tool_link", "payload_mass", "payload_center"),
    *("law", "move_speed", "feedback_limit", "joint_stiffness", "cartesian_stiffness"),
    *("state_topic", "command_topic", "wrench_topic"),
]
MEASURED = ["armature", "damping", "friction", *TUNED]
RARE = {
    "The description": (robot.SourceSettings, robot.RobotSettings),
    "The arm and its driver": (arm.ArmSettings,),
    "Control laws": (laws.LawSettings,),
    "Force control": (control.ForceSettings,),
    "Trajectories": (control.TrajectorySettings,),
    "Safety": (control.SafetySettings,),
    "Nodes": (catalog.NodeSettings,),
}
TOPICS = {  # by the package's folders
    "Robots and dynamics": ("description", "dynamics", "collision", "settings"),
    "Control": ("control", "kernel", "arms"),
    "Motions": ("trajectory", "motion"),
    "Simulation, logs and pictures": ("simulation", "logs", "report"),
    "Tuning and identification": ("autotune", "identification"),
    "Equations": ("symbolic",),
    "Errors": ("errors",),
}


def parameters() -> Iterator[str]:
    left = dict(AllSettings.schema())

    def table(heading: str, names: Iterable[str]) -> Iterator[str]:
        yield f"{heading}\n\n| Name | Type | Default | Range | Unit | Live | Meaning |"
        yield "| --- " * 7 + "|"
        yield from (_setting_row(name, left.pop(name)) for name in names)
        yield ""

    yield from table("## What you choose", CHOSEN)
    yield from table("## What `tune` writes", MEASURED)
    yield from table("## Plant", [*plant.FlawSettings.schema(), *plant.WorldSettings.schema()])
    yield "## Rarely needed\n"
    for title, groups in RARE.items():
        yield from table(f"### {title}", [x for g in groups for x in g.schema() if x in left])
    assert not left, f"No section has {', '.join(left)}."


def _setting_row(name: str, setting: Setting) -> str:
    default = "" if name == "profile" else _shown(setting.default)
    low = f"from {setting.low:g}" if setting.low > -LARGEST else ""
    high = f"to {setting.high:g}" if setting.high < LARGEST else ""
    allowed = _shown(tuple(filter(None, setting.choices))) or f"{low} {high}".strip()
    cells = setting.kind, default, allowed, setting.unit, "yes" * setting.live, setting.meaning
    return f"| `{name}` | {' | '.join(cells)} |"


def _shown(value: Any) -> str:
    if isinstance(value, PerJoint):
        value = value.values
    if isinstance(value, tuple):
        return ", ".join(map(_shown, value))
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return value and f"`{value}`"
    return "" if value is None else f"{value:g}"


def api() -> Iterator[str]:
    left = dict(lc._MODULES)
    for title, folders in TOPICS.items():
        yield f"## {title}\n"
        for name in [x for folder in folders for x in left if left[x].split(".")[0] == folder]:
            yield from _entry(name, getattr(lc, name))
            del left[name]
    assert not left, f"No section has {', '.join(left)}."


def _entry(name: str, thing: Any) -> Iterator[str]:
    if not inspect.isclass(thing):
        yield f"### `{name}`\n\n`{name}{_signature(thing)}`\n\n{_prose(thing)}\n"
    elif issubclass(thing, Exception):
        yield f"`{name}` (a `{thing.__base__.__name__}`): {_prose(thing)}\n"
    else:
        yield f"### `{name}`\n"
        if issubclass(thing, enum.Enum):
            yield f"One of {', '.join(f'`{x.name}`' for x in thing)}.\n"
        elif call := _signature(thing):
            yield f"`{name}{call}`\n"
        yield f"{_prose(thing)}\n"
        yield from _members(thing)


def _members(cls: type) -> Iterator[str]:
    """Its public methods and properties, in the order of the source."""
    ours = [x for x in reversed(cls.__mro__) if x.__module__.startswith(lc.__name__)]
    lines = []
    for name, member in {k: v for base in ours for k, v in vars(base).items()}.items():
        member = getattr(member, "__func__", member)
        if not name.startswith("_") and (
            inspect.isfunction(member) or isinstance(member, property | cached_property)
        ):
            text = _prose(getattr(cls, name)).replace("\n", "\n  ").replace("\n  \n", "\n\n")
            call = _signature(member) if inspect.isfunction(member) else ""
            lines.append(f"- `{name}{call}`: {text}".removesuffix(": "))
    yield from [*lines, ""] if lines else ()


def _signature(function: Any) -> str:
    """Without types and private arguments."""
    shown = [
        x.replace(annotation=x.empty)
        for x in inspect.signature(function).parameters.values()
        if x.name not in ("self", "cls") and not x.name.startswith("_")
    ]
    return re.sub(r"=<[^>]*>", "=…", str(inspect.Signature(shown)))


def _prose(thing: Any) -> str:
    """A docstring as Markdown: outside code, < and * stay as they are."""
    text = inspect.getdoc(thing) or ""
    if dataclasses.is_dataclass(thing) and text.startswith(f"{thing.__name__}("):
        return ""
    parts = re.split(r"(`[^`]*`|^    .*$)", text, flags=re.MULTILINE)
    return "".join(x if i % 2 else re.sub(r"[<*]", r"\\\g<0>", x) for i, x in enumerate(parts))


def causes() -> Iterator[str]:
    yield "| Cause | Message |\n| --- | --- |"
    for cause, words in WORDS.items():
        message = re.sub(r"\{[^}]*\}", "…", words.text)
        yield f"| `{cause.name.lower()}` | {message} |"


def pages() -> dict[Path, str]:
    """Each page: what it says above the mark, and then what the source says."""
    parts = {"parameters.md": parameters(), "api.md": api(), "troubleshooting.md": causes()}
    return {
        DOCS / name: (DOCS / name).read_text(encoding="utf-8").partition(MARK)[0]
        + "\n".join([MARK, *lines]).rstrip()
        + "\n"
        for name, lines in parts.items()
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")

"""The parameter reference, written from the schema. `make docs` puts it in docs/."""

from typing import Any

from lagrange_control.settings.arm import ArmSettings
from lagrange_control.settings.control import ForceSettings, SafetySettings, TrajectorySettings
from lagrange_control.settings.laws import LawSettings
from lagrange_control.settings.nodes import NodeSettings
from lagrange_control.settings.plant import FlawSettings, WorldSettings
from lagrange_control.settings.robot import RobotSettings, SourceSettings
from lagrange_control.settings.schema import LARGEST, Group, PerJoint, Setting

_INTRODUCTION = """\
# Parameters

<!-- Generated from the settings schema by `make docs`. -->

You can give each setting as a ROS parameter, as a key in a [config file](logs.md), or as
`--set NAME=VALUE` on the command line. In Python, it is a keyword argument of `load_robot`,
`Controller` or `Plant`. A driver's [profile](drivers.md) changes some of the defaults.

A *per joint* setting takes one number for all joints, or a list in joint order. To set a single
joint, use `joint.<name>.<setting>`, or in Python a dict by joint name.

You can change a *live* setting while the controller or the watchdog runs. If a value is refused,
nothing changes.
"""
_SECTIONS: dict[str, list[type[Group]]] = {
    "Robot": [SourceSettings, RobotSettings],
    "Arm and driver": [ArmSettings],
    "Control laws": [LawSettings],
    "Force control": [ForceSettings],
    "Trajectories": [TrajectorySettings],
    "Safety": [SafetySettings],
    "Nodes": [NodeSettings],
    "Plant": [FlawSettings, WorldSettings],
}


def reference() -> str:
    """The page, as Markdown."""
    lines = [_INTRODUCTION]
    for title, groups in _SECTIONS.items():
        lines += [f"## {title}\n", "| Name | Type | Default | Range | Unit | Live | Meaning |"]
        lines += ["| --- " * 7 + "|"]
        lines += [_row(*item) for group in groups for item in group.schema().items()]
        lines += [""]
    return "\n".join(lines)


def _row(name: str, setting: Setting) -> str:
    default = "" if name == "profile" else _shown(setting.default)
    live = "yes" if setting.live else ""
    cells = f"`{name}`", setting.kind, default, _range(setting), setting.unit, live, setting.meaning
    return f"| {' | '.join(cells)} |"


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


def _range(setting: Setting) -> str:
    if setting.choices:
        return _shown(setting.choices)
    low = f"from {setting.low:g}" if setting.low > -LARGEST else ""
    high = f"to {setting.high:g}" if setting.high < LARGEST else ""
    return f"{low} {high}".strip()


if __name__ == "__main__":
    print(reference(), end="")

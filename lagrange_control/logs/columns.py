"""The names of a log's columns: `time`, then `<joint>/<channel>`."""

import re
from collections.abc import Iterable, Sequence, Sized
from dataclasses import dataclass
from difflib import get_close_matches

from lagrange_control.errors import LogError, unknown

CHANNELS = ("position", "velocity", "acceleration", "effort", "command", "reference_position")
WRENCH = "external_wrench"
MARGIN = "margin"
WRENCH_PARTS = ("force_x", "force_y", "force_z", "torque_x", "torque_y", "torque_z")

# A spreadsheet runs a cell that starts with one of the first four. An apostrophe keeps it text.
_ESCAPED_STARTS = ("=", "+", "-", "@", "'", " ")
_OTHER_WORDS = {
    "pos": "position",
    "angle": "position",
    "vel": "velocity",
    "speed": "velocity",
    "acc": "acceleration",
    "accel": "acceleration",
    "eff": "effort",
    "torque": "effort",
    "tau": "effort",
}
_POSITION_UNITS = ("rad", "radians", "m")
_TORQUE_UNITS = ("nm", "n")
_UNITS = {
    "time": ("s", "sec", "seconds"),
    "position": _POSITION_UNITS,
    "velocity": ("rad/s", "m/s"),
    "acceleration": ("rad/s2", "m/s2"),
    "effort": _TORQUE_UNITS,
    "command": _TORQUE_UNITS,
    "reference_position": _POSITION_UNITS,
    WRENCH: _TORQUE_UNITS,
    MARGIN: (),
    **{part: ("n",) if part.startswith("force") else ("nm",) for part in WRENCH_PARTS},
}


@dataclass(frozen=True)
class Columns:
    """What a header row says. `used` starts with the time's column, and `places` follows it."""

    names: tuple[str, ...]
    joint_names: tuple[str, ...]
    used: tuple[int, ...]
    places: tuple[tuple[str, int], ...]  # a channel, and an index into its row
    monitors: tuple[str, ...] = ()


def as_text_cell(text: str) -> str:
    """`text`, such that a spreadsheet does not run it as a formula."""
    return f"'{text}" if text.startswith(_ESCAPED_STARTS) else text


def header_line(
    joint_names: Sequence[str], channels: Sequence[str], wrench: bool, monitors: Iterable[str]
) -> str:
    """The first line of a log, safe to open in a spreadsheet."""
    names = ["time", *(f"{joint}/{channel}" for channel in channels for joint in joint_names)]
    names += [f"{WRENCH}/{part}" for part in WRENCH_PARTS if wrench]
    names += [f"{monitor}/{MARGIN}" for monitor in monitors]
    cells = (
        '"' + cell.replace('"', '""') + '"' if any(mark in cell for mark in ',;"') else cell
        for cell in map(as_text_cell, names)
    )
    return ",".join(cells) + "\n"


def is_time(cell: str) -> bool:
    """Whether a cell names the time column, perhaps with a unit or behind NumPy's `# `."""
    return _without_unit(cell.strip().lstrip("# "))[0].lower() == "time"


def read_header(cells: Sequence[str]) -> Columns:
    """Find the time and the channels. Other columns are passed over, unless they seem misspelt."""
    names = tuple(cell.strip() for cell in cells)
    found: dict[tuple[str, str], int] = {}
    others, margins = [], {}
    for index, name in enumerate(names):
        bare, unit = _without_unit(name)
        joint, _, channel = bare.removeprefix("'").rpartition("/")
        channel = channel.strip().lower().replace(" ", "_")
        if is_time(name):
            joint, channel = "", "time"
        elif joint.lower() == WRENCH and channel in WRENCH_PARTS:
            joint = WRENCH
        elif joint and channel == MARGIN and not unit:
            margins[joint] = index
            continue
        elif not joint or channel not in CHANNELS:
            others.append((name, joint, channel))
            continue
        if "\ufffd" in joint:
            raise LogError(f"the column {name!r} is not UTF-8. Save the file as CSV UTF-8.")
        check_unit(name, channel, unit)
        if (joint, channel) in found:
            first = found[joint, channel] + 1
            raise LogError(f"{name!r} is repeated, in columns {first} and {index + 1}.")
        found[joint, channel] = index
    for other in others:
        _refuse_misspelling(*other, found)

    time = found.pop(("", "time"))
    parts = {i: found.pop((WRENCH, x)) for i, x in enumerate(WRENCH_PARTS) if (WRENCH, x) in found}
    if not found:
        raise LogError("no column is named <joint>/<channel>, such as elbow/position.")
    joints = {joint: index for index, joint in enumerate(dict.fromkeys(j for j, _ in found))}
    places = tuple((channel, joints[joint]) for joint, channel in found)
    places += tuple((WRENCH, part) for part in parts)
    margins = {name: index for name, index in margins.items() if name not in joints}
    places += tuple((MARGIN, index) for index in range(len(margins)))
    used = (time, *found.values(), *parts.values(), *margins.values())
    return Columns(names, tuple(joints), used, places, tuple(margins))


def check_unit(name: str, channel: str, unit: str) -> None:
    """Refuse a column that says it is in other units, rather than read degrees as radians."""
    plain = re.sub(r"[-\s^*·.()\[\]]", "", unit.lower().replace("²", "2"))
    if plain and plain not in _UNITS[channel]:
        raise LogError(f"the column {name!r} is in {unit!r}. Convert it to SI units and radians.")


def _without_unit(name: str) -> tuple[str, str]:
    match = re.search(r"[(\[]([^()\[\]]*)[)\]]$", name)
    return (name[: match.start()].rstrip(), match[1]) if match else (name, "")


def _refuse_misspelling(
    name: str, joint: str, word: str, found: dict[tuple[str, str], int]
) -> None:
    if not joint:  # elbow_velocity, or elbow.velocity
        parts = re.fullmatch(r"(.+)[_. :\\](\w+)", _without_unit(name)[0][:200])
        if not parts or not any((parts[1], channel) in found for channel in CHANNELS):
            return
        joint, word = parts[1], parts[2].lower()
    close = get_close_matches(word[:40], CHANNELS, n=1, cutoff=0.8)
    # reference_velocity and position_error are quantities of their own, not slips.
    meant = close[0] if close and abs(len(close[0]) - len(word)) < 3 else _OTHER_WORDS.get(word)
    if meant and (joint, meant) not in found:
        raise LogError(f"unknown column {name!r}. Did you mean '{joint}/{meant}'?")


def check_names(joint_names: Sequence[str], channels: Sequence[str] = ()) -> tuple[str, ...]:
    """`joint_names` as a tuple, once they and the channels are fit to name columns."""
    if isinstance(joint_names, str) or not isinstance(joint_names, Sized) or not len(joint_names):
        raise LogError(f"A log needs a list of joint names, not {joint_names!r}.")
    seen = set()
    for name in joint_names:
        if not isinstance(name, str) or not name or not name.isprintable():
            raise LogError(f"A joint's name must be printable text, not {name!r}.")
        if name in seen:
            raise LogError(f"The joint {name!r} is named twice.")
        seen.add(name)
    for channel in channels:
        if channel not in CHANNELS:
            raise LogError(unknown("channel", channel, CHANNELS))
    return tuple(map(str, joint_names))

"""A flaw in a robot description, with its location and a suggested fix (`cure`)."""

import json
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from lagrange_control.errors import RobotError

Severity = Literal["error", "warning", "note"]
_MOST_LISTED = 10


@dataclass(frozen=True)
class Finding:
    """An error stops the robot from loading or moving, a warning may make its torques wrong."""

    severity: Severity
    code: str  # the kind of flaw, for scripts
    place: str
    problem: str
    cure: str

    def __str__(self) -> str:
        return f"{self.place}: {self.problem} {self.cure}"


class FlawError(RobotError):
    """An error that carries its findings, for `lagrange check`."""

    findings: tuple[Finding, ...] = ()


def flaw_error(findings: Iterable[Finding]) -> FlawError:
    """One error for all these findings, a line each."""
    found = tuple(findings)
    lines = [str(finding) for finding in found[:_MOST_LISTED]]
    if len(found) > _MOST_LISTED:
        lines.append(f"There are {len(found) - _MOST_LISTED} more.")
    error = FlawError("\n".join(lines))
    error.findings = found
    return error


def flaw(code: str, place: str, problem: str, cure: str) -> FlawError:
    """The error for one flaw that stops a robot from loading."""
    return flaw_error([Finding("error", code, place, problem, cure)])


def several(what: str, names: Sequence[str], most: int | None = None) -> str:
    """The place of a finding that concerns one or more links or joints."""
    listed = ", ".join(map(repr, names[:most]))
    rest = f" and {len(names) - most} more" if most and len(names) > most else ""
    return f"{what}{'s' if len(names) > 1 else ''} {listed}{rest}"


def joints_option(names: Iterable[str]) -> str:
    """`--joints …`, ready to paste into a shell."""
    return f"`{shlex.join(['--joints', *names])}`"


def set_option(joints: Iterable[str], values: Mapping[str, object]) -> str:
    """`--set joint.<name>.<setting>=<value> …`, ready to paste into a shell."""
    words = [f"joint.{joint}.{key}={value}" for joint in joints for key, value in values.items()]
    return f"`{shlex.join(['--set', *words])}`"


def passive_option(joints: Iterable[str]) -> str:
    """`--set passive_joints=[…]`, ready to paste into a shell."""
    value = json.dumps(list(joints), ensure_ascii=False)
    return f"`{shlex.join(['--set', f'passive_joints={value}'])}`"


def quoted(text: str) -> str:
    """A user's text for a message, cut if it is long."""
    return repr(text if len(text) <= 80 else text[:77] + "...")

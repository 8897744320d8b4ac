"""Which of the manager's controllers can take the arm from us. This needs no rclpy."""

import difflib
from collections.abc import Sequence
from typing import NamedTuple

from lagrange_control.settings.nodes import NOBODY
from lagrange_control.settings.profiles import NO_HANDBACK


class Listed(NamedTuple):
    """A controller as its manager lists it."""

    name: str
    type: str
    state: str
    interfaces: tuple[str, ...]  # that it commands, each as joint/kind


class HandbackChoice(NamedTuple):
    """The controllers to try, best first, and what is wrong with the choice."""

    names: tuple[str, ...] = ()
    error: str | None = None  # a setting that must be mended before engaging
    warning: str | None = None


class HandbackCandidates:
    """Remembers who has had the arm, since that controller is known to work."""

    def __init__(self, profile: str, forward: str, joints: Sequence[str]) -> None:
        self._why_impossible, self._forward, self._joints = (
            NO_HANDBACK.get(profile),
            forward,
            set(joints),
        )
        self._listed: Sequence[Listed] | None = None
        self._last_active = ""

    def note(self, listed: Sequence[Listed]) -> None:
        """Take in the manager's list."""
        for item in listed:
            if item.state == "active" and self._holds(item):
                self._last_active = item.name
        self._listed = listed

    def choose(self, wanted: str) -> HandbackChoice:
        """The choice for this value of `handback_controller`."""
        if wanted == NOBODY:
            return HandbackChoice()
        why_impossible = (
            self._why_impossible
            and f"No other controller can hold this arm. {self._why_impossible}"
        )
        if self._listed is None:
            unknown = f"No controller manager has answered, so {wanted} is unchecked."
            return (
                HandbackChoice((wanted,), warning=why_impossible or unknown)
                if wanted
                else HandbackChoice()
            )
        found = () if why_impossible else self._defaults(self._listed)
        if not wanted:
            nobody = (
                "Nothing will hold the arm when this node ends. Load a trajectory controller for "
                "its joints, or set handback_controller."
            )
            return HandbackChoice(found, warning=None if found else why_impossible or nobody)
        if problem := self._problem(wanted, self._listed):
            return HandbackChoice(found, error=f"handback_controller is {wanted}, {problem}")
        return HandbackChoice(tuple(dict.fromkeys((wanted, *found))), warning=why_impossible)

    def _problem(self, wanted: str, listed: Sequence[Listed]) -> str | None:
        others = {item.name: item for item in listed if item.name != self._forward}
        if wanted == self._forward:
            return "which is the controller that takes our commands."
        if wanted not in others:
            close = difflib.get_close_matches(wanted, others, 1) or self._defaults(listed)
            return "which is not loaded." + (f" Did you mean '{close[0]}'?" if close else "")
        item = others[wanted]
        if item.state not in ("active", "inactive"):
            return f"which is {item.state}."
        if not any(f"/{joint}/" in f"/{x}" for joint in self._joints for x in item.interfaces):
            return "which commands none of the arm's joints."
        return None

    def _defaults(self, listed: Sequence[Listed]) -> tuple[str, ...]:
        def rank(item: Listed) -> tuple[bool, bool, str]:
            is_position = any(name.endswith("/position") for name in item.interfaces)
            return item.name != self._last_active, not is_position, item.name

        return tuple(item.name for item in sorted(filter(self._holds, listed), key=rank))

    def _holds(self, item: Listed) -> bool:
        """A trajectory controller holds the arm once activated. A forward one writes nothing."""
        commanded = {name.rpartition("/")[0] for name in item.interfaces}
        is_ready = item.state in ("active", "inactive")
        return is_ready and "TrajectoryController" in item.type and self._joints <= commanded

"""The thresholds and the table of modes, read from the Python controller's own modules."""

import re

from lagrange_control.control import (
    backwards,
    barrier,
    brake,
    estimator,
    guards,
    noise,
    oscillation,
    output,
    pace,
    position_check,
    supervisor,
    tuning,
    velocity_check,
)
from lagrange_control.kernel.laws import integral
from lagrange_control.kernel.modes import TRANSITIONS, Event, State
from lagrange_control.plugin.cpp_text import definitions, header, literal

_MIRRORED = (
    *(backwards, barrier, brake, estimator, guards, integral, noise, oscillation, output),
    *(pace, position_check, supervisor, tuning, velocity_check),
)


def constants_header(package: str) -> list[str]:
    """Each mirrored module's constants, in a namespace of its name."""
    lines = []
    for module in _MIRRORED:
        name, found = module.__name__.rpartition(".")[2], dict(vars(module))
        if module is noise:
            found["SILENT_SAMPLES"] = noise.Noise.SILENT_SAMPLES
        numbers = {
            key.lstrip("_"): value
            for key, value in found.items()
            if re.fullmatch("[A-Z_]+", key) and isinstance(value, int | float | tuple)
        }
        lines += [f"namespace {name} {{", *definitions(numbers), f"}}  // namespace {name}", ""]
    summary = "The constants of lagrange_control's control/, whose files give the reason for each."
    return header(summary, package, lines[:-1])


def modes_header(package: str) -> list[str]:
    """The state machine's table."""
    lines = [
        "/// A halted arm is braked like a stopped one, but goes on by itself when commands come.",
        f"enum class State {{ {', '.join(x.name for x in State)} }};",
        *definitions({"STATE_NAMES": [x.name.lower() for x in State]}),
        "",
        f"enum class Event {{ {', '.join(x.name for x in Event)} }};",
        "",
        "struct Transition {",
        f"  State after[{len(State)}];  // for each present state",
        "  bool fades;      // a torque that may be part of the trouble is dropped at once",
        "};",
        "",
        "inline constexpr Transition TRANSITIONS[] = {",
    ]
    for event in Event:
        after, _, fades = TRANSITIONS[event]
        states = ", ".join(f"State::{state.name}" for state in after)
        lines.append(f"    {{{{{states}}}, {literal(fades)}}},  // {event.name}")
    return header("What each request and each guard does in each state.", package, [*lines, "};"])

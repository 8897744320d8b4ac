"""A sizing as a table, and as each joint's torque against its speed."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from lagrange_control.motion.size import Sizing
from lagrange_control.report.style import plain_text
from lagrange_control.report.units import Units

_MOST_DOTS = 5000


def sizing_text(sizing: Sizing) -> str:
    """A row for each joint, and the payloads."""
    rows = [["Joint", "Holding", "Peak torque", "RMS", "Limit", "Peak speed", "RMS", "Limit"]]
    rows[0] += ["Peak power", "RMS"]
    for i, name in enumerate(sizing.joint_names):
        effort, velocity = sizing.effort_limit[i], sizing.velocity_limit[i]
        torque = [_number(sizing.holding_torque[i]), _with_share(sizing.peak_torque[i], effort)]
        torque += [_number(sizing.rms_torque[i]), _number(effort)]
        speed = [_with_share(sizing.peak_speed[i], velocity), _number(sizing.rms_speed[i])]
        power = [_number(sizing.peak_power[i]), _number(sizing.rms_power[i])]
        rows.append([name, *torque, *speed, _number(velocity), *power])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows
    ]
    lines += ["Torques are in N·m or N, speeds in rad/s or m/s, and powers in W.", ""]
    limit = f", limited by {sizing.limiting_joint}" if sizing.limiting_joint else ""
    lines.append(f"Largest payload in motion: {_mass(sizing.max_payload)}{limit}")
    lines.append(f"Largest payload at rest:   {_mass(sizing.max_static_payload)}")
    return "\n".join(lines)


def draw_sizing(figure: Figure, sizing: Sizing, units: Sequence[Units]) -> Figure:
    """A panel for each joint, with its limits as a dashed box."""
    count = len(sizing.joint_names)
    columns = count if count <= 3 else min(4, math.ceil(count / 2))
    rows = math.ceil(count / columns)
    figure.set_size_inches(max(3.3 * columns, 6), 2.8 * rows + 0.5)
    step = max(1, len(sizing.speeds) // _MOST_DOTS)
    for joint, name in enumerate(sizing.joint_names):
        axes = figure.add_subplot(rows, columns, joint + 1)
        v, tau = sizing.speeds[:, joint], sizing.torques[:, joint]
        shown = np.r_[: len(v) : step, tau.argmin(), tau.argmax(), v.argmin(), v.argmax()]
        axes.plot(v[shown], tau[shown], ".", markersize=2)
        rms = sizing.rms_speed[joint], sizing.rms_torque[joint]
        axes.plot(*rms, "D", color="C1", markersize=5)
        limits = sizing.velocity_limit[joint], sizing.effort_limit[joint]
        for limit, line in zip(limits, (axes.axvline, axes.axhline), strict=True):
            for side in (-1, 1) if math.isfinite(limit) else ():
                line(side * limit, color="C3", linestyle="--", linewidth=0.9)
        axes.set_title(plain_text(name, 32), fontsize=10)
        axes.set_xlabel(f"speed, {units[joint].velocity}")
        axes.set_ylabel(f"effort, {units[joint].effort}")
        axes.grid(alpha=0.3)
    figure.suptitle("Torque against speed. The limits are dashed, and ◆ is the RMS.", fontsize=11)
    figure.tight_layout()
    return figure


def _number(value: float) -> str:
    return f"{round(value, 6):.4g}" if math.isfinite(value) else "none"


def _with_share(value: float, limit: float) -> str:
    return f"{_number(value)} ({value / limit:.0%})" if math.isfinite(limit) else _number(value)


def _mass(mass: float) -> str:
    if math.isnan(mass):
        return "none, since the bare arm passes a limit"
    return f"{mass:.4g} kg" if math.isfinite(mass) else "no limit bounds it"

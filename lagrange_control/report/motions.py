"""Planned motions against their limits: a sizing, a retimed path and an excitation."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from lagrange_control.arrays import Array
from lagrange_control.dynamics.model import Model
from lagrange_control.files import PathLike
from lagrange_control.identification.excite import Excitation
from lagrange_control.identification.motion_limits import heights
from lagrange_control.motion.retime import RetimedTrajectory
from lagrange_control.motion.size import Sizing
from lagrange_control.report.figures import colours, joint_legend, plain_text, save_figure
from lagrange_control.report.text import Units, common_units, number, padded

_MOST_DOTS = 5000
BINDING = 0.8  # of a limit. It is below 1, since jerk and torque rate ripple while they bind.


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
    lines = ["  ".join(row).rstrip() for row in padded(rows)]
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
    return number(round(value, 6)) if math.isfinite(value) else "none"


def _with_share(value: float, limit: float) -> str:
    return f"{_number(value)} ({value / limit:.0%})" if math.isfinite(limit) else _number(value)


def _mass(mass: float) -> str:
    if math.isnan(mass):
        return "none, since the bare arm passes a limit"
    return f"{mass:.4g} kg" if math.isfinite(mass) else "no limit bounds it"


def binding_limits(motion: RetimedTrajectory) -> tuple[Array, dict[str, Array], dict[str, Array]]:
    """Times, each kind's usage at them, and the joint whose limit of that kind binds, or −1."""
    times = np.linspace(0, motion.duration, 2000) if motion.duration else np.zeros(1)
    usage = motion.usage(times)
    peaks = np.array([shares.max(axis=1) for shares in usage.values()])
    joints = {
        kind: np.where(
            (peaks.argmax(axis=0) == row) & (peaks[row] >= BINDING), x.argmax(axis=1), -1
        )
        for row, (kind, x) in enumerate(usage.items())
    }
    return times, usage, joints


def draw_timing(figure: Figure, motion: RetimedTrajectory) -> Figure:
    """The binding limit in its joint's colour, the positions, and a panel for each limit."""
    times, usage, joints = binding_limits(motion)
    names = [plain_text(name) for name in motion.joint_names or ()]
    palette = colours(len(names))
    figure.set_size_inches(10, 1.5 * len(usage) + 3.4)
    bands, *panels = figure.subplots(len(usage) + 2, sharex=True)
    for row, binding in enumerate(joints.values()):
        for joint in np.unique(binding[binding >= 0]):
            where = np.convolve(binding == joint, [1, 1])[:-1] > 0  # one sample has a width too
            bands.fill_between(times, row - 0.4, row + 0.4, where, color=palette[joint], lw=0)
    bands.set_yticks(range(len(usage)), list(usage))
    bands.set_ylim(len(usage) - 0.5, -0.5)
    bands.set_title(f"The limit that binds, over {motion.duration:.3f} s", loc="left", fontsize=10)
    unit = common_units(motion._limits.model.robot.coordinates).position
    curves = {f"Position, {unit}": motion.sample(times)[0]}
    curves |= {f"{kind.capitalize()}, % of what is allowed": 100 * x for kind, x in usage.items()}
    for axes, (title, values) in zip(panels, curves.items(), strict=True):
        for column, colour in zip(values.T, palette, strict=True):
            axes.plot(times, column, color=colour, linewidth=1.1)
        if axes is not panels[0]:
            axes.axhline(100, color="0.3", linestyle="--", linewidth=0.8)
        axes.set_title(title, loc="left", fontsize=10)
        axes.grid(alpha=0.3)
        axes.margins(x=0)
    panels[-1].set_xlabel("time in s")
    legend = joint_legend(bands, names, loc="upper left", bbox_to_anchor=(1, 1), fontsize=8)
    legend.set_in_layout(False)
    figure.tight_layout(rect=(0, 0, 0.82, 1))
    return figure


def draw_excitation(excitation: Excitation, path: PathLike) -> None:
    """One cycle: each joint's position, velocity and effort, and the arm's lowest point."""
    motion, limits, model = excitation.trajectory, excitation._limits, Model(excitation.robot)
    assert motion.velocities is not None and motion.accelerations is not None
    count = int(np.searchsorted(motion.times, excitation.period)) + 1
    rows = slice(0, count, max(1, count // 1000))
    time, q = motion.times[rows], motion.positions[rows]
    v, a = motion.velocities[rows], motion.accelerations[rows]
    load = model.inverse_dynamics(q, v, a)
    effort = load + model.friction(v, load=load)
    units = common_units(model.robot.coordinates)
    columns = (
        (f"Position, {units.position}", q, limits.lower, limits.upper),
        (f"Velocity, {units.velocity}", v, -limits.speed, limits.speed),
        (f"Effort by the URDF, {units.effort}", effort, -limits.effort, limits.effort),
    )
    size = len(model.joint_names)
    figure = Figure(figsize=(10, 1.1 * size + 2.2), constrained_layout=True)
    figure.suptitle(
        "One cycle, with its limits dashed. Cables and unlisted obstacles are not checked."
    )
    grid = figure.add_gridspec(size + 1, 3)
    for joint, column in np.ndindex(size, 3):
        title, values, lower, upper = columns[column]
        axes = figure.add_subplot(grid[joint, column])
        axes.plot(time, values[:, joint], linewidth=1.1)
        for limit in filter(np.isfinite, (lower[joint], upper[joint])):
            axes.axhline(float(limit), color="C3", linestyle="--", linewidth=0.8)
        axes.set_title(title if joint == 0 else "", fontsize=10)
        axes.set_ylabel(plain_text(model.joint_names[joint], 18) if column == 0 else "", fontsize=8)
        axes.margins(x=0)
    axes = figure.add_subplot(grid[size, :])
    axes.plot(time, lowest_height(model, q), linewidth=1.1)
    if limits.floor is not None:
        axes.axhline(limits.floor, color="C3", linestyle="--", linewidth=0.8)
    axes.set_title("Lowest link origin or centre of mass that rises and falls, m", fontsize=10)
    axes.set_xlabel("time in s")
    axes.margins(x=0)
    save_figure(figure, path, dpi=90)


def lowest_height(model: Model, q: Array) -> Array:
    """The height of the lowest point that rises and falls. A fixed one would give a flat line."""
    points = heights(model, q)
    moving = np.ptp(points, axis=0) > 1e-4
    lowest: Array = (points[:, moving] if moving.any() else points).min(axis=1)
    return lowest

"""A picture of a retimed motion: how much of each limit it uses, and which one binds where."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from lagrange_control.arrays import Array
from lagrange_control.motion.retime import RetimedTrajectory
from lagrange_control.report.style import colours, plain_text
from lagrange_control.report.units import common_units

BINDING = 0.8  # of a limit. It is below 1, since jerk and torque rate ripple while they bind.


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
    keys = [Line2D([], [], color=colour, linewidth=3) for colour in palette]
    legend = bands.legend(keys, ["joint"] * len(names), loc="upper left", bbox_to_anchor=(1, 1))
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name)  # as a label, a name that starts with _ would be left out
        text.set_fontsize(8)
    legend.set_in_layout(False)
    figure.tight_layout(rect=(0, 0, 0.82, 1))
    return figure

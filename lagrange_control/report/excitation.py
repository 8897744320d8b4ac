"""A picture of an excitation trajectory against its limits."""

import numpy as np
from matplotlib.figure import Figure

from lagrange_control.arrays import Array
from lagrange_control.dynamics.model import Model
from lagrange_control.files import PathLike, replacing
from lagrange_control.identification.excite import Excitation
from lagrange_control.identification.motion_limits import heights
from lagrange_control.report.style import plain_text
from lagrange_control.report.units import common_units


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
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=90)


def lowest_height(model: Model, q: Array) -> Array:
    """The height of the lowest point that rises and falls. A fixed one would give a flat line."""
    points = heights(model, q)
    moving = np.ptp(points, axis=0) > 1e-4
    lowest: Array = (points[:, moving] if moving.any() else points).min(axis=1)
    return lowest

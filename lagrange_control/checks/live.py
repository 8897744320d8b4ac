"""What a few seconds of a driver's states say about the model and the settings."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from lagrange_control.arrays import Array
from lagrange_control.description.finding import Finding
from lagrange_control.dynamics.model import Model
from lagrange_control.dynamics.sampling import sample_positions
from lagrange_control.logs.log import Log

SLOWEST_RATE = 90.0  # Hz: the default gains are tested from 100
_SMOOTHING = 0.05  # s
_LOADED = 0.1  # of the joint's worst gravity torque: below that, stiction hides the sign
_STICTION = 0.04  # of the effort limit: so much of a load may rest on the gears' friction
_PLAUSIBLE = (0.67, 1.5)  # measured over predicted: stiction and a poor URDF explain this much


def compare_with_states(model: Model, log: Log) -> tuple[dict[str, object], list[Finding]]:
    """Figures and findings from states of an arm under position control, moving or not."""
    q, effort = log.require("position")[0], log.effort
    rate = (len(log.time) - 1) / log.duration
    findings = []
    if rate < SLOWEST_RATE:
        cure = "Use the driver's own topic as state_topic, not a throttled copy, or raise its rate."
        findings.append(
            Finding("error", "live-rate", "states", f"They come at {rate:.0f} Hz.", cure)
        )
    for joint, low, high in zip(model.robot.coordinates, q.min(axis=0), q.max(axis=0), strict=True):
        if low < joint.lower - 0.05 or high > joint.upper + 0.05:
            problem = f"It is at {low:.3g} to {high:.3g}, outside its limits."
            cure = "Check the joint's zero, direction and unit against the description."
            findings.append(Finding("warning", "live-position", joint.name, problem, cure))

    ratios = np.full(len(log.joint_names), np.nan)
    if effort is None or not np.nan_to_num(effort).any():
        problem = "They carry no effort, so signs and scales were not checked."
        cure = "Have the driver publish the effort state interface."
        findings.append(Finding("warning", "live-effort", "states", problem, cure))
    else:
        ratios = _measured_over_predicted(model, log.time, q, effort)
        findings += [
            f for pair in zip(log.joint_names, ratios, strict=True) if (f := _ratio_finding(*pair))
        ]
    figures = {"rate": rate, "effort_ratio": dict(zip(log.joint_names, ratios, strict=True))}
    return figures, findings


def _measured_over_predicted(model: Model, time: Array, q: Array, effort: Array) -> Array:
    """The least-squares slope for each joint, or NaN where the model predicts too little."""
    step = _SMOOTHING / 5
    grid = np.arange(time[0], time[-1], step)

    def smooth(table: Array) -> Array:
        even = np.column_stack([np.interp(grid, time, column) for column in table.T])
        smoothed: Array = gaussian_filter1d(even, _SMOOTHING / step, axis=0, mode="nearest")
        return smoothed

    turning = [joint.kind != "prismatic" for joint in model.robot.coordinates]
    position, measured = smooth(np.where(turning, np.unwrap(q, axis=0), q)), smooth(effort)
    v = np.gradient(position, step, axis=0)
    a = np.gradient(v, step, axis=0)
    inner = slice(20, -20) if len(grid) > 80 else slice(None)  # smoothing bends the ends
    load = model.inverse_dynamics(position, v, a)
    predicted = (load + model.friction(v.round(2), load=load))[inner]
    power = np.mean(predicted**2, axis=0)
    worst = abs(model.gravity(sample_positions(model.robot, 200))).max(axis=0)
    limit = model.robot.values("effort")
    needed = np.maximum(_LOADED * worst, 0.02 * np.where(np.isfinite(limit), limit, worst.max()))
    loaded = np.sqrt(power) > np.maximum(needed, 1e-6)
    slope = np.mean(measured[inner] * predicted, axis=0) / np.where(loaded, power, np.nan)
    is_odd = (slope < _PLAUSIBLE[0]) | (slope > _PLAUSIBLE[1])
    may_be_friction = abs(slope - 1) * np.sqrt(power) < _STICTION * np.nan_to_num(limit, posinf=0)
    return np.where(is_odd & may_be_friction, np.nan, slope)


def _ratio_finding(name: str, ratio: float) -> Finding | None:
    if np.isnan(ratio):
        problem = "The model predicts too little torque here to check its sign and scale."
        return Finding("note", "live-unloaded", name, problem, "Repeat in a pose that loads it.")
    if _PLAUSIBLE[0] <= ratio <= _PLAUSIBLE[1]:
        return None
    problem = f"Its measured effort is {ratio:.3g} times the model's"
    if abs(ratio) < 0.02:
        cure = "Check that the brakes are off, and that the effort includes gravity."
        return Finding("error", "live-scale", name, f"{problem}.", cure)
    scale = f"multiply joint.{name}.effort_scale by {1 / ratio:.3g}"
    if ratio < 0:
        cure = f"Check its axis, and gravity. If only the driver's sign is off, {scale}."
        return Finding("error", "live-sign", name, f"{problem}: the sign is flipped.", cure)
    cure = f"Check the masses and the payload. If the driver reports current, {scale}."
    return Finding("error", "live-scale", name, f"{problem}: the scale is wrong.", cure)

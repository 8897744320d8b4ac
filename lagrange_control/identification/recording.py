"""A log made ready for fitting, or a message that says what is wrong with it."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d, median_filter, minimum_filter1d

from lagrange_control.arrays import Array
from lagrange_control.description.mechanism import dependence
from lagrange_control.description.parts import Joint
from lagrange_control.description.robot import Robot
from lagrange_control.errors import LogError, warn
from lagrange_control.files import PathLike
from lagrange_control.logs.load import load_log
from lagrange_control.logs.log import Log
from lagrange_control.settings.schema import LARGEST

_GAP = 0.05  # s. Over a longer silence the motion is unknown, and is not interpolated.
_JUMP = 0.05  # rad or m in one sample, beyond what the arm does elsewhere in the log
_FROZEN = 0.15  # s for which no effort changes, while the arm moves
_FEWEST_ROWS = 30
_LOWEST_RATE = 9.0  # Hz
Logs = Log | PathLike | Sequence[Log | PathLike]
_FEWEST = 20  # fewer stray rows are glitches, at which the log is cut
_NEIGHBOURS = 9
_MOST_SHARE = 0.2  # of the rows: with more, the neighbours no longer tell which is the arm
_DROPOUT = 0.05  # s. An effort that is off for longer may really be.
_OLDEST_RELAYED = 0.5  # s: the oldest state that a relay may send


@dataclass(frozen=True, eq=False)
class Recording:
    """A log's complete rows, in the robot's joint order, with effort in N·m or N."""

    name: str
    time: Array
    position: Array
    effort: Array

    @cached_property
    def step(self) -> float:
        """The mean sampling interval outside gaps. Messages in bursts would mislead a median."""
        steps = np.diff(self.time)
        return float(steps[steps <= _longest_step(steps)].mean())

    def stretches(self) -> Iterator[tuple[Array, Array, Array]]:
        """Time, position and effort of each stretch between gaps and jumps, on an even grid."""
        steps, moves = np.diff(self.time), np.abs(np.diff(self.position, axis=0))
        moves *= np.minimum(1, self.step / steps)[:, None]
        jumps = (moves > _JUMP + 5 * np.percentile(moves, 98, axis=0)).any(axis=1)
        cuts = np.flatnonzero(jumps | (steps > _longest_step(steps))) + 1
        for start, stop in zip([0, *cuts], [*cuts, len(self.time)], strict=True):
            time = self.time[start:stop]
            count = int((time[-1] - time[0]) / self.step + 1e-6) + 1
            if count >= _FEWEST_ROWS:
                grid = time[0] + self.step * np.arange(count)
                position, effort = (
                    np.column_stack([np.interp(grid, time, column) for column in x[start:stop].T])
                    for x in (self.position, self.effort)
                )
                yield grid, position, effort


def recording_of(log: Log, robot: Robot, effort_scale: Array, name: str) -> Recording:
    """Check `log` against `robot`, and keep the rows that can be used."""
    try:
        recording = _complete_rows(log, robot, effort_scale, name)
        for index, joint in enumerate(robot.coordinates):
            position = recording.position[:, index]
            _check_units(joint, position, recording.step, name)
            if joint.kind != "prismatic":  # drivers wrap a joint that turns without end
                position[:] = np.unwrap(position)
        _check_effort(recording, robot)
    except LogError as error:
        raise LogError(f"{name}: {error}") from None
    _check_locked_joints(log, robot, name)
    return _without_frozen_rows(recording)


def _longest_step(steps: Array) -> float:
    return max(_GAP, 4.5 * float(np.median(steps)))


def _complete_rows(log: Log, robot: Robot, effort_scale: Array, name: str) -> Recording:
    try:
        position, effort = log.select(robot.joint_names).require("position", "effort")
    except LogError as error:
        raise LogError(
            f"{error} A fit needs the position and the measured effort of each joint. "
            "To leave a joint out, such as a gripper's, list the others in `joints`."
        ) from None
    time, table = log.time - log.time[0], np.hstack([position, effort * effort_scale])
    table[~(np.abs(table) < LARGEST)] = np.nan
    size = position.shape[1]
    if (jumps := jumping_rows(table[:, :size], name)).any():
        time, table = time[~jumps], table[~jumps]
    if (relayed := relayed_rows(time, table[:, :size], table[:, size:], name)).any():
        time, table = time[~relayed], table[~relayed]
    for column in table.T:
        _interpolate_short_gaps(time, column)
    rows = np.flatnonzero(~np.isnan(table).any(axis=1))
    rows = rows[np.diff(time[rows], append=np.inf) > 0]
    if len(rows) < _FEWEST_ROWS:
        raise LogError(f"Only {len(rows)} rows have a time of their own and every value.")
    recording = Recording(name, time[rows], table[rows, :size], table[rows, size:])
    if recording.step > 1 / _LOWEST_RATE:
        raise LogError(
            f"Its rows are {recording.step:.3g} s apart, and a fit needs 10 a second or more. "
            "Is its time in seconds?"
        )
    return recording


def _interpolate_short_gaps(time: Array, column: Array) -> None:
    """Fill short runs of unknown values, as where two drivers take turns on one topic."""
    missing = np.isnan(column)
    known = time[~missing]
    if missing.any() and len(known) > 1:
        steps = np.diff(known)
        short = np.concatenate([[False], steps <= _longest_step(steps), [False]])
        missing[missing] = short[np.searchsorted(known, time[missing])]
        column[missing] = np.interp(time[missing], known, column[~np.isnan(column)])


def _check_units(joint: Joint, position: Array, step: float, name: str) -> None:
    sliding = joint.kind == "prismatic"
    wrong, right = ("millimetres", "metres") if sliding else ("degrees", "radians")
    low, high = np.percentile(position, [1, 99])
    allowed = max(abs(joint.lower), abs(joint.upper))
    limits = f"{joint.name} runs from {low:.4g} to {high:.4g}, and its limits are "
    limits += f"{joint.lower:.4g} and {joint.upper:.4g}"
    if max(-low, high) > (10 * allowed + 0.1 if sliding else max(allowed, 2 * np.pi) + 1):
        raise LogError(f"{limits}. That looks like {wrong}: positions must be in {right}.")
    stride = max(1, round(0.02 / step))
    moves = np.diff(position[::stride], prepend=position[0])
    # The fastest that it keeps up for five strides, which no glitch, gap or wrap does.
    speed = max(minimum_filter1d(x, 5, mode="constant").max() for x in (moves, -moves))
    speed /= stride * step
    if speed > (max(3 * joint.velocity, 10) if np.isfinite(joint.velocity) else 20):
        raise LogError(
            f"{joint.name} moves at {speed:.3g} a second. That looks like {wrong}: positions must "
            f"be in {right}. If it is that fast, say so with joint.{joint.name}.velocity."
        )
    if max(joint.lower - low, high - joint.upper) > (0.05 if sliding else 0.3):
        warn(f"{name}: {limits}. Check the log's unit, zero and direction against the URDF's.")


def _check_effort(recording: Recording, robot: Robot) -> None:
    constant = np.ptp(recording.effort, axis=0) == 0
    if not constant.all():  # a joint that stands still may well report one value
        constant &= np.ptp(recording.position, axis=0) > 1e-3
    if passive := ", ".join(np.array(robot.joint_names)[constant & ~robot.actuated]):
        raise LogError(
            f"A fit needs a measured effort at each joint that moves, and {passive} has no motor."
        )
    if constant.any():
        names = ", ".join(np.array(robot.joint_names)[constant])
        raise LogError(
            f"The effort of {names} is constant, so the driver does not seem to measure it. "
            "Record the torque or the motor current, or leave such joints out of `joints`."
        )


def _without_frozen_rows(recording: Recording) -> Recording:
    """Leave out where the arm moved on, but a stalled driver repeated its last efforts."""
    time, position, effort = recording.time, recording.position, recording.effort
    fresh = np.append(True, np.diff(effort, axis=0).any(axis=1))
    starts = np.flatnonzero(fresh)
    stops = np.append(starts[1:], len(time) - 1)
    held = np.diff(starts, append=len(time))
    long = (held * recording.step > _FROZEN) & (held > 4.5 * np.median(held))
    moved = np.abs(position[stops] - position[starts]).max(axis=1) > _JUMP
    frozen = np.repeat(long & moved, held) & ~fresh
    if not frozen.any():
        return recording
    warn(
        f"{recording.name}: every effort stays the same while the arm moves, first at "
        f"{time[frozen][0]:.4g} s. These {frozen.sum() * recording.step:.3g} s are left out."
    )
    return Recording(recording.name, time[~frozen], position[~frozen], effort[~frozen])


def _check_locked_joints(log: Log, robot: Robot, name: str) -> None:
    assert log.position is not None
    for joint in robot.joints:
        follows = dependence(robot, joint)
        if joint.movable and follows.coordinate is None and joint.name in log.joint_names:
            position = log.position[:, log.joint_names.index(joint.name)]
            if np.any(np.abs(position - follows.offset) > 0.1):
                warn(
                    f"{name}: {joint.name} is taken as locked at {follows.offset:.3g}, but runs "
                    f"from {np.nanmin(position):.3g} to {np.nanmax(position):.3g}. Add it to "
                    f"`joints`, or set joint.{joint.name}.locked."
                )


def files_of(source: PathLike) -> list[Path]:
    """A file, or the files of a bag's folder."""
    path = Path(os.path.expanduser(source)).absolute()  # noqa: PTH111, as this one never raises
    path = path.parent if path.name == "metadata.yaml" else path
    endings = (".mcap", ".db3", ".yaml", ".zstd")
    return [file for ending in endings for file in path.glob("*" + ending)] or [path]


def listed(logs: Logs | None) -> list[Log | PathLike]:
    """One log, several or none, as a list."""
    return list(logs) if isinstance(logs, list | tuple) else [] if logs is None else [logs]  # type: ignore[list-item]


def read(
    sources: list[Log | PathLike], kind: str, robot: Robot, scale: Array, topic: str | None
) -> list[Recording]:
    """A recording of each source. One that has no path is named by its `kind` and number."""
    return [
        recording_of(source, robot, scale, f"{kind} {number}")
        if isinstance(source, Log)
        else recording_of(load_log(source, topic=topic), robot, scale, str(source))
        for number, source in enumerate(sources, 1)
    ]


def check_held_out(validation: list[Recording], fitted: list[Recording]) -> None:
    """Warn of a validation run that is fitted too."""
    for recording in validation:
        if any(np.array_equal(recording.effort, other.effort) for other in fitted):
            warn(f"{recording.name} is also fitted, so it validates nothing. Use another run.")


def jumping_rows(position: Array, name: str) -> NDArray[np.bool_]:
    """The rows to leave out, with a warning. No arm jumps away and back, again and again."""
    constants = np.array([_constant(column[~np.isnan(column)]) for column in position.T])
    has_constant = ~np.isnan(position) & ~np.isnan(constants)
    rows: NDArray[np.bool_] = has_constant.any(axis=1) & (
        (position == constants) | ~has_constant
    ).all(axis=1)
    strays = np.zeros(len(position), bool)
    for column in position.T:
        known = np.flatnonzero(~np.isnan(column) & ~rows)
        if len(known) > _FEWEST:
            strays[known[_off_the_path(column[known])]] = True
    rest = position[~rows & ~strays]
    if strays.sum() > max(_MOST_SHARE * len(strays), _FEWEST) or any(map(_alternates, rest.T)):
        raise LogError(
            "Its rows alternate between two motions, so the topic seems to have a second "
            "publisher. Find it with `ros2 topic info --verbose`, stop it, and record again."
        )
    if strays.sum() >= _FEWEST:
        rows |= strays
    if rows.any():
        warn(
            f"{name}: {rows.sum()} rows jump away from the motion and back, as those of a second "
            "publisher do. They are left out."
        )
    return rows


def relayed_rows(time: Array, position: Array, effort: Array, name: str) -> NDArray[np.bool_]:
    """The rows of a publisher that follows the arm: it has no efforts, or repeats older rows."""
    rows = np.zeros(len(time), bool)
    whole = np.flatnonzero(~np.isnan(position.sum(axis=1) + effort.sum(axis=1)))
    if len(whole) > _FEWEST:
        time, position, effort = time[whole], position[whole], effort[whole]
        rows[whole] = _zero_effort(time, effort) | _stale(time, position, effort)
    if rows.any():
        warn(
            f"{name}: {rows.sum()} rows have zero for every effort or repeat an older row, as "
            "those of a second publisher do. They are left out."
        )
    return rows


def _zero_effort(time: Array, effort: Array) -> NDArray[np.bool_]:
    """Rows without effort, if it often drops out for a moment while the arm is under load."""
    size = np.abs(effort).max(axis=1)
    sent = np.flatnonzero(size)
    loaded = np.minimum(size[sent[:-1]], size[sent[1:]]) > 0.2 * np.percentile(size, 99)
    dropouts = (np.diff(sent) > 1) & (time[sent[1:] - 1] - time[sent[:-1]] < _DROPOUT) & loaded
    return np.asarray((size == 0) & (dropouts.sum() >= _FEWEST))


def _stale(time: Array, position: Array, effort: Array) -> NDArray[np.bool_]:
    """Exact copies of a recent row, if they often jump back along a motion that then goes on."""
    key = sum(np.sqrt(k) * x for k, x in enumerate([*position.T, *effort.T], 2))
    order = np.argsort(key, kind="stable")
    same = (np.diff(np.take(key, order)) == 0) & (np.diff(time[order]) < _OLDEST_RELAYED)
    rows = order[1:][same & (np.diff(order) > 1)]
    inner = rows[rows < len(time) - 1]
    before, after = (position[inner + side] - position[inner] for side in (-1, 1))
    # At rest, coarse sensors repeat rows too, but flicker by only a count or two.
    set_back = ((before * (after - before) > 0) & (np.abs(after) > 0.1 * _JUMP)).any(axis=1)
    stale = np.zeros(len(time), bool)
    stale[rows] = set_back.sum() >= _FEWEST
    return stale


def _constant(values: Array) -> float:
    """The one value that most of a joint's jumps go to or come from, else NaN."""
    jumps = np.flatnonzero(np.abs(_wrapped(np.diff(values))) > _JUMP)
    ends, counts = np.unique(np.append(values[jumps], values[jumps + 1]), return_counts=True)
    if len(jumps) < _FEWEST or counts.max() < 0.8 * len(jumps):
        return np.nan
    return float(ends[counts.argmax()])


def _off_the_path(values: Array) -> NDArray[np.bool_]:
    """The values that are further from their running median than motion or noise explains."""
    smooth = median_filter(values, _NEIGHBOURS, mode="nearest")
    step = maximum_filter1d(np.abs(_wrapped(np.diff(smooth, prepend=smooth[0]))), 2 * _NEIGHBOURS)
    off = np.abs(_wrapped(values - smooth))
    return np.asarray(off > 3 * step + 10 * np.median(off) + 0.1 * _JUMP)


def _alternates(values: Array) -> bool:
    """Whether a joint jumps often, and nearly always against the jump before."""
    steps = _wrapped(np.diff(values[~np.isnan(values)]))
    signs = np.sign(steps[np.abs(steps) > _JUMP])
    often = len(signs) > max(2 * _FEWEST, 0.1 * len(steps))
    return bool(often and np.mean(signs[1:] != signs[:-1]) > 0.8)


def _wrapped(angles: Array) -> Array:
    return (angles + np.pi) % (2 * np.pi) - np.pi

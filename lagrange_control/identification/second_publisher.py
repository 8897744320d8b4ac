"""Finds the rows of a second publisher by their values, since a CSV file names no sender."""

import warnings

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d, median_filter

from lagrange_control.arrays import Array
from lagrange_control.errors import LagrangeWarning, LogError

_JUMP = 0.05  # rad or m from one row to the next
_FEWEST = 20  # fewer stray rows are glitches, at which the log is cut
_NEIGHBOURS = 9
_MOST_SHARE = 0.2  # of the rows: with more, the neighbours no longer tell which is the arm
_DROPOUT = 0.05  # s. An effort that is off for longer may really be.
_OLDEST_RELAYED = 0.5  # s: the oldest state that a relay may send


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
        warnings.warn(
            f"{name}: {rows.sum()} rows jump away from the motion and back, as those of a second "
            "publisher do. They are left out.",
            LagrangeWarning,
            stacklevel=2,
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
        warnings.warn(
            f"{name}: {rows.sum()} rows have zero for every effort or repeat an older row, as "
            "those of a second publisher do. They are left out.",
            LagrangeWarning,
            stacklevel=2,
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

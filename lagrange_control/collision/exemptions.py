"""What random positions show of each pair of shapes: whether to check it, and how strictly."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from lagrange_control.arrays import Array

LOOK = 0.04  # m: how far the gaps of the samples are measured
_ALWAYS = 0.95  # of the samples, as in MoveIt's setup assistant
_OFTEN = 0.4  # the same for capsules, which overlap where real links are shaped not to
_RARELY = 0.1  # two links of a real arm seldom touch in more
_SLOPPY = 0.25  # shapes that overlap so often around a joint are coarser than their links
_SNUG = 0.01  # m

Flags = NDArray[np.bool_]


def exemptions(
    names: list[tuple[str, str]], gaps: Array, joints: Array, is_obstacle: Flags, is_guess: Flags
) -> tuple[Flags, Array, Array]:
    """For each pair: whether it is checked, its widest margin, and the overlap that is let pass.

    `gaps` is (samples, pairs), and `joints` counts those between the two shapes.
    """
    always = (gaps <= 0).mean(axis=0) >= np.where(is_guess, _OFTEN, _ALWAYS)
    # An obstacle is excused only where no joint changes the gap, as under a turning base.
    fixed = (np.ptp(gaps, axis=0) < 1e-4) & (gaps.max(axis=0) < LOOK)
    checked = ~np.where(is_obstacle, fixed, always)

    links = defaultdict(list)
    for pair in np.flatnonzero(checked & ~is_obstacle):
        links[names[pair]].append(pair)
    close = np.full(len(names), np.inf)  # the gap that two links' capsules are rarely within
    for pairs in links.values():
        between = gaps[:, pairs].min(axis=1)
        is_coarse = (between <= 0).mean() >= _SLOPPY
        if is_guess[pairs[0]] and (rare := np.quantile(between, _RARELY)) < LOOK:
            close[pairs], is_coarse = rare, rare < _SNUG
        if is_coarse and joints[pairs[0]] <= 2:
            checked[pairs] = False

    # Links that are built close together cannot keep a wide margin.
    usual = np.median(gaps, axis=0)
    widest = np.minimum(close / 4, np.where((usual < LOOK) & ~is_obstacle, usual / 2, np.inf))
    return checked, np.maximum(widest, 0.0), np.maximum(-close, 0.0)

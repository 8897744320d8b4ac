"""The allowed-collision matrix, from random positions: which pairs to check, and how strictly."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from lagrange_control.arrays import Array
from lagrange_control.collision.parts import Part

SAMPLE_RANGE = 0.04  # m: how far the gaps of the samples are measured
_ALWAYS = 0.95  # of the samples, as in MoveIt's setup assistant
_OFTEN = 0.4  # the same for capsules, which overlap where real links are shaped not to
_RARELY = 0.1  # two links of a real arm seldom touch in more
_COARSE = 0.25  # shapes that overlap so often around a joint are coarser than their links
_TIGHT_GAP = 0.01  # m

Flags = NDArray[np.bool_]


def exemptions(
    pairs: list[tuple[Part, Part]], gaps: Array, joints: Array
) -> tuple[Flags, Array, Array]:
    """For each pair: whether it is checked, its widest margin, and the overlap that is allowed.

    `gaps` is (samples, pairs), and `joints` counts those between the two shapes.
    """
    is_obstacle = np.array([second.is_obstacle for _, second in pairs], dtype=bool)
    # An arm hits its table at half of all positions, however exact the shapes are.
    is_fixture = np.array([one.is_fixture or other.is_fixture for one, other in pairs], dtype=bool)
    is_guess = np.array([one.is_guessed or other.is_guessed for one, other in pairs], dtype=bool)
    always = (gaps <= 0).mean(axis=0) >= np.where(is_guess & ~is_fixture, _OFTEN, _ALWAYS)
    # An obstacle is exempt only where no joint changes the gap, as under a turning base.
    fixed = (np.ptp(gaps, axis=0) < 1e-4) & (gaps.max(axis=0) < SAMPLE_RANGE)
    checked = ~np.where(is_obstacle, fixed, always)

    links = defaultdict(list)
    for pair in np.flatnonzero(checked & ~is_obstacle & ~is_fixture):
        links[pairs[pair][0].name, pairs[pair][1].name].append(pair)
    close = np.full(len(pairs), np.inf)  # the gap that two links' capsules are rarely within
    for group in links.values():
        between = gaps[:, group].min(axis=1)
        is_coarse = (between <= 0).mean() >= _COARSE
        if is_guess[group[0]] and (rare := np.quantile(between, _RARELY)) < SAMPLE_RANGE:
            close[group], is_coarse = rare, rare < _TIGHT_GAP
        if is_coarse and joints[group[0]] <= 2:
            checked[group] = False

    # Links that are built close together cannot keep a wide margin.
    usual = np.median(gaps, axis=0)
    widest = np.minimum(
        close / 4, np.where((usual < SAMPLE_RANGE) & ~is_obstacle, usual / 2, np.inf)
    )
    return checked, np.maximum(widest, 0.0), np.maximum(-close, 0.0)

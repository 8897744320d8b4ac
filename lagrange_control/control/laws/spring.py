"""A spring and damper that no stiffness, pose or rate can make unstable."""

import warnings

import numpy as np
from scipy.linalg.lapack import dsyev

from lagrange_control.arrays import Array
from lagrange_control.control.laws import scales
from lagrange_control.control.tuning import Tuning
from lagrange_control.errors import LagrangeWarning

_FREQUENCY_TIMES_LAG = 0.25  # the fastest mode that a late loop still damps well
_SLOWEST = 1e-3  # rad/s: keeps a mode that cannot move from dividing by zero


class Spring:
    """F = K x̃ + D dx̃/dt with a diagonal K, on a body whose inverse inertia is A.

    The eigenvalues of √K A √K are its modes' ω². D gives each mode the damping ratio ζ, except on
    axes whose `damping` is given: the others are NaN. A mode that is too fast for the loop's lag is
    softened to the fastest that is not, and `share` says by how much.
    """

    def __init__(self, tuning: Tuning, stiffness: Array, damping: Array, zeta: Array) -> None:
        self._root = np.sqrt(stiffness)
        self._lag, self._fastest_damping = scales.lag(tuning), scales.fastest_damping(tuning)
        self._fastest = _FREQUENCY_TIMES_LAG / self._lag
        self._root_ratio = np.where(np.isnan(damping), np.sqrt(zeta), 0.0)[:, None]
        self._damping_cap = self._fastest_damping / max(float(zeta.max()), 1e-9)
        self._root_damping = np.sqrt(np.nan_to_num(damping))
        self._is_given = bool(self._root_damping.any())
        self._squares = np.zeros(1)

    def matrices(self, mobility: Array) -> tuple[Array, Array]:
        """K and D, for this inverse inertia A."""
        root = self._root[:, None]
        self._squares, modes, _ = dsyev(root * mobility * root.T)
        squares, modes = np.maximum(self._squares, _SLOWEST**2), root * modes
        stiffness = (modes * np.minimum(self._fastest**2 / squares, 1.0)).dot(modes.T)
        rates, modes = np.minimum(2 * np.sqrt(squares), self._damping_cap), self._root_ratio * modes
        # A delayed spring acts as negative damping, so it uses the error predicted one lag ahead.
        damping = (modes * (rates / squares)).dot(modes.T) + self._lag * stiffness
        if self._is_given:
            root = self._root_damping[:, None]
            rates, modes, _ = dsyev(root * mobility * root.T)
            kept = self._fastest_damping / np.maximum(rates, self._fastest_damping)
            damping += (root * modes * kept).dot((root * modes).T)
        return stiffness, damping

    @property
    def share(self) -> float:
        """The part of its stiffness that the fastest mode has at the last pose."""
        return self._share(float(self._squares[-1]))

    def warn_if_softened(self, mobilities: Array, setting: str) -> None:
        """Say so if the stiffness that a user asked for is out of reach at most poses."""
        squares = np.linalg.eigvalsh(self._root[:, None] * mobilities * self._root)[:, -1]
        share = self._share(float(np.median(squares)))
        if share < 0.99:
            warnings.warn(
                f"{setting} is too high for this rate, so the arm's lightest direction gets about "
                f"{100 * share:.2g}% of it. If the model lacks the rotors, set `armature`.",
                LagrangeWarning,
                stacklevel=2,
            )

    def _share(self, square: float) -> float:
        return self._fastest**2 / max(square, self._fastest**2)

"""The constraint manifold, and the projection of a state onto it."""

from collections.abc import Sequence

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.errors import InputError, RunError
from lagrange_control.symbolic.numeric.system import NumericSystem

_CONSISTENT = 1e-6  # how far a given state may be off: what typing six decimals leaves
_INDEPENDENT = 1e-8  # the least singular value of A, with rows of unit length
_NEWTON_STEPS = 100
_LONGEST_STEP = 0.5  # rad or m, so that Newton's method stays with the nearest assembly


class Manifold:
    """Measures and removes a state's distance from the constraints."""

    def __init__(self, system: NumericSystem) -> None:
        constraints = system.equations.constraints
        self._labels = constraints.labels
        self._holonomic = len(constraints.holonomic)
        self._size = system.size
        self._evaluate = system.function(
            [*constraints.holonomic, *constraints.rates, *constraints.A]
        )

    def errors(self, t: float, q: Array, v: Array) -> tuple[Array, Array, Array]:
        """f(q, t), A v + b and A."""
        values = self._evaluate(t, q, v)
        middle, end = self._holonomic, self._holonomic + len(self._labels)
        return values[:middle], values[middle:end], values[end:].reshape(-1, self._size)

    def violation(self, t: float, q: Array, v: Array) -> float:
        """The largest error of a constraint on the position or the velocity."""
        return float(np.abs(np.concatenate(self.errors(t, q, v)[:2])).max(initial=0.0))

    def project(
        self, t: float, q: Array, v: Array, keep: Sequence[int] = ()
    ) -> tuple[Array, Array]:
        """A nearby state that meets the constraints, with the coordinates `keep` unchanged."""
        q, v = q.copy(), v.copy()
        free = [i for i in range(self._size) if i not in keep]
        for _ in range(_NEWTON_STEPS if self._holonomic else 0):
            f, _, A = self.errors(t, q, v)
            step = np.linalg.lstsq(A[: self._holonomic, free], f, rcond=None)[0]
            length = float(np.linalg.norm(step))
            reach = max(_LONGEST_STEP, 0.05 * float(np.abs(q).max()))
            q[free] -= step * (reach / length if length > reach else 1.0)
            if length < 1e-9:  # the next step would be its square
                break
        _, rates, A = self.errors(t, q, v)
        v[free] -= np.linalg.lstsq(A[:, free], rates, rcond=None)[0]
        return q, v

    def inconsistency(self, t: float, q: Array, v: Array) -> str:
        """Which constraints a state breaks, and by how much. Empty if it breaks none."""
        f, rates, A = self.errors(t, q, v)
        allowed = _CONSISTENT * np.abs(A).sum(axis=1) + 1e-14
        for what, errors, scale in (("position", f, 1.0), ("velocity", rates, 1 + np.abs(v).max())):
            broken = np.flatnonzero(np.abs(errors) > scale * allowed[: len(errors)])
            if broken.size:
                parts = (f"{self._labels[i]} by {errors[i]:.3g}" for i in broken)
                return f"The {what} breaks {', '.join(parts)}."
        return ""

    def checked(self, q: Array, v: Array) -> tuple[Array, Array]:
        """A given state, to full precision. Raises if it is inconsistent or singular."""
        if not self._labels:
            return q, v
        if broken := self.inconsistency(0.0, q, v):
            raise InputError(f"{broken} consistent_state(position, velocity) finds a state nearby.")
        q, v = self.project(0.0, q, v)
        if names := dependent_rows(self.errors(0.0, q, v)[2], self._labels):
            raise InputError(
                f"At this position the constraints are redundant: {names}. Leave one out, or, if "
                "the mechanism is at a singular position, start elsewhere."
            )
        return q, v

    def restored(self, t: float, q: Array, v: Array) -> tuple[Array, Array]:
        """A simulated state, projected back onto the constraints."""
        q, v = self.project(t, q, v)
        if broken := self.inconsistency(t, q, v):
            raise RunError(f"At t = {t:.6g} s the constraints can no longer be met. {broken}")
        return q, v


def dependent_rows(A: Array, labels: Sequence[str]) -> str:
    """Which constraints are linearly dependent. Empty if none are."""
    lengths = np.linalg.norm(A, axis=1, keepdims=True)
    vanishing = lengths <= 1e-13 * lengths.max()
    left, sizes, _ = np.linalg.svd(np.where(vanishing, 0, A) / np.where(vanishing, 1, lengths))
    weights = np.abs(left[:, np.count_nonzero(sizes > _INDEPENDENT) :]).sum(axis=1)
    names = [label for label, weight in zip(labels, weights, strict=True) if weight > 1e-6]
    if len(names) == 1:
        return f"{names[0]} forbids no motion"
    return f"{', '.join(names[:-1])} and {names[-1]} depend on each other" if names else ""

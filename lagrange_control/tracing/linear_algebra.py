"""Factorisations in a fixed number of steps, for traced arrays. Numbers go to LAPACK."""

import math
from typing import Any

import numpy as np

_TINY = 1e-300


def solve_positive(A: Any, B: Any) -> Any:
    """A⁻¹ B for a positive definite A, which needs no exchange of rows."""
    if isinstance(A, np.ndarray):
        return np.linalg.solve(A, B)
    return solve(A, B, pivot=False)


def solve(A: Any, B: Any, *, pivot: bool = True) -> Any:
    """A⁻¹ B, by Gaussian elimination."""
    size = len(A)
    rows = list(np.concatenate([A, B.reshape(size, -1)], axis=1))
    for k in range(size):
        for i in range(k + 1, size if pivot else 0):
            swaps = abs(rows[i][k]) > abs(rows[k][k])
            rows[k], rows[i] = np.where(swaps, rows[i], rows[k]), np.where(swaps, rows[k], rows[i])
        rows[k] = rows[k] / rows[k][k]
        for i in range(k + 1, size):
            rows[i] = rows[i] - rows[i][k] * rows[k]
    X = [row[size:] for row in rows]
    for k in reversed(range(size)):
        for i in range(k):
            X[i] = X[i] - rows[i][k] * X[k]
    return np.stack(X).reshape(B.shape)


def eigh(A: Any) -> tuple[Any, Any]:
    """A symmetric matrix's eigenvalues, in no order, and eigenvectors, by Jacobi's rotations."""
    size = len(A)
    A, V = A.copy(), np.ones_like(A) * np.eye(size)
    for _ in range(math.ceil(math.log2(size)) + 3):  # each sweep doubles the correct digits
        for p, q in _round_robin(size):
            # The tangent of the smaller angle that makes A[p, q] zero.
            gap, twice = A[q, q] - A[p, p], 2 * A[p, q]
            reach = abs(gap) + np.sqrt(gap * gap + twice * twice) + _TINY
            tangent = np.where(gap < 0, -twice, twice) / reach
            cos = 1 / np.sqrt(1 + tangent * tangent)
            sin, moved = tangent * cos, tangent * A[p, q]
            first, second = cos * A[p] - sin * A[q], sin * A[p] + cos * A[q]
            first[[p, q]], second[[p, q]] = [A[p, p] - moved, 0.0], [0.0, A[q, q] + moved]
            A[p] = A[:, p] = first
            A[q] = A[:, q] = second
            V[p], V[q] = cos * V[p] - sin * V[q], sin * V[p] + cos * V[q]
    return A.diagonal(), V.T


def _round_robin(size: int) -> list[tuple[int, int]]:
    """Every pair of indices, in rounds of pairs that do not wait for each other."""
    pairs = [(p, q) for p in range(size) for q in range(p)]
    return sorted(pairs, key=lambda pair: sum(pair) % size)

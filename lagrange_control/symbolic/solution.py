"""The equations solved for the accelerations and any multipliers, where that stays readable."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import sympy

from lagrange_control.errors import SingularError
from lagrange_control.symbolic.algebra import is_short, product, quotient


def has_readable_inverse(matrix: sympy.Matrix) -> bool:
    """Whether Cramer's rule gives something that a person would read."""
    small, nearly_empty = matrix.rows <= 3, matrix.rows <= 6 and is_short(matrix, 16)
    return bool((small and is_short(matrix, 400)) or nearly_empty)


@dataclass(frozen=True, eq=False)
class Solution:
    """The z for which matrix × z = right. `cramer` gives the matrix's adjugate and determinant."""

    matrix: sympy.Matrix
    right: sympy.Matrix
    cramer: Callable[[], tuple[sympy.Matrix, sympy.Expr]]

    @cached_property
    def inverse(self) -> tuple[sympy.Matrix, sympy.Expr]:
        """The adjugate, and the determinant, which is not zero."""
        adjugate, determinant = self.cramer()
        if determinant == 0:
            raise SingularError(
                "The accelerations have no solution: some motion has no inertia. Give every "
                "moving part a mass, or lock its joint."
            )
        return adjugate, determinant

    def rows(self, start: int, stop: int) -> sympy.Matrix:
        """Part of z: written out if that is readable, else with the inverse left standing."""
        if has_readable_inverse(self.matrix):
            adjugate, determinant = self.inverse
            tops = product(adjugate[start:stop, :], self.right)
            return tops.applyfunc(lambda top: quotient(top, determinant))
        whole = sympy.MatMul(sympy.Inverse(self.matrix), self.right)
        if stop - start == self.matrix.rows:
            return whole
        return sympy.MatMul(sympy.ImmutableMatrix(sympy.eye(whole.rows)[start:stop, :]), whole)

"""Constraints: f(q, t) = 0 and A(q, t) v + b(q, t) = 0."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import sympy

from lagrange_control.errors import InputError
from lagrange_control.symbolic.algebra import derivative, jacobian, simplify
from lagrange_control.symbolic.inputs import expressions, plain_symbols


@dataclass(frozen=True)
class Constraints:
    """All constraints on a system, the holonomic ones first. Each expression must be zero."""

    q: sympy.Matrix
    v: sympy.Matrix
    t: sympy.Symbol
    holonomic: tuple[sympy.Expr, ...] = ()
    nonholonomic: tuple[sympy.Expr, ...] = ()

    def __len__(self) -> int:
        return len(self.holonomic) + len(self.nonholonomic)

    def extended(self, holonomic: Any, nonholonomic: Any) -> "Constraints":
        """These constraints and some more, checked."""
        on_q, on_v = self._read(holonomic, "holonomic"), self._read(nonholonomic, "nonholonomic")
        for f in on_q:
            if f.has(*self.v):
                raise InputError(f"{f} = 0 holds a velocity, so give it as nonholonomic.")
            if not f.has(*self.q):
                raise InputError(f"{f} = 0 holds none of the coordinates {list(self.q)}.")
        for f in on_v:
            if not f.has(*self.v):
                raise InputError(
                    f"{f} = 0 holds none of the velocities {list(self.v)}. Give a constraint on "
                    "positions as holonomic, and a matrix A as A * v."
                )
            if any(simplify(derivative(f, x)).has(*self.v) for x in self.v):
                raise InputError(f"{f} = 0 is not linear in the velocities.")
        if not on_q and not on_v:
            raise InputError("Give at least one constraint, as holonomic or nonholonomic.")
        return replace(
            self, holonomic=(*self.holonomic, *on_q), nonholonomic=(*self.nonholonomic, *on_v)
        )

    @property
    def labels(self) -> list[str]:
        """What messages call each constraint."""
        kinds = {"holonomic": self.holonomic, "nonholonomic": self.nonholonomic}
        return [f"{kind}[{i}]" for kind, given in kinds.items() for i in range(len(given))]

    @cached_property
    def rates(self) -> sympy.Matrix:
        """Every constraint as one on the velocities: A v + b."""
        return _column([*map(self.rate_of, self.holonomic), *self.nonholonomic])

    @cached_property
    def A(self) -> sympy.Matrix:
        """The constraint matrix, with a row for each constraint."""
        return jacobian(self.rates, self.v).applyfunc(simplify)

    @cached_property
    def curvature(self) -> sympy.Matrix:
        """Ȧ v + ḃ, so that the accelerations obey A a + curvature = 0."""
        return _column([self.rate_of(rate) for rate in self.rates])

    @cached_property
    def multipliers(self) -> sympy.Matrix:
        """λ, one symbol for each constraint."""
        return _column([sympy.Symbol(f"lambda{i + 1}") for i in range(len(self))])

    @cached_property
    def forces(self) -> sympy.Matrix:
        """Aᵀλ: the generalised forces that the constraints exert."""
        return self.A.T * self.multipliers if len(self) else 0 * self.q

    def bordered(self, M: sympy.Matrix) -> sympy.Matrix:
        """[M −Aᵀ; −A 0], which takes (a, λ) to (forces − bias, curvature)."""
        if not len(self):
            return M
        return M.row_join(-self.A.T).col_join((-self.A).row_join(sympy.zeros(len(self))))

    def rate_of(self, expression: sympy.Expr) -> sympy.Expr:
        """The total time derivative, without its terms in the accelerations."""
        moving = zip((*self.q, self.t), (*self.v, 1), strict=True)
        return sympy.Add(*(derivative(expression, x) * rate for x, rate in moving))

    def _read(self, given: Any, name: str) -> list[sympy.Expr]:
        """A symbol called t is the time, whatever its assumptions."""
        read = expressions(given, name, zero=True)
        times = {x: self.t for f in read for x in f.free_symbols if x.name == self.t.name}
        return plain_symbols([f.xreplace(times) for f in read], name, self.q, self.v, self.t)


def _column(entries: list[sympy.Expr]) -> sympy.Matrix:
    return sympy.ImmutableMatrix(len(entries), 1, entries)

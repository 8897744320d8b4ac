"""From a series to a SymPy expression, bracketed as a textbook would."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from fractions import Fraction
from functools import cmp_to_key, lru_cache
from typing import Any

import sympy

from lagrange_control.symbolic.robot.series import (
    HARMONIC_MASK,
    NOISE,
    ONE,
    Factor,
    Harmonic,
    Harmonics,
    Series,
    powers_of,
)

_DENOMINATORS = 12**6  # a coefficient is a fraction over a divisor of this; rods bring the 12s
_LONGEST_SHARED = 130  # terms; longer brackets rarely recur, and remembering them costs memory
_Powers = frozenset[tuple[int, int]]
_Terms = dict[tuple[Harmonic, int], int]  # (factors still to write, powers' key): coefficient


class Expressions:
    """Writes series over the same variables. Equal brackets are built once, and shared."""

    def __init__(
        self, basis: Harmonics, symbols: Sequence[sympy.Symbol], *, fractions: bool
    ) -> None:
        """With `fractions`, a half is 1/2. Without, it is 0.5."""
        self._basis, self._symbols, self._fractions = basis, symbols, fractions
        self._brackets: dict[object, sympy.Expr] = {}
        self._factors: dict[Factor, sympy.Expr] = {}

    def __call__(self, series: Series) -> sympy.Expr:
        factors, mask = self._basis.factors, HARMONIC_MASK
        return self._nested({(factors[k & mask], k & ~mask): x for k, x in series.terms.items()})

    def _nested(self, terms: _Terms) -> sympy.Expr:
        """Σ factor × (the rest), for the factors of the first group of angles."""
        identity = None
        if len(terms) <= _LONGEST_SHARED:
            identity = frozenset((*key, x / ONE) for key, x in terms.items())
        if (known := self._brackets.get(identity)) is not None:
            return known
        group = min((harmonic[0].group for harmonic, _ in terms if harmonic), default=None)
        if group is None:
            result = self._polynomial([(frozenset(powers_of(k)), x) for (_, k), x in terms.items()])
        else:
            plain: _Terms = {}
            under: dict[Factor, _Terms] = defaultdict(dict)
            for (harmonic, powers), x in terms.items():
                if harmonic and harmonic[0].group == group:
                    under[harmonic[0]][harmonic[1:], powers] = x
                else:
                    plain[harmonic, powers] = x
            parts = []
            for factor, rest in under.items():
                for multiplier, inner in self._with_squares(factor, rest, plain):
                    parts.append(self._times(multiplier, inner))
            result = _joined(sympy.Add, [*parts, self._nested(plain)])
        if identity is not None:
            self._brackets[identity] = result
        return result

    def _times(self, multiplier: sympy.Expr, terms: _Terms) -> sympy.Expr:
        if len(terms) > 1 and all(x < 0 for x in terms.values()):
            bracket = self._nested({key: -x for key, x in terms.items()})
            return _joined(sympy.Mul, [sympy.S.NegativeOne, multiplier, bracket])
        return _joined(sympy.Mul, [multiplier, self._nested(terms)])

    def _with_squares(
        self, factor: Factor, rest: _Terms, plain: _Terms
    ) -> list[tuple[sympy.Expr, _Terms]]:
        """Writes 1 ± cos 2x as 2 cos² x or 2 sin² x, and takes that 1 out of `plain`."""
        parts: dict[Factor, _Terms] = defaultdict(dict)
        if not factor.is_sine and all(multiple % 2 == 0 for _, multiple in factor.angle):
            half = tuple((variable, multiple // 2) for variable, multiple in factor.angle)
            for key, x in list(rest.items()):
                if abs(abs(plain.get(key, 0)) - abs(x)) < NOISE:
                    constant = plain.pop(key)
                    del rest[key]
                    parts[Factor(factor.group, (constant > 0) != (x > 0), half)][key] = 2 * constant
        squares = [(self._factor(root) ** 2, terms) for root, terms in parts.items()]
        return [*squares, (self._factor(factor), rest)] if rest else squares

    def _factor(self, factor: Factor) -> sympy.Expr:
        if factor not in self._factors:
            angle = sum(number(round(k * ONE), True) * self._symbols[i] for i, k in factor.angle)
            self._factors[factor] = (sympy.sin if factor.is_sine else sympy.cos)(angle)
        return self._factors[factor]

    def _polynomial(self, terms: list[tuple[_Powers, int]]) -> sympy.Expr:
        """A sum without harmonics, with the powers that most terms share before brackets."""
        parts = []
        while len(terms) > 1:
            counts = Counter(power for powers, _ in terms for power in powers)
            shared = max(counts, key=lambda x: ((counts[x] - 1) * x[1], -x[0]), default=None)
            if shared is None or counts[shared] == 1:
                break
            inside = [(powers, x) for powers, x in terms if shared in powers]
            terms = [(powers, x) for powers, x in terms if shared not in powers]
            common = frozenset.intersection(*(powers for powers, _ in inside))
            sizes = [abs(x) for _, x in inside]
            scale = sizes[0] if max(sizes) - min(sizes) < NOISE else ONE
            scale *= -1 if all(x < 0 for _, x in inside) else 1
            bracket = self._polynomial([(p - common, x * ONE // scale) for p, x in inside])
            parts.append(self._term(common, scale, bracket))
        return _joined(sympy.Add, [*parts, *(self._term(powers, x) for powers, x in terms)])

    def _term(self, powers: _Powers, coefficient: int, *more: sympy.Expr) -> sympy.Expr:
        factors = (self._symbols[i] ** k for i, k in powers)
        return _joined(sympy.Mul, [number(coefficient, self._fractions), *factors, *more])


def _joined(operation: Any, parts: list[sympy.Expr]) -> sympy.Expr:
    """operation(*parts), for parts that cannot combine: sorted as SymPy would, but not examined."""
    flat = [x for part in parts for x in operation.make_args(part) if x is not operation.identity]
    numbers = [x for x in flat if x.is_Number]
    if len(numbers) > 1:
        return operation(*flat)
    others = sorted((x for x in flat if not x.is_Number), key=cmp_to_key(sympy.Basic.compare))
    return operation(*numbers, *others, evaluate=False)


@lru_cache(maxsize=4096)
def number(units: int, fractions: bool) -> sympy.Expr:
    """A series' coefficient: exact if it is a simple fraction or the root of one, else a float."""
    value = units / ONE
    if value == round(value) and abs(value) < 1e15:
        return sympy.Integer(round(value))
    if fractions:
        nearest = (units * _DENOMINATORS + ONE // 2) // ONE
        if abs(units * _DENOMINATORS - nearest * ONE) < NOISE * _DENOMINATORS:
            return sympy.Rational(nearest, _DENOMINATORS)
        square = Fraction(units * units, ONE * ONE)
        simple = Fraction(round(square * 256), 256)
        if simple and abs(square - simple) < 1e-40:
            return int(math.copysign(1, value)) * sympy.sqrt(sympy.Rational(simple))
    return sympy.Float(value)

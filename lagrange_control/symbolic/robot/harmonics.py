"""Harmonics: products of sines and cosines, in a canonical form.

The angles are split into groups, such as the joints whose axes are parallel. A harmonic has at most
one factor for each group, and that factor is the sine or cosine of a sum of the group's angles:
cos(q2 + q3) sin(q5). Different harmonics are linearly independent, so collecting like terms is all
the simplification that a sum of them needs.
"""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

Ratio = int | Fraction
Angle = tuple[tuple[int, Ratio], ...]  # (variable, multiple), sorted; the first multiple is > 0


class Factor(NamedTuple):
    group: int
    is_sine: bool
    angle: Angle


Harmonic = tuple[Factor, ...]
CONSTANT = 0  # the number of the harmonic without factors


class Harmonics:
    """Gives an index to every harmonic that occurs, and caches their products."""

    def __init__(self, groups: Sequence[int]) -> None:
        """`groups[i]` is the group of variable i. Any later variable is a group of its own."""
        self._groups = groups
        self.factors: list[Harmonic] = [()]
        self._numbers: dict[Harmonic, int] = {(): CONSTANT}
        self._products: dict[tuple[int, int], list[tuple[int, int, int]]] = {}

    def single(self, variable: int, multiple: Ratio, *, is_sine: bool) -> int:
        """The sine or cosine of a positive multiple of one variable."""
        group = self._groups[variable] if variable < len(self._groups) else variable
        return self._number((Factor(group, is_sine, ((variable, multiple),)),))

    def product(self, first: int, second: int) -> list[tuple[int, int, int]]:
        """The product of two harmonics, as terms (h, sign, k) that stand for sign × h / 2ᵏ."""
        known = self._products.get((first, second))
        if known is None:
            left = {factor.group: factor for factor in self.factors[first]}
            terms: list[tuple[Harmonic, int]] = [((), 1)]
            halvings = 0
            for factor in self.factors[second]:
                if factor.group in left:
                    parts = _product_to_sum(left.pop(factor.group), factor)
                    halvings += 1
                else:
                    parts = [((factor,), 1)]
                terms = [(harmonic + part, a * b) for harmonic, a in terms for part, b in parts]
            known = self._products[first, second] = [
                (self._number(tuple(sorted((*harmonic, *left.values())))), sign, halvings)
                for harmonic, sign in terms
            ]
        return known

    def derivative(self, harmonic: int, variable: int) -> tuple[int, Ratio]:
        """∂ harmonic/∂ variable, as another harmonic and its coefficient."""
        factors = self.factors[harmonic]
        for place, (group, is_sine, angle) in enumerate(factors):
            for other, multiple in angle:
                if other == variable:
                    turned = Factor(group, not is_sine, angle)
                    number = self._number((*factors[:place], turned, *factors[place + 1 :]))
                    return number, multiple if is_sine else -multiple
        return CONSTANT, 0

    def _number(self, harmonic: Harmonic) -> int:
        number = self._numbers.setdefault(harmonic, len(self.factors))
        if number == len(self.factors):
            self.factors.append(harmonic)
        return number


def _product_to_sum(a: Factor, b: Factor) -> list[tuple[Harmonic, int]]:
    """Twice the product, as in 2 cos a cos b = cos(a + b) + cos(a − b)."""
    is_sine = a.is_sine != b.is_sine
    of_sum = -1 if a.is_sine and b.is_sine else 1
    of_difference = -1 if b.is_sine and not a.is_sine else 1
    terms: list[tuple[Harmonic, int]] = []
    for direction, sign in ((1, of_sum), (-1, of_difference)):
        multiples = dict(a.angle)
        for variable, multiple in b.angle:
            multiples[variable] = multiples.get(variable, 0) + direction * multiple
        angle = tuple(sorted(item for item in multiples.items() if item[1]))
        if angle and angle[0][1] < 0:
            angle = tuple((variable, -multiple) for variable, multiple in angle)
            sign = -sign if is_sine else sign
        if angle:
            terms.append(((Factor(a.group, is_sine, angle),), sign))
        elif not is_sine:  # cos 0 = 1, and sin 0 = 0
            terms.append(((), sign))
    return terms

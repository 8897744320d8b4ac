"""Products of sines and cosines, in a form that is unique.

The angles are split into groups, such as the joints whose axes are parallel. A wave has at most
one factor for each group, and that factor is the sine or cosine of a sum of the group's angles:
cos(q2 + q3) sin(q5). Different waves are linearly independent, so sums of them never need to be
simplified: whatever can cancel does, when like terms are added.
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


Wave = tuple[Factor, ...]
CONSTANT = 0  # the number of the wave without factors


class Waves:
    """Numbers every wave that occurs, and remembers their products."""

    def __init__(self, groups: Sequence[int]) -> None:
        """`groups[i]` is the group of variable i. Any later variable is a group of its own."""
        self._groups = groups
        self.factors: list[Wave] = [()]
        self._numbers: dict[Wave, int] = {(): CONSTANT}
        self._products: dict[tuple[int, int], list[tuple[int, int, int]]] = {}

    def single(self, variable: int, multiple: Ratio, *, is_sine: bool) -> int:
        """The sine or cosine of a positive multiple of one variable."""
        group = self._groups[variable] if variable < len(self._groups) else variable
        return self._number((Factor(group, is_sine, ((variable, multiple),)),))

    def product(self, first: int, second: int) -> list[tuple[int, int, int]]:
        """The product of two waves, as a sum of terms (wave, sign, k): sign × wave / 2ᵏ."""
        known = self._products.get((first, second))
        if known is None:
            left = {factor.group: factor for factor in self.factors[first]}
            terms: list[tuple[Wave, int]] = [((), 1)]
            halvings = 0
            for factor in self.factors[second]:
                if factor.group in left:
                    parts = _product_to_sum(left.pop(factor.group), factor)
                    halvings += 1
                else:
                    parts = [((factor,), 1)]
                terms = [(wave + part, a * b) for wave, a in terms for part, b in parts]
            known = self._products[first, second] = [
                (self._number(tuple(sorted((*wave, *left.values())))), sign, halvings)
                for wave, sign in terms
            ]
        return known

    def derivative(self, wave: int, variable: int) -> tuple[int, Ratio]:
        """∂ wave/∂ variable, as another wave and its coefficient."""
        factors = self.factors[wave]
        for place, (group, is_sine, angle) in enumerate(factors):
            for other, multiple in angle:
                if other == variable:
                    turned = Factor(group, not is_sine, angle)
                    number = self._number((*factors[:place], turned, *factors[place + 1 :]))
                    return number, multiple if is_sine else -multiple
        return CONSTANT, 0

    def _number(self, wave: Wave) -> int:
        number = self._numbers.setdefault(wave, len(self.factors))
        if number == len(self.factors):
            self.factors.append(wave)
        return number


def _product_to_sum(a: Factor, b: Factor) -> list[tuple[Wave, int]]:
    """Twice the product, as in 2 cos a cos b = cos(a + b) + cos(a − b)."""
    is_sine = a.is_sine != b.is_sine
    of_sum = -1 if a.is_sine and b.is_sine else 1
    of_difference = -1 if b.is_sine and not a.is_sine else 1
    terms: list[tuple[Wave, int]] = []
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

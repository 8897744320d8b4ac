"""Poisson series: sums of coefficient × powers of variables × harmonic.

Every entry of a robot's M and V has this form. A series is a dictionary of its terms, so adding,
multiplying and differentiating are fast enough to derive a real arm in seconds. Coefficients are
fixed-point integers in units of 2⁻²⁵⁶, so the rounding left by terms that cancel is far smaller
than any real term, and is dropped.

The angles are split into groups, such as the joints whose axes are parallel. A harmonic has at most
one factor for each group, and that factor is the sine or cosine of a sum of the group's angles:
cos(q2 + q3) sin(q5). Different harmonics are linearly independent, so collecting like terms is all
the simplification that a sum of them needs.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.description.mechanism import GROUND, Mechanism
from lagrange_control.errors import InputError

BITS = 256
ONE = 1 << BITS
NOISE = 1 << 56  # 6e-61: what rounding leaves of terms that cancel

# A term's key is one integer: the harmonic's index in the low bits, then each variable's power.
# Adding the high parts of two keys multiplies the powers.
HARMONIC_BITS, _POWER_BITS = 24, 6
HARMONIC_MASK, _POWER_MASK = (1 << HARMONIC_BITS) - 1, (1 << _POWER_BITS) - 1
Ratio = int | Fraction
Angle = tuple[tuple[int, Ratio], ...]  # (variable, multiple), sorted; the first multiple is > 0
MOST_JOINTS = 24
MOST_IN_CHAIN = 12
MOST_DIRECTIONS = 8  # seven joints and a gripper. Each makes M up to five times longer.
MOST_TERMS = 300_000

_PARALLEL = 0.01  # rad. Grouping changes the length of the equations, never their value.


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


class Series:
    """An immutable sum of terms. NumPy arrays of these work as vectors and matrices."""

    __slots__ = ("basis", "terms")

    def __init__(self, basis: Harmonics, terms: dict[int, int]) -> None:
        if len(terms) > MOST_TERMS:
            raise too_many_terms()
        self.basis = basis
        self.terms = terms

    @classmethod
    def number(cls, basis: Harmonics, value: Ratio) -> "Series":
        """A constant."""
        return _cleaned(basis, {CONSTANT: round(value * ONE)})

    @classmethod
    def variable(cls, basis: Harmonics, index: int) -> "Series":
        """The variable of this index."""
        return cls(basis, {1 << (HARMONIC_BITS + _POWER_BITS * index): ONE})

    @classmethod
    def cos_sin(cls, basis: Harmonics, index: int, multiple: Fraction) -> tuple["Series", "Series"]:
        """The cosine and sine of a multiple of a variable."""
        if not multiple:
            return cls.number(basis, 1), cls.number(basis, 0)
        size: Ratio = abs(multiple.numerator) if multiple.denominator == 1 else abs(multiple)
        return (
            cls(basis, {basis.single(index, size, is_sine=False): ONE}),
            cls(basis, {basis.single(index, size, is_sine=True): ONE if multiple > 0 else -ONE}),
        )

    def __bool__(self) -> bool:
        return bool(self.terms)

    def __neg__(self) -> "Series":
        return Series(self.basis, {key: -value for key, value in self.terms.items()})

    def __add__(self, other: "Series") -> "Series":
        if not isinstance(other, Series):
            return NotImplemented
        short, long = (self, other) if len(self.terms) < len(other.terms) else (other, self)
        if not short.terms:
            return long
        terms = long.terms.copy()
        for key, value in short.terms.items():
            total = terms.pop(key, 0) + value
            if not -NOISE < total < NOISE:
                terms[key] = total
        return Series(self.basis, terms)

    def __sub__(self, other: "Series") -> "Series":
        return self + -other

    def __mul__(self, other: "Series") -> "Series":
        if not isinstance(other, Series):
            return NotImplemented
        short, long = (self, other) if len(self.terms) < len(other.terms) else (other, self)
        if not short.terms:
            return short
        if short.terms == {CONSTANT: ONE}:
            return long
        terms: dict[int, int] = {}
        product, get = self.basis.product, terms.get
        for left, a in short.terms.items():
            left_trig = left & HARMONIC_MASK
            for right, b in long.terms.items():
                right_trig = right & HARMONIC_MASK
                powers, value = left - left_trig + right - right_trig, a * b >> BITS
                for harmonic, sign, halvings in product(right_trig, left_trig):
                    key = powers + harmonic
                    terms[key] = get(key, 0) + sign * (value >> halvings)
        return _cleaned(self.basis, terms)

    def derivative(self, index: int) -> "Series":
        """The partial derivative by the variable of this index."""
        shift = HARMONIC_BITS + _POWER_BITS * index
        terms: dict[int, int] = {}
        for key, value in self.terms.items():
            if power := key >> shift & _POWER_MASK:
                lowered = key - (1 << shift)
                terms[lowered] = terms.get(lowered, 0) + power * value
            harmonic, slope = self.basis.derivative(key & HARMONIC_MASK, index)
            if slope:
                turned = key - (key & HARMONIC_MASK) + harmonic
                terms[turned] = terms.get(turned, 0) + value * slope.numerator // slope.denominator
        return _cleaned(self.basis, terms)

    def largest(self) -> float:
        """The size of the largest coefficient."""
        return max(map(abs, self.terms.values()), default=0) / ONE

    def without_below(self, size: float) -> "Series":
        """This series without the terms whose coefficients are smaller than `size`."""
        least = int(size * ONE)
        return Series(self.basis, {k: x for k, x in self.terms.items() if abs(x) >= least})


def powers_of(key: int) -> Iterator[tuple[int, int]]:
    """The (variable, power) pairs of a term."""
    rest = key >> HARMONIC_BITS
    while rest:
        index = (rest.bit_length() - 1) // _POWER_BITS
        power = rest >> _POWER_BITS * index
        rest -= power << _POWER_BITS * index
        yield index, power


def _cleaned(basis: Harmonics, terms: dict[int, int]) -> Series:
    return Series(basis, {key: x for key, x in terms.items() if not -NOISE < x < NOISE})


def too_large(reason: str) -> InputError:
    """The error for a robot that exceeds a limit."""
    return InputError(
        f"This robot is too large for closed-form equations: {reason}. Choose fewer joints with "
        "--joints (in Python, load_robot's joints); the others are locked. For numbers at any "
        "size, use Model or `lagrange codegen`."
    )


def too_many_terms() -> InputError:
    """The error for a robot that proves too large while M is being built."""
    return too_large(
        f"M has more than {MOST_TERMS:,} terms. If its angles are typed as 1.5708, --round-angles "
        "removes most of them; so do numbers in place of --symbolic"
    )


def parallel_groups(mechanism: Mechanism, size: int) -> list[int]:
    """A group for each coordinate, shared by joints that turn in a row about parallel axes.

    Raises InputError for a robot past the limits above.
    """
    if len(mechanism.bodies) > MOST_JOINTS:
        raise too_large(f"{len(mechanism.bodies)} joints move, and the limit is {MOST_JOINTS}")
    groups = list(range(size))
    # For each body: the last turning axis in its frame, and that joint's coordinate.
    turning: dict[int, tuple[Array, int] | None] = {GROUND: None}
    chain, directions = {GROUND: 0}, {GROUND: 0}
    for index, body in enumerate(mechanism.bodies):
        chain[index], directions[index] = chain[body.parent] + 1, directions[body.parent]
        last = turning[body.parent]
        turning[index] = last = last and (body.placement[:3, :3].T @ last[0], last[1])
        if body.joint.kind == "prismatic":
            continue
        turning[index] = (np.array(body.joint.axis), body.coordinate)
        if last and np.linalg.norm(np.cross(last[0], body.joint.axis)) < _PARALLEL:
            kept, merged = sorted((groups[last[1]], groups[body.coordinate]))
            groups = [kept if group == merged else group for group in groups]
        else:
            directions[index] += 1
    if (longest := max(chain.values())) > MOST_IN_CHAIN:
        raise too_large(f"{longest} joints move in one chain, and the limit is {MOST_IN_CHAIN}")
    if (most := max(directions.values())) > MOST_DIRECTIONS:
        raise too_large(
            f"one chain turns about {most} axes that are not parallel to the one before, and the "
            f"limit is {MOST_DIRECTIONS}"
        )
    return groups

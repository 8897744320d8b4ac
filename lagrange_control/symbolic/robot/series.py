"""Poisson series: sums of coefficient × powers of variables × harmonic.

Every entry of a robot's M and V has this form. A series is a dictionary of its terms, so adding,
multiplying and differentiating are fast enough to derive a real arm in seconds. Coefficients are
fixed-point integers in units of 2⁻²⁵⁶, so the rounding left by terms that cancel is far smaller
than any real term, and is dropped.
"""

from collections.abc import Iterator
from fractions import Fraction

from lagrange_control.symbolic.robot.harmonics import CONSTANT, Harmonics, Ratio
from lagrange_control.symbolic.robot.size import MOST_TERMS, too_many_terms

BITS = 256
ONE = 1 << BITS
NOISE = 1 << 56  # 6e-61: what rounding leaves of terms that cancel

# A term's key is one integer: the harmonic's index in the low bits, then each variable's power.
# Adding the high parts of two keys multiplies the powers.
HARMONIC_BITS, _POWER_BITS = 24, 6
HARMONIC_MASK, _POWER_MASK = (1 << HARMONIC_BITS) - 1, (1 << _POWER_BITS) - 1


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

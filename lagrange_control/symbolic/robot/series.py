"""Sums of number × powers of variables × wave: the form of every entry of a robot's M and V.

Adding, multiplying and differentiating them is bookkeeping in a dictionary, which is why a real
arm takes seconds. Numbers are integers that count units of 2⁻²⁵⁶, so terms that should cancel
leave far less than any real term, and can be told from those.
"""

from collections.abc import Iterator
from fractions import Fraction

from lagrange_control.symbolic.robot.harmonics import CONSTANT, Ratio, Waves
from lagrange_control.symbolic.robot.size import MOST_TERMS, too_many_terms

BITS = 256
ONE = 1 << BITS
NOISE = 1 << 56  # 6e-61: what rounding leaves of terms that cancel

# A term's key is one integer: the wave's number in the low bits, then each variable's power.
# Adding the high parts of two keys multiplies the powers.
WAVE_BITS, _POWER_BITS = 24, 6
WAVE_MASK, _POWER_MASK = (1 << WAVE_BITS) - 1, (1 << _POWER_BITS) - 1


class Series:
    """An immutable sum of terms. NumPy arrays of these work as vectors and matrices."""

    __slots__ = ("terms", "waves")

    def __init__(self, waves: Waves, terms: dict[int, int]) -> None:
        if len(terms) > MOST_TERMS:
            raise too_many_terms()
        self.waves = waves
        self.terms = terms

    @classmethod
    def number(cls, waves: Waves, value: Ratio) -> "Series":
        """A constant."""
        return _cleaned(waves, {CONSTANT: round(value * ONE)})

    @classmethod
    def variable(cls, waves: Waves, index: int) -> "Series":
        """The variable of this index."""
        return cls(waves, {1 << (WAVE_BITS + _POWER_BITS * index): ONE})

    @classmethod
    def cos_sin(cls, waves: Waves, index: int, multiple: Fraction) -> tuple["Series", "Series"]:
        """The cosine and sine of a multiple of a variable."""
        if not multiple:
            return cls.number(waves, 1), cls.number(waves, 0)
        size: Ratio = abs(multiple.numerator) if multiple.denominator == 1 else abs(multiple)
        return (
            cls(waves, {waves.single(index, size, is_sine=False): ONE}),
            cls(waves, {waves.single(index, size, is_sine=True): ONE if multiple > 0 else -ONE}),
        )

    def __bool__(self) -> bool:
        return bool(self.terms)

    def __neg__(self) -> "Series":
        return Series(self.waves, {key: -value for key, value in self.terms.items()})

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
        return Series(self.waves, terms)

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
        product, get = self.waves.product, terms.get
        for left, a in short.terms.items():
            left_wave = left & WAVE_MASK
            for right, b in long.terms.items():
                right_wave = right & WAVE_MASK
                powers, value = left - left_wave + right - right_wave, a * b >> BITS
                for wave, sign, halvings in product(right_wave, left_wave):
                    key = powers + wave
                    terms[key] = get(key, 0) + sign * (value >> halvings)
        return _cleaned(self.waves, terms)

    def derivative(self, index: int) -> "Series":
        """The partial derivative by the variable of this index."""
        shift = WAVE_BITS + _POWER_BITS * index
        terms: dict[int, int] = {}
        for key, value in self.terms.items():
            if power := key >> shift & _POWER_MASK:
                lowered = key - (1 << shift)
                terms[lowered] = terms.get(lowered, 0) + power * value
            wave, slope = self.waves.derivative(key & WAVE_MASK, index)
            if slope:
                turned = key - (key & WAVE_MASK) + wave
                terms[turned] = terms.get(turned, 0) + value * slope.numerator // slope.denominator
        return _cleaned(self.waves, terms)

    def largest(self) -> float:
        """The size of the largest coefficient."""
        return max(map(abs, self.terms.values()), default=0) / ONE

    def without_below(self, size: float) -> "Series":
        """This series without the terms whose coefficients are smaller than `size`."""
        least = int(size * ONE)
        return Series(self.waves, {k: x for k, x in self.terms.items() if abs(x) >= least})


def powers_of(key: int) -> Iterator[tuple[int, int]]:
    """The (variable, power) pairs of a term."""
    rest = key >> WAVE_BITS
    while rest:
        index = (rest.bit_length() - 1) // _POWER_BITS
        power = rest >> _POWER_BITS * index
        rest -= power << _POWER_BITS * index
        yield index, power


def _cleaned(waves: Waves, terms: dict[int, int]) -> Series:
    return Series(waves, {key: x for key, x in terms.items() if not -NOISE < x < NOISE})

"""The fixed angles of a robot's description: which are exact, and which are rounded on request."""

import math
from fractions import Fraction

import mpmath

from lagrange_control.description.geometry import Vector
from lagrange_control.symbolic.robot.series import BITS

EXACT_WITHIN = 1e-11  # rad: π/2 written to 11 decimals is π/2
ROUNDED_WITHIN = 2e-3  # rad: 3.14 is 1.6e-3 from π

_PRECISE = mpmath.mp.clone()
_PRECISE.prec = BITS + 16


def decimal(value: float) -> Fraction:
    """The decimal fraction behind a float: 1/10 for 0.1, and 3/10 for 0.1 + 0.2."""
    return Fraction(f"{value:.15g}")


class Angles:
    """Turns angles and axes into precise numbers, and records what it rounds."""

    def __init__(self, *, rounding: bool) -> None:
        self._rounding = rounding
        self.rounded: list[str] = []
        self.nearly_exact = 0  # how many were kept, though they could have been rounded

    def cos_sin(self, angle: float, what: str) -> tuple[Fraction, Fraction]:
        """The cosine and sine of an angle, to 80 digits."""
        turns = Fraction(round(angle / math.pi * 12), 12)
        error = abs(angle - math.pi * turns)
        exact = error <= EXACT_WITHIN
        if not exact and error <= ROUNDED_WITHIN and turns.denominator in (1, 2, 4):
            exact = self._round(f"{what} from {angle:.12g} to {_multiple_of_pi(turns)}", error)
        given = turns if exact else decimal(angle)
        precise = (_PRECISE.pi if exact else _PRECISE.one) * given.numerator / given.denominator
        return _fraction(_PRECISE.cos(precise)), _fraction(_PRECISE.sin(precise))

    def axis(self, axis: Vector, what: str) -> list[Fraction]:
        """The axis with unit length, to 80 digits."""
        error = math.hypot(*sorted(axis, key=abs)[:2])
        nearest = tuple(round(x) for x in axis)
        if error <= EXACT_WITHIN or (
            error <= ROUNDED_WITHIN and self._round(f"{what} to {nearest}", error)
        ):
            return [Fraction(x) for x in nearest]
        parts = [_PRECISE.mpf(f"{x:.15g}" if abs(x) > EXACT_WITHIN else 0) for x in axis]
        return [_fraction(x / _PRECISE.norm(parts)) for x in parts]

    def _round(self, change: str, error: float) -> bool:
        if self._rounding:
            self.rounded.append(f"Rounded {change}, by {error:.2g} rad.")
        else:
            self.nearly_exact += 1
        return self._rounding


def _fraction(value: mpmath.mpf) -> Fraction:
    return Fraction(int(_PRECISE.nint(_PRECISE.ldexp(value, BITS))), 1 << BITS)


def _multiple_of_pi(turns: Fraction) -> str:
    top = {0: "0", 1: "pi", -1: "-pi"}.get(turns.numerator, f"{turns.numerator} pi")
    return top if turns.denominator == 1 else f"{top}/{turns.denominator}"

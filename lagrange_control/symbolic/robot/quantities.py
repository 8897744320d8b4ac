"""A robot's masses, lengths and inertias as series: numbers, or symbols that stand for them."""

from collections.abc import Sequence
from itertools import combinations_with_replacement, count
from typing import Any

import numpy as np
import sympy
from numpy.typing import NDArray

from lagrange_control.description.robot import Robot
from lagrange_control.errors import InputError
from lagrange_control.symbolic.robot.angles import Angles, decimal
from lagrange_control.symbolic.robot.formulas import Formulas, definitions, expression, rational
from lagrange_control.symbolic.robot.harmonics import Harmonics, Ratio
from lagrange_control.symbolic.robot.series import Series

Matrix = NDArray[Any]  # of Series

_OWN_NAME = "as the robot's file defines it"
_NO_LENGTH = 1e-13  # m: less than this is rounding error, and counts as zero
_NO_SHARE = 2e-11  # likewise, of the largest entry of an inertia tensor or of gravity


class Quantities:
    """Makes a series for each number of a robot, and names the symbols among them.

    A quantity is known by its owner (a joint or link) and its field, as in `Robot.symbols`. What
    is zero stays zero, unless the robot gives it a name.
    """

    def __init__(
        self,
        robot: Robot,
        basis: Harmonics,
        states: Sequence[Sequence[sympy.Symbol]],
        *,
        symbolic: bool,
        rounding: bool,
    ) -> None:
        """`states` are q, and then the other symbols whose names are taken."""
        self.basis = basis
        self.angles = Angles(rounding=rounding)
        self.symbols = list(states[0])  # the series' variables, by index
        self.values: dict[sympy.Symbol, float] = {}
        self.meanings: dict[sympy.Symbol, str] = {}
        self._symbolic = symbolic
        named = robot.symbols if symbolic else ()
        self._named = {(symbol.owner, symbol.field): symbol for symbol in named}
        self.has_names = bool(named)
        self._formulas = Formulas(basis, self.angles, self._formula_index)
        self._written = {
            key: expression(x.name) for key, x in self._named.items() if not x.name.isidentifier()
        }
        table = next((x.parameters for x in named if x.parameters), ())
        self._numbers = {name: number for name, number, _ in table}
        names = {symbol.name for symbol in named if symbol.name.isidentifier()}
        names |= {x.name for formula in self._written.values() for x in formula.free_symbols}
        self._definitions = definitions(table, names)
        names |= {x.name for formula in self._definitions.values() for x in formula.free_symbols}
        self._taken = {symbol.name for state in states for symbol in state}
        if clashes := sorted(self._taken & names):
            raise InputError(
                f"The robot's symbol {clashes[0]} is also the name of a position, velocity, "
                "acceleration or torque. Call it something else."
            )
        self._taken |= names

    def number(self, value: Ratio) -> Series:
        """A constant."""
        return Series.number(self.basis, value)

    def array(self, values: Any) -> Matrix:
        """A vector or matrix of constants."""
        array: Matrix = np.frompyfunc(self.number, 1, 1)(np.array(values, dtype=object))
        return array

    def is_named(self, owner: str, fields: Sequence[str]) -> bool:
        """Whether the robot has a symbol of its own for any of these."""
        return any((owner, field) in self._named for field in fields)

    def agrees(self, owner: str, fields: Sequence[str], series: Matrix) -> bool:
        """Whether each of these fields that the robot names is equal to its series."""
        return not any(
            x - self.scalar(0.0, owner, field, "", _OWN_NAME)
            for field, x in zip(fields, series, strict=True)
            if self.is_named(owner, [field])
        )

    def scalar(self, value: float, owner: str, field: str, name: str, meaning: str) -> Series:
        """One quantity. A symbol that is made for it has a positive value."""
        if (owner, field) in self._written:
            return self._formulas.series(self._written[owner, field])
        if named := self._named.get((owner, field)):
            plain = abs(named.factor) == 1 and named.value > 0
            index = self._index(named.name, named.value, meaning if plain else _OWN_NAME)
            return Series.variable(self.basis, index) * self.number(rational(named.factor))
        if not (value and self._symbolic):
            return self.number(decimal(value))
        variable = Series.variable(self.basis, self._index(self._unused(name), abs(value), meaning))
        return variable if value > 0 else -variable

    def vector(
        self, values: Sequence[float], owner: str, prefix: str, name: str, meaning: str
    ) -> Matrix:
        """Fields prefix + x, y, z. `name` has {} for the letter, left out if one is enough."""
        least = _NO_SHARE * max(map(abs, values)) if prefix == "g" else _NO_LENGTH
        kept = [x if abs(x) > least else 0.0 for x in values]
        several = np.count_nonzero(kept) > 1
        return np.array(
            [
                self.scalar(
                    x,
                    owner,
                    prefix + letter,
                    name.format(letter if several else ""),
                    meaning.replace("{}", ("-" if x < 0 else "") + letter, 1),
                )
                for x, letter in zip(kept, "xyz", strict=True)
            ]
        )

    def tensor(self, values: Sequence[Sequence[float]], link: str, label: str) -> Matrix:
        """A link's inertia about its centre of mass."""
        least = _NO_SHARE * np.abs(values).max()
        tensor = self.array(np.zeros((3, 3), dtype=int))
        for i, j in combinations_with_replacement(range(3), 2):
            value, axes = values[i][j] if abs(values[i][j]) > least else 0.0, "xyz"[i] + "xyz"[j]
            entry = ("-" if value < 0 else "") + axes
            meaning = f"{entry} inertia of {link} about its centre of mass, kg m^2"
            tensor[i, j] = tensor[j, i] = self.scalar(
                value, link, f"i{axes}", f"I{axes}{label}", meaning
            )
        return tensor

    def cos_sin(self, angle: float, joint: str, field: str) -> tuple[Series, Series]:
        """The cosine and sine of a fixed angle. It is a symbol only if the robot names it."""
        if (joint, field) in self._written:
            return self._formulas.cos_sin(self._written[joint, field], f"the {field} of {joint}")
        if named := self._named.get((joint, field)):
            meaning = f"{field} of {joint}, rad" if named.factor == 1 else _OWN_NAME
            index = self._index(named.name, named.value, meaning)
            return Series.cos_sin(self.basis, index, rational(named.factor))
        cos, sin = self.angles.cos_sin(angle, f"the {field} of {joint}")
        return self.number(cos), self.number(sin)

    def define(self) -> dict[sympy.Symbol, sympy.Expr]:
        """The formula of each symbol so far that has one. Its own symbols join `values`."""
        used = {}
        for symbol, formula in self._definitions.items():
            if symbol in self.values:
                used[symbol] = formula
                self._add_names(formula)
        return used

    def _add_names(self, formula: sympy.Expr) -> None:
        for name in sorted(symbol.name for symbol in formula.free_symbols):
            self._index(name, self._numbers[name], _OWN_NAME)

    def _index(self, name: str, value: float, meaning: str) -> int:
        symbol = sympy.Symbol(name)
        if symbol not in self.values:
            self.symbols.append(symbol)
            self.values[symbol] = float(value)
        if self.meanings.get(symbol, _OWN_NAME) == _OWN_NAME:
            self.meanings[symbol] = meaning
        return self.symbols.index(symbol)

    def _formula_index(self, part: sympy.Expr) -> int:
        """The variable for a parameter, or for a part of a formula that is not multiplied out."""
        self._add_names(part)
        if part not in self.symbols:
            self.symbols.append(part)
        return self.symbols.index(part)

    def _unused(self, name: str) -> str:
        """m2 for the first mass that joint 2 moves, then m2_2, m2_3 for those fixed to it."""
        numbers = count(2)
        candidate = name
        while candidate in self._taken:
            candidate = f"{name}_{next(numbers)}"
        self._taken.add(candidate)
        return candidate

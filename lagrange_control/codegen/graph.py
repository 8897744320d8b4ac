"""An expression graph, traced with constant folding and common-subexpression elimination.

The algorithms are ordinary Python. Run on floats they give numbers. Run on `Value`s they leave a
graph of the operations that this one robot needs.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Scalar = Any  # a float or a Value
Terms = NDArray[np.object_]  # a vector or matrix of those
CALLS: dict[str, Callable[[float], float]] = {
    "abs": abs,
    "sign": lambda x: float(np.sign(x)),
    "saturate": lambda x: min(max(x, -1.0), 1.0),
}


@dataclass(eq=False, slots=True)
class Node:
    """One input or operation. Constants are positive floats, since a Value carries the sign."""

    operator: str  # "input", "sin", "cos", one of CALLS, or one of + - * /
    operands: tuple["Node | float", ...]
    order: int
    section: str
    name: str = ""
    name_is_negated: bool = False


class Graph:
    """The nodes of one function, each after its operands."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.section = ""  # a heading for the operations that follow
        self._known: dict[tuple[object, ...], Node] = {}
        self._names: set[str] = set()

    def input(self, name: str) -> "Value":
        """A number that is known only when the code runs."""
        self.nodes.append(Node("input", (), len(self.nodes), "", name))
        self._names.add(name)
        return Value(self, self.nodes[-1])

    def apply(self, operator: str, *operands: Node | float, negated: bool = False) -> "Value":
        """The result of an operation, which is recorded only the first time."""
        key = (operator, *operands)
        if (node := self._known.get(key)) is None:
            node = self._known[key] = Node(operator, operands, len(self.nodes), self.section)
            self.nodes.append(node)
        return Value(self, node, negated)

    def name(self, name: str, value: Scalar) -> None:
        """Suggest a variable's name for a scalar, or name + x, y, z for a vector."""
        if isinstance(value, np.ndarray):
            for axis, component in zip("xyz", value, strict=True):
                self.name(name + axis, component)
        elif isinstance(value, Value) and not value.node.name and name not in self._names:
            value.node.name, value.node.name_is_negated = name, value.negated
            self._names.add(name)


@dataclass(eq=False, slots=True)  # never changed, though freezing it would slow every trace
class Value:
    """± a node. With the sign kept apart, a − b and b − a are one operation."""

    graph: Graph
    node: Node
    negated: bool = False

    def __neg__(self) -> "Value":
        return Value(self.graph, self.node, not self.negated)

    def __abs__(self) -> Scalar:
        return call("abs", self)

    def __add__(self, other: Scalar) -> Scalar:
        if isinstance(other, np.ndarray):
            return NotImplemented
        if is_zero(other):
            return self
        (a, a_negated), (b, b_negated) = _in_order(self, other)
        if a is b:
            return 2.0 * self if a_negated == b_negated else 0.0
        return self.graph.apply("+" if a_negated == b_negated else "-", a, b, negated=a_negated)

    def __mul__(self, other: Scalar) -> Scalar:
        if isinstance(other, np.ndarray):
            return NotImplemented
        if not isinstance(other, Value):
            if other == 0:
                return 0.0
            if abs(other) == 1:
                return self if other > 0 else -self
            if self.node.operator == "*":
                factor, rest = self.node.operands
                if isinstance(factor, float) and isinstance(rest, Node):
                    return Value(self.graph, rest, self.negated) * (factor * other)
        (a, a_negated), (b, b_negated) = _in_order(self, other)
        return self.graph.apply("*", a, b, negated=a_negated != b_negated)

    def __sub__(self, other: Scalar) -> Scalar:
        return self + -other

    def __rsub__(self, other: Scalar) -> Scalar:
        return -self + other

    def __rtruediv__(self, other: float) -> Scalar:
        return other * self.graph.apply("/", 1.0, self.node, negated=self.negated)

    __radd__ = __add__
    __rmul__ = __mul__


def is_zero(value: Scalar) -> bool:
    """Whether a scalar is zero in every state."""
    return not isinstance(value, Value) and value == 0


def cos_sin(angle: Scalar) -> tuple[Scalar, Scalar]:
    """The cosine and the sine."""
    if not isinstance(angle, Value):
        return math.cos(angle), math.sin(angle)
    apply = angle.graph.apply
    return apply("cos", angle.node), apply("sin", angle.node, negated=angle.negated)


def call(name: str, x: Scalar) -> Scalar:
    """One of CALLS. The first is an even function, and the others are odd."""
    if not isinstance(x, Value):
        return CALLS[name](x)
    return x.graph.apply(name, x.node, negated=x.negated and name != "abs")


def terms(values: Any) -> Terms:
    """An array that can hold floats and Values."""
    return np.array(values, dtype=object)


def zeros(*shape: int) -> Terms:
    """Terms that are all zero."""
    return np.full(shape, 0.0, dtype=object)


def _in_order(first: Value, second: Scalar) -> list[tuple[Node | float, bool]]:
    if not isinstance(second, Value):
        return [(abs(float(second)), bool(second < 0)), (first.node, first.negated)]
    if second.node.order < first.node.order:
        first, second = second, first
    return [(first.node, first.negated), (second.node, second.negated)]

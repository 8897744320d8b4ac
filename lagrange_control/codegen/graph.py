"""An expression graph with folded constants and shared subexpressions, and its listing.

The algorithms are ordinary Python. Run on floats they give numbers. Run on `Value`s they leave a
graph of the operations that this one robot needs.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Scalar = Any  # a float or a Value
Terms = NDArray[np.object_]  # a vector or matrix of those
CALLS: dict[str, Callable[[float], float]] = {
    "abs": abs,
    "sign": lambda x: float(np.sign(x)),
    "saturate": lambda x: min(max(x, -1.0), 1.0),
}

_LONGEST = 6  # operations in an expression before it gets a variable of its own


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


class Statement(NamedTuple):
    """target = expression. The target is a new variable, or an index into the flat results.

    One of CALLS is always a whole expression, of a variable: name(x).
    """

    target: str | int
    expression: str
    reads: tuple[str, ...]
    section: str


@dataclass
class Listing:
    """Run `angles`, then `statements`. Entries of the result that get no statement are zero."""

    inputs: set[str] = field(default_factory=set)  # those that are read
    angles: list[Statement] = field(default_factory=list)  # target k defines sk and ck
    statements: list[Statement] = field(default_factory=list)
    has_zeros: bool = False
    operations: Counter[str] = field(default_factory=Counter)


@dataclass(slots=True)
class _Text:
    """An expression, less the minus sign in front of it."""

    negated: bool
    text: str
    operator: str = ""
    reads: tuple[str, ...] = ()
    size: int = 0

    def bracketed(self, operators: str) -> str:
        return f"({self.text})" if self.operator and self.operator in operators else self.text

    def signed(self) -> str:
        return f"-{self.bracketed('+-')}" if self.negated else self.text


def listing(graph: Graph, result: Terms, number: Callable[[float], str] = repr) -> Listing:
    """The operations that `result` needs. One that is used only once is inlined."""
    return _Writer(graph, result, number).listing


class _Writer:
    def __init__(self, graph: Graph, result: Terms, number: Callable[[float], str]) -> None:
        self.listing = Listing()
        self._number = number
        self._variables: dict[Node, _Text] = {}
        self._angles: dict[Node | float, str] = {}
        self._within_angles: set[Node] = set()
        self._temporaries = 0
        stores: dict[Node, list[tuple[int, bool]]] = defaultdict(list)
        for index, value in enumerate(result.ravel().tolist()):
            if isinstance(value, Value):
                stores[value.node].append((index, value.negated))
            elif is_zero(value):
                self.listing.has_zeros = True
            else:
                self._assign(index, self._text(abs(float(value)), value < 0), "Constant entries")
        uses = Counter({node: len(targets) for node, targets in stores.items()})
        for node in filter(uses.__getitem__, reversed(graph.nodes)):
            operands = [operand for operand in node.operands if isinstance(operand, Node)]
            uses.update(operands * 2 if node.operator in CALLS else operands)  # it needs a variable
            if node.operator in ("sin", "cos") or node in self._within_angles:
                self._within_angles.update(operands)
        for node in filter(uses.__getitem__, graph.nodes):
            self._define(node, shared=uses[node] > 1, stored=node in stores)
            for index, negated in stores.get(node, ()):
                self._assign(index, self._text(node, negated), node.section)

    def _define(self, node: Node, *, shared: bool, stored: bool) -> None:
        if node.operator == "input":
            self.listing.inputs.add(node.name)
            self._variables[node] = _Text(False, node.name, reads=(node.name,))
        elif node.operator in ("sin", "cos"):
            name = f"{node.operator[0]}{self._angle(node.operands[0])}"
            self._variables[node] = _Text(False, name, reads=(name,))
        elif node.operator in CALLS:
            (argument,), self._temporaries = node.operands, self._temporaries + 1
            text, name = self._text(argument, False), f"t{self._temporaries}"
            self._assign(name, _Text(False, f"{node.operator}({text.text})", "", text.reads), "")
            negated = text.negated and node.operator != "abs"
            self._variables[node] = _Text(negated, name, reads=(name,))
        else:
            self.listing.operations[node.operator] += 1
            if node in self._within_angles:  # the angles come before every statement
                return
            text = self._text(node, node.name_is_negated)
            if shared or (not stored and (node.name or text.size >= _LONGEST)):
                negated = node.name_is_negated
                if not node.name:  # a temporary may as well hold whichever sign is simpler
                    negated, text.negated = text.negated, False
                    self._temporaries += 1
                name = node.name or f"t{self._temporaries}"
                self._assign(name, text, node.section)
                self._variables[node] = _Text(negated, name, reads=(name,))

    def _angle(self, angle: Node | float) -> str:
        """The label k in sk and ck: the coordinate's index, with a suffix for a mimic joint."""
        if angle not in self._angles:
            text = self._text(angle, False)
            label = text.reads[0].removeprefix("q")
            if label in self._angles.values():
                label += f"_{len(self._angles)}"
            self._angles[angle] = label
            self.listing.angles.append(Statement(label, text.signed(), text.reads, ""))
        return self._angles[angle]

    def _assign(self, target: str | int, text: _Text, section: str) -> None:
        self.listing.statements.append(Statement(target, text.signed(), text.reads, section))

    def _text(self, node: Node | float, negated: bool) -> _Text:
        """±node, bracketed so that every language rounds in the same order."""
        if not isinstance(node, Node):
            return _Text(negated, self._number(node))
        if variable := self._variables.get(node):
            return _Text(variable.negated != negated, variable.text, "", variable.reads)
        operator, (first, second) = node.operator, node.operands
        a = self._text(first, negated)
        b = self._text(second, operator in "+-" and negated != (operator == "-"))
        if operator in "*/":
            negated, text = a.negated != b.negated, f"{a.bracketed('+-')}{operator}"
            text += b.bracketed("+-*/")
        else:
            if (a.negated, -a.size) > (b.negated, -b.size):
                a, b = b, a
            negated, operator = a.negated, "+" if a.negated == b.negated else "-"
            text = f"{a.text} {operator} {b.bracketed('+-')}"
        return _Text(negated, text, operator, a.reads + b.reads, a.size + b.size + 1)

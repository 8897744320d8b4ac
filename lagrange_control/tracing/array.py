"""An array that records what NumPy is asked to do with it, in the graph of the code generator.

Truth values are 0 and 1. Python's `if` cannot be recorded: use `np.where`, or `branch`.
"""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from lagrange_control.codegen.graph import Node, Scalar, Terms, Value, call, cos_sin
from lagrange_control.tracing import linear_algebra


class Operation(NamedTuple):
    """What it does to numbers, in NumPy and as a C expression of {0}, {1} and {2}."""

    numpy: Callable[..., Any]
    c: str


OPERATIONS = {
    "+": Operation(np.add, "{0} + {1}"),
    "-": Operation(np.subtract, "{0} - {1}"),
    "*": Operation(np.multiply, "{0} * {1}"),
    "/": Operation(np.true_divide, "{0} / {1}"),
    "<": Operation(np.less, "{0} < {1}"),
    "<=": Operation(np.less_equal, "{0} <= {1}"),
    "==": Operation(np.equal, "{0} == {1}"),
    "min": Operation(np.minimum, "{0} < {1} ? {0} : {1}"),
    "max": Operation(np.maximum, "{0} > {1} ? {0} : {1}"),
    "where": Operation(np.where, "{0} != 0 ? {1} : {2}"),
    "negative": Operation(np.negative, "-{0}"),
    "copy": Operation(np.positive, "{0}"),
    "abs": Operation(np.abs, "fabs({0})"),
    "sign": Operation(np.sign, "({0} > 0) - ({0} < 0)"),
    "saturate": Operation(lambda x: np.clip(x, -1, 1), "{0} < -1 ? -1 : {0} > 1 ? 1 : {0}"),
    "arctan2": Operation(np.arctan2, "atan2({0}, {1})"),
    **{
        name: Operation(getattr(np, name), name + "({0})")
        for name in ("sqrt", "sin", "cos", "exp", "expm1", "log", "tanh", "rint", "floor")
    },
}


class Untraceable(TypeError):
    """Code asked a traced array for something that only a number can give."""


def operand(x: Scalar) -> Node | float:
    """A scalar as an operation takes it, with its sign applied."""
    if not isinstance(x, Value):
        return float(x)
    return x.graph.apply("negative", x.node).node if x.negated else x.node


def _apply(name: str, *scalars: Scalar) -> Scalar:
    for x in scalars:
        if isinstance(x, Value):
            return x.graph.apply(name, *map(operand, scalars))
    with np.errstate(all="ignore"):
        return float(OPERATIONS[name].numpy(*scalars))


def _where(condition: Scalar, a: Scalar, b: Scalar) -> Scalar:
    if not isinstance(condition, Value):
        return a if condition else b
    if isinstance(a, Value) and isinstance(b, Value) and a.negated == b.negated:
        if a.node is b.node:
            return a
        return a.graph.apply("where", condition.node, a.node, b.node, negated=a.negated)
    if not isinstance(a, Value) and not isinstance(b, Value) and a == b:
        return a
    return _apply("where", condition, a, b)


def _divide(a: Scalar, b: Scalar) -> Scalar:
    return a * (1.0 / b if isinstance(b, Value) else _apply("/", 1.0, b))


def _power(x: Scalar, exponent: Scalar) -> Scalar:
    if isinstance(exponent, Value) or exponent not in range(9):
        return _apply("exp", exponent * _apply("log", x))
    return math.prod([x] * int(exponent), start=1.0)


def _either(a: Scalar, b: Scalar) -> Scalar:
    for known, other in ((a, b), (b, a)):
        if not isinstance(known, Value):
            return 1.0 if known else other
    return _apply("max", a, b)


def _named(name: str) -> Callable[..., Scalar]:
    return functools.partial(_apply, name)


_UFUNCS: dict[str, Callable[..., Scalar]] = {
    "add": lambda a, b: a + b,
    "subtract": lambda a, b: a - b,
    "multiply": lambda a, b: a * b,
    "divide": _divide,
    "power": _power,
    "square": lambda x: x * x,
    "negative": lambda x: -x,
    "absolute": abs,
    "sign": functools.partial(call, "sign"),
    "cos": lambda x: cos_sin(x)[0],
    "sin": lambda x: cos_sin(x)[1],
    "minimum": _named("min"),
    "maximum": _named("max"),
    "less": _named("<"),
    "less_equal": _named("<="),
    "greater": lambda a, b: _apply("<", b, a),
    "greater_equal": lambda a, b: _apply("<=", b, a),
    "equal": _named("=="),
    "not_equal": lambda a, b: 1.0 - _apply("==", a, b),
    "isfinite": lambda x: _apply("<", abs(x), math.inf),
    "isnan": lambda x: 1.0 - _apply("==", x, x),
    "bitwise_and": lambda a, b: a * b,
    "bitwise_or": _either,
    "invert": lambda x: 1.0 - x,
    **{x: _named(x) for x in ("sqrt", "exp", "expm1", "log", "tanh", "rint", "floor", "arctan2")},
}
_SYNONYMS = {"true_divide": "divide", "logical_not": "invert", "fabs": "absolute"}
_SYNONYMS |= {"logical_and": "bitwise_and", "logical_or": "bitwise_or"}


def terms_of(x: Any) -> Terms:
    """Numbers, traced arrays or lists of them, as an array of floats and Values."""
    if isinstance(x, Traced):
        return x.terms
    if isinstance(x, list | tuple) and len(x):
        return np.stack([terms_of(part) for part in x])
    array = np.asarray(x)
    if array.dtype != object:
        return array.astype(np.float64).astype(object)
    scalars = [y.terms.item() if isinstance(y, Traced) else y for y in array.flat]
    return np.array(scalars, dtype=object).reshape(array.shape)


def traced(x: Any) -> "Traced":
    """The same as a traced array."""
    return Traced(terms_of(x))


def elementwise(function: Callable[..., Scalar], *arrays: Any) -> "Traced":
    """A function of scalars, with NumPy's broadcasting."""
    parts = np.broadcast(*map(terms_of, arrays), 0)
    scalars = [function(*each[:-1]) for each in parts]
    return Traced(np.array(scalars, dtype=object).reshape(parts.shape))


def _reduction(name: str) -> Callable[..., "Traced"]:
    def reduce(x: Any, axis: int | None = None) -> "Traced":
        rows = list(terms_of(x).reshape(-1, 1) if axis is None else np.moveaxis(x.terms, axis, 0))
        while len(rows) > 1:  # in pairs, so that no operation waits for a long chain
            pairs = zip(rows[::2], rows[1::2], strict=False)
            odd = rows[len(rows) // 2 * 2 :]
            rows = [elementwise(_UFUNCS[name], *pair).terms for pair in pairs] + odd
        return Traced(rows[0][0] if axis is None else rows[0])

    return reduce


def _on_terms(function: Callable[..., Any], arrays: int = 1) -> Callable[..., Any]:
    """A function that only moves, adds and multiplies, so that NumPy can run it on the terms."""

    def run(*arguments: Any, **options: Any) -> "Traced":
        given = [*map(terms_of, arguments[:arrays]), *arguments[arrays:]]
        return Traced(function(*given, **options))

    return run


class Traced(NDArrayOperatorsMixin):
    """`terms` is never changed in place, so that a branch can keep it and compare."""

    def __init__(self, terms: Any, *, is_view: bool = False) -> None:
        self.terms: Terms = np.asarray(terms, dtype=object)
        self._is_view = is_view

    shape = property(lambda self: self.terms.shape)
    ndim = property(lambda self: self.terms.ndim)
    size = property(lambda self: self.terms.size)
    T = property(lambda self: Traced(self.terms.T, is_view=True))
    dot = _on_terms(np.dot, 2)
    copy = _on_terms(np.copy)
    ravel = _on_terms(np.ravel)
    diagonal = _on_terms(np.diagonal)
    trace = _on_terms(np.trace)
    reshape = _on_terms(np.ndarray.reshape)
    sum = _reduction("add")
    min = _reduction("minimum")
    max = _reduction("maximum")
    any = _reduction("bitwise_or")
    all = _reduction("bitwise_and")

    def clip(self, low: Any, high: Any) -> Any:
        return _clip(self, low, high)

    def __len__(self) -> int:
        return len(self.terms)

    def __iter__(self) -> Iterator["Traced"]:
        return (self[k] for k in range(len(self)))

    def __getitem__(self, index: Any) -> "Traced":
        return Traced(self.terms[index], is_view=True)

    def __setitem__(self, index: Any, values: Any) -> None:
        if self._is_view:
            raise Untraceable("it writes to a slice of an array, and not to the array itself")
        self.terms = self.terms.copy()
        self.terms[index] = terms_of(values)[()]

    def __float__(self) -> float:
        if isinstance(value := self.terms.item(), Value):
            raise Untraceable("it needs a number that is known only in the loop. Use np.where")
        return float(value)

    def __bool__(self) -> bool:
        return bool(float(self))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        name = _SYNONYMS.get(ufunc.__name__, ufunc.__name__)
        if name == "matmul":
            return Traced(np.matmul(*map(terms_of, inputs)))
        if name not in _UFUNCS or method != "__call__" or options.keys() - {"out"}:
            raise Untraceable(f"np.{ufunc.__name__} cannot be traced in this form")
        return elementwise(_UFUNCS[name], *inputs)  # after `x += y`, x names this new array

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        if function not in _FUNCTIONS:
            raise Untraceable(f"np.{function.__name__} cannot be traced")
        return _FUNCTIONS[function](*arguments, **options)


def _concatenate(parts: Any, axis: int = 0) -> Traced:
    return Traced(np.concatenate([terms_of(part) for part in parts], axis))


def _clip(x: Any, low: Any, high: Any) -> Any:
    raised = x if low is None else np.maximum(x, low)
    return raised if high is None else np.minimum(raised, high)


def _argmax(x: Traced) -> Any:
    index, largest = 0.0, x.max()
    for k in reversed(range(len(x))):
        index = np.where(x[k] == largest, k, index)  # type: ignore[assignment]
    return index


def _with_traced(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *arrays: function(*map(traced, arrays))


_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.where: functools.partial(elementwise, _where),
    np.clip: _clip,
    np.argmax: _argmax,
    np.concatenate: _concatenate,
    np.sum: Traced.sum,
    np.max: Traced.max,
    np.min: Traced.min,
    np.any: Traced.any,
    np.all: Traced.all,
    np.zeros_like: lambda x: traced(np.zeros(x.shape)),
    np.ones_like: lambda x: traced(np.ones(x.shape)),
    np.diag: lambda x: x.diagonal() if x.ndim == 2 else np.eye(len(x)) * x,
    np.linalg.norm: lambda x: np.sqrt((x * x).sum()),
    np.linalg.solve: _with_traced(linear_algebra.solve),
    np.linalg.inv: lambda x: np.linalg.solve(x, np.eye(len(x))),
    np.linalg.eigh: _with_traced(linear_algebra.eigh),
    np.cross: lambda a, b: a[[1, 2, 0]] * b[[2, 0, 1]] - a[[2, 0, 1]] * b[[1, 2, 0]],
    **{x: _on_terms(x, 2) for x in (np.dot, np.outer)},
    **{x: _on_terms(x) for x in (np.stack, np.repeat, np.transpose, np.reshape, np.trace, np.copy)},
}

"""From a method of a tree of parts to a program on one flat memory."""

import copy
import inspect
import traceback
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lagrange_control.codegen.graph import Graph, Node, Value
from lagrange_control.errors import InputError
from lagrange_control.tracing.array import Traced, Untraceable, operand, terms_of

MOST_OPERATIONS = 400_000
_NUMBERS = np.ndarray, float, np.bool_
_CONSTANTS = bool, int, str, tuple, type(None)
_LIBRARIES = str(Path(np.__file__).parent), str(Path(__file__).parent)


class TraceError(InputError):
    """Code that runs in NumPy, but cannot be traced."""


class TooLong(TraceError):
    """Code of more than MOST_OPERATIONS."""


class Part:
    """An object whose methods can be traced.

    Its arrays and floats are inputs of the traced code. Those that the class annotates are its
    state, which the code may replace, and the others are parameters. Bools, ints, strings and
    tuples are constants, so that the code is traced again for other values of them.
    """


class Field(NamedTuple):
    """An array or a float of a part, and where it lies in the memory."""

    owner: Part
    name: str
    place: slice
    shape: tuple[int, ...]
    is_state: bool
    is_truth: bool


class Layout:
    """The `fields` of a tree of parts by their paths, such as "brake.springs", and their values.

    Trees of the same `structure` have the same programs.
    """

    def __init__(self, root: Part) -> None:
        self.root, self.size = root, 0
        self.fields: dict[str, Field] = {}
        structure: list[object] = []
        for prefix, part in _parts(root, "", set()):
            structure.append(type(part))
            state = _annotated(type(part).__mro__)
            for name, value in vars(part).items():
                if isinstance(value, _NUMBERS):
                    array = np.asarray(value)
                    place = slice(self.size, self.size + array.size)
                    field = Field(
                        part, name, place, array.shape, name in state, array.dtype == bool
                    )
                    self.fields[prefix + name], self.size = field, place.stop
                    structure.append((name, array.shape))
                elif isinstance(value, _CONSTANTS) and not _holds_parts(value):
                    structure.append((name, value))
        self.structure = tuple(structure)

    def values(self) -> np.ndarray:
        """The memory, as the parts have it now."""
        arrays = [getattr(field.owner, field.name) for field in self.fields.values()]
        return np.concatenate(arrays, axis=None, dtype=np.float64)


def _parts(part: Part, prefix: str, seen: set[int]) -> Iterator[tuple[str, Part]]:
    if id(part) in seen:
        return
    seen.add(id(part))
    yield prefix, part
    for name, value in vars(part).items():
        if isinstance(value, Part):
            yield from _parts(value, f"{prefix}{name}.", seen)
        elif _holds_parts(value):
            for each in value:
                yield from _parts(each, f"{prefix}{name}.{type(each).__name__}.", seen)


def _holds_parts(value: object) -> bool:
    return isinstance(value, tuple) and bool(value) and isinstance(value[0], Part)


@cache
def _annotated(kinds: tuple[type, ...]) -> frozenset[str]:
    return frozenset(name for kind in kinds for name in inspect.get_annotations(kind))


class Program(NamedTuple):
    """Operations, and then the `stores` of their results to the memory.

    The operator "if" skips to its "end" while its operand is zero. An input's name is its index.
    """

    nodes: list[Node]
    stores: dict[int, Node | float]


class _Recording(Graph):
    def __init__(self, state: list[Field]) -> None:
        super().__init__()
        self.state = state

    def side(self, condition: Value, function: Callable[[], Any] | None) -> tuple[Any, list[Any]]:
        """Record one side of a branch. Give its result and its state, and restore the state."""
        before = [terms_of(getattr(field.owner, field.name)) for field in self.state]
        if function is None:
            return None, before
        self.nodes.append(Node("if", (condition.node,), len(self.nodes), ""))
        known = len(self._known)
        result = function()
        while len(self._known) > known:  # what follows must not count on this side having run
            self._known.popitem()
        self.nodes.append(Node("end", (), len(self.nodes), ""))
        if len(self.nodes) > MOST_OPERATIONS:
            raise TooLong(f"The code takes more than {MOST_OPERATIONS} operations.")
        after = [terms_of(getattr(field.owner, field.name)) for field in self.state]
        for field, terms in zip(self.state, before, strict=True):
            setattr(field.owner, field.name, Traced(terms))
        return result, after


def branch(
    condition: Any, then: Callable[[], Any], otherwise: Callable[[], Any] | None = None
) -> Any:
    """`then() if condition else otherwise()`, in a form that can be traced.

    Only the side that is chosen runs. Both may change state, and return arrays or tuples of them.
    """
    value = condition.terms.item() if isinstance(condition, Traced) else condition
    if not isinstance(value, Value):
        return then() if value else otherwise and otherwise()
    graph = value.graph
    assert isinstance(graph, _Recording)
    first, first_state = graph.side(value, then)
    second, second_state = graph.side(graph.apply("==", value.node, 0.0), otherwise)
    for field, a, b in zip(graph.state, first_state, second_state, strict=True):
        setattr(field.owner, field.name, Traced(a) if a is b else np.where(condition, a, b))
    return _merged(condition, first, second)


def _merged(condition: Any, first: Any, second: Any) -> Any:
    if isinstance(first, tuple):
        parts = [_merged(condition, a, b) for a, b in zip(first, second, strict=True)]
        return first._make(parts) if hasattr(first, "_make") else tuple(parts)
    return None if second is None else np.where(condition, terms_of(first), terms_of(second))


def trace(layout: Layout, function: Callable[[Any], object], *, sealed: bool = True) -> Program:
    """The program of `function(root)`, traced on a copy of the parts.

    While `sealed`, the copies lack every attribute that is no field or constant, and only the state
    may change. The program then holds for each tree of the same structure.
    """
    copies = _copies(layout.root, sealed)
    fields = [field._replace(owner=copies[id(field.owner)]) for field in layout.fields.values()]
    state = [field for field in fields if field.is_state or not sealed]
    graph = _Recording(state)
    inputs = np.array([graph.input(str(k)) for k in range(layout.size)], dtype=object)
    for field in fields:
        setattr(field.owner, field.name, Traced(inputs[field.place].reshape(field.shape)))
    before = [(part, dict(vars(part))) for part in copies.values()]
    try:
        with np.errstate(all="ignore"):  # both sides of a `where` are folded
            function(copies[id(layout.root)])
    except Exception as error:
        if sealed or isinstance(error, TooLong):
            raise
        raise TraceError(_blame(error)) from error
    finally:  # the collector cannot see through NumPy's arrays, so this cycle would stay for ever
        graph.state = []
    changeable = {(id(field.owner), field.name) for field in state}
    for part, attributes in before:
        for name, value in vars(part).items():
            if value is not attributes.get(name) and (id(part), name) not in changeable:
                raise TraceError(f"{type(part).__name__}.{name} changes, but is no array of state.")
    stores: dict[int, Node | float] = {}
    for field in state:
        terms = np.broadcast_to(terms_of(getattr(field.owner, field.name)), field.shape)
        for index, value in enumerate(terms.flat, field.place.start):
            result = operand(value)
            if isinstance(result, Node) and result.operator == "input":
                if result.order == index:
                    continue
                result = graph.apply("copy", result).node  # another store may overwrite it first
            stores[index] = result
    return Program(_needed(graph.nodes, stores), stores)


def _copies(root: Part, sealed: bool) -> dict[int, Part]:
    copies = {id(part): copy.copy(part) for _, part in _parts(root, "", set())}
    for part in copies.values():
        for name, value in list(vars(part).items()):
            if isinstance(value, Part):
                vars(part)[name] = copies[id(value)]
            elif _holds_parts(value):
                vars(part)[name] = tuple(copies[id(each)] for each in value)
            elif sealed and not isinstance(value, _NUMBERS + _CONSTANTS):
                del vars(part)[name]
    return copies


def _needed(nodes: list[Node], stores: dict[int, Node | float]) -> list[Node]:
    needed: set[object] = set(stores.values())
    kept: list[Node] = []
    for node in reversed(nodes):
        if node.operator == "if" and kept[-1].operator == "end":
            kept.pop()
        elif node in needed or node.operator in ("if", "end"):
            needed.update(node.operands)
            kept.append(node)
    return [node for node in reversed(kept) if node.operator != "input"]


def _blame(error: Exception) -> str:
    """The innermost line that is neither NumPy's nor the tracer's."""
    frames = traceback.extract_tb(error.__traceback__)
    frame = next(x for x in frames[::-1] if x is frames[0] or not x.filename.startswith(_LIBRARIES))
    reason = error.__cause__ if isinstance(error.__cause__, Untraceable) else error
    return f"{frame.filename}, line {frame.lineno}, `{frame.line}`, cannot be traced: {reason}."

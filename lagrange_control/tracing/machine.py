"""Runs the methods of a tree of parts on one flat memory: as tapes, compiled, or in NumPy."""

import ctypes
import gc
import io
import pickle
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from lagrange_control.dynamics.compiled.cache import cached, digest
from lagrange_control.dynamics.compiled.compiler import system_compiler
from lagrange_control.tracing.printing import c_function
from lagrange_control.tracing.tape import Tape, interpreter
from lagrange_control.tracing.trace import Layout, Part, TooLong, trace

Entry = Callable[[Any], object]
_LONGEST_WAIT = 0.5  # s, on a user's first run. It takes a fifth of that to build the interpreter.
_MOST_KEPT = 64
_PACKAGE = Path(__file__).parents[1]
_SOURCES = sorted((str(x), x.stat().st_ctime_ns) for x in _PACKAGE.rglob("*.py"))
_libraries: dict[object, ctypes.PyDLL] = {}
_tapes: dict[object, list[Tape] | None] = {}


class Machine:
    """From now on the parts' state is a view of `memory`, with 0 and 1 for truth values.

    So write to it as `part.name[...] = value`. The parameters are copied, and must not change.
    `run[k]()` does `entries[k](root)`. Without a C compiler, for code that is too long to trace,
    and unless `traced`, it does that in NumPy, which is some fifty times slower.
    """

    def __init__(self, root: Part, entries: Sequence[Entry], *, traced: bool = True) -> None:
        self.layout = layout = Layout(root)
        building = interpreter()
        is_possible = traced and not (building.done() and building.exception())
        self._tapes = (_traced(layout, tuple(entries)) if is_possible else None) or []
        self._registers = np.concatenate([layout.values(), *(x.registers for x in self._tapes)])
        self.memory = self._registers[: layout.size]
        self.state = {
            path: self.memory[field.place].reshape(field.shape)
            for path, field in layout.fields.items()
            if field.is_state
        }
        self._bind()
        self.run: list[Callable[[], object]] = [partial(self.in_numpy, entry) for entry in entries]
        self.is_on_tape, self._key = False, (layout.structure, tuple(entries))
        if self._key in _libraries:
            self.compile()
        elif self._tapes:
            wait([building], _LONGEST_WAIT)
            building.add_done_callback(self._use_tapes)

    def compile(self) -> None:
        """Run compiled C in place of the tapes, as later machines of this structure then do.

        That is five times as fast, and takes half a minute the first time.
        """
        if not self._tapes:
            return
        layout, entries, compiler = self.layout, self._key[1], system_compiler()

        def build(path: Path) -> None:
            functions = [c_function(f"f{k}", trace(layout, x)) for k, x in enumerate(entries)]
            sources = ["\n".join(["#include <math.h>", *lines]) for lines in functions]
            compiler.build(sources, path, ["-O1", "-fno-math-errno"])

        if self._key not in _libraries:
            recipe = repr((_recipe(layout, entries), compiler))
            _libraries[self._key] = cached(recipe, build, lambda path: ctypes.PyDLL(str(path)))
        memory = self.memory.ctypes.data_as(ctypes.c_void_p)
        self.run = [partial(_libraries[self._key][f"f{k}"], memory) for k in range(len(entries))]
        self._tapes, self.is_on_tape = [], True

    def in_numpy(self, function: Entry, *, only: str = "") -> None:
        """Do `function(root)` on plain arrays. It may change state whose path starts `only`."""
        paths = [path for path in self.state if path.startswith(only)]
        fields = [(self.layout.fields[path], self.state[path]) for path in paths]
        for field, view in fields:
            setattr(field.owner, field.name, view.astype(bool if field.is_truth else float)[()])
        try:
            with np.errstate(all="ignore"):  # both sides of a `where` run
                function(self.layout.root)
            for field, view in fields:
                view[...] = getattr(field.owner, field.name)
        finally:
            self._bind()

    def carry_on(self, previous: "Machine", *, but: str | tuple[str, ...] = ()) -> None:
        """Take over each state that has the same path and shape, unless the path starts so."""
        for path, view in self.state.items():
            old = previous.state.get(path)
            if old is not None and old.shape == view.shape and not path.startswith(but):
                view[...] = old

    def _bind(self) -> None:
        for path, view in self.state.items():
            field = self.layout.fields[path]
            setattr(field.owner, field.name, view)

    def _use_tapes(self, building: "Future[Any]") -> None:
        if building.exception() is None:
            for k, tape in enumerate(self._tapes):
                job = (ctypes.c_void_p * 2)(tape.words.ctypes.data, self._registers.ctypes.data)
                job.owners = tape, self._registers  # type: ignore[attr-defined]
                self.run[k] = partial(building.result(), job)
            self.is_on_tape = True


def _traced(layout: Layout, entries: tuple[Entry, ...]) -> list[Tape] | None:
    key = layout.structure, entries
    try:
        tapes = _tapes.pop(key)
    except KeyError:
        is_ours = _is_ours(layout, entries)
        tapes = stored(layout, entries, _trace) if is_ours else _trace(layout, entries)
    _tapes[key] = tapes  # the newest last
    for oldest in list(_tapes)[:-_MOST_KEPT]:
        _tapes.pop(oldest, None)
    return tapes


def _is_ours(layout: Layout, entries: tuple[Entry, ...]) -> bool:
    """Whether `_SOURCES` stands for all of the code."""
    kinds = [x for x in layout.structure if isinstance(x, type)]
    return all(x.__module__.startswith(_PACKAGE.name + ".") for x in (*kinds, *entries))


def stored(layout: Layout, entries: tuple[Entry, ...], make: Callable[..., Any]) -> Any:
    """`make(layout, entries)`, which the user's cache keeps, since tracing takes about a second."""

    def build(path: Path) -> None:
        path.write_bytes(pickle.dumps(make(layout, entries)))

    recipe = _recipe(layout, entries) + make.__name__
    return cached(recipe, build, lambda path: pickle.loads(path.read_bytes()), ".tape")


def _recipe(layout: Layout, entries: tuple[Entry, ...]) -> str:
    recipe = io.BytesIO()
    pickler = pickle.Pickler(recipe)
    pickler.fast = True  # equal values then give equal bytes
    pickler.dump((_SOURCES, np.__version__, layout.structure, entries))
    return digest(recipe.getvalue())


def _trace(layout: Layout, entries: tuple[Entry, ...]) -> list[Tape] | None:
    tapes, start, collects = [], layout.size, gc.isenabled()
    gc.disable()  # it would search the growing graph again and again, for a third of the time
    try:
        for entry in entries:
            tapes.append(Tape(trace(layout, entry), start))
            start += len(tapes[-1].registers)
    except TooLong:
        return None
    finally:
        if collects:
            gc.enable()
    return tapes

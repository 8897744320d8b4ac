"""The dynamics by generated C: one state in a call, or a batch across lanes and threads."""

import ctypes
import importlib.util
import math
import struct
import sysconfig
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any, cast

import numpy as np

from lagrange_control import codegen
from lagrange_control.arrays import Array
from lagrange_control.codegen import algorithms
from lagrange_control.codegen.algorithms import Tree
from lagrange_control.codegen.functions import (
    DERIVATIVES,
    FUNCTIONS,
    Function,
    Routine,
    chain_lengths,
    require_unrollable,
)
from lagrange_control.codegen.graph import Statement, Terms, terms
from lagrange_control.codegen.skeleton import Skeleton, parameter_table, skeleton
from lagrange_control.description.geometry import Vector
from lagrange_control.description.mechanism import Mechanism
from lagrange_control.dynamics.compiled.cache import cached, digest
from lagrange_control.dynamics.compiled.compiler import (
    FALLBACK_HINT,
    Compiler,
    cores,
    system_compiler,
)
from lagrange_control.dynamics.pinocchio_backend import Derivatives, PinocchioBackend
from lagrange_control.dynamics.states import require_finite
from lagrange_control.dynamics.stepping import MOST_SWEEPS, SETTLED, Stepping, friction_rows
from lagrange_control.errors import UnavailableError
from lagrange_control.progress import progress

# Evaluations in one call to C: long beside a thread's start, and short enough for Ctrl-C.
_CHUNK = 1 << 15
_EVERY = FUNCTIONS | DERIVATIVES

_HERE = Path(__file__).parent
# C, Y and the derivatives take 100 or more operations for each pair of a body and a joint that
# carries it. Past this many pairs (a chain of 15), they would be most of a long build.
_MOST_PAIRS = 120
_LONG_ROUTINES = ("coriolis_matrix", "regressor")
_COMMON = """#include "batch.h"
double sine(double angle) {
    lanes s, c;
    quick_sine_cosine((lanes){angle}, &s, &c);
    return s[0];
}
"""
_REGISTERS = 14


class CompiledBackend(PinocchioBackend):
    """Generated code for all but `pose` and `jacobian`, and a large robot's C, Y and derivatives.

    Each of the derivatives, and the rollouts' stepper, is built when it is first needed.
    """

    def __init__(self, mechanism: Mechanism, gravity: Vector, threads: int | None) -> None:
        require_unrollable(mechanism)
        super().__init__(mechanism, gravity)
        self._threads, self._compiler = threads, system_compiler()
        self._skeleton = skeleton(mechanism, gravity)
        self._table = parameter_table(self._skeleton, mechanism)
        self._extension = extension(self._compiler)
        self._names = compiled_names(self._skeleton)
        first = tuple(name for name in self._names if name in FUNCTIONS)
        self._routines = routines(self._compiler, self._skeleton, first)
        for name in first:
            self._unchecked(name)

    def inverse_dynamics_derivatives(self, q: Array, v: Array, a: Array) -> Derivatives:
        return cast(Derivatives, self._unchecked("inverse_dynamics_derivatives")(q, v, a))

    def forward_dynamics_derivatives(self, q: Array, v: Array, tau: Array) -> Derivatives:
        return cast(Derivatives, self._unchecked("forward_dynamics_derivatives")(q, v, tau))

    def with_fast_path(self, name: str, checked: Callable[..., Any]) -> Callable[..., Any]:
        if name not in self._names:
            return checked
        return cast(Callable[..., Any], self._kernel(name, checked)[0])

    def batch(self, name: str, states: dict[str, Array]) -> tuple[Any, bool]:
        if name not in self._names:
            return super().batch(name, states)
        function, shape = _EVERY[name], _EVERY[name].shape(self._skeleton)
        arrays = [x if x.flags.aligned else x.copy() for x in states.values()]
        results = np.empty((len(function.results), len(arrays[0]), math.prod(shape)))
        rows = _rows_at_once(name)
        finite = all(self._in_chunks(self._kernel(name)[1], [*results, *arrays], rows))
        if not finite:
            require_finite(states)
        shaped = results.reshape(*results.shape[:2], *shape)
        return tuple(shaped) if len(shaped) > 1 else shaped[0], finite

    def step_paths(self, plan: Stepping, positions: Array, velocities: Array, tau: Array) -> None:
        built, drives = _stepper(self._compiler, self._skeleton), plan.drives
        table = self._table.copy()
        if plan.euler:  # M + h D is the mass matrix of an arm with heavier rotors
            table[-len(drives.damping) :] += plan.h * drives.damping
        friction = drives.torque_offset, *plan.friction_table(), drives.load_friction
        arrays = [np.ascontiguousarray(x, float) for x in (table, drives.damping_matrix, *friction)]
        width = "one" if len(tau) == 1 and not plan.is_dry else "many"
        forward = address(self._routines, f"forward_dynamics_{width}")
        pointers = [forward, address(built, "response_many")]
        pointers += [array.ctypes.data for array in arrays]
        counts = len(table), plan.substeps, plan.euler, plan.is_dry
        stepping = struct.pack("8P4n2d", *pointers, *counts, plan.h, drives.sliding_speed)

        def run(*paths: Array) -> bool:
            starts = (ctypes.c_void_p * 3)(*(path.ctypes.data for path in paths))
            strides = (ctypes.c_ssize_t * 3)(*(path.strides[0] for path in paths))
            sizes = map(ctypes.c_ssize_t, paths[2].shape[:2])
            return bool(built[f"step_paths_{width}"](stepping, starts, strides, *sizes))

        at_once = 8 * math.ceil(_CHUNK / 32 / (tau.shape[1] * plan.substeps))  # whole vectors
        if not all(self._in_chunks(run, [positions, velocities, tau], at_once)):
            raise MemoryError

    def _unchecked(self, name: str) -> Any:
        """The kernel without checks, which from now on stands in for the method."""
        if name not in self._names:
            return getattr(super(), name)
        if name not in vars(self):
            vars(self)[name] = self._kernel(name)[0]
        return vars(self)[name]

    def _kernel(self, name: str, fallback: Callable[..., Any] | None = None) -> Any:
        """The extension's `call` and `fill` for a function."""
        function, built = _EVERY[name], self._routines
        if name in DERIVATIVES:
            built = routines(self._compiler, self._skeleton, (name,))
        shape, table = function.shape(self._skeleton), self._table
        code = address(built, f"{name}_one"), address(built, f"{name}_many"), table.ctypes.data
        counts = len(table), self._skeleton.size, len(function.arguments), len(function.results)
        described = struct.pack("3P6n", *code, *counts, math.prod(shape), "forward" in name)
        sizes = _rows_at_once(name), len(shape), *(*shape, 1, 1)[:2]
        kernel = described + struct.pack("P4n", address(built, "run_batch"), *sizes)
        return self._extension.bind(kernel, fallback, table)

    def _in_chunks(self, work: Callable[..., bool], arrays: list[Array], rows: int) -> list[bool]:
        if len(arrays[0]) <= rows:
            return [work(*arrays)]

        def part(first: int) -> bool:
            return work(*(array[first : first + rows] for array in arrays))

        starts, threads = range(0, len(arrays[0]), rows), self._threads or cores()
        if threads == 1:
            return list(map(part, starts))
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(part, starts))


def _rows_at_once(name: str) -> int:
    return _CHUNK // 8 if name in DERIVATIVES else _CHUNK


def _response(rows: Terms, tree: Tree, v: Terms, tau: Terms) -> Terms:
    a, inverse = algorithms.forward_dynamics(tree, v, tau), algorithms.inverse_mass_matrix(tree)
    return terms([rows @ a, *(rows @ inverse @ rows.T)])


@cache
def _stepper(compiler: Compiler, skeleton: Skeleton) -> ctypes.CDLL:
    def sources() -> list[str]:
        rows = terms(friction_rows(skeleton.ratios))
        function = Function("response", partial(_response, rows), ("q", "v", "tau"), ("y",), "")
        routine = routine_source(function.trace(skeleton, None), skeleton.size)
        macros = {"ROWS": len(rows), "SETTLED": SETTLED, "MOST_SWEEPS": MOST_SWEEPS}
        defined = "".join(f"#define {name} {value}\n" for name, value in macros.items())
        steps = f'{defined}#include "stepping.h"\n'
        return [f"#define MANY\n{routine}", f"#define MANY\n{steps}", steps]

    return library(compiler, skeleton, ("stepping", SETTLED, MOST_SWEEPS), sources)


def compiled_names(skeleton: Skeleton) -> list[str]:
    """The functions that are built for this robot: first FUNCTIONS, then DERIVATIVES."""
    large = sum(chain_lengths(segment.parent for segment in skeleton.segments)) > _MOST_PAIRS
    longest = (*_LONG_ROUTINES, *DERIVATIVES)
    return [name for name in FUNCTIONS | DERIVATIVES if not (large and name in longest)]


@cache
def routines(compiler: Compiler, skeleton: Skeleton, names: tuple[str, ...]) -> ctypes.CDLL:
    """NAME_one for one state, and NAME_many for a vector of them.

    The routines read the inertias from a table, so one build serves every payload.
    """

    def sources() -> list[str]:
        texts = defaultdict(list)  # short routines share one, since each start of a compiler costs
        for name in progress(names, "Generating code"):
            traced = (FUNCTIONS | DERIVATIVES)[name].trace(skeleton, None)
            alone = name in (*_LONG_ROUTINES, "forward_dynamics")
            texts[name if alone else ""].append(routine_source(traced, skeleton.size))
        return [width + "".join(x) for x in texts.values() for width in ("", "#define MANY\n")]

    return library(compiler, skeleton, names, sources)


def library(
    compiler: Compiler, skeleton: Skeleton, key: object, sources: Callable[[], Iterable[str]]
) -> ctypes.CDLL:
    """C texts as a loaded library. Only if the cache lacks `key` are they asked for and built."""
    built = cached(
        repr((_source_digest(), compiler, skeleton, key)),
        lambda path: compiler.build([*sources(), _COMMON], path, [f"-DJOINTS={skeleton.size}"]),
        lambda path: ctypes.CDLL(str(path)),
    )
    _check_arithmetic(built)
    return built


def address(built: ctypes.CDLL, name: str) -> int:
    """The address of a library's function."""
    return ctypes.cast(built[name], ctypes.c_void_p).value or 0


def _check_arithmetic(built: ctypes.CDLL) -> None:
    """Test the sine, since some flags change the rounding and define no macro."""
    sine = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(("sine", built))
    if not all(abs(sine(angle) - math.sin(angle)) < 1e-14 for angle in (0.7, 1.0, -40.0)):
        raise UnavailableError(
            "The compiled code gives wrong numbers. Take the flags that change floating-point "
            f"arithmetic out of CC. {FALLBACK_HINT}"
        )


@cache
def extension(compiler: Compiler) -> ModuleType:
    """The module whose `bind` makes a routine callable. It is the same for every robot."""

    def build(library: Path) -> None:
        folders = [sysconfig.get_path("include"), sysconfig.get_path("platinclude")]
        folders += [sysconfig.get_config_var("INCLUDEPY"), np.get_include()]
        if not any((Path(folder) / "Python.h").is_file() for folder in folders):
            raise UnavailableError(
                "The backend 'compiled' needs Python's headers. Install python3-dev. "
                + FALLBACK_HINT
            )
        compiler.build(['#include "extension.c"'], library, [f"-I{folder}" for folder in folders])

    def load(library: Path) -> ModuleType:
        specification = importlib.util.spec_from_file_location("lagrange_kernels", library)
        assert specification is not None  # it is for any file that ends in .so
        return importlib.util.module_from_spec(specification)

    versions = (sysconfig.get_config_var("EXT_SUFFIX"), np.__version__)
    return cached(repr((_source_digest(), compiler, versions)), build, load)


@cache
def _source_digest() -> str:
    """A hash of the generator and its C files, so that a change to them invalidates the cache."""
    files = [
        *Path(codegen.__file__).parent.glob("*.py"),
        *_HERE.glob("*.[ch]"),
        *_HERE.glob("*.py"),
    ]
    return digest(b"".join(path.read_bytes() for path in sorted(files)))


def routine_source(routine: Routine, joints: int) -> str:
    """A routine as C, in the terms of routine.h."""
    function, listing = routine.function, routine.listing
    lines = ['#include "routine.h"', f"ROUTINE({function.name}) {{"]
    for variable, argument, index in routine.loads:
        lines.append(f"#define {variable} x[{function.arguments.index(argument) * joints + index}]")
    if listing.angles:
        count = f"VECTORS({len(listing.angles)})"
        lines.append(f"lanes angles[{count}] = {{0}}, s[{count}], c[{count}];")
        lines += [f"ENTRY(angles, {i}) = {x.expression};" for i, x in enumerate(listing.angles)]
        lines.append(f"sines_cosines(angles, {count}, s, c);")
        for i, (k, *_) in enumerate(listing.angles):
            lines.append(f"const real s{k} = ENTRY(s, {i}), c{k} = ENTRY(c, {i});")
    size, results = math.prod(routine.shape), range(len(function.results))
    lines += [f"real *restrict const y{k} = y[{k}];" for k in results]
    if listing.has_zeros:
        lines += [f"__builtin_memset(y{k}, 0, {size} * sizeof(real));" for k in results]
    statements = listing.statements
    if function.name not in _LONG_ROUTINES:  # ordering those would slow the first build
        statements = schedule(statements)
    for target, expression, *_ in statements:
        stored = isinstance(target, int)
        left = "y{}[{}]".format(*divmod(int(target), size)) if stored else f"const real {target}"
        lines.append(f"{left} = AS_REAL({expression});")
    return "\n".join([*lines, "}\n"])


def schedule(statements: list[Statement]) -> list[Statement]:
    """The given order, except that a statement goes early if it frees as much as it takes.

    The recursions leave many values half used, and a compiler keeps close to their order.
    Finishing with each while it is in a register saves about a tenth.
    """
    reads = [dict.fromkeys(statement.reads) for statement in statements]
    made = {statement.target for statement in statements}
    waiting = [len(made.intersection(variables)) for variables in reads]
    readers: dict[str | int, set[int]] = defaultdict(set)  # those that are still to come
    for index, variables in enumerate(reads):
        for variable in variables:
            readers[variable].add(index)
    held: dict[str | int, None] = {}  # in registers, the least recently used first
    order: dict[int, None] = {}

    def gain(index: int) -> float:
        present = [variable for variable in reads[index] if variable in held]
        freed = sum(len(readers[variable]) == 1 for variable in present)
        freed -= isinstance(statements[index].target, str)
        return min(freed - 0.3 * (len(reads[index]) - len(present)), 1) if freed >= 0 else -99

    for earliest in range(len(statements)):
        while earliest not in order:
            ready = {
                index for variable in held for index in readers[variable] if not waiting[index]
            }
            chosen = max(sorted({earliest, *ready}), key=gain)
            order[chosen] = None
            for used in (*reads[chosen], statements[chosen].target):
                readers[used].discard(chosen)
                held.pop(used, None)
                if readers[used]:
                    held[used] = None
            for index in readers[statements[chosen].target]:
                waiting[index] -= 1
            held = dict.fromkeys(list(held)[-_REGISTERS:])
    return [statements[index] for index in order]

"""The libraries behind a compiled model: the extension, and the robot's routines."""

import ctypes
import importlib.util
import math
import sysconfig
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from types import ModuleType

import numpy as np

from lagrange_control import codegen
from lagrange_control.codegen.functions import DERIVATIVES, FUNCTIONS, Routine, chain_lengths
from lagrange_control.codegen.listing import Statement
from lagrange_control.codegen.skeleton import Skeleton
from lagrange_control.dynamics.compiled.cache import cached, digest
from lagrange_control.dynamics.compiled.compiler import FALLBACK_HINT, Compiler
from lagrange_control.errors import UnavailableError
from lagrange_control.progress import progress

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

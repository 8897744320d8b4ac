"""The three libraries behind a compiled model: the extension, and the robot's routines twice."""

import ctypes
import importlib.util
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from types import ModuleType

import numpy as np

from lagrange_control import codegen
from lagrange_control.codegen.functions import FUNCTIONS, Routine, chain_lengths
from lagrange_control.codegen.skeleton import Skeleton
from lagrange_control.dynamics.compiled.cache import cached, digest
from lagrange_control.dynamics.compiled.compiler import WAY_OUT, Compiler
from lagrange_control.errors import UnavailableError

_HERE = Path(__file__).parent
# C and Y take about 100 operations for each pair of a body and a joint that carries it. Past this
# many pairs (a chain of 15), they would be most of a long wait for the compiler.
_MOST_PAIRS = 120


def compiled_names(skeleton: Skeleton) -> list[str]:
    """The functions that are built for this robot."""
    large = sum(chain_lengths(segment.parent for segment in skeleton.segments)) > _MOST_PAIRS
    return [name for name in FUNCTIONS if not (large and name in ("coriolis_matrix", "regressor"))]


@cache
def libraries(
    compiler: Compiler, skeleton: Skeleton
) -> tuple[ModuleType, ctypes.CDLL, ctypes.CDLL]:
    """The extension, the routines for one state, and those for many.

    The routines read the inertias from a table, so one build serves every payload.
    """
    extension = _extension(compiler)
    source, tracing = cache(partial(_source, skeleton)), threading.Lock()

    def build(flags: tuple[str, ...], library: Path) -> None:
        with tracing:  # once for both libraries, and only if one must be built
            text = source()
        compiler.build(text, library, flags)

    def routines(*flags: str) -> ctypes.CDLL:
        return cached(
            repr((_own_code(), compiler, skeleton, flags)),
            partial(build, flags),
            lambda library: ctypes.CDLL(str(library)),
        )

    with ThreadPoolExecutor() as pool:
        many = pool.submit(routines, "-DMANY")
        return extension, routines(), many.result()


@cache
def _extension(compiler: Compiler) -> ModuleType:
    def build(library: Path) -> None:
        folders = [sysconfig.get_path("include"), sysconfig.get_path("platinclude")]
        folders += [sysconfig.get_config_var("INCLUDEPY"), np.get_include()]
        if not any((Path(folder) / "Python.h").is_file() for folder in folders):
            raise UnavailableError(
                f"The backend 'compiled' needs Python's headers. Install python3-dev. {WAY_OUT}"
            )
        compiler.build('#include "extension.c"', library, [f"-I{folder}" for folder in folders])

    def load(library: Path) -> ModuleType:
        specification = importlib.util.spec_from_file_location("lagrange_kernels", library)
        assert specification is not None  # it is for any file that ends in .so
        return importlib.util.module_from_spec(specification)

    versions = (sysconfig.get_config_var("EXT_SUFFIX"), np.__version__)
    return cached(repr((_own_code(), compiler, versions)), build, load)


@cache
def _own_code() -> str:
    """Any change to the generator or to the C around it makes old entries miss."""
    files = [*Path(codegen.__file__).parent.glob("*.py"), *_HERE.glob("*.[ch]"), Path(__file__)]
    return digest(b"".join(path.read_bytes() for path in sorted(files)))


def _source(skeleton: Skeleton) -> str:
    routines = (FUNCTIONS[name].trace(skeleton, None) for name in compiled_names(skeleton))
    return "\n".join(['#include "routine.h"', *(_definition(r, skeleton.size) for r in routines)])


def _definition(routine: Routine, joints: int) -> str:
    function, listing = routine.function, routine.listing
    lines = [
        f"void {function.name}(const real *restrict p, const real *restrict x, real *restrict y) {{"
    ]
    for variable, argument, index in routine.loads:
        lines.append(f"#define {variable} x[{function.arguments.index(argument) * joints + index}]")
    if listing.angles:
        count = f"VECTORS({len(listing.angles)})"
        lines.append(f"lanes angles[{count}] = {{0}}, s[{count}], c[{count}];")
        lines += [f"ENTRY(angles, {i}) = {x.expression};" for i, x in enumerate(listing.angles)]
        lines.append(f"sines_cosines(angles, {count}, s, c);")
        for i, (k, *_) in enumerate(listing.angles):
            lines.append(f"const real s{k} = ENTRY(s, {i}), c{k} = ENTRY(c, {i});")
    if listing.has_zeros:
        lines.append(f"memset(y, 0, {int(np.prod(routine.shape))} * sizeof *y);")
    for target, expression, *_ in listing.statements:
        left = f"y[{target}]" if isinstance(target, int) else f"const real {target}"
        lines.append(f"{left} = AS_REAL({expression});")
    lines += [f"#undef {variable}" for variable, *_ in routine.loads]
    return "\n".join([*lines, "}\n"])

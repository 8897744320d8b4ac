"""Torque rollouts in C: the library around stepping.h, and the call into it."""

import ctypes
from collections.abc import Callable
from functools import cache, partial

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.codegen import algorithms
from lagrange_control.codegen.graph import Terms, terms
from lagrange_control.codegen.routine import Function
from lagrange_control.codegen.skeleton import Skeleton
from lagrange_control.codegen.tree import Tree
from lagrange_control.dynamics.compiled.compiler import Compiler
from lagrange_control.dynamics.compiled.libraries import address, library, routine_source
from lagrange_control.dynamics.stepping import MOST_SWEEPS, SETTLED, Stepping, friction_rows


class _Stepping(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("forward", "response", "parameters", "damping")),
        *((name, ctypes.c_void_p) for name in ("offset", "rows", "levels", "load_friction")),
        *((name, ctypes.c_ssize_t) for name in ("parameter_count", "substeps", "euler", "dry")),
        *((name, ctypes.c_double) for name in ("h", "sliding_speed")),
    )


def stepper(
    compiler: Compiler, skeleton: Skeleton, table: Array, forward: int, plan: Stepping
) -> Callable[[Array, Array, Array], bool]:
    """A function that fills positions and velocities under torques, as `step_paths` does.

    `forward` is the address of forward dynamics for a vector of states.
    """
    built, drives = _library(compiler, skeleton), plan.drives
    table = table.copy()
    if plan.euler:  # M + h D is the mass matrix of an arm with heavier rotors
        table[-len(drives.damping) :] += plan.h * drives.damping
    rows, levels = plan.friction_table()
    given = (table, drives.damping_matrix, drives.torque_offset, rows, levels, drives.load_friction)
    arrays = [np.ascontiguousarray(array, dtype=np.float64) for array in given]
    counts = len(table), plan.substeps, plan.euler, bool(levels.any() or drives.has_load_friction)

    def run(positions: Array, velocities: Array, tau: Array) -> bool:
        pointers = (forward, address(built, "response_many"), *(x.ctypes.data for x in arrays))
        paths = (positions, velocities, tau)
        if not built.step_paths(
            ctypes.byref(_Stepping(*pointers, *counts, plan.h, drives.sliding_speed)),
            (ctypes.c_void_p * 3)(*(path.ctypes.data for path in paths)),
            (ctypes.c_ssize_t * 3)(*(path.strides[0] for path in paths)),
            *map(ctypes.c_ssize_t, tau.shape[:2]),
        ):
            raise MemoryError
        return True

    return run


def _response(rows: Terms, tree: Tree, v: Terms, tau: Terms) -> Terms:
    a, inverse = algorithms.forward_dynamics(tree, v, tau), algorithms.inverse_mass_matrix(tree)
    return terms([rows @ a, *(rows @ inverse @ rows.T)])


@cache
def _library(compiler: Compiler, skeleton: Skeleton) -> ctypes.CDLL:
    def sources() -> list[str]:
        rows = terms(friction_rows(skeleton.ratios))
        function = Function("response", partial(_response, rows), ("q", "v", "tau"), ("y",), "")
        routine = routine_source(function.trace(skeleton, None), skeleton.size)
        macros = {"ROWS": len(rows), "SETTLED": SETTLED, "MOST_SWEEPS": MOST_SWEEPS}
        defined = "".join(f"#define {name} {value}\n" for name, value in macros.items())
        return [f"#define MANY\n{routine}", f'{defined}#include "stepping.h"\n']

    return library(compiler, skeleton, ("stepping", SETTLED, MOST_SWEEPS), sources)

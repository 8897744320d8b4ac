"""The dynamics by generated C: one state in a call, or a batch across lanes and threads."""

import ctypes
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any, cast

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.codegen import algorithms
from lagrange_control.codegen.functions import DERIVATIVES, FUNCTIONS, Function, require_unrollable
from lagrange_control.codegen.graph import Terms, terms
from lagrange_control.codegen.skeleton import Skeleton, parameter_table, skeleton
from lagrange_control.codegen.tree import Tree
from lagrange_control.description.geometry import Vector
from lagrange_control.description.mechanism import Mechanism
from lagrange_control.dynamics.compiled import libraries
from lagrange_control.dynamics.compiled.compiler import Compiler, cores, system_compiler
from lagrange_control.dynamics.compiled.libraries import address, library, routine_source
from lagrange_control.dynamics.pinocchio_backend import Derivatives, PinocchioBackend
from lagrange_control.dynamics.states import require_finite
from lagrange_control.dynamics.stepping import MOST_SWEEPS, SETTLED, Stepping, friction_rows

# Evaluations in one call to C: long beside a thread's start, and short enough for Ctrl-C.
_CHUNK = 1 << 15
_EVERY = FUNCTIONS | DERIVATIVES


class CompiledBackend(PinocchioBackend):
    """Generated code for all but `pose` and `jacobian`, and a large robot's C, Y and derivatives.

    Each of the derivatives, and the torque rollouts, is built when it is first needed.
    """

    def __init__(self, mechanism: Mechanism, gravity: Vector, threads: int | None) -> None:
        require_unrollable(mechanism)
        super().__init__(mechanism, gravity)
        self._threads, self._compiler = threads, system_compiler()
        self._skeleton = skeleton(mechanism, gravity)
        self._table = parameter_table(self._skeleton, mechanism)
        self._extension = libraries.extension(self._compiler)
        self._names = libraries.compiled_names(self._skeleton)
        first = tuple(name for name in self._names if name in FUNCTIONS)
        self._routines = libraries.routines(self._compiler, self._skeleton, first)
        self._kernels: dict[str, Any] = {}
        for name in first:
            self._unchecked(name)

    def inverse_dynamics_derivatives(self, q: Array, v: Array, a: Array) -> Derivatives:
        return cast(Derivatives, self._unchecked("inverse_dynamics_derivatives")(q, v, a))

    def forward_dynamics_derivatives(self, q: Array, v: Array, tau: Array) -> Derivatives:
        return cast(Derivatives, self._unchecked("forward_dynamics_derivatives")(q, v, tau))

    def with_fast_path(self, name: str, checked: Callable[..., Any]) -> Callable[..., Any]:
        if name not in self._names:
            return checked
        return cast(Callable[..., Any], self._kernel(name, checked))

    def batch(self, name: str, states: dict[str, Array]) -> tuple[Any, bool]:
        if name not in self._names:
            return super().batch(name, states)
        function, shape = _EVERY[name], _EVERY[name].shape(self._skeleton)
        arrays = [x if x.flags.aligned else x.copy() for x in states.values()]
        results = np.empty((len(function.results), len(arrays[0]), math.prod(shape)))
        rows = _rows_at_once(name)
        finite = all(self._in_chunks(self._unchecked(name).batch, [*results, *arrays], rows))
        if not finite:
            require_finite(states)
        shaped = results.reshape(*results.shape[:2], *shape)
        return tuple(shaped) if len(shaped) > 1 else shaped[0], finite

    def free_rollout(self, positions: Array, velocities: Array, step: float) -> None:
        kernel = self._kernels["forward_dynamics"]
        rows = 8 * math.ceil(_CHUNK / 32 / positions.shape[1])  # whole vectors, four stages a step
        self._in_chunks(lambda q, v: kernel.rollout(q, v, step), [positions, velocities], rows)

    def torque_rollout(
        self, plan: Stepping, positions: Array, velocities: Array, tau: Array
    ) -> None:
        forward = libraries.address(self._routines, "forward_dynamics_many")
        work = stepper(self._compiler, self._skeleton, self._table, forward, plan)
        rows = 8 * math.ceil(_CHUNK / 32 / (tau.shape[1] * plan.substeps))
        self._in_chunks(work, [positions, velocities, tau], rows)

    def _unchecked(self, name: str) -> Any:
        """The kernel without checks, which from now on stands in for the method."""
        if name not in self._names:
            return getattr(super(), name)
        if name not in self._kernels:
            self._kernels[name] = vars(self)[name] = self._kernel(name)
        return self._kernels[name]

    def _kernel(self, name: str, *fallback: Callable[..., Any]) -> Any:
        function, built = _EVERY[name], self._routines
        if name in DERIVATIVES:
            built = libraries.routines(self._compiler, self._skeleton, (name,))
        shape = function.shape(self._skeleton)
        return self._extension.Kernel(
            *(libraries.address(built, f"{name}_{width}") for width in ("one", "many")),
            libraries.address(built, "run_batch"),
            _rows_at_once(name),
            self._table.tobytes(),
            self._skeleton.size,
            len(function.arguments),
            len(function.results),
            name.startswith("forward_dynamics"),
            len(shape),
            *(*shape, 1, 1)[:2],
            *fallback,
        )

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

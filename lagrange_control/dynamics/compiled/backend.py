"""The dynamics by generated C: one state in a call, or a batch across lanes and threads."""

import ctypes
import math
import struct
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

    Each of the derivatives, and the rollouts' stepper, is built when it is first needed.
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
            built = libraries.routines(self._compiler, self._skeleton, (name,))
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

"""The dynamics by generated C: one state in a call, or a batch across lanes and threads."""

import ctypes
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, cast

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.codegen.base_parameters import parameter_table
from lagrange_control.codegen.functions import FUNCTIONS, require_unrollable
from lagrange_control.codegen.skeleton import skeleton
from lagrange_control.description.geometry import Vector
from lagrange_control.description.mechanism import Mechanism
from lagrange_control.dynamics.compiled.compiler import cores, system_compiler
from lagrange_control.dynamics.compiled.libraries import compiled_names, libraries
from lagrange_control.dynamics.pinocchio_backend import PinocchioBackend
from lagrange_control.dynamics.states import require_finite

# Evaluations in one call to C: long beside a thread's start, and short enough for Ctrl-C.
_PART = 1 << 15


class CompiledBackend(PinocchioBackend):
    """Generated code for all but `pose` and `jacobian`, and a large robot's C and Y."""

    def __init__(self, mechanism: Mechanism, gravity: Vector, threads: int | None) -> None:
        require_unrollable(mechanism)
        super().__init__(mechanism, gravity)
        self._threads = threads
        self._skeleton = skeleton(mechanism, gravity)
        self._table = parameter_table(self._skeleton, mechanism).tobytes()
        self._extension, self._routines = libraries(system_compiler(), self._skeleton)
        self._kernels = {name: self._kernel(name) for name in compiled_names(self._skeleton)}
        vars(self).update(self._kernels)

    def quickened(self, name: str, checked: Callable[..., Any]) -> Callable[..., Any]:
        if name not in self._kernels:
            return checked
        return cast(Callable[..., Any], self._kernel(name, checked))

    def batch(self, name: str, states: dict[str, Array]) -> Any:
        if name not in self._kernels:
            return super().batch(name, states)
        kernel, shape = self._kernels[name], FUNCTIONS[name].shape(self._skeleton)
        arrays = [x if x.flags.aligned else x.copy() for x in states.values()]
        result = np.empty((len(arrays[0]), math.prod(shape)))
        if not all(self._in_parts(kernel.batch, [result, *arrays], _PART)):
            require_finite(states)
        return result.reshape(len(result), *shape)

    def roll(self, positions: Array, velocities: Array, step: float) -> None:
        kernel = self._kernels["forward_dynamics"]
        rows = 8 * math.ceil(_PART / 32 / positions.shape[1])  # whole vectors, four stages a step
        self._in_parts(lambda q, v: kernel.rollout(q, v, step), [positions, velocities], rows)

    def _kernel(self, name: str, *fallback: Callable[..., Any]) -> Any:
        shape = FUNCTIONS[name].shape(self._skeleton)
        routines = (self._routines[f"{name}_{width}"] for width in ("one", "many"))
        return self._extension.Kernel(
            *(ctypes.cast(routine, ctypes.c_void_p).value for routine in routines),
            self._table,
            self._skeleton.size,
            len(FUNCTIONS[name].arguments),
            len(shape),
            *(*shape, 1, 1)[:2],
            *fallback,
        )

    def _in_parts(self, work: Callable[..., bool], arrays: list[Array], rows: int) -> list[bool]:
        if len(arrays[0]) <= rows:
            return [work(*arrays)]

        def part(first: int) -> bool:
            return work(*(array[first : first + rows] for array in arrays))

        starts, threads = range(0, len(arrays[0]), rows), self._threads or cores()
        if threads == 1:
            return list(map(part, starts))
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(part, starts))

"""A model's dynamics for one state, on numbers or on traced arrays."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, cast

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.codegen import algorithms
from lagrange_control.codegen.algorithms import Tree
from lagrange_control.codegen.derivatives import coriolis_matrix
from lagrange_control.codegen.skeleton import (
    RegroupedInertias,
    Skeleton,
    link_frame,
    parameter_table,
    skeleton,
)
from lagrange_control.description.mechanism import mechanism
from lagrange_control.description.robot import Robot
from lagrange_control.dynamics.model import Model
from lagrange_control.tracing.array import Traced, terms_of
from lagrange_control.tracing.trace import Part

MOST_BODIES = 32  # a larger robot is not traced, which would take many seconds


class Dynamics(Part):
    """The methods of `Model`, without checks. The inertias are parameters of the traced code.

    Sealed code has the kinematics of `links` alone.
    """

    def __init__(self, model: Model, links: tuple[str, ...] = ()) -> None:
        self._backend, self._mechanism = model.unchecked, model.mechanism
        self.is_traceable = len(model.mechanism.bodies) <= MOST_BODIES
        self.table: Any = np.zeros(0)
        if self.is_traceable:
            shape, table = _shape_and_table(model.robot)
            self.table, self._skeleton = table.copy(), (shape,)
            self._frames = tuple((x, link_frame(shape, model.mechanism, x)) for x in links)

    def mass_matrix(self, q: Array) -> Array:
        return self._call("mass_matrix", algorithms.mass_matrix, q)

    def coriolis_matrix(self, q: Array, v: Array) -> Array:
        return self._call("coriolis_matrix", coriolis_matrix, q, v)

    def gravity(self, q: Array) -> Array:
        return self._call("gravity", algorithms.gravity, q)

    def inverse_dynamics(self, q: Array, v: Array, a: Array) -> Array:
        return self._call("inverse_dynamics", algorithms.inverse_dynamics, q, v, a)

    def forward_dynamics(self, q: Array, v: Array, tau: Array) -> Array:
        return self._call("forward_dynamics", algorithms.forward_dynamics, q, v, tau)

    def regressor(self, q: Array, v: Array, a: Array) -> Array:
        return self._call("regressor", algorithms.regressor, q, v, a)

    def kinetic_energy(self, q: Array, v: Array) -> Array:
        return self._call("kinetic_energy", algorithms.kinetic_energy, q, v)

    def potential_energy(self, q: Array) -> Array:
        return self._call("potential_energy", algorithms.potential_energy, q)

    def pose(self, q: Array, link: str) -> Array:
        if not isinstance(self.table, Traced):
            return self._backend.pose(q, link)
        return self._trace(partial(algorithms.pose, self._frame(link)), q)

    def jacobian(self, q: Array, link: str) -> Array:
        if not isinstance(self.table, Traced):
            return self._backend.jacobian(q, link)
        return self._trace(partial(algorithms.jacobian, self._frame(link)), q)

    def bias_acceleration(self, q: Array, v: Array, link: str) -> Array:
        """J̇ v, so that the link accelerates at J a + J̇ v."""
        if not isinstance(self.table, Traced):
            return self._backend.bias_acceleration(q, v, link)
        return self._trace(partial(algorithms.bias_acceleration, self._frame(link)), q, v)

    def _frame(self, link: str) -> Any:
        return dict(self._frames).get(link) or link_frame(*self._skeleton, self._mechanism, link)

    def _call(self, name: str, algorithm: Callable[..., Any], *states: Array) -> Array:
        if isinstance(self.table, Traced):
            return self._trace(algorithm, *states)
        return cast(Array, getattr(self._backend, name)(*states))

    def _trace(self, algorithm: Callable[..., Any], *states: Array) -> Array:
        (shape,), table = self._skeleton, self.table.terms
        q, *rest = map(terms_of, states)
        tree = Tree(table[0].graph, shape, RegroupedInertias.from_table(shape, table), q)
        return cast(Array, Traced(algorithm(tree, *rest)))


@lru_cache(32)
def _shape_and_table(robot: Robot) -> tuple[Skeleton, Array]:
    parts = mechanism(robot)
    shape = skeleton(parts, robot.gravity)
    return shape, parameter_table(shape, parts)

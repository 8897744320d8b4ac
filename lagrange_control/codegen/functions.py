"""The functions that can be generated, and how one is traced for a robot."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.codegen import algorithms
from lagrange_control.codegen.base_parameters import BaseParameters, table_size
from lagrange_control.codegen.coriolis import coriolis_matrix
from lagrange_control.codegen.graph import Graph, Terms, terms
from lagrange_control.codegen.listing import Listing, listing
from lagrange_control.codegen.skeleton import Skeleton
from lagrange_control.codegen.tree import Tree
from lagrange_control.description.mechanism import GROUND, Mechanism
from lagrange_control.errors import InputError

# M, C and Y grow with the square of a chain's length, and a compiler's time faster still.
MOST_BODIES = 100
LONGEST_CHAIN = 32


@dataclass(frozen=True)
class Function:
    """An algorithm and its signature. It takes a Tree in place of q."""

    algorithm: Callable[..., Any]
    arguments: tuple[str, ...]
    result: str
    summary: str

    @property
    def name(self) -> str:
        return self.algorithm.__name__

    def shape(self, skeleton: Skeleton) -> tuple[int, ...]:
        """The result's shape."""
        n, columns = skeleton.size, 10 * len(skeleton.segments)
        return {"M": (n, n), "C": (n, n), "Y": (n, columns), "T": (), "V": ()}.get(
            self.result, (n,)
        )

    def evaluate(self, skeleton: Skeleton, table: Array, *states: Array) -> Array:
        """The result in numbers, slowly."""
        return self._run(Graph(), skeleton, terms(table), *map(terms, states)).astype(np.float64)

    def trace(
        self, skeleton: Skeleton, table: Array | None, number: Callable[[float], str] = repr
    ) -> "Routine":
        """The code, with the parameter table folded in. Without one, the code reads p[k]."""
        graph = Graph()
        states = [
            terms([graph.input(f"{argument}{index}") for index in range(skeleton.size)])
            for argument in self.arguments
        ]
        unknown = (graph.input(f"p[{index}]") for index in range(table_size(skeleton)))
        parameters = terms(list(unknown) if table is None else table)
        code = listing(graph, self._run(graph, skeleton, parameters, *states), number)
        loads = [
            (f"{argument}{index}", argument, index)
            for argument in self.arguments
            for index in range(skeleton.size)
            if f"{argument}{index}" in code.inputs
        ]
        return Routine(self, self.shape(skeleton), loads, code)

    def _run(self, graph: Graph, skeleton: Skeleton, table: Terms, q: Terms, *rest: Terms) -> Terms:
        tree = Tree(graph, skeleton, BaseParameters.from_table(skeleton, table), q)
        return terms(self.algorithm(tree, *rest))


@dataclass(frozen=True)
class Routine:
    """A function, traced for one robot. `loads` are (variable, argument, index), and come first."""

    function: Function
    shape: tuple[int, ...]
    loads: list[tuple[str, str, int]]
    listing: Listing

    @property
    def counts(self) -> dict[str, int]:
        """The operations of one call. A subtraction is an addition, and a negation is free."""
        operations = self.listing.operations
        return {
            "multiplications": operations["*"],
            "additions": operations["+"] + operations["-"],
            "divisions": operations["/"],
            "sine_cosine_pairs": len(self.listing.angles),
        }


FUNCTIONS = {
    function.name: function
    for function in (
        Function(algorithms.mass_matrix, ("q",), "M", "M(q), rotor inertia included."),
        Function(coriolis_matrix, ("q", "v"), "C", "C(q, v), in the Christoffel form."),
        Function(algorithms.gravity, ("q",), "g", "g(q): the torque that holds the robot still."),
        Function(algorithms.inverse_dynamics, ("q", "v", "a"), "tau", "tau = M a + C v + g."),
        Function(algorithms.forward_dynamics, ("q", "v", "tau"), "a", "a = M^-1 (tau - C v - g)."),
        Function(
            algorithms.regressor,
            ("q", "v", "a"),
            "Y",
            "Y, such that Y times the inertial parameters is tau without the rotors' part.",
        ),
        Function(algorithms.kinetic_energy, ("q", "v"), "T", "The kinetic energy."),
        Function(algorithms.potential_energy, ("q",), "V", "The potential energy."),
    )
}


def chain_lengths(parents: Iterable[int]) -> list[int]:
    """For each body, the number of joints between it and the ground."""
    depths: list[int] = []
    for parent in parents:
        depths.append(1 if parent == GROUND else depths[parent] + 1)
    return depths


def require_unrollable(mechanism: Mechanism) -> None:
    """Raise InputError for a robot whose code would be too long to compile."""
    depths = chain_lengths(body.parent for body in mechanism.bodies)
    if not 0 < len(depths) <= MOST_BODIES or max(depths) > LONGEST_CHAIN:
        raise InputError(
            f"Code is generated for 1 to {MOST_BODIES} moving links, at most {LONGEST_CHAIN} in a "
            f"chain. This robot has {len(depths)}, with {max(depths, default=0)} in a chain. Lock "
            "some by leaving them out of `joints`, or use the backend 'pinocchio'."
        )

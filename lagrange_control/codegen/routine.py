"""A function's signature, and how it is traced for a robot."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.codegen.base_parameters import RegroupedInertias, table_size
from lagrange_control.codegen.graph import Graph, Terms, terms, zeros
from lagrange_control.codegen.listing import Listing, listing
from lagrange_control.codegen.skeleton import LinkFrame, Skeleton
from lagrange_control.codegen.tree import Tree

PAYLOAD_SIZE = 10  # m, cx, cy, cz, then xx, xy, xz, yy, yz, zz about the centre of mass


@dataclass(frozen=True)
class Function:
    """An algorithm and its signature. It takes a Tree in place of q and of the payload.

    Several results all have one shape, and the algorithm returns them stacked.
    """

    name: str
    algorithm: Callable[..., Any]
    arguments: tuple[str, ...]
    results: tuple[str, ...]
    summary: str
    payload: LinkFrame | None = None

    @classmethod
    def of(
        cls, algorithm: Callable[..., Any], arguments: str, results: str, summary: str
    ) -> "Function":
        """One with its algorithm's name. Spaces separate the names of arguments and results."""
        names = tuple(arguments.split()), tuple(results.split())
        return cls(algorithm.__name__, algorithm, *names, summary)

    def shape(self, skeleton: Skeleton) -> tuple[int, ...]:
        """The shape of each result."""
        n = skeleton.size
        shapes = {"Y": (n, 10 * len(skeleton.segments)), "T": (), "V": (), "Jdot_v": (6,)}
        shapes |= {"pose": (4, 4), "J": (6, n)} | dict.fromkeys(("g", "tau", "a", "f"), (n,))
        return shapes.get(self.results[0], (n, n))

    def sizes(self, skeleton: Skeleton) -> dict[str, int]:
        """The length of each argument."""
        return {x: PAYLOAD_SIZE if x == "payload" else skeleton.size for x in self.arguments}

    def evaluate(self, skeleton: Skeleton, table: Array, *arguments: Array) -> Array:
        """The result in numbers, slowly."""
        given = dict(zip(self.arguments, map(terms, arguments), strict=True))
        return self._run(Graph(), skeleton, terms(table), given).astype(np.float64)

    def trace(
        self, skeleton: Skeleton, table: Array | None, number: Callable[[float], str] = repr
    ) -> "Routine":
        """The code, with the parameter table folded in. Without one, the code reads p[k]."""
        graph, sizes = Graph(), self.sizes(skeleton)
        given = {x: terms([graph.input(f"{x}{k}") for k in range(sizes[x])]) for x in sizes}
        unknown = (graph.input(f"p[{index}]") for index in range(table_size(skeleton)))
        parameters = terms(list(unknown) if table is None else table)
        result = self._run(graph, skeleton, parameters, given)
        code = listing(graph, result, number)
        every = [(f"{x}{k}", x, k) for x in sizes for k in range(sizes[x])]
        loads = [load for load in every if load[0] in code.inputs]
        return Routine(self, sizes, result.shape[len(self.results) > 1 :], loads, code)

    def _run(
        self, graph: Graph, skeleton: Skeleton, table: Terms, given: dict[str, Terms]
    ) -> Terms:
        parameters = RegroupedInertias.from_table(skeleton, table)
        if self.payload is not None:
            graph.section = "The payload, added to the body that carries it"
            parameters = parameters.carrying(given.pop("payload"), self.payload)
        tree = Tree(graph, skeleton, parameters, given.pop("q", zeros(skeleton.size)))
        return terms(self.algorithm(tree, *given.values()))


@dataclass(frozen=True)
class Routine:
    """A function, traced for one robot. `loads` are (variable, argument, index), and come first."""

    function: Function
    sizes: dict[str, int]  # of the arguments
    shape: tuple[int, ...]  # of each result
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

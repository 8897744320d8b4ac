"""The functions that can be generated: their signatures, and how they are traced for a robot."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.codegen import algorithms
from lagrange_control.codegen.algorithms import Tree
from lagrange_control.codegen.derivatives import (
    coriolis_matrix,
    forward_dynamics_derivatives,
    inverse_dynamics_derivatives,
)
from lagrange_control.codegen.graph import Graph, Listing, Terms, listing, terms, zeros
from lagrange_control.codegen.skeleton import LinkFrame, RegroupedInertias, Skeleton, table_size
from lagrange_control.description.mechanism import GROUND, Drives, Mechanism
from lagrange_control.errors import InputError

PAYLOAD_SIZE = 10  # m, cx, cy, cz, then xx, xy, xz, yy, yz, zz about the centre of mass
# M, C and Y grow with the square of a chain's length, and a compiler's time faster still.
MOST_BODIES = 100
LONGEST_CHAIN = 32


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


def _functions(*rows: tuple[Callable[..., Any], str, str]) -> dict[str, Function]:
    """From each one's algorithm, "arguments -> results" and summary."""
    functions = {}
    for algorithm, signature, summary in rows:
        arguments, results = (tuple(side.split()) for side in signature.split("->"))
        functions[algorithm.__name__] = Function(
            algorithm.__name__, algorithm, arguments, results, summary
        )
    return functions


FUNCTIONS = _functions(
    (algorithms.mass_matrix, "q -> M", "M(q), rotor inertia included."),
    (coriolis_matrix, "q v -> C", "C(q, v), in the Christoffel form."),
    (algorithms.gravity, "q -> g", "g(q): the torque that holds the robot still."),
    (algorithms.inverse_dynamics, "q v a -> tau", "tau = M a + C v + g."),
    (algorithms.forward_dynamics, "q v tau -> a", "a = M^-1 (tau - C v - g)."),
    (algorithms.regressor, "q v a -> Y", "tau = Y parameters, without rotors and springs."),
    (algorithms.kinetic_energy, "q v -> T", "The kinetic energy."),
    (algorithms.potential_energy, "q -> V", "The potential energy."),
)
DERIVATIVES = _functions(
    (inverse_dynamics_derivatives, "q v a -> dtau_dq dtau_dv dtau_da", "Row i is of torque i."),
    (forward_dynamics_derivatives, "q v tau -> da_dq da_dv da_dtau", "Row i is of acceleration i."),
)
_OF_A_LINK = _functions(
    (algorithms.pose, "q -> pose", "The link's 4 x 4 pose in the root link's frame."),
    (algorithms.jacobian, "q -> J", "J at the link's origin, in root axes, linear rows first."),
    (algorithms.bias_acceleration, "q v -> Jdot_v", "The link accelerates at J a + this."),
)


def friction_functions(drives: Drives) -> list[Function]:
    """friction(v), and friction_with_load(v, load)."""
    algorithm = partial(algorithms.friction, drives)
    summary = "Viscous and Coulomb friction, plus any torque offset"
    loaded = f"{summary}, under the rigid-body torque load."
    return [
        Function("friction", algorithm, ("v",), ("f",), f"{summary}."),
        Function("friction_with_load", algorithm, ("v", "load"), ("f",), loaded),
    ]


def link_functions(label: str, frame: LinkFrame) -> list[Function]:
    """pose_LABEL(q), jacobian_LABEL(q) and bias_acceleration_LABEL(q, v)."""
    return [
        replace(x, name=f"{name}_{label}", algorithm=partial(x.algorithm, frame))
        for name, x in _OF_A_LINK.items()
    ]


def with_payload(function: Function, frame: LinkFrame) -> Function:
    """NAME_with_payload: the same function, with a payload on a link as its last argument."""
    name, arguments = f"{function.name}_with_payload", (*function.arguments, "payload")
    summary = f"As {function.name}, carrying a payload."
    return Function(name, function.algorithm, arguments, function.results, summary, frame)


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

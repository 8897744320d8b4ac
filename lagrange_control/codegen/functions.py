"""The functions that can be generated."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from lagrange_control.codegen import algorithms, derivatives, kinematics
from lagrange_control.codegen.coriolis import coriolis_matrix
from lagrange_control.codegen.routine import Function
from lagrange_control.codegen.skeleton import LinkFrame
from lagrange_control.description.drives import Drives
from lagrange_control.description.mechanism import GROUND, Mechanism
from lagrange_control.errors import InputError

# M, C and Y grow with the square of a chain's length, and a compiler's time faster still.
MOST_BODIES = 100
LONGEST_CHAIN = 32


def _by_name(*functions: Function) -> dict[str, Function]:
    return {function.name: function for function in functions}


FUNCTIONS = _by_name(
    Function.of(algorithms.mass_matrix, "q", "M", "M(q), rotor inertia included."),
    Function.of(coriolis_matrix, "q v", "C", "C(q, v), in the Christoffel form."),
    Function.of(algorithms.gravity, "q", "g", "g(q): the torque that holds the robot still."),
    Function.of(algorithms.inverse_dynamics, "q v a", "tau", "tau = M a + C v + g."),
    Function.of(algorithms.forward_dynamics, "q v tau", "a", "a = M^-1 (tau - C v - g)."),
    Function.of(
        algorithms.regressor,
        "q v a",
        "Y",
        "Y, such that Y times the inertial parameters is tau without rotors and springs.",
    ),
    Function.of(algorithms.kinetic_energy, "q v", "T", "The kinetic energy."),
    Function.of(algorithms.potential_energy, "q", "V", "The potential energy."),
)
DERIVATIVES = _by_name(
    Function.of(
        derivatives.inverse_dynamics_derivatives,
        "q v a",
        "dtau_dq dtau_dv dtau_da",
        "The derivatives of inverse dynamics. Row i holds those of torque i.",
    ),
    Function.of(
        derivatives.forward_dynamics_derivatives,
        "q v tau",
        "da_dq da_dv da_dtau",
        "The derivatives of forward dynamics. Row i holds those of acceleration i.",
    ),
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
    each = (
        (kinematics.pose, "q", "pose", "The link's 4 x 4 pose in the root link's frame."),
        (
            kinematics.jacobian,
            "q",
            "J",
            "The 6 x n Jacobian at the link's origin, in the root link's axes, linear rows first.",
        ),
        (
            kinematics.bias_acceleration,
            "q v",
            "Jdot_v",
            "dJ/dt v, so that the link accelerates at J a + dJ/dt v.",
        ),
    )
    return [
        replace(x, name=f"{x.name}_{label}", algorithm=partial(x.algorithm, frame))
        for x in (Function.of(*row) for row in each)
    ]


def with_payload(function: Function, frame: LinkFrame) -> Function:
    """NAME_with_payload: the same function, with a payload on a link as its last argument."""
    return replace(
        function,
        name=f"{function.name}_with_payload",
        arguments=(*function.arguments, "payload"),
        summary=f"As {function.name}, carrying a payload.",
        payload=frame,
    )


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

"""What a robot's drives add to its equations: rotor inertia, friction and springs."""

from collections.abc import Sequence

import numpy as np
import sympy

from lagrange_control.description.drives import friction_torque
from lagrange_control.description.mechanism import Mechanism
from lagrange_control.description.parts import Joint
from lagrange_control.description.robot import Robot
from lagrange_control.symbolic.robot.angles import decimal
from lagrange_control.symbolic.robot.expressions import Expressions
from lagrange_control.symbolic.robot.quantities import Matrix, Quantities


def drive_terms(
    robot: Robot,
    mechanism: Mechanism,
    v: Sequence[sympy.Symbol],
    quantities: Quantities,
    write: Expressions,
) -> tuple[Matrix, sympy.Matrix]:
    """The rotors' part of M, and friction(v).

    A drive that turns at ω = r · v adds Jr r rᵀ to M, and (b ω + fc sign ω) r to the friction.
    """
    size, drives = len(v), mechanism.drives
    owners = [(body.joint.name, str(body.coordinate + 1)) for body in mechanism.bodies]
    owners += [(coupling.name, str(i)) for i, coupling in enumerate(robot.couplings, size + 1)]
    rotors, rows = quantities.array(np.zeros((size, size), dtype=int)), []
    for row, (name, label) in enumerate(owners):
        armature, damping, coulomb = (
            quantities.scalar(
                getattr(drives, field)[row], name, field, symbol + label, f"{meaning} of {name}"
            )
            for field, symbol, meaning in (
                ("armature", "Jr", "rotor inertia"),
                ("damping", "b", "viscous friction"),
                ("friction", "fc", "Coulomb friction"),
            )
        )
        ratios = quantities.array([decimal(ratio) for ratio in drives.ratios[row]])
        rotors += np.outer(ratios, ratios * armature)
        rows.append([write(x) for x in (damping, coulomb, *ratios)])
    table, sign = np.array(rows), np.frompyfunc(sympy.sign, 1, 1)
    friction = friction_torque(table[:, 2:], table[:, 0], table[:, 1], np.array(v), sign)
    for i, (name, offset) in enumerate(zip(robot.joint_names, drives.torque_offset, strict=True)):
        meaning = f"{'minus the ' if offset < 0 else ''}torque offset of {name}"
        friction[i] += write(
            quantities.scalar(offset, name, "torque_offset", f"fo{i + 1}", meaning)
        )
    return rotors, sympy.ImmutableMatrix(friction)


def spring_energy(
    mechanism: Mechanism, q: Sequence[sympy.Symbol], quantities: Quantities, write: Expressions
) -> sympy.Expr:
    """Σ ½ k (position − rest)² over the joints, with the squares left as squares."""
    energy = sympy.S.Zero
    for body in mechanism.bodies:
        joint, label = body.joint, body.coordinate + 1

        def scalar(field: str, symbol: str, meaning: str, joint: Joint = joint) -> sympy.Expr:
            value = getattr(joint, field)
            meaning = f"{'minus the ' if value < 0 else ''}{meaning} of {joint.name}"
            return write(quantities.scalar(value, joint.name, field, symbol, meaning))

        if (stiffness := scalar("spring_stiffness", f"k{label}", "spring stiffness")) != 0:
            ratio, offset = (
                write(quantities.number(decimal(x))) for x in (body.multiplier, body.offset)
            )
            rest = scalar("spring_rest", f"qr{label}", "spring's rest position")
            energy += stiffness * (ratio * q[body.coordinate] + offset - rest) ** 2 / 2
    return energy

"""derive: a robot's equations of motion in closed form."""

import warnings
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cached_property
from itertools import combinations_with_replacement, compress
from typing import Any

import numpy as np
import sympy

from lagrange_control.description.mechanism import Mechanism, friction_torque, mechanism
from lagrange_control.description.parts import Joint
from lagrange_control.description.robot import Robot
from lagrange_control.errors import InputError, LagrangeWarning
from lagrange_control.progress import progress
from lagrange_control.symbolic.equations import Equations
from lagrange_control.symbolic.robot.expressions import Expressions
from lagrange_control.symbolic.robot.quantities import Matrix, Quantities, decimal
from lagrange_control.symbolic.robot.series import Harmonics, Series, parallel_groups
from lagrange_control.symbolic.robot.tree import SymbolicTree, symbolic_links


def derive(
    robot: Robot, *, symbolic_parameters: bool = False, round_angles: bool = False
) -> "RobotEquations":
    """M(q) a + C(q, v) v + g(q) + friction(v) = τ for a robot, in SymPy.

    A passive joint has zero in `forces`, and no symbol in `tau`.

    With `symbolic_parameters`, the masses, lengths, inertias, friction, springs and gravity that
    are not zero stay symbols, and `parameters` holds their values.

    With `round_angles`, a fixed angle within 0.002 rad of a multiple of π/4, such as 1.5708 or
    3.14, becomes that multiple. The equations get shorter, and describe a slightly different
    robot: a warning and `notes` list every change.
    """
    if not isinstance(robot, Robot):
        raise InputError(f"derive takes a Robot, not {robot!r}. Get one from load_robot.")
    equations = RobotEquations(robot, symbolic=symbolic_parameters, rounding=round_angles)
    if equations._rounded:
        warnings.warn(" ".join(equations._rounded), LagrangeWarning, stacklevel=2)
    return equations


class RobotEquations(Equations):
    """A robot's Equations, which also know where its links are."""

    def __init__(self, robot: Robot, *, symbolic: bool, rounding: bool) -> None:
        size, merged = len(robot.joint_names), mechanism(robot)
        basis = Harmonics(parallel_groups(merged, size))
        q, v, a, tau = (sympy.symbols(f"{x}1:{size + 1}") for x in ("q", "qd", "qdd", "tau"))
        quantities = Quantities(robot, basis, (q, v, a, tau), symbolic=symbolic, rounding=rounding)
        self.robot = robot
        self._gravity = quantities.vector(robot.gravity, "", "g", "g{}", "gravity along {}, m/s^2")
        self._links = symbolic_links(robot, quantities)
        self._tree = SymbolicTree(self._links, size, quantities)
        self._write = Expressions(basis, quantities.symbols, fractions=symbolic)
        self._rotors, self._friction = drive_terms(robot, merged, v, quantities, self._write)
        self.spring_energy = spring_energy(merged, q, quantities, self._write)
        self._half = quantities.number(Fraction(1, 2))
        inputs = list(compress(tau, robot.actuated))
        definitions = quantities.define()
        super().__init__(robot.name, robot.joint_names, q, v, a, inputs, quantities.values)
        self.definitions = definitions
        self.forces = sympy.ImmutableMatrix([x if x in inputs else 0 for x in tau])
        self.meanings = quantities.meanings
        self.notes = self._rounded = tuple(quantities.angles.rounded)
        if kept := quantities.angles.nearly_exact:
            self.notes = (
                f"Fixed angles that are nearly exact, as 1.5708 is, were kept as given: {kept} of "
                "them. --round-angles (in Python, round_angles=True) gives shorter equations.",
            )
        if definitions:
            formulas = ", ".join(f"{x} = {y}" for x, y in reversed(definitions.items()))
            self.notes += (f"If you change the parameters, keep to their formulas: {formulas}.",)
        if merged.drives.has_load_friction:
            self.notes += ("The friction is that of unloaded joints: load_friction is left out.",)

    def pose(self, link: str, *, center: bool = False) -> sympy.Matrix:
        """The 4 × 4 pose of a link, or of its centre of mass, in the root link's frame."""
        top = np.column_stack(self._tree.pose(self.robot.link(link).name, center=center))
        return self._matrix(top, "Pose").col_join(sympy.ImmutableMatrix([[0, 0, 0, 1]]))

    def jacobian(self, link: str, *, center: bool = False) -> sympy.Matrix:
        """The 6 × n Jacobian at a link's origin or centre of mass, linear rows first."""
        return self._matrix(self._tree.jacobian(self.robot.link(link).name, center=center), "J")

    @cached_property
    def jacobians(self) -> dict[str, sympy.Matrix]:
        """The Jacobian at the centre of mass of each link that moves and has inertia."""
        links = [name for name, x in self._links.items() if x.mass or x.inertia.any()]
        every = {name: self.jacobian(name, center=True) for name in progress(links, "Jacobians")}
        return {name: J for name, J in every.items() if any(entry != 0 for entry in J)}

    @cached_property
    def _M(self) -> Matrix:
        M: Matrix = self._tree.mass_matrix() + self._rotors
        return M

    @cached_property
    def _V(self) -> Series:
        return self._tree.potential_energy(self._gravity)

    def _mass_matrix(self) -> sympy.Matrix:
        return self._matrix(self._M, "M")

    def _potential_energy(self) -> sympy.Expr:
        weight = self._write(self._V)
        return weight + self.spring_energy if self.spring_energy != 0 else weight

    def _gravity_vector(self) -> sympy.Matrix:
        g = self._matrix(np.array([[self._V.derivative(i)] for i in range(len(self.q))]), "g")
        if self.spring_energy == 0:
            return g
        springs = sympy.ImmutableMatrix([self.spring_energy.diff(x) for x in self.q])
        return g + springs.applyfunc(sympy.factor_terms)

    def _friction_vector(self) -> sympy.Matrix:
        return self._friction

    def _christoffel_symbols(self) -> Iterator[tuple[tuple[int, int, int], sympy.Expr]]:
        indices = range(len(self.q))
        pairs = list(combinations_with_replacement(indices, 2))
        half = {pair: self._M[pair] * self._half for pair in pairs}
        slopes: dict[tuple[int, int, int], Series] = {}
        for i, j in progress(pairs, "dM/dq"):
            for k in indices:
                slopes[i, j, k] = slopes[j, i, k] = half[i, j].derivative(k)
        for i, (j, k) in progress([(i, pair) for i in indices for pair in pairs], "Christoffel"):
            yield (i, j, k), self._write(slopes[i, j, k] + slopes[i, k, j] - slopes[j, k, i])

    def _adjugate(self) -> tuple[sympy.Matrix, sympy.Expr]:
        size = len(self.q)
        one = self._half + self._half
        cofactors = [[_cofactor(self._M, j, i, one) for j in range(size)] for i in range(size)]
        adjugate = np.array(cofactors)
        return self._matrix(adjugate, "Solving"), self._write(self._M[0] @ adjugate[:, 0])

    def _matrix(self, series: Matrix, label: str) -> sympy.Matrix:
        entries = [self._write(entry) for entry in progress(series.ravel(), label)]
        return sympy.ImmutableMatrix(*series.shape, entries)


def _cofactor(matrix: Matrix, row: int, column: int, one: Series) -> Any:
    minor = np.delete(np.delete(matrix, row, axis=0), column, axis=1)
    value = one - one if len(minor) else one
    for j in range(len(minor)):
        if minor[0, j]:
            value = value + minor[0, j] * _cofactor(minor, 0, j, one)
    return -value if (row + column) % 2 else value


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

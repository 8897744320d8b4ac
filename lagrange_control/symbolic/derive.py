"""derive: a robot's equations of motion in closed form."""

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from itertools import combinations_with_replacement, compress, product
from typing import Any

import numpy as np
import sympy

from lagrange_control.description.mechanism import Mechanism, friction_torque, mechanism
from lagrange_control.description.robot import Robot, require_robot
from lagrange_control.errors import warn
from lagrange_control.progress import progress
from lagrange_control.symbolic.equations import Equations
from lagrange_control.symbolic.robot.expressions import Expressions
from lagrange_control.symbolic.robot.quantities import Matrix, Quantities, decimal
from lagrange_control.symbolic.robot.series import Harmonics, Series, parallel_groups
from lagrange_control.symbolic.robot.tree import SymbolicTree, symbolic_links

_DRIVE_SYMBOLS = {
    "armature": ("Jr", "rotor inertia"),
    "damping": ("b", "viscous friction"),
    "friction": ("fc", "Coulomb friction"),
    "torque_offset": ("fo", "torque offset"),
    "spring_stiffness": ("k", "spring stiffness"),
    "spring_rest": ("qr", "spring's rest position"),
}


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
    require_robot(robot, "derive")
    equations = RobotEquations(robot, symbolic=symbolic_parameters, rounding=round_angles)
    if equations._rounded:
        warn(" ".join(equations._rounded))
    return equations


class RobotEquations(Equations):
    """A robot's Equations, which also know where its links are."""

    def __init__(self, robot: Robot, *, symbolic: bool, rounding: bool) -> None:
        size, merged = len(robot.joint_names), mechanism(robot)
        basis = Harmonics(parallel_groups(merged, size))
        q, v, a, tau = (sympy.symbols(f"{x}1:{size + 1}") for x in ("q", "qd", "qdd", "tau"))
        quantities = Quantities(robot, basis, (q, v, a, tau), symbolic, rounding)
        self.robot = robot
        self._gravity = quantities.vector(robot.gravity, "", "g", "g{}", "gravity along {}, m/s^2")
        self._links = symbolic_links(robot, quantities)
        self._tree = SymbolicTree(self._links, size, quantities)
        self._write = Expressions(basis, quantities.symbols, fractions=symbolic)
        self._rotors, self.friction = drive_terms(robot, merged, v, quantities, self._write)
        self.spring_energy = spring_energy(merged, q, quantities, self._write)
        self._half = quantities.number(Fraction(1, 2))
        inputs = list(compress(tau, robot.actuated))
        definitions = quantities.define()
        t = sympy.Dummy("time") if "t" in map(str, quantities.values) else sympy.Symbol("t")
        symbols = {*q, *v, *inputs, *quantities.values}
        super().__init__(robot.name, robot.joint_names, (q, v, a, inputs), t, symbols)
        self.parameters, self.definitions = dict(quantities.values), definitions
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
        return self._tree.mass_matrix() + self._rotors

    @cached_property
    def _V(self) -> Series:
        return self._tree.potential_energy(self._gravity)

    @cached_property
    def M(self) -> sympy.Matrix:
        return self._matrix(self._M, "M")

    @cached_property
    def V(self) -> sympy.Expr:
        return self._write(self._V) + self.spring_energy

    @cached_property
    def g(self) -> sympy.Matrix:
        g = self._matrix(np.array([[self._V.derivative(i)] for i in range(len(self.q))]), "g")
        return g + self.q.applyfunc(lambda x: sympy.factor_terms(self.spring_energy.diff(x)))

    @cached_property
    def _gamma(self) -> dict[tuple[int, int, int], sympy.Expr]:
        indices = range(len(self.q))
        pairs = list(combinations_with_replacement(indices, 2))
        slopes: dict[tuple[int, int, int], Series] = {}
        for i, j in progress(pairs, "dM/dq"):
            half = self._M[i, j] * self._half
            for k in indices:
                slopes[i, j, k] = slopes[j, i, k] = half.derivative(k)
        return {
            (i, j, k): self._write(slopes[i, j, k] + slopes[i, k, j] - slopes[j, k, i])
            for i, (j, k) in progress(list(product(indices, pairs)), "Christoffel")
        }

    def _adjugate(self) -> tuple[sympy.Matrix, sympy.Expr]:
        if len(self.constraints):
            return super()._adjugate()
        size, one = len(self.q), self._half + self._half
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
    owners = [(body.joint.name, body.coordinate + 1) for body in mechanism.bodies]
    owners += [(coupling.name, i) for i, coupling in enumerate(robot.couplings, size + 1)]
    rotors, rows = quantities.array(np.zeros((size, size), dtype=int)), []
    for row, (name, label) in enumerate(owners):
        armature, damping, coulomb = (
            _drive_symbol(quantities, getattr(drives, field)[row], name, field, label)
            for field in ("armature", "damping", "friction")
        )
        ratios = quantities.array([decimal(ratio) for ratio in drives.ratios[row]])
        rotors += np.outer(ratios, ratios * armature)
        rows.append([write(x) for x in (damping, coulomb, *ratios)])
    table, sign = np.array(rows), np.frompyfunc(sympy.sign, 1, 1)
    friction = friction_torque(table[:, 2:], table[:, 0], table[:, 1], np.array(v), sign)
    for i, (name, offset) in enumerate(zip(robot.joint_names, drives.torque_offset, strict=True)):
        friction[i] += write(_drive_symbol(quantities, offset, name, "torque_offset", i + 1))
    return rotors, sympy.ImmutableMatrix(friction)


def spring_energy(
    mechanism: Mechanism, q: Sequence[sympy.Symbol], quantities: Quantities, write: Expressions
) -> sympy.Expr:
    """Σ ½ k (position − rest)² over the joints, with the squares left as squares."""
    energy = sympy.S.Zero
    for body in mechanism.bodies:
        joint, index = body.joint, body.coordinate
        name, label = joint.name, index + 1
        if k := _drive_symbol(quantities, joint.spring_stiffness, name, "spring_stiffness", label):
            rest = _drive_symbol(quantities, joint.spring_rest, name, "spring_rest", label)
            ratio, offset = (quantities.number(decimal(x)) for x in (body.multiplier, body.offset))
            energy += write(k) * (write(ratio) * q[index] + write(offset - rest)) ** 2 / 2
    return energy


def _drive_symbol(
    quantities: Quantities, value: float, owner: str, field: str, index: int
) -> Series:
    letters, meaning = _DRIVE_SYMBOLS[field]
    meaning = f"{'minus the ' if value < 0 else ''}{meaning} of {owner}"
    return quantities.scalar(value, owner, field, f"{letters}{index}", meaning)

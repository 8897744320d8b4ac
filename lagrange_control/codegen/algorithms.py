"""The recursive algorithms, each in the form that leaves the fewest operations."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from lagrange_control.codegen.graph import Graph, Scalar, Terms, call, is_zero, terms, zeros
from lagrange_control.codegen.skeleton import LinkFrame, RegroupedInertias, Skeleton
from lagrange_control.codegen.spatial import CYCLES, Inertia, Spatial, Transform, along_z, cross
from lagrange_control.description.mechanism import GROUND, Drives

Frame = tuple[Terms, Terms]  # a rotation and an origin


class Acceleration(NamedTuple):
    """A body's ω and ω̇, and its origin's acceleration less gravity, in its own axes."""

    w: Terms
    dw: Terms
    a: Terms

    def field(self) -> Terms:
        """U = [ω̇]ₓ + [ω]ₓ², so that the body's point r accelerates at a + U r."""
        w, dw, U = self.w, self.dw, zeros(3, 3)
        for i, j, k in CYCLES:
            U[i, i] = -(w[j] * w[j] + w[k] * w[k])
            U[i, j], U[j, i] = w[i] * w[j] - dw[k], w[i] * w[j] + dw[k]
        return U


class Tree:
    """The bodies' transforms, joint axes and inertias. Every body comes after its parent."""

    def __init__(
        self, graph: Graph, skeleton: Skeleton, parameters: RegroupedInertias, q: Terms
    ) -> None:
        self.graph, self.parameters, self.size = graph, parameters, skeleton.size
        self.segments = skeleton.segments
        self.stretches = [(x, q[x.coordinate] - x.rest) for x in skeleton.springs]
        self.gravity, self.ratios = terms(skeleton.gravity), terms(skeleton.ratios)
        self.transforms, self.axes = [], []
        for segment, position in zip(self.segments, self.of_joints(q), strict=True):
            if segment.sliding:
                self.transforms.append(segment.placement.transform(slide=position))
                self.axes.append(Spatial(zeros(3), along_z(1.0)))
            else:
                self.transforms.append(segment.placement.transform(turn=position))
                self.axes.append(Spatial(along_z(1.0), zeros(3)))

    def of_joints(self, values: Terms) -> Terms:
        """One value for each body's joint, from one for each coordinate."""
        return terms([values[each.coordinate] * each.multiplier for each in self.segments])

    def of_coordinates(self, values: Terms) -> Terms:
        """Gᵀ values: each joint's row, added to the coordinate that moves the joint."""
        result = zeros(self.size, *values.shape[1:])
        for segment, row in zip(self.segments, values, strict=True):
            result[segment.coordinate] += row * segment.multiplier
        return result

    def outwards(self, heading: str) -> Iterator[tuple[int, int]]:
        """Each body and its parent, from the root. The heading goes above the body's code."""
        for body, segment in enumerate(self.segments):
            self.graph.section = f"Body {body}: {heading}"
            yield body, segment.parent

    def inwards(self, heading: str) -> Iterator[tuple[int, int]]:
        """The same, from the leaves."""
        for body, parent in reversed(list(self.outwards(heading))):
            self.graph.section = f"Body {body}: {heading}"
            yield body, parent

    def ancestors(self, body: int) -> Iterator[tuple[int, int]]:
        """Each step (child, parent) from a body down to the last one that moves."""
        while (parent := self.segments[body].parent) != GROUND:
            yield body, parent
            body = parent

    def velocities(self, v: Terms) -> dict[int, Spatial]:
        """Each body's motion, in its own frame."""
        motions, speeds = {GROUND: Spatial(zeros(3), zeros(3))}, self.of_joints(v)
        for body, parent in self.outwards("angular velocity w and velocity u"):
            own = Spatial(*(part * speeds[body] for part in self.axes[body]))
            motions[body] = self.transforms[body].motion_to_child(motions[parent]).plus(own)
            self.graph.name(f"w{body}", motions[body].angular)
            self.graph.name(f"u{body}", motions[body].linear)
        return motions

    def accelerations(self, v: Terms, a: Terms, *, gravity: bool = True) -> dict[int, Acceleration]:
        """Newton–Euler's outward pass. Gravity enters as an upward acceleration of the ground."""
        states = {GROUND: Acceleration(zeros(3), zeros(3), -self.gravity if gravity else zeros(3))}
        speeds, rates = self.of_joints(v), self.of_joints(a)
        for body, parent in self.outwards("angular velocity w, its rate dw, and acceleration a"):
            transform, before = self.transforms[body], states[parent]
            speed, rate = along_z(speeds[body]), along_z(rates[body])
            w, dw = transform.to_child(before.w), transform.to_child(before.dw)
            linear = transform.to_child(before.a + before.field() @ transform.shift)
            if self.segments[body].sliding:
                states[body] = Acceleration(w, dw, linear + rate + cross(w, 2.0 * speed))
            else:
                states[body] = Acceleration(w + speed, dw + rate + cross(w, speed), linear)
            for name, value in states[body]._asdict().items():
                self.graph.name(f"{name}{body}", value)
        return states

    def composite_inertias(self) -> dict[int, Inertia]:
        """Each body together with all that it carries, in its own frame."""
        total = {GROUND: self.parameters.ground, **dict(enumerate(self.parameters.bodies))}
        for body, parent in self.inwards("first moment h and inertia I, with all that it carries"):
            self.graph.name(f"h{body}", total[body].moment)
            for axis, row in zip("xyz", total[body].tensor, strict=True):
                self.graph.name(f"I{body}{axis}", row)
            total[parent] = total[parent].plus(self.transforms[body].inertia_to_parent(total[body]))
        return total


def joint_forces(tree: Tree, states: dict[int, Acceleration]) -> dict[int, Spatial]:
    """Newton–Euler's inward pass: the force that each joint passes to its body."""
    forces = {body: Spatial(zeros(3), zeros(3)) for body in states}
    for body, parent in tree.inwards("force f and moment n, with those of its children"):
        force = _inertial_force(tree.parameters.bodies[body], states[body]).plus(forces[body])
        tree.graph.name(f"f{body}", force.linear)
        tree.graph.name(f"n{body}", force.angular)
        forces[body] = force
        forces[parent] = forces[parent].plus(tree.transforms[body].force_to_parent(force))
    return forces


def inverse_dynamics(tree: Tree, v: Terms, a: Terms) -> Terms:
    """τ = M a + C v + g, by recursive Newton–Euler."""
    forces = joint_forces(tree, tree.accelerations(v, a))
    torques = terms([axis.dot(forces[body]) for body, axis in enumerate(tree.axes)])
    tree.graph.section = "Torques"
    rotors = (tree.parameters.rotors * (tree.ratios @ a)) @ tree.ratios
    tau = terms(tree.of_coordinates(torques) + rotors)
    for spring, stretch in tree.stretches:
        tau[spring.coordinate] += stretch * spring.stiffness
    return tau


def gravity(tree: Tree) -> Terms:
    """g: inverse dynamics at rest, where nearly everything folds away."""
    return inverse_dynamics(tree, zeros(tree.size), zeros(tree.size))


def mass_matrix(tree: Tree) -> Terms:
    """M, by composite rigid bodies: Mᵢⱼ = Sᵢ · Iⱼ Sⱼ, where body i carries body j."""
    inertias = tree.composite_inertias()
    joints = zeros(len(tree.segments), len(tree.segments))
    for body, _ in tree.outwards("its column of M"):
        force = inertias[body].times(tree.axes[body])
        joints[body, body] = tree.axes[body].dot(force)
        for child, parent in tree.ancestors(body):
            force = tree.transforms[child].force_to_parent(force)
            joints[body, parent] = joints[parent, body] = tree.axes[parent].dot(force)
    tree.graph.section = "M"
    M = tree.of_coordinates(tree.of_coordinates(joints).T)
    for rotor, ratios in zip(tree.parameters.rotors, tree.ratios, strict=True):
        M += np.outer(ratios, ratios) * rotor
    for row, column in zip(*np.triu_indices(tree.size), strict=True):
        M[column, row] = M[row, column]
        tree.graph.name(f"M{row}_{column}", M[row, column])
    return M


def forward_dynamics(tree: Tree, v: Terms, tau: Terms) -> Terms:
    """a = M⁻¹(τ − C v − g).

    Unlike the articulated-body algorithm, this also holds with mimic joints and coupled rotors.
    """
    rest = tau - inverse_dynamics(tree, v, zeros(tree.size))
    return LdlFactors(tree, mass_matrix(tree)).solve(rest)


def inverse_mass_matrix(tree: Tree) -> Terms:
    """M⁻¹."""
    return LdlFactors(tree, mass_matrix(tree)).inverse()


def friction(drives: Drives, _: Tree, v: Any, load: Any = None) -> Terms:
    """`Drives.losses`, with a sign function that can be traced."""
    name, scale = ("saturate", 1 / drives.sliding_speed) if drives.sliding_speed else ("sign", 1.0)
    return terms(
        drives.losses(v, load, lambda speeds: terms([call(name, x * scale) for x in speeds]))
    )


def kinetic_energy(tree: Tree, v: Terms) -> Scalar:
    """T = ½ Σ motion · momentum, over the bodies and the rotors."""
    motions, speeds = tree.velocities(v), tree.ratios @ v
    twice = tree.parameters.rotors @ (speeds * speeds)
    for body, _ in tree.outwards("its energy"):
        twice += motions[body].dot(tree.parameters.bodies[body].times(motions[body]))
    return 0.5 * twice


def potential_energy(tree: Tree) -> Scalar:
    """V = −g · Σ m r + Σ ½ k (q − rest)²."""
    energy = -(tree.gravity @ tree.composite_inertias()[GROUND].moment)
    for spring, stretch in tree.stretches:
        energy += stretch * stretch * (spring.stiffness / 2)
    return energy


def regressor(tree: Tree, v: Terms, a: Terms) -> Terms:
    """Y, for the links' own ten parameters in their own frames: nothing is regrouped here.

    An entry is the power of one parameter's inertial force, in one joint's unit motion.
    """
    states = tree.accelerations(v, a)
    Y = zeros(tree.size, 10 * len(tree.segments))
    axes: dict[int, dict[int, Spatial]] = {GROUND: {}}  # of the joints below each body, seen there
    for body, parent in tree.outwards("its ten columns of Y"):
        transform, link = tree.transforms[body], tree.segments[body].link.transform()
        axes[body] = {joint: transform.motion_to_child(s) for joint, s in axes[parent].items()}
        axes[body][body] = tree.axes[body]
        w, dw, linear = states[body]
        state = Acceleration(
            *map(link.to_child, (w, dw, linear + states[body].field() @ link.shift))
        )
        forces = [
            _inertial_force(Inertia.from_parameters(unit), state) for unit in terms(np.eye(10))
        ]
        for joint, axis in axes[body].items():
            segment, motion = tree.segments[joint], link.motion_to_child(axis)
            powers = terms([motion.dot(force) for force in forces])
            Y[segment.coordinate, 10 * body : 10 * body + 10] += powers * segment.multiplier
    return Y


def _inertial_force(inertia: Inertia, state: Acceleration) -> Spatial:
    """(I ω̇ + ω × I ω + h × a, m a + U h), written with the products that U holds already."""
    (w, dw, a), U, tensor = state, state.field(), inertia.tensor
    euler = [
        tensor[i, i] * dw[i]
        + (tensor[k, k] - tensor[j, j]) * (w[j] * w[k])
        + tensor[i, k] * U[j, i]
        - tensor[i, j] * U[k, i]
        + tensor[j, k] * (w[j] * w[j] - w[k] * w[k])
        for i, j, k in CYCLES
    ]
    return Spatial(terms(euler) + cross(inertia.moment, a), a * inertia.mass + U @ inertia.moment)


class LdlFactors:
    """The factors of M. Eliminating from the leaves inwards causes no fill-in between branches."""

    def __init__(self, tree: Tree, M: Terms) -> None:
        self._graph = tree.graph
        order = self._order = list(dict.fromkeys(each.coordinate for each in tree.segments))
        L = self._L = zeros(tree.size, tree.size)  # without its diagonal
        self._reciprocals = zeros(tree.size)  # of D
        for position, k in reversed(list(enumerate(order))):
            tree.graph.section = f"Eliminate coordinate {k}"
            self._reciprocals[k] = 1.0 / M[k, k]
            coupled = [i for i in order[:position] if not is_zero(M[k, i])]
            for count, i in enumerate(coupled, 1):
                L[k, i] = M[k, i] * self._reciprocals[k]
                tree.graph.name(f"L{k}_{i}", L[k, i])
                for j in coupled[:count]:
                    M[i, j] -= L[k, i] * M[k, j]

    def solve(self, tau: Terms) -> Terms:
        """a = M⁻¹ τ."""
        L, order, rest = self._L, self._order, tau.copy()
        self._graph.section = "Substitute inwards, then outwards"
        for k in reversed(order):
            rest -= L[k] * rest[k]
        a: Terms = rest * self._reciprocals
        for k in order:
            a[k] -= L[k, order] @ a[order]
            self._graph.name(f"a{k}", a[k])
        return a

    def inverse(self) -> Terms:
        """W = M⁻¹, row by row from L W = D⁻¹ L⁻ᵀ, which is zero below its diagonal."""
        L, W = self._L, zeros(*self._L.shape)
        self._graph.section = "W, the inverse of M"
        for position, k in enumerate(self._order):
            before = self._order[:position]
            for i in before:
                W[k, i] = W[i, k] = -(L[k, before] @ W[before, i])
                self._graph.name(f"W{k}_{i}", W[k, i])
            W[k, k] = self._reciprocals[k] - L[k] @ W[:, k]
            self._graph.name(f"W{k}_{k}", W[k, k])
        return W


def pose(link: LinkFrame, tree: Tree) -> Terms:
    """The 4 × 4 homogeneous transform."""
    rotation, origin = _frames(link, tree)[1]
    return terms([*np.column_stack([rotation, origin]), [0.0, 0.0, 0.0, 1.0]])


def jacobian(link: LinkFrame, tree: Tree) -> Terms:
    """A joint through o along z gives the point p the column (z × (p − o), z), or (z, 0)."""
    frames, (_, point) = _frames(link, tree)
    tree.graph.section = "J"
    columns = zeros(len(tree.segments), 6)
    body = link.body
    while body != GROUND:
        rotation, origin = frames[body]
        w, x = (rotation @ part for part in tree.axes[body])
        columns[body] = [*(x + cross(w, point - origin)), *w]
        body = tree.segments[body].parent
    return tree.of_coordinates(columns).T


def bias_acceleration(link: LinkFrame, tree: Tree, v: Terms) -> Terms:
    """J̇ v: the acceleration of the link's origin, and its angular one, while a = 0."""
    rotation, _ = _frames(link, tree)[0][link.body]
    state = tree.accelerations(v, zeros(tree.size), gravity=False)[link.body]
    tree.graph.section = "Into the root link's axes"
    linear = state.a + state.field() @ terms(link.placement.shift)
    return terms([*rotation @ linear, *rotation @ state.dw])


def _frames(link: LinkFrame, tree: Tree) -> tuple[dict[int, Frame], Frame]:
    """Each body's frame, and the link's."""
    frames = {GROUND: (terms(np.eye(3)), zeros(3))}
    for body, parent in tree.outwards("rotation R and origin o"):
        rotation, origin = frames[body] = _compose(frames[parent], tree.transforms[body])
        tree.graph.name(f"o{body}", origin)
        for axis, row in zip("xyz", rotation, strict=True):
            tree.graph.name(f"R{body}{axis}", row)
    tree.graph.section = "The link"
    return frames, _compose(frames[link.body], link.placement.transform())


def _compose(frame: Frame, transform: Transform) -> Frame:
    rotation, origin = frame
    return terms([transform.to_child(row) for row in rotation]), origin + rotation @ transform.shift

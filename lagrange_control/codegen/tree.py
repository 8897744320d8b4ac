"""A robot at one position: what every recursion starts from."""

from collections.abc import Iterator
from typing import NamedTuple

from lagrange_control.codegen.graph import Graph, Terms, terms, zeros
from lagrange_control.codegen.skeleton import RegroupedInertias, Skeleton
from lagrange_control.codegen.spatial import CYCLES, Inertia, Spatial, along_z, cross
from lagrange_control.description.mechanism import GROUND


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

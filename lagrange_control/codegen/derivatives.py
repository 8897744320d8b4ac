"""C(q, v) and the derivatives of the dynamics, by recursions over composite bodies.

For point masses the Christoffel form is C = Σ m Jᵀ J̇. A joint with the axis S = (w, x) gives the
point r the column J = x + w × r, so J̇ = (ẋ + ẇ × r) + w × ṙ. Summed over a body, the first term
is the force I Ṡ. The second is B S = ((tr K − K) w, w × p), with p = Σ m ṙ and K = Σ m ṙ rᵀ.
Like I, both p and K add up over all that a joint carries. Where body i carries body j:

    Cᵢⱼ = Sᵢ · (Iⱼ Ṡⱼ + Bⱼ Sⱼ)        Cⱼᵢ = Ṡᵢ · Iⱼ Sⱼ + Sᵢ · Bⱼᵀ Sⱼ

Moving joint i carries all that lies beyond it along its axis Sᵢ, so each derivative is made of S,
its rates Ṡ and S̈ as the arm moves, and the composite I, B and force f (Singh, Russell and
Wensing, 2022):

    ∂τᵢ/∂qⱼ = Sᵢ · (Iⱼ S̈ⱼ + 2 Bⱼ Ṡⱼ + Sⱼ ×* fⱼ)        ∂τⱼ/∂qᵢ = S̈ᵢ · Iⱼ Sⱼ + 2 Ṡᵢ · Bⱼᵀ Sⱼ

The others are known already: ∂τ/∂v = 2 C in the Christoffel form, and ∂τ/∂a = M.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lagrange_control.codegen import algorithms
from lagrange_control.codegen.algorithms import Tree
from lagrange_control.codegen.graph import Terms, terms, zeros
from lagrange_control.codegen.spatial import CYCLES, Inertia, Spatial, cross


class CoriolisFactor(NamedTuple):
    """B, from the momentum p and D = tr K − K. Only a motion's angular part gives a force."""

    p: Terms
    D: Terms

    def times(self, w: Terms) -> Spatial:
        """B S, for any S with the angular part w."""
        return Spatial(self.D @ w, cross(w, self.p))

    def transposed_times(self, motion: Spatial) -> Terms:
        """Bᵀ S, which is a pure couple."""
        return terms(motion.angular @ self.D + cross(self.p, motion.linear))


def axis_rate(axis: Spatial, motion: Spatial) -> Spatial:
    """Ṡ, for an axis that is fixed in a body with this motion."""
    (w, x), (omega, u) = axis, motion
    return Spatial(cross(omega, w), cross(omega, x) + cross(u, w))


def coriolis_matrix(tree: Tree, v: Terms) -> Terms:
    """C, for which Ṁ − 2C is skew."""
    motions, inertias = tree.velocities(v), tree.composite_inertias()
    factors = coriolis_factors(tree, motions)

    def vectors(body: int) -> tuple[Spatial, Spatial, Terms]:
        own = tree.axes[body]
        rate = axis_rate(own, motions[body])
        return inertias[body].times(rate).plus(factors[body].times(own.angular)), rate, own.angular

    return _assemble(tree, "C", inertias, factors, vectors)


def _assemble(
    tree: Tree,
    name: str,
    inertias: dict[int, Inertia],
    factors: dict[int, CoriolisFactor],
    vectors: Callable[[int], tuple[Spatial, Spatial, Terms]],
) -> Terms:
    """The matrix with Sᵢ · Fⱼ above its diagonal, and Xᵢ · Iⱼ Sⱼ + wᵢ · Bⱼᵀ Sⱼ below.

    `vectors` gives a body's F, X and w.
    """
    X, w, joints = {}, {}, zeros(len(tree.segments), len(tree.segments))
    for body, _ in tree.outwards(f"its row and column of {name}"):
        own, (column, X[body], w[body]) = tree.axes[body], vectors(body)
        momentum, couple = inertias[body].times(own), factors[body].transposed_times(own)
        joints[body, body] = own.dot(column)
        for child, parent in tree.ancestors(body):
            transform = tree.transforms[child]
            column, momentum = map(transform.force_to_parent, (column, momentum))
            couple = transform.to_parent(couple)
            joints[parent, body] = tree.axes[parent].dot(column)
            joints[body, parent] = X[parent].dot(momentum) + w[parent] @ couple
    tree.graph.section = name
    return tree.of_coordinates(tree.of_coordinates(joints.T).T)


def coriolis_factors(tree: Tree, motions: dict[int, Spatial]) -> dict[int, CoriolisFactor]:
    """B of each body with all that it carries, in its own frame."""
    p = {body: zeros(3) for body in motions}
    K = {body: zeros(3, 3) for body in motions}
    for body, parent in tree.inwards("momentum p and K = sum of m r' r^T, with all it carries"):
        inertia, (w, u) = tree.parameters.bodies[body], motions[body]
        second_moment = -inertia.tensor  # Σ m r rᵀ
        for i, j, k in CYCLES:
            second_moment[i, i] = 0.5 * (
                inertia.tensor[j, j] + inertia.tensor[k, k] - inertia.tensor[i, i]
            )
        p[body] += inertia.times(motions[body]).linear
        K[body] += np.outer(u, inertia.moment) + terms([cross(w, r) for r in second_moment]).T
        tree.graph.name(f"p{body}", p[body])
        for axis, row in zip("xyz", K[body], strict=True):
            tree.graph.name(f"K{body}{axis}", row)
        transform = tree.transforms[body]
        turned = transform.to_parent(p[body])
        p[parent] += turned
        K[parent] += transform.matrix_to_parent(K[body]) + np.outer(turned, transform.shift)
    return {body: CoriolisFactor(p[body], _trace_minus(K[body])) for body in motions}


def _trace_minus(K: Terms) -> Terms:
    """tr K − K."""
    result = -K
    for i, j, k in CYCLES:
        result[i, i] = K[j, j] + K[k, k]
    return result


def inverse_dynamics_derivatives(tree: Tree, v: Terms, a: Terms) -> Terms:
    """∂τ/∂q, ∂τ/∂v and ∂τ/∂a. Row i holds the derivatives of τᵢ."""
    M, C = algorithms.mass_matrix(tree), coriolis_matrix(tree, v)
    return terms([_by_position(tree, v, a), C * 2.0, M])


def forward_dynamics_derivatives(tree: Tree, v: Terms, tau: Terms) -> Terms:
    """∂a/∂q, ∂a/∂v and ∂a/∂τ = M⁻¹. The first two are −M⁻¹ times those of inverse dynamics."""
    a, inverse = algorithms.forward_dynamics(tree, v, tau), algorithms.inverse_mass_matrix(tree)
    C, by_position = coriolis_matrix(tree, v), _by_position(tree, v, a)
    tree.graph.section = "Multiply by the inverse of M"
    return terms([-(inverse @ by_position), (inverse @ C) * -2.0, inverse])


def _by_position(tree: Tree, v: Terms, a: Terms) -> Terms:
    motions, states = tree.velocities(v), tree.accelerations(v, a)
    inertias, factors = tree.composite_inertias(), coriolis_factors(tree, motions)
    forces = algorithms.joint_forces(tree, states)

    def vectors(body: int) -> tuple[Spatial, Spatial, Terms]:
        (w, x), force, U = tree.axes[body], forces[body], states[body].field()
        doubled = 2.0 * axis_rate(tree.axes[body], motions[body]).angular  # of 2 Ṡ
        linear = cross(states[body].a, w) + cross(motions[body].linear, doubled) + U @ x
        second = Spatial(U @ w, linear)  # S̈
        moved = Spatial(cross(w, force.angular) + cross(x, force.linear), cross(w, force.linear))
        column = inertias[body].times(second).plus(factors[body].times(doubled))
        return column.plus(moved), second, doubled

    by_position = _assemble(tree, "dtau/dq", inertias, factors, vectors)
    for spring, _ in tree.stretches:
        by_position[spring.coordinate, spring.coordinate] += spring.stiffness
    return by_position

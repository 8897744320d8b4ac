"""The derivatives of inverse and forward dynamics, by one recursion over composite bodies.

Moving joint i carries all that lies beyond it along its axis Sᵢ, so each derivative is made of S,
its rates Ṡ and S̈ as the arm moves, and the composite I, B and force f of coriolis.py and
algorithms.py (Singh, Russell and Wensing, 2022). Where body i carries body j:

    ∂τᵢ/∂qⱼ = Sᵢ · (Iⱼ S̈ⱼ + 2 Bⱼ Ṡⱼ + Sⱼ ×* fⱼ)        ∂τⱼ/∂qᵢ = S̈ᵢ · Iⱼ Sⱼ + 2 Ṡᵢ · Bⱼᵀ Sⱼ

The others are known already: ∂τ/∂v = 2 C in the Christoffel form, and ∂τ/∂a = M.
"""

import numpy as np

from lagrange_control.codegen import algorithms
from lagrange_control.codegen.coriolis import axis_rate, coriolis_factors, coriolis_matrix
from lagrange_control.codegen.graph import Terms, terms, zeros
from lagrange_control.codegen.spatial import Spatial, cross
from lagrange_control.codegen.tree import Tree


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
    doubled, second = {}, {}  # of each axis: the angular part of 2 Ṡ, and S̈
    joints = zeros(len(tree.segments), len(tree.segments))
    for body, _ in tree.outwards("its row and column of dtau/dq"):
        axis, force, U = tree.axes[body], forces[body], states[body].field()
        w, x = axis
        doubled[body] = 2.0 * axis_rate(axis, motions[body]).angular
        linear = cross(states[body].a, w) + cross(motions[body].linear, doubled[body]) + U @ x
        second[body] = Spatial(U @ w, linear)
        moved = Spatial(cross(w, force.angular) + cross(x, force.linear), cross(w, force.linear))
        column = inertias[body].times(second[body]).plus(factors[body].times(doubled[body]))
        column = column.plus(moved)
        momentum, couple = inertias[body].times(axis), factors[body].transposed_times(axis)
        joints[body, body] = axis.dot(column)
        for child, parent in tree.ancestors(body):
            transform = tree.transforms[child]
            column, momentum = map(transform.force_to_parent, (column, momentum))
            couple = transform.to_parent(couple)
            joints[parent, body] = tree.axes[parent].dot(column)
            joints[body, parent] = second[parent].dot(momentum) + np.dot(doubled[parent], couple)
    tree.graph.section = "dtau/dq"
    by_position = tree.of_coordinates(tree.of_coordinates(joints.T).T)
    for spring, _ in tree.stretches:
        by_position[spring.coordinate, spring.coordinate] += spring.stiffness
    return by_position

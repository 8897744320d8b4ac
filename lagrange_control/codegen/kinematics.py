"""Where a link is, and how it moves, in the root link's axes."""

import numpy as np

from lagrange_control.codegen.graph import Terms, terms, zeros
from lagrange_control.codegen.skeleton import LinkFrame
from lagrange_control.codegen.spatial import Transform, cross
from lagrange_control.codegen.tree import Tree
from lagrange_control.description.mechanism import GROUND

Frame = tuple[Terms, Terms]  # a rotation and an origin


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

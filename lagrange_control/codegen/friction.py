"""The formula of `Drives.losses`, in operations that can be recorded."""

from lagrange_control.codegen.graph import Terms, call, terms
from lagrange_control.codegen.tree import Tree
from lagrange_control.description.drives import Drives


def friction(drives: Drives, tree: Tree, v: Terms, load: Terms | None = None) -> Terms:
    """Rᵀ (damping ω + friction sign ω) + load_friction |load| sign v + offset, with ω = R v."""

    def directions(speeds: Terms) -> Terms:
        if drives.sliding_speed:
            return terms([call("saturate", x * (1 / drives.sliding_speed)) for x in speeds])
        return terms([call("sign", x) for x in speeds])

    speeds = tree.ratios @ v
    losses = terms(drives.damping) * speeds + terms(drives.friction) * directions(speeds)
    total = losses @ tree.ratios + terms(drives.torque_offset)
    if load is not None:
        total += terms(drives.load_friction) * terms([call("abs", x) for x in load]) * directions(v)
    return terms(total)

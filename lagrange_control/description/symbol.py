"""The names that a table gives to its numbers."""

from dataclasses import dataclass

from lagrange_control.description.geometry import Vector
from lagrange_control.description.parts import Joint, Link

ORIGIN_FIELDS = ("x", "y", "z", "roll", "pitch", "yaw")
INERTIAL_FIELDS = ("mass", "cx", "cy", "cz", "ixx", "ixy", "ixz", "iyy", "iyz", "izz")
GRAVITY_FIELDS = ("gx", "gy", "gz")
DRIVE_FIELDS = ("armature", "damping", "friction", "torque_offset")
SPRING_FIELDS = ("spring_stiffness", "spring_rest")


@dataclass(frozen=True)
class Symbol:
    """field = factor × the symbol `name`, whose number is `value`.

    `owner` is a link for INERTIAL_FIELDS, "" for GRAVITY_FIELDS, and a joint for the other fields.
    One name may stand in many fields, and a field has at most one name.

    The name may be a formula, or a parameter that has one. `parameters` is then the table's list:
    each one's name, its number, and its formula in those before it or else "".
    """

    name: str
    value: float
    owner: str
    field: str
    factor: float = 1.0
    parameters: tuple[tuple[str, float, str], ...] = ()


def field_value(
    symbol: Symbol, joints: dict[str, Joint], links: dict[str, Link], gravity: Vector
) -> float | None:
    """The number that stands in a symbol's field, or None if there is no such field."""
    if symbol.field in GRAVITY_FIELDS:
        return gravity[GRAVITY_FIELDS.index(symbol.field)]
    if symbol.field in ORIGIN_FIELDS and symbol.owner in joints:
        origin = joints[symbol.owner].origin
        return (*origin.xyz, *origin.rpy)[ORIGIN_FIELDS.index(symbol.field)]
    if symbol.field in (*DRIVE_FIELDS, *SPRING_FIELDS) and symbol.owner in joints:
        return float(getattr(joints[symbol.owner], symbol.field))
    if symbol.field in INERTIAL_FIELDS and symbol.owner in links:
        inertial = links[symbol.owner].inertial
        x, y, z = inertial.inertia
        values = (inertial.mass, *inertial.center, *x, *y[1:], z[2])
        return values[INERTIAL_FIELDS.index(symbol.field)]
    return None

"""Product-of-exponentials rows: T(q) = exp([S₁] q₁) ⋯ exp([Sₙ] qₙ) M.

All is given in the base frame at q = 0. There, link i's frame has the base's axes and lies on the
axis of joint i.
"""

import math
from collections.abc import Sequence

from lagrange_control.description.geometry import Vector, unit
from lagrange_control.description.table.body import read_body
from lagrange_control.description.table.chain import Chain, Row, values_of
from lagrange_control.description.table.entries import ZEROS, Entry, Triple

POE_KEYS = ("screw", "axis", "point")
_ROUNDING = 1e-3  # people type 0.707


def build_screws(chain: Chain, rows: Sequence[Row], tool: Triple | None) -> Triple:
    """Add the rows, and return the tool's position in the last link's frame."""
    lines = [_line(row) for row in rows]
    points = [ZEROS]
    for _, _, point in lines:
        points.append(point or points[-1])  # a slide has a direction but no place
    points.append(tool or points[-1])
    for i, (row, (sliding, axis, _)) in enumerate(zip(rows, lines, strict=True)):
        before, here, after = points[i : i + 3]
        chain.add_moving(row, row.name("link", "link"), sliding, axis, _minus(here, before))
        chain.set_inertial(read_body(row.fields, near=ZEROS, far=_minus(after, here), origin=here))
    return _minus(points[-1], points[-2])


def _minus(a: Triple, b: Triple) -> Triple:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


def _line(row: Row) -> tuple[bool, Vector, Triple | None]:
    """Whether the joint slides, its direction, and a point on its axis."""
    fields = row.fields
    if "screw" in fields and "axis" not in fields and "point" not in fields:
        sliding, axis, point = _screw(fields["screw"])
        if row.type is not None and (row.type == "prismatic") != sliding:
            cure = "A screw is [ωx, ωy, ωz, vx, vy, vz], with ω = 0 for a prismatic joint."
            raise fields["screw"].flaw(f"This is no {row.type} joint's screw.", cure)
        return sliding, axis, point
    sliding = row.type == "prismatic"
    if "screw" in fields or "axis" not in fields or not (sliding or "point" in fields):
        cure = "Give either a `screw`, or an `axis` and a `point` on it."
        raise row.entry.flaw("The joint's axis is missing or given twice.", cure)
    direction = values_of(fields["axis"].triple())
    if math.hypot(*direction) < 1e-9:
        raise fields["axis"].flaw("The axis is zero.", "Give its direction.")
    return sliding, unit(direction), fields["point"].triple("length") if "point" in fields else None


def _screw(entry: Entry) -> tuple[bool, Vector, Triple | None]:
    items = entry.items(6)
    omega = values_of((items[0].quantity(), items[1].quantity(), items[2].quantity()))
    vx, vy, vz = (item.quantity("length") for item in items[3:])
    v = values_of((vx, vy, vz))
    sliding = not any(omega)
    length = math.hypot(*(v if sliding else omega))
    order = "A screw is [ωx, ωy, ωz, vx, vy, vz], with v = −ω × p for a point p on the axis."
    if abs(length - 1) > _ROUNDING:
        raise entry.flaw(f"Its direction has length {length:g}, not 1.", order)
    if sliding:
        return True, unit(v), None
    x, y, z = unit(omega)
    if abs(pitch := x * v[0] + y * v[1] + z * v[2]) > _ROUNDING * math.hypot(*v):
        raise entry.flaw(f"It has a pitch of {pitch:g} m/rad, and no joint here is helical.", order)
    # The point of the axis nearest the origin is ω × v / |ω|².
    a, b, c = (part / length for part in (x, y, z))
    return False, (x, y, z), (vz * b - vy * c, vx * c - vz * a, vy * a - vx * b)

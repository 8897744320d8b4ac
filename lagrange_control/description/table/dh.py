"""Denavit–Hartenberg rows.

Each becomes a moving and a fixed joint, so that no entry is mixed with another, and link i has
the textbook's frame i.
"""

import math
from collections.abc import Sequence

from lagrange_control.description.table.body import read_body
from lagrange_control.description.table.chain import Chain, Row
from lagrange_control.description.table.entries import ZEROS, Triple
from lagrange_control.description.table.quantity import Quantity

DH_KEYS = ("a", "alpha", "d", "theta")
_O = Quantity()


def build_standard(chain: Chain, rows: Sequence[Row]) -> None:
    """Rz(θ) Tz(d) Tx(a) Rx(α), with q added to θ or d. Frame i lies at the far end of link i."""
    for row in rows:
        link = row.name("link", "link")
        _along_z(chain, row, f"{link}_axis")
        _along_x(chain, row, link)
        a, y, z = _offset(row)
        chain.set_inertial(read_body(row.fields, near=(a * -1, y, z * -1), far=ZEROS))


def build_modified(chain: Chain, rows: Sequence[Row], tool: Triple) -> None:
    """Rx(α) Tx(a) Rz(θ) Tz(d), as in Craig. Frame i lies at the near end of link i."""
    for row, far in zip(rows, [*map(_offset, rows[1:]), tool], strict=True):
        link = row.name("link", "link")
        _along_x(chain, row, f"{link}_axis")
        _along_z(chain, row, link)
        chain.set_inertial(read_body(row.fields, near=ZEROS, far=far))


def _along_z(chain: Chain, row: Row, link: str) -> None:
    xyz, rpy = (_O, _O, row.quantity("d", "length")), (_O, _O, row.quantity("theta", "angle"))
    chain.add_moving(row, link, row.type == "prismatic", (0.0, 0.0, 1.0), xyz, rpy)


def _along_x(chain: Chain, row: Row, link: str) -> None:
    chain.add_fixed(
        link, (row.quantity("a", "length"), _O, _O), (row.quantity("alpha", "angle"), _O, _O)
    )


def _offset(row: Row) -> Triple:
    """(a, −d sin α, d cos α): where a modified row puts its frame, in the frame before."""
    d, alpha = row.quantity("d", "length"), row.quantity("alpha", "angle")
    if alpha.named:  # `derive` then finds the link's far end by itself
        d = Quantity.of(d.value)
    sin, cos = (f(alpha.value) for f in (math.sin, math.cos))
    sin, cos = (0.0 if abs(x) < 1e-15 else x for x in (sin, cos))  # cos(pi/2) is 6e-17
    return row.quantity("a", "length"), d * -sin, d * cos

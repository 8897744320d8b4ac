"""A table row's mass and inertia, with the shorthands for point masses and rods."""

from collections.abc import Mapping

import numpy as np
import yaml

from lagrange_control.description.symbol import INERTIAL_FIELDS
from lagrange_control.description.table.entries import ZEROS, Entry, Triple
from lagrange_control.description.table.quantity import Quantity

BODY_KEYS = ("mass", "center", "inertia", "point_mass", "rod")
_TENSOR = INERTIAL_FIELDS[4:]
_UPPER = np.triu_indices(3)


def read_body(
    row: Mapping[str, Entry], near: Triple, far: Triple, origin: Triple = ZEROS
) -> list[Quantity]:
    """The link's INERTIAL_FIELDS. It runs from `near` to `far`, in its own frame.

    `origin` is where that frame lies in the one that the row's `center` is given in.
    """
    masses = [key for key in ("mass", "point_mass", "rod") if key in row]
    shape = [key for key in ("center", "inertia") if key in row]
    if len(masses) > 1 or (shape and masses != ["mass"]):
        cure = "Give `point_mass`, or `rod`, or `mass` with `center` and `inertia`."
        raise row[(shape or masses)[0]].flaw("The link's mass is missing or given twice.", cure)
    no_inertia = [Quantity()] * 6
    if not masses:
        return [Quantity(), *ZEROS, *no_inertia]
    mass = row[masses[0]].quantity()
    if "point_mass" in row:
        return [mass, *far, *no_inertia]
    if "rod" in row:  # slender and uniform: I = m (|d|² 1 − d dᵀ) / 12
        d = np.array([(end - start).value for start, end in zip(near, far, strict=True)])
        if not d.any():
            cure = "Say where the next joint or the `tool` is, or give `mass` and `center`."
            raise row["rod"].flaw("This link has no length.", cure)
        tensor = mass.value * (d @ d * np.eye(3) - np.outer(d, d)) / 12
        middle = [(start + end) * 0.5 for start, end in zip(near, far, strict=True)]
        return [mass, *middle, *map(Quantity.of, tensor[_UPPER].tolist())]
    if "center" not in row:
        cure = "Add `center: [x, y, z]`, or write `point_mass` or `rod` for `mass`."
        raise row["mass"].flaw("It does not say where the mass is.", cure)
    center = [x - shift for x, shift in zip(row["center"].triple("length"), origin, strict=True)]
    return [mass, *center, *(_tensor(row["inertia"]) if "inertia" in row else no_inertia)]


def _tensor(entry: Entry) -> list[Quantity]:
    zero = Quantity()
    if isinstance(entry.node, yaml.MappingNode):
        given = entry.fields(_TENSOR)
        return [given[key].quantity() if key in given else zero for key in _TENSOR]
    if not isinstance(entry.node, yaml.SequenceNode) or len(entry.node.value) != 3:
        # Every toolbox lists the six entries in another order.
        cure = "Write [ixx, iyy, izz], or {ixx: …, ixy: …} with any of the six, or three rows."
        raise entry.flaw("This does not say which entry of the tensor is which.", cure)
    if isinstance(entry.node.value[0], yaml.ScalarNode):
        xx, yy, zz = entry.triple()
        return [xx, zero, zero, yy, zero, zz]
    rows = [row.triple() for row in entry.items(3)]
    if any(rows[i][j].value != rows[j][i].value for i in range(3) for j in range(i)):
        raise entry.flaw("The tensor is not symmetric.", "Make it so.")
    return [rows[i][j] for i in range(3) for j in range(i, 3)]

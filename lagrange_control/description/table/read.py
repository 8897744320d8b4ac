"""A YAML table of DH rows or screws, to links and joints."""

import keyword
import unicodedata

import numpy as np
import yaml

from lagrange_control.description.draft import Draft
from lagrange_control.description.geometry import rpy_of_rotation
from lagrange_control.description.symbol import GRAVITY_FIELDS
from lagrange_control.description.table.body import BODY_KEYS
from lagrange_control.description.table.chain import JOINT_KEYS, Chain, Row, values_of
from lagrange_control.description.table.dh import DH_KEYS, build_modified, build_standard
from lagrange_control.description.table.entries import ZEROS, Entry, Triple, parse_table
from lagrange_control.description.table.poe import POE_KEYS, build_screws
from lagrange_control.description.table.quantity import RESERVED, Quantity
from lagrange_control.description.tree import check_size

MOST_TABLE_BYTES = 250_000
_KEYS = ("name", "convention", "parameters", "gravity", "base", "joints", "tool")
_CONVENTIONS = ("dh", "modified_dh", "poe")
_ALIASES = {"standard_dh": "dh", "mdh": "modified_dh"}


def read_table(content: bytes, default_name: str) -> Draft:
    """The serial arm that a table describes, from `base_link` to `tool`."""
    table = parse_table(content)
    fields = table.fields(_KEYS)
    for key in ("convention", "joints"):
        if key not in fields:
            cure = f"A table needs `convention` ({', '.join(_CONVENTIONS)}) and a list of `joints`."
            raise table.flaw(f"It has no `{key}`.", cure)
    convention = fields["convention"].choice((*_CONVENTIONS, *_ALIASES))
    convention = _ALIASES.get(convention, convention)
    formulas = _read_parameters(fields["parameters"]) if "parameters" in fields else {}
    entries = fields["joints"].items()
    check_size(1, len(entries))
    if not entries:
        raise fields["joints"].flaw("There are no joints.", "Add a row for each.")
    keys = (*(POE_KEYS if convention == "poe" else DH_KEYS), *JOINT_KEYS, *BODY_KEYS)
    rows = [Row(entry, entry.fields(keys), number) for number, entry in enumerate(entries, 1)]

    draft = Draft(fields["name"].text() if "name" in fields else default_name)
    chain = Chain(draft, table.parameters, formulas)
    if "gravity" in fields:
        gravity = fields["gravity"].triple()
        draft.gravity = values_of(gravity)
        chain.record_symbols("", GRAVITY_FIELDS, gravity)
    if "base" in fields:
        chain.add_fixed("link0", *_pose(fields["base"]))
    xyz, rpy = _pose(fields["tool"]) if "tool" in fields else (ZEROS, ZEROS)
    if convention == "dh":
        build_standard(chain, rows)
    elif convention == "modified_dh":
        build_modified(chain, rows, xyz)
    else:
        xyz = build_screws(chain, rows, xyz if "tool" in fields else None)
    has_no_end = (
        convention != "dh" and "tool" not in fields and draft.joints[-1].kind != "prismatic"
    )
    if has_no_end and "point_mass" in rows[-1].fields:
        cure = "Say where the `tool` is, or give `mass` and `center`."
        raise rows[-1].fields["point_mass"].flaw("The last link has no far end.", cure)
    chain.add_fixed("tool", xyz, rpy)
    chain.add_visuals()
    return draft


def _read_parameters(entry: Entry) -> dict[str, str]:
    """A parameter may be a formula of those before it. Those formulas are returned."""
    formulas = {}
    for name, value in entry.fields().items():
        plain = name.isidentifier() and name == unicodedata.normalize("NFKC", name)
        if not plain or name in RESERVED or keyword.iskeyword(name):
            raise value.flaw("This cannot name a parameter.", "Choose a word such as l1 or m_2.")
        quantity = value.quantity(None)
        entry.parameters[name] = quantity.value
        if quantity.named:
            formulas[name] = quantity.formula
    return formulas


def _pose(entry: Entry) -> tuple[Triple, Triple]:
    """xyz and rpy, from a mapping of them or from the rows of a 4 × 4 transform."""
    if not isinstance(entry.node, yaml.SequenceNode):
        fields = entry.fields(("xyz", "rpy"))
        return (
            fields["xyz"].triple("length") if "xyz" in fields else ZEROS,
            fields["rpy"].triple("angle") if "rpy" in fields else ZEROS,
        )
    cure = "Write {xyz: […], rpy: […]}, or the four rows of a homogeneous transform."
    if len(entry.items()) != 4:
        raise entry.flaw("This is no pose.", cure)
    rows = [[item.quantity("length") for item in row.items(4)] for row in entry.items()]
    matrix = np.array([[quantity.value for quantity in row] for row in rows])
    rotation = matrix[:3, :3]
    proper = (
        np.allclose(rotation @ rotation.T, np.eye(3), atol=2e-3) and np.linalg.det(rotation) > 0
    )
    if not proper or matrix[3].tolist() != [0, 0, 0, 1]:
        raise entry.flaw("This is no rigid transform.", cure)
    roll, pitch, yaw = map(Quantity.of, rpy_of_rotation(rotation))
    return (rows[0][3], rows[1][3], rows[2][3]), (roll, pitch, yaw)

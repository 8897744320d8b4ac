"""A table's YAML as entries that know their line. Every scalar stays text until it is asked for."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import yaml

from lagrange_control.description.finding import FlawError, flaw, quoted
from lagrange_control.description.geometry import MOST_RADIANS
from lagrange_control.description.table.quantity import UNITS, Quantity, parse_quantity
from lagrange_control.errors import SettingError, unknown
from lagrange_control.settings.schema import LARGEST
from lagrange_control.settings.yaml_values import compose, pairs

Triple = tuple[Quantity, Quantity, Quantity]
ZEROS: Triple = (Quantity(), Quantity(), Quantity())
# The Robotics Toolbox's names, whose nearest spelling here would be another quantity.
_OUR_KEYS = {
    "offset": "`theta`, or `d` for a prismatic joint",
    "qlim": "`lower` and `upper`",
    "m": "`mass`",
    "r": "`center`",
    "I": "`inertia`",
}


@dataclass(frozen=True)
class Entry:
    """One value in the file. All entries share the parameters."""

    node: yaml.Node
    key: str
    parameters: dict[str, float] = field(default_factory=dict)
    converted: set[str] = field(default_factory=set)  # the parameters that came with a unit

    def flaw(self, problem: str, cure: str) -> FlawError:
        """The error for a flaw at this entry."""
        return flaw("table", f"{self.key}, line {self.node.start_mark.line + 1}", problem, cure)

    def fields(self, allowed: Collection[str] | None = None) -> dict[str, "Entry"]:
        """This entry as a mapping, whose keys are among `allowed`."""
        if not isinstance(self.node, yaml.MappingNode):
            cure = "Name each value, with a space after the colon, as in {a: 0.5, alpha: 90 deg}."
            raise self.flaw("This must hold `key: value` pairs.", cure)
        with _as_flaw():
            found = pairs(self.node)
        fields: dict[str, Entry] = {}
        for key_node, node in found:
            at_key = replace(self, node=key_node)
            key = at_key.text()
            if allowed is not None and key not in allowed:
                if key in _OUR_KEYS and self.key == "joints":
                    raise at_key.flaw(f"Unknown key {key!r}.", f"Write {_OUR_KEYS[key]}.")
                raise at_key.flaw(unknown("key", key[:80], allowed), "Correct or remove it.")
            fields[key] = replace(self, node=node, key=key)
        return fields

    def items(self, size: int | None = None) -> list["Entry"]:
        """This entry as a list, of `size` items if that is given."""
        if not isinstance(self.node, yaml.SequenceNode):
            raise self.flaw("This must be a list.", "Write [a, b, c], or a line with - for each.")
        if size is not None and len(self.node.value) != size:
            problem = f"This must have {size} items, not {len(self.node.value)}."
            raise self.flaw(problem, "Separate them with commas, and write decimals with a point.")
        return [replace(self, node=node) for node in self.node.value]

    def text(self) -> str:
        """This entry as one word or number."""
        if not isinstance(self.node, yaml.ScalarNode) or not self.node.value.strip():
            raise self.flaw("This must be a single value.", "Give one, or remove the key.")
        if not self.node.tag.startswith("tag:yaml.org"):  # xacro's !degrees must not be dropped
            raise self.flaw(
                f"The tag {quoted(self.node.tag)} is not read.", "Write 90 deg, or 5 mm."
            )
        return str(self.node.value).strip()

    def choice(self, choices: Sequence[str]) -> str:
        """This entry as one of `choices`."""
        word = self.text().lower().replace("-", "_").replace(" ", "_")
        if word not in choices:
            raise self.flaw(unknown(self.key, word[:80], choices), "Correct it.")
        return word

    def quantity(self, kind: str | None = "") -> Quantity:
        """This entry in SI units. An "angle" or a "length" may name its unit.

        None is for a parameter, which may name any.
        """
        text = self.text()
        if kind and self.key == "velocity":
            text = text.removesuffix("/s")
        try:
            quantity, unit = parse_quantity(text, self.parameters)
        except ValueError as error:
            raise self.flaw(f"{quoted(text)} cannot be read.", str(error)) from None
        if not abs(quantity.value) <= LARGEST:
            raise self.flaw(f"{quoted(text)} is not finite, or too large.", "Give it in SI units.")
        if unit and kind is not None and UNITS[unit] != kind:
            raise self.flaw(f"{unit} is no unit for this entry.", "Give it in SI units.")
        if unit and (twice := self.converted.intersection(quantity.factors)):
            problem = f"{min(twice)} has a unit already, so {quoted(text)} would convert it twice."
            raise self.flaw(problem, f"Leave out {unit} here.")
        if kind is None and (unit or self.converted.intersection(quantity.factors)):
            self.converted.add(self.key)
        if (
            kind == "angle"
            and self.key != "velocity"
            and not unit
            and abs(quantity.value) > MOST_RADIANS
        ):
            problem = f"{quoted(text)} is more than two turns, since angles are in radians."
            raise self.flaw(problem, f"Write `{text} deg`, or `{text} rad` if that is meant.")
        return quantity

    def triple(self, kind: str = "") -> Triple:
        """This entry as three quantities."""
        x, y, z = (item.quantity(kind) for item in self.items(3))
        return x, y, z


def parse_table(content: bytes) -> Entry:
    """The whole file as one entry."""
    with _as_flaw():
        node = compose(content)
    if node is None:
        raise flaw("table", "table", "It is empty.", "Give a `convention` and `joints`.")
    return Entry(node, "table")


@contextmanager
def _as_flaw() -> Iterator[None]:
    """Report an error of the YAML reader as a flaw of the table."""
    try:
        yield
    except SettingError as error:
        line, problem = re.findall(r"(?:(line \d+): )?(.+)", str(error))[0]
        problem = problem[0].upper() + problem[1:]
        raise flaw("table", line or "table", problem, "Correct the file.") from None

"""A table's YAML as entries that know their line. Every scalar stays text until it is asked for."""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import accumulate

import yaml

from lagrange_control.description.finding import FlawError, flaw, quoted
from lagrange_control.description.quantity import UNITS, Quantity, parse_quantity
from lagrange_control.errors import unknown
from lagrange_control.settings.schema import LARGEST

Triple = tuple[Quantity, Quantity, Quantity]
ZEROS: Triple = (Quantity(), Quantity(), Quantity())
_DEEPEST = 50
_MOST_RADIANS = 4 * math.pi  # past two turns, a bare number was meant as degrees


@dataclass(frozen=True)
class Entry:
    """One value in the file. All entries share the dict of parameters."""

    node: yaml.Node
    key: str
    parameters: dict[str, float]

    def flaw(self, problem: str, cure: str) -> FlawError:
        """The error for a flaw at this entry."""
        return flaw("table", f"{self.key}, line {self.node.start_mark.line + 1}", problem, cure)

    def fields(self, allowed: Collection[str] | None = None) -> dict[str, "Entry"]:
        """This entry as a mapping, whose keys are among `allowed`."""
        if not isinstance(self.node, yaml.MappingNode):
            raise self.flaw("This must hold `key: value` pairs.", "Put a space after each colon.")
        fields: dict[str, Entry] = {}
        for key_node, node in self.node.value:
            at_key = Entry(key_node, self.key, self.parameters)
            key = at_key.text()
            if key[0].isdigit():
                raise at_key.flaw(f"{quoted(key)} is no key.", "Write decimals with a point.")
            if allowed is not None and key not in allowed:
                raise at_key.flaw(unknown("key", key[:80], allowed), "Correct or remove it.")
            if key in fields:
                raise at_key.flaw(f"The key {quoted(key)} stands twice.", "Keep one.")
            fields[key] = Entry(node, key, self.parameters)
        return fields

    def items(self, size: int | None = None) -> list["Entry"]:
        """This entry as a list, of `size` items if that is given."""
        if not isinstance(self.node, yaml.SequenceNode):
            raise self.flaw("This must be a list.", "Write [a, b, c], or a line with - for each.")
        if size is not None and len(self.node.value) != size:
            problem = f"This must have {size} items, not {len(self.node.value)}."
            raise self.flaw(problem, "Separate them with commas, and write decimals with a point.")
        return [Entry(node, self.key, self.parameters) for node in self.node.value]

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
        """This entry in SI units. An "angle" or a "length" may name its unit, and None any."""
        text = self.text()
        try:
            quantity, unit = parse_quantity(text, self.parameters)
        except ValueError as error:
            raise self.flaw(f"{quoted(text)} cannot be read.", str(error)) from None
        if not abs(quantity.value) <= LARGEST:
            raise self.flaw(f"{quoted(text)} is not finite, or too large.", "Give it in SI units.")
        if unit and kind is not None and UNITS[unit] != kind:
            raise self.flaw(f"{unit} is no unit for this entry.", "Give it in SI units.")
        if kind == "angle" and not unit and abs(quantity.value) > _MOST_RADIANS:
            problem = f"{quoted(text)} is more than two turns, since angles are in radians."
            raise self.flaw(problem, f"Write `{text} deg`, or `{text} rad` if that is meant.")
        return quantity

    def triple(self, kind: str = "") -> Triple:
        """This entry as three quantities."""
        x, y, z = (item.quantity(kind) for item in self.items(3))
        return x, y, z


def parse_table(content: bytes) -> Entry:
    """The whole file as one entry. Aliases are not copied, so they cannot swell it."""
    too_deep = flaw("table", "table", "It is nested too deeply.", "A table needs five levels.")
    steps = (1 if bracket in b"[{" else -1 for bracket in re.findall(rb"[][{}]", content))
    if max(accumulate(steps), default=0) > _DEEPEST:  # PyYAML would take seconds to give up
        raise too_deep
    try:
        node = yaml.compose(content, yaml.BaseLoader)
    except RecursionError:
        raise too_deep from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        cure = "Close every bracket, and indent with spaces."
        raise flaw("table", f"line {line}", f"It is not YAML: {error.problem}.", cure) from None
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        problem = f"It is not readable text: {' '.join(str(error).split())}."
        raise flaw("table", "table", problem, "Save it as UTF-8.") from None
    if node is None:
        raise flaw("table", "table", "It is empty.", "Give a `convention` and `joints`.")
    return Entry(node, "table", {})

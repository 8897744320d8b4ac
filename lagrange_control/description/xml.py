"""XML as people write it: elements and numbers, or an error that names the line."""

import re
from typing import TypeAlias, TypeVar, cast

from lxml import etree

from lagrange_control.description.finding import flaw, quoted
from lagrange_control.settings.schema import LARGEST

Element: TypeAlias = etree._Element
Numbers = TypeVar("Numbers", bound=tuple[float, ...])

MOST_BYTES = 10_000_000
_NUMBER = re.compile(r"[-+]?((\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|inf(inity)?)", re.I | re.ASCII)
# ROS's own parser lets these pass, so working files have them. None can change a value.
_HARMLESS = ("NS_ERR_", "WAR_", "ERR_HYPHEN_IN_COMMENT", "ERR_RESERVED_XML_NAME")
_ROBOT_FILE = "Give a URDF, a xacro, or a table that ends in .yaml."


def parse_xml(content: bytes, wanted: str = _ROBOT_FILE) -> Element:
    """The root element, comments included. Nothing outside `content` is read.

    `wanted` is the advice for content that is no XML at all.
    """
    parser = etree.XMLParser(recover=True, resolve_entities=False, no_network=True)
    try:
        root = etree.fromstring(content, parser)
    except etree.XMLSyntaxError:
        root = None
    types = None if root is None else root.getroottree().docinfo.internalDTD
    if types is not None and types.entities():
        problem = "It declares XML entities, which are not expanded."
        raise flaw("xml", "<!DOCTYPE>", problem, "Write the values out, or use xacro properties.")
    for error in parser.error_log:
        if not error.type_name.startswith(_HARMLESS):
            raise flaw("xml", f"line {error.line}", *_explained(error, content, wanted))
    if root is None:
        raise flaw("xml", "line 1", "There is no XML in it.", wanted)
    if namespace := root.nsmap.get(None):  # URDF parsers know no default namespace
        for element in root.iter("*"):
            if element.tag.startswith(prefix := f"{{{namespace}}}"):
                element.tag = element.tag.removeprefix(prefix)
    return root


def _explained(error: etree._LogEntry, content: bytes, wanted: str) -> tuple[str, str]:
    message = error.message.strip().partition("\n")[0][:200]
    if "depth" in message.lower():
        return "Elements are nested more than 256 deep.", "A URDF needs five levels."
    if error.type_name == "ERR_DOCUMENT_EMPTY":
        return "It is empty or not XML.", wanted
    if "ENCODING" in error.type_name or "UTF-8" in message:
        return f"It is not in the encoding that it declares ({message}).", "Save it as UTF-8."
    if b"<robot" in content and b"</robot" not in content:
        return f"It is cut off before </robot> ({message}).", "Copy or export it again."
    return f"It is not well-formed XML: {message}.", "Correct that line."


def place(element: Element) -> str:
    """The link or joint that an element belongs to, and its line."""
    for owner in (element, *element.iterancestors()):
        if owner.tag in ("link", "joint", "coupling") and owner.get("name"):
            return f"{owner.tag} {quoted(owner.get('name'))}, line {element.sourceline}"
    return f"line {element.sourceline}"


def xacro_command(element: Element) -> str:
    """`include` for <xacro:include>, and nothing for an element that is not xacro's."""
    if not isinstance(element.tag, str):
        return ""
    if element.prefix == "xacro" or element.tag.startswith("xacro:"):
        return re.split("[:}]", element.tag)[-1]
    return ""


def child(element: Element, tag: str) -> Element:
    """A child that must be there."""
    found = element.find(tag)
    if found is None:
        raise flaw("missing", place(element), f"<{element.tag}> has no <{tag}>.", "Add it.")
    return found


def attribute(element: Element, key: str) -> str:
    """An attribute that must be there."""
    text: str = element.get(key, "")
    if not text.strip():
        raise flaw("missing", place(element), f"<{element.tag}> has no {key}.", "Add it.")
    return text


def numbers(
    element: Element | None, key: str, default: Numbers, *, largest: float = LARGEST
) -> Numbers:
    """As many numbers as `default` has, which stands for a missing element or attribute."""
    if element is None or (text := element.get(key)) is None:
        return default
    words = text.split()
    if len(words) == len(default) and all(map(_NUMBER.fullmatch, words)):
        values = tuple(map(float, words))
        if max(map(abs, values)) <= largest:
            return cast(Numbers, values)
    wanted = "a finite number" if len(default) == 1 else f"{len(default)} finite numbers"
    problem = f"<{element.tag}> has {key}={quoted(text)}, which is not {wanted}."
    raise flaw("number", place(element), problem, _number_cure(text))


def number(
    element: Element | None, key: str, default: float = 0.0, *, largest: float = LARGEST
) -> float:
    """One number, or `default` for a missing element or attribute."""
    return numbers(element, key, (default,), largest=largest)[0]


def required_number(element: Element, key: str) -> float:
    """One number that must be there."""
    attribute(element, key)
    return number(element, key)


def _number_cure(text: str) -> str:
    if "$" in text:
        return "This is an unexpanded xacro expression: load the .xacro file, or run xacro first."
    if "," in text:
        return "Write a decimal point, not a comma, and separate numbers with spaces."
    if not text.isascii():
        return "Type it again with plain digits and minus signs."
    return f"Write plain decimals in SI units, within ±{LARGEST:g}."

"""XML as people write it: elements and numbers, or an error that names the line."""

import math

from lxml import etree

from lagrange_control.errors import RobotError

Element = etree._Element


def parse_xml(content):
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True)
    try:
        return etree.fromstring(content, parser)
    except etree.XMLSyntaxError as error:
        raise RobotError(f"Not well-formed XML: {error.msg}.") from None


def numbers(element, key, default):
    text = None if element is None else element.get(key)
    if text is None:
        return default
    try:
        values = tuple(map(float, text.split()))
    except ValueError:
        values = ()
    if len(values) != len(default) or any(map(math.isnan, values)):
        raise RobotError(f"line {element.sourceline}: {key} must hold {len(default)} numbers.")
    return values


def number(element, key, default=0.0):
    return numbers(element, key, (default,))[0]

"""Changes to an XML file that leave every other byte as it was.

An XML library would write the whole file anew, with its own quotes, line ends and line breaks
inside tags. So lxml says what the elements are, and this only finds where each one stands.
"""

import re
from collections.abc import Mapping

from lxml import etree

from lagrange_control.description.xml.read import Element

_TOKEN = re.compile(
    rb"<!--.*?-->|<!\[CDATA\[.*?\]\]>|<\?.*?\?>|<!DOCTYPE[^\[>]*(?:\[.*?\]\s*)?>"
    rb"""|(?P<tag><(?:[^>"']|"[^"]*"|'[^']*')*>)""",
    re.DOTALL,
)
_ATTRIBUTE = re.compile(rb"""([^\s=]+)\s*=\s*(["'])(.*?)\2""", re.DOTALL)


class Document:
    """Well-formed XML in an encoding that extends ASCII, and its parsed `root`."""

    def __init__(self, content: bytes, root: Element) -> None:
        self._content = content
        self._newline = b"\r\n" if b"\r\n" in content else b"\n"
        self._changes: list[tuple[int, int, bytes]] = []
        self._added: dict[Element, list[Element]] = {}
        self._opening: dict[Element, tuple[int, int]] = {}
        self._closing: dict[Element, tuple[int, int]] = {}
        elements, inside = root.iter(etree.Element), []
        for token in _TOKEN.finditer(content):
            if (tag := token["tag"]) is None:
                continue
            if not tag.startswith(b"</"):
                inside.append(next(elements))
                self._opening[inside[-1]] = token.span()
            if tag.startswith(b"</") or tag.endswith(b"/>"):
                self._closing[inside.pop()] = token.span()
        self._step = self._indent(root[0]) or b"  "

    def set(self, element: Element, attributes: Mapping[str, str]) -> None:
        """Give attributes new values, which must need no escaping. The others stay."""
        start, stop = self._opening[element]
        wanted = {name.encode(): value.encode() for name, value in attributes.items()}
        end = start + len(self._content[start:stop].rstrip(b"/> \t\r\n"))
        for found in _ATTRIBUTE.finditer(self._content, start, stop):
            if found[1] in wanted:
                self._changes.append((*found.span(3), wanted.pop(found[1])))
        self._changes.append((end, end, b"".join(b' %s="%s"' % pair for pair in wanted.items())))

    def append(self, parent: Element, child: Element) -> None:
        """Add a new element as the last child."""
        self._added.setdefault(parent, []).append(child)

    def replace(self, old: Element, new: Element | None) -> None:
        """Put a new element, or nothing, in place of one."""
        text = b"" if new is None else self._text(new, self._indent(old))
        self._changes.append((self._opening[old][0], self._closing[old][1], text))

    def edited(self) -> bytes:
        """The file with every change made."""
        changes = self._changes + [self._addition(*item) for item in self._added.items()]
        pieces, done = [], 0
        for start, stop, text in sorted(changes):
            pieces += [self._content[done:start], text]
            done = stop
        return b"".join([*pieces, self._content[done:]])

    def _addition(self, parent: Element, children: list[Element]) -> tuple[int, int, bytes]:
        outer = self._indent(parent)
        sibling = next(parent.iterchildren(etree.Element), None)
        inner = (sibling is not None and self._indent(sibling)) or outer + self._step
        text = b"".join(self._newline + inner + self._text(child, inner) for child in children)
        start, stop = self._closing[parent]
        if self._opening[parent] == (start, stop):  # <link name="tool"/>
            closing = self._newline + outer + b"</%s>" % etree.QName(parent).localname.encode()
            return stop - 2, stop, b">" + text + closing
        end = len(self._content[:start].rstrip())
        return end, end, text

    def _indent(self, element: Element) -> bytes:
        start = self._opening.get(element, (0, 0))[0]
        before = self._content[self._content.rfind(b"\n", 0, start) + 1 : start]
        return before if before.isspace() else b""

    def _text(self, element: Element, indent: bytes) -> bytes:
        etree.indent(element, self._step.decode())
        text: bytes = etree.tostring(element, encoding="ascii", with_tail=False)
        return text.replace(b"\n", self._newline + indent)

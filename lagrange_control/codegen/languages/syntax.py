"""What the printers share: a routine's body, in each language's syntax."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from lagrange_control.codegen.functions import Routine
from lagrange_control.codegen.listing import Statement

Files = dict[str, list[str]]
_NUMBER = re.compile(r"(?<![\w.])\d[\d.]*(e[-+]?\d+)?f?")


@dataclass(frozen=True)
class Syntax:
    """Patterns for str.format."""

    comment: str
    declaration: str  # what stands before a new variable
    angle: str  # defines s{k} and c{k}, from {angle}
    entries: tuple[str, str, str]  # of a scalar, vector and matrix: from {name}, {i}, {j}, {flat}
    calls: Mapping[str, str]  # abs, sign and saturate, of the variable {x}
    constant: str = "{}"  # wraps each number
    load: str = "{}"  # reads an argument's entry
    first: int = 0  # the first index
    end: str = ";"

    def entry(self, routine: Routine, index: int) -> str:
        """A result's entry. The index runs through the results in turn, and each row by row."""
        shape = routine.shape
        result, flat = divmod(index, math.prod(shape))
        name = routine.function.results[result]
        i, j = (k + self.first for k in divmod(flat, math.prod(shape[1:])))
        return self.entries[len(shape)].format(name=name, i=i, j=j, flat=flat)

    def expression(self, text: str) -> str:
        """A listing's expression, with this language's calls and constants."""
        if call := re.fullmatch(r"([a-z]+)\((\w+)\)", text):
            return self.calls[call[1]].format(x=call[2])
        if self.constant == "{}":
            return text
        return _NUMBER.sub(lambda number: self.constant.format(number[0]), text)

    def opening(self, routine: Routine) -> Iterator[str]:
        """Read the arguments, and take the sines and cosines."""
        for variable, argument, index in routine.loads:
            entry = self.entries[1].format(name=argument, i=index + self.first)
            yield f"{self.declaration}{variable} = {self.load.format(entry)}{self.end}"
        for k, angle, *_ in routine.listing.angles:
            yield self.angle.format(k=k, angle=self.expression(angle))

    def assignments(self, routine: Routine, statements: Iterable[Statement]) -> Iterator[str]:
        """The statements, under their headings."""
        heading = ""
        for target, expression, _, section in statements:
            if section not in ("", heading):
                heading = section
                yield from ("", self.comment.format(heading))
            if isinstance(target, int):
                left = self.entry(routine, target)
            else:
                left = self.declaration + target
            yield f"{left} = {self.expression(expression)}{self.end}"

    def body(self, routine: Routine, *prepare: str) -> list[str]:
        """All of a routine. The lines `prepare` make its result, once the arguments are read."""
        work = self.assignments(routine, routine.listing.statements)
        return [*self.opening(routine), *prepare, *work]


def indented(lines: Iterable[str], prefix: str = "    ") -> list[str]:
    """Each line after a prefix, with no space at its end."""
    return [(prefix + line).rstrip() for line in lines]


def block_comment(lines: Iterable[str]) -> list[str]:
    """A comment for C, C++ or Java."""
    return ["/*", *indented(lines, " * "), " */"]


def c_string(text: str) -> str:
    """A literal of the text's UTF-8. Octal escapes leave no quote, trigraph or line break."""
    escaped = re.sub(rb"[^\w ./:-]", lambda byte: b"\\%03o" % byte[0][0], text.encode())
    return f'"{escaped.decode()}"'

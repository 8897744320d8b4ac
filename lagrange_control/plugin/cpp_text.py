"""Python values as C++ constants."""

import math
import re
import textwrap
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from lagrange_control.codegen.languages.syntax import c_string, indented


def header(summary: str, scope: str, body: list[str]) -> list[str]:
    """A header with `body` in the namespace `scope`."""
    includes = [f"#include <{name}>" for name in ("array", "cmath", "cstddef")]
    namespace = f"namespace {scope}"
    opening = [f"// {summary}", "", "#pragma once", "", *includes, "", f"{namespace} {{", ""]
    return [*opening, *body, "", f"}}  // {namespace}"]


def definitions(values: Mapping[str, Any]) -> list[str]:
    """A constant for each number, text or array."""
    lines = []
    for name, value in values.items():
        array = np.asarray(value)
        kind = {"b": "bool", "i": "int", "f": "double", "U": "const char *"}[array.dtype.kind]
        for size in reversed(array.shape):
            kind = f"std::array<{kind}, {size}>"
        start = f"inline constexpr {kind} {name} ="
        if array.ndim == 2:
            lines += [f"{start} {{{{", *(line for each in array for line in row(each)), "}};"]
        elif len(line := f"{start} {literal(value)};") <= 100:
            lines.append(line)
        else:
            lines += [f"{start} {{", *_wrapped(literals(value)), "};"]
    return lines


def row(values: Iterable[Any]) -> list[str]:
    """One entry of a table."""
    return _wrapped(f"{{{literals(values)}}},")


def _wrapped(text: str) -> list[str]:
    """Lines break only after a comma, which `c_string` never leaves in a name."""
    glued = re.sub(r"(?<!,) ", "\0", text)
    lines = textwrap.wrap(glued, 96, break_long_words=False, break_on_hyphens=False)
    return indented(line.replace("\0", " ") for line in lines)


def literals(values: Iterable[Any]) -> str:
    """Literals, with commas between them."""
    return ", ".join(map(literal, values))


def literal(value: Any) -> str:
    """A literal that reads back exactly."""
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    if isinstance(value, list | tuple):
        return f"{{{literals(value)}}}"
    if isinstance(value, str):
        return c_string(value)
    if math.isfinite(value):
        return repr(value).lower()
    return "NAN" if math.isnan(value) else "HUGE_VAL" if value > 0 else "-HUGE_VAL"

"""Users' names, made safe for the identifiers and comments of generated files."""

import keyword
import re
import unicodedata

_LONGEST = 40  # MATLAB allows 63 characters, and callers add suffixes
_KEYWORDS = """
    abstract alignas alignof asm auto bitand bitor bool boolean byte case catch char classdef
    compl concept const consteval constexpr constinit decltype default delete do double elseif end
    endfor endfunction endif endswitch endwhile enum explicit export extends extern false final
    float friend function goto implements inline instanceof int interface long main mutable
    namespace native new noexcept null nullptr operator otherwise package parfor persistent private
    protected public register requires restrict short signed sizeof spmd static strictfp struct
    super switch synchronized template this throw throws transient true typedef typeid typename
    typeof union unsigned until using virtual void volatile xor
"""
_RESERVED = frozenset((*keyword.kwlist, *_KEYWORDS.split()))


def identifier(text: str) -> str:
    """A name that C, C++, Java, MATLAB, Python and file systems accept.

    Different texts can give the same name.
    """
    letters = "".join(
        c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c)
    )
    name = "_".join(re.findall("[A-Za-z0-9]+", letters)) or "robot"
    if name[0].isdigit():
        name = f"robot_{name}"
    name = name[:_LONGEST].rstrip("_")
    return f"{name}_robot" if name in _RESERVED else name


def comment_text(text: str) -> str:
    """One line of ASCII that cannot end, or reach past, a comment or a quoted string.

    That holds in C, C++, Java, MATLAB, Python and the Wolfram Language. Every character that
    might becomes an underscore.
    """
    return re.sub(r"[^A-Za-z0-9 _.,:;+=/()\[\]<>@#&|~^-]", "_", text)

"""The troubleshooting page quotes the first sentence of each message, with … for what varies."""

import ast
import re
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / "lagrange_control"
# Where the outcomes of motions and the notices are worded. The stops' table is generated.
REPORTERS = ("control/*.py", "trajectory/goal*.py", "ros/controller/*.py", "ros/hardware/*.py")
REPORTERS += ("ros/watchdog_node.py",)
GAP = "…"
NEED_NO_ACTION = (
    "was requested|was cancelled|was changed|was deactivated|replaced|later request|made contact "
    "after|Keep the tool free|Slowed a trajectory|Aborted the motion|Handed the arm|Armed: |is "
    "ending|has the arm again|was reset|The payload is|The motion failed|The law runs in …"
)


def strings(node, with_errors):
    """Every string below `node`, except docstrings."""
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return
    if isinstance(node, ast.JoinedStr):
        yield "".join(x.value if isinstance(x, ast.Constant) else GAP for x in node.values)
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    elif with_errors or not isinstance(node, ast.Raise):
        for child in ast.iter_child_nodes(node):
            yield from strings(child, with_errors)


def messages(patterns, with_errors):
    """Their first sentences. One with fewer words of its own would match many quotes."""
    for pattern in patterns:
        paths = [path for path in SOURCE.glob(pattern) if path.name != "causes.py"]
        assert paths, f"{pattern} has moved."
        for path in paths:
            for text in strings(ast.parse(path.read_text(encoding="utf-8")), with_errors):
                is_sentence = re.fullmatch(rf"\s*(?:[A-Z]|{GAP} |handback).*[.?{GAP}]", text, re.S)
                if with_errors or is_sentence:
                    first = re.split(rf"[.?](?:\s|{GAP}|$)", text.strip())[0]
                    first = re.sub(rf"{GAP}(?: ?{GAP})+", GAP, re.sub(r"`[^`]*`", GAP, first))
                    yield from [first] * (len(re.findall(r"[a-z]{2,}", first)) >= 3)


@cache
def quotes():
    """The code spans in the first column of the tables of messages."""
    page = (ROOT / "docs/troubleshooting.md").read_text(encoding="utf-8").partition("<!--")[0]
    cells = re.findall(r"^\| (`.*?`) \|", page, re.MULTILINE)
    return set(re.findall(r"`(.+?)`", " ".join(cells)))


def is_quoted_by(message, quote):
    """A quote may fill a gap, as in "The speed of …" for "The … of …", or leave one."""
    return any(
        re.fullmatch(".+".join(map(re.escape, pattern.split(GAP))), text)
        for pattern, text in [(message, quote), (quote, message)]
        if pattern.partition(GAP)[0][:3] in text[:3]
    )


def test_every_notice_is_explained():
    found = [x for x in messages(REPORTERS, False) if not re.search(NEED_NO_ACTION, x)]
    assert len(found) > 35
    missing = [x for x in found if not any(is_quoted_by(x, quote) for quote in quotes())]
    assert not missing, f"Explain these in docs/troubleshooting.md: {missing}"


def test_every_quoted_message_is_in_the_source():
    found = set(messages([*REPORTERS, "kernel/**/*.py", "trajectory/*.py", "motion/*.py"], True))
    stale = [quote for quote in quotes() if not any(is_quoted_by(x, quote) for x in found)]
    assert not stale, f"Update these in docs/troubleshooting.md: {stale}"

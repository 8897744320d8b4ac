"""The troubleshooting page quotes the first sentence of each message, with … for what varies."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / "lagrange_control"
# Where the causes of stops, the outcomes of motions and the notices are worded.
REPORTERS = (
    "control/**/*.py",
    "trajectory/goal*.py",
    "ros/controller/*.py",
    "ros/hardware/*.py",
    "ros/watchdog_node.py",
)
REFUSERS = ("trajectory/**/*.py", "motion/**/*.py")
GAP = "…"


def python_strings(node, with_errors):
    """Every string below `node`, except docstrings."""
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return
    if isinstance(node, ast.JoinedStr):
        yield "".join(x.value if isinstance(x, ast.Constant) else GAP for x in node.values)
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    elif with_errors or not isinstance(node, ast.Raise):
        for child in ast.iter_child_nodes(node):
            yield from python_strings(child, with_errors)


def python_messages(patterns, with_errors):
    for pattern in patterns:
        paths = list(SOURCE.glob(pattern))
        assert paths, f"{pattern} has moved."
        for path in paths:
            yield from python_strings(ast.parse(path.read_text(encoding="utf-8")), with_errors)


def plugin_messages():
    """Each sum of strings that makes up the plugin's status."""
    text = (SOURCE / "plugin/core/messages.hpp").read_text(encoding="utf-8")
    for statement in re.findall(r"(?:return|text \+=)\s([^;]*\"[^;]*);", text):
        parts = re.split(r'"([^"]*)"', statement)
        yield "".join(x if i % 2 else GAP * bool(re.search(r"\w", x)) for i, x in enumerate(parts))


def first_sentence(message):
    sentence = re.split(rf"[.?](?:\s|{GAP}|$)", message.strip())[0]
    return re.sub(rf"{GAP}(?: ?{GAP})+", GAP, re.sub(r"`[^`]*`", GAP, sentence))


def is_specific(text):
    """A string with fewer words of its own would match many quotes."""
    return len(re.findall(r"[a-z]{2,}", first_sentence(text))) >= 3


def is_a_message(text):
    is_sentence = re.fullmatch(rf"\s*(?:[A-Z]|{GAP} |handback).*[.?{GAP}]", text, re.DOTALL)
    return is_sentence and is_specific(text)


def quotes():
    """The code spans in the first column of the tables of messages."""
    page = (ROOT / "docs/troubleshooting.md").read_text(encoding="utf-8")
    cells = re.findall(r"^\| (`.*?`) \|", page, re.MULTILINE)
    return set(re.findall(r"`(.+?)`", " ".join(cells)))


def is_quoted_by(message, quote):
    """A quote may fill a gap, as in "The speed of …" for "The … of …"."""
    pattern = ".+".join(map(re.escape, first_sentence(message).split(GAP)))
    return re.fullmatch(pattern, quote) is not None


def test_every_cause_and_notice_is_explained():
    strings = [*python_messages(REPORTERS, with_errors=False), *plugin_messages()]
    messages, quoted = list(filter(is_a_message, strings)), quotes()
    assert len(messages) > 70
    missing = [x for x in messages if not any(is_quoted_by(x, quote) for quote in quoted)]
    assert not missing, f"Explain these in docs/troubleshooting.md: {missing}"


def test_every_quoted_message_is_in_the_source():
    strings = [*python_messages(REPORTERS + REFUSERS, with_errors=True), *plugin_messages()]
    messages = list(filter(is_specific, strings))
    stale = [quote for quote in quotes() if not any(is_quoted_by(x, quote) for x in messages)]
    assert not stale, f"Update these in docs/troubleshooting.md: {stale}"

"""HTML for the view's panel. Every function escapes the text that it is given."""

import math
import re
from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files


def page_setup(title: str) -> str:
    """The style sheet and the script. Viser's HTML elements run a script only inside a frame."""
    style, script = (
        (files("lagrange_control.report.view") / name).read_text(encoding="utf-8")
        for name in ("page.css", "page.js")
    )
    frame = escape(f"<title>{escape(title)}</title><script>{script}</script>")
    return f'<style>{style}</style><iframe hidden srcdoc="{frame}"></iframe>'


def paragraph(text: str, kind: str = "") -> str:
    """`kind` is a class of the style sheet."""
    return f'<p class="lc {kind}">{escape(text)}</p>'


def table(rows: Iterable[Sequence[str]]) -> str:
    lines = ("".join(f"<td>{escape(cell)}</td>" for cell in row) for row in rows)
    return '<table class="lc">' + "".join(f"<tr>{line}</tr>" for line in lines) + "</table>"


def typed_number(text: str, unit: str) -> float | None:
    """The number in a text box, or None. It may have a decimal comma, a true minus and a unit."""
    text = text.replace("−", "-").replace(",", ".").strip()
    factor = 1.0
    if unit == "rad" and (degrees := re.fullmatch(r"(.*)(?:°|deg)", text)):
        text, factor = degrees[1], math.pi / 180
    try:
        number = factor * float(text.removesuffix(unit))
    except ValueError:
        return None
    return number if math.isfinite(number) else None

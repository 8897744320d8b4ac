"""What the figures share, and the web page that holds a report's."""

import base64
import io
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D

from lagrange_control.errors import InputError
from lagrange_control.files import PathLike, replacing
from lagrange_control.report.text import Table

_FORMATS = (".png", ".svg", ".pdf", ".jpg", ".jpeg")
_STYLE = """body { font-family: sans-serif; max-width: 60em; margin: 2em auto; padding: 0 1em }
img { max-width: 100% } pre { white-space: pre-wrap } li { color: #a00 }
th, td { text-align: left; vertical-align: top; padding: 0.1em 1em 0.1em 0 }
td:not(:last-child) { white-space: nowrap }"""


def colours(count: int) -> list[Any]:
    """One for each joint."""
    if count <= 10:
        return [f"C{index}" for index in range(count)]
    return list(matplotlib.colormaps["turbo"](np.linspace(0.02, 0.98, count)))


def joint_legend(owner: Figure | Axes, names: Sequence[str], **options: Any) -> Legend:
    """The joints' names in their colours."""
    keys = [Line2D([], [], color=colour, linewidth=3) for colour in colours(len(names))]
    legend = owner.legend(keys, ["joint"] * len(names), **options)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name)  # as a label, a name that starts with _ would be left out
    return legend


def plain_text(name: str, longest: int = 48) -> str:
    """A user's name for Matplotlib, shortened to fit, and with its $ escaped from mathtext."""
    if len(name) > longest:
        name = f"{name[: longest // 2]}…{name[-longest // 2 :]}"
    return name.replace("$", r"\$")


def check_format(path: PathLike) -> None:
    if Path(path).suffix.lower() not in _FORMATS:
        raise InputError(f"Cannot draw {path}: its name must end in one of {', '.join(_FORMATS)}.")


def save_figure(figure: Figure, path: PathLike, dpi: int) -> None:
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=dpi)


def save_page(
    path: PathLike, title: str, summary: str, warnings: Iterable[str], parts: Iterable[str]
) -> None:
    """`parts` are HTML, and the rest is plain text."""
    lines = [
        f'<!DOCTYPE html>\n<html lang="en"><meta charset="utf-8"><title>{escape(title)}</title>',
        f"<style>{_STYLE}</style><h1>{escape(title)}</h1><p>{escape(summary)}</p>",
        "<ul>" + "".join(f"<li>{escape(warning)}</li>" for warning in warnings) + "</ul>",
        *parts,
        "</html>\n",
    ]
    with replacing(path) as scratch:
        scratch.write_text("\n".join(lines), encoding="utf-8", errors="replace")


def image_html(figure: Figure, description: str) -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=100)
    source = "data:image/png;base64," + base64.b64encode(picture.getvalue()).decode()
    return f'<img alt="{description}" src="{source}">'


def table_html(table: Table) -> str:
    rows = (
        "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>"
        for tag, row in zip(["th", *["td"] * len(table.rows)], table.rows, strict=False)
    )
    return f"<h2>{escape(table.title)}</h2>\n<table>" + "\n".join(rows) + "</table>"

"""A robot as the table that Jupyter shows."""

import math
from collections.abc import Sequence
from html import escape

from lagrange_control.description.parts import Joint

_FIGURES = ("lower", "upper", "velocity", "effort", "armature", "damping", "friction")


def joint_table(caption: str, joints: Sequence[Joint]) -> str:
    """HTML with a row for each joint, in SI units."""
    rows = [_row("th", ("joint", "type", "link", *_FIGURES))]
    for joint in joints:
        figures = (getattr(joint, name) for name in _FIGURES)
        cells = (f"{x:.4g}" if math.isfinite(x) else "none" for x in figures)
        kind = joint.kind + ", passive" * joint.passive
        rows.append(_row("td", (joint.name, kind, joint.child, *cells)))
    head = f"<caption>{escape(caption)}</caption><thead>{rows[0]}</thead>"
    return f'<table class="tex2jax_ignore mathjax_ignore">{head}{"".join(rows[1:])}</table>'


def _row(tag: str, cells: tuple[str, ...]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

"""The time bar and the joints' curves, as HTML and SVG.

They are sent once for each span of time. While a log plays, only `cursor_style` is sent again.
"""

from collections.abc import Iterable, Sequence
from html import escape
from typing import NamedTuple

import numpy as np

from lagrange_control.report.camera import grid_spacing
from lagrange_control.report.curve import Curve
from lagrange_control.report.decimation import extreme_rows
from lagrange_control.report.findings import Mark, Signal
from lagrange_control.report.units import with_unit

SYMBOLS = {"mode": "◆", "limit": "▲", "unknown": "?"}
_BINS = 400  # about one for each pixel
_LEAST_SHARE = 0.25  # of a limit: a curve below this looks flat beside it


class Span(NamedTuple):
    """The times at a plot's left and right edge."""

    start: float
    end: float

    def percent(self, time: float) -> float:
        return 100 * (time - self.start) / (self.end - self.start)


def cursor_style(time: float, whole: Span, shown: Span) -> str:
    """Move the cursor on the time bar, and on every curve."""
    return (
        f"<style>.lc .cursor {{left: {shown.percent(time):.2f}%}} "
        f".lc .bar .cursor {{left: {whole.percent(time):.2f}%}}</style>"
    )


def time_bar(whole: Span, shown: Span, marks: Sequence[Mark]) -> str:
    """The whole run with its marks and, when the curves show a part of it, where that lies."""
    symbols = "".join(
        f'<span class="mark {kind}" style="left: {whole.percent(time):.2f}%" '
        f'data-time="{float(time)!r}" title="{escape(text)}">{SYMBOLS[kind]}</span>'
        for time, kind, text in marks
    )
    window = "" if shown == whole else _path("window", [_band(whole, *shown)])
    bar = _row("time", _plot("bar", whole, window, symbols)) + _ticks("", whole)
    return bar if shown == whole else bar + _ticks("curves", shown)


def shared_scale(quantity: Signal) -> float:
    """The share of its limit that each plot spans: all of it, unless every curve would be flat."""
    worst = quantity.worst()
    share = abs(worst.value) / quantity.limits[worst.joint] if worst else 0.0
    return 1.0 if share >= _LEAST_SHARE else float(share)


def joint_chart(
    quantity: Signal, joint: int, span: Span, marks: Sequence[Mark], scale: float
) -> str:
    """One joint's curve, in a plot that spans its peak and at least `scale` times its limit."""
    curve, limit, unit = quantity.curves[joint], quantity.limits[joint], quantity.units[joint]
    first, last = np.searchsorted(curve.times, span)
    rows = slice(max(first - 1, 0), last + 1)
    part = Curve(curve.times[rows], curve.values[rows])
    peak = float(np.nan_to_num(abs(part.peak()[1])))
    height = 1.1 * max(peak, scale * limit if np.isfinite(limit) else 0.0, 1e-9)

    gaps = part.gaps()
    gaps = gaps[np.argsort(gaps[:, 0] - gaps[:, 1])[:_BINS]]  # the longest
    paths = _path("gap", (_band(span, *gap) for gap in gaps)) + _path("zero", ["M0 0H100"])
    changes = (span.percent(mark.time) for mark in marks if mark.kind == "mode")
    paths += _path("mode", (f"M{x:.2f} -1V1" for x in changes if 0 <= x <= 100))
    if limit < height:
        paths += _path("limit", (f"M0 {side * limit / height:.3f}H100" for side in (-1, 1)))
    paths += _path("curve", _line(part, span, height))

    bound = f"limit {quantity.factor * limit:.4g} {unit}" if np.isfinite(limit) else ""
    label = f"peak {with_unit(quantity.factor * peak, unit)}<br><small>{bound}</small>"
    return _row(label, _plot(quantity.name, span, paths), quantity.name)


def _line(curve: Curve, span: Span, height: float) -> Iterable[str]:
    is_joined = False
    for row in extreme_rows(curve.values, _BINS):
        value = curve.values[row]
        if not np.isnan(value):
            point = f"{span.percent(curve.times[row]):.2f} {-value / height:.3f}"
            yield f"L{point}" if is_joined else f"M{point}h0"  # h0 draws a lone sample as a dot
        is_joined = not np.isnan(value)


def _band(span: Span, start: float, end: float) -> str:
    left = span.percent(start)
    return f"M{left:.2f} -1h{max(span.percent(end) - left, 0.4):.2f}V1H{left:.2f}z"


def _path(kind: str, steps: Iterable[str]) -> str:
    return f'<path class="{kind}" d="{data}"/>' if (data := "".join(steps)) else ""


def _plot(kind: str, span: Span, paths: str, symbols: str = "") -> str:
    return (
        f'<div class="plot {kind}" data-start="{span.start}" data-end="{span.end}">'
        f'<svg viewBox="0 -1 100 2" preserveAspectRatio="none">{paths}</svg>'
        f'<div class="cursor"></div>{symbols}</div>'
    )


def _ticks(label: str, span: Span) -> str:
    step = grid_spacing(span.end - span.start, 6)
    times = step * np.arange(np.ceil(span.start / step), span.end / step)
    ticks = "".join(
        f'<span style="left: {span.percent(time):.2f}%">{round(time, 6) + 0.0:.9g} s</span>'
        for time in times
        if span.percent(time) < 96
    )
    return _row(label, f'<div class="ticks">{ticks}</div>')


def _row(label: str, content: str, kind: str = "") -> str:
    return f'<div class="lc row"><span class="{kind}">{label}</span>{content}</div>'

"""The view's panel as HTML and SVG. Every function escapes the text that it is given."""

import math
import re
from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from lagrange_control.report.camera import grid_spacing
from lagrange_control.report.findings import Mark, Peak, Signal
from lagrange_control.report.replay import Curve, Replay, extreme_rows
from lagrange_control.report.text import share_of_limit, with_unit

SYMBOLS = {"mode": "◆", "limit": "▲", "unknown": "?"}
_BINS = 400  # about one for each pixel
_LEAST_SHARE = 0.25  # of a limit: a curve below this looks flat beside it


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


def headline(replay: Replay, error: Signal, torque: Signal) -> str:
    """Which joint was worst, when, and under what torque."""
    html = ""
    if replay.is_preview:
        note = " The torque is the model's." if torque.curves else ""
        html += paragraph(f"A trajectory, along the controller's spline.{note}", "note")
    elif not error.curves:
        html += paragraph("The log has no reference, so its tracking error is unknown.", "note")
    if worst := error.worst():
        text = _peak(replay, error, worst)
        if curve := torque.curves.get(worst.joint):
            value = with_unit(float(curve.at(worst.time)), torque.units[worst.joint])
            text += f". Its {torque.name} then: {value}"
        html += _link(worst.time, f'<b class="error">Worst error:</b> {text}.', "worst")
    if highest := torque.worst():
        text = _peak(replay, torque, highest)
        html += _link(highest.time, f'<b class="torque">Highest {torque.name}:</b> {text}.')
    return html


def mark_list(marks: Sequence[Mark]) -> str:
    return "".join(
        _link(time, f'<b class="mark {kind}">{SYMBOLS[kind]} {time:.3f} s</b> {escape(text)}')
        for time, kind, text in marks
    )


def joint_readout(name: str, joint: int, shown: Sequence[Signal], time: float) -> str:
    """A joint's name, and its values at the cursor."""
    values = "".join(
        f'<span class="{x.name}">{x.name} '
        f"{with_unit(x.factor * float(x.curves[joint].at(time)), x.units[joint])}</span>"
        for x in shown
        if joint in x.curves
    )
    return f'<div class="lc joint"><b>{escape(name)}</b>{values}</div>'


def _peak(replay: Replay, quantity: Signal, peak: Peak) -> str:
    name, unit = replay.robot.joint_names[peak.joint], quantity.units[peak.joint]
    value, limit = quantity.factor * peak.value, quantity.factor * quantity.limits[peak.joint]
    return (
        f"<b>{escape(name)}</b>, {with_unit(value, unit)} at {peak.time:.3f} s "
        f"({share_of_limit(value, limit, unit)})"
    )


def _link(time: float, html: str, kind: str = "") -> str:
    return f'<p class="lc {kind}" data-time="{float(time)!r}">{html}</p>'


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

"""The view's panel as HTML and SVG. Every function escapes the text that it is given.

Curves are sent once for each span of time. While a log plays, only the cursor's style is resent.
"""

import math
import re
from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.report.replay import (
    EVENT_LAG,
    Curve,
    Findings,
    Mark,
    Peak,
    Replay,
    Signal,
    extreme_rows,
)
from lagrange_control.report.shapes import grid_spacing
from lagrange_control.report.text import share_of_limit, with_unit

_MOST_STOPS = 2
_AFTER_A_STOP = "Look up the cause in docs/troubleshooting.md, cure it, and engage again."
_TOO_MUCH = "Slow the motion with <code>lagrange retime</code>, or lighten the load."
_SIZES = ("force", "margin")  # are never negative
SYMBOLS = {"stop": "■", "mode": "◆", "limit": "▲", "unknown": "?"}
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


class NumberBox:
    """A text box for a number in a range, with a warning beneath it if the text is no such number.

    Viser's number boxes turn a typed -0 into 0, and so -0.5 into 0.5. The text stays as typed,
    since -30 may become -30°. Once the box is left, page.js puts the value in use into it.
    """

    def __init__(self, gui: Any, label: str, unit: str, lower: float, upper: float) -> None:
        self._unit, self._lower, self._upper = unit, lower, upper
        self.box, self.warning = gui.add_text(label, ""), gui.add_html("")
        self._seen = self._correction = ""

    def show(self, text: str) -> None:
        self.box.value = self._seen = text
        self.warning.content = self._correction = ""

    def take(self, present: float) -> float | None:
        """The number, within the range, if one was typed since the last call."""
        text, self._seen, before = self.box.value, self.box.value, self._seen
        if text in (before, self._correction or before):
            return None
        typed = _typed_number(text, self._unit)
        value = present if typed is None else min(max(typed, self._lower), self._upper)
        self.warning.content = self._correction = ""
        if typed != value and text.strip(" -−+.,"):
            self._correction = f"{value:.3f}"
            lower, upper, used = (
                with_unit(x, self._unit, 3) for x in (self._lower, self._upper, value)
            )
            cause = "no number" if typed is None else f"not between {lower} and {upper}"
            self.warning.content = (
                f'<p class="lc warning" data-typed="{escape(text)}" data-used="{self._correction}">'
                f"“{escape(text[:20])}” is {cause}, so {used} is shown.</p>"
            )
        return None if typed is None else value


def _typed_number(text: str, unit: str) -> float | None:
    """It may have a decimal comma, a true minus and a unit."""
    text = text.replace("−", "-").replace(",", ".").strip()
    factor = 1.0
    if unit == "rad" and (degrees := re.fullmatch(r"(.*)(?:°|deg)", text)):
        text, factor = degrees[1], math.pi / 180
    try:
        number = factor * float(text.removesuffix(unit))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def paragraph(text: str, kind: str = "") -> str:
    """`kind` is a class of the style sheet."""
    return f'<p class="lc {kind}">{escape(text)}</p>'


def table(rows: Iterable[Sequence[str]]) -> str:
    lines = ("".join(f"<td>{escape(cell)}</td>" for cell in row) for row in rows)
    return '<table class="lc">' + "".join(f"<tr>{line}</tr>" for line in lines) + "</table>"


class Span(NamedTuple):
    """The times at a plot's left and right edge."""

    start: float
    end: float

    def percent(self, time: float) -> float:
        return 100 * (time - self.start) / (self.end - self.start)


def headline(replay: Replay, found: Findings) -> str:
    """How the run ended, and which joint was worst, when. A click on a line goes to its time."""
    html = _verdict(replay, found)
    torque = found.torque
    for worst in found.error.peaks()[:1]:
        text = _peak(found.error, worst)
        if curve := torque.curves.get(worst.joint):
            value = with_unit(float(curve.at(worst.time)), torque.units[worst.joint])
            text += f". Its {torque.name} then: {value}"
        html += _link(worst.time, f'<b class="error">Worst error:</b> {text}.', "worst")
    for signal in (torque, found.force, found.margin):
        for peak in signal.peaks()[:1]:
            title = "Nearest to tripping" if signal is found.margin else f"Highest {signal.name}"
            html += _link(
                peak.time, f'<b class="{signal.name}">{title}:</b> {_peak(signal, peak)}.'
            )
    return html


def _verdict(replay: Replay, found: Findings) -> str:
    if replay.is_preview:
        note = " The torque is the model's." if found.torque.curves else ""
        html = paragraph(f"A trajectory, along the controller's spline.{note}", "note")
        for signal in (found.torque, found.speed):
            for peak in [x for x in signal.peaks()[:1] if signal.share(x) > 1.001]:
                text = f"<b>Too much {signal.name}:</b> {_peak(signal, peak)}. {_TOO_MUCH}"
                html += _link(peak.time, text, "stop")
        return html
    stops = [mark for mark in found.marks if mark.kind == "stop"]
    html = "".join(_stop(replay, found, stop) for stop in stops[:_MOST_STOPS])
    if stops:
        more = f"{len(stops) - _MOST_STOPS} more stops follow. " * (len(stops) > _MOST_STOPS)
        return html + paragraph(more + _AFTER_A_STOP, "note")
    if replay.errors:
        return paragraph("The controller did not stop the arm.")
    return paragraph("The run has no reference, and so no tracking error.", "note")


def _stop(replay: Replay, found: Findings, stop: Mark) -> str:
    """Its cause, and how far the arm went after it."""
    cause = escape(stop.text.removeprefix("Mode: stopped. "))
    lines = [re.sub("`(.+?)`", r"<code>\1</code>", cause)]
    for start, end in replay.untracked[abs(replay.untracked[:, 0] - stop.time) <= EVENT_LAG][:1]:
        q = replay.position(np.linspace(start, end, 500))
        moved = np.nan_to_num(abs(q - q[0])).max(axis=0)
        joint = int(moved.argmax())
        distance = with_unit(moved[joint], found.position.units[joint], 3)
        name = escape(found.position.labels[joint])
        lines.append(f"Then {name} moved {distance} more, with no reference until {end:.3f} s.")
    return _link(stop.time, f"<b>Stopped at {stop.time:.3f} s.</b> {'<br>'.join(lines)}", "stop")


def mark_list(marks: Sequence[Mark]) -> str:
    return "".join(
        _link(time, f'<b class="mark {kind}">{SYMBOLS[kind]} {time:.3f} s</b> {escape(text)}')
        for time, kind, text in marks
    )


def readout(joint: int, shown: Sequence[Signal], time: float, is_tracking: bool) -> str:
    """A joint's name, and its values at the cursor."""
    values = ""
    for signal in (x for x in shown if joint in x.curves):
        value = with_unit(signal.factor * float(signal.curves[joint].at(time)), signal.units[joint])
        text = f"{signal.name} {value}" if is_tracking or signal.name != "error" else "no reference"
        values += f'<span class="{signal.name}">{text}</span>'
    return f'<div class="lc joint"><b>{escape(shown[0].labels[joint])}</b>{values}</div>'


def _peak(signal: Signal, peak: Peak) -> str:
    unit, value = signal.units[peak.joint], signal.factor * peak.value
    name, limit = escape(signal.labels[peak.joint]), signal.factor * signal.limits[peak.joint]
    text = f"<b>{name}</b>, {with_unit(value, unit)} at {peak.time:.3f} s"
    if signal.name in _SIZES or np.isinf(limit):
        return text
    return f"{text} ({share_of_limit(value, limit, unit)})"


def _link(time: float, html: str, kind: str = "") -> str:
    return f'<p class="lc {kind}" data-time="{float(time)!r}">{html}</p>'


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


def shared_heights(signal: Signal) -> Array:
    """What each joint's plot spans: its limit, or one share of it if every curve would be flat."""
    worst = signal.peaks()[:1]
    if not worst or np.isinf(signal.limits[worst[0].joint]):
        return np.full(len(signal.limits), abs(worst[0].value) if worst else 0.0)
    share = signal.share(worst[0])
    limits = np.nan_to_num(signal.limits, posinf=0.0)
    return limits if share >= _LEAST_SHARE else share * limits


def chart(signal: Signal, joint: int, span: Span, marks: Sequence[Mark], least: float) -> str:
    """One joint's curve, in a plot that spans its peak and at least `least`."""
    curve, limit, unit = signal.curves[joint], signal.limits[joint], signal.units[joint]
    first, last = np.searchsorted(curve.times, span)
    rows = slice(max(first - 1, 0), last + 1)
    part = Curve(curve.times[rows], curve.values[rows])
    peak = float(np.nan_to_num(abs(part.peak()[1])))
    height = 1.1 * max(peak, least, 1e-9)
    zero, slope = (0.9, -1.9 / height) if signal.name in _SIZES else (0.0, -1 / height)

    gaps = part.gaps()
    gaps = gaps[np.argsort(gaps[:, 0] - gaps[:, 1])[:_BINS]]  # the longest
    paths = _path("gap", (_band(span, *gap) for gap in gaps)) + _path("zero", [f"M0 {zero}H100"])
    for kind in ("mode", "stop"):
        changes = (span.percent(mark.time) for mark in marks if mark.kind == kind)
        paths += _path(kind, (f"M{x:.2f} -1V1" for x in changes if 0 <= x <= 100))
    if limit < height:
        paths += _path("limit", (f"M0 {zero + x * slope:.3f}H100" for x in (-limit, limit)))
    paths += _path("curve", _line(part, span, zero + slope * part.values))

    bound = f"limit {signal.factor * limit:.4g} {unit}" if np.isfinite(limit) else ""
    label = f"peak {with_unit(signal.factor * peak, unit)}<br><small>{bound}</small>"
    return _row(label, _plot(signal.name, span, paths), signal.name)


def _line(curve: Curve, span: Span, heights: Array) -> Iterable[str]:
    is_joined = False
    for row in extreme_rows(curve.values, _BINS):
        value = curve.values[row]
        if not np.isnan(value):
            point = f"{span.percent(curve.times[row]):.2f} {heights[row]:.3f}"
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

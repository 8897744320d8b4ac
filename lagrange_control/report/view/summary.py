"""A replay's findings in words. A click on one goes to its time."""

from collections.abc import Sequence
from html import escape

from lagrange_control.report.findings import Mark, Peak, Signal
from lagrange_control.report.replay import Replay
from lagrange_control.report.units import share_of_limit, with_unit
from lagrange_control.report.view.charts import SYMBOLS
from lagrange_control.report.view.markup import paragraph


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

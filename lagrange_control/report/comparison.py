"""The laws' scores, as a table and as a plot."""

import math
from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter

from lagrange_control.files import PathLike
from lagrange_control.report.figures import plain_text, save_figure
from lagrange_control.report.text import padded
from lagrange_control.simulation.comparison import Score

_MARKERS = "osD^vP*X"
_LEAST = 1e-9  # keeps an exact zero on a logarithmic axis


class _PlainLogFormatter(LogFormatter):
    """Labels the ticks that Matplotlib would, as 2 and 0.03 in place of 2×10⁰ and 3×10⁻²."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return super().__call__(x, pos) and f"{x:g}"


def table(scores: Sequence[Score], angle: str, torque: str) -> str:
    """Markdown, one row for each score. `angle` is the unit of a thousandth of a position."""
    titles = f"RMS error, {angle}", f"Peak, {angle}", f"Effort, {torque}", f"Chatter, {torque}"
    has_force = any(score.force >= 0 for score in scores)
    rows = [["Scenario", "Law", *titles, *["Force, N"] * has_force]]
    for score in scores:
        figures = 1e3 * score.rms_error, 1e3 * score.peak_error, score.effort, score.chatter
        cells = ["stopped", "", "", ""] if score.problem else [_short(x) for x in figures]
        force = _short(score.force) if score.force >= 0 else ""
        rows.append([score.scenario, score.law, *cells, *[force] * has_force])
    head, *body = padded(rows)
    rule = ["-" * len(cell) for cell in head]
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, rule, *body))


def plot_scores(scores: Sequence[Score], path: PathLike, angle: str, torque: str) -> Figure:
    """Error, effort and chatter, one panel each, with the laws side by side in each scenario."""
    laws = list(dict.fromkeys(score.law for score in scores))
    scenarios = list(dict.fromkeys(score.scenario for score in scores))
    figure = Figure(figsize=(9, 7), layout="constrained")
    panels = (
        ("rms_error", 1e3, f"RMS error, {angle}", "log"),
        ("effort", 1.0, f"RMS effort, {torque}", "linear"),
        ("chatter", 1.0, f"Chatter, {torque}", "log"),
    )
    for field, factor, title, scale in panels:
        axes = figure.add_subplot(3, 1, len(figure.axes) + 1, ylabel=title, yscale=scale)
        for index, law in enumerate(laws):
            own = [score for score in scores if score.law == law]
            shift = 0.8 * ((index + 0.5) / len(laws) - 0.5)
            places = [scenarios.index(score.scenario) + shift for score in own]
            values = [max(factor * getattr(score, field), _LEAST) for score in own]
            (dots,) = axes.plot(places, values, _MARKERS[index % len(_MARKERS)], markersize=7)
            for place, score in zip(places, own, strict=True):
                if score.problem:
                    where = axes.get_xaxis_transform()
                    style = {"color": dots.get_color(), "ha": "center", "va": "center"}
                    axes.text(place, 0.5, "stopped", style, transform=where, rotation=90)
        for edge in range(1, len(scenarios)):
            axes.axvline(edge - 0.5, color="0.7", linewidth=0.8)
        axes.set_xticks(range(len(scenarios)), scenarios)
        axes.set_xlim(-0.5, len(scenarios) - 0.5)
        axes.grid(axis="y", color="0.9")
        if scale == "log":
            axes.yaxis.set_major_formatter(_PlainLogFormatter())
            axes.yaxis.set_minor_formatter(_PlainLogFormatter(minor_thresholds=(2, 0.5)))
        if all(score.problem for score in scores):
            axes.set_ylim(1, 10)
        elif scale == "linear":
            axes.set_ylim(0, 1.2 * max(x.effort for x in scores if not x.problem) + _LEAST)
    keys, labels = figure.axes[0].lines[: len(laws)], [*map(plain_text, laws)]
    figure.axes[0].legend(keys, labels, loc=(0, 1.02), ncol=4, frameon=False)
    save_figure(figure, path, dpi=100)
    return figure


def _short(value: float) -> str:
    """Three digits, without an exponent."""
    digits = 2 - math.floor(math.log10(value)) if value else 0
    return f"{value:.{min(max(digits, 0), 6)}f}"

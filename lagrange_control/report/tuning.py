"""A tuning in words and tables, and as a web page with each joint's frequency response."""

import math
from collections.abc import Sequence
from html import escape

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.gridspec import GridSpec
from matplotlib.ticker import MultipleLocator, NullFormatter, StrMethodFormatter

from lagrange_control.arrays import Array
from lagrange_control.autotune.fit import Curves
from lagrange_control.autotune.result import TunedArm
from lagrange_control.autotune.spectra import Complex
from lagrange_control.files import PathLike
from lagrange_control.report.figures import image_html, save_page, table_html
from lagrange_control.report.text import Table, units_of, with_unit

_MEASURED = {
    "armature": ("rotor", "kg·m²", ".3g"),
    "friction": ("Coulomb", "N·m", ".3g"),
    "load_friction": ("of load", "", ".0%"),
    "damping": ("viscous", "N·m·s", ".3g"),
    "torque_gain": ("torque", "gain", ".2f"),
    "gravity_error": ("gravity error", "N·m", "+.2f"),
    "velocity_noise": ("noise", "rad/s", ".2g"),
    "resonance": ("resonance", "Hz", ".1f"),
    "unexplained": ("misfit", "", ".0%"),
}
_CHOSEN = {
    "natural_frequency": ("ω", "rad/s", ".1f"),
    "damping_ratio": ("ζ", "", ".2f"),
    "roll_off": ("roll-off", "s", ".3f"),
    "gain_margin": ("gain margin", "dB", ".1f"),
    "phase_margin": ("phase margin", "degrees", ".0f"),
    "motor_stiffness": ("motor's stiffness", "N·m/rad", ".3g"),
    "motor_damping": ("motor's damping", "N·m·s", ".3g"),
}
_JOINT = (
    "The first plot is each joint's velocity over its torque, at the probe's tones. A dip and then "
    "a peak are its gear's antiresonance and resonance. The dashed line is the table's resonance."
)
_LOOP = (
    " The middle plot is the loop that the gains make, with the other joints' loops closed. The "
    "last is the same as a Nyquist curve, which must pass neither left of the mark at 6 dB nor "
    "through the arc of 40°. Grey curves are other poses, with softer and stiffer gears."
)


def tables(tuned: TunedArm) -> list[Table]:
    """What was measured and, if tuning finished, what was chosen."""
    slides = any(joint.kind == "prismatic" for joint in tuned.robot.coordinates)
    measured = "Measured" + " (a slide's figures are in kg, N and m)" * slides
    chosen = "Gains" + ", and the least margins across the workspace" * bool(tuned.margins)
    result = []
    for title, columns in ((measured, _MEASURED), (chosen, _CHOSEN)):
        values = {key: [getattr(x, key) for x in tuned.joints.values()] for key in columns}
        if known := [key for key in columns if not np.isnan(values[key]).all()]:
            cells = [
                [*columns[k][:2], *(_cell(x, columns[k][2]) for x in values[k])] for k in known
            ]
            rows = zip(["joint", "", *tuned.joints], *cells, strict=True)
            result.append(Table(title, list(map(list, rows))))
    return result


def _cell(value: float, form: str) -> str:
    if math.isnan(value):
        return "not seen"
    text = format(value if abs(value) > 1e-9 else 0.0, form)
    return text if text.strip("+-0.%") else text.lstrip("+-")


def verdict(tuned: TunedArm) -> str:
    """Whether the result may be used."""
    simulated = " This tuned a simulated arm: for a real one, use --live or --arm."
    simulated *= tuned.is_simulated
    if tuned.problem:
        missing = [name for name in tuned.robot.joint_names if name not in tuned.joints]
        left = f" {', '.join(missing)} was not measured." * bool(missing)
        return f"The arm is not tuned. {tuned.problem}{left} Mend that, and tune again.{simulated}"
    count = len(tuned.doubts)
    warned = f", with {count} warning{'s' * (count > 1)}" * bool(count)
    return f"The arm is tuned{warned}.{simulated}"


def summary(tuned: TunedArm) -> str:
    """The loop's figures, and the margins of the arm as a whole."""
    delay = f", with {1e3 * tuned.delay:.1f} ms of delay" * math.isfinite(tuned.delay)
    words = [f"The probe took {tuned.duration:.0f} s. The loop runs at {tuned.rate:g} Hz{delay}."]
    if tuned.has_link_encoders:
        words.append("The encoders are on the links' side of the gears.")
    if tuned.has_new_weights:
        words.append("The links were weighed.")
    if (here := tuned.margins_at_pose) and (worst := tuned.margins):
        words.append(
            f"For all joints at once, the margins are {here.gain:.1f} dB and {here.phase:.0f}° at "
            f"this pose, and at least {worst.gain:.1f} dB and {worst.phase:.0f}° in the workspace."
        )
    elif not tuned.problem:
        words.append("The motors close the loop, so its margins are not known.")
    return "\n".join(words)


def write_page(tuned: TunedArm, path: PathLike, files: Sequence[PathLike], command: str) -> None:
    """Write the report. `files` hold the result, and `command` is the one to run next."""
    names = " and ".join(f"<code>{escape(str(file))}</code>" for file in files)
    saved = f"<p>The result is in {names}. Next, run:</p><pre>{escape(command)}</pre>"
    if tuned.problem:
        saved = f"<p>What was measured is in {names}, which has no gains.</p>"
    pose = ", ".join(
        with_unit(q, units_of(joint).position, 3)
        for q, joint in zip(tuned.pose, tuned.robot.coordinates, strict=True)
    )
    parts = [saved, *map(table_html, tables(tuned))]
    parts.append(f"<p>{escape(summary(tuned))} The pose was {pose}.</p>")
    if tuned.curves:
        parts.append(f"<h2>Frequency responses</h2><p>{_JOINT}{_LOOP * bool(tuned.margins)}</p>")
    for name, curves in tuned.curves.items():
        joint = tuned.joints[name]
        margins = f": {joint.gain_margin:.1f} dB, {joint.phase_margin:.0f}°" * bool(tuned.margins)
        parts.append(f"<h3>{escape(name)}{margins}</h3>")
        parts.append(image_html(response_figure(curves), "Frequency responses"))
    save_page(path, f"Tuning of {tuned.robot.name}", verdict(tuned), tuned.doubts, parts)


def response_figure(curves: Curves) -> Figure:
    """Bode plots of the joint and of its loop, and the loop's Nyquist curve."""
    figure = Figure(figsize=(10, 3.6))
    figure.subplots_adjust(0.07, 0.13, 0.99, 0.92, 0.3, 0.1)
    grid = figure.add_gridspec(2, 3)
    gain, phase = _bode(figure, grid, 0, "Joint")
    for axes, part in ((gain, _decibels), (phase, lambda x: np.angle(x, deg=True))):
        axes.plot(curves.tones, part(curves.measured_mobility), "k.", ms=4, label="measured")
        axes.plot(curves.fitted_at, part(curves.fitted_mobility), "C0", lw=1, label="fitted")
        if math.isfinite(curves.resonance):
            axes.axvline(curves.resonance, color="C1", lw=0.8, ls="--")
    phase.set_ylim(-190, 190)
    gain.legend(frameon=False, fontsize=8)
    if not curves.loops.size:
        return figure

    gain, phase = _bode(figure, grid, 1, "Loop")
    nyquist = figure.add_subplot(grid[:, 2], xlim=(-2, 1), ylim=(-1.5, 1.5), aspect="equal")
    for loops, colour, width in ((curves.loops[1:].T, "0.8", 0.5), (curves.loops[0], "C0", 1.2)):
        gain.plot(curves.frequencies, _decibels(loops), color=colour, lw=width)
        phase.plot(curves.frequencies, _wrapped_phase(loops), color=colour, lw=width)
        nyquist.plot(loops.real, loops.imag, color=colour, lw=width)
    gain.axhline(0, color="k", lw=0.5)
    phase.axhline(-180, color="k", lw=0.5)
    gain.set_ylim(-50, 50)
    phase.set_ylim(-280, 100)
    arc = -np.exp(1j * np.radians(np.linspace(-40, 40)))
    nyquist.plot(arc.real, arc.imag, color="C3")
    nyquist.plot([-2, -0.5], [0, 0], "|-", color="C3", markevery=[1])
    nyquist.set_title("Nyquist curve", fontsize=10)
    return figure


def _bode(figure: Figure, grid: GridSpec, column: int, title: str) -> list[Axes]:
    gain = figure.add_subplot(grid[0, column], xscale="log", ylabel="dB")
    phase = figure.add_subplot(grid[1, column], sharex=gain, xlabel="Hz", ylabel="degrees")
    gain.set_title(title, fontsize=10)
    gain.tick_params(labelbottom=False)
    phase.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    phase.xaxis.set_minor_formatter(NullFormatter())
    phase.yaxis.set_major_locator(MultipleLocator(90))
    return [gain, phase]


def _decibels(response: Complex) -> Array:
    decibels: Array = 20 * np.log10(abs(response) + 1e-30)
    return decibels


def _wrapped_phase(response: Complex) -> Array:
    """The phase from −270° to 90°, with a gap where it wraps."""
    phase = (np.angle(response, deg=True) + 270) % 360 - 270
    return np.where(abs(np.diff(phase, axis=0, prepend=phase[:1])) > 180, np.nan, phase)

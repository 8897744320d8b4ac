"""A tuning in words and tables, for the terminal and the page."""

import math

from lagrange_control.autotune.result import TunedArm
from lagrange_control.report.identification_text import Table

_MEASURED = {
    "armature": ("rotor", "kg·m²", ".4g"),
    "friction": ("Coulomb", "N·m", ".3g"),
    "damping": ("viscous", "N·m·s", ".3g"),
    "gravity_error": ("gravity error", "N·m", "+.2f"),
    "command_gain": ("command", "gain", "+.2f"),
    "velocity_noise": ("noise", "rad/s", ".2g"),
    "resonance": ("resonance", "Hz", ".1f"),
    "unexplained": ("misfit", "", ".0%"),
}
_CHOSEN = {
    "natural_frequency": ("ω", "rad/s", ".1f"),
    "damping_ratio": ("ζ", "", ".1f"),
    "gain_margin": ("gain margin", "dB", ".1f"),
    "phase_margin": ("phase margin", "degrees", ".0f"),
}


def tables(tuned: TunedArm) -> list[Table]:
    """What was measured and, if tuning finished, what was chosen."""
    slides = any(joint.kind == "prismatic" for joint in tuned.robot.coordinates)
    parts = {"Measured" + " (a slide's figures are in kg, N and m)" * slides: _MEASURED}
    if tuned.margins is not None:
        parts["Gains, and each joint's least margins across the workspace"] = _CHOSEN
    result = []
    for title, columns in parts.items():
        labels, units, forms = zip(*columns.values(), strict=True)
        rows = [["joint", *labels], ["", *units]]
        for name, joint in tuned.joints.items():
            values = (getattr(joint, key) for key in columns)
            rows.append([name, *map(_cell, values, forms)])
        result.append(Table(title, rows))
    return result


def _cell(value: float, form: str) -> str:
    if math.isnan(value):
        return "not seen"
    return format(value if abs(value) > 1e-9 else 0.0, form)


def summary(tuned: TunedArm) -> str:
    """The loop's figures, and the margins of the arm as a whole."""
    words = (
        f"The probe took {tuned.duration:.0f} s. The loop runs at {tuned.rate:g} Hz, with "
        f"{1e3 * tuned.delay:.1f} ms of delay."
    )
    here, worst = tuned.margins_at_pose, tuned.margins
    if here is None or worst is None:
        return f"{words}\nTuning did not finish, so no gains were chosen."
    roll_off = tuned.settings["roll_off"]
    return (
        f"{words}{f' Damping is rolled off over {1e3 * roll_off:g} ms.' if roll_off else ''}\n"
        f"For all joints at once, the margins are {here.gain:.1f} dB and {here.phase:.0f}° at this "
        f"pose, and at least {worst.gain:.1f} dB and {worst.phase:.0f}° across the workspace."
    )

"""What the probe measured, as a robot, a table, and doubts."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.autotune.fit import DriveFit, Response, fit_drives
from lagrange_control.autotune.probe import JointRecord
from lagrange_control.autotune.procedure import ProbeResult
from lagrange_control.autotune.response import NO_FIT, resonances
from lagrange_control.autotune.result import Curves, TunedArm, TunedJoint
from lagrange_control.autotune.spectra import Spectra, noise_of, step_of
from lagrange_control.description.robot import Robot

_LOADED = 0.03  # of the effort limit: less gravity says nothing of the command's scale
_WRONG_SCALE, _WRONG_GRAVITY = 1.25, 0.03  # a factor, and a share of the effort limit
_POOR_FIT = 0.2  # an arm that is just as the model has it leaves up to 15% unexplained
_LIGHTER = 0.2  # of a joint's inertia
_VISCOUS_TIME = 0.02  # s: an inertia below the viscous friction times this hardly shows
_ROUGH_DELAY = 0.005  # s, which is near enough for friction
_CALM, _RIPPLE = 0.4, 0.012  # s at the end of a record without tones, and the rad/s RMS that count
_ALIASING = 0.35  # of the rate: a resonance above this is hard to tell from its alias


class Measurements(NamedTuple):
    """An arm without gains, and what the choice of those needs."""

    arm: TunedArm
    fit: DriveFit
    responses: dict[int, Response]
    coulomb: Array  # what the arm does not make up for itself


def measure(probed: ProbeResult, robot: Robot) -> Measurements:
    """Fit the joints that have a record."""
    links, pose, names, records = probed.links, probed.pose, robot.joint_names, probed.records
    assert pose is not None
    inertia, spectra = links.mass_matrix(pose), {j: _spectra(probed, j) for j in sorted(records)}
    noise, frictions = np.zeros((2, len(names))), np.zeros((3, len(names)))
    for joint, record in records.items():
        calm = record.t > record.t[-1] - _CALM
        noise[:, joint] = [noise_of(x[calm, joint]) for x in (record.q, record.v)]
        frictions[:, joint] = spectra[joint].friction(inertia[joint], _ROUGH_DELAY)
    fit, responses = fit_drives(spectra, inertia, frictions[0].copy(), probed.strength, noise[0])
    for joint, x in spectra.items():
        frictions[:, joint] = x.friction(inertia[joint], fit.delay[joint])
    damping, coulomb, offset = frictions

    # The torque's scale and the links' inertia are hard to tell from the rotor's, but their sum is
    # well seen. The rotor takes what it can of the difference.
    rotor = (fit.rotor + fit.behind_gear) / fit.gain
    beyond_links = rotor + (1 / fit.gain - 1) * inertia.diagonal()
    armature = beyond_links.clip(np.where(np.isinf(fit.stiffness), 0, 0.8 * rotor), 1.25 * rotor)
    lacking = -beyond_links / (inertia.diagonal() + _VISCOUS_TIME * damping)

    weight = links.gravity(pose) - probed.added(pose)
    held = np.where(abs(weight) > _LOADED * probed.strength, weight, np.nan)
    resonance = np.where(np.isinf(fit.stiffness), np.nan, resonances(fit, inertia) / (2 * np.pi))
    rate, delay = float(f"{probed.rate:.3g}"), float(fit.delay[list(records)].mean())
    settings: dict[str, Any] = {"rate": rate, "loop_delay": round(delay, 5)}
    values = {"armature": armature, "load_friction": robot.values("load_friction")}
    share = 1 - probed.settings.arm_adds_friction
    if not share:  # the arm claims to leave no friction, and we measured what it does leave
        share, settings["arm_adds_friction"], values["load_friction"] = 1.0, 0.0, 0 * weight
    values |= {"friction": coulomb / share, "damping": damping / share}
    if len(records) == len(names) and probed.settings.default_armature.resolve(names).any():
        settings["default_armature"] = 0.0
    lines = {
        f"joint.{names[joint]}.{key}": float(f"{column[joint]:.5g}")
        for joint in spectra
        for key, column in values.items()
    }
    new = {
        key: np.array(
            [lines.get(f"joint.{x.name}.{key}", getattr(x, key)) for x in robot.coordinates]
        )
        for key in values
    }
    drives = new["armature"], new["friction"], new["damping"], offset, held / (held + offset)
    table = np.array([*drives, *noise, resonance, lacking])
    joints = {
        names[joint]: TunedJoint(*table[:, joint].tolist(), responses[joint].unexplained)
        for joint in spectra
    }
    doubts = [
        x for j in spectra for x in _model_doubts(names[j], joints[names[j]], probed.strength[j])
    ]
    none = np.empty(0)
    curves = {
        names[joint]: Curves(x.frequencies / (2 * np.pi), x.measured, x.fitted, none, none + 0j)
        for joint, x in responses.items()
    }
    arm = TunedArm(
        robot.with_values(**new),
        settings,
        joints,
        delay,
        rate,
        probed.duration,
        pose,
        (*doubts, *_fit_doubts(probed, joints, spectra)),
        curves,
        lines,
        has_link_encoders=fit.sensors.link_position,
    )
    return Measurements(arm, replace(fit, damping=damping), responses, coulomb)


def _spectra(probed: ProbeResult, joint: int) -> Spectra:
    """Only our command is delayed, and not the gravity torque that the arm adds itself."""
    record, links = probed.records[joint], probed.links
    t, q, v, torque = (x[record.t >= record.start] for x in record[:4])
    own, weight = probed.added(q), links.inverse_dynamics(q, v, 0 * v)
    ours = 1 - probed.settings.arm_adds_friction
    load = weight + ours * links.friction(v, load=weight) - own
    return Spectra(t, q, v, (torque - own)[:, joint], load[:, joint], joint, probed.unit[joint])


def lighter(name: str, joint: TunedJoint) -> str:
    """The words for a joint that lacks some of its links' inertia, which no rotor can explain."""
    return (
        f"{name} moves as if it were {min(joint.lacking, 1):.0%} lighter than its links alone. "
        "Check its command_scale, the payload, and the inertias in the description."
    )


def _model_doubts(name: str, joint: TunedJoint, strength: float) -> Iterator[str]:
    if joint.command_gain > 0 and abs(math.log(joint.command_gain)) > math.log(_WRONG_SCALE):
        yield (
            f"{name} holds its weight with {1 / joint.command_gain:.2g} times the model's torque. "
            "Declare any payload, or else multiply its command_scale by that. Then tune again."
        )
    elif abs(joint.gravity_error) > _WRONG_GRAVITY * strength:
        yield (
            f"The gravity torque of {name} is wrong by {joint.gravity_error:+.3g}. Check the "
            "payload, the profile and `gravity`, or identify the arm."
        )
    if joint.lacking > _LIGHTER:
        yield lighter(name, joint)


def _fit_doubts(
    probed: ProbeResult, joints: dict[str, TunedJoint], spectra: dict[int, Spectra]
) -> Iterator[str]:
    for (name, joint), x in zip(joints.items(), spectra.values(), strict=True):
        if joint.unexplained <= _POOR_FIT:
            continue
        record, unit = probed.records[x.joint], probed.unit[x.joint]
        causes = list(_causes(record, joint, x, unit)) or [
            "backlash, a loose base or late commands"
        ]
        gains = "lower for it"
        if joint.unexplained > NO_FIT:
            gains = "cautious ones, found from its measured response"
        yield (
            f"The fit leaves {joint.unexplained:.0%} of the torque on {name} unexplained, so its "
            f"gains are {gains}. The likely cause is {', and '.join(causes)}."
        )


def _causes(record: JointRecord, joint: TunedJoint, x: Spectra, unit: float) -> Iterator[str]:
    """What the record shows of the things that the model lacks."""
    speed, periods = record.v[:, x.joint], np.diff(record.t)
    answers = abs(x.velocity[:, x.joint].sum(axis=0))
    if np.median(joint.velocity_noise * x.noise_gain / answers) > joint.unexplained / 3:
        yield sensor_words(record, x.joint, joint.velocity_noise)
    calm = record.t > record.t[-1] - _CALM - 0.1
    t, slide = record.t[calm] - record.t[-1], speed[calm]
    ripple = np.var(slide - np.polyval(np.polyfit(t, slide, 3), t)) - joint.velocity_noise**2
    if ripple > (_RIPPLE * unit) ** 2:
        yield f"cogging or gear ripple, which shakes it by {ripple**0.5:.2g} rad/s"
    if (late := np.mean(periods > 1.5 * x.period)) > 0.02:
        yield f"a busy computer, since {late:.0%} of the states came late"
    if joint.resonance * x.period > _ALIASING:
        yield f"a resonance at {joint.resonance:.0f} Hz, which needs three times that as the rate"
    if x.sliding_time < 0.25 * (record.t[-1] - record.start):
        yield "friction that made it stick for most of its probe"


def sensor_words(record: JointRecord, joint: int, noise: float) -> str:
    """What makes a joint's velocity rough."""
    period = float(np.median(np.diff(record.t)))
    encoder, velocity = (step_of(x[:, joint]) for x in (record.q, record.v))
    if velocity > 2 * noise and not math.isclose(velocity * period, encoder, rel_tol=0.05):
        return f"its velocity's step of {velocity:.2g} rad/s"
    if encoder / period > noise:
        return f"its encoder's step of {1e3 * encoder:.2g} mrad"
    return f"its velocity's noise of {noise:.2g} rad/s"

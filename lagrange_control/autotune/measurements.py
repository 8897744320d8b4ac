"""What the probe measured, as a robot, a table, and doubts."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.autotune.fit import Curves, DriveFit, fit_drives, rigid_drives
from lagrange_control.autotune.held import Weighing
from lagrange_control.autotune.probe import JointRecord
from lagrange_control.autotune.procedure import ProbeResult, links_of
from lagrange_control.autotune.response import NO_FIT, POOR_FIT
from lagrange_control.autotune.result import TunedArm, TunedJoint, plain
from lagrange_control.autotune.spectra import (
    Friction,
    Spectra,
    breakaway,
    noise_of,
    presliding,
    step_of,
)
from lagrange_control.autotune.weights import Weights, fit_weights
from lagrange_control.control.arm import loaded_robot, tool_link
from lagrange_control.description.robot import Robot
from lagrange_control.dynamics.model import Model
from lagrange_control.settings.robot import MOST_LOAD_FRICTION

_LOADED = 0.03  # of the effort limit: less gravity says nothing of the command's scale
_WRONG_SCALE, _WRONG_GRAVITY = 1.25, 0.03  # a factor, and a share of the effort limit
_GAIN_SPREAD, _STIFFNESS_SPREAD = 0.1, 2.0  # how far the logarithm of each is usually wrong
_SAME_GAIN, _GUESSED = 0.002, 0.3  # a gain that counts as one, and a spread that is too wide
_TORQUE_NOISE, _FRICTION_NOISE = 0.003, 0.05  # of the effort limit and of friction, in a weighing
_END = 0.08  # rad: near the end of a slide
_STUCK, _MOST_PRESLIDING, _FREED = 2e-4, 1e-3, 2e-3  # rad
_LIGHTER = 0.2  # of a joint's inertia
_VISCOUS_TIME = 0.02  # s: an inertia below the viscous friction times this hardly shows
_ROUGH_DELAY = 0.005  # s, which is near enough for friction
_CALM, _RIPPLE = 0.4, 0.012  # s at the end of a record without tones, and the rad/s RMS that count
_ALIASING = 0.35  # of the rate: a resonance above this is hard to tell from its alias
_LEAST_RATE = 90.0  # Hz
_TURN = 0.03  # s to each side, over which an acceleration is averaged


class Measurements(NamedTuple):
    """An arm without gains, and what the choice of those needs."""

    arm: TunedArm
    links: Model
    fit: DriveFit
    coulomb: Array  # what the arm does not make up for itself
    breakaway: Array
    presliding: Array


def measure(probed: ProbeResult, robot: Robot) -> Measurements:
    """Fit the joints that have a record."""
    weights, records, names = _weights(probed, robot), probed.records, robot.joint_names
    if weights.changes.any():
        robot = weights.applied(robot)
        probed = replace(probed, links=links_of(loaded_robot(robot, probed.settings)))
    pose, gain, servos = probed.pose, weights.gain, probed.servos
    assert pose is not None
    inertia = probed.links.mass_matrix(pose)
    spectra = {j: _spectra(probed, j, gain[j]) for j in sorted(records)}
    noise = np.zeros((2, len(names)))
    curves: dict[int, Curves] = {}
    for joint, record in records.items():
        calm = record.t > record.t[-1] - _CALM
        noise[:, joint] = [noise_of(x[calm, joint]) for x in (record.q, record.v)]
    damping, *_, extra, _ = _frictions(spectra, inertia, _rough_delay(probed))
    if servos is None:
        fit, curves = fit_drives(spectra, inertia, damping, probed.strength, noise[0])
    else:
        fit = rigid_drives(extra.clip(0), damping, _rough_delay(probed)[0])
    damping, coulomb, offset, *_, per_load = _frictions(spectra, inertia, fit.delay)

    # The torque's scale and the links' inertia are hard to tell from the rotor's, but their sum is
    # well seen. The rotor takes what it can of the difference.
    rotor = (fit.rotor + fit.behind_gear) / fit.gain
    beyond_links = rotor + (1 / fit.gain - 1) * inertia.diagonal()
    armature = beyond_links.clip(np.where(np.isinf(fit.stiffness), 0, 0.8 * rotor), 1.25 * rotor)
    lacking = -beyond_links / (inertia.diagonal() + _VISCOUS_TIME * damping)

    rate, delay = float(f"{probed.rate:.3g}"), float(fit.delay[list(records)].mean())
    settings: dict[str, Any] = {"rate": rate}
    share, known = 1 - probed.settings.arm_adds_friction, robot.values("load_friction")
    if not share or (servos and share < 1):  # we measured what is left, and can know no more
        share, settings["arm_adds_friction"], known = 1.0, 0.0, 0 * known
    # Without a measured effort, a servo's damping and its viscous friction cannot be told apart.
    in_servo = damping * bool(servos and not servos.is_measured)
    values = {
        "armature": armature,
        "friction": coulomb / share,
        "load_friction": np.minimum(known + per_load / share, MOST_LOAD_FRICTION),
        "damping": (damping - in_servo) / share,
    }
    if len(records) == len(names) and probed.settings.default_armature.resolve(names).any():
        settings["default_armature"] = 0.0
    if servos is None:
        settings["loop_delay"] = round(delay, 5)
    elif servos.sag:
        unit = 1.0 if servos.is_measured else gain
        settings |= {
            "motor_stiffness": unit * servos.stiffness,
            "motor_damping": servos.damping + in_servo,
        }
        gain = gain / unit
    if (abs(gain - 1) > _SAME_GAIN).any():
        settings["torque_gain"] = gain
    is_done = np.isin(range(len(names)), list(records))
    values = {key: np.where(is_done, plain(x, 5), robot.values(key)) for key, x in values.items()}
    lines = {f"joint.{names[j]}.{key}": float(x[j]) for j in spectra for key, x in values.items()}

    weight = probed.links.gravity(pose) - probed.added(pose)
    held = np.where(abs(weight) > _LOADED * probed.strength, weight, np.nan)
    resonance, misfit = np.full((2, len(names)), np.nan)
    for joint, x in curves.items():
        resonance[joint], misfit[joint] = x.resonance, x.unexplained
    drives = *values.values(), offset, gain * held / (held + offset)
    table = np.array([*drives, gain, *noise, resonance, lacking, misfit])
    joints = {names[j]: TunedJoint(*table[:, j].tolist()) for j in spectra}
    doubts = [
        x for j in spectra for x in _model_doubts(names[j], joints[names[j]], probed.strength[j])
    ]
    if guessed := [names[j] for j in spectra if weights.spread[j] > _GUESSED]:
        doubts.append(
            f"The stiffness of {', '.join(guessed)} is a guess, since gravity hardly loads it here "
            "and no effort is measured. Tune with further poses, or with a known mass."
        )
    arm = TunedArm(
        robot.with_values(**values),
        settings,
        joints,
        math.nan if servos else delay,
        rate,
        probed.duration,
        pose,
        (*doubts, *_fit_doubts(probed, joints, spectra)),
        {names[joint]: x for joint, x in curves.items()},
        lines,
        has_link_encoders=fit.sensors.link_position,
        has_new_weights=bool(weights.changes.any()),
        is_simulated=probed.is_simulated,
    )
    stuck = np.zeros((2, len(names)))
    for joint in spectra:
        stuck[:, joint] = _breakaway(probed, joint, joints[names[joint]])
    coulomb = coulomb + per_load * abs(probed.links.gravity(pose))
    return Measurements(arm, probed.links, replace(fit, damping=damping), coulomb, *stuck)


def _rough_delay(probed: ProbeResult) -> Array:
    """What the controller will assume of a servo, or else what is near enough for friction."""
    servos, ones = probed.servos, np.ones(len(probed.unit))
    return ones * (_ROUGH_DELAY if servos is None else (not servos.is_measured) / probed.rate)


def _frictions(spectra: Mapping[int, Spectra], inertia: Array, delay: Array) -> Array:
    """The fields of `Friction`, each for all joints."""
    table = np.zeros((len(Friction._fields), len(inertia)))
    for joint, x in spectra.items():
        table[:, joint] = x.friction(inertia[joint], delay[joint])
    return table


def _spectra(probed: ProbeResult, joint: int, gain: float) -> Spectra:
    """Only our command is delayed, and not the gravity torque that the arm adds itself."""
    record, links = probed.records[joint], probed.links
    t, q, v, torque, _, gains = record
    own, weight = gain * probed.added(q), links.inverse_dynamics(q, v, 0 * v)
    record = record._replace(torque=gain * torque - own, gains=tuple(gain * x for x in gains))
    ours = 1 - probed.settings.arm_adds_friction
    load = weight + ours * links.friction(v, load=weight) - own
    # A gear also carries the torque that turns the links round at the ends of the slide.
    momentum = np.interp([t - _TURN, t + _TURN], t, v.dot(links.mass_matrix(q[0])[joint]))
    carried = weight[:, joint] + (momentum[1] - momentum[0]) / (2 * _TURN)
    return Spectra(record, np.array([load[:, joint], carried]), joint, probed.unit[joint])


def _weights(probed: ProbeResult, robot: Robot) -> Weights:
    """From both ends of each joint's slide, and from any further poses."""
    links, settings, servos, size = probed.links, probed.settings, probed.servos, len(probed.unit)
    assert probed.pose is not None
    spectra = {joint: _spectra(probed, joint, 1.0) for joint in probed.records}
    frictions = _frictions(spectra, links.mass_matrix(probed.pose), _rough_delay(probed))
    _, coulomb, offset, spring, _, per_load = frictions
    coulomb = coulomb + per_load * abs(links.gravity(probed.pose))
    weighings = list(probed.weighings)
    for joint, record in probed.records.items():
        for away in np.outer([-_END, _END], probed.unit * np.eye(size)[joint]):
            q = record.q[0] + away
            torque = links.gravity(q) + offset + spring * away
            weighings.append(Weighing(q, np.where(away != 0, torque, np.nan), 0.0))
    is_held = settings.command_interface != "effort"
    weights = fit_weights(
        weighings,
        links_of(robot),
        links,
        tool_link(robot, settings),
        _TORQUE_NOISE * probed.strength + _FRICTION_NOISE * coulomb,
        _STIFFNESS_SPREAD if servos and not servos.is_measured else _GAIN_SPREAD,
        fits_links=is_held and not settings.arm_adds_gravity,
    )
    # A large error is a mistake for the user to mend, unless the motors hold the arm regardless.
    is_ordinary = abs(np.log(weights.gain)) < math.log(_WRONG_SCALE)
    is_ordinary &= abs(offset) < _WRONG_GRAVITY * probed.strength
    return weights._replace(gain=np.where(is_ordinary | is_held, weights.gain, 1.0))


def _breakaway(probed: ProbeResult, joint: int, found: TunedJoint) -> tuple[float, float]:
    """The friction from which the relay first freed a joint. Later, its link rings too."""
    record, unit = probed.records[joint], probed.unit[joint]
    gone = abs(record.q[:, joint] - record.q[0, joint]) > _FREED * unit
    t, q, _, torque = (x[: np.argmax(gone | (record.t >= record.start))] for x in record[:4])
    push = (found.torque_gain * torque - probed.links.gravity(q))[:, joint] - found.gravity_error
    band = _STUCK * unit + 4 * found.position_noise
    most = breakaway(t, q[:, joint], push, found.armature, band)
    return most, min(presliding(q[:, joint], push, most), _MOST_PRESLIDING * unit)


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
    cure = "Aliasing makes the fit of the gears and the margins less certain. Raise the rate."
    if aliased := [name for name, x in joints.items() if x.resonance > _ALIASING * probed.rate]:
        yield f"The resonance of {', '.join(aliased)} is above a third of the rate. {cure}"
    elif probed.rate < _LEAST_RATE and probed.servos is None:
        yield f"Most gears resonate above a third of this rate, {probed.rate:.0f} Hz. {cure}"
    for (name, joint), x in zip(joints.items(), spectra.values(), strict=True):
        takes_torque = probed.settings.command_interface == "effort"
        if not joint.unexplained > (POOR_FIT if takes_torque else NO_FIT):
            continue
        record, unit = probed.records[x.joint], probed.unit[x.joint]
        causes = list(_causes(record, joint, x, unit)) or [
            "backlash, a loose base or an undeclared payload"
        ]
        found = "cautious ones, found from its recorded response"
        gains = found if takes_torque else "those that it was probed with"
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

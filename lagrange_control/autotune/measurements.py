"""What the probe measured, as a robot, a table, and doubts."""

import math
from typing import Any

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.autotune.fit import DriveFit, fit_drives
from lagrange_control.autotune.probe_range import probe_unit
from lagrange_control.autotune.procedure import ProbeResult
from lagrange_control.autotune.response import ALIASING, resonances
from lagrange_control.autotune.result import Curves, TunedArm, TunedJoint
from lagrange_control.autotune.torque_balance import TorqueBalance
from lagrange_control.control.config import Config
from lagrange_control.description.robot import Robot
from lagrange_control.kernel import scales

_LOADED = 0.03  # of the effort limit: less gravity says nothing of the command's scale
_WRONG_SCALE, _WRONG_GRAVITY = 1.25, 0.03  # a factor, and a share of the effort limit
_POOR_FIT = 0.12  # on simulated arms, a good fit leaves about 3% unexplained, and seldom 10%
_LIGHTER = 0.2  # of a joint's inertia, which is 2 dB of its gain margin
_VISCOUS_TIME = 0.02  # s: an inertia below the viscous friction times this hardly shows


def measure(
    probed: ProbeResult, robot: Robot, config: Config
) -> tuple[TunedArm, DriveFit, dict[int, TorqueBalance]]:
    """An arm without gains, and the fit and the balances that it came from."""
    links, pose, names = probed.links, probed.pose, robot.joint_names
    assert pose is not None and probed.noise is not None
    unit, inertia = probe_unit(config.tuning.envelope), links.mass_matrix(pose)
    balances = {
        joint: TorqueBalance(record, joint, links, config, unit[joint])
        for joint, record in sorted(probed.records.items())
    }
    fit = fit_drives(balances, inertia)
    gravity, strength = links.gravity(pose), scales.strength(config.tuning)
    own = 0.0 if config.arm_model is None else config.arm_model.gravity(pose)
    held = np.where(abs(gravity - own) > _LOADED * strength, gravity - own, np.nan)
    gain = held / (held + fit.offset)
    resonance = np.where(np.isinf(fit.stiffness), np.nan, resonances(fit, inertia) / (2 * np.pi))
    drives = fit.armature, fit.friction, fit.damping
    table = np.array([*drives, fit.offset, gain, probed.noise, resonance, fit.unexplained])
    joints = {names[joint]: TunedJoint(*table[:, joint].tolist()) for joint in balances}

    rate = float(f"{probed.rate:.3g}")
    settings: dict[str, Any] = {"rate": rate, "loop_delay": round(fit.delay, 5)}
    values = {"armature": fit.armature, "load_friction": robot.values("load_friction")}
    share = 1 - config.settings.arm_adds_friction
    if not share:  # the arm claims to leave no friction, and we measured what it does leave
        share, settings["arm_adds_friction"], values["load_friction"] = 1.0, 0.0, 0 * gravity
    values |= {"friction": fit.friction / share, "damping": fit.damping / share}
    if len(balances) == len(names) and config.settings.default_armature.resolve(names).any():
        settings["default_armature"] = 0.0
    lines = {
        f"joint.{names[joint]}.{key}": float(f"{column[joint]:.5g}")
        for joint in balances
        for key, column in values.items()
    }
    new = {
        key: np.array(
            [lines.get(f"joint.{x.name}.{key}", getattr(x, key)) for x in robot.coordinates]
        )
        for key in values
    }
    doubts = [_doubts(name, x, strength[names.index(name)]) for name, x in joints.items()]
    if aliased := [name for name, x in joints.items() if x.resonance > ALIASING * rate]:
        doubts.append(
            [
                f"The gears of {', '.join(aliased)} resonate too near half of the rate to be "
                "measured well, so the margins are uncertain. Raise the rate to "
                f"{4 * np.nanmax(resonance):.0f} Hz or more, and tune again."
            ]
        )
    doubts.append(too_light(probed, fit, balances, _LIGHTER))
    arm = TunedArm(
        robot.with_values(**new),
        settings,
        joints,
        fit.delay,
        rate,
        probed.duration,
        pose,
        tuple(doubt for some in doubts for doubt in some),
        {names[joint]: _curves(balance, fit, inertia) for joint, balance in balances.items()},
        lines,
    )
    return arm, fit, balances


def too_light(
    probed: ProbeResult, fit: DriveFit, balances: dict[int, TorqueBalance], share: float
) -> list[str]:
    """The joints that lack over `share` of their links' inertia, which no rotor can explain.

    The fit gives them no rotor, so their loops have more gain than the margins allow for.
    """
    assert probed.pose is not None
    links, names = probed.links.mass_matrix(probed.pose), probed.links.robot.joint_names
    words = []
    for joint, balance in balances.items():
        rotor = _solved(balance, fit, links)[0][0]
        lacking = -rotor / (links[joint, joint] + _VISCOUS_TIME * fit.damping[joint])
        if lacking > share:
            words.append(
                f"{names[joint]} moves as if it were {min(lacking, 1):.0%} lighter than its links "
                "alone, so it has less gain margin than the model. Check its command_scale, the "
                "payload, and the inertias in the description."
            )
    return words


def _solved(balance: TorqueBalance, fit: DriveFit, links: Array) -> tuple[Array, Array]:
    """One joint's values, which may be negative, and its residual, with the fit's gears."""
    inertia = links + np.diag(np.nan_to_num(fit.behind_gear) + 1e-9)
    stiffness = np.minimum(fit.stiffness, 1e9 * inertia.diagonal())
    return balance.solve(
        fit.delay, balance.gear_torque(inertia, stiffness, fit.loss[balance.joint])
    )


def _doubts(name: str, joint: TunedJoint, strength: float) -> list[str]:
    doubts = []
    if joint.command_gain > 0 and abs(math.log(joint.command_gain)) > math.log(_WRONG_SCALE):
        doubts.append(
            f"{name} holds its weight with {1 / joint.command_gain:.2g} times the model's torque. "
            "Declare any payload, or else multiply its command_scale by that. Then tune again."
        )
    elif abs(joint.gravity_error) > _WRONG_GRAVITY * strength:
        doubts.append(
            f"The gravity torque of {name} is wrong by {joint.gravity_error:+.3g}. Check the "
            "payload, the profile and `gravity`, or identify the arm."
        )
    if joint.unexplained > _POOR_FIT:
        doubts.append(
            f"The fit leaves {joint.unexplained:.0%} of the torque on {name} unexplained, so its "
            "margins are uncertain. Look for backlash, a loose base, lost commands, or a "
            "resonance near half of the rate."
        )
    return doubts


def _curves(balance: TorqueBalance, fit: DriveFit, links: Array) -> Curves:
    """The measured mobility at each tone, and the fit's, given how the other joints moved."""
    count, s = len(balance.frequencies), 1j * balance.frequencies
    values, residual = _solved(balance, fit, links)
    torque = balance.applied(fit.delay) - balance.steady - balance.columns[:, 2:].dot(values[2:])
    acceleration, measured, fitted = (
        x[:count] + 1j * x[count : 2 * count]
        for x in (balance.columns[:, 0], torque, torque - residual)
    )
    # Reversals ring on, and leak into single tones. So each is averaged with its neighbours.
    velocity, weight = acceleration / s, np.ones(3)
    mobilities = (
        np.convolve(velocity * x.conj(), weight, "same") / np.convolve(abs(x) ** 2, weight, "same")
        for x in (measured, fitted)
    )
    tones, none = balance.frequencies / (2 * np.pi), np.empty(0)
    return Curves(tones, next(mobilities), next(mobilities), none, none + 0j)

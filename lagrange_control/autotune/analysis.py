"""From the probe's records to a tuned arm."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from lagrange_control.autotune.design import WorkspaceResponse, choose_gains
from lagrange_control.autotune.fit import DriveFit
from lagrange_control.autotune.margins import (
    arm_margins,
    characteristic_loci,
    joint_loops,
    joint_margins,
)
from lagrange_control.autotune.measurements import measure, too_light
from lagrange_control.autotune.procedure import ProbeResult, untuned
from lagrange_control.autotune.result import ArmMargins, TunedArm, TuningStopped, plain
from lagrange_control.autotune.torque_balance import TorqueBalance
from lagrange_control.control.config import Config
from lagrange_control.description.robot import Robot
from lagrange_control.errors import RunError
from lagrange_control.kernel import scales
from lagrange_control.settings.control import ControlSettings
from lagrange_control.trajectory.envelope import Envelope

_NOISE_SHARE = 0.01  # of the effort limit, as the RMS torque that velocity noise may make
_NO_FIT = 0.6  # of the probe's torque, left unexplained
_MOST_LIGHTER = 0.4  # of a joint's inertia, which is 4.4 dB of its gain margin
_VISCOUS_SHARE = 0.8  # of B × lag: the inertia assumed where viscous friction dominates


def analyze_probe(
    probed: ProbeResult, robot: Robot, config: Config, given: Mapping[str, Any]
) -> TunedArm:
    """`config` is the probing controller's, and `given` the user's settings, which are kept."""
    try:
        return _fit_and_design(probed, robot, config, given)
    except KeyboardInterrupt:  # the fit takes seconds, and the probe would have to be run again
        problems = probed.problems or ["Tuning was interrupted."]
        stopped = replace(probed, problems=problems, was_interrupted=True)
    return _fit_and_design(stopped, robot, config, given)


def _fit_and_design(
    probed: ProbeResult, robot: Robot, config: Config, given: Mapping[str, Any]
) -> TunedArm:
    problems, measured = probed.problems, None
    if probed.records:
        measured, fit, balances = measure(probed, robot, config)
        measured = _with_settings(measured, untuned(given), measured.settings)
        unexplained = [
            name for name, joint in measured.joints.items() if joint.unexplained > _NO_FIT
        ]
        if unexplained and not problems:
            problems = [
                f"The model does not explain {', '.join(unexplained)}, so no gains are safe."
            ]
        problems = problems or too_light(probed, fit, balances, _MOST_LIGHTER)
        if not problems:
            try:
                return _with_gains(measured, fit, probed, config, balances[0])
            except RunError as error:
                problems = [str(error)]
    raise TuningStopped(" ".join(problems), measured, probed.was_interrupted)


def _with_gains(
    arm: TunedArm, fit: DriveFit, probed: ProbeResult, config: Config, balance: TorqueBalance
) -> TunedArm:
    links, names = probed.links, arm.robot.joint_names
    envelope = Envelope(links.with_robot(links.robot.with_values(armature=fit.armature)))
    # Computed torque scales its gains by inertia, which leaves a light, viscous joint too soft.
    least = _VISCOUS_SHARE * fit.damping * (fit.delay + 1 / arm.rate)
    extra = np.maximum(least - envelope.lightest_inertia, 0.0)
    space = WorkspaceResponse(links, fit, arm.pose, arm.rate, balance.frequencies[-1], extra)
    noise = np.array([arm.joints[name].velocity_noise for name in names])
    most_damping = _NOISE_SHARE * scales.strength(config.tuning) / (space.inertia * noise + 1e-12)
    gains = choose_gains(space, fit, most_damping)

    matrices = space.loops(gains)
    loops = joint_loops(matrices)
    each = joint_margins(loops, space.frequencies, gains.omega)
    together = arm_margins(characteristic_loci(matrices), space.frequencies, gains.omega)
    table = np.array([gains.omega, gains.zeta, each.gain.min(axis=0), each.phase.min(axis=0)])
    fields = ("natural_frequency", "damping_ratio", "gain_margin", "phase_margin")
    settings: dict[str, Any] = {
        "roll_off": gains.roll_off,
        "feedforward_lead": fit.delay + 0.5 / arm.rate,
        "velocity_lag": float(np.median(fit.velocity_lag)),  # a driver filters all joints alike
        "natural_frequency": gains.omega,
        "damping_ratio": gains.zeta,
        "tuned_inertia": envelope.heaviest_inertia,
    }
    if extra.any():
        settings["min_stiffness"] = np.where(extra > 0, least * gains.omega**2, 0.0)
    return replace(
        _with_settings(arm, {}, settings),
        joints={
            name: arm.joints[name]._replace(**dict(zip(fields, column, strict=True)))
            for name, column in zip(names, table.T.tolist(), strict=True)
        },
        curves={
            name: arm.curves[name]._replace(
                frequencies=space.frequencies / (2 * np.pi), loops=loops[:, :, joint]
            )
            for joint, name in enumerate(names)
        },
        margins=ArmMargins(float(together.gain.min()), float(together.phase.min())),
        margins_at_pose=ArmMargins(float(together.gain[0]), float(together.phase[0])),
    )


def _with_settings(arm: TunedArm, given: Mapping[str, Any], new: Mapping[str, Any]) -> TunedArm:
    """`new` over what the arm has, over `given`. The file has each joint's value by its name."""
    given = {key: plain(value) for key, value in given.items() if value is not None}
    new = {key: plain(value, digits=4) for key, value in new.items()}
    config = {**given, **arm.config}
    for key, value in new.items():
        if isinstance(value, list):
            pairs = zip(arm.robot.joint_names, value, strict=True)
            config |= {f"joint.{name}.{key}": x for name, x in pairs}
        else:
            config[key] = value
    settings = {**ControlSettings.pick(given), **arm.settings, **new}
    return replace(arm, settings=settings, config=config)

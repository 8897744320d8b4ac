"""From the probe's records to a tuned arm."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from lagrange_control.autotune.design import Joints, choose_gains
from lagrange_control.autotune.measurements import Measurements, lighter, measure, sensor_words
from lagrange_control.autotune.procedure import ProbeResult, untuned
from lagrange_control.autotune.response import Workspace
from lagrange_control.autotune.result import ArmMargins, TunedArm, TuningStopped, plain
from lagrange_control.description.robot import Robot
from lagrange_control.errors import RunError
from lagrange_control.settings.control import ControlSettings
from lagrange_control.trajectory.envelope import Envelope

_NOISE_SHARE = 0.01  # of the effort limit, as the RMS torque that the sensor's noise may make
_MOST_LIGHTER = 0.4  # of a joint's inertia
_FRICTION_ERROR, _MODEL_ERROR = 0.25, 0.05  # of the friction, and of the links' torque
_ACCELERATION = 2.0  # rad/s², in a usual motion


def analyze_probe(probed: ProbeResult, robot: Robot, given: Mapping[str, Any]) -> TunedArm:
    """`given` are the user's settings, which are kept."""
    try:
        return _fit_and_design(probed, robot, given)
    except KeyboardInterrupt:  # the fit takes seconds, and the probe would have to be run again
        problems = probed.problems or ["Tuning was interrupted."]
        stopped = replace(probed, problems=problems, was_interrupted=True)
    return _fit_and_design(stopped, robot, given)


def _fit_and_design(probed: ProbeResult, robot: Robot, given: Mapping[str, Any]) -> TunedArm:
    problems, arm = probed.problems, None
    if probed.records:
        measured = measure(probed, robot)
        arm = _with_settings(measured.arm, untuned(given), measured.arm.settings)
        problems = problems or [
            lighter(name, joint)
            for name, joint in arm.joints.items()
            if joint.lacking > _MOST_LIGHTER
        ]
        if not problems:
            try:
                return _with_gains(measured._replace(arm=arm), probed)
            except RunError as error:
                problems = [str(error)]
    raise TuningStopped(" ".join(problems), arm, probed.was_interrupted)


def _with_gains(measured: Measurements, probed: ProbeResult) -> TunedArm:
    arm, fit, responses, coulomb = measured
    links, names, armature = probed.links, arm.robot.joint_names, arm.robot.values("armature")
    envelope = Envelope(links.with_robot(links.robot.with_values(armature=armature)))
    space = Workspace(links, fit, responses, arm.pose, arm.rate)
    moving = _ACCELERATION * probed.unit * envelope.heaviest_inertia
    wrong = _FRICTION_ERROR * coulomb + _MODEL_ERROR * (moving + abs(links.gravity(arm.pose)))
    noise = np.array([(x.position_noise, x.velocity_noise) for x in arm.joints.values()]).T
    lightest, most_noise = envelope.lightest_inertia, _NOISE_SHARE * probed.strength
    design = choose_gains(space, fit, Joints(armature, lightest, wrong, *noise, most_noise))
    gains, loops, each, together, is_noisy = design

    table = np.array([gains.omega, gains.zeta, each.gain.min(axis=0), each.phase.min(axis=0)])
    fields = ("natural_frequency", "damping_ratio", "gain_margin", "phase_margin")
    settings: dict[str, Any] = {
        "roll_off": gains.roll_off.round(5),
        "feedforward_lead": arm.delay + 0.5 / arm.rate,
        "velocity_lag": fit.velocity_filter + fit.velocity_delay,
        "natural_frequency": gains.omega,
        "damping_ratio": gains.zeta,
        "tuned_inertia": envelope.heaviest_inertia,
    }
    if (has_floor := gains.extra_inertia > 1e-3 * lightest).any():
        settings["min_stiffness"] = has_floor * (lightest + gains.extra_inertia) * gains.omega**2
    noisy = [
        f"The gains of {names[j]} are limited by {sensor_words(probed.records[j], j, noise[1, j])}."
        for j in np.flatnonzero(is_noisy)
    ]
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
        doubts=(*arm.doubts, *noisy),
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
